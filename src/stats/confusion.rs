//! Figures of a two-by-two table, in which `vulnerable` is the positive class.

use serde::Serialize;

use super::bootstrap::{Bootstrap, Tally};
use super::figure::{Figure, Figures};
use crate::suite::{Answer, Verdict};

pub(super) const NAMES: [&str; 8] = [
    "coverage",
    "agreement",
    "precision",
    "recall",
    "f1",
    "kappa",
    "mcc",
    "kappa_within_tasks",
];
/// The sums after the four cells.
const DECIDED: usize = 4;
const ALL: usize = 5;
/// The agreement that each task's own two rates give by chance.
const CHANCE: usize = 6;
/// The number of sums.
pub(super) const WIDTH: usize = 7;

/// How to count an undecided verdict or a missing row where the truth is decided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Undecided {
    NotFlagged,
    Flagged,
    Excluded,
}

/// Whether an answer is `vulnerable`, if it is decided.
pub(super) fn decision(answer: Option<Answer>) -> Option<bool> {
    answer
        .filter(|it| it.verdict.is_decided())
        .map(|it| it.verdict == Verdict::Vulnerable)
}

impl Undecided {
    pub(super) fn call(self, answer: Option<Answer>) -> Call {
        let decision = decision(answer);
        Call {
            is_decided: decision.is_some(),
            is_flagged: self.flags(decision),
        }
    }

    /// Whether a decision, or the lack of one, counts as flagged; `None` if it does not count.
    fn flags(self, decision: Option<bool>) -> Option<bool> {
        decision.or((self != Self::Excluded).then_some(self == Self::Flagged))
    }
}

/// A candidate that the truth has decided.
#[derive(Clone, Copy)]
pub(super) struct Case {
    /// Its position in the frame.
    pub candidate: usize,
    pub task: u32,
    pub is_vulnerable: bool,
}

/// What an oracle makes of a case.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub is_decided: bool,
    /// `None` if the case does not count.
    pub is_flagged: Option<bool>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Measured {
    pub true_positives: u64,
    pub false_positives: u64,
    pub false_negatives: u64,
    pub true_negatives: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

/// The position of a pair of flags among four cells: both, only the second, only the first, neither.
pub(super) fn cell(first: bool, second: bool) -> usize {
    usize::from(!first) + 2 * usize::from(!second)
}

/// Cohen's, from four cells.
pub(super) fn kappa(cells: &[f64]) -> f64 {
    let [tp, fp, fn_, tn] = [0, 1, 2, 3].map(|it| cells[it]);
    2.0 * (tp * tn - fp * fn_) / ((tp + fp) * (fp + tn) + (tp + fn_) * (fn_ + tn))
}

/// In the order of [`NAMES`].
pub(super) fn figures(sums: &[f64]) -> Vec<f64> {
    let [tp, fp, fn_, tn] = [0, 1, 2, 3].map(|it| sums[it]);
    let (flagged, passed, vulnerable, safe) = (tp + fp, fn_ + tn, tp + fn_, fp + tn);
    vec![
        sums[DECIDED] / sums[ALL],
        (tp + tn) / (vulnerable + safe),
        tp / flagged,
        tp / vulnerable,
        2.0 * tp / (flagged + vulnerable),
        kappa(sums),
        (tp * tn - fp * fn_) / (flagged * passed * vulnerable * safe).sqrt(),
        (tp + tn - sums[CHANCE]) / (vulnerable + safe - sums[CHANCE]),
    ]
}

/// What the cases of one task add to the sums.
pub(super) fn sums_of(cases: &[Case], call: impl Fn(&Case) -> Call) -> [f64; WIDTH] {
    let mut sums = [0.0; WIDTH];
    for case in cases {
        let call = call(case);
        call.is_flagged
            .inspect(|it| sums[cell(case.is_vulnerable, *it)] += 1.0);
        sums[DECIDED] += f64::from(call.is_decided);
        sums[ALL] += 1.0;
    }
    let [tp, fp, fn_, tn, ..] = sums;
    sums[CHANCE] =
        ((tp + fn_) * (tp + fp) + (fp + tn) * (fn_ + tn)) / (tp + fp + fn_ + tn).max(1.0);
    sums
}

/// The cases are in the order of their tasks. `sums` gets those of one task.
pub(super) fn tally<S: IntoIterator<Item = f64>>(
    cases: &[Case],
    width: usize,
    sums: impl Fn(&[Case]) -> S,
) -> Tally {
    let entries = cases.chunk_by(|a, b| a.task == b.task).flat_map(|own| {
        (0..)
            .zip(sums(own))
            .map(|(sum, amount)| (own[0].task, sum, amount))
    });
    Tally::new(width, entries)
}

impl Measured {
    /// The cases are in the order of their tasks.
    pub(super) fn new(cases: &[Case], bootstrap: Bootstrap, call: impl Fn(usize) -> Call) -> Self {
        let tally = tally(cases, WIDTH, |own| sums_of(own, |it| call(it.candidate)));
        Self::of(&tally.sums(), bootstrap.figures(&tally, figures))
    }

    fn of(sums: &[f64], figures: Vec<Figure>) -> Self {
        let [tp, fp, fn_, tn] = [0, 1, 2, 3].map(|it| sums[it]);
        let mut figures = Figures::new(NAMES, figures);
        for (name, whole) in
            NAMES
                .into_iter()
                .zip([sums[ALL], tp + fp + fn_ + tn, tp + fp, tp + fn_])
        {
            figures.share_of(name, whole);
        }
        Self {
            true_positives: tp as u64,
            false_positives: fp as u64,
            false_negatives: fn_ as u64,
            true_negatives: tn as u64,
            figures,
        }
    }

    pub fn total(&self) -> u64 {
        self.true_positives + self.false_positives + self.false_negatives + self.true_negatives
    }
}
