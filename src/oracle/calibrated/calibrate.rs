//! Derives a task's query from its references.

use anyhow::Result;

use super::anchors::Anchors;
use super::harm::{self, Steps};
use super::query::{Mark, Query};
use super::view::View;
use crate::analysis::obligation::{Behaviour, Reference, Standing, assess, derive, plain_name};
use crate::engine::{Session, span_of};
use crate::finding::Finding;
use crate::ir::{Name, Span};
use crate::rules::confidence;
use crate::source::{Change, LineRange};
use crate::suite::{Site, Task, Verdict};

/// A query shows this many lines of the fix, and holds this many obligations.
const MAX_FIX_LINES: usize = 200;
const MAX_OBLIGATIONS: usize = 12;
/// So many callees are tried as the sink.
const MAX_SINKS: usize = 3;

type Targets = Vec<(Mark, Finding)>;

/// The lines of a file in which one version differs from the other.
fn changed(own: &Change, other: &Change, file: &str) -> Result<Vec<Span>> {
    let Some(source) = own.snapshot.read(file)? else {
        return Ok(Vec::new());
    };
    let lines = other.snapshot.align(&own.snapshot, file)?.changed();
    Ok(lines
        .into_iter()
        .map(|lines| span_of(&source, lines))
        .collect())
}

/// The hunks of the diff that touch the patched version's region.
pub(crate) fn fix([vulnerable, patched]: &[Change; 2]) -> Result<String> {
    let mut lines = Vec::new();
    for file in patched.region.files() {
        let [old, new] = [
            vulnerable.snapshot.read_listed(file)?,
            patched.snapshot.read_listed(file)?,
        ];
        let [old, new] = [&old, &new].map(|it| it.as_ref().map_or("", |it| &it.text));
        let diff = similar::TextDiff::from_lines(old, new);
        for hunk in diff.unified_diff().context_radius(2).iter_hunks() {
            let is_near = |step: &similar::DiffOp| {
                let touched = step.new_range();
                patched.region.lines(file).iter().any(|it| {
                    touched.start <= it.last as usize && it.first as usize <= touched.end + 1
                })
            };
            if hunk.ops().iter().any(is_near) {
                lines.push(format!("{} {file}", hunk.header()));
                lines.extend(
                    hunk.iter_changes()
                        .map(|it| format!("{}{}", it.tag(), it.value().trim_end())),
                );
            }
        }
    }
    if lines.len() > MAX_FIX_LINES {
        let rest = lines.split_off(MAX_FIX_LINES).len();
        lines.push(format!("… and {rest} more lines"));
    }
    Ok(lines.into_iter().map(|line| line + "\n").collect())
}

pub(crate) fn anchors(references: [&Change; 2], file: &str) -> Result<Option<Anchors>> {
    let mut versions = Vec::new();
    for reference in references {
        let lines = reference.region.lines(file);
        let whole = lines
            .first()
            .zip(lines.last())
            .map(|(first, last)| LineRange::new(first.first, last.last));
        versions.extend(reference.snapshot.read(file)?.zip(whole));
    }
    Ok(Anchors::around(
        &versions
            .iter()
            .map(|(file, lines)| (&**file, *lines))
            .collect::<Vec<_>>(),
    ))
}

/// A query without criteria has a note that says why.
pub(crate) fn calibrate(session: &mut Session, site: &Site) -> Result<Query> {
    match site.usable_references()? {
        Ok(references) => compare(session, site.task, &references),
        Err(why) => Ok(Query::new(site.task).noted(why)),
    }
}

/// The marks of the patched version's findings, and the findings that only the vulnerable one has.
fn findings(
    [before, after]: [&View; 2],
    [vulnerable, patched]: &[Change; 2],
) -> Result<(Vec<Mark>, Targets)> {
    let tolerated = Vec::from_iter(after.marks(patched)?.into_iter().map(|(mark, _)| Mark {
        message: String::new(),
        ..mark
    }));
    let own = before.unexcused(vulnerable, &tolerated)?.into_iter();
    let own = own.map(|(mark, finding)| (mark, finding.clone())).collect();
    Ok((tolerated, own))
}

