//! Findings as annotated source.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::Result;

use super::{counted, explain, one_line, printable};
use crate::engine::crossing::fingerprint;
use crate::finding::{CrossingKind, Finding, Location};
use crate::rules::describe_sought;
use crate::run::check::Checked;
use crate::source::{Snapshot, SourceFile};

/// How many places a line names before it says how many more there are.
const LISTED: usize = 5;
/// The CWEs of secrets that stand in the code.
const SECRETS: [u32; 3] = [259, 321, 798];

/// Writes findings as they come. The text has colours, which the output stream removes where they
/// are not wanted.
#[derive(Default)]
pub(crate) struct Findings {
    /// The scans of several files may find the same one.
    shown: HashSet<(String, Vec<Location>, bool)>,
    secrets: HashSet<Location>,
}

impl Findings {
    /// From now on it masks the secrets that these point to, whether or not they are written themselves.
    pub fn hide_secrets<'f>(&mut self, findings: impl IntoIterator<Item = &'f Finding>) {
        let secret = findings.into_iter().filter(|it| SECRETS.contains(&it.cwe));
        let steps = secret.flat_map(|it| &it.witness);
        self.secrets.extend(steps.map(|it| it.location.clone()));
    }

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
                text += &(annotated(finding, snapshot, &self.secrets, None)? + "\n\n");
            }
        }
        Ok(text)
    }

    /// The accepted findings, if `all` are wanted.
    pub fn accepted(&self, checked: &Checked, all: bool) -> Result<String> {
        let wanted = checked.accepted.iter().filter(|_| all);
        let texts = wanted.map(|it| {
            annotated(
                &it.finding,
                &checked.snapshot,
                &self.secrets,
                Some(&it.reason),
            )
        });
        texts.map(|it| Ok(it? + "\n\n")).collect()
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
    let foreign = Vec::from_iter(checked.other_languages.iter().cloned());
    let mut skipped = checked.skipped.clone();
    skipped.retain(|it| !checked.other_languages.contains(it));
    let harms = checked
        .accepted
        .iter()
        .map(|it| &it.finding.harm().location);
    let accepted = harms.map(|at| format!("{}:{}", at.file, at.line)).collect();
    for (verb, noun, rest, names) in [
        ("did not read", "file", " in other languages", foreign),
        ("skipped", "other file", "", skipped),
        ("accepted", "finding", "", accepted),
    ] {
        if !names.is_empty() {
            let (count, names) = (counted(names.len(), noun), some_of(&names));
            lines.push(one_line(&format!("{verb} {count}{rest}: {names}")));
        }
    }
    let looked_for = checked.looked_for.iter().flatten();
    lines.extend(describe_sought(
        looked_for.map(|(it, cwes)| (it.name(), cwes)),
    ));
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

fn annotated(
    finding: &Finding,
    snapshot: &Snapshot,
    secrets: &HashSet<Location>,
    excuse: Option<&str>,
) -> Result<String> {
    let level = if finding.counts() && excuse.is_none() {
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
        let mut shown = SourceFile::new(file, printable(&source.text));
        let secrets = Vec::from_iter(secrets.iter().filter(|it| it.file == *file));
        let in_file = marks.iter().filter(|mark| mark.at.file == *file);
        if !secrets.is_empty() {
            shown = masked(&shown, &secrets, SECRETS.contains(&finding.cwe));
        }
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
    let id = fingerprint(finding, snapshot)?;
    group = group.element(Level::NOTE.message(match excuse {
        Some(reason) => one_line(&format!("id {id}, accepted: {reason}")),
        None => format!("id {id}"),
    }));
    Ok(Renderer::styled().render(&[group]))
}

/// The file with a star for each character between the outermost quotes of the places' lines, or of
/// all lines, and for each after the first quote of a place that spans lines.
fn masked(source: &SourceFile, places: &[&Location], in_all_lines: bool) -> SourceFile {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    let long = places
        .iter()
        .filter(|at| at.end_line > at.line)
        .map(|at| source.span(at));
    let quoted = |it: Range<usize>| Some(it.start + source.text[it.clone()].find(QUOTES)?..it.end);
    let long = Vec::from_iter(long.filter_map(quoted));
    let (mut text, mut start) = (String::new(), 0);
    for (number, line) in (1..).zip(source.text.split_inclusive('\n')) {
        let is_wanted = in_all_lines || places.iter().any(|at| at.line == number);
        let end = line.rfind(QUOTES).filter(|_| is_wanted);
        let inner = line.find(QUOTES).unwrap_or(0)..end.unwrap_or(0);
        text.extend(line.char_indices().map(|(at, it)| {
            let is_hidden = inner.contains(&at) || long.iter().any(|it| it.contains(&(start + at)));
            if is_hidden && !it.is_whitespace() && !QUOTES.contains(&it) {
                '*'
            } else {
                it
            }
        }));
        start += line.len();
    }
    SourceFile::new(&source.path, text)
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
