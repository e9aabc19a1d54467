//! Chooses a back end from the settings, and opens sandboxes with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use troika_config::{Env, SandboxConfig, SandboxProvider, Secret};
use troika_core::{Error, Mounts, Result, Sandbox};

use crate::bubblewrap::{self, Bubblewrap};
use crate::container::{self, Docker, Kubernetes, Tenant};
use crate::git::{Repository, UserConfig};
use crate::host;
use crate::network::{self, Gate};
use crate::recipe::{Isolation, Recipe};
use crate::supervised::Supervised;
use crate::toolchains::{self, Toolchains};
use crate::workspace::HostWorkspace;

/// The variables from which git takes an identity, with the keys that they stand for.
const GIT_IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "user.name"),
    ("GIT_COMMITTER_NAME", "user.name"),
    ("GIT_AUTHOR_EMAIL", "user.email"),
    ("GIT_COMMITTER_EMAIL", "user.email"),
];

/// What kind of shell a [`Backend`] has to offer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shell {
    /// Commands run in bubblewrap or in a container.
    Isolated,
    /// Commands run on the host, as the user chose.
    Host,
    /// Commands would run on the host, so each needs consent.
    NeedsConsent {
        /// One line on why no sandbox works, and how to fix that.
        advice: String,
    },
    /// The settings allow no commands.
    Off,
}

/// A way to run commands that is known to work on this machine.
#[derive(Debug, Clone)]
pub struct Backend {
    shell: Shell,
    recipe: Arc<Recipe>,
}

/// The back end that `config` asks for. One that was named and does not work is an error, never another back end.
pub async fn select(config: &SandboxConfig) -> Result<Backend> {
    check_environment(config)?;
    let (shell, isolation) = match config.provider {
        SandboxProvider::Local if config.allow_host_bash => (Shell::Host, Isolation::None),
        SandboxProvider::Local => (Shell::Off, Isolation::None),
        SandboxProvider::Auto | SandboxProvider::Bubblewrap => match Bubblewrap::find().await {
            Ok(bubblewrap) => (Shell::Isolated, Isolation::Bubblewrap(bubblewrap)),
            Err(advice) if matches!(config.provider, SandboxProvider::Auto) => match Docker::connect(config).await {
                Ok(docker) => (Shell::Isolated, Isolation::Container(Arc::new(docker))),
                Err(why) => {
                    (Shell::NeedsConsent { advice: format!("{advice}; or start Docker: {why}") }, Isolation::None)
                }
            },
            Err(advice) => return Err(Error::failed(format!("sandbox.provider is bubblewrap, but {advice}"))),
        },
        SandboxProvider::Docker => (Shell::Isolated, Isolation::Container(Arc::new(Docker::connect(config).await?))),
        SandboxProvider::Kubernetes => {
            (Shell::Isolated, Isolation::Container(Arc::new(Kubernetes::connect(config).await?)))
        }
    };
    let recipe = Recipe { isolation, config: config.clone(), workspace: None, toolchains: None, gate: None };
    Ok(Backend { shell, recipe: Arc::new(recipe) })
}

fn check_environment(config: &SandboxConfig) -> Result<()> {
    for (name, value) in &config.environment {
        let legal = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !legal || value.expose().contains('\0') {
            let rule = "a name is letters, digits and _, and a value holds no NUL";
            return Err(Error::failed(format!("sandbox.environment cannot set {name:?}: {rule}")));
        }
    }
    Ok(())
}

