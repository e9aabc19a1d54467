//! Closing what an earlier run left open, so that every call has its result before anything else is said.

use troika_core::UserMessage;
use troika_core::{
    Author, Conversation, Event, OpenCall, Question, Scope, TaskEnd, ThreadState, ToolOutput, UNKNOWN_OUTCOME,
};

use crate::task;

/// The events that give each of the lead's open calls a result, and deliver the user's undelivered words.
pub(crate) fn settle(state: &ThreadState) -> Vec<(Scope, Event)> {
    let mut events = Vec::new();
    for open in state.lead.unfinished() {
        // A workflow's questions have scopes too, which are not subagents and so have no end.
        let is_running = |child: &Conversation| child.end.is_none() && child.began;
        let running =
            state.children.iter().filter(|(name, child)| Scope::serves(name, &open.call.id) && is_running(child));
        events.extend(running.map(|(name, _)| (Scope::Child(name.clone()), Event::TaskEnded(TaskEnd::Cancelled))));
        let output = state.children.get(&open.call.id).map_or_else(|| unfinished(open), task::report);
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
