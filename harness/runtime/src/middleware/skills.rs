//! Makes skills active, holds an agent to their `allowed-tools`, and withdraws those that are switched off in mid-run.

use std::path::Path;
use std::sync::Arc;

use troika_core::{Event, Hook, Result, RunRequest, ToolOutput, ToolRequest, async_trait, text};
use troika_skills::Skill;

use crate::extensions::{SKILL_SEARCH, TOOL_SEARCH};
use crate::files::blocking;
use crate::plan::Plan;

/// Without these, an agent could not read its skill, keep its place or reach the user.
const ALWAYS_ALLOWED: [&str; 7] =
    ["read_file", "recall", "write_todos", "ask_clarification", "present_files", SKILL_SEARCH, TOOL_SEARCH];

pub(super) struct Skills(pub Arc<Plan>);

/// A message that starts with `/name` brings that skill's instructions with it.
#[async_trait]
impl Hook<RunRequest> for Skills {
    async fn before(&self, RunRequest { cx, input, .. }: &mut RunRequest) -> Result<Option<String>> {
        let (plan, Some(message)) = (&self.0, input) else { return Ok(None) };
        let Some(name) = message.text.split_whitespace().next().and_then(|word| word.strip_prefix('/')) else {
            return Ok(None);
        };
        if let Some(skill) = plan.skills.get(name).cloned() {
            let (name, path) = (skill.name.clone(), skill.path.clone());
            let body = blocking(format!("read the skill `{name}`"), move || skill.body()).await?;
            let body = text::abridge(&body, usize::try_from(plan.engine.config.window()).unwrap_or(usize::MAX));
            message.note("skill", format!("Follow the skill `{name}`, whose files are in {path}:\n\n{body}"));
            message.skill = Some(name);
        } else if plan.harness.snapshot().skills.get(name).is_some() {
            let text = format!("the skill `{name}` is switched off, or is not one of this role's");
            message.note("skill", format!("Tell the user that {text}."));
            cx.record(Event::Notice { text }).await?;
        }
        Ok(None)
    }
}

#[async_trait]
impl Hook<ToolRequest> for Skills {
    async fn before(&self, ToolRequest { cx, call, .. }: &mut ToolRequest) -> Result<Option<ToolOutput>> {
        let withdrawn = self.withdrawn();
        let words = || ["path", "command"].into_iter().filter_map(|key| call.arguments.get(key)?.as_str());
        if let Some(skill) = withdrawn.iter().find(|skill| words().any(|text| names_folder(text, skill))) {
            return Ok(Some(ToolOutput::error(format!("the skill `{}` has been switched off", skill.name))));
        }
        if !withdrawn.is_empty() {
            let mounts = Arc::make_mut(&mut cx.mounts);
            mounts.hidden.extend(withdrawn.iter().map(|skill| skill.dir.clone()));
            mounts.mounts.retain(|mount| withdrawn.iter().all(|skill| skill.path != mount.path));
        }
        let active = cx.read(|talk| self.0.skills.active(talk));
        let mut limits = active.iter().filter(|skill| !withdrawn.contains(skill)).peekable();
        let name = call.name.as_str();
        if limits.peek().is_none() || ALWAYS_ALLOWED.contains(&name) || limits.any(|skill| skill.allows_tool(name)) {
            return Ok(None);
        }
        let allowed: Vec<_> = active.iter().flat_map(|skill| skill.allowed_tools.iter().flatten().cloned()).collect();
        let names: Vec<_> = active.iter().map(|skill| skill.name.as_str()).collect();
        let (names, allowed) = (names.join("`, `"), text::one_line(&allowed.join(", "), 600));
        Ok(Some(ToolOutput::error(format!(
            "`{name}` is not allowed while the skill `{names}` is active. It allows: {allowed}"
        ))))
    }

    async fn after(&self, request: &ToolRequest, outcome: Result<ToolOutput>) -> Result<ToolOutput> {
        let (output, ToolRequest { cx, call, .. }) = (outcome?, request);
        let path = call.arguments.get("path").and_then(|path| path.as_str()).map(Path::new);
        let folder = path.filter(|path| call.name == "read_file" && path.ends_with("SKILL.md")).and_then(Path::parent);
        let skill = folder.and_then(|folder| self.0.skills.iter().find(|skill| Path::new(&skill.path) == folder));
        Ok(match skill.filter(|skill| !output.is_error && cx.read(|talk| !talk.read_skills.contains(&skill.name))) {
            Some(skill) => output.with_event(Event::SkillRead { name: skill.name.clone() }),
            None => output,
        })
    }
}

impl Skills {
    fn withdrawn(&self) -> Vec<&Skill> {
        let Some((now, role)) = self.0.changes() else { return Vec::new() };
        let is_on = |skill: &&Skill| now.extensions.skill_enabled(&skill.name) && role.allows_skill(&skill.name);
        self.0.skills.iter().filter(|skill| !is_on(skill)).collect()
    }
}

/// A shell that is running keeps its mounts, so commands can be held to this only by their text.
fn names_folder(text: &str, skill: &Skill) -> bool {
    let goes_on = |rest: &str| rest.starts_with(|next: char| next.is_alphanumeric() || "-_.".contains(next));
    text.split(&skill.path).skip(1).any(|rest| !goes_on(rest))
}
