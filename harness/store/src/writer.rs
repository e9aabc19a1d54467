//! The process's one writing connection. Whatever queues up during a commit shares the next, and so its disk sync.

use sqlx::{AnyConnection, Connection};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::postgres::Patience;
use crate::sql::{Statement, sql};
use crate::{Place, Result, StoreError, sqlite};

const BATCH: usize = 256;

pub(crate) struct Writer {
    queue: mpsc::Sender<Job>,
    closing: CancellationToken,
}

pub(crate) enum Link {
    File(rusqlite::Connection),
    Server(AnyConnection),
}

/// What a commit must survive from the moment it returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outlasts {
    Crash,
    PowerCut,
}

struct Job {
    statements: Vec<Statement>,
    outlasts: Outlasts,
    done: oneshot::Sender<Result<bool>>,
}

impl Writer {
    pub fn spawn(link: Link, place: Place) -> Result<Self> {
        let ((queue, jobs), closing) = (mpsc::channel(BATCH), CancellationToken::new());
        let blocks = matches!(link, Link::File(_));
        let work = Pen { link, place, commits: 0, closing: closing.clone() }.work(jobs);
        if blocks {
            let thread = std::thread::Builder::new().name("writer".into()).spawn(|| futures::executor::block_on(work));
            thread.map_err(|error| StoreError::Failed(format!("cannot start the database's writer: {error}")))?;
        } else {
            tokio::spawn(work);
        }
        Ok(Self { queue, closing })
    }

    pub async fn submit(&self, statements: Vec<Statement>, outlasts: Outlasts) -> Result<bool> {
        let closed = || StoreError::Failed("the database has been closed".into());
        let (done, outcome) = oneshot::channel();
        self.queue.send(Job { statements, outlasts, done }).await.map_err(|_| closed())?;
        outcome.await.map_err(|_| closed())?
    }

    pub async fn close(&self) {
        self.closing.cancel();
        self.queue.closed().await;
    }
}

impl Link {
    /// Gives the number of rows changed.
    async fn execute(&mut self, statement: &Statement) -> sqlx::Result<u64> {
        match self {
            Self::File(connection) => sqlite::execute(connection, statement),
            Self::Server(connection) => Ok(statement.query().execute(connection).await?.rows_affected()),
        }
    }
}

struct Pen {
    link: Link,
    place: Place,
    commits: u64,
    closing: CancellationToken,
}

impl Pen {
    async fn work(mut self, mut jobs: mpsc::Receiver<Job>) {
        // On PostgreSQL, a process with nothing to write commits an empty batch to show that it is alive.
        let heartbeat = if let Place::Server(server) = &self.place { Some(server.lease / 4) } else { None };
        loop {
            let mut batch = Vec::new();
            tokio::select! {
                biased;
                count = jobs.recv_many(&mut batch, BATCH) => if count == 0 { break },
                () = self.closing.cancelled() => break,
                () = async { tokio::time::sleep(heartbeat.unwrap_or_default()).await }, if heartbeat.is_some() => {}
            }
            self.finish(batch).await;
        }
        if let Place::Server(server) = &self.place {
            self.link.execute(&server.farewell()).await.ok();
        }
        // `close` returns when `jobs` is dropped, so the connection has to go first.
        match self.link {
            Link::File(connection) => drop(connection),
            Link::Server(connection) => {
                if let Err(error) = connection.close().await {
                    tracing::warn!("{}", StoreError::database(&self.place, &error));
                }
            }
        }
    }

    async fn finish(&mut self, batch: Vec<Job>) {
        let mut outcomes = Vec::new();
        match self.commit(&batch).await {
            Ok(applied) => outcomes.extend(applied.into_iter().map(Ok)),
            // One job's fault must not fail its neighbours.
            Err(sqlx::Error::Database(_) | sqlx::Error::AnyDriverError(_)) if batch.len() > 1 => {
                for job in batch.chunks(1) {
                    let alone = self.commit(job).await;
                    outcomes.push(
                        alone.map(|applied| applied == [true]).map_err(|e| StoreError::database(&self.place, &e)),
                    );
                }
            }
            Err(error) => outcomes.resize(batch.len(), Err(StoreError::database(&self.place, &error))),
        }
        for (job, outcome) in batch.into_iter().zip(outcomes) {
            job.done.send(outcome).ok();
        }
    }

    /// Applies `batch` exactly once, however often the connection breaks.
    async fn commit(&mut self, batch: &[Job]) -> sqlx::Result<Vec<bool>> {
        self.commits += 1;
        let (patience, mut applied) = (Patience::new(), Vec::new());
        let mut outcome = self.transact(batch, &mut applied).await;
        let mut has_told = false;
        while let (Err(error), Place::Server(server)) = (&outcome, self.place.clone())
            && !self.closing.is_cancelled()
            && patience.outlasts(&self.place, error).await
        {
            if !std::mem::replace(&mut has_told, true) {
                tracing::warn!("work is paused: {}", StoreError::database(&self.place, error));
            }
            let again = async {
                // The old connection goes first, or `last_commit` could wait for a transaction that it still holds.
                self.link = Link::Server(server.connect().await?);
                if let Link::Server(connection) = &mut self.link
                    && server.last_commit(connection).await? == self.commits
                {
                    return Ok(());
                }
                self.transact(batch, &mut applied).await
            };
            outcome = again.await;
        }
        outcome.map(|()| applied)
    }

    async fn transact(&mut self, batch: &[Job], applied: &mut Vec<bool>) -> sqlx::Result<()> {
        match &self.link {
            Link::File(file) => sqlite::begin(file, batch.iter().any(|job| job.outlasts == Outlasts::PowerCut))?,
            Link::Server(_) => drop(self.link.execute(&sql!("BEGIN")).await?),
        }
        let outcome = self.apply(batch, applied).await;
        if outcome.is_err() {
            self.link.execute(&sql!("ROLLBACK")).await.ok();
        }
        outcome
    }

    async fn apply(&mut self, batch: &[Job], applied: &mut Vec<bool>) -> sqlx::Result<()> {
        applied.clear();
        for job in batch {
            let mut guard_held = true;
            for (position, statement) in job.statements.iter().enumerate() {
                if self.link.execute(statement).await? == 0 && position == 0 {
                    guard_held = false;
                    break;
                }
            }
            applied.push(guard_held);
        }
        if let Place::Server(server) = &self.place {
            self.link.execute(&server.sign(self.commits)).await?;
        }
        self.link.execute(&sql!("COMMIT")).await.map(drop)
    }
}
