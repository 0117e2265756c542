//! A version of a project with its region, beside the code that it replaced.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Alignment, Region, Snapshot};

/// The code to judge, and where to look.
#[derive(Clone)]
pub(crate) struct Change {
    pub snapshot: Snapshot,
    pub region: Region,
    /// `None` if nothing is known about the code before.
    pub baseline: Option<Baseline>,
}

/// The code before a change.
#[derive(Clone)]
pub(crate) struct Baseline {
    pub snapshot: Snapshot,
    /// The lines that the change's region stands in place of.
    pub region: Region,
    /// The region was cut out, so the code need not build.
    pub has_hole: bool,
}

impl Change {
    /// A change whose region is given, and is traced back to find the baseline's.
    pub fn new(before: &Snapshot, after: Snapshot, region: Region) -> Result<Self> {
        let mut replaced = Region::default();
        for file in region.files() {
            let backwards = after.align(before, file)?;
            let lines = region.lines(file).iter();
            replaced.add(file, lines.flat_map(|&lines| backwards.carry(lines)));
        }
        Ok(Self {
            snapshot: after,
            region,
            baseline: Some(Baseline {
                snapshot: before.clone(),
                region: replaced,
                has_hole: false,
            }),
        })
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        let has_same_baseline = match (&self.baseline, &other.baseline) {
            (Some(own), Some(other)) => {
                own.snapshot.is(&other.snapshot) && own.region == other.region
            }
            (own, other) => own.is_none() && other.is_none(),
        };
        has_same_baseline && self.snapshot.is(&other.snapshot) && self.region == other.region
    }

    /// Whether the region holds nothing but white space.
    pub fn is_blank(&self) -> Result<bool> {
        self.holds_only("")
    }

    /// Whether each range of the region is blank or is `filler`, apart from white space around it.
    pub fn holds_only(&self, filler: &str) -> Result<bool> {
        for path in self.region.files() {
            let Some(file) = self.snapshot.read(path)? else {
                continue;
            };
            let ranges = self.region.lines(path).iter();
            let mut texts = ranges.map(|&lines| file.text[file.byte_range(lines)].trim());
            if texts.any(|text| !text.is_empty() && text != filler.trim()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Snapshot {
    /// The diff of one file from this snapshot to another. A missing file counts as empty.
    pub fn align(&self, new: &Self, path: &str) -> Result<Alignment> {
        let [old, new] = [self.read_listed(path)?, new.read_listed(path)?];
        let [old, new] = [&old, &new].map(|file| file.as_ref().map_or("", |file| &file.text));
        Ok(Alignment::new(old, new))
    }

    /// The files that differ between two snapshots, or that only one has.
    pub fn changed_paths(&self, new: &Self) -> Result<BTreeSet<String>> {
        let mut paths = BTreeSet::from_iter(self.paths()?.into_iter().chain(new.paths()?));
        paths.retain(|path| self.content_key(path) != new.content_key(path));
        Ok(paths)
    }

    /// The files of `new` that `wanted` accepts and that may differ from this snapshot's. None is read.
    pub fn touched(&self, new: &Self, wanted: impl Fn(&str) -> bool) -> Result<BTreeSet<String>> {
        let mut paths: BTreeSet<String> = match self.overlaid_paths(new) {
            Some(paths) => paths.into_iter().filter(|it| new.contains(it)).collect(),
            None => new.paths()?.into_iter().collect(),
        };
        // A listed file has no key if it cannot be opened by its name.
        let differs = |path: &str| {
            new.content_key(path)
                .is_none_or(|key| Some(key) != self.content_key(path))
        };
        paths.retain(|path| wanted(path) && differs(path));
        Ok(paths)
    }

    /// The lines of `new` that differ from this snapshot, in the files that `wanted` accepts.
    pub fn changed_lines(&self, new: &Self, wanted: impl Fn(&str) -> bool) -> Result<Region> {
        let mut region = Region::default();
        for path in &self.touched(new, wanted)? {
            region.add(path, self.align(new, path)?.changed());
        }
        Ok(region)
    }
}
