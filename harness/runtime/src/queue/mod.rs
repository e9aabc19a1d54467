//! Runs that belong to a server. Each is a row before it starts, waits for its thread and for a slot, can be
//! [followed](Follower) by anyone at any time, and is carried on by the next server if this one stops.

mod draft;
mod drive;
pub(crate) mod earlier;
mod follow;
mod order;
mod replicas;
mod ticket;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use draft::Draft;
pub use earlier::{Earlier, MessageIds};
pub use follow::{Follower, News};
pub use order::{Admission, Decision, Order, Strategy};
use ticket::Ticket;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::task::TaskTracker;
use troika_core::{CancellationToken, Error};
use troika_store::{RunRow, Status, StoreError, ThreadRow};

use crate::plan::Plan;
use crate::{Harness, HarnessError};

/// How often to look at what another process is doing.
const POLL: Duration = Duration::from_millis(200);
/// How long words for a run wait for it to get going.
const START_UP: Duration = Duration::from_secs(5);

/// Why a run was not admitted. Nothing of it was stored.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the server is running and queueing all the runs that it may; try again shortly")]
    Full,
    #[error("the server is shutting down; try again shortly")]
    Closing,
    #[error(transparent)]
    Harness(#[from] HarnessError),
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::Harness(error.into())
    }
}

/// A server's runs. Cloning it is cheap.
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    harness: Harness,
    lanes: Mutex<Lanes>,
    slots: Semaphore,
    max_runs: usize,
    closing: CancellationToken,
    /// The steps under way at closing have had their time.
    grace_over: CancellationToken,
    tasks: TaskTracker,
}

/// The unfinished runs of each thread that has any. The first of a lane has the thread.
#[derive(Default)]
struct Lanes {
    by_thread: HashMap<String, VecDeque<Arc<Ticket>>>,
    tickets: usize,
}

impl Lanes {
    fn push(&mut self, ticket: &Arc<Ticket>) {
        let lane = self.by_thread.entry(ticket.thread.clone()).or_default();
        // An adopted run goes ahead of later ones, which are waiting for it.
        let place = lane.iter().position(|other| other.id > ticket.id).unwrap_or(lane.len());
        lane.insert(place, ticket.clone());
        lane[0].turn.cancel();
        self.tickets += 1;
    }

    fn remove(&mut self, ticket: &Ticket) {
        let Some(lane) = self.by_thread.get_mut(&ticket.thread) else { return };
        lane.retain(|other| !std::ptr::eq(&**other, ticket));
        self.tickets -= 1;
        match lane.front() {
            Some(next) => next.turn.cancel(),
            None => drop(self.by_thread.remove(&ticket.thread)),
        }
    }
}

impl Queue {
    /// Carries on every run that another server has left unfinished, now and from now on.
    pub async fn open(harness: Harness) -> Result<Self, HarnessError> {
        let max_runs = harness.settings().config.server.max_runs;
        let (slots, tasks) = (Semaphore::new(max_runs), TaskTracker::new());
        let (closing, grace_over) = Default::default();
        let queue =
            Self(Arc::new(Shared { harness, lanes: Mutex::default(), slots, max_runs, closing, grace_over, tasks }));
        queue.adopt().await?;
        tokio::spawn(queue.0.closing.clone().run_until_cancelled_owned(queue.clone().cooperate()));
        Ok(queue)
    }

    /// Checks and stores a run, and gives a follower that misses none of it.
    pub async fn submit(&self, order: Order) -> Result<(RunRow, Follower), Refusal> {
        let (harness, strategy) = (&self.0.harness, order.admission.strategy);
        let plan = Plan::resolve(harness, &order.thread, order.options.clone(), false).await?;
        let elsewhere = self.rivals(&order.thread, strategy).await?;
        let (ticket, replaced) = self.admit(&order.thread, strategy)?;
        let follower = Follower::from_the_start(self, &ticket);

        // On a task of its own, so that a caller who leaves now strands no ticket.
        let (queue, (stored, outcome)) = (self.clone(), oneshot::channel());
        self.0.tasks.spawn(async move {
            let row = order.store(&plan, &ticket.id).await;
            if row.is_err() {
                queue.retire(&ticket);
                return drop(stored.send(row));
            }
            replaced.iter().rev().for_each(|earlier| earlier.cancel(strategy == Strategy::Rollback));
            for run in elsewhere {
                queue.0.harness.store().request_cancel(&run, strategy == Strategy::Rollback).await.ok();
            }
            drop((replaced, stored.send(row)));
            queue.drive(ticket, Some(plan)).await;
        });
        let row = outcome.await.map_err(|error| HarnessError::from(Error::failed(error)))??;
        Ok((row, follower))
    }

