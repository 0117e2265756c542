//! What variables and objects hold on one path, and how paths are joined.

use super::Tracker;
use super::map::{Key, Map};
use super::object::{Entries, is_position};
use super::safe::{Facts, Safe, common, learn};
use super::setup::Setups;
use super::value::{Id, NOWHERE, Shape};
use crate::ir::Span;
use crate::rules::Meaning;

/// The steps that it takes to read an entry of a map.
const READING: usize = 12;
const FEW_PATHS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// A frame, from 1, and a variable of its function.
    Var(u32, u32),
    /// A [fleeting](super::life::Life::Fleeting) variable of the current frame. No state holds it.
    Fleeting(u32),
    /// By the text of its name.
    Global(Id),
}

impl Key for Slot {
    fn bits(self) -> u64 {
        match self {
            Slot::Var(frame, var) => u64::from(frame) << 32 | u64::from(var),
            Slot::Fleeting(var) => var.into(),
            Slot::Global(name) => name.bits(),
        }
    }
}

#[derive(Clone, Default)]
pub struct State {
    pub slots: Map<Slot, Id>,
    pub objects: Map<Id, Entries>,
    pub facts: Facts,
    pub setups: Setups,
    /// The path has left a `try` early, and has met no other since.
    pub has_raised: bool,
    /// The response has been given a type that browsers do not render.
    pub is_plain_response: bool,
}

/// A key that not all of some maps hold with the same value.
pub struct Dispute<K, V> {
    pub key: K,
    /// One of its values, and a map that has it.
    value: V,
    holder: usize,
    /// It has others too.
    is_varied: bool,
}

/// Neighbours tend to differ little, so it compares those.
pub fn disputes<K: Key, V: Clone + PartialEq>(maps: &[&Map<K, V>]) -> Vec<Dispute<K, V>> {
    let mut found = Vec::new();
    for (holder, other) in (1..maps.len()).flat_map(|at| [(at - 1, at), (at, at - 1)]) {
        let changes = maps[holder].changes(maps[other]).into_iter();
        found.extend(changes.map(|(key, value)| Dispute {
            key,
            value,
            holder,
            is_varied: false,
        }));
    }
    found.sort_by_key(|it| it.key.bits());
    found.dedup_by(|later, first| {
        let is_same = later.key.bits() == first.key.bits();
        first.is_varied |= is_same && later.value != first.value;
        is_same
    });
    found
}

/// What all the paths know that have something which the others lack. Of many, nothing is kept.
fn known_where(states: &[State], has: impl Fn(&State) -> bool) -> Facts {
    let holders = states
        .iter()
        .filter(|it| states.len() <= FEW_PATHS && has(it));
    common(holders.map(|it| &it.facts))
}

