//! A small pool of PostgreSQL connections for reads, which are opened on first use.
//!
//! sqlx's own pool pings each connection that it gets back, which doubles the round trips of a read.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use sqlx::postgres::PgRow;
use sqlx::{Connection, PgConnection};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::server::{Server, bind};
use crate::sql::Statement;

const MAX_READERS: usize = 8;
/// A connection that has been idle for longer is not used again, since a firewall may have silently dropped it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3 * 60);

pub(super) struct ReaderPool {
    server: Arc<Server>,
    /// Each with the time of its last use.
    idle: Mutex<Vec<(PgConnection, Instant)>>,
    /// One permit for each connection that may be in use.
    permits: Arc<Semaphore>,
    reads: TaskTracker,
}

impl ReaderPool {
    pub fn new(server: Arc<Server>) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(MAX_READERS));
        Arc::new(Self { server, idle: Mutex::default(), permits, reads: TaskTracker::new() })
    }

    pub async fn fetch_all(self: Arc<Self>, query: Statement) -> sqlx::Result<Vec<PgRow>> {
        let permit = self.permits.clone().acquire_owned().await.map_err(|_| sqlx::Error::PoolClosed)?;
        let read = self.reads.clone().spawn(async move {
            // The server goes on with a query whose caller is dropped, so the permit has to stay with the query.
            let _permit = permit;
            let mut connection = match self.take_idle() {
                Some(connection) => connection,
                None => self.server.connect().await?,
            };
            // What broke one connection, such as a restart of the server, has probably broken the others.
            let rows = bind(&query).fetch_all(&mut connection).await.inspect_err(|_| self.idle.lock().clear())?;
            self.idle.lock().push((connection, Instant::now()));
            Ok(rows)
        });
        read.await.map_err(|_| sqlx::Error::WorkerCrashed)?
    }

    /// Refuses the reads that have yet to start, waits for the others, and closes the connections.
    pub async fn close(&self) {
        self.permits.close();
        self.reads.close();
        self.reads.wait().await;
        let idle = std::mem::take(&mut *self.idle.lock());
        join_all(idle.into_iter().map(|(connection, _)| connection.close())).await;
    }

    fn take_idle(&self) -> Option<PgConnection> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, last_used)| last_used.elapsed() < IDLE_TIMEOUT);
        idle.pop().map(|(connection, _)| connection)
    }
}
