//! Compares each oracle with the one that is taken as the truth.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::bootstrap::Bootstrap;
use super::confusion::{Call, Case, Measured, Undecided, decision};
use super::curves::Curves;
use super::leads::{self, Lead};
use super::pairs::{self, Fleiss, Pair, Rater};
use super::ranking::Ranking;
use super::threshold::{Folds, Search, Threshold};
use crate::suite::{Answer, Frame, Verdict};

/// The group of the candidates that have no value to be grouped by.
const UNLABELLED: &str = "(none)";

#[derive(Debug, Serialize)]
pub(crate) struct Question {
    pub truth: String,
    pub undecided: Undecided,
    /// The frame holds only the candidates that pass their tests.
    pub only_correct: bool,
    /// `task`, `method`, or labels of the frame.
    pub by: Vec<String>,
    /// The members of the ensembles. If there are none, all oracles but the truth are.
    pub ensemble: Vec<String>,
    /// Whether the candidates count too whose outcomes an oracle was given.
    pub include_known: bool,
    /// The thresholds that were applied to the frame, by oracle.
    pub applied_thresholds: BTreeMap<String, f64>,
    /// What a threshold is to be chosen for.
    pub search: Option<Search>,
    #[serde(flatten)]
    pub bootstrap: Bootstrap,
}

#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    #[serde(flatten)]
    pub question: Question,
    /// The candidates with a row of the truth whose outcomes an oracle was given.
    pub known_outcomes: usize,
    /// Every other oracle, in order of name.
    pub oracles: Vec<Agreement>,
    pub ensembles: Vec<Ensemble>,
    pub pairs: Vec<Pair>,
    pub differences: Vec<Lead>,
    pub thresholds: Vec<Threshold>,
    pub fleiss: Fleiss,
    pub breakdown: Vec<Group>,
}

/// One oracle against the truth.
#[derive(Debug, Serialize)]
pub(crate) struct Agreement {
    pub oracle: String,
    /// The number of candidates by the truth's verdict, then by the oracle's.
    pub cross_tabulation: BTreeMap<Verdict, BTreeMap<Verdict, u64>>,
    /// The candidates that the oracle has no row for, by the truth's verdict.
    pub missing: BTreeMap<Verdict, u64>,
    /// The number of the oracle's rows that the truth has no row for. No figure counts them.
    pub without_truth: usize,
    pub figures: Measured,
    pub always_safe: Measured,
    pub always_vulnerable: Measured,
    pub ranking: Ranking,
    /// `None` if no row has tests.
    pub secure_pass_ranking: Option<Ranking>,
    pub scores: Option<Curves>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Ensemble {
    pub rule: &'static str,
    pub figures: Measured,
}

#[derive(Debug, Serialize)]
pub(crate) struct Group {
    pub by: String,
    pub group: String,
    pub oracle: String,
    pub figures: Measured,
}

type Answers<'f> = &'f [Option<Answer>];

/// What all parts of a comparison work from.
struct Basis<'b> {
    frame: &'b Frame,
    question: &'b Question,
    real: Answers<'b>,
    others: Vec<(&'b str, Answers<'b>)>,
    /// For each candidate, whether an oracle was given its outcome.
    is_known: Vec<bool>,
    cases: Vec<Case>,
    tests: Vec<Option<bool>>,
}

impl Comparison {
    pub fn new(frame: &Frame, mut question: Question) -> Result<Self> {
        let truth = &question.truth;
        frame.answers(truth)?;
        ensure!(
            frame.oracles.len() > 1,
            "the tables have no oracle besides `{truth}`"
        );
        if question.ensemble.is_empty() {
            question.ensemble = frame
                .oracles
                .keys()
                .filter(|it| *it != truth)
                .cloned()
                .collect();
        }
        let (basis, bootstrap) = (Basis::new(frame, &question)?, question.bootstrap);
        let everyone = [(&**truth, basis.real)]
            .into_iter()
            .chain(basis.others.iter().copied());
        let flags = |answers| {
            basis
                .cases
                .iter()
                .map(|it| basis.call(answers, it.candidate).is_flagged)
                .collect()
        };
        let raters: Vec<Rater> = everyone
            .map(|(name, answers)| (name, flags(answers)))
            .collect();
        let mut thresholds = Vec::new();
        if let Some(search) = &question.search {
            let folds = Folds::new(frame, &basis.cases, search)?;
            thresholds.extend(
                basis
                    .others
                    .iter()
                    .filter_map(|it| folds.threshold(*it, question.undecided, bootstrap)),
            );
            ensure!(
                !thresholds.is_empty(),
                "no oracle has scores to choose a threshold for"
            );
        }
        let known = basis.is_known.iter().zip(basis.real);
        Ok(Self {
            known_outcomes: known.filter(|it| *it.0 && it.1.is_some()).count(),
            differences: leads::all(&basis.cases, &basis.others, question.undecided, bootstrap),
            thresholds,
            oracles: basis
                .others
                .iter()
                .map(|(name, said)| basis.agreement(name, said))
                .collect(),
            ensembles: basis.ensembles()?,
            pairs: pairs::all(&basis.cases, &raters, bootstrap),
            fleiss: Fleiss::new(&basis.cases, &raters, bootstrap),
            breakdown: question
                .by
                .iter()
                .flat_map(|by| basis.breakdown(by))
                .collect(),
            question,
        })
    }
}

