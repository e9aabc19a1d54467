//! A thread as clients see it: every message of the lead, compacted or not, and the checkpoints between them.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use troika_core::{Event, Record, RunEnd, Scope, ThreadState, Todo};
use troika_runtime::queue::MessageIds;
use troika_store::Store;
use utoipa::ToSchema;

use super::interrupt::{self, Interrupt};
use super::message;
use crate::error::Result;

/// A fold of a thread's log.
#[derive(Default)]
pub(crate) struct View {
    pub state: ThreadState,
    ids: MessageIds,
    /// Each is serialised once, however often the values are sent.
    messages: Vec<Entry>,
    /// The events after which the thread looked different, oldest first.
    pub checkpoints: Vec<u64>,
    last: Option<(String, Timestamp)>,
}

struct Entry {
    seq: u64,
    /// For a result, its call's place in the turn.
    place: Option<usize>,
    json: Arc<RawValue>,
}

/// All of a [`View`] at one event but its messages.
#[derive(Clone, Default)]
pub(crate) struct Moment {
    seq: u64,
    parent: Option<u64>,
    step: usize,
    last: Option<(String, Timestamp)>,
    title: Option<String>,
    artifacts: Vec<String>,
    todos: Vec<Todo>,
    next: Option<&'static str>,
    error: Option<String>,
    pub interrupts: Vec<Interrupt>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Values {
    #[schema(value_type = Vec<Object>)]
    messages: Vec<Arc<RawValue>>,
    title: Option<String>,
    artifacts: Vec<String>,
    #[schema(value_type = Vec<Object>)]
    todos: Vec<Todo>,
    /// In a run's result, if it stopped to ask.
    #[serde(rename = "__interrupt__", skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    interrupts: Vec<Interrupt>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct State {
    values: Values,
    next: Vec<&'static str>,
    tasks: Vec<Value>,
    interrupts: Vec<Interrupt>,
    metadata: Value,
    created_at: Option<String>,
    checkpoint: Value,
    parent_checkpoint: Option<Value>,
    checkpoint_id: Option<String>,
    parent_checkpoint_id: Option<String>,
}

impl View {
    pub async fn load(store: &Store, thread: &str, until: u64) -> Result<Self> {
        let mut view = Self::default();
        store.scan(thread, until, |record| view.apply(&record)).await?;
        Ok(view)
    }

    pub fn apply(&mut self, record: &Record) {
        let place = match &record.event {
            Event::Result(result) => self.state.lead.open.iter().position(|open| open.call.id == result.call),
            _ => None,
        };
        self.state.apply(record);
        self.last = Some((record.run.clone(), record.at));
        let message = self.ids.name(record).and_then(|id| to_raw_value(&message::of(&id, &record.event)?).ok());
        // A final answer's checkpoint is its run's end.
        let is_checkpoint = match &record.event {
            Event::Reply(reply) => message.is_some() && !reply.calls.is_empty(),
            Event::RunStarted { .. } | Event::RunEnded(_) => record.scope == Scope::Lead,
            _ => message.is_some(),
        };
        self.checkpoints.extend(is_checkpoint.then_some(record.seq));
        if let Some(json) = message {
            // Results are logged as they finish, and shown in the order of their calls.
            let later = self.messages.iter().rev().take_while(|entry| place.is_some() && entry.place > place).count();
            self.messages.insert(self.messages.len() - later, Entry { seq: record.seq, place, json: json.into() });
        }
    }

    pub fn moment(&self) -> Moment {
        let state = &self.state;
        let step = self.checkpoints.partition_point(|seq| *seq < state.seq);
        let next = match &state.run.end {
            _ if state.lead.unfinished().next().is_some() => Some("tools"),
            Some(RunEnd::Done | RunEnd::Cancelled) => None,
            _ => (state.seq > 0 && !state.run.id.is_empty()).then_some("model"),
        };
        Moment {
            seq: state.seq,
            parent: step.checked_sub(1).map(|before| self.checkpoints[before]),
            step,
            last: self.last.clone(),
            title: state.title.clone(),
            artifacts: state.artifacts.clone(),
            todos: state.todos.clone(),
            next,
            error: if let Some(RunEnd::Failed { error }) = &state.run.end { Some(error.clone()) } else { None },
            interrupts: interrupt::pending(state),
        }
    }

    /// The values as they were at `moment`, which must be one of this view's.
    pub fn values_at(&self, moment: &Moment) -> Values {
        let messages = self.messages.iter().filter(|entry| entry.seq <= moment.seq).map(|entry| entry.json.clone());
        let Moment { title, artifacts, todos, .. } = moment.clone();
        Values { messages: messages.collect(), title, artifacts, todos, interrupts: Vec::new() }
    }

    /// The values as a run gives them, with what it has stopped to ask.
    pub fn outcome(&self) -> Values {
        let moment = self.moment();
        Values { interrupts: moment.interrupts.clone(), ..self.values_at(&moment) }
    }

    pub fn state_at(&self, thread: &str, moment: Moment) -> State {
        let values = self.values_at(&moment);
        let Moment { seq, parent, step, last, next, error, interrupts, .. } = moment;
        let (run, created_at) = last.map(|(run, at)| (run, super::time(at))).unzip();
        let task = |name| json!({"id": TASK, "name": name, "error": error, "interrupts": interrupts, "checkpoint": null, "state": null, "result": null});
        let (seq, mut checkpoint) = ((seq > 0).then_some(seq), checkpoint(thread, (seq > 0).then_some(seq)));
        (checkpoint["id"], checkpoint["ts"]) = (checkpoint["checkpoint_id"].clone(), json!(created_at));
        State {
            values,
            next: next.into_iter().collect(),
            tasks: next.into_iter().map(task).collect(),
            metadata: json!({"source": "loop", "step": step, "run_id": run, "thread_id": thread}),
            interrupts,
            created_at,
            checkpoint,
            parent_checkpoint: parent.map(|parent| self::checkpoint(thread, Some(parent))),
            checkpoint_id: seq.map(|seq| seq.to_string()),
            parent_checkpoint_id: parent.map(|parent| parent.to_string()),
        }
    }
}

/// The id of the one task that a thread can have next.
pub(crate) const TASK: &str = "lead";

pub(crate) fn checkpoint(thread: &str, seq: Option<u64>) -> Value {
    let id = seq.map(|seq| seq.to_string());
    json!({"thread_id": thread, "checkpoint_ns": "", "checkpoint_id": id, "checkpoint_map": null})
}

/// The id in a checkpoint, in a config that holds one, or standing alone.
pub(crate) fn checkpoint_id(given: &Value) -> Result<Option<u64>> {
    let id = match given.get("configurable").unwrap_or(given) {
        Value::Object(fields) => fields.get("checkpoint_id").or(fields.get("id")).unwrap_or(&Value::Null),
        id => id,
    };
    let seq = id.as_u64().or_else(|| id.as_str()?.parse().ok()).filter(|seq| *seq > 0);
    let unknown = || crate::error::not_found("checkpoint", &id.as_str().map_or_else(|| id.to_string(), str::to_owned));
    if id.is_null() { Ok(None) } else { seq.map(Some).ok_or_else(unknown) }
}
