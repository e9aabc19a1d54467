use std::cell::RefCell;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::node::Node;
use super::schema::Takes;
use crate::Diagnostic;
use crate::diagnostic::{nearest, suggest};
use crate::syntax::Step;
use crate::syntax::mask::quote;

/// What becomes of the keys that a table's reader did not ask for. A slip for a key that it did ask for is an error.
#[derive(Clone, Copy)]
pub(super) enum Others {
    /// These, parted by spaces, are DeerFlow's and are ignored with a warning. Any other is an error.
    DeerFlow(&'static str),
    /// DeerFlow allows any key here.
    Ignored,
    /// Other programs keep keys of their own here; those listed are DeerFlow's.
    Kept(&'static str),
}

pub(super) const NO_OTHERS: Others = Others::DeerFlow("");

/// A set of fixed keys. Asking for a key is what makes it known, so the schema is the code that reads it.
pub(super) struct Table<'a> {
    pub node: Node<'a>,
    map: &'a Map<String, Value>,
    known: RefCell<Vec<&'static str>>,
}

impl<'a> Node<'a> {
    pub fn table<T>(&self, others: Others, read: impl FnOnce(&mut Table<'a>) -> T) -> Option<T> {
        if self.value.is_null() {
            return None;
        }
        static NO_KEYS: LazyLock<Map<String, Value>> = LazyLock::new(Map::new);
        let is_surveyed = self.survey(|| Some(Takes::Keys(!matches!(others, Others::DeerFlow(_))))).is_some();
        let mut table = Table {
            node: self.clone(),
            map: if is_surveyed { &NO_KEYS } else { self.keys()? },
            known: RefCell::default(),
        };
        let result = read(&mut table);
        table.check(others);
        Some(result)
    }
}

impl<'a> Table<'a> {
    /// A null counts as absent.
    pub fn get(&self, key: &'static str) -> Option<Node<'a>> {
        self.known.borrow_mut().push(key);
        if self.node.is_surveyed() {
            return Some(self.node.child(Step::Key(key), self.node.value)).filter(Node::is_surveyed);
        }
        self.map.get(key).filter(|value| !value.is_null()).map(|value| self.node.child(Step::Key(key), value))
    }

    /// The first present of several spellings, parted by spaces.
    pub fn any(&self, keys: &'static str) -> Option<Node<'a>> {
        keys.split(' ').fold(None, |first, key| first.or(self.get(key)))
    }

    pub fn read<T>(&self, keys: &'static str, read: impl FnOnce(&Node<'a>) -> Option<T>) -> Option<T> {
        read(&self.any(keys)?)
    }

    /// Leaves `field` as it is if the key is absent, so that one file can be read over another.
    pub fn set<T: Into<F>, F>(&self, keys: &'static str, field: &mut F, read: impl FnOnce(&Node<'a>) -> Option<T>) {
        if let Some(value) = self.read(keys, read) {
            *field = value.into();
        }
    }

    pub fn require(&self, keys: &'static str, example: &str) -> Option<Node<'a>> {
        let key = keys.split(' ').next().unwrap_or(keys);
        self.any(keys)
            .or_else(|| self.node.fail(format!("has no `{key}`"), format!("add one, such as `{key}: {example}`")))
    }

    pub fn section(&self, key: &'static str, others: Others, read: impl FnOnce(&mut Table<'a>)) {
        self.read(key, |node| node.table(others, read));
    }

    fn check(&self, others: Others) {
        let known = self.known.borrow();
        let deerflow = match others {
            Others::DeerFlow(keys) | Others::Kept(keys) => keys.split_whitespace(),
            Others::Ignored => "".split_whitespace(),
        };
        for key in deerflow.clone().filter(|_| self.node.is_surveyed()) {
            self.node.child(Step::Key(key), self.node.value).is_surveyed();
        }
        for (key, value) in self.map.iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            let node = self.node.child(Step::Key(key), value);
            let slip = nearest(key, known.iter().copied().chain(deerflow.clone()));
            match others {
                _ if deerflow.clone().any(|known| known == key) => node.ignore(),
                // The usual home of YAML anchors.
                _ if key.starts_with("x-") => {}
                Others::Ignored if slip.is_none() => node.ignore(),
                Others::Kept(_) if slip.is_none() => {}
                _ => {
                    let within =
                        Some(self.node.name()).filter(|name| !name.is_empty()).map(|name| format!(" in `{name}`"));
                    let error = Diagnostic::error(format!("unknown key {}{}", quote(key), within.unwrap_or_default()));
                    node.report(
                        error.help(slip.map_or_else(|| suggest(key, &known), |key| format!("did you mean `{key}`?"))),
                    );
                }
            }
        }
    }
}
