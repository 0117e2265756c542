//! Runs the front ends and the analyses over the versions of some code, and keeps what crosses
//! their regions.

mod compiled;
pub(crate) mod crossing;
mod gate;
mod observe;
mod query;
mod queue;
mod scan;
mod scripts;
pub(crate) mod threads;

use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use lru::LruCache;

use crate::analysis::Knowledge;
use crate::finding::{Gap, Location, Scan};
use crate::ir::{FileId, Name, Span};
use crate::lang::Workspace;
use crate::lang::index::Definitions;
use crate::rules::{Rules, Threat};
use crate::source::{Change, Digest, LineRange, SourceFile};
use crate::suite::Question;
pub(crate) use gate::{Gate, Passage};

/// What all sessions of a process share.
#[derive(Clone)]
pub(crate) struct Engine {
    pub rules: Arc<Rules>,
    threats: Vec<Threat>,
    index: Arc<Definitions>,
    /// How many threads may share the functions of a heavy file. No result depends on it.
    pub threads: usize,
}

/// The work on one question, for versions that all have the same baseline. The oracles of a task
/// share one, so that each version is read and analysed once.
pub(crate) struct Session<'e> {
    engine: &'e Engine,
    pub rules: &'e Rules,
    pub question: Question<'e>,
    workspace: Workspace,
    /// By the generation of the project that it holds for.
    known: LruCache<u64, Rc<Knowledge>>,
    baselines: crossing::Baselines,
    /// The last change whose whole region was scanned.
    latest: Option<(Change, Scan)>,
    /// Functions without a model that count as sinks of the weaknesses that are asked about.
    sinks: Vec<Name>,
}

impl Engine {
    pub const THREATS: [Threat; 3] = [Threat::Remote, Threat::Stored, Threat::Parameters];

    /// With no threats given, it has [`Self::THREATS`].
    pub fn new(rules: Arc<Rules>, threats: &[Threat]) -> Self {
        Self {
            rules,
            threats: match threats {
                [] => Self::THREATS.to_vec(),
                given => given.to_vec(),
            },
            index: Arc::default(),
            threads: 1,
        }
    }

    /// Of all that its findings depend on, besides this build, the question and the code.
    pub fn settings(&self) -> Digest {
        Digest::of((self.rules.added(), format!("{:?}", self.threats)))
    }

    /// Only a thread with the [stack](threads::stack_bytes) for it may use a session.
    pub fn session<'e>(&'e self, question: Question<'e>) -> Session<'e> {
        Session {
            engine: self,
            rules: &self.rules,
            question,
            workspace: Workspace::new(self.index.clone()),
            known: LruCache::new(NonZero::new(3).unwrap()),
            baselines: crossing::Baselines::default(),
            latest: None,
            sinks: Vec::new(),
        }
    }
}

impl<'e> Session<'e> {
    pub fn threats(&self) -> &'e [Threat] {
        self.question.threats.unwrap_or(&self.engine.threats)
    }

    /// Scans a whole region. A change to another language, such as a test script beside C code,
    /// is not what the question is about: without rules it is passed over.
    pub fn scan_region(&mut self, change: &Change) -> Result<Scan> {
        if let Some((_, scan)) = self.latest.as_ref().filter(|it| it.0.is(change)) {
            return Ok(scan.clone());
        }
        let mut scan = Scan::default();
        for file in change.region.files() {
            match self.question.language_of(file) {
                Some(own) if self.question.is_foreign(own) && self.rules_for(own).is_empty() => {
                    scan.passed_over.push(file.to_owned())
                }
                _ => scan.absorb(self.scan_part(change, file)?),
            }
        }
        self.latest = Some((change.clone(), scan.clone()));
        Ok(scan)
    }

    /// The same with more sinks. Other scans of the session see nothing of it.
    pub fn scan_region_with(&mut self, change: &Change, sinks: &[Name]) -> Result<Scan> {
        if sinks.is_empty() {
            return self.scan_region(change);
        }
        let mut apart = self.engine.session(self.question);
        apart.sinks = sinks.to_vec();
        apart.scan_region(change)
    }

    /// Scans the part of a region that lies in one file. Each finding says whether it crosses the
    /// region, and only the gaps that lie there are kept.
    pub fn scan_part(&mut self, change: &Change, file: &str) -> Result<Scan> {
        let focus = change.region.lines(file);
        let Some(language) = self.question.language_of(file) else {
            return Ok(Scan {
                gaps: vec![unread(file, focus, UNKNOWN_ENDING)],
                ..Scan::default()
            });
        };
        let mut scan = self.scan(&change.snapshot, file, language, focus)?;
        self.mark_crossings(&mut scan.findings, change, file, language)?;
        scan.gaps.retain(|gap| change.region.touches(&gap.location));
        Ok(scan)
    }
}

pub(crate) const UNKNOWN_ENDING: &str = "the file's ending names no supported language";

pub(crate) fn span_of(source: &SourceFile, lines: LineRange) -> Span {
    let bytes = source.byte_range(lines);
    Span {
        file: FileId::MAIN,
        start: bytes.start as u32,
        end: bytes.end as u32,
    }
}

/// A gap over all of the focus, for a file that was not analysed.
pub(crate) fn unread(file: &str, focus: &[LineRange], reason: impl Into<String>) -> Gap {
    let line = focus.first().map_or(1, |lines| lines.first);
    let last = focus.last().map_or(line, |lines| lines.last);
    Gap {
        location: Location {
            file: file.to_owned(),
            line,
            column: 1,
            end_line: last.saturating_add(1),
            end_column: 1,
        },
        reason: reason.into(),
    }
}
