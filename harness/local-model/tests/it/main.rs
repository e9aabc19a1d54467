#![allow(clippy::unwrap_used)]

mod real_model;
mod tiny;
mod worker;

use std::sync::Arc;

use troika_core::{Message, Prompt, Reply, ToolResult};

fn worker_program() -> String {
    let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join("local_worker");
    assert!(program.exists(), "build the examples too, as a plain `cargo test` does");
    program.display().to_string()
}

/// Adds `reply` to the history, with `result` for each of its calls.
fn extend(prompt: &mut Prompt, reply: &Reply, result: &str) {
    let results = reply.calls.iter().map(|call| Message::Tool(ToolResult::new(call, result)));
    prompt.messages.extend([Message::Assistant(reply.clone())].into_iter().chain(results).map(Arc::new));
}
