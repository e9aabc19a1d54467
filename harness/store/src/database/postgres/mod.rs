//! PostgreSQL, through sqlx. Connections can break, so reads and commits are retried, and the server's clock says which
//! processes are alive.

mod functions;
mod readers;
mod retry;
mod server;
mod session;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Column, PgConnection, Row as _, TypeInfo};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::readers::ReaderPool;
use self::retry::Retry;
use self::server::Server;
pub(crate) use self::server::bind;
use self::session::Session;
use self::writer::WriterTask;
use super::queue::WriteQueue;
use crate::error::{Result, StoreError};
use crate::migrations::MIGRATIONS;
use crate::sql::{Cell, Row, Statement, sql};

/// An open PostgreSQL database.
pub(crate) struct Postgres {
    pub server: Arc<Server>,
    readers: Arc<ReaderPool>,
    pub(super) queue: WriteQueue,
    writer: TaskTracker,
    /// Cancelled on close, so that the writer does not wait for an outage to end.
    retries: CancellationToken,
}

impl Postgres {
    /// Connects as the process with the id `process`, and creates or migrates the tables as needed.
    pub async fn open(url: &str, lease: Duration, process: &str) -> Result<Self> {
        let server = Arc::new(Server::new(url, lease));
        let mut session = Session::open(&server).await.map_err(|error| server.explain(&error))?;
        let found_version = migrate(&mut session.connection).await.map_err(|error| server.explain(&error))?;
        if found_version > MIGRATIONS.len() {
            return Err(StoreError::Newer(format!("the database {server}")));
        }
        let readers = ReaderPool::new(server.clone());

        let (queue, jobs) = WriteQueue::new();
        let retries = CancellationToken::new();
        let writer = TaskTracker::new();
        writer.spawn(WriterTask::new(server.clone(), session, process, retries.clone()).run(jobs));
        writer.close();
        Ok(Self { server, readers, queue, writer, retries })
    }

    pub(super) async fn select(&self, query: Statement) -> Result<Vec<Row>> {
        let retry = Retry::start();
        loop {
            match self.readers.clone().fetch_all(query.clone()).await {
                Ok(rows) => return convert_rows(&rows).map_err(|error| self.server.corrupt(error)),
                Err(error) if retry.allows(&error) => retry.pause().await,
                Err(error) => return Err(self.server.explain(&error)),
            }
        }
    }

    /// Returns whether the lease of `process` is still valid, and `true` if that cannot be told.
    pub async fn is_alive(&self, process: &str) -> bool {
        // After the server restarts, every process gets one more lease period in which to commit.
        let alive = "SELECT id FROM processes WHERE id = $1 AND extract(epoch FROM clock_timestamp()) * 1000
            < greatest(expires_at, extract(epoch FROM pg_postmaster_start_time()) * 1000 + $2)";
        match self.select(sql!(alive, process, self.server.lease_millis())).await {
            Ok(rows) => !rows.is_empty(),
            Err(_) => true,
        }
    }

    pub(super) async fn close(&self) {
        self.retries.cancel();
        self.readers.close().await;
        self.queue.close();
        self.writer.wait().await;
    }
}

fn convert_rows(rows: &[PgRow]) -> sqlx::Result<Vec<Row>> {
    let Some(first) = rows.first() else { return Ok(Vec::new()) };
    let columns: Arc<[String]> = first.columns().iter().map(|column| column.name().to_owned()).collect();
    let mut converted = Vec::new();
    for row in rows {
        let mut cells = Vec::new();
        for column in row.columns() {
            cells.push(match column.type_info().name() {
                "INT8" => Cell::Number(row.try_get(column.ordinal())?),
                _ => Cell::Text(row.try_get(column.ordinal())?),
            });
        }
        converted.push(Row { columns: columns.clone(), cells });
    }
    Ok(converted)
}

/// Applies the migrations that are due, and returns the format version from before. Replicas that start together take
/// turns.
async fn migrate(connection: &mut PgConnection) -> sqlx::Result<usize> {
    let begin = "BEGIN; DO $$ BEGIN
            PERFORM pg_advisory_xact_lock(hashtext('troika migration'));
            IF to_regnamespace('troika') IS NULL THEN CREATE SCHEMA troika; END IF;
        END $$;
        CREATE TABLE IF NOT EXISTS troika.format AS SELECT 0::bigint AS version";
    sqlx::raw_sql(begin).execute(&mut *connection).await?;
    let found: i64 = sqlx::query_scalar("SELECT version FROM format").fetch_one(&mut *connection).await?;
    let found = usize::try_from(found).unwrap_or(usize::MAX);
    let script = match MIGRATIONS.get(found..) {
        None | Some([]) => "ROLLBACK".to_owned(),
        Some(due) => format!("{} UPDATE format SET version = {}; COMMIT", due.concat(), MIGRATIONS.len()),
    };
    sqlx::raw_sql(AssertSqlSafe(script)).execute(connection).await?;
    Ok(found)
}
