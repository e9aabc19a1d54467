//! Taking a snapshot. A file whose stamp is that of the snapshot before is not read again.

use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirEntry, Metadata, MetadataExt};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::iter::{IntoParallelIterator, ParallelIterator};

use crate::store::Store;
use crate::tree::{self, Entry, Hash, Node, Omission};

/// A larger file is left out.
pub const MAX_FILE_BYTES: u64 = 10 << 20;
/// A folder with more entries or bytes than these gets no snapshot.
const MAX_ENTRIES: usize = 500_000;
const MAX_TOTAL_BYTES: u64 = 2 << 30;
const MAX_DEPTH: usize = 100;
/// How many entries of an ignored folder are looked at, to tell whether it has changed.
const MAX_STAMPED_ENTRIES: usize = 2_000;
/// The coarsest clock of any file system.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_secs(2);
const GITIGNORE: &str = ".gitignore";
/// Folders that tools fill, and can fill again. A `.gitignore` can bring one back with `!`.
const IGNORED_BY_DEFAULT: [&str; 6] =
    ["node_modules/", "__pycache__/", ".venv/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"];

/// What to take a snapshot of.
#[derive(Debug, Clone)]
pub struct Scan<'a> {
    /// The folder. One that does not exist counts as empty.
    pub folder: &'a Path,
    /// Absolute paths that are never read.
    pub protected: &'a [PathBuf],
    /// An earlier snapshot. What that has stored is stored again, even if it is ignored by now, and what it
    /// has kept off is not read.
    pub since: Option<Hash>,
}

impl<'a> Scan<'a> {
    /// A scan of all of `folder` that is not ignored.
    pub fn of(folder: &'a Path) -> Self {
        Self { folder, protected: &[], since: None }
    }
}

impl Store {
    /// Takes a snapshot, and returns its hash.
    pub fn snapshot(&self, scan: &Scan) -> io::Result<Hash> {
        let previous = scan.since.or(self.snapshots()?.first().map(|(_, hash)| *hash));
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let defaults = Rules { own: rules(scan.folder, IGNORED_BY_DEFAULT), outer: None, depth: 1 };
        let scanner = |only_measures| Scanner {
            store: self,
            scan,
            settled_before: now.saturating_sub(TIMESTAMP_RESOLUTION).as_secs() as i64,
            entries: AtomicUsize::new(0),
            bytes: AtomicU64::new(0),
            only_measures,
        };
        let root = match Dir::open_ambient_dir(scan.folder, ambient_authority()) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.write_tree(&[])?,
            dir => {
                let dir = dir?;
                // A folder that is too large is refused before any of it is copied.
                if previous.is_none() {
                    scanner(true).folder(&dir, scan.folder, None, false, &defaults)?;
                }
                scanner(false).folder(&dir, scan.folder, previous, false, &defaults)?
            }
        };
        self.list_snapshot(root)?;
        Ok(root)
    }
}

/// The ignore rules of a folder, and of the folders around it. The outermost are the default ones.
struct Rules<'a> {
    own: Gitignore,
    outer: Option<&'a Rules<'a>>,
    depth: usize,
}

