//! Executes functions over abstract values.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Tracker;
use super::life::{self, Life};
use super::safe::{Facts, Safe, common, learn};
use super::setup::Setups;
use super::state::{Slot, State};
use super::value::{Id, Shape};
use crate::ir::{BlockId, Expr, ExprKind, Function, Span, Stmt, StmtKind, Terminator, Type};

/// Loops that are nested less deeply have a second turn in any case, for the text that they build.
const REPEATED_LOOPS: usize = 3;
/// A loop that still brings something new after this many turns is a gap.
const MAX_TURNS: usize = 40;
/// The steps that a statement or an edge takes, besides its values.
const STATEMENT: usize = 15;

pub struct Frame {
    pub function: Rc<Function>,
    /// The frames around a closure, outermost first, and then its own.
    pub scopes: Rc<[u32]>,
    pub call: Span,
    /// Its arguments, and what was known of them.
    pub given: (Vec<Option<Id>>, Facts),
    /// How long each variable is needed, and the values of the fleeting ones.
    pub lives: Rc<[Life]>,
    pub temporaries: Vec<Id>,
}

/// The paths through one function.
#[derive(Default)]
struct Paths {
    incoming: FxHashMap<BlockId, Vec<State>>,
    exits: Vec<(State, Option<Id>)>,
}

impl Paths {
    fn lead(&mut self, state: State, to: BlockId) {
        self.incoming.entry(to).or_default().push(state);
    }
}

