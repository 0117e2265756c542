//! The inputs on which the vulnerable version breaks an obligation, and where they get in other versions.

use super::Obligation;
use super::behaviour::Behaviour;
use super::formula::{Comparison, Condition, Sum};
use super::term::Term;
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::prove::Answer;

/// An input gives values to this many things, none of them larger than this.
const MAX_VALUES: usize = 3;
const LARGEST: i128 = 1 << 32;

#[derive(Default)]
pub struct Trigger {
    /// All of these hold.
    pub conditions: Vec<Condition>,
    /// One input that satisfies them, as equations.
    pub input: Vec<Condition>,
}

impl Behaviour {
    fn can_hold(&mut self, event: usize, facts: &[Atom], more: Atom) -> bool {
        matches!(
            self.search(event, &[facts, &[more]].concat()),
            Answer::Possible(_)
        )
    }

    /// The least value from 0 on that a symbol can have with these facts, or else -1.
    fn least(&mut self, event: usize, facts: &[Atom], symbol: Sym) -> Option<i128> {
        let value = Linear::from(symbol);
        let natural = [facts, &[Atom::not_negative(value.clone())]].concat();
        let mut fits =
            |most: i128| self.can_hold(event, &natural, Atom::at_most(&value, &most.into()));
        if !fits(LARGEST) {
            return self
                .can_hold(event, facts, Atom::zero(&value + 1))
                .then_some(-1);
        }
        let (mut low, mut high) = (-1, LARGEST);
        while high - low > 1 {
            let next = (2 * low + 2).min(low.midpoint(high)).max(low + 1);
            *(if fits(next) { &mut high } else { &mut low }) = next;
        }
        Some(high)
    }

    /// Values that only just break a condition at an event.
    fn example(&mut self, event: usize, condition: &Condition) -> Option<Vec<Condition>> {
        let mut facts = self.denials(event, condition).into_iter().next()?;
        let edge = Atom::zero(facts[0].sum.clone());
        if facts[0].sign == Sign::NotNegative && self.can_hold(event, &facts, edge.clone()) {
            facts.push(edge);
        }
        let symbols = Vec::from_iter(facts.iter().flat_map(|it| it.sum.symbols()));
        let mut input: Vec<Condition> = Vec::new();
        for symbol in self.trace.ingredients(symbols, &[]) {
            let term = Term::from(self.names.of(&self.trace, symbol));
            let is_null = facts.contains(&Atom::zero(symbol.into()));
            let is_plain = matches!(&term, Term::Named(name) if !name.contains(['$', '`', ' ']));
            let is_new = input.iter().all(|it| it.terms().all(|it| *it != term));
            if input.len() < MAX_VALUES
                && is_plain
                && is_new
                && (is_null || !self.trace[symbol].is_pointer())
                && self.values(&term, event).contains(&symbol.into())
                && let Some(value) = self.least(event, &facts, symbol)
            {
                facts.push(Atom::zero(&Linear::from(symbol) + -value));
                input.push(Comparison::equal(&Sum::of(term), &Sum::number(value)).into());
            }
        }
        Some(input)
    }

    fn trigger(&mut self, obligation: &Obligation) -> Option<Trigger> {
        let (event, wanted) = (
            self.first_fault(obligation)?,
            obligation.requires().first()?,
        );
        let mut conditions = Vec::from_iter(
            wanted
                .0
                .iter()
                .map(|it| Condition::from(self.spelt_out(it, event).negated())),
        );
        let is_about = |test: &&Condition| {
            test.terms().any(|it| {
                conditions
                    .iter()
                    .flat_map(Condition::terms)
                    .any(|own| own == it)
            })
        };
        let tests = Vec::from_iter(obligation.vulnerable.tests.iter().filter(is_about).cloned());
        conditions.extend(tests);
        conditions.dedup();
        Some(Trigger {
            conditions,
            input: self.example(event, wanted).unwrap_or_default(),
        })
    }
}

/// `functions` are those of the vulnerable version. Without conditions, every input that gets there will do.
pub fn trigger_of(obligation: &Obligation, functions: &mut [Behaviour]) -> Trigger {
    let mut own = functions
        .iter_mut()
        .filter(|it| it.function == obligation.function);
    own.find_map(|it| it.trigger(obligation))
        .unwrap_or_default()
}

/// Whether an input can get to a hazard of an obligation.
pub fn arrives(obligation: &Obligation, input: &[Condition], functions: &mut [Behaviour]) -> bool {
    let other = Condition(input.iter().map(|it| it.0[0].negated()).collect());
    functions.iter_mut().any(|function| {
        let hazards = function.hazards(obligation);
        hazards
            .into_iter()
            .any(|it| input.is_empty() || !function.holds(it, &other))
    })
}
