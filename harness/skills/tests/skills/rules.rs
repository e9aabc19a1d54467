use std::collections::BTreeSet;
use std::fs;

use regex::{Captures, Regex};
use troika_skills::{Profile, Report, ReviewOptions};

use crate::Site;

/// These need an archive or a limit, and have tests of their own.
const TESTED_APART: [&str; 7] = [
    "path-traversal",
    "absolute-path",
    "ads-stream-name",
    "too-many-members",
    "oversized-total",
    "oversized-file",
    "symlink",
];

/// Each case as its block's heading, its line, and the path and content that the line stands for.
pub fn cases() -> Vec<(Vec<&'static str>, &'static str, &'static str, String)> {
    let (mut block, mut cases) = (Vec::new(), Vec::new());
    for line in include_str!("rules.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let Some(case) = line.strip_prefix("+ ").or(line.strip_prefix("- ")) else {
            block = line.split(' ').collect();
            continue;
        };
        let (path, content) = case.split_once(" => ").unwrap_or((block[2], case));
        cases.push((block.clone(), line, path, spelled_out(content)));
    }
    cases
}

fn spelled_out(content: &str) -> String {
    let content = content.replace("HEAD", "---\nname: a\ndescription: x").replace("\\n", "\n").replace("\\0", "\0");
    let letters = |count: &Captures| "a".repeat(count[1].parse().unwrap());
    Regex::new(r"\{([0-9]+)\}").unwrap().replace_all(&content, letters).replace('¦', "")
}

pub fn review_with(path: &str, content: &str) -> Report {
    let site = Site::new();
    site.add_skill(".", "a", "x");
    match content {
        "DELETE" => fs::remove_file(site.path(path)).unwrap(),
        "LINK" => std::os::unix::fs::symlink("SKILL.md", site.path(path)).unwrap(),
        "ELF" => drop(site.write(path, b"\x7fELF\x02\x01")),
        _ => drop(site.write(path, content)),
    }
    let mut options = ReviewOptions::default();
    options.profile = Profile::AgentSkills;
    troika_skills::review(&site.path(""), options).unwrap()
}

#[test]
fn every_rule_fires_on_its_fault_and_not_on_a_near_miss() {
    let (mut covered, mut wrong) = (BTreeSet::new(), Vec::new());
    for (block, line, path, content) in cases() {
        let report = review_with(path, &content);
        let found = report.findings.iter().find(|finding| finding.rule_id == block[1]);
        let severity = found.map(|finding| format!("{:?}", finding.severity).to_lowercase());
        if severity.as_deref() != line.starts_with('+').then_some(block[0]) {
            wrong.push(format!("{} {line}\n{report}", block[1]));
        }
        covered.insert((block[1], line.starts_with('+')));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));

    let declared = Regex::new(r#"(?:Blocker|Error|Warning|Info) "([a-z.-]+)""#).unwrap();
    for (_, [id]) in declared.captures_iter(include_str!("../../src/review/rules.rs")).map(|found| found.extract()) {
        let is_apart = id.strip_prefix("package-").is_some_and(|name| TESTED_APART.contains(&name));
        assert!(is_apart || covered.contains(&(id, true)) && covered.contains(&(id, false)), "{id} has no cases");
    }
}
