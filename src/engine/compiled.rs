//! Runs the analyses over a file of C or C++, in as many configurations of `#if` as its focus needs.

use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::crossing::place_of;
use super::queue::Queue;
use super::scan::Wanted;
use super::scripts::callers_left_out;
use super::{Session, threads};
use crate::analysis::taint::{self, Setting};
use crate::analysis::{Analyser, Budget, Callers, Fault, Knowledge, MemoryReport, Note};
use crate::finding::{Gap, Location, Scan};
use crate::ir::{Function, Program, Span};
use crate::lang::c::{Code, Project};
use crate::source::{Language, Snapshot, SourceFile};

/// How many configurations of `#if` are tried, to reach all the code in the focus.
const MAX_CONFIGURATIONS: usize = 8;
/// At most this many callers are consulted, each of at most this many tokens.
const MAX_CALLERS: usize = 4;
const MAX_CALLER_WEIGHT: usize = 6_000;

/// All that a thread needs to open one configuration of the file.
struct Request<'r> {
    snapshot: &'r Snapshot,
    source: &'r Arc<SourceFile>,
    language: Language,
    wanted: Wanted,
    /// The code that is still owed an analysis.
    owed: &'r [Span],
    /// It is the first, in which all of that code is in focus.
    is_default: bool,
}

/// One configuration, as one thread has opened it.
struct Configuration<'c> {
    project: &'c Project,
    request: &'c Request<'c>,
    known: Rc<Knowledge>,
    focus: Vec<Span>,
    /// Where what the focus declares is used, in order, each with its declaration.
    uses: Vec<(Span, Span)>,
    code: Vec<Code<'c>>,
    /// What lies in the focus and is no code that can be read.
    gaps: Vec<Gap>,
}

fn gap(project: &Project, span: Span, reason: String) -> Gap {
    Gap {
        location: project.location(span),
        reason,
    }
}

/// Those of the spans that overlap one of the others. All lie in one file.
fn overlapping<'s>(spans: &'s [Span], others: &[Span]) -> impl Iterator<Item = Span> + use<'s> {
    let mut others = others.to_vec();
    others.sort();
    // Each is given the furthest end so far.
    for at in 1..others.len() {
        others[at].end = others[at].end.max(others[at - 1].end);
    }
    spans.iter().copied().filter(move |span| {
        let before = others.partition_point(|other| other.start < span.end);
        before > 0 && others[before - 1].overlaps(*span)
    })
}

