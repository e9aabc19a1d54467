//! Starting, finding and accounting for a user's runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use troika_config::Role;
use troika_core::{Answer, Event, Question, Record, Scope, Usage};
use troika_runtime::{Answers, Events, Intervention, RunInfo, RunInput, RunSpec, ThreadInfo, check_thread_id};

use super::threads::resolve_checkpoint;
use super::uploads::with_attachments;
use super::{UserSession, blocking};
use crate::error::{Result, conflict, invalid, not_found};
use crate::wire::interrupt;
use crate::wire::run::{RunResponse, RunStatus};
use crate::wire::run_request::{Choices, IfNotExists, Notes, RunBody};
use crate::wire::view::{ThreadView, Values, checkpoint_id};

const PAGE_ROWS: u64 = 200;
/// How many of a thread's latest runs are searched for a `request_id`.
const REMEMBERED_REQUESTS: u64 = 20;
const ALREADY_ENDED: &str = "That has ended already.";

impl UserSession {
    /// Translates a request into a [`RunSpec`], and queues it. Without `thread`, the run has the one that its config
    /// names, or a new one.
    pub async fn start_run(&self, thread: Option<String>, mut body: RunBody) -> Result<(RunInfo, Events)> {
        body.check()?;
        let choices = body.choices()?;
        let notes = body.notes(&choices)?;
        let may_create = thread.is_none() || body.if_not_exists == IfNotExists::Create;
        let thread = thread.or(choices.thread_id.clone()).unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let existing = if may_create { self.thread_if_any(&thread).await? } else { Some(self.thread(&thread).await?) };

        if let Some(run) = self.repeated_run(existing.as_ref(), &notes).await? {
            let events = self.app.queue.events(&run);
            return Ok((run, events));
        }

        let method = body.assistant_id.as_deref().and_then(|name| self.research_method(name));
        let agent = self.named_role(&choices, body.assistant_id.as_deref().filter(|_| method.is_none())).await?;
        let given = [&body.checkpoint_id, &body.checkpoint, &choices.checkpoint_id].map(checkpoint_id);
        let checkpoint = given.into_iter().find_map(Result::transpose).transpose()?;
        let until = match &existing {
            Some(existing) => resolve_checkpoint(existing, checkpoint)?,
            None if checkpoint.is_some() => return Err(not_found("thread", &thread)),
            None => 0,
        };

        let resume = &body.command.resume;
        let mut spec = match std::mem::take(&mut body.input).read()? {
            Some(_) if !resume.is_null() => return Err(invalid("give `input` or `command.resume`, not both")),
            Some(mut input) => {
                input.message.files = self.attachments(existing.as_ref(), input.files).await?;
                if !input.images.is_empty() {
                    let (row, _) = self.create_thread(Some(thread.clone()), Default::default()).await?;
                    input.message.files.extend(self.upload_images(&row, input.images).await?);
                }
                let is_plain = method.is_none() && checkpoint.is_none() && input.earlier.is_empty();
                let message = if is_plain && self.waits_on_proposal(existing.as_ref()).await? {
                    let text = with_attachments(&input.message.text, &input.message.files);
                    RunInput::Continue(Answers::All(Answer::Text { text }))
                } else {
                    RunInput::Message { message: input.message, earlier: input.earlier, attach: Vec::new() }
                };
                let mut spec = RunSpec::new(thread, message);
                spec.options.agent = agent;
                spec.options.workflow = method.map(|method| choices.inquiry(method).call());
                spec.options.yes = method.is_some() && choices.auto_accepted_plan == Some(true);
                spec
            }
            None if !resume.is_null() => {
                let decisions = interrupt::decide(&self.threads().state(&thread, until).await?, resume)?;
                RunSpec::new(thread, RunInput::Continue(Answers::Each(decisions)))
            }
            None if until == 0 => return Err(invalid("there is nothing to run: give `input.messages`")),
            None => RunSpec::new(thread, RunInput::Continue(Answers::None)),
        };
        body.tune(&choices, &mut spec);
        spec.options.no_install = !self.admin;
        spec.owner = Some(self.user.clone());
        spec.on_busy = body.multitask_strategy;
        spec.checkpoint = checkpoint;
        spec.notes = json!(notes);
        Ok(self.app.queue.submit(spec).await?)
    }

