//! What is remembered of each user, and the queue of runs to learn from. The documents are the runtime's to read.

use jiff::Timestamp;
use serde_json::Value;

use crate::sql::{Columns, Statement, sql};
use crate::{Result, Store, ThreadRow};

const PAGE: u64 = 256;

/// A user's profile and one role's facts, as of one moment. Each is `null` until it is first saved.
#[derive(Debug, Clone, Default)]
pub struct Remembered {
    pub revision: u64,
    pub profile: Value,
    pub facts: Value,
}

/// What becomes of the role's queued jobs when its memory is saved.
#[derive(Clone, Copy)]
pub enum Jobs<'a> {
    Keep,
    DropAll,
    /// The claimed job is done, and so are those behind it up to this `after`. Nothing is saved if it has gone.
    Finish(&'a Claim, u64),
}

/// The oldest run of one role in one thread that has yet to be learnt from. The later ones queue behind it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Job {
    pub thread: ThreadRow,
    pub role: String,
    /// The model that the run used.
    pub model: String,
    /// The run's events come after this one.
    pub after: u64,
    pub queued_at: Timestamp,
    pub attempts: u64,
    pub retry_at: Timestamp,
    holder: Option<String>,
}

impl Job {
    fn read(row: &Columns) -> sqlx::Result<Self> {
        Ok(Self {
            thread: ThreadRow::read(row)?,
            role: row.text("role")?,
            model: row.text("model")?,
            after: row.number("after_seq")?,
            queued_at: row.time("queued_at")?,
            attempts: row.number("attempts")?,
            retry_at: row.time("retry_at")?,
            holder: row.optional("holder")?,
        })
    }
}

/// What came of asking for a [`Job`].
pub enum Turn {
    Mine(Box<Claim>),
    /// This process is learning about the same user already.
    Soon,
    /// Another process has the job, or a run is at work in its thread.
    Taken,
}

/// The right to work on a job, until it is dropped or this process dies.
pub struct Claim {
    store: Store,
    /// `attempts` counts this one.
    pub job: Job,
}

impl Store {
    pub async fn remembered(&self, owner: &str, role: &str) -> Result<Remembered> {
        let rows = sql!("SELECT * FROM memory WHERE owner = $1 AND role IN ('', $2)", owner, role);
        let rows = self.select(rows, |row| Ok((row.text("role")?, row.number("revision")?, row.json("body")?))).await?;
        let mut found = Remembered::default();
        for (role, revision, body) in rows {
            match role.as_str() {
                "" => (found.revision, found.profile) = (revision, body),
                _ => found.facts = body,
            }
        }
        Ok(found)
    }

    /// Saves `memory`, unless the owner's has changed since its revision was read. Says whether it did.
    pub async fn remember(&self, owner: &str, role: &str, memory: &Remembered, jobs: Jobs<'_>) -> Result<bool> {
        let (thread, after) = match jobs {
            Jobs::Finish(claim, _) => (claim.job.thread.id.as_str(), claim.job.after),
            _ => ("", 0),
        };
        let profile = "INSERT INTO memory (owner, role, revision, body) SELECT $1, '', $2 + 1, $3
            WHERE $4 = '' OR EXISTS (SELECT 1 FROM memory_jobs WHERE thread = $4 AND after_seq = $5)
            ON CONFLICT (owner, role) DO UPDATE SET revision = $2 + 1, body = $3 WHERE memory.revision = $2";
        let facts = "INSERT INTO memory (owner, role, revision, body) VALUES ($1, $2, 0, $3)
            ON CONFLICT (owner, role) DO UPDATE SET body = $3";
        let all = "DELETE FROM memory_jobs WHERE role = $2 AND thread IN (SELECT id FROM threads WHERE owner = $1)";
        let mut statements = vec![
            sql!(profile, owner, memory.revision, memory.profile.to_string(), thread, after),
            sql!(facts, owner, role, memory.facts.to_string()),
        ];
        statements.extend(match jobs {
            Jobs::Keep => None,
            Jobs::DropAll => Some(sql!(all, owner, role)),
            Jobs::Finish(claim, last) => Some(claim.finishing(last)),
        });
        self.write(statements).await
    }

