//! The paths that no tool may read, and those that no tool may write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::layout::{AGENTS, DOTENV, SettingsFolder, is_present, is_python_environment, list, project_names};
use crate::settings::Settings;

impl Settings {
    /// The paths that no tool may read, whether or not they exist yet.
    pub fn secret_paths(&self) -> Vec<PathBuf> {
        let project = &self.project;
        let mut paths: Vec<_> = self.folders.iter().filter_map(|folder| folder.get(DOTENV)).collect();
        if !self.config.sandbox.show_dotenv {
            paths.push(project.root.join(DOTENV));
        }
        paths.retain(|path| !path.is_dir());
        paths.extend(project.trust_store());
        paths.extend([project.records_folder(), project.home.clone()]);
        paths.extend(self.secret_files.iter().filter(|path| path.is_absolute()).cloned());
        with_link_targets(paths)
    }

    /// The paths that no tool may write: the settings, roles, skills and hooks' scripts, and the absent names that
    /// could become settings.
    pub fn settings_paths(&self) -> Vec<PathBuf> {
        let names = project_names().map(|name| self.project.root.join(name));
        let mut paths = guarded_paths(&self.folders);
        paths.extend(names.filter(|path| !is_present(path)));
        paths.extend(self.project.shared_paths());
        let scripts = self.config.hooks.iter().flat_map(|hook| hook.scripts(&self.project.root));
        paths.extend(with_link_targets(scripts.collect()));
        paths.extend(self.secret_files.iter().filter(|path| path.is_absolute()).cloned());
        paths
    }
}

/// What is loaded from `folders`, and wherever the links in it lead. The user's folder is guarded as a whole.
pub(crate) fn guarded_paths(folders: &[SettingsFolder]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let mut seen = BTreeSet::new();
    for folder in folders {
        paths.extend(folder.is_users.then(|| folder.path.clone()));
        for name in &folder.names {
            let path = folder.path.join(name);
            if !is_python_environment(&path) {
                // A role's files lie two levels down, and a skill's in `skills/<category>/<name>/<folder>`.
                find_links(&path, if *name == AGENTS { 2 } else { 4 }, &mut seen, &mut paths);
                paths.push(path);
            }
        }
    }
    with_link_targets(paths)
}

fn find_links(folder: &Path, levels: usize, seen: &mut BTreeSet<(PathBuf, usize)>, links: &mut Vec<PathBuf>) {
    if levels == 0 || !folder.is_dir() || !folder.canonicalize().is_ok_and(|real| seen.insert((real, levels))) {
        return;
    }
    for entry in list(folder).unwrap_or_default() {
        find_links(&entry, levels - 1, seen, links);
        if entry.is_symlink() {
            links.push(entry);
        }
    }
}

fn with_link_targets(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    // Many are absent, which one system call shows. `canonicalize` makes one for each folder on the way.
    let present = paths.iter().filter(|path| path.exists());
    let mut both: BTreeSet<_> = present.filter_map(|path| path.canonicalize().ok()).collect();
    both.extend(paths);
    both.into_iter().collect()
}
