//! The `task` tool: runs a subagent within its limits and reports how it went.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;
use troika_core::{Context, Conversation, Effect, Error, Event, Finish, Message, Result, Scope, TaskEnd, Tool};
use troika_core::{ToolCall, ToolOutput, ToolSpec, UserMessage, async_trait, text};

use crate::kit::Kit;
use crate::{clock, middleware, telemetry};

pub(crate) const NAME: &str = "task";
pub(crate) const BASH: &str = "bash";
pub(crate) const GENERAL: &str = "general-purpose";
pub(crate) const KINDS: [&str; 2] = [GENERAL, BASH];

const PARTIAL_WORK_BYTES: usize = 8_000;
const PARTIAL_ITEM_BYTES: usize = 1_500;

pub(crate) struct Task {
    kit: Kit,
    slots: Arc<Semaphore>,
    spec: Arc<ToolSpec>,
}

#[derive(Deserialize)]
struct Arguments {
    prompt: String,
    subagent_type: Option<String>,
}

impl Task {
    pub fn new(kit: Kit, slots: Arc<Semaphore>) -> Self {
        let most = kit.plan.settings.config.subagents.max_concurrent;
        let description = format!(
            "Hand one part of the work to a subagent and get its report. Calls in one turn run in parallel, {most} \
             at a time. It shares your files but sees nothing of this conversation."
        );
        let parameters = json!({
            "type": "object",
            "properties": {
                "description": {"type": "string", "description": "A few words"},
                "prompt": {"type": "string", "description": "The whole brief, with full file paths"},
                "subagent_type": {"type": "string", "enum": KINDS},
            },
            "required": ["description", "prompt", "subagent_type"],
        });
        let spec = ToolSpec::new(NAME, description, parameters).with_effect(Effect::Resumable);
        Self { kit, slots, spec: Arc::new(spec) }
    }

    /// Records the start, unless this is a new subagent and the run has had all that it may, or has no budget left.
    async fn admit(&self, child: &Context, started: Event, prompt: String) -> Result<()> {
        let config = &self.kit.plan.settings.config;
        let is_spent = child.journal.read(|state| middleware::is_spent(&config.budget, &state.run, Timestamp::now()));
        if is_spent && child.read(|talk| talk.messages.is_empty()) {
            return Err(Error::failed("the run's budget was used up before its turn came"));
        }
        let most = config.subagents.max_total_per_run;
        let admitted = child.journal.update(|state| {
            let events = match state.conversation(&child.scope).messages.is_empty() {
                true if state.run.tasks >= most => vec![],
                true => vec![started, Event::User(UserMessage::new(prompt))],
                false => vec![started],
            };
            events.into_iter().map(|event| (child.scope.clone(), event)).collect()
        });
        let refusal =
            || Error::failed(format!("this run has used all {most} of its `task` calls. Do the rest yourself"));
        admitted.await?.then_some(()).ok_or_else(refusal)
    }
}

#[async_trait]
impl Tool for Task {
    fn spec(&self) -> Arc<ToolSpec> {
        self.spec.clone()
    }

    async fn call(&self, call: &ToolCall, cx: &Context) -> Result<ToolOutput> {
        let Arguments { prompt, subagent_type } = troika_tools::arguments(call)?;
        let kind = subagent_type.unwrap_or_else(|| GENERAL.into());
        if !KINDS.contains(&kind.as_str()) {
            return Err(Error::failed(format!("`subagent_type` must be `{GENERAL}` or `{BASH}`, not `{kind}`")));
        }
        if prompt.trim().is_empty() {
            return Err(Error::failed("`prompt` is empty: it must say what the subagent is to do"));
        }
        let child = cx.child(Scope::Child(call.id.clone()));

        if child.read(|talk| talk.end.is_none()) {
            let _slot = cx.cancellable(self.slots.acquire()).await?;
            let limit = self.kit.plan.settings.config.subagents.for_kind(&kind).timeout;
            let (agent, model) = self.kit.subagent(&kind);
            let caption = call.arguments.get("description").and_then(|caption| caption.as_str());
            let description = text::one_line(caption.unwrap_or(&prompt), 80);
            // Small models put the brief in the caption, and no more than a path in the prompt.
            let misplaced = caption.filter(|caption| caption.len() > prompt.len() || prompt.starts_with('/'));
            let prompt = misplaced.map_or_else(|| prompt.clone(), |caption| format!("{caption}\n{prompt}"));
            let (subagent, limit_seconds) = (kind.clone(), limit.as_secs());
            let started = Event::TaskStarted { subagent, description, model, limit_seconds };
            match self.admit(&child, started, prompt).await {
                Err(Error::Failed(why)) => return Ok(failure(format!("Task failed. Error: {why}"))),
                admitted => admitted?,
            }
            let end = telemetry::subagent(&kind, &child, supervise(agent.drive(&child), &child, limit)).await?;
            let unanswered = child.read(middleware::stand_in_answer).map(|error| TaskEnd::Failed { error });
            child.record(Event::TaskEnded(unanswered.unwrap_or(end))).await?;
        }
        Ok(child.read(report))
    }
}

