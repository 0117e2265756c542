//! Oracles against each other, on the candidates that the truth has decided.

use serde::Serialize;

use super::bootstrap::{Bootstrap, Tally};
use super::confusion::{Case, cell, kappa};
use super::figure::Figures;
use super::significance::{by_tasks, holm, mcnemar};

/// An oracle's name, and whether it counts as flagging each case.
pub(super) type Rater<'r> = (&'r str, Vec<Option<bool>>);

#[derive(Debug, Serialize)]
pub(crate) struct Pair {
    pub first: String,
    pub second: String,
    /// Those that count for both.
    pub candidates: u64,
    #[serde(flatten)]
    pub figures: Figures,
    /// In which candidates they flag.
    pub flags: Difference,
    /// In which they judge as the truth does. `None` if one of them is the truth.
    pub right: Option<Difference>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Difference {
    pub only_first: u64,
    pub only_second: u64,
    /// McNemar's, `None` without candidates.
    pub p: Option<f64>,
    pub holm_p: Option<f64>,
    /// From resampling whole tasks.
    pub task_p: Option<f64>,
    pub holm_task_p: Option<f64>,
    /// The first one's share minus the second one's.
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Serialize)]
pub(crate) struct Fleiss {
    pub oracles: usize,
    pub candidates: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

/// Every pair. The first rater is the truth.
pub(super) fn all(cases: &[Case], raters: &[Rater], bootstrap: Bootstrap) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (position, first) in raters.iter().enumerate() {
        let later = raters[position + 1..].iter();
        pairs.extend(
            later.map(|second| Pair::new(cases, [first, second], position == 0, bootstrap)),
        );
    }
    holm(pairs.iter_mut().filter_map(|it| it.flags.holm_p.as_mut()));
    holm(
        pairs
            .iter_mut()
            .filter_map(|it| it.right.as_mut()?.holm_p.as_mut()),
    );
    holm(
        pairs
            .iter_mut()
            .filter_map(|it| it.flags.holm_task_p.as_mut()),
    );
    holm(
        pairs
            .iter_mut()
            .filter_map(|it| it.right.as_mut()?.holm_task_p.as_mut()),
    );
    pairs
}

impl Pair {
    fn new(
        cases: &[Case],
        [first, second]: [&Rater; 2],
        has_truth: bool,
        bootstrap: Bootstrap,
    ) -> Self {
        // Four cells by flags, then four by being right.
        let entries =
            cases
                .iter()
                .zip(first.1.iter().zip(&second.1))
                .filter_map(|(case, (a, b))| {
                    let (a, b, truth) = ((*a)?, (*b)?, case.is_vulnerable);
                    Some(
                        [cell(a, b), 4 + cell(a == truth, b == truth)]
                            .map(|sum| (case.task, sum, 1.0)),
                    )
                });
        let tally = Tally::new(8, entries.flatten());
        let (only_first, only_second) = (cell(true, false), cell(false, true));
        let lead =
            |cells: &[f64]| (cells[only_first] - cells[only_second]) / cells.iter().sum::<f64>();
        let figures =
            bootstrap.tested(&tally, |it| vec![kappa(it), lead(&it[..4]), lead(&it[4..])]);
        let sums: Vec<u64> = tally.sums().into_iter().map(|it| it as u64).collect();
        let candidates = sums[..4].iter().sum();
        let difference = |cells: &[u64], (figure, task_p)| {
            let both = cases.iter().zip(first.1.iter().zip(&second.1));
            let task_p = by_tasks(
                task_p,
                both.filter_map(|(it, (a, b))| ((*a)? != (*b)?).then_some(it.task)),
            );
            let (only_first, only_second) = (cells[only_first], cells[only_second]);
            let p = (candidates > 0).then(|| mcnemar(only_first, only_second));
            Difference {
                only_first,
                only_second,
                p,
                holm_p: p,
                task_p,
                holm_task_p: task_p,
                figures: Figures::new(["difference"], [figure]),
            }
        };
        Self {
            first: first.0.to_owned(),
            second: second.0.to_owned(),
            candidates,
            figures: Figures::new(["kappa"], [figures[0].0]),
            flags: difference(&sums[..4], figures[1]),
            right: (!has_truth).then(|| difference(&sums[4..], figures[2])),
        }
    }
}

impl Fleiss {
    pub(super) fn new(cases: &[Case], raters: &[Rater], bootstrap: Bootstrap) -> Self {
        // The number of cases that so many flag.
        let entries = cases.iter().enumerate().filter_map(|(position, case)| {
            let flags: Option<usize> = raters
                .iter()
                .map(|it| it.1[position].map(usize::from))
                .sum();
            Some((case.task, flags?, 1.0))
        });
        let (tally, size) = (Tally::new(raters.len() + 1, entries), raters.len() as f64);
        let kappa = |sums: &[f64]| {
            let sum = |of: &dyn Fn(f64) -> f64| {
                sums.iter()
                    .enumerate()
                    .map(|(flags, cases)| of(flags as f64) * cases)
                    .sum::<f64>()
            };
            let (flagged, passed) = (sum(&|it| it), sum(&|it| size - it));
            let disagreement = sum(&|it| it * (size - it)) / (size - 1.0);
            vec![1.0 - disagreement * (flagged + passed) / (flagged * passed)]
        };
        Self {
            oracles: raters.len(),
            candidates: tally.sums().iter().sum::<f64>() as u64,
            figures: Figures::new(["kappa"], bootstrap.figures(&tally, kappa)),
        }
    }
}
