//! The risky scripts and addresses in these tests are only ever scanned, never run or contacted. What looks like a
//! secret is put together at run time, so that scanners of this repository find none.

#![allow(clippy::unwrap_used)]

mod catalog;
mod fuzz;
mod install;
#[path = "../../../../tests/fuzz/mutate.rs"]
mod mutate;
mod review;
mod rules;

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use troika_config::{Bundle, Env, Project};
use troika_skills::{BundledSkills, Catalog, Report, ReviewOptions};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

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

    fn review(&self, relative: &str) -> Report {
        troika_skills::review(&self.path(relative), ReviewOptions::default()).unwrap()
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

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        match bytes.strip_prefix(b"-> ") {
            Some(target) => {
                writer.add_symlink(name, str::from_utf8(target).unwrap(), SimpleFileOptions::default()).unwrap()
            }
            None => {
                writer.start_file(name, SimpleFileOptions::default()).unwrap();
                writer.write_all(bytes).unwrap();
            }
        }
    }
    writer.finish().unwrap().into_inner()
}

fn rule_ids(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.rule_id).collect()
}
