//! The search for one path.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::eliminate::{Consistency, Reasons};
use super::relevant::Relevant;
use super::{Answer, Clause, Path, Prover};
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::trace::{Choices, ENTRY, NodeId, NodeKind, SymbolKind, Trace};
use crate::ir::BinaryOp;

/// A path is accepted after this many splits.
const MAX_SPLITS: usize = 40;
/// Facts count if at most this many others link them to the question.
const MAX_DISTANCE: usize = 2;
const MAX_FACTS: usize = 56;

struct Fact {
    reasons: Reasons,
    node: NodeId,
    /// The part of a clause that is assumed. Any other fact is its node's.
    case: Option<(Clause, usize)>,
}

impl Fact {
    fn atom<'a>(&'a self, trace: &'a Trace) -> &'a Atom {
        match &self.case {
            Some((clause, part)) => &clause[*part],
            None => trace.nodes[self.node]
                .atom()
                .expect("it was collected for its atom"),
        }
    }
}

enum Split {
    Join(NodeId, Reasons),
    Clause(Clause, Reasons),
}

enum SearchEnd {
    Refuted(Reasons),
    Found(Path),
    GaveUp,
}

enum Next {
    End(SearchEnd),
    /// With invariants.
    Again,
    Split(Split),
}

pub struct Search<'s, 't> {
    prover: &'s mut Prover<'t>,
    question: &'s [Atom],
    /// The branches that the question prescribes, by their joins, each after its rank.
    forced: FxHashMap<NodeId, (usize, usize)>,
    /// Those of these joins that have turned up, by their ranks.
    due: BTreeMap<usize, (NodeId, usize, Reasons)>,
    /// Whether to split and to use loop invariants.
    thorough: bool,
    /// Most questions need no invariant, and invariants are costly. So the first try is without them.
    uses_invariants: bool,
    facts: Vec<Fact>,
    /// The joins on the path, with the reasons why they are on it.
    joins: Vec<(NodeId, Reasons)>,
    chosen: Choices,
    /// The same, with the reasons for each.
    branches: FxHashMap<NodeId, (usize, Reasons)>,
    settled: Vec<Clause>,
    /// How many facts hold on every path.
    common: usize,
    steps: usize,
}

/// What a symbol is a quotient or a remainder of, by a constant. A test of it tells about that too.
fn dividend(trace: &Trace, symbol: Sym) -> Option<&Linear> {
    match &trace[symbol].kind {
        SymbolKind::Computed {
            op: Some(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shr),
            operands,
            exact: true,
        } => operands.first(),
        _ => None,
    }
}

impl<'s, 't> Search<'s, 't> {
    pub fn new(
        prover: &'s mut Prover<'t>,
        question: &'s [Atom],
        forced: &[(NodeId, usize)],
        thorough: bool,
    ) -> Self {
        let (facts, joins, chosen, branches, due, settled) = Default::default();
        prover.trace.budget.spend(10 + 4 * forced.len());
        let ranked = forced.iter().enumerate().rev();
        Search {
            steps: prover.steps,
            prover,
            question,
            forced: ranked
                .map(|(rank, (join, branch))| (*join, (rank, *branch)))
                .collect(),
            due,
            thorough,
            uses_invariants: false,
            facts,
            joins,
            chosen,
            branches,
            settled,
            common: 0,
        }
    }

    pub fn run(mut self, at: NodeId) -> Answer {
        self.collect(at, ENTRY, 0);
        self.common = self.facts.len();
        match self.explore(0) {
            SearchEnd::Refuted(_) => Answer::Impossible,
            SearchEnd::Found(path) => Answer::Possible(path),
            SearchEnd::GaveUp => Answer::Undecided,
        }
    }

    /// Takes in what holds on every path from `top` to `bottom`.
    fn collect(&mut self, bottom: NodeId, top: NodeId, reasons: Reasons) {
        let trace = &*self.prover.trace;
        for node in trace.facts_above(bottom).take_while(|node| *node > top) {
            match trace.nodes[node].atom() {
                Some(_) => self.facts.push(Fact {
                    case: None,
                    reasons,
                    node,
                }),
                None => {
                    self.joins.push((node, reasons));
                    if let Some((rank, branch)) = self.forced.get(&node) {
                        self.due.insert(*rank, (node, *branch, reasons));
                    }
                }
            }
        }
    }

    fn is_chosen(&self, join: NodeId) -> bool {
        self.branches.contains_key(&join)
    }