impl Session<'_> {
    pub(super) fn scan_compiled(
        &mut self,
        snapshot: &Snapshot,
        source: Arc<SourceFile>,
        language: Language,
        focus: &[Span],
        wanted: Wanted,
    ) -> Result<Scan> {
        let locate = |span: &Span| source.location(span.start as usize..span.end as usize);
        let region: Vec<Location> = focus.iter().map(locate).collect();
        let (mut scan, budget) = (Scan::default(), Budget::for_scan());
        // After the first round, it is skipped arms of `#if`.
        let mut owed = focus.to_vec();
        let mut seen: Vec<Span> = Vec::new();
        for round in 0..MAX_CONFIGURATIONS {
            let request = Request {
                snapshot,
                source: &source,
                language,
                wanted,
                owed: &owed,
                is_default: round == 0,
            };
            let project = self.open(&request);
            let parts = self.scan_configuration(&project, &request, &budget)?;
            let found: FxHashSet<_> = scan
                .findings
                .iter()
                .filter(|it| !it.latent)
                .map(place_of)
                .collect();
            let spans: Vec<Span> = parts.iter().filter_map(|(span, _)| *span).collect();
            let variants: FxHashSet<Span> = overlapping(&spans, &seen).collect();
            for (span, mut part) in parts {
                if span.is_some_and(|span| variants.contains(&span)) {
                    part.findings.retain(|it| !found.contains(&place_of(it)));
                    demote(&mut part, &region);
                }
                scan.absorb(part);
            }
            seen.extend(spans);
            owed = overlapping(project.skipped(), &owed).collect();
            self.workspace.compiled.put_back(project);
            if owed.is_empty() {
                break;
            }
        }
        let reason = format!(
            "this arm of an #if is in none of the first {MAX_CONFIGURATIONS} configurations"
        );
        scan.gaps.extend(owed.iter().map(|span| Gap {
            location: locate(span),
            reason: reason.clone(),
        }));
        Ok(scan)
    }

    fn open(&mut self, request: &Request) -> Project {
        let starts: Vec<u32> = request.owed.iter().map(|span| span.start).collect();
        self.workspace.compiled.open(
            request.snapshot,
            request.source.clone(),
            request.language,
            self.rules.headers(),
            &starts,
        )
    }

    fn configuration<'c>(
        &mut self,
        project: &'c Project,
        request: &'c Request,
    ) -> Configuration<'c> {
        let mut focus = match request.is_default {
            true => request.owed.to_vec(),
            false => overlapping(request.owed, project.taken()).collect(),
        };
        let uses = project.uses_of_declarations(&focus);
        focus.extend(uses.iter().map(|(used, _)| *used));
        let (code, unread) = project.code_in(&focus);
        Configuration {
            project,
            request,
            known: self
                .known
                .get_or_insert(project.generation, Rc::default)
                .clone(),
            focus,
            uses,
            code,
            gaps: unread
                .into_iter()
                .map(|(span, reason)| gap(project, span, reason))
                .collect(),
        }
    }

    /// What was found in each function, with its span, and what concerns no function.
    fn scan_configuration(
        &mut self,
        project: &Project,
        request: &Request,
        budget: &Budget,
    ) -> Result<Vec<(Option<Span>, Scan)>> {
        let own = self.configuration(project, request);
        let (queue, engine) = (Queue::new(own.code.len(), budget), self.engine);
        let advance = || queue.advance(|number, budget| self.scan_code(&own, number, budget));
        while !(engine.threads > 1 && queue.wants_help()) && advance() {}
        let helpers = if queue.wants_help() {
            engine.threads - 1
        } else {
            0
        };
        let question = self.question;
        let help = || {
            let mut session = engine.session(question);
            let project = session.open(request);
            let same = session.configuration(&project, request);
            while queue.advance(|number, budget| session.scan_code(&same, number, budget)) {}
            project.take_failure().map_or(Ok(()), Err)
        };
        threads::beside(helpers, help, || while advance() {})?;
        project.take_failure().map_or(Ok(()), Err)?;

        let only = |gaps| Scan {
            gaps,
            ..Scan::default()
        };
        let mut parts = vec![(None, only(own.gaps))];
        for (code, part) in own.code.iter().zip(queue.settle(budget)) {
            let unpaid = || {
                only(vec![gap(
                    project,
                    code.span(),
                    Budget::reason(&code.name()),
                )])
            };
            parts.push((Some(code.span()), part.unwrap_or_else(unpaid)));
        }
        Ok(parts)
    }

    /// Analyses one function, with those inside it.
    fn scan_code(&self, configuration: &Configuration, number: usize, budget: &Budget) -> Scan {
        let Configuration {
            project,
            focus,
            known,
            request,
            ..
        } = configuration;
        let mut scan = Scan::default();
        let outermost = match project.read(configuration.code[number]) {
            Ok(Some(function)) => function,
            Ok(None) => return scan,
            Err((span, reason)) => {
                scan.gaps.push(gap(project, span, reason));
                return scan;
            }
        };
        let in_focus = |span: Span| span.touches(focus);
        let analyser = Analyser::new(*project, self.rules, known, focus);
        for function in outermost
            .with_nested()
            .iter()
            .filter(|it| in_focus(it.span))
        {
            let callers = LazyCell::new(|| callers(project, function));
            let mut outcome = MemoryReport::default();
            // It is the cheaper one, so it goes first.
            if request.wanted.taint {
                let setting = Setting {
                    project: *project,
                    rules: self.rules,
                    language: request.language,
                    threats: self.threats(),
                    cwes: self.question.cwes,
                    sinks: &self.sinks,
                    focus,
                    module: None,
                };
                // A caller in the focus has its own turn.
                let others = callers.functions.iter().filter(|it| !in_focus(it.span));
                let entries = Vec::from_iter([function].into_iter().chain(others).cloned());
                let report = taint::analyse(&setting, &entries, budget);
                let locate = |span| project.location(span);
                outcome.faults = self.note_limits(report, &locate, &mut scan);
            }
            if request.wanted.memory {
                let flows = outcome;
                outcome = analyser.analyse(function, || &callers, budget);
                outcome.faults.extend(flows.faults);
            }
            for mut fault in outcome.faults {
                fault
                    .influences
                    .extend(configuration.declarations_behind(&fault));
                self.add(&|span| project.location(span), fault, &mut scan);
            }
            if LazyCell::get(&callers).is_some_and(|it| it.are_some_left_out) {
                let place = focus.iter().find(|it| it.overlaps(function.span));
                let reason = callers_left_out(&function.name);
                scan.assumptions
                    .extend(place.map(|it| gap(project, *it, reason)));
            }
            scan.open_questions += outcome.open_questions;
            scan.unsettled
                .extend(outcome.unsettled.iter().map(|span| project.location(*span)));
            let unread = function
                .unread(|span| project.quote(span))
                .filter(|(span, _)| request.is_default || in_focus(*span))
                .chain(
                    outcome
                        .unreached
                        .map(|span| (span, "the analysis finds no path to this code".into())),
                )
                .chain(
                    outcome
                        .is_cut_short
                        .then(|| (function.span, Budget::reason(&function.name))),
                );
            scan.gaps
                .extend(unread.map(|(span, reason)| gap(project, span, reason)));
        }
        scan
    }
}

