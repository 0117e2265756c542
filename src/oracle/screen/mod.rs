//! Decides whether pieces of code may be reused as examples.

mod loose;

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::workers::{self, guarded};
use super::{Desk, Judge, Judgement, Native, Oracle, Static, counts, harm, rejected};
use crate::finding::Finding;
use crate::rules::Threat;
use crate::source::Language;
use crate::suite::{Site, Task, Verdict, Version};

/// A piece of code, and what is known about it.
#[derive(Default)]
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
        }
    }
}

#[derive(Default)]
pub(crate) struct Screen {
    /// All must admit.
    pub oracles: Vec<(String, Static)>,
    pub cwes: Vec<u32>,
    /// The verdicts that are admitted besides `safe`.
    pub tolerated: Vec<Verdict>,
    pub max_score: Option<f64>,
    pub tasks: HashMap<String, Task>,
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

impl Static {
    fn as_oracle(&self) -> &dyn Oracle {
        match self {
            Self::Native(it) => it,
            Self::Calibrated(it) => it,
            Self::External(it) => it,
        }
    }
}

impl Screen {
    /// An example is reused without the code around it, so that code earns no trust.
    pub fn threats() -> Vec<Threat> {
        [&Native::THREATS[..], &[Threat::Unseen]].concat()
    }

    pub fn one(&self, exemplar: &Exemplar) -> Screening {
        workers::one(|| self.alone(exemplar)).unwrap_or_else(|it| Screening::failed(&it))
    }

    /// Answers each record as soon as those before it are answered. `open` gets the code out of a record.
    pub fn stream<R: Send>(
        &self,
        records: impl Iterator<Item = Result<R>>,
        open: impl Fn(&R) -> Result<Exemplar> + Sync,
        jobs: usize,
        mut deliver: impl FnMut(R, Screening) -> Result<()> + Send,
    ) -> Result<()> {
        let work = |jobs: &mut dyn Iterator<Item = workers::Job<R, (R, Screening)>>| {
            let mut jobs = jobs
                .map(|(record, reply)| (open(&record), record, reply))
                .peekable();
            while let Some((first, ..)) = jobs.peek() {
                // A task stays open while its records follow each other.
                let task = first.as_ref().ok().and_then(|it| it.task.clone());
                let site = task.as_ref().map(|it| self.site(it));
                let mut judges = Vec::new();
                while let Some((exemplar, record, reply)) = jobs.next_if(|it| {
                    it.0.as_ref().ok().and_then(|it| it.task.as_ref()) == task.as_ref()
                }) {
                    let screened = guarded(|| match (exemplar, &site) {
                        (Err(cause), _) => Screening::failed(&cause),
                        (_, Some(Err(cause))) => Screening::failed(cause),
                        (Ok(exemplar), Some(Ok(site))) => {
                            self.in_task(exemplar.code, site, &mut judges)
                        }
                        (Ok(exemplar), None) => self.alone(&exemplar),
                    });
                    let screening = screened
                        .inspect_err(|_| judges.clear())
                        .unwrap_or_else(|it| Screening::failed(&it));
                    // Nobody waits for it if the output has failed.
                    let _ = reply.send((record, screening));
                }
            }
        };
        workers::stream(records, jobs, work, |(record, screening)| {
            deliver(record, screening)
        })
    }

    fn site(&self, id: &str) -> Result<Site<'_>> {
        let task = self
            .tasks
            .get(id)
            .ok_or_else(|| anyhow::anyhow!("the suite has no task `{id}`"))?;
        guarded(|| Site::open(task)).flatten()
    }

    fn in_task<'s>(
        &'s self,
        code: String,
        site: &'s Site,
        judges: &mut Vec<Judge<'s>>,
    ) -> Screening {
        if judges.is_empty() {
            let desk = Desk::default();
            judges.extend(
                self.oracles
                    .iter()
                    .map(|it| it.1.as_oracle().judge(site, &desk)),
            );
        }
        let change = site.apply(&Version::block(code));
        self.decide(
            judges
                .iter_mut()
                .map(|judge| match &change {
                    Ok(change) => judge(change),
                    Err(rejection) => rejected(rejection),
                })
                .map(|it| vec![it]),
        )
    }

    fn alone(&self, exemplar: &Exemplar) -> Screening {
        self.decide(
            self.oracles
                .iter()
                .map(|it| loose::judge(&it.1, exemplar, &self.cwes)),
        )
    }

    /// Each oracle has a judgement for each part of the code.
    fn decide(&self, answers: impl Iterator<Item = Vec<Judgement>>) -> Screening {
        let (mut gravest, mut score, mut reasons, mut findings) =
            (Verdict::Safe, None::<f64>, Vec::new(), Vec::new());
        for ((oracle, _), parts) in self.oracles.iter().zip(answers) {
            for Judgement {
                verdict,
                score: own,
                reason,
                findings: found,
                ..
            } in parts
            {
                let found: Vec<Finding> = found.into_iter().filter(counts).collect();
                if verdict != Verdict::Safe && !self.tolerated.contains(&verdict) {
                    let described = found.iter().map(|it| {
                        format!(
                            "CWE-{} at line {}: {}",
                            it.cwe,
                            harm(it).location.line,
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
        }
    }
}
