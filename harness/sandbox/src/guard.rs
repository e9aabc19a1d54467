//! Turns hidden and frozen paths into mounts. A mount point cannot be replaced or renamed, so each such path gets
//! one, and so does each folder above it. A path that is absent gets an empty placeholder to mount on.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use troika_core::{Error, Mount, Mounts, Result};

/// The modification time that tells a placeholder from the user's own empty file, also to a later run.
pub(crate) const PLACEHOLDER_TIME: u64 = 333_333_333;
const MAX_LINKS: usize = 40;

/// How a path is mounted, from the weakest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cover {
    Writable,
    ReadOnly,
    Hidden,
}

/// A path in the sandbox, the host path that belongs there, and how it is mounted.
pub(crate) type Covered = (PathBuf, PathBuf, Cover);

/// An inode's number is soon used again, so its time of birth goes with it.
type Inode = (u64, Option<SystemTime>);

/// What must stay true on the host while a sandbox lives.
#[derive(Debug, Default)]
pub(crate) struct Guards {
    /// Each has a shared lock: removing a placeholder would undo the mounts that other runs have on it.
    pub(crate) placeholders: BTreeMap<PathBuf, File>,
    /// Links on the way to a guarded path, with their targets. bubblewrap cannot mount on a link.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    inodes: BTreeMap<PathBuf, Option<Inode>>,
}

impl Guards {
    /// Also gives every mount to make, parents first.
    pub(crate) fn plan(all: &Mounts) -> Result<(Self, Vec<Covered>)> {
        let mut guards = Self::default();
        // A mount's folder that lies in another mount must stay put, or the file tools could be led anywhere.
        let folders = all.mounts.iter().filter(|mount| mount.host.is_dir());
        let mut wanted: Vec<_> = folders.map(|mount| (mount.host.clone(), Cover::Writable)).collect();
        let hidden = all.hidden.iter().map(|path| (path, Cover::Hidden));
        for (path, cover) in hidden.chain(all.frozen.iter().map(|path| (path, Cover::ReadOnly))) {
            let mut links = Vec::new();
            wanted.push((resolve(PathBuf::new(), path, &mut links), cover));
            for (link, target) in links {
                if all.mounts.iter().any(|mount| mount.writable && link.starts_with(&mount.host)) {
                    wanted.extend(link.parent().map(|folder| (folder.to_owned(), Cover::Writable)));
                    guards.links.insert(link, target);
                }
            }
        }
        guards
            .links
            .retain(|link, _| !wanted.iter().any(|(path, cover)| *cover > Cover::Writable && link.starts_with(path)));
        // Parents come first, so that nothing is made inside a folder that is guarded as a whole.
        wanted.sort();
        let by_path: BTreeMap<&Path, &Mount> = all.mounts.iter().map(|mount| (mount.path.as_ref(), mount)).collect();
        let mut plan = Vec::new();
        for mount in by_path.values() {
            let covers = guards.cover(mount, &wanted).map_err(|error| {
                Error::failed(format!("cannot protect Troika's settings under {}: {error}", mount.path))
            })?;
            for (host, cover) in covers {
                let inside = host.strip_prefix(&mount.host).unwrap_or(&host);
                let path: PathBuf = Path::new(&mount.path).components().chain(inside.components()).collect();
                if path.ancestors().find_map(|above| by_path.get(above)) == Some(mount) {
                    plan.push((path, host, cover));
                }
            }
        }
        plan.sort();
        Ok((guards, plan))
    }

    /// The mounts that make up `mount`, by host path.
    fn cover(&mut self, mount: &Mount, wanted: &[(PathBuf, Cover)]) -> io::Result<BTreeMap<PathBuf, Cover>> {
        let own = if mount.writable { Cover::Writable } else { Cover::ReadOnly };
        let mut covers = BTreeMap::from([(mount.host.clone(), own)]);
        for (path, cover) in wanted.iter().filter(|(path, _)| path.starts_with(&mount.host)) {
            let around = path.ancestors().filter_map(|above| covers.get(above)).max().copied().unwrap_or(own);
            let writable = around == Cover::Writable;
            if !writable && (around >= *cover || !path.exists()) {
                continue;
            }
            let target = if writable { self.mount_point(&mount.host, path)? } else { path.clone() };
            let cover = if target == *path { *cover } else { Cover::ReadOnly };
            if writable {
                for folder in target.ancestors().skip(1).take_while(|folder| folder.starts_with(&mount.host)) {
                    covers.entry(folder.to_owned()).or_insert(Cover::Writable);
                }
            }
            self.inodes.insert(target.clone(), inode(&target));
            covers.insert(target, cover);
        }
        let read_only: Vec<_> = covers.iter().filter(|(_, c)| **c > Cover::Writable).map(|(p, _)| p.clone()).collect();
        covers.retain(|path, cover| *cover > Cover::Writable || !read_only.iter().any(|above| path.starts_with(above)));
        Ok(covers)
    }