/// Lets the subagent work until it ends or its time is up. What aborts the whole run is passed on, and ends nothing.
pub(crate) async fn supervise<T>(
    work: impl Future<Output = Result<T>>,
    child: &Context,
    limit: std::time::Duration,
) -> Result<TaskEnd> {
    let mut work = std::pin::pin!(work);
    let (outcome, timed_out) = tokio::select! {
        outcome = &mut work => (outcome, false),
        () = clock::until_worked(child, limit) => {
            child.cancel.cancel();
            (work.await, true)
        }
    };
    let end = match outcome {
        Ok(_) => return Ok(TaskEnd::Done),
        Err(Error::Cancelled) if timed_out => TaskEnd::TimedOut,
        Err(error) if error.aborts_run() => return Err(error),
        Err(error) => TaskEnd::Failed { error: error.to_string() },
    };
    if let Some(sandbox) = &child.sandbox {
        sandbox.end_processes(&child.scope).await;
    }
    Ok(end)
}

/// What the lead is told of a subagent. One that has not ended counts as cancelled.
pub(crate) fn report(child: &Conversation) -> ToolOutput {
    let headline = match &child.end {
        Some(TaskEnd::Done) => {
            let limit = child.capped.as_ref().map(|limit| format!("\n\n(It was stopped early by its {limit} limit.)"));
            let answer = child.answer().unwrap_or_default();
            let cut = match child.messages.last().map(Arc::as_ref) {
                Some(Message::Assistant(reply)) if reply.finish == Finish::Length => {
                    "\n\n(This was cut off at the model's length limit.)"
                }
                Some(Message::Assistant(reply)) if reply.finish == Finish::Filtered => {
                    "\n\n(This was cut off by the provider's content filter.)"
                }
                _ => "",
            };
            return ToolOutput::text(format!("Task Succeeded. Result: {answer}{cut}{}", limit.unwrap_or_default()));
        }
        Some(TaskEnd::Failed { error }) => format!("Task failed. Error: {error}"),
        Some(TaskEnd::TimedOut) => "Task timed out. Error: its time ran out, and its processes were ended.".into(),
        Some(TaskEnd::Cancelled) | None => "Task cancelled by user.".into(),
    };
    match partial_work(child) {
        work if work.is_empty() => failure(headline),
        work => failure(format!("{headline}\n\nIts work so far (files that it wrote remain):\n{work}")),
    }
}

fn failure(text: String) -> ToolOutput {
    let mut output = ToolOutput::text(text);
    output.is_error = true;
    output
}

fn partial_work(child: &Conversation) -> String {
    let mut lines = Vec::new();
    for message in &child.messages {
        match message.as_ref() {
            Message::Assistant(reply) => {
                lines.extend(Some(reply.text.clone()).filter(|said| !said.is_empty()));
                lines.extend(reply.calls.iter().map(|call| format!("> {}", text::one_line(&call.to_string(), 200))));
            }
            Message::Tool(result) => lines.push(result.text.clone()),
            Message::User(_) => {}
        }
    }
    lines.extend(child.open.iter().filter_map(|open| Some(open.result.as_ref()?.text.clone())));
    let lines: Vec<_> = lines.iter().map(|line| text::abridge(line, PARTIAL_ITEM_BYTES)).collect();
    text::abridge(&lines.join("\n"), PARTIAL_WORK_BYTES)
}
