//! One stream for each open page, which sends the parts that differ from those it sent last. It works from the log
//! and the settings alone, so a page that reconnects, to any server, ends up as if it had never been away.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_stream::try_stream;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::Stream;
use serde::Serialize;
use troika_runtime::Snapshot;
use troika_runtime::queue::Draft;

use super::transcript::Transcript;
use super::words::Taste;
use super::{conversation, pages, settings};
use crate::access;
use crate::error::Result;
use crate::extract::Params;
use crate::service::{Session, blocking};

/// How often to look at what is in memory. The database, which other processes write too, is asked every few looks.
const TICK: Duration = Duration::from_millis(50);
const THREAD_TICKS: u64 = 6;
const LIST_TICKS: u64 = 20;

#[derive(Default, Serialize)]
struct Update {
    /// Elements that take the place of those with their ids.
    parts: Vec<String>,
    /// The same, except that new ones go at the end of the conversation.
    blocks: Vec<String>,
    /// The blocks are the whole conversation.
    resets: bool,
    threads_changed: bool,
    /// The page must be loaded anew: its thread is gone, or its key is.
    is_stale: bool,
    seq: u64,
    /// The server's clock, in milliseconds.
    now: i64,
}

struct Page {
    t: Taste,
    session: Session,
    headers: HeaderMap,
    thread: Option<String>,
    section: Option<String>,
    /// The last event that the page has.
    seq: u64,
    transcript: Transcript,
    draft: Option<Draft>,
    was_busy: Option<bool>,
    snapshot: Option<Arc<Snapshot>>,
    sent: HashMap<&'static str, String>,
}

pub(super) async fn stream(
    session: Session,
    t: Taste,
    params: Params,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let [thread, section] = ["thread", "section"].map(|name| params.text(name).map(str::to_owned));
    let (seq, (transcript, draft, was_busy, snapshot, sent)) = (params.number("seq")?.unwrap_or(0), Default::default());
    let page = Page { t, session, headers, thread, section, seq, transcript, draft, was_busy, snapshot, sent };
    Ok(([("x-accel-buffering", "no")], Sse::new(page.updates()).keep_alive(KeepAlive::new())))
}

impl Page {
    fn updates(mut self) -> impl Stream<Item = Result<Event>> {
        try_stream! {
            for tick in 0.. {
                let (began, mut update) = (Instant::now(), Update::default());
                match self.look(tick, &mut update).await {
                    Err(refusal) if refusal.status.is_client_error() => update.is_stale = true,
                    looked => looked?,
                }
                (update.seq, update.now) = (self.seq, jiff::Timestamp::now().as_millisecond());
                let cost = began.elapsed();
                if !update.parts.is_empty() || !update.blocks.is_empty() || update.resets || update.threads_changed || update.is_stale {
                    yield Event::default().json_data(&update).map_err(crate::error::internal)?;
                }
                if update.is_stale || self.session.app.queue.is_closing() {
                    break;
                }
                // A page that is costly to render is rendered less often.
                tokio::time::sleep(TICK.max(cost.min(TICK * 5) * 2)).await;
            }
        }
    }

    async fn look(&mut self, tick: u64, update: &mut Update) -> Result<()> {
        let (t, session) = (self.t, self.session.clone());
        let snapshot = session.app.harness.snapshot();
        let has_reloaded = !self.snapshot.replace(snapshot.clone()).is_some_and(|last| Arc::ptr_eq(&last, &snapshot));
        if has_reloaded {
            let parts = [
                ("troubles", pages::troubles(t, &session)?),
                ("pickers", pages::pickers(t, &session)?),
                ("welcome", pages::welcome(t, &session)?),
            ];
            parts.into_iter().for_each(|(name, part)| self.offer(name, part, &mut update.parts));
        }
        // Memory and the servers' states change without a reload.
        let is_due = |section: &String| {
            has_reloaded || (tick.is_multiple_of(THREAD_TICKS) && (section == "mcp" || section.starts_with("memory")))
        };
        if let Some(section) = self.section.clone().filter(is_due) {
            self.offer("settings", settings::section(t, &session, &section).await?, &mut update.parts);
        }
        let has_settled = match self.thread.clone() {
            Some(thread) => self.look_at_thread(&thread, tick, update).await?,
            None => false,
        };
        if tick.is_multiple_of(LIST_TICKS) || has_settled {
            access::session(session.app.clone(), &self.headers).await?;
            let list = pages::threads(t, &session, "", "").await?;
            update.threads_changed = self.sent.insert("threads", list.clone()) != Some(list);
        }
        Ok(())
    }

    /// Says whether a run has just begun or ended.
    async fn look_at_thread(&mut self, id: &str, tick: u64, update: &mut Update) -> Result<bool> {
        let (t, session) = (self.t, self.session.clone());
        let (draft, was_busy) = (session.app.queue.draft(id), self.was_busy);
        let has_news =
            draft.as_ref().map_or(self.draft.is_some(), |draft| self.draft.is_none() || draft.seq > self.seq);
        if has_news || tick.is_multiple_of(THREAD_TICKS) {
            let thread = session.thread(id).await?;
            self.was_busy = Some(session.app.queue.is_busy(&thread).await);
            if thread.last_seq != self.transcript.state.seq
                || self.was_busy != was_busy
                || tick.is_multiple_of(THREAD_TICKS * 5)
            {
                self.transcript.catch_up(session.store(), id, thread.last_seq).await?;
                let (transcript, seq) = (&self.transcript, self.transcript.state.seq);
                let has_gap =
                    transcript.has_earlier && transcript.blocks.front().is_some_and(|first| first.seq > self.seq);
                update.resets = has_gap || transcript.rewound_at > self.seq || self.seq > seq;
                update.blocks = transcript.blocks(t, id, if update.resets { 0 } else { self.seq }).await?;
                let parts = transcript.parts(t, &session, &thread).await?;
                let parts = [
                    ("title", parts.title),
                    ("status", parts.status),
                    ("plan", parts.plan),
                    ("timeline", parts.timeline),
                    ("files", parts.files),
                ];
                parts.into_iter().for_each(|(name, part)| self.offer(name, part, &mut update.parts));
                self.seq = seq;
            }
        }
        // A draft from before the latest event may be a reply that is a block by now.
        let draft =
            session.app.queue.draft(id).map(|draft| if draft.seq >= self.seq { draft } else { Draft::default() });
        if draft.as_ref().is_none_or(|draft| draft.seq <= self.seq) && (draft != self.draft || tick == 0)
            || !update.blocks.is_empty()
        {
            let (thread, shown) =
                (id.to_owned(), draft.clone().filter(|draft| draft.seq <= self.seq).unwrap_or_default());
            self.offer("draft", blocking(move || conversation::draft(t, &thread, &shown)).await?, &mut update.parts);
            self.draft = draft;
        }
        Ok(self.was_busy != was_busy)
    }

    fn offer(&mut self, name: &'static str, part: String, parts: &mut Vec<String>) {
        if self.sent.get(name) != Some(&part) {
            parts.push(part.clone());
            self.sent.insert(name, part);
        }
    }
}
