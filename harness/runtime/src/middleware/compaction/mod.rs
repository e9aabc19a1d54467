//! Keeps the model's view inside its window by summarising the older part. The log keeps every original.

mod cut;
mod summary;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;
use tower::ServiceExt;
use troika_config::Size;
use troika_core::{Error, Event, Fault, Message, ModelRequest, Prompt, Reply, Result, Service};

use self::cut::{Keep, cut};
use crate::engine::Engine;
use crate::plan::Plan;

/// How often a request that the provider finds too large is shrunk and sent again.
const OVERFLOW_RETRIES: u32 = 3;

pub(crate) struct Compaction {
    plan: Arc<Plan>,
    /// The configured window, until an overflow shows that the real one is smaller.
    window: AtomicU64,
}

impl Compaction {
    pub fn new(plan: &Arc<Plan>, engine: &Engine) -> Self {
        Self { plan: plan.clone(), window: engine.config.window().into() }
    }

    pub(super) async fn keep_within_window(
        self: Arc<Self>,
        mut request: ModelRequest,
        inner: Service<ModelRequest>,
    ) -> Result<Reply> {
        let config = &self.plan.settings.config.summarization;
        if config.enabled {
            self.compact_if_due(&mut request).await?;
        }
        let mut overflows = 0;
        loop {
            let mut error = match inner.clone().oneshot(request.clone()).await {
                Err(Error::Model(error)) if error.fault == Fault::Overflow => error,
                outcome => return outcome,
            };
            overflows += 1;
            if config.enabled && overflows <= OVERFLOW_RETRIES && self.shrink(&mut request, overflows).await? {
                continue;
            }
            error.message += match config.enabled {
                true => " (compaction cannot make it fit: shorten the request, or attach long text as a file)",
                false => " (set `summarization.enabled` to go on in a shorter view)",
            };
            return Err(error.into());
        }
    }

    /// Summarises all but the last step, and says how many messages left the view.
    pub async fn on_demand(&self, request: &mut ModelRequest) -> Result<usize> {
        let cut = cut(&request.prompt.messages, Keep::Messages(0), u64::MAX);
        self.compact(request, cut, 0).await
    }

    async fn compact_if_due(&self, request: &mut ModelRequest) -> Result<()> {
        let (config, window) = (&self.plan.settings.config.summarization, self.window.load(Relaxed));
        let (size, count) = (size(&request.prompt), request.prompt.messages.len());
        let reached = |trigger: &&Size| match Keep::of(trigger, window) {
            Keep::Tokens(tokens) => size >= tokens,
            Keep::Messages(messages) => count >= messages,
        };
        let Some(trigger) = config.trigger.iter().chain(&[Size::Fraction(0.9)]).find(reached) else { return Ok(()) };
        // Where the request itself fills the window, a summary at every step would gain next to nothing.
        let worthwhile = if matches!(trigger, Size::Messages(_)) { 0 } else { size / 10 };
        let cut = cut(&request.prompt.messages, Keep::of(&config.keep, window), window / 2);
        self.compact(request, cut, worthwhile).await.map(drop)
    }

    /// Drops more with each overflow in a row, and in the end all that can go. Says whether anything went.
    async fn shrink(&self, request: &mut ModelRequest, overflows: u32) -> Result<bool> {
        self.window.fetch_min(size(&request.prompt), Relaxed);
        let room = if overflows < OVERFLOW_RETRIES { self.window.load(Relaxed) >> (overflows + 1) } else { 0 };
        let partly = cut(&request.prompt.messages, Keep::Tokens(room), room);
        let everything = request.prompt.messages.len();
        Ok(self.compact(request, partly, 0).await? > 0 || self.compact(request, everything, 0).await? > 0)
    }

    /// Replaces the messages before `cut`, if they come to at least `worthwhile` tokens, and counts those that went.
    async fn compact(&self, request: &mut ModelRequest, cut: usize, worthwhile: u64) -> Result<usize> {
        let staying: Vec<usize> = request.cx.read(|talk| talk.request().collect());
        let before = &request.prompt.messages[..cut];
        let going =
            || before.iter().enumerate().filter(|(at, message)| !staying.contains(at) && !is_summary(*at, message));
        let (count, tokens) = (going().count(), going().map(|(_, message)| message.estimated_tokens()).sum::<u64>());
        if count == 0 || tokens < worthwhile {
            return Ok(0);
        }
        let (summary, mut events) = summary::write(&self.plan, request, cut, self.window.load(Relaxed)).await?;
        events.push(Event::Compacted { summary, dropped: cut });
        request.record_all(events).await?;
        Ok(count)
    }
}

/// Troika's own words open a view only when they are a summary.
fn is_summary(at: usize, message: &Message) -> bool {
    at == 0 && matches!(message, Message::User(message) if message.author == troika_core::Author::Harness)
}

/// Twice what English takes.
const MOST_BYTES_A_TOKEN: u64 = 8;

/// The prompt's size in tokens: the provider's last count, where it still holds, plus an estimate of what came after.
fn size(prompt: &Prompt) -> u64 {
    let mut since = 0;
    for message in prompt.messages.iter().skip(prompt.carried_over).rev() {
        match message.as_ref() {
            // Some servers count only what they did not have cached, so a very low figure is not believed.
            Message::Assistant(reply) if !reply.usage.estimated => {
                let bytes: usize = prompt.messages.iter().map(|message| bytes_of(message)).sum();
                return reply.usage.total().saturating_add(since).max(bytes as u64 / MOST_BYTES_A_TOKEN);
            }
            _ => since += message.estimated_tokens(),
        }
    }
    prompt.estimated_tokens()
}

/// Unlike an estimate of tokens this reads no text, so it is cheap enough for every message at every step.
fn bytes_of(message: &Message) -> usize {
    fn within(value: &Value) -> usize {
        match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(within).sum(),
            Value::Object(fields) => fields.iter().map(|(name, field)| name.len() + within(field)).sum(),
            _ => 1,
        }
    }
    let besides: usize = match message {
        Message::User(message) => message.notes.iter().map(|note| note.text.len()).sum(),
        Message::Assistant(reply) => reply.calls.iter().flat_map(|call| call.arguments.values()).map(within).sum(),
        _ => 0,
    };
    message.text().len() + besides
}
