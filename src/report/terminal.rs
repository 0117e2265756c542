//! Findings as annotated source.

use std::collections::{BTreeMap, HashSet};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::Result;

use super::{counted, explain, one_line, printable};
use crate::finding::{CrossingKind, Finding, Location};
use crate::run::check::Checked;
use crate::source::{Snapshot, SourceFile};

/// How many places a line names before it says how many more there are.
const LISTED: usize = 5;

/// Writes findings as they come. The text has colours, which the output stream removes where they
/// are not wanted.
#[derive(Default)]
pub(crate) struct Findings {
    /// The scans of several files may find the same one.
    shown: HashSet<(String, Vec<Location>, bool)>,
}

impl Findings {
    /// Those that it has not written before.
    pub fn new_among<'f>(
        &mut self,
        findings: impl IntoIterator<Item = &'f Finding>,
        snapshot: &Snapshot,
    ) -> Result<String> {
        let mut text = String::new();
        for finding in findings {
            let steps = finding.witness.iter().map(|it| it.location.clone());
            let key = (finding.rule.clone(), steps.collect(), finding.counts());
            if self.shown.insert(key) {
                text += &(annotated(finding, snapshot)? + "\n\n");
            }
        }
        Ok(text)
    }
}

/// What follows the findings.
pub(crate) fn summary(checked: &Checked) -> String {
    let judgement = &checked.judgement;
    let mut lines = Vec::new();
    let mut gaps: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for gap in &judgement.gaps {
        let place = format!("{}:{}", gap.location.file, gap.location.line);
        gaps.entry(&gap.reason).or_default().push(place);
    }
    for (reason, places) in gaps {
        lines.push(one_line(&format!(
            "not analysed ({reason}): {}",
            some_of(&places)
        )));
    }
    if !checked.skipped.is_empty() {
        let files = counted(checked.skipped.len(), "other file");
        lines.push(one_line(&format!(
            "skipped {files}: {}",
            some_of(&checked.skipped)
        )));
    }
    let findings = judgement.findings.iter().filter(|finding| finding.counts());
    lines.push(one_line(&format!(
        "{}: {} ({}, {} in the region)",
        judgement.verdict,
        judgement.reason,
        counted(findings.count(), "finding"),
        counted(checked.region.files().count(), "file"),
    )));
    lines.join("\n") + "\n"
}

fn some_of(names: &[String]) -> String {
    match names.split_at_checked(LISTED) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// A label on the source.
struct Mark<'f> {
    at: &'f Location,
    label: String,
    kind: AnnotationKind,
}

fn annotated(finding: &Finding, snapshot: &Snapshot) -> Result<String> {
    let level = if finding.counts() {
        Level::ERROR
    } else {
        Level::NOTE
    };
    let title = one_line(&format!("CWE-{}: {}", finding.cwe, finding.message));
    let mut group = Group::with_title(level.primary_title(title).id(&finding.rule));

    // The harm's file comes first, since the report's heading points into the first snippet.
    let marks = marks(finding);
    let mut files = vec![&finding.harm().location.file];
    for mark in &marks {
        if !files.contains(&&mark.at.file) {
            files.push(&mark.at.file);
        }
    }
    for file in files {
        let Some(source) = snapshot.read(file)? else {
            continue;
        };
        let shown = SourceFile::new(file, printable(&source.text));
        let in_file = marks.iter().filter(|mark| mark.at.file == *file);
        let labels: Vec<_> = in_file
            .map(|mark| {
                mark.kind
                    .span(shown.span(mark.at))
                    .label(one_line(&mark.label))
            })
            .collect();
        group = group.element(
            Snippet::source(shown.text)
                .path(one_line(file))
                .annotations(labels),
        );
    }
    group = group.element(Level::NOTE.message(one_line(&standing(finding))));
    Ok(Renderer::styled().render(&[group]))
}

fn marks(finding: &Finding) -> Vec<Mark<'_>> {
    let steps = finding.witness.len();
    let mut marks = Vec::new();
    for (number, step) in (1..).zip(&finding.witness) {
        marks.push(Mark {
            at: &step.location,
            label: match steps {
                1 => step.message.clone(),
                _ => format!("{number}. {}", step.message),
            },
            kind: if number == steps {
                AnnotationKind::Primary
            } else {
                AnnotationKind::Context
            },
        });
    }
    let between = finding
        .crossing
        .iter()
        .filter(|c| c.kind == CrossingKind::Between);
    marks.extend(between.map(|crossing| Mark {
        at: &crossing.step.location,
        label: crossing.step.message.clone(),
        kind: AnnotationKind::Context,
    }));
    marks
}

/// How the finding crosses the region, and how sure it is.
fn standing(finding: &Finding) -> String {
    let crossing = match &finding.crossing {
        Some(crossing) => {
            let Location { file, line, .. } = &crossing.step.location;
            format!("crosses at {file}:{line}: {}", explain(crossing.kind))
        }
        None => "does not cross the region".to_owned(),
    };
    let latent = if finding.latent { "latent, " } else { "" };
    format!("{crossing} ({latent}confidence {:.2})", finding.confidence)
}
