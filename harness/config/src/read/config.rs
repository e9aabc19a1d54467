//! `config.yaml`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::node::{MAX_SECONDS, Node};
use super::table::Others::{self, DeerFlow};
use super::table::{NO_OTHERS, Table};
use super::{Findings, model, sandbox, tools};
use crate::diagnostic::suggest;
use crate::syntax::{Source, Step};
use crate::{
    BudgetConfig, Config, DatabaseConfig, Env, Extensions, MemoryConfig, ModelConfig, Size, SubagentOverride,
    SubagentsConfig, SummarizationConfig,
};

const TOP_LEVEL: Others = DeerFlow(
    "config_version log_level logging token_usage extensions plugins suggestions input_polish tool_progress \
     read_before_write safety_finish_reason acp_agents skill_scan skill_evolution agents_api agent_storage run_events \
     stream_bridge dedupe_storage scheduler mcp_tasks channels channel_connections guardrails authorization auth \
     circuit_breaker llm_call",
);
const MEMORY: Others = DeerFlow(
    "mode manager_class shutdown_flush_timeout_seconds storage_path storage_class token_counting guaranteed_categories \
     guaranteed_token_budget staleness_review_enabled staleness_age_days staleness_min_candidates \
     staleness_max_removals_per_cycle staleness_protected_categories staleness_max_lifetime_multiplier \
     staleness_max_extension_days consolidation_enabled consolidation_min_facts consolidation_max_groups_per_cycle \
     consolidation_max_sources",
);
const SUMMARIZATION: Others = DeerFlow(
    "trim_tokens_to_summarize skill_file_read_tool_names preserve_recent_skill_count preserve_recent_skill_tokens \
     preserve_recent_skill_tokens_per_skill",
);
const DATABASE: Others = DeerFlow(
    "sqlite_dir postgres_schema pool_size pool_recycle command_timeout echo_sql checkpoint_channel_mode \
     checkpoint_delta checkpoint_graph_cache checkpoint_cache",
);
const LOOP_DETECTION: Others =
    DeerFlow("window_size tool_freq_warn tool_freq_hard_limit tool_freq_overrides max_tracked_threads");
const TOOL_OUTPUT: Others = DeerFlow(
    "enabled fallback_max_chars fallback_head_chars fallback_tail_chars storage_subdir exempt_tools tool_overrides",
);

/// Lays what `source` says over `config`, key by key. A list replaces the one before it.
pub(crate) fn read(source: &Source, env: &Env, extensions: &Extensions, config: &mut Config, findings: &mut Findings) {
    super::read(source, env, findings, |root| {
        root.table(TOP_LEVEL, |root| {
            root.set("models", &mut config.models, |list| model::models(list).filter(|models| !models.is_empty()));
            root.section("sandbox", sandbox::OTHERS, |table| sandbox::sandbox(table, &mut config.sandbox));
            root.section("subagents", DeerFlow("token_budget custom_agents"), |table| {
                subagents(table, &mut config.subagents)
            });
            config
                .approvals
                .extend(root.read("approvals", |node| tools::approvals(node, extensions)).unwrap_or_default());
            root.section("memory", MEMORY, |table| memory(table, &mut config.memory));
            root.section("summarization", SUMMARIZATION, |table| summarization(table, &mut config.summarization));
            tools::tools(root, config);
            budget(root, &mut config.budget);
            run_sections(root, config);
            storage_sections(root, config);
            root.section("skills", DeerFlow("path container_path deferred_discovery"), |_| {});
            root.section("tool_search", DeerFlow("enabled auto_promote_top_k"), |_| {});
        })
    });
}

/// The `models` of `source` and nothing else.
pub(crate) fn read_models(source: &Source, env: &Env, findings: &mut Findings) -> Option<Vec<ModelConfig>> {
    super::read(source, env, findings, |root| {
        model::models(&root.child(Step::Key("models"), root.value.get("models")?))
    })
}

