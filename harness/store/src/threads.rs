//! The list of threads.

use jiff::Timestamp;
use serde_json::{Map, Value};
use troika_core::ThreadState;

use crate::sql::{Columns, sql};
use crate::{Result, Status, Store, StoreError};

/// A thread as a list shows it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ThreadRow {
    pub id: String,
    pub owner: String,
    pub metadata: Map<String, Value>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub last_seq: u64,
    pub title: Option<String>,
    /// That of its latest run. `Running` with no live process (see [`Store::is_busy`]) means that the run was killed.
    pub status: Option<Status>,
    pub(crate) lease_holder: Option<String>,
    pub(crate) lease_epoch: u64,
}

impl ThreadRow {
    pub(crate) fn read(row: &Columns) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.text("id")?,
            owner: row.text("owner")?,
            metadata: row.json("metadata")?,
            created_at: row.time("created_at")?,
            updated_at: row.time("updated_at")?,
            last_seq: row.number("last_seq")?,
            title: row.optional("title")?,
            status: row.optional("status")?.as_deref().map(Status::parse).transpose()?,
            lease_holder: row.optional("lease_holder")?,
            lease_epoch: row.number("lease_epoch")?,
        })
    }
}

impl Store {
    /// Creates the thread unless its id is taken, and says whether it did.
    pub async fn create_thread(&self, id: &str, owner: &str, metadata: Map<String, Value>) -> Result<bool> {
        self.write(vec![sql!(
            "INSERT INTO threads (id, owner, metadata, created_at, updated_at) VALUES ($1, $2, $3, $4, $4)
             ON CONFLICT DO NOTHING",
            id,
            owner,
            Value::Object(metadata).to_string(),
            Timestamp::now(),
        )])
        .await
    }

    pub async fn thread(&self, id: &str) -> Result<ThreadRow> {
        let mut found = self.select(sql!("SELECT * FROM threads WHERE id = $1", id), ThreadRow::read).await?;
        found.pop().ok_or_else(|| StoreError::NoThread(id.to_owned()))
    }

    /// A page of `owner`'s threads, the most recently active first.
    pub async fn threads(&self, owner: &str, limit: u64, offset: u64) -> Result<Vec<ThreadRow>> {
        let page = "SELECT * FROM threads WHERE owner = $1 ORDER BY updated_at DESC, id DESC LIMIT $2 OFFSET $3";
        self.select(sql!(page, owner, limit, offset), ThreadRow::read).await
    }

    /// As [`Self::threads`], of those whose title holds `words`, in any case.
    pub async fn threads_titled(&self, owner: &str, words: &str, limit: u64) -> Result<Vec<ThreadRow>> {
        let page = "SELECT * FROM threads WHERE owner = $1 AND LOWER(COALESCE(title, '')) LIKE LOWER($2) ESCAPE '!'
            ORDER BY updated_at DESC, id DESC LIMIT $3";
        let words = troika_core::text::head(words, 1_000).replace('!', "!!").replace('%', "!%").replace('_', "!_");
        self.select(sql!(page, owner, format!("%{words}%"), limit), ThreadRow::read).await
    }

    /// Sets some keys of the thread's metadata. Says `false`, and changes nothing, if it would outgrow `most_bytes`.
    pub async fn merge_metadata(&self, id: &str, changes: &Map<String, Value>, most_bytes: usize) -> Result<bool> {
        loop {
            let read = |row: &Columns| Ok((row.text("metadata")?, row.json::<Map<_, _>>("metadata")?));
            let found = self.select(sql!("SELECT metadata FROM threads WHERE id = $1", id), read).await?.pop();
            let (before, mut metadata) = found.ok_or_else(|| StoreError::NoThread(id.to_owned()))?;
            metadata.extend(changes.clone());
            let after = Value::Object(metadata).to_string();
            if after.len() > most_bytes {
                return Ok(false);
            }
            let update = "UPDATE threads SET metadata = $3, updated_at = $4 WHERE id = $1 AND metadata = $2";
            if self.write(vec![sql!(update, id, before, after, Timestamp::now())]).await? {
                return Ok(true);
            }
        }
    }

    /// Brings the title and status that lists show in line with `state`, after a rewind.
    pub async fn restate(&self, id: &str, state: &ThreadState) -> Result<()> {
        let status = state.run.end.as_ref().map(|end| Status::of(end).0.as_str().to_owned());
        let update = "UPDATE threads SET title = $2, status = $3 WHERE id = $1 AND last_seq = $4";
        self.write(vec![sql!(update, id, state.title.clone(), status, state.seq)]).await.map(drop)
    }

    /// Whether another live process is working on the thread.
    pub async fn is_held_elsewhere(&self, thread: &ThreadRow) -> bool {
        self.is_live_rival(thread.lease_holder.as_deref()).await
    }

    /// Whether a live process, this one or another, is working on the thread.
    pub async fn is_busy(&self, thread: &ThreadRow) -> bool {
        let here = self.0.holder.threads().contains(&thread.id);
        here || self.is_held_elsewhere(thread).await
    }
}
