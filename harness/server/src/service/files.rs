//! A thread's uploads and artifacts. Commands write in these folders, so no path or link may lead out of them.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use axum::http::StatusCode;
use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use troika_config::UploadsConfig;
use troika_core::paths;
use troika_store::ThreadRow;

use super::{Session, blocking};
use crate::error::{ApiError, Result, conflict, forbidden, internal, invalid, not_found, too_large};

const LONGEST_NAME: usize = 240;
const MOST_LISTED: usize = 10_000;
const MOST_ATTACHED: usize = 50;

pub(crate) struct Uploaded {
    pub name: String,
    pub size: u64,
    pub modified: Timestamp,
}

impl Uploaded {
    /// By which tools know it.
    pub fn path(&self) -> String {
        format!("{}/{}", paths::UPLOADS, self.name)
    }
}

/// Files on their way in. They wait where no tool can see them, and dropping this removes them.
pub(crate) struct Upload {
    staging: TempDir,
    target: PathBuf,
    limits: UploadsConfig,
    files: Vec<Uploaded>,
    open: Option<tokio::fs::File>,
}

impl Upload {
    /// Starts the next file. A name that this upload has used gets a number.
    pub async fn begin(&mut self, name: &str) -> Result<()> {
        check_name(name)?;
        if self.files.len() >= self.limits.max_files {
            return Err(too_large(format!("at most {} files at once (`uploads.max_files`)", self.limits.max_files)));
        }
        let (stem, extension) = name.split_at(name.rfind('.').filter(|dot| *dot > 0).unwrap_or(name.len()));
        let mut names = std::iter::once(name.to_owned()).chain((2..).map(|copy| format!("{stem}_{copy}{extension}")));
        let name = names.find(|name| self.files.iter().all(|file| file.name != *name)).unwrap_or_default();
        self.flush().await?;
        self.open = Some(tokio::fs::File::create(self.staging.path().join(&name)).await.map_err(unwritable)?);
        self.files.push(Uploaded { name, size: 0, modified: Timestamp::now() });
        Ok(())
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let UploadsConfig { max_file_size, max_total_size, .. } = self.limits;
        let total: u64 = self.files.iter().map(|file| file.size).sum();
        let (Some(file), Some(open)) = (self.files.last_mut(), &mut self.open) else { return Ok(()) };
        file.size += bytes.len() as u64;
        if file.size > max_file_size {
            return Err(too_large(format!("{:?} is over {max_file_size} bytes (`uploads.max_file_size`)", file.name)));
        }
        if total + bytes.len() as u64 > max_total_size {
            return Err(too_large(format!("the files are over {max_total_size} bytes (`uploads.max_total_size`)")));
        }
        open.write_all(bytes).await.map_err(unwritable)
    }

    async fn flush(&mut self) -> Result<()> {
        let Some(mut file) = self.open.take() else { return Ok(()) };
        file.flush().await.map_err(unwritable)?;
        file.sync_data().await.map_err(unwritable)
    }

    /// Moves every file into the uploads, in place of any of its name. A link is replaced, never written through.
    pub async fn commit(mut self) -> Result<Vec<Uploaded>> {
        self.flush().await?;
        let Self { staging, target, files, .. } = self;
        blocking(move || {
            let is_folder =
                |file: &&Uploaded| target.join(&file.name).symlink_metadata().is_ok_and(|found| found.is_dir());
            if let Some(file) = files.iter().find(is_folder) {
                return Err(conflict(format!("the uploads have a folder called {:?}", file.name)));
            }
            let place = |file: &Uploaded| fs::rename(staging.path().join(&file.name), target.join(&file.name));
            files.iter().try_for_each(place).map_err(unwritable)?;
            Ok(files)
        })
        .await
    }
}

