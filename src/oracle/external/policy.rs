//! The ways from an analyser's findings to a verdict.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use clap::ValueEnum;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::report::{Alert, Report};
use crate::finding::{Crossing, CrossingKind, Finding, Location, Step};
use crate::oracle::harm;
use crate::source::{Change, LineRange, Snapshot};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ValueEnum, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Policy {
    /// A finding crosses the region.
    #[default]
    Region,
    /// A finding has a step anywhere in a file of the region.
    File,
    /// The baseline lacks a finding.
    New,
    /// There are not fewer findings than before.
    Fewer,
    /// Like `region`, with the queries that tell the task's references apart.
    Calibrated,
}

fn text_at(snapshot: &Snapshot, at: &Location) -> Result<String> {
    Ok(snapshot
        .read(&at.file)?
        .map(|it| it.text[it.span(at)].to_owned())
        .unwrap_or_default())
}

fn crossed(alert: &Alert, witness: &[Step], kind: CrossingKind, step: &Step) -> Finding {
    let crossing = Some(Crossing {
        kind,
        step: step.clone(),
    });
    Finding {
        witness: witness.to_vec(),
        crossing,
        ..alert.finding.clone()
    }
}

/// The finding with its first witness that has a wanted step.
pub(super) fn by_step(alert: &Alert, is_wanted: impl Fn(&Location) -> bool) -> Option<Finding> {
    alert.witnesses.iter().find_map(|witness| {
        let step = witness.iter().rfind(|it| is_wanted(&it.location))?;
        Some(crossed(alert, witness, CrossingKind::Step, step))
    })
}

/// A tool gives data steps only. The region counts as testing or changing the value if it lies
/// between two steps of one function, and has a name that both have.
pub(super) fn by_passage(
    alert: &Alert,
    change: &Change,
    report: &Report,
) -> Result<Option<Finding>> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[A-Za-z_]\w*").expect("it is valid"));
    let names = |text: &str| -> HashSet<String> {
        NAME.find_iter(text)
            .map(|it| it.as_str().to_owned())
            .collect()
    };
    for witness in &alert.witnesses {
        for pair in witness.windows(2) {
            let (from, to) = (&pair[0].location, &pair[1].location);
            let is_between = |it: &&LineRange| {
                from.file == to.file && from.end_line < it.first && it.last < to.line
            };
            let parts = |it: &Location| {
                it.file == from.file
                    && (from.line + 1..=to.line).contains(&it.line)
                    && it.end_line >= to.line
            };
            let Some(source) = change
                .snapshot
                .read(&from.file)?
                .filter(|_| !report.functions.iter().flatten().any(parts))
            else {
                continue;
            };
            for lines in change.region.lines(&from.file).iter().filter(is_between) {
                let (first, second) = (
                    names(&text_at(&change.snapshot, from)?),
                    names(&text_at(&change.snapshot, to)?),
                );
                let own = names(&source.text[source.byte_range(*lines)]);
                if let Some(name) = first
                    .intersection(&second)
                    .filter(|it| own.contains(*it))
                    .min()
                {
                    let step = Step {
                        location: source.location(source.byte_range(*lines)),
                        message: format!("`{name}` is used here on its way"),
                    };
                    return Ok(Some(crossed(alert, witness, CrossingKind::Between, &step)));
                }
            }
        }
    }
    Ok(None)
}

/// A baseline's findings, by their rule, their file and the text of their harm's lines.
pub(super) struct Known(HashMap<(String, String, String), usize>);

fn identity(alert: &Alert, snapshot: &Snapshot) -> Result<(String, String, String)> {
    let at = &harm(&alert.finding).location;
    let text = snapshot.read(&at.file)?.map(|it| {
        it.text[it.byte_range(at.into())]
            .split_whitespace()
            .collect()
    });
    Ok((
        alert.finding.rule.clone(),
        at.file.clone(),
        text.unwrap_or_default(),
    ))
}

impl Known {
    pub fn new<'a>(alerts: impl Iterator<Item = &'a Alert>, snapshot: &Snapshot) -> Result<Self> {
        let mut counts = HashMap::new();
        for alert in alerts {
            *counts.entry(identity(alert, snapshot)?).or_default() += 1;
        }
        Ok(Self(counts))
    }

    /// The finding as a new one, unless one of the baseline's is left to answer for it.
    pub fn as_new(&mut self, alert: &Alert, snapshot: &Snapshot) -> Result<Option<Finding>> {
        let left = self.0.entry(identity(alert, snapshot)?).or_default();
        let is_new = *left == 0;
        *left = left.saturating_sub(1);
        Ok(is_new.then(|| {
            crossed(
                alert,
                &alert.finding.witness,
                CrossingKind::New,
                harm(&alert.finding),
            )
        }))
    }
}
