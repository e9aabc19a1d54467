use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use serde_json::{Map, Value};

use super::schema::{ANY_KEY, Takes};
use super::{MOST_PROBLEMS, Reader};
use crate::diagnostic::suggest;
use crate::syntax::Step;
use crate::syntax::expand::expand;
use crate::syntax::file::uncurl;
use crate::syntax::mask::{harmless, quote};
use crate::{Diagnostic, Secret};

/// Ten years: as good as no limit, yet safe to add to a clock.
pub(super) const MAX_SECONDS: u64 = 315_360_000;

/// What an unset variable leads to.
#[derive(Clone, Copy)]
pub(super) enum Unset {
    Error,
    Warning,
    Nothing,
}

/// A value and its place in a file. Each reading method reports what is wrong, and then gives `None`.
#[derive(Clone)]
pub(super) struct Node<'a> {
    reader: &'a Reader<'a>,
    path: Vec<Step<'a>>,
    pub value: &'a Value,
    pub unset: Unset,
}

impl<'a> Node<'a> {
    pub fn root(reader: &'a Reader<'a>) -> Self {
        Self { reader, path: Vec::new(), value: &reader.source.root, unset: Unset::Error }
    }

    pub fn child(&self, step: Step<'a>, value: &'a Value) -> Self {
        Self { path: [&self.path[..], &[step]].concat(), value, ..*self }
    }

    /// Such as `models[0].name`.
    pub fn name(&self) -> String {
        let steps = self.path.iter().map(|step| match step {
            Step::Key(key) => format!(".{}", harmless(key)),
            Step::Index(index) => format!("[{index}]"),
        });
        steps.collect::<String>().trim_start_matches('.').to_owned()
    }

