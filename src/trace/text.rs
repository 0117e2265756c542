//! A file as lines of tokens, in which layout and comments make no difference.

use std::ops::Range;

use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::lang::frontend;
use crate::source::{Alignment, Language, LineRange, SourceFile};

/// So many lines on each side are a line's surroundings.
const AROUND: usize = 3;
/// All code has these, so they would make any two lines alike.
const PUNCTUATION: [&str; 6] = ["{", "}", "(", ")", ",", ";"];

pub(super) struct Line {
    pub number: u32,
    pub tokens: Vec<String>,
}

/// Lines without a word are left out.
pub(super) struct Text(pub Vec<Line>);

pub(super) fn is_word(token: &str) -> bool {
    token.contains(char::is_alphanumeric)
}

pub(super) fn tokens(lines: &[Line]) -> Vec<&str> {
    lines
        .iter()
        .flat_map(|it| &it.tokens)
        .map(String::as_str)
        .collect()
}

/// The share of their tokens that two pieces have in the same order. A word counts twice.
pub(super) fn likeness(first: &[Line], second: &[Line]) -> f64 {
    let weight = |all: &[&str]| {
        all.iter()
            .map(|it| 1 + usize::from(is_word(it)))
            .sum::<usize>()
    };
    let (first, second) = (tokens(first), tokens(second));
    let steps = capture_diff_slices(Algorithm::Myers, &first, &second);
    let equal = steps.iter().filter(|it| matches!(it, DiffOp::Equal { .. }));
    let shared: usize = equal.map(|it| weight(&first[it.old_range()])).sum();
    2.0 * shared as f64 / (weight(&first) + weight(&second)).max(1) as f64
}

impl Text {
    pub fn of(file: &SourceFile, language: Language) -> Self {
        let mut lines: Vec<Line> = Vec::new();
        for (token, at) in frontend(language).tokens(file) {
            if PUNCTUATION.contains(&token) || !file.text[at..].starts_with(token) {
                continue;
            }
            let (number, token) = (file.location(at..at).line, token.replace(['\r', '\n'], ""));
            match lines.last_mut().filter(|it| it.number == number) {
                Some(line) => line.tokens.push(token),
                None => lines.push(Line {
                    number,
                    tokens: vec![token],
                }),
            }
        }
        lines.retain(|it| it.tokens.iter().any(|it| is_word(it)));
        Self(lines)
    }

    pub fn position(&self, number: u32) -> Option<usize> {
        self.0.binary_search_by_key(&number, |it| it.number).ok()
    }

    pub fn line(&self, at: usize) -> &[Line] {
        &self.0[at..=at]
    }

    pub fn within(&self, at: usize, distance: usize) -> &[Line] {
        &self.0[at.saturating_sub(distance)..self.0.len().min(at + distance + 1)]
    }

    pub fn around(&self, at: usize) -> &[Line] {
        self.within(at, AROUND)
    }

    fn align(&self, other: &Self) -> Alignment {
        let joined =
            |text: &Self| String::from_iter(text.0.iter().map(|it| it.tokens.join(" ") + "\n"));
        Alignment::new(&joined(self), &joined(other))
    }

    /// Each run of changes, as positions here and in the other.
    pub fn hunks(&self, other: &Self) -> Vec<[Range<usize>; 2]> {
        self.align(other).hunks().collect()
    }

    /// The lines of the other that stand where these do. Where it lacks them, those around the gap.
    pub fn carry(&self, lines: LineRange, other: &Self) -> Option<LineRange> {
        let count = |is_before: &dyn Fn(u32) -> bool| {
            self.0.partition_point(|it| is_before(it.number)) as u32
        };
        let own = LineRange::new(
            count(&|it| it < lines.first) + 1,
            count(&|it| it <= lines.last),
        );
        let carried = self.align(other).carry_closely(own.checked().ok()?);
        let number = |line: u32| other.0[line as usize - 1].number;
        Some(LineRange::new(
            number(carried.first()?.first),
            number(carried.last()?.last),
        ))
    }
}
