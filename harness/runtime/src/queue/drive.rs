//! One run's way through the queue: it waits for its turn, a slot and its thread, executes, and may be rolled back.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use troika_core::{Error, RunEnd, Signal};
use troika_store::{Lease, StoreError};

use super::shared::{POLL_INTERVAL, Shared};
use super::ticket::Ticket;
use crate::agent::Plan;
use crate::error::Result;
use crate::run::{Audience, Execution, Launch, Outcome, RunHandle, execute};
use crate::threads::roll_back;

const STORAGE_RETRY_DELAY: Duration = Duration::from_millis(500);

/// Sees a stored run through. `plan` is the one with which this process admitted it, if it did.
pub(super) async fn drive(queue: Arc<Shared>, ticket: Arc<Ticket>, plan: Option<Box<Plan>>) {
    let mut unlogged_end = match Box::pin(execute_in_turn(&queue, &ticket, plan)).await {
        Ok(end) => end,
        Err(error) => Some(RunEnd::Failed { error: queue.settings().redactor().redact(&error.to_string()).into() }),
    };
    let run = &ticket.run;
    if ticket.wants_rollback() {
        let followers = Arc::clone(run);
        let watcher = Arc::new(move |signal: Signal| followers.publish(&signal));
        unlogged_end = Some(match roll_back(&queue.runtime.services, &run.thread, &run.id, watcher).await {
            Ok(()) => RunEnd::Cancelled,
            Err(error) => RunEnd::Failed { error: format!("stopped, but not rolled back: {error}") },
        });
    }
    if let Some(end) = unlogged_end {
        record_end(&queue, &run.id, &end).await;
    } else if let Some(end) = ticket.handle.borrow().as_ref().and_then(logged_end) {
        // This spares each follower a query.
        run.end.get_or_init(|| Some(end));
    }
    queue.retire(&ticket);
}

/// A run that stays unfinished would block its thread, so this waits for storage that is full or failing. If the server
/// stops first, the next one adopts the run.
async fn record_end(queue: &Shared, run: &str, end: &RunEnd) {
    let mut has_warned = false;
    while let Err(error) = queue.store().close_run(run, end).await {
        if !has_warned {
            tracing::error!("cannot record the end of run {run} yet: {error}");
            has_warned = true;
        }
        if tokio::time::timeout(STORAGE_RETRY_DELAY, queue.closing.wait()).await.is_ok() {
            return;
        }
    }
}

/// Returns the run's end if that is not in the log.
async fn execute_in_turn(queue: &Shared, ticket: &Ticket, plan: Option<Box<Plan>>) -> Result<Option<RunEnd>> {
    let Some((_slot, lease)) = wait_for_thread(queue, ticket).await? else {
        return Ok(ticket.cancelled.is_set().then_some(RunEnd::Cancelled));
    };
    let row = match queue.store().run(&ticket.run.id).await? {
        Some(row) if !row.status.is_finished() && queue.store().is_own(&row) => row,
        // Another process has finished, replaced or adopted the run meanwhile.
        _ => return Ok(None),
    };
    let live = Arc::clone(&ticket.run);
    let execution = Execution { row, lease, launch: Launch::Queued, plan, live, audience: Audience::default() };
    // Boxed, so that the memory for starting is given back while the run goes on.
    let handle = Box::pin(execute(&queue.runtime, execution, |_| {})).await?;
    ticket.handle.send_replace(Some(handle.clone()));

    let hand_over = async {
        queue.closing.wait().await;
        handle.hand_over();
        queue.grace_over.wait().await;
    };
    tokio::select! {
        biased;
        () = ticket.cancelled.wait() => handle.cancel(),
        _ = handle.outcome() => {}
        () = hand_over => handle.cancel(),
    }
    Ok(unlogged_end(&handle, ticket).await)
}

async fn unlogged_end(handle: &RunHandle, ticket: &Ticket) -> Option<RunEnd> {
    if let Err(Error::LeaseLost) = handle.answer().await {
        // The run is not at fault, and goes on under the replica that adopted it.
        return None;
    }
    match handle.outcome().await {
        Outcome::HandedOver if ticket.cancelled.is_set() => Some(RunEnd::Cancelled),
        // Storage may be what failed.
        Outcome::Failed { error } if logged_end(handle).is_none() => Some(RunEnd::Failed { error }),
        _ => None,
    }
}

fn logged_end(handle: &RunHandle) -> Option<RunEnd> {
    handle.state(|state| state.run.end.clone().filter(|_| state.run.id == handle.id()))
}

/// Waits for the run's turn, a slot and the lease on its thread. `None` if it is cancelled, or the queue closes, first.
async fn wait_for_thread<'a>(queue: &'a Shared, ticket: &Ticket) -> Result<Option<(SemaphorePermit<'a>, Lease)>> {
    let run = &ticket.run;
    let mut pause = Duration::ZERO;
    loop {
        let next_slot = async {
            run.has_turn.wait().await;
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            queue.slots.acquire().await
        };
        let slot = tokio::select! {
            biased;
            () = ticket.cancelled.wait() => return Ok(None),
            () = queue.closing.wait() => return Ok(None),
            slot = next_slot => slot.map_err(Error::failed)?,
        };
        // Another process may have an earlier run or the lease. The slot is given back while this run waits for that.
        pause = POLL_INTERVAL;
        if queue.store().has_run_before(&run.thread, &run.id).await? {
            continue;
        }
        match queue.store().claim(&run.thread).await {
            Err(StoreError::Busy(_)) => {}
            claimed => return Ok(Some((slot, claimed?))),
        }
    }
}
