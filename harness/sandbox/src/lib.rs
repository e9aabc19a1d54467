//! Troika's shell sandboxes. [`select`] picks a [`Backend`], which opens one [`Sandbox`] for each run.
//!
//! Every back end runs the same small bash supervisor, and differs only in how it launches it.

mod bubblewrap;
mod command;
mod guard;
mod host;
mod session;
mod supervised;

use std::sync::Arc;

use troika_config::{SandboxConfig, SandboxProvider};
use troika_core::{Error, Mounts, Result, Sandbox};

use crate::bubblewrap::Bubblewrap;
use crate::session::{Isolation, Recipe};
use crate::supervised::Supervised;

/// What kind of shell a [`Backend`] has to offer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shell {
    Isolated,
    /// Commands run on the host, as the user chose.
    Host,
    /// Commands would run on the host, so each needs consent. `advice` is one line on why, and how to mend it.
    NeedsConsent {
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
        SandboxProvider::Auto | SandboxProvider::Bubblewrap => match Bubblewrap::find(config.network).await {
            Ok(bubblewrap) => (Shell::Isolated, Isolation::Bubblewrap(bubblewrap)),
            Err(advice) if matches!(config.provider, SandboxProvider::Auto) => {
                (Shell::NeedsConsent { advice }, Isolation::None)
            }
            Err(advice) => return Err(Error::failed(format!("sandbox.provider is bubblewrap, but {advice}"))),
        },
        _ => {
            let name = format!("{:?}", config.provider).to_lowercase();
            let advice = "set sandbox.provider to bubblewrap, or to local to run commands on the host";
            return Err(Error::failed(format!("this version has no {name} sandbox: {advice}")));
        }
    };
    Ok(Backend { shell, recipe: Arc::new(Recipe { isolation, environment: config.environment.clone() }) })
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
        match self.recipe.isolation {
            Isolation::Bubblewrap(_) => "bubblewrap",
            Isolation::None => "local",
        }
    }

    pub fn shell(&self) -> Shell {
        self.shell.clone()
    }

    /// Sets a variable for the commands of the sandboxes opened from now on.
    pub fn set_variable(&mut self, name: &'static str, value: troika_config::Secret) {
        Arc::make_mut(&mut self.recipe).environment.insert(name.into(), value);
    }

    /// A sandbox for one run. Nothing starts until its first command.
    pub fn open(&self, mounts: Arc<Mounts>) -> Arc<dyn Sandbox> {
        Arc::new(Supervised::new(self.recipe.clone(), mounts, self.shell != Shell::Off))
    }

    /// What a model must know about this shell, for its system prompt.
    pub fn prompt_note(&self, mounts: &Mounts) -> Option<String> {
        match &self.recipe.isolation {
            _ if self.shell == Shell::Off => None,
            Isolation::Bubblewrap(bubblewrap) => bubblewrap.prompt_note(),
            Isolation::None => Some(host::prompt_note(mounts)),
        }
    }
}
