//! A Gaussian process over one yes-or-no outcome of a task's candidates.

use super::likeness::Likeness;
use crate::stats::logistic::probability;

/// How fast the log-odds rise with the mean, on which 0 is no and 1 is yes.
const STEEPNESS: f64 = 7.0;

pub(super) struct Belief {
    pub likeness: Likeness,
    /// Above 0 for yes.
    pub leanings: Vec<f64>,
    /// For each candidate, its row of the Cholesky factor of what was observed.
    factors: Vec<Vec<f64>>,
}

impl Belief {
    pub fn new(likeness: Likeness, chances: impl Iterator<Item = f64>) -> Self {
        let leanings = Vec::from_iter(chances.map(|it| (it / (1.0 - it)).ln() / STEEPNESS));
        Self {
            likeness,
            factors: vec![Vec::new(); leanings.len()],
            leanings,
        }
    }

    /// Given what was observed.
    pub fn covariance(&self, first: usize, second: usize) -> f64 {
        let explained = self.factors[first].iter().zip(&self.factors[second]);
        self.likeness.between(first, second) - explained.map(|(a, b)| a * b).sum::<f64>()
    }

    /// `share` is that of the candidate's runs that said yes.
    pub fn observe(&mut self, seen: usize, share: f64) {
        let column = Vec::from_iter((0..self.leanings.len()).map(|it| self.covariance(it, seen)));
        let spread = (column[seen] + self.likeness.noise).sqrt();
        let surprise = (share - 0.5 - self.leanings[seen]) / spread;
        for (candidate, covariance) in column.into_iter().enumerate() {
            self.leanings[candidate] += covariance / spread * surprise;
            self.factors[candidate].push(covariance / spread);
        }
    }

    pub fn chance(&self, candidate: usize) -> f64 {
        probability(STEEPNESS * self.leanings[candidate])
    }
}
