//! What an analyser said about one version, with its places checked against the source.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use regex::Regex;

use super::NO_PATH;
use super::parcel::Parcel;
use crate::finding::{Finding, Gap, Step};
use crate::oracle::policy::{Alert, Report};
use crate::oracle::tool::{Tool, ToolKind};
use crate::rules::confidence;
use crate::sandbox::Ran;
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
    fn gap(&mut self, place: &Place, reason: &str) -> Option<Gap> {
        let source = self.source(&self.file(place)?)?;
        Some(Gap {
            location: source.location(0..source.text.len()),
            reason: reason.replace(&format!("{}/", self.root), ""),
        })
    }
}

fn compiled(pattern: &Option<String>) -> Result<Option<Regex>> {
    Ok(pattern.as_deref().map(Regex::new).transpose()?)
}

/// Each match, with the file that its first group names.
fn named_in<'t>(
    text: &'t str,
    pattern: Option<&'t Regex>,
) -> impl Iterator<Item = (&'t str, Place)> {
    let matches = pattern.into_iter().flat_map(|it| it.captures_iter(text));
    matches.filter_map(|it| {
        let file = it.iter().skip(1).flatten().next()?;
        Some((it.get_match().as_str(), Place::of_path(file.as_str())))
    })
}

impl Report {
    /// Adds a run.
    pub(super) fn add(
        &mut self,
        run: Run,
        tool: &Tool,
        parcel: &Parcel,
        locator: &mut Locator,
    ) -> Result<()> {
        self.tool = run.tool();
        self.add_troubles(run, tool, parcel, locator)?;
        for mut alert in run
            .alerts()
            .filter(|it| tool.minds(&it.rule, &parcel.terms.threats))
        {
            if tool.failures.contains(&alert.rule) {
                let gaps = alert
                    .places
                    .iter()
                    .filter_map(|it| locator.gap(it, &alert.message));
                self.gaps.extend(gaps);
            } else {
                alert.cwes = tool
                    .rule_cwes
                    .get(&alert.rule)
                    .cloned()
                    .unwrap_or(alert.cwes);
                self.add_alert(&alert, locator);
            }
        }
        Ok(())
    }

    /// An error that names no file is one of the whole scan. Such a warning is taken for the summary
    /// of those that do, and where there are none it may concern any file.
    fn add_troubles(
        &mut self,
        run: Run,
        tool: &Tool,
        parcel: &Parcel,
        locator: &mut Locator,
    ) -> Result<()> {
        let (unread, before) = (compiled(&tool.unread)?, self.gaps.len());
        let (mut unplaced, mut is_unexplained) = (None, false);
        for mut trouble in run.troubles(&tool.failures) {
            if trouble.places.is_empty() {
                let named =
                    Vec::from_iter(named_in(&trouble.message, unread.as_ref()).map(|it| it.1));
                is_unexplained |= named.iter().any(|it| locator.file(it).is_none());
                trouble
                    .places
                    .extend(named.into_iter().filter(|it| locator.file(it).is_some()));
            }
            if trouble.places.is_empty() {
                ensure!(!trouble.is_error, "{}", trouble.message);
                unplaced = Some(trouble.message);
                continue;
            }
            let gaps = trouble
                .places
                .iter()
                .filter_map(|it| locator.gap(it, &trouble.message));
            self.gaps.extend(gaps);
        }
        if let Some(reason) = unplaced.filter(|_| is_unexplained || self.gaps.len() == before) {
            let gap = |file: &String| locator.gap(&Place::of_path(file), &reason);
            self.gaps.extend(parcel.files.iter().filter_map(gap));
            self.is_vague = true;
        }
        Ok(())
    }

    /// Adds what the tool's output says of the files that it read and could not read.
    pub(super) fn add_output(
        &mut self,
        said: &str,
        tool: &Tool,
        locator: &mut Locator,
    ) -> Result<()> {
        let (read, unread) = (compiled(&tool.read)?, compiled(&tool.unread)?);
        ensure!(
            tool.kind != ToolKind::Sarif || unread.is_none() || !Ran::is_cut(said),
            "its output is longer than `log`, and may name files that it could not read"
        );
        let gaps =
            named_in(said, unread.as_ref()).filter_map(|(text, place)| locator.gap(&place, text));
        self.gaps.extend(gaps);
        if read.is_some() {
            self.files = Some(
                named_in(said, read.as_ref())
                    .filter_map(|it| locator.file(&it.1))
                    .collect(),
            );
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
            return self
                .gaps
                .extend(misfits.iter().filter_map(|it| locator.gap(it, &reason)));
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
            owner: None,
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
