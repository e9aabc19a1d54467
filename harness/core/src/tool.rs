//! The contract with a tool.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::{Context, Error, Event, Image, Result, ToolCall, ToolResult, text};

/// Something that a model can call.
#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> Arc<ToolSpec>;

    /// An [`Error::Failed`] goes to the model as the call's result. Long work should watch `cx.cancel`.
    async fn call(&self, call: &ToolCall, cx: &Context) -> Result<ToolOutput>;
}

/// How a tool is shown to the model, and how the loop must treat it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema of the arguments.
    pub parameters: Value,
    /// The group by which roles allow it. A tool without one is in every role.
    pub group: Option<String>,
    pub effect: Effect,
}

impl ToolSpec {
    /// A tool in no group that is assumed to change things.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters, group: None, effect: Effect::Writes }
    }

    pub fn in_group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    pub fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub(crate) fn estimated_tokens(&self) -> u64 {
        [&self.name, &self.description, &self.parameters.to_string()]
            .map(|part| text::estimate_tokens(part))
            .iter()
            .sum()
    }
}

/// What a call does to the world, which decides what runs together and what a resume may repeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Changes nothing outside the log. Runs beside its neighbours, and again after a crash.
    ReadOnly,
    /// Runs alone, in order, and at most once.
    Writes,
    /// Keeps its progress in the log and has its own time limit. Runs beside its neighbours, and goes on after a crash.
    Resumable,
}

/// What a tool gives back.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolOutput {
    pub text: String,
    pub is_error: bool,
    pub images: Vec<Image>,
    /// Committed together with the result.
    pub events: Vec<Event>,
}

impl ToolOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(cause: impl std::fmt::Display) -> Self {
        Self { is_error: true, ..Self::text(format!("Error: {cause}")) }
    }

    pub fn with_event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    /// Turns an ordinary failure into a result for the model, and passes on what aborts a run.
    pub fn from_error(error: Error) -> Result<Self> {
        if error.aborts_run() { Err(error) } else { Ok(Self::error(error)) }
    }

    /// The events that finish `call` with this output.
    pub fn into_events(self, call: &ToolCall) -> Vec<Event> {
        let Self { text, is_error, images, mut events } = self;
        events.push(Event::Result(ToolResult { is_error, images, ..ToolResult::new(call, text) }));
        events
    }
}
