//! Writing the embedded skills to disk, where a sandbox can mount them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use sha2::{Digest, Sha256};
use troika_config::Project;

use crate::disk;

type Files = BTreeMap<PathBuf, Cow<'static, [u8]>>;

/// The skills built into a program. It is collected from the same pairs as [`troika_config::Bundle`], and keeps those
/// under `skills/`. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct BundledSkills {
    files: Arc<Files>,
    digest: String,
}

impl<P: Into<PathBuf>, B: Into<Cow<'static, [u8]>>> FromIterator<(P, B)> for BundledSkills {
    fn from_iter<I: IntoIterator<Item = (P, B)>>(files: I) -> Self {
        let under_public = |(path, bytes): (P, B)| {
            let path = path.into();
            let path = path.strip_prefix("skills/public").or(path.strip_prefix("skills")).ok()?;
            Some((Path::new("public").join(path), bytes.into()))
        };
        let files: Files = files.into_iter().filter_map(under_public).collect();
        let mut hash = Sha256::new();
        for (path, bytes) in &files {
            hash.update(format!("{}\0{}\0", path.display(), bytes.len()));
            hash.update(bytes);
        }
        Self { files: files.into(), digest: hex::encode(&hash.finalize()[..12]) }
    }
}

impl BundledSkills {
    /// The folder that holds them, named after their content. `None` if there are none.
    pub(super) fn write_out(&self, project: &Project) -> io::Result<Option<PathBuf>> {
        if self.files.is_empty() {
            return Ok(None);
        }
        let write = |base: &PathBuf| ensure(&base.join("bundled-skills"), &self.digest, &self.files);
        let cached = project.cache_dir.as_ref().and_then(|cache| write(cache).ok());
        cached.map_or_else(|| write(&project.home), Ok).map(Some)
    }
}

fn ensure(parent: &Path, name: &str, files: &Files) -> io::Result<PathBuf> {
    // A name proves nothing: a cache cleaner takes single files, and a cloned project may bring its own `.troika`.
    let dir = parent.join(name);
    let is_intact = || count_equal(&dir, Path::new(""), files) == Some(files.len());
    if is_intact() {
        return Ok(dir);
    }
    fs::create_dir_all(parent)?;
    let lock = fs::File::open(parent)?;
    lock.lock()?;
    if !is_intact() {
        let stage = tempfile::tempdir_in(parent)?;
        let new = stage.path().join("new");
        files.iter().try_for_each(|(path, bytes)| disk::create(&new.join(path), bytes, false))?;
        if dir.symlink_metadata().is_ok() {
            fs::rename(&dir, stage.path().join("old"))?;
        }
        fs::rename(new, &dir)?;
    }
    Ok(dir)
}

/// How many files there are under `relative`, or `None` if one of them is not as in `files`.
fn count_equal(root: &Path, relative: &Path, files: &Files) -> Option<usize> {
    let count = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let (path, kind) = (relative.join(entry.file_name()), entry.file_type().ok()?);
        if kind.is_dir() {
            return count_equal(root, &path, files);
        }
        let expected = files.get(&path).filter(|_| kind.is_file())?;
        let found = disk::read_at_most(disk::open(&entry.path()).ok()?, expected.len() as u64).ok()??;
        (found == **expected).then_some(1)
    };
    fs::read_dir(root.join(relative)).ok()?.map(count).sum()
}
