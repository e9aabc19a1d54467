//! Tries a command in the sandbox, and lists the programs that commands see.

use std::collections::BTreeMap;
use std::sync::Arc;

use troika::text::one_line;
use troika::{CancellationToken, Command, CommandEnd, Mount, Mounts, Scope, paths};
use troika_config::Settings;
use troika_sandbox::{Backend, Shell};

use super::{Found, PROBE_TIMEOUT, Verdict};
use crate::app;
use crate::failure::Result;

pub async fn try_sandbox(settings: &Settings) -> Result<Found> {
    let backend = match troika_sandbox::select(&settings.config.sandbox).await {
        Ok(backend) => backend,
        Err(error) => return Ok((Verdict::Failed, error.to_string())),
    };
    if let Some(mount) = settings.config.sandbox.mounts.iter().find(|mount| !mount.host_path.exists()) {
        let path = mount.host_path.display();
        return Ok((Verdict::Invalid, format!("{path} does not exist. Create it, or take it out of `sandbox.mounts`")));
    }
    let working = match backend.shell() {
        Shell::Isolated => match backend.warning() {
            Some(warning) => (Verdict::Warning, warning),
            None => (Verdict::Ok, format!("{} ran a command", backend.name())),
        },
        Shell::Host => (Verdict::Warning, "commands run on the host with no isolation, as the settings choose".into()),
        Shell::Off => return Ok((Verdict::Warning, "the settings allow no commands, so there is no `bash`".into())),
        Shell::NeedsConsent { advice } => {
            return Ok((Verdict::Failed, format!("there is none, so each command needs consent: {advice}")));
        }
    };
    // A Kubernetes pod sees only its volume, so the test folder must be there.
    let volume = settings.config.sandbox.kubernetes.volume_path.as_ref();
    let folder = match volume.and_then(|path| tempfile::tempdir_in(path).ok()) {
        Some(folder) => folder,
        None => app::scratch_folder()?,
    };
    if let Err(error) = try_command(&backend, folder.path()).await {
        let remedy = "Mend that, or choose another `sandbox.provider`";
        return Ok((Verdict::Failed, format!("a command did not run: {error}. {remedy}")));
    }
    Ok(working)
}

/// What a command finds in a run with `--workspace`. `None` if that is not known, as in a container.
pub async fn toolchains(settings: &Settings) -> Option<Found> {
    let mut backend = troika_sandbox::select(&settings.config.sandbox).await.ok()?;
    let env = settings.project.env.clone();
    let are_shown = settings.config.sandbox.toolchains;
    let find = move || {
        if are_shown != Some(false) {
            backend.show_toolchains(&env, &Mounts::default());
        }
        backend.programs()
    };
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for (name, folder) in tokio::task::spawn_blocking(find).await.ok()? {
        by_folder.entry(folder).or_default().push(name);
    }
    let places: Vec<_> =
        by_folder.iter().map(|(folder, names)| format!("{} in {}", names.join(", "), folder.display())).collect();
    let when = if are_shown.is_none() { "with --workspace, commands see" } else { "commands see" };
    (!places.is_empty()).then(|| (Verdict::Ok, format!("{when} {}", places.join("; "))))
}

async fn try_command(backend: &Backend, folder: &std::path::Path) -> troika::Result<()> {
    let mut mounts = Mounts::default();
    let host = folder.canonicalize().map_err(troika::Error::failed)?;
    mounts.mounts.push(Mount { host, path: paths::WORKSPACE.into(), writable: true });
    let sandbox = backend.open(Arc::new(mounts), None);
    let script = "echo ok > proof".into();
    let command = Command { script, owner: Scope::Lead, timeout: PROBE_TIMEOUT, cancel: CancellationToken::new() };
    let result = sandbox.exec(command).await;
    sandbox.close().await;
    let output = result?;
    if output.end == CommandEnd::Exited(0) && folder.join("proof").exists() {
        return Ok(());
    }
    Err(troika::Error::failed(format!("{:?} {}", output.end, one_line(&output.stderr.into_text(), 300))))
}
