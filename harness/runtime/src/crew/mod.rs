//! The steps that a [`Workflow`](crate::Workflow) is made of. Each is a subagent with a name of the workflow's
//! choosing: it takes one of the run's slots, obeys its budgets, and is never done twice.

mod structured;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use troika_config::Settings;
use troika_core::{Answer, Context, Error, Event, Message, Question, Reply, Result, Scope, TaskEnd, ToolCall};
use troika_core::{ToolOutput, ToolResult, UserMessage, text};

use crate::kit::Kit;
use crate::middleware::{self, ToolFilter};
use crate::plan::Plan;
use crate::{clock, task};

/// Runs the steps of one workflow call.
pub struct Crew {
    kit: Kit,
    slots: Arc<Semaphore>,
    cx: Context,
    call: String,
    schema_refused: Arc<AtomicBool>,
}

/// One step of a workflow.
#[derive(Debug, Clone)]
pub struct Step {
    name: String,
    kind: String,
    description: String,
    vital: bool,
}

impl Step {
    /// `name` is unique in the workflow, and the same on every resume. `kind` and `description` are for the user.
    pub fn new(name: impl Into<String>, kind: &str, description: &str) -> Self {
        Self { name: name.into(), kind: kind.into(), description: text::one_line(description, 80), vital: false }
    }

    /// A step that runs even when the budget is spent, and is tried again on resume if it failed.
    pub fn vital(self) -> Self {
        Self { vital: true, ..self }
    }
}

impl Crew {
    pub(crate) fn new(plan: &Arc<Plan>, slots: Arc<Semaphore>, cx: &Context, call: &ToolCall) -> Self {
        Self { kit: Kit::new(plan), slots, cx: cx.clone(), call: call.id.clone(), schema_refused: Arc::default() }
    }

    /// The lead's context.
    pub fn cx(&self) -> &Context {
        &self.cx
    }

    pub fn settings(&self) -> &Settings {
        &self.kit.plan.settings
    }

    /// The model's window, in tokens.
    pub fn window(&self) -> u64 {
        self.kit.plan.engine.config.window()
    }

    /// Whether the user asked for this workflow, rather than the lead.
    pub fn is_whole_run(&self) -> bool {
        self.kit.plan.options.workflow.is_some()
    }

    /// The user's request, with its notes and files.
    pub fn request(&self) -> UserMessage {
        self.cx.read(|lead| match lead.request().next().map(|at| lead.messages[at].as_ref()) {
            Some(Message::User(request)) => request.clone(),
            _ => UserMessage::default(),
        })
    }

    /// The names of the tools in `group` that the role allows. `mcp` covers every server.
    pub fn tools_in(&self, group: &str) -> Vec<String> {
        let filter = ToolFilter::new(&self.kit.plan);
        let specs = self.kit.specialist("", &[group]).tools.into_iter().map(|tool| tool.spec());
        specs.filter(|spec| filter.refusal(spec).is_none()).map(|spec| spec.name.clone()).collect()
    }

    /// An agent with the role's tools in `groups` works on `prompt`. Gives its answer.
    pub async fn work(&self, step: Step, system: &str, prompt: String, groups: &[&str]) -> Result<String> {
        let agent = self.kit.specialist(system, groups);
        let child =
            self.perform(step, Event::User(UserMessage::new(prompt)), async |child| agent.drive(child).await.map(drop));
        Ok(child.await?.read(|talk| talk.answer().unwrap_or_default().to_owned()))
    }

    /// The model answers `prompt` in JSON that fits `schema`, and is asked again while `check` finds fault with it.
    pub async fn decide<T: DeserializeOwned>(
        &self,
        step: Step,
        (system, prompt): (&str, String),
        schema: Value,
        check: impl Fn(&T) -> Result<(), String> + Sync,
    ) -> Result<T> {
        let agent = structured::with_schema(self.kit.specialist(system, &[]), schema, self.schema_refused.clone());
        let opening = Event::User(UserMessage::new(prompt));
        let child = self.perform(step, opening, async |child| structured::insist(&agent, child, &check).await).await?;
        child.read(|talk| structured::parse(talk.answer().unwrap_or_default(), &check)).map_err(Error::failed)
    }

    /// Makes `calls` with no model involved, under the role's limits and approvals. Gives their results in order.
    pub async fn call(&self, step: Step, mut calls: Vec<ToolCall>) -> Result<Vec<ToolResult>> {
        let agent = self.kit.specialist("", &["web", "file:read"]);
        calls.iter_mut().zip(1..).for_each(|(call, position)| call.number(position));
        let opening = Event::Reply(Reply::calling(calls));
        let child = self.perform(step, opening, async |child| agent.finish_calls(child).await).await?;
        let result = |message: &Arc<Message>| {
            if let Message::Tool(result) = message.as_ref() { Some(result.clone()) } else { None }
        };
        Ok(child.read(|talk| talk.messages.iter().filter_map(result).collect()))
    }

