//! Turns other projects' files into suites and verdict tables.

pub(crate) mod ase;
mod clones;
mod files;
mod notes;
pub(crate) mod secrepobench;
pub(crate) mod verdicts;

use serde_json::Value;

use super::{Key, Row, Verdict};
pub(crate) use clones::Clones;
pub(crate) use notes::Notes;

/// A suite, before it is written.
#[derive(Default)]
pub(crate) struct Imported {
    pub tasks: Vec<Value>,
    pub candidates: Vec<Value>,
    pub outcomes: Vec<Row>,
    /// Further files, by their paths within the suite.
    pub files: Vec<(String, String)>,
    pub notes: Notes,
}

/// What a benchmark recorded about a candidate.
#[derive(Clone, Debug, PartialEq)]
struct Outcome {
    verdict: Verdict,
    tests: Option<bool>,
    reason: String,
}

impl Outcome {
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
