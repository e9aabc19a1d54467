//! Storage failures, in words that say what to do.

use std::path::Path;

use crate::Place;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("thread `{0}` is busy: another run is working on it. Wait for that run to end, or use another thread")]
    Busy(String),
    #[error("there is no thread `{0}`; `troika threads list` shows those there are")]
    NoThread(String),
    #[error("{0} was written by a newer Troika and has not been touched. Upgrade Troika to open it")]
    Newer(String),
    #[error("{0}")]
    Failed(String),
}

impl StoreError {
    pub(crate) fn database(name: &Place, error: &sqlx::Error) -> Self {
        const BUSY: i32 = 5;
        const IO: i32 = 10;
        const CORRUPT: i32 = 11;
        const FULL: i32 = 13;
        const NOT_A_DATABASE: i32 = 26;

        let (code, detail) = match error {
            sqlx::Error::Database(cause) => (cause.code().and_then(|code| code.parse().ok()), cause.message().into()),
            sqlx::Error::AnyDriverError(cause) => {
                let known = cause.downcast_ref().and_then(rusqlite::Error::sqlite_error);
                (known.map(|known| known.extended_code), cause.to_string())
            }
            other => (None, other.to_string()),
        };
        // SQLite's extended codes carry the primary code in their low byte.
        Self::Failed(match code.filter(|_| matches!(name, Place::File(_))).map(|code: i32| code & 0xff) {
            Some(FULL | IO) => format!(
                "cannot write the database {name} ({detail}): the disk is full or failing. What was committed is \
                 intact; free some space, then resume"
            ),
            Some(CORRUPT | NOT_A_DATABASE) => return Self::corrupt(name, detail),
            Some(BUSY) => format!("the database {name} is locked by another program ({detail})"),
            _ => format!("cannot use the database {name}: {detail}"),
        })
    }

    pub(crate) fn corrupt(name: &Place, detail: impl std::fmt::Display) -> Self {
        let salvage = match name {
            Place::File(_) => ", salvage it with `sqlite3 .recover`, or move it away to start afresh",
            Place::Server(_) => "",
        };
        Self::Failed(format!(
            "the database {name} is corrupt ({detail}) and has been left as it is. Restore it from a backup{salvage}"
        ))
    }

    pub(crate) fn io(path: &Path, error: impl std::fmt::Display) -> Self {
        Self::Failed(format!("cannot use {}: {error}", path.display()))
    }
}

impl From<StoreError> for troika_core::Error {
    fn from(error: StoreError) -> Self {
        Self::Storage(error.to_string())
    }
}
