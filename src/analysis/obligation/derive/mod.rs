//! Derives obligations from two references.
//!
//! Candidates for them are proposed freely from what differs. One is kept only if the patched
//! version meets it and the vulnerable one breaks it, by the very test that candidates will face.

mod facts;
mod flaw;
mod guards;
mod operations;

use super::behaviour::Behaviour;

use super::formula::{Comparison, Condition, Sum};
use super::term::Term;
use super::{FixKind, Need, Obligation};
use crate::analysis::linear::Linear;
use crate::analysis::trace::NodeId;
use crate::ir::{Name, Span};

const MAX_OBLIGATIONS: usize = 8;
/// A fact may be qualified by this many of the tests that lead to it.
const MAX_CONTEXT: usize = 7;

/// The prover's steps for one function.
const EFFORT: usize = 60_000;

/// One function of a reference.
pub struct Reference<'r> {
    pub behaviour: &'r mut Behaviour,
    /// The lines in which it differs from the other reference.
    pub changed: &'r [Span],
}

impl Reference<'_> {
    fn is_changed(&self, span: Span) -> bool {
        self.changed.iter().any(|part| part.overlaps(span))
    }
}

struct Deriver<'d> {
    vulnerable: Reference<'d>,
    patched: Reference<'d>,
    found: Vec<Obligation>,
    /// The patched version's tests that obligations rest on.
    guards: Vec<NodeId>,
    /// The code of each reference that obligations rest on.
    settled: [Vec<Span>; 2],
    round: Round,
    ignores_wraps: bool,
    /// The functions of the crash, if it is known.
    frames: &'d [Name],
}

/// Each round is only for references that the earlier ones did not tell apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Round {
    /// What is new on the changed lines.
    Plain,
    /// What has moved, and what the changed lines cause elsewhere in the region.
    Indirect,
    /// Any difference at all.
    Last,
}

pub fn derive<'d>(
    vulnerable: Reference<'d>,
    patched: Reference<'d>,
    frames: &'d [Name],
) -> Vec<Obligation> {
    let mut deriver = Deriver {
        vulnerable,
        patched,
        found: Vec::new(),
        guards: Vec::new(),
        settled: Default::default(),
        round: Round::Plain,
        ignores_wraps: false,
        frames,
    };
    for round in [Round::Plain, Round::Indirect, Round::Last] {
        if deriver.found.is_empty() {
            deriver.round = round;
            deriver.propose_changed_operands();
            deriver.propose_guards();
            deriver.propose_other_operations();
        }
        if deriver.found.is_empty() {
            deriver.propose_sizes_as_bounds();
        }
        if deriver.found.is_empty() && round > Round::Plain {
            deriver.propose_order();
        }
    }
    deriver.found
}

