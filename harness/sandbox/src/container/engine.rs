//! What Docker and Kubernetes have in common, and the description of a container.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use futures::stream::BoxStream;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWrite;
use troika_config::SandboxConfig;
use troika_core::{Result, Sink, async_trait};

use super::layout::Layout;

/// The labels that say whose a container is, for which thread, and what it was made from.
pub(super) const INSTALLATION: &str = "troika.installation";
pub(super) const THREAD: &str = "troika.thread";
pub(super) const DESIGN: &str = "troika.design";

/// What Docker and Kubernetes do differently. Errors are ready to be shown.
#[async_trait]
pub(crate) trait Engine: Send + Sync + std::fmt::Debug {
    fn name(&self) -> &'static str;

    /// Names the limits in the settings that will not hold.
    fn warning(&self) -> Option<String> {
        None
    }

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
    pub(super) input: Pin<Box<dyn AsyncWrite + Send>>,
    pub(super) output: BoxStream<'static, Piece>,
}

pub(super) enum Piece {
    Out(Vec<u8>),
    Err(Vec<u8>),
    /// The last piece, unless the connection or the container is lost.
    Exit(i32),
}

/// The thread that a container belongs to.
#[derive(Clone)]
pub struct Tenant {
    /// Troika's own folder, which tells one installation from another.
    pub home: PathBuf,
    /// The id of the thread that the container is kept for.
    pub thread: String,
    /// Receives the progress of a slow start, such as an image's download.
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
    pub(super) tenant: &'a Tenant,
    pub(super) config: &'a SandboxConfig,
    pub(super) layout: Arc<Layout>,
}

impl Design<'_> {
    /// A container whose hash differs is made anew.
    pub(super) fn hash(&self) -> String {
        let SandboxConfig { container, kubernetes, network, .. } = self.config;
        digest(format!("{:?}", (container, kubernetes, network, &self.layout.binds, self.layout.user, self.command())))
    }

    pub(super) fn command(&self) -> Vec<String> {
        bash(include_str!("keeper.sh"), [self.config.container.idle_timeout.as_secs().to_string()])
    }
}

/// The script is encoded, so that `pkill -f` cannot match its words.
pub(super) fn bash(script: &str, arguments: impl IntoIterator<Item = String>) -> Vec<String> {
    let encoded: String = script.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    let start = ["bash", "--norc", "-c", &format!("eval $'{encoded}'"), "troika-shell"].map(String::from);
    start.into_iter().chain(arguments).collect()
}
