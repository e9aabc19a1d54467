//! Admission: every check that a run must pass, and storing it once it has.

use serde_json::Map;
use troika_core::{Question, ThreadState};
use troika_store::{RunRow, Status, Store, StoreError, ThreadRow};

use super::inherit::{self, Launch};
use super::runtime::Runtime;
use super::stored::{self, Admission, Input, Pending};
use crate::agent::Plan;
use crate::error::{Result, invalid};
use crate::files::{self, Attachment};
use crate::ids::{DEFAULT_OWNER, check_thread_id};
use crate::spec::{Answers, RunInput, RunOptions, RunSpec};
use crate::threads::find_thread;

/// A run that has passed every check. Nothing of it is stored yet.
pub(crate) struct Admitted {
    pub plan: Plan,
    /// The thread as it was found, unless it is new.
    pub existing: Option<ThreadRow>,
    thread: String,
    /// The thread has yet to be created.
    is_new: bool,
    owner: Option<String>,
    pending: Pending,
    attachments: Vec<Attachment>,
    admission: Option<Admission>,
    key: Option<String>,
}

/// Checks `spec`, and resolves what it will run with. `leftover` is a stored run that it takes the place of.
pub(crate) async fn admit(
    runtime: &Runtime,
    spec: RunSpec,
    launch: Launch,
    leftover: Option<&RunRow>,
) -> Result<Admitted> {
    let store = runtime.store();
    check_thread_id(&spec.thread)?;
    let existing = own_thread(store, &spec.thread, spec.owner.as_deref()).await?;
    let last_seq = existing.as_ref().map_or(0, |thread| thread.last_seq);
    if let Some(checkpoint) = spec.checkpoint.filter(|checkpoint| *checkpoint > last_seq) {
        return Err(invalid(format!("thread `{}` has no event {checkpoint}; its last is {last_seq}", spec.thread)));
    }

    let (pending, options, attach) = match spec.input.clone() {
        RunInput::Message { message, earlier, attach } => {
            if message.text.trim().is_empty() {
                return Err(invalid("the task is empty: say what you want done"));
            }
            let has_ids = !earlier.is_empty() || message.id.is_some();
            let input = if has_ids { Input::Conversation(earlier, message) } else { Input::Message(message) };
            let pending = Pending { input, checkpoint: spec.checkpoint, ..Pending::nothing() };
            (pending, message_options(runtime, &spec, existing.as_ref(), launch).await?, attach)
        }
        RunInput::Continue(_) if existing.is_none() => return Err(StoreError::NoThread(spec.thread).into()),
        RunInput::Continue(answers) => {
            let (pending, options) = continuation(store, &spec, answers, leftover, launch).await?;
            (pending, options, Vec::new())
        }
    };

    let plan = runtime.plan(&spec.thread, options, launch.is_attended()).await?;
    if launch == Launch::Queued && spec.options.check.is_some() && !plan.has_unguarded_shell() {
        return Err(invalid(
            "a check runs a command, which this role may not do freely. Give the role a `check` instead",
        ));
    }
    let attachments = files::open_attachments(attach, &plan.mounts().hidden).await?;
    let admission = (launch == Launch::Queued).then(|| Admission::new(spec.on_busy, spec.notes));
    Ok(Admitted {
        plan,
        is_new: existing.is_none(),
        existing,
        thread: spec.thread,
        owner: spec.owner,
        pending,
        attachments,
        admission,
        key: spec.key,
    })
}

/// The thread, if it exists. Another user's is reported as missing, so that its existence stays private.
pub(super) async fn own_thread(store: &Store, thread: &str, owner: Option<&str>) -> Result<Option<ThreadRow>> {
    match find_thread(store, thread).await? {
        Some(row) if owner.is_some_and(|owner| owner != row.owner) => Err(StoreError::NoThread(row.id).into()),
        found => Ok(found),
    }
}

