//! Weighs a failed proof.
//!
//! Most accesses in real code cannot be proved safe from one function, and most of those are safe.
//! A failure is reported only if something speaks for it: it is certain, a check exists and falls
//! short, or input decides the value. Otherwise it is latent, or dropped.

use super::Checker;
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::prove::Path;
use crate::analysis::trace::{Hazard, Kind, NodeId, NodeKind, Source};

/// A check that misses by more than this many elements is no near miss.
const NEAR: i128 = 64;

#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    pub confidence: f64,
    pub latent: bool,
    /// A caller's checks could rule the fault out, or its arguments confirm it.
    pub needs_caller: bool,
    /// By how much the goal can fail at most, if that is little.
    pub shortfall: Option<i128>,
}

impl Evidence {
    pub fn firm(confidence: f64) -> Evidence {
        Evidence {
            confidence,
            latent: false,
            needs_caller: false,
            shortfall: None,
        }
    }

    pub fn latent(confidence: f64) -> Evidence {
        Evidence {
            confidence,
            latent: true,
            needs_caller: true,
            shortfall: None,
        }
    }
}

/// A sum that should not be negative, and is on this path.
pub struct Failure<'f> {
    pub goal: &'f Linear,
    pub path: &'f Path,
    /// Facts that were assumed in finding the path.
    pub given: &'f [Atom],
    /// The part of the goal that is the size of a buffer.
    pub size: &'f Linear,
    /// The size of one element.
    pub unit: i128,
    /// A loop that nothing but the data stops would be at fault, as it is not in a walk to a sentinel.
    pub is_open_ended: bool,
}

/// Who decides some values.
#[derive(Default)]
pub struct Deciders {
    pub input: bool,
    pub context: bool,
    pub unsure: bool,
    pub looping: bool,
}

