//! Moving files into and out of a thread's folder. Commands can write there, so no link in it is ever followed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use troika_core::{Error, paths};

use crate::error::{Result, invalid};

/// Deep enough for any real tree, and shallow enough for the stack.
const DEEPEST: usize = 200;

/// Where the thread keeps the folder that tools know as `path`.
pub(crate) fn host_folder(thread_dir: &Path, path: &str) -> PathBuf {
    thread_dir.join(path.trim_start_matches("/mnt/"))
}

/// Runs file work off the async threads. `what` completes "cannot …".
pub(crate) async fn blocking<T: Send + 'static>(
    what: impl std::fmt::Display,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> troika_core::Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await.map_err(Error::failed)?;
    outcome.map_err(|error| Error::failed(format!("cannot {what}: {error}")))
}

/// Opens every file to attach, so that a mistake in any shows before anything is stored.
pub(crate) async fn open_attachments(paths: Vec<PathBuf>, secrets: Vec<PathBuf>) -> Result<Vec<(String, File)>> {
    let mut opened = Vec::new();
    for path in paths {
        let (what, secrets) = (format!("attach {}", path.display()), secrets.clone());
        let open = move || {
            if path.is_dir() {
                return Err(io::Error::other("it is a folder. Use it as the workspace instead"));
            }
            // Another thread's output is fair to attach, though it lies in Troika's own folder.
            if path.canonicalize().is_ok_and(|real| secrets.contains(&real)) {
                return Err(io::Error::other("it holds Troika's own secrets"));
            }
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("it is not an ordinary file"));
            }
            let name = path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "_");
            Ok((name, File::open(&path)?))
        };
        opened.push(blocking(what, open).await.map_err(invalid)?);
    }
    Ok(opened)
}

/// Copies `files` into the thread's uploads, overwriting nothing, and gives the paths by which tools know them.
pub(crate) async fn upload(files: Vec<(String, File)>, thread_dir: PathBuf) -> troika_core::Result<Vec<String>> {
    let mut uploaded = Vec::new();
    for (name, mut file) in files {
        let (what, folder) = (format!("attach {name}"), host_folder(&thread_dir, paths::UPLOADS));
        let copy = move || {
            fs::create_dir_all(&folder)?;
            let (name, mut copy) = create_unused(&folder, &name)?;
            io::copy(&mut file, &mut copy).inspect_err(|_| drop(fs::remove_file(folder.join(&name))))?;
            Ok(format!("{}/{name}", paths::UPLOADS))
        };
        uploaded.push(blocking(what, copy).await?);
    }
    Ok(uploaded)
}

/// Creates `name`, or else `stem_2.ext`, `stem_3.ext` and so on.
fn create_unused(folder: &Path, name: &str) -> io::Result<(String, File)> {
    let (stem, extension) = name.split_at(name.rfind('.').filter(|dot| *dot > 0).unwrap_or(name.len()));
    let (mut candidate, mut copy) = (name.to_owned(), 1u64);
    loop {
        match File::create_new(folder.join(&candidate)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => copy += 1,
            created => return Ok((candidate, created?)),
        }
        candidate = format!("{stem}_{copy}{extension}");
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Links {
    Keep,
    Skip,
}

#[derive(Default)]
pub(crate) struct Copies {
    pub made: Vec<PathBuf>,
    pub withheld: Vec<PathBuf>,
}

/// Copies the folder `from`, if there is one, into `to`, but nothing onto a `guarded` place. Pipes and sockets are left
/// out.
pub(crate) async fn copy_tree(
    from: PathBuf,
    to: PathBuf,
    links: Links,
    guarded: impl FnOnce() -> Vec<PathBuf> + Send + 'static,
) -> troika_core::Result<Copies> {
    blocking(format!("copy {} to {}", from.display(), to.display()), move || {
        let (mut copied, mut guarded) = (Copies::default(), guarded());
        fs::create_dir_all(&to)?;
        // To name a guarded folder is to choose it.
        let real = to.canonicalize()?;
        guarded.retain(|place| !real.starts_with(place));
        if from.exists() {
            if real.starts_with(&from) {
                return Err(io::Error::other("a folder cannot be copied into itself"));
            }
            copy_folder(&Dir::open_ambient_dir(&from, ambient_authority())?, &to, (links, &guarded), 0, &mut copied)?;
        }
        copied.made.sort();
        Ok(copied)
    })
    .await
}

fn copy_folder(
    from: &Dir,
    to: &Path,
    rules @ (links, guarded): (Links, &[PathBuf]),
    depth: usize,
    copied: &mut Copies,
) -> io::Result<()> {
    if depth > DEEPEST {
        return Err(io::Error::other(format!("its folders are nested over {DEEPEST} deep")));
    }
    fs::create_dir_all(to)?;
    let real_folder = to.canonicalize()?;
    for entry in from.entries()? {
        let entry = entry?;
        let (kind, target) = (entry.file_type()?, to.join(entry.file_name()));
        let real = target.canonicalize().unwrap_or_else(|_| real_folder.join(entry.file_name()));
        if guarded.iter().any(|place| real.starts_with(place)) {
            copied.withheld.push(target);
        } else if kind.is_dir() {
            copy_folder(&entry.open_dir()?, &target, rules, depth + 1, copied)?;
        } else if kind.is_file() {
            copy_file(entry.open()?.into_std(), &target)?;
            copied.made.push(target);
        } else if kind.is_symlink() && links == Links::Keep {
            std::os::unix::fs::symlink(from.read_link_contents(entry.file_name())?, &target)?;
        }
    }
    Ok(())
}

/// Keeps whether the file can be run, but never a set-id bit that a command put on it.
fn copy_file(mut source: File, target: &Path) -> io::Result<()> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
    let mode = source.metadata()?.permissions().mode() & 0o777 | 0o600;
    let mut copy = File::options().write(true).create(true).truncate(true).mode(mode).open(target)?;
    io::copy(&mut source, &mut copy).map(drop)
}
