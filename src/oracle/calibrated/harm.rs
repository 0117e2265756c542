//! Explains a task's flaw: what goes wrong, on which input, and what of the fix that depends on.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::query::{Mark, Query};
use super::view::View;
use crate::analysis::obligation::{
    Behaviour, Clue, Condition, FixKind, Harmful, Obligation, Standing, Tie, arrives, assess,
    harm_of, plain_name, trigger_of,
};
use crate::finding::Finding;
use crate::ir::Name;
use crate::oracle::poc::sanitizer;
use crate::rules::Rules;
use crate::source::read_text;
use crate::suite::Task;
use crate::suite::crash::Crash;

/// A query remembers this many steps of a reference.
const MAX_STEPS: usize = 1000;
/// The CWEs of a double and of an invalid release.
const BAD_RELEASES: [u32; 2] = [415, 590];

/// How well a harm is established, the best last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Grade {
    /// Nothing that can go wrong was seen to depend on the fix.
    #[default]
    Unknown,
    /// It depends on what the fix changed.
    Likely,
    /// A rule finds it, or it breaks a bound that the fix keeps.
    Shown,
    /// It depends on the fix, and lies where the crash does.
    Confirmed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Harm {
    pub grade: Grade,
    /// The function in which it goes wrong.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub function: String,
    /// The file and the line, in the vulnerable version.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub place: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub what: String,
    /// For the reader: on which inputs it happens.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub trigger: String,
    /// One such input, at the hazard of the first obligation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub input: Vec<Condition>,
    /// One such input, where the harm is a flow.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub payload: String,
    /// For the reader: what each reference does with that input.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub vulnerable: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub patched: String,
}

/// What the references do in the region. A version that does the same meets the same input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Steps {
    pub both: BTreeSet<String>,
    pub vulnerable: BTreeSet<String>,
    pub patched: BTreeSet<String>,
}

impl Steps {
    /// `None` if they are too many. A part of them would make the references themselves seem strange.
    pub(super) fn of(vulnerable: &mut View, patched: &mut View) -> Option<Steps> {
        let (old, new) = (vulnerable.steps(), patched.steps());
        (old.len().max(new.len()) <= MAX_STEPS).then(|| Steps {
            both: &old & &new,
            vulnerable: &old - &new,
            patched: &new - &old,
        })
    }

    /// How many of a version's steps neither reference has.
    pub(super) fn strange(&self, own: &BTreeSet<String>) -> usize {
        own.iter().filter(|it| !self.knows(it)).count()
    }

    pub(super) fn knows(&self, step: &str) -> bool {
        [&self.both, &self.vulnerable, &self.patched]
            .iter()
            .any(|it| it.contains(step))
    }
}

