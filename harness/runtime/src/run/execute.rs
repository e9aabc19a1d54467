//! Execution: takes a stored run and the lease on its thread, and sets the run going on a task of its own.

use std::sync::Arc;

use parking_lot::Mutex;
use troika_core::{Error, Signal, ThreadState};
use troika_store::{Lease, RunRow};

use super::handle::{Audience, EventSource, RunHandle};
use super::inherit::{self, Launch};
use super::live::LiveRun;
use super::outcome::Outcome;
use super::runtime::Runtime;
use super::stored::{self, Pending};
use super::work;
use crate::agent::Plan;
use crate::error::Result;
use crate::spec::RunOptions;
use crate::threads::StartingPoint;

/// A stored run whose turn has come.
pub(crate) struct Execution {
    pub row: RunRow,
    pub lease: Lease,
    pub launch: Launch,
    /// The plan with which this process admitted the run, if it did. It is boxed because it is large, and each future
    /// that it passes through keeps room for it until the run ends.
    pub plan: Option<Box<Plan>>,
    /// Where the run's followers are told of it.
    pub live: Arc<LiveRun>,
    pub audience: Audience,
}

/// Starts the run. `on_stop` is called once it has stopped and its thread is free, before its handle says so.
pub(crate) async fn execute(
    runtime: &Arc<Runtime>,
    Execution { row, lease, launch, plan, live, audience }: Execution,
    on_stop: impl FnOnce(&Outcome) + Send + 'static,
) -> Result<RunHandle> {
    let pending = Pending::of(&row)?;
    let start = StartingPoint::load(runtime.store(), &lease, pending.checkpoint).await?;
    if !pending.has_message() && start.state.lead.messages.is_empty() {
        return Err(Error::failed("there is no message to carry on from").into());
    }
    let plan = final_plan(runtime, &row, &pending, &start.state, launch, plan).await?;

    // Only a direct caller reads the handle's events. The subscription comes first, so that it misses no delta.
    let subscription = if launch == Launch::Queued { None } else { live.subscribe() };
    let first_seq = start.state.seq + 1;
    let followers = live.clone();
    let watcher = Arc::new(move |signal: Signal| {
        followers.publish(&signal);
        (audience.watcher)(signal);
    });
    let lease = Arc::new(lease);
    let mut cx = start.open(&runtime.services, &lease, &row.id, watcher).await?;
    cx.mounts = plan.mounts();
    cx.image_dir = plan.thread_dir.images();
    cx.person = audience.person;

    let controls = work::Controls::of(&plan);
    let task = tokio::spawn({
        let runtime = runtime.clone();
        let cx = cx.clone();
        let live = live.clone();
        async move {
            let stop = work::run_to_end(&runtime.workflows, plan, &cx, pending, &live, launch).await;
            lease.release().await;
            on_stop(&stop.outcome);
            stop
        }
    });
    let source = EventSource { runtime: runtime.clone(), live, first_seq, subscription: Mutex::new(subscription) };
    Ok(RunHandle::running(cx, controls, source, task))
}

/// The plan that holds now. While the run was queued, the settings may have been reloaded, and the runs ahead of it may
/// have left a question or a request whose limits it must keep.
async fn final_plan(
    runtime: &Runtime,
    row: &RunRow,
    pending: &Pending,
    state: &ThreadState,
    launch: Launch,
    admitted: Option<Box<Plan>>,
) -> Result<Box<Plan>> {
    let store = runtime.store();
    let asked = stored::options(row)?;
    let options = if pending.has_message() {
        inherit::for_message(store, &row.thread, state, asked.clone(), launch).await?
    } else {
        let stopped = inherit::of_latest_request(store, &row.thread, state).await?;
        let was_overtaken = pending.after_run.as_ref().is_some_and(|run| *run != state.run.id);
        if was_overtaken || stopped.agent != asked.agent || stopped.workspace != asked.workspace {
            // The consent that it was admitted with was given for another request.
            inherit::for_continuation(RunOptions { yes: false, ..asked.clone() }, stopped, launch)?
        } else {
            asked.clone()
        }
    };
    if options != asked {
        store.set_run_options(&row.id, stored::to_json(&options)?).await?;
    } else if let Some(plan) = admitted.filter(|plan| plan.is_current()) {
        return Ok(plan);
    }
    Ok(Box::new(runtime.plan(&row.thread, options, launch.is_attended()).await?))
}
