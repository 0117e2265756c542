//! Proposes obligations from the tests that a fix adds or changes.

use rustc_hash::FxHashMap;

use super::{Deriver, Round};
use crate::analysis::linear::Atom;
use crate::analysis::obligation::event::{Event, Verb};
use crate::analysis::obligation::formula::{Comparison, Condition, Sum};
use crate::analysis::obligation::term::{Operand, Term};
use crate::analysis::obligation::{FixKind, Need};
use crate::analysis::trace::NodeId;

/// How many tests are looked at, how many events for each, and how many obligations one may give.
const MAX_TESTS: usize = 48;
const MAX_EVENTS: usize = 40;
const MAX_FOR_A_TEST: usize = 2;
const MAX_FORMS: usize = 3;

impl Deriver<'_> {
    pub(super) fn propose_guards(&mut self) {
        let (old, new) = (
            self.vulnerable.behaviour.tests(),
            self.patched.behaviour.tests(),
        );
        let mut added: FxHashMap<&Comparison, isize> = FxHashMap::default();
        for (tests, step) in [(&new, 1), (&old, -1)] {
            tests
                .iter()
                .for_each(|(_, test)| *added.entry(test).or_default() += step);
        }
        let patched = &*self.patched.behaviour;
        let is_due = |(id, test): &&(NodeId, Comparison)| {
            let span = patched.span_of(*id);
            let is_new = || added[test] > 0;
            match self.round {
                _ if self.settled[1].iter().any(|it| it.overlaps(span)) => false,
                Round::Plain => self.patched.is_changed(span) && is_new(),
                Round::Indirect => self.patched.is_changed(span) || is_new(),
                Round::Last => true,
            }
        };
        let mut due: Vec<NodeId> = new.iter().filter(is_due).map(|(id, _)| *id).collect();
        due.sort_by_key(|id| patched.trace.nodes[*id].frame != 0);
        due.truncate(MAX_TESTS);
        // What stands beside a new test may be half of the guard, as `b` is in `if (a && b) return`.
        let is_beside = |id: &NodeId| {
            let above = patched.tests_above(*id);
            self.patched.is_changed(patched.span_of(*id))
                && !due.contains(id)
                && above.iter().take(2).any(|(it, _)| due.contains(it))
        };
        let beside: Vec<NodeId> = new
            .iter()
            .map(|(id, _)| *id)
            .filter(is_beside)
            .take(MAX_TESTS)
            .collect();
        let may_wrap = patched
            .events
            .iter()
            .any(|it| it.pattern.verb == Verb::Wrap);
        self.propose_each(&due, Self::propose_guard);
        if self.found.is_empty() && may_wrap {
            self.ignore_wraps(true);
            self.propose_each(&due, Self::propose_guard);
            self.ignore_wraps(false);
        }
        if self.found.is_empty() {
            self.propose_each(&beside, Self::propose_guard);
        }
        for test in due {
            let is_lost =
                self.found.is_empty() || self.round == Round::Plain && self.is_lost_check(test);
            if is_lost && (self.round > Round::Plain || !self.has_changed_call()) {
                self.propose_each(&[test], Self::propose_guarded_code);
            }
        }
    }

    /// Whether a new test is a check of its own, on which no obligation rests although others do on theirs.
    fn is_lost_check(&self, test: NodeId) -> bool {
        let patched = &*self.patched.behaviour;
        let (node, trace) = (&patched.trace.nodes[test], &patched.trace);
        let line = |id: NodeId| patched.location(patched.span_of(id)).line;
        // What runs only where another check has failed just handles that failure.
        let is_apart = |guard: &NodeId| {
            line(*guard) != line(test)
                && (trace.reaches(*guard, test) || !trace.reaches(trace.nodes[*guard].up, test))
        };
        node.frame == 0 && !self.guards.is_empty() && self.guards.iter().all(is_apart)
    }

    fn propose_each(&mut self, tests: &[NodeId], propose: fn(&mut Self, NodeId) -> bool) {
        for test in tests {
            if !self.is_done() && propose(self, *test) {
                self.guards.push(*test);
            }
        }
    }

    /// An access that fits its buffer in the patched version alone, whatever the fix did for that.
    pub(super) fn propose_sizes_as_bounds(&mut self) {
        for event in 0..self.patched.behaviour.events.len() {
            let it = &self.patched.behaviour.events[event];
            if it.pattern.verb == Verb::Access
                && it.operand(&Operand::Size).is_some()
                && self.found.is_empty()
                && !self.is_done()
                && !self.is_unchanged(event)
            {
                self.propose_bound(
                    event,
                    vec![Comparison::at_most(
                        &Sum::of(Operand::End),
                        &Sum::of(Operand::Size),
                    )],
                );
            }
        }
    }

    /// Whether an access comes before everything that the fix changed.
    fn is_unchanged(&self, event: usize) -> bool {
        let it = &self.patched.behaviour.events[event];
        it.is_field
            || it.is_inner()
            || self
                .patched
                .changed
                .iter()
                .all(|part| it.span.end < part.start)
    }

    /// The wanted events of the patched version that can follow a test.
    fn reached(&self, test: NodeId, wanted: impl Fn(&Event) -> bool) -> Vec<usize> {
        let patched = &*self.patched.behaviour;
        let span = patched.span_of(test);
        // A test inside an expression only picks a value for it.
        let is_around = |it: &Event| {
            it.pattern.verb != Verb::Access && it.span.start < span.start && span.end <= it.span.end
        };
        let statement = patched
            .events
            .iter()
            .filter(|it| is_around(it) && it.at >= test)
            .map(|it| it.span)
            .max_by_key(|it| it.end - it.start);
        let is_apart = |it: &Event| {
            it.pattern.verb == Verb::Access
                || statement.is_none_or(|around| !around.overlaps(it.span))
        };
        let is_reached =
            |it: &Event| wanted(it) && is_apart(it) && patched.trace.reaches(test, it.at);
        (0..patched.events.len())
            .filter(|it| is_reached(&patched.events[*it]))
            .collect()
    }

    /// A test protects the accesses that it bounds, or else what uses its values, in or after the region.
    fn propose_guard(&mut self, test: NodeId) -> bool {
        let Some(atom) = self.finding_of(test) else {
            return false;
        };
        let (mut is_told, before) = (false, self.found.len());
        for event in self
            .reached(test, |it| it.pattern.verb == Verb::Access && !it.is_field)
            .into_iter()
            .take(MAX_EVENTS)
        {
            if self.found.len() < before + MAX_FOR_A_TEST && !self.is_done() {
                let facts = self.extents(&atom, event);
                is_told |= self.propose_bound(event, facts);
            }
        }
        if is_told || self.patched.behaviour.trace.nodes[test].frame != 0 && !self.guards.is_empty()
        {
            return is_told;
        }
        let mut users = self.reached(test, |it| match it.pattern.verb {
            Verb::Call => !it.is_message,
            Verb::Access | Verb::Scan | Verb::Release | Verb::Allocate | Verb::Divide => true,
            _ => false,
        });
        users.retain(|event| self.is_related(&atom, *event));
        let (later, mut inside): (Vec<usize>, Vec<usize>) = users
            .into_iter()
            .partition(|it| self.patched.behaviour.events[*it].later);
        inside.sort_by_key(|it| {
            let (patched, event) = (
                &*self.patched.behaviour,
                &self.patched.behaviour.events[*it],
            );
            (
                event.pattern.verb == Verb::Call,
                !patched.is_among(event, self.frames),
            )
        });
        let is_told = self.propose_facts(FixKind::Guard, &atom, test, &inside, 1);
        if is_told && later.is_empty() {
            return true;
        }
        // If nothing follows the region, to skip its work is as good as to leave early.
        let mut work = self.reached(test, |it| {
            matches!(it.pattern.verb, Verb::Call | Verb::Access)
                && !it.is_message
                && !it.is_inner()
                && !it.is_field
        });
        work.retain(|it| self.is_in_both(*it));
        let is_last = self.patched.behaviour.events.iter().all(|it| !it.later)
            && self.patched.behaviour.returns_nothing();
        if is_last && self.propose_facts(FixKind::Guard, &atom, test, &work, MAX_FOR_A_TEST) {
            return true;
        }
        let main = self.patched.behaviour.main_exit().cloned();
        let exits = self.reached(test, |it| Some(&it.pattern) == main.as_ref());
        self.propose_facts(FixKind::Exit, &atom, test, &exits, 1) || is_told
    }

    /// Failing that, it protects whatever runs only if it passes.
    fn propose_guarded_code(&mut self, test: NodeId) -> bool {
        let Some(atom) = self.finding_of(test) else {
            return false;
        };
        let is_last = self.round == Round::Last;
        let mut events = self.reached(test, |it| {
            let is_noise = it.is_inner() || it.is_field || it.is_message;
            !it.later
                && (is_last
                    || !is_noise
                        && !matches!(it.pattern.verb, Verb::Wrap | Verb::Declare | Verb::Reach))
        });
        // What only the patched version does is not what needed protecting.
        events.retain(|it| is_last || self.is_in_both(*it));
        self.propose_facts(FixKind::Guard, &atom, test, &events, MAX_FOR_A_TEST)
    }

    fn is_in_both(&self, event: usize) -> bool {
        let it = &self.patched.behaviour.events[event];
        self.vulnerable
            .behaviour
            .events
            .iter()
            .any(|other| other.pattern == it.pattern && other.detail == it.detail)
    }

    fn propose_bound(&mut self, event: usize, facts: Vec<Comparison>) -> bool {
        let at = &self.patched.behaviour.events[event];
        let is_known = |fact: &Condition| {
            let operands = |it: &Condition| {
                it.terms()
                    .filter(|it| it.is_operand())
                    .cloned()
                    .collect::<Vec<_>>()
            };
            let mut twins = self.found.iter().filter(|it| {
                (it.kind, &it.at, it.later) == (FixKind::Bound, &at.pattern, at.later)
            });
            twins.any(|it| {
                it.requires()[0] != *fact && operands(&it.requires()[0]) == operands(fact)
            })
        };
        let facts: Vec<Condition> = facts
            .into_iter()
            .map(Condition::from)
            .filter(|it| !is_known(it))
            .collect();
        facts.into_iter().any(|fact| {
            self.patched.behaviour.holds(event, &fact) && {
                self.settle(self.at(FixKind::Bound, event, Need::OneOf(vec![fact])))
            }
        })
    }

    fn propose_facts(
        &mut self,
        kind: FixKind,
        atom: &Atom,
        test: NodeId,
        events: &[usize],
        most: usize,
    ) -> bool {
        let mut told = Vec::new();
        for &event in events.iter().take(MAX_EVENTS) {
            let (at, mut any) = (
                self.patched.behaviour.events[event].pattern.clone(),
                Vec::new(),
            );
            if told.len() >= most || told.contains(&at) || self.is_done() {
                continue;
            }
            for fact in self.forms(atom, event) {
                // What a place once held is easily taken for something else, and is the last choice.
                let is_due =
                    any.is_empty() || !fact.sum.terms.keys().any(|it| matches!(it, Term::Old(_)));
                if is_due && any.len() < MAX_FORMS {
                    any.extend(self.established(fact, event, test));
                }
            }
            let is_told = !any.is_empty() && self.settle(self.at(kind, event, Need::OneOf(any)));
            told.extend(is_told.then_some(at));
        }
        !told.is_empty()
    }
}
