//! Holds a version's behaviour against an obligation.

use super::behaviour::Behaviour;
use super::binding::Truth;
use super::event::{Event, Verb};
use super::formula::{Comparison, Condition, Sum};
use super::term::{Term, in_words, key};
use super::{FixKind, Need, Obligation, Pattern};
use crate::analysis::linear::Sign;
use crate::analysis::trace::NodeId;
use crate::finding::Location;

/// Of the hazards that are at fault, this many are looked at closely.
const MAX_BREACHES: usize = 4;
/// A bound that is missed by more than this counts as absent.
const FARTHEST_MISS: u32 = 4096;

#[derive(Clone, Debug)]
pub enum Standing {
    /// The hazard is reached, and the obligation holds there.
    Met,
    /// The hazard is not reached.
    Avoided,
    Broken(Breach),
}

#[derive(Clone, Debug, Default)]
pub struct Breach {
    /// `None` for something that is missing.
    pub location: Option<Location>,
    pub message: String,
    /// Why it may be none after all.
    pub doubt: Option<String>,
    /// The hazard has the operands that it has in the vulnerable version.
    pub has_same_operands: bool,
    /// The share of the vulnerable version's tests on the way to the hazard that hold here too.
    pub same_tests: f64,
    /// A test on the way that the vulnerable version lacks speaks of what the obligation does.
    pub has_own_check: bool,
    /// It is shown to miss a bound by a constant.
    pub is_near_miss: bool,
    /// It misses a bound by less than the vulnerable version does.
    pub comes_closer: bool,
    /// The version never has some value that the obligation speaks of.
    pub lacks_value: bool,
    /// The region's tests on the way to the hazard.
    pub tests: Vec<Condition>,
    /// The prover gave up on it.
    pub is_open: bool,
}

/// Whether a test bounds a term of an obligation in the same direction, by something else.
fn is_other_bound(test: &Comparison, obligation: &Obligation) -> bool {
    let wanted = || {
        obligation
            .requires()
            .iter()
            .flat_map(|it| &it.0)
            .flat_map(|it| &it.sum.terms)
    };
    let is_alike = |(term, times): (&Term, &i64)| {
        wanted().any(|(other, theirs)| other.is_same(term) && theirs.signum() == times.signum())
    };
    let is_foreign = |term: &Term| wanted().all(|(other, _)| !other.is_same(term));
    test.sign == Sign::NotNegative
        && test.sum.terms.iter().any(is_alike)
        && test.sum.terms.keys().any(is_foreign)
}

pub(super) fn is_about(test: &Condition, obligation: &Obligation) -> bool {
    let mut wanted = obligation
        .requires()
        .iter()
        .flat_map(Condition::terms)
        .filter(|it| !it.is_operand());
    wanted.any(|term| test.terms().any(|it| it.is_same(term)))
}

impl Behaviour {
    pub(super) fn hazards(&mut self, obligation: &Obligation) -> Vec<usize> {
        self.bindings.ignores_wraps = obligation.ignores_wraps;
        // A value is left behind, and a check is missed, whichever way control leaves.
        let is_lost = matches!(obligation.kind, FixKind::Value | FixKind::Exit)
            && obligation.at.verb.is_exit()
            && !self.events.iter().any(|it| obligation.at.matches(it));
        let at = self
            .main_exit()
            .filter(|_| is_lost)
            .unwrap_or(&obligation.at);
        let is_hazard = |it: &Event| it.later == obligation.later && at.matches(it);
        let mut all: Vec<usize> = (0..self.events.len())
            .filter(|it| is_hazard(&self.events[*it]))
            .collect();
        all.retain(|event| self.takes(*event, obligation, None));
        all.retain(|event| obligation.when.iter().all(|it| self.holds(*event, it)));
        all
    }

    pub(super) fn precedes(&self, first: usize, second: usize) -> bool {
        first < second
            && self
                .trace
                .reaches(self.events[first].at, self.events[second].at)
    }

    /// Whether an obligation's data, if it names any, goes into an event other than through `barrier`.
    fn takes(&mut self, event: usize, obligation: &Obligation, barrier: Option<&Pattern>) -> bool {
        let Some(data) = obligation.data.as_deref().map(key) else {
            return true;
        };
        let parts = self.ingredients(event, barrier);
        parts.into_iter().any(|part| {
            self.names
                .aliases(&self.trace, part)
                .iter()
                .any(|it| key(it) == data)
        })
    }

    fn follows(&mut self, event: usize, earlier: &Pattern, obligation: &Obligation) -> bool {
        self.trace.budget.spend(4 * event)
            && (0..event).any(|it| {
                earlier.matches(&self.events[it])
                    && self.precedes(it, event)
                    && self.takes(it, obligation, None)
            })
    }

