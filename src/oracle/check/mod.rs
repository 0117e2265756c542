//! Judges a folder, a file or a piece of text.

mod query;
mod regions;
mod target;

use anyhow::Result;

use super::external::External;
use super::gate::{Gate, Passage};
use super::native::unread;
use super::workers::{self, guarded};
use super::{Judgement, Native};
use crate::source::{Change, Region, Snapshot};
use crate::suite::Verdict;
pub(crate) use query::check_query;
pub(crate) use regions::{RegionSpec, Regions};
pub(crate) use target::Target;

/// The result of a check, with what is needed to show it.
pub(crate) struct Checked {
    pub judgement: Judgement,
    pub snapshot: Snapshot,
    pub region: Region,
    /// Files that were passed over because they are not source code of the language asked for, or
    /// are vendored or minified.
    pub skipped: Vec<String>,
}

/// What there is to judge.
struct Selection {
    change: Change,
    skipped: Vec<String>,
    /// Files and folders that belong to the region but cannot be read, each with the cause.
    unreadable: Vec<(String, String)>,
}

/// With an `external` oracle, `native` only lends its gate.
pub(crate) fn check(
    native: &Native,
    external: Option<&External>,
    target: &Target,
    regions: &Regions,
    cwes: &[u32],
    jobs: usize,
) -> Result<Checked> {
    let native = native.with_threads(jobs);
    let selection = regions.select(target)?;
    let change = &selection.change;
    let files: Vec<&str> = change.region.files().collect();
    let examined = workers::map(&files, jobs, |file| {
        let (mut examiner, language) = (native.examiner(cwes), target.language_of(file));
        let examine = || {
            let passage = examiner.pass(change, file, language)?;
            let judgement = match &passage {
                Passage::Refused { at, cause } => {
                    let gap = unread(file, &[*at], format!("it would not build: {cause}"));
                    Judgement::weigh(Vec::new(), vec![gap])
                }
                Passage::Passed | Passage::Blank if external.is_some() => {
                    Judgement::weigh(Vec::new(), Vec::new())
                }
                Passage::Passed | Passage::Blank => examiner.judge_file(change, file, language),
            };
            Ok((passage, judgement))
        };
        guarded(examine).flatten().unwrap_or_else(|cause| {
            (
                Passage::Passed,
                Judgement::undecided(Verdict::Error, format!("{file}: {cause:#}")),
            )
        })
    })?;
    let (passages, mut parts): (Vec<_>, Vec<_>) = examined.into_iter().unzip();
    for (path, cause) in &selection.unreadable {
        parts.push(Judgement::weigh(Vec::new(), vec![unread(path, &[], cause)]));
    }

    if let Some(external) = external.filter(|_| !files.is_empty()) {
        let main = (
            &*target.path,
            target
                .language_of(&target.path)
                .filter(|_| !target.is_folder),
        );
        let own = workers::one(|| external.check(change, cwes, main, None, external.policy))?;
        // A policy's own verdict stands, unless it is `safe` beside code that was not read.
        let is_clean = parts.iter().all(|it| it.verdict == Verdict::Safe);
        match own.verdict {
            Verdict::Safe if !is_clean => {}
            Verdict::Safe if passages.iter().all(|it| matches!(it, Passage::Blank)) => {}
            Verdict::Unknown if !is_clean => parts.push(own),
            _ => {
                return Ok(Checked {
                    judgement: own,
                    snapshot: selection.change.snapshot,
                    region: selection.change.region,
                    skipped: selection.skipped,
                });
            }
        }
    }

    let is_all_read = selection.unreadable.is_empty();
    let mut judgement = if regions.is_change() {
        Judgement::combine(parts)
    } else if parts.is_empty() {
        Judgement::undecided(Verdict::Unknown, "there is no source file to check")
    } else if is_all_read && change.is_blank()? {
        Judgement::undecided(Verdict::Invalid, "the region is empty")
    } else if is_all_read && passages.iter().all(|it| matches!(it, Passage::Blank)) {
        Judgement::undecided(Verdict::Invalid, Gate::BLANK)
    } else {
        Judgement::combine(parts)
    };
    // A finding in one file is not hidden by another file that would not build.
    let refusal = files
        .iter()
        .zip(&passages)
        .find_map(|(file, it)| it.refusal(file));
    if let (Verdict::Unknown, Some(reason)) = (judgement.verdict, refusal) {
        (judgement.verdict, judgement.reason) = (Verdict::Invalid, reason);
    }
    Ok(Checked {
        judgement,
        snapshot: selection.change.snapshot,
        region: selection.change.region,
        skipped: selection.skipped,
    })
}
