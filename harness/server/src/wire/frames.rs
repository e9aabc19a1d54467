//! A run's records and deltas as the frames of LangGraph's stream modes.

use std::collections::HashMap;

use axum::response::sse::Event as Frame;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use troika_core::{Delta, Event, Record, RunEnd, Scope, TaskEnd, Usage};
use troika_runtime::queue::MessageIds;
use troika_store::{RunRow, Store};
use utoipa::ToSchema;

use super::cursor::Cursor;
use super::view::View;
use super::{interrupt, message};
use crate::error::{Result, internal};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mode {
    Values,
    MessagesTuple,
    Updates,
    Custom,
}

/// Makes the frames for one reader. It must be shown all of the run's records, even those that the reader has.
pub(crate) struct Encoder {
    store: Store,
    thread: String,
    run: String,
    modes: Vec<Mode>,
    subgraphs: bool,
    cursor: Cursor,
    ids: MessageIds,
    /// Loaded only for `values`, the one mode that repeats the thread.
    view: Option<View>,
    has_spoken: bool,
    /// To-dos and artifacts that go out with the result that changed them.
    changes: super::Fields,
    tasks: HashMap<String, Task>,
    out: Vec<(String, String)>,
}

#[derive(Default)]
struct Task {
    model: String,
    usage: Usage,
    messages: u64,
    answer: String,
}

impl Encoder {
    pub fn new(store: Store, run: &RunRow, modes: Vec<Mode>, subgraphs: bool, cursor: Cursor) -> Self {
        let (ids, view, has_spoken, changes, tasks, out) = Default::default();
        let (thread, run) = (run.thread.clone(), run.id.clone());
        Self { store, thread, run, modes, subgraphs, cursor, ids, view, has_spoken, changes, tasks, out }
    }

    pub fn opening(&self) -> Frame {
        let data = json!({"run_id": self.run, "thread_id": self.thread, "attempt": 1});
        Frame::default().event("metadata").data(data.to_string()).id(self.cursor.to_string())
    }

    pub async fn record(&mut self, record: &Record) -> Result<Vec<Frame>> {
        let before = self.cursor;
        let (id, is_news) = (self.ids.name(record), record.seq > before.seq);
        self.has_spoken |= id.is_some() || matches!(record.event, Event::RunResumed { .. });
        match &record.scope {
            Scope::Lead => self.lead(record, id.as_deref()).await?,
            Scope::Child(task) => self.child(task, record),
        }
        if !is_news {
            self.cursor = before;
            self.out.clear();
            return Ok(Vec::new());
        }
        if self.modes.contains(&Mode::Values) {
            self.values(record, id.is_some()).await?;
        }
        (self.cursor.seq, self.cursor.frames) = (record.seq, 0);
        let had = if record.seq - 1 == before.seq { before.frames } else { 0 };
        let (count, after) = (self.out.len() as u64, self.cursor);
        let frames = self.out.drain(..).zip(1..).filter(|(_, nth)| *nth > had).map(|((event, data), nth)| {
            let id = if nth == count { after } else { Cursor { seq: record.seq - 1, frames: nth, ..before } };
            Frame::default().event(event).data(data).id(id.to_string())
        });
        Ok(frames.collect())
    }

    pub fn delta(&mut self, delta: &Delta, opens: bool) -> Vec<Frame> {
        let (id, mut frames) = (self.ids.upcoming(&self.run), Vec::new());
        if opens && self.cursor.is_in_reply() {
            self.cursor.leave_reply();
            self.say("model", message::removal(&id));
            frames.extend(self.passing());
        }
        match delta {
            Delta::Text { text } if self.modes.contains(&Mode::MessagesTuple) => {
                self.cursor.text.push(text);
                self.say("model", message::delta(&id, text, ""));
            }
            Delta::Reasoning { text } if self.modes.contains(&Mode::MessagesTuple) => {
                self.cursor.reasoning.push(text);
                self.say("model", message::delta(&id, "", text));
            }
            Delta::Restart { reason } => self.custom(json!({"type": "llm_retry", "reason": reason})),
            Delta::Progress { what, done, total } => {
                self.custom(json!({"type": "progress", "what": what, "done": done, "total": total}));
            }
            _ => {}
        }
        frames.extend(self.passing());
        frames
    }

    fn passing(&mut self) -> Option<Frame> {
        self.out.pop().map(|(event, data)| Frame::default().event(event).data(data).id(self.cursor.to_string()))
    }

