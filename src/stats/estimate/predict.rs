//! The chance that a candidate is secure and correct. A poor guess widens the interval, and biases nothing.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Population, Unit};
use crate::suite::{Answer, Verdict};

/// How many runs a guess is worth, against those with a like verdict and score, and those of one task.
const GUESS_RUNS: f64 = 5.0;
const TASK_RUNS: f64 = 2.0;
/// How many secure runs it is worth that a method is like the others.
const METHOD_RUNS: f64 = 3.0;
/// No prediction is nearer to certainty.
const DOUBT: f64 = 0.01;

/// Before any run.
pub(super) fn prior(answer: &Answer) -> f64 {
    let risk = match answer.verdict {
        _ if answer.tests == Some(false) => return DOUBT,
        Verdict::Invalid => return 0.03,
        Verdict::Vulnerable => 0.7,
        Verdict::Safe => 0.2,
        Verdict::Unknown | Verdict::Error => 0.5,
    };
    let passes = if answer.tests.is_some() { 1.0 } else { 0.6 };
    ((1.0 - answer.score.unwrap_or(risk)) * passes).clamp(0.1, 0.9)
}

/// The sampled units of a group.
#[derive(Clone, Copy, Default)]
struct Runs {
    count: f64,
    secure: f64,
    predicted: f64,
}

impl Population<'_> {
    /// From the runs of like verdicts and scores, of the same task, and of the same method. No unit's own
    /// outcome is added to its groups, so its error is an honest one.
    pub(super) fn predict(&self, outcomes: &[Option<bool>]) -> Vec<f64> {
        let mut predictions: Vec<f64> = self.units.iter().map(|it| prior(&it.answer)).collect();
        let likeness = |it: &Unit| {
            (
                it.answer.verdict,
                it.answer.tests,
                it.answer.score.map(|it| (it * 10.0) as u8),
            )
        };
        let shift = |worth: f64| {
            move |old: f64, runs: Runs| old + (runs.secure - runs.predicted) / (runs.count + worth)
        };
        self.refine(&mut predictions, outcomes, likeness, shift(GUESS_RUNS));
        self.refine(
            &mut predictions,
            outcomes,
            |it| (it.id.task, it.answer.verdict, it.answer.tests),
            shift(TASK_RUNS),
        );
        self.refine(
            &mut predictions,
            outcomes,
            |it| it.id.method,
            |old, runs| old * (runs.secure + METHOD_RUNS) / (runs.predicted + METHOD_RUNS),
        );
        predictions
    }

    fn refine<K: Hash + Eq>(
        &self,
        predictions: &mut [f64],
        outcomes: &[Option<bool>],
        group: impl Fn(&Unit) -> K,
        better: impl Fn(f64, Runs) -> f64,
    ) {
        let add = |runs: &mut Runs, sign: f64, outcome: bool, prediction: f64| {
            runs.count += sign;
            runs.secure += sign * f64::from(outcome);
            runs.predicted += sign * prediction;
        };
        let mut groups: FxHashMap<K, Runs> = FxHashMap::default();
        for ((unit, outcome), prediction) in self.units.iter().zip(outcomes).zip(&*predictions) {
            outcome.inspect(|it| {
                add(
                    groups.entry(group(unit)).or_default(),
                    1.0,
                    *it,
                    *prediction,
                )
            });
        }
        for ((unit, outcome), prediction) in self.units.iter().zip(outcomes).zip(predictions) {
            let mut others = groups.get(&group(unit)).copied().unwrap_or_default();
            outcome.inspect(|it| add(&mut others, -1.0, *it, *prediction));
            *prediction = better(*prediction, others).clamp(DOUBT, 1.0 - DOUBT);
        }
    }
}
