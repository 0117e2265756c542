//! What a value is safe for, and what checks have shown.

use std::ops::{BitAnd, BitOr};

use super::map::{Id, Map};
use crate::rules::SinkKind;

/// What a protection rests on. Each grants all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// Code or a model.
    Shown,
    /// The name of a function without a body, which names the kind.
    Named,
    /// Such a name, which names no kind.
    Hoped,
}

/// The kinds of sink that a value cannot harm: a row of bits for each level of [`Trust`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Safe(u32);

const ROW_BITS: u32 = SinkKind::All as u32 + 1;
const ROW: u32 = (1 << ROW_BITS) - 1;
/// A row times this stands in every row.
const EVERY_ROW: u32 = 1 | 1 << ROW_BITS | 1 << (2 * ROW_BITS);

impl Safe {
    pub const NONE: Safe = Safe(0);
    pub const ALL: Safe = Safe(ROW * EVERY_ROW);

    pub fn of(kinds: &[SinkKind]) -> Safe {
        kinds.iter().fold(Safe::NONE, |all, kind| match kind {
            SinkKind::All => Safe::ALL,
            _ => all | Safe(EVERY_ROW << *kind as u32),
        })
    }

    pub fn has(self, kind: SinkKind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }

    /// The same protection, for those alone who grant this much.
    pub fn resting_on(self, trust: Trust) -> Safe {
        Safe(self.0 & u32::MAX << (trust as u32 * ROW_BITS))
    }

    /// What it comes to if this much is granted.
    pub fn granting(self, trust: Trust) -> Safe {
        Safe((self.0 >> (trust as u32 * ROW_BITS) & ROW) * EVERY_ROW)
    }

    /// What outlasts decoding: only safety for everything.
    pub fn decoded(self) -> Safe {
        Safe((self.0 >> SinkKind::All as u32 & EVERY_ROW) * ROW)
    }
}

impl BitOr for Safe {
    type Output = Safe;

    fn bitor(self, other: Safe) -> Safe {
        Safe(self.0 | other.0)
    }
}

impl BitAnd for Safe {
    type Output = Safe;

    fn bitand(self, other: Safe) -> Safe {
        Safe(self.0 & other.0)
    }
}

/// What checks have shown of values.
pub type Facts = Map<Id, Safe>;

pub fn learn(facts: &mut Facts, more: &Facts) {
    for (id, safe) in more.changes(facts) {
        facts.insert(id, safe | facts.get(id).copied().unwrap_or_default());
    }
}

/// What holds in all of these. Neighbours tend to differ little, so it compares those.
pub fn common<'f>(all: impl IntoIterator<Item = &'f Facts>) -> Facts {
    let mut all = all.into_iter();
    let Some(mut previous) = all.next() else {
        return Facts::default();
    };
    let mut shared = previous.clone();
    for next in all {
        for (id, _) in previous.changes(next) {
            match shared.get(id).zip(next.get(id)) {
                Some((one, other)) => drop(shared.insert(id, *one & *other)),
                None => shared.remove(id, 0),
            }
        }
        previous = next;
    }
    shared
}