impl Tracker<'_> {
    /// The value that is one of these, each known by the facts of its own path.
    pub(super) fn merge(&mut self, mut options: Vec<(Id, &Facts)>, span: Span) -> Id {
        let (values, first) = (&mut self.values, options[0].0);
        values.budget.spend(2 * options.len());
        if options.iter().all(|(id, _)| *id == first) {
            return first;
        }
        let side = |truth: bool| {
            // An error is never mistaken for its absence.
            let fixed = |id: Id| {
                let is_error = || self.lexicon[Meaning::Error].has(&values[id].label);
                values.truth(id).or_else(|| is_error().then_some(true))
            };
            let known = |(id, facts): &(Id, &Facts)| {
                let mut facts = Facts::clone(facts);
                if let Some(when) = &values[*id].when {
                    learn(&mut facts, &when[usize::from(truth)]);
                }
                facts
            };
            let possible = options.iter().filter(|(id, _)| fixed(*id) != Some(!truth));
            common(&Vec::from_iter(possible.map(known)))
        };
        let is_flag = options
            .iter()
            .any(|(id, _)| values.as_int(*id).is_some() || values[*id].when.is_some());
        let when = is_flag
            .then(|| [side(false), side(true)])
            .filter(|when| when.iter().any(|facts| !facts.is_empty()));
        options.dedup();
        let known = |(id, facts): &(Id, &Facts)| match facts.is_empty() {
            true => (*id, Safe::NONE),
            false => (*id, values.safety(*id, facts)),
        };
        let merged: Vec<(Id, Safe)> = options.iter().map(known).collect();
        let mut labels = options.iter().map(|(id, _)| &values[*id].label);
        let label = labels.find(|label| !label.is_empty()).cloned();
        let id = values.labelled(Shape::Merge(merged), label.unwrap_or_default(), span);
        values[id].when = when;
        id
    }

    /// Whether it is more than a temporary.
    pub(super) fn is_named(&self, slot: Slot) -> bool {
        let name = |frame, var| &self.owners[frame as usize - 1].vars[var as usize].name;
        !matches!(slot, Slot::Var(frame, var) if name(frame, var).is_empty())
    }

    /// Entries that keep what is known of them, where these facts no longer hold.
    pub(super) fn settled_entries(&mut self, mut entries: Entries, facts: &Facts) -> Entries {
        if facts.is_empty() {
            return entries;
        }
        for (key, (order, part)) in entries.keyed.entries() {
            entries.set(key, self.values.settled(part, facts), order);
        }
        for (part, order) in entries.rest.entries() {
            let settled = self.values.settled(part, facts);
            if settled != part {
                entries.rest.remove(part, 0);
                entries.rest.insert(settled, order);
            }
        }
        entries
    }

    /// `None` if no path is given, or the budget has ended.
    pub(super) fn join(&mut self, mut states: Vec<State>) -> Option<State> {
        if states.len() < 2 {
            return states.pop();
        }
        let mut joined = states.last()?.clone();
        for dispute in disputes(&Vec::from_iter(states.iter().map(|it| &it.slots))) {
            // A path that has not set a global leaves it as its file does.
            let initial = self.start.slots.get(dispute.key).copied();
            let value = if dispute.is_varied || initial.is_some() {
                self.spend(READING * states.len())?;
                let options = states.iter().filter_map(|state| {
                    let own = state.slots.get(dispute.key).copied();
                    Some((own.or(initial)?, &state.facts))
                });
                self.merge(options.collect(), NOWHERE)
            } else if self.values[dispute.value].tainted && self.is_named(dispute.key) {
                let known = known_where(&states, |it| it.slots.get(dispute.key).is_some());
                self.values.settled(dispute.value, &known)
            } else {
                self.values.loosened(dispute.value, NOWHERE)
            };
            joined.slots.insert(dispute.key, value);
        }
        for dispute in disputes(&Vec::from_iter(states.iter().map(|it| &it.objects))) {
            let object = dispute.key;
            let is_made = matches!(self.values[object].shape, Shape::Object);
            let initial = self.start.objects.get(object).cloned();
            let initial = initial.or_else(|| (!is_made).then(Entries::default));
            let entries = if dispute.is_varied || initial.is_some() {
                self.spend(READING * states.len())?;
                let versions = states.iter().filter_map(|state| {
                    let own = state.objects.get(object);
                    Some((own.or(initial.as_ref())?, &state.facts))
                });
                self.join_entries(object, &Vec::from_iter(versions))?
            } else {
                let known = known_where(&states, |it| it.objects.get(object).is_some());
                self.settled_entries(dispute.value, &known)
            };
            joined.objects.insert(object, entries);
        }
        joined.facts = self.join_facts(&Vec::from_iter(states.iter().map(|it| &it.facts)))?;
        joined.setups = self.join_setups(&states);
        joined.has_raised = states.iter().all(|state| state.has_raised);
        joined.is_plain_response = states.iter().all(|state| state.is_plain_response);
        Some(joined)
    }

    /// One path may have checked a member, and another all of its owner.
    fn join_facts(&mut self, all: &[&Facts]) -> Option<Facts> {
        let mut joined = common(all.iter().copied());
        for Dispute { key, .. } in disputes(all) {
            if matches!(self.values[key].shape, Shape::Member(..)) {
                let shared = all.iter().try_fold(Safe::ALL, |shared, facts| {
                    Some(shared & self.values.checked(key, facts)).filter(|it| *it != Safe::NONE)
                });
                if let Some(safe) = shared {
                    joined.insert(key, safe);
                }
            }
        }
        self.spend(0).map(|()| joined)
    }

    /// What one path alone has put in keeps what that path knew of it.
    fn join_entries(&mut self, object: Id, versions: &[(&Entries, &Facts)]) -> Option<Entries> {
        let mut joined = versions[0].0.clone();
        for dispute in disputes(&Vec::from_iter(versions.iter().map(|it| &it.0.keyed))) {
            self.spend(READING * versions.len())?;
            let name = self.values.as_key(dispute.key)?;
            // Where an untrusted value's member has not been set, it is still untrusted.
            let is_open = self.values[object].tainted
                && versions.iter().any(|it| it.0.get(dispute.key).is_none());
            let unset = is_open.then(|| {
                let (labels, span) = (self.labels(object, None, &name), self.values[object].span);
                self.named(Some(object), name.clone(), &labels, span)
            });
            let options: Vec<(Id, &Facts)> = (versions.iter())
                .filter_map(|(entries, facts)| Some((entries.get(dispute.key).or(unset)?, *facts)))
                .collect();
            let is_optional = options.len() < versions.len();
            let mut value = match options[..] {
                [(only, facts)] => self.values.settled(only, facts),
                _ => self.merge(options, NOWHERE),
            };
            if is_optional && (self.values.as_int(value).is_some() || !is_position(&name)) {
                value = self.values.loosened(value, NOWHERE);
            }
            joined.set(dispute.key, value, dispute.value.0);
        }
        for dispute in disputes(&Vec::from_iter(versions.iter().map(|it| &it.0.rest))) {
            joined.rest.remove(dispute.key, 0);
            let holders = versions.iter().skip(dispute.holder);
            for (_, facts) in holders.filter(|it| it.0.rest.get(dispute.key).is_some()) {
                let value = self.values.settled(dispute.key, facts);
                joined.rest.insert(value, dispute.value);
            }
            self.spend(READING * versions.len())?;
        }
        for dispute in disputes(&Vec::from_iter(versions.iter().map(|it| &it.0.keys))) {
            joined.keys.insert(dispute.key, ());
        }
        joined.vary_like(versions.iter().map(|it| it.0));
        Some(joined)
    }
}
