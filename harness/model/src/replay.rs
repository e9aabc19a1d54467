//! What a provider needs back from an earlier turn, beyond its text and calls: signatures, ids and reasoning.
//!
//! The stored form is ours, not rig's, so it outlives rig's releases. It points into the reply for its words, and the
//! reply's calls are always the ones sent.

use std::ops::Range;

use rig_core::completion::{AssistantContent, CompletionResponse};
use rig_core::json_utils::Lenient;
use rig_core::message::{self, Fingerprint, ToolFunction, ToolName};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use troika_config::{ModelConfig, Provider};
use troika_core::{Replay, Reply, ToolCall, text};

use crate::chat::UNNAMED;
use crate::codec::Api;

const VERSION: u32 = 1;
/// What Google accepts in place of a thought signature that is not to be had.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize, Deserialize)]
struct Turn {
    /// The reply's text and reasoning as they came, since middleware may edit them.
    text: Fingerprint,
    reasoning: Fingerprint,
    blocks: Vec<Block>,
}

#[derive(Serialize, Deserialize)]
struct Block {
    kind: Kind,
    /// Where its words are in the reply's text or reasoning.
    #[serde(default, skip_serializing_if = "Range::is_empty")]
    span: Range<usize>,
    /// The provider's item, less what the reply holds.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    item: Map<String, Value>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Reasoning,
    Text,
    Call,
}

fn format(config: &ModelConfig, api: Api) -> String {
    format!("{VERSION}/{}/{}/{}", config.provider.as_str(), api.name(), config.model)
}

/// What to store of `turn`, if text and calls alone would not rebuild it.
pub(crate) fn keep(turn: &CompletionResponse, reply: &Reply, config: &ModelConfig, api: Api) -> Option<Replay> {
    let (mut text_end, mut reasoning_end) = (0, 0);
    let next = |end: &mut usize, words: &str| std::mem::replace(end, *end + words.len())..*end;
    let mut blocks = Vec::new();
    for content in &turn.choice {
        let (kind, span) = match content {
            AssistantContent::Reasoning(block) => (Kind::Reasoning, next(&mut reasoning_end, &block.text)),
            AssistantContent::Text(block) => (Kind::Text, next(&mut text_end, &block.text)),
            AssistantContent::ToolCall(_) => (Kind::Call, 0..0),
            _ => continue,
        };
        let native = content.native_item().unwrap_or(&Value::Null);
        if kind != Kind::Reasoning || can_go_back(native, api) {
            blocks.push(Block { kind, span, item: essentials(kind, native, api) });
        }
    }
    let reasons = blocks.iter().any(|block| block.kind == Kind::Reasoning);
    if api == Api::Responses && !reasons {
        // An item's id only serves to tie it to the reasoning before it.
        blocks.iter_mut().for_each(|block| drop(block.item.remove("id")));
    }
    if !reasons && blocks.iter().all(|block| block.item.is_empty()) {
        return None;
    }
    let turn = Turn { text: Fingerprint::of(&turn.text()), reasoning: Fingerprint::of(&reply.reasoning), blocks };
    Some(Replay { format: format(config, api), turn: serde_json::to_value(turn).ok()? })
}

/// Providers refuse reasoning whose signature is missing.
fn can_go_back(item: &Value, api: Api) -> bool {
    let has = |item: &Value, key: &str| item.str(key).is_some_and(|value| !value.is_empty());
    let awaits_signature = |detail: &Value| {
        let claude = detail.str("format").is_some_and(|format| format.starts_with("anthropic"));
        claude && detail["type"] == "reasoning.text" && !has(detail, "signature")
    };
    match api {
        Api::Anthropic => has(item, "signature") || has(item, "data"),
        Api::Responses => has(item, "encrypted_content"),
        Api::Gemini => has(item, "thoughtSignature"),
        Api::Chat => item.is_object() && !item.arr("reasoning_details").iter().any(awaits_signature),
        Api::Ollama => true,
    }
}

