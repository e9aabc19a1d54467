//! Finding the roles in the bundle and in `agents/` folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::diagnostic::nearest;
use crate::project::{AGENTS, CONFIG};
use crate::read::Findings;
use crate::read::role::{self, Surroundings};
use crate::syntax::{Source, file};
use crate::{Bundle, Diagnostic, LoadError, Origin, Role};

pub(crate) const SOUL: &str = "SOUL.md";

/// Every role by name, each usable or not on its own.
pub type Roles = BTreeMap<String, Result<Role, LoadError>>;

/// `Data Analyst`, `data_analyst` and `data-analyst` are one name.
pub(crate) fn same_name(one: &str, other: &str) -> bool {
    let plain = |c| if matches!(c, ' ' | '_') { '-' } else { c };
    one.chars().flat_map(char::to_lowercase).map(plain).eq(other.chars().flat_map(char::to_lowercase).map(plain))
}

pub(crate) struct Loader<'a> {
    pub bundle: &'a Bundle,
    pub around: Surroundings<'a>,
    pub findings: &'a mut Findings,
    pub roles: Roles,
}

impl Loader<'_> {
    pub fn add_bundled(&mut self) {
        let bundle = self.bundle;
        let folders: BTreeSet<_> = bundle.paths().filter_map(Path::parent).collect();
        for folder in folders.into_iter().filter(|folder| folder.parent() == Some(Path::new(AGENTS))) {
            let config = folder.join(CONFIG);
            let source = bundle.text(&config).map(|text| Source::parse(&config, &text)).transpose();
            let role =
                self.build(folder, Origin::Bundled, source.map(|source| (source, bundle.text(folder.join(SOUL)))));
            self.roles.insert(name_of(folder), role);
        }
    }

    /// Adds the roles under `base`. Each replaces an earlier one of its name even if it is broken, since falling
    /// back could grant what it was written to withhold.
    pub fn add_folder(&mut self, base: &Path, origin: fn(PathBuf) -> Origin) {
        let mut seen: Vec<PathBuf> = Vec::new();
        let folders = list(&base.join(AGENTS)).unwrap_or_else(|problem| {
            self.findings.errors.push(problem);
            Vec::new()
        });
        for folder in folders.into_iter().filter(|folder| !name_of(folder).starts_with('.') && !folder.is_file()) {
            let name = name_of(&folder);
            let mut files = match read_files(&folder) {
                Ok((None, None)) => continue,
                _ if self.is_bundled_copy(base, &name) => continue,
                files => files,
            };
            if let Some(twin) = seen.iter().find(|twin| same_name(&name_of(twin), &name)) {
                let problem = format!("this folder and `{}` name the same role", name_of(twin));
                files = Err(Diagnostic::error(problem).help("rename one of them").file(&folder));
            }
            let role = self.build(&folder, origin(folder.clone()), files);
            self.roles.retain(|earlier, _| !same_name(earlier, &name));
            self.roles.insert(name, role);
            seen.push(folder);
        }
    }

    fn is_bundled_copy(&self, base: &Path, name: &str) -> bool {
        [CONFIG, SOUL].iter().all(|file| self.bundle.is_copied(base, Path::new(AGENTS).join(name).join(file)))
    }

    fn build(&mut self, folder: &Path, origin: Origin, files: Result<Files, Diagnostic>) -> Result<Role, LoadError> {
        let (source, soul) = files?;
        let soul = soul.unwrap_or_default().trim().to_owned();
        let mut role = Role { name: name_of(folder), soul, origin, ..Role::default() };
        let earlier = std::mem::take(&mut self.findings.errors);
        if let Some(source) = source {
            role::read(&source, self.around, &mut role, self.findings);
        }
        let errors = std::mem::replace(&mut self.findings.errors, earlier);
        if errors.is_empty() { Ok(role) } else { Err(LoadError::Invalid(errors)) }
    }
}

/// A role's `config.yaml` and `SOUL.md`.
type Files = (Option<Source>, Option<String>);

fn read_files(folder: &Path) -> Result<Files, Diagnostic> {
    let entries = list(folder)?;
    let find = |wanted: &str| {
        let exact = entries.iter().find(|path| path.ends_with(wanted));
        exact.or_else(|| entries.iter().find(|path| name_of(path).eq_ignore_ascii_case(wanted)))
    };
    // Passing over `config.yml` would run the role without its limits.
    for (wanted, stem) in [(CONFIG, "config."), (SOUL, "soul.")] {
        let is_meant = |path: &&PathBuf| {
            let name = name_of(path).to_lowercase();
            let is_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
            name.starts_with(stem) || nearest(&name, [wanted]).is_some() || (wanted == CONFIG && is_yaml)
        };
        if let (None, Some(stray)) = (find(wanted), entries.iter().find(is_meant)) {
            let problem = format!("this role has no {wanted}, and Troika does not read this file");
            return Err(Diagnostic::error(problem).help(format!("rename it to {wanted}, or remove it")).file(stray));
        }
    }
    let source = find(CONFIG).map(|path| Source::read(path)).transpose()?.flatten();
    Ok((source, find(SOUL).map(|path| file::read(path)).transpose()?.flatten()))
}

/// The sorted entries of `folder`, and none if it is not there.
pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    match entries {
        Ok(entries) => Ok(BTreeSet::into_iter(entries).collect()),
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) && !folder.is_symlink() =>
        {
            Ok(Vec::new())
        }
        Err(error) => {
            Err(Diagnostic::error(format!("cannot read this folder: {error}")).help("mend or remove it").file(folder))
        }
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, " ")
}
