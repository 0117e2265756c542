//! Decides whether a condition holds at an event, by binding its terms to the values of the trace.

use rustc_hash::{FxHashMap, FxHashSet};

use super::behaviour::Behaviour;
use super::event::Verb;
use super::formula::{Condition, key};
use super::operand::{LOCAL, is_operand};
use crate::analysis::linear::{Atom, Linear, Sym};
use crate::analysis::prove::{Answer, Invariants, Prover};
use crate::analysis::trace::{NodeId, Reading, Slot};
use crate::ir::Name;

/// A term is tried with this many values, and a condition with this many combinations of them.
const MAX_VALUES: usize = 3;
const MAX_COMBINATIONS: usize = 9;
/// Of the integers that may wrap, this many of the latest can be ignored.
const MAX_WRAPS: usize = 24;
/// The eliminations for one condition at one event.
const EFFORT: usize = 600;

#[derive(Default)]
struct Index {
    /// Both by the keys of their names.
    places: FxHashMap<Name, Vec<Reading>>,
    symbols: FxHashMap<Name, Vec<Sym>>,
}

#[derive(Default)]
pub struct Bindings {
    index: Option<Index>,
    invariants: Invariants,
    answers: FxHashMap<(usize, Condition, bool), Truth>,
    /// Holds for all questions until it is changed.
    pub ignores_wraps: bool,
    /// The eliminations that the prover has made.
    pub spent: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    /// The function never has some value that the condition speaks of.
    Unbound,
    Fails,
    /// The prover gave up.
    Open,
    Holds,
}

/// The term for what a place held earlier.
pub fn old(place: &str) -> Name {
    format!("old({place})").into()
}

impl Behaviour {
    fn index(&mut self) -> &Index {
        let Behaviour {
            bindings,
            trace,
            names,
            ..
        } = self;
        bindings.index.get_or_insert_with(|| {
            let mut index = Index::default();
            let mut readings: Vec<&Reading> = trace.log.stores.iter().map(|it| &it.place).collect();
            for (symbol, known) in (0..).map(Sym).zip(&trace.symbols) {
                for name in names.aliases(trace, symbol) {
                    index.symbols.entry(key(&name)).or_default().push(symbol);
                }
                readings.extend(known.reading.as_deref());
            }
            let mut seen = FxHashSet::default();
            for reading in readings.into_iter().filter(|it| seen.insert(&it.slot)) {
                if let Some(name) = names.place(trace, reading) {
                    index
                        .places
                        .entry(key(&name))
                        .or_default()
                        .push(reading.clone());
                }
            }
            index
        })
    }

    /// The latest value that a place with this name has at a node.
    pub(super) fn current(&mut self, place: &str, at: NodeId) -> Vec<Linear> {
        let mut readings = self
            .index()
            .places
            .get(&key(place))
            .cloned()
            .unwrap_or_default();
        readings.retain(|it| match &it.slot {
            Slot::Cell { address, .. } | Slot::StrLen(address) => {
                address.symbols().all(|it| self.exists_at(it, at))
            }
            _ => true,
        });
        readings
            .iter()
            .rev()
            .take(MAX_VALUES)
            .map(|it| self.trace.read(it, at).sum)
            .collect()
    }

    fn exists_at(&self, symbol: Sym, at: NodeId) -> bool {
        self.trace[symbol].born <= at && self.trace.reaches(self.trace[symbol].born, at)
    }

