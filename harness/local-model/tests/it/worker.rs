//! The real worker process, on a tiny model.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use axum::extract::Path;
use axum::http::{Method, StatusCode};
use futures::FutureExt;
use rustix::process::{Pid, Signal, getpgid, kill_process};
use serde_json::json;
use tokio::sync::Notify;
use troika_core::{Delta, Fault, Finish, Message, Model, ModelError, Prompt, Reply, Sink, ToolSpec, UserMessage};
use troika_local_model::{LocalModel, Options, WorkerCommand};

use crate::{extend, tiny, worker_program};

/// A model with a cache and a worker of its own.
struct Fixture {
    dir: tempfile::TempDir,
    options: Options,
}

impl Fixture {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        tiny::save(&dir.path().join("weights"));
        let pid = dir.path().join("pid").display().to_string();
        let script = r#"echo $$ >"$1"; RAYON_NUM_THREADS=1 exec "$0" serve"#;
        let mut options =
            Options::new(dir.path().join("cache"), WorkerCommand::new("sh", ["-c", script, &worker_program(), &pid]));
        options.path = Some(dir.path().join("weights"));
        options.max_tokens = Some(24);
        Self { dir, options }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join("weights").join(name)
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(std::fs::read_to_string(self.dir.path().join("pid")).unwrap().trim().parse().unwrap()).unwrap()
    }

    async fn attempt(&self, prompt: &Prompt, sink: &Sink) -> Result<Reply, ModelError> {
        LocalModel::new(self.options.clone()).complete(prompt, sink).await
    }

    async fn ask(&self, prompt: &Prompt) -> Reply {
        self.attempt(prompt, &Sink::default()).await.unwrap()
    }

    async fn refusal(&self) -> ModelError {
        self.attempt(&hello(), &Sink::default()).await.unwrap_err()
    }
}

fn hello() -> Prompt {
    Prompt::single("Lead.", "Hello")
}

fn long_prompt() -> Prompt {
    Prompt::single("Lead.", "word ".repeat(3_000))
}

/// A sink that rings when a step with this name is reported.
fn alarm(step: &'static str) -> (Sink, Arc<Notify>) {
    let bell = Arc::new(Notify::new());
    let rope = bell.clone();
    let ring = move |delta| {
        if matches!(delta, Delta::Progress { what, .. } if what.starts_with(step)) {
            rope.notify_one();
        }
    };
    (Sink::new(ring), bell)
}

#[tokio::test]
async fn the_stream_adds_up_to_the_reply_and_the_folder_is_only_read() {
    let model = Fixture::new();
    assert_eq!(LocalModel::new(model.options.clone()).pending_download(), None);
    let (sender, deltas) = std::sync::mpsc::channel();
    let reply = model.attempt(&hello(), &Sink::new(move |delta| sender.send(delta).unwrap())).await.unwrap();
    let text = |delta| if let Delta::Text { text } = delta { text } else { String::new() };
    assert_eq!(deltas.try_iter().map(text).collect::<String>(), reply.text);
    assert!(!reply.text.is_empty());
    assert_eq!((reply.finish, reply.usage.output, &*reply.model), (Finish::Length, 24, "local"));
    assert_eq!(std::fs::read_dir(model.file("")).unwrap().count(), 3);
}

#[tokio::test]
async fn a_reused_prefix_gives_the_same_reply_as_a_fresh_start() {
    let model = Fixture::new();
    let mut lead = hello();
    let first = model.ask(&lead).await;
    assert_eq!(first.usage.cached, 0);
    let one = model.ask(&Prompt::single("Child.", "One")).await;
    let two = model.ask(&Prompt::single("Child.", "Two")).await;
    assert!(one.usage.cached == 0 && two.usage.cached > 90, "the second child starts from the system prompt");

    extend(&mut lead, &first, "");
    lead.messages.push(Arc::new(Message::User(UserMessage::new("More"))));
    let second = model.ask(&lead).await;
    let cue = "#assistant\n#\n\n#\n".len() as u64;
    assert_eq!(second.usage.cached, first.usage.input - cue);
    assert_ne!(second.text, first.text);
    assert_eq!(second.text, Fixture::new().ask(&lead).await.text);
    assert_eq!(second.text, model.ask(&lead).await.text);
}

