//! A throwaway project folder, and the binary run in it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use troika_core::{Event, Record};
use troika_store::Store;

use super::provider::Provider;

pub const KEY: &str = "test-key-93b1e7a4c2";

/// Has the models `main`, `other` and `side`. Commands run on the host unless a test asks for isolation.
pub struct Project {
    pub model: Provider,
    home: tempfile::TempDir,
    config: Value,
}

pub struct Running(Option<Child>);

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Self {
        let model = Provider::start();
        let entry = |name| json!({"name": name, "provider": "openai", "model": name, "base_url": model.url, "api_key": "$TEST_KEY"});
        let config = json!({
            "models": [entry("main"), entry("other"), entry("side")],
            "sandbox": {"provider": "local"},
            "memory": {"enabled": false},
            "summarization": {"model_name": "side"},
            "retry": {"first_delay_seconds": 0.01},
        });
        let project = Self { model, home: tempfile::tempdir().unwrap(), config };
        project.write(".env", format!("TEST_KEY={KEY}\n"));
        project.with("title", json!({"enabled": true}))
    }

    /// Sets one section of `config.yaml`.
    pub fn with(mut self, section: &str, value: Value) -> Self {
        self.config[section] = value;
        self.write("config.yaml", serde_json::to_string_pretty(&self.config).unwrap());
        self
    }

    /// Sets one key of the model `main`.
    pub fn with_model(self, key: &str, value: Value) -> Self {
        let mut models = self.config["models"].clone();
        models[0][key] = value;
        self.with("models", models)
    }

    pub fn isolated(self) -> Self {
        self.with("sandbox", json!({"provider": "bubblewrap"}))
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.home.path().join("project").join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    /// A file in the workspace of the thread `t`; empty if there is none.
    pub fn work_file(&self, name: &str) -> String {
        fs::read_to_string(self.path(".troika/threads/t/user-data/workspace").join(name)).unwrap_or_default()
    }

    pub fn environment(&self) -> [(&'static str, String); 4] {
        let home = self.home.path().display().to_string();
        [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", home),
            ("TROIKA_TRUST", "1".into()),
            ("DOCKER_HOST", "unix:///nonexistent".into()),
        ]
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear().envs(self.environment());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn troika(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_troika"));
        command.args(arguments);
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Finished {
        Running::of(&mut self.troika(arguments)).finish()
    }

    /// Starts `task` in the thread `t`.
    pub fn start(&self, task: &str) -> Running {
        Running::of(&mut self.troika(&["run", "--thread=t", task]))
    }

    pub fn run(&self, task: &str) -> Finished {
        self.start(task).finish()
    }

    pub fn resume(&self) -> Finished {
        self.cli(&["resume", "t"])
    }

    /// The project through the library, in this process.
    pub fn builder(&self) -> troika_runtime::Builder {
        let project = troika_config::Project::new(self.path(""), self.environment().into_iter().collect());
        troika_runtime::Harness::builder(project.load(&troika_config::Bundle::default()).unwrap())
    }

    pub fn records(&self, thread: &str) -> Vec<Record> {
        let mut records = Vec::new();
        block_on(async {
            let store = Store::open(&self.path(".troika")).await.unwrap();
            store.scan(thread, u64::MAX, |record| records.push(record)).await.unwrap();
            store.close().await;
        });
        records
    }

    /// How many events of the thread `t` satisfy `wanted`.
    pub fn count(&self, wanted: impl Fn(&Event) -> bool) -> usize {
        self.records("t").iter().filter(|record| wanted(&record.event)).count()
    }

    /// Runs SQL on the database, as another program would.
    pub fn sql(&self, statement: String) {
        use sqlx::Connection;
        let options = sqlx::sqlite::SqliteConnectOptions::new().filename(self.path(".troika/troika.db"));
        block_on(async {
            let mut connection = sqlx::SqliteConnection::connect_with(&options).await.unwrap();
            sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&mut connection).await.unwrap();
            connection.close().await.unwrap();
        });
    }

    /// Whether the process that appends to the workspace's `pulse` file has stopped.
    pub fn pulse_has_stopped(&self) -> bool {
        let before = self.work_file("pulse");
        std::thread::sleep(std::time::Duration::from_millis(500));
        !before.is_empty() && before == self.work_file("pulse")
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

impl Drop for Project {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.model.violations(), Vec::<String>::new());
        }
    }
}

impl Running {
    pub fn of(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.0.as_mut().unwrap().stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn finish(mut self) -> Finished {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    pub fn stop(self, signal: Signal) -> Finished {
        kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().ok();
            child.wait().ok();
        }
    }
}

impl Finished {
    /// The answer of a command that must have succeeded.
    #[track_caller]
    pub fn answer(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout.trim()
    }

    /// All that a command printed, which must have exited with `status`.
    #[track_caller]
    pub fn exited(&self, status: i32) -> String {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        format!("{}{}", self.stdout, self.stderr)
    }
}
