//! Calls: a small function is executed in place, and any other is applied through its model.

use std::rc::Rc;

use super::{Executor, INLINE_NODES};
use crate::analysis::callees::Known;
use crate::analysis::linear::Linear;
use crate::analysis::trace::{Frame, HazardKind, NodeId};
use crate::ir::{Call, ExprKind, Function, Span, VarId};

/// The most tokens that an inlined function may have: anywhere, and for a call in the focus.
const SMALL: usize = 160;
const SMALL_IN_FOCUS: usize = 600;
const MAX_INLINE_DEPTH: usize = 4;

impl Executor<'_> {
    pub(super) fn call(&mut self, call: &Call, span: Span) {
        if let Some(target) = call.target.as_ref().filter(|_| self.is_dynamic()) {
            return self.dynamic_call(call, target, span);
        }
        let known = self
            .callees
            .resolve(call, self.options.depth, &self.trace.budget);
        let body = self.body_to_inline(&known, call, span);
        // A macro from an absent header, or a reference parameter, may set its argument.
        let may_set = call.signature.is_none() && known.is_guess;
        let mut args = Vec::with_capacity(call.args.len());
        for arg in &call.args {
            let value = if may_set || body.is_some() {
                self.evaluate(arg)
            } else {
                self.used(arg)
            };
            args.push(value);
        }
        // A call that only gives a value of its arguments says nothing that the value does not.
        if body.is_some()
            || known.definition.is_some()
            || known.model.returns.is_none()
            || !known.model.writes.is_empty()
        {
            self.log_call(&call.callee.name, &args, &[], span);
        }
        let first_new = self.trace.symbols.len();
        let result = match body {
            Some(function) => self.inline(function, &args, span),
            None => {
                for (arg, value) in call.args.iter().zip(&args) {
                    if arg.ty.is_pointer()
                        && known.model.releases.is_empty()
                        && known.model.prints.is_none()
                    {
                        self.hazard(
                            HazardKind::Pass(value.clone(), call.callee.name.clone()),
                            span,
                        );
                    }
                }
                Some(self.apply(&known, call, &args, span))
            }
        };
        for (arg, value) in call.args.iter().zip(&args).filter(|_| may_set) {
            let is_unset = value
                .as_symbol()
                .is_some_and(|it| self.trace[it].maybe_undefined);
            let is_macro = !call.callee.name.contains(char::is_lowercase) && value.terms.is_empty();
            if matches!(arg.kind, ExprKind::Var(_)) && (is_unset || is_macro) {
                let value = self.unsure(&arg.ty, span);
                self.store(arg, value, span);
            }
        }
        let ty = self.function().var(call.result).ty.clone();
        if ty != crate::ir::Type::Void {
            let result = result.unwrap_or_else(|| self.unsure(&ty, span));
            self.log_result(&result, first_new, &call.callee.name, &args);
            self.set(call.result, result, span);
        }
    }

    fn body_to_inline(&self, known: &Known, call: &Call, span: Span) -> Option<Rc<Function>> {
        let definition = known.definition?;
        let in_focus = self.is_call_in_focus(span);
        // Allocators, releasers and readers of streams say more through their summaries.
        let is_reader = known.model.input
            && super::super::naming::reader(self.callees.rules.lexicon(), &call.callee.name)
                .is_some()
            && !call
                .args
                .iter()
                .any(|arg| arg.ty.target().is_some_and(crate::ir::Type::is_byte));
        let is_plain =
            known.model.allocates.is_none() && known.model.releases.is_empty() && !is_reader;
        let is_small =
            is_plain && definition.weight <= if in_focus { SMALL_IN_FOCUS } else { SMALL };
        let is_asked_for = self.frame == 0
            && self
                .options
                .inline
                .is_some_and(|it| it.name == call.callee.name);
        if !(is_small || is_asked_for) || !self.has_room_to_inline() {
            return None;
        }
        let function = self.callees.program.lower(definition)?;
        self.can_inline(&function, call.args.len())
            .then_some(function)
    }

    /// Whether a call lies in the focus, or the outermost call that led to it.
    pub(super) fn is_call_in_focus(&self, span: Span) -> bool {
        let outermost = self.trace.own_span(self.frame, span);
        (self.options.focus.iter()).any(|part| part.overlaps(outermost) || part.overlaps(span))
    }

    pub(super) fn has_room_to_inline(&self) -> bool {
        self.trace.calls_to(self.frame).count() < MAX_INLINE_DEPTH
            && self.trace.nodes.len() <= INLINE_NODES
    }

    pub(super) fn can_inline(&self, function: &Rc<Function>, arguments: usize) -> bool {
        let calls = self.trace.calls_to(self.frame);
        let mut active = calls.map(|(frame, _)| frame).chain([0]);
        let is_recursive =
            active.any(|frame| Rc::ptr_eq(&self.trace.frames[frame as usize].function, function));
        !is_recursive && function.opaque.is_empty() && arguments <= function.signature.params.len()
    }

    pub(super) fn inline(
        &mut self,
        function: Rc<Function>,
        args: &[Linear],
        span: Span,
    ) -> Option<Linear> {
        let (caller, uses) = (self.frame, self.uses.clone());
        self.frame = self.trace.frames.len() as u32;
        let nodes = self.trace.nodes.len()..NodeId::MAX;
        self.trace.frames.push(Frame {
            function: function.clone(),
            caller: Some((caller, span)),
            nodes,
        });
        for (position, value) in args
            .iter()
            .take(function.signature.params.len())
            .enumerate()
        {
            self.set(VarId(position as u32), value.clone(), span);
        }
        let exits = self.run(&function);
        let ty = &function.signature.returns;
        let has_value = exits.iter().all(|(_, value, _)| value.is_some());
        self.uses = uses;
        self.uses
            .extend(exits.iter().map(|(end, ..)| *end).filter(|_| has_value));
        let ends = exits
            .into_iter()
            .map(|(end, value, _)| (end, value.unwrap_or_default()))
            .collect();
        let ty = if ty.is_aggregate() {
            ty.clone().pointer()
        } else {
            ty.clone()
        };
        let result = self.converge(ends, &ty, span, None);
        self.trace.frames[self.frame as usize].nodes.end = self.trace.nodes.len();
        self.frame = caller;
        has_value.then_some(result)
    }
}
