//! Building agents. The kit holds the ordinary tools; a subagent is the kit alone, and the lead is the kit plus
//! `task`. A subagent cannot spawn because nothing that it is built from knows of `task`.

use std::sync::Arc;

use troika_core::{Agent, Effect, Tool};
use troika_web::Web;

use crate::engine::Engine;
use crate::extensions::{InstallSkill, TOOL_SEARCH};
use crate::middleware;
use crate::plan::Plan;
use crate::task::{BASH, GENERAL, Task};
use crate::workflow::AsTool;

const BASH_SUBAGENT_TOOLS: [&str; 5] = ["bash", "ls", "read_file", "write_file", "str_replace"];

pub(crate) struct Kit {
    pub plan: Arc<Plan>,
    web: Web,
}

impl Kit {
    pub fn new(plan: &Arc<Plan>) -> Self {
        Self { plan: plan.clone(), web: Web::new(&plan.settings) }
    }

    pub fn lead(self) -> Agent {
        let (plan, engine) = (self.plan.clone(), self.plan.engine.clone());
        let mut tools = self.tools(&engine);
        let mut system = self.system(include_str!("prompts/lead.md"));
        if plan.settings.config.subagents.enabled && !plan.options.no_subagents {
            let slots = plan.slots();
            tools.push(Arc::new(Task::new(self, slots.clone())));
            for workflow in plan.harness.additions().workflows.iter().cloned() {
                let spec = Arc::new(workflow.spec().with_effect(Effect::Resumable));
                tools.push(Arc::new(AsTool { workflow, spec, plan: plan.clone(), slots: slots.clone() }));
            }
        }
        tools.extend(troika_tools::lead());
        if !plan.options.no_install {
            tools.push(Arc::new(InstallSkill(plan.harness.clone())));
        }
        system += &offer_skills(&plan, &mut tools);
        system += &soul(&plan);
        assemble(&plan, engine, system, tools, middleware::Limits { steps: plan.max_steps(), time: None })
    }

    /// A subagent of `kind`, and the name of its model.
    pub fn subagent(&self, kind: &str) -> (Agent, String) {
        let limits = self.plan.settings.config.subagents.for_kind(kind);
        let engine = self.plan.engine_for(limits.model.as_deref());
        let mut tools = self.tools(&engine);
        let (mut system, model) = (self.system(include_str!("prompts/subagent.md")), engine.config.name.clone());
        match kind {
            BASH => tools.retain(|tool| BASH_SUBAGENT_TOOLS.contains(&tool.spec().name.as_str())),
            _ => system += &offer_skills(&self.plan, &mut tools),
        }
        let limits = middleware::Limits { steps: limits.max_turns, time: Some(limits.timeout) };
        (assemble(&self.plan, engine, system, tools, limits), model)
    }

    /// A workflow's subagent, with its own instructions and only the tools in `groups`.
    pub fn specialist(&self, instructions: &str, groups: &[&str]) -> Agent {
        let (plan, engine) = (&self.plan, self.plan.engine.clone());
        let covers =
            |group: &str| groups.iter().any(|wanted| group == *wanted || group.starts_with(&format!("{wanted}:")));
        let mut tools = self.tools(&engine);
        let finds = |name: &str| name == TOOL_SEARCH && covers("mcp");
        tools.retain(|tool| tool.spec().group.as_deref().is_some_and(covers) || finds(&tool.spec().name));
        let system = if tools.is_empty() { instructions.trim().to_owned() } else { self.system(instructions) };
        let limits = plan.settings.config.subagents.for_kind(GENERAL);
        let limits = middleware::Limits { steps: limits.max_turns, time: Some(limits.timeout) };
        assemble(plan, engine, system + &soul(plan), tools, limits)
    }

    /// The tools of every agent. Add a new ordinary tool here.
    fn tools(&self, engine: &Engine) -> Vec<Arc<dyn Tool>> {
        let plan = &self.plan;
        let mut limits = plan.settings.config.sandbox.clone();
        // `read_file` pages by itself, so its pages must suit the window as other results do.
        let page = usize::try_from(engine.config.window() / 2).unwrap_or(usize::MAX);
        if !(1..=page).contains(&limits.read_file_output_max_chars) {
            limits.read_file_output_max_chars = page;
        }
        let mut tools = troika_tools::workers(&limits, engine.config.supports_vision);
        tools.extend(self.web.for_window(engine.config.window()).tools());
        if plan.role.allows_group("file:read") && plan.role.allows_group("file:write") {
            tools.extend(troika_media::tools(&plan.settings));
        }
        tools.retain(|tool| {
            let name = &tool.spec().name;
            (name != "bash" || plan.has_shell) && middleware::is_listed(&plan.settings.config, name)
        });
        tools.extend(crate::recall::tool(plan));
        tools.extend(plan.mcp.tools());
        tools.extend(plan.harness.additions().tools.iter().cloned());
        tools
    }

    fn system(&self, part: &str) -> String {
        let mut system = format!("{}\n\n{}", part.trim(), include_str!("prompts/files.md").trim());
        let has_shell = self.plan.has_shell && self.plan.role.allows_group("bash");
        if let Some(note) = self.plan.backend.prompt_note(&self.plan.mounts).filter(|_| has_shell) {
            system += &format!("\n{note}");
        }
        for mount in &self.plan.settings.config.sandbox.mounts {
            let access = if mount.read_only { "read-only" } else { "writable" };
            system += &format!("\n- {}: the user's files, {access}", mount.container_path);
        }
        system
    }
}

/// The prompt's list of the skills that an agent with `tools` can use.
fn offer_skills(plan: &Arc<Plan>, tools: &mut Vec<Arc<dyn Tool>>) -> String {
    let filter = middleware::ToolFilter::new(plan);
    let usable = tools.iter().map(|tool| tool.spec()).filter(|spec| filter.refusal(spec).is_none());
    let (list, search) = plan.skills.offer(&usable.map(|spec| spec.name.clone()).collect::<Vec<_>>());
    tools.extend(search);
    list
}

fn soul(plan: &Plan) -> String {
    match plan.role.soul.trim() {
        "" => String::new(),
        soul => format!("\n\n<soul>\n{soul}\n</soul>"),
    }
}

fn assemble(
    plan: &Arc<Plan>,
    engine: Engine,
    system: String,
    all: Vec<Arc<dyn Tool>>,
    limits: middleware::Limits,
) -> Agent {
    // Providers refuse a repeated name. The later tool is the program's own, which replaces a stock one.
    let mut names = std::collections::HashSet::new();
    let mut tools: Vec<_> = all.into_iter().rev().filter(|tool| names.insert(tool.spec().name.clone())).collect();
    tools.reverse();
    let tool = middleware::tool_service(plan, &engine, &tools);
    Agent { system: system.into(), tools, tool, model: middleware::model_service(plan, engine, limits) }
}
