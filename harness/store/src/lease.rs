//! The right to append to a thread. Each claim raises the thread's epoch, and each append checks it in the same
//! transaction, so a process that has lost a thread can write nothing more to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use troika_core::{Error, Event, Log, Record, Scope, ThreadState, async_trait};

use crate::events::EVENT_VERSION;
use crate::sql::{Statement, sql};
use crate::writer::Outlasts;
use crate::{Result, Status, Store, StoreError};

/// One thread, held by this process until it is released or dropped.
pub struct Lease {
    store: Store,
    thread: String,
    epoch: u64,
    released: AtomicBool,
}

impl Store {
    /// Takes the thread, unless a live process has it.
    pub async fn claim(&self, thread: &str) -> Result<Lease> {
        let busy = || StoreError::Busy(thread.to_owned());
        if !self.0.holder.threads().insert(thread.to_owned()) {
            return Err(busy());
        }
        // No claim has epoch 0, so until it gets its own, dropping this frees the thread in this process alone.
        let mut lease = Lease { store: self.clone(), thread: thread.to_owned(), epoch: 0, released: false.into() };
        let row = self.thread(thread).await?;
        if self.is_live_rival(row.lease_holder.as_deref()).await {
            return Err(busy());
        }
        let take = "UPDATE threads SET lease_holder = $3, lease_epoch = $2 + 1 WHERE id = $1 AND lease_epoch = $2";
        lease.epoch = row.lease_epoch + 1;
        let taken = self.write(vec![sql!(take, thread, row.lease_epoch, self.0.holder.id.as_str())]).await?;
        if taken { Ok(lease) } else { Err(busy()) }
    }
}

impl Lease {
    pub fn thread(&self) -> &str {
        &self.thread
    }

    /// The fold of the thread's whole log.
    pub async fn state(&self) -> Result<ThreadState> {
        self.store.state(&self.thread, u64::MAX).await
    }

    /// Deletes the thread with its runs and events.
    pub async fn delete_thread(&self) -> Result<()> {
        let delete = "DELETE FROM threads WHERE id = $1 AND lease_epoch = $2 AND lease_holder = $3";
        let deleted = self.store.write(vec![self.fenced(delete)]).await?;
        deleted.then_some(()).ok_or_else(|| StoreError::Busy(self.thread.clone()))
    }

    /// Gives the thread up, and returns once others can claim it.
    pub async fn release(&self) {
        if !self.released.swap(true, Ordering::SeqCst) {
            if let Err(error) = self.store.write(vec![self.freeing()]).await {
                tracing::debug!("thread {} stays claimed until this process exits: {error}", self.thread);
            }
            self.store.0.holder.threads().remove(&self.thread);
        }
    }

    fn freeing(&self) -> Statement {
        self.fenced("UPDATE threads SET lease_holder = NULL WHERE id = $1 AND lease_epoch = $2 AND lease_holder = $3")
    }

    fn fenced(&self, text: &'static str) -> Statement {
        sql!(text, self.thread.as_str(), self.epoch, self.store.0.holder.id.as_str())
    }

    /// Keeps the columns that repeat the log in step with `record`.
    fn project(&self, record: &Record, statements: &mut Vec<Statement>) {
        let (thread, run) = (self.thread.as_str(), record.run.as_str());
        if let (Event::User(_) | Event::RunResumed { .. }, Scope::Lead) = (&record.event, &record.scope) {
            statements.push(sql!("UPDATE runs SET input = NULL WHERE thread = $1 AND id = $2", thread, run));
        }
        let (status, error) = match &record.event {
            Event::RunStarted { .. } | Event::RunResumed { .. } => (Status::Running, None),
            Event::RunEnded(end) => Status::of(end),
            Event::Titled { title } => {
                return statements.push(sql!("UPDATE threads SET title = $2 WHERE id = $1", thread, title.as_str()));
            }
            Event::Forked { .. } | Event::Rewound { .. } => {
                return statements.push(sql!("UPDATE threads SET status = NULL WHERE id = $1", thread));
            }
            _ => return,
        };
        statements.push(sql!("UPDATE threads SET status = $2 WHERE id = $1", thread, status.as_str()));
        let update = "UPDATE runs SET status = $3, error = $4, updated_at = $5 WHERE thread = $1 AND id = $2";
        statements.push(sql!(update, thread, run, status.as_str(), error, record.at));
        if status == Status::Running {
            // A killed run that this one supersedes will never end by itself.
            let supersede =
                "UPDATE runs SET status = 'cancelled' WHERE thread = $1 AND id <> $2 AND status = 'running'";
            statements.push(sql!(supersede, thread, run));
        }
    }

    async fn add(&self, records: &[Arc<Record>], outlasts: Outlasts) -> troika_core::Result<()> {
        let Some(last) = records.last() else { return Ok(()) };
        let mut advance = self.fenced(
            "UPDATE threads SET last_seq = $4, updated_at = $5 WHERE id = $1 AND lease_epoch = $2 AND lease_holder = $3",
        );
        advance.parameters.extend([last.seq.into(), last.at.into()]);
        let mut statements = vec![advance];
        for record in records {
            let body = serde_json::to_string(&record.event).map_err(|error| Error::Storage(error.to_string()))?;
            statements.push(sql!(
                "INSERT INTO events (thread, seq, run, scope, kind, version, at, body)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
                self.thread.as_str(),
                record.seq,
                record.run.as_str(),
                record.scope.as_str(),
                record.event.kind(),
                EVENT_VERSION,
                record.at,
                body,
            ));
            self.project(record, &mut statements);
        }
        self.store.0.writer.submit(statements, outlasts).await?.then_some(()).ok_or(Error::LeaseLost)
    }
}

#[async_trait]
impl Log for Lease {
    async fn append(&self, records: &[Arc<Record>]) -> troika_core::Result<()> {
        self.add(records, Outlasts::PowerCut).await
    }

    async fn append_repeatable(&self, records: &[Arc<Record>]) -> troika_core::Result<()> {
        self.add(records, Outlasts::Crash).await
    }

    async fn read(&self, after: u64) -> troika_core::Result<Vec<Record>> {
        Ok(self.store.history(&self.thread, after, u64::MAX).await?)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if *self.released.get_mut() {
            return;
        }
        self.store.0.holder.threads().remove(&self.thread);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let (store, freeing) = (self.store.clone(), self.freeing());
            runtime.spawn(async move { store.write(vec![freeing]).await });
        }
    }
}