impl Session {
    pub async fn begin_upload(&self, thread: &ThreadRow) -> Result<Upload> {
        let (target, limits) =
            (self.folder(thread, paths::UPLOADS)?, self.app.harness.settings().config.uploads.clone());
        let beside = self.folder(thread, paths::USER_DATA)?;
        blocking(move || {
            let staging = fs::create_dir_all(&target).and_then(|()| TempDir::with_prefix_in(".incoming-", beside));
            Ok(Upload { staging: staging.map_err(unwritable)?, target, limits, files: Vec::new(), open: None })
        })
        .await
    }

    /// The ordinary files in the uploads, by name.
    pub async fn uploads(&self, thread: &ThreadRow) -> Result<Vec<Uploaded>> {
        let folder = self.folder(thread, paths::UPLOADS)?;
        let describe = |entry: fs::DirEntry| {
            let about = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            let modified = about.modified().ok()?.try_into().ok()?;
            Some(Uploaded { name: entry.file_name().into_string().ok()?, size: about.len(), modified })
        };
        blocking(move || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let mut files: Vec<_> = entries.take(MOST_LISTED).filter_map(describe).collect();
            files.sort_by(|one, other| one.name.cmp(&other.name));
            Ok(files)
        })
        .await
    }

    /// The sandbox path and length of the first files under one of the thread's folders. Links are passed over.
    pub async fn files_under(&self, thread: &ThreadRow, path: &'static str, most: usize) -> Result<Vec<(String, u64)>> {
        let root = self.folder(thread, path)?;
        blocking(move || {
            let Ok(root) = Dir::open_ambient_dir(root, ambient_authority()) else { return Ok(Vec::new()) };
            let (mut folders, mut files, mut left) = (VecDeque::from([String::new()]), Vec::new(), most * 4);
            while let Some(folder) = folders.pop_front() {
                for entry in root.read_dir(format!(".{folder}")).into_iter().flatten().flatten().take(left) {
                    left -= 1;
                    let (Ok(name), Ok(about)) = (entry.file_name().into_string(), entry.metadata()) else { continue };
                    folders.extend((about.is_dir() && !name.starts_with('.')).then(|| format!("{folder}/{name}")));
                    files.extend(about.is_file().then(|| (format!("{path}{folder}/{name}"), about.len())));
                }
            }
            files.truncate(most);
            files.sort();
            Ok(files)
        })
        .await
    }

    pub async fn delete_upload(&self, thread: &ThreadRow, name: &str) -> Result<()> {
        check_name(name)?;
        tokio::fs::remove_file(self.folder(thread, paths::UPLOADS)?.join(name))
            .await
            .map_err(|error| unreadable(name, &error))
    }

    /// The files that a new message is about: those that it names, and those uploaded since the last run.
    pub(super) async fn attachments(&self, thread: Option<&ThreadRow>, named: Vec<String>) -> Result<Vec<String>> {
        let (mut files, mut since) = (Vec::new(), None);
        if let Some(thread) = thread {
            files = self.uploads(thread).await?;
            if !files.is_empty() {
                since = self.store().runs(&thread.id, 1, 0).await?.pop().map(|run| run.created_at);
            }
        }
        if let Some(missing) = named.iter().find(|name| files.iter().all(|file| file.name != **name)) {
            return Err(invalid(format!("the message lists the file {missing:?}, which has not been uploaded")));
        }
        files.retain(|file| named.contains(&file.name) || since.is_none_or(|since| file.modified > since));
        Ok(files.iter().take(MOST_ATTACHED).map(Uploaded::path).collect())
    }

    /// The file at a sandbox path, and its length.
    pub async fn open_artifact(&self, thread: &ThreadRow, path: &str) -> Result<(fs::File, u64)> {
        let all = [paths::OUTPUTS, paths::WORKSPACE, paths::UPLOADS, paths::TOOL_RESULTS];
        let ((folder, inside), path) = (self.locate(thread, path, &all)?, path.to_owned());
        blocking(move || open(&folder, &inside).map(|(_, file, size)| (file, size)).map_err(|e| unreadable(&path, &e)))
            .await
    }

    /// Replaces an output whose hash is still `expected`, and gives the new hash.
    pub async fn replace_output(
        &self,
        thread: &ThreadRow,
        path: &str,
        expected: String,
        text: String,
    ) -> Result<String> {
        let ((folder, inside), path) = (self.locate(thread, path, &[paths::OUTPUTS])?, path.to_owned());
        let replace = move |_: &_| {
            let (dir, mut file, _) = open(&folder, &inside).map_err(|error| unreadable(&path, &error))?;
            let mut hash = Sha256::new();
            io::copy(&mut file, &mut hash).map_err(internal)?;
            if !hex::encode(hash.finalize()).eq_ignore_ascii_case(&expected) {
                return Err(ApiError::new(StatusCode::PRECONDITION_FAILED, "the file has changed since it was read"));
            }
            let draft = format!(".draft-{}", uuid::Uuid::new_v4());
            let written = dir.write(&draft, &text).and_then(|()| dir.rename(&draft, &dir, &inside));
            written.inspect_err(|_| drop(dir.remove_file(&draft))).map_err(unwritable)?;
            Ok(hex::encode(Sha256::digest(&text)))
        };
        self.app.edit(replace).await
    }

    fn folder(&self, thread: &ThreadRow, path: &str) -> Result<PathBuf> {
        Ok(self.app.harness.thread_folder(&thread.id, path)?)
    }

    /// Which of `folders` holds `path`, on the host, and the rest of the path.
    fn locate(&self, thread: &ThreadRow, path: &str, folders: &[&str]) -> Result<(PathBuf, PathBuf)> {
        let full = Path::new("/").join(path);
        let found = folders.iter().find_map(|folder| Some((folder, full.strip_prefix(folder).ok()?)));
        match found.filter(|(_, inside)| inside.components().all(|part| matches!(part, Component::Normal(_)))) {
            Some((folder, inside)) => Ok((self.folder(thread, folder)?, inside.to_owned())),
            None => Err(forbidden(format!("the path must lie in {}", folders.join(" or ")))),
        }
    }
}

