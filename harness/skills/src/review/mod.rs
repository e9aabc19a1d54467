//! The review gate: a linter for skill packages, which calls no model and runs nothing.

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a constant pattern is valid"));
        &*PATTERN
    }};
}

mod archive;
mod evals;
mod findings;
mod output;
mod package;
mod report;
mod resources;
mod rules;
mod scan;
mod structure;
mod waivers;

use std::io;
use std::path::Path;

use findings::Findings;
pub(crate) use package::{Kind, Package};
pub use report::{Finding, Report};
use rules::Rule;
pub use rules::{Profile, Severity};
pub(crate) use structure::is_valid_name;
pub use waivers::Waivers;

/// The profile, and how much of a package is read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReviewOptions {
    pub profile: Profile,
    pub max_files: usize,
    pub max_file_bytes: u64,
    pub max_total_bytes: u64,
}

impl Default for ReviewOptions {
    fn default() -> Self {
        Self { profile: Profile::default(), max_files: 4096, max_file_bytes: 64 << 20, max_total_bytes: 512 << 20 }
    }
}

/// Reviews a skill's folder or its `.skill` archive. It fails only if `path` cannot be opened.
pub fn review(path: &Path, options: ReviewOptions) -> io::Result<Report> {
    Ok(Package::open(path, options, Purpose::Review)?.review())
}

/// What a package is read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Review,
    Install,
}

impl Package {
    pub fn review(&self) -> Report {
        let mut findings = Findings::default();
        for (rule, path) in &self.faults {
            findings.add(*rule, path, None, "");
        }
        let name = structure::check(self, &mut findings);
        let resources = resources::check(self, &mut findings);
        let evals = evals::check(self, &mut findings);
        scan::check(self, &mut findings);
        Report::new(self, name, resources, evals, findings)
    }
}
