//! Adds a tool and a middleware to the stock harness: `cargo run --example extend -- "Count the words in this task"`.

use std::sync::Arc;

use troika::{
    Audience, Context, Effect, Hook, Outcome, Result, Run, Tool, ToolCall, ToolOutput, ToolRequest, ToolSpec,
};
use troika::{async_trait, hook, json};

struct WordCount;

#[derive(serde::Deserialize)]
struct Arguments {
    text: String,
}

#[async_trait]
impl Tool for WordCount {
    fn spec(&self) -> Arc<ToolSpec> {
        let parameters = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
        Arc::new(ToolSpec::new("word_count", "Count the words in a text.", parameters).with_effect(Effect::ReadOnly))
    }

    async fn call(&self, call: &ToolCall, _: &Context) -> Result<ToolOutput> {
        let Arguments { text } = troika::arguments(call)?;
        Ok(ToolOutput::text(text.split_whitespace().count().to_string()))
    }
}

/// Refuses the shell, and logs every other call of the lead and its subagents.
struct Audit;

#[async_trait]
impl Hook<ToolRequest> for Audit {
    async fn before(&self, request: &mut ToolRequest) -> Result<Option<ToolOutput>> {
        Ok((request.call.name == "bash").then(|| ToolOutput::error("this program allows no shell")))
    }

    async fn after(&self, request: &ToolRequest, outcome: Result<ToolOutput>) -> Result<ToolOutput> {
        eprintln!("audit: {} gave {:?}", request.call, outcome.as_ref().map(|output| &output.text));
        outcome
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let harness = troika::project(".")?.tool(WordCount).tool_layer(hook(Audit)).open().await?;
    let task = std::env::args().nth(1).ok_or("give a task as the first argument")?;
    match harness.start(Run::new(task), Audience::default()).await?.outcome().await {
        Outcome::Done { answer } => println!("{answer}"),
        other => return Err(format!("the run stopped: {other:?}").into()),
    }
    Ok(())
}
