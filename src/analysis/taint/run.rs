//! Executes functions over abstract values.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::state::{Slot, State, merge};
use super::value::{Facts, Id, Safe, Shape, common, learn};
use super::{MAX_DEPTH, Machine};
use crate::ir::{BlockId, Expr, Function, Span, StmtKind, Terminator, Type};

/// Loops nested deeper than this run once, not twice.
const REPEATED_LOOPS: usize = 3;

pub struct Frame {
    pub function: Rc<Function>,
    /// The frames around a closure, outermost first, and then its own.
    pub scopes: Rc<[u32]>,
    pub call: Span,
}

/// The paths through one function.
#[derive(Default)]
struct Paths {
    incoming: FxHashMap<BlockId, Vec<State>>,
    exits: Vec<(State, Option<Id>)>,
}

impl Machine<'_> {
    pub(super) fn frame(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    pub(super) fn set(&mut self, slot: Slot, value: Id) {
        Rc::make_mut(&mut self.state.slots).insert(slot, value);
    }

    pub(super) fn can_enter(&self, function: &Rc<Function>) -> bool {
        self.frames.len() < MAX_DEPTH
            && self
                .frames
                .iter()
                .all(|frame| !Rc::ptr_eq(&frame.function, function))
    }

    /// Runs a function from the current state, and gives its result. `None` if it never returns.
    pub(super) fn enter(
        &mut self,
        function: &Rc<Function>,
        around: &[u32],
        args: &[Option<Id>],
        call: Span,
    ) -> Option<Id> {
        self.entered.insert(function.span);
        self.frame_count += 1;
        let number = self.frame_count;
        self.frames.push(Frame {
            function: function.clone(),
            scopes: [around, &[number]].concat().into(),
            call,
        });
        for (position, (arg, var)) in args.iter().zip(&function.vars).enumerate() {
            if let Some(arg) = arg.filter(|_| var.ty.int().is_none()) {
                self.set(Slot::Var(number, position as u32), arg);
            }
        }
        let mut paths = Paths::default();
        paths.incoming.insert(0, vec![self.state.clone()]);
        self.blocks(function, &function.cfg.order, None, 0, &mut paths);
        self.frames.pop();
        let unknown = self.values.int(0);
        let results: Vec<_> = paths
            .exits
            .iter()
            .map(|(state, value)| (value.unwrap_or(unknown), &*state.facts))
            .collect();
        let has_value = paths.exits.iter().any(|(_, value)| value.is_some());
        let result = match results.is_empty() {
            true => return None,
            false if has_value => merge(&mut self.values, results, call),
            false => self.values.add(Shape::Unknown, call),
        };
        if self.is_object(result) {
            self.returns.insert(
                result,
                paths
                    .exits
                    .iter()
                    .filter_map(|(state, value)| Some(((*value)?, state.facts.clone())))
                    .collect(),
            );
        }
        let mut states: Vec<State> = paths.exits.into_iter().map(|(state, _)| state).collect();
        let is_over = function.nested.is_empty() && function.traits.by_reference.is_empty();
        for state in states.iter_mut().filter(|_| is_over) {
            Rc::make_mut(&mut state.slots)
                .retain(|slot, _| !matches!(slot, Slot::Var(frame, _) if *frame == number));
        }
        self.state = State::join(&mut self.values, states, call)?;
        Some(result)
    }

    /// A loop runs twice: the second round starts from all that the first can leave.
    fn blocks(
        &mut self,
        function: &Function,
        order: &[BlockId],
        head: Option<BlockId>,
        nesting: usize,
        paths: &mut Paths,
    ) {
        let mut done = FxHashSet::default();
        for &id in order {
            match function.cfg.loops.get(&id).filter(|_| head != Some(id)) {
                _ if done.contains(&id) => {}
                Some(body) => {
                    let first = paths.incoming.get(&id).cloned().unwrap_or_default();
                    let exit = function.blocks[id]
                        .end
                        .successors()
                        .find(|to| !body.contains(to));
                    let earlier =
                        exit.map(|exit| (exit, paths.incoming.get(&exit).map_or(0, Vec::len)));
                    self.blocks(function, body, Some(id), nesting + 1, paths);
                    if let Some(again) = paths.incoming.get_mut(&id) {
                        let of_all = self.shown_of_all(again);
                        again.extend(first);
                        if nesting < REPEATED_LOOPS {
                            self.blocks(function, body, Some(id), nesting + 1, paths);
                        }
                        // A loop that is left through its head alone has seen every element.
                        if let Some((exit, earlier)) = earlier.filter(|_| !of_all.is_empty())
                            && !body.iter().any(|other| {
                                *other != id
                                    && function.blocks[*other]
                                        .end
                                        .successors()
                                        .any(|to| to == exit)
                            })
                        {
                            for state in paths
                                .incoming
                                .get_mut(&exit)
                                .into_iter()
                                .flatten()
                                .skip(earlier)
                            {
                                learn(Rc::make_mut(&mut state.facts), &of_all);
                            }
                        }
                    }
                    paths.incoming.remove(&id);
                    done.extend(body.iter().copied());
                }
                None => drop(self.block(function, id, paths)),
            }
        }
    }

    /// What every round that comes back to a loop's head has shown of an element, as facts about
    /// the element's text or collection.
    fn shown_of_all(&self, rounds: &[State]) -> Facts {
        let each = rounds.iter().map(|state| Facts::clone(&state.facts));
        let mut shown = Facts::default();
        for (element, safe) in each
            .reduce(|all, next| common(&all, &next))
            .unwrap_or_default()
        {
            if let Some(whole) = self.values.whole_of(element) {
                learn(&mut shown, &self.values.fact(whole, safe));
            }
        }
        shown
    }

    fn block(&mut self, function: &Function, id: BlockId, paths: &mut Paths) -> Option<()> {
        let block = &function.blocks[id];
        let span = block.stmts.first().map_or(function.span, |stmt| stmt.span);
        let states = paths.incoming.remove(&id)?;
        self.fuel = self
            .fuel
            .checked_sub(block.stmts.len() + states.len() * (1 + self.state.slots.len() / 64))
            .or_else(|| {
                self.is_exhausted = true;
                None
            })?;
        self.state = State::join(&mut self.values, states, span)?;
        for stmt in &block.stmts {
            match &stmt.kind {
                StmtKind::Assign(place, value) => {
                    let value = self.evaluate(value);
                    self.assign(place, value, stmt.span);
                }
                StmtKind::Call(call) => {
                    let result = self.call(call, stmt.span)?;
                    let ty = &function.var(call.result).ty;
                    let result = if ty.int().is_some() {
                        self.as_number(result)
                    } else {
                        result
                    };
                    self.set(
                        Slot::Var(*self.frame().scopes.last()?, call.result.0),
                        result,
                    );
                }
                StmtKind::Declare(_) | StmtKind::Eval(_) => {}
            }
        }
        match &block.end {
            Terminator::Jump(to) => paths
                .incoming
                .entry(*to)
                .or_default()
                .push(self.state.clone()),
            Terminator::Branch(condition, yes, no) => {
                for (state, to) in self.branch(condition).into_iter().zip([no, yes]) {
                    if let Some(state) = state {
                        paths.incoming.entry(*to).or_default().push(state);
                    }
                }
            }
            Terminator::Return(value, span) => {
                let value = value.as_ref().map(|value| self.evaluate(value));
                value.inspect(|value| self.returned(*value, *span));
                paths.exits.push((self.state.clone(), value));
            }
            Terminator::Stop => {}
        }
        Some(())
    }

    /// A value that is put into a number holds no text any more.
    pub(super) fn as_number(&mut self, value: Id) -> Id {
        if !self.values[value].tainted {
            return value;
        }
        let number = self.values.add(Shape::Unknown, self.values[value].span);
        self.values[number].when = self.values[value].when.clone();
        number
    }

    /// The states where a condition is false and where it is true, as far as it can be.
    fn branch(&mut self, condition: &Expr) -> [Option<State>; 2] {
        let value = self.evaluate(condition);
        let when = self.outcomes(value);
        if self.in_focus(condition.span) {
            self.tested.extend(
                when.iter()
                    .flat_map(|facts| facts.keys())
                    .map(|id| (*id, condition.span)),
            );
        }
        [false, true].map(|truth| {
            let mut state =
                (self.values.truth(value) != Some(!truth)).then(|| self.state.clone())?;
            if !when[usize::from(truth)].is_empty() {
                learn(Rc::make_mut(&mut state.facts), &when[usize::from(truth)]);
            }
            Some(state)
        })
    }

    /// What is known if a value is false, and if it is true. A false string is empty.
    pub(super) fn outcomes(&self, value: Id) -> [Facts; 2] {
        let mut when = self.values[value]
            .when
            .as_deref()
            .cloned()
            .unwrap_or_default();
        if self.values[value].tainted
            && matches!(
                self.values[value].shape,
                Shape::Source(_) | Shape::Member(..) | Shape::Merge(_)
            )
        {
            when[0].extend(self.values.fact(value, Safe::ALL));
        }
        when
    }
}

/// The name that a declared type gives to its values.
pub fn type_label(ty: &Type) -> Option<&str> {
    if let Type::Record(record) = ty {
        Some(&record.name)
    } else {
        None
    }
}