fn essentials(kind: Kind, native: &Value, api: Api) -> Map<String, Value> {
    let is_needed = |key: &str| match (api, kind) {
        (Api::Chat, Kind::Reasoning) => true,
        (Api::Chat, Kind::Call) => !matches!(key, "id" | "type" | "function"),
        (Api::Anthropic, Kind::Reasoning) => key != "thinking",
        (Api::Responses, Kind::Reasoning) => matches!(key, "id" | "summary" | "encrypted_content"),
        (Api::Responses, _) => matches!(key, "id" | "phase"),
        (Api::Gemini, _) => key == "thoughtSignature",
        _ => false,
    };
    let fields = native.as_object().into_iter().flatten().filter(|(key, value)| is_needed(key) && !value.is_null());
    // Of Chat's reasoning text, only the name of the field that it came in is news.
    let is_words = |key: &str, value: &Value| api == Api::Chat && key.starts_with("reasoning") && value.is_string();
    fields.map(|(key, value)| (key.clone(), if is_words(key, value) { "".into() } else { value.clone() })).collect()
}

/// Rebuilds earlier turns for one model.
pub(crate) struct Restorer<'a> {
    config: &'a ModelConfig,
    api: Api,
    format: String,
}

impl<'a> Restorer<'a> {
    pub fn new(config: &'a ModelConfig, api: Api) -> Self {
        Self { config, api, format: format(config, api) }
    }

    /// `reply` as rig's blocks. Signatures are void in one that was `carried_over` from another prefix.
    pub fn restore(&self, reply: &Reply, carried_over: bool) -> Vec<AssistantContent> {
        let mut calls = reply.calls.iter().enumerate();
        let mut content = Vec::new();
        for Block { kind, span, item } in self.blocks(reply, carried_over) {
            let item = Value::Object(item);
            content.extend(match kind {
                Kind::Reasoning => reply.reasoning.get(span).map(|words| self.reasoning(words, item)),
                Kind::Text => reply.text.get(span).and_then(|words| self.text(words, item)),
                Kind::Call => calls.next().and_then(|(at, call)| self.call(call, item, at == 0)),
            });
        }
        let is_reasoning = |block: &AssistantContent| matches!(block, AssistantContent::Reasoning(_));
        // Reasoning that leads to nothing is refused, and Chat's comes first anyway.
        while content.last().is_some_and(is_reasoning) {
            content.pop();
        }
        if self.config.provider == Provider::Moonshot && !reply.calls.is_empty() && !content.iter().any(is_reasoning) {
            // Kimi wants reasoning beside every call, and takes an empty string for none.
            content.insert(0, AssistantContent::reasoning(" "));
        }
        content
    }

    /// The stored blocks, brought into line with what `reply` holds now.
    fn blocks(&self, reply: &Reply, carried_over: bool) -> Vec<Block> {
        let stored = reply.replay.as_ref().filter(|replay| replay.format == self.format);
        let (mut blocks, mut same_text, mut signed) = (Vec::new(), false, false);
        if let Some(turn) = stored.and_then(|replay| Turn::deserialize(&replay.turn).ok()) {
            let same_reasoning = turn.reasoning == Fingerprint::of(&reply.reasoning);
            (same_text, signed) = (turn.text == Fingerprint::of(&reply.text), same_reasoning && !carried_over);
            blocks = turn.blocks;
            blocks.retain(|block| block.kind != Kind::Reasoning || signed || same_reasoning && !self.is_signed(block));
        }
        let plain = |kind, span| Block { kind, span, item: Map::new() };
        if !same_text {
            let at = blocks.iter().position(|block| block.kind != Kind::Reasoning).unwrap_or(blocks.len());
            let first = blocks.iter().find(|block| block.kind == Kind::Text).map(|block| block.item.clone());
            blocks.retain(|block| block.kind != Kind::Text);
            blocks.insert(at, Block { item: first.unwrap_or_default(), ..plain(Kind::Text, 0..reply.text.len()) });
        }
        let known = blocks.iter().filter(|block| block.kind == Kind::Call).count();
        blocks.extend((known..reply.calls.len()).map(|_| plain(Kind::Call, 0..0)));
        if !signed {
            let mut needs_stand_in = self.is_gemini_behind_gateway();
            for block in &mut blocks {
                block.item.retain(|key, _| key != "id" && key != "thoughtSignature");
                if block.kind == Kind::Call {
                    void_signatures(&mut block.item);
                    if std::mem::take(&mut needs_stand_in) && block.item.is_empty() {
                        block
                            .item
                            .insert("extra_content".into(), json!({"google": {"thought_signature": NO_SIGNATURE}}));
                    }
                }
            }
        }
        blocks
    }

