//! Measures `recall`'s ranking on questions from LongMemEval, and its speed over 100,000 messages.
//!
//! `cargo run --release -p troika-runtime --example recall_benchmark -- DATA.json`; docs/recall.md has the format.

use std::collections::HashSet;
use std::error::Error;
use std::time::Instant;

use serde::Deserialize;
use troika_runtime::recall::{Bm25, Passage, Ranker, Speaker};

const TOP: usize = 10;
const MANY: usize = 100_000;
const SHORT_BYTES: usize = 200;

#[derive(Deserialize)]
struct Data {
    conversations: Vec<Conversation>,
    questions: Vec<Question>,
}

#[derive(Deserialize)]
struct Conversation {
    id: String,
    text: String,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    evidence: HashSet<String>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of the data file")?;
    let data: Data = serde_json::from_slice(&std::fs::read(&path).map_err(|error| format!("{path}: {error}"))?)?;
    let all = data.conversations.iter().flat_map(|talk| turns(&talk.text).into_iter().map(|turn| (&talk.id, turn)));
    let (sources, passages): (Vec<_>, Vec<_>) = all.unzip();
    if passages.is_empty() || data.questions.is_empty() {
        return Err("the file has no turns or no questions".into());
    }

    let (mut ranker, mut some, mut every) = (Bm25::default(), 0, 0);
    ranker.add(&passages)?;
    for Question { question, evidence } in &data.questions {
        let found: HashSet<_> = ranker.rank(question, TOP)?.into_iter().map(|hit| sources[hit].clone()).collect();
        some += usize::from(!evidence.is_disjoint(&found));
        every += usize::from(evidence.is_subset(&found));
    }
    let (turns, asked) = (passages.len(), data.questions.len());
    println!("{turns} turns, top {TOP}: some evidence for {some} of {asked} questions, all of it for {every}");
    time(&passages, &data.questions)
}

/// Splits at lines that start as `Turn 3 (user): ` does.
fn turns(text: &str) -> Vec<Passage> {
    let mut turns: Vec<Passage> = Vec::new();
    for line in text.lines() {
        let start = line.strip_prefix("Turn ").map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        match start.and_then(|rest| rest.split_once("): ")) {
            Some((" (user", words)) => turns.push(Passage::new(Speaker::User, words)),
            Some((" (assistant", words)) => turns.push(Passage::new(Speaker::Assistant, words)),
            _ => turns.last_mut().into_iter().for_each(|turn| turn.text.extend(["\n", line])),
        }
    }
    turns
}

fn time(passages: &[Passage], questions: &[Question]) -> Result<(), Box<dyn Error>> {
    let shorten = |turn: &Passage| Passage::new(turn.speaker.clone(), troika_core::text::head(&turn.text, SHORT_BYTES));
    let many: Vec<_> = passages.iter().cycle().take(MANY).map(shorten).collect();
    let (mut ranker, start) = (Bm25::default(), Instant::now());
    ranker.add(&many)?;
    let (indexing, mut times) = (start.elapsed(), Vec::new());
    for Question { question, .. } in questions {
        let start = Instant::now();
        std::hint::black_box(ranker.rank(question, TOP)?);
        times.push(start.elapsed());
    }
    times.sort();
    let (median, worst) = (times[times.len() / 2], times[times.len() - 1]);
    println!("{MANY} messages: indexed in {indexing:.1?}; a query takes {median:.1?} (median), {worst:.1?} (worst)");
    Ok(())
}