impl Configuration<'_> {
    /// The declarations in the focus of the names that a fault's witness uses.
    fn declarations_behind(&self, fault: &Fault) -> Vec<Note> {
        let in_witness = |used: &Span| fault.witness.iter().any(|(step, _)| step.overlaps(*used));
        let uses = self.uses.iter().filter(|(used, _)| in_witness(used));
        uses.map(|(used, declared)| {
            (
                *declared,
                format!("`{}` is declared here", self.project.quote(*used)),
            )
        })
        .collect()
    }
}

/// Nothing tells whether a function is ever built in a further configuration. So a flaw that only
/// that one has is latent, and leaves a gap where it meets the region.
fn demote(part: &mut Scan, region: &[Location]) {
    const WHERE: &str = "in a configuration that is not the default";
    let touches = |at: &Location| {
        region.iter().any(|part| {
            part.file == at.file
                && part.line <= at.end_line
                && (at.line, at.column) < (part.end_line, part.end_column)
        })
    };
    for finding in &mut part.findings {
        finding.message += &format!(", {WHERE}");
        let steps = finding.influences.iter().chain(&finding.witness);
        let met = steps
            .rev()
            .find(|step| touches(&step.location) && !finding.latent);
        part.gaps.extend(met.map(|step| Gap {
            location: step.location.clone(),
            reason: format!("CWE-{}: {}", finding.cwe, finding.message),
        }));
        finding.latent = true;
        finding.confidence = (finding.confidence * 50.0).round() / 100.0;
    }
}

fn callers(project: &Project, function: &Function) -> Callers {
    let (mut all, is_private) = project.callers_of(function);
    let (others, is_short) = match all.len() < MAX_CALLERS {
        true => project.callers_elsewhere(function),
        false => (Vec::new(), !is_private),
    };
    all.extend(others);
    let small = all
        .iter()
        .take(MAX_CALLERS)
        .filter(|caller| caller.weight <= MAX_CALLER_WEIGHT);
    let functions: Vec<Rc<Function>> = small.filter_map(|caller| project.lower(*caller)).collect();
    Callers {
        are_all: is_private && functions.len() == all.len(),
        are_some_left_out: is_short || functions.len() < all.len(),
        functions,
    }
}