    fn is_signed(&self, reasoning: &Block) -> bool {
        let mut details = reasoning.item.get("reasoning_details").and_then(Value::as_array).into_iter().flatten();
        match self.api {
            Api::Chat => details.any(|detail| detail.str("signature").or(detail.str("data")).is_some()),
            api => api != Api::Ollama,
        }
    }

    /// From its third generation, Gemini refuses a turn whose first call has no signature. OpenRouter adds its own.
    fn is_gemini_behind_gateway(&self) -> bool {
        let generation = self.config.model.split_once("gemini-").map(|(_, rest)| rest);
        let gateway = self.api == Api::Chat && self.config.provider == Provider::OpenAi;
        gateway && generation.is_some_and(|generation| !generation.starts_with(['1', '2']))
    }

    fn reasoning(&self, words: &str, mut item: Value) -> AssistantContent {
        match self.api {
            Api::Anthropic if item["type"] == "thinking" => item["thinking"] = words.into(),
            Api::Responses => item["type"] = "reasoning".into(),
            Api::Gemini => (item["thought"], item["text"]) = (true.into(), words.into()),
            _ => {}
        }
        AssistantContent::reasoning(words).with_native(item)
    }

    fn text(&self, words: &str, mut item: Value) -> Option<AssistantContent> {
        let block = AssistantContent::text(words);
        match self.api {
            Api::Gemini if !is_empty(&item) => item["text"] = words.into(),
            _ if words.trim().is_empty() => return None,
            Api::Responses => {
                (item["type"], item["role"]) = ("message".into(), "assistant".into());
                item["content"] = json!([{"type": "output_text", "text": words, "annotations": []}]);
                item["status"] = "completed".into();
            }
            _ => return Some(block),
        }
        Some(block.with_native(item))
    }

    /// rig writes our id into the item.
    fn call(&self, call: &ToolCall, mut item: Value, first: bool) -> Option<AssistantContent> {
        let name = tool_name(&call.name)?;
        // rig gives a plain call to Gemini a stand-in signature, which only the first of a turn needs.
        let is_plain = is_empty(&item) && (first || self.api != Api::Gemini);
        match self.api {
            _ if is_plain => {}
            Api::Responses => {
                (item["type"], item["name"]) = ("function_call".into(), name.as_str().into());
                item["arguments"] = json!(call.arguments).to_string().into();
            }
            Api::Gemini => item["functionCall"] = json!({"name": name, "args": call.arguments}),
            _ => {}
        }
        let function = ToolFunction { name, arguments: call.arguments.clone(), invalid_arguments: None };
        let block = AssistantContent::ToolCall(message::ToolCall::from_wire(&call.id, function));
        Some(if is_plain { block } else { block.with_native(item) })
    }
}

fn is_empty(item: &Value) -> bool {
    item.as_object().is_none_or(Map::is_empty)
}

/// Gateways differ in where they put a Gemini signature, and each expects something in that place.
fn void_signatures(item: &mut Map<String, Value>) {
    for (key, value) in item {
        match value {
            Value::Object(inner) => void_signatures(inner),
            _ if key == "thought_signature" => *value = NO_SIGNATURE.into(),
            _ => {}
        }
    }
}

/// A model can call any name at all, but providers refuse a history that holds an illegal one.
pub(crate) fn tool_name(name: &str) -> Option<ToolName> {
    let legal = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
    ToolName::new(if legal.is_empty() { UNNAMED } else { text::head(&legal, 64) }).ok()
}
