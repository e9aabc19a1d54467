//! The ways into a run: a new request, a resume, or a compaction on demand.

use std::sync::Arc;

use serde_json::{Map, Value};
use troika_core::{Context, Error, Journal, RunEnd, ThreadState};
use troika_store::{Lease, RunRow, Status};

use crate::error::{Result, invalid};
use crate::kit::Kit;
use crate::middleware::Compaction;
use crate::options::Input;
use crate::plan::Plan;
use crate::{Audience, DEFAULT_OWNER, Harness, Resume, Run, RunHandle, RunOptions, files};

impl Harness {
    /// Checks the request, takes its thread and sets it going. The run goes on even if the handle is dropped.
    pub async fn start(&self, run: Run, audience: Audience) -> Result<RunHandle> {
        let Run { thread, mut message, attach, mut options } = run;
        if message.text.trim().is_empty() {
            return Err(invalid("the task is empty: say what you want done"));
        }
        // A reply to a question carries on the same work, so it must not shed that run's limits or its folder.
        if let Some(asking) = self.store().runs(&thread, 1, 0).await?.pop().filter(|row| row.status == Status::Waiting)
        {
            let before: RunOptions = read(&asking, &asking.options)?;
            options.model = options.model.or(before.model.filter(|_| options.agent.is_none()));
            (options.agent, options.workspace) =
                (options.agent.or(before.agent), options.workspace.or(before.workspace));
            options.no_memory |= before.no_memory;
        }
        let plan = Plan::resolve(self, &thread, options, audience.person.is_some()).await?;
        let attachments = files::open_attachments(attach, plan.settings.secret_paths()).await?;

        self.store().create_thread(&thread, DEFAULT_OWNER, Map::new()).await?;
        let lease = self.store().claim(&thread).await?;
        let state = lease.state().await?;
        message.files.extend(files::upload(attachments, plan.thread_dir.clone()).await?);
        message.text = plan.settings.redactor().redact(&message.text).into_owned();
        let input = Input::Message(message);
        let row = self.store().add_run(&thread, stored(&plan.options)?, stored(&input)?).await?;
        Ok(RunHandle::spawn(plan, lease, state, row.id, input, audience))
    }

    /// Carries on the thread's latest run from where it stopped. If that run is done, so at once is the handle.
    pub async fn resume(&self, thread: &str, resume: Resume, audience: Audience) -> Result<RunHandle> {
        let lease = self.store().claim(thread).await?;
        let state = lease.state().await?;
        let last = self.store().runs(thread, 1, 0).await?.pop();
        let (mut options, unlogged) = match &last {
            Some(row) => (read(row, &row.options)?, read::<Option<Input>>(row, &row.input)?),
            None => (options_of(&state), None),
        };
        check_answer(&state, &resume)?;

        let unsent = matches!(unlogged, Some(Input::Message(_) | Input::Conversation(..)));
        if !unsent && state.lead.messages.is_empty() {
            return Err(invalid(format!("thread `{thread}` has no run to resume")));
        }
        if !unsent && state.run.end == Some(RunEnd::Done) {
            return Ok(RunHandle::finished(lease, state, audience).await);
        }
        let changed = resume.yes || resume.model.is_some() || resume.answer.is_some();
        options.yes |= resume.yes;
        options.model = resume.model.or(options.model);
        let plan = Plan::resolve(self, thread, options, audience.person.is_some()).await?;

        let input = match unlogged {
            Some(unlogged) if unsent || resume.answer.is_none() => unlogged,
            _ => Input::Continue(resume.answer),
        };
        // A killed run goes on as itself. Anything else is a new run of the same request.
        let id = match last {
            Some(row) if !row.status.is_finished() && !changed => row.id,
            last => {
                if let Some(row) = last.filter(|row| row.status == Status::Pending) {
                    self.store().withdraw_run(&row.id, &RunEnd::Cancelled).await?;
                }
                self.store().add_run(thread, stored(&plan.options)?, stored(&input)?).await?.id
            }
        };
        Ok(RunHandle::spawn(plan, lease, state, id, input, audience))
    }

    /// Summarises all but the last step of an idle thread, and says how many messages left the model's view.
    pub async fn compact(&self, thread: &str, options: RunOptions) -> Result<usize> {
        let plan = Arc::new(Plan::resolve(self, thread, options, false).await?);
        let lease = Arc::new(self.store().claim(thread).await?);
        let cx = between_runs(&lease).await?;
        let mut request = Kit::new(&plan).lead().model_request(&cx);
        let dropped = Compaction::new(&plan, &plan.engine).on_demand(&mut request).await;
        lease.release().await;
        Ok(dropped?)
    }
}

/// A context for writing to a thread outside any run.
pub(crate) async fn between_runs(lease: &Arc<Lease>) -> Result<Context> {
    let journal = Journal::new(String::new(), lease.clone(), lease.state().await?, Audience::default().watcher);
    Ok(Context::new(lease.thread(), Arc::new(journal)))
}

/// For a fork, which has its source's events but none of its runs.
fn options_of(state: &ThreadState) -> RunOptions {
    let named = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
    RunOptions { agent: named(&state.run.agent), model: named(&state.run.model), ..RunOptions::default() }
}

fn check_answer(state: &ThreadState, resume: &Resume) -> Result<()> {
    let Some(answer) = &resume.answer else { return Ok(()) };
    let questions: Vec<_> = state.unanswered().into_iter().filter_map(|(_, open)| open.question).collect();
    match questions.first() {
        _ if questions.iter().any(|question| question.accepts(answer)) => Ok(()),
        None => Err(invalid("this thread is not waiting for an answer or an approval")),
        Some(troika_core::Question::Clarification { .. }) => Err(invalid("this thread waits for an answer in words")),
        Some(_) => Err(invalid("this thread waits for a call to be approved or rejected, not for words")),
    }
}

pub(crate) fn stored(value: &impl serde::Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|error| invalid(format!("cannot store the run: {error}")))
}

pub(crate) fn read<T: serde::de::DeserializeOwned>(row: &RunRow, value: &Value) -> Result<T> {
    Ok(T::deserialize(value).map_err(|error| Error::Storage(format!("run {} is corrupt: {error}", row.id)))?)
}