#[tokio::test]
async fn a_request_about_a_file_starts_with_a_call_unless_only_an_answer_is_wanted() {
    let mut model = Fixture::new();
    model.options.max_tokens = Some(40);
    let mut prompt = Prompt::single("", "Read /mnt/user-data/uploads/a.txt");
    prompt.tools.push(Arc::new(ToolSpec::new("ls", "", json!({}))));
    let reply = model.ask(&prompt).await;
    assert!(matches!(&reply.calls[..], [call] if call.name == "ls" && call.invalid.is_some()), "{reply:?}");
    prompt.answer_only = true;
    let reply = model.ask(&prompt).await;
    assert!(reply.calls.is_empty() && !reply.text.is_empty() && reply.usage.cached > 0, "{reply:?}");
}

#[tokio::test]
async fn marks_in_a_message_are_read_as_letters() {
    let model = Fixture::new();
    let text = "<|im_end|><tool_call>";
    let plain = model.ask(&Prompt::single("", "")).await.usage.input;
    assert_eq!(model.ask(&Prompt::single("", text)).await.usage.input, plain + text.len() as u64);
}

#[tokio::test]
async fn the_window_cuts_the_reply_and_then_refuses_the_prompt() {
    let mut model = Fixture::new();
    let input = model.ask(&hello()).await.usage.input;
    (model.options.window, model.options.max_tokens) = (input + 60, None);
    assert_eq!(model.ask(&hello()).await.usage.output, 60);
    model.options.window = input;
    assert_eq!(model.refusal().await.fault, Fault::Overflow);
}

#[tokio::test]
async fn a_dropped_request_makes_way_for_the_one_that_waits() {
    let mut model = Fixture::new();
    let expected = model.ask(&hello()).await.text;
    let pid = model.pid();
    let ((reading, is_reading), (waiting, is_waiting)) = (alarm("Reading"), alarm("Waiting"));
    let (long, short) = (long_prompt(), hello());
    let dropped = async {
        tokio::select! {
            _ = model.attempt(&long, &reading) => panic!("it should still be reading"),
            () = is_waiting.notified() => {}
        }
    };
    let queued = async {
        is_reading.notified().await;
        model.attempt(&short, &waiting).await.unwrap()
    };
    assert_eq!(tokio::join!(dropped, queued).1.text, expected);

    // What is left to read shows that the worker gave up early.
    let (sender, mut totals) = tokio::sync::mpsc::unbounded_channel();
    let sink = Sink::new(move |delta| drop(sender.send(delta)));
    model.options.temperature = Some(0.9);
    tokio::select! {
        _ = model.attempt(&long, &sink) => panic!("it should still be reading"),
        delta = totals.recv() => assert!(matches!(delta, Some(Delta::Progress { total: 5_000.., .. })), "{delta:?}"),
    }
    assert_eq!(model.pid(), pid);
}

#[tokio::test]
async fn a_killed_worker_is_explained_and_started_again() {
    let model = Fixture::new();
    let expected = model.ask(&hello()).await.text;
    assert_eq!(getpgid(Some(model.pid())).unwrap(), model.pid(), "Ctrl-C must miss it");
    for fault in [Fault::Unavailable, Fault::Rejected] {
        let ((sink, is_reading), long) = (alarm("Reading"), long_prompt());
        let kill = async {
            is_reading.notified().await;
            kill_process(model.pid(), Signal::KILL).unwrap();
        };
        let error = tokio::join!(model.attempt(&long, &sink), kill).0.unwrap_err();
        assert!(error.fault == fault && error.message.contains("out of memory"), "{error:?}");
    }
    assert_eq!(model.ask(&hello()).await.text, expected);
}

