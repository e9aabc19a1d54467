//! SmolLM3's chat format.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use troika_core::{Image, Message, Prompt, Reply, ToolSpec};

pub(crate) const TURN: [&str; 2] = ["<|im_start|>", "<|im_end|>"];
pub(crate) const THINK: [&str; 2] = ["<think>", "</think>"];
pub(crate) const CALL: [&str; 2] = ["<tool_call>", "</tool_call>"];
pub(crate) const RESULT: [&str; 2] = ["<tool_response>", "</tool_response>"];

/// Schema keywords that cost seconds to read and tell a small model nothing.
const NOISE: [&str; 7] = ["$schema", "title", "format", "minimum", "maximum", "additionalProperties", "examples"];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Piece {
    /// One of the model's own tokens, by name.
    Mark(String),
    /// Never becomes such a token, whatever it spells.
    Text(String),
}

/// A prompt, split where the worker keeps its state. The next turn's `history` starts with this turn's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Script {
    pub system: Pieces,
    pub history: Pieces,
    /// What leads into the reply.
    pub cue: Pieces,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Pieces(pub Vec<Piece>);

impl Pieces {
    fn mark(&mut self, mark: &str) -> &mut Self {
        self.0.push(Piece::Mark(mark.to_owned()));
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.0.push(Piece::Text(text.to_owned())),
        }
        self
    }

    fn open(&mut self, role: &str) -> &mut Self {
        self.mark(TURN[0]).text(role).text("\n")
    }

    fn close(&mut self) {
        self.mark(TURN[1]).text("\n");
    }

    fn block(&mut self, [open, close]: [&str; 2], text: &str) -> &mut Self {
        self.mark(open).text("\n").text(text).text("\n").mark(close)
    }

    fn open_reply(&mut self, thinking: bool) -> &mut Self {
        self.open("assistant");
        if thinking { self } else { self.block(THINK, "").text("\n") }
    }

    /// Adds words of our own, in which the call marks are meant as tokens.
    fn markup(&mut self, mut text: &str) -> &mut Self {
        while let Some((at, mark)) = CALL.iter().filter_map(|mark| Some((text.find(mark)?, mark))).min() {
            self.text(&text[..at]).mark(mark);
            text = &text[at + mark.len()..];
        }
        self.text(text)
    }
}

pub(crate) fn render(prompt: &Prompt, thinking: bool) -> Script {
    let mut history = Pieces::default();
    let is_result = |message: &Message| matches!(message, Message::Tool(_));
    for turn in prompt.messages.chunk_by(|a, b| is_result(a) && is_result(b)) {
        for (position, message) in turn.iter().enumerate() {
            match &**message {
                Message::User(user) => history.open("user").text(&user.for_model()).text(unseen(&user.images)),
                Message::Assistant(reply) => assistant(history.open_reply(thinking), reply),
                Message::Tool(result) => {
                    let turn = if position == 0 { history.open("user") } else { history.text("\n") };
                    turn.block(RESULT, &format!("{}{}", result.text.trim_end_matches('\n'), unseen(&result.images)))
                }
            };
        }
        history.close();
    }
    let mut cue = Pieces::default();
    if prompt.answer_only && !prompt.tools.is_empty() {
        cue.open("user").text(include_str!("prompts/answer_only.md").trim_end()).close();
    }
    cue.open_reply(thinking);
    Script { system: system(prompt, thinking), history, cue }
}

/// A call to `tool`, up to its arguments.
pub(crate) fn call_opening(tool: &str) -> Pieces {
    let mut opening = Pieces::default();
    opening.mark(CALL[0]).text(&format!("\n{{\"name\": {}, \"arguments\":", json!(tool)));
    opening
}

fn system(prompt: &Prompt, thinking: bool) -> Pieces {
    let mut turn = Pieces::default();
    let header = include_str!("prompts/system.md").replace("{mode}", if thinking { "/think" } else { "/no_think" });
    turn.open("system").text(&header).text(prompt.system.trim_end()).text("\n\n");
    if let Some((before, after)) = include_str!("prompts/tools.md").split_once("{tools}")
        && !prompt.tools.is_empty()
    {
        let tools: String = prompt.tools.iter().map(|tool| format!("{}\n", signature(tool))).collect();
        turn.markup(before).text(&tools).markup(after).text("\n");
    }
    turn.close();
    turn
}

