//! One unfinished run in memory: its place in a lane, its controls, and the channel to its followers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{broadcast, watch};
use troika_core::{CancellationToken, Delta, Event, Record, Scope, Signal};

use super::{Draft, START_UP};
use crate::{HarnessError, RunHandle};

/// A follower that falls further behind than this catches up from the log.
const BACKLOG: usize = 256;

pub(super) struct Ticket {
    pub thread: String,
    pub id: String,
    /// Fires when it is first in its lane.
    pub turn: CancellationToken,
    pub cancelled: CancellationToken,
    pub retired: CancellationToken,
    rollback: AtomicBool,
    pub handle: watch::Sender<Option<RunHandle>>,
    /// Fires once the request is in the log.
    begun: CancellationToken,
    hub: Mutex<Hub>,
}

#[derive(Default)]
struct Hub {
    /// Made for the first follower, so that a run with none pays nothing.
    channel: Option<broadcast::Sender<Live>>,
    last_seq: u64,
    deltas: u64,
    in_reply: bool,
    draft: Draft,
}

#[derive(Clone)]
pub(super) enum Live {
    Record(Arc<Record>),
    /// The run's `number`th delta of the lead, sent after the record `after`. `opens` marks the first of a reply.
    Delta {
        delta: Arc<Delta>,
        number: u64,
        after: u64,
        opens: bool,
    },
}

impl Ticket {
    pub fn new(thread: String, id: String) -> Arc<Self> {
        let (turn, cancelled, retired, begun, rollback, handle, hub) = Default::default();
        Arc::new(Self { thread, id, turn, cancelled, retired, rollback, handle, begun, hub })
    }

    pub fn cancel(&self, rollback: bool) {
        self.rollback.fetch_or(rollback, Ordering::SeqCst);
        self.cancelled.cancel();
    }

    pub fn wants_rollback(&self) -> bool {
        self.rollback.load(Ordering::SeqCst)
    }

    /// Waits a little for a run that is just starting.
    pub async fn steer(&self, text: &str) -> Result<bool, HarnessError> {
        if !self.turn.is_cancelled() {
            return Ok(false);
        }
        match tokio::time::timeout(START_UP, self.retired.run_until_cancelled(self.under_way())).await {
            Ok(Some(Some(handle))) => Ok(handle.steer(text).await?),
            _ => Ok(false),
        }
    }

    pub fn draft(&self) -> Draft {
        self.hub().draft.clone()
    }

    async fn under_way(&self) -> Option<RunHandle> {
        self.begun.cancelled().await;
        self.handle.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }

    /// The channel closes when the ticket retires.
    pub fn subscribe(&self) -> Option<broadcast::Receiver<Live>> {
        let mut hub = self.hub();
        (!self.retired.is_cancelled())
            .then(|| hub.channel.get_or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe())
    }

    pub fn publish(&self, signal: Signal) {
        let mut hub = self.hub();
        hub.draft.hear(&signal);
        let live = match signal {
            Signal::Record(record) => {
                hub.last_seq = record.seq;
                match (&record.scope, &record.event) {
                    (Scope::Lead, Event::Reply(_)) => hub.in_reply = false,
                    (Scope::Lead, Event::User(_) | Event::RunResumed { .. }) => self.begun.cancel(),
                    _ => {}
                }
                Live::Record(record)
            }
            Signal::Delta(Scope::Lead, delta) => {
                let writes = matches!(delta, Delta::Text { .. } | Delta::Reasoning { .. });
                let opens = !hub.in_reply || matches!(delta, Delta::Restart { .. });
                (hub.in_reply, hub.deltas) = (writes || !opens, hub.deltas + 1);
                Live::Delta { delta: Arc::new(delta), number: hub.deltas, after: hub.last_seq, opens }
            }
            Signal::Delta(..) => return,
        };
        hub.channel.as_ref().map(|channel| channel.send(live));
    }

    pub fn retire(&self) {
        // The handle's watcher holds this ticket.
        self.handle.send_replace(None);
        self.retired.cancel();
        self.hub().channel = None;
    }

    fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
