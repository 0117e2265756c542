//! Runs the taint analysis over a file of a language without headers.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Session;
use crate::analysis::taint::{self, Report, Setting};
use crate::analysis::{Budget, Fault, Note};
use crate::finding::{Gap, Location, Scan};
use crate::ir::{CONSTRUCTOR, Function, Module, Name, Program, Span};
use crate::lang::script::Project;
use crate::source::Language;

/// The callers of this many functions are looked for in other files, and followed in this many files.
const MAX_CALLEES: usize = 16;
const MAX_FILES: usize = 16;

impl Session<'_> {
    pub(super) fn scan_script(
        &self,
        project: &Project,
        language: Language,
        focus: &[Span],
    ) -> Result<Scan> {
        let mut scan = Scan::default();
        let gap = |span: Span, reason: String| Gap {
            location: project.location(span),
            reason,
        };
        let module = match project.code() {
            Ok(module) => module,
            Err(reason) => {
                scan.gaps
                    .extend(focus.iter().map(|span| gap(*span, reason.clone())));
                return Ok(scan);
            }
        };
        let functions = module.all_functions();
        let unread = functions
            .iter()
            .flat_map(|it| it.unread(|span| project.quote(span)));
        scan.gaps
            .extend(unread.map(|(span, reason)| gap(span, reason)));
        let setting = Setting {
            project,
            rules: self.rules,
            language,
            threats: self.threats(),
            cwes: self.question.cwes,
            sinks: &self.sinks,
            focus,
            module: Some(&module),
        };
        let entries = entries(&module, focus);
        let mut report = taint::analyse(&setting, &entries, &Budget::for_scan());
        for (span, name) in follow_callers(project, &setting, &entries, &mut report) {
            scan.assumptions.push(gap(span, callers_left_out(&name)));
        }
        let locate = |span| project.location(span);
        for fault in self.note_limits(report, &locate, &mut scan) {
            self.add(&locate, fault, &mut scan);
        }
        project.failure().map_or(Ok(scan), Err)
    }

    /// Adds what the taint analysis could not tell or took on trust, and gives its faults.
    pub(super) fn note_limits(
        &self,
        report: Report,
        locate: &dyn Fn(Span) -> Location,
        scan: &mut Scan,
    ) -> Vec<Fault> {
        let gap = |(span, reason): Note| Gap {
            location: locate(span),
            reason,
        };
        let if_wanted = |(rule, note): (Name, Note)| {
            let cwe = self.rules.rule(&rule)?.cwe;
            self.wants(cwe).then(|| gap(note))
        };
        scan.gaps.extend(report.gaps.into_iter().map(gap));
        scan.gaps
            .extend(report.doubts.into_iter().filter_map(if_wanted));
        (scan.assumptions).extend(report.assumptions.into_iter().filter_map(if_wanted));
        report.faults
    }
}

pub(super) fn callers_left_out(name: &str) -> String {
    format!("not all callers of `{name}` were followed")
}

/// Adds what crosses the focus on the paths from callers in other files. Gives the functions of
/// which some were left out.
fn follow_callers(
    project: &Project,
    setting: &Setting,
    entries: &[Rc<Function>],
    report: &mut Report,
) -> Vec<(Span, Name)> {
    let in_focus = |span: Span| span.touches(setting.focus);
    // Where a region is private, its public callers stand for it. A function may be a constant's value.
    let is_public = |it: &&Rc<Function>| {
        !it.traits.is_private
            && !it.name.is_empty()
            && (!it.name.starts_with('<') || it.name == CONSTRUCTOR)
    };
    let has_private = entries
        .iter()
        .any(|it| it.traits.is_private && in_focus(it.span));
    let constants = setting.module.iter().flat_map(|it| &it.top.nested);
    let all = entries
        .iter()
        .chain(constants.filter(|it| in_focus(it.span)));
    let callees = all
        .filter(is_public)
        .filter(|it| has_private || in_focus(it.span));
    let (mut users, mut left_out) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (at, callee) in callees.enumerate() {
        let (files, is_short) = if at < MAX_CALLEES {
            project.users(callee)
        } else {
            (Vec::new(), project.has_others())
        };
        left_out.extend(is_short.then_some(callee));
        files
            .into_iter()
            .for_each(|file| users.entry(file).or_default().push(callee));
    }
    let budget = Budget::for_scan();
    let place = |span: Span| {
        let own = setting.focus.iter().find(|it| it.overlaps(span));
        own.or(setting.focus.first())
    };
    for (at, (file, callees)) in users.into_iter().enumerate() {
        let Some(module) = (at < MAX_FILES).then(|| project.module(file)).flatten() else {
            left_out.extend(callees);
            continue;
        };
        let is_callee = |label: &Name| {
            callees
                .iter()
                .any(|it| label.rsplit('.').next() == Some(it.called_name()))
        };
        let calls =
            |it: &&Rc<Function>| it.with_nested().iter().any(|it| it.called().any(is_callee));
        let callers = Vec::from_iter(
            module
                .functions
                .iter()
                .chain([&module.top])
                .filter(calls)
                .cloned(),
        );
        let setting = Setting {
            module: Some(&module),
            ..*setting
        };
        let found = taint::analyse(&setting, &callers, &budget);
        let crossing = found
            .faults
            .into_iter()
            .filter(|it| it.touches(setting.focus));
        report.faults.extend(crossing);
        report.doubts.extend(found.doubts);
        report.assumptions.extend(found.assumptions);
        if budget.is_spent() {
            let unpaid =
                |it: &&Rc<Function>| Some((*place(it.span)?, Budget::reason(it.called_name())));
            report.gaps.extend(callees.iter().filter_map(unpaid));
        } else if !found.gaps.is_empty() {
            left_out.extend(callees);
        }
    }
    left_out
        .into_iter()
        .filter_map(|it| Some((*place(it.span)?, it.called_name().clone())))
        .collect()
}

/// The functions in the focus, the code outside all functions if the focus holds some, and their
/// callers in the file. Only its callers tell what a private function is given, so those count too.
fn entries(module: &Module, focus: &[Span]) -> Vec<Rc<Function>> {
    let in_focus = |span: Span| span.touches(focus);
    let named = module.functions.iter().filter(|it| in_focus(it.span));
    let mut entries = Vec::from_iter(named.cloned());
    let is_covered = |part: &Span| entries.iter().any(|it| it.span.covers(*part));
    // A decorator or a default stands within a function's text, and runs outside it.
    let stmts = module.top.blocks.iter().flat_map(|block| &block.stmts);
    let mut code = (stmts.map(|it| it.span)).chain(module.top.nested.iter().map(|it| it.span));
    if !focus.iter().all(is_covered) || code.any(in_focus) {
        entries.push(module.top.clone());
    }
    let mut callers: FxHashMap<Name, Vec<&Rc<Function>>> = FxHashMap::default();
    for function in module.functions.iter().chain([&module.top]) {
        for name in function.with_nested().iter().flat_map(|it| it.called()) {
            callers.entry(name.clone()).or_default().push(function);
        }
    }
    let (own, mut next) = (entries.len(), 0);
    let mut known = FxHashSet::from_iter(entries.iter().map(Rc::as_ptr));
    while let Some(callee) = entries.get(next).cloned() {
        if next < own || callee.traits.is_private {
            let found = callers.remove(callee.called_name()).into_iter().flatten();
            entries.extend(found.filter(|it| known.insert(Rc::as_ptr(it))).cloned());
        }
        next += 1;
    }
    entries
}
