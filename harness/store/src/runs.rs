//! The list of runs. A run is stored before it starts, so that what was asked survives a crash.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use troika_core::RunEnd;

use crate::sql::{Columns, sql};
use crate::{Result, Store, StoreError};

/// How far a run has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Running,
    Done,
    Waiting,
    Cancelled,
    Failed,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Done => "done",
            Self::Waiting => "waiting",
            Self::Cancelled => "cancelled",
            Self::Failed => "failed",
        }
    }

    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }

    pub(crate) fn parse(text: &str) -> sqlx::Result<Self> {
        let all = [Self::Pending, Self::Running, Self::Done, Self::Waiting, Self::Cancelled, Self::Failed];
        let found = all.into_iter().find(|status| status.as_str() == text);
        found.ok_or_else(|| sqlx::Error::Decode(format!("unknown status `{text}`").into()))
    }

    /// The status and error columns of a run that ended so.
    pub(crate) fn of(end: &RunEnd) -> (Self, Option<String>) {
        match end {
            RunEnd::Done => (Self::Done, None),
            RunEnd::Waiting => (Self::Waiting, None),
            RunEnd::Cancelled => (Self::Cancelled, None),
            RunEnd::Failed { error } => (Self::Failed, Some(error.clone())),
        }
    }
}

/// A run as a list shows it. `options`, `input` and `admission` are the runtime's to read.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunRow {
    /// Later runs have greater ids.
    pub id: String,
    pub thread: String,
    pub options: Value,
    /// `null` once it is in the log.
    pub input: Value,
    /// `null` unless a server admitted the run.
    pub admission: Value,
    pub status: Status,
    pub error: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub(crate) holder: Option<String>,
}

impl RunRow {
    pub(crate) fn read(row: &Columns) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.text("id")?,
            thread: row.text("thread")?,
            options: row.json("options")?,
            input: row.json("input")?,
            admission: row.json("admission")?,
            status: Status::parse(&row.text("status")?)?,
            error: row.optional("error")?,
            created_at: row.time("created_at")?,
            updated_at: row.time("updated_at")?,
            holder: row.optional("holder")?,
        })
    }
}

impl Store {
    /// Stores a pending run.
    pub async fn add_run(&self, thread: &str, options: Value, input: Value) -> Result<RunRow> {
        self.admit_run(uuid::Uuid::now_v7().to_string(), thread, options, input, Value::Null).await
    }

    /// Stores a pending run that a server answers for, unless `admission` is `null`. `id` must be a new UUID v7.
    pub async fn admit_run(
        &self,
        id: String,
        thread: &str,
        options: Value,
        input: Value,
        admission: Value,
    ) -> Result<RunRow> {
        let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default();
        let insert = sql!(
            "INSERT INTO runs (id, thread, options, input, admission, status, created_at, updated_at, holder)
             SELECT $1, id, $3, $4, $5, 'pending', $6, $6, $7 FROM threads WHERE id = $2",
            id.as_str(),
            thread,
            options.to_string(),
            input.to_string(),
            (!admission.is_null()).then(|| admission.to_string()),
            now,
            self.0.holder.id.as_str(),
        );
        if !self.write(vec![insert]).await? {
            return Err(StoreError::NoThread(thread.to_owned()));
        }
        let (thread, status, holder) = (thread.to_owned(), Status::Pending, Some(self.0.holder.id.clone()));
        Ok(RunRow {
            id,
            thread,
            options,
            input,
            admission,
            status,
            error: None,
            created_at: now,
            updated_at: now,
            holder,
        })
    }

