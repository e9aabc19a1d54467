//! A thread as its page shows it: a fold of the log into the latest blocks, each of which knows when it last changed.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use troika_core::{Author, Event, Record, RunEnd, Scope, Source, TaskEnd, ThreadState, ToolCall, Usage, text};
use troika_store::Store;

use super::timeline::Timeline;
use crate::error::Result;

/// Earlier blocks are fetched on demand, this many at a time.
const WINDOW: usize = 80;
const DETAIL_BYTES: usize = 4_000;
const MOST_STEPS: usize = 30;

#[derive(Default)]
pub(super) struct Transcript {
    pub state: ThreadState,
    pub blocks: VecDeque<Block>,
    pub has_earlier: bool,
    pub timeline: Timeline,
    /// The latest event that undid others.
    pub rewound_at: u64,
    /// The event of the latest request, from which it can be answered anew.
    pub request: u64,
    sources: Vec<Source>,
}

#[derive(Clone)]
pub(super) struct Block {
    pub seq: u64,
    pub changed: u64,
    pub body: Body,
}

#[derive(Clone)]
pub(super) enum Body {
    User {
        text: String,
        files: Vec<String>,
        is_steering: bool,
    },
    Reply(Box<Reply>),
    Files(Vec<String>),
    Notice(String),
    /// Words of the UI's own, which have a translation.
    Milestone(&'static str),
}

#[derive(Clone, Default)]
pub(super) struct Reply {
    pub text: String,
    pub reasoning: String,
    pub sources: Vec<Source>,
    pub calls: Vec<Call>,
    pub cards: Vec<Card>,
    /// For an answer, what its request took.
    pub bill: Option<(Duration, Usage)>,
}

#[derive(Clone)]
pub(super) struct Call {
    id: String,
    pub name: String,
    pub gist: String,
    pub arguments: String,
    /// Its text, and whether it is an error.
    pub result: Option<(String, bool)>,
}

/// A subagent.
#[derive(Clone, Default)]
pub(super) struct Card {
    pub id: String,
    pub kind: String,
    pub task: String,
    pub brief: String,
    /// Also its class, with hyphens for spaces.
    pub state: &'static str,
    pub worked: Duration,
    /// When its clock would have read zero, while that runs.
    pub since: Option<i64>,
    pub limit: Duration,
    pub usage: Usage,
    pub steps: VecDeque<(String, String)>,
    pub step_count: usize,
    pub outcome: String,
}

impl Transcript {
    /// Takes in the events up to `until`.
    pub async fn catch_up(&mut self, store: &Store, thread: &str, until: u64) -> Result<()> {
        let mut is_fresh = self.state.seq == 0;
        while self.state.seq < until {
            let page = store.history(thread, self.state.seq, until).await?;
            if page.is_empty() {
                break;
            }
            if !is_fresh && page.iter().any(|record| matches!(record.event, Event::Rewound { .. })) {
                (*self, is_fresh) = (Self::default(), true);
                continue;
            }
            page.iter().for_each(|record| self.apply(record));
        }
        Ok(())
    }

    fn apply(&mut self, record: &Record) {
        self.state.apply(record);
        self.timeline.apply(record);
        match &record.scope {
            Scope::Lead => self.apply_to_lead(record),
            Scope::Child(child) => self.apply_to_card(child, record),
        }
    }

    fn apply_to_lead(&mut self, &Record { seq, at, ref event, .. }: &Record) {
        let body = match event {
            Event::User(message) if message.author == Author::Requester => {
                self.request = seq;
                Body::User { text: message.text.clone(), files: message.files.clone(), is_steering: false }
            }
            Event::Steered { text } => Body::User { text: text.clone(), files: Vec::new(), is_steering: true },
            Event::Reply(reply) => Body::Reply(self.reply(reply, at).into()),
            Event::Result(result) => {
                let Some(reply) = self.reply_with(&result.call, seq) else { return };
                let shown = text::abridge(&result.text, DETAIL_BYTES);
                for card in reply.cards.iter_mut().filter(|card| card.id == result.call && card.state == "queued") {
                    (card.state, card.outcome) =
                        (if shown.starts_with("Task cancelled") { "cancelled" } else { "failed" }, shown.clone());
                }
                let call = reply.calls.iter_mut().find(|call| call.id == result.call);
                return call.into_iter().for_each(|call| call.result = Some((shown.clone(), result.is_error)));
            }
            Event::Cited { sources, .. } => return self.sources.clone_from(sources),
            Event::RunStarted { .. } => return self.sources.clear(),
            Event::Rewound { .. } => return self.rewound_at = seq,
            Event::Presented { paths } => Body::Files(paths.clone()),
            Event::Notice { text } => Body::Notice(text.clone()),
            Event::Compacted { .. } => Body::Milestone("Earlier messages were summarised for the model."),
            Event::RunEnded(RunEnd::Cancelled) => Body::Milestone("Stopped."),
            _ => return,
        };
        self.blocks.push_back(Block { seq, changed: seq, body });
        if self.blocks.len() > WINDOW {
            self.has_earlier = self.blocks.pop_front().is_some();
        }
    }