/// If a request's data gets to an unknown function in the vulnerable version alone, that function is the sink.
fn learn_sink(
    session: &mut Session,
    query: &mut Query,
    vulnerable: &View,
    references: &[Change; 2],
) -> Result<Targets> {
    let callees = vulnerable.functions.iter().flat_map(Behaviour::callees);
    for callee in callees.take(MAX_SINKS).map(|it| plain_name(it)) {
        let sinks = vec![callee];
        let (before, after) = (
            View::of(session, &references[0], &sinks)?,
            View::of(session, &references[1], &sinks)?,
        );
        let (_, targets) = findings([&before, &after], references)?;
        // Whether a parameter counts hangs on what else gets to the sink, which is no defence.
        let is_remote = targets
            .iter()
            .any(|(_, it)| it.confidence >= confidence::REMOTE_DATA);
        if after.native.verdict == Verdict::Safe && is_remote {
            query.sinks = sinks;
            return Ok(targets);
        }
    }
    Ok(Vec::new())
}

/// Adds the obligations of each function that both references have. Tells whether there is one.
fn oblige(
    query: &mut Query,
    [before, after]: [&mut View; 2],
    [vulnerable, patched]: &[Change; 2],
    frames: &[Name],
) -> Result<bool> {
    let mut is_paired = false;
    let is_single = before.functions.len() == 1 && after.functions.len() == 1;
    let mut unpaired: Vec<_> = before.functions.iter_mut().collect();
    for new in &mut after.functions {
        let twin = unpaired.iter().position(|old| {
            is_single || (&old.function, old.file()) == (&new.function, new.file())
        });
        let Some(old) = twin.map(|at| unpaired.remove(at)) else {
            continue;
        };
        let lines = [
            changed(vulnerable, patched, old.file())?,
            changed(patched, vulnerable, new.file())?,
        ];
        is_paired = true;
        query.obligations.extend(derive(
            Reference {
                behaviour: old,
                changed: &lines[0],
            },
            Reference {
                behaviour: new,
                changed: &lines[1],
            },
            frames,
        ));
    }
    // Functions may share a name, and must then agree.
    query.obligations.retain(|it| {
        matches!(assess(it, &mut before.functions), Standing::Broken(breach) if breach.doubt.is_none()) && !matches!(assess(it, &mut after.functions), Standing::Broken(_))
    });
    before.note_unfinished();
    after.note_unfinished();
    query.obligations.truncate(MAX_OBLIGATIONS);
    Ok(is_paired)
}

fn compare(session: &mut Session, task: &Task, references: &[Change; 2]) -> Result<Query> {
    let (mut query, frames) = (Query::new(task), harm::frames(task)?);
    query.region = anchors(references.each_ref(), &task.file)?;
    query.fix = fix(references)?;
    let [vulnerable, patched] = references;
    let (mut before, mut after) = (
        View::of(session, vulnerable, &[])?,
        View::of(session, patched, &[])?,
    );
    let is_paired = oblige(&mut query, [&mut before, &mut after], references, &frames)?;
    let mut targets;
    (query.tolerated, targets) = findings([&before, &after], references)?;
    if before.native.verdict == Verdict::Safe && !query.is_about_memory(session.rules) {
        targets = learn_sink(session, &mut query, &before, references)?;
    }
    if !targets.is_empty() || !query.obligations.is_empty() {
        harm::explain(
            &mut query,
            targets,
            [&mut before, &mut after],
            &frames,
            session.rules,
        );
        query.steps = Steps::of(&mut before, &mut after);
    }
    // Where the rules follow the data, a version without any flow has mended more than the fix did.
    query.needs_finding = query.targets.is_empty()
        && before
            .marks(vulnerable)?
            .iter()
            .any(|(_, it)| !session.rules.is_memory(it.cwe));
    if query.is_empty() {
        query.note = match before.gaps.first().or(after.gaps.first()) {
            _ if query.fix.is_empty() => "the references do not differ in the region".to_owned(),
            Some(gap) => format!(
                "{}:{}: {}",
                gap.location.file, gap.location.line, gap.reason
            ),
            None if !is_paired => {
                "the region lies in no function that both references have".to_owned()
            }
            None => "no rule and no obligation tells the references apart".to_owned(),
        };
    }
    Ok(query)
}
