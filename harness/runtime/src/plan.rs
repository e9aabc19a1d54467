//! One run's snapshot: the settings, role, models, sandbox and files, resolved and checked before anything is stored.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use troika_config::{Role, Settings, Tuning};
use troika_core::{CancellationToken, Mount, Mounts, ToolSpec, paths};
use troika_sandbox::{Backend, Shell};

use crate::engine::Engine;
use crate::error::{Result, invalid};
use crate::extensions::{McpTools, Skills};
use crate::kit::Kit;
use crate::middleware::ToolFilter;
use crate::python::Python;
use crate::{Harness, RunOptions, task};

/// `troika skills list` shows the rest.
const MOST_SKIPPED: usize = 3;

pub(crate) struct Plan {
    pub harness: Harness,
    pub settings: Arc<Settings>,
    pub role: Role,
    pub skills: Skills,
    /// Empty until [`Self::list_mcp_tools`].
    pub mcp: McpTools,
    pub options: RunOptions,
    pub engine: Engine,
    pub backend: Backend,
    pub mounts: Arc<Mounts>,
    pub thread_dir: PathBuf,
    /// Whether commands can run at all. Without isolation, that takes a person to consent to each.
    pub has_shell: bool,
    pub python: Option<Python>,
    /// Once cancelled, no new model call or tool call starts.
    pub draining: CancellationToken,
    pub warnings: Vec<String>,
}

/// What a run with some options would be made of.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Preview {
    pub role: Role,
    pub model: Arc<troika_config::ModelConfig>,
    pub sandbox: &'static str,
    pub tools: Vec<Arc<ToolSpec>>,
    /// The names of the skills that are mounted.
    pub skills: Vec<String>,
    pub system_prompt: Arc<str>,
    pub warnings: Vec<String>,
}

impl Harness {
    /// Resolves `options` as a run would, and stores nothing.
    pub async fn preview(&self, options: RunOptions) -> Result<Preview> {
        let mut plan = Plan::resolve(self, "THREAD", options, false).await?;
        plan.list_mcp_tools("THREAD").await;
        let plan = Arc::new(plan);
        let (lead, filter) = (Kit::new(&plan).lead(), ToolFilter::new(&plan));
        Ok(Preview {
            role: plan.role.clone(),
            model: plan.engine.config.clone(),
            sandbox: plan.backend.name(),
            tools: lead.tools.iter().map(|tool| tool.spec()).filter(|spec| filter.refusal(spec).is_none()).collect(),
            skills: plan.skills.iter().map(|skill| skill.name.clone()).collect(),
            system_prompt: lead.system,
            warnings: plan.warnings.clone(),
        })
    }
}

impl Plan {
    pub async fn resolve(harness: &Harness, thread: &str, mut options: RunOptions, attended: bool) -> Result<Self> {
        let (snapshot, thread_dir) = (harness.snapshot(), harness.thread_dir(thread)?);
        let settings = snapshot.settings.clone();
        let role = settings.role(options.agent.as_deref()).map_err(invalid)?.clone();
        let (skills, mut warnings) = (Skills::choose(&snapshot, &role), snapshot.troubles());
        let unknown = role.skills.iter().flatten().filter(|name| snapshot.skills.get(name).is_none());
        warnings
            .extend(unknown.map(|name| format!("the role lists the skill `{name}`, but there is none of that name")));
        warnings.extend(snapshot.skills.skipped.iter().take(MOST_SKIPPED).map(ToString::to_string));
        let model = options.model.as_deref().or(role.model.as_deref());
        let engine = Engine::connect(harness, &settings, model, &tuning(&options, &role), &mut warnings)?;

        let mut backend = troika_sandbox::select(&settings.config.sandbox).await.map_err(invalid)?;
        let has_shell = match backend.shell() {
            Shell::Isolated | Shell::Host => true,
            Shell::Off => false,
            Shell::NeedsConsent { advice } => {
                let effect = if attended { "each command needs your consent" } else { "the `bash` tool is off" };
                warnings.extend(role.allows_group("bash").then(|| format!("no sandbox, so {effect}: {advice}")));
                attended
            }
        };
        if settings.config.budget.max_cost.is_some() && engine.config.pricing.is_none() {
            warnings.push(format!("`budget.max_cost` cannot hold: model `{}` has no `pricing`", engine.config.name));
        }

        let (workspace, dir, chosen) = (options.workspace.take(), thread_dir.clone(), skills.clone());
        let resolving =
            tokio::task::spawn_blocking(move || mounts(&snapshot.settings, &dir, workspace.as_deref(), &chosen));
        let (mut mounts, workspace) = resolving.await.map_err(troika_core::Error::failed)??;
        options.workspace = workspace;
        let python = if has_shell { Some(Python::attach(&settings, &mut backend, &mut mounts).await) } else { None };

        let (harness, mounts, draining) = (harness.clone(), Arc::new(mounts), CancellationToken::new());
        let mut plan = Self {
            harness,
            settings,
            role,
            skills,
            mcp: McpTools::default(),
            options,
            engine,
            backend,
            mounts,
            thread_dir,
            has_shell,
            python,
            draining,
            warnings,
        };
        plan.check_other_models();
        if let Some(call) = &plan.options.workflow {
            crate::workflow::find(&plan, call).and_then(|workflow| workflow.check(call)).map_err(invalid)?;
        }
        Ok(plan)
    }

