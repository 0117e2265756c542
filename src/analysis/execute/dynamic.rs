//! Calls whose callee only a label or a value tells. A small function of the project is run in place.

use std::rc::Rc;

use super::Executor;
use crate::analysis::linear::Linear;
use crate::analysis::trace::Origin;
use crate::ir::{Call, Expr, ExprKind, Function, Name, Span, Type};

/// The longest text of a function that is run in place.
const SMALL_BYTES: u32 = 3000;

impl Executor<'_> {
    /// A method's receiver is its first argument.
    pub(super) fn dynamic_call(&mut self, call: &Call, target: &Expr, span: Span) {
        let (callee, receiver): (Name, _) = match &target.kind {
            ExprKind::Global(label) => (label.clone(), None),
            ExprKind::Field(owner, method) => match &owner.kind {
                ExprKind::Global(label) => {
                    (format!("{label}.{}", method.field().name).into(), None)
                }
                _ => (method.field().name.clone(), Some(&**owner)),
            },
            _ => ("call".into(), Some(target)),
        };
        let args = receiver.into_iter().chain(&call.args);
        let args: Vec<Linear> = args.map(|arg| self.evaluate(arg)).collect();
        let (before, first_new) = (self.at, self.trace.symbols.len());
        let result = self
            .dynamic_body(call, target, &callee, span)
            .and_then(|function| {
                let mut given = args.clone();
                match (function.traits.has_receiver, receiver, &target.kind) {
                    (true, None, ExprKind::Field(owner, _)) => {
                        given.insert(0, self.evaluate(owner))
                    }
                    (false, Some(_), _) => drop(given.remove(0)),
                    _ => {}
                }
                self.inline(function, &given, span)
            });
        let after = std::mem::replace(&mut self.at, before);
        // A function that hands on the result of another call counts as that call too.
        let made = result
            .as_ref()
            .and_then(Linear::as_symbol)
            .filter(|it| it.0 as usize >= first_new);
        match (
            made.and_then(|it| self.trace.log.origins.get(&it).cloned()),
            &result,
        ) {
            (Some(Origin::Call(inner, args)), _) => self.log_call(&inner, &args, &[], span),
            (_, Some(result)) => self.log_result(result, first_new, &callee, &args),
            (_, None) => {}
        }
        self.log_call(&callee, &args, &call.keywords, span);
        self.at = after.filter(|_| !self.options.observer.is_some_and(|it| (it.stops)(&callee)));
        let result = result.unwrap_or_else(|| self.made_by(Origin::Call(callee, args), span));
        self.set(call.result, result, span);
    }

    /// The function of the project that a call in the focus names, if it can be run in place.
    fn dynamic_body(
        &self,
        call: &Call,
        target: &Expr,
        label: &str,
        span: Span,
    ) -> Option<Rc<Function>> {
        let is_wanted =
            self.options.depth > 0 && self.is_call_in_focus(span) && self.has_room_to_inline();
        if !is_wanted || !call.keywords.is_empty() || (self.options.observer?.is_library)(label) {
            return None;
        }
        let (program, file, arity) = (self.callees.program, span.file, call.args.len());
        let named = || program.function(file, label, arity, true);
        let function = match &target.kind {
            ExprKind::Global(_) => named(),
            ExprKind::Field(owner, method) => {
                let of = |class: &str| program.method(file, class, &method.field().name, arity);
                match (&owner.ty, &owner.kind) {
                    (Type::Record(class), _) => of(&class.name),
                    (_, ExprKind::Global(class)) => of(class).or_else(named),
                    _ => None,
                }
            }
            _ => None,
        }?;
        let given = arity + usize::from(function.traits.has_receiver);
        let is_small = function.span.end - function.span.start <= SMALL_BYTES;
        (is_small && !function.traits.is_variadic && self.can_inline(&function, given))
            .then_some(function)
    }
}