    pub(super) fn is_at_fault(&mut self, event: usize, obligation: &Obligation) -> bool {
        obligation.needs.iter().any(|need| match need {
            Need::OneOf(any) => !any.iter().any(|it| self.holds(event, it)),
            Need::After(earlier) => !self.follows(event, earlier, obligation),
            Need::Before(later) => self.follows(event, later, obligation),
            Need::Through(call) => self.takes(event, obligation, Some(call)),
            Need::AtLeast(_) => false,
            Need::Absent => true,
        })
    }

    /// The least amount by which a bound must be loosened to hold.
    pub(super) fn miss(&mut self, event: usize, obligation: &Obligation) -> Option<u32> {
        let bound = obligation.requires().first()?.as_bound()?;
        let mut holds = |by: u32| self.holds(event, &bound.loosened(by.into()).into());
        let (mut fails_at, mut holds_at) = (0, FARTHEST_MISS);
        if !holds(holds_at) {
            return None;
        }
        while holds_at - fails_at > 1 {
            // Most misses are small.
            let next = (2 * fails_at + 1).min(fails_at.midpoint(holds_at));
            *(if holds(next) {
                &mut holds_at
            } else {
                &mut fails_at
            }) = next;
        }
        Some(holds_at)
    }

    /// A comparison with the event's operands written out.
    pub(super) fn spelt_out(&mut self, comparison: &Comparison, event: usize) -> Comparison {
        let mut sum = comparison.sum.clone();
        for (name, value) in self.events[event].operands.clone() {
            let (times, value) = (
                sum.terms.get(&name.clone().into()).copied().unwrap_or(0),
                self.names.sum(&self.trace, &value),
            );
            if !value.to_string().contains('$') {
                sum = sum.plus(&Sum::of(name), -times).plus(&value, times);
            }
        }
        if sum.terms.is_empty() {
            comparison.clone()
        } else {
            Comparison::new(sum, comparison.sign)
        }
    }

    pub(super) fn deed(&mut self, event: usize) -> String {
        let it = &self.events[event];
        let (quote, subject) = (self.names.quote(it.span), in_words(&it.pattern.subject));
        match it.pattern.verb {
            Verb::Access if it.is_inner() => format!(
                "{} `{subject}` in `{quote}`",
                if it.writes { "writes" } else { "reads" }
            ),
            Verb::Access if it.writes => format!("writes `{quote}`"),
            Verb::Access => format!("reads `{quote}`"),
            Verb::Scan => format!("reads `{subject}` up to a terminator in `{quote}`"),
            Verb::Zero => format!("clears `{quote}`"),
            Verb::Allocate => format!("allocates {} bytes in `{quote}`", in_words(&it.detail)),
            Verb::Release => format!("releases `{subject}` in `{quote}`"),
            Verb::Call => format!("calls `{quote}`"),
            Verb::Set => format!("sets `{quote}`"),
            Verb::Declare => format!("declares `{quote}`"),
            Verb::Divide => format!("divides in `{quote}`"),
            Verb::Wrap => format!("computes `{quote}`, which may wrap"),
            Verb::Reach => format!("goes on to `{quote}`"),
            Verb::Return => format!("leaves by `{quote}`"),
        }
    }

    fn explain(&mut self, event: usize, obligation: &Obligation, miss: Option<u32>) -> String {
        let deed = self.deed(event);
        let is_met = obligation.requires().iter().any(|it| self.holds(event, it));
        let Some(condition) = obligation.requires().first().filter(|_| !is_met) else {
            let mut needs = obligation
                .needs
                .iter()
                .filter_map(|it| obligation.demand(it, true));
            return match needs.next_back() {
                Some(need) => format!("{deed}; the fix requires {need}"),
                None => format!("{deed}, which the fix removed"),
            };
        };
        let wanted = Condition(
            condition
                .0
                .iter()
                .map(|it| self.spelt_out(it, event))
                .collect(),
        );
        match miss {
            Some(by) => format!(
                "{deed}; the fix requires {wanted:#}; this path has only {:#}",
                wanted.0[0].loosened(by.into())
            ),
            None => format!("{deed}; the fix requires {wanted:#}; nothing on this path ensures it"),
        }
    }