impl Backend {
    /// Its name in `sandbox.provider`.
    pub fn name(&self) -> &'static str {
        match &self.recipe.isolation {
            Isolation::Bubblewrap(_) => "bubblewrap",
            Isolation::Container(engine) => engine.name(),
            Isolation::None => "local",
        }
    }

    /// Returns the kind of shell that this back end offers.
    pub fn shell(&self) -> Shell {
        self.shell.clone()
    }

    /// Names the limits in the settings that this back end cannot enforce, if there are any.
    pub fn warning(&self) -> Option<String> {
        match &self.recipe.isolation {
            Isolation::Container(engine) => engine.warning(),
            Isolation::Bubblewrap(_) | Isolation::None => None,
        }
    }

    /// Sets a variable for the commands of the sandboxes opened from now on.
    pub fn set_variable(&mut self, name: &'static str, value: Secret) {
        Arc::make_mut(&mut self.recipe).config.environment.insert(name.into(), value);
    }

    /// Says that the workspace in `mounts` is the user's own `folder`, which may be part of a `repository`. Commits
    /// are then made as the user, and bubblewrap shows the folder and its repository at their host paths.
    pub async fn use_host_workspace(
        &mut self,
        env: &Env,
        folder: &Path,
        repository: Option<Repository>,
        mounts: &mut Mounts,
    ) {
        match self.recipe.isolation {
            Isolation::Bubblewrap(_) => {
                let git = UserConfig::read(env, folder).await;
                Arc::make_mut(&mut self.recipe).workspace = Some(HostWorkspace::attach(repository, git, mounts));
            }
            Isolation::Container(_) => {
                let git = UserConfig::read(env, folder).await;
                let environment = &mut Arc::make_mut(&mut self.recipe).config.environment;
                for (variable, key) in GIT_IDENTITY {
                    if let Some(value) = git.get(key) {
                        environment.entry(variable.into()).or_insert_with(|| Secret::new(value));
                    }
                }
            }
            Isolation::None => {}
        }
    }

    /// Where commands start, if that is the workspace's host path.
    pub fn workspace_alias(&self) -> Option<&Path> {
        Some(&self.recipe.workspace.as_ref()?.alias.as_ref()?.host)
    }

    /// Has bubblewrap show the toolchains on the `PATH` in `env`, read-only. It blocks on the disk.
    pub fn show_toolchains(&mut self, env: &Env, mounts: &Mounts) {
        if matches!(self.recipe.isolation, Isolation::Bubblewrap(_)) {
            Arc::make_mut(&mut self.recipe).toolchains = Some(Toolchains::find(env, mounts));
        }
    }

    /// The well-known programs that a command will find, with their folders. What a container's image holds is not
    /// known. It blocks on the disk.
    pub fn programs(&self) -> Vec<(&'static str, PathBuf)> {
        match self.recipe.isolation {
            Isolation::Bubblewrap(_) => toolchains::programs(&bubblewrap::search_path(&self.recipe)),
            Isolation::None => toolchains::programs(&host::user_path()),
            Isolation::Container(_) => Vec::new(),
        }
    }

    /// Lets commands reach what `gate` allows.
    ///
    /// # Errors
    /// Says why this back end cannot enforce an allow-list, and what commands reach instead.
    pub fn set_gate(&mut self, gate: Arc<Gate>) -> Result<(), String> {
        match self.recipe.isolation {
            Isolation::Bubblewrap(_) if network::own_binary().is_some() => {
                Arc::make_mut(&mut self.recipe).gate = Some(gate);
                Ok(())
            }
            Isolation::Bubblewrap(_) => {
                Err("this program does not call `troika::serve_if_worker`, so commands have no network".into())
            }
            Isolation::Container(_) => {
                Err(format!("the {} sandbox cannot enforce it, so commands have no network", self.name()))
            }
            Isolation::None => Err("commands run on the host, so they reach every host".into()),
        }
    }

    /// Whether commands have no network at all while `sandbox.network` is off. In a cluster, that is up to its plugin.
    pub fn can_close_network(&self) -> bool {
        !matches!(self.recipe.isolation, Isolation::None) && self.recipe.config.provider != SandboxProvider::Kubernetes
    }

    /// A sandbox for one run. Nothing starts until its first command. With a `tenant`, a container is kept for that
    /// thread's next run.
    pub fn open(&self, mounts: Arc<Mounts>, tenant: Option<Tenant>) -> Arc<dyn Sandbox> {
        Arc::new(Supervised::new(self.recipe.clone(), mounts, tenant, self.shell != Shell::Off))
    }

    /// The threads of the installation in `home` that have a container.
    pub async fn tenants(&self, home: &Path) -> Result<Vec<String>> {
        let Isolation::Container(engine) = &self.recipe.isolation else { return Ok(Vec::new()) };
        engine.threads(&container::installation(home)).await
    }

    /// Removes the thread's container, if it has one.
    pub async fn evict(&self, tenant: &Tenant) -> Result<()> {
        let Isolation::Container(engine) = &self.recipe.isolation else { return Ok(()) };
        engine.remove(&tenant.container()).await
    }

    /// What a model must know about this shell, for its system prompt.
    pub fn prompt_note(&self, mounts: &Mounts) -> Option<String> {
        match &self.recipe.isolation {
            _ if self.shell == Shell::Off => None,
            Isolation::None => Some(host::prompt_note(mounts)),
            _ => (!self.recipe.config.network && self.recipe.gate.is_none())
                .then(|| include_str!("offline.md").trim_end().to_owned()),
        }
    }
}
