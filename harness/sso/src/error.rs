//! Why a sign-in did not succeed.

use troika_core::{causes, text};

/// The result of a step of a sign-in.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a sign-in did not succeed. Each message is fit to show.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The provider could not be reached, or does not fit the settings.
    #[error("the identity provider cannot be used: {0}")]
    Provider(String),
    /// The person is not let in.
    #[error("the sign-in is refused: {0}")]
    Refused(String),
}

/// An error with its causes, on one line.
pub(crate) fn describe(error: &dyn std::error::Error) -> String {
    text::one_line(&causes::describe(error), 600)
}

pub(crate) fn unusable(error: impl std::error::Error) -> Error {
    Error::Provider(describe(&error))
}
