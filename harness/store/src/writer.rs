//! The process's one writing connection. Whatever queues up during a commit shares the next, and so its disk sync.

use std::path::{Path, PathBuf};

use sqlx::{AnyConnection, Connection};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::sql::Statement;
use crate::{Result, StoreError};

const BATCH: usize = 256;

pub(crate) struct Writer {
    queue: mpsc::Sender<Job>,
    closing: CancellationToken,
}

struct Job {
    statements: Vec<Statement>,
    done: oneshot::Sender<Result<bool>>,
}

impl Writer {
    pub fn spawn(mut connection: AnyConnection, file: PathBuf) -> Self {
        let (queue, mut jobs) = mpsc::channel(BATCH);
        let closing = CancellationToken::new();
        let close = closing.clone();
        tokio::spawn(async move {
            loop {
                let mut batch = Vec::new();
                tokio::select! {
                    biased;
                    count = jobs.recv_many(&mut batch, BATCH) => if count == 0 { break },
                    () = close.cancelled() => break,
                }
                finish(&mut connection, &file, batch).await;
            }
            if let Err(error) = connection.close().await {
                tracing::warn!("{}", StoreError::database(&file, &error));
            }
            drop(jobs);
        });
        Self { queue, closing }
    }

    pub async fn submit(&self, statements: Vec<Statement>) -> Result<bool> {
        let closed = || StoreError::Failed("the database has been closed".into());
        let (done, outcome) = oneshot::channel();
        self.queue.send(Job { statements, done }).await.map_err(|_| closed())?;
        outcome.await.map_err(|_| closed())?
    }

    pub async fn close(&self) {
        self.closing.cancel();
        self.queue.closed().await;
    }
}

async fn finish(connection: &mut AnyConnection, file: &Path, batch: Vec<Job>) {
    let mut outcomes = Vec::new();
    match commit(connection, &batch).await {
        Ok(applied) => outcomes.extend(applied.into_iter().map(Ok)),
        // One job's broken constraint must not fail its neighbours.
        Err(sqlx::Error::Database(error)) if error.kind() != sqlx::error::ErrorKind::Other => {
            for job in batch.chunks(1) {
                let alone = commit(connection, job).await;
                outcomes.push(alone.map(|applied| applied == [true]).map_err(|e| StoreError::database(file, &e)));
            }
        }
        Err(error) => outcomes.resize(batch.len(), Err(StoreError::database(file, &error))),
    }
    for (job, outcome) in batch.into_iter().zip(outcomes) {
        job.done.send(outcome).ok();
    }
}

/// Plain statements, because sqlx's own transactions lose count when SQLite rolls back by itself on a full disk.
async fn commit(connection: &mut AnyConnection, batch: &[Job]) -> sqlx::Result<Vec<bool>> {
    sqlx::query("BEGIN IMMEDIATE").execute(&mut *connection).await?;
    let outcome = apply(connection, batch).await;
    if outcome.is_err() {
        sqlx::query("ROLLBACK").execute(connection).await.ok();
    }
    outcome
}

async fn apply(connection: &mut AnyConnection, batch: &[Job]) -> sqlx::Result<Vec<bool>> {
    let mut applied = Vec::with_capacity(batch.len());
    for job in batch {
        let mut guard_held = true;
        for (position, statement) in job.statements.iter().enumerate() {
            if statement.query().execute(&mut *connection).await?.rows_affected() == 0 && position == 0 {
                guard_held = false;
                break;
            }
        }
        applied.push(guard_held);
    }
    sqlx::query("COMMIT").execute(connection).await?;
    Ok(applied)
}
