//! The one error type that the loop, the middleware and the tools share.

use std::time::Duration;

/// A result whose error is Troika's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run, a model call or a tool call did not finish.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An ordinary failure. From a tool it becomes a result for the model; elsewhere it fails the run.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("cancelled")]
    Cancelled,
    /// A question is in the log and nobody is here to answer it.
    #[error("waiting for a person")]
    Waiting,
    #[error("another process has taken this thread over")]
    LeaseLost,
    #[error("{0}")]
    Storage(String),
}

impl Error {
    /// An [`Error::Failed`] with this message.
    pub fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string())
    }

    /// Whether this stops the whole run, rather than being something to tell the model.
    pub fn aborts_run(&self) -> bool {
        !matches!(self, Self::Failed(_) | Self::Model(_))
    }
}

/// A failed model call. The message never holds a key.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    pub fault: Fault,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl ModelError {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), retry_after: None }
    }
}

/// What kind of trouble a provider is in, which decides what is done about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    RateLimited,
    /// Overloaded, unreachable, stalled, or cut off in mid-stream.
    Unavailable,
    /// The request is larger than the model's window.
    Overflow,
    BadKey,
    QuotaSpent,
    /// The request was refused, and sending it again would not help.
    Rejected,
}

impl Fault {
    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::RateLimited | Self::Unavailable)
    }
}
