//! SmolLM3-3B itself, from the user's cache. Run these in a release build.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use troika_core::{Model, Prompt, Reply, Sink, ToolSpec};
use troika_local_model::{LocalModel, Options, WorkerCommand};

use crate::{extend, worker_program};

async fn ask(prompt: &Prompt) -> Reply {
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or(std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let mut options = Options::new(cache.join("troika"), WorkerCommand::new(worker_program(), ["serve"]));
    options.max_tokens = Some(150);
    let reply = LocalModel::new(options).complete(prompt, &Sink::default()).await.unwrap();
    println!("{reply:?}");
    reply
}

#[tokio::test]
#[ignore = "needs the local model's weights (a 6 GB download)"]
async fn real_model_reads_a_file_and_answers_from_it() {
    let question =
        "<context>\nAttached: /mnt/user-data/uploads/orders.csv\n</context>\n\nWhich customer ordered the lamp?";
    let mut prompt = Prompt::single("You are Troika, an agent that works on the user's files.", question);
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    prompt.tools.push(Arc::new(ToolSpec::new("read_file", "Read a text file.", schema)));
    let first = ask(&prompt).await;
    let calls: Vec<_> = first.calls.iter().map(ToString::to_string).collect();
    assert_eq!(calls, [r#"read_file {"path":"/mnt/user-data/uploads/orders.csv"}"#]);

    extend(&mut prompt, &first, "customer,item\nNorthwind,desk\n青岛贸易,lamp\nContoso,chair\n");
    let second = ask(&prompt).await;
    assert!(second.text.contains("青岛贸易") && second.calls.is_empty());
    assert!(second.usage.cached > first.usage.input - 10);
}