impl Deriver<'_> {
    fn ignore_wraps(&mut self, ignores: bool) {
        self.ignores_wraps = ignores;
        self.vulnerable.behaviour.bindings.ignores_wraps = ignores;
        self.patched.behaviour.bindings.ignores_wraps = ignores;
    }

    fn is_done(&self) -> bool {
        let spent =
            self.vulnerable.behaviour.bindings.spent + self.patched.behaviour.bindings.spent;
        self.found.len() >= MAX_OBLIGATIONS || spent > EFFORT
    }

    /// An obligation at one of the patched version's events.
    fn at(&self, kind: FixKind, event: usize, need: Need) -> Obligation {
        let patched = &self.patched.behaviour;
        let event = &patched.events[event];
        Obligation {
            later: event.later,
            ignores_wraps: self.ignores_wraps,
            ..Obligation::new(kind, &patched.function, event.pattern.clone(), vec![need])
        }
    }

    /// A sum of the patched version, in which each place that has changed by an event is marked as old.
    fn as_seen_at(&mut self, event: usize, value: &Linear) -> Sum {
        let patched = &mut *self.patched.behaviour;
        let mut sum = patched.names.sum(&patched.trace, value);
        for symbol in value.symbols() {
            let name = patched.names.of(&patched.trace, symbol);
            let now = patched.current(&name, patched.events[event].at);
            if let Some(times) = sum.terms.get(&Term::from(name.clone())).copied()
                && !now.is_empty()
                && !now.contains(&symbol.into())
            {
                sum = sum
                    .plus(&Sum::of(name.clone()), -times)
                    .plus(&Sum::of(Term::Old(name)), times);
            }
        }
        sum
    }

    /// The fact, if it holds at an event of the patched version, or else on the paths through `origin`.
    fn established(&mut self, fact: Comparison, event: usize, origin: NodeId) -> Option<Condition> {
        let patched = &mut *self.patched.behaviour;
        let at = patched.events[event].at;
        let mut context = patched.tests_above(origin);
        context.retain(|(test, _)| {
            *test != origin
                && patched.trace.nodes[*test].frame == 0
                && !patched.trace.dominates(*test, at)
        });
        let mut condition = Condition::from(fact);
        condition.terms().next()?;
        if patched.holds(event, &condition) {
            return Some(condition);
        }
        let others = context
            .iter()
            .take(MAX_CONTEXT)
            .map(|(_, atom)| patched.comparison(&atom.negated()));
        condition.0.extend(others.collect::<Vec<_>>());
        if !patched.holds(event, &condition) {
            return None;
        }
        for position in (0..condition.0.len()).rev() {
            let mut shorter = condition.clone();
            shorter.0.remove(position);
            if !shorter.0.is_empty() && patched.holds(event, &shorter) {
                // A fact that the others make idle was never established.
                condition = Some(shorter).filter(|_| position > 0)?;
            }
        }
        Some(condition)
    }

    /// Asks for a fact at an event, as far as the patched version establishes it on the paths through `origin`.
    fn demanding(
        &mut self,
        kind: FixKind,
        fact: Comparison,
        event: usize,
        origin: NodeId,
    ) -> Obligation {
        let any = Vec::from_iter(self.established(fact, event, origin));
        self.at(kind, event, Need::OneOf(any))
    }

    /// Keeps an obligation if it tells the references apart, and says whether it does.
    fn settle(&mut self, mut obligation: Obligation) -> bool {
        let is_alike = |pair: (&Need, &Need)| match pair {
            (Need::OneOf(one), Need::OneOf(other)) => one.iter().any(|it| other.contains(it)),
            (Need::AtLeast(_), Need::AtLeast(_)) => true,
            (one, other) => one == other,
        };
        let is_twin = |it: &Obligation| {
            (&it.at, it.later, &it.data) == (&obligation.at, obligation.later, &obligation.data)
                && is_alike((&it.needs[0], &obligation.needs[0]))
        };
        if self.found.iter().any(is_twin) {
            return true;
        }
        let (vulnerable, patched) = (
            &mut *self.vulnerable.behaviour,
            &mut *self.patched.behaviour,
        );
        let is_told = if obligation.is_a_wish() {
            (vulnerable.hazards(&obligation).len() + 1..=patched.hazards(&obligation).len())
                .contains(&obligation.at_least())
        } else {
            // A condition that the vulnerable version meets wherever it is asked must not excuse it.
            let hazards = vulnerable.hazards(&obligation);
            let mut asks = true;
            if let Need::OneOf(any) = &mut obligation.needs[0] {
                any.retain(|it| !hazards.iter().all(|event| vulnerable.holds(*event, it)));
                asks = !any.is_empty();
            }
            // Versions differ in how often they do a thing, so a count is the last resort.
            let may_count = self.round > Round::Plain
                || matches!(obligation.kind, FixKind::Bound | FixKind::Removal);
            asks && flaw::isolate(&mut obligation, vulnerable, patched)
                && (obligation.tolerates == 0 || may_count)
        };
        self.found.extend(is_told.then_some(obligation));
        is_told
    }
}