async fn message_options(
    runtime: &Runtime,
    spec: &RunSpec,
    existing: Option<&ThreadRow>,
    launch: Launch,
) -> Result<RunOptions> {
    let options = spec.options.clone();
    let Some(thread) = existing else { return Ok(options) };
    // A run that was done or cancelled left no question open, so the usual follow-up need not read the log here.
    if spec.checkpoint.is_some() || !matches!(thread.status, Some(Status::Done | Status::Cancelled)) {
        let state = runtime.store().state(&thread.id, spec.checkpoint.unwrap_or(u64::MAX)).await?;
        if !state.unanswered().is_empty() {
            return inherit::for_message(runtime.store(), &thread.id, &state, options, launch).await;
        }
    }
    inherit::for_follow_up(runtime, &thread.id, options, launch).await
}

async fn continuation(
    store: &Store,
    spec: &RunSpec,
    answers: Answers,
    leftover: Option<&RunRow>,
    launch: Launch,
) -> Result<(Pending, RunOptions)> {
    let mut pending = match leftover {
        Some(row) => Pending::of(row)?,
        None => Pending { checkpoint: spec.checkpoint, ..Pending::nothing() },
    };
    let state = store.state(&spec.thread, pending.checkpoint.unwrap_or(u64::MAX)).await?;
    check_answers(&state, &answers)?;
    if !pending.has_message() {
        if state.lead.messages.is_empty() {
            return Err(invalid(format!("thread `{}` has no run to resume", spec.thread)));
        }
        pending.after_run = Some(state.run.id.clone());
        match answers {
            Answers::None => {}
            Answers::All(answer) => pending.input = Input::Continue(Some(answer)),
            Answers::Each(decisions) => pending.decisions.extend(decisions),
        }
    }
    let mut stopped = match leftover {
        Some(row) => stored::options(row)?,
        None => inherit::of_latest_request(store, &spec.thread, &state).await?,
    };
    if spec.restore_subagents {
        stopped.no_subagents = false;
    }
    Ok((pending, inherit::for_continuation(spec.options.clone(), stopped, launch)?))
}

/// Refuses answers that would settle nothing.
fn check_answers(state: &ThreadState, answers: &Answers) -> Result<()> {
    let open = state.unanswered();
    let questions: Vec<_> = open.iter().filter_map(|(_, open)| open.question.as_ref()).collect();
    match answers {
        Answers::None => Ok(()),
        Answers::All(answer) if questions.iter().any(|question| question.accepts(answer)) => Ok(()),
        Answers::All(_) => Err(invalid(match questions.first() {
            None => "this thread is not waiting for an answer or an approval",
            Some(Question::Clarification { .. }) => "this thread waits for an answer in words",
            Some(_) => "this thread waits for a call to be approved or rejected, not for words",
        })),
        Answers::Each(decisions) => {
            match decisions.iter().find(|decision| !open.iter().any(|(scope, open)| decision.settles(scope, open))) {
                Some(stray) => Err(invalid(format!("call `{}` is not waiting for such an answer", stray.call))),
                None => Ok(()),
            }
        }
    }
}

impl Admitted {
    /// Creates the thread if it is new.
    pub async fn create_thread(&mut self, store: &Store) -> Result<()> {
        let owner = self.owner.as_deref();
        if self.is_new && !store.create_thread(&self.thread, owner.unwrap_or(DEFAULT_OWNER), Map::new()).await? {
            // Whoever created it first may be another user.
            own_thread(store, &self.thread, owner).await?;
        }
        self.is_new = false;
        Ok(())
    }

    /// Stores the run as `id`, with its secrets masked. From here on it survives a crash.
    pub async fn store(mut self, store: &Store, id: String) -> Result<(RunRow, Plan)> {
        self.create_thread(store).await?;
        if let Input::Message(message) | Input::Conversation(_, message) = &mut self.pending.input {
            message.files.extend(files::upload(self.attachments, &self.plan.thread_dir).await?);
        }
        let redactor = self.plan.settings().redactor();
        let mut input = stored::to_json(&self.pending)?;
        let mut admission = stored::to_json(&self.admission)?;
        stored::redact(&mut input, &redactor);
        stored::redact(&mut admission, &redactor);
        let options = stored::to_json(&self.plan.options)?;
        let row = store.admit_keyed_run(id, self.key, &self.thread, options, input, admission).await?;
        Ok((row, self.plan))
    }
}
