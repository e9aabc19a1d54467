//! One run's way through the queue: its turn, a slot, its thread, the work, and perhaps its undoing.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::SemaphorePermit;
use troika_core::{Error, Event, Log, Record, RunEnd, Scope, Signal, ThreadState};
use troika_store::{Lease, RunRow, Status, StoreError};

use super::{Admission, POLL, Queue, Ticket};
use crate::error::Result;
use crate::options::Input;
use crate::plan::Plan;
use crate::start::read;
use crate::{Audience, Outcome, RunHandle};

impl Queue {
    /// Sees a stored run through. `checked` is the plan with which it was admitted.
    pub(super) async fn drive(self, ticket: Arc<Ticket>, checked: Option<Plan>) {
        let mut unlogged_end = match Box::pin(self.work(&ticket, checked)).await {
            Ok(end) => end,
            Err(error) => {
                let error = self.0.harness.settings().redactor().redact(&error.to_string()).into_owned();
                Some(RunEnd::Failed { error })
            }
        };
        if ticket.wants_rollback() {
            let failed = |error| RunEnd::Failed { error: format!("stopped, but not rolled back: {error}") };
            unlogged_end = Some(self.roll_back(&ticket).await.map_or_else(failed, |()| RunEnd::Cancelled));
        }
        if let Some(end) = unlogged_end
            && let Err(error) = self.0.harness.store().close_run(&ticket.id, &end).await
        {
            tracing::error!("cannot record the end of run {}: {error}", ticket.id);
        }
        self.retire(&ticket);
    }

    /// Gives the run's end if that is not in the log.
    async fn work(&self, ticket: &Arc<Ticket>, checked: Option<Plan>) -> Result<Option<RunEnd>> {
        let harness = &self.0.harness;
        let Some((_slot, lease)) = self.wait_for_thread(ticket).await? else {
            return Ok(ticket.cancelled.is_cancelled().then_some(RunEnd::Cancelled));
        };
        // Another process may have finished, replaced or adopted it meanwhile.
        let is_due = |row: &RunRow| !row.status.is_finished() && harness.store().is_own(row);
        let Some(row) = harness.store().run(&ticket.id).await?.filter(is_due) else {
            return Ok(None);
        };
        let plan = match checked.filter(|plan| Arc::ptr_eq(&plan.settings, &harness.settings())) {
            Some(plan) => plan,
            None => Plan::resolve(harness, &row.thread, read(&row, &row.options)?, false).await?,
        };
        let input = read::<Option<Input>>(&row, &row.input)?.unwrap_or(Input::Continue(None));
        let state = self.prepare(ticket, &lease, &row).await?;
        if matches!(input, Input::Continue(_)) && state.lead.messages.is_empty() {
            return Err(Error::failed("there is no message to carry on from").into());
        }

        let hub = ticket.clone();
        let audience = Audience::watching(move |signal| hub.publish(signal));
        let handle = RunHandle::spawn(plan, lease, state, row.id, input, audience);
        ticket.handle.send_replace(Some(handle.clone()));
        let closing = async {
            self.0.closing.cancelled().await;
            handle.hand_over();
            self.0.grace_over.cancelled().await;
        };
        tokio::select! {
            biased;
            () = ticket.cancelled.cancelled() => handle.cancel(),
            _ = handle.outcome() => {}
            () = closing => handle.cancel(),
        }
        Ok(match handle.outcome().await {
            Outcome::HandedOver if ticket.cancelled.is_cancelled() => Some(RunEnd::Cancelled),
            // The run is not at fault, and goes on under whoever adopted it.
            Outcome::Failed { error } if error == Error::LeaseLost.to_string() => None,
            // Storage may be what failed.
            Outcome::Failed { error } if handle.state(|state| state.run.id != ticket.id || state.run.end.is_none()) => {
                Some(RunEnd::Failed { error })
            }
            _ => None,
        })
    }

    /// `None` if the run was cancelled, or the queue closed, first.
    async fn wait_for_thread(&self, ticket: &Ticket) -> Result<Option<(SemaphorePermit<'_>, Lease)>> {
        let mut pause = std::time::Duration::ZERO;
        loop {
            let ready = async {
                ticket.turn.cancelled().await;
                if !pause.is_zero() {
                    tokio::time::sleep(pause).await;
                }
                self.0.slots.acquire().await
            };
            let slot = tokio::select! {
                biased;
                () = ticket.cancelled.cancelled() => return Ok(None),
                () = self.0.closing.cancelled() => return Ok(None),
                slot = ready => slot.map_err(Error::failed)?,
            };
            let store = self.0.harness.store();
            if store.has_run_before(&ticket.thread, &ticket.id).await? {
                pause = POLL;
                continue;
            }
            match store.claim(&ticket.thread).await {
                Err(StoreError::Busy(_)) => pause = POLL,
                claimed => return Ok(Some((slot, claimed?))),
            }
        }
    }

    /// Rewinds and answers as the run was asked to. After a crash, doing either again changes nothing.
    async fn prepare(&self, ticket: &Ticket, lease: &Lease, row: &RunRow) -> Result<ThreadState> {
        if row.status != Status::Pending {
            return Ok(lease.state().await?);
        }
        let Admission { checkpoint, decisions, .. } = Admission::of(row);
        let mut state = match checkpoint {
            Some(to) => self.rewind(ticket, lease, to).await?,
            None => lease.state().await?,
        };
        let open = state.unanswered();
        let answers = decisions.into_iter().filter_map(|decision| {
            let asked = open.iter().find(|(scope, open)| *scope == decision.scope && open.call.id == decision.call)?;
            let fits = asked.1.question.as_ref()?.accepts(&decision.answer);
            fits.then_some((decision.scope, Event::Answered { call: decision.call, answer: decision.answer }))
        });
        append(ticket, lease, state.seq, answers).await?.iter().for_each(|record| state.apply(record));
        Ok(state)
    }

    async fn rewind(&self, ticket: &Ticket, lease: &Lease, to: u64) -> Result<ThreadState> {
        let store = self.0.harness.store();
        let last = store.thread(&ticket.thread).await?.last_seq;
        append(ticket, lease, last, (to < last).then_some((Scope::Lead, Event::Rewound { to }))).await?;
        let state = lease.state().await?;
        store.restate(&ticket.thread, &state).await?;
        Ok(state)
    }

    async fn roll_back(&self, ticket: &Ticket) -> Result<()> {
        let store = self.0.harness.store();
        let Some((first, last)) = store.run_span(&ticket.thread, &ticket.id).await? else { return Ok(()) };
        let lease = store.claim(&ticket.thread).await?;
        if store.thread(&ticket.thread).await?.last_seq != last {
            return Err(Error::failed("the thread has moved on").into());
        }
        self.rewind(ticket, &lease, first - 1).await?;
        lease.release().await;
        Ok(())
    }
}

/// Commits `events` after the record `last`, in the run's name.
async fn append(
    ticket: &Ticket,
    lease: &Lease,
    last: u64,
    events: impl IntoIterator<Item = (Scope, Event)>,
) -> Result<Vec<Arc<Record>>> {
    let at = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default();
    let number = |((scope, event), seq)| Arc::new(Record { seq, run: ticket.id.clone(), scope, at, event });
    let records: Vec<_> = events.into_iter().zip(last + 1..).map(number).collect();
    lease.append(&records).await?;
    records.iter().for_each(|record| ticket.publish(Signal::Record(record.clone())));
    Ok(records)
}
