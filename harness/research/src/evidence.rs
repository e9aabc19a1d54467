//! What was really read, taken from the log's tool results and never from a model's account of them.

use serde_json::Value;
use troika_core::{ToolCall, ToolResult, paths, text};

/// Tools whose results are not somebody's text.
const NOT_SOURCES: [&str; 8] =
    ["ls", "glob", "bash", "write_file", "str_replace", "view_image", "tool_search", "skill_search"];
/// In letters and digits, where a CJK character counts for three. Anything shorter proves nothing.
const SHORTEST_QUOTE: usize = 10;

/// The text that was shown from one place.
#[derive(Debug, Clone)]
pub(crate) struct Reading {
    pub location: String,
    pub title: String,
    pub text: String,
    /// A search result's excerpt, not the page itself.
    pub is_snippet: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Evidence {
    pub readings: Vec<Reading>,
    /// Searches and fetches that came to nothing.
    pub failures: Vec<String>,
}

impl Evidence {
    pub fn of(exchanges: impl IntoIterator<Item = (ToolCall, ToolResult)>) -> Self {
        let (mut evidence, mut unreachable) = (Self::default(), Vec::new());
        for (call, result) in exchanges {
            let argument = |name| call.arguments.get(name).and_then(Value::as_str).unwrap_or_default();
            match call.name.as_str() {
                "web_search" | "web_fetch" if result.is_error => {
                    unreachable.push(argument("url").to_owned());
                    evidence.failures.push(result.text.trim_start_matches("Error: ").to_owned());
                }
                "web_search" | "web_fetch" => {
                    let (is_snippet, hits) = (call.name == "web_search", troika_web::seen(&result));
                    for hit in hits.into_iter().take(if is_snippet { usize::MAX } else { 1 }) {
                        evidence.add(Reading { location: hit.url, title: hit.title, text: hit.content, is_snippet });
                    }
                }
                name if result.is_error || NOT_SOURCES.contains(&name) => {}
                "read_file" => evidence.add_file(argument("path"), result.text),
                "grep" => {
                    for (place, line) in result.text.lines().skip(1).filter_map(|line| line.split_once(": ")) {
                        evidence.add_file(place.rsplit_once(':').map_or(place, |(path, _)| path), line.to_owned());
                    }
                }
                name => {
                    let location = text::one_line(&call.to_string(), 160);
                    evidence.add(Reading { location, title: name.to_owned(), text: result.text, is_snippet: false });
                }
            }
        }
        // A search engine's word for a page that turned out not to open is no evidence.
        evidence.readings.retain(|reading| !reading.is_snippet || !unreachable.contains(&reading.location));
        evidence.readings.sort_by_key(|reading| reading.is_snippet);
        evidence
    }

    /// Instructions, and what the run itself wrote for the user, are not evidence.
    fn add_file(&mut self, path: &str, text: String) {
        if ![paths::SKILLS, paths::OUTPUTS].iter().any(|folder| path.starts_with(folder)) {
            let title = path.rsplit('/').next().unwrap_or(path).to_owned();
            self.add(Reading { location: path.to_owned(), title, text, is_snippet: false });
        }
    }

    fn add(&mut self, reading: Reading) {
        match self.readings.iter_mut().find(|known| known.location == reading.location) {
            Some(known) if known.text.contains(&reading.text) => known.is_snippet &= reading.is_snippet,
            Some(known) => {
                known.text = format!("{}\n\n{}", known.text, reading.text);
                known.is_snippet &= reading.is_snippet;
            }
            None if reading.text.trim().is_empty() => {}
            None => self.readings.push(reading),
        }
    }

    /// For each quote, the first reading that holds it.
    pub fn locate<'a>(&self, quotes: impl Iterator<Item = &'a str>) -> Vec<Option<&Reading>> {
        let texts: Vec<_> = self.readings.iter().map(|reading| words(&reading.text)).collect();
        let locate = |quote| {
            let quote = needle(quote)?;
            texts.iter().position(|text| text.contains(&quote)).map(|at| &self.readings[at])
        };
        quotes.map(locate).collect()
    }
}

/// A quote may stop in the middle of a word, but never of a number.
fn needle(quote: &str) -> Option<String> {
    let words = words(quote);
    let weight: usize = words.chars().filter(|c| *c != ' ').map(|c| if is_cjk(c) { 3 } else { 1 }).sum();
    let start = if words.trim_start().starts_with(char::is_alphabetic) { words.trim_start() } else { &words };
    let needle = if start.trim_end().ends_with(char::is_numeric) { start } else { start.trim_end() };
    (weight >= SHORTEST_QUOTE).then(|| needle.to_owned())
}

fn is_cjk(c: char) -> bool {
    c >= '\u{2e80}' && c.is_alphabetic()
}

/// The words of `text` between single spaces, without case, punctuation or Markdown. Numbers keep their sign and point.
fn words(text: &str) -> String {
    let plain = crate::excerpt::without_link_targets(text);
    let (mut words, mut chars, mut before) = (String::from(" "), plain.chars().peekable(), ' ');
    while let Some(c) = chars.next() {
        let starts_digit = chars.peek().is_some_and(char::is_ascii_digit);
        match c {
            _ if is_cjk(c) => words.extend([' ', c, ' '].into_iter().skip(usize::from(words.ends_with(' ')))),
            _ if c.is_alphanumeric() => words.extend(c.to_lowercase()),
            '.' | ',' if starts_digit && before.is_ascii_digit() => words.push(c),
            '-' | '−' if starts_digit && before.is_whitespace() => words.push('-'),
            '*' | '`' | '\\' => continue,
            _ if words.ends_with(' ') => {}
            _ => words.push(' '),
        }
        before = c;
    }
    if words.ends_with(' ') { words } else { words + " " }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_found(quote: &str) -> bool {
        let text = "The **default** is [8 kB](https://x.test/a_(b)), or\n`wal_level` “replica”. It fell to -3.5 in 2024. \
            项目预算是三百万元。";
        let reading = Reading { location: "l".into(), title: "t".into(), text: text.into(), is_snippet: false };
        Evidence { readings: vec![reading], failures: vec![] }.locate([quote].into_iter())[0].is_some()
    }

    #[test]
    fn a_quote_is_found_whatever_its_case_spacing_and_markup() {
        for quote in [
            "the default is 8 kB, or wal_level \"replica\"",
            "It fell to -3.5 in 2024…",
            "预算是三百万",
            "efault is 8 kB or wal_lev",
        ] {
            assert!(is_found(quote), "{quote}");
        }
    }

    #[test]
    fn a_changed_word_or_number_or_a_scrap_is_not() {
        for quote in [
            "the default is 16 kB",
            "It fell to 3.5 in 2024",
            "It fell to -3",
            "fell to -3.5 in 202",
            "预算是五百万",
            "default",
            "",
        ] {
            assert!(!is_found(quote), "{quote}");
        }
    }
}
