//! Laying the project's settings over the user's, and those over the bundled ones.

use std::collections::BTreeMap;
use std::path::Path;

use crate::project::{CONFIG, DOTENV, EXTENSIONS};
use crate::read::role::Surroundings;
use crate::read::{self, Findings};
use crate::roles::Loader;
use crate::stamps::Stamps;
use crate::syntax::{Source, dotenv, file};
use crate::{
    Bundle, Config, Diagnostic, Env, Extensions, LoadError, Origin, Project, Roles, SandboxProvider, Settings,
};

/// These decide which files are read, so a file cannot set them.
const REAL_ONLY: [&str; 5] = ["TROIKA_TRUST", "TROIKA_HOME", "HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"];

impl Project {
    /// Reads and checks everything. It blocks on the disk.
    pub fn load(&self, bundle: &Bundle) -> Result<Settings, LoadError> {
        if !self.root.is_dir() {
            return Err(Diagnostic::error("there is no such folder").file(&self.root).into());
        }
        let files = self.needs_trust(bundle);
        if !files.is_empty() {
            return Err(LoadError::Untrusted { root: self.root.clone(), files });
        }
        // A folder that is not trusted holds only copies of bundled files by now, and is not read at all.
        let own = Some(self.root.as_path()).filter(|_| self.is_trusted() && !self.is_user_dir());
        let folders: Vec<_> = self.user_dir.as_deref().into_iter().chain(own).collect();

        let (stamps, mut findings) = (Stamps::take(self), Findings::default());
        let env = self.environment(&folders, &mut findings)?;
        let extensions = extensions(&folders, bundle, &env, &mut findings)?;
        let mut config = config(&folders, bundle, &env, &extensions, &mut findings)?;
        let (mut project, cluster) = (self.clone(), &mut config.sandbox.kubernetes);
        if config.sandbox.provider == SandboxProvider::Kubernetes && cluster.volume_claim.is_some() {
            // Pods see only the volume, so the bundled skills and Python's libraries must be on it.
            cluster.volume_path.get_or_insert_with(|| self.root.clone());
            project.cache_dir = Some(self.home.join("cache"));
        }
        let around = Surroundings { env: &env, config: &config, extensions: &extensions };
        let mut loader = Loader { bundle, around, findings: &mut findings, roles: Roles::new() };
        loader.add_bundled();
        self.user_dir.iter().for_each(|folder| loader.add_folder(folder, Origin::User));
        own.iter().for_each(|folder| loader.add_folder(folder, Origin::Project));
        let roles = loader.roles;
        if !findings.errors.is_empty() {
            return Err(LoadError::Invalid(findings.errors));
        }
        Ok(Settings::new(project, env, config, extensions, roles, findings, stamps))
    }

    fn environment(&self, folders: &[&Path], findings: &mut Findings) -> Result<Env, Diagnostic> {
        let mut variables = BTreeMap::new();
        for path in folders.iter().map(|folder| folder.join(DOTENV)).filter(|path| !path.is_dir()) {
            dotenv::parse(&path, &file::read(&path)?.unwrap_or_default(), &self.env, &mut variables)?;
            for name in REAL_ONLY.into_iter().filter(|name| variables.remove(*name).is_some()) {
                let warning = Diagnostic::warning(format!("{name} has no effect here")).file(&path);
                findings.warnings.push(warning.help("set it in the real environment"));
            }
            // A key that a later layer replaces is still a key.
            let secrets = variables.iter().flat_map(|(name, value)| crate::secret::secrets_in(name, value));
            findings.secrets.extend(secrets.map(str::to_owned));
        }
        Ok(variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(self.env.iter()).collect())
    }
}

fn bundled(bundle: &Bundle, name: &str) -> Result<Option<Source>, Diagnostic> {
    bundle.text(name).map(|text| Source::parse(Path::new(&format!("(built-in) {name}")), &text)).transpose()
}

/// The first of `names` in each folder, or else the bundled file. An unchanged copy of that, as `init` leaves it,
/// counts as absent, so that it does not hide the user's own settings.
fn layers(folders: &[&Path], bundle: &Bundle, names: &[&str]) -> Result<Vec<Source>, Diagnostic> {
    let mut sources = Vec::new();
    for folder in folders {
        let name = names.iter().find(|name| file::has_content(&folder.join(name)));
        if let Some(name) = name.filter(|name| !bundle.is_copied(folder, name)) {
            sources.extend(Source::read(&folder.join(name))?);
        }
    }
    if sources.is_empty() {
        sources.extend(bundled(bundle, names[0])?);
    }
    Ok(sources)
}

fn extensions(
    folders: &[&Path],
    bundle: &Bundle,
    env: &Env,
    findings: &mut Findings,
) -> Result<Extensions, Diagnostic> {
    let mut extensions = Extensions::default();
    for source in layers(folders, bundle, &EXTENSIONS)? {
        read::extensions::read(&source, env, &mut extensions, findings);
    }
    Ok(extensions)
}

fn config(
    folders: &[&Path],
    bundle: &Bundle,
    env: &Env,
    extensions: &Extensions,
    findings: &mut Findings,
) -> Result<Config, Diagnostic> {
    let mut config = Config::default();
    for source in layers(folders, bundle, &[CONFIG])? {
        read::config::read(&source, env, extensions, &mut config, findings);
    }
    if config.models.is_empty() && findings.errors.is_empty() {
        let models = bundled(bundle, CONFIG)?.and_then(|source| read::config::read_models(&source, env, findings));
        config.models = models.unwrap_or_default();
    }
    for folder in folders.iter().filter(|folder| folder.join("config.yml").exists() && !folder.join(CONFIG).exists()) {
        let warning = Diagnostic::warning("Troika does not read this file").file(&folder.join("config.yml"));
        findings.warnings.push(warning.help("if it is meant for Troika, rename it to config.yaml"));
    }
    Ok(config)
}
