//! Writing a role back to its folder.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::project::{AGENTS, CONFIG};
use crate::read::Findings;
use crate::read::role::{self, Surroundings};
use crate::roles::SOUL;
use crate::syntax::Source;
use crate::syntax::file::{self, replace};
use crate::{Approval, Bundle, LoadError, Origin, Role, Settings};

impl Role {
    /// Every key of its `config.yaml` but `name`, with `null` for one that is not set.
    pub fn keys(&self) -> Map<String, Value> {
        let word = |approval: &Approval| json!(format!("{approval:?}").to_lowercase());
        let approvals: Map<_, _> = self.approvals.iter().map(|(tool, rule)| (tool.clone(), word(rule))).collect();
        let tuning = &self.tuning;
        let model_settings = [("temperature", json!(tuning.temperature)), ("max_tokens", json!(tuning.max_tokens))];
        let model_settings = model_settings.into_iter().filter(|(_, value)| !value.is_null());
        let unless_empty = |keys: Map<_, _>| json!(Some(keys).filter(|keys| !keys.is_empty()));
        let keys = [
            ("description", json!(self.description)),
            ("model", json!(self.model)),
            ("tool_groups", json!(self.tool_groups)),
            ("skills", json!(self.skills)),
            ("model_settings", unless_empty(model_settings.map(|(key, value)| (key.into(), value)).collect())),
            ("thinking_enabled", json!(tuning.thinking_enabled)),
            ("reasoning_effort", json!(tuning.reasoning_effort)),
            ("approvals", unless_empty(approvals)),
        ];
        keys.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }
}

impl Settings {
    /// Makes or changes the project's role `name`. `keys` and `soul` lie over what the role has now, and `null` unsets
    /// a key. What would not load is refused as [`ErrorKind::InvalidInput`] before anything is written.
    pub fn save_role(
        &self,
        name: &str,
        keys: Map<String, Value>,
        soul: Option<&str>,
        bundle: &Bundle,
    ) -> io::Result<()> {
        let before = self.role(Some(name)).cloned().unwrap_or_else(|_| Role { name: name.into(), ..Role::default() });
        let folder = self.project_role(name);
        let mut all = before.keys();
        let changes: Map<_, _> = keys.into_iter().filter(|(key, value)| all.get(key) != Some(value)).collect();
        all.extend(changes.clone());
        let mut config = lines(&all);
        self.check_role(name, &config).map_err(|error| io::Error::new(ErrorKind::InvalidInput, error.to_string()))?;

        // What was read has its variables filled in, so the file itself is what gets changed.
        if let Ok(Role { origin: Origin::Project(dir) | Origin::User(dir), .. }) = self.role(Some(name))
            && let Ok(Some(text)) = file::read(&dir.join(CONFIG))
        {
            config = edited(&text, &changes).unwrap_or(config);
        }

        let is_new = folder.is_none();
        let folder = match folder {
            Some(folder) => folder,
            // An unchanged copy of a bundled role may stand there already.
            None if self.roles.contains_key(&before.name) && self.roles_folder().join(&before.name).is_dir() => {
                self.project.trust().ok();
                self.roles_folder().join(&before.name)
            }
            None => self.project.new_role(&before.name, bundle)?,
        };
        if !changes.is_empty() || is_new || self.role(Some(name)).is_err() {
            replace(&folder.join(CONFIG), &config)?;
        }
        match soul.or(is_new.then_some(before.soul.as_str())) {
            Some(soul) => replace(&folder.join(SOUL), &format!("{}\n", soul.trim())),
            None => Ok(()),
        }
    }

    /// The folder of the role `name`, if the project has one of its own, usable or not.
    pub fn project_role(&self, name: &str) -> Option<PathBuf> {
        let (name, role) = self.roles.iter().find(|(known, _)| crate::roles::same_name(known, name))?;
        match role {
            Ok(Role { origin: Origin::Project(folder), .. }) => Some(folder.clone()),
            Ok(_) => None,
            Err(_) => Some(self.roles_folder().join(name)).filter(|folder| folder.is_dir()),
        }
    }

    /// Whether there is a role `name`, usable or not.
    pub fn has_role(&self, name: &str) -> bool {
        self.roles
            .keys()
            .map(String::as_str)
            .chain([Role::DEFAULT_NAME])
            .any(|known| crate::roles::same_name(known, name))
    }

    fn roles_folder(&self) -> PathBuf {
        self.project.root.join(AGENTS)
    }

    /// No variable is set, so that a role cannot be written to show what one holds.
    fn check_role(&self, name: &str, config: &str) -> Result<(), LoadError> {
        let source = Source::parse(&Path::new(AGENTS).join(name).join(CONFIG), config)?;
        let env = std::iter::empty::<(&str, &str)>().collect();
        let around = Surroundings { env: &env, config: &self.config, extensions: &self.extensions };
        let mut findings = Findings::default();
        role::read(&source, around, &mut Role::default(), &mut findings);
        if findings.errors.is_empty() { Ok(()) } else { Err(LoadError::Invalid(findings.errors)) }
    }
}

/// JSON is YAML too, and needs no thought about quoting.
fn lines(keys: &Map<String, Value>) -> String {
    keys.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| format!("{key}: {value}\n")).collect()
}

/// `text` with `changes` made. Its other lines stay as they are, unless its layout is too unusual for that.
fn edited(text: &str, changes: &Map<String, Value>) -> Option<String> {
    let parse = |text: &str| {
        let mut keys = Source::parse(Path::new(CONFIG), text).ok()?.root.as_object().cloned().unwrap_or_default();
        keys.retain(|_, value| !value.is_null());
        Some(keys)
    };
    let mut wanted = parse(text)?;
    wanted.extend(changes.clone());
    wanted.retain(|_, value| !value.is_null());

    let (mut kept, mut due, mut is_replaced) = (String::new(), changes.clone(), false);
    for line in text.lines() {
        if !(line.is_empty() || line.starts_with([' ', '-'])) {
            let change = line.split_once(':').and_then(|(key, _)| due.shift_remove_entry(key));
            is_replaced = change.is_some();
            kept += &lines(&change.into_iter().collect());
        }
        if !is_replaced || line.is_empty() {
            kept.extend([line, "\n"]);
        }
    }
    kept += &lines(&due);
    Some(if parse(&kept).as_ref() == Some(&wanted) { kept } else { lines(&wanted) })
}
