//! What can be shown of the servers. None of it holds a secret.

use std::fmt;

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ServerStatus {
    pub name: String,
    pub description: String,
    /// `stdio`, `http` or `sse`. A faulty entry has none.
    pub transport: Option<&'static str>,
    pub state: ServerState,
    pub error: Option<String>,
    pub tools: Vec<ToolStatus>,
    /// Which tools are left out, and why.
    pub warnings: Vec<String>,
    /// How many sessions it has open.
    pub sessions: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServerState {
    Disabled,
    /// Nobody has asked for its tools yet.
    Idle,
    Starting,
    Ready,
    /// Its entry is faulty, or the last attempt to use it failed.
    Failed,
}

impl fmt::Display for ServerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolStatus {
    /// The name that the model sees.
    pub name: String,
    pub description: String,
    pub read_only: bool,
}
