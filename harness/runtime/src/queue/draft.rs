//! What a run is doing that is not in the log yet, kept so that a watcher who comes late sees all of it.

use troika_core::{Delta, Event, Scope, Signal};

use super::Queue;

/// The lead's reply so far, and any slow step under way.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Draft {
    /// The run's latest record, or 0 before its first.
    pub seq: u64,
    pub text: String,
    pub reasoning: String,
    /// The [`Delta::Progress`] or [`Delta::Restart`] of any of the run's agents, until something else happens.
    pub delay: Option<Delta>,
}

impl Draft {
    pub(super) fn hear(&mut self, signal: &Signal) {
        self.delay = None;
        match signal {
            Signal::Record(record) => {
                self.seq = record.seq;
                if record.scope == Scope::Lead && matches!(record.event, Event::Reply(_) | Event::RunEnded(_)) {
                    (self.text, self.reasoning) = Default::default();
                }
            }
            Signal::Delta(Scope::Lead, Delta::Text { text }) => self.text += text,
            Signal::Delta(Scope::Lead, Delta::Reasoning { text }) => self.reasoning += text,
            Signal::Delta(scope, delay @ (Delta::Progress { .. } | Delta::Restart { .. })) => {
                if matches!((scope, delay), (Scope::Lead, Delta::Restart { .. })) {
                    (self.text, self.reasoning) = Default::default();
                }
                self.delay = Some(delay.clone());
            }
            Signal::Delta(..) => {}
        }
    }
}

impl Queue {
    /// The draft of this server's run on `thread`, if it has one. It reads nothing but memory.
    pub fn draft(&self, thread: &str) -> Option<Draft> {
        let ticket = self.lanes().by_thread.get(thread)?.front()?.clone();
        Some(ticket.draft())
    }

    /// Whether the server is shutting down.
    pub fn is_closing(&self) -> bool {
        self.0.closing.is_cancelled()
    }
}
