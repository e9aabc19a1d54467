//! Troika's database: threads, their event logs and their runs, in one SQLite file that several processes can share.

mod error;
mod events;
mod holder;
mod keys;
mod lease;
pub mod memory;
mod runs;
mod schema;
mod sql;
mod threads;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sqlx::AnyPool;

pub use error::{Result, StoreError};
pub use keys::KeyRow;
pub use lease::Lease;
pub use runs::{RunRow, Status};
pub use threads::ThreadRow;

/// A handle on the database. Cloning it is cheap.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    file: PathBuf,
    readers: AnyPool,
    writer: writer::Writer,
    holder: holder::Holder,
}

impl Store {
    /// Opens the database in the folder `home`, creating or migrating it as needed.
    pub async fn open(home: &Path) -> Result<Self> {
        let file = home.join("troika.db");
        let holder = holder::Holder::register(home).await?;
        let (connection, readers) = schema::connect(&file).await?;
        let writer = writer::Writer::spawn(connection, file.clone());
        Ok(Self(Arc::new(Shared { file, readers, writer, holder })))
    }

    /// Finishes pending writes and folds the write-ahead log into the database file. Skipping this loses nothing.
    pub async fn close(&self) {
        self.0.readers.close().await;
        self.0.writer.close().await;
    }
}
