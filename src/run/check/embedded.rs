//! Judges the code inside a notebook or a page, and gives its places in that file.

use std::collections::HashSet;

use anyhow::Result;

use super::Target;
use crate::engine::Session;
use crate::engine::crossing::note_owners;
use crate::finding::{Location, Scan};
use crate::lang::frontend;
use crate::source::{Alignment, Change, Container, Omission, Region, SourceFile};

/// The document's code takes its place in the project, before the change and after it. So what has
/// changed is told by the code: new outputs are no change, and a script that leaves a comment is one.
pub(super) fn scan(
    session: &mut Session,
    (target, change): (&Target, &Change),
    container: Container,
) -> Result<Scan> {
    let file = session.question.file;
    let parses = |text: &str| {
        let tree = frontend(container.language()).parse(text);
        tree.is_some_and(|it| !it.root_node().has_error())
    };
    let document = change.snapshot.require(file)?;
    let embedded = container.open(&document, &parses);
    let (code, mut omissions) = (embedded.code(), embedded.omissions.clone());
    let snapshot = change.snapshot.with_file(code.clone());
    let inner = match &change.baseline {
        Some(baseline) => {
            let old_document = baseline.snapshot.read(file)?;
            let old_document = old_document.unwrap_or_else(|| SourceFile::new(file, "").into());
            let old = container.open(&old_document, &parses);
            let known = HashSet::<_>::from_iter(old.omissions.iter().map(|it| &it.text));
            omissions.retain(|it| !known.contains(&it.text));
            let lines = Alignment::new(&old.code().text, &code.text).changed();
            let before = baseline.snapshot.with_file(old.code());
            Change::new(&before, snapshot, Region::of(file, lines))?
        }
        None => {
            omissions.retain(|it| change.region.touches(&it.gap.location));
            let lines = embedded.lines_from(&code, change.region.lines(file));
            Change {
                snapshot,
                region: Region::of(file, lines),
                baseline: None,
            }
        }
    };

    let mut scan = Scan::default();
    if !inner.region.lines(file).is_empty() {
        scan = session.scan_part(&inner, file)?;
    }
    note_owners(&mut scan.findings, &inner.snapshot, |it| target.read_as(it));
    for at in places(&mut scan).filter(|it| it.file == file) {
        *at = embedded.locate(&code, at);
    }
    for it in omissions {
        match it.why {
            Omission::Foreign(weight) if !target.minds(weight) => scan.assumptions.push(it.gap),
            _ => scan.gaps.push(it.gap),
        }
    }
    Ok(scan)
}

fn places(scan: &mut Scan) -> impl Iterator<Item = &mut Location> {
    let steps = scan.findings.iter_mut().flat_map(|it| {
        let crossing = it.crossing.iter_mut().map(|it| &mut it.step);
        crossing.chain(&mut it.witness).chain(&mut it.influences)
    });
    let gaps = scan.gaps.iter_mut().chain(&mut scan.assumptions);
    (steps.map(|it| &mut it.location)).chain(gaps.map(|it| &mut it.location))
}
