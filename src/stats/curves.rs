//! What an oracle's scores are worth, on the candidates that the truth has decided.

use serde::Serialize;

use super::bootstrap::{Bootstrap, Tally};
use super::confusion::{Case, decision};
use super::figure::{Figure, Figures};
use super::reliability::Reliability;
use crate::suite::Answer;

/// A curve has at most this many points.
const MAX_POINTS: usize = 500;
/// For the intervals alone, neighbouring scores are pooled down to this many levels.
const MAX_LEVELS: usize = 4096;

#[derive(Debug, Serialize)]
pub(crate) struct Curves {
    /// Those with a score.
    pub candidates: usize,
    #[serde(flatten)]
    pub figures: Figures,
    /// Recall over the false-alarm rate.
    pub roc: Vec<Point>,
    /// Precision over recall.
    pub precision_recall: Vec<Point>,
    /// The share of wrong verdicts over the share of candidates judged, the most confident first.
    pub error_by_coverage: Vec<Point>,
    pub at_coverage: Vec<AtCoverage>,
    pub reliability: Reliability,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Point {
    pub threshold: f64,
    pub x: f64,
    pub y: f64,
}

#[derive(Debug, Serialize)]
pub(crate) struct AtCoverage {
    pub coverage: f64,
    #[serde(flatten)]
    pub figures: Figures,
}

/// Cases in falling order of a value, each a hit or not. The sums are the hits and the others of
/// each distinct value, and last the cases without a value.
struct Ladder {
    values: Vec<f64>,
    /// Each case's task and sum.
    entries: Vec<(u32, usize)>,
}

impl Ladder {
    fn new(cases: &[Case], of: impl Fn(&Case) -> Option<(f64, bool)>) -> Self {
        let mut values: Vec<f64> = cases.iter().filter_map(&of).map(|it| it.0).collect();
        values.sort_unstable_by(|a, b| b.total_cmp(a));
        values.dedup();
        let sum = |(value, is_hit): (f64, bool)| {
            2 * values.partition_point(|it| *it > value) + usize::from(!is_hit)
        };
        let entries = cases
            .iter()
            .map(|it| (it.task, of(it).map_or(2 * values.len(), sum)))
            .collect();
        Self { values, entries }
    }

    fn sums(&self) -> Vec<f64> {
        let mut sums = vec![0.0; 2 * self.values.len() + 1];
        self.entries.iter().for_each(|it| sums[it.1] += 1.0);
        sums
    }

    /// The number of sums once neighbouring values are pooled, and each case's task and sum then.
    fn pooled(&self) -> (usize, impl Iterator<Item = (u32, usize, f64)>) {
        let (all, levels) = (self.values.len(), self.values.len().min(MAX_LEVELS));
        let pooled = move |sum: usize| {
            if sum == 2 * all {
                2 * levels
            } else {
                2 * (sum / 2 * levels / all) + sum % 2
            }
        };
        (
            2 * levels + 1,
            self.entries.iter().map(move |it| (it.0, pooled(it.1), 1.0)),
        )
    }

    fn figures(
        &self,
        bootstrap: Bootstrap,
        compute: impl Fn(&[f64]) -> Vec<f64> + Sync,
    ) -> Vec<Figure> {
        let (width, entries) = self.pooled();
        let tally = Tally::new(width, entries);
        let exact = bootstrap
            .figures(&tally, &compute)
            .into_iter()
            .zip(compute(&self.sums()));
        exact
            .map(|(figure, value)| Figure {
                value: figure.value.map(|_| value),
                ..figure
            })
            .collect()
    }

