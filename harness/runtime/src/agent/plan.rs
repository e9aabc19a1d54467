//! Resolves a run's role, models, sandbox and files, and checks them before anything is stored.

use std::sync::Arc;

use troika_config::{Approval, Config, HookEvent, Role, Settings};
use troika_core::{Capability, Mounts, paths};
use troika_sandbox::{Backend, Shell};
use troika_skills::Skill;
use troika_tools::Documents;

use super::finish::Finish;
use super::subagent::Kind;
use super::surroundings::{Request, Surroundings};
use crate::error::{Result, invalid};
use crate::features::changes::{Folders, Tracker};
use crate::features::hooks::Hooks;
use crate::features::knowledge::Collection;
use crate::features::thread_data;
use crate::files::{ThreadDir, off_thread};
use crate::latch::Latch;
use crate::model::RunModels;
use crate::policy::{RunPolicy, ShellAccess, is_skill_on};
use crate::services::Services;
use crate::snapshot::Snapshot;
use crate::spec::RunOptions;

/// A run warns of this many skills that could not be loaded. `troika skills list` shows them all.
const MAX_SKIPPED_SKILLS: usize = 3;

/// What one run is made of. Only this module's siblings read it, to give each layer and tool its part.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(super) services: Arc<Services>,
    pub(super) thread: String,
    /// The settings and skills as they were when the run began.
    pub(super) snapshot: Arc<Snapshot>,
    /// Also holds the run's role and skills.
    pub(super) policy: Arc<RunPolicy>,
    pub(super) models: RunModels,
    pub(super) surroundings: Surroundings,
    pub(super) finish: Finish,
    pub(super) changes: Tracker,
    /// What research can search besides the knowledge base.
    pub(super) own_files: Collection,
    pub hooks: Arc<Hooks>,
    /// As they were asked for, except that the workspace is canonical.
    pub options: RunOptions,
    pub thread_dir: ThreadDir,
    /// Once this is set, no new model call or tool call starts.
    pub handing_over: Latch,
    pub tasks: super::TaskControls,
    /// What the user should know about this run's settings.
    pub warnings: Vec<String>,
}

impl Plan {
    /// `is_attended` says whether a person is there to consent to commands that have no sandbox, and to hosts.
    pub async fn resolve(
        services: &Arc<Services>,
        thread: &str,
        mut options: RunOptions,
        is_attended: bool,
    ) -> Result<Self> {
        let thread_dir = services.thread_dir(thread)?;
        let snapshot = services.reloader.snapshot();
        let settings = snapshot.settings.clone();
        let role = settings.role(options.agent.as_deref()).map_err(invalid)?.clone();
        let is_on = |skill: &&Skill| is_skill_on(&settings, &role, skill);
        let skills = snapshot.select_skills(is_on);
        let mut warnings = snapshot.warnings();
        warnings.extend(skill_warnings(&snapshot, &role));

        let model = options.model.as_deref().or(role.model.as_deref());
        let connectors = services.additions.connectors.clone();
        let models = RunModels::connect(connectors, settings.clone(), model, options.tuning_over(&role.tuning))?;
        warnings.extend(unknown_model_warning(&settings, model));

        let mut sandbox = settings.config.sandbox.clone();
        sandbox.network &= options.has_web();
        let backend = troika_sandbox::select(&sandbox).await.map_err(invalid)?;
        let mut shell = shell_access(&backend, is_attended);
        if !options.has_web() && shell != ShellAccess::None && !backend.can_close_network() {
            shell = ShellAccess::None;
            warnings.push("the `bash` tool is off, since only bubblewrap and Docker can keep it from the web".into());
        } else {
            warnings.extend(shell_warning(&backend, shell, &role));
        }
        for warning in model_warnings(&settings, &models, &options) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }

