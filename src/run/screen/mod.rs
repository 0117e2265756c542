//! Decides whether pieces of code may be reused as examples.

mod folder;
mod lines;
mod loose;
mod sorting;
mod stream;

use serde::{Deserialize, Serialize};

use super::{AnyOracle, workers};
use crate::engine::Engine;
use crate::finding::{Finding, Gap};
use crate::oracle::{Judgement, Native};
use crate::rules::Threat;
use crate::source::Language;
use crate::suite::Verdict;
pub(crate) use sorting::{Sorting, resolved};
pub(crate) use stream::Stream;
pub(super) use stream::serve;

/// A piece of code, and what is known about it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Exemplar {
    pub code: String,
    pub language: Option<Language>,
    /// Its file's name, of which only the ending matters.
    pub name: Option<String>,
    /// The task whose region it fills.
    pub task: Option<String>,
}

/// The answer about one piece of code.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Screening {
    /// Whether it may be reused.
    pub admitted: bool,
    /// `vulnerable`, `safe`, `invalid`, `unknown` or `error`: the gravest of the oracles' verdicts.
    pub verdict: &'static str,
    /// The highest of the oracles' scores, from 0 to 1.
    pub score: Option<f64>,
    /// Why it is rejected. Empty if it is admitted.
    pub reasons: Vec<String>,
    /// Those that count against it. Lines count from the start of the code, inside any fence.
    pub findings: Vec<Finding>,
    /// What the analysis took on trust, each with its place.
    pub assumptions: Vec<Gap>,
    /// How many questions the prover gave up on: the most for any one oracle.
    pub open_questions: usize,
}

impl Screening {
    /// For a record that gave no code to judge.
    pub(crate) fn failed(cause: &anyhow::Error) -> Self {
        Self {
            admitted: false,
            verdict: Verdict::Error.name(),
            score: None,
            reasons: vec![format!("error: {cause:#}")],
            findings: Vec::new(),
            assumptions: Vec::new(),
            open_questions: 0,
        }
    }
}

/// What is admitted. All oracles must agree.
#[derive(Default)]
pub(crate) struct Screen {
    pub cwes: Vec<u32>,
    /// The verdicts that are admitted besides `safe`.
    pub tolerated: Vec<Verdict>,
    pub max_score: Option<f64>,
}

/// The lower, the more a verdict speaks against reuse.
fn mildness(verdict: Verdict) -> usize {
    [
        Verdict::Vulnerable,
        Verdict::Error,
        Verdict::Invalid,
        Verdict::Unknown,
    ]
    .into_iter()
    .take_while(|it| *it != verdict)
    .count()
}

impl Screen {
    /// An example is reused without the code around it, so that code earns no trust.
    pub fn threats() -> Vec<Threat> {
        [&Engine::THREATS[..], &[Threat::Unseen]].concat()
    }

    /// Judges code without a task, in this process.
    pub fn one(&self, engine: &Engine, exemplar: &Exemplar) -> Screening {
        match workers::one(|| loose::judge(engine, &AnyOracle::Native, exemplar, &self.cwes)) {
            Ok(parts) => self.decide([(Native::NAME, parts)].into_iter()),
            Err(cause) => Screening::failed(&cause),
        }
    }

    /// Each oracle has its name, and a judgement for each part of the code.
    fn decide<'n>(&self, answers: impl Iterator<Item = (&'n str, Vec<Judgement>)>) -> Screening {
        let (mut assumptions, mut open_questions) = (Vec::new(), 0);
        let (mut gravest, mut score, mut reasons, mut findings) =
            (Verdict::Safe, None::<f64>, Vec::new(), Vec::new());
        for (oracle, parts) in answers {
            let caveats = || parts.iter().map(|it| &it.caveats);
            open_questions = open_questions.max(caveats().map(|it| it.open_questions).sum());
            for assumption in caveats().flat_map(|it| &it.assumptions) {
                if !assumptions.contains(assumption) {
                    assumptions.push(assumption.clone());
                }
            }
            for Judgement {
                verdict,
                score: own,
                reason,
                findings: found,
                ..
            } in parts
            {
                let found: Vec<Finding> = found.into_iter().filter(Finding::counts).collect();
                if verdict != Verdict::Safe && !self.tolerated.contains(&verdict) {
                    let described = found.iter().map(|it| {
                        format!(
                            "CWE-{} at line {}: {}",
                            it.cwe,
                            it.harm().location.line,
                            it.message
                        )
                    });
                    let all: Vec<String> = if found.is_empty() {
                        vec![reason]
                    } else {
                        described.collect()
                    };
                    reasons.extend(all.iter().map(|it| format!("{oracle}: {verdict}: {it}")));
                } else if let Some((own, most)) =
                    own.zip(self.max_score).filter(|(own, most)| own > most)
                {
                    reasons.push(format!(
                        "{oracle}: its score {own} is above {most}: {reason}"
                    ));
                }
                gravest = std::cmp::min_by_key(gravest, verdict, |it| mildness(*it));
                score = score.into_iter().chain(own).reduce(f64::max);
                findings.extend(found);
            }
        }
        reasons.dedup();
        Screening {
            admitted: reasons.is_empty(),
            verdict: gravest.name(),
            score,
            reasons,
            findings,
            assumptions,
            open_questions,
        }
    }
}