    fn breach(&mut self, event: usize, obligation: &Obligation) -> Breach {
        self.bindings.ignores_wraps = obligation.ignores_wraps;
        let flaw = &obligation.vulnerable;
        let above = self.tests_above(self.events[event].at);
        let mut own: Vec<Condition> = above
            .iter()
            .map(|(_, atom)| self.comparison(atom).into())
            .collect();
        let same = flaw
            .tests
            .iter()
            .filter(|it| own.contains(it) || self.holds(event, it))
            .count();
        let is_own = |id: NodeId| self.trace.nodes[id].frame == 0;
        let tests = above.iter().zip(&own).filter(|((id, _), _)| is_own(*id));
        let tests = tests.map(|(_, test)| test.clone()).collect();
        own.retain(|it| !flaw.tests.contains(it) && is_about(it, obligation));
        let misses_by = self.miss(event, obligation);
        let truth = obligation
            .requires()
            .iter()
            .map(|it| self.truth(event, it))
            .max();
        let has_same_operands = is_listed(&self.events[event], &flaw.operands);
        let doubt = match own.iter().find(|it| is_other_bound(&it.0[0], obligation)) {
            _ if truth == Some(Truth::Open) => Some("the prover gave up".to_owned()),
            Some(test) if misses_by.is_none() && !flaw.operands.is_empty() => {
                Some(format!("it tests {test:#}, which may do as well"))
            }
            _ if obligation.kind == FixKind::Removal
                && !obligation.except.is_empty()
                && !has_same_operands =>
            {
                Some("the fix keeps others of its kind".to_owned())
            }
            _ => None,
        };
        Breach {
            location: Some(self.location(self.events[event].span)),
            message: self.explain(event, obligation, misses_by),
            doubt,
            has_same_operands,
            tests,
            same_tests: (same + 1) as f64 / (flaw.tests.len() + 1) as f64,
            has_own_check: !own.is_empty(),
            is_near_miss: misses_by.is_some(),
            comes_closer: misses_by
                .is_some_and(|by| flaw.misses_by.is_none_or(|theirs| by < theirs)),
            lacks_value: truth == Some(Truth::Unbound),
            is_open: truth == Some(Truth::Open),
        }
    }
}

pub(super) fn is_listed(event: &Event, details: &[String]) -> bool {
    details.iter().any(|it| key(it) == key(&event.detail))
}

/// `functions` are those of one version. Those that the obligation names count, or else all.
pub fn assess(obligation: &Obligation, functions: &mut [Behaviour]) -> Standing {
    let is_named = |it: &Behaviour| it.function == obligation.function;
    let any_is_named = functions.iter().any(is_named);
    let (mut hazards, mut faults) = (0, Vec::new());
    for (position, function) in functions
        .iter_mut()
        .enumerate()
        .filter(|(_, it)| is_named(it) || !any_is_named)
    {
        for event in function.hazards(obligation) {
            hazards += 1;
            if !is_listed(&function.events[event], &obligation.except)
                && function.is_at_fault(event, obligation)
            {
                faults.push((position, event));
            }
        }
    }
    if hazards < obligation.at_least() {
        let message = match obligation.at_least() {
            1 => format!("lacks {:#}, which the fix has", obligation.at),
            times => format!(
                "has {:#} less often than the fix: {hazards} against {times}",
                obligation.at
            ),
        };
        return Standing::Broken(Breach {
            message,
            has_same_operands: true,
            same_tests: 1.0,
            ..Breach::default()
        });
    }
    if faults.len() <= obligation.tolerates {
        return if hazards > 0 || obligation.kind == FixKind::Removal {
            Standing::Met
        } else {
            Standing::Avoided
        };
    }
    faults.sort_by_key(|(position, event)| {
        !is_listed(
            &functions[*position].events[*event],
            &obligation.vulnerable.operands,
        )
    });
    let mut breaches = faults
        .into_iter()
        .take(MAX_BREACHES)
        .map(|(position, event)| functions[position].breach(event, obligation));
    let first = breaches.next().unwrap_or_default();
    Standing::Broken(if first.doubt.is_none() {
        first
    } else {
        breaches.find(|it| it.doubt.is_none()).unwrap_or(first)
    })
}

/// The key of an obligation, and the name in it that none of these functions has.
pub fn unknown_name(
    obligation: &Obligation,
    functions: &mut [&mut Behaviour],
) -> Option<(&'static str, String)> {
    let names = |conditions: &[Condition]| {
        let terms = conditions.iter().flat_map(Condition::terms);
        Vec::from_iter(
            terms
                .filter(|it| **it != Term::Local)
                .filter_map(Term::name)
                .map(str::to_owned),
        )
    };
    let keys = [
        ("requires", names(obligation.requires())),
        ("when", names(&obligation.when)),
        ("data", Vec::from_iter(obligation.data.clone())),
    ];
    for (key, names) in keys {
        if let Some(name) = names
            .into_iter()
            .find(|name| !functions.iter_mut().any(|it| it.knows(name)))
        {
            return Some((key, name));
        }
    }
    let events = obligation.needs.iter().filter_map(|need| match need {
        Need::After(event) => Some(("after", event)),
        Need::Before(event) => Some(("before", event)),
        Need::Through(event) => Some(("through", event)),
        _ => None,
    });
    let mut events = [("at", &obligation.at)].into_iter().chain(events);
    let all = || functions.iter().flat_map(|it| &it.events);
    let (key, event) = events.find(|(_, wanted)| !all().any(|it| wanted.matches(it)))?;
    Some((key, event.to_string()))
}
