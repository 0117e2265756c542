//! Proposes obligations from the operations that a fix changes, adds, removes or reorders.

use super::{Deriver, Round};

use crate::analysis::linear::{Linear, Sym};
use crate::analysis::naming;
use crate::analysis::obligation::behaviour::Behaviour;
use crate::analysis::obligation::event::{Event, Verb};
use crate::analysis::obligation::formula::{Comparison, Sum};
use crate::analysis::obligation::names::takes_greater;
use crate::analysis::obligation::term::{LOCAL, Operand, Term};
use crate::analysis::obligation::{FixKind, Need, Obligation};
use crate::analysis::trace::{ENTRY, NodeId, SymbolKind};
use crate::ir::Span;
use crate::rules::Meaning;

/// Events that say more of an operation come before the call that makes them.
const PRECEDENCE: [Verb; 10] = [
    Verb::Declare,
    Verb::Allocate,
    Verb::Zero,
    Verb::Release,
    Verb::Scan,
    Verb::Wrap,
    Verb::Call,
    Verb::Set,
    Verb::Return,
    Verb::Access,
];
/// A region with more events than this is not searched for a changed order.
const MAX_ORDERED: usize = 200;
/// How many calls are asked whether they take a value.
const MAX_USERS: usize = 24;

/// The region's events that the other version does not have as often.
fn surplus(one: &Behaviour, other: &Behaviour, is_changed: impl Fn(Span) -> bool) -> Vec<usize> {
    let mut others: Vec<&Event> = other.events.iter().filter(|it| !it.later).collect();
    let mut own: Vec<usize> = (0..one.events.len())
        .filter(|it| !one.events[*it].later)
        .collect();
    own.sort_by_key(|it| is_changed(one.events[*it].span));
    own.retain(|event| {
        let it = &one.events[*event];
        let twin = others
            .iter()
            .position(|other| other.pattern == it.pattern && other.detail == it.detail);
        twin.map(|at| others.remove(at)).is_none()
    });
    own.sort_unstable();
    own
}

/// What a new value asks of a place, given the old one: at least as much, at most as much, or the same.
fn demand(place: &Sum, new: &Sum, old: &Sum) -> Comparison {
    let change = new.clone().plus(old, -1);
    let (ups, downs) = (
        change.terms.values().filter(|it| **it > 0).count(),
        change.terms.values().filter(|it| **it < 0).count(),
    );
    let is_number = |it: &Sum| it.terms.keys().all(|term| !matches!(term, Term::Fixed(_)));
    match (ups, downs, change.constant.signum()) {
        _ if !is_number(&change) => Comparison::equal(place, new),
        (1.., 0, 0..) | (0, 0, 1) => Comparison::at_most(new, place),
        (0, 1.., ..=0) | (0, 0, -1) => Comparison::at_most(place, new),
        _ => Comparison::equal(place, new),
    }
}

