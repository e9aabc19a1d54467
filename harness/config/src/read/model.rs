//! The `models` list.

use super::node::{Node, Unset};
use super::table::{NO_OTHERS, Others, Table};
use crate::diagnostic::suggest;
use crate::{ModelConfig, Overlay, Pricing, Provider, ReasoningEffort};

const LOCAL_MODEL: &str = "HuggingFaceTB/SmolLM3-3B";

/// What one of DeerFlow's classes implies beyond its provider.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Plain,
    Chat,
    SplitReasoning,
    Login,
}

const CLASSES: [(&str, Provider, Dialect); 15] = [
    ("langchain_openai:ChatOpenAI", Provider::OpenAi, Dialect::Chat),
    ("langchain_openai:AzureChatOpenAI", Provider::Azure, Dialect::Plain),
    ("langchain_anthropic:ChatAnthropic", Provider::Anthropic, Dialect::Plain),
    ("langchain_google_genai:ChatGoogleGenerativeAI", Provider::Gemini, Dialect::Plain),
    ("langchain_ollama:ChatOllama", Provider::Ollama, Dialect::Plain),
    ("langchain_deepseek:ChatDeepSeek", Provider::DeepSeek, Dialect::Plain),
    ("deerflow.models.patched_deepseek:PatchedChatDeepSeek", Provider::DeepSeek, Dialect::Plain),
    ("src.models.patched_deepseek:PatchedChatDeepSeek", Provider::DeepSeek, Dialect::Plain),
    ("deerflow.models.patched_openai:PatchedChatOpenAI", Provider::OpenAi, Dialect::Chat),
    ("deerflow.models.patched_mimo:PatchedChatMiMo", Provider::OpenAi, Dialect::Chat),
    ("deerflow.models.patched_stepfun:PatchedChatStepFun", Provider::OpenAi, Dialect::Chat),
    ("deerflow.models.patched_minimax:PatchedChatMiniMax", Provider::OpenAi, Dialect::SplitReasoning),
    ("deerflow.models.vllm_provider:VllmChatModel", Provider::OpenAi, Dialect::Chat),
    ("deerflow.models.mindie_provider:MindIEChatModel", Provider::OpenAi, Dialect::Chat),
    ("deerflow.models.claude_provider:ClaudeChatModel", Provider::Anthropic, Dialect::Login),
];
const CODEX_CLASS: (&str, Provider, Dialect) =
    ("deerflow.models.openai_codex_provider:CodexChatModel", Provider::OpenAi, Dialect::Login);

/// Keys that DeerFlow's clients copy into the request.
const REQUEST_KEYS: &str = "top_p top_k min_p frequency_penalty presence_penalty repetition_penalty seed stop \
    stop_sequences logit_bias service_tier verbosity store user metadata parallel_tool_calls";

const CLIENT_KEYS: Others = Others::DeerFlow(
    "output_version cumulative_stream_usage write_timeout pool_timeout streaming stream_usage disable_streaming \
     stream_options organization openai_organization openai_proxy default_query n logprobs top_logprobs include \
     truncation use_previous_response_id tiktoken_model_name verbose cache tags profile betas enable_prompt_caching \
     prompt_cache_size auto_thinking_budget retry_max_attempts thinking_budget thinking_level include_thoughts \
     safety_settings transport client_options convert_system_message_to_human keep_alive num_gpu num_thread \
     repeat_penalty repeat_last_n mirostat format client_kwargs validate_model_on_init verify_ssl openai_api_type",
);

pub(super) fn models(list: &Node) -> Option<Vec<ModelConfig>> {
    let mut names: Vec<String> = Vec::new();
    let mut fallbacks = Vec::new();
    let models = list.list(|node| {
        let model = node.table(CLIENT_KEYS, |table| {
            fallbacks.extend(table.get("fallback"));
            model(table)
        })??;
        if names.contains(&model.name) {
            node.warn("repeats the name of an earlier model, so it is never used", "rename or remove it");
            return None;
        }
        names.push(model.name.clone());
        Some(model)
    })?;
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for node in fallbacks {
        if let Some(name) = node.value.as_str().filter(|name| !name.starts_with('$') && !names.contains(name)) {
            node.warn("names no model in the list", suggest(name, &names));
        }
    }
    Some(models)
}

