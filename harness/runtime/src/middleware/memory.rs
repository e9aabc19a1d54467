//! Shows the lead what is remembered of the user, and queues the conversation to be learnt from.

use std::sync::Arc;

use troika_core::{Context, Event, Hook, Message, Note, RunRequest, async_trait};

use crate::error::Result;
use crate::memory::note::Occasion;
use crate::plan::Plan;

/// A resume is followed at once by the user's answers and any notices: this many events hold them all.
const RESUME_EVENTS: u64 = 64;

pub(super) struct Memory(pub Arc<Plan>);

#[async_trait]
impl Hook<RunRequest> for Memory {
    async fn before(&self, request: &mut RunRequest) -> troika_core::Result<Option<String>> {
        if !self.0.settings.config.memory.enabled || self.0.options.no_memory {
            return Ok(None);
        }
        // The job is stored before the run says anything, so there is no moment at which a kill could lose it.
        let (queued, note) = tokio::join!(self.queue(request), self.note(request));
        if let (Ok(Some(note)), Some(message)) = (&note, &mut request.input) {
            message.note(Note::MEMORY, note);
        }
        let unread = note.err().map(|error| format!("this run goes without memory: {error}"));
        let unqueued = queued.err().map(|error| format!("memory will not learn from this run: {error}"));
        for text in unread.into_iter().chain(unqueued) {
            request.cx.record(Event::Notice { text }).await?;
        }
        Ok(None)
    }
}

impl Memory {
    async fn queue(&self, RunRequest { cx, input, .. }: &RunRequest) -> Result<()> {
        let (plan, store) = (&self.0, self.0.harness.store());
        let mut after = cx.journal.read(|state| state.seq);
        if input.is_none() {
            let latest = store.history(&cx.thread, after.saturating_sub(RESUME_EVENTS), after).await?;
            let resumed = latest.iter().rfind(|record| matches!(record.event, Event::RunResumed { .. }));
            after = resumed.map_or(after, |record| record.seq);
        }
        Ok(store.queue_job(&cx.thread, after, &plan.role.name, &plan.engine.config.name).await?)
    }

    async fn note(&self, RunRequest { cx, input, .. }: &RunRequest) -> Result<Option<String>> {
        let (plan, config) = (&self.0, &self.0.settings.config.memory);
        let Some(message) = input.as_ref().filter(|_| config.injection_enabled) else { return Ok(None) };
        let thread = plan.harness.store().thread(&cx.thread).await?;
        let occasion = Occasion {
            task: message.text.clone(),
            in_view: notes_in_view(cx),
            thread_began: thread.created_at,
            // Compaction keeps the note, so it must leave a small window room to work in.
            budget: config.max_injection_tokens.min(plan.engine.config.window() / 4),
            threshold: config.fact_confidence_threshold,
        };
        plan.harness.memory(&thread.owner, &plan.role.name).note(occasion).await
    }
}

fn notes_in_view(cx: &Context) -> Vec<String> {
    cx.read(|talk| {
        let notes = talk.messages.iter().flat_map(|message| match message.as_ref() {
            Message::User(message) => message.notes.as_slice(),
            _ => &[],
        });
        notes.filter(|note| note.tag == Note::MEMORY).map(|note| note.text.clone()).collect()
    })
}