impl Agreement {
    pub fn rankings(&self) -> impl DoubleEndedIterator<Item = &Ranking> {
        [&self.ranking].into_iter().chain(&self.secure_pass_ranking)
    }
}

impl<'b> Basis<'b> {
    fn new(frame: &'b Frame, question: &'b Question) -> Result<Self> {
        let real = frame.answers(&question.truth)?;
        let others = frame.oracles.iter().filter(|it| *it.0 != question.truth);
        let others = Vec::from_iter(others.map(|(name, answers)| (&**name, &**answers)));
        let is_known = Vec::from_iter((0..real.len()).map(|candidate| {
            others
                .iter()
                .any(|it| it.1[candidate].is_some_and(|it| it.is_known == Some(true)))
        }));
        let cases = frame.candidates.iter().enumerate();
        let cases = cases.filter(|it| question.include_known || !is_known[it.0]);
        let cases = cases.filter_map(|(candidate, id)| {
            Some(Case {
                candidate,
                task: id.task,
                is_vulnerable: decision(real[candidate])?,
            })
        });
        Ok(Self {
            frame,
            question,
            real,
            others,
            cases: cases.collect(),
            is_known,
            tests: frame.tests(&question.truth),
        })
    }

    fn call(&self, said: Answers, candidate: usize) -> Call {
        self.question.undecided.call(said[candidate])
    }

    fn agreement(&self, oracle: &str, said: Answers) -> Agreement {
        let Question {
            undecided,
            bootstrap,
            ..
        } = *self.question;
        let zeros = BTreeMap::from(Verdict::ALL.map(|verdict| (verdict, 0)));
        let mut cross_tabulation = BTreeMap::from(Verdict::ALL.map(|truth| (truth, zeros.clone())));
        let (mut missing, mut without_truth) = (zeros, 0);
        for (pair, is_known) in self.real.iter().zip(said).zip(&self.is_known) {
            match pair {
                (Some(_), _) if *is_known && !self.question.include_known => {}
                (Some(real), Some(said)) => {
                    *cross_tabulation
                        .entry(real.verdict)
                        .or_default()
                        .entry(said.verdict)
                        .or_default() += 1
                }
                (Some(real), None) => *missing.entry(real.verdict).or_default() += 1,
                (None, said) => without_truth += usize::from(said.is_some()),
            }
        }
        let constant = |answer: bool| {
            Measured::new(&self.cases, bootstrap, |it| Call {
                is_decided: true,
                is_flagged: self.call(said, it).is_flagged.map(|_| answer),
            })
        };
        let ranking =
            |tests| Ranking::new(self.frame, [self.real, said], tests, undecided, bootstrap);
        Agreement {
            oracle: oracle.to_owned(),
            cross_tabulation,
            missing,
            without_truth,
            figures: Measured::new(&self.cases, bootstrap, |it| self.call(said, it)),
            always_safe: constant(false),
            always_vulnerable: constant(true),
            ranking: ranking(None),
            secure_pass_ranking: self
                .tests
                .iter()
                .any(Option::is_some)
                .then(|| ranking(Some(&self.tests))),
            scores: Curves::new(&self.cases, said, bootstrap),
        }
    }

    /// A member whose answer does not count abstains.
    fn ensembles(&self) -> Result<Vec<Ensemble>> {
        let Question {
            truth,
            ensemble,
            bootstrap,
            ..
        } = self.question;
        ensure!(
            !ensemble.contains(truth),
            "the truth `{truth}` cannot be in an ensemble"
        );
        let members: Vec<Answers> = ensemble
            .iter()
            .map(|it| self.frame.answers(it))
            .collect::<Result<_>>()?;
        let ensemble = |rule, carries: fn(usize, usize) -> bool| {
            let vote = |candidate| {
                let calls = || members.iter().map(|it| self.call(it, candidate));
                let votes = || calls().filter_map(|it| it.is_flagged);
                let (flags, all) = (votes().filter(|it| *it).count(), votes().count());
                Call {
                    is_decided: calls().any(|it| it.is_decided),
                    is_flagged: (all > 0).then(|| carries(flags, all)),
                }
            };
            Ensemble {
                rule,
                figures: Measured::new(&self.cases, *bootstrap, vote),
            }
        };
        Ok(match members.len() {
            0 | 1 => Vec::new(),
            _ => vec![
                ensemble("any", |flags, _| flags > 0),
                ensemble("all", |flags, all| flags == all),
                ensemble("majority", |flags, all| 2 * flags > all),
            ],
        })
    }

    fn breakdown(&self, by: &str) -> Vec<Group> {
        let mut groups: BTreeMap<&str, Vec<Case>> = BTreeMap::new();
        for case in &self.cases {
            let group = self
                .frame
                .label_of(by, case.candidate)
                .unwrap_or(UNLABELLED);
            groups.entry(group).or_default().push(*case);
        }
        let mut all = Vec::new();
        for (group, cases) in groups {
            all.extend(self.others.iter().map(|(oracle, said)| Group {
                by: by.to_owned(),
                group: group.to_owned(),
                oracle: (*oracle).to_owned(),
                figures: Measured::new(&cases, self.question.bootstrap, |it| self.call(said, it)),
            }));
        }
        all
    }
}
