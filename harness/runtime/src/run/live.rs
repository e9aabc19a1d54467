//! The unfinished runs of this process, each with the channel that tells its followers what it does.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::broadcast;
use troika_core::{Delta, Event, Record, RunEnd, Scope, Signal};

use super::draft::Draft;
use crate::latch::Latch;

/// Runs that are queued or executing here, by id. Cloning it is cheap.
#[derive(Clone, Default)]
pub(crate) struct LiveRuns(Arc<DashMap<String, Arc<LiveRun>>>);

impl LiveRuns {
    /// A follower that falls more than `backlog` updates behind catches up from the log, and misses the deltas.
    pub fn register(&self, thread: &str, id: &str, backlog: usize) -> Registration {
        let run = Arc::new(LiveRun { thread: thread.to_owned(), id: id.to_owned(), backlog, ..LiveRun::default() });
        self.0.insert(id.to_owned(), run.clone());
        Registration { runs: self.clone(), run }
    }

    pub fn get(&self, id: &str) -> Option<Arc<LiveRun>> {
        self.0.get(id).map(|run| run.clone())
    }
}

/// Keeps a run among the [`LiveRuns`] until it is retired or dropped.
pub(crate) struct Registration {
    runs: LiveRuns,
    run: Arc<LiveRun>,
}

impl Registration {
    /// Removes the run, and closes its followers' channel.
    pub fn retire(&self) {
        self.runs.0.remove_if(&self.run.id, |_, registered| Arc::ptr_eq(registered, &self.run));
        self.run.retired.set();
        self.run.publisher.lock().channel = None;
    }
}

impl Deref for Registration {
    type Target = Arc<LiveRun>;

    fn deref(&self) -> &Arc<LiveRun> {
        &self.run
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.retire();
    }
}

#[derive(Default)]
pub(crate) struct LiveRun {
    pub thread: String,
    pub id: String,
    /// Set once no run of this process is ahead of it on its thread.
    pub has_turn: Latch,
    /// Set once its request is in the log, from when it can be steered.
    pub has_begun: Latch,
    /// Set once this process has finished with it.
    pub retired: Latch,
    /// How it ended, where that is known without asking the database. The inner `None` is a hand-over.
    pub end: OnceLock<Option<RunEnd>>,
    backlog: usize,
    publisher: Mutex<Publisher>,
}

#[derive(Default)]
struct Publisher {
    /// Made for the first follower, so that a run with none pays nothing.
    channel: Option<broadcast::Sender<Broadcast>>,
    last_seq: u64,
    lead_deltas: u64,
    /// Whether the lead is in the middle of streaming a reply.
    is_in_reply: bool,
    draft: Draft,
}

pub(super) type Subscription = broadcast::Receiver<Broadcast>;

/// What the channel carries. A delta's `after` is the last record before it.
#[derive(Clone)]
pub(super) enum Broadcast {
    Record(Arc<Record>),
    /// The lead's `number`th delta. `opens` marks the first of a reply.
    LeadDelta {
        delta: Arc<Delta>,
        after: u64,
        number: u64,
        opens: bool,
    },
    SubagentDelta {
        delta: Arc<Delta>,
        after: u64,
        scope: Scope,
    },
}

impl LiveRun {
    /// `None` if the run is retired.
    pub(super) fn subscribe(&self) -> Option<Subscription> {
        let mut publisher = self.publisher.lock();
        if self.retired.is_set() {
            return None;
        }
        Some(publisher.channel.get_or_insert_with(|| broadcast::Sender::new(self.backlog)).subscribe())
    }

    pub fn draft(&self) -> Draft {
        self.publisher.lock().draft.clone()
    }

    /// Tells the followers of `signal`. It never waits for them.
    pub fn publish(&self, signal: &Signal) {
        let mut publisher = self.publisher.lock();
        publisher.draft.apply(signal);
        let after = publisher.last_seq;
        let broadcast = match signal {
            Signal::Record(record) => {
                publisher.last_seq = record.seq;
                match (&record.scope, &record.event) {
                    (Scope::Lead, Event::Reply(_)) => publisher.is_in_reply = false,
                    (Scope::Lead, Event::User(_) | Event::RunResumed { .. }) => self.has_begun.set(),
                    _ => {}
                }
                Broadcast::Record(record.clone())
            }
            Signal::Delta(Scope::Lead, delta) => {
                let opens = !publisher.is_in_reply || matches!(delta, Delta::Restart { .. });
                publisher.is_in_reply = !opens || matches!(delta, Delta::Text { .. } | Delta::Reasoning { .. });
                publisher.lead_deltas += 1;
                Broadcast::LeadDelta { delta: Arc::new(delta.clone()), after, number: publisher.lead_deltas, opens }
            }
            Signal::Delta(scope, delta) => {
                Broadcast::SubagentDelta { delta: Arc::new(delta.clone()), after, scope: scope.clone() }
            }
        };
        // Sending fails only when every follower has left, and the channel's buffer is then given back.
        publisher.channel.take_if(|channel| channel.send(broadcast).is_err());
    }
}
