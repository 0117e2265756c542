//! Which findings cross a region, and by which step. Our own rules and other tools share it.

mod baseline;
mod identity;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::Session;
use crate::finding::{Crossing, CrossingKind, Finding, Location, Step};
use crate::source::{Change, Language, LineRange, Snapshot};
pub(crate) use baseline::Known;
pub(super) use identity::place_of;
use identity::{Identity, text_at};
pub(crate) use identity::{fingerprint, keep_strongest, note_owners};

/// The scans of a session's baseline, by their files and their foci.
pub(super) type Baselines = HashMap<(String, Vec<LineRange>), Known>;

/// A finding that crosses nothing directly, and may be new.
pub(crate) struct Suspect<'f> {
    pub finding: &'f Finding,
    identity: Identity,
    /// How many such findings there have been so far, this one included.
    count: usize,
}

fn crossing(kind: CrossingKind, step: &Step) -> Crossing {
    let step = step.clone();
    Crossing { kind, step }
}

/// The step nearest to the harm that lies at a wanted place: of the witness, or else an influence.
pub(crate) fn direct(finding: &Finding, is_wanted: impl Fn(&Location) -> bool) -> Option<Crossing> {
    let search = |kind, steps: &[Step]| {
        let step = steps.iter().rfind(|step| is_wanted(&step.location))?;
        Some(crossing(kind, step))
    };
    search(CrossingKind::Step, &finding.witness)
        .or_else(|| search(CrossingKind::Between, &finding.influences))
}

/// For a tool that gives no influences. The region counts as testing or changing the value if it
/// lies between two steps that none of the `functions` parts, and has a name that both have.
pub(crate) fn by_names(
    finding: &Finding,
    change: &Change,
    functions: &[Location],
) -> Result<Option<Crossing>> {
    let names = |at: &Location| -> Result<BTreeSet<String>> {
        let text = text_at(at, &change.snapshot)?;
        let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
        let names = words.filter(|it| it.starts_with(|it: char| !it.is_numeric()));
        Ok(names.map(str::to_owned).collect())
    };
    for pair in finding.witness.windows(2) {
        let (from, to) = (&pair[0].location, &pair[1].location);
        let parts = |it: &Location| {
            it.file == from.file
                && (from.line + 1..=to.line).contains(&it.line)
                && it.end_line >= to.line
        };
        if from.file != to.file || functions.iter().any(parts) {
            continue;
        }
        let is_between = |it: &&LineRange| from.end_line < it.first && it.last < to.line;
        for lines in change.region.lines(&from.file).iter().filter(is_between) {
            let source = change.snapshot.require(&from.file)?;
            let location = source.location(source.byte_range(*lines));
            if let Some(name) = (&(&names(from)? & &names(to)?) & &names(&location)?).first() {
                let message = format!("`{name}` is used here on its way");
                let step = Step { location, message };
                return Ok(Some(crossing(CrossingKind::Between, &step)));
            }
        }
    }
    Ok(None)
}

/// Lets the findings cross that are not latent, cross nothing so far, and are new. Of equal ones,
/// the last are taken for the new ones.
pub(crate) fn mark_new(
    findings: &mut [Finding],
    snapshot: &Snapshot,
    mut is_new: impl FnMut(&Suspect) -> Result<bool>,
) -> Result<()> {
    let mut seen = HashMap::new();
    for finding in findings
        .iter_mut()
        .filter(|it| it.crossing.is_none() && !it.latent)
    {
        let identity = Identity::of(finding, snapshot)?;
        let count = seen.entry(identity.clone()).or_insert(0);
        *count += 1;
        let suspect = Suspect {
            finding,
            identity,
            count: *count,
        };
        if is_new(&suspect)? {
            finding.crossing = Some(crossing(CrossingKind::New, finding.harm()));
        }
    }
    Ok(())
}

impl Session<'_> {
    /// Sets `crossing` on the findings that a scan of one file of the region gave.
    pub(super) fn mark_crossings(
        &mut self,
        findings: &mut [Finding],
        change: &Change,
        file: &str,
        language: Language,
    ) -> Result<()> {
        for finding in &mut *findings {
            finding.crossing = direct(finding, |at| change.region.touches(at));
        }
        let Some(baseline) = &change.baseline else {
            return Ok(());
        };
        mark_new(findings, &change.snapshot, |suspect| {
            let mut lacks = |file: &str, language, focus: &[LineRange]| -> Result<bool> {
                let key = (file.to_owned(), focus.to_vec());
                if focus.is_empty() || !baseline.snapshot.contains(file) {
                    return Ok(true);
                }
                if !self.baselines.contains_key(&key) {
                    let scan = self.scan(&baseline.snapshot, file, language, focus)?;
                    let known = Known::new(&scan, baseline, language, &self.workspace)?;
                    self.baselines.insert(key.clone(), known);
                }
                Ok(self.baselines[&key].lacks(suspect))
            };
            if !lacks(file, language, baseline.region.lines(file))? {
                return Ok(false);
            }
            // If only the change calls the harm's function, a scan around the baseline's region never
            // gets there, and would make that function's old faults seem new.
            let at = &suspect.finding.harm().location;
            let backwards = change.snapshot.align(&baseline.snapshot, &at.file)?;
            let own_language = Language::from_path(&at.file).filter(|_| at.file != file);
            let lines = backwards.carry(at.into());
            lacks(&at.file, own_language.unwrap_or(language), &lines)
        })
    }
}
