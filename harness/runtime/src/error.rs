//! Why the harness would not, or could not, do as it was asked.

use troika_store::StoreError;

/// A refusal or failure outside a run. What goes wrong inside one is its [`Outcome`](crate::Outcome).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HarnessError {
    /// The request or the settings are at fault. No model was called.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Failed(#[from] troika_core::Error),
}

pub(crate) type Result<T, E = HarnessError> = std::result::Result<T, E>;

pub(crate) fn invalid(message: impl ToString) -> HarnessError {
    HarnessError::Invalid(message.to_string())
}
