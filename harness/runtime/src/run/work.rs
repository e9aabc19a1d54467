//! What a run's task does, from its first event to its last.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use tower::{ServiceExt, service_fn};
use troika_config::Redactor;
use troika_core::UserMessage;
use troika_core::{Answer, Context, Error, Event, Reply, Result, RunEnd, RunRequest, Scope, Service, ThreadState};

use super::import::events_before;
use super::inherit::Launch;
use super::live::LiveRun;
use super::outcome::{Outcome, Stop};
use super::settle::{settle, suspend};
use super::stored::{Input, Pending};
use crate::agent::{Lead, Plan, TaskControls, Workflows};
use crate::features::hooks::Hooks;
use crate::latch::Latch;
use crate::spec::{Decision, Earlier};

/// A run is given up after this many crashes in a row with no progress between them.
const MAX_CRASHES: u32 = 5;

/// What a run's task and its handle both need of its plan.
#[derive(Clone, Default)]
pub(super) struct Controls {
    pub handing_over: Latch,
    pub tasks: TaskControls,
    pub redactor: Redactor,
    /// A workflow has no next step at which a model would hear the user.
    pub is_steerable: bool,
    pub hooks: Option<Arc<Hooks>>,
}

impl Controls {
    pub fn of(plan: &Plan) -> Self {
        Self {
            handing_over: plan.handing_over.clone(),
            tasks: plan.tasks.clone(),
            redactor: plan.settings().redactor(),
            is_steerable: plan.options.workflow.is_none(),
            hooks: Some(plan.hooks.clone()),
        }
    }
}

/// Does the run's work, and records how it stopped.
pub(super) async fn run_to_end(
    workflows: &Workflows,
    plan: Box<Plan>,
    cx: &Context,
    pending: Pending,
    live: &LiveRun,
    launch: Launch,
) -> Stop {
    let controls = Controls::of(&plan);
    let worked = AssertUnwindSafe(work(workflows, plan, cx, pending)).catch_unwind().await;
    let worked = worked.unwrap_or_else(|_| Err(Error::failed("the run panicked; this is a bug")));
    let stop = Stop::new(worked, controls.handing_over.is_set(), &controls.redactor);
    match record_stop(cx, &stop.outcome, live.draft().text, launch).await {
        Err(error) if !matches!(stop.outcome, Outcome::Failed { .. }) => {
            Stop::new(Err(error), false, &controls.redactor)
        }
        _ => stop,
    }
}

async fn work(workflows: &Workflows, mut plan: Box<Plan>, cx: &Context, pending: Pending) -> Result<String> {
    // A cancellation is left for the loop to notice, once the user's message is safe in the log.
    let mcp = cx.cancellable(plan.list_mcp_tools()).await.unwrap_or_default();
    cx.journal.update(|state| opening_events(state, &plan, &pending)).await?;
    if cx.journal.read(|state| state.run.crashes) >= MAX_CRASHES {
        return Err(Error::failed(format!("given up: the run crashed {MAX_CRASHES} times in a row at the same step")));
    }

    let (message, earlier) = match pending.input {
        Input::Message(message) => (Some(message), None),
        Input::Conversation(earlier, message) => (Some(message), Some(earlier)),
        Input::Continue(_) => (None, None),
    };
    let request = Arc::new(Request { lead: Lead::new(*plan, mcp, workflows)?, earlier, is_logged: Latch::default() });
    let innermost = request.clone();
    let service = Service::<RunRequest>::new(service_fn(move |run_request| innermost.clone().answer(run_request)));
    let answer = request.lead.with_run_layers(service).oneshot(RunRequest::new(cx.clone(), message.clone())).await?;

    // Middleware that answered in the lead's place kept it from recording the exchange.
    request.log_message(cx, message).await?;
    cx.journal.update(|state| missing_answer(state, &answer)).await?;
    Ok(answer)
}

/// The innermost run service.
struct Request {
    lead: Lead,
    /// The conversation that a client has sent with its message.
    earlier: Option<Vec<Earlier>>,
    /// Set once the user's message is in the log.
    is_logged: Latch,
}

impl Request {
    async fn answer(self: Arc<Self>, RunRequest { cx, input, .. }: RunRequest) -> Result<String> {
        self.log_message(&cx, input).await?;
        self.lead.work(&cx).await
    }

    /// Records the user's message, once.
    async fn log_message(&self, cx: &Context, message: Option<UserMessage>) -> Result<()> {
        if let Some(mut message) = message.filter(|_| !self.is_logged.is_set()) {
            let mut events = match self.earlier.clone() {
                Some(earlier) => events_before(cx, earlier, &mut message).await?,
                None => Vec::new(),
            };
            events.push(Event::User(message));
            cx.journal.record(&cx.scope, events).await?;
        }
        self.is_logged.set();
        Ok(())
    }
}

/// The first commit of a run: that it starts or resumes, the user's answers, and the plan's warnings.
fn opening_events(state: &ThreadState, plan: &Plan, pending: &Pending) -> Vec<(Scope, Event)> {
    let mut events;
    if let Input::Continue(answer) = &pending.input {
        let crashed = state.run.end.is_none() && !state.run.handed_over;
        events = vec![(Scope::Lead, Event::RunResumed { crashed })];
        events.extend(answer_events(state, answer.as_ref(), &pending.decisions));
    } else {
        let started = Event::RunStarted { agent: plan.role().name.clone(), model: plan.model_name().to_owned() };
        events = settle(state);
        events.push((Scope::Lead, started));
    }
    events.extend(plan.warnings.iter().map(|text| (Scope::Lead, Event::Notice { text: text.clone() })));
    events
}

/// Gives each open question its own decision, or else `for_all` if that fits it.
fn answer_events(state: &ThreadState, for_all: Option<&Answer>, decisions: &[Decision]) -> Vec<(Scope, Event)> {
    let mut events = Vec::new();
    for (scope, open) in state.unanswered() {
        let decided = decisions.iter().find(|decision| decision.settles(&scope, &open));
        let fits = |answer: &&Answer| open.question.as_ref().is_some_and(|question| question.accepts(answer));
        if let Some(answer) = decided.map(|decision| &decision.answer).or(for_all.filter(fits)) {
            events.push((scope, Event::Answered { call: open.call.id.clone(), answer: answer.clone() }));
        }
    }
    events
}

/// The events that close the request with `answer`, unless the log has an answer to it.
fn missing_answer(state: &ThreadState, answer: &str) -> Vec<(Scope, Event)> {
    if state.lead.answer().is_some() {
        return Vec::new();
    }
    let mut events = settle(state);
    events.push((Scope::Lead, Event::Reply(Reply::new(answer))));
    events
}

/// Records the one final status of the run. `unfinished` is the text of a reply that the lead was still writing.
async fn record_stop(cx: &Context, outcome: &Outcome, unfinished: String, launch: Launch) -> Result<()> {
    let end = outcome.end();
    let is_cut_short = matches!(end, Some(RunEnd::Cancelled | RunEnd::Failed { .. })) && !unfinished.trim().is_empty();
    let closing = |state: &ThreadState| {
        let mut events = Vec::new();
        if is_cut_short {
            events.push((Scope::Lead, Event::ReplyStopped { text: unfinished }));
        }
        if end == Some(RunEnd::Cancelled) {
            // A server's clients expect every call of a cancelled run to have its result.
            events.extend(if launch == Launch::Queued { settle(state) } else { suspend(state) });
        }
        events.push((Scope::Lead, end.map_or(Event::HandedOver, Event::RunEnded)));
        events
    };
    cx.journal.update(closing).await?;
    Ok(())
}
