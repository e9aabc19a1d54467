use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::diagnostic::suggest;
use crate::project::{AGENTS, DOTENV, SETTINGS};
use crate::read::Findings;
use crate::roles::{list, same_name};
use crate::secret::secrets_in;
use crate::stamps::Stamps;
use crate::syntax::mask::{harmless, quote};
use crate::{Config, Diagnostic, Env, Extensions, LoadError, ModelConfig, Project, Redactor, Role, Roles, Secret};

/// One immutable reading of every settings file.
#[derive(Clone, Debug)]
pub struct Settings {
    pub project: Project,
    pub config: Config,
    pub extensions: Extensions,
    /// The real environment, over the project's `.env`, over the user's.
    pub env: Env,
    pub roles: Roles,
    pub warnings: Vec<Diagnostic>,
    default_role: Role,
    redactor: Redactor,
    secret_files: Vec<PathBuf>,
    /// From just before the files were read.
    pub(crate) stamps: Stamps,
}

impl Settings {
    pub(crate) fn new(
        project: Project,
        env: Env,
        config: Config,
        extensions: Extensions,
        roles: Roles,
        findings: Findings,
        stamps: Stamps,
    ) -> Self {
        let Findings { warnings, secrets, secret_files, .. } = findings;
        let shared = || config.sandbox.environment.values().map(Secret::expose);
        let secrets = (env.iter().flat_map(|(name, value)| secrets_in(name, value)))
            .chain(config.models.iter().flat_map(|model| secrets_in("", model.base_url.as_deref().unwrap_or_default())))
            .chain(secrets.iter().map(String::as_str));
        let redactor = secrets.filter(|secret| !shared().any(|value| value.contains(secret))).collect();
        Self {
            project,
            config,
            extensions,
            env,
            roles,
            warnings,
            default_role: Role::default(),
            redactor,
            secret_files,
            stamps,
        }
    }

    /// The model called `name`, or else the default: the first that is available. An unknown name gets the default
    /// too, with a warning to show.
    pub fn model(&self, name: Option<&str>) -> Result<(&ModelConfig, Option<String>), Diagnostic> {
        let models = &self.config.models;
        if let Some(model) = models.iter().find(|model| Some(model.name.as_str()) == name) {
            return if model.is_available() {
                Ok((model, None))
            } else {
                Err(unavailable(std::slice::from_ref(model)))
            };
        }
        let default = models.iter().find(|model| model.is_available()).ok_or_else(|| unavailable(models))?;
        let warning = name.map(|name| {
            let names: Vec<_> = models.iter().map(|model| model.name.as_str()).collect();
            format!("no model is named {}, so `{}` is used; {}", quote(name), default.name, suggest(name, &names))
        });
        Ok((default, warning))
    }

    /// The role called `name`, or with no name the default one, which `agents/lead_agent` may define.
    pub fn role(&self, name: Option<&str>) -> Result<&Role, LoadError> {
        let name = name.unwrap_or(Role::DEFAULT_NAME);
        match self.roles.iter().find(|(known, _)| same_name(known, name)) {
            Some((_, role)) => role.as_ref().map_err(Clone::clone),
            None if same_name(name, Role::DEFAULT_NAME) => Ok(&self.default_role),
            None => {
                let names: Vec<_> = self.roles.keys().map(String::as_str).chain([Role::DEFAULT_NAME]).collect();
                Err(Diagnostic::error(format!("unknown role {}", quote(name))).help(suggest(name, &names)).into())
            }
        }
    }

    /// Masks every known secret, except those that `sandbox.environment` hands to the model's commands.
    pub fn redactor(&self) -> Redactor {
        self.redactor.clone()
    }

    /// What no tool may read, whether or not it exists yet.
    pub fn secret_paths(&self) -> Vec<PathBuf> {
        let dotenvs = self.folders().map(|folder| folder.join(DOTENV)).filter(|path| !path.is_dir());
        let state = self.project.trust_store().into_iter().chain([self.project.home.clone()]);
        with_link_targets(
            dotenvs.chain(state).chain(self.secret_files.iter().filter(|path| path.is_absolute()).cloned()),
        )
    }

    /// What no tool may write, whether or not it exists yet: wherever settings, roles or skills come from.
    pub fn settings_paths(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.folders().flat_map(|folder| SETTINGS.map(|name| folder.join(name))).collect();
        paths.retain(|path| !(path.ends_with(DOTENV) && path.is_dir()));
        let mut links = Vec::new();
        let mut seen = BTreeSet::new();
        for path in &paths {
            // A role's files lie two levels down, and a skill's in `skills/<category>/<name>/<folder>`.
            find_links(path, if path.ends_with(AGENTS) { 2 } else { 4 }, &mut seen, &mut links);
        }
        with_link_targets(paths.into_iter().chain(links).chain(self.project.trust_store()))
    }

    fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.project.user_dir.iter().chain([&self.project.root])
    }
}

fn unavailable(models: &[ModelConfig]) -> Diagnostic {
    let needs =
        |model: &ModelConfig| Some(format!("`{}` needs {}", model.name, harmless(model.missing_variable.as_ref()?)));
    match models.iter().filter_map(needs).collect::<Vec<_>>().join(", ") {
        needs if needs.is_empty() => {
            Diagnostic::error("no model is set up").help("add one under `models` in config.yaml")
        }
        needs => Diagnostic::error(format!("a model's key is not set: {needs}"))
            .help("set the variable in .env or the environment"),
    }
}

fn find_links(folder: &Path, levels: usize, seen: &mut BTreeSet<PathBuf>, links: &mut Vec<PathBuf>) {
    if levels == 0 || !folder.is_dir() || !folder.canonicalize().is_ok_and(|real| seen.insert(real)) {
        return;
    }
    for entry in list(folder).unwrap_or_default() {
        find_links(&entry, levels - 1, seen, links);
        if entry.is_symlink() {
            links.push(entry);
        }
    }
}

fn with_link_targets(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let both = paths.flat_map(|path| [path.canonicalize().ok(), Some(path)]).flatten();
    both.collect::<BTreeSet<_>>().into_iter().collect()
}
