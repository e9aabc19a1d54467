//! Keeps a run from giving itself settings, without putting anything into the user's folder.
//!
//! A setting that exists is read-only to the run. One that is absent is marked in the folder's record before the run
//! can write, and a marked name is never loaded. The mark goes when the last run ends and the name is still absent, or
//! when the user trusts what has appeared. A killed run leaves its marks, which is the safe side.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::accept::is_idle;
use super::record::FolderRecord;
use crate::env::Env;
use crate::layout::{is_present, project_names};
use crate::project::Project;
use crate::protected::guarded_paths;

/// One run's hold on the projects that it can write to.
#[must_use]
#[derive(Debug, Default)]
pub struct Hold {
    /// Each project with the shared lock on its record.
    projects: Vec<(Project, File)>,
    /// The settings that exist in those projects.
    loaded: Vec<PathBuf>,
    /// The marked paths, which the run may create.
    marked: Vec<PathBuf>,
    /// The marked paths that were absent when the run began.
    absent: Vec<PathBuf>,
    /// Other agents' settings, which stay read-only even when they are marked.
    shared: Vec<PathBuf>,
}

impl Project {
    /// Holds back the settings that appear in the `writable` folders from now on. That covers this project, the
    /// `workspace` and every trusted folder, as far as they lie in one of them. It blocks on the disk.
    #[doc(hidden)]
    pub fn hold_new_settings(&self, writable: &[PathBuf], workspace: Option<&Path>) -> io::Result<Hold> {
        let is_writable = |path: &Path| writable.iter().any(|folder| path.starts_with(folder));
        if let Some(user_dir) = self.user_dir.as_ref().filter(|folder| is_writable(folder)) {
            fs::create_dir_all(user_dir)?;
        }
        let mut roots = BTreeSet::from_iter(self.trusted_folders());
        roots.insert(self.root.clone());
        roots.extend(workspace.map(Path::to_owned));

        let mut hold = Hold::default();
        for root in roots.into_iter().filter(|root| is_writable(root) && root.is_dir()) {
            // `TROIKA_TRUST` speaks for this project alone.
            let env = if root == self.root { self.env.clone() } else { Env::default() };
            hold.add(Self { root, env, ..self.clone() })?;
        }
        Ok(hold)
    }
}

impl Hold {
    fn add(&mut self, project: Project) -> io::Result<()> {
        let record = FolderRecord::of(&project);
        let lock = record.open()?;
        lock.lock_shared()?;
        for name in project_names() {
            let path = project.root.join(name);
            if !is_present(&path) {
                record.mark(name)?;
                self.absent.push(path.clone());
            }
            if record.is_marked(name) {
                self.marked.push(path);
            }
        }
        let folders = project.settings_folders().map_err(|problem| io::Error::other(problem.summary()))?;
        self.loaded.extend(guarded_paths(&folders));
        self.shared.extend(project.shared_paths());
        self.projects.push((project, lock));
        Ok(())
    }

    /// Whether the run can write to no project, so that there is nothing to adjust or release.
    pub fn is_empty(&self) -> bool {
        self.projects.is_empty()
    }

    /// Brings a list of read-only paths up to date: adds the settings that exist, and frees the marked names.
    pub fn adjust(&self, frozen: &mut Vec<PathBuf>) {
        frozen.extend(self.loaded.iter().cloned());
        frozen.retain(|path| !self.marked.iter().any(|marked| path.starts_with(marked)));
        frozen.extend(self.shared.iter().cloned());
        frozen.sort();
        frozen.dedup();
    }

    /// Ends the hold, and returns the settings that have appeared. No process of the run may be left. It blocks on the
    /// disk.
    pub fn release(self) -> io::Result<Vec<PathBuf>> {
        let mut appeared = Vec::new();
        for (project, lock) in self.projects {
            lock.unlock()?;
            let held = project.held_settings().into_iter().map(|name| project.root.join(name));
            appeared.extend(held.filter(|path| self.absent.contains(path)));
            if is_idle(&lock)? {
                let record = FolderRecord::of(&project);
                let mut absent = project_names().filter(|name| !is_present(&project.root.join(name)));
                absent.try_for_each(|name| record.unmark(name))?;
            }
        }
        Ok(appeared)
    }
}
