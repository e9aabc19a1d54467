//! What can be done with a thread besides running it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use troika_core::{Error, Event, Log, Record, paths};
use troika_sandbox::Tenant;
use troika_store::{Lease, StoreError};

use crate::error::{Result, invalid};
use crate::start::between_runs;
use crate::{Harness, files};

/// An id that is short enough to type.
pub fn new_thread_id() -> String {
    hex::encode(&uuid::Uuid::new_v4().as_bytes()[..6])
}

/// Ids name folders, so they are kept to a few safe characters.
pub fn check_thread_id(id: &str) -> Result<()> {
    let legal =
        (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    legal.then_some(()).ok_or_else(|| {
        let id = troika_core::text::one_line(id, 80);
        invalid(format!("{id:?} cannot be a thread id: use 1 to 64 letters, digits, `-` and `_`"))
    })
}

impl Harness {
    pub(crate) fn thread_dir(&self, thread: &str) -> Result<PathBuf> {
        check_thread_id(thread).map(|()| self.home().join("threads").join(thread))
    }

    /// The host folder behind one of a thread's own [`paths`], such as [`paths::OUTPUTS`]. Commands can leave links
    /// in it, so follow none.
    pub fn thread_folder(&self, thread: &str, path: &str) -> Result<PathBuf> {
        Ok(files::host_folder(&self.thread_dir(thread)?, path))
    }

    /// Copies the files in the thread's outputs, but no links, into `destination`, and lists the copies. One that would
    /// land among Troika's settings or secrets is an error, once the others are copied.
    pub async fn copy_outputs(&self, thread: &str, destination: &Path) -> Result<Vec<PathBuf>> {
        let (outputs, settings) = (self.thread_folder(thread, paths::OUTPUTS)?, self.settings());
        let guarded = move || [settings.settings_paths(), settings.secret_paths()].concat();
        let copies = files::copy_tree(outputs.clone(), destination.into(), files::Links::Skip, guarded).await?;
        if copies.withheld.is_empty() {
            return Ok(copies.made);
        }
        let withheld: Vec<_> = copies.withheld.iter().map(|path| path.to_string_lossy()).collect();
        Err(troika_core::Error::failed(format!(
            "the outputs were copied, except for {}: that would change Troika's own settings. They are all in {}",
            withheld.join(", "),
            outputs.display()
        ))
        .into())
    }

    /// Deletes a thread with its files, unless it is busy.
    pub async fn delete_thread(&self, thread: &str) -> Result<()> {
        self.destroy(&self.store().claim(thread).await?).await
    }

    pub(crate) fn tenant(&self, thread: &str) -> Tenant {
        Tenant { home: self.home().clone(), thread: thread.to_owned(), sink: Default::default() }
    }

    /// Removes this installation's containers whose threads have no run under way.
    pub async fn remove_leftovers(&self) -> Result<()> {
        let backend = troika_sandbox::select(&self.settings().config.sandbox).await?;
        for thread in backend.tenants(self.home()).await? {
            // Holding the thread keeps a run from moving in meanwhile.
            match self.store().claim(&thread).await {
                Err(StoreError::Busy(_)) => {}
                _held => backend.evict(&self.tenant(&thread)).await?,
            }
        }
        Ok(())
    }

    /// Gives a thread that is not busy a new title, and says which event did so.
    pub async fn rename(&self, thread: &str, title: &str) -> Result<u64> {
        let lease = Arc::new(self.store().claim(thread).await?);
        let cx = between_runs(&lease).await?;
        cx.record(Event::Titled { title: self.settings().redactor().redact(title).into_owned() }).await?;
        lease.release().await;
        Ok(cx.journal.read(|state| state.seq))
    }

    /// Makes `fork` a copy of `thread` up to its event `at`. Files are copied as they are now, not as they were then.
    pub async fn fork(&self, thread: &str, at: u64, fork: &str) -> Result<()> {
        let (source, dir) = (self.store().thread(thread).await?, self.thread_dir(fork)?);
        if !(1..=source.last_seq).contains(&at) {
            return Err(invalid(format!("thread `{thread}` has no event {at}; its last is {}", source.last_seq)));
        }
        if !self.store().create_thread(fork, &source.owner, source.metadata).await? {
            return Err(invalid(format!("there is a thread `{fork}` already")));
        }
        let lease = Arc::new(self.store().claim(fork).await?);
        let copied = async {
            files::copy_tree(self.thread_dir(thread)?, dir, files::Links::Keep, Vec::new).await?;
            self.copy_events(thread, at, &lease).await?;
            Ok(between_runs(&lease).await?.record(Event::Forked { thread: thread.into(), at_seq: at }).await?)
        };
        let copied: Result<()> = copied.await;
        if copied.is_err() {
            self.destroy(&lease).await.ok();
        }
        lease.release().await;
        copied
    }

    async fn copy_events(&self, thread: &str, until: u64, fork: &Lease) -> Result<()> {
        let (mut after, mut numbers) = (0, 1..);
        loop {
            let mut page = self.store().history(thread, after, until).await?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.seq;
            page.retain(|record| !matches!(record.event, Event::Rewound { .. }));
            let copies = page.into_iter().zip(&mut numbers).map(|(record, seq)| Arc::new(Record { seq, ..record }));
            fork.append(&copies.collect::<Vec<_>>()).await?;
        }
    }

    /// Files go first, so that a failure leaves a thread that can be deleted again.
    async fn destroy(&self, lease: &Lease) -> Result<()> {
        let dir = self.thread_dir(lease.thread())?;
        self.mcp().end_thread(lease.thread());
        // A container that cannot be reached now ends by itself.
        if let Ok(backend) = troika_sandbox::select(&self.settings().config.sandbox).await {
            backend.evict(&self.tenant(lease.thread())).await.ok();
        }
        match tokio::fs::remove_dir_all(&dir).await {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::failed(format!("cannot delete {}: {error}", dir.display())).into())
            }
            _ => Ok(lease.delete_thread().await?),
        }
    }
}
