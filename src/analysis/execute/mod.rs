//! Executes a function symbolically, all paths at once, and so makes its [`Trace`].

mod arithmetic;
mod call;
mod dynamic;
mod evaluate;
mod format;
mod loops;
mod model;
mod observe;
mod results;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Budget;
use super::callees::Callees;
use super::linear::{Atom, Linear, Sym};
use super::trace::{
    Branches, ENTRY, Frame, Hazard, HazardKind, NodeId, NodeKind, Origin, Reading, Slot, Source,
    Symbol, SymbolKind, Trace, Uses, Value, Wrap,
};
use crate::ir::{
    BinaryOp, Expr, ExprKind, Function, Name, Span, StmtKind, Terminator, Type, VarId,
};
use crate::rules::Meaning;

pub use observe::Observer;

/// No more calls are inlined once a trace has this many nodes.
const INLINE_NODES: usize = 30_000;
/// What a statement costs besides its reads, and the nodes and symbols that it makes.
const STATEMENT_STEPS: usize = 40;

pub struct Options<'o> {
    /// Calls that overlap these spans are inlined more readily.
    pub focus: &'o [Span],
    /// How many levels of calls summaries look through.
    pub depth: u8,
    /// A function that is inlined whatever its size.
    pub inline: Option<&'o Function>,
    pub observer: Option<&'o Observer<'o>>,
    /// Whether to keep a log, as an observer needs.
    pub logs: bool,
}

/// If the budget runs out, the trace ends there.
pub fn execute(
    function: &Rc<Function>,
    callees: &Callees,
    options: &Options,
    budget: Budget,
) -> Trace {
    let mut executor = Executor {
        contained: Vec::new(),
        trace: Trace::new(function.span, budget),
        callees,
        options,
        at: Some(ENTRY),
        frame: 0,
        uses: Uses::new(),
        quiet: false,
        shared: FxHashMap::default(),
    };
    executor.trace.frames.push(Frame {
        function: function.clone(),
        caller: None,
        nodes: ENTRY..NodeId::MAX,
    });
    let params = function
        .vars
        .iter()
        .take(function.signature.params.len())
        .enumerate();
    for (position, var) in params {
        let ty = if var.ty.is_aggregate() {
            var.ty.clone().pointer()
        } else {
            var.ty.clone()
        };
        let symbol = Symbol::new(
            SymbolKind::Param(position),
            Source::Context,
            &ty,
            ENTRY,
            var.span,
        )
        .named(var.name.clone());
        let is_reference = var.name == "this" || matches!(var.ty, Type::Reference(_));
        let symbol = executor
            .trace
            .add_symbol(symbol.within((if is_reference { 1 } else { i128::MIN }, i128::MAX)));
        executor.trace.params.push(symbol);
        executor.set(VarId(position as u32), symbol.into(), var.span);
    }
    executor.order_cursors_before_ends();
    executor.trace.exits = executor.run(function);
    executor.trace
}

/// A symbol that stands for the same thing wherever it is met.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Shared {
    Local(u32, VarId),
    Global(Name),
    Literal(Rc<str>),
    Member(Linear, Option<u64>),
    /// The offset of a field, or the size of a type, that is not known.
    Layout(Name),
    Operation(BinaryOp, Linear, Linear),
    Pure(Name, Vec<Linear>),
    Made(Origin),
    /// A sum as it is after it has been made to fit a type.
    Fitted(Linear, crate::ir::IntType),
}

struct Executor<'m> {
    /// Local sequences, each with the address of a local variable that an element holds.
    contained: Vec<(Linear, Linear)>,
    trace: Trace,
    callees: &'m Callees<'m>,
    options: &'m Options<'m>,
    /// `None` while the code is unreachable.
    at: Option<NodeId>,
    frame: u32,
    /// The writes whose values the current statement has read.
    uses: Uses,
    /// Expressions are evaluated for their values alone: they leave no hazard and no node.
    quiet: bool,
    shared: FxHashMap<Shared, Sym>,
}

