//! What checks have shown.

use super::map::{Id, Map};
pub(super) use crate::rules::{Safe, Trust};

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