impl Rules<'_> {
    /// The innermost `.gitignore` that names `path` decides.
    fn ignores(&self, path: &Path, is_dir: bool) -> bool {
        let levels = std::iter::successors(Some(self), |rules| rules.outer);
        let mut verdicts = levels.map(|rules| rules.own.matched(path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

struct Scanner<'a> {
    store: &'a Store,
    scan: &'a Scan<'a>,
    /// In Unix seconds.
    settled_before: i64,
    entries: AtomicUsize,
    bytes: AtomicU64,
    /// Checks the limits, and stores nothing.
    only_measures: bool,
}

impl Scanner<'_> {
    /// Stores the tree of `dir`. `previous` is its tree in the snapshot before.
    fn folder(
        &self,
        dir: &Dir,
        path: &Path,
        previous: Option<Hash>,
        is_ignored: bool,
        outer: &Rules,
    ) -> io::Result<Hash> {
        // Without the earlier tree, every file is simply read again.
        let earlier = self.store.read_tree(previous).ok();
        let protected = self.scan.protected.iter().filter(|protected| protected.parent() == Some(path));
        let protected: Vec<_> = protected.filter_map(|protected| protected.file_name()).collect();
        let own = rules(path, read_gitignore(dir).unwrap_or_default().lines());
        let rules = Rules { own, outer: Some(outer), depth: outer.depth + 1 };

        let listed: Vec<DirEntry> = dir.entries()?.take(MAX_ENTRIES + 1).collect::<io::Result<_>>()?;
        if self.entries.fetch_add(listed.len(), Ordering::Relaxed) + listed.len() > MAX_ENTRIES {
            return Err(io::Error::other(format!("it has over {MAX_ENTRIES} files that are not ignored")));
        }
        // Most of the time goes to one system call for each file, so the cores share them.
        let entries = listed.into_par_iter().filter_map(|found| {
            let name = found.file_name();
            let known = earlier.as_deref().and_then(|earlier| tree::find(earlier, name.as_bytes()));
            let node = Node::Omitted(Omission::Protected);
            let stays_protected = self.scan.since.is_some() && known.is_some_and(|known| known.node == node);
            if name == ".git" || protected.contains(&name.as_os_str()) || stays_protected {
                return Some(Ok(Entry { name: name.into_vec(), node, children: None, stamp: 0, is_settled: true }));
            }
            Some(self.entry(&found, &path.join(name), &found.metadata().ok()?, known, is_ignored, &rules))
        });
        let mut tree = entries.collect::<io::Result<Vec<_>>>()?;
        tree.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        match previous {
            Some(hash) if earlier.as_ref() == Some(&tree) => Ok(hash),
            _ if self.only_measures => self.store.write_tree(&[]),
            _ => self.store.write_tree(&tree),
        }
    }

    fn entry(
        &self,
        found: &DirEntry,
        path: &Path,
        metadata: &Metadata,
        known: Option<&Entry>,
        is_in_ignored: bool,
        rules: &Rules,
    ) -> io::Result<Entry> {
        let mut entry = Entry {
            name: found.file_name().into_vec(),
            node: Node::Omitted(Omission::Unreadable),
            children: None,
            stamp: stamp(metadata),
            is_settled: metadata.ctime() < self.settled_before,
        };
        let was_stored = known.is_some_and(|known| !matches!(known.node, Node::Omitted(_)));
        let is_ignored = is_in_ignored || rules.ignores(path, metadata.is_dir());
        if is_ignored && !(was_stored && self.scan.since.is_some()) {
            entry.node = Node::Omitted(Omission::Ignored);
            if metadata.is_dir() {
                entry.stamp = found.open_dir().map_or(0, |dir| stamp_folder(&dir, 0, &mut { MAX_STAMPED_ENTRIES }));
            }
        } else if metadata.is_dir() {
            // Opening a folder needs no permission. Listing it does.
            if let Some(dir) = found.open_dir().ok().filter(|dir| rules.depth < MAX_DEPTH && dir.entries().is_ok()) {
                let previous = known.and_then(|known| known.children);
                entry.children = Some(self.folder(&dir, path, previous, is_ignored, rules)?);
                entry.node = Node::Folder { mode: mode(metadata) };
            }
        } else if metadata.is_symlink() {
            if let Ok(target) = path.read_link() {
                entry.node = Node::Link { target: target.into_os_string().into_vec() };
            }
        } else if metadata.is_file() {
            let unchanged = known.filter(|known| was_stored && known.is_settled && known.stamp == entry.stamp);
            entry.node = self.file(found, metadata, unchanged)?;
        }
        Ok(entry)
    }

    fn file(&self, found: &DirEntry, metadata: &Metadata, unchanged: Option<&Entry>) -> io::Result<Node> {
        if metadata.len() > MAX_FILE_BYTES {
            return Ok(Node::Omitted(Omission::TooLarge));
        }
        if self.bytes.fetch_add(metadata.len(), Ordering::Relaxed) + metadata.len() > MAX_TOTAL_BYTES {
            return Err(io::Error::other(format!("it has over {} GiB that is not ignored", MAX_TOTAL_BYTES >> 30)));
        }
        if self.only_measures {
            return Ok(Node::Omitted(Omission::Unreadable));
        }
        if let Some(known) = unchanged {
            return Ok(known.node.clone());
        }
        let mut bytes = Vec::new();
        Ok(match found.open().and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(length) if length as u64 > MAX_FILE_BYTES => Node::Omitted(Omission::TooLarge),
            Ok(length) => Node::File { content: self.store.write(&bytes)?, bytes: length as u64, mode: mode(metadata) },
            Err(_) => Node::Omitted(Omission::Unreadable),
        })
    }
}

/// Like git, this passes over a line that is no valid pattern.
fn rules<'a>(folder: &Path, lines: impl IntoIterator<Item = &'a str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in lines {
        builder.add_line(None, line.trim_start_matches('\u{feff}')).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

fn read_gitignore(dir: &Dir) -> Option<String> {
    dir.symlink_metadata(GITIGNORE).ok().filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)?;
    Some(String::from_utf8_lossy(&dir.read(GITIGNORE).ok()?).into_owned())
}

/// Without the set-id bits, which no restored file gets.
fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o777
}

/// Mixes the inode, the length and the time of the last change, which unlike the modification time cannot be set back.
fn stamp(metadata: &Metadata) -> u64 {
    const FNV_PRIME: u64 = 0x100_0000_01b3;
    let parts = [metadata.ino(), metadata.len(), metadata.ctime() as u64, metadata.ctime_nsec() as u64];
    parts.into_iter().fold(0, |mixed, part| (mixed ^ part).wrapping_mul(FNV_PRIME).rotate_left(32))
}

/// One stamp for the first `left` entries under `dir`.
fn stamp_folder(dir: &Dir, depth: usize, left: &mut usize) -> u64 {
    let found: Vec<_> = dir.entries().into_iter().flatten().flatten().take(*left).collect();
    *left -= found.len();
    let mut sum: u64 = 0;
    for entry in found {
        let Ok(metadata) = entry.metadata() else { continue };
        sum = sum.wrapping_add(stamp(&metadata));
        if metadata.is_dir() && depth < MAX_DEPTH && *left > 0 {
            sum = sum.wrapping_add(entry.open_dir().map_or(0, |dir| stamp_folder(&dir, depth + 1, left)));
        }
    }
    sum
}
