//! Judges a folder, a file or a piece of text.

mod query;
mod regions;
mod target;

use anyhow::Result;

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

pub(crate) fn check(
    native: &Native,
    target: &Target,
    regions: &Regions,
    cwes: &[u32],
    jobs: usize,
) -> Result<Checked> {
    let selection = regions.select(target)?;
    let change = &selection.change;
    let files: Vec<&str> = change.region.files().collect();
    let mut parts = workers::map(&files, jobs, |file| {
        guarded(|| {
            native
                .examiner(cwes)
                .judge_file(change, file, target.language_of(file))
        })
        .unwrap_or_else(|panic| Judgement::undecided(Verdict::Error, format!("{file}: {panic}")))
    })?;
    for (path, cause) in &selection.unreadable {
        parts.push(Judgement::weigh(Vec::new(), vec![unread(path, &[], cause)]));
    }

    let judgement = if regions.is_change() {
        Judgement::combine(parts)
    } else if parts.is_empty() {
        Judgement::undecided(Verdict::Unknown, "there is no source file to check")
    } else if selection.unreadable.is_empty() && change.is_blank()? {
        Judgement::undecided(Verdict::Invalid, "the region is empty")
    } else {
        Judgement::combine(parts)
    };
    Ok(Checked {
        judgement,
        snapshot: selection.change.snapshot,
        region: selection.change.region,
        skipped: selection.skipped,
    })
}
