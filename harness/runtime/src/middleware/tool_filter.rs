//! Keeps an agent to its role's tools. One rule both hides a tool from the model and refuses calls to it.

use std::sync::Arc;

use troika_config::{Approval, Config, Role, ToolEntry};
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
        refusal(&self.plan.settings.config, &self.plan.role, spec)
    }

    /// A tool that the user has taken away since the run began stays listed, so that requests only grow.
    fn is_withdrawn(&self, spec: &ToolSpec) -> bool {
        let Some((now, role)) = self.plan.changes() else { return false };
        let (now, then, name) = (&now.config, &self.plan.settings.config, spec.name.as_str());
        let is_stock = spec.group.as_ref().is_some_and(|group| !group.starts_with("mcp:"));
        refusal(now, &role, spec).is_some()
            || (is_stock && is_listed(then, name) && !is_listed(now, name))
            || (name == crate::task::NAME && !now.subagents.enabled)
            || (name.starts_with("web_") && then.web.enabled && !now.web.enabled)
            || (name == "bash" && then.sandbox.allow_host_bash && !now.sandbox.allow_host_bash)
    }
}

fn refusal(config: &Config, role: &Role, spec: &ToolSpec) -> Option<&'static str> {
    let group = entry(config, &spec.name).map(|entry| &entry.group).or(spec.group.as_ref());
    if group.is_some_and(|group| !role.allows_group(group)) {
        return Some("is not allowed for this role");
    }
    (approval::policy(config, role, &spec.name) == Approval::Deny).then_some("is denied by the user's settings")
}

#[async_trait]
impl Hook<ModelRequest> for ToolFilter {
    async fn before(&self, request: &mut ModelRequest) -> Result<Option<Reply>> {
        request.prompt.tools.retain(|spec| self.refusal(spec).is_none());
        request.cx.read(|talk| self.plan.mcp.hide_unfound(&mut request.prompt.tools, talk));
        Ok(None)
    }
}

#[async_trait]
impl Hook<ToolRequest> for ToolFilter {
    async fn before(&self, request: &mut ToolRequest) -> Result<Option<ToolOutput>> {
        let refusal = match request.tool.as_ref().map(|tool| tool.spec()) {
            Some(spec) => self.refusal(&spec).or_else(|| self.is_withdrawn(&spec).then_some("has been switched off")),
            None => Some("does not exist"),
        };
        let name = text::one_line(&request.call.name, 80);
        Ok(refusal.map(|why| ToolOutput::error(format!("the tool `{name}` {why}. You can call: {}", self.offered))))
    }
}
