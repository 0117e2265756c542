//! A verdict with its evidence.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::calibrated::Grounds;
use crate::engine::crossing::keep_strongest;
use crate::finding::{Finding, Gap, Location, Scan};
use crate::suite::Verdict;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Judgement {
    pub verdict: Verdict,
    /// `None` unless the verdict is `vulnerable` or `safe`.
    pub score: Option<f64>,
    pub reason: String,
    /// In the order of their harms' places.
    pub findings: Vec<Finding>,
    /// The gaps in the region.
    pub gaps: Vec<Gap>,
    /// Whether the project's tests pass, if they were run.
    pub tests: Option<bool>,
    /// How a query was applied, if one was.
    pub grounds: Option<Arc<Grounds>>,
    /// A step failed that the verdict does not rest on, so the next run tries again.
    pub is_partial: bool,
    #[serde(default)]
    pub caveats: Caveats,
}

/// What a verdict is less sure for, although no code was left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Caveats {
    /// What was taken on trust.
    pub assumptions: Vec<Gap>,
    /// How many questions the prover gave up on.
    pub open_questions: usize,
}

impl Judgement {
    /// `invalid`, `unknown` or `error`, without evidence.
    pub fn undecided(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            score: None,
            reason: reason.into(),
            findings: Vec::new(),
            gaps: Vec::new(),
            tests: None,
            grounds: None,
            is_partial: false,
            caveats: Caveats::default(),
        }
    }

    pub fn failure(cause: &anyhow::Error) -> Self {
        Self::undecided(Verdict::Error, format!("{cause:#}"))
    }

    /// Concludes from a scan that has passed the region filter.
    pub fn of(scan: Result<Scan>) -> Self {
        let scan = match scan {
            Ok(scan) => scan,
            Err(cause) => return Self::failure(&cause),
        };
        let mut judgement = Self::weigh(scan.findings, scan.gaps).despite(Caveats {
            assumptions: scan.assumptions,
            open_questions: scan.open_questions,
        });
        if !scan.passed_over.is_empty() {
            judgement.reason += &format!(" (not analysed: {})", scan.passed_over.join(", "));
        }
        judgement
    }

    /// Concludes from findings that have passed the region filter, and the gaps in the region.
    pub fn weigh(mut findings: Vec<Finding>, mut gaps: Vec<Gap>) -> Self {
        put_in_order(&mut findings);
        put_gaps_in_order(&mut gaps);

        let strongest_crossing = strongest(&findings, |finding| finding.crossing.is_some());
        let (verdict, reason) = if let Some(finding) = strongest(&findings, Finding::counts) {
            (Verdict::Vulnerable, describe(finding))
        } else if let Some(gap) = gaps.first() {
            (
                Verdict::Unknown,
                format!("{}: {}", place(&gap.location), gap.reason),
            )
        } else if let Some(finding) = strongest_crossing {
            (Verdict::Safe, format!("only latent: {}", describe(finding)))
        } else {
            (Verdict::Safe, "no finding crosses the region".to_owned())
        };
        let score = strongest_crossing.map_or(0.0, |finding| finding.confidence);
        Self {
            verdict,
            score: verdict.is_decided().then_some(score),
            reason,
            findings,
            gaps,
            tests: None,
            grounds: None,
            is_partial: false,
            caveats: Caveats::default(),
        }
    }

    /// Adds the caveats, and names them in the reason. Only `safe` rests on assumptions.
    pub fn despite(mut self, mut caveats: Caveats) -> Self {
        put_gaps_in_order(&mut caveats.assumptions);
        let assumed = caveats.assumptions.first();
        if let Some(Gap { location, reason }) = assumed.filter(|_| self.verdict == Verdict::Safe) {
            self.reason += &format!("; {}: {reason}", place(location));
        }
        match caveats.open_questions {
            0 => {}
            1 => self.reason += "; the prover gave up on 1 question",
            count => self.reason += &format!("; the prover gave up on {count} questions"),
        }
        Self { caveats, ..self }
    }

    /// One judgement for several files. A failure in any of them makes it `error`.
    pub fn combine(parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut findings, mut gaps, mut failure) = (Vec::new(), Vec::new(), None);
        let mut caveats = Caveats::default();
        for part in parts {
            caveats.assumptions.extend(part.caveats.assumptions);
            caveats.open_questions += part.caveats.open_questions;
            findings.extend(part.findings);
            gaps.extend(part.gaps);
            failure = failure.or((part.verdict == Verdict::Error).then_some(part.reason));
        }
        let whole = Self::weigh(findings, gaps).despite(caveats);
        match failure {
            Some(reason) => Self {
                verdict: Verdict::Error,
                score: None,
                reason,
                ..whole
            },
            None => whole,
        }
    }

    /// Drops the latent findings and those that cross nothing.
    pub fn keep_counted(&mut self) {
        self.findings.retain(Finding::counts);
    }
}

fn put_gaps_in_order(gaps: &mut Vec<Gap>) {
    gaps.sort_by(|a, b| (&a.location, &a.reason).cmp(&(&b.location, &b.reason)));
    gaps.dedup();
}

/// Sorts by place, and keeps one finding of each flaw.
fn put_in_order(findings: &mut Vec<Finding>) {
    keep_strongest(findings);
    findings.sort_by(|a, b| (&a.harm().location, &a.rule).cmp(&(&b.harm().location, &b.rule)));
}

/// The first of the wanted findings with the highest confidence.
fn strongest(findings: &[Finding], wanted: impl Fn(&Finding) -> bool) -> Option<&Finding> {
    let wanted = findings.iter().filter(|finding| wanted(finding));
    wanted.min_by(|a, b| b.confidence.total_cmp(&a.confidence))
}

fn describe(finding: &Finding) -> String {
    let place = place(&finding.harm().location);
    format!("CWE-{} at {place}: {}", finding.cwe, finding.message)
}

fn place(at: &Location) -> String {
    format!("{}:{}", at.file, at.line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::crossing::direct;
    use crate::engine::crossing::tests::{gap, overflow};

    #[test]
    fn a_crossing_finding_outranks_a_gap_and_a_latent_one_only_scores() {
        let mut real = overflow();
        real.crossing = direct(&real, |_| true);
        let latent = Finding {
            rule: "other".to_owned(),
            latent: true,
            confidence: 0.75,
            ..real.clone()
        };
        let weigh = |findings: &[&Finding], gaps| {
            let judgement = Judgement::weigh(findings.iter().copied().cloned().collect(), gaps);
            (judgement.verdict, judgement.score)
        };
        let unparsed = || vec![gap("return")];
        assert_eq!(
            weigh(&[&real, &latent], unparsed()),
            (Verdict::Vulnerable, Some(0.75))
        );
        assert_eq!(weigh(&[&latent], unparsed()), (Verdict::Unknown, None));
        assert_eq!(weigh(&[&latent], vec![]), (Verdict::Safe, Some(0.75)));
        assert_eq!(weigh(&[&overflow()], vec![]), (Verdict::Safe, Some(0.0)));
        let reason = Judgement::weigh(vec![latent, real], vec![]).reason;
        assert_eq!(reason, "CWE-787 at a.c:5: writes too far");
    }
}