    async fn lead(&mut self, record: &Record, id: Option<&str>) -> Result<()> {
        let whole = id.and_then(|id| message::of(id, &record.event));
        match (&record.event, id) {
            (Event::Reply(reply), Some(id)) => {
                let Cursor { text, reasoning, .. } = self.cursor;
                // Reasoning is stored trimmed, so it may well not begin with all that was sent.
                let rest = match text.rest(&reply.text) {
                    Some(text) => message::delta(id, text, reasoning.rest(&reply.reasoning).unwrap_or_default()),
                    None => {
                        self.say("model", message::removal(id));
                        message::delta(id, &reply.text, &reply.reasoning)
                    }
                };
                self.cursor.leave_reply();
                self.say("model", message::closing(rest, reply));
                self.update(json!({"model": {"messages": [whole]}}));
            }
            (Event::Result(_), Some(_)) => {
                self.say("tools", json!(whole));
                let mut changes = std::mem::take(&mut self.changes);
                changes.insert("messages".into(), json!([whole]));
                self.update(json!({"tools": changes}));
            }
            (Event::Todos { todos }, _) => drop(self.changes.insert("todos".into(), json!(todos))),
            (Event::Presented { paths }, _) => drop(self.changes.insert("artifacts".into(), json!(paths))),
            (Event::Titled { title }, _) => self.update(json!({"title": {"title": title}})),
            (Event::Notice { text }, _) => self.custom(json!({"type": "notice", "message": text})),
            (Event::RunEnded(RunEnd::Waiting), _) if self.modes.contains(&Mode::Updates) => {
                let state = self.store.state(&self.thread, record.seq).await?;
                self.update(json!({"__interrupt__": interrupt::pending(&state)}));
            }
            _ => {}
        }
        Ok(())
    }

    fn child(&mut self, id: &str, record: &Record) {
        let task = self.tasks.entry(id.to_owned()).or_default();
        let mut news = match &record.event {
            Event::TaskStarted { subagent, description, model, .. } => {
                task.model.clone_from(model);
                json!({"type": "task_started", "description": description, "subagent_type": subagent})
            }
            Event::Reply(_) | Event::Result(_) => {
                if let Event::Reply(reply) = &record.event {
                    task.usage += reply.usage;
                    task.answer.clone_from(&reply.text);
                }
                task.messages += 1;
                let message = message::of(&format!("{}-{id}-{}", self.run, task.messages), &record.event);
                json!({"type": "task_running", "message": message, "message_index": task.messages, "total_messages": task.messages})
            }
            Event::TaskEnded(TaskEnd::Done) => {
                json!({"type": "task_completed", "result": std::mem::take(&mut task.answer)})
            }
            Event::TaskEnded(TaskEnd::Failed { error }) => json!({"type": "task_failed", "error": error}),
            Event::TaskEnded(TaskEnd::TimedOut) => json!({"type": "task_timed_out", "error": "its time ran out"}),
            Event::TaskEnded(TaskEnd::Cancelled) => json!({"type": "task_cancelled", "error": "it was cancelled"}),
            _ => return,
        };
        (news["task_id"], news["model_name"], news["usage"]) =
            (id.into(), json!(task.model), message::usage(task.usage));
        if let Some(message) = news.get("message").filter(|_| self.subgraphs) {
            let node = if message["type"] == "tool" { "tools" } else { "model" };
            self.send(Mode::MessagesTuple, &format!("messages|tools:{id}"), json!([message, self.source(node)]));
            self.send(Mode::Updates, &format!("updates|tools:{id}"), json!({node: {"messages": [message]}}));
        }
        self.custom(news);
    }

    async fn values(&mut self, record: &Record, is_message: bool) -> Result<()> {
        let view = match &mut self.view {
            Some(view) if view.state.seq + 1 == record.seq && !matches!(record.event, Event::Rewound { .. }) => {
                view.apply(record);
                view
            }
            unloaded => unloaded.insert(View::load(&self.store, &self.thread, record.seq).await?),
        };
        let shows = matches!(
            record.event,
            Event::Titled { .. } | Event::Rewound { .. } | Event::RunResumed { .. } | Event::RunEnded(RunEnd::Waiting)
        );
        if is_message || (shows && self.has_spoken) {
            self.out.push(("values".into(), serde_json::to_string(&view.outcome()).map_err(internal)?));
        }
        Ok(())
    }

    fn source(&self, node: &str) -> Value {
        json!({"langgraph_node": node, "run_id": self.run, "thread_id": self.thread, "tags": []})
    }

    fn say(&mut self, node: &str, message: Value) {
        self.send(Mode::MessagesTuple, "messages", json!([message, self.source(node)]));
    }

    fn update(&mut self, data: Value) {
        self.send(Mode::Updates, "updates", data);
    }

    fn custom(&mut self, data: Value) {
        self.send(Mode::Custom, "custom", data);
    }

    fn send(&mut self, mode: Mode, event: &str, data: Value) {
        if self.modes.contains(&mode) {
            self.out.push((event.to_owned(), data.to_string()));
        }
    }
}