impl Deriver<'_> {
    /// The events that only one reference has, paired where they have the same pattern.
    fn differences(&self) -> Vec<[Option<usize>; 2]> {
        let (vulnerable, patched) = (&*self.vulnerable.behaviour, &*self.patched.behaviour);
        let mut lost = surplus(vulnerable, patched, |it| self.vulnerable.is_changed(it));
        let mut pairs = Vec::new();
        for new in surplus(patched, vulnerable, |it| self.patched.is_changed(it)) {
            let twin = lost
                .iter()
                .position(|old| vulnerable.events[*old].pattern == patched.events[new].pattern);
            pairs.push([twin.map(|at| lost.remove(at)), Some(new)]);
        }
        pairs.extend(lost.into_iter().map(|old| [Some(old), None]));
        pairs
    }

    pub(super) fn has_changed_call(&self) -> bool {
        let mut changed = self
            .differences()
            .into_iter()
            .filter_map(|[old, new]| old.and(new))
            .map(|it| &self.patched.behaviour.events[it]);
        changed.any(|it| {
            it.pattern.verb == Verb::Call && !it.is_message && self.patched.is_changed(it.span)
        })
    }

    /// Sizes and types come before guards, which may only be there to compute them.
    pub(super) fn propose_changed_operands(&mut self) {
        self.propose_differences(|verb, is_paired| {
            is_paired && matches!(verb, Verb::Allocate | Verb::Declare)
        });
    }

    pub(super) fn propose_other_operations(&mut self) {
        self.propose_differences(|_, _| true);
    }

    fn propose_differences(&mut self, is_due: impl Fn(Verb, bool) -> bool) {
        let pairs = self.differences();
        for verb in PRECEDENCE {
            for &[old, new] in pairs
                .iter()
                .filter(|[old, new]| is_due(verb, old.and(*new).is_some()))
            {
                let events = [
                    old.map(|it| &self.vulnerable.behaviour.events[it]),
                    new.map(|it| &self.patched.behaviour.events[it]),
                ];
                let spans = events.map(|it| it.map(|it| it.span));
                let is_settled = spans.iter().zip(&self.settled).any(|(span, all)| {
                    all.iter()
                        .any(|it| span.is_some_and(|span| span.overlaps(*it)))
                });
                let is_telling =
                    |it: &&Event| it.pattern.verb == verb && self.is_telling(it, [old, new]);
                if is_settled || self.is_done() || !events.iter().flatten().all(is_telling) {
                    continue;
                }
                let is_changed = spans[0].is_some_and(|it| self.vulnerable.is_changed(it))
                    || spans[1].is_some_and(|it| self.patched.is_changed(it));
                let is_a_means = verb == Verb::Call
                    && match (old, new) {
                        (None, Some(new)) => {
                            !self.found.is_empty() || self.replaces_a_callee(new, &pairs)
                        }
                        (Some(_), Some(new)) => {
                            self.round == Round::Plain && self.feeds_a_change(new, &pairs)
                        }
                        _ => false,
                    };
                let is_told = match (old, new) {
                    _ if is_a_means => false,
                    _ if !is_changed && self.round == Round::Plain && verb != Verb::Allocate => {
                        false
                    }
                    (_, Some(new)) if self.handles_failure(new) => false,
                    (Some(old), Some(new)) => self.propose_operands(old, new),
                    (None, Some(new)) => self.propose_addition(new),
                    (Some(old), None) => self.propose_removal(old),
                    (None, None) => false,
                };
                if is_told {
                    self.settled
                        .iter_mut()
                        .zip(spans)
                        .for_each(|(all, span)| all.extend(span));
                }
            }
        }
    }

    /// Whether a new call has the arguments of a lost one. Any other callee may do as well.
    fn replaces_a_callee(&self, new: usize, pairs: &[[Option<usize>; 2]]) -> bool {
        let lost = pairs
            .iter()
            .filter_map(|[old, new]| old.filter(|_| new.is_none()));
        let mut lost = lost.map(|it| &self.vulnerable.behaviour.events[it]);
        lost.any(|it| {
            it.pattern.verb == Verb::Call && it.detail == self.patched.behaviour.events[new].detail
        })
    }

    /// Whether a call is only a part of a larger expression that has changed.
    fn feeds_a_change(&self, call: usize, pairs: &[[Option<usize>; 2]]) -> bool {
        let events = &self.patched.behaviour.events;
        let inner = events[call].span;
        let mut changed = pairs
            .iter()
            .filter_map(|[old, new]| old.and(*new))
            .map(|it| &events[it]);
        changed.any(|it| {
            !it.is_inner()
                && !it.is_message
                && it.span.start < inner.start
                && inner.end <= it.span.end
        })
    }

    fn is_telling(&self, event: &Event, [old, new]: [Option<usize>; 2]) -> bool {
        let is_guarded = !self.guards.is_empty();
        match event.pattern.verb {
            Verb::Allocate | Verb::Declare => old.and(new).is_some() || self.round == Round::Last,
            Verb::Release if new.is_none() => true,
            _ if event.is_inner() => self.round == Round::Last && new.is_none(),
            _ if self.round == Round::Last => true,
            Verb::Zero => true,
            Verb::Call => !is_guarded && !event.is_message,
            Verb::Access => self.found.is_empty() && !event.is_field,
            _ => !is_guarded && !event.is_anonymous(),
        }
    }

    /// Whether an event of the patched version runs only where one of the new guards has failed.
    fn handles_failure(&self, event: usize) -> bool {
        let (trace, at) = (
            &self.patched.behaviour.trace,
            self.patched.behaviour.events[event].at,
        );
        self.guards.iter().any(|guard| {
            at > trace.nodes[*guard].up
                && trace.reaches(trace.nodes[*guard].up, at)
                && !trace.reaches(*guard, at)
        })
    }

    fn propose_operands(&mut self, old: usize, new: usize) -> bool {
        let event = self.patched.behaviour.events[new].clone();
        let mut is_told = false;
        for (name, value) in &event.operands {
            let vulnerable = &mut *self.vulnerable.behaviour;
            let before = match vulnerable.events[old].operand(name) {
                Some(before) => vulnerable.names.sum(&vulnerable.trace, before),
                // Nothing is known of the value that an omitted argument has.
                None if event.pattern.verb == Verb::Call => Sum::of(Term::Fixed("&".into())),
                None => continue,
            };
            let patched = &mut *self.patched.behaviour;
            let plain = patched.names.sum(&patched.trace, value);
            let is_text = plain
                .terms
                .keys()
                .all(|it| matches!(it, Term::Fixed(text) if text.starts_with('"')))
                && !plain.terms.is_empty();
            let is_implied = event.pattern.verb == Verb::Access
                && [Operand::Address, Operand::End, Operand::Size].contains(name);
            if plain == before || is_implied || is_text && self.round < Round::Last {
                continue;
            }
            if event.pattern.verb == Verb::Set && self.propose_state(new, Some(&before)) {
                return true;
            }
            let (operand, after) = (Sum::of(name.clone()), self.as_seen_at(new, value));
            let (kind, fact) = match event.pattern.verb {
                Verb::Allocate => (FixKind::Size, Comparison::at_most(&after, &operand)),
                Verb::Declare if is_told => continue,
                Verb::Declare if (*name == Operand::Most) != (plain.constant > before.constant) => {
                    continue;
                }
                Verb::Declare => (FixKind::Width, demand(&operand, &plain, &before)),
                Verb::Call | Verb::Access => (FixKind::Argument, demand(&operand, &plain, &before)),
                _ => (FixKind::Value, demand(&operand, &plain, &before)),
            };
            let mut all = self.patched.behaviour.events.iter();
            let is_needed = kind == FixKind::Size
                && event.at != ENTRY
                && all.any(|it| it.later && it.pattern.subject == event.pattern.subject);
            let facts = [fact, Comparison::equal(&operand, &after)];
            is_told |= self.propose_extremes(kind, &operand, value, new, event.at)
                || facts.into_iter().any(|fact| {
                    let mut obligation = self.demanding(kind, fact, new, event.at);
                    obligation
                        .needs
                        .extend(is_needed.then_some(Need::AtLeast(1)));
                    self.settle(obligation)
                });
            if is_told && *name == Operand::Offset {
                break;
            }
        }
        is_told
    }

    /// The greater of two values is at least each of them, and the lesser at most. Any other way to get there will do.
    fn propose_extremes(
        &mut self,
        kind: FixKind,
        place: &Sum,
        value: &Linear,
        event: usize,
        origin: NodeId,
    ) -> bool {
        let (value, mut is_told) = (self.unwrapped(value), false);
        for (symbol, times) in value.terms.clone() {
            let trace = &self.patched.behaviour.trace;
            let (SymbolKind::Merge(_, values), Some(is_greater)) =
                (trace[symbol].kind.clone(), takes_greater(trace, symbol))
            else {
                continue;
            };
            for choice in values.iter() {
                let choice = self.unwrapped(&value.replace(symbol, &choice.sum));
                let choice = self.as_seen_at(event, &choice);
                let fact = match is_greater == (times > 0) {
                    true => Comparison::at_most(&choice, place),
                    false => Comparison::at_most(place, &choice),
                };
                let obligation = self.demanding(kind, fact, event, origin);
                is_told |= self.settle(obligation);
            }
        }
        is_told
    }

    /// Asks that a place has the value that the fix gives it when control leaves the region.
    fn propose_state(&mut self, store: usize, before: Option<&Sum>) -> bool {
        let patched = &*self.patched.behaviour;
        let event = patched.events[store].clone();
        let is_exit =
            |it: &usize| patched.events[*it].pattern.verb.is_exit() && patched.precedes(store, *it);
        let exits: Vec<usize> = (0..patched.events.len())
            .rev()
            .filter(is_exit)
            .take(4)
            .collect();
        let (place, Some(value)) = (
            Sum::of(event.pattern.subject.clone()),
            event.operand(&Operand::Value),
        ) else {
            return false;
        };
        exits.into_iter().any(|exit| {
            if self.propose_extremes(FixKind::Value, &place, value, exit, event.at) {
                return true;
            }
            let after = self.as_seen_at(exit, value);
            let fact = match before {
                Some(before) if after.terms.keys().all(|it| !matches!(it, Term::Old(_))) => {
                    demand(&place, &after, before)
                }
                _ => Comparison::equal(&place, &after),
            };
            let obligation = self.demanding(FixKind::Value, fact, exit, event.at);
            self.settle(obligation)
        })
    }

    fn propose_addition(&mut self, new: usize) -> bool {
        let event = self.patched.behaviour.events[new].clone();
        match event.pattern.verb {
            Verb::Set if self.propose_state(new, None) => return true,
            Verb::Call if self.propose_precaution(new) => return true,
            Verb::Zero | Verb::Release | Verb::Call | Verb::Set | Verb::Allocate => {}
            _ => return false,
        }
        let mut obligation = self.at(FixKind::Action, new, Need::Absent);
        obligation.needs = vec![Need::AtLeast(
            self.vulnerable.behaviour.hazards(&obligation).len() + 1,
        )];
        self.settle(obligation)
    }

    /// A new call cleans or checks a value for the last call that takes that value.
    fn propose_precaution(&mut self, new: usize) -> bool {
        let patched = &mut *self.patched.behaviour;
        let precaution = patched.events[new].pattern.clone();
        let mut given: Vec<Sym> = patched.events[new]
            .operands
            .iter()
            .rev()
            .flat_map(|(_, it)| it.symbols())
            .collect();
        given.retain(|it| {
            patched.trace[*it].object().is_none() && patched.names.of(&patched.trace, *it) != LOCAL
        });
        let is_user = |it: &usize| {
            let event = &patched.events[*it];
            let takes =
                matches!(event.pattern.verb, Verb::Call | Verb::Return) && !event.is_message;
            takes && patched.precedes(new, *it)
        };
        // Those in the region come first, and of them the last.
        let mut users: Vec<usize> = (0..patched.events.len()).filter(is_user).collect();
        users.sort_by_key(|it| {
            if patched.events[*it].later {
                (1, *it)
            } else {
                (0, usize::MAX - it)
            }
        });
        let mut proposals = Vec::new();
        for data in given {
            for &user in users.iter().take(MAX_USERS) {
                if patched.ingredients(user, None).contains(&data) {
                    let is_raw = patched.ingredients(user, Some(&precaution)).contains(&data);
                    proposals.push((
                        user,
                        patched.names.of(&patched.trace, data).to_string(),
                        is_raw,
                    ));
                }
            }
        }
        proposals.into_iter().any(|(user, data, is_raw)| {
            let need = if is_raw { Need::After } else { Need::Through };
            self.settle(Obligation {
                data: Some(data),
                ..self.at(FixKind::Action, user, need(precaution.clone()))
            })
        })
    }

    fn propose_removal(&mut self, old: usize) -> bool {
        let vulnerable = &self.vulnerable.behaviour;
        let event = &vulnerable.events[old];
        let is_harmful =
            self.round == Round::Last || !matches!(event.pattern.verb, Verb::Zero | Verb::Return);
        is_harmful
            && self.settle(Obligation::new(
                FixKind::Removal,
                &vulnerable.function,
                event.pattern.clone(),
                vec![Need::Absent],
            ))
    }

    pub(super) fn propose_order(&mut self) {
        let patched = &self.patched.behaviour;
        let rank = |it: usize| {
            [
                Verb::Release,
                Verb::Call,
                Verb::Zero,
                Verb::Access,
                Verb::Set,
            ]
            .iter()
            .position(|verb| *verb == patched.events[it].pattern.verb)
        };
        let is_plain = |it: &Event| !it.later && !it.is_inner() && !it.is_field;
        let events: Vec<usize> = (0..patched.events.len())
            .filter(|it| is_plain(&patched.events[*it]) && rank(*it).is_some())
            .take(MAX_ORDERED)
            .collect();
        let pairs = events
            .iter()
            .flat_map(|second| events.iter().map(move |first| (*first, *second)));
        let is_moved = |it: usize| {
            self.round == Round::Last || self.patched.is_changed(patched.events[it].span)
        };
        let mut pairs: Vec<_> = pairs
            .filter(|(first, second)| {
                (is_moved(*first) || is_moved(*second))
                    && patched.events[*first].pattern != patched.events[*second].pattern
                    && patched.precedes(*first, *second)
            })
            .collect();
        pairs.sort_by_key(|(first, second)| {
            (
                rank(*first).max(rank(*second)),
                rank(*second),
                second - first,
            )
        });
        for (first, second) in pairs {
            let [early, late] =
                [first, second].map(|it| self.patched.behaviour.events[it].pattern.clone());
            let lexicon = &self.patched.behaviour.lexicon;
            // A use may be left out to keep it from coming after the end. A preparation may not.
            let ends = late.verb == Verb::Release
                || late.verb == Verb::Call
                    && (naming::tears_down(lexicon, &late.subject)
                        || lexicon.says(&late.subject, Meaning::Discards));
            let obligation = match ends {
                true => self.at(FixKind::Order, first, Need::Before(late)),
                false => self.at(FixKind::Order, second, Need::After(early)),
            };
            if self.settle(obligation) {
                return;
            }
        }
    }
}
