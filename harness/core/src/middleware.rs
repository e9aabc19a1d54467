//! The three tower services, and two short ways to write a layer for them.

use std::sync::Arc;

use async_trait::async_trait;
use tower::util::{BoxCloneSyncService, BoxCloneSyncServiceLayer};
use tower::{Layer as _, Service as _, ServiceExt};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::message::{Reply, ToolCall, UserMessage};
use crate::model::Prompt;
use crate::spec::Capability;
use crate::tool::{Tool, ToolOutput};

/// One of the three things that pass through middleware: a run, a model call or a tool call.
pub trait Request: Clone + Send + Sync + 'static {
    /// What the service gives for the request.
    type Response: Send + 'static;
}

/// A boxed tower service for `R`.
pub type Service<R> = BoxCloneSyncService<R, <R as Request>::Response, Error>;

/// A boxed tower layer for `R`. `Layer::new` takes any tower layer.
pub type Layer<R> = BoxCloneSyncServiceLayer<Service<R>, R, <R as Request>::Response, Error>;

/// A whole run of the lead. The response is its answer.
#[derive(Clone)]
#[non_exhaustive]
pub struct RunRequest {
    /// The lead's context.
    pub cx: Context,
    /// The user's new message, not yet in the log. Absent when a run resumes.
    pub input: Option<UserMessage>,
}

impl RunRequest {
    /// A request to run the lead on `input`, or without it to resume.
    pub fn new(cx: Context, input: Option<UserMessage>) -> Self {
        Self { cx, input }
    }
}

impl Request for RunRequest {
    type Response = String;
}

/// One turn of a model, for the lead or a subagent.
#[derive(Clone)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The context of the agent whose turn it is.
    pub cx: Context,
    /// What the model is sent.
    pub prompt: Prompt,
}

impl ModelRequest {
    /// A request for the next turn of the conversation in `cx`, whose messages replace those of `prompt`.
    pub fn new(cx: Context, prompt: Prompt) -> Self {
        let mut request = Self { cx, prompt };
        request.refresh();
        request
    }

    /// Commits an event that changes the model's view, and brings the prompt up to date.
    pub async fn record(&mut self, event: Event) -> Result<()> {
        self.record_all(vec![event]).await
    }

    /// As [`Self::record`], for several events in one transaction.
    pub async fn record_all(&mut self, events: Vec<Event>) -> Result<()> {
        self.cx.journal.record(&self.cx.scope, events).await?;
        self.refresh();
        Ok(())
    }

    fn refresh(&mut self) {
        self.cx.read(|conversation| {
            self.prompt.messages.clone_from(&conversation.messages);
            self.prompt.carried_over = conversation.carried_over;
        });
    }
}

impl Request for ModelRequest {
    type Response = Reply;
}

/// One tool call, for the lead or a subagent.
#[derive(Clone)]
#[non_exhaustive]
pub struct ToolRequest {
    /// The context of the agent that made the call.
    pub cx: Context,
    /// The call as the model made it.
    pub call: ToolCall,
    /// Absent if the agent has no tool of that name.
    pub tool: Option<Arc<dyn Tool>>,
    /// What an outer layer says about asking the user for this call.
    pub advice: Option<Advice>,
}

/// Overrides a tool's approval rule for one call. It never lifts a denial, or allows a shell that has no sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Advice {
    /// The call needs no approval.
    Allow,
    /// The user must approve the call.
    Ask,
}

impl ToolRequest {
    /// A request to make `call` with `tool`.
    pub fn new(cx: Context, call: ToolCall, tool: Option<Arc<dyn Tool>>) -> Self {
        Self { cx, call, tool, advice: None }
    }

    /// Whether the tool exists and has declared `capability`.
    pub fn tool_has(&self, capability: Capability) -> bool {
        self.tool.as_ref().is_some_and(|tool| tool.spec().has(capability))
    }
}

impl Request for ToolRequest {
    type Response = ToolOutput;
}

/// Middleware as two optional steps. Both run again when a run resumes, so keep lasting state
/// with [`Context::set_state`].
#[async_trait]
pub trait Hook<R: Request>: Send + Sync + 'static {
    /// May edit the request. An answer or an error skips the inner layers and `after`.
    async fn before(&self, _request: &mut R) -> Result<Option<R::Response>> {
        Ok(None)
    }

    /// Sees what the inner layers gave, errors and cancellation included, and may replace it.
    async fn after(&self, _request: &R, outcome: Result<R::Response>) -> Result<R::Response> {
        outcome
    }
}

/// Makes a layer of a [`Hook`].
pub fn hook<R: Request>(hook: impl Hook<R>) -> Layer<R> {
    around(Arc::new(hook), |hook, mut request: R, mut inner| async move {
        if let Some(early) = hook.before(&mut request).await? {
            return Ok(early);
        }
        // `oneshot` would keep room for a second request in this future, for as long as the call lasts.
        let outcome = match inner.ready().await {
            Ok(inner) => inner.call(request.clone()).await,
            Err(error) => Err(error),
        };
        hook.after(&request, outcome).await
    })
}

/// Makes a layer of a function that calls the inner service itself, as often as it likes.
pub fn around<R, S, F>(state: S, handle: fn(S, R, Service<R>) -> F) -> Layer<R>
where
    R: Request,
    S: Clone + Send + Sync + 'static,
    F: Future<Output = Result<R::Response>> + Send + 'static,
{
    Layer::<R>::new(tower::layer::layer_fn(move |inner: Service<R>| {
        // Cloning a boxed service clones what it captures. Without the `Arc`, that would be every layer within it.
        let shared = Arc::new((state.clone(), inner));
        tower::service_fn(move |request| {
            let (state, inner) = &*shared;
            handle(state.clone(), request, inner.clone())
        })
    }))
}

/// Wraps `inner` in `layers`, the first outermost.
pub fn stack<R: Request>(layers: &[Layer<R>], inner: Service<R>) -> Service<R> {
    layers.iter().rev().fold(inner, |service, layer| layer.layer(service))
}
