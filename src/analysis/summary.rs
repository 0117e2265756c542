//! Sums up a function of the project as a model, from the trace of its body.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Budget;
use super::callees::Callees;
use super::execute::{Options, execute};
use super::guess::as_reader;
use super::linear::{Atom, Linear, Sym};
use super::prove::Prover;
use super::trace::{
    ENTRY, HazardKind, NodeId, NodeKind, Reading, Slot, Source, Storage, SymbolKind, Value,
};
use crate::ir::{BinaryOp, Function, Type};
use crate::rules::{
    Allocation, Contents, Lexicon, Meaning, Model, Read, Relation, StringRead, Term, Write,
};

/// The eliminations for one summary. What they do not show is left out of it.
const EFFORT: usize = 600;
/// A summary's trace may keep this part of what a function may, since several are alive at once.
const MEMORY_SHARE: usize = 4;
/// A term has at most this many symbols, counting each time that one appears.
const MAX_TERM: usize = 256;

pub fn summarise(function: &Rc<Function>, callees: &Callees, depth: u8, budget: &Budget) -> Model {
    let mut trace = execute(
        function,
        callees,
        &Options {
            focus: &[],
            depth,
            inline: None,
            observer: None,
            logs: false,
        },
        budget.with_own_memory(MEMORY_SHARE),
    );
    let exits = std::mem::take(&mut trace.exits);
    let mut model = Model {
        never_returns: exits.is_empty() && function.opaque.is_empty(),
        ..Model::default()
    };
    if exits.is_empty() {
        return model;
    }
    let mut ends: Vec<(NodeId, Option<Linear>)> = exits
        .into_iter()
        .map(|(end, value, _)| (end, value))
        .collect();
    ends.dedup_by_key(|(end, _)| *end);
    let exit = trace.join(
        ends.iter().map(|(end, _)| *end).collect(),
        function.span,
        0,
        None,
    );
    let values: Option<Vec<Value>> = ends
        .into_iter()
        .map(|(_, sum)| {
            Some(Value {
                sum: sum?,
                from: None,
            })
        })
        .collect();
    let returns = &function.signature.returns;
    let reading = Reading::new(Slot::Var(0, u32::MAX), returns.clone(), function.span);
    let result = values.map(|values| trace.merge(exit, values, &reading).sum);
    let lexicon = callees.rules.lexicon();
    let mut summariser = Summariser {
        lexicon,
        prover: Prover::new(&mut trace, EFFORT),
        exit,
        model: &mut model,
    };
    summariser.effects();
    summariser.demands();
    match result {
        Some(result) if returns.is_pointer() => summariser.pointer_result(&result, function),
        Some(result) if returns.int().is_some_and(|int| int.bits > 1) => {
            summariser.number_result(&result);
            let params = &function.signature.params;
            let numbers: Vec<usize> = (0..params.len())
                .filter(|at| params[*at].ty.int().is_some())
                .collect();
            let width = numbers.first().copied().filter(|only| {
                numbers.len() == 1 && lexicon.says(&params[*only].name, Meaning::BitCount)
            });
            if numbers.len() == usize::from(width.is_some())
                && numbers.len() + 1 == params.len()
                && !summariser.is_status(&result)
            {
                as_reader(lexicon, summariser.model, &function.name, width);
            }
        }
        _ => {}
    }
    summariser.releases();
    model
}

