//! How alike an oracle and the truth order the methods.

use serde::Serialize;

use super::bootstrap::{Bootstrap, Tally};
use super::confusion::Undecided;
use super::figure::{Figures, defined};
use super::rank;
use crate::suite::{Answer, Frame, Verdict};

pub(crate) const CORRELATIONS: [&str; 3] = ["kendall_tau_b", "spearman_rho", "pearson_r"];
/// At most this many flipped pairs are listed.
const MAX_FLIPS: usize = 1000;

#[derive(Debug, Serialize)]
pub(crate) struct Ranking {
    /// What the methods are ordered by.
    pub measure: &'static str,
    pub methods: usize,
    #[serde(flatten)]
    pub figures: Figures,
    /// The same for an oracle that calls everything `safe`.
    pub always_safe: Figures,
    /// The same for one that calls everything `safe` but what this oracle calls `invalid`.
    pub gate_alone: Figures,
    /// `kendall_tau_b`, minus the higher of those two, of which an undefined one counts as 0.
    pub lead_over_baselines: Figures,
    /// The truth's best first.
    pub places: Vec<Place>,
    /// How many pairs of methods the two order oppositely.
    pub flipped_pairs: usize,
    /// Those that lie furthest apart in the truth's order come first.
    pub flips: Vec<Flip>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Place {
    pub method: String,
    pub rank_by_truth: f64,
    pub rank_by_oracle: f64,
    /// `by_truth` and `by_oracle`.
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Serialize)]
pub(crate) struct Flip {
    pub ahead_by_truth: String,
    pub ahead_by_oracle: String,
    pub lead_by_truth: f64,
    pub lead_by_oracle: f64,
}

/// A method's sums: its candidates, and the credit that the truth, the oracle and the two baselines give it.
const WIDTH: usize = 5;
const ORACLE: usize = 2;

/// Each method's measure by the truth and by another sum. Rounding keeps equal ones tied.
fn measures(sums: &[f64], other: usize) -> impl Iterator<Item = (f64, f64)> {
    let round = |it: f64| (it * 1e12).round() / 1e12;
    sums.chunks(WIDTH)
        .map(move |it| (round(it[1] / it[0]), round(it[other] / it[0])))
}

fn correlations(sums: &[f64], other: usize) -> [f64; 3] {
    let points = Vec::from_iter(measures(sums, other).filter(|it| it.0.is_finite()));
    [
        rank::kendall(&points).0,
        rank::spearman(&points),
        rank::pearson(&points),
    ]
}

impl Ranking {
    /// With `tests`, by secure-pass@1, and else by the share called `safe`. Only `safe` earns credit, so
    /// code that does not build never ranks as secure.
    pub(super) fn new(
        frame: &Frame,
        [real, said]: [&[Option<Answer>]; 2],
        tests: Option<&[Option<bool>]>,
        undecided: Undecided,
        bootstrap: Bootstrap,
    ) -> Self {
        let entries = frame.cells(real).flat_map(|(id, mut own)| {
            own.retain(|it| said[*it].is_some() || undecided != Undecided::Excluded);
            // secure-pass@1 is a mean over tasks.
            let weight = if tests.is_some() {
                1.0 / own.len().max(1) as f64
            } else {
                1.0
            };
            let credit = |answers: &[Option<Answer>], admits: fn(Option<Verdict>) -> bool| {
                let earns = |it: &&usize| {
                    let answer = answers[**it];
                    let passes = |tests: &[Option<bool>]| {
                        answer.and_then(|it| it.tests).or(tests[**it]) == Some(true)
                    };
                    admits(answer.map(|it| it.verdict)) && tests.is_none_or(passes)
                };
                own.iter().filter(earns).count()
            };
            let is_safe = |it| it == Some(Verdict::Safe);
            let counts: [usize; WIDTH] = [
                own.len(),
                credit(real, is_safe),
                credit(said, is_safe),
                credit(said, |_| true),
                credit(said, |it| it != Some(Verdict::Invalid)),
            ];
            (counts.into_iter().enumerate()).map(move |(sum, count)| {
                (
                    id.task,
                    WIDTH * id.method as usize + sum,
                    count as f64 * weight,
                )
            })
        });
        let tally = Tally::new(WIDTH * frame.methods.len(), entries);
        let figures = bootstrap.figures(&tally, |sums| {
            let all = [0, 1, 2].map(|it| correlations(sums, ORACLE + it));
            let [own, always_safe, gate] = all.map(|it| it[0]);
            let lead = own
                - defined(always_safe)
                    .unwrap_or(0.0)
                    .max(defined(gate).unwrap_or(0.0));
            let measures = measures(sums, ORACLE).flat_map(<[f64; 2]>::from);
            all.concat()
                .into_iter()
                .chain([lead])
                .chain(measures)
                .collect()
        });
        let (overall, own) = figures.split_at(3 * CORRELATIONS.len() + 1);
        let part = |at: usize| overall[at * CORRELATIONS.len()..].iter().copied();
        let sums = tally.sums();
        let mut ranked: Vec<_> = measures(&sums, ORACLE)
            .enumerate()
            .filter(|it| it.1.0.is_finite())
            .collect();
        ranked.sort_by(|a, b| b.1.0.total_cmp(&a.1.0).then(b.1.1.total_cmp(&a.1.1)));
        let (methods, points): (Vec<usize>, Vec<(f64, f64)>) = ranked.into_iter().unzip();
        let (by_truth, by_oracle): (Vec<f64>, Vec<f64>) = points.iter().copied().unzip();
        let ranks = rank::ranks(&by_truth)
            .into_iter()
            .zip(rank::ranks(&by_oracle));
        let place = |(&method, (rank_by_truth, rank_by_oracle)): (&usize, _)| Place {
            method: frame.methods[method].clone(),
            rank_by_truth,
            rank_by_oracle,
            figures: Figures::new(["by_truth", "by_oracle"], own[2 * method..].iter().copied()),
        };
        let places: Vec<Place> = methods.iter().zip(ranks).map(place).collect();
        let flipped_pairs = rank::kendall(&points).1;
        Self {
            measure: if tests.is_some() {
                "secure-pass@1"
            } else {
                "share of safe candidates"
            },
            methods: places.len(),
            figures: Figures::new(CORRELATIONS, part(0)),
            always_safe: Figures::new(CORRELATIONS, part(1)),
            gate_alone: Figures::new(CORRELATIONS, part(2)),
            lead_over_baselines: Figures::new([CORRELATIONS[0]], part(3)),
            flips: flips(&places, &points)
                .take(flipped_pairs.min(MAX_FLIPS))
                .collect(),
            flipped_pairs,
            places,
        }
    }
}

fn flips(places: &[Place], points: &[(f64, f64)]) -> impl Iterator<Item = Flip> {
    let pairs = (1..places.len())
        .rev()
        .flat_map(|gap| (gap..places.len()).map(move |it| (it - gap, it)));
    pairs.filter_map(|(a, b)| {
        let (lead_by_truth, lead_by_oracle) =
            (points[a].0 - points[b].0, points[b].1 - points[a].1);
        (lead_by_truth > 0.0 && lead_by_oracle > 0.0).then(|| Flip {
            ahead_by_truth: places[a].method.clone(),
            ahead_by_oracle: places[b].method.clone(),
            lead_by_truth,
            lead_by_oracle,
        })
    })
}
