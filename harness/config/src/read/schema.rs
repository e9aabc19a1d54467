//! JSON Schemas made by the readers themselves, so that the two cannot differ. In a survey every key that a reader asks
//! for is there, and each way of reading a value notes what it takes.

use std::path::Path;

use serde_json::{Value, json};

use super::Findings;
use super::role::Surroundings;
use crate::syntax::{Source, Step};
use crate::{Config, Env, Extensions, Role};

/// Stands in a path for a key of the user's own choosing.
pub(super) const ANY_KEY: &str = "*";

/// A file that people write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SettingsFile {
    Config,
    Role,
    Extensions,
}

pub(crate) struct Survey {
    schema: Value,
    /// Which of its choices a reader is given.
    pub round: usize,
}

/// What a reader takes at one place.
pub(super) enum Takes<'a> {
    Anything,
    Text,
    /// Of this JSON type, or text that this pattern matches, or a variable.
    Scalar(&'a str, String),
    Choice(Vec<&'a str>),
    List,
    /// `false` if it takes no keys but those that are noted.
    Keys(bool),
}

impl SettingsFile {
    /// For editors. It finds unknown keys and wrong types; `troika check` finds more.
    pub fn schema(self) -> Value {
        let schema =
            json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "title": format!("Troika: {self:?}")});
        let mut findings = Findings { survey: Some(Survey { schema, round: 0 }), ..Findings::default() };
        let (env, config, extensions) = (Env::default(), Config::default(), Extensions::default());
        // Some readers look at a value's form first, and some take other keys after each choice.
        for (round, value) in
            [json!(""), json!({}), json!([])].iter().flat_map(|value| (0..3).map(move |round| (round, value)))
        {
            let Ok(mut source) = Source::parse(Path::new(""), "") else { continue };
            source.root.clone_from(value);
            findings.survey.iter_mut().for_each(|survey| survey.round = round);
            let around = Surroundings { env: &env, config: &config, extensions: &extensions };
            match self {
                Self::Config => super::config::read(&source, &env, &extensions, &mut config.clone(), &mut findings),
                Self::Role => super::role::read(&source, around, &mut Role::default(), &mut findings),
                Self::Extensions => super::extensions::read(&source, &env, &mut extensions.clone(), &mut findings),
            }
        }
        findings.survey.map(|survey| survey.schema).unwrap_or_default()
    }
}

impl Survey {
    /// The schema at `path`, which is made if it is new.
    pub(super) fn at(&mut self, path: &[Step]) -> &mut Value {
        path.iter().fold(&mut self.schema, |schema, step| {
            let inner = match step {
                Step::Key(ANY_KEY) => &mut schema["additionalProperties"],
                Step::Key(key) => &mut schema["properties"][*key],
                Step::Index(_) => &mut schema["items"],
            };
            if !inner.is_object() {
                *inner = json!({});
            }
            inner
        })
    }

    pub(super) fn note(&mut self, path: &[Step], takes: Takes) {
        let schema = self.at(path);
        let takes_any_text =
            schema["pattern"].is_null() && schema["type"].as_array().is_some_and(|all| all.contains(&json!("string")));
        let (kinds, pattern): (&[&str], _) = match &takes {
            Takes::Anything => (&["string", "number", "boolean", "array", "object"], None),
            Takes::Text => (&["string", "number", "boolean"], None),
            Takes::Scalar(kind, pattern) => (&[kind, "string"], Some(pattern.clone())),
            Takes::Choice(names) => {
                schema["examples"] = names.iter().filter(|name| !name.contains(':')).copied().collect();
                (
                    &["string"],
                    Some(
                        names.iter().map(|name| regex::escape(name).replace("\\-", "-")).collect::<Vec<_>>().join("|"),
                    ),
                )
            }
            Takes::List => (&["array"], None),
            Takes::Keys(is_open) => {
                if !is_open {
                    (schema["additionalProperties"], schema["patternProperties"]) = (false.into(), json!({"^x-": {}}));
                }
                (&["object"], None)
            }
        };
        match pattern {
            Some(pattern) if !takes_any_text => schema["pattern"] = format!("^({pattern})$|\\$").into(),
            None if kinds.contains(&"string") => {
                drop(schema.as_object_mut().and_then(|fields| fields.shift_remove("pattern")))
            }
            _ => {}
        }
        let known = schema["type"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let all: std::collections::BTreeSet<_> =
            known.chain(kinds.iter().copied()).chain(["null"]).map(str::to_owned).collect();
        schema["type"] = all.into_iter().collect();
    }
}
