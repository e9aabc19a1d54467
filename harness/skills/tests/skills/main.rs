#![allow(clippy::unwrap_used)]

mod catalog;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use troika_config::{Bundle, Env, Project};
use troika_skills::{BundledSkills, Catalog};

/// A project folder with a user's home beside it.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        fs::create_dir(site.path("")).unwrap();
        site
    }

    /// `relative` starts from the project.
    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("project").join(relative)
    }

    fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    fn add_skill(&self, folder: &str, name: &str, description: &str) -> PathBuf {
        self.write(&format!("{folder}/SKILL.md"), skill_md(name, description)).parent().unwrap().into()
    }

    fn project(&self, trust: &str) -> Project {
        let home = self.0.path().join("home").display().to_string();
        Project::new(self.path(""), Env::from_iter([("HOME", home.as_str()), ("TROIKA_TRUST", trust)]))
    }

    fn catalog(&self, bundled: &BundledSkills) -> Catalog {
        Catalog::load(&self.project("1").load(&Bundle::default()).unwrap(), bundled)
    }
}

fn skill_md(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nFollow the steps.\n")
}

fn make_fifo(path: &Path) {
    assert!(std::process::Command::new("mkfifo").arg(path).status().unwrap().success());
}
