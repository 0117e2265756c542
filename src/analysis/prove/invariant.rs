//! Loop invariants: guessed from the loop's own tests, and kept if induction proves them.

use std::rc::Rc;

use super::{Clause, Prover};
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::trace::{NodeId, Source, Symbol, SymbolKind};
use crate::ir::Type;

const MAX_BOUNDS: usize = 6;
/// A loop that changes more values than this has them related only where that is plain to see.
const FEW_SYMBOLS: usize = 8;
/// A loop with more back edges than this gets no invariants.
const MAX_BACKS: usize = 24;
/// The proof of one invariant may need another, and that a third, up to this many.
const MAX_NESTING: usize = 32;

/// A loop: its head, the node before it, and the nodes from which it goes round again.
struct Rounds {
    head: NodeId,
    entry: NodeId,
    backs: Vec<NodeId>,
}

impl Prover<'_> {
    /// While they are being worked out, those found so far.
    pub(super) fn invariants_of(&mut self, symbol: Sym) -> Vec<Clause> {
        if self.nesting < MAX_NESTING && !self.invariants.contains_key(&symbol) {
            self.invariants.insert(symbol, Vec::new());
            self.nesting += 1;
            self.find_invariants(symbol);
            self.nesting -= 1;
        }
        self.invariants.get(&symbol).cloned().unwrap_or_default()
    }

    /// That a signed counter is at least its constant start, if it plainly only counts up.
    pub(super) fn floor_of(&mut self, symbol: Sym) -> Option<Atom> {
        let SymbolKind::Loop(head, first) = &self.trace[symbol].kind else {
            return None;
        };
        let start = first
            .sum
            .as_constant()
            .filter(|it| *it > self.trace[symbol].low)?;
        let backs = self
            .trace
            .loop_at(*head)
            .filter(|it| it.backs.len() == 1)?
            .backs[0];
        let step = (&self.trace.reread(symbol, backs)?.sum - &symbol.into()).as_constant()?;
        (step >= 0).then(|| Atom::not_negative(&Linear::from(symbol) + -start))
    }

    fn keep(&mut self, symbol: Sym, clause: Vec<Atom>) {
        self.invariants
            .entry(symbol)
            .or_default()
            .push(Rc::from(clause));
    }

    fn find_invariants(&mut self, symbol: Sym) -> Option<()> {
        let SymbolKind::Loop(head, first) = self.trace[symbol].kind.clone() else {
            return None;
        };
        let it = self
            .trace
            .loop_at(head)
            .filter(|it| it.backs.len() <= MAX_BACKS)?;
        let others: Vec<Sym> = it
            .symbols
            .iter()
            .copied()
            .filter(|other| *other != symbol)
            .collect();
        let rounds = Rounds {
            head,
            entry: self.trace.nodes[head].up,
            backs: it.backs.clone(),
        };
        let moved = &Linear::from(symbol) - &first.sum;
        let mut is_monotonic = false;
        for guess in [moved.clone(), -&moved].map(Atom::not_negative) {
            if self.is_preserved(&rounds, &guess) {
                self.keep(symbol, vec![guess]);
                is_monotonic = true;
            }
        }
        let not_negative = Atom::not_negative(symbol.into());
        if !is_monotonic && self.trace[symbol].low < 0 && self.is_invariant(&rounds, &not_negative)
        {
            self.keep(symbol, vec![not_negative]);
        }
        let steps = self.steps(symbol, &rounds)?;
        if let Some(stride) = steps
            .first()
            .and_then(Linear::as_constant)
            .filter(|it| (2..=64).contains(&it.abs()) && steps.iter().all(|step| *step == steps[0]))
        {
            let count = self.trace.add_symbol(Symbol::new(
                SymbolKind::Other,
                Source::Derived,
                &Type::SIZE,
                head,
                self.trace[symbol].span,
            ));
            self.keep(
                symbol,
                vec![Atom::zero(moved.plus_scaled(&count.into(), -stride as i64))],
            );
        }
        for other in others.iter().copied() {
            if let Some(relation) =
                self.relation(&rounds, symbol, &steps, other, others.len() < FEW_SYMBOLS)
            {
                self.keep(symbol, vec![relation]);
            }
        }
        let unmoved = Atom::zero(moved);
        for bound in self.tested_bounds(&rounds, symbol) {
            let step = steps
                .iter()
                .filter_map(Linear::as_constant)
                .map(i128::abs)
                .max()
                .unwrap_or(1);
            let stride = i128::from(bound.coefficient(symbol).abs());
            let mut slacks = vec![0, stride, stride * step, -bound.constant];
            slacks.sort_unstable();
            slacks.dedup();
            for guess in slacks
                .into_iter()
                .filter(|slack| *slack >= 0)
                .map(|slack| Atom::not_negative(&bound + slack))
            {
                if !self.is_preserved(&rounds, &guess) {
                    continue;
                }
                if self.holds_at_entry(&rounds, &guess) {
                    self.keep(symbol, vec![guess]);
                    break;
                }
                // It holds once the value has changed, as `i <= n` does when `n` may be negative.
                let stands_alone = guess
                    .sum
                    .symbols()
                    .all(|it| it == symbol || self.trace[it].born < head);
                if stands_alone && self.is_established(&rounds, &guess, &unmoved) {
                    self.keep(symbol, vec![unmoved.clone(), guess]);
                    break;
                }
            }
        }
        Some(())
    }

    /// By how much a value changes on each way round.
    fn steps(&mut self, symbol: Sym, rounds: &Rounds) -> Option<Vec<Linear>> {
        rounds
            .backs
            .iter()
            .map(|back| Some(&self.trace.reread(symbol, *back)?.sum - &symbol.into()))
            .collect()
    }

    /// How two values move together, as a cursor and what is left of its buffer do.
    fn relation(
        &mut self,
        rounds: &Rounds,
        symbol: Sym,
        steps: &[Linear],
        other: Sym,
        try_proofs: bool,
    ) -> Option<Atom> {
        let size = |step: &Linear| {
            step.terms
                .first()
                .map_or(i64::try_from(step.constant).unwrap_or(0), |(_, factor)| {
                    *factor
                })
        };
        if !try_proofs {
            // Most values stand still on the first way round on which this one moves.
            let back = rounds.backs[steps.iter().position(|it| size(it) != 0)?];
            self.trace
                .reread(other, back)
                .filter(|it| it.sum.as_symbol() != Some(other))?;
        }
        let other_steps = self.steps(other, rounds)?;
        let moved = |it: Sym| match &self.trace[it].kind {
            SymbolKind::Loop(_, first) => Some(&Linear::from(it) - &first.sum),
            _ => None,
        };
        let (mine, theirs) = (moved(symbol)?, moved(other)?);
        let (a, b) = steps
            .iter()
            .zip(&other_steps)
            .map(|(a, b)| (size(a), size(b)))
            .find(|sizes| *sizes != (0, 0))?;
        if a != 0
            && b != 0
            && steps
                .iter()
                .zip(&other_steps)
                .all(|(mine, theirs)| mine * b == theirs * a)
        {
            return Some(Atom::zero(&(&mine * b) - &(&theirs * a)));
        }
        let is_counter = |it: Sym, steps: &[Linear]| {
            let merges = |step: &Linear| {
                step.symbols().any(|part| {
                    part != it
                        && matches!(
                            self.trace[part].kind,
                            SymbolKind::Merge(..) | SymbolKind::Loop(..)
                        )
                })
            };
            self.trace[it].high > 1 && steps.iter().all(|step| !step.mentions(it) || merges(step))
        };
        if !try_proofs || !is_counter(symbol, steps) || !is_counter(other, &other_steps) {
            return None;
        }
        let guesses = [Atom::zero(&mine + &theirs), Atom::at_most(&mine, &theirs)];
        guesses
            .into_iter()
            .find(|guess| self.is_preserved(rounds, guess))
    }

    /// Sums that the loop's tests show not to be negative, and that have a value before each round.
    fn tested_bounds(&self, rounds: &Rounds, symbol: Sym) -> Vec<Linear> {
        let trace = &*self.trace;
        let last = rounds.backs.iter().copied().max().unwrap_or(rounds.head);
        let is_steady = |it: Sym| {
            trace[it].born < rounds.head
                || matches!(trace[it].kind, SymbolKind::Loop(head, _) if head == rounds.head)
        };
        // A value that an inner loop or a branch has changed is tested in this one's stead.
        let stands_in = |it: Sym| {
            !is_steady(it)
                && trace[it].reading.as_ref().map(|it| &it.slot)
                    == trace[symbol].reading.as_ref().map(|it| &it.slot)
        };
        let mut bounds: Vec<Linear> = Vec::new();
        trace.budget.spend(2 * last.saturating_sub(rounds.head));
        for (id, node) in trace
            .nodes
            .iter()
            .enumerate()
            .take(last + 1)
            .skip(rounds.head)
        {
            let Some(atom) = node.atom() else {
                continue;
            };
            let sum = atom.sum.symbols().find(|it| stands_in(*it)).map_or_else(
                || atom.sum.clone(),
                |it| atom.sum.replace(it, &symbol.into()),
            );
            if !sum.mentions(symbol)
                || !sum.symbols().all(is_steady)
                || !rounds.backs.iter().any(|back| trace.reaches(id, *back))
            {
                continue;
            }
            let sides = match atom.sign {
                Sign::NotNegative => vec![sum],
                Sign::NotZero => vec![-&sum, sum],
                Sign::Zero => Vec::new(),
            };
            for side in sides {
                if !bounds.contains(&side) {
                    bounds.push(side);
                }
            }
            if bounds.len() >= MAX_BOUNDS {
                break;
            }
        }
        bounds
    }

    /// An atom with the loop's values replaced by those that they have at a node.
    fn at_node(&mut self, rounds: &Rounds, atom: &Atom, node: NodeId) -> Atom {
        let mut sum = Linear::from(atom.sum.constant);
        for &(symbol, factor) in &atom.sum.terms {
            let changes =
                matches!(self.trace[symbol].kind, SymbolKind::Loop(head, _) if head == rounds.head);
            let value = changes.then(|| self.trace.reread(symbol, node)).flatten();
            sum = sum.plus_scaled(&value.map_or(symbol.into(), |value| value.sum), factor);
        }
        Atom {
            sum,
            sign: atom.sign,
        }
    }

    fn holds_at_entry(&mut self, rounds: &Rounds, guess: &Atom) -> bool {
        let goal = self.at_node(rounds, guess, rounds.entry);
        self.proves(rounds.entry, &goal)
    }

    fn is_invariant(&mut self, rounds: &Rounds, guess: &Atom) -> bool {
        self.holds_at_entry(rounds, guess) && self.is_preserved(rounds, guess)
    }

    fn is_preserved(&mut self, rounds: &Rounds, guess: &Atom) -> bool {
        rounds.backs.iter().all(|back| {
            let next = self.at_node(rounds, guess, *back);
            match (&next.sum - &guess.sum).as_constant() {
                Some(0) => true,
                Some(gain) if gain > 0 && guess.sign == Sign::NotNegative => true,
                _ => self.impossible(*back, &[guess.clone(), next.negated()], &[]),
            }
        })
    }

    /// Whether the guess holds after every round that changes the value for the first time.
    fn is_established(&mut self, rounds: &Rounds, guess: &Atom, unmoved: &Atom) -> bool {
        rounds.backs.iter().all(|back| {
            let (next, still) = (
                self.at_node(rounds, guess, *back),
                self.at_node(rounds, unmoved, *back),
            );
            self.impossible(
                *back,
                &[unmoved.clone(), still.negated(), next.negated()],
                &[],
            )
        })
    }
}
