//! What a waiting thread asks of its user, with the exact command or change.

use serde_json::{Value, json};
use similar::TextDiff;
use troika_core::{Question, Scope, ThreadState, ToolCall, paths};
use troika_store::ThreadRow;

use crate::service::{Session, blocking};
use crate::wire::interrupt;

const LARGEST_COMPARED: u64 = 1 << 20;

pub(super) struct Decision {
    pub id: String,
    pub by_subagent: bool,
    pub ask: Ask,
}

pub(super) enum Ask {
    /// Each line has its class.
    Approval {
        tool: String,
        subject: String,
        lines: Vec<(&'static str, String)>,
        on_host: bool,
    },
    Proposal(String),
    Question {
        question: String,
        context: String,
        options: Vec<String>,
    },
}

pub(super) async fn of(session: &Session, thread: &ThreadRow, state: &ThreadState) -> Vec<Decision> {
    let mut decisions = Vec::new();
    for (scope, open) in state.unanswered() {
        let id = interrupt::id(&scope, &open);
        let ask = match open.question {
            Some(Question::Proposal { proposal }) => Ask::Proposal(proposal),
            Some(Question::Clarification { question, context, options, fields }) => {
                let labels = fields.iter().filter_map(|field| field["label"].as_str().or(field["name"].as_str()));
                let context = context.iter().map(String::as_str).chain(labels).collect::<Vec<_>>().join("\n");
                Ask::Question { question, context, options }
            }
            question => {
                let (subject, lines) = effect(session, thread, &open.call).await;
                Ask::Approval {
                    tool: open.call.name,
                    subject,
                    lines,
                    on_host: question == Some(Question::UnisolatedShell),
                }
            }
        };
        decisions.push(Decision { id, by_subagent: scope != Scope::Lead, ask });
    }
    decisions
}

/// What the call acts on, and all that it would do there.
async fn effect(session: &Session, thread: &ThreadRow, call: &ToolCall) -> (String, Vec<(&'static str, String)>) {
    let word = |key: &str| call.arguments.get(key).and_then(Value::as_str);
    let flags =
        ["append", "replace_all"].into_iter().filter(|key| call.arguments.get(*key).is_some_and(|flag| flag != false));
    let subject = word("path").into_iter().chain(flags.clone()).map(visible).collect::<Vec<_>>().join(" · ");
    let plain = |text: &str| text.split('\n').map(|line| ("", visible(line))).collect();
    match (call.name.as_str(), word("command"), word("old_str").zip(word("new_str")), word("content")) {
        ("bash", Some(command), ..) => (String::new(), plain(command)),
        ("str_replace", _, Some((old, new)), _) => (subject, diff(old.into(), new.into()).await),
        ("write_file", .., Some(content)) => {
            let path = std::path::Path::new(paths::WORKSPACE).join(word("path").unwrap_or_default());
            let old = match session.open_artifact(thread, &path.to_string_lossy()).await {
                Ok((file, _)) if flags.count() == 0 => {
                    blocking(move || Ok(troika_tools::read_text(&file, LARGEST_COMPARED).ok())).await.ok().flatten()
                }
                _ => None,
            };
            (subject, diff(old.unwrap_or_default(), content.into()).await)
        }
        _ => (String::new(), plain(&format!("{:#}", json!(call.arguments)))),
    }
}

async fn diff(old: String, new: String) -> Vec<(&'static str, String)> {
    let compare = move || {
        let changes = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
        let class = |line: &str| {
            if line.starts_with('+') {
                "added"
            } else if line.starts_with('-') {
                "removed"
            } else {
                ""
            }
        };
        let text = changes.unified_diff().missing_newline_hint(false).to_string();
        Ok(text.lines().map(|line| (class(line), visible(line))).collect())
    };
    blocking(compare).await.unwrap_or_default()
}

/// Signs that would hide or reorder a part of the line are spelled out.
fn visible(line: &str) -> String {
    line.split('\t').map(troika_skills::printable).collect::<Vec<_>>().join("\t")
}
