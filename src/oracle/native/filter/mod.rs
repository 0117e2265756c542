//! The region filter: which findings count against a change, and by which step.

mod baseline;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use anyhow::Result;

use super::scanner::Scanner;
use crate::finding::{Crossing, CrossingKind, Finding, Step};
use crate::oracle::harm;
use crate::source::{Change, Language, LineRange, Region};
use baseline::{Identity, Known};

/// Remembers its scans of the baseline, so every change that it sees must have the same one.
#[derive(Default)]
pub(super) struct Filter {
    scans: HashMap<(String, Vec<LineRange>), Known>,
}

impl Filter {
    /// Sets `crossing` on the findings that a scan of one file of the region gave.
    pub fn mark(
        &mut self,
        findings: &mut [Finding],
        change: &Change,
        origin: (&str, Language),
        scanner: &mut Scanner,
    ) -> Result<()> {
        let mut seen = HashMap::new();
        for finding in findings {
            finding.crossing = direct_crossing(finding, &change.region);
            if finding.crossing.is_some() || finding.latent || change.baseline.is_none() {
                continue;
            }
            let identity = Identity::of(finding, &change.snapshot)?;
            let count = seen.entry(identity.clone()).or_insert(0);
            *count += 1;
            let suspect = Suspect {
                finding,
                identity,
                count: *count,
            };
            if self.is_new(&suspect, change, origin, scanner)? {
                finding.crossing = Some(crossing(CrossingKind::New, harm(finding)));
            }
        }
        Ok(())
    }

    /// Whether the baseline lacks the finding, both around the region and around the harm.
    ///
    /// The second look matters when only the change calls the harm's function: a scan around the
    /// baseline's region never gets there, and would make that function's old faults seem new.
    fn is_new(
        &mut self,
        suspect: &Suspect,
        change: &Change,
        (file, language): (&str, Language),
        scanner: &mut Scanner,
    ) -> Result<bool> {
        let Some(baseline) = &change.baseline else {
            return Ok(false);
        };
        let mut lacks = |file: &str, language, focus: &[LineRange]| -> Result<bool> {
            let key = (file.to_owned(), focus.to_vec());
            if !self.scans.contains_key(&key) {
                let known = Known::scan(baseline, file, language, focus, scanner)?;
                self.scans.insert(key.clone(), known);
            }
            Ok(self.scans[&key].lacks(suspect))
        };
        if !lacks(file, language, baseline.region.lines(file))? {
            return Ok(false);
        }
        let at = &harm(suspect.finding).location;
        let backwards = change.snapshot.align(&baseline.snapshot, &at.file)?;
        let own_language = Language::from_path(&at.file).filter(|_| at.file != file);
        lacks(
            &at.file,
            own_language.unwrap_or(language),
            &backwards.carry(at.into()),
        )
    }
}

/// A finding that crosses nothing directly, and may be new.
struct Suspect<'f> {
    finding: &'f Finding,
    identity: Identity,
    /// How many such findings there have been so far, this one included.
    count: usize,
}

/// The step nearest to the harm that lies in the region: of the witness, or else an influence.
fn direct_crossing(finding: &Finding, region: &Region) -> Option<Crossing> {
    let search = |kind, steps: &[Step]| {
        let step = steps.iter().rfind(|step| region.touches(&step.location))?;
        Some(crossing(kind, step))
    };
    search(CrossingKind::Step, &finding.witness)
        .or_else(|| search(CrossingKind::Between, &finding.influences))
}

fn crossing(kind: CrossingKind, step: &Step) -> Crossing {
    let step = step.clone();
    Crossing { kind, step }
}
