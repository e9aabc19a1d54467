#![allow(clippy::unwrap_used)]

mod contract;
mod isolation;
mod selection;
mod settings;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use troika_config::{SandboxConfig, SandboxProvider};
use troika_core::{CancellationToken, Command, CommandEnd, Mount, Mounts, Sandbox, Scope, paths};

fn config(provider: SandboxProvider) -> SandboxConfig {
    let mut config = SandboxConfig::default();
    (config.provider, config.allow_host_bash) = (provider, true);
    // Never the engine or cluster that this machine may have.
    let given = |name| std::env::var(name).unwrap_or("unix:///nonexistent".into());
    config.container.docker_host = Some(given("TROIKA_TEST_DOCKER_HOST"));
    config.kubernetes.kubeconfig = Some(given("TROIKA_TEST_KUBECONFIG").into());
    config.container.image = "localhost/troika-test:1".into();
    config
}

fn command(script: &str) -> Command {
    let (timeout, cancel) = (Duration::from_secs(60), CancellationToken::new());
    Command { script: script.to_owned(), owner: Scope::Lead, timeout, cancel }
}

/// `root` as the workspace, guarded as a project folder is.
fn project(root: &Path) -> Mounts {
    let mut mounts = Mounts::default();
    mounts.mounts.push(Mount { host: root.to_owned(), path: paths::WORKSPACE.into(), writable: true });
    mounts.hidden = [".env", ".troika"].map(|name| root.join(name)).into();
    mounts.frozen = ["config.yaml", "agents", ".config/troika/config.yaml"].map(|name| root.join(name)).into();
    mounts
}

struct Bench {
    sandbox: Arc<dyn Sandbox>,
    root: PathBuf,
    _folder: Arc<tempfile::TempDir>,
}

impl Bench {
    async fn new(config: &SandboxConfig) -> Self {
        Self::with(config, |_, _| {}).await
    }

    async fn with(config: &SandboxConfig, arrange: impl FnOnce(&Path, &mut Mounts)) -> Self {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let root = folder.path().canonicalize().unwrap();
        let mut mounts = project(&root);
        arrange(&root, &mut mounts);
        Self {
            sandbox: troika_sandbox::select(config).await.unwrap().open(Arc::new(mounts), None),
            root,
            _folder: folder,
        }
    }

    async fn exec(&self, command: Command) -> (String, String, CommandEnd) {
        let output = self.sandbox.exec(command).await.unwrap();
        (output.stdout.into_text(), output.stderr.into_text(), output.end)
    }

    async fn stdout(&self, script: &str) -> String {
        self.exec(command(script)).await.0
    }

    async fn refuses(&self, script: &str) {
        assert_ne!(self.exec(command(script)).await.2, CommandEnd::Exited(0), "{script}");
    }
}

async fn eventually(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("never happened: {what}");
}

/// A `sleep` command that no other test runs.
fn sleeper() -> String {
    format!("/bin/sleep 300.{:012}", fastrand::u64(..1_000_000_000_000))
}

/// How many processes on the host have a command line that starts with `start`.
fn running(start: &str) -> usize {
    let lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.filter(|line| line.starts_with(start.replace(' ', "\0").as_bytes())).count()
}

/// Starts four copies of `job`, each leaving its parent in another way.
fn escapees(job: &str) -> String {
    format!("{job} & nohup {job} >/dev/null 2>&1 & (setsid env -i {job} &); (set -m; trap '' TERM; {job} &);")
}

fn names(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn write(root: &Path, path: &str, text: &str) {
    std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    std::fs::write(root.join(path), text).unwrap();
}

/// This test program again, running only the test `name`, with `CHILD` set to tell it so.
fn child_test(name: &str, value: impl AsRef<std::ffi::OsStr>) -> tokio::process::Command {
    let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", name, "--include-ignored"]).env("CHILD", value).stdout(Stdio::null()).kill_on_drop(true);
    child
}