    /// Queues the run whose events come after `after`, unless it is queued already.
    pub async fn queue_job(&self, thread: &str, after: u64, role: &str, model: &str) -> Result<()> {
        // Reading first also keeps a damaged table from failing the other writes of a shared commit.
        let queued = sql!("SELECT role FROM memory_jobs WHERE thread = $1 AND after_seq = $2", thread, after);
        if self.select(queued, |row| row.text("role")).await?.is_empty() {
            let insert =
                "INSERT INTO memory_jobs (thread, after_seq, role, model, queued_at) VALUES ($1, $2, $3, $4, $5)";
            self.write(vec![sql!(insert, thread, after, role, model, Timestamp::now())]).await?;
        }
        Ok(())
    }

    /// The next few jobs after `last`, oldest first. Empty only at the end.
    pub async fn jobs(&self, last: Option<&Job>) -> Result<Vec<Job>> {
        let page = "SELECT * FROM memory_jobs job JOIN threads ON id = thread
            WHERE (queued_at, thread, after_seq) > ($1, $2, $3)
            AND after_seq = (SELECT MIN(after_seq) FROM memory_jobs WHERE thread = job.thread AND role = job.role)
            ORDER BY queued_at, thread, after_seq LIMIT $4";
        let (at, thread, after) =
            last.map_or((Timestamp::MIN, "", 0), |job| (job.queued_at, job.thread.id.as_str(), job.after));
        self.select(sql!(page, at, thread, after, PAGE), Job::read).await
    }

    /// Takes the job, unless a live process has it.
    pub async fn claim_job(&self, job: &Job) -> Result<Turn> {
        let holder = &self.0.holder;
        if self.is_busy(&job.thread).await || self.is_live_rival(job.holder.as_deref()).await {
            return Ok(Turn::Taken);
        }
        if !holder.threads().insert(learning(job)) {
            return Ok(Turn::Soon);
        }
        let claim = Claim { store: self.clone(), job: Job { attempts: job.attempts + 1, ..job.clone() } };
        let take = "UPDATE memory_jobs SET holder = $4, attempts = $3
            WHERE thread = $1 AND after_seq = $2 AND attempts = $3 - 1";
        Ok(if self.write(vec![claim.fenced(take)]).await? { Turn::Mine(claim.into()) } else { Turn::Taken })
    }
}

/// Stands among the threads that this process holds, where no thread's id can clash with it.
fn learning(job: &Job) -> String {
    format!("memory of {}", job.thread.owner)
}

impl Claim {
    /// The `after` and model of this job and the next few behind it. Empty if it has been deleted meanwhile.
    pub async fn runs(&self) -> Result<Vec<(u64, String)>> {
        let Job { thread, role, .. } = &self.job;
        // A run that has begun since the job was listed may not be over.
        let runs = "SELECT * FROM memory_jobs WHERE thread = $1 AND role = $2 AND after_seq <= $3
            ORDER BY after_seq LIMIT $4";
        let runs = sql!(runs, thread.id.as_str(), role.as_str(), thread.last_seq, PAGE);
        let runs = self.store.select(runs, |row| Ok((row.number("after_seq")?, row.text("model")?))).await?;
        Ok(if runs.first().is_some_and(|(after, _)| *after == self.job.after) { runs } else { Vec::new() })
    }

    /// Takes this job off the queue with nothing learnt, and those behind it up to `last`.
    pub async fn discard(&self, last: u64) -> Result<()> {
        self.store.write(vec![self.finishing(last)]).await.map(drop)
    }

    /// Leaves the job for another attempt.
    pub async fn postpone(&self, until: Timestamp) -> Result<()> {
        let mut postpone = self.fenced(
            "UPDATE memory_jobs SET holder = NULL, retry_at = $5
             WHERE thread = $1 AND after_seq = $2 AND attempts = $3 AND holder = $4",
        );
        postpone.parameters.push(until.into());
        self.store.write(vec![postpone]).await.map(drop)
    }

    fn finishing(&self, last: u64) -> Statement {
        let delete = "DELETE FROM memory_jobs WHERE thread = $1 AND role = $2 AND after_seq <= $3";
        sql!(delete, self.job.thread.id.as_str(), self.job.role.as_str(), last)
    }

    fn fenced(&self, text: &'static str) -> Statement {
        sql!(text, self.job.thread.id.as_str(), self.job.after, self.job.attempts, self.store.0.holder.id.as_str())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.store.0.holder.threads().remove(&learning(&self.job));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let free = "UPDATE memory_jobs SET holder = NULL
                WHERE thread = $1 AND after_seq = $2 AND attempts = $3 AND holder = $4";
            let (store, free) = (self.store.clone(), self.fenced(free));
            runtime.spawn(async move { store.write(vec![free]).await });
        }
    }
}