/// Opens without waiting, as what a command left there may be a pipe.
fn open(folder: &Path, inside: &Path) -> io::Result<(Dir, fs::File, u64)> {
    let dir = Dir::open_ambient_dir(folder, ambient_authority())?;
    let without_waiting = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    let file = dir.open_with(inside, OpenOptions::new().read(true).custom_flags(without_waiting))?.into_std();
    match file.metadata()? {
        about if about.is_file() => Ok((dir, file, about.len())),
        _ => Err(io::Error::other("it is not an ordinary file")),
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = !matches!(name, "" | "." | "..") && !name.contains(|c: char| c.is_control() || "/\\".contains(c));
    let rule = format!("use at most {LONGEST_NAME} bytes, and no slashes or control characters");
    let refuse = || ApiError::new(StatusCode::BAD_REQUEST, format!("{name:?} cannot name an upload: {rule}"));
    (is_plain && name.len() <= LONGEST_NAME).then_some(()).ok_or_else(refuse)
}

fn unreadable(path: &str, error: &io::Error) -> ApiError {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => not_found("file", path),
        ErrorKind::PermissionDenied => forbidden(format!("{path:?} is unreadable, or leads out of its folder")),
        _ => ApiError::new(StatusCode::BAD_REQUEST, format!("cannot use {path:?}: {error}")),
    }
}

fn unwritable(error: io::Error) -> ApiError {
    let detail = format!("cannot store the file: {error}");
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => ApiError::new(StatusCode::INSUFFICIENT_STORAGE, detail),
        // The thread was deleted, or a command changed the folder, meanwhile.
        ErrorKind::NotFound | ErrorKind::IsADirectory | ErrorKind::PermissionDenied => conflict(detail),
        _ => internal(detail),
    }
}
