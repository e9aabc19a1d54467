//! What `extensions_config.json` says.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;

use crate::{Diagnostic, Secret};

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Extensions {
    pub mcp_servers: IndexMap<String, McpServer>,
    /// Whether each listed skill is on.
    pub skills: BTreeMap<String, bool>,
}

impl Extensions {
    pub fn skill_enabled(&self, name: &str) -> bool {
        self.skills.get(name).copied().unwrap_or(true)
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct McpServer {
    pub enabled: bool,
    pub description: String,
    /// How to reach it, or why the entry is skipped.
    pub transport: Result<McpTransport, Diagnostic>,
    /// Whether its tools are named `<server>_<tool>`.
    pub tool_name_prefix: bool,
    pub session_init_timeout: Duration,
    pub tool_call_timeout: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum McpTransport {
    Stdio(McpCommand),
    /// Streamable HTTP.
    Http(McpEndpoint),
    Sse(McpEndpoint),
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct McpCommand {
    pub command: String,
    /// Any of them may hold a key.
    pub args: Vec<Secret>,
    pub env: BTreeMap<String, Secret>,
    pub cwd: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct McpEndpoint {
    /// Hosted servers often take their key in the address.
    pub url: Secret,
    pub headers: BTreeMap<String, Secret>,
    pub oauth: Option<Box<OAuth>>,
}

/// How to get a token for an MCP server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OAuth {
    pub token_url: String,
    /// `Some` for the `refresh_token` grant, `None` for `client_credentials`.
    pub refresh_token: Option<Secret>,
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub extra_token_params: BTreeMap<String, Secret>,
    /// This and the next two name fields of the token reply.
    pub token_field: String,
    pub token_type_field: String,
    pub expires_in_field: String,
    pub default_token_type: String,
    pub refresh_skew: Duration,
}