    /// Whether the question called `name` would be, or has been, put to the user.
    pub fn consults(&self, name: &str) -> bool {
        self.is_whole_run() && (!self.kit.plan.options.yes || self.child(name).read(|talk| !talk.messages.is_empty()))
    }

    /// The user's answer, or `None` if the user is not to be consulted: under `--yes`, and when the lead is in charge.
    pub async fn ask(&self, name: &str, question: Question) -> Result<Option<Answer>> {
        let (child, mut call) = (self.child(name), ToolCall::new("ask_clarification", Default::default()));
        let given = child.read(|talk| talk.open.first().and_then(|open| open.answer.clone()));
        if given.is_some() || !self.is_whole_run() {
            return Ok(given);
        }
        call.number(1);
        if self.kit.plan.options.yes {
            let waiting = child.read(|talk| talk.unanswered().next().is_some());
            let skipped = if waiting { ToolOutput::text("Skipped.").into_events(&call) } else { Vec::new() };
            return child.journal.record(&child.scope, skipped).await.map(|()| None);
        }
        // The call stays open, so that its answer stays in the state for as long as the workflow lasts.
        if child.read(|talk| talk.messages.is_empty()) {
            child.record(Event::Reply(Reply::calling(vec![call.clone()]))).await?;
        }
        child.ask(&call, question).await.map(Some)
    }

    /// Records `event` unless the step called `next` has begun, so that a resume does not say old things again.
    pub async fn announce(&self, next: &str, event: Event) -> Result<()> {
        if self.child(next).read(|talk| talk.messages.is_empty()) { self.cx.record(event).await } else { Ok(()) }
    }

    /// Every call that the step called `name` made, with its result, whether or not it is still in that step's view.
    pub async fn exchanges(&self, name: &str) -> Result<Vec<(ToolCall, ToolResult)>> {
        let (scope, mut calls, mut exchanges, mut after) = (self.child(name).scope, HashMap::new(), Vec::new(), 0);
        loop {
            let page = self.cx.journal.log().read(after).await?;
            let Some(last) = page.last() else { return Ok(exchanges) };
            after = last.seq;
            for record in page.into_iter().filter(|record| record.scope == scope) {
                match record.event {
                    Event::Reply(reply) => calls.extend(reply.calls.into_iter().map(|call| (call.id.clone(), call))),
                    Event::Result(result) => exchanges.extend(calls.remove(&result.call).map(|call| (call, result))),
                    _ => {}
                }
            }
        }
    }

    fn child(&self, name: &str) -> Context {
        self.cx.child(Scope::step(&self.call, name))
    }

    /// Brings the step to its end, unless it has one, and gives its context if that end is a good one.
    async fn perform(
        &self,
        step: Step,
        opening: Event,
        work: impl AsyncFnOnce(&Context) -> Result<()>,
    ) -> Result<Context> {
        let (child, plan) = (self.child(&step.name), &self.kit.plan);
        if child.read(|talk| talk.end.as_ref().is_none_or(|end| step.vital && *end != TaskEnd::Done)) {
            let _slot = self.cx.cancellable(self.slots.acquire()).await?;
            let (is_new, is_retry) = child.read(|talk| (talk.messages.is_empty(), talk.end.is_some()));
            let timeout = plan.settings.config.subagents.for_kind(task::GENERAL).timeout;
            let limit = if is_retry { clock::worked(&child).saturating_add(timeout) } else { timeout };
            let (model, limit_seconds) = (plan.engine.config.name.clone(), limit.as_secs());
            let started =
                Event::TaskStarted { subagent: step.kind.clone(), description: step.description, model, limit_seconds };
            let end = if is_new && !step.vital && self.budget_is_spent() {
                child.record(started).await?;
                TaskEnd::Failed { error: "the run's budget was used up".into() }
            } else {
                child
                    .journal
                    .record(&child.scope, [started].into_iter().chain(is_new.then_some(opening)).collect())
                    .await?;
                crate::telemetry::subagent(&step.kind, &child, task::supervise(work(&child), &child, limit)).await?
            };
            child.record(Event::TaskEnded(end)).await?;
        }
        match child.read(|talk| talk.end.clone()) {
            Some(TaskEnd::Done) => Ok(child),
            Some(TaskEnd::Failed { error }) => Err(Error::Failed(error)),
            _ => Err(Error::failed("its time ran out")),
        }
    }

    /// A workflow stands in for the lead, so all its steps' model calls count against the lead's limit.
    fn budget_is_spent(&self) -> bool {
        let plan = &self.kit.plan;
        self.cx.journal.read(|state| {
            let steps = state.lead.steps + state.children.values().map(|child| child.steps).sum::<u64>();
            steps >= plan.max_steps()
                || middleware::is_spent(&plan.settings.config.budget, &state.run, Timestamp::now())
        })
    }
}
