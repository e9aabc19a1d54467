//! Cancelling and steering a run from a process that does not have it.

use std::time::Duration;

use crate::sql::{Columns, sql};
use crate::{Result, Store};

const POLL: Duration = Duration::from_millis(50);

/// Word for one of this process's runs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Control {
    id: String,
    pub thread: String,
    pub run: String,
    /// What to steer it with. Without words, it is to be cancelled.
    pub words: Option<String>,
    pub rollback: bool,
}

impl Control {
    fn read(row: &Columns) -> sqlx::Result<Self> {
        let (id, thread, run) = (row.text("id")?, row.text("thread")?, row.text("run")?);
        Ok(Self { id, thread, run, words: row.optional("words")?, rollback: row.number("undoes")? != 0 })
    }
}

impl Store {
    /// Leaves word for whoever has the run, now or later. `false` if it is over, or no server's.
    pub async fn request_cancel(&self, run: &str, rollback: bool) -> Result<bool> {
        Ok(self.send(run, None, rollback).await?.is_some())
    }

    /// Says whether the run took `words` within `limit`.
    pub async fn request_steer(&self, run: &str, words: &str, limit: Duration) -> Result<bool> {
        let Some(id) = self.send(run, Some(words.to_owned()), false).await? else { return Ok(false) };
        let state =
            async || self.select(sql!("SELECT state FROM controls WHERE id = $1", &*id), |row| row.text("state")).await;
        let give_up = tokio::time::Instant::now() + limit;
        while state().await?.concat() == "sent" && tokio::time::Instant::now() < give_up {
            tokio::time::sleep(POLL).await;
        }
        let was_heard = self.write(vec![sql!("DELETE FROM controls WHERE id = $1 AND state = 'heard'", &*id)]).await?;
        self.write(vec![sql!("DELETE FROM controls WHERE id = $1", &*id)]).await.map(|_| was_heard)
    }

    async fn send(&self, run: &str, words: Option<String>, rollback: bool) -> Result<Option<String>> {
        let insert = "INSERT INTO controls (id, run, words, undoes, state) SELECT $1, id, $3, $4, 'sent' FROM runs
            WHERE id = $2 AND status IN ('pending', 'running') AND admission IS NOT NULL";
        let id = uuid::Uuid::now_v7().to_string();
        Ok(self.write(vec![sql!(insert, id.as_str(), run, words, u64::from(rollback))]).await?.then_some(id))
    }

    /// The word that waits for this process's runs, the earliest first.
    pub async fn controls(&self) -> Result<Vec<Control>> {
        let sent = "SELECT controls.*, thread FROM controls JOIN runs ON runs.id = run
            WHERE state = 'sent' AND holder = $1 ORDER BY controls.id LIMIT 256";
        self.select(sql!(sent, self.0.holder.id.as_str()), Control::read).await
    }

    /// Tells the sender what came of it.
    pub async fn settle_control(&self, control: &Control, was_heard: bool) -> Result<()> {
        let settle = match control.words.is_some() && was_heard {
            true => "UPDATE controls SET state = 'heard' WHERE id = $1",
            false => "DELETE FROM controls WHERE id = $1",
        };
        self.write(vec![sql!(settle, control.id.as_str())]).await.map(drop)
    }
}
