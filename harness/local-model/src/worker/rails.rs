//! Keeps a small model's calls in form, by narrowing what it may write next.
//!
//! Left alone it invents tools, writes calls that depend on results it has not seen, and makes those results up. So a
//! call must name a real tool, and only more calls to the same tool may follow it.

/// What to do with a token.
#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Show,
    /// Show it with the next token that is shown, if there is one.
    Hold,
    EndTurn,
}

enum Place {
    Text,
    /// These tokens of an opening have been written.
    Opening(Vec<u32>),
    Arguments,
    AfterCall,
}

pub(super) struct Rails {
    /// The tokens that open and close a call.
    marks: [u32; 2],
    /// For each tool, a call's tokens up to its arguments.
    openings: Vec<Vec<u32>>,
    chosen: Option<Vec<u32>>,
    place: Place,
}

impl Rails {
    pub fn new(marks: [u32; 2], openings: Vec<Vec<u32>>, must_call: bool) -> Self {
        let place = if must_call && !openings.is_empty() { Place::Opening(Vec::new()) } else { Place::Text };
        Self { marks, openings, chosen: None, place }
    }

    /// Rules out the tokens that may not come next.
    pub fn narrow(&self, scores: &mut [f32]) {
        let next = |written: &[u32]| {
            self.openings.iter().filter_map(|opening| opening.strip_prefix(written)?.first().copied()).collect()
        };
        let only: Option<Vec<u32>> = if let Place::Opening(written) = &self.place { Some(next(written)) } else { None };
        for (token, score) in (0..).zip(scores) {
            let opens_nothing = token == self.marks[0] && self.openings.is_empty();
            if opens_nothing || only.as_ref().is_some_and(|only| !only.contains(&token)) {
                *score = f32::NEG_INFINITY;
            }
        }
    }

    /// `before` is the text shown so far, and `is_blank` says that `token` is white space.
    pub fn advance(&mut self, token: u32, is_blank: bool, before: &str) -> Step {
        let [open, close] = self.marks;
        match &mut self.place {
            Place::Text | Place::AfterCall if token == open => {
                self.place = Place::Opening(vec![open]);
                Step::Hold
            }
            Place::Opening(written) => {
                written.push(token);
                if self.chosen.as_ref().is_some_and(|chosen| !chosen.starts_with(written)) {
                    return Step::EndTurn;
                }
                if !self.openings.contains(written) {
                    return Step::Hold;
                }
                self.chosen = Some(std::mem::take(written));
                self.place = Place::Arguments;
                Step::Show
            }
            Place::Arguments if token == close && before.trim_end().ends_with('}') => {
                self.place = Place::AfterCall;
                Step::Show
            }
            Place::Text | Place::Arguments => Step::Show,
            Place::AfterCall if is_blank => Step::Hold,
            Place::AfterCall => Step::EndTurn,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Step::{EndTurn, Hold, Show};
    use super::*;

    const BLANK: u32 = 9;

    fn rails(must_call: bool) -> Rails {
        Rails::new([0, 1], vec![vec![0, 2, 3], vec![0, 2, 4]], must_call)
    }

    fn allowed(rails: &Rails) -> Vec<usize> {
        let mut scores = [0.0; 6];
        rails.narrow(&mut scores);
        (0..6).filter(|token| scores[*token] == 0.0).collect()
    }

    fn follow(rails: &mut Rails, tokens: &[u32]) -> Vec<Step> {
        tokens.iter().map(|token| rails.advance(*token, *token == BLANK, "}\n")).collect()
    }

    #[test]
    fn a_call_can_only_name_a_listed_tool() {
        let mut forced = rails(true);
        assert_eq!(allowed(&forced), [0]);
        follow(&mut forced, &[0, 2]);
        assert_eq!(allowed(&forced), [3, 4]);
        follow(&mut forced, &[4]);
        assert_eq!(allowed(&forced), allowed(&rails(false)));
        assert_eq!(allowed(&Rails::new([0, 1], Vec::new(), true)), [1, 2, 3, 4, 5]);
    }

    #[test]
    fn only_calls_to_the_same_tool_may_follow_a_call() {
        let after_a_call = |tokens: &[u32]| {
            let mut rails = rails(false);
            assert_eq!(follow(&mut rails, &[5, 0, 2, 3, 5, 1]), [Show, Hold, Hold, Show, Show, Show]);
            follow(&mut rails, tokens)
        };
        assert_eq!(after_a_call(&[BLANK, 0, 2, 3]), [Hold, Hold, Hold, Show]);
        assert_eq!(after_a_call(&[0, 2, 4]), [Hold, Hold, EndTurn]);
        assert_eq!(after_a_call(&[BLANK, 5]), [Hold, EndTurn]);
    }
}
