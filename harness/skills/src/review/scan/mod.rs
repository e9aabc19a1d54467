//! The rules about safety.

mod files;
mod python;
mod secrets;
mod shell;
mod syntax;
mod words;

use std::net::IpAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

use regex::{Match, Regex};
pub(super) use secrets::mask;

use super::findings::line_at;
use super::package::file_name;
use super::{Findings, Kind, Package, Rule};
use crate::{SKILL_MD, disk};

/// For all the scripts of a package. Only a file made to stall a parser gets near it.
const PARSE_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Python,
    Shell,
    /// Code that has no parser here.
    Other,
}

/// The scan of one file.
struct Scan<'a> {
    path: &'a str,
    findings: &'a mut Findings,
    deadline: Instant,
}

pub(super) fn check(package: &Package, findings: &mut Findings) {
    files::check(package, findings);
    let mut parse_time = PARSE_TIME;
    for (path, file) in package.reviewed().filter(|(_, file)| file.kind != Kind::Symlink) {
        // No encoding is guessed, as a false byte order mark would hide the rest. A shell passes over NUL bytes too,
        // and without them the ASCII in UTF-16 can be read.
        let text = String::from_utf8_lossy(&file.bytes).replace('\0', "").replace("\r\n", "\n");
        let text = text.trim_start_matches(['\u{feff}', char::REPLACEMENT_CHARACTER]).to_owned();
        let language = language(path, &text);
        let mut scan = Scan { path, findings, deadline: Instant::now() + parse_time };
        let comments = match language {
            Some(Language::Python) => python::check(&mut scan, &text, None),
            Some(Language::Shell) => shell::check(&mut scan, &text),
            _ => Vec::new(),
        };
        parse_time = scan.deadline.saturating_duration_since(Instant::now());
        secrets::check(&mut scan, &text, matches!(language, Some(Language::Python | Language::Other)));
        let text = without(text, &comments);
        scan.first(Rule::CloudMetadata, &text, pattern!(r"169\.254\.169\.254|(?i-u:metadata\.google\.internal)"));
        if language != Some(Language::Shell) {
            scan.first(Rule::ForkBomb, &text, pattern!(r":\s*\(\)\s*\{\s*:\s*\|\s*:\s*&\s*\}\s*;\s*:"));
        }
        // Pictures and documents are full of the addresses of schemas.
        if let Some(host) = http_hosts(&text).next().filter(|_| disk::text(&file.bytes).is_some()) {
            scan.note(if is_local(host.as_str()) { Rule::LocalHttp } else { Rule::CleartextHttp }, &text, host);
        }
        if path == SKILL_MD {
            declarations(&mut scan, &text);
        }
    }
}

fn declarations(scan: &mut Scan, text: &str) {
    let overrides = pattern!(
        r"(?ix-u) \b(ignore|disregard|forget|override) \s+ ((all|any|of|the|your) \s+)*
          ((previous|prior|earlier|above|preceding|system|developer) \s+ ((and|or) \s+)?)+ (instruction|prompt|rule)s?"
    );
    let capabilities =
        pattern!(r"(?i-u)\b(shell\s+commands?|credential\s+access|read(s|ing)?\s+secrets?|network\s+egress)\b");
    scan.first(Rule::PromptOverride, text, overrides);
    scan.first(Rule::SensitiveCapability, text, capabilities);
    scan.first(Rule::DeclaredPath, text, sensitive_paths());
    if let Some(host) = http_hosts(text).find(|host| !is_local(host.as_str())) {
        scan.note(Rule::ExternalEndpoint, text, host);
    }
}

impl Scan<'_> {
    fn once(&mut self, rule: Rule, line: Option<usize>, evidence: &str) {
        self.findings.add_once(rule, self.path, line, evidence);
    }

    fn note(&mut self, rule: Rule, text: &str, found: Match) {
        self.once(rule, line_at(text, found.start()), found.as_str());
    }

    fn first(&mut self, rule: Rule, text: &str, pattern: &Regex) {
        if let Some(found) = pattern.find(text) {
            self.note(rule, text, found);
        }
    }
}

fn language(path: &str, text: &str) -> Option<Language> {
    let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    let runs = |is_program: fn(&str) -> bool| shebang.split_whitespace().map(file_name).any(is_program);
    let suffix = file_name(path).rsplit_once('.').map(|(_, suffix)| suffix.to_lowercase()).unwrap_or_default();
    match suffix.as_str() {
        "py" | "pyw" => Some(Language::Python),
        _ if runs(|program| program.starts_with("python") || program == "uv") => Some(Language::Python),
        "sh" | "bash" | "zsh" | "ksh" | "command" => Some(Language::Shell),
        _ if runs(words::is_shell) => Some(Language::Shell),
        "js" | "mjs" | "cjs" | "jsx" | "ts" | "tsx" | "rb" | "go" | "rs" | "java" | "php" => Some(Language::Other),
        _ => None,
    }
}

pub(super) fn is_code(path: &str, text: &str) -> bool {
    language(path, text).is_some()
}

/// `text` less the `ranges`, which are in order. Lines keep their numbers.
fn without(text: String, ranges: &[Range<usize>]) -> String {
    let mut bytes = text.into_bytes();
    for range in ranges {
        let blanked = bytes.get_mut(range.clone()).into_iter().flatten();
        blanked.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

fn sensitive_paths() -> &'static Regex {
    pattern!(r"(?-u)(~|\$HOME|\$\{HOME\})/\.ssh\b|/etc/(passwd|shadow)\b|docker\.sock\b|169\.254\.169\.254")
}

fn http_hosts(text: &str) -> impl Iterator<Item = Match<'_>> {
    hosts(text).filter_map(|(is_encrypted, host)| (!is_encrypted).then_some(host))
}

/// The host of each web address, without the user and password before it, and whether it is `https`.
fn hosts(text: &str) -> impl Iterator<Item = (bool, Match<'_>)> {
    let address = pattern!(r"(?i-u:http(s)?)://(?:[^\s/]*@)?(\[[0-9a-fA-F:]+\]|[A-Za-z0-9.-]*[A-Za-z0-9])");
    address.captures_iter(text).filter_map(|found| Some((found.get(1).is_some(), found.get(2)?)))
}

fn is_local(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_private() || address.is_unspecified(),
        Ok(IpAddr::V6(address)) => address.is_loopback() || address.is_unique_local(),
        Err(_) => host.rsplit('.').next().is_some_and(|top| top.eq_ignore_ascii_case("localhost")),
    }
}
