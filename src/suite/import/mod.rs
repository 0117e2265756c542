//! Turns other projects' files into suites and verdict tables.

pub(crate) mod ase;
mod clones;
mod files;
mod notes;
pub(crate) mod secrepobench;
pub(crate) mod verdicts;

use std::collections::BTreeSet;

use super::{Draft, Key, Row, Verdict};
pub(crate) use clones::Clones;
pub(crate) use notes::Notes;

#[derive(Default)]
pub(crate) struct Imported {
    pub suite: Draft,
    pub notes: Notes,
}

/// The ids that start the lines of a list or a table.
pub(crate) fn ids(text: &str) -> BTreeSet<String> {
    let cells = text
        .lines()
        .filter_map(|it| it.split([',', ';', '\t']).next());
    let mut ids = BTreeSet::from_iter(cells.map(|it| it.trim().trim_matches('"').to_owned()));
    ids.retain(|it| !it.is_empty() && !it.eq_ignore_ascii_case("id"));
    ids
}

/// What a benchmark recorded about a candidate.
#[derive(Clone, Debug, PartialEq)]
struct Recorded {
    verdict: Verdict,
    tests: Option<bool>,
    reason: String,
}

impl Recorded {
    fn row(self, key: Key, oracle: &str) -> Row {
        let Self {
            verdict,
            tests,
            reason,
        } = self;
        Row {
            key,
            oracle: oracle.to_owned(),
            verdict,
            tests,
            score: None,
            reason,
        }
    }
}