    fn reply(&self, reply: &troika_core::Reply, at: Timestamp) -> Reply {
        let word = |call: &ToolCall, key: &str| {
            call.arguments.get(key).and_then(|word| word.as_str()).unwrap_or_default().to_owned()
        };
        let card = |call: &ToolCall| Card {
            id: call.id.clone(),
            kind: word(call, "subagent_type"),
            task: word(call, "description"),
            state: "queued",
            ..Card::default()
        };
        let call = |call: &ToolCall| {
            let arguments = text::abridge(&format!("{:#}", serde_json::json!(call.arguments)), DETAIL_BYTES);
            Call { id: call.id.clone(), name: call.name.clone(), gist: gist(call), arguments, result: None }
        };
        Reply {
            text: reply.text.clone(),
            reasoning: reply.reasoning.clone(),
            sources: if reply.text.is_empty() { Vec::new() } else { self.sources.clone() },
            calls: reply.calls.iter().map(call).collect(),
            cards: reply.calls.iter().filter(|call| call.name == "task").map(card).collect(),
            bill: reply.calls.is_empty().then(|| (self.state.run.elapsed(at), self.state.run.usage)),
        }
    }

    /// The reply that made `call`, which counts as changed.
    fn reply_with(&mut self, call: &str, seq: u64) -> Option<&mut Reply> {
        self.blocks.iter_mut().rev().find_map(|block| match &mut block.body {
            Body::Reply(reply) if reply.calls.iter().any(|made| made.id == call) => {
                block.changed = seq;
                Some(&mut **reply)
            }
            _ => None,
        })
    }

    fn apply_to_card(&mut self, child: &str, Record { seq, scope, at, event, .. }: &Record) {
        let talk = self.state.conversation(scope);
        let (worked, usage, is_waiting) = (talk.elapsed(*at), talk.usage, talk.unanswered().next().is_some());
        let Some(Reply { cards, .. }) = self.reply_with(child.split('.').next().unwrap_or(child), *seq) else { return };
        if matches!(event, Event::TaskStarted { .. }) && cards.iter().all(|card| card.id != child) {
            cards.push(Card { id: child.into(), ..Card::default() });
        }
        let Some(card) = cards.iter_mut().find(|card| card.id == child) else { return };
        (card.worked, card.usage, card.state) = (worked, usage, if is_waiting { "waiting" } else { "running" });
        match event {
            Event::TaskStarted { subagent, description, limit_seconds, .. } => {
                (card.kind, card.task, card.limit) =
                    (subagent.clone(), description.clone(), Duration::from_secs(*limit_seconds));
            }
            Event::User(message) if card.brief.is_empty() => {
                card.brief = text::abridge(&message.text, DETAIL_BYTES / 4)
            }
            Event::Reply(reply) => {
                card.outcome = text::abridge(&reply.text, DETAIL_BYTES);
                card.steps.extend(reply.calls.iter().map(|call| (call.name.clone(), gist(call))));
                card.steps.drain(..card.steps.len().saturating_sub(MOST_STEPS));
                card.step_count += reply.calls.len();
            }
            Event::TaskEnded(TaskEnd::Done) => card.state = "done",
            Event::TaskEnded(TaskEnd::TimedOut) => card.state = "timed out",
            Event::TaskEnded(TaskEnd::Cancelled) => card.state = "cancelled",
            Event::TaskEnded(TaskEnd::Failed { error }) => (card.state, card.outcome) = ("failed", error.clone()),
            _ => {}
        }
        card.since = (card.state == "running").then(|| at.as_millisecond() - worked.as_millis() as i64);
    }
}

/// The argument that says most about a call.
fn gist(call: &ToolCall) -> String {
    let telling =
        ["command", "query", "url", "question", "pattern", "path"].iter().filter_map(|key| call.arguments.get(*key));
    let word = telling.chain(call.arguments.values()).find_map(|value| value.as_str()).unwrap_or_default();
    text::one_line(&word.replace("/mnt/user-data/", ""), 140)
}
