//! What an analyser said about one version, with its places checked against the source.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::finding::{Finding, Gap, Location, Scan, Step};
use crate::oracle::NO_PATH;
use crate::oracle::config::Tool;
use crate::rules::confidence;
use crate::sarif::{self, Place, Run};
use crate::source::{Snapshot, SourceFile};

/// One result, with every way to its harm.
#[derive(Clone, Debug)]
pub(super) struct Alert {
    pub finding: Finding,
    pub witnesses: Vec<Vec<Step>>,
    /// If there are none, it counts for any task.
    pub cwes: Vec<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Report {
    pub alerts: Vec<Alert>,
    /// From a tool that gives nothing but the number of its findings.
    pub count: Option<usize>,
    pub gaps: Vec<Gap>,
    /// The rules that ran, with their CWEs, if the tool lists them all.
    pub rules: Option<Vec<(String, Vec<u32>)>>,
    /// The files that it analysed, if it says so.
    pub files: Option<Vec<String>>,
    /// The functions that it could analyse, if it says so.
    pub functions: Option<Vec<Location>>,
    /// Its name and version.
    pub tool: String,
}

/// Turns the places of a tool into locations in a snapshot.
pub(super) struct Locator<'l> {
    snapshot: &'l Snapshot,
    /// Where the tool saw the project.
    root: &'l str,
    sources: HashMap<String, Option<Arc<SourceFile>>>,
}

impl<'l> Locator<'l> {
    pub fn new(snapshot: &'l Snapshot, root: &'l str) -> Self {
        Self {
            snapshot,
            root,
            sources: HashMap::new(),
        }
    }

    pub fn file(&self, place: &Place) -> Option<String> {
        place.file(Some(self.root), |it| self.snapshot.contains(it))
    }

    pub fn source(&mut self, file: &str) -> Option<Arc<SourceFile>> {
        let read = || self.snapshot.read(file).ok().flatten();
        self.sources
            .entry(file.to_owned())
            .or_insert_with(read)
            .clone()
    }

    /// `Ok(None)` outside the project, and `Err` for a place that the source does not bear out.
    fn step(&mut self, place: &Place) -> Result<Option<Step>, ()> {
        let Some(source) = self.file(place).and_then(|it| self.source(&it)) else {
            return Ok(None);
        };
        let location = place.locate(&source).ok_or(())?;
        let message = if place.message.is_empty() {
            source.quote(source.span(&location))
        } else {
            place.message.clone()
        };
        Ok(Some(Step { location, message }))
    }

    /// A gap over all of a place's file.
    fn gap(&mut self, place: &Place, reason: String) -> Option<Gap> {
        let source = self.source(&self.file(place)?)?;
        Some(Gap {
            location: source.location(0..source.text.len()),
            reason,
        })
    }
}

impl Report {
    pub fn of_scan(scan: Scan) -> Self {
        let alert = |finding: Finding| Alert {
            witnesses: vec![finding.witness.clone()],
            cwes: vec![finding.cwe],
            finding,
        };
        let alerts = scan
            .findings
            .into_iter()
            .filter(|it| !it.latent)
            .map(alert)
            .collect();
        Self {
            alerts,
            gaps: scan.gaps,
            ..Self::default()
        }
    }

    /// Adds a run. An error that names no file is one of the whole scan.
    pub fn add(&mut self, run: Run, tool: &Tool, locator: &mut Locator) -> Result<()> {
        self.tool = run.tool();
        for trouble in run.troubles() {
            if trouble.places.is_empty() {
                bail!("{}", trouble.message);
            }
            self.gaps.extend(
                trouble
                    .places
                    .iter()
                    .filter_map(|it| locator.gap(it, trouble.message.clone())),
            );
        }
        for alert in run.alerts() {
            if tool.failures.contains(&alert.rule) {
                self.gaps.extend(
                    alert
                        .places
                        .iter()
                        .filter_map(|it| locator.gap(it, alert.message.clone())),
                );
            } else {
                self.add_alert(&alert, locator);
            }
        }
        Ok(())
    }

    fn add_alert(&mut self, alert: &sarif::Alert, locator: &mut Locator) {
        let (mut witnesses, mut misfits) = (Vec::new(), Vec::new());
        for path in alert.witnesses() {
            let mut steps = Vec::new();
            for place in path {
                match locator.step(&place) {
                    Ok(step) => steps.extend(step),
                    Err(()) => misfits.push(place),
                }
            }
            witnesses.extend((!steps.is_empty()).then_some(steps));
        }
        let Some(witness) = witnesses.first().cloned() else {
            let reason = format!(
                "a result of {} lies at no place that the file has",
                alert.rule
            );
            return self.gaps.extend(
                misfits
                    .iter()
                    .filter_map(|it| locator.gap(it, reason.clone())),
            );
        };
        let notes = [
            (alert.paths.is_empty(), NO_PATH),
            (
                !misfits.is_empty(),
                "steps that do not match the source were dropped",
            ),
        ];
        let notes: String = notes
            .iter()
            .filter(|it| it.0)
            .map(|(_, note)| format!(" ({note})"))
            .collect();
        let finding = Finding {
            rule: alert.rule.clone(),
            cwe: alert.cwes.first().copied().unwrap_or_default(),
            message: format!(
                "{}: {}{notes}",
                alert.rule,
                alert.message.lines().next().unwrap_or_default()
            ),
            function: None,
            confidence: match &*alert.level {
                "error" => confidence::TOOL_ERROR,
                "warning" => confidence::TOOL_WARNING,
                _ => confidence::TOOL_NOTE,
            },
            latent: false,
            witness,
            influences: Vec::new(),
            crossing: None,
        };
        self.alerts.push(Alert {
            finding,
            witnesses,
            cwes: alert.cwes.clone(),
        });
    }
}
