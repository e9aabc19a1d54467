//! Where the user's other programs keep their tokens and keys.

use std::path::{Path, PathBuf};

use troika_config::Env;

const IN_HOME: &str = ".ssh .aws .azure .gnupg .kube .docker .netrc .npmrc .yarnrc.yml .pypirc .condarc .pgpass \
    .git-credentials .password-store .vault-token .cargo/credentials .cargo/credentials.toml .gem/credentials \
    .m2/settings.xml .gradle/gradle.properties .config/gh .config/gcloud .config/git/credentials .config/pip \
    .cache/huggingface/token .local/share/keyrings .local/share/kwalletd .local/share/uv/credentials";

/// The well-known files and folders of credentials that exist. They are hidden even where a mount holds the whole
/// home folder. It blocks on the disk.
pub fn user_secrets(env: &Env) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some(home) = env.get("HOME") {
        paths.extend(IN_HOME.split_whitespace().map(|name| Path::new(home).join(name)));
    }
    if let Some(cargo_home) = env.get("CARGO_HOME") {
        paths.extend(["credentials", "credentials.toml"].map(|name| Path::new(cargo_home).join(name)));
    }
    // Most are absent, which one system call shows. `canonicalize` makes one for each folder on the way.
    paths.retain(|path| path.is_absolute() && path.exists());
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}
