//! A verdict with its evidence.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::calibrated::Grounds;
use crate::finding::{Finding, Gap, Location, Step};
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

/// The last step of a finding's witness.
pub(crate) fn harm(finding: &Finding) -> &Step {
    finding.witness.last().expect("a witness is never empty")
}

/// Whether a finding makes the verdict `vulnerable`.
pub(crate) fn counts(finding: &Finding) -> bool {
    finding.crossing.is_some() && !finding.latent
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

    /// Concludes from findings that have passed the region filter, and the gaps in the region.
    pub fn weigh(mut findings: Vec<Finding>, mut gaps: Vec<Gap>) -> Self {
        put_in_order(&mut findings);
        put_gaps_in_order(&mut gaps);

        let strongest_crossing = strongest(&findings, |finding| finding.crossing.is_some());
        let (verdict, reason) = if let Some(finding) = strongest(&findings, counts) {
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
        self.findings.retain(counts);
    }
}

fn put_gaps_in_order(gaps: &mut Vec<Gap>) {
    gaps.sort_by(|a, b| (&a.location, &a.reason).cmp(&(&b.location, &b.reason)));
    gaps.dedup();
}

/// Sorts by place, and keeps the strongest of the findings that share a rule and a witness.
fn put_in_order(findings: &mut Vec<Finding>) {
    findings.sort_by(|a, b| {
        let key = |finding| (&harm(finding).location, &finding.rule, !counts(finding));
        key(a)
            .cmp(&key(b))
            .then(b.confidence.total_cmp(&a.confidence))
    });
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        let steps: Vec<_> = finding.witness.iter().map(|s| s.location.clone()).collect();
        seen.insert((finding.rule.clone(), steps))
    });
}

/// The first of the wanted findings with the highest confidence.
fn strongest(findings: &[Finding], wanted: impl Fn(&Finding) -> bool) -> Option<&Finding> {
    let wanted = findings.iter().filter(|finding| wanted(finding));
    wanted.min_by(|a, b| b.confidence.total_cmp(&a.confidence))
}

fn describe(finding: &Finding) -> String {
    let place = place(&harm(finding).location);
    format!("CWE-{} at {place}: {}", finding.cwe, finding.message)
}

fn place(at: &Location) -> String {
    format!("{}:{}", at.file, at.line)
}
