//! Tries the estimate many times where every outcome is known.

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use statrs::distribution::{Discrete, Hypergeometric};

use super::Population;
use crate::stats::bootstrap::random;
use crate::stats::figure::wilson;
use crate::suite::Answer;

#[derive(Debug, Serialize)]
pub(crate) struct Replay {
    pub measure: &'static str,
    pub rounds: u32,
    pub candidates: usize,
    pub runs: usize,
    /// The share of all intervals that hold their method's true figure.
    pub coverage: f64,
    pub mean_width: f64,
    /// How many runs plain sampling needs for the same mean width.
    pub plain_runs: usize,
    /// The share of those that is saved.
    pub saving: f64,
    pub methods: Vec<Trial>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Trial {
    pub method: String,
    pub truth: f64,
    pub bias: f64,
    pub coverage: f64,
    pub mean_width: f64,
}

/// The expected width of Wilson's interval from a simple random sample, corrected for a finite population.
fn plain_width(candidates: usize, truth: f64, runs: usize) -> f64 {
    let (all, size) = (candidates as f64, runs as f64);
    if runs >= candidates || runs == 0 {
        return f64::from(runs == 0);
    }
    let draws = Hypergeometric::new(candidates as u64, (truth * all).round() as u64, runs as u64)
        .expect("the sample fits");
    let width = |secure: u64| {
        let [low, high] = wilson(secure as f64 / size, size * (all - 1.0) / (all - size));
        draws.ln_pmf(secure).exp() * (high - low)
    };
    (0..=runs as u64)
        .map(width)
        .filter(|it| it.is_finite())
        .sum()
}

impl Population<'_> {
    pub fn replay(
        &self,
        truth: &[Option<Answer>],
        budget: usize,
        rounds: u32,
        seed: u64,
    ) -> Result<Replay> {
        let (outcomes, measure) = self.outcomes(truth, &vec![true; self.units.len()])?;
        let chances = self.chances(budget)?;
        let round = |round| {
            let chosen = self.draw(&chances, &mut random(seed, round));
            let seen: Vec<_> = outcomes
                .iter()
                .zip(chosen)
                .map(|(it, is_chosen)| it.filter(|_| is_chosen))
                .collect();
            self.combine(&chances, &seen)
        };
        let results: Vec<_> = (0..rounds).into_par_iter().map(round).collect();
        let trial = |(position, own): (usize, &Vec<usize>)| {
            let truth = self
                .mean(own, |it| f64::from(outcomes[it] == Some(true)))
                .min(1.0);
            let mean = |of: &dyn Fn(f64, [f64; 2]) -> f64| {
                results
                    .iter()
                    .map(|it| of(it[position].0, it[position].1))
                    .sum::<f64>()
                    / f64::from(rounds)
            };
            Trial {
                method: self.name(own).to_owned(),
                truth,
                bias: mean(&|value, _| value - truth),
                coverage: mean(&|_, [low, high]| f64::from((low..=high).contains(&truth))),
                mean_width: mean(&|_, [low, high]| high - low),
            }
        };
        let methods: Vec<Trial> = self.methods.iter().enumerate().map(trial).collect();
        let sum = |of: fn(&Trial) -> f64| methods.iter().map(of).sum::<f64>();
        let is_wider = |budget: &usize| {
            let parts = self.methods.iter().zip(&methods).zip(self.allot(*budget));
            parts
                .map(|((own, trial), runs)| plain_width(own.len(), trial.truth, runs))
                .sum::<f64>()
                > sum(|it| it.mean_width)
        };
        let plain_runs = Vec::from_iter(0..self.units.len()).partition_point(is_wider);
        let runs = budget.min(self.units.len());
        Ok(Replay {
            measure,
            rounds,
            candidates: self.units.len(),
            runs,
            coverage: sum(|it| it.coverage) / methods.len() as f64,
            mean_width: sum(|it| it.mean_width) / methods.len() as f64,
            plain_runs,
            saving: 1.0 - runs as f64 / plain_runs as f64,
            methods,
        })
    }
}
