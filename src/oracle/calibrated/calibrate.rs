//! Derives a task's query from its references.

use anyhow::Result;

use super::anchors::Anchors;
use super::query::{Mark, Query};
use super::view::View;
use crate::analysis::obligation::{Reference, Standing, assess, derive};
use crate::engine::{Session, span_of};
use crate::ir::Span;
use crate::source::{Change, LineRange};
use crate::suite::{Site, Task};

/// A query shows this many lines of the fix, and holds this many obligations.
const MAX_FIX_LINES: usize = 200;
const MAX_OBLIGATIONS: usize = 12;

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

fn compare(session: &mut Session, task: &Task, references: &[Change; 2]) -> Result<Query> {
    let mut query = Query::new(task);
    query.region = anchors(references.each_ref(), &task.file)?;
    query.fix = fix(references)?;
    let [vulnerable, patched] = references;
    let mut before = View::of(session, vulnerable)?;
    let mut after = View::of(session, patched)?;

    query.tolerated = after
        .marks(patched)?
        .into_iter()
        .map(|(mark, _)| mark)
        .collect();
    query.targets = before
        .unexcused(vulnerable, &query.tolerated)?
        .into_iter()
        .map(|(mark, _)| mark)
        .collect();
    query
        .targets
        .dedup_by(|a, b| (&a.rule, &a.at) == (&b.rule, &b.at));
    query
        .tolerated
        .iter_mut()
        .for_each(|it: &mut Mark| it.message.clear());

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
        ));
    }
    // Functions may share a name, and must then agree.
    query.obligations.retain(|it| {
        matches!(assess(it, &mut before.functions), Standing::Broken(breach) if breach.doubt.is_none()) && !matches!(assess(it, &mut after.functions), Standing::Broken(_))
    });
    before.note_unfinished();
    after.note_unfinished();
    query.obligations.truncate(MAX_OBLIGATIONS);
    // A rule that sees the flaw also knows the other ways to mend it.
    query
        .obligations
        .iter_mut()
        .for_each(|it| it.advisory = !query.targets.is_empty());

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
