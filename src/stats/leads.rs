//! Whether one oracle is better than another. Both are measured on the same draws of whole tasks.

use serde::Serialize;

use super::bootstrap::{Bootstrap, Tally};
use super::confusion::{self, Case, NAMES, Undecided, WIDTH, sums_of, tally};
use super::curves::paired_areas;
use super::figure::Figures;
use super::significance::{by_tasks, holm};
use crate::suite::Answer;

const COMPARED: [&str; 4] = ["kappa", "kappa_within_tasks", "f1", "mcc"];
const AREA: &str = "roc_auc";

type Oracle<'o> = (&'o str, &'o [Option<Answer>]);

/// The first oracle's lead over the second in one figure.
#[derive(Debug, Serialize)]
pub(crate) struct Lead {
    pub first: String,
    pub second: String,
    pub figure: &'static str,
    /// Those that count for both.
    pub candidates: usize,
    /// `of_first`, `of_second` and their `difference`.
    #[serde(flatten)]
    pub figures: Figures,
    pub p: Option<f64>,
    /// Among all pairs, for this figure.
    pub holm_p: Option<f64>,
}

pub(super) fn all(
    cases: &[Case],
    oracles: &[Oracle],
    undecided: Undecided,
    bootstrap: Bootstrap,
) -> Vec<Lead> {
    let mut leads = Vec::new();
    for (position, first) in oracles.iter().enumerate() {
        for second in &oracles[position + 1..] {
            let duel = Duel {
                oracles: [*first, *second],
                bootstrap,
            };
            leads.extend(duel.by_verdicts(cases, undecided));
            leads.extend(duel.by_scores(cases));
        }
    }
    for figure in COMPARED.into_iter().chain([AREA]) {
        let family = leads.iter_mut().filter(|it| it.figure == figure);
        holm(family.filter_map(|it| it.holm_p.as_mut()));
    }
    leads
}

struct Duel<'o> {
    oracles: [Oracle<'o>; 2],
    bootstrap: Bootstrap,
}

impl Duel<'_> {
    fn both<T>(&self, case: &Case, of: impl Fn(Option<Answer>) -> T) -> [T; 2] {
        self.oracles.map(|it| of(it.1[case.candidate]))
    }

    /// The cases of which both say something, and the tasks of those where they differ in it.
    fn shared<T: PartialEq>(
        &self,
        cases: &[Case],
        of: impl Fn(Option<Answer>) -> Option<T>,
    ) -> (Vec<Case>, Vec<u32>) {
        let (mut shared, mut differing) = (Vec::new(), Vec::new());
        for case in cases {
            if let [Some(first), Some(second)] = self.both(case, &of) {
                shared.push(*case);
                differing.extend((first != second).then_some(case.task));
            }
        }
        (shared, differing)
    }

    fn by_verdicts(&self, cases: &[Case], undecided: Undecided) -> Vec<Lead> {
        let shared = self.shared(cases, |it| undecided.call(it).is_flagged);
        let tally = tally(&shared.0, 2 * WIDTH, |own| {
            let of = |oracle: Oracle| sums_of(own, |it| undecided.call(oracle.1[it.candidate]));
            self.oracles.map(of).concat()
        });
        self.leads(&COMPARED, &shared, &tally, |sums| {
            let [first, second] = [&sums[..WIDTH], &sums[WIDTH..]].map(confusion::figures);
            let places = COMPARED
                .iter()
                .filter_map(|name| NAMES.iter().position(|it| it == name));
            places.map(|it| [first[it], second[it]]).collect()
        })
    }

    fn by_scores(&self, cases: &[Case]) -> Vec<Lead> {
        let shared = self.shared(cases, |it| it?.score);
        if shared.0.is_empty() {
            return Vec::new();
        }
        let (tally, areas) = paired_areas(&shared.0, self.oracles.map(|it| it.1));
        self.leads(&[AREA], &shared, &tally, |sums| vec![areas(sums)])
    }

    /// `compute` gives both oracles' values of each named figure.
    fn leads(
        &self,
        names: &[&'static str],
        (cases, differing): &(Vec<Case>, Vec<u32>),
        tally: &Tally,
        compute: impl Fn(&[f64]) -> Vec<[f64; 2]> + Sync,
    ) -> Vec<Lead> {
        let tested = self.bootstrap.tested(tally, |sums| {
            let values = compute(sums).into_iter();
            values
                .flat_map(|[first, second]| [first, second, first - second])
                .collect()
        });
        let leads = names.iter().zip(tested.chunks(3)).map(|(figure, own)| {
            let p = by_tasks(own[2].1, differing.iter().copied());
            Lead {
                first: self.oracles[0].0.to_owned(),
                second: self.oracles[1].0.to_owned(),
                figure,
                candidates: cases.len(),
                figures: Figures::new(
                    ["of_first", "of_second", "difference"],
                    own.iter().map(|it| it.0),
                ),
                p,
                holm_p: p,
            }
        });
        leads.collect()
    }
}
