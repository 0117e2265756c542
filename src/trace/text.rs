//! A file as lines of tokens, in which layout and comments make no difference.

use std::ops::Range;

use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::lang::syntax::{Token, descendants, is_block};
use crate::lang::{Feature, frontend, has};
use crate::source::{Alignment, Language, LineRange, SourceFile};

/// So many lines on each side are a line's surroundings.
const AROUND: usize = 3;
/// All code has these, so they would make any two lines alike.
const PUNCTUATION: [&str; 6] = ["{", "}", "(", ")", ",", ";"];

/// Brackets around all that follows one of these group nothing.
const STARTERS: [&str; 7] = ["=", "return", "if", "elif", "while", "assert", "import"];
const WORD_OPERATORS: [&str; 7] = ["and", "or", "xor", "not", "in", "is", "instanceof"];

pub(super) struct Line {
    pub number: u32,
    /// Without punctuation.
    pub tokens: Vec<String>,
    /// With the punctuation that has a meaning, up to the next line's first token.
    code: Vec<String>,
    /// The numbers of the lines without a word that follow it.
    pub tail: Vec<u32>,
    /// How many indented blocks hold it.
    depth: usize,
}

/// How a line is grouped: its depth, and its punctuation with the tokens beside that.
#[derive(PartialEq)]
pub(super) struct Frame(usize, Vec<Vec<String>>);

impl Line {
    pub fn frame(&self) -> Frame {
        let pairs = self.code.windows(2);
        let marked = pairs.filter(|it| it.iter().any(|it| PUNCTUATION.contains(&&**it)));
        Frame(self.depth, marked.map(Vec::from).collect())
    }

    /// What of its code is the same wherever it stands.
    pub fn statement(&self) -> Vec<String> {
        let own = self.code.iter().filter(|it| !matches!(&***it, "{" | "}"));
        own.cloned().collect()
    }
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

/// Whether two pieces differ only in layout.
pub(super) fn is_same(first: &[Line], second: &[Line]) -> bool {
    let [own, other] = [first, second].map(|lines| {
        let code = lines.iter().flat_map(|it| &it.code);
        (lines.first().map(|it| it.depth), Vec::from_iter(code))
    });
    own == other
}

/// Which tokens a formatter may add or remove: a trailing comma, a semicolon that is not a whole body,
/// and brackets around a whole value or condition.
fn optional(all: &[Token]) -> Vec<bool> {
    let text = |at: usize| all.get(at).map_or(";", |it| it.0);
    let (mut found, mut open, mut body) = (vec![false; all.len()], Vec::new(), None);
    for at in 0..all.len() {
        let next = text(at + 1);
        match text(at) {
            "," => found[at] = matches!(next, ")" | "]" | "}"),
            ";" => found[at] = body != Some(at),
            "(" => open.push(at),
            ")" if let Some(start @ 1..) = open.pop() => {
                let before = text(start - 1);
                let is_last = matches!(next, ";" | ":" | "{" | "}" | "@")
                    || (is_word(next) && !WORD_OPERATORS.contains(&next));
                found[at] = is_last && STARTERS.contains(&before);
                found[start] = found[at];
                body = matches!(before, "if" | "for" | "while").then_some(at + 1);
            }
            _ => {}
        }
    }
    found
}

/// Where each block starts and ends, if only indentation tells that. Both are sorted.
fn indented_blocks(file: &SourceFile, language: Language) -> [Vec<usize>; 2] {
    let tree = has(language, Feature::Indentation).then(|| frontend(language).tree(file, None));
    let nodes = tree
        .iter()
        .flatten()
        .flat_map(|it| descendants(it.root_node()));
    let blocks = nodes.filter(|it| is_block(*it));
    let (starts, mut ends): (_, Vec<_>) = blocks.map(|it| (it.start_byte(), it.end_byte())).unzip();
    ends.sort();
    [starts, ends]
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
        let mut all = frontend(language).tokens(file);
        all.retain(|(token, at)| file.text[*at..].starts_with(token));
        let blocks = indented_blocks(file, language);
        let numbered = all
            .iter()
            .zip(optional(&all))
            .map(|(&(token, at), is_optional)| {
                (
                    file.location(at..at).line,
                    token.replace(['\r', '\n'], ""),
                    is_optional,
                    at,
                )
            });
        let mut lines: Vec<Line> = Vec::new();
        for row in Vec::from_iter(numbered).chunk_by(|a, b| a.0 == b.0) {
            let (number, has_word) = (row[0].0, row.iter().any(|it| is_word(&it.1)));
            // So `} else {` is the same on one line as on three.
            let leading = row.iter().take_while(|it| {
                !has_word || (it.1 != "(" && PUNCTUATION.contains(&&*it.1)) || it.1 == "]"
            });
            let (leading, own) = row.split_at(leading.count());
            let [leading, code] = [leading, own]
                .map(|part| Vec::from_iter(part.iter().filter(|it| !it.2).map(|it| it.1.clone())));
            if let Some(last) = lines.last_mut() {
                last.code.extend(leading);
                last.tail.extend((!has_word).then_some(number));
            }
            if has_word {
                let [opened, closed] = blocks
                    .each_ref()
                    .map(|all| all.partition_point(|it| *it <= row[0].3));
                let tokens = row.iter().filter(|it| !PUNCTUATION.contains(&&*it.1));
                lines.push(Line {
                    number,
                    tokens: tokens.map(|it| it.1.clone()).collect(),
                    code,
                    tail: Vec::new(),
                    depth: opened - closed,
                });
            }
        }
        Self(lines)
    }

    /// Of the line that has this number, or has it in its tail.
    pub fn position(&self, number: u32) -> Option<usize> {
        let at = self
            .0
            .partition_point(|it| it.number <= number)
            .checked_sub(1)?;
        (self.0[at].number == number || self.0[at].tail.contains(&number)).then_some(at)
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

    fn align_by(&self, other: &Self, key: fn(&Line) -> String) -> Alignment {
        let joined = |text: &Self| String::from_iter(text.0.iter().map(|it| key(it) + "\n"));
        Alignment::new(&joined(self), &joined(other))
    }

    fn align(&self, other: &Self) -> Alignment {
        self.align_by(other, |it| it.tokens.join(" "))
    }

    /// Each run of changes to more than punctuation, as positions here and in the other.
    pub fn hunks(&self, other: &Self) -> Vec<[Range<usize>; 2]> {
        self.align(other).hunks().collect()
    }

    /// Each run of changes that only groups the same tokens in another way.
    pub fn regroupings(&self, other: &Self) -> Vec<[Range<usize>; 2]> {
        let exact = self.align_by(other, |it| format!("{} {}", it.depth, it.code.join(" ")));
        let regroups = |[own, others]: &[Range<usize>; 2]| {
            let (own, others) = (&self.0[own.clone()], &other.0[others.clone()]);
            tokens(own) == tokens(others) && !is_same(own, others)
        };
        exact.hunks().filter(regroups).collect()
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
