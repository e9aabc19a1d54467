//! Works off the queue of runs to learn from. A job leaves it in the same commit that saves what was learnt.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use troika_config::{Settings, Tuning};
use troika_core::{Error, Fault};
use troika_store::memory::{Claim, Job, Jobs, Turn};

use super::lesson::{self, Lesson};
use super::transcript::Transcript;
use crate::engine::Engine;
use crate::error::Result;
use crate::{Harness, HarnessError};

const MOST_ATTEMPTS: u64 = 8;
/// A model that answers in the wrong form tends to do so again.
const MOST_UNREADABLE: u64 = 3;
const FIRST_RETRY: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_TROUBLE: Duration = Duration::from_secs(60);
/// A thread that never goes quiet is learnt from after this many debounce periods.
const LONGEST_WAIT: u32 = 10;
const USERS_AT_ONCE: usize = 4;
const TRANSCRIPT_BYTES: u64 = 32_000;
const KNOWN_TOKENS: u64 = 4_000;

/// What came of one look at a job.
enum Step {
    Done,
    /// This process is busy with the same user.
    Soon,
    /// Not for this round: it failed, or someone else has it.
    Left,
    /// Its model is down, and the other jobs would fare no better.
    Outage,
}

impl Harness {
    /// Learns from every queued run now, for at most `limit`. What is left stays queued. It cannot fail, but gives
    /// warnings for the user.
    pub async fn learn_pending(&self, limit: Duration) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Ok(Err(error)) = tokio::time::timeout(limit, self.learn(|_| true, &mut warnings)).await {
            warnings.push(format!("memory was not updated: {error}"));
        }
        warnings
    }

    /// Learns from queued runs as their threads go quiet. It never returns, and may be dropped at any moment.
    pub async fn learn_in_background(&self) {
        loop {
            let (now, quiet) = (Timestamp::now(), Duration::from_secs(self.settings().config.memory.debounce_seconds));
            let past = |time: Timestamp, wait: Duration| time.checked_add(wait).is_ok_and(|due| due <= now);
            let due = |job: &Job| {
                let overdue = past(job.queued_at, quiet.saturating_mul(LONGEST_WAIT));
                job.retry_at <= now && (past(job.thread.updated_at, quiet) || overdue)
            };
            let mut warnings = Vec::new();
            let round = self.learn(due, &mut warnings).await;
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            if let Err(error) = round {
                tracing::warn!("memory was not updated: {error}");
                tokio::time::sleep(PAUSE_AFTER_TROUBLE).await;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Gives each job that is `due` one attempt, the oldest of each user's first.
    async fn learn(&self, due: impl Fn(&Job) -> bool, warnings: &mut Vec<String>) -> Result<()> {
        let (mut left, mut down) = (HashSet::new(), HashSet::new());
        loop {
            let settings = self.settings();
            if !settings.config.memory.enabled {
                return Ok(());
            }
            let wanted = |job: &Job| due(job) && !left.contains(&name(job)) && !down.contains(&job.model);
            let jobs = self.next_jobs(wanted).await?;
            if jobs.is_empty() {
                return Ok(());
            }
            let attempts: Vec<_> = jobs.iter().map(|job| self.attempt(job, &settings)).collect();
            let steps: Vec<_> = futures::stream::iter(attempts).buffered(USERS_AT_ONCE).collect().await;
            for (job, step) in jobs.iter().zip(steps) {
                let (step, warning) = step?;
                warnings.extend(warning);
                match step {
                    Step::Done => {}
                    Step::Soon => tokio::time::sleep(POLL / 10).await,
                    Step::Left => drop(left.insert(name(job))),
                    Step::Outage => drop(down.insert(job.model.clone())),
                }
            }
        }
    }

    /// One job for each user, from the first page of the queue that has any.
    async fn next_jobs(&self, wanted: impl Fn(&Job) -> bool) -> Result<Vec<Job>> {
        let mut last = None;
        loop {
            let (page, mut owners) = (self.store().jobs(last.as_ref()).await?, HashSet::new());
            last = page.last().cloned();
            let mut ready = Vec::new();
            for job in page {
                if wanted(&job) && !self.store().is_busy(&job.thread).await && owners.insert(job.thread.owner.clone()) {
                    ready.push(job);
                }
            }
            if !ready.is_empty() || last.is_none() {
                return Ok(ready);
            }
        }
    }

    /// What came of it, and a warning if it failed.
    async fn attempt(&self, job: &Job, settings: &Settings) -> Result<(Step, Option<String>)> {
        let claim = match self.store().claim_job(job).await? {
            Turn::Mine(claim) => claim,
            Turn::Soon => return Ok((Step::Soon, None)),
            Turn::Taken => return Ok((Step::Left, None)),
        };
        let attempts = claim.job.attempts;
        let (trouble, most, step) = match attempts {
            ..=MOST_ATTEMPTS => match self.extract(&claim, settings).await {
                Ok(true) => return Ok((Step::Done, None)),
                Ok(false) => ("the model's reply held no JSON".to_owned(), MOST_UNREADABLE, Step::Left),
                Err(error) => {
                    (error.to_string(), MOST_ATTEMPTS, if is_outage(&error) { Step::Outage } else { Step::Left })
                }
            },
            _ => ("every attempt was interrupted".to_owned(), MOST_ATTEMPTS, Step::Done),
        };
        let (thread, trouble) = (&job.thread.id, settings.redactor().redact(&trouble).into_owned());
        let warning = if attempts < most {
            let wait = FIRST_RETRY * 3u32.pow(job.attempts as u32);
            claim.postpone(Timestamp::now().checked_add(wait).unwrap_or_default()).await?;
            format!("memory will learn from thread {thread} later: {trouble}")
        } else {
            claim.discard(job.after).await?;
            format!("memory has given up on a run of thread {thread}: {trouble}")
        };
        Ok((step, Some(warning)))
    }

    /// Says whether the model's reply could be read.
    async fn extract(&self, claim: &Claim, settings: &Settings) -> Result<bool> {
        let (job, config, redactor) = (&claim.job, &settings.config.memory, settings.redactor());
        let tuning = Tuning { thinking_enabled: Some(false), ..Tuning::default() };
        let is_usable = |name: &&str| settings.model(Some(name)).is_ok_and(|(_, warning)| warning.is_none());
        let name = config.model_name.as_deref().filter(is_usable).unwrap_or(&job.model);
        let engine = Engine::connect(self, settings, Some(name), &tuning, &mut Vec::new())?;

        // No byte is dearer than half a token, so the transcript and the memory take a quarter of the window each.
        let window = engine.config.window();
        let transcript = Transcript::read(self.store(), claim, TRANSCRIPT_BYTES.min(window / 2) as usize).await?;
        if transcript.said.is_empty() {
            claim.discard(transcript.last).await?;
            return Ok(true);
        }
        let memory = self.memory(&job.thread.owner, &job.role);
        let shown = memory.load().await?;
        let ask = move || (lesson::question(&shown, &transcript, KNOWN_TOKENS.min(window / 4)), shown, transcript);
        let (question, shown, transcript) = tokio::task::spawn_blocking(ask).await.map_err(Error::failed)?;
        let reply = engine.ask(lesson::INSTRUCTIONS, redactor.redact(&question).into_owned()).await;
        let reply = reply.map_err(Error::from)?;
        let Some(lesson) = Lesson::read(&reply.text, &job.thread.id, config, &redactor) else { return Ok(false) };
        let save = memory.change(Jobs::Finish(claim, transcript.last), |state| {
            lesson.apply(state, &shown, &transcript, config);
            Ok(true)
        });
        save.await
    }
}

fn name(job: &Job) -> (String, u64) {
    (job.thread.id.clone(), job.after)
}

fn is_outage(error: &HarnessError) -> bool {
    matches!(error, HarnessError::Failed(Error::Model(error)) if !matches!(error.fault, Fault::Rejected | Fault::Overflow))
}
