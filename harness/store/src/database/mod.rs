//! Runs statements on SQLite (with rusqlite) or on PostgreSQL (with sqlx).
//!
//! Each has a pool of connections for reads, and a writer that commits the jobs of a [`queue`] in batches.

pub(crate) mod postgres;
mod queue;
mod sqlite;

use std::fmt;

pub(crate) use self::postgres::Postgres;
pub(crate) use self::queue::Durability;
use self::queue::WriteQueue;
pub(crate) use self::sqlite::Sqlite;
use crate::error::{Result, StoreError};
use crate::sql::{DecodeError, Decoded, Row, Statement};

/// An open database. It displays as its location, without any password.
pub(crate) enum Database {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

impl Database {
    /// Runs a query and decodes each row.
    pub async fn select<T>(&self, query: Statement, decode: fn(&Row) -> Decoded<T>) -> Result<Vec<T>> {
        let rows = match self {
            Self::Sqlite(sqlite) => sqlite.select(query).await?,
            Self::Postgres(postgres) => postgres.select(query).await?,
        };
        rows.into_iter().map(|row| decode(&row).map_err(|error| self.corrupt(error))).collect()
    }

    /// Commits `statements` together. The first is a guard: if it changes no row, the others are skipped and the
    /// result is `false`.
    pub async fn write(&self, statements: Vec<Statement>, durability: Durability) -> Result<bool> {
        self.queue().submit(statements, durability).await
    }

    pub fn is_closed(&self) -> bool {
        self.queue().is_closed()
    }

    fn queue(&self) -> &WriteQueue {
        match self {
            Self::Sqlite(sqlite) => &sqlite.queue,
            Self::Postgres(postgres) => &postgres.queue,
        }
    }

    /// Finishes pending reads and writes, and closes every connection.
    pub async fn close(&self) {
        match self {
            Self::Sqlite(sqlite) => sqlite.close().await,
            Self::Postgres(postgres) => postgres.close().await,
        }
    }

    /// Returns the error for a row that cannot be decoded.
    pub fn corrupt(&self, error: DecodeError) -> StoreError {
        match self {
            Self::Sqlite(sqlite) => sqlite.corrupt(error),
            Self::Postgres(postgres) => postgres.server.corrupt(error),
        }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(sqlite) => sqlite.file.display().fmt(f),
            Self::Postgres(postgres) => postgres.server.fmt(f),
        }
    }
}