        if let Some(folder) = options.workspace {
            options.workspace = Some(off_thread(move || thread_data::real_workspace(&folder)).await??);
        }
        let request = Request {
            settings: settings.clone(),
            thread_dir: thread_dir.clone(),
            workspace: options.workspace.clone(),
            skills: skills.clone(),
            has_shell: shell != ShellAccess::None,
            may_read: role.allows_group("file:read") || role.allows_group("bash"),
            may_search: role.allows_group("file:read"),
            is_attended,
            auto_approve: options.yes,
            no_web: !options.has_web(),
            window: models.lead().window(),
        };
        let surroundings = Surroundings::resolve(request, backend, &mut warnings).await?;

        let finish = Finish::resolve(&settings, &role, &options, shell).await?;
        let folders =
            Folders { home: services.home.clone(), thread_dir: thread_dir.clone(), settings: settings.clone() };
        let workspace = options.workspace.clone().unwrap_or_else(|| thread_dir.folder(paths::WORKSPACE));
        let hooks = Hooks { settings: settings.clone(), thread: thread.to_owned(), workspace };

        let live = services.reloader.live();
        let policy = RunPolicy { settings, role, skills, shell, auto_approve: options.yes, live, lead: None };
        Ok(Self {
            services: services.clone(),
            thread: thread.to_owned(),
            snapshot,
            policy: Arc::new(policy),
            models,
            surroundings,
            finish,
            own_files: own_files(&thread_dir, options.workspace.is_some()),
            changes: Tracker::new(folders, options.workspace.clone()),
            hooks: Arc::new(hooks),
            options,
            thread_dir,
            handing_over: Latch::default(),
            tasks: super::TaskControls::default(),
            warnings,
        })
    }

    /// The plan of a subagent that takes `role`. Without a model of the role's own, it has the one called `model`.
    pub(super) fn for_subagent(&self, role: &Role, model: &str) -> Result<Self> {
        let connectors = self.services.additions.connectors.clone();
        let model = role.model.as_deref().unwrap_or(model);
        let models = RunModels::connect(connectors, self.snapshot.settings.clone(), Some(model), role.tuning.clone())?;
        Ok(Self { policy: Arc::new(self.policy.narrowed_to(role)), models, ..self.clone() })
    }

    /// Whether the lead may run any command, with no approval or hook that could refuse it.
    pub fn has_unguarded_shell(&self) -> bool {
        let config = self.config();
        let mut hooks = config.hooks.iter().filter(|hook| hook.event == HookEvent::PreToolUse);
        let is_hooked = hooks.any(|hook| hook.matches("Bash") || hook.matches("bash"));
        let tools = troika_tools::workers(&config.sandbox, false, &self.documents(false));
        let mut shells = tools.iter().map(|tool| tool.spec()).filter(|spec| spec.has(Capability::RunsCommands));
        let asks = |name: &str| self.role().approvals.get(name).or(config.approvals.get(name)) == Some(&Approval::Ask);
        !is_hooked && shells.any(|spec| self.policy.provides(&spec) && self.policy.shows(&spec) && !asks(&spec.name))
    }

    /// How this run's tools read documents. The text of a thread's own files is deleted with the thread.
    pub(super) fn documents(&self, converts_html: bool) -> Documents {
        let mut own_folders = vec![paths::UPLOADS, paths::OUTPUTS];
        own_folders.extend(self.options.workspace.is_none().then_some(paths::WORKSPACE));
        let own_caches = own_folders.into_iter().map(|folder| (folder, self.thread_dir.root().join("documents")));
        Documents { cache: self.services.home.join("documents"), own_caches: own_caches.collect(), converts_html }
    }

    pub fn settings(&self) -> &Settings {
        &self.snapshot.settings
    }

    pub fn mounts(&self) -> Arc<Mounts> {
        self.surroundings.mounts.clone()
    }

    pub fn role(&self) -> &Role {
        &self.policy.role
    }

    /// The settings' name for the lead's model.
    pub fn model_name(&self) -> &str {
        &self.models.lead().config.name
    }

    /// Whether the settings have not been reloaded since this was resolved.
    pub fn is_current(&self) -> bool {
        Arc::ptr_eq(&self.snapshot.settings, &self.services.reloader.snapshot().settings)
    }

    pub(super) fn config(&self) -> &Config {
        &self.settings().config
    }

    /// Whether the run's agents can run commands.
    pub(super) fn runs_commands(&self) -> bool {
        self.policy.shell != ShellAccess::None && self.policy.allows_group("bash")
    }

    /// The lead's limit of model calls.
    pub(super) fn max_steps(&self) -> u64 {
        self.budget().max_steps.min(self.options.max_steps.unwrap_or(u64::MAX))
    }

    /// The `budget` setting, lowered by the run's own.
    pub(super) fn budget(&self) -> troika_config::BudgetConfig {
        self.options.budget.within(&self.config().budget)
    }
}