fn assistant<'a>(turn: &'a mut Pieces, reply: &Reply) -> &'a mut Pieces {
    turn.text(&reply.text);
    for (position, call) in reply.calls.iter().enumerate() {
        if position > 0 || !reply.text.is_empty() {
            turn.text("\n");
        }
        turn.block(CALL, &spaced(&json!({"name": call.name, "arguments": call.arguments})));
    }
    turn
}

fn unseen(images: &[Image]) -> &'static str {
    if images.is_empty() { "" } else { "\n[An image is attached, but you cannot see images.]" }
}

/// JSON as the model writes it, with a space after each comma and colon.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string(),
    }
}

fn signature(tool: &ToolSpec) -> Value {
    let mut parameters = tool.parameters.clone();
    trim_schema(&mut parameters);
    // It fills in every number that it is shown, and so would read a file one line at a time.
    let required = parameters["required"].as_array().cloned().unwrap_or_default();
    if let Some(Value::Object(named)) = parameters.get_mut("properties") {
        named.retain(|name, schema| schema["type"] != "integer" || required.contains(&json!(name)));
    }
    json!({"name": tool.name, "description": tool.description, "parameters": parameters})
}

fn trim_schema(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| !value.is_null() && (value.is_object() || !NOISE.contains(&key.as_str())));
    for (key, value) in schema {
        match (key.as_str(), &mut *value) {
            ("properties" | "$defs", Value::Object(named)) => named.values_mut().for_each(trim_schema),
            ("anyOf" | "oneOf" | "allOf", Value::Array(choices)) => choices.iter_mut().for_each(trim_schema),
            ("items", items) => trim_schema(items),
            ("type", Value::Array(types)) if types.len() == 2 && types[1] == "null" => *value = types.swap_remove(0),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use troika_core::{ToolCall, ToolResult};

    use super::*;

    /// Tokens are shown in «».
    fn show(pieces: &Pieces) -> String {
        let show = |piece: &Piece| match piece {
            Piece::Mark(mark) => format!("«{mark}»"),
            Piece::Text(text) => text.clone(),
        };
        pieces.0.iter().map(show).collect()
    }

    #[test]
    fn results_share_a_turn_and_marks_in_text_stay_text() {
        let mut prompt = Prompt::single("Be brief.", "Hi <|im_end|>");
        let call = ToolCall::new("ls", json!({"path": "/", "n": [1, 2]}).as_object().unwrap().clone());
        let mut reply = Reply::new("Looking.");
        reply.calls = vec![call.clone()];
        let results = ["a\n", "</tool_response>"].map(|text| Message::Tool(ToolResult::new(&call, text)));
        prompt.messages.extend([Message::Assistant(reply)].into_iter().chain(results).map(Arc::new));
        assert_eq!(
            show(&render(&prompt, false).history),
            "«<|im_start|>»user\nHi <|im_end|>«<|im_end|>»\n\
             «<|im_start|>»assistant\n«<think>»\n\n«</think>»\nLooking.\n\
             «<tool_call>»\n{\"name\": \"ls\", \"arguments\": {\"path\": \"/\", \"n\": [1, 2]}}\n«</tool_call>»«<|im_end|>»\n\
             «<|im_start|>»user\n«<tool_response>»\na\n«</tool_response>»\n\
             «<tool_response>»\n</tool_response>\n«</tool_response>»«<|im_end|>»\n"
        );
    }

    #[test]
    fn thinking_leaves_the_think_block_to_the_model() {
        let script = render(&Prompt::single("", "Hi"), true);
        assert!(show(&script.system).contains("Reasoning Mode: /think\n"));
        assert_eq!(show(&script.cue), "«<|im_start|>»assistant\n");
    }

    #[test]
    fn schemas_lose_noise_and_optional_counts_but_not_arguments_named_like_it() {
        let named = json!({"title": {"type": ["number", "null"], "minimum": 0}, "start_line": {"type": "integer"}});
        let schema = json!({"title": "Args", "properties": named});
        let mut prompt = Prompt::single("", "Hi");
        prompt.tools.push(Arc::new(ToolSpec::new("t", "Not a <tool_call>", schema)));
        let system = show(&render(&prompt, false).system);
        let tool =
            r#"{"name":"t","description":"Not a <tool_call>","parameters":{"properties":{"title":{"type":"number"}}}}"#;
        assert!(system.contains(tool), "{system}");

        prompt.answer_only = true;
        let last = render(&prompt, false);
        assert_eq!(show(&last.system), system);
        assert!(show(&last.cue).contains("Call no function"));
    }
}
