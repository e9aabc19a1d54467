//! The queue in front of a process's writer.
//!
//! Jobs that queue up during a commit share the next commit, and so its disk sync.

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::error::{Result, StoreError};
use crate::sql::Statement;

/// The most jobs in one commit, and the most that wait for the next.
pub(super) const MAX_BATCH: usize = 256;

/// What a commit must survive from the moment it returns. PostgreSQL syncs every commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    /// The commit is written, and is synced to disk with a later one.
    SurvivesCrash,
    /// The commit is synced to disk, with all before it.
    SurvivesPowerCut,
}

/// Statements that are committed together or not at all.
pub(super) struct Job {
    /// The first is a guard: if it changes no row, the others are skipped.
    pub statements: Vec<Statement>,
    pub durability: Durability,
    reply: oneshot::Sender<Result<bool>>,
}

impl Job {
    /// Tells the submitter whether the guard passed, or why the commit failed.
    pub fn finish(self, outcome: Result<bool>) {
        // The submitter may have stopped waiting.
        self.reply.send(outcome).ok();
    }
}

/// The submitting end of the queue. The writer stops once this is closed or dropped and every job is finished.
pub(super) struct WriteQueue {
    /// `None` once the queue is closed.
    sender: Mutex<Option<mpsc::Sender<Job>>>,
}

impl WriteQueue {
    /// Returns the queue, and the end from which the writer takes its jobs.
    pub fn new() -> (Self, mpsc::Receiver<Job>) {
        let (sender, receiver) = mpsc::channel(MAX_BATCH);
        (Self { sender: Mutex::new(Some(sender)) }, receiver)
    }

    /// Queues a job and waits for its commit. Returns whether its guard passed.
    pub async fn submit(&self, statements: Vec<Statement>, durability: Durability) -> Result<bool> {
        let sender = self.sender.lock().clone().ok_or_else(StoreError::closed)?;
        let (reply, outcome) = oneshot::channel();
        sender.send(Job { statements, durability, reply }).await.map_err(|_| StoreError::closed())?;
        // The writer must be able to stop even if this future is not polled again.
        drop(sender);
        outcome.await.map_err(|_| StoreError::closed())?
    }

    pub fn is_closed(&self) -> bool {
        self.sender.lock().is_none()
    }

    /// Refuses further jobs. Those already queued are still committed.
    pub fn close(&self) {
        *self.sender.lock() = None;
    }
}
