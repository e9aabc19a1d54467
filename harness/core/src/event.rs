//! Everything that can happen in a thread. These types are the stored format: add to them, never change them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Answer, Question, Reply, ToolResult, Usage, UserMessage};

/// An [`Event`] in its place in a thread's log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Counts from 1 within the thread, with no gaps.
    pub seq: u64,
    pub run: String,
    pub scope: Scope,
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

/// Whose conversation an event belongs to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub enum Scope {
    Lead,
    /// A subagent, named by the id of the `task` call that started it, or a [step](Self::step) of a workflow.
    Child(String),
}

impl Scope {
    /// One of the many subagents behind a single call of the lead.
    pub fn step(call: &str, name: &str) -> Self {
        Self::Child(format!("{call}.{name}"))
    }

    /// Whether the subagent called `child` works for the lead's `call`.
    pub fn serves(child: &str, call: &str) -> bool {
        child.split('.').next() == Some(call)
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Lead => "lead",
            Self::Child(call) => call,
        }
    }
}

impl From<Scope> for String {
    fn from(scope: Scope) -> Self {
        scope.as_str().to_owned()
    }
}

impl From<String> for Scope {
    fn from(name: String) -> Self {
        if name == Self::Lead.as_str() { Self::Lead } else { Self::Child(name) }
    }
}

/// One fact about a thread.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Work on a new request begins, with fresh budgets.
    RunStarted {
        agent: String,
        model: String,
    },
    /// Work on the same request goes on. `crashed` says that the last process died without a word.
    RunResumed {
        crashed: bool,
    },
    RunEnded(RunEnd),
    /// The process is leaving on purpose, and another may carry the run on.
    HandedOver,

    User(UserMessage),
    Reply(Reply),
    /// Committed before a call can have any effect. Read-only calls have none.
    CallStarted {
        call: String,
    },
    Result(ToolResult),
    Asked {
        call: String,
        question: Question,
    },
    Answered {
        call: String,
        answer: Answer,
    },
    /// Words from the user that become a [`Event::User`] at the lead's next step.
    Steered {
        text: String,
    },
    /// Troika's word to the model. `key` lets middleware say a thing once a run.
    Reminded {
        key: String,
        text: String,
    },
    /// A limit was reached: the model must now answer, without tools.
    Capped {
        reason: String,
        text: String,
    },

    /// The model, system prompt or tools differ from those of the requests before.
    PrefixChanged {
        fingerprint: String,
    },
    /// The first `dropped` messages leave the model's view, and `summary` stands for them.
    Compacted {
        summary: String,
        dropped: usize,
    },
    /// A model call that added no message, such as a title or a summary.
    Spent {
        purpose: String,
        usage: Usage,
    },

    /// The model has opened a skill's instructions, which makes it active for the rest of the request.
    SkillRead {
        name: String,
    },
    /// A search found these tools, which the model is shown from now on.
    ToolsFound {
        names: Vec<String>,
    },

    /// A subagent has its turn to run: for the first time, or again after a resume.
    TaskStarted {
        subagent: String,
        description: String,
        model: String,
        limit_seconds: u64,
    },
    TaskEnded(TaskEnd),

    Todos {
        todos: Vec<Todo>,
    },
    Presented {
        paths: Vec<String>,
    },
    Titled {
        title: String,
    },
    /// The evidence behind the report that follows, and every place that was read for it.
    Cited {
        sources: Vec<Source>,
        visited: Vec<String>,
    },
    /// Something that the user should know, and the model need not.
    Notice {
        text: String,
    },

    /// The events before this one are a copy of another thread's, up to its `at_seq`.
    Forked {
        thread: String,
        at_seq: u64,
    },
    /// The events after `to` and before this one no longer count. Readers skip them before folding.
    Rewound {
        to: u64,
    },
}

impl Event {
    /// The serialised tag, for a column that can be searched.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::RunStarted { .. } => "run_started",
            Self::RunResumed { .. } => "run_resumed",
            Self::RunEnded(_) => "run_ended",
            Self::HandedOver => "handed_over",
            Self::User(_) => "user",
            Self::Reply(_) => "reply",
            Self::CallStarted { .. } => "call_started",
            Self::Result(_) => "result",
            Self::Asked { .. } => "asked",
            Self::Answered { .. } => "answered",
            Self::Steered { .. } => "steered",
            Self::Reminded { .. } => "reminded",
            Self::Capped { .. } => "capped",
            Self::PrefixChanged { .. } => "prefix_changed",
            Self::Compacted { .. } => "compacted",
            Self::Spent { .. } => "spent",
            Self::SkillRead { .. } => "skill_read",
            Self::ToolsFound { .. } => "tools_found",
            Self::TaskStarted { .. } => "task_started",
            Self::TaskEnded(_) => "task_ended",
            Self::Todos { .. } => "todos",
            Self::Presented { .. } => "presented",
            Self::Titled { .. } => "titled",
            Self::Cited { .. } => "cited",
            Self::Notice { .. } => "notice",
            Self::Forked { .. } => "forked",
            Self::Rewound { .. } => "rewound",
        }
    }
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum RunEnd {
    Done,
    Waiting,
    Cancelled,
    Failed { error: String },
}

/// How a subagent ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum TaskEnd {
    Done,
    TimedOut,
    Cancelled,
    Failed { error: String },
}

/// A page, file or tool result that a report cites as `[number]`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub number: usize,
    pub title: String,
    /// A URL, a sandbox path, or a tool call.
    pub location: String,
    pub learnings: Vec<Learning>,
}

/// A claim, and the words of a source that bear it out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Learning {
    #[serde(alias = "learning", alias = "text")]
    pub claim: String,
    pub quote: String,
}

/// One line of the lead's to-do list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Todo {
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}
