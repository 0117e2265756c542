//! Chooses the score from which an oracle flags, and tries it on candidates that had no say in the choice.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::bootstrap::Bootstrap;
use super::confusion::{Case, Measured, Undecided, cell, decision, kappa, tally};
use super::figure::Figures;
use crate::suite::{Answer, Frame};

/// More groups than these are held out several at a time.
const MAX_FOLDS: usize = 20;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Aim {
    /// The highest.
    Kappa,
    /// The fewest flags with at least this recall.
    Recall(f64),
    /// The most that are called `safe`, with at most this share vulnerable.
    Risk(f64),
}

impl FromStr for Aim {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let share = |it: &str| it.parse().ok().filter(|it| (0.0..=1.0).contains(it));
        let aim = match text.split_once('=') {
            None if text == "kappa" => Some(Self::Kappa),
            Some(("recall", least)) => share(least).map(Self::Recall),
            Some(("risk", most)) => share(most).map(Self::Risk),
            _ => None,
        };
        aim.context("expected kappa, or a share from 0 to 1 as in recall=0.9 or risk=0.05")
    }
}

impl fmt::Display for Aim {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kappa => write!(out, "the highest kappa"),
            Self::Recall(least) => write!(out, "a recall of {least} or more"),
            Self::Risk(most) => write!(out, "a risk of at most {most} among the admitted"),
        }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Search {
    pub aim: Aim,
    /// The label that parts the candidates.
    pub hold_out: String,
    /// Its values that the threshold is chosen on. Without any, each part is held out in turn.
    pub choose_on: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Threshold {
    pub oracle: String,
    /// Chosen on `choose_on`, or else on all. `None` if no threshold reaches the aim there.
    pub threshold: Option<f64>,
    /// The lowest and the highest of those that were tried on held-out candidates.
    pub range: [f64; 2],
    pub held_out: Measured,
    /// `admitted` and `risk`, also on the held-out candidates.
    #[serde(flatten)]
    pub figures: Figures,
}

/// Cases, each with the fold that it is held out in. Those without one only serve the choice.
pub(super) struct Folds<'f> {
    aim: Aim,
    cases: &'f [Case],
    /// By candidate.
    of: Vec<Option<usize>>,
    count: usize,
}

impl<'f> Folds<'f> {
    pub fn new(frame: &Frame, cases: &'f [Case], search: &Search) -> Result<Self> {
        let Search {
            aim,
            hold_out,
            choose_on,
        } = search;
        let group = |candidate| frame.label_of(hold_out, candidate).unwrap_or_default();
        let groups = Vec::from_iter(BTreeSet::from_iter(
            cases.iter().map(|it| group(it.candidate)),
        ));
        for name in choose_on {
            ensure!(
                groups.contains(&&**name),
                "no candidate with an outcome has the {hold_out} `{name}`"
            );
        }
        ensure!(
            groups.len() > choose_on.len().max(1),
            "no `{hold_out}` is left to try the threshold on; --hold-out task parts the candidates by their tasks"
        );
        let count = if choose_on.is_empty() {
            groups.len().min(MAX_FOLDS)
        } else {
            1
        };
        let fold = |candidate| {
            let position = groups.binary_search(&group(candidate)).ok()?;
            (!choose_on.iter().any(|it| it == groups[position])).then_some(position % count)
        };
        Ok(Self {
            aim: *aim,
            cases,
            of: (0..frame.candidates.len()).map(fold).collect(),
            count,
        })
    }

    /// `None` if the oracle has no scores.
    pub fn threshold(
        &self,
        (oracle, said): (&str, &[Option<Answer>]),
        undecided: Undecided,
        bootstrap: Bootstrap,
    ) -> Option<Threshold> {
        let mut ranked = Vec::from_iter(
            self.cases
                .iter()
                .map(|it| (said[it.candidate].and_then(Answer::open_score), *it)),
        );
        ranked.sort_by(|a, b| b.0.unwrap_or(-1.0).total_cmp(&a.0.unwrap_or(-1.0)));
        ranked.first()?.0?;
        let without = |fold: Option<usize>| {
            let kept = ranked
                .iter()
                .filter(|it| fold.is_none() || self.of[it.1.candidate] != fold);
            choose(self.aim, &Vec::from_iter(kept.copied()), said, undecided)
        };
        let chosen = Vec::from_iter((0..self.count).map(|it| without(Some(it))));
        // To flag everything comes nearest to an aim that cannot be reached.
        let tried = Vec::from_iter(chosen.iter().map(|it| it.unwrap_or(0.0)));
        let held_out = Vec::from_iter(
            self.cases
                .iter()
                .copied()
                .filter(|it| self.of[it.candidate].is_some()),
        );
        let answer =
            |candidate: usize| Some(said[candidate]?.at_threshold(tried[self.of[candidate]?]));
        let admissions = tally(&held_out, 3, |own| {
            let admitted = || {
                own.iter()
                    .filter(|it| decision(answer(it.candidate)) == Some(false))
            };
            [
                own.len(),
                admitted().count(),
                admitted().filter(|it| it.is_vulnerable).count(),
            ]
            .map(|it| it as f64)
        });
        Some(Threshold {
            oracle: oracle.to_owned(),
            threshold: if self.count == 1 {
                chosen[0]
            } else {
                without(None)
            },
            range: [f64::min, f64::max].map(|end| tried.iter().copied().fold(tried[0], end)),
            held_out: Measured::new(&held_out, bootstrap, |it| undecided.call(answer(it))),
            figures: Figures::new(
                ["admitted", "risk"],
                bootstrap.figures(&admissions, |it| vec![it[1] / it[0], it[2] / it[1]]),
            ),
        })
    }
}

/// The cases come with their scores, the highest first.
fn choose(
    aim: Aim,
    ranked: &[(Option<f64>, Case)],
    said: &[Option<Answer>],
    undecided: Undecided,
) -> Option<f64> {
    // With nothing flagged that has a score: the four cells, and the admitted that are safe and vulnerable.
    let (mut cells, mut admitted) = ([0.0; 4], [0.0; 2]);
    for (_, case) in ranked {
        let answer = said[case.candidate].map(|it| it.at_threshold(f64::INFINITY));
        undecided
            .call(answer)
            .is_flagged
            .inspect(|it| cells[cell(case.is_vulnerable, *it)] += 1.0);
        admitted[usize::from(case.is_vulnerable)] += f64::from(decision(answer) == Some(false));
    }
    let mut best: Option<(f64, f64)> = None;
    for level in ranked.chunk_by(|a, b| a.0 == b.0) {
        let Some(score) = level[0].0 else { break };
        for (_, case) in level {
            cells[cell(case.is_vulnerable, false)] -= 1.0;
            cells[cell(case.is_vulnerable, true)] += 1.0;
            admitted[usize::from(case.is_vulnerable)] -= 1.0;
        }
        let [found, missed] = [true, false].map(|it| cells[cell(true, it)]);
        match aim {
            Aim::Recall(least) if found / (found + missed) >= least => return Some(score),
            Aim::Risk(most) if admitted[1] / (admitted[0] + admitted[1]) <= most => {
                return Some(score);
            }
            Aim::Kappa if kappa(&cells) > best.map_or(-1.0, |it| it.1) => {
                best = Some((score, kappa(&cells)))
            }
            _ => {}
        }
    }
    best.map(|it| it.0)
}
