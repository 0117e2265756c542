//! The oracle that runs our own rules. It sees the code and the task's CWEs, and nothing else.

mod compiled;
mod engine;
mod filter;
mod observe;
mod query;
mod queue;
mod scanner;
mod scripts;
mod syntax;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use super::gate::{Gate, Passage};
use super::judgement::Caveats;
use super::{Judge, Judgement, Oracle};
use crate::finding::{Gap, Location, Scan};
use crate::rules::{Rules, Threat};
use crate::source::{Change, Digest, Language, LineRange, Snapshot};
use crate::suite::{Site, Task, Verdict};
use engine::Engine;
pub(super) use engine::span_of;
use filter::Filter;
pub(super) use observe::Observed;
use scanner::Scanner;

#[derive(Clone)]
pub(crate) struct Native {
    pub(super) rules: Arc<Rules>,
    engine: Engine,
    threats: Vec<Threat>,
}

impl Native {
    pub const NAME: &str = "native";
    pub const THREATS: [Threat; 3] = [Threat::Remote, Threat::Stored, Threat::Parameters];

    pub fn new(rules: Arc<Rules>) -> Self {
        let engine = Engine::new(rules.clone());
        Self {
            rules,
            engine,
            threats: Self::THREATS.to_vec(),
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

    /// Lets this many threads share the functions of a heavy file. No result depends on it.
    pub fn with_threads(&self, threads: usize) -> Self {
        let mut same = self.clone();
        same.engine.threads = threads.max(1);
        same
    }

    /// A scanner for the families of `cwes`, or for every rule if there are none. Only a worker
    /// thread has the stack to use it.
    pub(super) fn scanner<'a>(&'a self, cwes: &'a [u32]) -> Scanner<'a> {
        Scanner::new(&self.rules, self.engine.session(), cwes, &self.threats)
    }

    /// Like [`Self::scanner`], for changes that all share one baseline.
    pub(super) fn examiner<'a>(&'a self, cwes: &'a [u32]) -> Examiner<'a> {
        self.examiner_at(&Desk::default(), || self.scanner(cwes))
    }

    /// Like [`Self::examiner`], with the task's CWEs and threats.
    pub(super) fn examiner_for<'a>(&'a self, task: &'a Task, desk: &Desk<'a>) -> Examiner<'a> {
        self.examiner_at(desk, || {
            let mut scanner = self.scanner(&task.cwes);
            scanner.threats = task.threats.as_deref().unwrap_or(&self.threats);
            scanner
        })
    }

    fn examiner_at<'a>(
        &'a self,
        desk: &Desk<'a>,
        scanner: impl FnOnce() -> Scanner<'a>,
    ) -> Examiner<'a> {
        let work = || Work {
            scanner: scanner(),
            filter: Filter::default(),
            latest: None,
        };
        Examiner {
            work: desk.0.get_or_init(|| Rc::new(work().into())).clone(),
            gate: Gate::new(&self.rules),
            rules: &self.rules,
        }
    }
}

impl Oracle for Native {
    fn settings(&self, _: &Site) -> Result<Digest> {
        Ok(Digest::of((
            self.rules.added(),
            format!("{:?}", self.threats),
        )))
    }

    fn judge<'a>(&'a self, site: &'a Site, desk: &Desk<'a>) -> Judge<'a> {
        let task = site.task;
        let mut examiner = self.examiner_for(task, desk);
        Box::new(move |change| {
            let refusal = examiner.validate(change, &task.file, task.language);
            refusal.unwrap_or_else(|| examiner.judge_task(change, &task.file, task.language))
        })
    }
}

/// Where the oracles of one task share their native work. They must have the same rules and threats.
#[derive(Default)]
pub(crate) struct Desk<'a>(OnceCell<Rc<RefCell<Work<'a>>>>);

struct Work<'a> {
    scanner: Scanner<'a>,
    filter: Filter,
    /// The last change that was judged whole.
    latest: Option<(Change, Judgement)>,
}

/// Scans changes and filters what it finds by their regions.
pub(super) struct Examiner<'a> {
    work: Rc<RefCell<Work<'a>>>,
    gate: Gate<'a>,
    rules: &'a Rules,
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
        let workspace = &mut self.work.borrow_mut().scanner.session.workspace;
        self.gate.validate(workspace, change, main, language)
    }

    /// Runs the validity gate over the part of the region that lies in one file.
    pub fn pass(
        &mut self,
        change: &Change,
        file: &str,
        language: Option<Language>,
    ) -> Result<Passage> {
        let workspace = &mut self.work.borrow_mut().scanner.session.workspace;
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
        let Work {
            scanner, filter, ..
        } = &mut *self.work.borrow_mut();
        let scanned = scanner.scan(&change.snapshot, file, language, focus);
        let judged = scanned.and_then(|mut scan| {
            let origin = (file, language);
            filter.mark(&mut scan.findings, change, origin, scanner)?;
            scan.gaps.retain(|gap| change.region.touches(&gap.location));
            Ok(Judgement::weigh(scan.findings, scan.gaps).despite(Caveats {
                assumptions: scan.assumptions,
                open_questions: scan.open_questions,
            }))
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
            let scan =
                self.work
                    .borrow_mut()
                    .scanner
                    .scan(snapshot, file, language, lines.as_slice())?;
            all.findings.extend(scan.findings);
            all.gaps.extend(scan.gaps);
        }
        Ok(all)
    }

    pub fn rules(&self) -> &Rules {
        self.rules
    }

    /// What the functions do that the region touches in one file.
    pub fn observe(
        &mut self,
        change: &Change,
        file: &str,
        language: Language,
    ) -> anyhow::Result<Observed> {
        self.work.borrow_mut().scanner.session.observe(
            &change.snapshot,
            file,
            language,
            change.region.lines(file),
        )
    }

    /// Judges a whole region. A change to another language, such as a test script beside C code,
    /// is not what the task asks about: without rules it is named in the reason and passed over.
    pub fn judge_task(
        &mut self,
        change: &Change,
        main: &str,
        language: Option<Language>,
    ) -> Judgement {
        if let Some((latest, judgement)) = &self.work.borrow().latest
            && latest.is(change)
        {
            return judgement.clone();
        }
        let mut parts = Vec::new();
        let mut passed_over = Vec::new();
        for file in change.region.files() {
            let own = if file == main {
                language
            } else {
                Language::from_path(file)
            };
            match (own, language) {
                (Some(own), Some(task))
                    if !own.mixes_with(task) && !self.work.borrow().scanner.covers(own) =>
                {
                    passed_over.push(file);
                }
                _ => parts.push(self.judge_file(change, file, own)),
            }
        }
        let mut judgement = Judgement::combine(parts);
        if !passed_over.is_empty() {
            judgement.reason += &format!(" (not analysed: {})", passed_over.join(", "));
        }
        self.work.borrow_mut().latest = Some((change.clone(), judgement.clone()));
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
