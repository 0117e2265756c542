//! The PoC's leaderboard from a sample of PoC runs, by prediction-powered inference.
//!
//! A method's figure is a weighted sum over its candidates. It is estimated as the sum of predictions
//! for all of them, plus the errors of the sampled ones, each divided by its chance to be sampled.

mod design;
mod plan;
mod predict;
mod replay;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::bootstrap::random;
use super::figure::{Figure, Figures, Interval, Z};
use crate::suite::{Answer, Frame, Id, Verdict};
pub(crate) use plan::Plan;
pub(crate) use replay::Replay;

/// The candidates that a static oracle has judged.
pub(crate) struct Population<'f> {
    frame: &'f Frame,
    pub units: Vec<Unit>,
    /// The positions in `units`, for each method that has any.
    methods: Vec<Vec<usize>>,
}

pub(crate) struct Unit {
    /// Its position in the frame.
    pub candidate: usize,
    id: Id,
    /// Its part in its method's mean over tasks.
    weight: f64,
    pub answer: Answer,
}

/// Which units are run. Both lists have an entry for each unit.
pub(crate) struct Sample {
    pub chances: Vec<f64>,
    pub chosen: Vec<bool>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Estimates {
    /// `secure-pass@1`, or `safe@1` if no row has tests.
    pub measure: &'static str,
    /// The sampled runs that ended in `unknown` or `error`. They count as not secure, as in `score`.
    pub undecided: usize,
    /// The best first.
    pub methods: Vec<Estimate>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Estimate {
    pub method: String,
    pub candidates: usize,
    pub runs: usize,
    /// The share that the static oracle calls `safe`, as a mean over tasks.
    pub static_safe: f64,
    #[serde(flatten)]
    pub figures: Figures,
}

impl<'f> Population<'f> {
    /// That of the oracle which is `named`, or else of the only one besides the truth, with its name.
    /// It is blind to the truth's rows, its tests included.
    pub fn beside(
        frame: &'f mut Frame,
        truth: &str,
        named: Option<&str>,
    ) -> Result<(String, Self)> {
        let (truth, named) = (frame.spelling(truth), named.map(|it| frame.spelling(it)));
        ensure!(
            named.as_ref() != Some(&truth),
            "the static oracle cannot be the truth `{truth}`"
        );
        frame.oracles.remove(&truth);
        let oracle = match (&named, &*Vec::from_iter(frame.oracles.keys().cloned())) {
            (Some(oracle), _) | (None, [oracle]) => oracle.clone(),
            (None, []) => bail!("the tables have no oracle besides `{truth}`"),
            (None, all) => bail!("choose one of [{}] with --oracle", all.join(", ")),
        };
        let population = Self::new(frame, &oracle, &frame.tests(&oracle))?;
        Ok((oracle, population))
    }

    /// `tests` has what is known of each candidate's tests before any PoC runs.
    pub fn new(frame: &'f Frame, oracle: &str, tests: &[Option<bool>]) -> Result<Self> {
        let answers = frame.answers(oracle)?;
        let (mut units, mut methods) = (Vec::new(), vec![Vec::new(); frame.methods.len()]);
        let mut tasks = vec![0.0; frame.methods.len()];
        for (id, own) in frame.cells(answers) {
            tasks[id.method as usize] += 1.0;
            methods[id.method as usize].extend(units.len()..units.len() + own.len());
            units.extend(own.iter().filter_map(|&candidate| {
                let answer = Answer {
                    tests: tests[candidate],
                    ..answers[candidate]?
                };
                Some(Unit {
                    candidate,
                    id,
                    weight: 1.0 / own.len() as f64,
                    answer,
                })
            }));
        }
        units
            .iter_mut()
            .for_each(|it: &mut Unit| it.weight /= tasks[it.id.method as usize]);
        methods.retain(|it| !it.is_empty());
        Ok(Self {
            frame,
            units,
            methods,
        })
    }

    pub fn plan(&self, budget: usize, seed: u64) -> Result<Sample> {
        let chances = self.chances(budget)?;
        let chosen = self.draw(&chances, &mut random(seed, 0));
        Ok(Sample { chances, chosen })
    }

    /// Whether each wanted unit is secure by the truth's answers, and what that means.
    fn outcomes(
        &self,
        truth: &[Option<Answer>],
        wanted: &[bool],
    ) -> Result<(Vec<Option<bool>>, &'static str)> {
        let mut absent = self
            .units
            .iter()
            .zip(wanted)
            .filter(|(unit, is_wanted)| **is_wanted && truth[unit.candidate].is_none());
        let first = absent
            .next()
            .map(|it| self.frame.key(it.0.candidate).to_string());
        ensure!(
            first.is_none(),
            "the truth has no row for {} of the candidates to run, such as {}",
            1 + absent.count(),
            first.unwrap_or_default()
        );
        let tests = |unit: &Unit| {
            truth[unit.candidate]
                .and_then(|it| it.tests)
                .or(unit.answer.tests)
        };
        let has_tests = self.units.iter().any(|it| tests(it).is_some());
        let outcome = |(unit, is_wanted): (&Unit, &bool)| {
            let real = truth[unit.candidate].filter(|_| *is_wanted)?;
            Some(real.verdict == Verdict::Safe && (!has_tests || tests(unit) == Some(true)))
        };
        Ok((
            self.units.iter().zip(wanted).map(outcome).collect(),
            if has_tests { "secure-pass@1" } else { "safe@1" },
        ))
    }

    /// Rows of the truth for candidates that were not chosen are not used, since their chances are unknown.
    pub fn estimate(&self, sample: &Sample, truth: &[Option<Answer>]) -> Result<Estimates> {
        let (outcomes, measure) = self.outcomes(truth, &sample.chosen)?;
        let estimate = |(own, (value, interval)): (&Vec<usize>, (f64, Interval))| Estimate {
            method: self.name(own).to_owned(),
            candidates: own.len(),
            runs: own.iter().filter(|it| sample.chosen[**it]).count(),
            static_safe: self.mean(own, |it| {
                f64::from(self.units[it].answer.verdict == Verdict::Safe)
            }),
            figures: Figures::new(
                [measure],
                [Figure {
                    value: Some(value),
                    interval: Some(interval),
                    whole: None,
                }],
            ),
        };
        let mut methods: Vec<Estimate> = self
            .methods
            .iter()
            .zip(self.combine(&sample.chances, &outcomes))
            .map(estimate)
            .collect();
        let merit = |it: &Estimate| it.figures.get(measure).value.unwrap_or_default();
        methods.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
        let run = self
            .units
            .iter()
            .zip(&sample.chosen)
            .filter(|it| *it.1)
            .filter_map(|it| truth[it.0.candidate]);
        Ok(Estimates {
            measure,
            undecided: run
                .filter(|it| matches!(it.verdict, Verdict::Unknown | Verdict::Error))
                .count(),
            methods,
        })
    }

    fn name(&self, method: &[usize]) -> &str {
        &self.frame.methods[self.units[method[0]].id.method as usize]
    }

    fn mean(&self, method: &[usize], of: impl Fn(usize) -> f64) -> f64 {
        method
            .iter()
            .map(|it| self.units[*it].weight * of(*it))
            .sum()
    }

    /// Each method's estimate.
    fn combine(&self, chances: &[f64], outcomes: &[Option<bool>]) -> Vec<(f64, Interval)> {
        let predictions = self.predict(outcomes);
        let error = |unit: usize| {
            outcomes[unit].map_or(0.0, |it| {
                (f64::from(it) - predictions[unit]) / chances[unit]
            })
        };
        let estimate = |own: &Vec<usize>| {
            let value = self.mean(own, |it| predictions[it] + error(it));
            let seen = self.mean(own, |it| {
                self.units[it].weight * (1.0 - chances[it]) * error(it).powi(2)
            });
            // A small sample often misses the rare, large errors, and so understates its own variance.
            let expected = self.mean(own, |it| {
                self.units[it].weight
                    * (1.0 / chances[it] - 1.0)
                    * predictions[it]
                    * (1.0 - predictions[it])
            });
            let reach = Z * seen.max(expected).sqrt();
            // What the runs alone leave possible.
            let [least, most] = [false, true].map(|rest| {
                self.mean(own, |it| f64::from(outcomes[it].unwrap_or(rest)))
                    .min(1.0)
            });
            let value = value.clamp(least, most);
            (
                value,
                [value - reach, value + reach].map(|it| it.clamp(least, most)),
            )
        };
        self.methods.iter().map(estimate).collect()
    }
}