impl Tracker<'_> {
    pub(super) fn frame(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    /// Runs a function from the current state, and gives its result. `None` if it never returns.
    pub(super) fn enter(
        &mut self,
        function: &Rc<Function>,
        around: &[u32],
        args: &[Option<Id>],
        call: Span,
    ) -> Option<Id> {
        let _level = self.values.budget.descend()?;
        self.met.entered.insert((function.span, !around.is_empty()));
        if self.met.focus.is_none() && !self.is_loading && self.in_focus(function.span) {
            self.met.focus = Some(function.span);
        }
        self.owners.push(function.clone());
        let number = self.owners.len() as u32;
        let known = self.lives.entry(Rc::as_ptr(function));
        let (_, lives) = known.or_insert_with(|| (function.clone(), life::of(function)));
        let lives = lives.clone();
        self.frames.push(Frame {
            lives: lives.clone(),
            temporaries: vec![Id::default(); function.vars.len()],
            function: function.clone(),
            scopes: around.iter().copied().chain([number]).collect(),
            call,
            given: (args.to_vec(), self.state.facts.clone()),
        });
        let is_converted = self.converts_arguments(function);
        for (position, (arg, var)) in args.iter().zip(&function.vars).enumerate() {
            if let Some(arg) = arg.filter(|it| {
                !(is_converted && var.ty.int().is_some()) || self.values.as_int(*it).is_some()
            }) {
                self.set(Slot::Var(number, position as u32), arg);
                self.name_value(&var.name, arg, call);
            }
        }
        self.examine_marks(function);
        let mut paths = Paths::default();
        paths.lead(self.state.clone(), 0);
        self.blocks(function, &function.cfg.order, None, 0, &mut paths);
        if paths.incoming.values().any(|states| !states.is_empty()) {
            let reason = format!("the jumps of `{}` are too tangled to follow", function.name);
            self.give_up(function.span, reason);
        }
        self.make_other_closures();
        self.frames.pop();
        self.is_end_certain = false;
        self.spend(10 * STATEMENT + function.nested.len() + function.vars.len() / 8)?;
        let result = self.result(&paths.exits, call)?;
        let mut states: Vec<State> = paths.exits.into_iter().map(|(state, _)| state).collect();
        let lasting = (0..).zip(&*lives).filter(|it| *it.1 == Life::Lasting);
        let lasting = Vec::from_iter(lasting.map(|(var, _)| Slot::Var(number, var)));
        for State { slots, .. } in &mut states {
            self.spend(2 * lasting.len());
            let kept = lasting
                .iter()
                .filter_map(|it| Some((*it, *slots.get(*it)?)));
            let kept = Vec::from_iter(kept);
            slots.remove(Slot::Var(number, 0), u32::MAX.into());
            kept.into_iter().for_each(|it| _ = slots.insert(it.0, it.1));
        }
        self.state = self.join(states)?;
        Some(result)
    }

    fn result(&mut self, exits: &[(State, Option<Id>)], call: Span) -> Option<Id> {
        if exits.iter().all(|(_, value)| value.is_none()) {
            return (!exits.is_empty()).then(|| self.values.unknown(call));
        }
        let nothing = self.values.int(0);
        let results = (exits.iter()).map(|(state, value)| (value.unwrap_or(nothing), &state.facts));
        let result = self.merge(results.collect(), call);
        if self.is_object(result) {
            let known = exits.iter().rev();
            let known = known.filter_map(|(state, value)| Some(((*value)?, state.facts.clone())));
            self.values.budget.hold(64 * (2 + exits.len()));
            self.returns.insert(result, known.collect());
        }
        Some(result)
    }

    fn blocks(
        &mut self,
        function: &Rc<Function>,
        order: &[BlockId],
        head: Option<BlockId>,
        nesting: usize,
        paths: &mut Paths,
    ) -> Option<()> {
        let mut done = FxHashSet::default();
        for &id in order {
            self.spend(2)?;
            match function.cfg.loops.get(&id).filter(|_| head != Some(id)) {
                _ if done.contains(&id) => {}
                Some(body) => {
                    self.repeat(function, id, body, nesting, paths)?;
                    done.extend(body.iter().copied());
                }
                None => drop(self.block(function, id, paths)),
            }
        }
        Some(())
    }

    /// Each turn starts from all that the one before can leave, until that brings nothing new.
    fn repeat(
        &mut self,
        function: &Rc<Function>,
        head: BlockId,
        body: &[BlockId],
        nesting: usize,
        paths: &mut Paths,
    ) -> Option<()> {
        let _level = self.values.budget.descend()?;
        let (block, mut turns) = (&function.blocks[head], self.first_turn());
        let span = block.stmts.first().map_or(function.span, |stmt| stmt.span);
        let exit = block.end.successors().find(|to| !body.contains(to));
        let earlier = exit
            .and_then(|exit| paths.incoming.get(&exit))
            .map_or(0, Vec::len);
        let first = paths.incoming.remove(&head).unwrap_or_default();
        let (mut start, mut of_all) = (self.join(first.clone()), Facts::default());
        let (is_for_each, mut ends) = (is_blind(&block.end), Vec::new());
        let mut setups = Setups::default();
        for turn in 1.. {
            ends.extend(exit.map(|exit| paths.incoming.get(&exit).map_or(0, Vec::len)));
            paths
                .incoming
                .extend(start.clone().map(|state| (head, vec![state])));
            self.blocks(function, body, Some(head), nesting + 1, paths)?;
            let Some(mut again) = paths.incoming.remove(&head) else {
                break;
            };
            if turn == 1 {
                of_all = self.shown_of_all(&again, is_for_each);
                setups = self.join_setups(&again);
            }
            again.extend(first.iter().cloned());
            let next = self.join(again)?;
            let is_due = turn == 1 && nesting < REPEATED_LOOPS;
            if !is_due && start.is_some_and(|start| !self.has_grown(&mut turns, &start, &next)) {
                break;
            }
            if turn == MAX_TURNS {
                let place = block.end.span().unwrap_or(span);
                let reason = format!(
                    "a loop of `{}` has not settled after {MAX_TURNS} turns",
                    function.name
                );
                self.give_up(place, reason);
                break;
            }
            start = Some(next);
        }
        // A loop that is left through its head has seen every element.
        let exits = |id: BlockId| function.blocks[id].end.successors();
        let leaves = |id: &BlockId| *id != head && exits(*id).any(|to| Some(to) == exit);
        if let Some(states) = exit.and_then(|exit| paths.incoming.get_mut(&exit)) {
            let is_only_way = !body.iter().any(leaves);
            for (at, state) in states.iter_mut().enumerate().skip(earlier) {
                if is_only_way || is_for_each && ends.contains(&at) {
                    learn(&mut state.facts, &of_all);
                    if is_for_each {
                        state.setups.adopt(&setups);
                    }
                }
            }
        }
        Some(())
    }

    /// What every turn that comes back to a loop's head has shown of an element, as facts about
    /// the element's text or collection. A loop over a collection, such as a list of what is
    /// forbidden, is taken to have a turn, so all else that it has shown holds too.
    fn shown_of_all(&self, turns: &[State], is_for_each: bool) -> Facts {
        let all = common(turns.iter().map(|state| &state.facts));
        let mut shown = if is_for_each {
            all.clone()
        } else {
            Facts::default()
        };
        for (element, safe) in all.entries() {
            if let Some(whole) = self.values.whole_of(element) {
                learn(&mut shown, &self.values.fact(whole, safe));
            }
        }
        shown
    }

    fn block(&mut self, function: &Rc<Function>, id: BlockId, paths: &mut Paths) -> Option<()> {
        let block = &function.blocks[id];
        let states = paths.incoming.remove(&id)?;
        self.spend(STATEMENT * states.len())?;
        self.state = self.join(states)?;
        let is_noted = !self.is_loading && self.module.is_some() && self.in_focus(function.span);
        let done = (block.stmts.iter()).take_while(|stmt| self.statement(stmt).is_some());
        let done = done.count();
        if is_noted {
            let is_cut = done < block.stmts.len() && !self.is_end_certain;
            self.ledger.ran(function, id, is_cut.then_some(done + 1));
        }
        (done == block.stmts.len()).then_some(())?;
        match &block.end {
            Terminator::Jump(to) => paths.lead(self.state.clone(), *to),
            Terminator::Branch(condition, yes, no) => {
                let mut states = self.branch(condition);
                if let Some(state) = &mut states[0] {
                    state.has_raised |=
                        is_blind(&block.end) && !function.cfg.loops.contains_key(&id);
                }
                for (state, to) in states.into_iter().zip([no, yes]) {
                    match state {
                        Some(state) => paths.lead(state, *to),
                        None if is_noted => self.ledger.rule_out(function, *to),
                        None => {}
                    }
                }
            }
            Terminator::Return(value, span) => {
                let value = value.as_ref().map(|value| self.evaluate(value));
                value.inspect(|value| self.returned(*value, *span));
                value.inspect(|value| self.name_value(&function.name, *value, *span));
                let value = value.map(|value| self.through_focus(value, *span));
                paths.exits.push((self.state.clone(), value));
            }
            Terminator::Stop => {}
        }
        if is_noted {
            self.ledger.left(function, id);
        }
        Some(())
    }

    /// Untrusted text that the focus hands back to its caller has crossed it, changed or not.
    fn through_focus(&mut self, value: Id, span: Span) -> Id {
        let own = &self.values[value];
        if self.frames.len() == 1 || !own.tainted || own.may_hold() || !self.in_focus(span) {
            return value;
        }
        let (label, when) = (own.label.clone(), self.outcomes(value));
        let passed = self
            .values
            .labelled(Shape::Cleaned(value, Safe::NONE), label, span);
        self.values[passed].when = Some(when).filter(|it| it.iter().any(|it| !it.is_empty()));
        passed
    }

    /// `None` if execution does not go on.
    fn statement(&mut self, stmt: &Stmt) -> Option<()> {
        self.spend(STATEMENT)?;
        match &stmt.kind {
            StmtKind::Assign(place, value) => {
                let value = self.evaluate(value);
                self.assign(place, value, stmt.span);
            }
            StmtKind::Call(call) => {
                let mut result = self.call(call, stmt.span)?;
                if self.frame().function.var(call.result).ty.int().is_some() {
                    result = self.as_number(result);
                }
                self.set(self.own_slot(call.result)?, result);
            }
            StmtKind::Declare(_) | StmtKind::Eval(_) => {}
        }
        Some(())
    }

    /// A value that is put into a number holds no text any more.
    pub(super) fn as_number(&mut self, value: Id) -> Id {
        if !self.values[value].tainted {
            return value;
        }
        let number = self.values.unknown(self.values[value].span);
        self.values[number].when = self.values[value].when.clone();
        self.computed_from(value, number);
        number
    }

    /// The states where a condition is false and where it is true, as far as it can be.
    fn branch(&mut self, condition: &Expr) -> [Option<State>; 2] {
        let value = self.evaluate(condition);
        let when = self.outcomes(value);
        if self.in_focus(condition.span) && !self.is_loading {
            let shown = when.iter().flat_map(|it| it.changes(&self.state.facts));
            for (id, _) in shown {
                let is_new = self
                    .met
                    .tested
                    .entry(id)
                    .or_default()
                    .insert(condition.span);
                self.values.budget.hold(64 * usize::from(is_new));
            }
        }
        [false, true].map(|truth| {
            let mut state =
                (self.values.truth(value) != Some(!truth)).then(|| self.state.clone())?;
            // Several checks together may be enough for what none is alone.
            for (id, safe) in when[usize::from(truth)].changes(&state.facts) {
                let known = state.facts.get(id).copied().unwrap_or_default();
                state.facts.insert(id, self.kinds.completed(known | safe));
            }
            Some(state)
        })
    }

    /// What is known if a value is false, and if it is true. A false string is empty.
    pub(super) fn outcomes(&self, value: Id) -> [Facts; 2] {
        let mut when = self.values[value].when.clone().unwrap_or_default();
        if let Shape::Source(_) | Shape::Member(..) | Shape::Merge(_) | Shape::Host(_) =
            self.values[value].shape
        {
            learn(&mut when[0], &self.values.fact(value, Safe::ALL));
        }
        when
    }
}

/// Whether a branch tests nothing: that into a `try`, or into another turn over a collection.
pub fn is_blind(end: &Terminator) -> bool {
    matches!(end, Terminator::Branch(test, ..) if matches!(test.kind, ExprKind::Unknown))
}

/// The name that a declared type gives to its values.
pub fn type_label(ty: &Type) -> Option<&str> {
    match ty {
        Type::Record(record) => Some(&record.name),
        _ => None,
    }
}
