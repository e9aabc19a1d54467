//! Working beside other servers on one database: taking over their runs, and hearing their word for ours.

use std::time::Duration;

use troika_store::{Status, StoreError};

use super::{POLL, Queue, Strategy, Ticket};
use crate::error::Result;

const ADOPTION_PERIOD: Duration = Duration::from_secs(1);

impl Queue {
    pub(super) async fn cooperate(self) {
        let adopting = async {
            loop {
                // Out of step with the other replicas, so that one does not always come first.
                tokio::time::sleep(ADOPTION_PERIOD.mul_f64(0.5 + fastrand::f64())).await;
                self.adopt().await.unwrap_or_else(|error| tracing::warn!("cannot look for abandoned runs: {error}"));
            }
        };
        let obeying = async {
            loop {
                tokio::time::sleep(POLL).await;
                self.obey().await.unwrap_or_else(|error| tracing::warn!("cannot hear other servers: {error}"));
            }
        };
        tokio::join!(adopting, obeying);
    }

    pub(super) async fn adopt(&self) -> Result<()> {
        let most = self.0.max_runs.saturating_add(self.0.harness.settings().config.server.max_queued_runs);
        let room = most.saturating_sub(self.lanes().tickets);
        for (thread, id) in self.0.harness.store().adopt_runs(room as u64).await? {
            let ticket = Ticket::new(thread, id);
            self.lanes().push(&ticket);
            self.0.tasks.spawn(self.clone().drive(ticket, None));
        }
        Ok(())
    }

    async fn obey(&self) -> Result<()> {
        let store = self.0.harness.store();
        if self.lanes().tickets == 0 {
            return Ok(());
        }
        for control in store.controls().await? {
            let was_heard = match (self.ticket(&control.thread, &control.run), &control.words) {
                // It may be an adopted run whose ticket is yet to be made.
                (None, _) if store.run(&control.run).await?.is_some_and(|run| !run.status.is_finished()) => continue,
                (None, _) => false,
                (Some(ticket), Some(words)) => ticket.steer(words).await?,
                (Some(ticket), None) => {
                    ticket.cancel(control.rollback);
                    true
                }
            };
            store.settle_control(&control, was_heard).await?;
        }
        Ok(())
    }

    /// The runs of other servers that a new run on `thread` replaces. It is refused if it can neither replace nor wait.
    pub(super) async fn rivals(&self, thread: &str, strategy: Strategy) -> Result<Vec<String>> {
        let store = self.0.harness.store();
        let row = match strategy {
            Strategy::Enqueue => return Ok(Vec::new()),
            _ => store.thread(thread).await,
        };
        let Ok(row) = row else { return Ok(Vec::new()) };
        let runs = store.runs_elsewhere(thread).await?;
        let is_busy = match runs.is_empty() {
            // A holder whose run has ended is about to let go.
            true => row.status == Some(Status::Running) && store.is_held_elsewhere(&row).await,
            false => strategy == Strategy::Reject,
        };
        if is_busy { Err(StoreError::Busy(row.id).into()) } else { Ok(runs) }
    }

    pub(super) async fn clear_elsewhere(&self, thread: &str) -> Result<()> {
        let store = self.0.harness.store();
        let runs = store.runs_elsewhere(thread).await?;
        for run in &runs {
            store.request_cancel(run, false).await?;
        }
        while !runs.is_empty() && store.is_held_elsewhere(&store.thread(thread).await?).await {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}
