//! The `sandbox` section of `config.yaml`, with its defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::Secret;
use crate::config::section;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SandboxProvider {
    #[default]
    Auto,
    Bubblewrap,
    Docker,
    Kubernetes,
    Local,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MountConfig {
    /// Absolute.
    pub host_path: PathBuf,
    pub container_path: String,
    pub read_only: bool,
}

section!(SandboxConfig {
    provider: SandboxProvider = SandboxProvider::Auto,
    network: bool = false,
    /// Whether the `local` provider offers a shell.
    allow_host_bash: bool = false,
    mounts: Vec<MountConfig> = Vec::new(),
    environment: BTreeMap<String, Secret> = BTreeMap::new(),
    bash_command_timeout: Duration = Duration::from_secs(600),
    /// For this and the next two, 0 means no cap.
    bash_output_max_chars: usize = 20_000,
    read_file_output_max_chars: usize = 50_000,
    ls_output_max_chars: usize = 20_000,
    container: ContainerConfig = ContainerConfig::default(),
    kubernetes: KubernetesConfig = KubernetesConfig::default(),
});

section!(
    /// For Docker and Kubernetes. The keys stand directly under `sandbox`.
    ContainerConfig {
        image: String = "python:3.13-slim".into(),
        memory_mib: u64 = 2_048,
        cpus: f64 = 2.0,
        /// Kubernetes sets this for a whole node.
        pids: u64 = 512,
        idle_timeout: Duration = Duration::from_secs(600),
        /// `None`: `DOCKER_HOST`, or else the usual socket.
        docker_host: Option<String> = None,
    }
);

section!(KubernetesConfig {
    /// `None`: `KUBECONFIG`, `~/.kube/config`, or the service account of Troika's own pod.
    kubeconfig: Option<PathBuf> = None,
    namespace: Option<String> = None,
    /// The claim that holds the threads' files. Without one, the node must have them at Troika's own paths.
    volume_claim: Option<String> = None,
    /// Where Troika sees that volume. `None`: the project folder.
    volume_path: Option<PathBuf> = None,
    deadline: Duration = Duration::from_secs(24 * 3_600),
    start_timeout: Duration = Duration::from_secs(300),
});
