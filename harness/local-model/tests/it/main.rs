#![allow(clippy::unwrap_used)]

mod real_model;
mod tiny;
mod worker;

use std::sync::Arc;

use troika_core::{Message, Prompt, Reply, ToolResult};

const WORKER: &str = env!("CARGO_BIN_EXE_troika-local-model");

/// Adds `reply` to the history, with `result` for each of its calls.
fn extend(prompt: &mut Prompt, reply: &Reply, result: &str) {
    let results = reply.calls.iter().map(|call| Message::Tool(ToolResult::new(call, result)));
    prompt.messages.extend([Message::Assistant(reply.clone())].into_iter().chain(results).map(Arc::new));
}
