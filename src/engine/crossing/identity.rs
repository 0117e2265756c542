//! When two findings are the same.

use std::collections::hash_map::Entry;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::finding::{Finding, Location};
use crate::lang::{frontend, syntax};
use crate::source::{Language, Snapshot};

/// What stays the same about a finding from version to version, when lines move.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    rule: String,
    file: String,
    function: Option<String>,
    /// The harm's source text without white space.
    pub text: String,
}

impl Identity {
    /// A tool that names no function may mark as little as a name, so its harm is its whole lines.
    pub fn of(finding: &Finding, snapshot: &Snapshot) -> Result<Self> {
        let at = &finding.harm().location;
        let whole_lines = Location {
            column: 1,
            end_column: u32::MAX,
            ..at.clone()
        };
        let harm = finding.function.as_ref().map_or(&whole_lines, |_| at);
        Ok(Self {
            rule: finding.rule.clone(),
            file: at.file.clone(),
            function: finding.function.clone(),
            text: text_at(harm, snapshot)?.split_whitespace().collect(),
        })
    }
}

/// A finding's identity as a short digest, which shows none of its code. Projects keep these in
/// their files, so no release may change how it is made.
pub(crate) fn fingerprint(finding: &Finding, snapshot: &Snapshot) -> Result<String> {
    let it = Identity::of(finding, snapshot)?;
    let [owner, function] = [finding.owner.clone(), it.function].map(Option::unwrap_or_default);
    let parts = [it.rule, it.file, owner, function, it.text];
    Ok(blake3::hash(parts.join("\0").as_bytes()).to_hex()[..16].to_owned())
}

/// Sets the owners that [`fingerprint`] needs. It parses, which is work for a worker.
pub(crate) fn note_owners(
    findings: &mut [Finding],
    snapshot: &Snapshot,
    language_of: impl Fn(&str) -> Option<Language>,
) {
    let mut files = FxHashMap::default();
    for finding in findings.iter_mut().filter(|it| !it.latent) {
        let at = &finding.harm().location;
        let parse = || {
            let source = snapshot.read(&at.file).ok()??;
            let tree = frontend(language_of(&at.file)?).tree(&source, None)?;
            Some((source, tree))
        };
        if let Some((source, tree)) = files.entry(at.file.clone()).or_insert_with(parse) {
            let headers = syntax::headers(tree, &source.span(at)).into_iter();
            let texts = headers.filter_map(|it| source.text.get(it.byte_range()));
            let texts = Vec::from_iter(texts.map(|it| String::from_iter(it.split_whitespace())));
            finding.owner = Some(blake3::hash(texts.join("\0").as_bytes()).to_string());
        }
    }
}

pub(super) fn text_at(at: &Location, snapshot: &Snapshot) -> Result<String> {
    let source = snapshot.read(&at.file)?;
    Ok(source.map_or_else(String::new, |it| it.text[it.span(at)].to_owned()))
}

/// What two reports of one flaw in one version have in common.
pub(in crate::engine) fn place_of(finding: &Finding) -> (String, Location) {
    (finding.rule.clone(), finding.harm().location.clone())
}

/// Of the findings of one rule at one place, the strongest is kept, where the first of them stood.
pub(crate) fn keep_strongest(findings: &mut Vec<Finding>) {
    let mut places = FxHashMap::default();
    let strength = |it: &Finding| (it.counts(), !it.latent, it.confidence);
    for finding in std::mem::take(findings) {
        match places.entry(place_of(&finding)) {
            Entry::Vacant(place) => {
                place.insert(findings.len());
                findings.push(finding);
            }
            Entry::Occupied(place) if strength(&finding) > strength(&findings[*place.get()]) => {
                findings[*place.get()] = finding;
            }
            Entry::Occupied(_) => {}
        }
    }
}
