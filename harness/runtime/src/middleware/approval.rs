//! Holds a call until a person allows it, where the settings or a missing sandbox ask for that.

use std::sync::Arc;

use troika_config::{Approval, Config, Role};
use troika_core::{Answer, Hook, Question, Result, ToolOutput, ToolRequest, async_trait};
use troika_sandbox::Shell;

use crate::plan::Plan;

const CLARIFY: &str = "ask_clarification";
const NOBODY_TO_ASK: &str = "The user has asked not to be consulted. Take the most sensible course, and state your \
    assumption in the answer.";

pub(super) struct Approvals(pub Arc<Plan>);

/// A role's word wins, except that none can lift the settings' `deny`.
pub(super) fn policy(config: &Config, role: &Role, tool: &str) -> Approval {
    match config.approvals.get(tool) {
        Some(Approval::Deny) => Approval::Deny,
        general => role.approvals.get(tool).or(general).copied().unwrap_or(Approval::Allow),
    }
}

/// A rule that is tightened during a run holds at once, and one that is loosened from the next run on.
fn strictest(plan: &Plan, tool: &str) -> Approval {
    let now = plan.changes().map(|(now, role)| policy(&now.config, &role, tool));
    policy(&plan.settings.config, &plan.role, tool).max(now.unwrap_or_default())
}

#[async_trait]
impl Hook<ToolRequest> for Approvals {
    async fn before(&self, ToolRequest { cx, call, .. }: &mut ToolRequest) -> Result<Option<ToolOutput>> {
        let plan = &self.0;
        // A person's answer stands, whatever the settings and flags have become since.
        let given = cx.read(|talk| talk.open.iter().find(|open| open.call.id == call.id)?.answer.clone());
        if call.name == CLARIFY {
            return Ok((plan.options.yes && given.is_none()).then(|| ToolOutput::text(NOBODY_TO_ASK)));
        }
        let answer = match given {
            Some(rejected @ Answer::Reject { .. }) => rejected,
            _ if call.name == "bash" && matches!(plan.backend.shell(), Shell::NeedsConsent { .. }) => {
                cx.ask(call, Question::UnisolatedShell).await?
            }
            _ if strictest(plan, &call.name) == Approval::Ask && !plan.options.yes => {
                cx.ask(call, Question::Approval).await?
            }
            _ => Answer::Approve,
        };
        let reason = match answer {
            Answer::Approve => return Ok(None),
            Answer::Reject { reason: Some(reason) } => format!(" Their reason: {reason}"),
            _ => String::new(),
        };
        Ok(Some(ToolOutput::error(format!("not run: the user rejected this call. Do not work around that.{reason}"))))
    }
}
