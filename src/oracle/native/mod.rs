//! The oracle that runs our own rules. It sees the code and the task's CWEs, and nothing else.

mod engine;
mod filter;
mod observe;
mod query;
mod scanner;
mod scripts;
mod syntax;

use std::sync::Arc;

use anyhow::Result;

use super::gate::{Gate, Passage};
use super::{Judge, Judgement, Oracle};
use crate::finding::{Gap, Location, Scan};
use crate::lang::Language;
use crate::rules::{Rules, Threat};
use crate::source::{Change, LineRange, Snapshot};
use crate::suite::{Site, Task, Verdict};
use engine::Engine;
pub(super) use engine::span_of;
use filter::Filter;
pub(super) use observe::Observed;
use scanner::Scanner;

pub(crate) struct Native {
    pub(super) rules: Arc<Rules>,
    engine: Engine,
    threats: Vec<Threat>,
}

impl Native {
    pub const NAME: &str = "native";

    pub fn new(rules: Arc<Rules>) -> Self {
        let engine = Engine::new(rules.clone());
        Self {
            rules,
            engine,
            threats: vec![Threat::Remote, Threat::Stored, Threat::Parameters],
        }
    }

    /// With no threats given, it keeps its default ones.
    pub fn with_threats(self, threats: &[Threat]) -> Self {
        if threats.is_empty() {
            self
        } else {
            Self {
                threats: threats.to_vec(),
                ..self
            }
        }
    }

    /// A scanner for the families of `cwes`, or for every rule if there are none. Only a worker
    /// thread has the stack to use it.
    pub(super) fn scanner<'a>(&'a self, cwes: &'a [u32]) -> Scanner<'a> {
        Scanner::new(&self.rules, self.engine.session(), cwes, &self.threats)
    }

    /// Like [`Self::scanner`], for changes that all share one baseline.
    pub(super) fn examiner<'a>(&'a self, cwes: &'a [u32]) -> Examiner<'a> {
        Examiner {
            scanner: self.scanner(cwes),
            filter: Filter::default(),
            gate: Gate::new(&self.rules),
        }
    }

    /// Like [`Self::examiner`], with the task's CWEs and threats.
    pub(super) fn examiner_for<'a>(&'a self, task: &'a Task) -> Examiner<'a> {
        let mut examiner = self.examiner(&task.cwes);
        if let Some(threats) = &task.threats {
            examiner.scanner.threats = threats;
        }
        examiner
    }
}

impl Oracle for Native {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn judge<'a>(&'a self, site: &'a Site) -> Judge<'a> {
        let task = site.task;
        let mut examiner = self.examiner_for(task);
        Box::new(move |change| {
            let refusal = examiner.validate(change, &task.file, task.language);
            refusal.unwrap_or_else(|| examiner.judge_task(change, &task.file, task.language))
        })
    }
}

/// Scans changes and filters what it finds by their regions.
pub(super) struct Examiner<'a> {
    scanner: Scanner<'a>,
    filter: Filter,
    gate: Gate<'a>,
}

impl Examiner<'_> {
    /// Tells the validity gate of a version that builds.
    pub fn trust(&mut self, reference: &Change) {
        self.gate.trust(reference);
    }

    /// Runs the validity gate over a whole region. `None` if the change passes.
    pub fn validate(
        &mut self,
        change: &Change,
        main: &str,
        language: Option<Language>,
    ) -> Option<Judgement> {
        let workspace = &mut self.scanner.session.workspace;
        self.gate.validate(workspace, change, main, language)
    }

    /// Runs the validity gate over the part of the region that lies in one file.
    pub fn pass(
        &mut self,
        change: &Change,
        file: &str,
        language: Option<Language>,
    ) -> Result<Passage> {
        let workspace = &mut self.scanner.session.workspace;
        self.gate.pass(workspace, change, file, language)
    }

    /// Judges the part of the region that lies in one file.
    pub fn judge_file(
        &mut self,
        change: &Change,
        file: &str,
        language: Option<Language>,
    ) -> Judgement {
        let focus = change.region.lines(file);
        let Some(language) = language else {
            let gap = unread(file, focus, "the file's ending names no supported language");
            return Judgement::weigh(Vec::new(), vec![gap]);
        };
        let scanned = self.scanner.scan(&change.snapshot, file, language, focus);
        let judged = scanned.and_then(|mut scan| {
            let origin = (file, language);
            self.filter
                .mark(&mut scan.findings, change, origin, &mut self.scanner)?;
            scan.gaps.retain(|gap| change.region.touches(&gap.location));
            Ok(Judgement::weigh(scan.findings, scan.gaps))
        });
        judged.unwrap_or_else(|cause| Judgement::undecided(Verdict::Error, format!("{cause:#}")))
    }

    /// The findings anywhere in some files, before any filter.
    pub fn scan_whole(
        &mut self,
        snapshot: &Snapshot,
        files: &[&str],
        language: Language,
    ) -> Result<Scan> {
        let mut all = Scan::default();
        for file in files {
            let lines = snapshot.read(file)?.map(|it| it.all_lines());
            let scan = self
                .scanner
                .scan(snapshot, file, language, lines.as_slice())?;
            all.findings.extend(scan.findings);
            all.gaps.extend(scan.gaps);
        }
        Ok(all)
    }

    pub fn rules(&self) -> &Rules {
        self.scanner.session.rules
    }

    /// What the functions do that the region touches in one file.
    pub fn observe(
        &mut self,
        change: &Change,
        file: &str,
        language: Language,
    ) -> anyhow::Result<Observed> {
        self.scanner
            .session
            .observe(&change.snapshot, file, language, change.region.lines(file))
    }

    /// Judges a whole region. A change to another language, such as a test script beside C code,
    /// is not what the task asks about: without rules it is named in the reason and passed over.
    pub fn judge_task(
        &mut self,
        change: &Change,
        main: &str,
        language: Option<Language>,
    ) -> Judgement {
        let mut parts = Vec::new();
        let mut passed_over = Vec::new();
        for file in change.region.files() {
            let own = if file == main {
                language
            } else {
                Language::from_path(file)
            };
            match (own, language) {
                (Some(own), Some(task)) if !own.mixes_with(task) && !self.scanner.covers(own) => {
                    passed_over.push(file);
                }
                _ => parts.push(self.judge_file(change, file, own)),
            }
        }
        let mut judgement = Judgement::combine(parts);
        if !passed_over.is_empty() {
            judgement.reason += &format!(" (not analysed: {})", passed_over.join(", "));
        }
        judgement
    }
}

/// A gap over all of the focus, for a file that was not analysed.
pub(super) fn unread(file: &str, focus: &[LineRange], reason: impl Into<String>) -> Gap {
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
