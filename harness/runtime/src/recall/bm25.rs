//! The stock [`Ranker`].

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use troika_core::Result;

use super::terms::{self, Term, Tokeniser};
use super::{Passage, Ranker, Speaker};

const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.75;
/// The user's words are the source of what others only repeat.
const USER_WEIGHT: f32 = 1.25;
/// Messages this close to a better hit tend to say the same again, so they count for less than one from elsewhere.
const NEIGHBOURS: usize = 4;
const NEIGHBOUR_WEIGHT: f32 = 0.5;

/// A posting is a passage's number, and in its low bits how often the term occurs there.
const COUNT_BITS: u32 = 4;
const MOST_COUNT: u32 = (1 << COUNT_BITS) - 1;

/// Okapi BM25 over stemmed words and CJK pairs. It keeps four bytes for each distinct term of a passage, and no text.
#[derive(Default)]
pub struct Bm25 {
    tokeniser: Tokeniser,
    /// Most terms of tool output are numbers and ids that occur once, and need no list.
    singles: HashMap<Term, u32>,
    lists: HashMap<Term, Vec<u32>>,
    /// Each passage's length in terms, and its weight.
    passages: Vec<(f32, f32)>,
    total_length: usize,
}

impl Bm25 {
    pub(crate) fn push(&mut self, text: &str, weight: f32) {
        let mut terms = Vec::new();
        self.tokeniser.scan(text, |term, _| terms.push(term));
        terms.sort_unstable();
        for same in terms.chunk_by(|a, b| a == b) {
            let posting = (self.passages.len() as u32) << COUNT_BITS | (same.len() as u32).min(MOST_COUNT);
            if let Some(list) = self.lists.get_mut(&same[0]) {
                list.push(posting);
            } else if let Some(first) = self.singles.insert(same[0], posting) {
                self.singles.remove(&same[0]);
                self.lists.insert(same[0], vec![first, posting]);
            }
        }
        self.passages.push((terms.len() as f32, weight));
        self.total_length += terms.len();
    }

    /// Each passage's score, which is 0 if it has none of `terms`.
    pub(crate) fn scores(&self, terms: &BTreeMap<Term, f32>) -> Vec<f32> {
        let (passages, all) = (self.passages.as_slice(), self.passages.len() as f32);
        let (mut scores, usual_length) = (vec![0.0; passages.len()], self.total_length as f32 / all);
        for (term, importance) in terms {
            let single = || self.singles.get(term).map(std::slice::from_ref);
            let postings = self.lists.get(term).map(Vec::as_slice).or_else(single).unwrap_or_default();
            let rarity = importance * ((all + 1.0) / (postings.len() as f32 + 0.5)).ln();
            for posting in postings {
                let (number, count) = ((posting >> COUNT_BITS) as usize, (posting & MOST_COUNT) as f32);
                let (length, weight) = passages[number];
                let damping = SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length / usual_length);
                scores[number] += weight * rarity * count / (count + damping);
            }
        }
        scores
    }
}

impl Ranker for Bm25 {
    fn add(&mut self, passages: &[Passage]) -> Result<()> {
        for Passage { speaker, text } in passages {
            self.push(text, if *speaker == Speaker::User { USER_WEIGHT } else { 1.0 });
        }
        Ok(())
    }

    fn rank(&self, query: &str, limit: usize) -> Result<Vec<usize>> {
        let mut candidates = best(&self.scores(&terms::query(query)), limit.saturating_mul(2 * NEIGHBOURS + 1));
        let mut hits: Vec<usize> = Vec::new();
        while hits.len() < limit {
            // Of two that are equally good, the later is likelier to be still true.
            let worth = |(score, number): (f32, usize)| {
                let repeats = hits.iter().any(|hit| hit.abs_diff(number) <= NEIGHBOURS);
                (if repeats { score * NEIGHBOUR_WEIGHT } else { score }.to_bits(), number)
            };
            let Some(next) = (0..candidates.len()).max_by_key(|&at| worth(candidates[at])) else { break };
            hits.push(candidates.swap_remove(next).1);
        }
        Ok(hits)
    }
}

/// The `count` highest scores above 0, with their positions. Positive floats order as their bits do.
fn best(scores: &[f32], count: usize) -> Vec<(f32, usize)> {
    let (mut heap, mut floor) = (BinaryHeap::new(), 0.0);
    for (number, &score) in scores.iter().enumerate().rev() {
        if score > floor {
            heap.push(Reverse((score.to_bits(), number)));
            if heap.len() > count {
                floor = heap.pop().map_or(floor, |Reverse((bits, _))| f32::from_bits(bits));
            }
        }
    }
    heap.into_iter().map(|Reverse((bits, number))| (f32::from_bits(bits), number)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(texts: &[&str], query: &str, limit: usize) -> Vec<usize> {
        let mut ranker = Bm25::default();
        texts.iter().for_each(|text| ranker.add(&[Passage::new(Speaker::Assistant, *text)]).unwrap());
        ranker.rank(query, limit).unwrap()
    }

    #[test]
    fn a_rare_word_outweighs_a_common_one_and_strangers_are_left_out() {
        assert_eq!(rank(&["the vault", "code code", "the weather", "code"], "the vault code", 8), [0, 1, 3]);
        assert!(rank(&["words"], "?!", 8).is_empty() && rank(&[], "words", 8).is_empty());
    }

    #[test]
    fn equal_hits_come_latest_first_and_from_different_places() {
        assert_eq!(rank(&["port"; 100], "port", 3), [99, 94, 89]);
    }
}
