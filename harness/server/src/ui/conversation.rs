//! The parts of a thread's page, rendered from its [`Transcript`].

use askama::Template;
use axum::response::Html;
use troika_core::{Delta, RunEnd, Todo, TodoStatus};
use troika_runtime::queue::Draft;
use troika_store::{Status, ThreadRow};

use super::markdown::Markdown;
use super::timeline::TimelinePart;
use super::transcript::{Block, Body, Reply, Transcript};
use super::words::{self, Taste};
use super::{decisions, files, icon, render};
use crate::error::Result;
use crate::extract::Params;
use crate::routes::OwnThread;
use crate::routes::files::escaped_path;
use crate::service::{Session, blocking};

#[derive(Template)]
#[template(path = "block.html")]
struct BlockPart<'a> {
    t: Taste,
    thread: &'a str,
    block: &'a Block,
}

impl BlockPart<'_> {
    fn prose(&self, reply: &Reply) -> String {
        Markdown { sources: &reply.sources, ..Markdown::of(self.thread) }.render(&reply.text)
    }

    fn preview(&self, path: &str) -> String {
        format!("/ui/t/{}/preview{}", self.thread, escaped_path(path))
    }
}

#[derive(Template)]
#[template(path = "draft.html")]
struct DraftPart<'a> {
    t: Taste,
    reasoning: &'a str,
    prose: String,
    delay: &'a Option<Delta>,
}

#[derive(Template)]
#[template(path = "status.html")]
struct StatusPart {
    t: Taste,
    /// The run that can be stopped or steered.
    run: Option<String>,
    error: Option<String>,
    can_resume: bool,
    /// The event from which the last request can be answered anew.
    request: Option<u64>,
    decisions: Vec<decisions::Decision>,
}

#[derive(Template)]
#[template(path = "plan.html")]
struct PlanPart<'a> {
    t: Taste,
    todos: &'a [Todo],
}

impl PlanPart<'_> {
    fn done(&self) -> usize {
        self.todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count()
    }
}

#[derive(Template)]
#[template(ext = "html", source = r#"<h1 id="title">{{ title }}</h1>"#)]
struct TitlePart<'a> {
    title: &'a str,
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<button class="quiet earlier" data-earlier="/ui/t/{{ thread }}/earlier?before={{ before }}">{{ t.say("Show earlier messages") }}</button>"#
)]
struct EarlierPart<'a> {
    t: Taste,
    thread: &'a str,
    before: u64,
}

/// Each of a page's parts but the blocks and the draft. Each is one element with an id.
#[derive(Default)]
pub(super) struct Parts {
    pub title: String,
    pub status: String,
    pub plan: String,
    pub timeline: String,
    pub files: String,
}

impl Transcript {
    /// The blocks that have changed since `after`. From 0, they follow a way to the earlier ones.
    pub async fn blocks(&self, t: Taste, thread: &str, after: u64) -> Result<Vec<String>> {
        let changed: Vec<_> = self.blocks.iter().filter(|block| block.changed > after).cloned().collect();
        let before = self.blocks.front().filter(|_| self.has_earlier && after == 0).map(|first| first.seq);
        let (earlier, thread) = (before.map(|before| render(&EarlierPart { t, thread, before })), thread.to_owned());
        blocking(move || {
            earlier
                .into_iter()
                .chain(changed.iter().map(|block| render(&BlockPart { t, thread: &thread, block })))
                .collect()
        })
        .await
    }

    pub async fn parts(&self, t: Taste, session: &Session, thread: &ThreadRow) -> Result<Parts> {
        let last = match session.store().runs(&thread.id, 1, 0).await?.pop() {
            Some(run) => Some(session.app.queue.current(run).await?),
            None => None,
        };
        let run = last.as_ref().filter(|run| !run.status.is_finished()).map(|run| run.id.clone());
        let (end, is_idle) = (&self.state.run.end, run.is_none());
        let is_waiting = is_idle && *end == Some(RunEnd::Waiting);
        let status = StatusPart {
            t,
            error: last.filter(|run| run.status == Status::Failed).and_then(|run| run.error),
            can_resume: is_idle && !is_waiting && self.request > 0 && self.state.lead.answer().is_none(),
            request: Some(self.request).filter(|request| is_idle && !is_waiting && *request > 0),
            decisions: if is_waiting { decisions::of(session, thread, &self.state).await } else { Vec::new() },
            run,
        };
        Ok(Parts {
            title: render(&TitlePart { title: self.state.title.as_deref().unwrap_or(t.say("New thread")) })?,
            status: render(&status)?,
            plan: render(&PlanPart { t, todos: &self.state.todos })?,
            timeline: render(&TimelinePart { t, timeline: &self.timeline })?,
            files: files::list(t, session, thread).await?,
        })
    }
}

/// The reply that is being written. Its code is highlighted once it is whole.
pub(super) fn draft(t: Taste, thread: &str, draft: &Draft) -> Result<String> {
    let prose = Markdown { highlights: false, ..Markdown::of(thread) }.render(&draft.text);
    render(&DraftPart { t, reasoning: &draft.reasoning, prose, delay: &draft.delay })
}

pub(super) async fn earlier(OwnThread(session, thread): OwnThread, t: Taste, params: Params) -> Result<Html<String>> {
    let (mut transcript, until) = (Transcript::default(), params.number("before")?.unwrap_or(0).saturating_sub(1));
    transcript.catch_up(session.store(), &thread.id, until).await?;
    Ok(Html(transcript.blocks(t, &thread.id, 0).await?.concat()))
}
