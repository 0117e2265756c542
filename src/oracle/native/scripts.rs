//! Runs the taint analysis over a file of a language without headers.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxBuildHasher;

use super::engine::{Session, Wanted};
use crate::analysis::Budget;
use crate::analysis::taint::{self, Setting};
use crate::finding::{Gap, Scan};
use crate::ir::{ExprKind, FileId, Function, Module, Names, Span, StmtKind};
use crate::lang::parser::past_limits;
use crate::lang::script::{Index, Project, refusal};
use crate::source::{Language, Snapshot, SourceFile};

/// How many callers in the same file are followed for each function in the focus.
const MAX_CALLERS: usize = 4;

impl Session<'_> {
    pub(super) fn scan_script(
        &mut self,
        snapshot: &Snapshot,
        source: Arc<SourceFile>,
        language: Language,
        focus: &[Span],
        wanted: &Wanted,
    ) -> Result<Scan> {
        let key = FxBuildHasher.hash_one((snapshot.context_key(&source.path), &source.path));
        let project = Project::new(
            snapshot,
            source.clone(),
            language,
            self.scripts.get_or_make(key, Index::default),
        );
        let mut scan = Scan::default();
        let gap = |span: Span, reason: String| Gap {
            location: project.location(span),
            reason,
        };
        let Some(module) = project.module(FileId::MAIN) else {
            let cause =
                refusal(&source).map_or_else(|| format!("it {}", past_limits()), str::to_owned);
            let reason = format!("the file is not read: {cause}");
            scan.gaps
                .extend(focus.iter().map(|span| gap(*span, reason.clone())));
            return Ok(scan);
        };
        let opaque = module
            .functions
            .iter()
            .chain([&module.top])
            .flat_map(with_nested)
            .flat_map(|function| function.opaque.clone());
        scan.gaps.extend(
            opaque.map(|span| gap(span, format!("`{}` cannot be parsed", project.quote(span)))),
        );
        let setting = Setting {
            project: &project,
            flows: self.rules.flows(),
            language,
            threats: wanted.threats,
            focus,
            is_fragment: module.is_fragment,
        };
        let budget = Budget::for_scan();
        for entry in entries(&module, focus) {
            let is_public = module.is_fragment || !entry.traits.is_private;
            let (faults, is_exhausted) = budget.with_part(|part| {
                taint::analyse(&setting, Some(&module.top), &entry, is_public, part)
            });
            faults
                .into_iter()
                .for_each(|fault| self.add(&|span| project.location(span), fault, &mut scan));
            scan.gaps
                .extend(is_exhausted.then(|| gap(entry.span, Budget::reason(&entry.name))));
        }
        project.failure.take().map_or(Ok(scan), Err)
    }
}

pub(super) fn with_nested(function: &Rc<Function>) -> Vec<Rc<Function>> {
    [function.clone()]
        .into_iter()
        .chain(function.nested.iter().flat_map(with_nested))
        .collect()
}

/// Whether a function calls or names another.
fn mentions(function: &Rc<Function>, name: &str) -> bool {
    let is_named = |kind: &ExprKind| match kind {
        ExprKind::Global(label) => label == name,
        ExprKind::Field(_, field) => field.field().name == name,
        _ => false,
    };
    with_nested(function).iter().flat_map(|it| &it.blocks).flat_map(|block| &block.stmts).any(|stmt| {
        matches!(&stmt.kind, StmtKind::Call(call) if call.target.as_ref().is_some_and(|target| is_named(&target.kind)))
    })
}

/// The functions in the focus, their callers in the file, and the code outside all functions if
/// the focus holds some.
fn entries(module: &Module, focus: &[Span]) -> Vec<Rc<Function>> {
    let in_focus = |span: Span| focus.iter().any(|part| part.overlaps(span));
    let mut entries: Vec<Rc<Function>> = module
        .functions
        .iter()
        .filter(|it| in_focus(it.span))
        .cloned()
        .collect();
    let is_covered = |part: &Span| {
        entries
            .iter()
            .any(|it| it.span.start <= part.start && part.end <= it.span.end)
    };
    if !focus.iter().all(is_covered) {
        entries.push(module.top.clone());
    }
    for callee in entries.clone() {
        let callers = module
            .functions
            .iter()
            .chain([&module.top])
            .filter(|it| mentions(it, &callee.name));
        let new: Vec<_> = callers
            .filter(|it| entries.iter().all(|known| !Rc::ptr_eq(known, it)))
            .take(MAX_CALLERS)
            .cloned()
            .collect();
        entries.extend(new);
    }
    entries
}
