//! Weighs a failed proof.
//!
//! Most accesses in real code cannot be proved safe from one function, and most of those are safe.
//! A failure is reported only if something speaks for it: it is certain, a check exists and falls
//! short, or input decides the value. Otherwise it is latent, or dropped.

use super::Checker;
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::prove::{Path, plainly_impossible};
use crate::analysis::trace::{ENTRY, Hazard, NodeId, NodeKind, Slot, Source, SymbolKind, Value};
use crate::ir::Type;
use crate::rules::confidence;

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
    /// It is about a read of raw bytes, whose number input decides.
    pub is_raw: bool,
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

    /// A search stays inside what it searches, by more than its model can say. So its result is
    /// input except in a sum that is about that very object.
    pub(super) fn deciders(&mut self, parts: &[Sym], about: &Linear) -> Deciders {
        let mut found = Deciders::default();
        for &symbol in parts {
            let is_search = matches!(self.trace()[symbol].kind, SymbolKind::Result(Some(_)));
            let stays_inside = is_search
                && self
                    .prover
                    .trace
                    .only_root(&symbol.into())
                    .is_none_or(|root| about.mentions(root));
            let part = &self.trace()[symbol];
            found.looping |= matches!(part.kind, SymbolKind::Loop(..));
            match (&part.kind, part.source) {
                (SymbolKind::Computed { exact: false, .. }, _) | (_, Source::Unsure) => {
                    found.unsure = true
                }
                _ if stays_inside => found.unsure = true,
                (SymbolKind::Result(Some(_)), _) | (_, Source::Input) => found.input = true,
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

    /// A sum with each merging symbol replaced by the value that it has on a path.
    pub(super) fn along(&self, sum: &Linear, path: &Path) -> Linear {
        let chosen = |symbol: Sym| match &self.trace()[symbol].kind {
            SymbolKind::Merge(join, values) => path
                .choices
                .iter()
                .find(|(it, _)| it == join)
                .map(|(_, branch)| (symbol, &values[*branch].sum)),
            _ => None,
        };
        let mut sum = sum.clone();
        loop {
            let Some((symbol, value)) = sum.symbols().find_map(chosen) else {
                return sum;
            };
            sum = sum.replace(symbol, value);
        }
    }

    /// The sums of the tests on a path that work in the goal's favour, as a check of it would.
    fn guards(&self, goal: &Linear, path: &Path) -> Vec<Linear> {
        let goal = self.along(goal, path);
        let atoms = path
            .tests
            .iter()
            .filter_map(|id| self.trace().nodes[*id].atom());
        let favours = |(sum, sign): &(Linear, Sign)| {
            sum.terms
                .iter()
                .filter(|(it, _)| !self.trace()[*it].is_pointer() || sum.terms.len() > 1)
                .any(|(it, factor)| match sign {
                    Sign::NotNegative => factor.signum() == goal.coefficient(*it).signum(),
                    Sign::Zero => goal.mentions(*it),
                    Sign::NotZero => goal.mentions(*it) && sum.constant == 0,
                })
        };
        atoms
            .map(|atom| (self.along(&atom.sum, path), atom.sign))
            .filter(favours)
            .map(|(sum, _)| sum)
            .collect()
    }

    fn is_tested_anywhere(&self, parts: &[Sym]) -> bool {
        let mentions = |atom: &Atom| {
            atom.sum
                .symbols()
                .any(|it| parts.contains(&it) && !self.trace()[it].is_pointer())
        };
        self.trace().budget.spend(self.trace().nodes.len());
        self.trace().nodes.iter().any(|node| {
            node.frame == 0 && matches!(&node.kind, NodeKind::Test(atom) if mentions(atom))
        })
    }

    /// How a loop's value changes from round to round, if that is easy to see: by a few fixed
    /// amounts, or by input. Of any other, the invariant that bounds it may just not have been found.
    fn steps_plainly(&mut self, symbol: Sym) -> bool {
        let next: Vec<Sym> = self
            .prover
            .trace
            .values_of(symbol)
            .iter()
            .skip(1)
            .flat_map(|it| it.sum.symbols().collect::<Vec<_>>())
            .collect();
        let parts = self
            .prover
            .trace
            .ingredients(next.into_iter().filter(|it| *it != symbol), &[]);
        let trace = self.trace();
        let is_same = |it: Sym| {
            trace[it].name == trace[symbol].name
                && matches!(trace[it].kind, SymbolKind::Merge(..) | SymbolKind::Loop(..))
        };
        let is_new = |it: Sym| trace[it].born > trace[symbol].born;
        parts.iter().all(|it| {
            !is_new(*it)
                || is_same(*it)
                || trace[*it].source == Source::Input
                || trace[*it].tainted && !matches!(trace[*it].kind, SymbolKind::Loop(..))
        })
    }

    /// Whether a loop can move a value on with nothing but the data to stop it.
    fn runs_freely(&mut self, symbol: Sym) -> bool {
        let SymbolKind::Loop(head, _) = self.trace()[symbol].kind else {
            return false;
        };
        let backs = self
            .trace()
            .loop_at(head)
            .map(|it| it.backs.clone())
            .unwrap_or_default();
        backs.into_iter().any(|back| {
            let moves = self
                .prover
                .trace
                .reread(symbol, back)
                .is_some_and(|next| next.sum.as_symbol() != Some(symbol));
            let trace = self.trace();
            let mut tests = trace
                .facts_above(back)
                .take_while(|id| *id > head)
                .filter_map(|id| trace.nodes[id].atom());
            moves
                && tests.all(|atom| {
                    atom.sum.symbols().all(|it| {
                        trace[it].tainted
                            && !matches!(
                                trace[it].kind,
                                SymbolKind::Loop(..) | SymbolKind::Merge(..)
                            )
                    })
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
        self.lost += usize::from(evidence.is_none());
        evidence
    }

    fn evidence(&mut self, hazard: &Hazard, failure: &Failure) -> Option<Evidence> {
        let Failure { goal, path, .. } = *failure;
        let size_parts = self.parts_on(failure.size, path);
        let index_parts = self.parts_on(&(goal - failure.size), path);
        let (index, size) = (
            self.deciders(&index_parts, goal),
            self.deciders(&size_parts, goal),
        );
        let (needs_caller, is_unsure) =
            (index.context || size.context, index.unsure || size.unsure);
        let is_fixed = !(index.input || index.context || index.unsure || index.looping);
        let resolved = self.along(goal, path);

        let holds = [&[Atom::not_negative(goal.clone())], failure.given].concat();
        let is_certain = self.prover.impossible(hazard.at, &holds, &[]);
        if !is_certain
            && resolved.symbols().any(|it| {
                matches!(
                    self.trace()[it].kind,
                    SymbolKind::Computed { exact: false, .. }
                )
            })
        {
            return None;
        }
        let shortfall = self.shortfall(hazard.at, failure);
        let found = |confidence: f64| {
            Some(Evidence {
                confidence,
                latent: false,
                needs_caller,
                shortfall,
            })
        };
        if is_certain {
            return found(confidence::ALWAYS_FAILS);
        }
        // A miss may be small only because a length is never negative, or an index is a byte.
        let far = [
            &[Atom::not_negative(&resolved + NEAR * failure.unit).negated()],
            failure.given,
        ]
        .concat();
        let is_narrow = plainly_impossible(self.prover.trace, ENTRY, &far);
        // A mask or a small type gives a caller's value a range, but does not say that all of it occurs.
        if is_narrow
            && index.context
            && !index.input
            && failure.size.constant > 0
            && !self.is_limited(goal, path)
        {
            return Some(Evidence::latent(confidence::CALLERS_INDEX));
        }
        let is_trivial =
            is_fixed || is_narrow || failure.size.terms.is_empty() && failure.size.constant == 0;
        let guards = self.guards(goal, path);
        let is_guarded = !guards.is_empty();
        if shortfall.is_some()
            && !failure.is_raw
            && !index.input
            && self.takes_strides(&index_parts, shortfall, goal)
            && size.context
        {
            return Some(Evidence::latent(confidence::PERHAPS_RULED_OUT));
        }
        if shortfall.is_some() && (is_guarded || !is_trivial || resolved.terms.is_empty()) {
            return found(match is_unsure {
                true => confidence::UNSURE_NEAR_MISS,
                false => confidence::NEAR_MISS,
            });
        }
        if is_unsure {
            return None;
        }
        if !index.looping
            && !path.choices.is_empty()
            && failure.size.terms.is_empty()
            && self.prover.impossible(hazard.at, &holds, &path.choices)
        {
            return found(confidence::FAILS_ON_A_BRANCH);
        }
        let limits = self.limits(&guards, path, &[&index_parts[..], &size_parts].concat());
        let loops: Vec<Sym> = index_parts
            .iter()
            .copied()
            .filter(|it| matches!(self.trace()[*it].kind, SymbolKind::Loop(..)))
            .collect();
        let is_heeded = !size.context || self.is_tested_anywhere(&size_parts);
        match () {
            _ if limits.unsure => None,
            // One loop has counted what another fills in, or a loop ends at a terminator.
            _ if size.looping
                && index.looping
                && size_parts.iter().all(|it| !loops.contains(it))
                || loops.iter().any(|it| self.walks_string(*it)) =>
            {
                None
            }
            _ if index.context || limits.context => Some(Evidence::latent(match index.input {
                true => confidence::PERHAPS_RULED_OUT,
                false => confidence::CALLERS_INDEX,
            })),
            _ if loops.len() > 3 || !loops.iter().all(|it| self.steps_plainly(*it)) => None,
            // A counter that no test bounds may still keep step with one that is bounded.
            _ if !(is_guarded && !limits.looping
                || loops.iter().all(|it| self.is_read_afresh(*it))) =>
            {
                let is_free = failure.is_open_ended
                    && is_heeded
                    && loops.iter().any(|it| self.runs_freely(*it));
                found(confidence::UNBOUNDED).filter(|_| is_free)
            }
            _ if index.input || limits.input || size.input && !index.looping => {
                found(match is_heeded {
                    true => confidence::INPUT_DECIDES,
                    false => confidence::UNBOUNDED,
                })
            }
            _ if !is_heeded => Some(Evidence::latent(confidence::PERHAPS_RULED_OUT)),
            // Whoever chose the size may see to it that the buffer is not empty.
            _ if !index.looping && shortfall.is_some_and(|by| by <= failure.unit) => {
                Some(Evidence::latent(confidence::PERHAPS_RULED_OUT))
            }
            _ => found(confidence::UNBOUNDED),
        }
    }

    /// Whether a test on a path is an inequality that works in the goal's favour, with a constant.
    fn is_limited(&self, goal: &Linear, path: &Path) -> bool {
        let goal = self.along(goal, path);
        let limits = |sum: &Linear| sum.terms.len() == 1 && goal.mentions(sum.terms[0].0);
        self.guards(&goal, path).iter().any(limits)
    }

    /// Whether a loop advances by whole groups, and the miss is less than one. The length that a
    /// caller gives to such a loop is a multiple of the group.
    fn takes_strides(&mut self, parts: &[Sym], shortfall: Option<i128>, goal: &Linear) -> bool {
        parts.iter().any(|&part| {
            let values = match self.trace()[part].kind {
                SymbolKind::Loop(..) => self.prover.trace.values_of(part),
                _ => return false,
            };
            let scale = i128::from(goal.coefficient(part).abs().max(1));
            let step = |next: &Value| {
                (&next.sum - &part.into())
                    .as_constant()
                    .map(|it| it * scale)
            };
            values.len() > 1 && values[1..].iter().all(|it| step(it) > shortfall)
        })
    }

    /// Whether a loop goes on only while the `char` that its value points at is not zero.
    fn walks_string(&self, symbol: Sym) -> bool {
        let trace = self.trace();
        let SymbolKind::Loop(head, _) = trace[symbol].kind else {
            return false;
        };
        let is_current = |it: Sym| {
            trace[it].reading.as_ref().is_some_and(|it| {
                it.ty == Type::CHAR
                    && matches!(&it.slot, Slot::Cell { address, .. } if address.as_symbol() == Some(symbol))
            })
        };
        let goes_on = |atom: &Atom| {
            atom.sign == Sign::NotZero && atom.sum.as_symbol().is_some_and(is_current)
        };
        let backs = trace.loop_at(head).map_or(&[][..], |it| &it.backs);
        !backs.is_empty()
            && backs.iter().all(|back| {
                let tests = trace.facts_above(*back).take_while(|id| *id > head);
                tests.filter_map(|id| trace.nodes[id].atom()).any(goes_on)
            })
    }

    /// Whether a test after a node, other than those that were `weighed`, decides if a hazard is
    /// reached. It may stand for the very case that was taken there, as a flag does.
    pub(super) fn is_decided_after(
        &self,
        node: NodeId,
        hazard: &Hazard,
        weighed: &[NodeId],
    ) -> bool {
        let trace = self.trace();
        let mut later = trace.facts_above(hazard.at).take_while(|id| *id > node);
        later.any(|id| matches!(trace.nodes[id].kind, NodeKind::Test(_)) && !weighed.contains(&id))
    }

    /// Whether a hazard lies so many calls deep, and a test in those callees decides if it is reached.
    pub(super) fn is_callees_choice(&self, hazard: &Hazard, depth: usize) -> bool {
        let calls = Vec::from_iter(self.trace().calls_to(hazard.frame));
        let start = |frame: u32| self.trace().frames[frame as usize].nodes.start;
        calls.len() >= depth
            && calls
                .last()
                .is_some_and(|(frame, _)| self.is_decided_after(start(*frame), hazard, &[]))
    }

    /// The evidence for a fault that needs these branches to be taken.
    pub(super) fn on_some_paths(
        &self,
        hazard: &Hazard,
        choices: &[(NodeId, usize)],
        path: &Path,
    ) -> Evidence {
        let last = choices.iter().map(|(join, _)| *join).max();
        match last.is_some_and(|join| self.is_decided_after(join, hazard, &path.tests)) {
            true => Evidence::latent(confidence::PERHAPS_RULED_OUT),
            false => Evidence::firm(confidence::ON_SOME_PATHS),
        }
    }

    /// Whether a loop's value does not build on the one before it.
    fn is_read_afresh(&mut self, symbol: Sym) -> bool {
        self.prover.trace.values_of(symbol).iter().all(|value| {
            value
                .sum
                .symbols()
                .all(|it| self.trace()[it].source == Source::Input)
        })
    }

    /// What an index is compared with bounds it too, in ways that may not be visible here.
    fn limits(&mut self, guards: &[Linear], path: &Path, own: &[Sym]) -> Deciders {
        let compared = guards
            .iter()
            .flat_map(Linear::symbols)
            .filter(|it| !own.contains(it));
        let mut compared = self.prover.trace.ingredients(compared, &path.choices);
        compared.retain(|it| !own.contains(it));
        self.deciders(&compared, &Linear::default())
    }
}