    fn gather(&mut self, found: &mut Relevant) {
        self.question.iter().for_each(|atom| found.add(atom, 0, 0));
        let mut unused: Vec<usize> = (0..self.facts.len()).collect();
        let mut defined = 0;
        for distance in 0..=MAX_DISTANCE {
            self.define(found, &mut defined);
            let known = found.symbols.len();
            // What a split brought in must agree with the rest of the path.
            let is_tested_merge = |symbol: Sym| matches!(self.prover.trace[symbol].kind, SymbolKind::Merge(join, _) if self.is_chosen(join));
            unused.retain(|position| {
                let fact = &self.facts[*position];
                let atom = fact.atom(self.prover.trace);
                let is_met = |it: Sym| found.has_met(it, known);
                let is_part = |it: Sym| {
                    distance == 0
                        && dividend(self.prover.trace, it)
                            .is_some_and(|it| it.symbols().any(is_met))
                };
                let is_near = atom.sum.symbols().any(|it| is_met(it) || is_part(it));
                let is_due = distance == 1
                    && (*position >= self.common || atom.sum.symbols().any(is_tested_merge));
                if !(is_near || is_due) || found.rows.len() >= MAX_FACTS {
                    return true;
                }
                found.add(atom, fact.reasons, distance + 1);
                if let NodeKind::Test(_) = self.prover.trace.nodes[fact.node].kind {
                    found.tests.extend(is_near.then_some(fact.node));
                }
                if atom.sign == Sign::NotZero && distance == 0 && atom.sum.terms.len() > 1 {
                    let sides = [&atom.sum + -1, &-&atom.sum + -1].map(Atom::not_negative);
                    found.clauses.push((Rc::new(sides), fact.reasons));
                }
                false
            });
        }
        self.define(found, &mut defined);
    }

    /// Adds what defines the symbols that have been met.
    fn define(&mut self, found: &mut Relevant, next: &mut usize) {
        while let Some(&(symbol, distance)) = found.symbols.get(*next) {
            *next += 1;
            if found.rows.len() >= 2 * MAX_FACTS {
                continue;
            }
            self.prover.trace[symbol]
                .axioms
                .iter()
                .for_each(|axiom| found.add(axiom, 0, distance));
            match &self.prover.trace[symbol].kind {
                SymbolKind::Merge(join, values) => {
                    if let Some((branch, reasons)) = self.branches.get(join) {
                        found.add(
                            &Atom::zero(&Linear::from(symbol) - &values[*branch].sum),
                            *reasons,
                            distance,
                        );
                    }
                }
                SymbolKind::Loop(..) if self.uses_invariants && distance <= 1 => {
                    for clause in self.prover.invariants_of(symbol) {
                        match &clause[..] {
                            [atom] => found.add(
                                atom,
                                0,
                                distance
                                    + usize::from(
                                        atom.sign != Sign::Zero && atom.sum.terms.len() > 2,
                                    ),
                            ),
                            _ => found.clauses.push((clause, 0)),
                        }
                    }
                }
                // However far off, `i < n` says that `n` is positive.
                SymbolKind::Loop(..) if self.thorough && distance > 1 => {
                    if let Some(floor) = self.prover.floor_of(symbol) {
                        found.add(&floor, 0, distance);
                    }
                }
                _ => {}
            }
        }
    }

    fn next_split(&self, found: &Relevant) -> Option<Split> {
        let trace = &*self.prover.trace;
        let open = |join: NodeId| {
            trace.budget.spend(1 + self.joins.len() / 16);
            let mut joins = self.joins.iter();
            (!self.is_chosen(join)).then(|| joins.find(|(known, _)| *known == join))?
        };
        let split = |(join, reasons): &(NodeId, Reasons)| Split::Join(*join, *reasons);
        let merged_at = |symbol: Sym| {
            if let SymbolKind::Merge(join, _) = trace[symbol].kind {
                Some(join)
            } else {
                None
            }
        };
        let merge_within = |most: usize| {
            let near = found
                .symbols
                .iter()
                .filter(|(_, distance)| *distance <= most);
            near.filter_map(|(symbol, _)| open(merged_at(*symbol)?))
                .next()
                .map(split)
        };
        let telling = || {
            let flags: FxHashSet<NodeId> = self
                .facts
                .iter()
                .flat_map(|fact| fact.atom(trace).sum.symbols())
                .filter_map(merged_at)
                .collect();
            let near = found.symbols.iter().filter(|(_, distance)| *distance <= 1);
            let near: Vec<Sym> = near.map(|(symbol, _)| *symbol).collect();
            let tells = |join: NodeId| {
                trace.nodes[join].join().is_some_and(|it| {
                    (!it.complete || flags.contains(&join))
                        && trace.budget.spend(near.len())
                        && near
                            .iter()
                            .any(|near| it.mentions.binary_search(near).is_ok())
                })
            };
            let mut latest: Option<&(NodeId, Reasons)> = None;
            for it in &self.joins {
                if latest < Some(it) && tells(it.0) && !self.is_chosen(it.0) {
                    latest = Some(it);
                }
            }
            latest.map(split)
        };
        let clause = || {
            let open = found
                .clauses
                .iter()
                .find(|(clause, _)| !self.settled.contains(clause));
            open.map(|(clause, reasons)| Split::Clause(clause.clone(), *reasons))
        };
        merge_within(0)
            .or_else(clause)
            .or_else(|| merge_within(1))
            .or_else(telling)
            .or_else(|| merge_within(2))
    }

