//! Asking a person.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Scope, ToolCall};

/// What a tool call needs from a person before it can go on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Question {
    /// May this call run?
    Approval,
    /// May this command run on the host, with no sandbox? No flag answers this in advance.
    UnisolatedShell,
    /// Shall the work go ahead like this? Words ask for a change.
    Proposal { proposal: String },
    Clarification {
        question: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        context: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        options: Vec<String>,
        /// A form to fill in, as the model described it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        fields: Vec<Value>,
    },
}

impl Question {
    /// Whether `answer` settles this question. Words never approve a call.
    pub fn accepts(&self, answer: &Answer) -> bool {
        match answer {
            Answer::Approve => !matches!(self, Self::Clarification { .. }),
            Answer::Text { .. } => matches!(self, Self::Clarification { .. } | Self::Proposal { .. }),
            Answer::Reject { .. } => true,
        }
    }
}

/// A person's reply to a [`Question`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    Approve,
    Reject { reason: Option<String> },
    Text { text: String },
}

/// Someone who can be asked while the run stays alive, such as the user at a terminal.
#[async_trait]
pub trait Person: Send + Sync {
    /// `None` leaves the question in the log, and the run waiting. Subagents may ask at the same time, and the
    /// future is dropped if the run is cancelled.
    async fn answer(&self, scope: &Scope, call: &ToolCall, question: &Question) -> Option<Answer>;
}