    /// A server's first listing can be slow, so this is a step of the run and not of checking it.
    pub async fn list_mcp_tools(&mut self, thread: &str) {
        let is_on = |server: &str| self.settings.extensions.mcp_servers.get(server).is_some_and(|entry| entry.enabled);
        let wanted = |server: &str| is_on(server) && self.role.allows_group(&format!("mcp:{server}"));
        let (tools, warnings) = self.harness.mcp().tools(thread, wanted).await;
        self.mcp = McpTools::new(tools);
        self.warnings.extend(warnings);
    }

    /// The settings and the role as they are now, if there has been a reload since the run began.
    pub fn changes(&self) -> Option<(Arc<Settings>, Role)> {
        let now = Some(self.harness.settings()).filter(|now| !Arc::ptr_eq(now, &self.settings))?;
        let role = now.role(Some(&self.role.name)).unwrap_or(&self.role).clone();
        Some((now, role))
    }

    /// The lead's limit of model calls.
    pub fn max_steps(&self) -> u64 {
        self.settings.config.budget.max_steps.min(self.options.max_steps.unwrap_or(u64::MAX))
    }

    /// Turns for a run's subagents. They are fair, so queued calls start in order. The local model serves one request
    /// at a time, so there subagents queue here, where their clocks have yet to start.
    pub fn slots(&self) -> Arc<tokio::sync::Semaphore> {
        let is_local = self.engine.config.provider == troika_config::Provider::Local;
        Arc::new(tokio::sync::Semaphore::new(if is_local { 1 } else { self.settings.config.subagents.max_concurrent }))
    }

    /// The model called `name`, tuned as the run's own. Without a usable one, the run's own.
    pub fn engine_for(&self, name: Option<&str>) -> Engine {
        self.connect(name, &tuning(&self.options, &self.role))
    }

    /// As [`Self::engine_for`], for a title, summary or the like, where thinking would be wasted.
    pub fn side_engine(&self, name: Option<&str>) -> Engine {
        let tuning = Tuning { thinking_enabled: Some(false), ..Tuning::default() };
        self.connect(name.or(Some(&self.engine.config.name)), &tuning)
    }

    fn connect(&self, name: Option<&str>, tuning: &Tuning) -> Engine {
        let connect = |name| Engine::connect(&self.harness, &self.settings, Some(name), tuning, &mut Vec::new()).ok();
        name.and_then(connect).unwrap_or_else(|| self.engine.clone())
    }

    /// A helper model that is missing never stops a run, but the user should hear of it.
    fn check_other_models(&mut self) {
        let config = &self.settings.config;
        let children = task::KINDS.map(|kind| config.subagents.for_kind(kind).model);
        let sides = [&config.title.model_name, &config.summarization.model_name, &self.engine.config.fallback];
        for name in sides.into_iter().chain(&children).flatten() {
            let warning = match self.settings.model(Some(name)) {
                Ok((_, warning)) => warning,
                Err(_) => Some(format!("model `{name}` is not available, so the run's own model stands in for it")),
            };
            self.warnings.extend(warning.filter(|warning| !self.warnings.contains(warning)));
        }
    }
}

fn tuning(options: &RunOptions, role: &Role) -> Tuning {
    let (mut tuning, role) = (options.tuning.clone(), &role.tuning);
    tuning.temperature = tuning.temperature.or(role.temperature);
    tuning.max_tokens = tuning.max_tokens.or(role.max_tokens);
    tuning.thinking_enabled = tuning.thinking_enabled.or(role.thinking_enabled);
    tuning.reasoning_effort = tuning.reasoning_effort.or(role.reasoning_effort);
    tuning
}

/// The run's files, and the canonical form of the user's own workspace.
fn mounts(
    settings: &Settings,
    thread_dir: &Path,
    workspace: Option<&Path>,
    skills: &Skills,
) -> Result<(Mounts, Option<PathBuf>)> {
    let mut files = Mounts::default();
    (files.hidden, files.frozen) = (settings.secret_paths(), settings.settings_paths());
    let resolve = |what: &str, path: &Path| {
        let refuse = |why: &dyn std::fmt::Display| invalid(format!("cannot use {} as {what}: {why}", path.display()));
        let real = path.canonicalize().map_err(|error| refuse(&error))?;
        if files.hidden.iter().any(|secret| real.starts_with(secret)) {
            return Err(refuse(&"Troika keeps its own secrets there"));
        }
        Ok((!files.frozen.iter().any(|settings| real.starts_with(settings)), real))
    };

    // Each folder is a mount of its own, so that no command can swap one for a link to somewhere else.
    let own =
        |path: &str, writable| Mount { host: crate::files::host_folder(thread_dir, path), path: path.into(), writable };
    let mut list = vec![own(paths::WORKSPACE, true), own(paths::UPLOADS, true), own(paths::OUTPUTS, true)];
    list.push(own(paths::TOOL_RESULTS, false));
    if let Some(folder) = workspace {
        (list[0].writable, list[0].host) = resolve("the workspace", folder)?;
        if !list[0].host.is_dir() {
            return Err(invalid(format!("cannot use {} as the workspace: it is not a folder", folder.display())));
        }
    }
    for extra in &settings.config.sandbox.mounts {
        let (writable, host) = resolve("one of `sandbox.mounts`", &extra.host_path)?;
        list.push(Mount { host, path: extra.container_path.clone(), writable: writable && !extra.read_only });
    }
    let workspace = workspace.map(|_| list[0].host.clone());
    files.mounts = list;
    skills.mount(&mut files);
    Ok((files, workspace))
}