impl Checker<'_> {
    /// Every symbol that goes into a sum on a path.
    pub(super) fn parts_on(&mut self, sum: &Linear, path: &Path) -> Vec<Sym> {
        self.prover.trace.ingredients(sum.symbols(), &path.choices)
    }

    pub(super) fn deciders(&self, parts: &[Sym]) -> Deciders {
        let mut found = Deciders::default();
        for part in parts.iter().map(|part| &self.trace()[*part]) {
            found.looping |= matches!(part.kind, Kind::Loop(..));
            match (&part.kind, part.source) {
                (Kind::Computed { exact: false, .. }, _) | (_, Source::Unsure) => {
                    found.unsure = true
                }
                (Kind::Result(Some(_)), _) => found.unsure = true,
                (_, Source::Input) => found.input = true,
                (_, Source::Context) if !part.is_pointer() => found.context = true,
                _ => {}
            }
        }
        found
    }

    /// The first integer that wraps on a path, and whether it was too small.
    pub(super) fn wrap_on(&self, path: &Path) -> Option<(NodeId, bool)> {
        let wrapping = path.choices.iter().filter(|(_, branch)| *branch > 0);
        wrapping
            .filter_map(|(id, branch)| {
                let wrap = self.trace().nodes[*id].join()?.wrap.as_ref()?;
                Some((*id, wrap.under && *branch == 1))
            })
            .min_by_key(|(id, ..)| *id)
    }

    /// The tests on a path that bound one of these symbols.
    fn guards(&self, path: &Path, parts: &[Sym]) -> Vec<NodeId> {
        let bounds = |atom: &Atom| {
            let is_number = |it: Sym| !self.trace()[it].is_pointer() || atom.sum.terms.len() > 1;
            atom.sum
                .symbols()
                .any(|it| parts.contains(&it) && is_number(it))
                && (atom.sign != Sign::NotZero || atom.sum.constant == 0)
        };
        path.tests
            .iter()
            .copied()
            .filter(|id| self.trace().nodes[*id].atom().is_some_and(bounds))
            .collect()
    }

    fn is_tested_anywhere(&self, parts: &[Sym]) -> bool {
        let mentions = |atom: &Atom| {
            atom.sum
                .symbols()
                .any(|it| parts.contains(&it) && !self.trace()[it].is_pointer())
        };
        self.trace().nodes.iter().any(|node| {
            node.frame == 0 && matches!(&node.kind, NodeKind::Test(atom) if mentions(atom))
        })
    }

    /// Whether every loop value among these only ever steps by constants or by input. Of any other,
    /// the invariant that keeps it in bounds may simply not have been found.
    fn counts_plainly(&mut self, parts: &[Sym]) -> bool {
        let loops: Vec<Sym> = parts
            .iter()
            .copied()
            .filter(|it| matches!(self.trace()[*it].kind, Kind::Loop(..)))
            .collect();
        loops.len() <= 2
            && loops.into_iter().all(|symbol| {
                let steps = self
                    .prover
                    .trace
                    .values_of(symbol)
                    .into_iter()
                    .skip(1)
                    .map(|next| &next.sum - &symbol.into());
                steps.collect::<Vec<_>>().iter().all(|step| {
                    step.symbols()
                        .all(|it| self.trace()[it].source == Source::Input)
                })
            })
    }

    /// The least `k` for which `goal + k` is never negative, if it is small.
    fn shortfall(&mut self, at: NodeId, failure: &Failure) -> Option<i128> {
        let mut covers = |slack: i128| {
            let facts = [
                &[Atom::not_negative(failure.goal + slack).negated()],
                failure.given,
            ]
            .concat();
            self.prover.impossible(at, &facts, &failure.path.choices)
        };
        let (mut low, mut high) = (0, NEAR * failure.unit);
        covers(high).then_some(())?;
        while high - low > 1 {
            // Small misses are by far the commonest.
            let middle = (2 * low + 1).min((low + high) / 2);
            if covers(middle) {
                high = middle
            } else {
                low = middle
            }
        }
        Some(high)
    }

    /// `None` if the analysis has lost track of the values, so that the failure means nothing.
    pub(super) fn weigh(&mut self, hazard: &Hazard, failure: &Failure) -> Option<Evidence> {
        let evidence = self.evidence(hazard, failure);
        self.prover.doubts += usize::from(evidence.is_none());
        evidence
    }

    fn evidence(&mut self, hazard: &Hazard, failure: &Failure) -> Option<Evidence> {
        let parts = self.parts_on(failure.goal, failure.path);
        let size_parts = self.parts_on(failure.size, failure.path);
        let index_parts: Vec<Sym> = self.parts_on(&(failure.goal - failure.size), failure.path);
        let (index, size) = (self.deciders(&index_parts), self.deciders(&size_parts));
        let guards = self.guards(failure.path, &parts);
        let needs_caller = index.context || size.context;
        let found = |confidence: f64, shortfall: Option<i128>| {
            Some(Evidence {
                confidence,
                latent: false,
                needs_caller,
                shortfall,
            })
        };

        let holds = [&[Atom::not_negative(failure.goal.clone())], failure.given].concat();
        if self.prover.impossible(hazard.at, &holds, &[]) {
            return found(0.95, self.shortfall(hazard.at, failure));
        }
        let is_fixed = !(index.input || index.context || index.unsure || index.looping);
        let is_inexact = |it: &Sym| {
            matches!(self.trace()[*it].kind, Kind::Computed { exact: false, .. })
                && failure.goal.mentions(*it)
        };
        if parts.iter().any(is_inexact) {
            return None;
        }
        let shortfall = self.shortfall(hazard.at, failure);

        let is_checked = !guards.is_empty() || is_fixed && failure.size.terms.is_empty();
        if shortfall.is_some() && is_checked {
            return found(
                if size.unsure || index.unsure {
                    0.6
                } else {
                    0.75
                },
                shortfall,
            );
        }
        if index.unsure || size.unsure {
            return None;
        }
        // What the value is compared with bounds it too, in ways that may not be visible here.
        let compared = guards
            .iter()
            .filter_map(|id| self.trace().nodes[*id].atom())
            .flat_map(|atom| atom.sum.symbols());
        let compared: Vec<Sym> = compared.filter(|it| !parts.contains(it)).collect();
        let compared = self
            .prover
            .trace
            .ingredients(compared, &failure.path.choices);
        let compared: Vec<Sym> = compared
            .into_iter()
            .filter(|it| !size_parts.contains(it))
            .collect();
        let limits = self.deciders(&compared);
        if limits.unsure {
            return None;
        }
        let is_heeded = !size.context || self.is_tested_anywhere(&size_parts);
        match () {
            _ if index.context || limits.context => {
                Some(Evidence::latent(if index.input { 0.3 } else { 0.2 }))
            }
            _ if !is_heeded => Some(Evidence::latent(0.3)),
            _ if !self.counts_plainly(&index_parts) => None,
            _ if index.input || limits.input || size.input && !index.looping => found(0.65, None),
            _ if index.looping && (!failure.is_open_ended || !guards.is_empty()) => None,
            // A caller may see to it that a buffer is not empty.
            _ if is_fixed && shortfall.is_some_and(|by| by <= failure.unit) => {
                Some(Evidence::latent(0.3))
            }
            _ => found(0.55, None),
        }
    }
}
