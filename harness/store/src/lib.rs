//! Troika's database: threads, their event logs and their runs. The same SQL runs on one SQLite file, which the
//! processes of one machine share, and on PostgreSQL, which any number of machines share.

mod control;
mod copy;
mod error;
mod events;
mod holder;
mod keys;
mod lease;
pub mod memory;
mod postgres;
mod runs;
mod sql;
mod sqlite;
mod threads;
mod writer;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use control::Control;
pub use error::{Result, StoreError};
pub use keys::KeyRow;
pub use lease::Lease;
pub use runs::{RunRow, Status};
use sqlx::AnyPool;
pub use threads::ThreadRow;

use crate::holder::Holder;
use crate::postgres::Server;
use crate::writer::{Link, Writer};

/// The format version is the number of these that have been applied. Never edit one that was released.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/0001_threads.sql"),
    include_str!("../migrations/0002_memory.sql"),
    include_str!("../migrations/0003_keys.sql"),
    include_str!("../migrations/0004_replicas.sql"),
];

/// A handle on the database. Cloning it is cheap.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    place: Place,
    readers: AnyPool,
    writer: Writer,
    holder: Holder,
}

#[derive(Clone)]
enum Place {
    File(PathBuf),
    Server(Arc<Server>),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => file.display().fmt(f),
            Self::Server(server) => server.fmt(f),
        }
    }
}

impl Store {
    /// The name of the SQLite file in a home folder.
    pub const FILE: &str = "troika.db";

    /// Opens the SQLite database in the folder `home`, creating or migrating it as needed.
    pub async fn open(home: &Path) -> Result<Self> {
        let (file, holder) = (home.join(Self::FILE), Holder::register(home).await?);
        let (writer, readers) = sqlite::connect(&file).await?;
        Self::new(Place::File(file), Link::File(writer), readers, holder)
    }

    /// Opens a PostgreSQL database, whose threads' files are in `home`. A process that is silent for `lease` counts
    /// as dead.
    pub async fn open_postgres(home: &Path, url: &str, lease: Duration) -> Result<Self> {
        let holder = Holder::register(home).await?;
        let server = Arc::new(Server::new(url, lease, &holder.id));
        let (writer, readers) = postgres::connect(&server).await?;
        let store = Self::new(Place::Server(server), Link::Server(writer), readers, holder)?;
        store.check_volume(home).await?;
        Ok(store)
    }

    fn new(place: Place, link: Link, readers: AnyPool, holder: Holder) -> Result<Self> {
        Ok(Self(Arc::new(Shared { writer: Writer::spawn(link, place.clone())?, place, readers, holder })))
    }

    /// Where the database is, without any password.
    pub fn place(&self) -> String {
        self.0.place.to_string()
    }

    /// Finishes pending writes, and lets others take this process's work at once. Skipping this loses nothing.
    pub async fn close(&self) {
        self.0.readers.close().await;
        self.0.writer.close().await;
    }
}
