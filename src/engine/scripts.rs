//! Runs the taint analysis over a file of a language without headers.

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
            focus,
            module: Some(&module),
        };
        let report = taint::analyse(&setting, &entries(&module, focus), &Budget::for_scan());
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
        let if_wanted = |(rule, note): (&str, Note)| {
            let cwe = self.rules.rule(rule)?.cwe;
            self.wants(cwe).then(|| gap(note))
        };
        scan.gaps.extend(report.gaps.into_iter().map(gap));
        scan.gaps
            .extend(report.doubts.into_iter().filter_map(if_wanted));
        (scan.assumptions).extend(report.assumptions.into_iter().filter_map(if_wanted));
        report.faults
    }
}

/// The functions in the focus, the code outside all functions if the focus holds some, and their
/// callers in the file. Only its callers tell what a private function is given, so those count too.
fn entries(module: &Module, focus: &[Span]) -> Vec<Rc<Function>> {
    let in_focus = |span: Span| focus.iter().any(|part| part.overlaps(span));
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
        let class = callee
            .traits
            .owner
            .as_ref()
            .filter(|_| callee.name == CONSTRUCTOR);
        if next < own || callee.traits.is_private {
            let found = callers
                .remove(class.unwrap_or(&callee.name))
                .into_iter()
                .flatten();
            entries.extend(found.filter(|it| known.insert(Rc::as_ptr(it))).cloned());
        }
        next += 1;
    }
    entries
}
