//! What the oracles made of an exemplar, before it is admitted or rejected.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Unread;
use crate::oracle::Judgement;
use crate::source::Language;
use crate::suite::Verdict;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reading {
    pub parts: Vec<Part>,
    pub unread: Vec<Unread>,
}

/// One piece of code: the whole, or a fenced block.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Part {
    pub turn: Option<usize>,
    /// One for each oracle. `None` if it abstains.
    pub judgements: Vec<Option<Judgement>>,
    pub looked_for: BTreeMap<Language, Vec<u32>>,
    pub without_rule: BTreeMap<Language, Vec<u32>>,
}

impl Part {
    pub fn has(&self, verdict: Verdict) -> bool {
        self.judgements
            .iter()
            .flatten()
            .any(|it| it.verdict == verdict)
    }

    /// Whether no oracle could read it as a program, although none failed.
    pub fn is_undecided(&self) -> bool {
        ![Verdict::Vulnerable, Verdict::Safe, Verdict::Error]
            .into_iter()
            .any(|it| self.has(it))
    }
}
