//! What a server can be asked to run, and the form in which that waits in the database.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use troika_core::{Answer, Scope, UserMessage};
use troika_store::{RunRow, StoreError};

use super::Earlier;
use crate::RunOptions;
use crate::error::Result;
use crate::options::Input;
use crate::plan::Plan;
use crate::start::stored;

/// A run to queue.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Order {
    pub thread: String,
    /// Whose the thread must be. It is created for them if it is new.
    pub owner: String,
    pub options: RunOptions,
    /// Without one, the run carries on from where the thread stands.
    pub message: Option<UserMessage>,
    /// The conversation that leads up to `message`. What the thread has already is skipped.
    pub earlier: Vec<Earlier>,
    pub admission: Admission,
}

/// The part of an [`Order`] that stays with its run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Admission {
    pub strategy: Strategy,
    /// The thread is rewound to this event first.
    pub checkpoint: Option<u64>,
    pub decisions: Vec<Decision>,
    /// The caller's own.
    pub notes: Value,
}

impl Admission {
    /// The default for a run that no server admitted.
    pub fn of(run: &RunRow) -> Self {
        Self::deserialize(&run.admission).unwrap_or_default()
    }
}

/// What becomes of a new run, and of those before it, when its thread is busy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    #[default]
    Reject,
    /// Cancels them.
    Interrupt,
    /// Cancels them, and undoes what they added to the thread.
    Rollback,
    Enqueue,
}

/// The answer to one call's question.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decision {
    pub scope: Scope,
    pub call: String,
    pub answer: Answer,
}

impl Order {
    pub(super) async fn store(self, plan: &Plan, id: &str) -> Result<RunRow> {
        let Self { thread, owner, message, earlier, admission, .. } = self;
        let input = match message {
            None => Input::Continue(None),
            Some(message) if earlier.is_empty() && message.id.is_none() => Input::Message(message),
            Some(message) => Input::Conversation(earlier, message),
        };
        let (mut input, mut admission) = (stored(&input)?, stored(&admission)?);
        let redactor = plan.settings.redactor();
        [&mut input, &mut admission].into_iter().for_each(|value| redact(value, &redactor));

        let store = plan.harness.store();
        if store.thread(&thread).await.is_err() {
            store.create_thread(&thread, &owner, Map::new()).await?;
        }
        if store.thread(&thread).await?.owner != owner {
            return Err(StoreError::NoThread(thread).into());
        }
        Ok(store.admit_run(id.to_owned(), &thread, stored(&plan.options)?, input, admission).await?)
    }
}

fn redact(value: &mut Value, redactor: &troika_config::Redactor) {
    match value {
        Value::String(text) => *text = redactor.redact(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, redactor)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact(field, redactor)),
        _ => {}
    }
}
