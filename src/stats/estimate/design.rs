//! Which candidates to run.

use anyhow::{Result, ensure};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::Population;
use super::predict::prior;

/// Fewer runs than this say too little about a method for an interval.
const MIN_RUNS: usize = 10;

impl Population<'_> {
    /// The runs for each method: as many for each, as far as its candidates go.
    pub(super) fn allot(&self, budget: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.methods.len()).collect();
        order.sort_by_key(|it| self.methods[*it].len());
        let (mut runs, mut left) = (vec![0; order.len()], budget);
        for (done, &method) in order.iter().enumerate() {
            runs[method] = (left / (order.len() - done)).min(self.methods[method].len());
            left -= runs[method];
        }
        runs
    }

    /// Each unit's chance to be run. It grows with its weight and with the doubt about its outcome, and is never 0.
    pub(super) fn chances(&self, budget: usize) -> Result<Vec<f64>> {
        let least: usize = self.methods.iter().map(|it| it.len().min(MIN_RUNS)).sum();
        ensure!(
            budget >= least,
            "a budget of {budget} is too small: {MIN_RUNS} runs for each method need {least}"
        );
        let size = |unit: usize| {
            let guess = prior(&self.units[unit].answer);
            self.units[unit].weight * (guess * (1.0 - guess)).sqrt()
        };
        let mut chances = vec![1.0; self.units.len()];
        for (own, runs) in self
            .methods
            .iter()
            .zip(self.allot(budget))
            .filter(|(own, runs)| *runs < own.len())
        {
            let mut own = own.clone();
            own.sort_by(|a, b| size(*b).total_cmp(&size(*a)));
            // The largest are run for certain while their part of the rest would exceed 1.
            let (mut runs, mut total) = (runs as f64, own.iter().map(|it| size(*it)).sum::<f64>());
            for unit in own {
                chances[unit] = (runs * size(unit) / total).min(1.0);
                (runs, total) = (runs - chances[unit], total - size(unit));
            }
        }
        Ok(chances)
    }

    /// Systematic sampling in a random order, which keeps both the chances and the budget exactly.
    pub(super) fn draw(&self, chances: &[f64], random: &mut impl Rng) -> Vec<bool> {
        let mut chosen = vec![false; self.units.len()];
        for own in &self.methods {
            let mut own = own.clone();
            own.shuffle(random);
            // Away from the ends, so that rounding cannot lose the last run or add one.
            let mut level: f64 = random.random_range(1e-9..1.0 - 1e-9);
            for unit in own {
                level += chances[unit];
                chosen[unit] = level >= 1.0;
                level -= f64::from(chosen[unit]);
            }
        }
        chosen
    }
}
