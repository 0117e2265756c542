//! Runs the front ends and the analyses over a file.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::analysis::{Fault, Knowledge, Note};
use crate::finding::{Finding, Location, Scan, Step};
use crate::ir::{FileId, Span};
use crate::lang::c::{DefinitionIndex, Workspace};
use crate::lang::script;
use crate::oracle::harm;
use crate::recent::Recent;
use crate::rules::{Rules, Threat};
use crate::source::{Language, LineRange, Snapshot, SourceFile};

/// Which analyses a scan needs.
pub(crate) struct Wanted<'w> {
    pub memory: bool,
    pub taint: bool,
    pub threats: &'w [Threat],
    /// The CWEs whose families are asked for. If there are none, all are.
    pub cwes: &'w [u32],
}

/// What all threads of a run share.
#[derive(Clone)]
pub(crate) struct Engine {
    rules: Arc<Rules>,
    index: Arc<DefinitionIndex>,
    /// How many threads may share one heavy file.
    pub(super) threads: usize,
}

/// One thread's caches, for one task or one checked file.
pub(crate) struct Session<'e> {
    pub(super) engine: &'e Engine,
    pub(super) rules: &'e Rules,
    pub(super) scripts: Recent<script::Index>,
    pub(super) workspace: Workspace,
    /// By the generation of the project that it holds for.
    pub(super) known: Recent<Knowledge>,
}

impl Engine {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self {
            rules,
            index: Arc::default(),
            threads: 1,
        }
    }

    pub fn session(&self) -> Session<'_> {
        Session {
            engine: self,
            rules: &self.rules,
            workspace: Workspace::new(self.index.clone()),
            known: Recent::new(3),
            scripts: Recent::new(2),
        }
    }
}

pub(crate) fn span_of(source: &SourceFile, lines: LineRange) -> Span {
    let bytes = source.byte_range(lines);
    Span {
        file: FileId::MAIN,
        start: bytes.start as u32,
        end: bytes.end as u32,
    }
}

/// What two reports of one flaw have in common.
pub(super) fn identity(finding: &Finding) -> (String, Location) {
    (finding.rule.clone(), harm(finding).location.clone())
}

/// Of the findings of one rule at one place, the strongest is kept.
fn strongest(findings: Vec<Finding>) -> Vec<Finding> {
    let (mut kept, mut places) = (Vec::<Finding>::new(), FxHashMap::default());
    let strength = |finding: &Finding| (!finding.latent, finding.confidence);
    for finding in findings {
        match places.entry(identity(&finding)) {
            Entry::Vacant(place) => {
                place.insert(kept.len());
                kept.push(finding);
            }
            Entry::Occupied(place) if strength(&finding) > strength(&kept[*place.get()]) => {
                kept[*place.get()] = finding;
            }
            Entry::Occupied(_) => {}
        }
    }
    kept
}

impl Session<'_> {
    /// Analyses the functions of `file` that overlap `focus`, with their callees and callers.
    pub fn scan(
        &mut self,
        snapshot: &Snapshot,
        file: &str,
        language: Language,
        focus: &[LineRange],
        wanted: &Wanted,
    ) -> Result<Scan> {
        let source = snapshot.require(file)?;
        let focus: Vec<Span> = focus.iter().map(|lines| span_of(&source, *lines)).collect();
        let mut scan = match language {
            Language::C | Language::Cpp => {
                self.scan_compiled(snapshot, source, language, &focus, wanted)
            }
            _ => self.scan_script(snapshot, source, language, &focus, wanted),
        }?;
        scan.findings = strongest(scan.findings);
        Ok(scan)
    }

    /// Turns a fault into a finding.
    pub(super) fn add(&self, locate: &dyn Fn(Span) -> Location, fault: Fault, scan: &mut Scan) {
        let Some(rule) = self.rules.rule(fault.rule) else {
            return;
        };
        let steps = |notes: Vec<Note>| {
            notes
                .into_iter()
                .map(|(span, message)| Step {
                    location: locate(span),
                    message,
                })
                .collect()
        };
        scan.findings.push(Finding {
            rule: rule.id.clone(),
            cwe: rule.cwe,
            message: fault.message,
            function: Some(fault.function.into()),
            confidence: (fault.confidence * 100.0).round() / 100.0,
            latent: fault.latent,
            witness: steps(fault.witness),
            influences: steps(fault.influences),
            crossing: None,
        });
    }
}
