//! Applies a query to one version.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Weights};
use super::query::{Mark, Query};
use super::view::View;
use crate::analysis::obligation::{Breach, Obligation, Standing, assess};
use crate::engine::unread;
use crate::finding::{Crossing, CrossingKind, Finding, Location, Step};
use crate::oracle::Judgement;
use crate::oracle::judgement::Caveats;
use crate::rules::{Rules, confidence};
use crate::source::Change;
use crate::suite::Verdict;

/// The id that findings from obligations have in place of a rule's.
pub(crate) const OBLIGATION: &str = "obligation";
/// Grounds show this many lines of the region.
const MAX_LINES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CheckResult {
    Broken,
    /// It seems to be broken, and that does not decide the verdict.
    Doubtful,
    Met,
    /// The hazard is not there.
    Avoided,
}

/// One criterion of a query, and how a version stands to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    pub criterion: String,
    pub outcome: CheckResult,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// What a verdict rests on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Grounds {
    #[serde(skip)]
    pub query: Arc<Query>,
    /// The lines of the region, each after its number.
    pub region: String,
    pub checks: Vec<Check>,
    pub evidence: Evidence,
}

impl Grounds {
    pub(super) fn new(query: &Arc<Query>, change: &Change) -> Result<Self> {
        let mut lines = Vec::new();
        for file in change.region.files() {
            let Some(source) = change.snapshot.read(file)? else {
                continue;
            };
            for range in change.region.lines(file) {
                let text = source.text[source.byte_range(*range)].lines();
                lines.extend(
                    (range.first..)
                        .zip(text)
                        .map(|(number, line)| format!("{number:>5}  {}\n", line.trim_end())),
                );
            }
        }
        lines.truncate(MAX_LINES);
        Ok(Self {
            query: query.clone(),
            region: lines.concat(),
            ..Self::default()
        })
    }
}

fn finding(query: &Query, obligation: &Obligation, breach: &Breach, whole: &Location) -> Finding {
    let step = Step {
        location: breach.location.clone().unwrap_or(whole.clone()),
        message: breach.message.clone(),
    };
    let is_inside = !obligation.later && !obligation.is_at_exit();
    let crossing = match is_inside {
        true => Crossing {
            kind: CrossingKind::Step,
            step: step.clone(),
        },
        false => Crossing {
            kind: CrossingKind::Between,
            step: Step {
                location: whole.clone(),
                message: "the region does not ensure it".to_owned(),
            },
        },
    };
    Finding {
        rule: OBLIGATION.to_owned(),
        cwe: query.cwe.first().copied().unwrap_or_default(),
        message: breach.message.clone(),
        function: Some(obligation.function.clone()).filter(|it| !it.is_empty()),
        confidence: match breach.has_same_operands {
            true => confidence::SAME_BREACH,
            false => confidence::OTHER_BREACH,
        },
        latent: obligation.advisory || breach.doubt.is_some(),
        witness: vec![step],
        influences: Vec::new(),
        crossing: Some(crossing),
    }
}

fn check(obligation: &Obligation, standing: &Standing) -> Check {
    let (outcome, message) = match standing {
        Standing::Met => (CheckResult::Met, String::new()),
        Standing::Avoided => (CheckResult::Avoided, String::new()),
        Standing::Broken(Breach {
            message,
            doubt: Some(doubt),
            ..
        }) => (CheckResult::Doubtful, format!("{message}; but {doubt}")),
        Standing::Broken(breach) if obligation.advisory => (
            CheckResult::Doubtful,
            format!("{}; but the targets decide", breach.message),
        ),
        Standing::Broken(breach) => (CheckResult::Broken, breach.message.clone()),
    };
    Check {
        criterion: obligation.to_string(),
        outcome,
        message,
    }
}

/// Why a version is safe, by its most telling check.
fn acquittal(checks: &[Check], targets: usize) -> String {
    let (targets, obligations) = checks.split_at(targets);
    let first = |outcome| obligations.iter().find(|it| it.outcome == outcome);
    match (
        targets.first(),
        first(CheckResult::Doubtful),
        first(CheckResult::Met).or(first(CheckResult::Avoided)),
    ) {
        (Some(target), ..) => format!("no such finding: {}", target.criterion),
        (_, Some(doubtful), _) => format!("no certain breach: {}", doubtful.message),
        (_, _, Some(met)) if met.outcome == CheckResult::Met => {
            format!("meets the query: {}", met.criterion)
        }
        (_, _, other) => format!(
            "never reaches the hazard: {}",
            other.map_or("", |it| &it.criterion)
        ),
    }
}