impl Executor<'_> {
    fn here(&self) -> NodeId {
        self.at.unwrap_or(ENTRY)
    }

    fn function(&self) -> Rc<Function> {
        self.trace.frames[self.frame as usize].function.clone()
    }

    fn step(&mut self, kind: NodeKind, span: Span) {
        if let Some(at) = self.at {
            self.at =
                Some(
                    self.trace
                        .add_node(at, kind, span, self.frame, Uses::from_slice(&self.uses)),
                );
        }
    }

    fn hazard(&mut self, kind: HazardKind, span: Span) {
        if let (Some(at), false) = (self.at, self.quiet) {
            self.trace
                .keep(size_of::<Hazard>() + self.uses.len() * size_of::<NodeId>());
            self.trace.hazards.push(Hazard {
                kind,
                at,
                span,
                frame: self.frame,
                uses: Uses::from_slice(&self.uses),
            });
        }
    }

    fn symbol(&self, kind: SymbolKind, source: Source, ty: &Type, span: Span) -> Symbol {
        Symbol::new(kind, source, ty, self.here(), span)
    }

    fn unsure(&mut self, ty: &Type, span: Span) -> Linear {
        self.trace
            .add_symbol(self.symbol(SymbolKind::Other, Source::Unsure, ty, span))
            .into()
    }

    fn share(&mut self, key: Shared, make: impl FnOnce(&mut Self) -> Sym) -> Sym {
        if let Some(known) = self.shared.get(&key) {
            return *known;
        }
        let symbol = make(self);
        self.shared.insert(key, symbol);
        symbol
    }

    fn assume(&mut self, atom: Atom, span: Span) {
        match self.trace.decide(&atom) {
            Some(true) => {}
            Some(false) => self.at = None,
            None => self.step(NodeKind::Assume(atom), span),
        }
    }

    /// Joins the paths that end at these nodes, and gives the value that the taken path had.
    fn converge(
        &mut self,
        mut ends: Vec<(NodeId, Linear)>,
        ty: &Type,
        span: Span,
        wrap: Option<Wrap>,
    ) -> Linear {
        ends.dedup_by_key(|(end, _)| *end);
        if ends.is_empty() {
            self.at = None;
            return self.unsure(ty, span);
        }
        let join = self.trace.join(
            ends.iter().map(|(end, _)| *end).collect(),
            span,
            self.frame,
            wrap,
        );
        self.at = Some(join);
        let values = ends
            .into_iter()
            .map(|(end, sum)| Value {
                sum,
                from: Some(end),
            })
            .collect();
        let reading = Reading::new(Slot::Var(self.frame, u32::MAX), ty.clone(), span);
        self.trace.merge(join, values, &reading).sum
    }

    /// Runs `yes` where an atom holds and `no` where it does not, and joins them.
    fn either(
        &mut self,
        atom: Atom,
        ty: &Type,
        span: Span,
        yes: impl FnOnce(&mut Self) -> Linear,
        no: impl FnOnce(&mut Self) -> Linear,
    ) -> Linear {
        if self.quiet {
            return self.unsure(ty, span);
        }
        let (start, negation) = (self.at, atom.negated());
        self.assume(atom, span);
        let first = self.at.map(|_| yes(self));
        let first = self.at.zip(first);
        self.at = start;
        self.assume(negation, span);
        let second = self.at.map(|_| no(self));
        let ends = first.into_iter().chain(self.at.zip(second)).collect();
        self.converge(ends, ty, span, None)
    }

    /// Callers pass a cursor that has not passed its end.
    fn order_cursors_before_ends(&mut self) {
        for pair in self.trace.params.clone().windows(2) {
            let (cursor, end) = (&self.trace[pair[0]], &self.trace[pair[1]]);
            if cursor.is_pointer()
                && cursor.target == end.target
                && self.callees.rules.lexicon().says(&end.name, Meaning::End)
            {
                self.trace[pair[1]]
                    .axioms
                    .push(Atom::at_most(&pair[0].into(), &pair[1].into()));
            }
        }
    }

    /// Executes the current frame's function from the current node. Gives its exits.
    fn run(&mut self, function: &Function) -> Vec<(NodeId, Option<Linear>, Span)> {
        let mut incoming = vec![Branches::new(); function.blocks.len()];
        let mut heads: FxHashMap<usize, NodeId> = FxHashMap::default();
        let mut exits = Vec::new();
        let per_statement = STATEMENT_STEPS + self.options.focus.len() / 8;
        incoming[0].extend(self.at);
        for &id in &function.cfg.order {
            if !self.trace.budget.spend(2) {
                break;
            }
            let (block, branches) = (&function.blocks[id], std::mem::take(&mut incoming[id]));
            let Some(span) = branches.last().map(|last| self.trace.nodes[*last].span) else {
                continue;
            };
            self.at = Some(self.trace.join(branches, span, self.frame, None));
            if let Some(body) = function.cfg.loops.get(&id) {
                heads.insert(id, self.enter_loop(function, body, span));
            }
            let mut last = None;
            for stmt in &block.stmts {
                self.log_step(last.replace(stmt.span), Some(stmt.span));
                self.uses.clear();
                self.trace.reached_focus |=
                    self.at.is_some() && stmt.span.touches(self.options.focus);
                match &stmt.kind {
                    _ if self.at.is_none() || !self.trace.budget.spend(per_statement) => break,
                    StmtKind::Declare(var) => self.declare(*var),
                    StmtKind::Assign(place, value) => self.assign(place, value, stmt.span),
                    StmtKind::Call(call) => self.call(call, stmt.span),
                    StmtKind::Eval(expr) => drop(self.evaluate(expr)),
                }
            }
            self.uses.clear();
            self.log_step(last, block.end.span());
            let edges = match &block.end {
                Terminator::Jump(to) => [(self.at, *to), (None, *to)],
                Terminator::Branch(condition, yes, no) => {
                    let [holds, fails] = self.branch(condition);
                    [(holds, *yes), (fails, *no)]
                }
                Terminator::Return(value, span) => {
                    let value = value.as_ref().map(|value| self.returned(value, *span));
                    if self.frame == 0 {
                        self.hazard(HazardKind::Exit, *span);
                    }
                    exits.extend(self.at.map(|at| (at, value, *span)));
                    continue;
                }
                Terminator::Stop => continue,
            };
            for (from, to) in edges.into_iter().filter_map(|(from, to)| Some((from?, to))) {
                self.at = Some(from);
                self.log_edge(function, block.end.span().or(last), to);
                if !function.cfg.is_back_edge(id, to) {
                    incoming[to].push(from);
                } else if let Some(NodeKind::Loop(it)) =
                    heads.get(&to).map(|head| &mut self.trace.nodes[*head].kind)
                {
                    it.backs.push(from);
                }
            }
        }
        exits
    }

    fn returned(&mut self, value: &Expr, span: Span) -> Linear {
        let sum = if self.frame == 0 {
            self.used(value)
        } else {
            self.evaluate(value)
        };
        let pointers = match &value.ty {
            _ if self.frame != 0 => Vec::new(),
            // A lambda may return an array by value, as part of a class.
            Type::Array(..) if self.function().signature.returns == Type::Unknown => Vec::new(),
            ty if ty.is_pointer() => vec![sum.clone()],
            ty if ty.is_aggregate() => self.locals_within(&sum),
            _ => Vec::new(),
        };
        for pointer in pointers {
            self.hazard(
                HazardKind::Escape {
                    pointer,
                    into: None,
                },
                span,
            );
        }
        self.step(
            NodeKind::Store(Slot::Var(self.frame, u32::MAX), sum.clone()),
            span,
        );
        sum
    }

    /// What a condition says, and what else is known where it holds and where it does not.
    fn condition(&mut self, condition: &Expr) -> (Atom, [Option<Atom>; 2]) {
        match &condition.kind {
            ExprKind::Binary(op, left, right)
                if op.is_comparison() && !self.is_inexact(&left.ty) =>
            {
                let (first, second) = (self.used(left), self.used(right));
                let [a, b] =
                    [(left, &first), (right, &second)].map(|it| self.sign_if_lesser(it.0, it.1));
                let signs = match op {
                    BinaryOp::Lt | BinaryOp::Le => [a, b],
                    BinaryOp::Gt | BinaryOp::Ge => [b, a],
                    _ => [None, None],
                };
                (Atom::comparing(&first, *op, &second), signs)
            }
            _ => (Atom::not_zero(self.used(condition)), [None, None]),
        }
    }

    /// The nodes where the condition holds and where it does not.
    fn branch(&mut self, condition: &Expr) -> [Option<NodeId>; 2] {
        let (atom, [if_true, if_false]) = self.condition(condition);
        let (start, negation) = (self.at, atom.negated());
        [(atom, if_true), (negation, if_false)].map(|(atom, sign)| {
            self.at = start;
            match self.trace.decide(&atom) {
                Some(false) => self.at = None,
                Some(true) => {}
                None => {
                    self.step(NodeKind::Test(atom.clone()), condition.span);
                    self.bound_product(&atom, condition.span);
                }
            }
            sign.into_iter()
                .for_each(|it| self.assume(it, condition.span));
            self.at
        })
    }
}
