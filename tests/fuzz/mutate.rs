//! Damages good inputs, for the parsers' `fuzz` tests. The same `TROIKA_FUZZ_SEED` gives the same cases, and
//! `TROIKA_FUZZ_FACTOR` multiplies their number.

use fastrand::Rng;

/// What tends to break a parser: edges of number types, wide and combining characters, and loose syntax.
const ODD: &str = "0 -1 1e999 255 65536 4294967295 18446744073709551615 null true [] {} [{}] \"\" \"a\" 预算 İ \u{301} \
    \u{feff} \0 \r \n \n\n \t \\ \" ' ` --- ../ % &#0; &amp <! $( [ ]( { : # * &a *a";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// About `count` cases, each with the place in `seeds` of the one that it was made from.
pub fn cases(seeds: &[String], count: u64) -> impl Iterator<Item = (usize, String)> {
    let mut rng = Rng::with_seed(setting("TROIKA_FUZZ_SEED", 1));
    (0..count * setting("TROIKA_FUZZ_FACTOR", 1)).map(move |_| {
        let origin = rng.usize(..seeds.len());
        let mut case = tokens(&seeds[origin]);
        for _ in 0..rng.usize(1..4) {
            let (other, odd) = (tokens(rng.choice(seeds).unwrap()), ODD.split(' ').collect::<Vec<_>>());
            let (span, odd) = (some_span(&mut rng, &case), rng.choice(odd).unwrap());
            let values: Vec<_> = (1..case.len()).filter(|at| [":", "="].contains(&case[at - 1])).collect();
            match (rng.u8(..8), rng.choice(values)) {
                // Replacing a value leaves the syntax whole, so that the damage gets past the first stage.
                (0..3, Some(at)) if case[at - 1] == ":" => case[at] = odd,
                (0..3, Some(at)) => drop(case.splice(at..=at, ["\"", odd, "\""])),
                (3, _) => drop(case.drain(span)),
                (4, _) => drop(case.splice(span.clone(), case[span].repeat(rng.usize(2..300)))),
                (5, _) => drop(case.splice(span, other[some_span(&mut rng, &other)].to_vec())),
                _ => case.insert(span.start, odd),
            }
            case.truncate(20_000);
        }
        (origin, case.concat())
    })
}

/// Often a whole JSON object or XML element, so that what is left still parses.
fn some_span(rng: &mut Rng, tokens: &[&str]) -> std::ops::Range<usize> {
    let opens = |at: usize| tokens[at] == "{" || (tokens[at] == "<" && tokens.get(at + 1) != Some(&"/"));
    let starts: Vec<_> = (0..tokens.len()).filter(|at| opens(*at)).collect();
    if let Some(start) = rng.choice(starts).filter(|_| rng.u8(..4) > 0) {
        let (mut depth, mut is_closing) = (0, false);
        for (at, token) in tokens.iter().enumerate().skip(start) {
            is_closing |= *token == "/";
            depth += i32::from(opens(at)) - i32::from(*token == "}" || (*token == ">" && is_closing));
            is_closing &= *token != ">";
            if depth == 0 {
                return start..at + 1;
            }
        }
    }
    let start = rng.usize(..=tokens.len());
    start..tokens.len().min(start + rng.usize(1..24))
}

/// Words, quoted strings and single marks.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let end = match first {
            '"' => text[1..].find('"').map(|at| at + 2),
            _ => text.find(|c: char| !c.is_alphanumeric()).or(Some(text.len())).filter(|end| *end > 0),
        };
        let (token, rest) = text.split_at(end.unwrap_or(first.len_utf8()));
        tokens.push(token);
        text = rest;
    }
    tokens
}
