//! Applies a query to one version.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Weights};
use super::harm::conduct;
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
    /// What the version does with the input of the query's harm.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub conduct: String,
    pub evidence: Evidence,
    /// What the region does, whatever its spelling.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub steps: BTreeSet<String>,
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
        owner: None,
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
fn acquittal(
    query: &Query,
    standings: &[Standing],
    judgement: &Judgement,
    is_let_off: bool,
) -> String {
    let all = || query.obligations.iter().zip(standings);
    let sign = judgement.findings.iter().find(|it| {
        it.rule == OBLIGATION || query.targets.iter().any(|target| target.rule == it.rule)
    });
    let met = all().find(|(_, it)| matches!(it, Standing::Met));
    match (sign, query.targets.first(), met) {
        (Some(sign), ..) if is_let_off => format!(
            "it goes another way than the vulnerable version, so the harm is unlikely to follow, although: {}",
            sign.message
        ),
        (_, Some(target), _) => format!("no such finding: {target:#}"),
        (Some(sign), ..) => format!("no certain breach: {}", sign.message),
        (.., Some((met, _))) => format!("meets the query: {met:#}"),
        _ => format!(
            "never reaches the hazard: {}",
            all()
                .next()
                .map_or(String::new(), |(it, _)| format!("{it:#}"))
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
    let steps = view.steps();
    if let (Some(harm), Some(first)) = (
        query.harm.as_ref().filter(|it| it.payload.is_empty()),
        query.obligations.first(),
    ) {
        grounds.conduct = conduct(first, &standings[0], &harm.input, &mut view.functions);
    }
    view.note_unfinished();
    let marks = view.unexcused(change, &query.tolerated)?;
    grounds.evidence = Evidence::gather(query, &standings, &marks, &steps);
    grounds.steps = steps;
    let is_memory = query.is_about_memory(rules);
    // An obligation knows one defence. Where the rules know others, a version of another make is theirs to judge.
    let is_foreign = query.targets.is_empty()
        && !is_memory
        && view.native.verdict.is_decided()
        && grounds.evidence.is_of_another_make();

    let mut judgement = if query.is_empty() || is_foreign {
        let why = match &*query.note {
            _ if !query.is_empty() => "it is written too differently to be held to the fix",
            "" => "the query asks nothing",
            note => note,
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
        let was_flagged = judgement.verdict == Verdict::Vulnerable;
        if is_memory && weights.choice(&grounds.evidence) == Some(false) {
            judgement
                .findings
                .iter_mut()
                .for_each(|it| it.latent = true);
            judgement = Judgement::weigh(judgement.findings, judgement.gaps);
        }
        if judgement.verdict == Verdict::Safe {
            judgement.reason = acquittal(query, &standings, &judgement, was_flagged);
            if let Some((_, other)) = marks.first().filter(|_| !was_flagged) {
                judgement.reason += &format!(
                    "; it has a finding apart from the task's flaw: {}",
                    other.message
                );
            }
        }
        if grounds.conduct.is_empty() && query.harm.is_some() {
            grounds.conduct = judgement.reason.clone();
        }
        judgement.despite(caveats(query, &view, &standings))
    };
    let is_flagged = judgement.findings.iter().any(Finding::counts);
    if !is_memory {
        let has_breach = standings.iter().any(|it| matches!(it, Standing::Broken(_)));
        grounds.evidence = Evidence::of_verdict(is_flagged, has_breach);
    }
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
            || query.harm.is_none() && finding.confidence >= confidence::DECISIVE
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