    /// The run that an earlier copy of this request started, if there is one.
    async fn repeated_run(&self, thread: Option<&ThreadInfo>, notes: &Notes) -> Result<Option<RunInfo>> {
        let Some(thread) = thread.filter(|_| notes.request_id.is_some()) else { return Ok(None) };
        let latest = self.app.harness.runs().list(&thread.id, REMEMBERED_REQUESTS, 0).await?;
        Ok(latest.into_iter().find(|run| Notes::of(run).request_id == notes.request_id))
    }

    /// Whether a plan waits for the user, so that a message is meant as a change to it.
    async fn waits_on_proposal(&self, thread: Option<&ThreadInfo>) -> Result<bool> {
        let is_waiting = |thread: &&ThreadInfo| thread.status == Some(troika_runtime::RunStatus::Waiting);
        let Some(thread) = thread.filter(is_waiting) else { return Ok(false) };
        let open = self.threads().state(&thread.id, thread.last_seq).await?.unanswered();
        Ok(open.iter().any(|(_, open)| matches!(open.question, Some(Question::Proposal { .. }))))
    }

    /// The user's own thread, or `None` if the id is free.
    async fn thread_if_any(&self, id: &str) -> Result<Option<ThreadInfo>> {
        check_thread_id(id)?;
        match self.threads().find(id).await? {
            Some(thread) if thread.owner != self.user => Err(not_found("thread", id)),
            found => Ok(found),
        }
    }

    /// The role that the request names. Clients must send some assistant, so the default one counts as naming none,
    /// and the thread then keeps its role.
    async fn named_role(&self, choices: &Choices, assistant: Option<&str>) -> Result<Option<String>> {
        let Some(name) = choices.agent_name.as_deref().or(assistant) else { return Ok(None) };
        if self.role(name).is_err() {
            // The folder may have been dropped in a moment ago, before the watcher could notice.
            let harness = self.app.harness.clone();
            blocking(move || Ok(harness.reload())).await?;
        }
        let is_default = self.role(name)?.name == Role::DEFAULT_NAME;
        Ok((!is_default || choices.agent_name.is_some()).then(|| name.to_owned()))
    }

    pub async fn run(&self, thread: &ThreadInfo, id: &str) -> Result<RunInfo> {
        let found = self.app.harness.runs().get(id).await?;
        found.filter(|run| run.thread == thread.id).ok_or_else(|| not_found("run", id))
    }

    /// Returns at most `limit` of the thread's runs that have `status`, the latest first.
    pub async fn runs(&self, thread: &ThreadInfo, status: Option<RunStatus>, limit: usize) -> Result<Vec<RunInfo>> {
        let mut found = Vec::new();
        let mut offset = 0;
        while found.len() < limit {
            let page = self.app.harness.runs().list(&thread.id, PAGE_ROWS, offset).await?;
            let is_last = (page.len() as u64) < PAGE_ROWS;
            found.extend(page.into_iter().filter(|run| status.is_none_or(|wanted| wanted == RunStatus::of(run))));
            if is_last {
                break;
            }
            offset += PAGE_ROWS;
        }
        found.truncate(limit);
        Ok(found)
    }

    /// Tokens are counted once the run is over, so that polling a long run stays cheap.
    pub async fn show_run(&self, run: RunInfo) -> Result<RunResponse> {
        let mut total = Usage::default();
        if run.status.is_finished() {
            self.threads().scan_usage(&run.thread, Some(&run.id), |_, usage| total += usage).await?;
        }
        Ok(RunResponse::new(run, total))
    }