fn own_files(thread_dir: &ThreadDir, has_host_workspace: bool) -> Collection {
    let mut folders = vec![paths::UPLOADS.to_owned()];
    folders.extend(has_host_workspace.then(|| paths::WORKSPACE.to_owned()));
    Collection::new(folders, thread_dir.root().join("knowledge/index.db"))
}

fn shell_access(backend: &Backend, is_attended: bool) -> ShellAccess {
    match backend.shell() {
        Shell::Isolated | Shell::Host => ShellAccess::Granted,
        Shell::NeedsConsent { .. } if is_attended => ShellAccess::NeedsConsent,
        Shell::NeedsConsent { .. } | Shell::Off => ShellAccess::None,
    }
}

fn shell_warning(backend: &Backend, shell: ShellAccess, role: &Role) -> Option<String> {
    if !role.allows_group("bash") {
        return None;
    }
    let Shell::NeedsConsent { advice } = backend.shell() else { return backend.warning() };
    let effect = match shell {
        ShellAccess::NeedsConsent => "each command needs your consent",
        _ => "the `bash` tool is off",
    };
    Some(format!("no sandbox, so {effect}: {advice}"))
}

fn skill_warnings(snapshot: &Snapshot, role: &Role) -> Vec<String> {
    let catalog = &snapshot.skills;
    let unknown = role.skills.iter().flatten().filter(|name| catalog.get(name).is_none());
    let unknown = unknown.map(|name| format!("the role lists the skill `{name}`, but there is none of that name"));
    let skipped = catalog.skipped.iter().take(MAX_SKIPPED_SKILLS).map(ToString::to_string);
    unknown.chain(skipped).collect()
}

fn unknown_model_warning(settings: &Settings, name: Option<&str>) -> Option<String> {
    let (_, warning) = settings.resolve_model(name).ok()?;
    warning
}

/// A second model that cannot be used never stops a run, but the user should hear of it.
fn model_warnings(settings: &Settings, models: &RunModels, options: &RunOptions) -> Vec<String> {
    let config = &settings.config;
    let lead = &models.lead().config;
    let mut warnings = Vec::new();
    if config.budget.max_cost.or(options.budget.max_cost).is_some() && lead.pricing.is_none() {
        warnings.push(format!("`budget.max_cost` cannot hold: model `{}` has no `pricing`", lead.name));
    }
    if let Some(name) = &lead.fallback {
        match models.named(name) {
            Ok(_) => warnings.extend(unknown_model_warning(settings, Some(name))),
            Err(error) => {
                let cause = troika_core::text::one_line(&settings.redactor().redact(&error.to_string()), 300);
                warnings.push(format!("the fallback `{name}` is not available, so `{}` has none: {cause}", lead.name));
            }
        }
    }
    let for_side_calls = [config.title.model_name.clone(), config.summarization.model_name.clone()];
    let for_subagents = Kind::ALL.map(|kind| kind.limits(&config.subagents).model);
    for name in for_side_calls.iter().chain(&for_subagents).flatten() {
        match models.named(name) {
            Ok(_) => warnings.extend(unknown_model_warning(settings, Some(name))),
            Err(_) => {
                warnings.push(format!("model `{name}` is not available, so the run's own model stands in for it"))
            }
        }
    }
    warnings
}
