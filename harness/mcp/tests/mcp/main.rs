#![allow(clippy::unwrap_used)]

mod faults;
mod fuzz;
mod listing;
mod mock;
#[path = "../../../../tests/fuzz/mutate.rs"]
mod mutate;
mod real_server;
mod remote;
mod results;
mod sessions;
mod stdio;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use troika_config::{Bundle, Env, Project};
use troika_core::{Context, Journal, Log, Record, Result, ThreadState, Tool, ToolCall, ToolOutput, async_trait};
use troika_mcp::{ServerStatus, Servers};

/// A project folder and its servers.
struct Rig {
    servers: Servers,
    folder: TempDir,
}

impl Rig {
    fn new(entries: Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = std::env::var("PATH").unwrap();
        let env = Env::from_iter([("PATH", path.as_str()), ("LC_TIME", "C"), ("OPENAI_API_KEY", "sk-of-the-model-1")]);
        let rig = Self { servers: Servers::new(folder.path(), env), folder };
        rig.configure(entries);
        rig
    }

    fn configure(&self, entries: Value) {
        let file = self.folder.path().join("extensions_config.json");
        std::fs::write(file, json!({"mcpServers": entries}).to_string()).unwrap();
        let project = Project::new(self.folder.path().into(), Env::from_iter([("TROIKA_TRUST", "1")]));
        self.servers.configure(&project.load(&Bundle::default()).unwrap().extensions);
    }

    async fn list(&self, thread: &str) -> (Vec<String>, String) {
        let (tools, warnings) = self.servers.tools(thread, |_| true).await;
        (tools.iter().map(|tool| tool.spec().name.clone()).collect(), warnings.join("\n"))
    }

    async fn tool(&self, name: &str) -> Arc<dyn Tool> {
        let (tools, warnings) = self.servers.tools("any", |_| true).await;
        tools.into_iter().find(|tool| tool.spec().name == name).unwrap_or_else(|| panic!("no {name}: {warnings:?}"))
    }

    fn context(&self, thread: &str) -> Context {
        let journal = Journal::new("run".into(), Arc::new(Unwritten), ThreadState::default(), Arc::new(drop));
        let mut cx = Context::new(thread, Arc::new(journal));
        cx.image_dir = self.folder.path().join("images");
        cx
    }

    /// What the model would get.
    async fn run(&self, thread: &str, tool: &dyn Tool, arguments: Value) -> ToolOutput {
        let call = ToolCall::new(&tool.spec().name, serde_json::from_value(arguments).unwrap());
        tool.call(&call, &self.context(thread)).await.or_else(ToolOutput::from_error).unwrap()
    }

    async fn call(&self, thread: &str, name: &str, arguments: Value) -> ToolOutput {
        self.run(thread, &*self.tool(name).await, arguments).await
    }

    async fn say(&self, thread: &str, name: &str) -> String {
        self.call(thread, name, json!({})).await.text
    }

    fn status(&self) -> ServerStatus {
        self.servers.status().remove(0)
    }
}

struct Unwritten;

#[async_trait]
impl Log for Unwritten {
    async fn append(&self, records: &[Arc<Record>]) -> Result<()> {
        panic!("an MCP tool wrote {records:?}")
    }

    async fn read(&self, _: u64) -> Result<Vec<Record>> {
        panic!("an MCP tool read the log")
    }
}

fn with(mut entry: Value, more: Value) -> Value {
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait).await.expect("it never came true");
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