    pub async fn cancel_run(&self, run: &RunInfo, rollback: bool) -> Result<()> {
        if run.status.is_finished() {
            return Err(conflict("this run is over, so it cannot be cancelled").plainly(ALREADY_ENDED, ""));
        }
        if !self.app.queue.cancel(run, rollback).await? {
            return Err(conflict("this run has just ended, or belongs to a command, which alone can cancel it"));
        }
        Ok(())
    }

    pub async fn steer_run(&self, run: &RunInfo, text: &str, files: Vec<String>) -> Result<()> {
        if text.trim().is_empty() {
            return Err(invalid("`message` is empty"));
        }
        let paths = self.attachments(Some(&self.thread(&run.thread).await?), Some(files)).await?;
        if !self.app.queue.steer(run, &with_attachments(text, &paths)).await? {
            return Err(conflict("this run is not under way: send the message as a new run"));
        }
        Ok(())
    }

    /// Answers a subagent's question while other subagents work. `resume` is as in `command.resume`.
    pub async fn answer_in_run(&self, run: &RunInfo, resume: &Value) -> Result<()> {
        let decisions = interrupt::decide(&self.threads().state(&run.thread, u64::MAX).await?, resume)?;
        if !self.app.queue.intervene(run, Intervention::Answer(decisions)).await? {
            return Err(conflict("no subagent of this run is listening: send the answer as `command.resume`"));
        }
        Ok(())
    }

    pub async fn stop_task(&self, run: &RunInfo, task: &str) -> Result<()> {
        if !self.app.queue.intervene(run, Intervention::StopTask(task.to_owned())).await? {
            return Err(conflict("this run has no such subagent at work").plainly(ALREADY_ENDED, ""));
        }
        Ok(())
    }

    /// The thread as a finished run left it.
    pub async fn outcome(&self, run: &RunInfo) -> Result<Values> {
        let view = match self.app.harness.runs().last_seq(run).await? {
            Some(last) => ThreadView::load(&self.threads(), &run.thread, last).await?,
            None => self.view(&self.thread(&run.thread).await?, None).await?,
        };
        Ok(view.outcome())
    }

    /// All that the thread has consumed, in runs that were undone too.
    pub async fn token_usage(&self, thread: &ThreadInfo) -> Result<Value> {
        let mut total = Usage::default();
        let mut runs = BTreeSet::new();
        let mut by_model = BTreeMap::<String, (u64, BTreeSet<String>)>::new();
        let mut by_caller = BTreeMap::from(["lead_agent", "subagent", "middleware"].map(|caller| (caller, 0u64)));
        let count = |Record { run, scope, event, .. }: &Record, usage: Usage| {
            total += usage;
            if !run.is_empty() {
                runs.insert(run.to_owned());
            }
            let caller = match (event, scope) {
                (Event::Reply(_), Scope::Lead) => "lead_agent",
                (Event::Reply(_), _) => "subagent",
                _ => "middleware",
            };
            by_caller.entry(caller).and_modify(|tokens| *tokens = tokens.saturating_add(usage.total()));
            if let Event::Reply(reply) = event
                && !reply.model.is_empty()
            {
                let (tokens, runs) = by_model.entry(reply.model.clone()).or_default();
                *tokens = tokens.saturating_add(usage.total());
                runs.insert(run.to_owned());
            }
        };
        self.threads().scan_usage(&thread.id, None, count).await?;
        let by_model =
            by_model.into_iter().map(|(name, (tokens, runs))| (name, json!({"tokens": tokens, "runs": runs.len()})));
        Ok(json!({
            "thread_id": thread.id,
            "total_tokens": total.total(),
            "total_input_tokens": total.input,
            "total_output_tokens": total.output,
            "total_cached_tokens": total.cached,
            "total_cost": total.cost,
            "estimated": total.estimated,
            "total_runs": runs.len(),
            "by_model": by_model.collect::<crate::wire::Fields>(),
            "by_caller": by_caller,
        }))
    }
}
