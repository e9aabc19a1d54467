//! PostgreSQL's writer, which commits each batch of jobs exactly once. Under load a second one joins it, so that a
//! batch need not wait for the round trips of the one before.
//!
//! Every transaction also updates this process's row in `processes`. That renews the process's lease, and records the
//! commit's number, so that after a broken connection the writer can tell whether the commit went through.

use std::sync::Arc;

use sqlx::Connection;
use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::retry::Retry;
use super::server::Server;
use super::session::Session;
use crate::database::queue::{Job, MAX_BATCH};
use crate::sql::sql;

const HEARTBEATS_PER_LEASE: u32 = 4;
/// The first batch with this many jobs starts the second writer.
const BUSY_BATCH: usize = 16;

/// The queue's receiving end, from which the writers take turns.
type Jobs = Mutex<mpsc::Receiver<Job>>;

pub(super) struct WriterTask {
    server: Arc<Server>,
    session: Session,
    /// This process's id in `processes`.
    process: String,
    /// The number of the commit under way, counted from 1.
    commit_number: u64,
    /// Once this is cancelled, a failed commit is not retried.
    retries: CancellationToken,
}

impl WriterTask {
    pub fn new(server: Arc<Server>, session: Session, process: &str, retries: CancellationToken) -> Self {
        Self { server, session, process: process.to_owned(), commit_number: 0, retries }
    }

    /// Commits jobs until the queue is closed and empty, then closes the connections.
    pub async fn run(mut self, jobs: mpsc::Receiver<Job>) {
        let jobs = Mutex::new(jobs);
        while let Some(count) = self.write_next(&jobs).await {
            if count >= BUSY_BATCH {
                self.write_in_pair(&jobs).await;
            }
        }
        self.close().await;
    }

    /// Commits the remaining jobs beside a second writer, or alone if the server takes no further connection. Each
    /// job's submitter waits for it, so no job in the queue depends on another.
    async fn write_in_pair(&mut self, jobs: &Jobs) {
        let server = self.server.clone();
        let retries = self.retries.clone();
        // The second writer counts its commits in a row of its own.
        let row = format!("{}/2", self.process);
        let second = async {
            if let Ok(session) = Session::open(&server).await {
                let mut second = Self::new(server, session, &row, retries);
                while second.write_next(jobs).await.is_some() {}
                second.close().await;
            }
        };
        let first = async { while self.write_next(jobs).await.is_some() {} };
        tokio::join!(first, second);
    }

    /// Commits the next batch, and returns its number of jobs. `None` once the queue is closed and empty.
    async fn write_next(&mut self, jobs: &Jobs) -> Option<usize> {
        let mut batch = Vec::new();
        let receive = async { jobs.lock().await.recv_many(&mut batch, MAX_BATCH).await };
        // On a timeout the batch is empty, and its commit is the heartbeat.
        if timeout(self.server.lease / HEARTBEATS_PER_LEASE, receive).await == Ok(0) {
            return None;
        }
        let count = batch.len();
        self.write(batch).await;
        Some(count)
    }

    /// Commits `batch`, and tells each job its outcome.
    async fn write(&mut self, batch: Vec<Job>) {
        match self.commit_once(&batch).await {
            Ok(guards_passed) => {
                for (job, guard_passed) in batch.into_iter().zip(guards_passed) {
                    job.finish(Ok(guard_passed));
                }
            }
            // The server refused a statement. That must not fail the other jobs, so each gets a commit of its own.
            Err(sqlx::Error::Database(_)) if batch.len() > 1 => {
                for job in batch {
                    Box::pin(self.write(vec![job])).await;
                }
            }
            Err(error) => {
                for job in batch {
                    job.finish(Err(self.server.explain(&error)));
                }
            }
        }
    }

    /// Applies `batch` exactly once, however often the connection breaks. Returns whether each job's guard passed.
    async fn commit_once(&mut self, batch: &[Job]) -> sqlx::Result<Vec<bool>> {
        self.commit_number += 1;
        // This outlives each attempt, because one that seems to fail may have been committed.
        let mut guards_passed = Vec::new();
        let retry = Retry::start();
        let mut has_warned = false;

        let mut outcome = self.transact(batch, &mut guards_passed).await;
        while let Err(error) = outcome {
            if self.retries.is_cancelled() || !retry.allows(&error) {
                return Err(error);
            }
            retry.pause().await;
            if !has_warned {
                tracing::warn!("work is paused: {}", self.server.explain(&error));
                has_warned = true;
            }
            outcome = self.reconnect_and_transact(batch, &mut guards_passed).await;
        }
        if has_warned {
            tracing::warn!("work goes on: the database {} is back", self.server);
        }
        guards_passed.truncate(batch.len());
        Ok(guards_passed)
    }

    /// Reconnects, and runs `batch` again unless an earlier attempt was committed.
    async fn reconnect_and_transact(&mut self, batch: &[Job], guards_passed: &mut Vec<bool>) -> sqlx::Result<()> {
        // This drops the old connection, whose open transaction would otherwise block the query below.
        self.session = Session::open(&self.server).await?;
        // `FOR UPDATE` waits for an earlier attempt that the server is still committing.
        let last_commit = sqlx::query_scalar::<_, i64>("SELECT commits FROM processes WHERE id = $1 FOR UPDATE");
        let last_commit = last_commit.bind(&self.process).fetch_optional(&mut self.session.connection).await?;
        if last_commit.map(i64::unsigned_abs) == Some(self.commit_number) {
            return Ok(());
        }
        self.transact(batch, guards_passed).await
    }

    /// Runs `batch` in one transaction, with the renewal of this process's lease as its last job.
    async fn transact(&mut self, batch: &[Job], guards_passed: &mut Vec<bool>) -> sqlx::Result<()> {
        let renew = "INSERT INTO processes VALUES ($1, (extract(epoch FROM clock_timestamp()) * 1000)::bigint + $2, $3)
            ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, commits = $3";
        let renew = [sql!(renew, &self.process, self.server.lease_millis(), self.commit_number)];
        let mut jobs: Vec<_> = batch.iter().map(|job| job.statements.as_slice()).collect();
        jobs.push(&renew);
        self.session.transact(&jobs, guards_passed).await
    }

    /// Deletes this process's row, so that others can adopt its runs at once, and the rows of long-dead processes.
    async fn close(mut self) {
        let delete =
            "DELETE FROM processes WHERE id = $1 OR expires_at < extract(epoch FROM now() - interval '7 days') * 1000";
        // If this fails, the lease expires by itself.
        self.session.execute(&sql!(delete, &self.process)).await.ok();
        if let Err(error) = self.session.connection.close().await {
            tracing::warn!("{}", self.server.explain(&error));
        }
    }
}
