//! Finds what a loop may change before its body is executed.

use rustc_hash::FxHashMap;

use super::{Executor, STATEMENT_STEPS};
use crate::analysis::trace::{Loop, LoopWrites, NodeId, NodeKind, field_tag};
use crate::ir::{BlockId, Call, Expr, ExprKind, FieldRef, Function, Span, StmtKind, Type};
use crate::rules::Term;

/// A pointer is followed back through this many copies, and to this many sources of each.
const MAX_COPIES: usize = 2;
const MAX_SOURCES: usize = 4;

impl Executor<'_> {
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
        let mut copies: FxHashMap<u32, Vec<&Expr>> = FxHashMap::default();
        for stmt in statements() {
            if let StmtKind::Assign(place, value) = &stmt.kind
                && let ExprKind::Var(id) = place.kind
                && place.ty.is_pointer()
            {
                copies.entry(id.0).or_default().push(value);
            }
        }
        let mut scan = Scan {
            function,
            copies: &copies,
            writes: &mut writes,
        };
        self.quietly(|executor| {
            for stmt in statements() {
                match &stmt.kind {
                    _ if !executor.trace.budget.spend(STATEMENT_STEPS) => break,
                    StmtKind::Declare(id) => _ = scan.writes.vars.insert(id.0),
                    StmtKind::Assign(place, _) => scan.place(executor, place, 0),
                    StmtKind::Call(call) => scan.call(executor, call),
                    StmtKind::Eval(_) => {}
                }
            }
        });
        self.uses.clear();
        self.step(
            NodeKind::Loop(Box::new(Loop {
                writes: writes.into(),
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
    copies: &'s FxHashMap<u32, Vec<&'s Expr>>,
    writes: &'s mut LoopWrites,
}

impl Scan<'_> {
    /// `depth` counts the copies that were followed to get here, since they can form a cycle.
    fn place(&mut self, executor: &mut Executor, place: &Expr, depth: usize) {
        match &place.kind {
            ExprKind::Var(id) if !self.function.var(*id).in_memory => {
                _ = self.writes.vars.insert(id.0)
            }
            ExprKind::Field(_, field) if !place.ty.is_aggregate() => {
                _ = self.writes.tags.insert(field_tag(field))
            }
            ExprKind::Deref(pointer) => self.target(executor, pointer, depth),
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
                let address = executor.address(place);
                self.writes.objects.extend(executor.trace.base(&address));
            }
        }
    }

    /// Notes a write through a pointer.
    fn target(&mut self, executor: &mut Executor, pointer: &Expr, depth: usize) {
        match &pointer.kind {
            ExprKind::Cast(inner) | ExprKind::Offset(inner, _) => {
                return self.target(executor, inner, depth);
            }
            ExprKind::AddressOf(place) => return self.place(executor, place, depth),
            ExprKind::Var(id) if depth < MAX_COPIES => {
                let sources = self.copies.get(&id.0).into_iter().flatten();
                for source in sources.take(MAX_SOURCES) {
                    self.target(executor, source, depth + 1);
                }
            }
            _ => {}
        }
        let address = executor.evaluate(pointer);
        let is_whole =
            pointer.ty.target().is_some_and(|it| it.is_aggregate()) || address.constant != 0;
        let objects = if is_whole {
            &mut self.writes.objects
        } else {
            &mut self.writes.elements
        };
        objects.extend(executor.trace.base(&address));
    }

    fn call(&mut self, executor: &mut Executor, call: &Call) {
        let result = Expr::new(
            ExprKind::Var(call.result),
            self.function.var(call.result).ty.clone(),
            Span::default(),
        );
        self.place(executor, &result, 0);
        let known = executor
            .callees
            .resolve(call, executor.options.depth, &executor.trace.budget);
        let model = &known.model;
        self.writes.tags.extend(model.sets_fields.iter());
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
            self.target(executor, arg, 0);
        }
    }
}