    /// A place in the thread's lane, and the runs that it replaces.
    fn admit(&self, thread: &str, strategy: Strategy) -> Result<(Arc<Ticket>, Vec<Arc<Ticket>>), Refusal> {
        let mut lanes = self.lanes();
        if self.0.closing.is_cancelled() {
            return Err(Refusal::Closing);
        }
        let lane = lanes.by_thread.get(thread);
        let replaced = match (lane, strategy) {
            (Some(_), Strategy::Reject) => return Err(StoreError::Busy(thread.to_owned()).into()),
            (Some(lane), Strategy::Interrupt | Strategy::Rollback) => lane.iter().cloned().collect(),
            _ => Vec::new(),
        };
        let working = self.0.max_runs.min(lanes.by_thread.len() + usize::from(lane.is_none()));
        let waiting = (lanes.tickets + 1 - replaced.len()).saturating_sub(working);
        if waiting > self.0.harness.settings().config.server.max_queued_runs {
            return Err(Refusal::Full);
        }
        let ticket = Ticket::new(thread.to_owned(), uuid::Uuid::now_v7().to_string());
        lanes.push(&ticket);
        Ok((ticket, replaced))
    }

    /// Stops a run of any server, and with `rollback` undoes what it added to the thread. `false` if it is over, or
    /// belongs to a command.
    pub async fn cancel(&self, run: &RunRow, rollback: bool) -> Result<bool, HarnessError> {
        let store = self.0.harness.store();
        match self.ticket(&run.thread, &run.id).filter(|_| store.is_own(run)) {
            Some(ticket) => ticket.cancel(rollback),
            None => return Ok(store.request_cancel(&run.id, rollback).await?),
        }
        Ok(true)
    }

    /// Stops every server's runs on a thread, and returns once this one's are gone and the others have had a moment.
    pub async fn clear(&self, thread: &str) -> Result<(), HarnessError> {
        let lane = self.lanes().by_thread.get(thread).cloned().unwrap_or_default();
        lane.iter().rev().for_each(|ticket| ticket.cancel(false));
        for ticket in lane {
            ticket.retired.cancelled().await;
        }
        tokio::time::timeout(START_UP, self.clear_elsewhere(thread)).await.unwrap_or(Ok(()))
    }

    /// As [`RunHandle::steer`](crate::RunHandle::steer), for a run of any server. `false` also for one that is queued.
    pub async fn steer(&self, run: &RunRow, text: &str) -> Result<bool, HarnessError> {
        let harness = &self.0.harness;
        match self.ticket(&run.thread, &run.id).filter(|_| harness.store().is_own(run)) {
            Some(ticket) => ticket.steer(text).await,
            None => Ok(harness
                .store()
                .request_steer(&run.id, &harness.settings().redactor().redact(text), START_UP * 2)
                .await?),
        }
    }

    /// The run as it stands. It is running until its thread is free for the next, and one that was killed with
    /// nobody to carry it on counts as cancelled.
    pub async fn current(&self, mut run: RunRow) -> Result<RunRow, HarnessError> {
        let store = self.0.harness.store();
        if let Some(ticket) = self.ticket(&run.thread, &run.id) {
            if run.status.is_finished() && ticket.turn.is_cancelled() {
                run.status = Status::Running;
            }
        } else if !run.status.is_finished() {
            // The row is read again last, as the run may have ended a moment ago.
            let alive = !run.admission.is_null() || store.is_busy(&store.thread(&run.thread).await?).await;
            run = store.run(&run.id).await?.ok_or(StoreError::NoThread(run.thread))?;
            if !alive && !run.status.is_finished() {
                run.status = Status::Cancelled;
            }
        }
        Ok(run)
    }

    /// Whether any process is working on the thread, or this one has a run queued for it.
    pub async fn is_busy(&self, thread: &ThreadRow) -> bool {
        let queued = self.lanes().by_thread.contains_key(&thread.id);
        queued || self.0.harness.store().is_held_elsewhere(thread).await
    }

    /// Admits no more, gives the steps under way `grace` to finish, and leaves every run for the next server.
    pub async fn hand_over(&self, grace: Duration) {
        self.0.closing.cancel();
        self.0.tasks.close();
        tokio::time::timeout(grace, self.0.tasks.wait()).await.ok();
        self.0.grace_over.cancel();
        self.0.tasks.wait().await;
    }

    fn ticket(&self, thread: &str, run: &str) -> Option<Arc<Ticket>> {
        self.lanes().by_thread.get(thread)?.iter().find(|ticket| ticket.id == run).cloned()
    }

    /// The lane is left first, so that whoever hears of the end finds the thread free.
    fn retire(&self, ticket: &Ticket) {
        self.lanes().remove(ticket);
        ticket.retire();
    }

    fn lanes(&self) -> MutexGuard<'_, Lanes> {
        self.0.lanes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
