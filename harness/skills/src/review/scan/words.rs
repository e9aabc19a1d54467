//! The words of a shell command, as the program gets them.

use tree_sitter::Node;

use super::syntax::{Script, children};
use crate::review::package::file_name;

/// Programs that run their arguments, each with its options that take a value.
const WRAPPERS: [(&str, &[&str]); 13] = [
    ("sudo", &["-u", "-g", "-p", "-C", "-D", "--user", "--group"]),
    ("doas", &["-u"]),
    ("env", &["-u", "-C"]),
    ("nice", &["-n"]),
    ("timeout", &["-s", "-k"]),
    ("exec", &["-a"]),
    ("xargs", &["-I", "-n", "-P"]),
    ("builtin", &[]),
    ("busybox", &[]),
    ("command", &[]),
    ("nohup", &[]),
    ("setsid", &[]),
    ("time", &[]),
];

pub(super) fn is_shell(program: &str) -> bool {
    matches!(program, "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "$SHELL" | "${SHELL}")
}

/// A command without `sudo` and the like.
pub(super) struct Command {
    pub program: String,
    pub arguments: Vec<String>,
}

impl Command {
    pub fn of(script: &Script, node: Node) -> Self {
        let name = node.child_by_field_name("name").and_then(|name| name.named_child(0));
        let mut cursor = node.walk();
        let words = name.into_iter().chain(node.children_by_field_name("argument", &mut cursor));
        let words: Vec<_> = words.map(|word| unquote(script, word)).collect();
        let mut words = words.as_slice();
        while let Some(inner) = wrapped(words) {
            words = inner;
        }
        let program = words.first().map_or("", |first| file_name(first)).into();
        Self { program, arguments: words.iter().skip(1).cloned().collect() }
    }

    /// Whether it has `-x`, alone or as in `-vx`.
    pub fn has(&self, letter: char) -> bool {
        self.arguments.iter().any(|word| is_short_option(word, letter))
    }

    /// The options of a shell or of Python end at the first other word.
    pub fn leads_with(&self, letter: char) -> bool {
        self.arguments[..self.operand_index()].iter().any(|word| is_short_option(word, letter))
    }

    /// The first word that is no option.
    pub fn operand(&self) -> Option<&str> {
        self.arguments.get(self.operand_index()).map(String::as_str)
    }

    fn operand_index(&self) -> usize {
        let mut index = 0;
        while let Some(option) = self.arguments.get(index).filter(|word| word.starts_with(['-', '+'])) {
            // As in `-euo pipefail`.
            index += 1 + usize::from(is_shell(&self.program) && is_short_option(option, 'o'));
        }
        index.min(self.arguments.len())
    }

    /// Whether it is a shell that runs its standard input.
    pub fn runs_input(&self) -> bool {
        let opens_root_shell = ["sudo", "doas"].contains(&self.program.as_str()) && (self.has('s') || self.has('i'));
        let is_runner = is_shell(&self.program) || ["source", "."].contains(&self.program.as_str());
        opens_root_shell
            || is_runner && (self.leads_with('s') || self.operand().is_none_or(|file| file == "/dev/stdin"))
    }
}

fn is_short_option(word: &str, letter: char) -> bool {
    word.strip_prefix('-').is_some_and(|letters| !letters.starts_with('-') && letters.contains(letter))
}

/// The command that `words` hand on, if they start with a wrapper.
fn wrapped(words: &[String]) -> Option<&[String]> {
    let (first, mut rest) = words.split_first()?;
    let (wrapper, valued) = WRAPPERS.iter().find(|(wrapper, _)| *wrapper == file_name(first))?;
    loop {
        let word = rest.first()?.as_str();
        let skipped = match word {
            "-v" | "-V" if *wrapper == "command" => return None,
            _ if valued.contains(&word) => 2,
            _ if word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.contains('=') => 1,
            _ => return Some(rest),
        };
        rest = rest.get(skipped..)?;
    }
}

/// A word without its quotes. Expansions stay as they are written.
pub(super) fn unquote(script: &Script, word: Node) -> String {
    let piece = |node: Node| {
        let text = script.text(node);
        let inside = |start| text.get(start..text.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "raw_string" => inside(1).into(),
            "ansi_c_string" => inside(2).replace("\\n", "\n"),
            "string" => pattern!(r#"\\(["$`\\])"#).replace_all(inside(1), "$1").into_owned(),
            "word" => text.replace('\\', ""),
            _ => text.into(),
        }
    };
    if word.kind() == "concatenation" { children(word).into_iter().map(piece).collect() } else { piece(word) }
}
