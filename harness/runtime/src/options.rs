//! What a caller can ask of a run.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use troika_config::Tuning;
use troika_core::{Answer, Person, Signal, ToolCall, UserMessage, Watcher};

/// The owner of threads that are made without a login.
pub const DEFAULT_OWNER: &str = "default";

/// A new request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Run {
    /// Created if it is new.
    pub thread: String,
    pub message: UserMessage,
    /// Host files to copy into the thread's uploads.
    pub attach: Vec<PathBuf>,
    pub options: RunOptions,
}

impl Run {
    /// `task`, in a new thread, for the default role and model.
    pub fn new(task: impl Into<String>) -> Self {
        let (thread, message) = (crate::new_thread_id(), UserMessage::new(task));
        Self { thread, message, attach: Vec::new(), options: RunOptions::default() }
    }
}

/// The choices that a run is stored with, and keeps when it is resumed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunOptions {
    pub agent: Option<String>,
    pub model: Option<String>,
    /// A host folder to work in, in place of the thread's own workspace.
    pub workspace: Option<PathBuf>,
    /// Skips clarifying questions and grants `ask` approvals, but never an unisolated shell.
    pub yes: bool,
    /// Neither reads nor adds to memory.
    pub no_memory: bool,
    /// Withholds the `task` tool.
    pub no_subagents: bool,
    /// Withholds `install_skill`, for a user who may not change the settings.
    pub no_install: bool,
    /// Lowers the lead's limit of model calls.
    pub max_steps: Option<u64>,
    /// Answers the request with this one call of a [`Workflow`](crate::Workflow), in place of the lead's model.
    pub workflow: Option<ToolCall>,
    /// Wins over the role's.
    pub tuning: Tuning,
}

/// How to carry on a run that was killed, failed or is waiting.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Resume {
    /// Given to every open question that it fits.
    pub answer: Option<Answer>,
    /// As [`RunOptions::yes`], from now on.
    pub yes: bool,
    /// Another model to go on with.
    pub model: Option<String>,
}

/// What a stored run has yet to put in the log.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Input {
    Message(UserMessage),
    /// A message from a client that keeps the conversation, after what leads up to it.
    Conversation(Vec<crate::queue::Earlier>, UserMessage),
    Continue(Option<Answer>),
}

/// Who is there while a run works. The default is nobody.
#[derive(Clone)]
pub struct Audience {
    pub(crate) watcher: Watcher,
    pub(crate) person: Option<Arc<dyn Person>>,
}

impl Audience {
    /// `watcher` hears every event and delta, on the run's own task, so it must return at once.
    pub fn watching(watcher: impl Fn(Signal) + Send + Sync + 'static) -> Self {
        Self { watcher: Arc::new(watcher), person: None }
    }

    /// Questions go to `person`. Without one, a question leaves the run waiting in the database.
    pub fn asking(self, person: Arc<dyn Person>) -> Self {
        Self { person: Some(person), ..self }
    }
}

impl Default for Audience {
    fn default() -> Self {
        Self::watching(drop)
    }
}