impl std::fmt::Display for Grade {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

impl Harm {
    /// Each line of its account, after a label. `candidate` is what that does with the input.
    pub fn account(&self, candidate: &str) -> String {
        let input = Vec::from_iter(
            self.input
                .iter()
                .map(|it| format!("{it:#}").replace("==", "=")),
        );
        let place = [&self.function, &self.place].map(String::as_str);
        let place = Vec::from_iter(place.into_iter().filter(|it| !it.is_empty())).join(", ");
        let lines = [
            ("harm", format!("{} ({})", self.what, self.grade)),
            ("where", place),
            ("trigger", self.trigger.clone()),
            ("for example", input.join(", ") + &self.payload),
            ("vulnerable", self.vulnerable.clone()),
            ("patched", self.patched.clone()),
            ("candidate", candidate.to_owned()),
        ];
        let said = lines.into_iter().filter(|(_, text)| !text.is_empty());
        said.map(|(label, text)| format!("{label:<12} {}\n", text.replace('\n', "\\n")))
            .collect()
    }
}

/// The plain names of the functions of a task's crash, innermost first.
pub(super) fn frames(task: &Task) -> Result<Vec<Name>> {
    Ok(match &task.crash {
        Some(Crash::Stack { frames, .. }) => frames.iter().map(|it| plain_name(it)).collect(),
        Some(Crash::Report { report }) if report.is_file() => {
            let frames = sanitizer::read(&read_text(report)?)
                .into_iter()
                .flat_map(|it| it.frames);
            frames
                .map(|it| plain_name(&it.function))
                .filter(|it| !it.is_empty())
                .collect()
        }
        _ => Vec::new(),
    })
}

/// Whether a finding lies in a function of the crash.
fn agrees(finding: &Finding, frames: &[Name]) -> bool {
    let function = finding.function.as_deref().map(plain_name);
    function.is_some_and(|it| frames.contains(&it))
}

/// What a version does with an input, by how it stands to the harm's obligation.
pub(super) fn conduct(
    obligation: &Obligation,
    standing: &Standing,
    input: &[Condition],
    functions: &mut [Behaviour],
) -> String {
    let is_turned_away = !input.is_empty() && !arrives(obligation, input, functions);
    match standing {
        Standing::Avoided => format!("never comes to {:#}", obligation.at),
        Standing::Met if is_turned_away => format!("does not let it get to {:#}", obligation.at),
        Standing::Met => format!("meets the query: {obligation:#}"),
        Standing::Broken(breach) if is_turned_away => {
            format!("turns this input away, but with others {}", breach.message)
        }
        Standing::Broken(breach) => breach.message.clone(),
    }
}

fn of_finding(finding: &Finding, frames: &[Name], rules: &Rules) -> Harm {
    let (at, mut kinds) = (&finding.harm().location, rules.kinds().all());
    let kind = kinds
        .find(|(_, it)| it.rule == finding.rule)
        .map(|(_, it)| it);
    let steps = Vec::from_iter(finding.witness.iter().map(|it| &*it.message));
    Harm {
        grade: if agrees(finding, frames) {
            Grade::Confirmed
        } else {
            Grade::Shown
        },
        function: finding.function.clone().unwrap_or_default(),
        place: format!("{}:{}", at.file, at.line),
        what: finding.message.clone(),
        trigger: steps[0].to_owned(),
        payload: kind.map(|it| it.payload.clone()).unwrap_or_default(),
        vulnerable: steps[1.min(steps.len() - 1)..].join("; "),
        patched: "has no such finding".to_owned(),
        input: Vec::new(),
    }
}

fn of_operation(found: &Harmful, obligation: &Obligation) -> Harm {
    let is_bound = obligation.kind == FixKind::Bound && found.tie == Tie::Itself;
    Harm {
        grade: match () {
            _ if found.is_in_crash => Grade::Confirmed,
            _ if is_bound => Grade::Shown,
            _ => Grade::Likely,
        },
        function: found.function.to_string(),
        place: format!("{}:{}", found.location.file, found.location.line),
        what: format!("`{}` {}", obligation.function, found.deed),
        ..Harm::default()
    }
}

/// Gives a query its harm and its targets. The obligation that explains it comes first, and those that it does not
/// depend on are dropped.
pub(super) fn explain(
    query: &mut Query,
    mut targets: Vec<(Mark, Finding)>,
    [before, after]: [&mut View; 2],
    frames: &[Name],
    rules: &Rules,
) {
    let clue = Clue {
        frames: frames.to_vec(),
        is_release: query.cwe.iter().all(|it| BAD_RELEASES.contains(it)),
    };
    let find = |it: Obligation| (harm_of(&it, &mut before.functions, &clue), it);
    let mut rivals = Vec::from_iter(std::mem::take(&mut query.obligations).into_iter().map(find));
    let weight = |found: &Option<Harmful>| found.as_ref().map(|it| it.is_in_crash);
    rivals.sort_by_key(|(found, _)| {
        std::cmp::Reverse((weight(found), found.as_ref().map(|it| it.tie)))
    });
    let best = rivals.first().and_then(|(found, _)| weight(found));
    // Beside a rival that agrees with the crash, a finding elsewhere is another flaw.
    targets.retain(|(_, it)| best != Some(true) || agrees(it, frames));
    query.targets = targets.iter().map(|(mark, _)| mark.clone()).collect();
    query
        .targets
        .dedup_by(|a, b| (&a.rule, &a.at) == (&b.rule, &b.at));
    let by_obligation = rivals
        .first()
        .and_then(|(found, it)| Some(of_operation(found.as_ref()?, it)));
    for (found, mut obligation) in rivals {
        // The harm that a check or a size prevents may lie in a caller, where it is not seen.
        let is_protection = matches!(
            obligation.kind,
            FixKind::Bound | FixKind::Guard | FixKind::Exit | FixKind::Size
        );
        // A rule that sees the flaw also knows the other ways to mend it.
        obligation.advisory = !targets.is_empty();
        query
            .obligations
            .extend((is_protection || weight(&found) == best).then_some(obligation));
    }
    let strongest = targets
        .iter()
        .map(|(_, it)| it)
        .min_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let by_target = strongest.map(|finding| {
        let mut functions = before
            .functions
            .iter()
            .filter(|_| BAD_RELEASES.contains(&finding.cwe));
        let releaser = functions.find_map(|it| it.releaser_at(&finding.harm().location));
        let harm = of_finding(finding, frames, rules);
        Harm {
            function: releaser.map_or(harm.function, String::from),
            ..harm
        }
    });
    let mut harm = by_target.or(by_obligation).unwrap_or_else(|| Harm {
        function: query
            .obligations
            .first()
            .map(|it| it.function.clone())
            .unwrap_or_default(),
        what: "nothing that can go wrong was seen to depend on the fix".to_owned(),
        ..Harm::default()
    });
    if let Some(top) = frames
        .first()
        .filter(|it| **it != plain_name(&harm.function))
    {
        harm.what += &format!(", and the crash lies in `{top}`");
        harm.function = top.to_string();
    }
    if let Some(first) = query
        .obligations
        .first()
        .filter(|_| harm.payload.is_empty())
    {
        let trigger = trigger_of(first, &mut before.functions);
        let conditions = Vec::from_iter(trigger.conditions.iter().map(|it| format!("{it:#}")));
        harm.trigger = match conditions.is_empty() {
            true => "any input that gets there".to_owned(),
            false => conditions.join(" and "),
        };
        [harm.vulnerable, harm.patched] = [before, after].map(|version| {
            let standing = assess(first, &mut version.functions);
            conduct(first, &standing, &trigger.input, &mut version.functions)
        });
        harm.input = trigger.input;
    }
    query.harm = Some(harm);
}
