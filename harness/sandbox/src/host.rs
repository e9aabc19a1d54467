//! Running on the host, with no isolation.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use troika_core::{Error, Mounts, Result, paths};

use crate::guard::Guards;
use crate::session::Launch;

pub(crate) const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];

pub(crate) fn launch(mounts: &Mounts, control: &Path) -> Result<Launch> {
    let workspace = mounts.mounts.iter().find(|mount| mount.path == paths::WORKSPACE);
    let workspace = workspace.ok_or_else(|| Error::failed("this run has no workspace"))?;
    Ok(Launch {
        wrapper: Vec::new(),
        control: control.to_owned(),
        workspace: workspace.host.clone(),
        environment: INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))).collect(),
        guards: Guards::default(),
    })
}

pub(crate) fn prompt_note(mounts: &Mounts) -> String {
    let folders = mounts.mounts.iter().map(|mount| format!("\n{} is {}", mount.path, mount.host.display()));
    include_str!("host.md").trim_end().to_owned() + &folders.collect::<String>()
}

/// The folders of the user's `PATH`. Relative ones are left out, as they would depend on the project's files.
pub(crate) fn user_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

/// A `PATH` of the system's folders, then the user's.
pub(crate) fn own_path() -> OsString {
    std::env::join_paths(std::env::split_paths(SYSTEM_PATH).chain(user_path())).unwrap_or_else(|_| SYSTEM_PATH.into())
}

/// A program that Troika itself runs, with links resolved.
pub(crate) fn program(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&own_path()).find_map(|folder| folder.join(name).canonicalize().ok())
}
