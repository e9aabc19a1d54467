//! What differs on PostgreSQL: connections that come and go, and telling by its clock who is alive.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Connection};
use tokio::time::{Instant, sleep, timeout};

use crate::sql::{Statement, sql};
use crate::{MIGRATIONS, Place, Result, Store, StoreError};

const READERS: u32 = 8;
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// How long work waits for a database that has gone away.
const LONGEST_OUTAGE: Duration = Duration::from_secs(30 * 60);
const RETRY: Duration = Duration::from_millis(250);

pub(crate) struct Server {
    url: String,
    pub lease: Duration,
    process: String,
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.url.rsplit_once('@').or(self.url.split_once("://")).map_or("", |(_, place)| place);
        write!(f, "on PostgreSQL at {}", place.split('?').next().unwrap_or_default())
    }
}

impl Server {
    pub fn new(url: &str, lease: Duration, process: &str) -> Self {
        Self { url: url.to_owned(), lease, process: process.to_owned() }
    }

    pub async fn connect(&self) -> sqlx::Result<AnyConnection> {
        let connecting = timeout(CONNECT_LIMIT, AnyConnection::connect(&self.url)).await;
        let mut connection = connecting.map_err(std::io::Error::from)??;
        sqlx::raw_sql(AssertSqlSafe(self.session())).execute(&mut connection).await?;
        Ok(connection)
    }

    /// The tables have a schema of their own. A process that is paused in a transaction loses its locks with its lease.
    fn session(&self) -> String {
        let lease = self.lease.as_millis().min(i32::MAX as u128);
        format!("SET search_path = troika; SET idle_in_transaction_session_timeout = {lease}")
    }

    /// Ends every transaction, so that a commit is a sign of life and can be recognised if its reply is lost.
    pub fn sign(&self, commit: u64) -> Statement {
        let sign = "INSERT INTO processes VALUES ($1, (extract(epoch FROM clock_timestamp()) * 1000)::bigint + $2, $3)
            ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, commits = $3";
        sql!(sign, self.process.as_str(), self.lease.as_millis() as u64, commit)
    }

    /// The number of this process's last commit. It waits for a transaction that is still being decided.
    pub async fn last_commit(&self, connection: &mut AnyConnection) -> sqlx::Result<u64> {
        let last = sqlx::query_scalar::<_, i64>("SELECT commits FROM processes WHERE id = $1 FOR UPDATE");
        Ok(last.bind(self.process.as_str()).fetch_optional(connection).await?.unwrap_or(0).unsigned_abs())
    }

    /// Also forgets processes that died long ago.
    pub fn farewell(&self) -> Statement {
        let gone =
            "DELETE FROM processes WHERE id = $1 OR expires_at < extract(epoch FROM now() - interval '7 days') * 1000";
        sql!(gone, self.process.as_str())
    }
}

/// Bounds the retries of one piece of work.
pub(crate) struct Patience(Instant);

impl Patience {
    pub fn new() -> Self {
        Self(Instant::now() + LONGEST_OUTAGE)
    }

    /// Pauses and says yes, if `error` may pass: the server is away, starting or full, or chose this to yield.
    pub async fn outlasts(&self, place: &Place, error: &sqlx::Error) -> bool {
        let may_pass = match error {
            sqlx::Error::Database(refusal) => refusal.code().is_some_and(|code| {
                ["08", "57P", "53300", "25P03", "40001", "40P01"].iter().any(|class| code.starts_with(class))
            }),
            other => matches!(
                other,
                sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut | sqlx::Error::Protocol(_)
            ),
        };
        let waits = may_pass && matches!(place, Place::Server(_)) && Instant::now() < self.0;
        if waits {
            sleep(RETRY).await;
        }
        waits
    }
}

/// The writing connection, and a pool of reading ones.
pub(crate) async fn connect(server: &Arc<Server>) -> Result<(AnyConnection, AnyPool)> {
    sqlx::any::install_default_drivers();
    let place = Place::Server(server.clone());
    let failed = |error| StoreError::database(&place, &error);
    let mut connection = server.connect().await.map_err(failed)?;
    if migrate(&mut connection).await.map_err(failed)? > MIGRATIONS.len() {
        return Err(StoreError::Newer(format!("the database {place}")));
    }
    let session = server.session();
    let readers =
        AnyPoolOptions::new().max_connections(READERS).test_before_acquire(false).after_connect(move |reader, _| {
            let session = AssertSqlSafe(session.clone());
            Box::pin(async { sqlx::raw_sql(session).execute(reader).await.map(drop) })
        });
    Ok((connection, readers.connect_lazy(&server.url).map_err(failed)?))
}

/// Gives the version that was found. Replicas that start together take turns.
async fn migrate(connection: &mut AnyConnection) -> sqlx::Result<usize> {
    let prepare = "BEGIN; DO $$ BEGIN
            PERFORM pg_advisory_xact_lock(hashtext('troika migration'));
            IF to_regnamespace('troika') IS NULL THEN CREATE SCHEMA troika; END IF;
        END $$;
        CREATE TABLE IF NOT EXISTS troika.format AS SELECT 0::bigint AS version";
    sqlx::raw_sql(prepare).execute(&mut *connection).await?;
    let found: i64 = sqlx::query_scalar("SELECT version FROM format").fetch_one(&mut *connection).await?;
    let found = usize::try_from(found).unwrap_or(usize::MAX);
    let script = match MIGRATIONS.get(found..) {
        None | Some([]) => "ROLLBACK".to_owned(),
        Some(due) => format!("{} UPDATE format SET version = {}; COMMIT", due.concat(), MIGRATIONS.len()),
    };
    sqlx::raw_sql(AssertSqlSafe(script)).execute(connection).await.map(|_| found)
}

impl Store {
    /// After the database restarts, everyone has one lease's time to show that they are still there.
    pub(crate) async fn is_alive_on(&self, server: &Server, process: &str) -> bool {
        let alive = "SELECT id FROM processes WHERE id = $1 AND extract(epoch FROM clock_timestamp()) * 1000
            < greatest(expires_at, extract(epoch FROM pg_postmaster_start_time()) * 1000 + $2)";
        let found = self.select(sql!(alive, process, server.lease.as_millis() as u64), |_| Ok(())).await;
        found.map_or(true, |rows| !rows.is_empty())
    }

    /// The first process leaves a marker in `home`, and every other must find it there.
    pub(crate) async fn check_volume(&self, home: &Path) -> Result<()> {
        let (folder, own) = (home.join("volume"), self.0.holder.id.as_str());
        let unwritable = |error| StoreError::io(&folder, error);
        tokio::fs::create_dir_all(folder.join(own)).await.map_err(unwritable)?;
        let is_first = self.write(vec![sql!("INSERT INTO volume VALUES (1, $1) ON CONFLICT DO NOTHING", own)]).await?;
        if !is_first {
            tokio::fs::remove_dir(folder.join(own)).await.map_err(unwritable)?;
        }
        let marker = self.select(sql!("SELECT marker FROM volume"), |row| row.text("marker")).await?.concat();
        if tokio::fs::metadata(folder.join(&marker)).await.is_ok() {
            return Ok(());
        }
        self.close().await;
        Err(StoreError::Failed(format!(
            "this process cannot see the threads' files: {} is not the shared volume that the others use with the \
             database {}. Mount that volume there, or point TROIKA_HOME at it. If the files are gone for good, create \
             the folder {} to go on without them",
            home.display(),
            self.0.place,
            folder.join(marker).display()
        )))
    }
}
