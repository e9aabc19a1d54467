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
});
