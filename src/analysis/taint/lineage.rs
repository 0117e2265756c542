//! What follows for a value from what it is made of, and for those parts from a check of it.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::map::Key;
use super::safe::{Facts, Safe, common, learn};
use super::value::{ANY, Id, Parts, Shape, VISITING, Values, parts};

const FEW_OPTIONS: usize = 4;

impl Values {
    /// What a value is safe for, whatever stands around it.
    pub fn safety(&self, id: Id, facts: &Facts) -> Safe {
        self.safety_with(id, facts, &mut FxHashMap::default())
    }

    /// `known` holds the earlier answers under the same facts.
    pub fn safety_with(&self, id: Id, facts: &Facts, known: &mut FxHashMap<Id, Safe>) -> Safe {
        let oldest = facts.least().unwrap_or(u64::MAX);
        let answer = |id: Id, known: &FxHashMap<Id, Safe>| match self[id].safe {
            safe if safe == Safe::ALL || id.bits() < oldest => Some(safe),
            _ => known.get(&id).copied(),
        };
        // Each value that is being worked out, its parts that are left, and what the others share.
        let open = |id: Id| {
            let mut terms = terms(&self[id].shape);
            self.budget.spend(VISITING + terms.len());
            // The oldest part has the shortest history, and may settle the matter.
            terms.sort_unstable_by_key(|(part, _)| std::cmp::Reverse(*part));
            (id, terms, Safe::ALL)
        };
        let mut pending = Vec::from_iter(answer(id, known).is_none().then(|| open(id)));
        while let Some((next, rest, all)) = pending.last_mut().filter(|_| self.budget.spend(2)) {
            let Some(&(part, given)) = rest.last() else {
                let checked = facts.get(*next).copied().unwrap_or_default();
                let own = safety_of(&self[*next].shape, *all) | self[*next].safe;
                known.insert(*next, own | checked);
                pending.pop();
                continue;
            };
            // Facts only add to what a part is safe for.
            let is_moot = *all & (given | self[part].safe) == *all;
            match is_moot.then_some(Safe::ALL).or_else(|| answer(part, known)) {
                Some(safe) => {
                    *all = *all & (given | safe);
                    rest.pop();
                }
                None => pending.push(open(part)),
            }
        }
        answer(id, known).unwrap_or_default()
    }

    /// What checks have shown of a value, or of one that it is a member of.
    pub fn checked(&self, id: Id, facts: &Facts) -> Safe {
        let owner = |id: &Id| match self[*id].shape {
            Shape::Member(owner, _) => self.budget.spend(VISITING).then_some(owner),
            _ => None,
        };
        let shown = std::iter::successors(Some(id), owner).filter_map(|id| facts.get(id));
        shown.fold(Safe::NONE, |all, safe| all | *safe)
    }

    /// The untrusted values that `step` leads to from one, each once.
    pub fn walk(&self, from: Id, step: impl Fn(&Shape) -> Parts) -> Vec<Id> {
        let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![from]);
        while let Some(next) = pending.pop().filter(|_| self.budget.spend(VISITING)) {
            if self[next].tainted && seen.insert(next) {
                found.push(next);
                pending.extend(step(&self[next].shape));
            }
        }
        found
    }

    /// What a check of a value shows. That of a host, or of what it resolves to, is also one of
    /// the address that names it.
    pub fn fact(&self, id: Id, safe: Safe) -> Facts {
        let mut facts = self.fact_of_parts(id, safe, 1);
        let origins = match safe {
            Safe::ALL => facts.entries().into_iter().map(|it| it.0).collect(),
            _ if safe & Safe::PUBLIC != Safe::NONE && self[id].is_resolved => {
                self.walk(id, |shape| match shape {
                    Shape::Host(_) => Parts::new(),
                    other => parts(other),
                })
            }
            _ => Vec::new(),
        };
        for origin in origins {
            if let Shape::Host(inner) | Shape::Resolved(inner) = self[origin].shape {
                let shown = match self[origin].shape {
                    Shape::Host(_) => safe & Safe::KNOWN_HOST,
                    _ if safe == Safe::ALL => continue,
                    _ => safe & Safe::PUBLIC,
                };
                learn(&mut facts, &self.fact_of_parts(inner, shown, 1));
            }
        }
        facts
    }

    /// A check of a whole string or path is also one of what it is put together from.
    fn fact_of_parts(&self, id: Id, safe: Safe, levels: usize) -> Facts {
        if safe == Safe::NONE {
            return Facts::default();
        }
        let checked = self.walk(id, |shape| match shape {
            Shape::Merge(_) => {
                let mut options = parts(shape);
                options.retain(|option| self[*option].tainted);
                options.dedup();
                options.truncate(usize::from(options.len() == 1));
                options
            }
            // What is derived may be a mere part, such as a scheme or an ending.
            Shape::Derived(from) if from.len() == 1 && !safe.is_strict() => parts(shape),
            Shape::Concat(_) | Shape::Canonical(_) | Shape::Cleaned(..) => parts(shape),
            _ => Parts::new(),
        });
        let mut facts: Facts = checked.iter().map(|id| (*id, safe)).collect();
        // Whichever option a choice has taken, what they all come from has been checked.
        for id in checked.into_iter().filter(|_| levels > 0) {
            if let Shape::Merge(options) = &self[id].shape
                && let ids =
                    Vec::from_iter(options.iter().map(|it| it.0).filter(|it| self[*it].tainted))
                && (2..=FEW_OPTIONS).contains(&ids.len())
            {
                let each = Vec::from_iter(
                    ids.iter()
                        .map(|it| self.fact_of_parts(*it, safe, levels - 1)),
                );
                learn(&mut facts, &common(&each));
            }
        }
        facts
    }

    /// The text or collection of which a value stands for any element.
    pub fn whole_of(&self, element: Id) -> Option<Id> {
        match &self[element].shape {
            Shape::Member(whole, key) if key == ANY => Some(*whole),
            _ => None,
        }
    }

    /// Whether a path is known to hold no `..`.
    pub fn is_canonical(&self, id: Id) -> bool {
        let inner = |id: &Id| {
            self.budget.spend(VISITING);
            let candidates = match &self[*id].shape {
                Shape::Member(..) | Shape::Decoded(_) => Parts::new(),
                Shape::Concat(parts) => parts[..1].into(),
                other => parts(other),
            };
            candidates.into_iter().find(|part| self[*part].tainted)
        };
        std::iter::successors(Some(id), inner)
            .any(|id| matches!(self[id].shape, Shape::Canonical(_)))
    }
}

/// What a value is safe for, if all its [`terms`] are safe for `shared`.
pub fn safety_of(shape: &Shape, shared: Safe) -> Safe {
    match shape {
        Shape::Source(_) => Safe::NONE,
        Shape::Decoded(_) => shared.decoded(),
        _ => shared,
    }
}

/// The parts of a value, each with the protection that it gets there.
pub fn terms(shape: &Shape) -> SmallVec<[(Id, Safe); 4]> {
    match shape {
        Shape::Cleaned(inner, safe) => smallvec![(*inner, *safe)],
        Shape::Merge(options) => options[..].into(),
        other => parts(other).iter().map(|it| (*it, Safe::NONE)).collect(),
    }
}