    /// Takes over up to `most` unfinished runs of servers that have died or left, and gives the thread and id of each,
    /// the earliest first. Their old holder is fenced out, in case it was only paused.
    pub async fn adopt_runs(&self, most: u64) -> Result<Vec<(String, String)>> {
        let holders = "SELECT DISTINCT COALESCE(holder, '') AS holder FROM runs
            WHERE status IN ('pending', 'running') AND admission IS NOT NULL";
        let of_holder = "SELECT thread, id FROM runs WHERE status IN ('pending', 'running') AND admission IS NOT NULL
            AND COALESCE(holder, '') = $1 ORDER BY id LIMIT $2";
        let take = "UPDATE runs SET holder = $3 WHERE id = $1 AND COALESCE(holder, '') = $2";
        let fence =
            "UPDATE threads SET lease_holder = NULL, lease_epoch = lease_epoch + 1 WHERE id = $1 AND lease_holder = $2";
        let (own, mut adopted) = (self.0.holder.id.as_str(), Vec::new());
        for holder in self.select(sql!(holders), |row| row.text("holder")).await? {
            if holder == own || (!holder.is_empty() && self.is_live_rival(Some(&holder)).await) {
                continue;
            }
            let left = sql!(of_holder, holder.as_str(), most - adopted.len() as u64);
            let left = self.select(left, |row| Ok((row.text("thread")?, row.text("id")?))).await?;
            let claims = left.into_iter().map(async |(thread, id)| {
                let claim =
                    vec![sql!(take, id.as_str(), holder.as_str(), own), sql!(fence, thread.as_str(), holder.as_str())];
                matches!(self.write(claim).await, Ok(true)).then_some((thread, id))
            });
            adopted.extend(futures::future::join_all(claims).await.into_iter().flatten());
        }
        adopted.sort_by(|one, other| one.1.cmp(&other.1));
        Ok(adopted)
    }

    /// Whether a server has yet to finish an earlier run of the thread.
    pub async fn has_run_before(&self, thread: &str, id: &str) -> Result<bool> {
        let earlier = "SELECT id FROM runs WHERE thread = $1 AND id < $2 AND status IN ('pending', 'running')
            AND admission IS NOT NULL LIMIT 1";
        Ok(!self.select(sql!(earlier, thread, id), |_| Ok(())).await?.is_empty())
    }

    /// Whether this process answers for the run.
    pub fn is_own(&self, run: &RunRow) -> bool {
        run.holder.as_ref() == Some(&self.0.holder.id)
    }

    /// The ids of the thread's unfinished runs for which other servers answer, the earliest first.
    pub async fn runs_elsewhere(&self, thread: &str) -> Result<Vec<String>> {
        let others =
            "SELECT id FROM runs WHERE thread = $1 AND status IN ('pending', 'running') AND admission IS NOT NULL
            AND COALESCE(holder, '') <> $2 ORDER BY id";
        self.select(sql!(others, thread, self.0.holder.id.as_str()), |row| row.text("id")).await
    }

    /// Sets how a run ended, without a word in the log: for one that could not go on, or was undone. It does nothing
    /// if another process has adopted the run.
    pub async fn close_run(&self, id: &str, end: &RunEnd) -> Result<()> {
        let (status, error) = Status::of(end);
        let update = "UPDATE runs SET status = $2, error = $3, updated_at = $4 WHERE id = $1 AND holder = $5";
        self.write(vec![sql!(update, id, status.as_str(), error, Timestamp::now(), self.0.holder.id.as_str())])
            .await
            .map(drop)
    }

    pub async fn run(&self, id: &str) -> Result<Option<RunRow>> {
        Ok(self.select(sql!("SELECT * FROM runs WHERE id = $1", id), RunRow::read).await?.pop())
    }

    /// A page of the thread's runs, the latest first.
    pub async fn runs(&self, thread: &str, limit: u64, offset: u64) -> Result<Vec<RunRow>> {
        let page = "SELECT * FROM runs WHERE thread = $1 ORDER BY id DESC LIMIT $2 OFFSET $3";
        self.select(sql!(page, thread, limit, offset), RunRow::read).await
    }

    /// Ends a run that has not started, without a word in the log. Says whether it was still pending.
    pub async fn withdraw_run(&self, id: &str, end: &RunEnd) -> Result<bool> {
        let (status, error) = Status::of(end);
        let update = "UPDATE runs SET status = $2, error = $3, updated_at = $4 WHERE id = $1 AND status = 'pending'";
        self.write(vec![sql!(update, id, status.as_str(), error, Timestamp::now())]).await
    }
}
