//! Closing what an earlier run left open, so that every call has its result before anything else is said.

use troika_core::UserMessage;
use troika_core::{Author, Event, OpenCall, Question, Scope, TaskEnd, ThreadState, ToolOutput, UNKNOWN_OUTCOME};

use crate::task;

/// The events that give each of the lead's open calls a result, and deliver the user's undelivered words.
pub(crate) fn settle(state: &ThreadState) -> Vec<(Scope, Event)> {
    let mut events = Vec::new();
    for open in state.lead.unfinished() {
        let output = match state.children.get(&open.call.id) {
            Some(child) => {
                let scope = Scope::Child(open.call.id.clone());
                events.extend(child.end.is_none().then_some((scope, Event::TaskEnded(TaskEnd::Cancelled))));
                task::report(child)
            }
            None => unfinished(open),
        };
        events.extend(output.into_events(&open.call).into_iter().map(|event| (Scope::Lead, event)));
    }
    let steering = state.lead.steering.iter().map(|text| Event::User(UserMessage::by(Author::Steering, text)));
    events.extend(steering.map(|event| (Scope::Lead, event)));
    events
}

fn unfinished(open: &OpenCall) -> ToolOutput {
    match &open.question {
        _ if open.call.name == task::NAME => task::report(&Default::default()),
        _ if open.started => ToolOutput::error(UNKNOWN_OUTCOME),
        Some(Question::Clarification { .. }) => ToolOutput::text("The user's next message is the reply."),
        Some(_) if open.answer.is_none() => ToolOutput::error("not run: the user did not approve it."),
        _ => ToolOutput::error("not run: the run was stopped first."),
    }
}
