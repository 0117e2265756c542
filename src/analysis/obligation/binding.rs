//! Decides whether a condition holds at an event, by binding its terms to the values of the trace.

use rustc_hash::{FxHashMap, FxHashSet};

use super::behaviour::Behaviour;
use super::event::Verb;
use super::formula::{Comparison, Condition};
use super::term::{LOCAL, Term, key};
use crate::analysis::linear::{Atom, Linear, Sym};
use crate::analysis::prove::{Answer, Invariants, Prover};
use crate::analysis::trace::{NodeId, Reading, Slot};
use crate::ir::Name;

/// A term is tried with this many values, and a condition with this many combinations of them.
const MAX_VALUES: usize = 3;
const MAX_COMBINATIONS: usize = 9;
/// Of the integers that may wrap, this many of the latest can be ignored.
const MAX_WRAPS: usize = 24;
/// The eliminations for one question.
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
                    // Queries of format 1 have one word for every choice.
                    let loose = name
                        .replace("greater(", "either(")
                        .replace("lesser(", "either(");
                    for name in [&*name]
                        .into_iter()
                        .chain((loose != name).then_some(&*loose))
                    {
                        index.symbols.entry(key(name)).or_default().push(symbol);
                    }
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
    pub(super) fn values(&mut self, term: &Term, event: usize) -> Vec<Linear> {
        let at = self.events[event].at;
        if let Term::Operand(operand) = term {
            return Vec::from_iter(self.events[event].operand(operand).cloned());
        }
        if !self.trace.budget.spend(100 + self.events.len()) {
            return Vec::new();
        }
        let name = key(term.name().unwrap_or_default());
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
        if !matches!(term, Term::Old(_))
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

    /// For each way to bind its terms, the facts under which a condition fails at an event.
    pub(super) fn denials(&mut self, event: usize, condition: &Condition) -> Vec<Vec<Atom>> {
        let mut combinations: Vec<FxHashMap<&Term, Linear>> = vec![FxHashMap::default()];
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
        let deny = |bound: FxHashMap<&Term, Linear>| {
            let denial = |it: &Comparison| {
                let add = |sum: Linear, (term, times): (&Term, &i64)| {
                    Some(sum.plus_scaled(bound.get(term)?, *times))
                };
                let sum = it.sum.terms.iter().try_fold(it.sum.constant.into(), add)?;
                sum.is_tame().then(|| Atom { sum, sign: it.sign }.negated())
            };
            Vec::from_iter(condition.0.iter().filter_map(denial))
        };
        combinations
            .into_iter()
            .map(deny)
            .filter(|it| !it.is_empty())
            .collect()
    }

    /// Whether these facts can hold at an event.
    pub(super) fn search(&mut self, event: usize, facts: &[Atom]) -> Answer {
        let at = self.events[event].at;
        let wraps = |id: &NodeId| {
            self.trace.nodes[*id]
                .join()
                .is_some_and(|it| it.wrap.is_some())
        };
        let nodes = 0..if self.bindings.ignores_wraps {
            at + 1
        } else {
            0
        };
        let choices = Vec::from_iter(nodes.rev().filter(wraps).take(MAX_WRAPS).map(|id| (id, 0)));
        let mut prover = Prover::new(&mut self.trace, EFFORT);
        prover.invariants = std::mem::take(&mut self.bindings.invariants);
        let answer = prover.search(at, facts, &choices);
        self.bindings.spent += EFFORT - prover.effort;
        self.bindings.invariants = prover.invariants;
        answer
    }

    fn decide(&mut self, event: usize, condition: &Condition) -> Truth {
        let mut best = Truth::Unbound;
        for denials in self.denials(event, condition) {
            best = best.max(match self.search(event, &denials) {
                Answer::Impossible => return Truth::Holds,
                Answer::Undecided => Truth::Open,
                Answer::Possible(_) => Truth::Fails,
            });
        }
        best
    }

    /// Whether the function has anything by this name.
    pub(super) fn knows(&mut self, name: &str) -> bool {
        let (index, name) = (self.index(), key(name));
        index.places.contains_key(&name) || index.symbols.contains_key(&name)
    }
}