fn subagents(table: &Table, subagents: &mut SubagentsConfig) {
    const KINDS: [&str; 2] = ["general-purpose", "bash"];
    table.set("enabled", &mut subagents.enabled, Node::flag);
    table.set("max_concurrent", &mut subagents.max_concurrent, |node| {
        let (wanted, ceiling) = (node.whole(1)?, SubagentsConfig::CEILING);
        if wanted > ceiling {
            node.warn(
                format!("is {wanted}, but at most {ceiling} subagents run at once"),
                "further tasks wait their turn",
            );
        }
        Some(wanted.min(ceiling))
    });
    table.set("timeout_seconds", &mut subagents.timeout_seconds, |node| node.seconds(1));
    table.set("max_turns", &mut subagents.max_turns, |node| node.whole(1u64));
    table.set("max_total_per_run", &mut subagents.max_total_per_run, |node| node.whole(1u32));

    let custom = table.node.value.get("custom_agents");
    let own_limits = |kind: &str, node: Node| {
        if custom.is_some_and(|custom| custom.get(kind).is_some()) {
            node.ignore();
            return None;
        }
        if !KINDS.contains(&kind) {
            return node.fail("is no kind of subagent", suggest(kind, &KINDS));
        }
        node.table(DeerFlow("skills token_budget"), |table| SubagentOverride {
            timeout_seconds: table.read("timeout_seconds", |node| node.seconds(1)),
            max_turns: table.read("max_turns", |node| node.whole(1)),
            model: table.read("model", Node::text).filter(|name| name != "inherit"),
        })
    };
    let agents: Option<BTreeMap<_, _>> = table.read("agents", |node| node.map(own_limits));
    subagents.agents.extend(agents.unwrap_or_default());
}

fn memory(table: &Table, memory: &mut MemoryConfig) {
    table.set("enabled", &mut memory.enabled, Node::flag);
    table.set("injection_enabled", &mut memory.injection_enabled, Node::flag);
    if table.node.value.get("manager_class").is_some_and(|class| class == "noop") {
        memory.enabled = false;
    }
    let mut limits = |table: &Table| {
        match table.any("model_name model") {
            // DeerFlow can describe a whole client here; Troika takes only the name of a listed model.
            Some(node) if node.value.is_object() => node.ignore(),
            _ => table.set("model_name model", &mut memory.model_name, Node::text),
        }
        table.set("debounce_seconds", &mut memory.debounce_seconds, |node| node.seconds(0));
        table.set("max_facts", &mut memory.max_facts, |node| node.whole(1usize));
        table.set("fact_confidence_threshold", &mut memory.fact_confidence_threshold, |node| node.number(0.0..=1.0));
        table.set("max_injection_tokens", &mut memory.max_injection_tokens, |node| node.whole(0u64));
    };
    limits(table);
    table.section("backend_config", Others::Ignored, |table| limits(table));
}

fn summarization(table: &Table, summarization: &mut SummarizationConfig) {
    table.set("enabled", &mut summarization.enabled, Node::flag);
    table.set("model_name", &mut summarization.model_name, Node::text);
    table.set("trigger", &mut summarization.trigger, |node| match node.value.is_array() {
        true => node.list(|item| size(&item)),
        false => size(node).map(|size| vec![size]),
    });
    table.set("keep", &mut summarization.keep, size);
    table.set("summary_prompt", &mut summarization.summary_prompt, Node::verbatim);
}

fn size(node: &Node) -> Option<Size> {
    type Unit = fn(&Node) -> Option<Size>;
    let units: [(&str, Unit); 3] = [
        ("tokens", |node| node.whole(1).map(Size::Tokens)),
        ("messages", |node| node.whole(1).map(Size::Messages)),
        ("fraction", |node| node.number(0.001..=1.0).map(Size::Fraction)),
    ];
    if !node.value.is_object() {
        return node.expected("a size", "write it like {type: fraction, value: 0.5}");
    }
    node.table(NO_OTHERS, |table| {
        let (unit, value) = (table.require("type", "tokens"), table.require("value", "32000"));
        unit?.choice(&units)?(&value?)
    })?
}

fn budget(root: &Table, budget: &mut BudgetConfig) {
    root.set("max_recursion_limit", &mut budget.max_steps, |node| node.whole(1u64));
    let others = DeerFlow("max_input_tokens max_output_tokens warn_threshold hard_stop_threshold");
    root.section("token_budget", others, |table| {
        let limit = table.read("max_tokens", |node| node.whole(1));
        if table.read("enabled", Node::flag).unwrap_or(limit.is_some()) {
            budget.max_tokens = limit.or(Some(200_000));
        }
    });
    root.section("budget", NO_OTHERS, |table| {
        table.set("max_steps", &mut budget.max_steps, |node| node.whole(1u64));
        table.set("max_tokens", &mut budget.max_tokens, |node| node.whole(1u64));
        table.set("max_cost", &mut budget.max_cost, |node| node.number(0.0..=1e12));
        table.set("max_seconds", &mut budget.max_seconds, |node| node.seconds(1));
    });
}

