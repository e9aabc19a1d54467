//! Keeps an agent to its role's tools. One rule both hides a tool from the model and refuses calls to it.

use std::sync::Arc;

use troika_config::{Approval, Config, ToolEntry};
use troika_core::{Hook, ModelRequest, Reply, Result, Tool, ToolOutput, ToolRequest, ToolSpec, async_trait, text};

use super::approval;
use crate::plan::Plan;

pub(crate) struct ToolFilter {
    plan: Arc<Plan>,
    /// For telling a model what it could have called.
    offered: String,
}

/// Whether the settings keep the stock tool `name`: all do, unless they list `tools`.
pub(crate) fn is_listed(config: &Config, name: &str) -> bool {
    config.tools.is_none() || entry(config, name).is_some()
}

fn entry<'a>(config: &'a Config, name: &str) -> Option<&'a ToolEntry> {
    let find = |name: &str| config.tools.as_ref()?.iter().find(|entry| entry.name == name);
    // DeerFlow's settings never list `view_image`, so it goes with the tool that reads files.
    find(name).or_else(|| find("read_file").filter(|_| name == "view_image"))
}

impl ToolFilter {
    pub fn new(plan: &Arc<Plan>) -> Self {
        Self { plan: plan.clone(), offered: String::new() }
    }

    pub(super) fn offering(self, tools: &[Arc<dyn Tool>]) -> Self {
        let allowed = tools.iter().map(|tool| tool.spec()).filter(|spec| self.refusal(spec).is_none());
        let offered = allowed.map(|spec| spec.name.clone()).collect::<Vec<_>>().join(", ");
        Self { offered: text::one_line(&offered, 600), ..self }
    }

    /// Why this run may not use the tool, if it may not.
    pub fn refusal(&self, spec: &ToolSpec) -> Option<&'static str> {
        let group = entry(&self.plan.settings.config, &spec.name).map(|entry| &entry.group).or(spec.group.as_ref());
        if group.is_some_and(|group| !self.plan.role.allows_group(group)) {
            return Some("is not allowed for this role");
        }
        (approval::policy(&self.plan, &spec.name) == Approval::Deny).then_some("is denied by the user's settings")
    }
}

#[async_trait]
impl Hook<ModelRequest> for ToolFilter {
    async fn before(&self, request: &mut ModelRequest) -> Result<Option<Reply>> {
        request.prompt.tools.retain(|spec| self.refusal(spec).is_none());
        Ok(None)
    }
}

#[async_trait]
impl Hook<ToolRequest> for ToolFilter {
    async fn before(&self, request: &mut ToolRequest) -> Result<Option<ToolOutput>> {
        let refusal = request.tool.as_ref().map_or(Some("does not exist"), |tool| self.refusal(&tool.spec()));
        let name = text::one_line(&request.call.name, 80);
        Ok(refusal.map(|why| ToolOutput::error(format!("the tool `{name}` {why}. You can call: {}", self.offered))))
    }
}