    /// Takes the branches that the question prescribes, as their joins turn up.
    fn follow_forced(&mut self) {
        while let Some((_, (join, branch, reasons))) = self.due.pop_first() {
            self.take(join, branch, reasons);
        }
    }

    fn take(&mut self, join: NodeId, branch: usize, reasons: Reasons) {
        let node = &self.prover.trace.nodes[join];
        let (top, bottom) = (
            node.up,
            node.join().map_or(node.up, |join| join.branches[branch]),
        );
        self.prover.trace.budget.spend(8);
        self.chosen.push((join, branch));
        self.branches.insert(join, (branch, reasons));
        self.collect(bottom, top, reasons);
    }

    fn explore(&mut self, depth: usize) -> SearchEnd {
        let level = self.prover.trace.budget.descend();
        if self.steps == 0 || self.prover.effort == 0 || level.is_none() {
            return SearchEnd::GaveUp;
        }
        self.steps -= 1;
        self.prover.effort -= 1;
        self.follow_forced();
        let mut found = self.prover.spare.pop().unwrap_or_default();
        self.gather(&mut found);
        let next = self.conclude(&mut found, depth);
        found.clear();
        self.prover.spare.push(found);
        match next {
            Next::End(end) => end,
            Next::Again => self.explore(depth),
            Next::Split(split) => self.split(&split, depth),
        }
    }

    fn conclude(&mut self, found: &mut Relevant, depth: usize) -> Next {
        let trace = &*self.prover.trace;
        let steps = 40 + 6 * self.facts.len() + self.joins.len() / 4;
        trace.budget.spend(steps);
        let consistency = found.consistency(trace);
        if let Consistency::Contradictory(reasons) = consistency {
            return Next::End(SearchEnd::Refuted(reasons));
        }
        if self.thorough && !std::mem::replace(&mut self.uses_invariants, true) {
            let is_looped = |(symbol, distance): &(Sym, usize)| {
                *distance <= 1 && matches!(self.prover.trace[*symbol].kind, SymbolKind::Loop(..))
            };
            if found.symbols.iter().any(is_looped) {
                self.steps += 1;
                return Next::Again;
            }
        }
        if consistency == Consistency::TooLarge {
            return Next::End(SearchEnd::GaveUp);
        }
        match self
            .next_split(found)
            .filter(|_| self.thorough && depth < MAX_SPLITS)
        {
            Some(split) => Next::Split(split),
            None => {
                found.tests.sort_unstable_by(|a, b| b.cmp(a));
                Next::End(SearchEnd::Found(Path {
                    choices: self.chosen.clone(),
                    tests: found.tests.clone(),
                }))
            }
        }
    }

    fn split(&mut self, split: &Split, depth: usize) -> SearchEnd {
        let decision: Reasons = 1 << depth;
        let (count, mut all) = match split {
            Split::Join(join, reasons) => (
                self.prover.trace.nodes[*join]
                    .join()
                    .map_or(0, |it| it.branches.len()),
                *reasons,
            ),
            Split::Clause(clause, reasons) => (clause.len(), *reasons),
        };
        let sizes = (
            self.facts.len(),
            self.joins.len(),
            self.chosen.len(),
            self.settled.len(),
        );
        for branch in 0..count {
            match split {
                Split::Join(join, _) => self.take(*join, branch, decision),
                Split::Clause(clause, _) => {
                    self.settled.push(clause.clone());
                    self.facts.push(Fact {
                        case: Some((clause.clone(), branch)),
                        reasons: decision,
                        node: ENTRY,
                    });
                }
            }
            let outcome = self.explore(depth + 1);
            self.facts.truncate(sizes.0);
            self.joins.truncate(sizes.1);
            for (join, _) in self.chosen.drain(sizes.2..) {
                self.branches.remove(&join);
            }
            self.settled.truncate(sizes.3);
            match outcome {
                SearchEnd::Refuted(reasons) if reasons & decision != 0 => {
                    all |= reasons & !decision
                }
                other => return other,
            }
        }
        SearchEnd::Refuted(all)
    }
}
