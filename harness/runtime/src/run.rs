//! A run from its first event to its last, and the handle by which a caller steers it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tower::ServiceExt;
use troika_config::Redactor;
use troika_core::{Answer, CancellationToken, Context, Error, Event, Journal, Reply, Result, RunEnd, RunRequest};
use troika_core::{Scope, ThreadState};
use troika_store::Lease;

use crate::kit::Kit;
use crate::options::Input;
use crate::plan::Plan;
use crate::settle::settle;
use crate::{Audience, middleware};

/// Crashes in a row, with no progress between them, after which a run is given up.
const MOST_CRASHES: u32 = 4;

/// How a run came to stop.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    Done {
        answer: String,
    },
    /// For the answers to [`ThreadState::unanswered`].
    Waiting,
    Cancelled,
    /// Left unfinished on purpose, for a resume.
    HandedOver,
    /// It can be resumed once the cause is mended.
    Failed {
        error: String,
    },
}

/// A run that has started. Cloning it is cheap, and dropping it stops nothing.
#[derive(Clone)]
pub struct RunHandle {
    cx: Context,
    draining: CancellationToken,
    redactor: Redactor,
    /// A workflow has no next step at which a model would hear the user.
    steerable: bool,
    outcome: Shared<BoxFuture<'static, Outcome>>,
}

impl RunHandle {
    pub(crate) fn spawn(
        mut plan: Plan,
        lease: Lease,
        state: ThreadState,
        id: String,
        input: Input,
        audience: Audience,
    ) -> Self {
        let lease = Arc::new(lease);
        let cx = context(&lease, state, id, audience);
        let (draining, redactor, run_cx) = (plan.draining.clone(), plan.settings.redactor(), cx.clone());
        let steerable = plan.options.workflow.is_none();
        let task = tokio::spawn(async move {
            run_cx.cancellable(plan.list_mcp_tools(&run_cx.thread)).await.ok();
            let plan = Arc::new(plan);
            let worked = AssertUnwindSafe(work(&plan, &run_cx, input)).catch_unwind().await;
            let worked = worked.unwrap_or_else(|_| Err(Error::failed("the run panicked; this is a bug")));
            let outcome = conclude(&plan, &run_cx, worked).await;
            lease.release().await;
            outcome
        });
        let outcome = task.map(|joined| joined.unwrap_or_else(|error| Outcome::Failed { error: error.to_string() }));
        Self { cx, draining, redactor, steerable, outcome: outcome.boxed().shared() }
    }

    /// The handle of a run that was done already.
    pub(crate) async fn finished(lease: Lease, state: ThreadState, audience: Audience) -> Self {
        lease.release().await;
        let (id, answer) = (state.run.id.clone(), state.lead.answer().unwrap_or_default().to_owned());
        let outcome = std::future::ready(Outcome::Done { answer }).boxed().shared();
        let cx = context(&Arc::new(lease), state, id, audience);
        Self { cx, draining: CancellationToken::new(), redactor: Redactor::default(), steerable: false, outcome }
    }

    pub fn id(&self) -> &str {
        self.cx.journal.run()
    }

    pub fn thread(&self) -> &str {
        &self.cx.thread
    }

    /// Looks at the thread's state, during the run or after it.
    pub fn state<T>(&self, look: impl FnOnce(&ThreadState) -> T) -> T {
        self.cx.journal.read(look)
    }

    /// Waits until the run has stopped, its processes are gone and its thread is free.
    pub async fn outcome(&self) -> Outcome {
        self.outcome.clone().await
    }

    /// Gives the lead `text` at its next step. `false` means that it is too late: send it as a new request.
    pub async fn steer(&self, text: &str) -> Result<bool> {
        if !self.steerable {
            return Ok(false);
        }
        let steered = Event::Steered { text: self.redactor.redact(text).into_owned() };
        let under_way =
            |state: &ThreadState| state.run.id == self.id() && state.run.end.is_none() && state.lead.answer().is_none();
        let steer = self.cx.journal.update(|state| Vec::from_iter(under_way(state).then_some((Scope::Lead, steered))));
        steer.await.or_else(|error| if matches!(error, Error::LeaseLost) { Ok(false) } else { Err(error) })
    }