struct Summariser<'s> {
    lexicon: &'s Lexicon,
    prover: Prover<'s>,
    /// Where all returns meet.
    exit: NodeId,
    model: &'s mut Model,
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl Summariser<'_> {
    /// A sum in terms of the arguments, if it depends on nothing else.
    fn term(&self, sum: &Linear) -> Option<Term> {
        self.term_within(sum, &Cell::new(MAX_TERM))
    }

    fn symbol_term(&self, symbol: Sym) -> Option<Term> {
        self.term(&symbol.into())
    }

    fn term_within(&self, sum: &Linear, room: &Cell<usize>) -> Option<Term> {
        let mut total =
            (sum.constant != 0 || sum.terms.is_empty()).then_some(Term::Number(sum.constant));
        for &(symbol, factor) in &sum.terms {
            room.set(room.get().checked_sub(1)?);
            let mut part = self.symbol_within(symbol, room)?;
            if factor != 1 {
                part = Term::binary(BinaryOp::Mul, Term::Number(factor.into()), part);
            }
            total = Some(total.map_or(part.clone(), |total| {
                Term::binary(BinaryOp::Add, part, total)
            }));
        }
        total
    }

    fn symbol_within(&self, symbol: Sym, room: &Cell<usize>) -> Option<Term> {
        let trace = &*self.prover.trace;
        let (it, term) = (&trace[symbol], |sum: &Linear| self.term_within(sum, room));
        match (&it.kind, it.reading.as_ref().map(|it| &it.slot)) {
            (SymbolKind::Param(position), _) => Some(Term::Arg(*position)),
            (SymbolKind::StrLen(text), _) if it.born == ENTRY => {
                Some(Term::StrLen(Box::new(term(text)?)))
            }
            (
                SymbolKind::Computed {
                    operands,
                    op: Some(BinaryOp::Mul),
                    ..
                },
                _,
            ) => Some(Term::binary(
                BinaryOp::Mul,
                term(&operands[0])?,
                term(&operands[1])?,
            )),
            (SymbolKind::Cell, Some(Slot::Cell { address, tag, .. }))
                if it.born == ENTRY && it.is_pointer() =>
            {
                let owner =
                    term(&address.variable_part()).filter(|owner| matches!(owner, Term::Arg(_)))?;
                Some(Term::Field(Box::new(owner), address.constant, *tag))
            }
            // `size ? size : 1`, and a size that could wrap, stand for the size.
            (SymbolKind::Merge(_, values), _) if !it.is_pointer() => {
                let mut open = values
                    .iter()
                    .map(|value| &value.sum)
                    .filter(|sum| !sum.terms.is_empty());
                let first = open.next()?;
                open.all(|other| other.terms == first.terms)
                    .then(|| term(first))?
            }
            _ => None,
        }
    }

    fn effects(&mut self) {
        let (mut fields, mut seen) = (Vec::new(), FxHashSet::default());
        for id in 0..self.prover.trace.nodes.len() {
            let (address, tag) = match &self.prover.trace.nodes[id].kind {
                NodeKind::Store(Slot::Cell { address, tag, .. }, _) => (address.clone(), *tag),
                NodeKind::Fill(fill) => (fill.address.clone(), 0),
                NodeKind::Sets(tags) => {
                    if seen.insert(Arc::as_ptr(tags)) {
                        fields.extend(tags.iter());
                    }
                    continue;
                }
                _ => continue,
            };
            for root in self
                .prover
                .trace
                .roots(&address)
                .iter()
                .filter_map(|root| root.symbol)
            {
                match self.prover.trace[root].kind {
                    SymbolKind::Object(ref object)
                        if matches!(object.storage, Storage::Stack(_) | Storage::Heap) => {}
                    _ if tag != 0 => fields.push(tag),
                    SymbolKind::Param(position)
                        if address.constant != 0
                            && self.prover.trace[root]
                                .target
                                .as_ref()
                                .is_some_and(Type::is_aggregate) =>
                    {
                        let part = Term::binary(
                            BinaryOp::Add,
                            Term::Arg(position),
                            Term::Number(address.constant),
                        );
                        push_new(&mut self.model.changes, part);
                    }
                    SymbolKind::Param(position) => {
                        push_new(&mut self.model.changes, Term::Arg(position))
                    }
                    _ => {}
                }
            }
        }
        self.model.sets_fields = Arc::new(fields.into_iter().collect());
    }

    /// What the function does with its arguments on every path.
    fn demands(&mut self) {
        let trace = &*self.prover.trace;
        let is_argument = |address: &Linear| {
            trace
                .base(address)
                .is_some_and(|it| matches!(trace[it].kind, SymbolKind::Param(_)))
        };
        for hazard in trace
            .hazards
            .iter()
            .filter(|hazard| trace.dominates(hazard.at, self.exit))
        {
            match &hazard.kind {
                HazardKind::Access(access)
                    if is_argument(&access.address) && !access.nominal && !access.at_most =>
                {
                    let Some((pointer, bytes)) =
                        self.term(&access.address).zip(self.term(&access.bytes))
                    else {
                        continue;
                    };
                    if access.write && access.call.is_some() {
                        push_new(
                            &mut self.model.writes,
                            Write {
                                pointer,
                                bytes,
                                contents: Contents::Unknown,
                                from: None,
                            },
                        );
                    } else if self.model.reads.len() < 8 {
                        push_new(&mut self.model.reads, Read { pointer, bytes });
                    }
                }
                HazardKind::StringRead {
                    address,
                    limit: None,
                    ..
                } if is_argument(address) => {
                    let Some(pointer) = self.term(address) else {
                        continue;
                    };
                    push_new(
                        &mut self.model.strings,
                        StringRead {
                            pointer,
                            at_most: None,
                        },
                    );
                }
                _ => {}
            }
        }
    }

    /// Whether an object has been released at the exit on every path where these facts hold.
    fn always_releases(&mut self, object: Sym, given: &[Atom]) -> bool {
        let reading = Reading::new(
            Slot::Released(object),
            Type::BOOL,
            self.prover.trace[object].span,
        );
        let released = self.prover.trace.read(&reading, self.exit).sum;
        let kept = [
            &[Atom::zero(released), Atom::not_zero(object.into())],
            given,
        ]
        .concat();
        self.prover.impossible(self.exit, &kept, &[])
    }

    fn releases(&mut self) {
        for object in self.prover.trace.released.clone() {
            // A sequence that has moved its elements has new ones in their place.
            let field = self.prover.trace[object].field();
            let is_moved = field.is_some_and(|(field, _)| field.in_sequence());
            let Some(term) = self.symbol_term(object).filter(|_| !is_moved) else {
                continue;
            };
            let owner = self.prover.trace[object]
                .field()
                .map(|(_, owner)| Atom::not_zero(owner.clone()));
            let is_replaced = self
                .model
                .allocates
                .as_ref()
                .is_some_and(|it| it.replaces.as_ref() == Some(&term));
            if !is_replaced && self.always_releases(object, owner.as_slice()) {
                self.model.releases.push(term);
            }
        }
    }

    fn pointer_result(&mut self, result: &Linear, function: &Function) {
        let trace = &mut *self.prover.trace;
        let roots = trace.roots(result);
        let mut symbols: Vec<Sym> = roots.iter().filter_map(|root| root.symbol).collect();
        symbols.sort_unstable();
        symbols.dedup();
        let may_fail = roots
            .iter()
            .any(|root| root.symbol.is_none_or(|it| trace[it].maybe_null));
        let null = [Atom::zero(result.clone())];
        let is_block = |it: &Sym| {
            trace[*it]
                .object()
                .is_some_and(|it| matches!(it.storage, Storage::Heap))
        };
        let (all_blocks, is_stepping) =
            (symbols.iter().all(is_block), trace.base(result).is_some());
        self.model.may_return_null =
            may_fail && self.prover.possible(self.exit, &null, &[]).is_some();
        match symbols[..] {
            [] => self.model.returns = self.term(result),
            _ if all_blocks => self.allocation(result, &symbols, function),
            [only] if is_stepping && let Some(into @ Term::Arg(_)) = self.symbol_term(only) => {
                self.model.returns = self.term(result).filter(|_| result.mentions(only));
                self.model.points_into = Some(into);
                self.bounds(result, true);
            }
            _ => {}
        }
    }

    fn allocation(&mut self, result: &Linear, blocks: &[Sym], function: &Function) {
        let mut kinds: Vec<(Option<Term>, Contents)> = Vec::new();
        for &block in blocks {
            let Some(object) = self.prover.trace[block].object().cloned() else {
                continue;
            };
            let trace = &*self.prover.trace;
            let is_written = (trace[block].born..trace.nodes.len())
                .any(|id| trace.may_write(id, block))
                || trace[block].escaped && result.as_symbol() == Some(block);
            let contents = if is_written {
                Contents::Unknown
            } else {
                object.initially
            };
            push_new(
                &mut kinds,
                (object.size.and_then(|size| self.term(&size)), contents),
            );
        }
        // A pointer past a header of the block's own is not the start of what was allocated.
        let is_start = self
            .prover
            .trace
            .roots(result)
            .iter()
            .all(|root| match root.symbol {
                Some(block) => self.prover.impossible(
                    self.exit,
                    &[Atom::not_zero(result - &block.into())],
                    &root.choices,
                ),
                None => true,
            });
        let bytes = kinds[0]
            .0
            .clone()
            .filter(|_| is_start && kinds.iter().all(|kind| kind.0 == kinds[0].0));
        let contents = if kinds.iter().all(|kind| kind.1 == kinds[0].1) {
            kinds[0].1
        } else {
            Contents::Unknown
        };
        let succeeded = [Atom::not_zero(result.clone())];
        let old = self
            .prover
            .trace
            .released
            .clone()
            .into_iter()
            .filter(|_| self.lexicon.says(&function.name, Meaning::Reallocates));
        let replaces = old
            .filter_map(|old| Some((old, self.symbol_term(old)?)))
            .collect::<Vec<_>>();
        let replaces = replaces
            .into_iter()
            .find(|(old, _)| self.always_releases(*old, &succeeded))
            .map(|(_, term)| term);
        self.model.allocates = Some(Allocation {
            bytes,
            contents,
            replaces,
            on_stack: false,
        });
    }

    fn number_result(&mut self, result: &Linear) {
        self.model.returns = self.term(result).filter(|_| {
            result
                .symbols()
                .all(|it| !matches!(self.prover.trace[it].kind, SymbolKind::Merge(..)))
        });
        let trace = &mut *self.prover.trace;
        let parts = trace.ingredients(result.symbols(), &[]);
        let is_number = |it: &&Sym| !trace[**it].is_pointer();
        let is_understood = parts
            .iter()
            .filter(is_number)
            .all(|it| match trace[*it].kind {
                SymbolKind::Computed { exact, .. } => exact,
                SymbolKind::Loop(..) => false,
                _ => matches!(trace[*it].source, Source::Input | Source::Derived),
            });
        self.model.input = is_understood && trace.is_tainted(result);
        let (low, high) = trace.range(result);
        for (op, bound) in [(BinaryOp::Ge, low), (BinaryOp::Le, high)] {
            self.model.ensures.push(Relation {
                left: Term::Result,
                op,
                right: Term::Number(bound),
            });
        }
        if self.model.returns.is_none() && high - low > 1 {
            self.bounds(result, false);
            if low < -1
                && let Some(least) = [0, -1].into_iter().find(|it| {
                    self.prover
                        .proves(self.exit, &Atom::not_negative(result + -it))
                })
            {
                self.model.ensures.push(Relation {
                    left: Term::Result,
                    op: BinaryOp::Ge,
                    right: Term::Number(least),
                });
            }
        }
    }

    /// Whether a result is one of a few constants, or a field that is handed out.
    fn is_status(&mut self, result: &Linear) -> bool {
        let trace = &mut *self.prover.trace;
        let parts = trace.ingredients(result.symbols(), &[]);
        parts.iter().all(|it| {
            matches!(trace[*it].kind, SymbolKind::Merge(..)) || trace[*it].source == Source::Context
        })
    }

    /// Finds the arguments that bound the result.
    fn bounds(&mut self, result: &Linear, is_pointer: bool) {
        for (position, param) in self.prover.trace.params.clone().into_iter().enumerate() {
            let it = &self.prover.trace[param];
            let is_start = self.model.points_into == Some(Term::Arg(position));
            if it.is_pointer() != is_pointer
                || !is_pointer && !self.lexicon.says(&it.name, Meaning::Length)
            {
                continue;
            }
            let op = if is_start { BinaryOp::Ge } else { BinaryOp::Le };
            let broken = [
                Atom::comparing(result, op, &param.into()).negated(),
                Atom::not_zero(result.clone()),
                Atom::not_negative(param.into()),
            ];
            if self.prover.impossible(self.exit, &broken, &[]) {
                self.model.ensures.push(Relation {
                    left: Term::Result,
                    op,
                    right: Term::Arg(position),
                });
            }
        }
    }
}
