use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use troika_core::Usage;

use crate::Secret;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Provider {
    #[default]
    OpenAi,
    Anthropic,
    Gemini,
    DeepSeek,
    Moonshot,
    OpenRouter,
    Azure,
    Ollama,
    Local,
}

impl Provider {
    pub(crate) const NAMES: [(&str, Self); 9] = [
        ("openai", Self::OpenAi),
        ("anthropic", Self::Anthropic),
        ("gemini", Self::Gemini),
        ("deepseek", Self::DeepSeek),
        ("moonshot", Self::Moonshot),
        ("openrouter", Self::OpenRouter),
        ("azure", Self::Azure),
        ("ollama", Self::Ollama),
        ("local", Self::Local),
    ];

    /// As written in `config.yaml`.
    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReasoningEffort {
    Minimal,
    Low,
    Medium,
    High,
}

impl ReasoningEffort {
    pub(crate) const NAMES: [(&str, Self); 4] =
        [("minimal", Self::Minimal), ("low", Self::Low), ("medium", Self::Medium), ("high", Self::High)];

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// What a role or a request may change about a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<ReasoningEffort>,
}

/// Prices for a million tokens.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pricing {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub currency: String,
}

impl Pricing {
    pub fn cost(&self, usage: &Usage) -> f64 {
        let cached = usage.cached.min(usage.input);
        let input =
            (usage.input - cached) as f64 * self.input + cached as f64 * self.cached_input.unwrap_or(self.input);
        (input + usage.output as f64 * self.output) / 1e6
    }
}

/// The request settings that `when_thinking_enabled` and `when_thinking_disabled` replace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overlay {
    pub(crate) temperature: Option<f64>,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) reasoning_effort: Option<ReasoningEffort>,
    pub(crate) thinking: Option<Value>,
    pub(crate) extra_body: Map<String, Value>,
}

impl Overlay {
    /// The overlay that switches off what this one switches on.
    fn inverted(&self) -> Self {
        let mut off = Self::default();
        let template = self.extra_body.get("chat_template_kwargs").and_then(Value::as_object);
        let switches: Map<_, _> = (template.into_iter().flat_map(Map::keys))
            .filter(|key| matches!(key.as_str(), "thinking" | "enable_thinking"))
            .map(|key| (key.clone(), Value::Bool(false)))
            .collect();
        if self.extra_body.get("thinking").is_some_and(|block| block.get("type").is_some()) {
            off.extra_body.insert("thinking".into(), json!({"type": "disabled"}));
            off.reasoning_effort = Some(ReasoningEffort::Minimal);
        } else if !switches.is_empty() {
            off.extra_body.insert("chat_template_kwargs".into(), switches.into());
        } else if self.thinking.is_some() {
            off.thinking = Some(json!({"type": "disabled"}));
        }
        off
    }
}

/// One entry of `models`.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelConfig {
    pub name: String,
    pub provider: Provider,
    /// The provider's id for it.
    pub model: String,
    pub display_name: Option<String>,
    pub description: Option<String>,
    pub base_url: Option<String>,
    pub api_key: Option<Secret>,
    pub api_version: Option<String>,
    pub use_responses_api: Option<bool>,
    pub context_window: Option<u64>,
    pub pricing: Option<Pricing>,
    pub supports_thinking: bool,
    pub supports_reasoning_effort: bool,
    pub supports_vision: bool,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_retries: Option<u32>,
    pub extra_body: Map<String, Value>,
    pub default_headers: BTreeMap<String, Secret>,
    pub connect_timeout: Duration,
    /// The longest silence within a streamed reply.
    pub idle_timeout: Duration,
    pub timeout: Option<Duration>,
    pub reasoning_effort: Option<ReasoningEffort>,
    /// A block in Anthropic's form, such as `{type: enabled, budget_tokens: 4096}`.
    pub thinking: Option<Value>,
    /// Settled by [`tuned`](Self::tuned). `None`: the model has no such switch, so nothing is sent.
    pub thinking_enabled: Option<bool>,
    pub when_thinking_enabled: Option<Overlay>,
    pub when_thinking_disabled: Option<Overlay>,
    /// The name of the model that takes over in an outage.
    pub fallback: Option<String>,
    /// For `local`, a folder of weights.
    pub path: Option<PathBuf>,
    /// The unset variable that keeps this entry from being used.
    pub missing_variable: Option<String>,
}

impl Default for ModelConfig {
    fn default() -> Self {
        Self::new("", Provider::default(), "")
    }
}

impl ModelConfig {
    pub fn new(name: impl Into<String>, provider: Provider, model: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            provider,
            model: model.into(),
            display_name: None,
            description: None,
            base_url: None,
            api_key: None,
            api_version: None,
            use_responses_api: None,
            context_window: None,
            pricing: None,
            supports_thinking: false,
            supports_reasoning_effort: false,
            supports_vision: false,
            temperature: None,
            max_tokens: None,
            max_retries: None,
            extra_body: Map::new(),
            default_headers: BTreeMap::new(),
            connect_timeout: Duration::from_secs(15),
            idle_timeout: Duration::from_secs(240),
            timeout: None,
            reasoning_effort: None,
            thinking: None,
            thinking_enabled: None,
            when_thinking_enabled: None,
            when_thinking_disabled: None,
            fallback: None,
            path: None,
            missing_variable: None,
        }
    }

    pub fn is_available(&self) -> bool {
        self.missing_variable.is_none()
    }

    /// The context window in tokens.
    pub fn window(&self) -> u64 {
        self.context_window.unwrap_or(if self.provider == Provider::Local { 16_384 } else { 128_000 })
    }

    /// This model with `tuning` applied. What the model does not support is dropped.
    pub fn tuned(&self, tuning: &Tuning) -> Self {
        let mut model = self.clone();
        // A local model on a CPU would spend minutes on thoughts that nobody asked for.
        let wanted = tuning.thinking_enabled.or(self.thinking_enabled).unwrap_or(self.provider != Provider::Local);
        model.thinking_enabled = self.supports_thinking.then_some(wanted);

        let mut on = self.when_thinking_enabled.clone().unwrap_or_default();
        if let Some(block) = model.thinking.take() {
            merge(on.thinking.get_or_insert(Value::Null), block);
        }
        let overlay = match model.thinking_enabled {
            Some(true) => on,
            Some(false) => self.when_thinking_disabled.clone().unwrap_or_else(|| on.inverted()),
            None => Overlay::default(),
        };
        model.thinking = overlay.thinking;
        for (key, value) in overlay.extra_body {
            merge(model.extra_body.entry(key).or_insert(Value::Null), value);
        }
        model.temperature = tuning.temperature.or(overlay.temperature).or(self.temperature);
        model.max_tokens = tuning.max_tokens.or(overlay.max_tokens).or(self.max_tokens);
        let effort = tuning.reasoning_effort.or(overlay.reasoning_effort).or(self.reasoning_effort);
        model.reasoning_effort = effort.filter(|_| self.supports_reasoning_effort);
        model
    }
}

/// Lays the keys of `over` onto `base`. A block with a `type` of its own is replaced, since its keys depend on it.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) if over.get("type").is_none_or(|t| base.get("type") == Some(t)) => {
            base.extend(over)
        }
        (base, over) => *base = over,
    }
}
