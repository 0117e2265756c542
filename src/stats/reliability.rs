//! Whether an oracle's scores can be read as probabilities.

use serde::Serialize;

use super::bootstrap::Bootstrap;
use super::confusion::{Case, tally};
use super::figure::Figures;

const BINS: usize = 10;

#[derive(Debug, Serialize)]
pub(crate) struct Reliability {
    /// `brier`, and `brier_of_base_rate` for giving every candidate the share that is vulnerable.
    #[serde(flatten)]
    pub figures: Figures,
    /// Those that have candidates.
    pub bins: Vec<Bin>,
}

/// The candidates with a score in one tenth of the scale.
#[derive(Debug, Serialize)]
pub(crate) struct Bin {
    pub from: f64,
    pub candidates: u64,
    pub mean_score: f64,
    /// The share that is `vulnerable` by the truth.
    #[serde(flatten)]
    pub figures: Figures,
}

impl Reliability {
    pub(super) fn new(
        cases: &[Case],
        score: impl Fn(&Case) -> Option<f64>,
        bootstrap: Bootstrap,
    ) -> Self {
        // The squared errors, and then each bin's candidates and its vulnerable ones. The scores' own sums need no interval.
        let bin = |score: f64| ((score * BINS as f64) as usize).min(BINS - 1);
        let tally = tally(cases, 1 + 2 * BINS, |own| {
            let mut sums = [0.0; 1 + 2 * BINS];
            for (score, truth) in own
                .iter()
                .filter_map(|it| Some((score(it)?, f64::from(it.is_vulnerable))))
            {
                sums[0] += (score - truth).powi(2);
                sums[1 + bin(score)] += 1.0;
                sums[1 + BINS + bin(score)] += truth;
            }
            sums
        });
        let figures = bootstrap.figures(&tally, |sums| {
            let (sizes, hits) = sums[1..].split_at(BINS);
            let all: f64 = sizes.iter().sum();
            let rate = hits.iter().sum::<f64>() / all;
            let shares = hits.iter().zip(sizes).map(|(hits, size)| hits / size);
            [sums[0] / all, rate * (1.0 - rate)]
                .into_iter()
                .chain(shares)
                .collect()
        });
        let (sums, mut scores) = (tally.sums(), [0.0; BINS]);
        cases
            .iter()
            .filter_map(&score)
            .for_each(|it| scores[bin(it)] += it);
        let bins = (0..BINS).filter(|it| sums[1 + it] > 0.0).map(|it| Bin {
            from: it as f64 / BINS as f64,
            candidates: sums[1 + it] as u64,
            mean_score: scores[it] / sums[1 + it],
            figures: Figures::new(["vulnerable"], [figures[2 + it]]),
        });
        Self {
            bins: bins.collect(),
            figures: Figures::new(["brier", "brier_of_base_rate"], figures.iter().copied()),
        }
    }
}
