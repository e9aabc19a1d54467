//! The write side of a thread: commit, then fold, then tell the watchers.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;

use crate::{Event, Record, Result, Scope, ThreadState};

/// One thread's durable, append-only log.
#[async_trait]
pub trait Log: Send + Sync {
    /// Commits all of `records` or none.
    async fn append(&self, records: &[Arc<Record>]) -> Result<()>;

    /// Commits `records` that a resume would make again, so they need reach the disk only with the next append.
    async fn append_repeatable(&self, records: &[Arc<Record>]) -> Result<()> {
        self.append(records).await
    }

    /// The next few records after `after` that no rewind has undone, in order. Empty only at the end.
    async fn read(&self, after: u64) -> Result<Vec<Record>>;
}

/// Passing news of work in progress. It is never stored, so a watcher that misses one loses nothing for good.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delta {
    Text {
        text: String,
    },
    Reasoning {
        text: String,
    },
    /// The model call starts over: drop the text and reasoning that it has sent so far.
    Restart {
        reason: String,
    },
    /// A slow step, such as a download. `total` is 0 when unknown.
    Progress {
        what: String,
        done: u64,
        total: u64,
    },
}

/// What a watcher of a run is told.
#[derive(Debug, Clone)]
pub enum Signal {
    Record(Arc<Record>),
    Delta(Scope, Delta),
}

/// Hears every [`Signal`] of a run. It is called on the run's own task, so it must return at once.
pub type Watcher = Arc<dyn Fn(Signal) + Send + Sync>;

/// Where a model sends its [`Delta`]s. The default drops them.
#[derive(Clone, Default)]
pub struct Sink(Option<Arc<dyn Fn(Delta) + Send + Sync>>);

impl Sink {
    pub fn new(send: impl Fn(Delta) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(send)))
    }

    pub fn send(&self, delta: Delta) {
        if let Some(send) = &self.0 {
            send(delta);
        }
    }
}

/// A run's hold on its thread, shared by the lead and its subagents.
pub struct Journal {
    run: String,
    log: Arc<dyn Log>,
    state: Mutex<ThreadState>,
    /// Held from numbering to folding, so that the log and the state see one order.
    turn: tokio::sync::Mutex<()>,
    watcher: Watcher,
}

impl Journal {
    /// `state` must be the fold of all that is in `log`.
    pub fn new(run: String, log: Arc<dyn Log>, state: ThreadState, watcher: Watcher) -> Self {
        Self { run, log, state: Mutex::new(state), turn: tokio::sync::Mutex::default(), watcher }
    }

    pub fn run(&self) -> &str {
        &self.run
    }

    pub fn log(&self) -> &Arc<dyn Log> {
        &self.log
    }

    pub fn read<T>(&self, look: impl FnOnce(&ThreadState) -> T) -> T {
        look(&self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Commits, in one transaction, the events that `decide` makes of the latest state. Says whether there were any.
    pub async fn update(&self, decide: impl FnOnce(&ThreadState) -> Vec<(Scope, Event)>) -> Result<bool> {
        self.commit(decide, false).await
    }

    async fn commit(
        &self,
        decide: impl FnOnce(&ThreadState) -> Vec<(Scope, Event)>,
        is_repeatable: bool,
    ) -> Result<bool> {
        let _turn = self.turn.lock().await;
        let (last, events) = self.read(|state| (state.seq, decide(state)));
        if events.is_empty() {
            return Ok(false);
        }
        let at = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default();
        let number = |((scope, event), seq)| Arc::new(Record { seq, run: self.run.clone(), scope, at, event });
        let records: Vec<_> = events.into_iter().zip(last + 1..).map(number).collect();
        if is_repeatable { self.log.append_repeatable(&records) } else { self.log.append(&records) }.await?;
        {
            let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            records.iter().for_each(|record| state.apply(record));
        }
        records.into_iter().for_each(|record| (self.watcher)(Signal::Record(record)));
        Ok(true)
    }

    /// Commits `events` in one transaction.
    pub async fn record(&self, scope: &Scope, events: Vec<Event>) -> Result<()> {
        self.record_as(scope, events, false).await
    }

    /// See [`Log::append_repeatable`].
    pub(crate) async fn record_as(&self, scope: &Scope, events: Vec<Event>, is_repeatable: bool) -> Result<()> {
        self.commit(|_| events.into_iter().map(|event| (scope.clone(), event)).collect(), is_repeatable).await.map(drop)
    }

    /// A sink that passes deltas to the watcher as coming from `scope`.
    pub fn sink(&self, scope: &Scope) -> Sink {
        let (watcher, scope) = (self.watcher.clone(), scope.clone());
        Sink::new(move |delta| watcher(Signal::Delta(scope.clone(), delta)))
    }
}
