//! A model's settings, in each provider's spelling.
//!
//! Where the right spelling depends on the model, rig's catalog decides, and an option that the model lacks is dropped.

use std::sync::Arc;

use rig_core::catalog::Sampling;
use rig_core::completion::{
    AssistantContent, CacheRetention, CompletionRequest, Effort, Message, OnUnsupported, Reasoning, ToolDefinition,
};
use rig_core::json_utils::Lenient;
use rig_core::message::{ToolChoice, ToolName};
use rig_core::providers::anthropic::completion::claude_spec;
use serde_json::{Value, json};
use troika_config::{ModelConfig, Provider, ReasoningEffort};
use troika_core::{Prompt, ToolSpec};

use crate::codec::{Api, Request};

/// Anthropic requires `max_tokens`. These are for a model that rig's catalog lists, and for one that it does not.
const CLAUDE_MAX_TOKENS: u64 = 32_000;
const UNLISTED_MAX_TOKENS: u64 = 8_192;
const SMALLEST_BUDGET: u64 = 1_024;

pub(crate) fn request(
    history: Vec<Message>,
    tools: &[Arc<ToolSpec>],
    prompt: &Prompt,
    config: &ModelConfig,
    api: Api,
) -> Request {
    let mut request = CompletionRequest::from(history).on_unsupported(OnUnsupported::Ignore);
    (request.temperature, request.max_tokens) = (config.temperature, config.max_tokens);
    request.output_schema = prompt.schema.as_deref().and_then(|schema| schema.clone().try_into().ok());
    // Ollama has no `tool_choice`, so there the tools have to go.
    if !(prompt.answer_only && api == Api::Ollama) {
        let tools = tools.iter().filter_map(|tool| {
            Some(ToolDefinition::new(ToolName::new(&tool.name).ok()?, &tool.description, tool.parameters.clone()))
        });
        request.tools = tools.collect();
    }
    if prompt.answer_only && !request.tools.is_empty() {
        request.tool_choice = Some(ToolChoice::None);
    }
    let mut options = Options { request, body: json!({}), config };
    match api {
        Api::Chat => options.chat(),
        Api::Responses => options.responses(),
        Api::Anthropic => options.anthropic(),
        Api::Gemini => options.gemini(),
        Api::Ollama => options.ollama(),
    }
    let Options { mut request, mut body, .. } = options;
    for (key, value) in &config.extra_body {
        // Anthropic's `thinking` has been read from there already.
        if api != Api::Anthropic || key != "thinking" {
            merge(&mut body[key], value);
        }
    }
    let unstored = api == Api::Responses && body.get("store").is_none();
    request.additional_params = Some(body);
    Request { completion: request, unstored }
}

struct Options<'a> {
    request: CompletionRequest,
    /// Fields to lay over those that rig writes.
    body: Value,
    config: &'a ModelConfig,
}

