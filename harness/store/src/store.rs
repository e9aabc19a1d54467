//! Opening and closing a [`Store`]. The module of each subject adds its own methods.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::database::{Database, Durability, Postgres, Sqlite};
use crate::error::Result;
use crate::health::Probes;
use crate::holder::Holder;
use crate::sql::{Decoded, Row, Statement};
use crate::volume;

const WRITE_RETRY_DELAY: Duration = Duration::from_millis(100);

/// A handle on the database. Cloning it is cheap.
///
/// Every method that returns a [`Result`] fails with [`StoreError::Failed`](crate::StoreError::Failed) if the
/// database cannot be read or written.
#[derive(Clone)]
pub struct Store {
    pub(crate) database: Arc<Database>,
    pub(crate) holder: Arc<Holder>,
    pub(crate) probes: Arc<Probes>,
}

impl Store {
    /// The name of the SQLite file in a home folder.
    pub const FILE: &str = "troika.db";

    /// Opens the SQLite database in the folder `home`, creating or migrating it as needed.
    ///
    /// # Errors
    ///
    /// Fails if the database is corrupt or was written by a newer Troika. It is then left untouched.
    pub async fn open(home: &Path) -> Result<Self> {
        let holder = Holder::register(home).await?;
        let database = Database::Sqlite(Sqlite::open(&home.join(Self::FILE)).await?);
        Ok(Self { database: Arc::new(database), holder: Arc::new(holder), probes: Arc::default() })
    }

    /// Opens the PostgreSQL database at `url`, creating or migrating its tables as needed. The threads' files are in
    /// `home`. A process that commits nothing for as long as `lease`, not even a heartbeat, counts as dead.
    ///
    /// # Errors
    ///
    /// Fails if the server cannot be reached, the database was written by a newer Troika, or `home` is not the volume
    /// that the database's other processes use.
    pub async fn open_postgres(home: &Path, url: &str, lease: Duration) -> Result<Self> {
        let holder = Holder::register(home).await?;
        let database = Database::Postgres(Postgres::open(url, lease, &holder.id).await?);
        if let Err(error) = volume::check(&database, home, &holder.id).await {
            database.close().await;
            return Err(error);
        }
        Ok(Self { database: Arc::new(database), holder: Arc::new(holder), probes: Arc::default() })
    }

    /// Returns where the database is, for messages. It holds no password.
    pub fn place(&self) -> String {
        self.database.to_string()
    }

    /// Finishes pending writes, and lets other processes take over this one's work at once. Skipping this loses
    /// nothing.
    pub async fn close(&self) {
        self.database.close().await;
    }

    /// Runs a query and decodes each row.
    pub(crate) async fn select<T>(&self, query: Statement, decode: fn(&Row) -> Decoded<T>) -> Result<Vec<T>> {
        self.database.select(query, decode).await
    }

    /// Returns whether a query finds any row.
    pub(crate) async fn exists(&self, query: Statement) -> Result<bool> {
        Ok(!self.select(query, |_| Ok(())).await?.is_empty())
    }

    /// Commits `statements` together and syncs them to disk. If the first changes no row, it skips the others and
    /// returns `false`.
    ///
    /// On PostgreSQL each text becomes the body of a function. So it must be one `INSERT`, `UPDATE` or `DELETE`, with no
    /// `RETURNING` and no `$$`, and each parameter must always have the same type.
    pub(crate) async fn write(&self, statements: Vec<Statement>) -> Result<bool> {
        self.database.write(statements, Durability::SurvivesPowerCut).await
    }

    /// Commits `statement` without waiting for it, and tries again for as long as the database is open and refuses
    /// it, as when the disk is full. Outside a tokio runtime it does nothing.
    pub(crate) fn write_in_background(&self, statement: Statement) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let store = self.clone();
            runtime.spawn(async move {
                while store.write(vec![statement.clone()]).await.is_err() && !store.database.is_closed() {
                    tokio::time::sleep(WRITE_RETRY_DELAY).await;
                }
            });
        }
    }

    /// Returns whether `holder` is the id of another process that is still alive.
    pub(crate) async fn is_other_live_process(&self, holder: Option<&str>) -> bool {
        let Some(holder) = holder else { return false };
        if holder == self.holder.id {
            return false;
        }
        match &*self.database {
            Database::Sqlite(_) => self.holder.is_alive(holder).await,
            Database::Postgres(postgres) => postgres.is_alive(holder).await,
        }
    }
}
