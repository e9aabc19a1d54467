//! A Chat Completions request as the provider received it.

use std::collections::HashSet;
use std::time::Instant;

use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    pub body: Value,
    pub bytes: usize,
    pub at: Instant,
}

pub fn words(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        list(&self.body["messages"])
    }

    pub fn text(&self) -> String {
        self.messages().iter().map(words).collect::<Vec<_>>().join("\n")
    }

    pub fn results(&self) -> Vec<String> {
        self.messages().iter().filter(|message| message["role"] == "tool").map(words).collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        list(&self.body["tools"]).iter().filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }

    pub fn may_call_tools(&self) -> bool {
        !self.tools().is_empty() && self.body["tool_choice"] != "none"
    }

    /// The rule of hosted providers that this request breaks, if any.
    pub fn violation(&self) -> Option<String> {
        let (mut owed, mut ids) = (Vec::new(), HashSet::new());
        for (at, message) in self.messages().iter().enumerate() {
            let calls = list(&message["tool_calls"]);
            let broken = match message["role"].as_str().unwrap() {
                "tool" if owed.pop() == Some(&message["tool_call_id"]) => continue,
                "tool" => "is a result out of place",
                _ if !owed.is_empty() => "comes before all results are in",
                "system" if at > 0 => "is a second system message",
                "assistant" if at < 2 => "comes before any user message",
                _ if calls.is_empty() && words(message).is_empty() => "is empty",
                _ if !calls.iter().all(|call| ids.insert(call["id"].to_string())) => "reuses a call id",
                _ => {
                    owed = calls.iter().rev().map(|call| &call["id"]).collect();
                    continue;
                }
            };
            return Some(format!("message {at} {broken}: {}", self.body["messages"]));
        }
        let ends_well = owed.is_empty() && self.messages().last().unwrap()["role"] != "assistant";
        (!ends_well).then(|| format!("nothing is asked of the model: {}", self.body["messages"]))
    }
}
