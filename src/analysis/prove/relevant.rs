//! The facts that bear on a question, and whether they contradict each other.
//!
//! The versions of one function raise mostly the same questions about symbols with other numbers.
//! So answers are remembered by a key in which only the order of the symbols counts.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};

use super::Clause;
use super::eliminate::{self, Consistency, Reasons};
use crate::analysis::linear::{Atom, Linear, Sym};
use crate::analysis::trace::{HUGE, NodeId, Trace};

/// A thread forgets its answers when it has this many, which take about 30 MiB.
const MAX_ANSWERS: usize = 900_000;

thread_local! {
    /// Each with the steps that it took.
    static ANSWERS: RefCell<FxHashMap<u64, (Consistency, usize)>> = RefCell::default();
}

#[derive(Default)]
pub struct Relevant {
    /// With their distances, nearest first.
    pub symbols: Vec<(Sym, usize)>,
    pub rows: Vec<(Atom, Reasons)>,
    pub clauses: Vec<(Clause, Reasons)>,
    pub tests: Vec<NodeId>,
    /// By a symbol's number: where it stands among `symbols`, from 1, or else 0.
    positions: Vec<u32>,
    key: FxHasher,
}

impl Relevant {
    /// Keeps its room for the next question.
    pub fn clear(&mut self) {
        for (symbol, _) in self.symbols.drain(..) {
            self.positions[symbol.0 as usize] = 0;
        }
        self.rows.clear();
        self.clauses.clear();
        self.tests.clear();
        self.key = FxHasher::default();
    }

    /// Whether a symbol is among the first `count`.
    #[inline]
    pub fn has_met(&self, symbol: Sym, count: usize) -> bool {
        let position = self.positions.get(symbol.0 as usize);
        position.is_some_and(|it| (1..=count).contains(&(*it as usize)))
    }

    pub fn add(&mut self, atom: &Atom, reasons: Reasons, distance: usize) {
        (atom.sum.terms.len(), atom.sign, reasons).hash(&mut self.key);
        atom.sum.constant.hash(&mut self.key);
        for &(symbol, factor) in &atom.sum.terms {
            let number = symbol.0 as usize;
            if number >= self.positions.len() {
                self.positions.resize(2 * number + 1, 0);
            }
            if self.positions[number] == 0 {
                self.symbols.push((symbol, distance));
                self.positions[number] = self.symbols.len() as u32;
            }
            (self.positions[number], factor).hash(&mut self.key);
        }
        self.rows.push((atom.clone(), reasons));
    }

    /// Checks the rows, with the ranges of their symbols.
    pub fn consistency(&mut self, trace: &Trace) -> Consistency {
        let budget = &trace.budget;
        let mut order = Vec::from_iter(self.symbols.iter().map(|it| it.0));
        order.sort_unstable();
        for symbol in order {
            let (position, known) = (self.positions[symbol.0 as usize], &trace[symbol]);
            (position, known.low, known.high).hash(&mut self.key);
        }
        let key = self.key.finish();
        if let Some((answer, steps)) = ANSWERS.with_borrow(|it| it.get(&key).copied()) {
            return match budget.spend(steps) {
                true => answer,
                false => Consistency::TooLarge,
            };
        }
        for &(symbol, _) in &self.symbols {
            let (low, high) = (trace[symbol].low, trace[symbol].high);
            let bound = |factor, end| (Atom::not_negative(Linear::single(symbol, factor, end)), 0);
            self.rows.extend((low > -HUGE).then(|| bound(1, -low)));
            self.rows.extend((high < HUGE).then(|| bound(-1, high)));
        }
        let before = budget.steps_left();
        let answer = eliminate::check(&mut self.rows, budget);
        if budget.is_spent() {
            return Consistency::TooLarge;
        }
        ANSWERS.with_borrow_mut(|known| {
            if known.len() >= MAX_ANSWERS {
                known.clear();
            }
            known.insert(key, (answer, (before - budget.steps_left()) as usize));
        });
        answer
    }
}
