//! From values to typed settings. A reader notes each problem and goes on, so that one load shows them all.

pub(crate) mod config;
pub(crate) mod extensions;
mod model;
mod node;
pub(crate) mod role;
mod sandbox;
pub(crate) mod schema;
mod table;
mod tools;

use std::cell::RefCell;
use std::path::PathBuf;

use serde_json::Value;

use self::node::Node;
pub(crate) use self::tools::STOCK_GROUPS;
use crate::secret::secrets_in;
use crate::syntax::Source;
use crate::{Diagnostic, Env};

/// Placing a problem takes a pass over the file, and nobody reads more than this many.
const MOST_PROBLEMS: usize = 20;

/// What reading files turned up beside their settings.
#[derive(Default)]
pub(crate) struct Findings {
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub secrets: Vec<String>,
    /// Files with a key written out in them.
    pub secret_files: Vec<PathBuf>,
    /// JSON pointers to the DeerFlow settings that have no effect.
    pub ignored: Vec<String>,
    /// Set while the readers are asked what they would take, and not to read.
    pub survey: Option<schema::Survey>,
}

/// The reading of one file.
struct Reader<'a> {
    source: &'a Source,
    env: &'a Env,
    findings: RefCell<&'a mut Findings>,
    /// The DeerFlow keys met so far that have no effect here.
    ignored: RefCell<Vec<String>>,
}

fn read<T>(source: &Source, env: &Env, findings: &mut Findings, read: impl FnOnce(Node) -> T) -> T {
    let known = findings.secrets.len();
    literal_secrets("", &source.root, &mut findings.secrets);
    if findings.secrets.len() > known {
        findings.secret_files.push(source.path.clone());
    }
    let reader = Reader { source, env, findings: RefCell::new(findings), ignored: RefCell::default() };
    let result = read(Node::root(&reader));
    let ignored = reader.ignored.take();
    if !ignored.is_empty() {
        let message = format!("Troika ignores these DeerFlow settings: {}", ignored.join(", "));
        let warning = Diagnostic::warning(troika_core::text::one_line(&message, 4_000));
        findings.warnings.push(warning.file(&source.path));
    }
    result
}

/// Looks everywhere, since a section that Troika ignores may hold a key too.
fn literal_secrets(name: &str, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            let written_out = |secret: &&str| !secret.starts_with('$') && !secret.contains(" $");
            found.extend(secrets_in(name, text).filter(written_out).map(str::to_owned));
        }
        Value::Array(items) => {
            // A command line names a value in the argument before it.
            let names = std::iter::once(name)
                .chain(items.iter().map(|item| item.as_str().filter(|flag| flag.starts_with('-')).unwrap_or("")));
            names.zip(items).for_each(|(name, item)| literal_secrets(name, item, found));
        }
        Value::Object(map) => map.iter().for_each(|(name, value)| literal_secrets(name, value, found)),
        _ => {}
    }
}
