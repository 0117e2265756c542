//! What an analyser said about one version, with its places checked against the source.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::NO_PATH;
use crate::finding::{Finding, Gap, Step};
use crate::oracle::policy::{Alert, Report};
use crate::oracle::tool::Tool;
use crate::rules::confidence;
use crate::sarif::{self, Place, Run};
use crate::source::{Snapshot, SourceFile};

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
    /// Adds a run. An error that names no file is one of the whole scan.
    pub(super) fn add(&mut self, run: Run, tool: &Tool, locator: &mut Locator) -> Result<()> {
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
        if witnesses.is_empty() {
            let reason = format!(
                "a result of {} lies at no place that the file has",
                alert.rule
            );
            return self.gaps.extend(
                misfits
                    .iter()
                    .filter_map(|it| locator.gap(it, reason.clone())),
            );
        }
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
        let way = |witness| Finding {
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
            ways: witnesses.into_iter().map(way).collect(),
            cwes: alert.cwes.clone(),
        });
    }
}
