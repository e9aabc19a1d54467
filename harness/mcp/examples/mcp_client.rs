//! Lists the tools of the streamable HTTP server at the given URL and calls each one, with 2 for every number.
//! The MCP conformance suite drives this program.

use std::error::Error;
use std::sync::Arc;

use serde_json::json;
use troika_config::{Bundle, Env, Project};
use troika_core::{Context, Journal, Log, Record, ThreadState, ToolCall, async_trait};
use troika_mcp::Servers;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args().nth(1).ok_or("usage: mcp_client URL")?;
    let folder = tempfile::tempdir()?;
    let entries = json!({"mcpServers": {"remote": {"type": "http", "url": url}}});
    std::fs::write(folder.path().join("extensions_config.json"), entries.to_string())?;
    let project = Project::new(folder.path().into(), Env::from_iter([("TROIKA_TRUST", "1")]));

    let servers = Servers::new(folder.path(), Env::from_process());
    servers.configure(&project.load(&Bundle::default())?.extensions);
    let (tools, warnings) = servers.tools("example", |_| true).await;
    let journal = Journal::new("run".into(), Arc::new(NoLog), ThreadState::default(), Arc::new(drop));
    let cx = Context::new("example", Arc::new(journal));
    for tool in tools {
        let spec = tool.spec();
        let properties = spec.parameters["properties"].as_object().into_iter().flatten();
        let numbers = properties.filter(|(_, schema)| schema["type"] == "number");
        let call = ToolCall::new(&spec.name, numbers.map(|(name, _)| (name.clone(), json!(2))).collect());
        println!("{call}: {}", tool.call(&call, &cx).await?.text);
    }
    servers.shutdown().await;
    if warnings.is_empty() { Ok(()) } else { Err(warnings.join("\n").into()) }
}

/// MCP tools write nothing to a thread's log.
struct NoLog;

#[async_trait]
impl Log for NoLog {
    async fn read(&self, _after: u64) -> troika_core::Result<Vec<Record>> {
        Ok(Vec::new())
    }

    async fn append(&self, _records: &[Arc<Record>]) -> troika_core::Result<()> {
        Err(troika_core::Error::failed("this example keeps no log"))
    }
}
