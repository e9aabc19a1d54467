//! What `config.yaml` says, with the defaults for what it leaves out.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{ModelConfig, SandboxConfig, Secret};

/// Declares a section with each field's default beside it.
macro_rules! section {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty = $default:expr),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $kind,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    };
}
pub(crate) use section;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// In the file's order, unavailable ones included.
    pub models: Vec<ModelConfig>,
    pub sandbox: SandboxConfig,
    pub subagents: SubagentsConfig,
    pub approvals: BTreeMap<String, Approval>,
    pub title: TitleConfig,
    pub memory: MemoryConfig,
    pub summarization: SummarizationConfig,
    pub budget: BudgetConfig,
    pub retry: RetryConfig,
    pub loop_detection: LoopDetectionConfig,
    pub tool_output: ToolOutputConfig,
    /// The grouped tools on offer. `None`: the stock tools in their stock groups.
    pub tools: Option<Vec<ToolEntry>>,
    /// The groups that the file adds to the stock ones.
    pub tool_groups: Vec<String>,
    pub web: WebConfig,
    pub database: DatabaseConfig,
    pub run_ownership: RunOwnershipConfig,
    pub uploads: UploadsConfig,
    pub server: ServerConfig,
}

/// Ordered by strictness, so that `max` combines two rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Approval {
    #[default]
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolEntry {
    pub name: String,
    pub group: String,
}

section!(SubagentsConfig {
    enabled: bool = true,
    max_concurrent: usize = Self::CEILING,
    timeout_seconds: u64 = 900,
    max_turns: u64 = 200,
    max_total_per_run: u32 = 100,
    agents: BTreeMap<String, SubagentOverride> = BTreeMap::new(),
});

/// `subagents.agents.<kind>`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SubagentOverride {
    pub timeout_seconds: Option<u64>,
    pub max_turns: Option<u64>,
    pub model: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubagentLimits {
    pub timeout: Duration,
    pub max_turns: u64,
    /// `None`: the lead's.
    pub model: Option<String>,
}

impl SubagentsConfig {
    pub(crate) const CEILING: usize = 3;

    pub fn for_kind(&self, kind: &str) -> SubagentLimits {
        let own = self.agents.get(kind).cloned().unwrap_or_default();
        SubagentLimits {
            timeout: Duration::from_secs(own.timeout_seconds.unwrap_or(self.timeout_seconds)),
            max_turns: own.max_turns.unwrap_or(self.max_turns),
            model: own.model,
        }
    }
}

section!(TitleConfig {
    enabled: bool = true,
    /// `None`: no model call; the title is the request's first words.
    model_name: Option<String> = None,
    max_words: usize = 6,
    max_chars: usize = 60,
    prompt_template: Option<String> = None,
});

section!(MemoryConfig {
    enabled: bool = true,
    injection_enabled: bool = true,
    model_name: Option<String> = None,
    debounce_seconds: u64 = 30,
    max_facts: usize = 500,
    fact_confidence_threshold: f64 = 0.7,
    max_injection_tokens: u64 = 2_000,
});

/// An amount of history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    Tokens(u64),
    Messages(usize),
    /// A share of the model's window.
    Fraction(f64),
}

section!(SummarizationConfig {
    enabled: bool = true,
    model_name: Option<String> = None,
    /// Reaching any one of these starts a compaction.
    trigger: Vec<Size> = vec![Size::Fraction(0.75)],
    keep: Size = Size::Fraction(0.2),
    summary_prompt: Option<String> = None,
});

section!(
    /// Limits on one run with its subagents.
    BudgetConfig {
        /// The lead's model calls.
        max_steps: u64 = 2_000,
        max_tokens: Option<u64> = None,
        max_cost: Option<f64> = None,
        max_seconds: Option<u64> = None,
    }
);

section!(RetryConfig {
    /// A model's own `max_retries` wins.
    max_retries: u32 = 7,
    first_delay: Duration = Duration::from_millis(500),
    max_delay: Duration = Duration::from_secs(60),
});

section!(LoopDetectionConfig { enabled: bool = true, warn_threshold: usize = 3, hard_limit: usize = 5 });

section!(ToolOutputConfig {
    externalize_min_chars: usize = 20_000,
    preview_head_chars: usize = 8_000,
    preview_tail_chars: usize = 4_000,
});

section!(WebConfig {
    enabled: bool = true,
    /// `None`: the first provider whose key is set, or else DuckDuckGo.
    search: Option<SearchConfig> = None,
    fetch: FetchConfig = FetchConfig::default(),
    proxy: Option<Secret> = None,
    allow_private_addresses: bool = false,
});

section!(SearchConfig {
    provider: String = String::new(),
    base_url: Option<String> = None,
    api_key: Option<Secret> = None,
    max_results: usize = 5,
    /// For DuckDuckGo, as is the next.
    region: Option<String> = None,
    safesearch: Option<String> = None,
    /// For Exa, as is the next.
    search_type: Option<String> = None,
    contents_max_characters: usize = 1_000,
});

section!(FetchConfig {
    provider: String = "builtin".into(),
    base_url: Option<String> = None,
    api_key: Option<Secret> = None,
    timeout: Duration = Duration::from_secs(30),
});

section!(DatabaseConfig {
    /// `None`: SQLite, in the project's home.
    postgres_url: Option<Secret> = None,
});

section!(RunOwnershipConfig { lease_seconds: u64 = 30 });

section!(UploadsConfig {
    max_files: usize = 10,
    max_file_size: u64 = 50 << 20,
    max_total_size: u64 = 100 << 20,
    auto_convert_documents: bool = true,
});

section!(ServerConfig {
    max_runs: usize = 4_096,
    /// Runs that may wait, for a slot or for their thread.
    max_queued_runs: usize = 1_024,
    /// For a JSON body. Uploads have their own limits.
    max_body_bytes: usize = 8 << 20,
    /// Asks for keys even where they are not needed.
    require_keys: bool = false,
    /// Names, without ports, by which the server is reached besides loopback's.
    allowed_hosts: Vec<String> = Vec::new(),
    /// Other sites whose pages may call the API.
    allowed_origins: Vec<String> = Vec::new(),
});