pub(super) fn apply(
    query: &Arc<Query>,
    mut view: View,
    change: &Change,
    rules: &Rules,
    weights: &Weights,
) -> Result<Judgement> {
    let mut grounds = Grounds::new(query, change)?;
    let has_no_flow = query.needs_finding && view.native.verdict == Verdict::Safe;
    let stand = |it| {
        if has_no_flow {
            Standing::Avoided
        } else {
            assess(it, &mut view.functions)
        }
    };
    let standings: Vec<Standing> = query.obligations.iter().map(stand).collect();
    view.note_unfinished();
    let marks = view.unexcused(change, &query.tolerated)?;
    grounds.evidence = Evidence::gather(query, &standings, &marks);

    let mut judgement = if query.is_empty() {
        let why = if query.note.is_empty() {
            "the query asks nothing"
        } else {
            &query.note
        };
        let reason = format!("{} (by the native rules: {why})", view.native.reason);
        Judgement {
            reason,
            ..view.native.clone()
        }
    } else {
        for target in &query.targets {
            let same_rule = || marks.iter().filter(|(mark, _)| mark.rule == target.rule);
            let found = same_rule()
                .find(|(mark, _)| target.covers(mark))
                .or(same_rule().next());
            grounds.checks.push(Check {
                criterion: target.to_string(),
                outcome: if found.is_some() {
                    CheckResult::Broken
                } else {
                    CheckResult::Met
                },
                message: found.map(|(_, it)| it.message.clone()).unwrap_or_default(),
            });
        }
        grounds.checks.extend(
            query
                .obligations
                .iter()
                .zip(&standings)
                .map(|(it, standing)| check(it, standing)),
        );
        let mut judgement = conclude(query, &view, &marks, &standings, change, rules);
        if judgement.verdict == Verdict::Safe {
            judgement.reason = acquittal(&grounds.checks, query.targets.len());
        }
        judgement.despite(caveats(query, &view, &standings))
    };
    let is_flagged = judgement.findings.iter().any(Finding::counts);
    judgement.score = judgement
        .score
        .map(|_| weights.score(&grounds.evidence, is_flagged));
    judgement.grounds = Some(Arc::new(grounds));
    Ok(judgement)
}

/// Those of the native rules count where a target rests on these.
fn caveats(query: &Query, view: &View, standings: &[Standing]) -> Caveats {
    let mut caveats = match query.targets.is_empty() && !query.needs_finding {
        true => Caveats::default(),
        false => view.native.caveats.clone(),
    };
    let is_open = |it: &&Standing| matches!(it, Standing::Broken(breach) if breach.is_open);
    caveats.open_questions += standings.iter().filter(is_open).count();
    caveats
}

fn conclude(
    query: &Query,
    view: &View,
    marks: &[(Mark, &Finding)],
    standings: &[Standing],
    change: &Change,
    rules: &Rules,
) -> Judgement {
    let decides = |(mark, finding): &&(Mark, &Finding)| {
        query.targets.iter().any(|it| it.rule == mark.rule)
            || finding.confidence >= confidence::DECISIVE
            || !rules.is_memory(finding.cwe)
    };
    let mut findings = view.native.findings.clone();
    for finding in findings.iter_mut().filter(|it| it.counts()) {
        finding.latent = !marks.iter().filter(decides).any(|(_, it)| **it == *finding);
    }
    let file = change
        .region
        .files()
        .find(|it| *it == query.file)
        .or(change.region.files().next())
        .unwrap_or_default();
    let whole = unread(
        file,
        change.region.lines(file),
        "the region lies in no function",
    );
    for (obligation, standing) in query.obligations.iter().zip(standings) {
        // What was not read may hold what seems to be missing.
        if let Standing::Broken(breach) = standing
            && view.gaps.is_empty()
            && !view.functions.is_empty()
        {
            let mut new = finding(query, obligation, breach, &whole.location);
            // A target's message says what is wrong, and an obligation's what would be right.
            if let Some(known) = findings.iter_mut().find(|it| {
                it.rule != OBLIGATION && it.counts() && it.harm().location == new.harm().location
            }) {
                known.message = format!("{}: it {}", known.message, new.message);
                new.latent = true;
            }
            findings.push(new);
        }
    }
    let mut gaps = if query.targets.is_empty() {
        Vec::new()
    } else {
        view.native.gaps.clone()
    };
    if query.obligations.iter().any(|it| !it.advisory) {
        gaps.extend(
            view.gaps
                .iter()
                .cloned()
                .chain(view.functions.is_empty().then_some(whole)),
        );
    }
    Judgement::weigh(findings, gaps)
}