impl Options<'_> {
    fn chat(&mut self) {
        let config = self.config;
        match config.provider {
            Provider::OpenRouter => return self.openrouter(),
            Provider::DeepSeek | Provider::Moonshot => {
                if let Some(on) = config.thinking_enabled {
                    self.body["thinking"] = json!({"type": if on { "enabled" } else { "disabled" }});
                }
                // DeepSeek knows no `minimal`, and refuses any effort with thinking off.
                if config.thinking_enabled != Some(false) && config.reasoning_effort.is_some() {
                    self.body["reasoning_effort"] = self.level().as_str().into();
                }
                return;
            }
            // A deployment's name need not tell rig that it is a reasoning model.
            Provider::Azure if config.supports_thinking || config.supports_reasoning_effort => {
                let limit = self.request.max_tokens.take();
                self.set("max_completion_tokens", limit);
            }
            _ => {}
        }
        self.set("thinking", config.thinking.clone());
        self.set("reasoning_effort", config.reasoning_effort.map(ReasoningEffort::as_str));
        self.switch_off_at_openai();
    }

    fn openrouter(&mut self) {
        match (self.config.thinking_enabled, self.config.reasoning_effort, self.stated_budget()) {
            (Some(false), ..) => self.request.options.reasoning = Some(Reasoning::Off),
            (_, _, Some(tokens)) => self.body["reasoning"] = json!({"max_tokens": tokens}),
            (_, Some(effort), _) => self.body["reasoning"] = json!({"effort": effort}),
            (Some(true), ..) if !self.config.extra_body.contains_key("reasoning") => {
                self.body["reasoning"] = json!({"enabled": true});
            }
            _ => {}
        }
        if self.config.model.starts_with("anthropic/") {
            self.request.options.cache = Some(CacheRetention::Short);
        }
    }

    fn responses(&mut self) {
        self.set("reasoning", self.config.reasoning_effort.map(|effort| json!({"effort": effort})));
        self.switch_off_at_openai();
        let model = self.config.model.rsplit('/').next().unwrap_or_default();
        // With this rig asks for encrypted reasoning, which models that do not reason refuse.
        if !["gpt-3", "gpt-4", "chatgpt", "-chat"].iter().any(|family| model.contains(family)) {
            self.body["store"] = false.into();
        }
    }

    /// Compatible servers share no switch: theirs is set through `extra_body`.
    fn switch_off_at_openai(&mut self) {
        let config = self.config;
        let compatible = config.provider == Provider::OpenAi && config.base_url.is_some();
        if config.thinking_enabled == Some(false) && config.reasoning_effort.is_none() && !compatible {
            self.request.options.reasoning = Some(Reasoning::Off);
        }
    }

    fn anthropic(&mut self) {
        let config = self.config;
        let spec = claude_spec(&config.model);
        let listed = spec.and_then(|spec| spec.max_output_tokens).map(|most| CLAUDE_MAX_TOKENS.min(most.into()));
        let adaptive = spec.map_or(config.model.starts_with("claude"), |spec| spec.compat.adaptive_thinking);
        let mut thinking =
            match (config.extra_body.get("thinking").or(config.thinking.as_ref()), config.thinking_enabled) {
                (Some(block), _) if block.str("type").is_some() => block.clone(),
                (_, Some(true)) if adaptive && self.stated_budget().is_none() => json!({"type": "adaptive"}),
                (_, Some(on)) => json!({"type": if on { "enabled" } else { "disabled" }}),
                (_, None) => Value::Null,
            };
        let room = thinking.u64("budget_tokens").or(self.stated_budget());
        let default = listed.unwrap_or(UNLISTED_MAX_TOKENS).max(room.map_or(0, |room| room.saturating_add(4_096)));
        let max_tokens = *self.request.max_tokens.get_or_insert(default);
        if thinking["type"] == "enabled" {
            let budget = room.filter(|&room| room < max_tokens).unwrap_or(self.budget().min(max_tokens / 2));
            thinking["budget_tokens"] = budget.max(SMALLEST_BUDGET).into();
            if max_tokens <= SMALLEST_BUDGET || lost_its_thinking(&self.request.chat_history) {
                thinking = json!({"type": "disabled"});
            }
        }
        let off = thinking["type"] == "disabled";
        let thinks = !off && !thinking.is_null();
        if thinks || spec.is_some_and(|spec| spec.sampling == Some(Sampling::Never)) {
            self.request.temperature = None;
        }
        if off {
            self.request.options.reasoning = Some(Reasoning::Off);
        } else if config.reasoning_effort.is_some() && spec.is_none_or(|spec| !spec.reasoning.levels.is_empty()) {
            self.body["output_config"] = json!({"effort": self.level().as_str()});
        }
        self.set("thinking", thinks.then_some(thinking));
    }

    fn gemini(&mut self) {
        let config = self.config;
        let tokens = |tokens: u64| Reasoning::Budget { tokens: tokens.try_into().unwrap_or(u32::MAX) };
        self.request.options.reasoning = match (config.thinking_enabled, self.stated_budget(), config.reasoning_effort)
        {
            (Some(false), ..) => Some(Reasoning::Off),
            (_, Some(budget), _) => Some(tokens(budget)),
            (_, _, Some(_)) if config.model.contains("gemini-2") => Some(tokens(self.budget())),
            (_, _, effort) => effort.map(|_| self.level().into()),
        };
        if config.thinking_enabled == Some(true) {
            self.body["generationConfig"] = json!({"thinkingConfig": {"includeThoughts": true}});
        }
    }

    fn ollama(&mut self) {
        let config = self.config;
        self.set("think", config.thinking_enabled);
        if config.thinking_enabled != Some(false) && config.reasoning_effort.is_some() {
            self.body["think"] = self.level().as_str().into();
        }
        // Otherwise Ollama silently cuts the prompt down to its own small window.
        self.set("num_ctx", config.context_window);
    }

    fn set(&mut self, key: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.body[key] = value.into();
        }
    }

    /// The effort, for a provider that has no `minimal`.
    fn level(&self) -> Effort {
        match self.config.reasoning_effort {
            Some(ReasoningEffort::Minimal | ReasoningEffort::Low) => Effort::Low,
            Some(ReasoningEffort::High) => Effort::High,
            _ => Effort::Medium,
        }
    }

    /// The effort, for a model that counts its thinking in tokens.
    fn budget(&self) -> u64 {
        match self.config.reasoning_effort {
            Some(ReasoningEffort::Minimal) => SMALLEST_BUDGET,
            Some(ReasoningEffort::Low) => 2_048,
            Some(ReasoningEffort::High) => 16_384,
            _ => 8_192,
        }
    }

    fn stated_budget(&self) -> Option<u64> {
        self.config.thinking.as_ref()?.u64("budget_tokens")
    }
}

/// With a thinking budget, Anthropic wants the tool calls under way to have begun with signed thinking. That is gone
/// after a compaction or a change of model, so thinking rests until the model has answered.
fn lost_its_thinking(history: &[Message]) -> bool {
    let turns = history.iter().rev().filter_map(|message| match message {
        Message::Assistant(turn) => Some(turn),
        _ => None,
    });
    let mut under_way = turns.take_while(|turn| turn.tool_calls().next().is_some()).peekable();
    under_way.peek().is_some()
        && !under_way.any(|turn| matches!(turn.content.first(), Some(AssistantContent::Reasoning(_))))
}

fn merge(base: &mut Value, over: &Value) {
    match over {
        Value::Object(fields) if base.is_object() => {
            fields.iter().for_each(|(key, value)| merge(&mut base[key], value))
        }
        over => *base = over.clone(),
    }
}
