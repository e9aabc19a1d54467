//! Sandboxes in containers: one for each thread, which outlives its runs and ends by itself when it is idle.

mod docker;
mod kubernetes;
mod layout;
mod lending;
mod pinned;
mod session;

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

pub(crate) use docker::Docker;
use futures::stream::BoxStream;
pub(crate) use kubernetes::Kubernetes;
use layout::Layout;
pub(crate) use session::ContainerSession;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWrite;
use troika_config::SandboxConfig;
use troika_core::{Result, Sink, async_trait};

/// The labels that say whose a container is, for which thread, and what it was made from.
const INSTALLATION: &str = "troika.installation";
const THREAD: &str = "troika.thread";
const DESIGN: &str = "troika.design";

/// What Docker and Kubernetes do differently. Errors are ready to be shown.
#[async_trait]
pub(crate) trait Engine: Send + Sync + std::fmt::Debug {
    fn name(&self) -> &'static str;

    /// Makes sure that a container of this design runs, in place of any other of its name.
    async fn ensure(&self, design: &Design<'_>, sink: &Sink) -> Result<()>;

    /// Starts a program in the workspace.
    async fn exec(&self, container: &str, arguments: Vec<String>) -> Result<Process>;

    /// Why the container has stopped, if that is known.
    async fn obituary(&self, container: &str) -> Option<String>;

    /// Does nothing if there is none.
    async fn remove(&self, container: &str) -> Result<()>;

    /// The thread of each container of an installation.
    async fn threads(&self, installation: &str) -> Result<Vec<String>>;
}

pub(crate) struct Process {
    input: Pin<Box<dyn AsyncWrite + Send>>,
    output: BoxStream<'static, Piece>,
}

enum Piece {
    Out(Vec<u8>),
    Err(Vec<u8>),
    /// The last piece, unless the connection or the container is lost.
    Exit(i32),
}

/// Whose sandbox it is.
#[derive(Clone)]
pub struct Tenant {
    /// Troika's own folder, which tells one installation from another.
    pub home: PathBuf,
    pub thread: String,
    /// Hears of a slow start, such as an image's download.
    pub sink: Sink,
}

impl Tenant {
    /// Thread ids differ in case and hold `_`, which names of pods cannot.
    pub(crate) fn container(&self) -> String {
        format!("troika-{}-{}", installation(&self.home), digest(&self.thread))
    }
}

pub(crate) fn installation(home: &std::path::Path) -> String {
    digest(home.as_os_str().as_encoded_bytes())
}

fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

/// All that a container is made from.
pub(crate) struct Design<'a> {
    tenant: &'a Tenant,
    config: &'a SandboxConfig,
    layout: Arc<Layout>,
}

impl Design<'_> {
    /// A container whose hash differs is made anew.
    fn hash(&self) -> String {
        let SandboxConfig { container, kubernetes, network, .. } = self.config;
        digest(format!("{:?}", (container, kubernetes, network, &self.layout.binds, self.layout.user, self.command())))
    }

    fn command(&self) -> Vec<String> {
        bash(include_str!("keeper.sh"), [self.config.container.idle_timeout.as_secs().to_string()])
    }
}

/// The script is encoded, so that `pkill -f` cannot match its words.
fn bash(script: &str, arguments: impl IntoIterator<Item = String>) -> Vec<String> {
    let encoded: String = script.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    let start = ["bash", "--norc", "-c", &format!("eval $'{encoded}'"), "troika-shell"].map(String::from);
    start.into_iter().chain(arguments).collect()
}
