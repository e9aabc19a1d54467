//! Roles, which every user sees and only admins change.

use troika_config::{Role, Settings};
use troika_runtime::memory::Memory;

use super::{App, Session};
use crate::error::{Result, conflict, invalid, not_found, unsaved};
use crate::wire::Fields;

const LONGEST_SOUL: usize = 256 << 10;

impl Session {
    /// A role that cannot be used is refused with the reason.
    pub fn role(&self, name: &str) -> Result<Role> {
        let settings = self.app.harness.settings();
        let refuse = |error| if settings.has_role(name) { invalid(error) } else { not_found("agent", name) };
        settings.role(Some(name)).cloned().map_err(refuse)
    }

    /// Those that can be used, without the default one unless a folder defines it.
    pub fn roles(&self) -> Vec<Role> {
        self.app.harness.settings().roles.values().flatten().cloned().collect()
    }

    /// What is remembered of this user for a role, by default the lead's.
    pub fn memory(&self, role: Option<&str>) -> Result<Memory> {
        Ok(self.app.harness.memory(&self.user, &self.role(role.unwrap_or(Role::DEFAULT_NAME))?.name))
    }

    /// Makes the role, or with `exists` changes it. The next run has it.
    pub async fn save_role(&self, name: String, keys: Fields, soul: Option<String>, exists: bool) -> Result<Role> {
        self.require_admin("change roles")?;
        if soul.as_ref().is_some_and(|soul| soul.len() > LONGEST_SOUL || soul.contains('\0')) {
            return Err(invalid(format!("`soul` must be text of at most {LONGEST_SOUL} bytes, with no NUL")));
        }
        let saved = name.clone();
        let save = move |settings: &Settings, app: &App| match (settings.has_role(&name), exists) {
            (true, false) => Err(conflict(format!("there is an agent {name:?} already"))),
            (false, true) => Err(not_found("agent", &name)),
            // What it was meant to withhold is unknown, so a part of it must not stand for the whole.
            (true, true) if settings.role(Some(&name)).is_err() && !keys.contains_key("tool_groups") => {
                Err(conflict(format!("the files of {name:?} are faulty: give `tool_groups` to write them anew")))
            }
            _ => settings.save_role(&name, keys, soul.as_deref(), app.harness.bundle()).map_err(unsaved),
        };
        self.change_settings(save).await?;
        self.role(&saved)
    }

    pub async fn delete_role(&self, name: String) -> Result<()> {
        self.require_admin("change roles")?;
        self.change_settings(move |settings, _| match settings.project_role(&name) {
            Some(folder) => std::fs::remove_dir_all(folder).map_err(unsaved),
            None if settings.has_role(&name) => {
                Err(conflict(format!("{name:?} is not one of this project's own roles")))
            }
            None => Err(not_found("agent", &name)),
        })
        .await
    }
}