    /// The values that a term may stand for at an event, the likeliest first.
    fn values(&mut self, term: &str, event: usize) -> Vec<Linear> {
        let at = self.events[event].at;
        if is_operand(term) {
            return self.events[event]
                .operand(term)
                .cloned()
                .into_iter()
                .collect();
        }
        let earlier = term
            .strip_prefix("old(")
            .and_then(|it| it.strip_suffix(')'));
        if !self.trace.budget.spend(100 + self.events.len()) {
            return Vec::new();
        }
        let name = key(earlier.unwrap_or(term));
        let mut values = self.current(&name, at);
        // A call that may have changed a field most likely has not.
        let is_set = |it: &super::event::Event| {
            it.pattern.verb == Verb::Set && it.at < at && it.subjects.contains(&name)
        };
        let is_variable = self
            .index()
            .places
            .get(&name)
            .is_some_and(|it| matches!(it[0].slot, Slot::Var(..)));
        if earlier.is_none()
            && !values.is_empty()
            && (is_variable || self.events.iter().any(is_set))
        {
            return values;
        }
        let operands = self.events[event].operands.iter().map(|(_, value)| value);
        let tested = self
            .trace
            .facts_above(at)
            .filter_map(|it| Some(&self.trace.nodes[it].atom()?.sum));
        let near: Vec<Sym> = operands
            .chain(tested.take(40))
            .flat_map(Linear::symbols)
            .collect();
        let mut symbols = self.index().symbols.get(&name).cloned().unwrap_or_default();
        symbols.retain(|it| (name != LOCAL || near.contains(it)) && self.exists_at(*it, at));
        symbols.sort_by_key(|it| {
            (
                near.iter()
                    .position(|other| other == it)
                    .unwrap_or(usize::MAX),
                std::cmp::Reverse(*it),
            )
        });
        for value in symbols.into_iter().take(MAX_VALUES).map(Linear::from) {
            values.extend((!values.contains(&value)).then_some(value));
        }
        values
    }

    pub(super) fn holds(&mut self, event: usize, condition: &Condition) -> bool {
        self.truth(event, condition) == Truth::Holds
    }

    pub(super) fn truth(&mut self, event: usize, condition: &Condition) -> Truth {
        let question = (event, condition.clone(), self.bindings.ignores_wraps);
        if let Some(known) = self.bindings.answers.get(&question) {
            return *known;
        }
        let answer = self.decide(event, condition);
        self.bindings.answers.insert(question, answer);
        answer
    }

    fn decide(&mut self, event: usize, condition: &Condition) -> Truth {
        let mut combinations: Vec<FxHashMap<&Name, Linear>> = vec![FxHashMap::default()];
        for term in condition.terms() {
            if combinations[0].contains_key(term) {
                continue;
            }
            let values = self.values(term, event);
            let extend = |value: &Linear, known: &FxHashMap<_, _>| {
                known
                    .clone()
                    .into_iter()
                    .chain([(term, value.clone())])
                    .collect()
            };
            if !values.is_empty() {
                let all = values
                    .iter()
                    .flat_map(|value| combinations.iter().map(move |it| extend(value, it)));
                combinations = all.take(MAX_COMBINATIONS).collect();
            }
        }
        let wraps = |id: &NodeId| {
            self.trace.nodes[*id]
                .join()
                .is_some_and(|it| it.wrap.is_some())
        };
        let nodes = 0..if self.bindings.ignores_wraps {
            self.trace.nodes.len()
        } else {
            0
        };
        let choices: Vec<(NodeId, usize)> = nodes
            .rev()
            .filter(|id| *id <= self.events[event].at)
            .filter(wraps)
            .take(MAX_WRAPS)
            .map(|id| (id, 0))
            .collect();
        let mut prover = Prover::new(&mut self.trace, EFFORT);
        prover.invariants = std::mem::take(&mut self.bindings.invariants);
        let mut best = Truth::Unbound;
        for bound in combinations {
            let denial = |it: &super::formula::Comparison| {
                let add = |sum: Linear, (term, times): (&Name, &i64)| {
                    Some(sum.plus_scaled(bound.get(term)?, *times))
                };
                let sum = it.sum.terms.iter().try_fold(it.sum.constant.into(), add)?;
                sum.is_tame().then(|| Atom { sum, sign: it.sign }.negated())
            };
            let denials: Vec<Atom> = condition.0.iter().filter_map(denial).collect();
            if !denials.is_empty() && best != Truth::Holds {
                best = best.max(
                    match prover.search(self.events[event].at, &denials, &choices) {
                        Answer::Impossible => Truth::Holds,
                        Answer::Undecided => Truth::Open,
                        Answer::Possible(_) => Truth::Fails,
                    },
                );
            }
        }
        self.bindings.spent += EFFORT - prover.effort;
        self.bindings.invariants = prover.invariants;
        best
    }
}
