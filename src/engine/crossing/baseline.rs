//! What a scan of the baseline says about a finding.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{Identity, Suspect, text_at};
use crate::finding::{Gap, Scan};
use crate::lang::{Workspace, syntax};
use crate::source::{Baseline, Language, Snapshot};

/// One scan of the baseline.
pub(crate) struct Known {
    /// Latent findings are left out: a change that triggers one has made it new.
    counts: HashMap<Identity, usize>,
    /// The texts of the operations that the scan left open. It cannot be said to lack their faults.
    unsettled: HashSet<String>,
    /// The files with gaps, each with the function that holds the gap if that can be told.
    blind_spots: Vec<(String, Option<String>)>,
    /// A gap in the region hides what its function passes to callees and callers, too.
    blind_in_region: bool,
}

impl Known {
    pub fn new(
        scan: &Scan,
        baseline: &Baseline,
        language: Language,
        workspace: &Workspace,
    ) -> Result<Self> {
        let mut counts = HashMap::new();
        for finding in scan.findings.iter().filter(|finding| !finding.latent) {
            let identity = Identity::of(finding, &baseline.snapshot)?;
            *counts.entry(identity).or_insert(0) += 1;
        }
        let own = scan
            .unsettled
            .iter()
            .filter(|at| !baseline.region.lines(&at.file).is_empty());
        Ok(Self {
            counts,
            unsettled: own
                .map(|at| {
                    Ok(text_at(at, &baseline.snapshot)?
                        .split_whitespace()
                        .collect())
                })
                .collect::<Result<_>>()?,
            blind_spots: blind_spots(&scan.gaps, &baseline.snapshot, language, workspace)?,
            blind_in_region: scan
                .gaps
                .iter()
                .any(|g| baseline.region.touches(&g.location)),
        })
    }

    /// Whether the scan has too few findings like this one.
    pub fn has_fewer(&self, suspect: &Suspect) -> bool {
        self.counts.get(&suspect.identity).copied().unwrap_or(0) < suspect.count
    }

    /// Whether the scan would have had this finding if the baseline did, and has too few of them.
    pub fn lacks(&self, suspect: &Suspect) -> bool {
        let finding = suspect.finding;
        let hides = |(file, function): &(String, Option<String>)| {
            *file == finding.harm().location.file
                && match (function, &finding.function) {
                    (Some(blind), Some(harmed)) => unqualified(blind) == unqualified(harmed),
                    _ => true,
                }
        };
        self.has_fewer(suspect)
            && !self.unsettled.contains(&suspect.identity.text)
            && !self.blind_in_region
            && !self.blind_spots.iter().any(hides)
    }
}

fn blind_spots(
    gaps: &[Gap],
    snapshot: &Snapshot,
    language: Language,
    workspace: &Workspace,
) -> Result<Vec<(String, Option<String>)>> {
    let mut spots = Vec::new();
    for in_one_file in gaps.chunk_by(|a, b| a.location.file == b.location.file) {
        let file = &in_one_file[0].location.file;
        let Some(source) = snapshot.read(file)? else {
            continue;
        };
        let parsed = workspace.syntax(&source, language);
        spots.extend(in_one_file.iter().map(|gap| {
            let bytes = source.span(&gap.location);
            let root = parsed.as_ref().map(|it| it.tree.root_node());
            let node = root.and_then(|root| root.descendant_for_byte_range(bytes.start, bytes.end));
            let function = node.and_then(|node| syntax::enclosing_function(node, &source));
            (file.clone(), function.map(str::to_owned))
        }));
    }
    Ok(spots)
}

fn unqualified(function: &str) -> &str {
    function.rsplit("::").next().unwrap_or(function)
}
