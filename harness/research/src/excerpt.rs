//! Cutting a long text down to the passages that bear on a question.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use troika_core::text;
use troika_runtime::recall::{Bm25, Passage, Ranker, Speaker};

const PASSAGE_BYTES: usize = 500;

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).unwrap_or_else(|error| unreachable!("every pattern is a tested literal: {error}"))
}

/// `[words](target)` as `[words]`. Targets cost tokens, and no reader sees them.
pub(crate) fn without_link_targets(markdown: &str) -> Cow<'_, str> {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\]\((?:[^()\s]|\([^()\s]*\))*(?:\s+"[^"\n]*")?\)"#));
    TARGET.replace_all(markdown, "]")
}

/// The passages of `whole` that best match `topic`, in their own order and within `tokens`.
pub(crate) fn most_relevant(whole: &str, topic: &str, tokens: u64) -> String {
    let whole = without_link_targets(whole);
    if text::estimate_tokens(&whole) <= tokens {
        return whole.into_owned();
    }
    let passages = split(&whole, PASSAGE_BYTES.min(tokens as usize * 2));
    let mut ranker = Bm25::default();
    let indexed = ranker.add(&passages.iter().map(|text| Passage::new(Speaker::User, *text)).collect::<Vec<_>>());
    let best = indexed.and_then(|()| ranker.rank(topic, passages.len())).unwrap_or_default();

    let (mut chosen, mut left) = (vec![false; passages.len()], tokens);
    for at in best.into_iter().chain(0..passages.len()) {
        if let (false, Some(rest)) = (chosen[at], left.checked_sub(text::estimate_tokens(passages[at]))) {
            (chosen[at], left) = (true, rest);
        }
    }
    let gap = |at: usize| if at > 0 && !chosen[at - 1] { "\n[…]\n" } else { "" };
    (0..passages.len()).filter(|at| chosen[*at]).flat_map(|at| [gap(at), passages[at]]).collect()
}

/// Pieces of at most `bytes` that end at a paragraph, a sentence or a word where they can.
fn split(mut rest: &str, bytes: usize) -> Vec<&str> {
    let mut passages = Vec::new();
    while !rest.is_empty() {
        let head = text::head(rest, bytes.max(8));
        let mut ends = ["\n\n", ". ", "。", "\n", " "].iter().filter_map(|gap| Some(head.rfind(gap)? + gap.len()));
        let end = ends.find(|end| *end > bytes / 3 && head.len() < rest.len()).unwrap_or(head.len());
        passages.push(&rest[..end]);
        rest = &rest[end..];
    }
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_passage_that_answers_survives_the_cut() {
        let filler = "Nothing of note happens in this paragraph at all.\n\n".repeat(200);
        let cut = most_relevant(&format!("{filler}Herons nest in March.\n\n{filler}"), "When does a heron nest?", 200);
        assert!(cut.contains("Herons nest in March.") && text::estimate_tokens(&cut) < 220, "{cut}");
    }
}
