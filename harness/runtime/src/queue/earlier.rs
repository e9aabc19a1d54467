//! The ids by which clients know a thread's messages, and taking in a conversation that a client has kept.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use troika_core::{Author, Context, Event, Record, Replay, Reply, Result, Scope, ToolResult, UserMessage};

/// The [`Replay`] of a reply that a client supplied holds just the id that it came with.
const IMPORTED: &str = "imported";
const OPENING: &str = "The conversation so far follows.";
const NO_RESULT: &str = "Error: the result of this call was not kept.";

/// Names the messages that a user sees. A name depends only on the run's own records before it, so it is known while
/// the message is still being written, and survives forks and rewinds.
#[derive(Debug, Clone, Default)]
pub struct MessageIds {
    run: String,
    count: u64,
}

impl MessageIds {
    /// The id of the message in `record`, if it is one. Pass every record, from the start of any run.
    pub fn name(&mut self, record: &Record) -> Option<String> {
        let own = match &record.event {
            _ if record.scope != Scope::Lead => return None,
            Event::User(message) if message.author != Author::Harness => message.id.as_deref(),
            Event::Reply(reply) => {
                reply.replay.as_ref().filter(|replay| replay.format == IMPORTED).and_then(|replay| replay.turn.as_str())
            }
            Event::Result(_) => None,
            _ => return None,
        };
        let id = own.map_or_else(|| self.upcoming(&record.run), str::to_owned);
        if self.run != record.run {
            (self.run, self.count) = (record.run.clone(), 0);
        }
        self.count += 1;
        Some(id)
    }

    /// The id that the next message of `run` will have.
    pub fn upcoming(&self, run: &str) -> String {
        format!("{run}-{}", if self.run == run { self.count + 1 } else { 1 })
    }
}

/// A message as a client kept it: an [`Event::User`], [`Event::Reply`] or [`Event::Result`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Earlier {
    pub id: Option<String>,
    pub event: Event,
}

/// The events to commit together with `message`, ahead of it.
pub(crate) async fn lead_in(cx: &Context, mut earlier: Vec<Earlier>, message: &mut UserMessage) -> Result<Vec<Event>> {
    let (mut ids, mut known, mut calls, mut after) = (MessageIds::default(), HashSet::new(), 0, 0);
    while let page @ [.., last] = cx.journal.log().read(after).await?.as_slice() {
        after = last.seq;
        for record in page {
            known.extend(ids.name(record));
            if let (Scope::Lead, Event::Reply(reply)) = (&record.scope, &record.event) {
                calls += reply.calls.len();
            }
        }
    }
    let held = earlier.iter().rposition(|kept| kept.id.as_ref().is_some_and(|id| known.contains(id)));
    earlier.drain(..held.map_or(0, |last| last + 1));
    // A client may have kept the thread's last answer under an id of its own.
    if let Some(Event::Reply(reply)) = earlier.first().map(|first| &first.event)
        && cx.read(|lead| lead.answer() == Some(&reply.text))
    {
        earlier.remove(0);
    }
    for id in earlier.iter_mut().map(|kept| &mut kept.id).chain([&mut message.id]) {
        id.take_if(|id| !known.insert(id.clone()));
    }

    let mut events = well_formed(earlier, calls);
    let awaits_reply = cx.read(|lead| !lead.messages.is_empty() && lead.answer().is_none());
    if matches!(events.first(), Some(Event::Reply(_))) && !awaits_reply {
        events.insert(0, Event::User(UserMessage::by(Author::Harness, OPENING)));
    }
    if !events.is_empty() {
        // Fresh budgets: those replies were no steps of this run.
        let (agent, model) = cx.journal.read(|state| (state.run.agent.clone(), state.run.model.clone()));
        events.push(Event::RunStarted { agent, model });
    }
    Ok(events)
}

/// As providers want it: no empty turn, and each call under an id of ours with one result straight after.
fn well_formed(earlier: Vec<Earlier>, mut calls: usize) -> Vec<Event> {
    let (mut events, mut earlier) = (Vec::new(), earlier.into_iter().peekable());
    while let Some(Earlier { id, event }) = earlier.next() {
        match event {
            Event::User(mut message) if !message.text.trim().is_empty() => {
                message.id = id;
                events.push(Event::User(message));
            }
            Event::Reply(Reply { text, calls: asked, .. }) if !text.trim().is_empty() || !asked.is_empty() => {
                let mut given = Vec::new();
                while let Some(Earlier { event: Event::Result(result), .. }) =
                    earlier.next_if(|next| matches!(next.event, Event::Result(_)))
                {
                    given.push(result);
                }
                let (mut reply, mut results) = (Reply::new(text), Vec::new());
                reply.replay = id.map(|id| Replay { format: IMPORTED.into(), turn: id.into() });
                for mut call in asked {
                    let found = given.iter().position(|result| result.call == call.id).map(|at| given.remove(at));
                    calls += 1;
                    call.number(calls as u64);
                    let mut result = ToolResult::new(&call, found.as_ref().map_or(NO_RESULT, |found| &found.text));
                    result.is_error = found.is_none_or(|found| found.is_error);
                    results.push(Event::Result(result));
                    reply.calls.push(call);
                }
                events.push(Event::Reply(reply));
                events.append(&mut results);
            }
            _ => {}
        }
    }
    events
}