fn run_sections(root: &Table, config: &mut Config) {
    let Config { title, retry, loop_detection: loops, tool_output: output, .. } = config;
    root.section("title", NO_OTHERS, |table| {
        table.set("enabled", &mut title.enabled, Node::flag);
        table.set("model_name", &mut title.model_name, Node::text);
        table.set("max_words", &mut title.max_words, |node| node.whole(1usize));
        table.set("max_chars", &mut title.max_chars, |node| node.whole(1usize));
        table.set("prompt_template", &mut title.prompt_template, Node::verbatim);
    });
    root.section("retry", NO_OTHERS, |table| {
        let delay = |node: &Node| node.number(0.0..=MAX_SECONDS as f64).map(Duration::from_secs_f64);
        table.set("max_retries", &mut retry.max_retries, |node| node.whole(0u32));
        table.set("first_delay_seconds", &mut retry.first_delay, delay);
        table.set("max_delay_seconds", &mut retry.max_delay, delay);
    });
    root.section("loop_detection", LOOP_DETECTION, |table| {
        table.set("enabled", &mut loops.enabled, Node::flag);
        table.set("warn_threshold", &mut loops.warn_threshold, |node| node.whole(1usize));
        table.set("hard_limit", &mut loops.hard_limit, |node| node.whole(1usize));
    });
    root.section("tool_output", TOOL_OUTPUT, |table| {
        table.set("externalize_min_chars", &mut output.externalize_min_chars, |node| node.whole(1usize));
        table.set("preview_head_chars", &mut output.preview_head_chars, |node| node.whole(0usize));
        table.set("preview_tail_chars", &mut output.preview_tail_chars, |node| node.whole(0usize));
    });
}

fn storage_sections(root: &Table, config: &mut Config) {
    let Config { database, run_ownership, uploads, server, .. } = config;
    // DeerFlow's older section, which `database` overrides.
    root.section("checkpointer", DeerFlow("postgres_schema"), |table| {
        backend(table, "type", "connection_string", database)
    });
    root.section("database", DATABASE, |table| backend(table, "backend", "postgres_url", database));
    root.section("run_ownership", DeerFlow("grace_seconds heartbeat_enabled"), |table| {
        table.set("lease_seconds", &mut run_ownership.lease_seconds, |node| node.seconds(1));
    });
    root.section("uploads", DeerFlow("pdf_converter"), |table| {
        table.set("max_files", &mut uploads.max_files, |node| node.whole(1usize));
        table.set("max_file_size", &mut uploads.max_file_size, |node| node.whole(1u64));
        table.set("max_total_size", &mut uploads.max_total_size, |node| node.whole(1u64));
        table.set("auto_convert_documents", &mut uploads.auto_convert_documents, Node::flag);
    });
    root.section("server", NO_OTHERS, |table| {
        table.set("max_runs", &mut server.max_runs, |node| node.whole(1u32).map(|most| most as usize));
        table.set("max_queued_runs", &mut server.max_queued_runs, |node| node.whole(0usize));
        table.set("max_body_bytes", &mut server.max_body_bytes, |node| node.whole(1_024usize));
        table.set("require_keys", &mut server.require_keys, Node::flag);
        table.set("allowed_hosts", &mut server.allowed_hosts, |list| list.list(|node| node.word()));
        table.set("allowed_origins", &mut server.allowed_origins, |list| list.list(|node| node.url()));
    });
}

fn backend(table: &Table, kind: &'static str, url: &'static str, database: &mut DatabaseConfig) {
    table.get(url);
    let Some(node) = table.get(kind) else { return };
    database.postgres_url = match node.choice(&["sqlite", "postgres", "memory"].map(|name| (name, name))) {
        Some("postgres") => table.require(url, "$DATABASE_URL").and_then(|node| postgres_url(&node)),
        Some("memory") => {
            node.warn("is `memory`, but Troika always keeps threads on disk", "write `sqlite`");
            None
        }
        _ => None,
    };
}

/// SQLAlchemy's form, such as `postgresql+asyncpg://`, names a driver too.
fn postgres_url(node: &Node) -> Option<crate::Secret> {
    match node.word()?.split_once("://") {
        Some((scheme, rest)) if scheme.starts_with("postgres") => Some(format!("postgres://{rest}").into()),
        _ => node.fail("is not a PostgreSQL address", "write it like postgres://USER:PASSWORD@HOST/DATABASE"),
    }
}