fn model(table: &mut Table) -> Option<ModelConfig> {
    let mut model = ModelConfig::default();
    let name = table.require("name", "main").and_then(|node| node.word());
    let kind = table.require("provider use", "openai").and_then(|node| provider(&node));
    let dialect;
    (model.provider, dialect) = kind.unwrap_or((Provider::OpenAi, Dialect::Plain));
    endpoint(table, &mut model);

    let id = "azure_deployment deployment_name model model_name";
    let id = match table.any(id) {
        None if model.provider == Provider::Local => Some(LOCAL_MODEL.into()),
        None => table.require("model", "the-provider-s-id").and(None),
        Some(node) if model.is_available() => node.word(),
        Some(node) => node.expanded(),
    };
    table.set("display_name", &mut model.display_name, Node::verbatim);
    table.set("description", &mut model.description, Node::verbatim);
    table.set("context_window num_ctx", &mut model.context_window, |node| node.whole(1u64));
    table.set("pricing", &mut model.pricing, |node| node.table(NO_OTHERS, pricing)?);
    table.set("fallback", &mut model.fallback, Node::text);
    table.set("path", &mut model.path, Node::host_path);
    table.set("supports_vision", &mut model.supports_vision, Node::flag);
    table.set("max_retries", &mut model.max_retries, |node| node.whole(0u32));
    table.set("connect_timeout", &mut model.connect_timeout, Node::duration);
    table.set("stream_chunk_timeout read_timeout", &mut model.idle_timeout, Node::duration);
    table.set("timeout request_timeout default_request_timeout", &mut model.timeout, Node::duration);
    if matches!(dialect, Dialect::Chat | Dialect::SplitReasoning) {
        model.use_responses_api = Some(false);
    }
    table.set("use_responses_api", &mut model.use_responses_api, Node::flag);
    request_settings(table, &mut model);
    if dialect == Dialect::SplitReasoning {
        model.extra_body.entry("reasoning_split").or_insert(true.into());
    }
    Some(ModelConfig { name: name?, model: id?, ..model })
}

fn provider(node: &Node) -> Option<(Provider, Dialect)> {
    let own = Provider::NAMES.into_iter().map(|(name, provider)| (name, provider, Dialect::Plain));
    let choices: Vec<_> =
        own.chain(CLASSES).chain([CODEX_CLASS]).map(|(name, provider, dialect)| (name, (provider, dialect))).collect();
    let (provider, dialect) = node.choice(&choices)?;
    if dialect == Dialect::Login {
        node.warn("relies on another program's login, which Troika does not use", "give the entry an `api_key`");
    }
    Some((provider, dialect))
}

/// The variables in which a vendor's own tools look for its key.
fn key_variables(provider: Provider) -> &'static [&'static str] {
    match provider {
        Provider::OpenAi => &["OPENAI_API_KEY"],
        Provider::Anthropic => &["ANTHROPIC_API_KEY"],
        Provider::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        Provider::DeepSeek => &["DEEPSEEK_API_KEY"],
        Provider::Moonshot => &["MOONSHOT_API_KEY"],
        Provider::OpenRouter => &["OPENROUTER_API_KEY"],
        Provider::Azure | Provider::Ollama | Provider::Local => &[],
    }
}

fn endpoint(table: &mut Table, model: &mut ModelConfig) {
    let key = table.any("api_key openai_api_key anthropic_api_key gemini_api_key google_api_key");
    model.missing_variable = key.as_ref().and_then(Node::missing_variable);
    if model.is_available() {
        model.api_key = key.as_ref().and_then(Node::secret);
    } else {
        // Nobody can use this entry, so its other variables need not be set either.
        table.node.unset = Unset::Nothing;
    }
    let address = table.any("base_url openai_api_base api_base azure_endpoint anthropic_api_url");
    model.base_url = address.as_ref().and_then(Node::url);
    table.set("api_version openai_api_version", &mut model.api_version, Node::text);
    table.set("default_headers", &mut model.default_headers, Node::pairs::<std::collections::BTreeMap<_, _>>);

    // A vendor's key goes unasked to that vendor alone.
    if model.is_available() && model.api_key.is_none() && model.base_url.is_none() {
        let variables = key_variables(model.provider);
        model.api_key = variables.iter().find_map(|name| table.node.variable(name)).map(|key| key.trim().into());
        model.missing_variable = variables.first().filter(|_| model.api_key.is_none()).map(|name| (*name).into());
    }
    if model.provider == Provider::Azure && address.is_none() {
        table.require("base_url", "https://NAME.openai.azure.com");
    }
    if model.api_key.as_ref().is_some_and(|key| key.expose().contains(|c: char| c.is_control() || !c.is_ascii())) {
        let help = "copy the key again: it holds a line break or a character outside ASCII";
        key.as_ref().unwrap_or(&table.node).fail::<()>("has a key that cannot be sent", help);
    }
}

