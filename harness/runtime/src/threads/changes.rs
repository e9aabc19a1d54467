//! Seeing and reverting what a thread's requests did to its files.

use std::sync::Arc;

use super::handle::Threads;
use super::journal::between_runs;
use crate::error::{HarnessError, Result};
use crate::features::changes::{self, Direction, FileDiff, Folders, History, Moment, Restored, Span, Summary};
use crate::files::blocking;

/// Changes to files.
impl Threads {
    /// Which of the thread's requests can be undone or redone.
    pub async fn change_history(&self, id: &str) -> Result<History> {
        let mut history = History::default();
        self.get(id).await?;
        self.0.store.scan_with_rewound(id, |record| history.apply(&record)).await?;
        Ok(history)
    }

    /// The files that changed within `span`, in short and in full.
    ///
    /// # Errors
    /// [`HarnessError::Conflict`] if `span` is the last request, and its files could not be saved.
    pub async fn diff(&self, id: &str, span: Span) -> Result<(Summary, Vec<FileDiff>)> {
        let history = self.change_history(id).await?;
        if let Some(cause) = history.last_failure().filter(|_| span == Span::LastRequest) {
            return Err(HarnessError::Conflict(format!("the last request's changes cannot be shown: {cause}")));
        }
        let folders = self.folders(id)?;
        Ok(blocking("show the changes", move || changes::diff(&folders, history, &span)).await?)
    }

    /// Undoes the file changes of the last request that is not undone yet, or reverses the last undo. The model is told
    /// at its next turn. With `force`, later changes to the same files are overwritten.
    ///
    /// # Errors
    /// [`HarnessError::Conflict`] if there is nothing to revert, and
    /// [`HarnessError::ChangedSince`] if a file has changed since.
    pub async fn restore(&self, id: &str, direction: Direction, force: bool) -> Result<Restored> {
        let folders = self.folders(id)?;
        let lease = Arc::new(self.0.store.claim(id).await?);
        let cx = between_runs(&self.0, &lease).await?;
        changes::end_killed_run(&folders, &cx).await?;
        let restored = changes::restore(folders, &cx, self.change_history(id).await?, direction, force).await;
        lease.release().await;
        restored
    }

    /// Puts the copied files of `fork` back to what they were at the event `at` of `source`.
    pub(super) async fn rewind_files(&self, source: &str, at: u64, fork: &str, copies_host_files: bool) -> Result<()> {
        let mut moment = Moment::default();
        self.scan(source, u64::MAX, |record| moment.apply(&record, at)).await?;
        let folders = self.folders(fork)?;
        Ok(blocking("restore the files", move || changes::restore_as_at(&folders, moment, copies_host_files)).await?)
    }

    fn folders(&self, id: &str) -> Result<Folders> {
        let settings = self.0.reloader.snapshot().settings.clone();
        Ok(Folders { home: self.0.home.clone(), thread_dir: self.0.thread_dir(id)?, settings })
    }
}
