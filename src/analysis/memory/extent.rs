//! How large the buffer behind a pointer is: from its declaration or allocation, from the length
//! that travels with it, or from what the function's own checks take it to be.

use rustc_hash::FxHashMap;

use super::Checker;
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::naming;
use crate::analysis::trace::{
    ENTRY, HazardKind, NodeId, NodeKind, Reading, Source, Storage, SymbolKind,
};
use crate::ir::Type;
use crate::rules::Meaning;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// A declaration or an allocation.
    Exact,
    /// A sequence's own length.
    Sequence,
    /// A length or an end whose name and place suggest it.
    Paired,
    /// What the function compares its indexes with.
    Believed,
    /// The terminator of a string whose length the function takes.
    Terminator,
}

#[derive(Clone, Debug)]
pub struct Extent {
    pub bytes: Linear,
    pub basis: Basis,
    /// The length or the end, where one gives the size.
    pub limit: Option<Sym>,
    pub nominal: bool,
}

/// A limit that a check gave to a buffer.
pub type Belief = Sym;

/// How many of the tests before an access are searched for a belief.
const NEAR_TESTS: usize = 12;
/// How many of the lengths that a sequence has had may still be its own.
const EARLIER_LENGTHS: usize = 6;

impl Checker<'_> {
    pub(super) fn element_size(&self, pointer: Sym) -> i64 {
        let size = self.trace()[pointer].target.as_ref().and_then(Type::size);
        size.and_then(|size| size.try_into().ok())
            .unwrap_or(1)
            .max(1)
    }

    fn limited_by(&self, root: Sym, limit: &Linear, is_end: bool, basis: Basis) -> Extent {
        let bytes = if is_end {
            limit - &root.into()
        } else {
            limit * self.element_size(root)
        };
        let nominal = !is_end
            && self.trace()[root]
                .target
                .as_ref()
                .and_then(Type::size)
                .is_none();
        Extent {
            bytes,
            basis,
            limit: limit.as_symbol().or((limit + -1).as_symbol()),
            nominal,
        }
    }

    fn limited_by_symbol(&self, root: Sym, limit: Sym, basis: Basis) -> Extent {
        self.limited_by(root, &limit.into(), self.trace()[limit].is_pointer(), basis)
    }

    /// The sizes that a buffer may have at a node. An access is safe if it fits any of them.
    pub(super) fn extents(&mut self, root: Sym, at: NodeId) -> Vec<Extent> {
        let mut extents = match self.trace()[root].kind.clone() {
            SymbolKind::Object(object) => {
                let exact = |bytes| Extent {
                    bytes,
                    basis: Basis::Exact,
                    limit: None,
                    nominal: object.nominal,
                };
                return object.size.map(exact).into_iter().collect();
            }
            SymbolKind::Param(position) => self.paired_parameters(root, position),
            _ if let Some(length) = self.trace().lengths.get(&root) => {
                vec![self.limited_by_symbol(root, *length, Basis::Paired)]
            }
            _ => self.paired_fields(root, at),
        };
        if extents.iter().any(|extent| extent.basis == Basis::Sequence) {
            return extents;
        }
        for limit in self.beliefs(root) {
            if extents.iter().all(|extent| extent.limit != Some(limit)) {
                extents.push(self.limited_by_symbol(root, limit, Basis::Believed));
            }
        }
        if extents.is_empty() {
            extents.extend(self.terminator(root));
        }
        extents
    }

    fn terminator(&self, root: Sym) -> Option<Extent> {
        let length = self.trace().first_length_of(root)?;
        // An untyped pointer may be a string on one path and a record on another.
        self.trace()[root].points_at_bytes().then_some(())?;
        Some(Extent {
            bytes: &Linear::from(length) + 1,
            basis: Basis::Terminator,
            limit: Some(length),
            nominal: false,
        })
    }

    fn paired_parameters(&self, root: Sym, position: usize) -> Vec<Extent> {
        let (trace, buffer) = (self.trace(), &self.trace()[root]);
        let says = |at: usize, it| self.lexicon.says(&trace[trace.params[at]].name, it);
        let fits = |other: usize| {
            let it = &trace[trace.params[other]];
            if it.is_pointer() {
                let next_end = (position + 1..)
                    .take_while(|at| *at < other)
                    .all(|at| !says(at, Meaning::End));
                return other > position
                    && other <= position + 2
                    && next_end
                    && says(other, Meaning::End)
                    && it.target == buffer.target;
            }
            let is_array = !buffer
                .target
                .as_ref()
                .is_some_and(|it| it.is_aggregate() || it.size().is_none());
            match naming::length_fit(self.lexicon, &buffer.name, &it.name) {
                2 => true,
                1 => other == position + 1 && (is_array || !says(other, Meaning::ByteCount)),
                _ => false,
            }
        };
        let limits = (0..trace.params.len()).filter(|other| *other != position && fits(*other));
        limits
            .map(|other| self.limited_by_symbol(root, trace.params[other], Basis::Paired))
            .collect()
    }

    fn paired_fields(&mut self, root: Sym, at: NodeId) -> Vec<Extent> {
        let Some((field, owner)) = self.trace()[root]
            .field()
            .map(|(field, owner)| (field.clone(), owner.clone()))
        else {
            return Vec::new();
        };
        let (span, born) = (self.trace()[root].span, self.trace()[root].born);
        let mut extents: Vec<Extent> = Vec::new();
        for limit in self.pairs.limits_of(self.lexicon, &field) {
            let Some(reading) = Reading::of_field(limit, &owner, span) else {
                continue;
            };
            // A pointer and its length may have moved on together since the pointer was read.
            let now = self.prover.trace.read(&reading, at).sum.as_symbol();
            // Only a callee may have changed a sequence, and the code knows better whether it has.
            let is_kept =
                now.is_some_and(|it| self.trace()[it].born != ENTRY && !self.is_assigned(it));
            let trace = self.trace();
            let earlier = trace.symbols.iter().filter(|it| {
                it.born <= at
                    && it
                        .reading
                        .as_ref()
                        .is_some_and(|it| it.slot == reading.slot)
            });
            let earlier = match field.in_sequence() {
                true if is_kept => Vec::from_iter(earlier.map(|it| it.born).take(EARLIER_LENGTHS)),
                true => Vec::new(),
                false => vec![born],
            };
            for node in [at].into_iter().chain(earlier) {
                let length =
                    &self.prover.trace.read(&reading, node).sum + i128::from(field.in_string());
                let extent = self.limited_by(
                    root,
                    &length,
                    reading.ty.is_pointer(),
                    if field.in_sequence() {
                        Basis::Sequence
                    } else {
                        Basis::Paired
                    },
                );
                if extents.iter().all(|known| known.bytes != extent.bytes) {
                    extents.push(extent);
                }
            }
        }
        extents
    }

    fn beliefs(&mut self, root: Sym) -> Vec<Belief> {
        if self.believed.is_none() {
            let mut all: FxHashMap<Sym, Vec<Belief>> = FxHashMap::default();
            for hazard in self.hazards {
                let HazardKind::Access(access) = &hazard.kind else {
                    continue;
                };
                let Some(buffer) = self
                    .prover
                    .trace
                    .only_root(&access.address)
                    .filter(|it| self.trace()[*it].object().is_none())
                else {
                    continue;
                };
                let end = &access.address + &access.bytes;
                let is_field = end.as_symbol().is_none()
                    && end.terms.len() == 1
                    && end.mentions(buffer)
                    && !self.trace()[buffer].points_at_bytes();
                let tests: Vec<NodeId> = self
                    .trace()
                    .facts_above(hazard.at)
                    .take(if is_field { 0 } else { NEAR_TESTS })
                    .collect();
                for limit in tests
                    .into_iter()
                    .filter_map(|test| self.belief(buffer, &end, test))
                {
                    let known = all.entry(buffer).or_default();
                    known.extend((!known.contains(&limit)).then_some(limit));
                }
            }
            self.believed = Some(all);
        }
        let (all, trace) = (self.believed.iter().flatten(), self.trace());
        // A cursor that a callee has moved still runs to the same end.
        let is_same_cursor = |other: Sym, limit: Sym| {
            trace[limit].is_pointer()
                && trace[root].born != ENTRY
                && !trace[root].name.is_empty()
                && trace[root].field().is_none()
                && trace[other].name == trace[root].name
        };
        let mut limits: Vec<Sym> = all
            .flat_map(|(buffer, limits)| {
                limits
                    .iter()
                    .copied()
                    .filter(move |limit| *buffer == root || is_same_cursor(*buffer, *limit))
            })
            .collect();
        limits.sort_unstable();
        limits.dedup();
        limits
    }

    /// The limit of a buffer, if a test compares just the end of an access with one.
    fn belief(&self, buffer: Sym, end: &Linear, test: NodeId) -> Option<Belief> {
        let trace = self.trace();
        let NodeKind::Test(Atom { sum, sign }) = &trace.nodes[test].kind else {
            return None;
        };
        let offset = if end.mentions(buffer) {
            end - &buffer.into()
        } else {
            end.clone()
        };
        let is_outside = |it: Sym| {
            matches!(trace[it].source, Source::Context | Source::Unsure)
                && it != buffer
                && !end.mentions(it)
        };
        let sides = if *sign == Sign::NotZero {
            vec![sum.clone(), -sum]
        } else {
            vec![sum.clone()]
        };
        sides.into_iter().find_map(|side| {
            // `end - cursor >= 0`
            if let Some(limit) = (&side + end)
                .variable_part()
                .as_symbol()
                .filter(|it| trace[*it].is_pointer())
            {
                let name = &trace[limit].name;
                let is_end = name.is_empty() || self.lexicon.says(name, Meaning::End);
                return (is_outside(limit)
                    && !self.lexicon.says(name, Meaning::Start)
                    && (*sign == Sign::NotNegative
                        || is_end && trace[limit].target == trace[buffer].target))
                    .then_some(limit);
            }
            // `length - index >= 0`, for the buffer itself or a cursor into it
            let unit = self.element_size(buffer);
            let in_bytes = [&offset + &(&side * unit), &(end + &side) - &buffer.into()];
            let limit = in_bytes
                .iter()
                .find_map(|it| it.variable_part().divided_exactly(unit)?.as_symbol())?;
            let covers = !offset.terms.is_empty()
                || offset.constant <= -side.constant * i128::from(unit)
                    && trace[buffer].points_at_bytes()
                    // A test of a parameter against a constant says nothing of a record's buffer.
                    && (trace[buffer].field().is_none() || trace[limit].field().is_some());
            let is_strict = !offset.terms.is_empty() && side.constant < 0;
            let says = |meaning| self.lexicon.says(&trace[limit].name, meaning);
            let is_foreign = trace[limit]
                .field()
                .is_some_and(|(field, _)| self.pairs.is_taken(self.lexicon, field));
            (*sign == Sign::NotNegative
                && covers
                && is_outside(limit)
                && !is_foreign
                && (says(Meaning::Length) || says(Meaning::Maximum) && is_strict))
                .then_some(limit)
        })
    }

    /// How a witness tells a buffer's size.
    pub(super) fn describe(&self, root: Sym, extent: &Extent) -> (NodeId, crate::analysis::Note) {
        let name = self.spell(root);
        match (extent.limit, extent.basis) {
            (Some(limit), Basis::Believed) => self.origin(
                limit,
                format!(
                    "the function's checks take {} for the limit of {name}",
                    self.spell(limit)
                ),
            ),
            (Some(limit), _) if self.trace()[limit].is_pointer() => {
                self.origin(limit, format!("{name} ends at {}", self.spell(limit)))
            }
            (Some(limit), _) => self.origin(
                limit,
                format!("the length of {name} is {}", self.spell(limit)),
            ),
            (None, _) => {
                let is_heap = self.trace()[root]
                    .object()
                    .is_some_and(|it| matches!(it.storage, Storage::Heap));
                self.origin(
                    root,
                    match extent.bytes.as_constant() {
                        Some(size)
                            if extent.nominal
                                || extent.basis != Basis::Exact && self.element_size(root) == 1 =>
                        {
                            format!("{name} has {size} elements")
                        }
                        Some(size) => format!("{name} has {size} bytes"),
                        None if extent.basis != Basis::Exact => {
                            format!("{name} has a length of its own")
                        }
                        None if is_heap => format!("{name} is allocated here"),
                        None => format!("{name} gets its size here"),
                    },
                )
            }
        }
    }
}