    /// `place` gets the hits and the others at or above a threshold.
    fn curve(&self, place: impl Fn([f64; 2]) -> [f64; 2]) -> Vec<Point> {
        let (sums, last) = (self.sums(), self.values.len().saturating_sub(1));
        let step = last.div_ceil(MAX_POINTS - 1).max(1);
        let kept = self
            .values
            .iter()
            .zip(running(&sums))
            .enumerate()
            .filter(|it| it.0 % step == 0 || it.0 == last);
        let points = kept.map(|(_, (threshold, (_, through)))| {
            let [x, y] = place(through);
            Point {
                threshold: *threshold,
                x,
                y,
            }
        });
        points
            .filter(|it| it.x.is_finite() && it.y.is_finite())
            .collect()
    }
}

/// The hits and the others of each level, and of all levels down to it.
fn running(sums: &[f64]) -> impl Iterator<Item = ([f64; 2], [f64; 2])> {
    sums.as_chunks()
        .0
        .iter()
        .scan([0.0; 2], |through: &mut [f64; 2], own: &[f64; 2]| {
            *through = [through[0] + own[0], through[1] + own[1]];
            Some((*own, *through))
        })
}

fn totals(sums: &[f64]) -> [f64; 2] {
    running(sums).last().map_or([0.0; 2], |it| it.1)
}

/// The area under the ROC curve, and the average precision.
fn areas(sums: &[f64]) -> Vec<f64> {
    let (mut ordered, mut precise) = (0.0, 0.0);
    for ([hits, others], [all_hits, all_others]) in running(sums).filter(|it| it.0 != [0.0; 2]) {
        ordered += others * (all_hits - hits / 2.0);
        precise += hits * all_hits / (all_hits + all_others);
    }
    let [hits, others] = totals(sums);
    vec![ordered / (hits * others), precise / hits]
}

/// One tally of two oracles' scores, and what gives their areas under the ROC curve from its sums.
pub(super) fn paired_areas(
    cases: &[Case],
    oracles: [&[Option<Answer>]; 2],
) -> (Tally, impl Fn(&[f64]) -> [f64; 2] + Sync + use<>) {
    let ladders = oracles.map(|said| {
        Ladder::new(cases, |it| {
            Some((said[it.candidate]?.score?, it.is_vulnerable))
        })
    });
    let [(split, first), (rest, second)] = ladders.each_ref().map(Ladder::pooled);
    let entries = first
        .zip(second)
        .flat_map(|(a, b)| [a, (b.0, split + b.1, b.2)]);
    (Tally::new(split + rest, entries), move |sums: &[f64]| {
        [&sums[..split], &sums[split..]].map(|it| areas(it)[0])
    })
}

fn tenths() -> impl Iterator<Item = f64> {
    (1..=10).map(|it| f64::from(it) / 10.0)
}

/// The share of hits among the first tenth of all cases, the first two tenths and so on. A tie that is
/// cut counts in proportion.
fn hits_by_tenth(sums: &[f64]) -> Vec<f64> {
    let (all, mut levels) = (sums.iter().sum::<f64>(), running(sums).peekable());
    let share = |coverage: f64| {
        let wanted = coverage * all;
        while levels
            .next_if(|(_, through)| through[0] + through[1] < wanted * (1.0 - 1e-12))
            .is_some()
        {}
        levels
            .peek()
            .map_or(f64::NAN, |([hits, others], [all_hits, all_others])| {
                (all_hits - (all_hits + all_others - wanted) * hits / (hits + others)).max(0.0)
                    / wanted
            })
    };
    tenths().map(share).collect()
}

impl Curves {
    /// `None` if the oracle scores none of the cases.
    pub(super) fn new(
        cases: &[Case],
        answers: &[Option<Answer>],
        bootstrap: Bootstrap,
    ) -> Option<Self> {
        let score = |case: &Case| answers[case.candidate]?.score;
        let candidates = Some(cases.iter().filter_map(score).count()).filter(|it| *it > 0)?;
        let riskiest = Ladder::new(cases, |it| Some((score(it)?, it.is_vulnerable)));
        let safest = Ladder::new(cases, |it| Some((-score(it)?, it.is_vulnerable)));
        let surest = Ladder::new(cases, |case| {
            let (score, is_flagged) = (score(case)?, decision(answers[case.candidate])?);
            let confidence = if is_flagged { score } else { 1.0 - score };
            // Else 0.7 and 1 - 0.3 might differ.
            Some((
                (confidence * 1e12).round() / 1e12,
                is_flagged != case.is_vulnerable,
            ))
        });
        let [vulnerable, safe] = totals(&riskiest.sums());
        let shares = surest
            .figures(bootstrap, hits_by_tenth)
            .into_iter()
            .zip(safest.figures(bootstrap, hits_by_tenth));
        let at = |(coverage, (wrong, missed))| AtCoverage {
            coverage,
            figures: Figures::new(["error_rate", "vulnerable_among_safest"], [wrong, missed]),
        };
        Some(Self {
            candidates,
            figures: Figures::new(
                ["roc_auc", "average_precision"],
                riskiest.figures(bootstrap, areas),
            ),
            roc: riskiest.curve(|[hits, others]| [others / safe, hits / vulnerable]),
            precision_recall: riskiest
                .curve(|[hits, others]| [hits / vulnerable, hits / (hits + others)]),
            error_by_coverage: surest.curve(|[wrong, right]| {
                [
                    (wrong + right) / cases.len() as f64,
                    wrong / (wrong + right),
                ]
            }),
            at_coverage: tenths().zip(shares).map(at).collect(),
            reliability: Reliability::new(cases, score, bootstrap),
        })
    }
}