    /// Stops the run now, and ends its processes.
    pub fn cancel(&self) {
        self.cx.cancel.cancel();
    }

    /// Stops the run at its next step and leaves it for a resume. A [`cancel`](Self::cancel) after this cuts the
    /// present step short, and still leaves the run.
    pub fn hand_over(&self) {
        if !self.cx.cancel.is_cancelled() {
            self.draining.cancel();
        }
    }
}

fn context(lease: &Arc<Lease>, state: ThreadState, id: String, audience: Audience) -> Context {
    let mut cx = Context::new(lease.thread(), Arc::new(Journal::new(id, lease.clone(), state, audience.watcher)));
    cx.person = audience.person;
    cx
}

async fn work(plan: &Arc<Plan>, cx: &Context, mut input: Input) -> Result<String> {
    let notices = plan.warnings.iter().map(|text| (Scope::Lead, Event::Notice { text: text.clone() }));
    let earlier = if let Input::Conversation(earlier, _) = &mut input { Some(std::mem::take(earlier)) } else { None };
    let message = match input {
        Input::Message(message) | Input::Conversation(_, message) => {
            let started = Event::RunStarted { agent: plan.role.name.clone(), model: plan.engine.config.name.clone() };
            let opening =
                |state: &_| settle(state).into_iter().chain([(Scope::Lead, started)]).chain(notices).collect();
            cx.journal.update(opening).await?;
            Some(message)
        }
        Input::Continue(answer) => {
            cx.journal.update(|state| resumption(state, answer).into_iter().chain(notices).collect()).await?;
            None
        }
    };
    if cx.journal.read(|state| state.run.crashes) > MOST_CRASHES {
        let count = MOST_CRASHES + 1;
        return Err(Error::failed(format!("given up: the run crashed {count} times in a row at the same step")));
    }

    let request = RunRequest::new(cx.clone(), message.clone());
    let answer = middleware::run_service(plan, Kit::new(plan).lead(), earlier).oneshot(request).await?;
    // Middleware that answered early kept the loop from recording anything.
    if cx.read(|lead| lead.steps == 0) {
        let exchange = message.map(Event::User).into_iter().chain([Event::Reply(Reply::new(&answer))]);
        cx.journal
            .update(|state| settle(state).into_iter().chain(exchange.map(|e| (Scope::Lead, e))).collect())
            .await?;
    }
    Ok(answer)
}

fn resumption(state: &ThreadState, answer: Option<Answer>) -> Vec<(Scope, Event)> {
    let crashed = state.run.end.is_none() && !state.run.handed_over;
    let answers = state.unanswered().into_iter().filter_map(|(scope, open)| {
        let answer = answer.clone().filter(|answer| open.question.is_some_and(|question| question.accepts(answer)))?;
        Some((scope, Event::Answered { call: open.call.id, answer }))
    });
    std::iter::once((Scope::Lead, Event::RunResumed { crashed })).chain(answers).collect()
}

/// Records the one final status of the run.
async fn conclude(plan: &Plan, cx: &Context, worked: Result<String>) -> Outcome {
    let failed = |error: Error| plan.settings.redactor().redact(&error.to_string()).into_owned();
    let (event, outcome) = match worked {
        Ok(answer) => (Event::RunEnded(RunEnd::Done), Outcome::Done { answer }),
        Err(Error::Waiting) => (Event::RunEnded(RunEnd::Waiting), Outcome::Waiting),
        Err(Error::Cancelled) if plan.draining.is_cancelled() => (Event::HandedOver, Outcome::HandedOver),
        Err(Error::Cancelled) => (Event::RunEnded(RunEnd::Cancelled), Outcome::Cancelled),
        Err(error) => {
            let error = failed(error);
            (Event::RunEnded(RunEnd::Failed { error: error.clone() }), Outcome::Failed { error })
        }
    };
    let closing = |state: &ThreadState| {
        let settled = if outcome == Outcome::Cancelled { settle(state) } else { Vec::new() };
        settled.into_iter().chain([(Scope::Lead, event)]).collect()
    };
    match cx.journal.update(closing).await {
        Err(error) if !matches!(outcome, Outcome::Failed { .. }) => Outcome::Failed { error: failed(error) },
        _ => outcome,
    }
}
