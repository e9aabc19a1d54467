//! Writing the text that stands for the dropped messages.

use std::sync::Arc;

use troika_core::{Author, Event, Fault, Message, ModelRequest, Result, Scope, TodoStatus, text};

use super::is_summary;
use crate::plan::Plan;

/// However large the window, a summary is made from no more than this.
const MOST_INPUT_BYTES: u64 = 240_000;
const SHORTEST_EXCERPT: usize = 200;
const ATTEMPTS: u32 = 3;

/// The summary of the messages before `cut`, and the events that account for making it. If the model cannot write
/// one, an abridged transcript stands in, and the run goes on.
pub(super) async fn write(
    plan: &Plan,
    request: &ModelRequest,
    cut: usize,
    window: u64,
) -> Result<(String, Vec<Event>)> {
    let (config, dropped) = (&plan.settings.config.summarization, &request.prompt.messages[..cut]);
    let engine = plan.side_engine(config.model_name.as_deref());
    let instructions = config.summary_prompt.as_deref().unwrap_or(include_str!("summary.md")).replace("{messages}", "");
    // A byte is at most half a token: the input takes at most half the window, and the summary an eighth.
    let mut input_bytes = window.min(engine.config.window()).min(MOST_INPUT_BYTES) as usize;
    let summary_bytes = (window / 4).min(MOST_INPUT_BYTES / 8) as usize;

    let (mut events, mut attempt) = (Vec::new(), 1);
    let written = loop {
        let question = format!("<transcript>\n{}\n</transcript>", transcript(dropped, input_bytes));
        match request.cx.cancellable(engine.ask(&instructions, question)).await? {
            Err(error) if error.fault == Fault::Overflow && attempt < ATTEMPTS => {
                (input_bytes, attempt) = (input_bytes / 2, attempt + 1);
            }
            Err(error) => break Err(error.to_string()),
            Ok(reply) => {
                events.push(Event::Spent { purpose: "summary".into(), usage: reply.usage });
                break Some(reply.text).filter(|text| !text.trim().is_empty()).ok_or("its reply was empty".into());
            }
        }
    };
    let body = written.map(|summary| text::abridge(summary.trim(), summary_bytes)).unwrap_or_else(|why| {
        events
            .push(Event::Notice { text: format!("no summary could be written ({why}), so excerpts stand in for it") });
        transcript(dropped, summary_bytes)
    });
    Ok((frame(&body, request) + &read_skills(plan, request, summary_bytes).await, events))
}

/// The instructions that the model has read for this request, within `bytes`. A named skill's ride on the request.
async fn read_skills(plan: &Plan, request: &ModelRequest, bytes: usize) -> String {
    let (names, mut kept) = (request.cx.read(|talk| talk.read_skills.clone()), String::new());
    for skill in names.iter().filter_map(|name| plan.skills.get(name)).cloned() {
        let heading = format!("\n\nYou are following the skill in {}/SKILL.md:\n", skill.path);
        let body = crate::files::blocking("read a skill", move || skill.body()).await.unwrap_or_default();
        kept += &(heading + &text::abridge(&body, bytes / names.len()));
    }
    kept
}

/// Adds what must outlive any summary, however poor.
fn frame(body: &str, request: &ModelRequest) -> String {
    let mut framed = format!(
        "<summary>\n{body}\n</summary>\nThis summary replaces earlier messages, including any work already done on \
         the request that follows."
    );
    if request.prompt.tools.iter().any(|tool| tool.name == "recall") {
        framed += " They are all still stored: search them with `recall` rather than guessing or redoing work.";
    }
    let todos = request.cx.journal.read(|state| state.todos.clone());
    if request.cx.scope == Scope::Lead && !todos.is_empty() {
        framed += "\n\nYour to-do list:";
        for todo in todos {
            let status = match todo.status {
                TodoStatus::Pending => "pending",
                TodoStatus::InProgress => "in_progress",
                TodoStatus::Completed => "completed",
            };
            framed += &format!("\n- [{status}] {}", todo.content);
        }
    }
    framed
}

/// The messages as text within about `bytes`. Long ones are cut first, so that short ones are whole.
fn transcript(messages: &[Arc<Message>], bytes: usize) -> String {
    let earlier = messages.first().filter(|first| is_summary(0, first));
    let entries: Vec<String> = messages.iter().skip(earlier.iter().len()).map(|message| entry(message)).collect();
    let earlier = earlier.map(|summary| format!("Earlier summary:\n{}\n\n", text::abridge(summary.text(), bytes / 2)));
    let earlier = earlier.unwrap_or_default();

    let bytes = bytes.saturating_sub(earlier.len());
    let mut each = bytes;
    while each > SHORTEST_EXCERPT && entries.iter().map(|entry| entry.len().min(each + 40)).sum::<usize>() > bytes {
        each -= each / 4;
    }
    let entries: Vec<_> = entries.iter().map(|entry| text::abridge(entry, each)).collect();
    earlier + &text::abridge(&entries.join("\n"), bytes)
}

fn entry(message: &Message) -> String {
    match message {
        Message::User(said) if said.author == Author::Harness => format!("Reminder: {}", said.text),
        Message::User(said) => {
            said.files.iter().fold(format!("User: {}", said.text), |entry, path| entry + "\nAttached: " + path)
        }
        Message::Assistant(reply) => {
            reply.calls.iter().fold(format!("Agent: {}", reply.text), |entry, call| format!("{entry}\nCalls {call}"))
        }
        Message::Tool(result) => format!("Result of {}: {}", result.name, result.text),
    }
}
