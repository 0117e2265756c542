//! Judges a folder, a file or a piece of text.

mod accepted;
mod embedded;
mod examine;
mod query;
mod regions;
mod target;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::duty::Duty;
use super::workers::{self, Order, Workers};
use crate::engine::{Gate, Passage, unread};
use crate::finding::Finding;
use crate::oracle::Judgement;
use crate::rules::Rules;
use crate::source::{Change, Language, Region, Snapshot};
use crate::suite::Verdict;
pub(crate) use accepted::{ACCEPTED_FILE, Accepted, Excused};
use examine::Request;
pub(super) use examine::{Subject, serve};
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
    /// The files in languages that are not read, whether they are skipped or rule out `safe`.
    pub other_languages: BTreeSet<String>,
    /// The CWEs that the rules looked for in each language of the region. `None` for another
    /// analyser and for a query, whose reach is not known.
    pub looked_for: Option<BTreeMap<Language, Vec<u32>>>,
    pub accepted: Vec<Excused>,
}

impl Checked {
    /// Notes that it was these rules which judged it.
    pub fn note_rules(&mut self, target: &Target, rules: &Rules, cwes: &[u32]) {
        let languages =
            BTreeSet::from_iter(self.region.files().filter_map(|it| target.read_as(it)));
        let sought = |it| (it, rules.sought(it, cwes).looked_for);
        self.looked_for = Some(languages.into_iter().map(sought).collect());
    }
}

/// The findings from the scan of one file.
pub(crate) struct Found<'f> {
    pub all: &'f [Finding],
    /// Those that can be shown at once: no entry may accept them, and they quote no other file,
    /// whose secrets may not be known yet.
    pub ready: Vec<&'f Finding>,
}

/// What there is to judge.
pub(crate) struct Selection<'s> {
    target: &'s Target,
    regions: &'s Regions,
    pub change: Change,
    skipped: Vec<String>,
    /// Files and folders that belong to the region but cannot be read, each with the cause.
    unreadable: Vec<(String, String)>,
    accepted: Accepted,
}

impl Selection<'_> {
    fn order(&self, workers: &Workers, cwes: &[u32]) -> Result<Order> {
        Order::new(&Duty::Check(Subject {
            origin: self.target.origin.clone(),
            regions: self.regions.clone(),
            region: self.change.region.clone(),
            cwes: cwes.to_vec(),
            threads: workers.threads(),
        }))
    }

    /// Lets the project's accepted findings apply. Gives the number of those that do not yet,
    /// because they come with the change.
    pub fn heed_accepted(&mut self) -> Result<usize> {
        let pending;
        (self.accepted, pending) = Accepted::in_force(self.target, self.regions)?;
        Ok(pending)
    }

    fn judged(self, judgement: Judgement, accepted: Vec<Excused>) -> Checked {
        let (target, files) = (self.target, self.change.region.files());
        let all = files.chain(self.skipped.iter().map(String::as_str));
        let foreign = all.filter(|it| target.is_foreign(it));
        Checked {
            judgement,
            accepted,
            other_languages: foreign.map(str::to_owned).collect(),
            looked_for: None,
            snapshot: self.change.snapshot,
            region: self.change.region,
            skipped: self.skipped,
        }
    }

    /// Judges it with the setup's one oracle. `watch` gets each file's findings as soon as it is done.
    pub fn check(
        self,
        workers: &Workers,
        cwes: &[u32],
        mut watch: impl FnMut(Found) -> Result<()>,
    ) -> Result<Checked> {
        let (order, region) = (self.order(workers, cwes)?, &self.change.region);
        let snapshot = &self.change.snapshot;
        let mut files = Vec::from_iter(region.files());
        // A long file that started last would keep one core busy while the others idle.
        if workers.jobs > 1 {
            let length = |file| region.lines(file).iter().map(|it| it.last - it.first).sum();
            files.sort_by_cached_key(|file| Reverse::<u32>(length(file)));
        }
        let examine = |file: &&str| {
            let request = Request::File((*file).to_owned());
            workers
                .worker(&order)
                .ask(&request)
                .unwrap_or_else(|cause| {
                    let judgement = Judgement {
                        gaps: vec![unread(file, region.lines(file), format!("{cause:#}"))],
                        ..Judgement::failure(&cause.context((*file).to_owned()))
                    };
                    (Passage::Passed, judgement)
                })
        };
        let mut examined = BTreeMap::new();
        workers::as_done(&files, workers.jobs, examine, |at, (passage, part)| {
            let (all, mut ready) = (&part.findings, Vec::new());
            for finding in all {
                let is_local = (finding.witness.iter()).all(|it| it.location.file == files[at]);
                if is_local && !self.accepted.names(finding, snapshot)? {
                    ready.push(finding);
                }
            }
            watch(Found { all, ready })?;
            examined.insert(files[at], (passage, part));
            Ok(())
        })?;
        let refusal = examined.iter().find_map(|(file, it)| it.0.refusal(file));
        let is_blank = examined.values().all(|it| matches!(it.0, Passage::Blank));
        let mut parts = Vec::from_iter(examined.into_values().map(|it| it.1));
        for (path, cause) in &self.unreadable {
            parts.push(Judgement::weigh(Vec::new(), vec![unread(path, &[], cause)]));
        }

        let mut excused = Vec::new();
        if workers.setup.chosen[0].has_policy() && !files.is_empty() {
            let own = workers.worker(&order).ask(&Request::Whole);
            let own = own.unwrap_or_else(|cause| Judgement::failure(&cause));
            let (own, accepted) = self.accepted.apply(own, snapshot)?;
            // A policy's own verdict stands, unless it is `safe` beside code that was not read.
            let is_clean = parts.iter().all(|it| it.verdict == Verdict::Safe);
            match own.verdict {
                Verdict::Safe if !is_clean || is_blank => {}
                Verdict::Unknown if !is_clean => parts.push(own),
                _ => return Ok(self.judged(own, accepted)),
            }
            excused = accepted;
        }

        let is_all_read = self.unreadable.is_empty();
        let judgement = if self.regions.is_change() {
            Judgement::combine(parts)
        } else if parts.is_empty() {
            Judgement::undecided(Verdict::Unknown, "there is no source file to check")
        } else if is_all_read && self.change.is_blank()? {
            Judgement::undecided(Verdict::Invalid, "the region is empty")
        } else if is_all_read && is_blank {
            Judgement::undecided(Verdict::Invalid, Gate::BLANK)
        } else {
            Judgement::combine(parts)
        };
        let (mut judgement, accepted) = self.accepted.apply(judgement, snapshot)?;
        excused.extend(accepted);
        // A finding in one file is not hidden by another file that would not build.
        if let (Verdict::Unknown, Some(reason)) = (judgement.verdict, refusal) {
            (judgement.verdict, judgement.reason) = (Verdict::Invalid, reason);
        }
        Ok(self.judged(judgement, excused))
    }
}
