//! What research has established so far, and what it failed to.

use troika_core::{Error, Learning, Result, Source, text};

#[derive(Debug, Clone, Default)]
pub(crate) struct Findings {
    /// Only those with a learning whose quote was found in them.
    pub sources: Vec<Source>,
    /// Every place that was read, cited or not.
    pub visited: Vec<String>,
    /// Learnings dropped because no source held their quote.
    pub unverified: usize,
    /// The results of steps that reason or compute, and so cite nothing.
    pub notes: Vec<String>,
    pub gaps: Vec<String>,
}

impl Findings {
    pub fn learn(&mut self, location: &str, title: &str, learning: Learning) {
        let known = self.sources.iter().position(|source| source.location == location);
        let at = known.unwrap_or_else(|| {
            let (number, title) = (self.sources.len() + 1, text::one_line(title, 150));
            self.sources.push(Source { number, title, location: location.to_owned(), learnings: Vec::new() });
            number - 1
        });
        if !self.sources[at].learnings.contains(&learning) {
            self.sources[at].learnings.push(learning);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for Source { location, title, learnings, .. } in other.sources {
            learnings.into_iter().for_each(|learning| self.learn(&location, &title, learning));
        }
        for (known, new) in [(&mut self.visited, other.visited), (&mut self.gaps, other.gaps)] {
            for item in new {
                known.extend((!known.contains(&item)).then_some(item));
            }
        }
        self.notes.extend(other.notes);
        self.unverified += other.unverified;
    }

    /// A step's value; or if the step failed, a gap in its place. What aborts a run is passed on.
    pub fn tolerate<T>(&mut self, what: &str, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if !error.aborts_run() => self.gaps.push(format!("{what}: {error}")),
            outcome => return outcome.map(Some),
        }
        Ok(None)
    }

    /// Takes in branches that ran side by side, in their order, so that sources are numbered alike on every resume.
    pub fn absorb_all(&mut self, branches: Vec<Result<Self>>) -> Result<()> {
        let mut stop = None;
        for branch in branches {
            match branch {
                Ok(findings) => self.absorb(findings),
                Err(error) => stop = stop.filter(|earlier| !matches!(earlier, Error::Waiting)).or(Some(error)),
            }
        }
        stop.map_or(Ok(()), Err)
    }

    pub fn verified(&self) -> usize {
        self.sources.iter().map(|source| source.learnings.len()).sum()
    }

    /// The learnings and notes for a model, within about `bytes`. Every source gets a turn before any gets a second.
    pub fn digest(&self, bytes: usize) -> String {
        let notes: Vec<_> = self.notes.iter().map(|note| text::abridge(note, bytes / 3 / self.notes.len())).collect();
        let notes =
            if notes.is_empty() { String::new() } else { format!("<notes>\n{}\n</notes>\n", notes.join("\n\n")) };
        let mut lines: Vec<_> = self
            .sources
            .iter()
            .flat_map(|source| {
                source.learnings.iter().enumerate().map(move |(turn, Learning { claim, quote })| {
                    (
                        turn,
                        source.number,
                        format!("[{}] {claim} (quote: \"{}\")\n", source.number, text::one_line(quote, 300)),
                    )
                })
            })
            .collect();
        lines.sort_by_key(|(turn, ..)| *turn);
        let mut used = notes.len();
        lines.retain(|(.., line)| {
            used += line.len();
            used <= bytes
        });
        lines.sort_by_key(|(_, number, _)| *number);
        let lines: String = lines.into_iter().map(|(.., line)| line).collect();
        if lines.is_empty() { notes } else { format!("<findings>\n{lines}</findings>\n{notes}") }
    }

    pub fn why_empty(&self) -> String {
        let cause = match (self.visited.len(), self.unverified) {
            (0, _) => "nothing could be read".into(),
            (read, 0) => format!("nothing was learnt from the {} read", text::counted(read, "source", "sources")),
            (_, dropped) => format!("none of the model's {dropped} quotes is in what was read"),
        };
        let gaps = self.gaps.iter().take(5).map(|gap| format!("\n- {}", text::one_line(gap, 400)));
        format!("there is no evidence, so there is no report: {cause}{}", gaps.collect::<String>())
    }
}
