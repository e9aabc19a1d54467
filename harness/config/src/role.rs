use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use crate::{Approval, Tuning};

/// Where a role was found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Bundled,
    User(PathBuf),
    Project(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bundled => "bundled",
            Self::User(_) => "user",
            Self::Project(_) => "project",
        })
    }
}

/// A folder under `agents/`: who the lead is, and what it may use.
#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub name: String,
    pub description: String,
    /// The text of `SOUL.md`.
    pub soul: String,
    pub model: Option<String>,
    /// For this and `skills`, `None` means all.
    pub tool_groups: Option<Vec<String>>,
    pub skills: Option<Vec<String>>,
    pub tuning: Tuning,
    pub approvals: BTreeMap<String, Approval>,
    pub origin: Origin,
}

/// The role of a run that names none: no limits and no soul.
impl Default for Role {
    fn default() -> Self {
        Self {
            name: Self::DEFAULT_NAME.into(),
            description: String::new(),
            soul: String::new(),
            model: None,
            tool_groups: None,
            skills: None,
            tuning: Tuning::default(),
            approvals: BTreeMap::new(),
            origin: Origin::Bundled,
        }
    }
}

impl Role {
    pub const DEFAULT_NAME: &str = "lead_agent";

    pub fn allows_skill(&self, name: &str) -> bool {
        self.skills.as_ref().is_none_or(|skills| skills.iter().any(|listed| listed == name))
    }

    /// `mcp` covers every `mcp:<server>`.
    pub fn allows_group(&self, group: &str) -> bool {
        let covers = |listed: &String| listed == group || (listed == "mcp" && group.starts_with("mcp:"));
        self.tool_groups.as_ref().is_none_or(|groups| groups.iter().any(covers))
    }
}