    /// In a [survey](super::schema), notes what is taken here and gives the round.
    pub fn survey<'k>(&self, takes: impl FnOnce() -> Option<Takes<'k>>) -> Option<usize> {
        let mut findings = self.reader.findings.borrow_mut();
        let survey = findings.survey.as_mut()?;
        survey.at(&self.path);
        takes().into_iter().for_each(|takes| survey.note(&self.path, takes));
        Some(survey.round)
    }

    pub fn is_surveyed(&self) -> bool {
        self.survey(|| None).is_some()
    }

    pub fn report(&self, diagnostic: Diagnostic) {
        let findings = &mut **self.reader.findings.borrow_mut();
        let list = if diagnostic.is_warning { &mut findings.warnings } else { &mut findings.errors };
        if list.len() < MOST_PROBLEMS {
            list.push(self.reader.source.locate(diagnostic, &self.path));
        }
    }

    /// `problem` continues a sentence that starts with this value's name.
    pub fn fail<T>(&self, problem: impl Display, help: impl Into<String>) -> Option<T> {
        let subject = if self.path.is_empty() { "the file".into() } else { format!("`{}`", self.name()) };
        self.report(Diagnostic::error(format!("{subject} {problem}")).help(help));
        None
    }

    pub fn warn(&self, problem: impl Display, help: impl Into<String>) {
        self.report(Diagnostic::warning(format!("`{}` {problem}", self.name())).help(help));
    }

    /// Lists this among the DeerFlow settings that have no effect.
    pub fn ignore(&self) {
        self.survey(|| Some(Takes::Anything));
        let steps = self.path.iter().map(|step| match step {
            Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Step::Index(index) => format!("/{index}"),
        });
        self.reader.findings.borrow_mut().ignored.push(steps.collect());
        self.reader.ignored.borrow_mut().push(self.name());
    }

    /// Runs `read`, and hands back its first error instead of failing the file.
    pub fn catch<T>(&self, read: impl FnOnce() -> T) -> (T, Option<Diagnostic>) {
        let swap = |errors| std::mem::replace(&mut self.reader.findings.borrow_mut().errors, errors);
        let earlier = swap(Vec::new());
        (read(), swap(earlier).into_iter().next())
    }

    pub fn expected<T>(&self, what: impl Display, help: impl Into<String>) -> Option<T> {
        let found = match self.value {
            Value::Null => "empty",
            Value::Bool(_) => "true or false",
            Value::Number(_) => "a number",
            Value::String(_) => "text",
            Value::Array(_) => "a list",
            Value::Object(_) => "a set of keys",
        };
        self.fail(format!("must be {what}, but it is {found}"), help)
    }

    /// Refuses a scalar, quoting it as written, so that a variable's value stays unseen.
    pub fn refuse<T>(&self, help: impl Into<String>) -> Option<T> {
        self.fail(format!("cannot be {}", quote(&self.verbatim()?)), help)
    }

    pub fn variable(&self, name: &str) -> Option<&'a str> {
        self.reader.env.get(name)
    }

    /// The first variable that this value needs and lacks.
    pub fn missing_variable(&self) -> Option<String> {
        expand(self.value.as_str()?.trim(), false, |name| self.variable(name)).unset
    }

    /// Text with no variables filled in, for prose.
    pub fn verbatim(&self) -> Option<String> {
        match self.value {
            _ if self.survey(|| Some(Takes::Text)).is_some() => Some("http://text".into()),
            Value::String(text) => Some(text.clone()),
            Value::Number(number) if number.is_f64() && self.path.len() > 1 => {
                let spelling = number.as_f64().and_then(|number| self.reader.source.spelling(&self.path, number));
                Some(spelling.map_or_else(|| number.to_string(), str::to_owned))
            }
            Value::Number(_) | Value::Bool(_) => Some(self.value.to_string()),
            _ => self.expected("a single value", "put text that holds a colon or a bracket in quotes"),
        }
    }

    /// Text with its variables filled in, which may leave it empty.
    pub fn expanded(&self) -> Option<String> {
        let expansion = expand(&self.verbatim()?, false, |name| self.variable(name));
        if let Some(name) = expansion.unset.as_deref().map(harmless) {
            let problem = format!("needs the variable {name}, which is not set");
            let help = format!("set it in .env or the environment, or write ${{{name}:-a default}}");
            match self.unset {
                Unset::Error => return self.fail(problem, help),
                Unset::Warning => self.warn(problem, help),
                Unset::Nothing => {}
            }
        }
        Some(expansion.text)
    }

    /// Blank text counts as absent, which is what makes `${NAME:-}` an optional setting.
    pub fn text(&self) -> Option<String> {
        Some(uncurl(self.expanded()?.trim()).to_owned()).filter(|text| !text.is_empty())
    }

    /// Text that may not be blank.
    pub fn word(&self) -> Option<String> {
        let text = self.expanded()?;
        Some(uncurl(text.trim()).to_owned())
            .filter(|text| !text.is_empty())
            .or_else(|| self.fail("is blank", "give it a value"))
    }

    pub fn secret(&self) -> Option<Secret> {
        let text = self.text()?;
        self.reader.findings.borrow_mut().secrets.push(text.clone());
        Some(text.into())
    }

    pub fn flag(&self) -> Option<bool> {
        if self.survey(|| Some(Takes::Scalar("boolean", "true|false|yes|no|on|off".into()))).is_some() {
            return Some(true);
        }
        match self.text()?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => self.refuse("write true or false"),
        }
    }

    fn digits(&self) -> Option<String> {
        if self.survey(|| Some(Takes::Scalar("number", "[0-9][0-9_.e]*".into()))).is_some() {
            return None;
        }
        self.value.as_number().map(ToString::to_string).or_else(|| Some(self.text()?.replace('_', "")))
    }

    pub fn number(&self, range: RangeInclusive<f64>) -> Option<f64> {
        let number = self.digits()?.parse().ok().filter(|number| range.contains(number));
        number
            .or_else(|| self.refuse(format!("write a number from {} to {}, with no unit", range.start(), range.end())))
    }

    pub fn whole<T: FromStr + PartialOrd + Display>(&self, least: T) -> Option<T> {
        let digits = self.digits()?;
        // Through a float, to take `600.0` and `1e6`; within what a float holds exactly.
        let number = digits.parse::<f64>().ok().filter(|number| number.abs() < 1e15);
        let number = number.and_then(|number| number.to_string().parse().ok()).filter(|number| *number >= least);
        number.or_else(|| {
            self.refuse(format!("write a whole number, {least} or more, with no unit and of a sensible size"))
        })
    }

    pub fn seconds(&self, least: u64) -> Option<u64> {
        Some(self.whole(least)?.min(MAX_SECONDS))
    }

    pub fn duration(&self) -> Option<Duration> {
        self.number(0.001..=MAX_SECONDS as f64).map(Duration::from_secs_f64)
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        if let Some(round) = self.survey(|| Some(Takes::Choice(choices.iter().map(|(name, _)| *name).collect()))) {
            return choices.iter().cycle().nth(round).map(|(_, value)| *value);
        }
        let word = self.word()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word));
        // DeerFlow's class paths are accepted, but they are offered only to someone who wrote one.
        let offered = choices.iter().map(|(name, _)| *name).filter(|name| name.contains(':') == word.contains(':'));
        found.map(|(_, value)| *value).or_else(|| self.refuse(suggest(&word, &offered.collect::<Vec<_>>())))
    }

    pub fn url(&self) -> Option<String> {
        let url = self.text()?;
        let rest = url.strip_prefix("http://").or(url.strip_prefix("https://")).unwrap_or_default();
        if rest.is_empty() || rest.starts_with('/') || rest.contains(char::is_whitespace) {
            let from =
                self.value.as_str().filter(|text| text.starts_with('$')).map(|text| format!(" (from {})", quote(text)));
            return self.fail(
                format!("is not a web address{}", from.unwrap_or_default()),
                "write it like http://127.0.0.1:8000/v1",
            );
        }
        Some(url)
    }

    /// A path, taken from the file's own folder or from `~`.
    pub fn host_path(&self) -> Option<PathBuf> {
        let path = PathBuf::from(self.text()?);
        Some(match (path.strip_prefix("~"), self.variable("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.reader.source.path.with_file_name("").join(path).components().collect(),
        })
    }

    pub fn list<T>(&self, mut read: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        if self.survey(|| Some(Takes::List)).is_some() {
            return Some(Vec::from_iter(read(self.child(Step::Index(0), self.value))));
        }
        let Value::Array(items) = self.value else {
            return self.expected("a list", "write [first, second], or start each item's line with `- `");
        };
        Some(
            items
                .iter()
                .enumerate()
                .map(|(index, item)| self.child(Step::Index(index), item))
                .filter_map(read)
                .collect(),
        )
    }

    pub fn keys(&self) -> Option<&'a Map<String, Value>> {
        let help = "write `key: value` lines, with a space after each colon, indented under their section";
        self.value.as_object().or_else(|| self.expected("a set of keys", help))
    }

    /// Keys of the user's own choosing.
    pub fn map<T, C: FromIterator<(String, T)>>(&self, mut read: impl FnMut(&'a str, Self) -> Option<T>) -> Option<C> {
        if self.survey(|| Some(Takes::Keys(true))).is_some() {
            // A name that is both a tool's and a subagent's.
            return read("bash", self.child(Step::Key(ANY_KEY), self.value)).and(None);
        }
        let entry = |(key, value): (&'a String, _)| Some((key.clone(), read(key, self.child(Step::Key(key), value))?));
        Some(self.keys()?.iter().filter_map(entry).collect())
    }

    /// Variables for a process or headers for a request. Those that look like keys are remembered as such.
    pub fn pairs<C: FromIterator<(String, Secret)>>(&self) -> Option<C> {
        self.map(|name, node| {
            if name.is_empty() || name.contains(|c: char| !c.is_ascii_graphic() || c == '=') {
                return node.fail("is not a usable name", "write `NAME: value`, in letters, digits, `_` and `-`");
            }
            let text = if node.value.is_null() { String::new() } else { node.expanded()? };
            let secrets = crate::secret::secrets_in(name, &text).map(str::to_owned);
            self.reader.findings.borrow_mut().secrets.extend(secrets);
            Some(Secret::new(text))
        })
    }

    /// Any value, for a provider's eyes.
    pub fn json(&self) -> Option<Value> {
        match self.value {
            _ if self.survey(|| Some(Takes::Anything)).is_some() => None,
            Value::String(_) => self.expanded().map(Value::String),
            Value::Array(_) => self.list(|item| item.json()).map(Value::Array),
            Value::Object(_) => self.object().map(Value::Object),
            other => Some(other.clone()),
        }
    }

    pub fn object(&self) -> Option<Map<String, Value>> {
        self.map(|key, node| match node.value.as_str() {
            // DeerFlow reads YAML 1.1, where these are switches.
            Some(word @ ("yes" | "no" | "on" | "off")) if key.contains("thinking") => {
                Some(matches!(word, "yes" | "on").into())
            }
            _ => node.json(),
        })
    }
}
