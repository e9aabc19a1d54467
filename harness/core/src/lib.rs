//! The agent loop, and the contracts that everything else in Troika plugs into.
//!
//! A thread is an append-only [`Log`] of [`Event`]s, and its [`ThreadState`] is a pure fold of that log. The
//! [loop](Agent::drive) takes each next action from the state, so a resumed run is no different from a new one. It
//! calls a [`Model`] and [`Tool`]s through tower services, which a [`Hook`] can wrap.
//!
//! This crate does no I/O of its own beyond storing images, and knows nothing of settings, databases or HTTP.
//!
//! ```
//! use troika_core::{Hook, Result, ToolOutput, ToolRequest, async_trait, hook};
//!
//! /// Refuses every call that names a file under `/etc`.
//! struct NoEtc;
//!
//! #[async_trait]
//! impl Hook<ToolRequest> for NoEtc {
//!     async fn before(&self, request: &mut ToolRequest) -> Result<Option<ToolOutput>> {
//!         let is_refused = request.call.text_argument("path").is_some_and(|path| path.starts_with("/etc"));
//!         Ok(is_refused.then(|| ToolOutput::error("that folder is closed")))
//!     }
//! }
//!
//! let layer = hook(NoEtc);
//! ```
#![warn(missing_docs)]

#[doc(hidden)]
pub mod address;
mod agent;
#[doc(hidden)]
pub mod body;
#[doc(hidden)]
pub mod causes;
mod clock;
mod context;
mod conversation;
pub mod encoding;
mod error;
mod event;
mod journal;
mod message;
mod middleware;
mod model;
#[doc(hidden)]
pub mod nesting;
mod person;
mod question;
mod sandbox;
mod spec;
mod state;
pub mod text;
mod tool;
mod usage;
mod withholding;

pub use agent::{Agent, UNKNOWN_OUTCOME};
pub use async_trait::async_trait;
pub use clock::Clock;
pub use context::Context;
pub use conversation::{Conversation, OpenCall};
pub use error::{Error, Fault, ModelError, Result, ToolFault};
pub use event::{CheckResult, Event, Learning, Record, RunEnd, Scope, Source, TaskEnd, Todo, TodoStatus};
pub use journal::{Delta, Journal, Log, Signal, Sink, Watcher};
pub use message::{Author, Finish, Image, Message, Note, Replay, Reply, ToolCall, ToolResult, UserMessage};
pub use middleware::{
    Advice, Hook, Layer, ModelRequest, Request, RunRequest, Service, ToolRequest, around, hook, stack,
};
pub use model::{Model, Prompt};
pub use person::Person;
pub use question::{Answer, Question};
pub use sandbox::{Capture, Command, CommandEnd, CommandOutput, Mount, Mounts, Sandbox, paths};
pub use spec::{Capability, Effect, ToolSpec};
pub use state::{RunState, ThreadState};
pub use tokio_util::sync::CancellationToken;
pub use tool::{Tool, ToolOutput};
pub use usage::Usage;
pub use withholding::Withholding;