fn request_settings(table: &Table, model: &mut ModelConfig) {
    let base = overlay(table, model.provider);
    let provider = model.provider;
    let block = |node: &Node| node.table(CLIENT_KEYS, |table| overlay(table, provider));
    table.set("when_thinking_enabled", &mut model.when_thinking_enabled, block);
    table.set("when_thinking_disabled", &mut model.when_thinking_disabled, block);
    model.supports_reasoning_effort = base.reasoning_effort.is_some();
    table.set("supports_reasoning_effort", &mut model.supports_reasoning_effort, Node::flag);
    if provider == Provider::Ollama {
        table.set("reasoning", &mut model.thinking_enabled, Node::flag);
        model.supports_thinking = model.thinking_enabled.is_some();
    }
    table.set("supports_thinking", &mut model.supports_thinking, Node::flag);
    table.set("thinking_enabled", &mut model.thinking_enabled, Node::flag);
    Overlay {
        temperature: model.temperature,
        max_tokens: model.max_tokens,
        reasoning_effort: model.reasoning_effort,
        thinking: model.thinking,
        extra_body: model.extra_body,
    } = base;
}

fn overlay(table: &Table, provider: Provider) -> Overlay {
    let mut overlay = Overlay {
        temperature: table.read("temperature", |node| node.number(0.0..=2.0)),
        max_tokens: table.read("max_tokens max_completion_tokens max_output_tokens num_predict", |node| {
            // Ollama's way to say "no limit".
            if node.value.as_i64().is_some_and(i64::is_negative) && provider == Provider::Ollama {
                None
            } else {
                node.whole(1)
            }
        }),
        reasoning_effort: table.read("reasoning_effort", effort),
        thinking: table.read("thinking", Node::object).map(Into::into),
        extra_body: table.read("model_kwargs", Node::object).unwrap_or_default(),
    };
    for (key, node) in REQUEST_KEYS.split_whitespace().filter_map(|key| Some((key, table.get(key)?))) {
        match (provider, key) {
            // These nest their sampling settings under other names.
            (Provider::Gemini | Provider::Ollama | Provider::Local, _) => node.ignore(),
            (Provider::Anthropic, "stop" | "stop_sequences") => {
                overlay.extra_body.extend(request_value("stop_sequences", &node))
            }
            (_, "stop_sequences") => overlay.extra_body.extend(request_value("stop", &node)),
            _ => overlay.extra_body.extend(request_value(key, &node)),
        }
    }
    // With Ollama this is a switch, read beside the other switches.
    if let Some(node) = table.get("reasoning").filter(|_| provider != Provider::Ollama) {
        overlay.extra_body.extend(request_value("reasoning", &node));
    }
    overlay.extra_body.extend(table.read("extra_body", Node::object).unwrap_or_default());
    overlay
}

/// Some models have levels beyond those that all share.
pub(super) fn effort(node: &Node) -> Option<ReasoningEffort> {
    let nearest = match node.text()?.as_str() {
        "none" => ReasoningEffort::Minimal,
        "xhigh" | "max" => ReasoningEffort::High,
        _ => return node.choice(&ReasoningEffort::NAMES),
    };
    node.warn(
        format!("is read as `{}`", nearest.as_str()),
        "to send another level, put it in the model's `extra_body`",
    );
    Some(nearest)
}

fn request_value(key: &str, node: &Node) -> Option<(String, serde_json::Value)> {
    let value = node.json()?;
    let number = value.as_str().filter(|_| !matches!(key, "stop" | "user")).and_then(|text| text.parse().ok());
    Some((key.to_owned(), number.map_or(value, serde_json::Value::Number)))
}

fn pricing(table: &mut Table) -> Option<Pricing> {
    let price = |node: &Node| node.number(0.0..=1e12);
    let input = table.require("input_per_million input", "3.0").and_then(|node| price(&node));
    let output = table.require("output_per_million output", "15.0").and_then(|node| price(&node));
    let cached_input = table.read("input_cache_hit_per_million cached_input", price);
    let currency = table.read("currency", Node::verbatim).unwrap_or_else(|| "USD".into());
    Some(Pricing { input: input?, output: output?, cached_input, currency })
}