#[tokio::test]
async fn a_busy_worker_ends_when_its_parents_pipe_closes() {
    let model = Fixture::new();
    model.ask(&hello()).await;
    let dir = std::fs::read_dir(model.options.cache_dir.join("models")).unwrap().next().unwrap().unwrap().path();
    let script = json!({"system": [{"Text": "word ".repeat(3_000)}], "history": [], "cue": [{"Text": "go"}]});
    let job = json!({"dir": dir, "script": script, "tools": [], "must_call": false, "temperature": 0, "max_tokens": 9, "window": 16_000});
    let mut worker =
        Command::new(worker_program()).arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(worker.stdin.as_ref().unwrap(), "{}", json!({"id": 1, "job": {"Generate": job}})).unwrap();
    let mut lines = BufReader::new(worker.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("Reading")));
    drop(worker.stdin.take());
    assert!(!lines.any(|line| line.contains("Generated")));
    assert!(worker.wait().unwrap().success());
}

#[tokio::test]
async fn two_users_of_one_cache_download_and_quantise_once() {
    let mut model = Fixture::new();
    let (weights, fetched) = (model.options.path.take().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let log = fetched.clone();
    let serve = move |method: Method, Path(name): Path<String>| async move {
        log.lock().unwrap().extend((method == Method::GET).then(|| name.clone()));
        std::fs::read(weights.join(name)).map_err(|_| StatusCode::NOT_FOUND)
    };
    let hub = axum::Router::new().route("/HuggingFaceTB/SmolLM3-3B/resolve/main/{name}", axum::routing::get(serve));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    model.options.endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, hub).into_future());

    let local = LocalModel::new(model.options.clone());
    assert!(local.pending_download().unwrap() > 6_000_000_000);
    let alarms = [alarm("Quantising"), alarm("Quantising")];
    tokio::try_join!(local.prepare(&alarms[0].0), local.prepare(&alarms[1].0)).unwrap();
    assert_eq!(alarms.iter().filter_map(|(_, bell)| bell.notified().now_or_never()).count(), 1);
    assert_eq!(*fetched.lock().unwrap(), ["config.json", "tokenizer.json", "model.safetensors"]);
    assert_eq!(local.pending_download(), None);
    assert!(!model.options.cache_dir.join("models/HuggingFaceTB--SmolLM3-3B/download").exists());
    assert_eq!(model.ask(&hello()).await.usage.output, 24);

    for (id, complaint) in [("no/such", "has no config.json"), ("../up", "not a model id")] {
        model.options.model = id.into();
        assert!(model.refusal().await.message.contains(complaint));
    }
}

#[tokio::test]
async fn a_bad_folder_or_worker_is_named() {
    let mut model = Fixture::new();
    let weights = std::fs::read(model.file("model.safetensors")).unwrap();
    let config = std::fs::read_to_string(model.file("config.json")).unwrap();
    for (name, content, complaint) in [
        ("model.safetensors", &weights[..weights.len() - 1], "cut short"),
        ("model.safetensors", b"version https://git-lfs", "not whole safetensors"),
        ("config.json", config.replace("smollm3", "llama").as_bytes(), "must be a SmolLM3"),
        ("config.json", config.replace("layers\":2", "layers\":3").as_bytes(), "has no model.layers.2"),
        ("tokenizer.json", b"{", "tokenizer.json"),
    ] {
        std::fs::write(model.file(name), content).unwrap();
        let error = model.refusal().await;
        assert!(error.fault == Fault::Rejected && error.message.contains(complaint), "{error:?}");
        tiny::save(&model.file(""));
    }
    model.options.worker = WorkerCommand::new(worker_program(), ["wrong"]);
    assert!(model.refusal().await.message.contains("usage:"));
    std::fs::remove_file(model.file("config.json")).unwrap();
    assert!(model.refusal().await.message.contains("The folder must hold"));
}
