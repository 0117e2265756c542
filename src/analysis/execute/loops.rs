//! Finds what a loop may change before its body is executed.

use super::Machine;
use crate::analysis::trace::{Loop, LoopWrites, NodeId, NodeKind, field_tag};
use crate::ir::{BlockId, Call, Expr, ExprKind, FieldRef, Function, Span, StmtKind, Type};
use crate::rules::Term;

impl Machine<'_> {
    pub(super) fn enter_loop(
        &mut self,
        function: &Function,
        body: &[BlockId],
        span: Span,
    ) -> NodeId {
        let mut writes = LoopWrites {
            frame: self.frame,
            ..LoopWrites::default()
        };
        let statements = || body.iter().flat_map(|block| &function.blocks[*block].stmts);
        // `*p++ = x` writes through a temporary copy of `p`, which has no value yet.
        let copies: Vec<(u32, &Expr)> = statements()
            .filter_map(|stmt| match &stmt.kind {
                StmtKind::Assign(
                    Expr {
                        kind: ExprKind::Var(id),
                        ty,
                        ..
                    },
                    value,
                ) if ty.is_pointer() => Some((id.0, value)),
                _ => None,
            })
            .collect();
        let mut scan = Scan {
            function,
            copies,
            writes: &mut writes,
        };
        self.quietly(|machine| {
            for stmt in statements() {
                match &stmt.kind {
                    StmtKind::Declare(id) => _ = scan.writes.vars.insert(id.0),
                    StmtKind::Assign(place, _) => scan.place(machine, place),
                    StmtKind::Call(call) => scan.call(machine, call),
                    StmtKind::Eval(_) => {}
                }
            }
        });
        self.uses.clear();
        self.step(
            NodeKind::Loop(Box::new(Loop {
                writes,
                backs: Vec::new(),
                symbols: Vec::new(),
            })),
            span,
        );
        self.here()
    }
}

struct Scan<'s> {
    function: &'s Function,
    copies: Vec<(u32, &'s Expr)>,
    writes: &'s mut LoopWrites,
}

impl Scan<'_> {
    fn place(&mut self, machine: &mut Machine, place: &Expr) {
        match &place.kind {
            ExprKind::Var(id) if !self.function.var(*id).in_memory => {
                _ = self.writes.vars.insert(id.0)
            }
            ExprKind::Field(_, field) if !place.ty.is_aggregate() => {
                _ = self.writes.tags.insert(field_tag(field))
            }
            ExprKind::Deref(pointer) => self.target(machine, pointer, 0),
            ExprKind::Field(..)
                if let Type::Sequence {
                    element,
                    terminated,
                } = &place.ty =>
            {
                self.writes.tags.extend(
                    FieldRef::of_sequence(element, *terminated)
                        .iter()
                        .map(field_tag),
                );
            }
            _ => {
                let address = machine.address(place);
                self.writes.objects.extend(machine.trace.base(&address));
            }
        }
    }

    /// Notes a write through a pointer.
    fn target(&mut self, machine: &mut Machine, pointer: &Expr, depth: usize) {
        match &pointer.kind {
            ExprKind::Cast(inner) | ExprKind::Offset(inner, _) => {
                return self.target(machine, inner, depth);
            }
            ExprKind::AddressOf(place) => return self.place(machine, place),
            ExprKind::Var(id) if depth < 2 => {
                let sources: Vec<&Expr> = self
                    .copies
                    .iter()
                    .filter(|(to, _)| *to == id.0)
                    .map(|(_, from)| *from)
                    .take(4)
                    .collect();
                sources
                    .into_iter()
                    .for_each(|source| self.target(machine, source, depth + 1));
            }
            _ => {}
        }
        let address = machine.evaluate(pointer);
        let is_whole =
            pointer.ty.target().is_some_and(|it| it.is_aggregate()) || address.constant != 0;
        let objects = if is_whole {
            &mut self.writes.objects
        } else {
            &mut self.writes.elements
        };
        objects.extend(machine.trace.base(&address));
    }

    fn call(&mut self, machine: &mut Machine, call: &Call) {
        let result = Expr::new(
            ExprKind::Var(call.result),
            self.function.var(call.result).ty.clone(),
            Span::default(),
        );
        self.place(machine, &result);
        let known = machine.callees.resolve(call, machine.options.depth);
        let model = &known.model;
        self.writes.tags.extend(&model.sets_fields);
        let mut changed: Vec<usize> = Vec::new();
        for term in model
            .writes
            .iter()
            .map(|write| &write.pointer)
            .chain(&known.changes(call))
        {
            match term {
                Term::Arg(position) => changed.push(*position),
                Term::Binary(_, whole, _)
                    if let Term::Arg(position) = **whole
                        && call
                            .args
                            .get(position)
                            .is_some_and(|it| matches!(it.kind, ExprKind::AddressOf(_))) =>
                {
                    changed.push(position)
                }
                _ => {}
            }
        }
        changed.extend(model.resizes.as_ref().map(|_| 0));
        changed.extend(
            model
                .scans
                .iter()
                .flat_map(|scan| scan.format + 1..call.args.len()),
        );
        for arg in changed
            .into_iter()
            .filter_map(|position| call.args.get(position))
        {
            self.target(machine, arg, 0);
        }
    }
}
