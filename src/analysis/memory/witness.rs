//! Turns a failed proof into a fault with its steps.

use rustc_hash::FxHashSet;

use super::Checker;
use super::evidence::Evidence;
use crate::analysis::linear::{Linear, Sym};
use crate::analysis::prove::Path;
use crate::analysis::trace::{ENTRY, Hazard, NodeId, NodeKind, Slot, SymbolKind};
use crate::analysis::{Fault, Note};
use crate::ir::Span;

/// A witness shows this many of the latest writes and of the latest tests.
const SHOWN: usize = 2;
const MAX_WRITES: usize = 300;

pub struct Report<'r> {
    pub rule: &'static str,
    pub message: String,
    pub evidence: Evidence,
    pub path: &'r Path,
    /// The value at fault. Writes to it and tests of it bear on the fault.
    pub value: &'r Linear,
    /// Steps that the rule adds, each with the node that orders it.
    pub causes: Vec<(NodeId, Note)>,
}

impl Checker<'_> {
    pub(super) fn quote(&self, span: Span) -> String {
        format!("`{}`", self.program.quote(span))
    }

    /// A symbol as the source names it.
    pub(super) fn spell(&self, symbol: Sym) -> String {
        let it = &self.trace()[symbol];
        match it.kind {
            SymbolKind::StrLen(_) => "the string's length".into(),
            _ if it.name.is_empty() || it.field().is_some_and(|(field, _)| field.in_sequence()) => {
                self.quote(it.span)
            }
            _ => format!("`{}`", it.name),
        }
    }

    pub(super) fn spell_pointer(&self, pointer: &Linear) -> String {
        self.trace()
            .base(pointer)
            .map_or_else(|| "the pointer".into(), |base| self.spell(base))
    }

    pub(super) fn cause(&self, node: NodeId, message: String) -> (NodeId, Note) {
        (node, (self.trace().nodes[node].span, message))
    }

    pub(super) fn origin(&self, symbol: Sym, message: String) -> (NodeId, Note) {
        (
            self.trace()[symbol].born,
            (self.trace()[symbol].span, message),
        )
    }

    /// The writes that a hazard's values come from, the latest first.
    fn provenance(&mut self, hazard: &Hazard, parts: &[Sym], path: &Path) -> Vec<NodeId> {
        let mut pending = hazard.uses.clone();
        for &part in parts {
            let values = self.prover.trace.values_with(part, &path.choices);
            pending.extend(values.iter().filter_map(|value| value.from));
        }
        let (mut seen, mut writes) = (FxHashSet::default(), Vec::new());
        while let Some(id) = pending
            .pop()
            .filter(|_| writes.len() < MAX_WRITES && self.trace().budget.spend(4))
        {
            let node = &self.trace().nodes[id];
            if !seen.insert(id) || id == ENTRY {
                continue;
            }
            // A write counts if it handles the value. Others only led to where the value lies.
            let handles = match &node.kind {
                NodeKind::Store(_, sum) => {
                    sum.terms.is_empty() || sum.symbols().any(|it| parts.contains(&it))
                }
                NodeKind::Fill(_) => parts.iter().any(|part| self.trace()[*part].born == id),
                _ => false,
            };
            writes.extend(handles.then_some(id));
            pending.extend_from_slice(&node.uses);
        }
        writes.sort_unstable_by(|a, b| b.cmp(a));
        writes
    }

    /// The name of what a node writes, unless that is a temporary or a parameter being bound.
    fn written_name(&self, id: NodeId) -> Option<String> {
        let node = &self.trace().nodes[id];
        let frame = &self.trace().frames[node.frame as usize];
        match &node.kind {
            NodeKind::Store(Slot::Var(_, var), _) => {
                let var = frame
                    .function
                    .vars
                    .get(*var as usize)
                    .filter(|var| !var.name.is_empty())?;
                let is_binding = node.span == var.span
                    || frame.caller.is_some_and(|(_, call)| call == node.span);
                (!is_binding).then(|| format!("`{}`", var.name))
            }
            _ => Some("the value".into()),
        }
    }

    /// The tests in the focus that come before a hazard and compare one of these symbols.
    fn tests_in_focus(&self, hazard: &Hazard, parts: &[Sym]) -> Vec<NodeId> {
        let trace = self.trace();
        let bears = |id: &NodeId| {
            let node = &trace.nodes[*id];
            matches!(&node.kind, NodeKind::Test(atom) if atom.sum.symbols().any(|it| parts.contains(&it)))
                && node.span.touches(self.focus)
        };
        (0..=hazard.at)
            .rev()
            .take_while(|_| trace.budget.spend(1))
            .filter(bears)
            .filter(|id| trace.reaches(*id, hazard.at))
            .take(SHOWN)
            .collect()
    }

    pub(super) fn report(&mut self, hazard: &Hazard, report: Report) {
        let parts = self.parts_on(report.value, report.path);
        let writes = self.provenance(hazard, &parts, report.path);
        let cause = report.causes.first().map(|(_, (span, _))| *span);
        let mut steps = report.causes;
        let named = writes.iter().filter_map(|id| {
            Some(self.cause(*id, format!("{} is set here", self.written_name(*id)?)))
        });
        let named: Vec<(NodeId, Note)> = named.collect();
        steps.extend(named.iter().take(SHOWN).cloned());
        let trace = self.trace();
        let bears = |id: &&NodeId| {
            trace.nodes[**id]
                .atom()
                .is_some_and(|atom| atom.sum.symbols().any(|it| parts.contains(&it)))
        };
        let tests = report.path.tests.iter().filter(bears).take(SHOWN);
        steps.extend(tests.map(|id| self.cause(*id, "this check does not rule it out".into())));
        let mut calls = Vec::from_iter(trace.calls_to(hazard.frame));
        calls.reverse();
        for (frame, call) in &calls {
            let frame = &trace.frames[*frame as usize];
            steps.push((
                frame.nodes.start.saturating_sub(1),
                (*call, format!("`{}` is called", frame.function.name)),
            ));
        }
        steps.sort_by_key(|(node, _)| *node);
        let mut witness: Vec<Note> = Vec::new();
        for (_, step) in steps {
            if step.0 != hazard.span && witness.iter().all(|(span, _)| *span != step.0) {
                witness.push(step);
            }
        }
        witness.push((hazard.span, report.message.clone()));

        let tested = self
            .tests_in_focus(hazard, &parts)
            .into_iter()
            .map(|id| self.cause(id, "the value is tested here".into()));
        let influences = named
            .into_iter()
            .chain(tested)
            .map(|(_, note)| note)
            .collect();
        self.faults.push(Fault {
            rule: report.rule.into(),
            function: trace.frames[hazard.frame as usize].function.name.clone(),
            message: report.message,
            confidence: report.evidence.confidence,
            latent: report.evidence.latent,
            needs_caller: report.evidence.needs_caller,
            cause,
            witness,
            influences,
        });
    }
}