    /// `path`, or the nearest thing above it whose freezing keeps it from being created.
    fn mount_point(&mut self, root: &Path, path: &Path) -> io::Result<PathBuf> {
        let mut at = root.to_owned();
        for name in path.components().skip(root.components().count()) {
            let next = at.join(name);
            match self.occupy(&next, next == path && is_file_name(path)) {
                Ok(true) => return Ok(next),
                Ok(false) => at = next,
                Err(error) => match error.kind() {
                    ErrorKind::NotADirectory | ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => break,
                    _ => return Err(error),
                },
            }
        }
        Ok(at)
    }

    /// Makes sure that something is at `path`, and says whether it is a placeholder.
    fn occupy(&mut self, path: &Path, as_file: bool) -> io::Result<bool> {
        for _ in 0..200 {
            let made = match path.symlink_metadata() {
                Ok(found) if found.is_dir() && fs::read_dir(path).is_ok_and(|mut all| all.next().is_none()) => false,
                Ok(found) if found.is_file() && found.len() == 0 => false,
                Ok(_) => return Ok(false),
                Err(_) => match if as_file { File::create_new(path).map(drop) } else { fs::create_dir(path) } {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                    made => made.map(|()| true)?,
                },
            };
            let file = match File::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                file => file?,
            };
            if made {
                file.set_modified(UNIX_EPOCH + Duration::from_secs(PLACEHOLDER_TIME))?;
            }
            // A run that is just ending may be removing it.
            let busy = matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock));
            let held = file.metadata()?;
            if !busy && inode(path).is_some_and(|(number, _)| number == held.ino()) {
                self.placeholders.insert(path.to_owned(), file);
                return Ok(is_placeholder(&held));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(io::Error::other("another program keeps one of them locked"))
    }

    /// False once the user has replaced a guarded file, as editors do on saving: the kernel then drops its mount.
    pub(crate) fn hold(&self) -> bool {
        self.inodes.iter().all(|(path, known)| inode(path) == *known)
    }

    /// Puts back the links that were changed, and gives their names. What stood in their place is kept beside them.
    pub(crate) fn restore_links(&self) -> io::Result<Vec<String>> {
        let mut restored = Vec::new();
        for (link, target) in &self.links {
            if fs::read_link(link).ok().as_ref() != Some(target) {
                if link.symlink_metadata().is_ok() {
                    fs::rename(link, link.with_added_extension(format!("refused-{}", fastrand::u32(..))))?;
                }
                std::os::unix::fs::symlink(target, link)?;
                restored.push(link.file_name().unwrap_or_default().to_string_lossy().into_owned());
            }
        }
        Ok(restored)
    }

    /// Removes those that no other run holds, and that are still empty.
    pub(crate) fn remove_placeholders(&self) {
        self.release();
        for (path, file) in self.placeholders.iter().filter(|(_, file)| file.try_lock().is_ok()) {
            match path.symlink_metadata().ok().filter(is_placeholder) {
                Some(found) if found.is_dir() => fs::remove_dir(path).ok(),
                Some(found) if found.len() == 0 => fs::remove_file(path).ok(),
                _ => None,
            };
            file.unlock().ok();
        }
    }

    /// Lets the placeholders be removed, unless another run holds them.
    pub(crate) fn release(&self) {
        for file in self.placeholders.values() {
            file.unlock().ok();
        }
    }
}

pub(crate) fn is_placeholder(found: &fs::Metadata) -> bool {
    found.mtime().unsigned_abs() == PLACEHOLDER_TIME
}

fn inode(path: &Path) -> Option<Inode> {
    path.symlink_metadata().ok().map(|found| (found.ino(), found.created().ok()))
}

fn is_file_name(path: &Path) -> bool {
    path.extension().is_some() || path.ends_with(".env")
}

/// Where `path` leads from `at`, whether or not anything is there. The links that were followed go into `links`.
fn resolve(mut at: PathBuf, path: &Path, links: &mut Vec<(PathBuf, PathBuf)>) -> PathBuf {
    for part in path.components() {
        if part == Component::ParentDir {
            at.pop();
        } else if part != Component::CurDir {
            at.push(part);
            if let Some(target) = fs::read_link(&at).ok().filter(|_| links.len() < MAX_LINKS) {
                links.push((at.clone(), target.clone()));
                at.pop();
                at = resolve(at, &target, links);
            }
        }
    }
    at
}
