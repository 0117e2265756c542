//! Objects and collections, and their entries.

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::format_smolstr;

use super::Tracker;
use super::map::Map;
use super::safe::Facts;
use super::value::{ANY, Id, Parts, Shape, VISITING};
use crate::ir::{Name, Span};

/// As text, an object shows this many levels and this many entries. Of the others, only the
/// untrusted data counts.
const SHOWN_LEVELS: usize = 4;
const SHOWN_ENTRIES: usize = 256;

/// Objects as data, by how many levels they show.
type Flat = FxHashMap<(Id, usize), Id>;

/// What an object holds at one moment. Each entry has a number that gives its order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries {
    /// By the text of the key. A list's keys are its positions.
    pub keyed: Map<Id, (u32, Id)>,
    /// Those whose keys are not known.
    pub rest: Map<Id, u32>,
    /// The keys that are untrusted.
    pub keys: Map<Id, ()>,
    /// How many are keyed.
    count: usize,
    /// The fewest that are keyed on any path, if paths differ in that. What is added at the end is
    /// then among the `rest`, and may stand at any position from this one on.
    fewest: Option<usize>,
}

/// Whether a key is that of a list's element.
pub fn is_position(key: &str) -> bool {
    key.bytes().all(|it| it.is_ascii_digit())
}

impl Entries {
    pub fn get(&self, key: Id) -> Option<Id> {
        self.keyed.get(key).map(|(_, value)| *value)
    }

    /// A key that is there keeps its order.
    pub fn set(&mut self, key: Id, value: Id, order: u32) {
        let known = self.keyed.get(key).map(|(order, _)| *order);
        self.count += usize::from(known.is_none());
        self.keyed.insert(key, (known.unwrap_or(order), value));
    }

    /// Notes that it stands for all of these.
    pub fn vary_like<'e>(&mut self, versions: impl Iterator<Item = &'e Entries>) {
        let fewest = versions.map(|it| it.fewest.unwrap_or(it.count)).min();
        self.fewest = fewest.filter(|it| *it < self.count).or(self.fewest);
    }

    /// What may have been added at a position, where the list was shorter.
    fn added_at(&self, key: &str) -> Vec<Id> {
        match (self.fewest, key.parse::<usize>()) {
            (Some(fewest), Ok(position)) if position >= fewest => self.unkeyed().collect(),
            _ => Vec::new(),
        }
    }

    /// The keys with their values, in order.
    pub fn pairs(&self) -> Vec<(Id, Id)> {
        let mut keyed = self.keyed.entries();
        keyed.sort_by_key(|(_, (order, _))| *order);
        keyed.into_iter().map(|(key, it)| (key, it.1)).collect()
    }

    fn unkeyed(&self) -> impl Iterator<Item = Id> + use<> {
        let mut rest = self.rest.entries();
        rest.sort_by_key(|(_, order)| *order);
        rest.into_iter().map(|(value, _)| value)
    }

    pub fn all(&self) -> impl Iterator<Item = Id> + use<> {
        let keyed = self.pairs().into_iter().map(|(_, value)| value);
        keyed.chain(self.unkeyed())
    }
}

impl Tracker<'_> {
    pub(super) fn entries(&self, object: Id) -> Option<&Entries> {
        let own = self.state.objects.get(object);
        own.or_else(|| self.start.objects.get(object))
    }

    /// The objects that a value may be.
    pub(super) fn objects(&self, value: Id) -> Parts {
        let holders = self.values[value].holders();
        self.values.budget.spend(VISITING * holders.len());
        let held = holders.iter().filter(|it| self.entries(**it).is_some());
        held.copied().collect()
    }

    pub(super) fn is_object(&self, value: Id) -> bool {
        self.values[value].holders().iter().any(|object| {
            self.values.budget.spend(1)
                && matches!(self.values[*object].shape, Shape::Object)
                && self.entries(*object).is_some()
        })
    }

    /// What the objects hold that a value may be.
    pub(super) fn stored(&self, owner: Id) -> Vec<Id> {
        let objects = self.objects(owner).into_iter();
        let entries = objects.filter_map(|object| self.entries(object));
        entries.flat_map(Entries::all).collect()
    }

    pub(super) fn one_of(&mut self, options: &[Id], span: Span) -> Option<Id> {
        let none = Facts::default();
        match options {
            [] | [_] => options.first().copied(),
            _ => Some(self.merge(options.iter().map(|id| (*id, &none)).collect(), span)),
        }
    }

    /// What has been stored under a key.
    pub(super) fn entry(&mut self, owner: Id, key: &str, span: Span) -> Option<Id> {
        let known = self.values.known_text(key)?;
        let stored: Parts = (self.objects(owner).into_iter())
            .filter_map(|object| self.entries(object))
            .filter_map(|it| Some([it.get(known)?].into_iter().chain(it.added_at(key))))
            .flatten()
            .collect();
        self.one_of(&stored, span)
    }

    pub(super) fn element(&mut self, owner: Id, key: Option<Id>, span: Span) -> Id {
        let owner = self.without_null(owner);
        let name = key.and_then(|key| self.values.as_key(key));
        if let Some(name) = &name
            && let Some(value) = self.entry(owner, name, span)
        {
            return self.as_entry(owner, name, value, span);
        }
        let mut options: Vec<Id> = match name {
            None => self.stored(owner),
            Some(ref name) => (self.objects(owner).into_iter())
                .filter_map(|object| self.entries(object))
                .flat_map(|entries| self.unplaced(entries, name))
                .collect(),
        };
        let key = name.unwrap_or_else(|| key.map_or(ANY.into(), |key| format_smolstr!("{key:?}")));
        if options.is_empty() || self.values[owner].tainted {
            let labels = self.labels(owner, None, &key);
            options.push(self.named(Some(owner), key.clone(), &labels, span));
        }
        // The same choice under the same key is the same value, so that a check of it holds on.
        let choice = (key, None, Parts::from(options));
        let value = self.results.get(&choice).copied().unwrap_or_else(|| {
            let value = self.one_of(&choice.2, span).unwrap_or(owner);
            self.values.budget.hold(128 + 4 * choice.2.len());
            self.results.insert(choice, value);
            value
        });
        self.as_entry(owner, ANY, value, span)
    }

    /// The value that a choice between it and null has the elements of, so that a check of those holds on.
    fn without_null(&self, choice: Id) -> Id {
        let Shape::Merge(options) = &self.values[choice].shape else {
            return choice;
        };
        let mut others = options
            .iter()
            .filter(|it| self.values.as_int(it.0) != Some(0));
        match (others.next(), others.next()) {
            (Some(&(only, safe)), None)
                if self.values[only].safe.covers(safe) && !self.values[choice].may_hold() =>
            {
                only
            }
            _ => choice,
        }
    }

    /// The entries that may stand under a key which none is known to have. A list may be longer than
    /// the turns of a loop that were followed have made it.
    fn unplaced(&self, entries: &Entries, key: &str) -> Vec<Id> {
        let is_element = |(key, _): &(Id, Id)| self.values.as_text(*key).is_some_and(is_position);
        let pairs = is_position(key)
            .then(|| entries.pairs())
            .into_iter()
            .flatten();
        let elements = pairs.filter(is_element).map(|(_, value)| value);
        elements.chain(entries.unkeyed()).collect()
    }

    pub(super) fn new_object(&mut self, label: &str, span: Span) -> Id {
        let object = self.values.labelled(Shape::Object, label, span);
        self.values.make_holder(object);
        self.state.objects.insert(object, Entries::default());
        object
    }

    fn change(&mut self, owner: Id, mut change: impl FnMut(&mut Self, &mut Entries)) {
        let mut objects = self.objects(owner);
        if objects.is_empty() && !self.values.is_constant(owner) {
            self.values.make_holder(owner);
            objects.push(owner);
        }
        for object in objects {
            let mut entries = self.entries(object).cloned().unwrap_or_default();
            change(self, &mut entries);
            self.state.objects.insert(object, entries);
        }
    }

    /// The order of a new entry.
    pub(super) fn tick(&mut self) -> u32 {
        self.ticks = self.ticks.saturating_add(1);
        self.ticks
    }

    /// Without a key, the value is added at the end.
    pub(super) fn put(&mut self, owner: Id, key: Option<Id>, value: Id) {
        let name = key.and_then(|key| self.values.as_key(key));
        let is_next = key.is_none() && self.is_object(owner);
        let untrusted = key.filter(|key| self.values[*key].tainted);
        let order = self.tick();
        self.change(owner, |it, entries| {
            if let Some(key) = untrusted {
                entries.keys.insert(key, ());
            }
            let is_counted = entries.rest.is_empty() && entries.fewest.is_none();
            let next = (is_next && is_counted).then(|| entries.count.to_string());
            match name.as_deref().or(next.as_deref()) {
                Some(name) => entries.set(it.values.text(name), value, order),
                None if entries.rest.get(value).is_some() => {}
                None => drop(entries.rest.insert(value, order)),
            }
        });
    }

    /// The elements after one that is taken from a list move up.
    pub(super) fn remove(&mut self, owner: Id, key: Id) {
        let Some(name) = self.values.as_key(key) else {
            return;
        };
        let (is_position, key) = (self.values.as_int(key).is_some(), self.values.text(&name));
        self.change(owner, |it, entries| {
            entries.count -= usize::from(entries.get(key).is_some());
            entries.keyed.remove(key, 0);
            if is_position {
                entries.fewest = entries.fewest.map(|it| it.saturating_sub(1));
                let pairs = entries.pairs().into_iter().enumerate();
                let moved =
                    pairs.map(|(at, pair)| (it.values.text(&at.to_string()), (it.tick(), pair.1)));
                entries.keyed = moved.collect();
            }
        });
    }

    /// The elements of a collection in order, as far as they are known.
    pub(super) fn elements(&mut self, collection: Id, span: Span) -> Vec<Id> {
        let mut all = self.stored(collection);
        if self.values[collection].tainted || !self.is_object(collection) {
            all.push(self.named(Some(collection), ANY.into(), &[Name::default()], span));
        }
        all
    }

    pub(super) fn extend(&mut self, collection: Id, with: Id) {
        for element in self.elements(with, self.values[with].span) {
            if self.spend(VISITING).is_some() {
                self.put(collection, None, element);
            }
        }
    }

    /// The untrusted values among these and anywhere within them.
    pub(super) fn untrusted_within(&self, mut pending: Vec<Id>) -> impl Iterator<Item = Id> {
        let (mut seen, mut opened) = (FxHashSet::default(), FxHashSet::default());
        std::iter::from_fn(move || {
            while let Some(next) = pending.pop().filter(|_| self.values.budget.spend(2)) {
                let value = &self.values[next];
                if (value.tainted || value.may_hold()) && seen.insert(next) {
                    self.values.budget.spend(VISITING * value.holders().len());
                    let objects = value.holders().iter().filter(|it| opened.insert(**it));
                    let entries = objects.filter_map(|object| self.entries(*object));
                    pending.extend(entries.flat_map(Entries::all));
                    if value.tainted {
                        return Some(next);
                    }
                }
            }
            None
        })
    }

    pub(super) fn holds_taint(&self, value: Id) -> bool {
        let own = &self.values[value];
        own.tainted || own.may_hold() && self.untrusted_within(vec![value]).next().is_some()
    }

    /// A value as data. An object is then its entries, one after the other.
    pub(super) fn data(&mut self, value: Id) -> Id {
        self.flattened(value, SHOWN_LEVELS, &mut FxHashMap::default())
    }

    /// `done` holds the answers so far, since objects share their parts.
    fn flattened(&mut self, value: Id, levels: usize, done: &mut Flat) -> Id {
        if !self.values[value].may_hold() {
            return value;
        }
        done.get(&(value, levels)).copied().unwrap_or_else(|| {
            let data = self.flatten(value, levels, done);
            *done.entry((value, levels)).or_insert(data)
        })
    }

    fn flatten(&mut self, value: Id, levels: usize, done: &mut Flat) -> Id {
        let is_made = matches!(self.values[value].shape, Shape::Object);
        let mut shown = self.stored(value);
        if shown.is_empty() && !is_made || self.spend(VISITING).is_none() {
            return value;
        }
        let limit = if levels == 0 { 0 } else { SHOWN_ENTRIES };
        let others = shown.split_off(shown.len().min(limit));
        let mut parts = Vec::from_iter(
            shown
                .into_iter()
                .map(|it| self.flattened(it, levels - 1, done)),
        );
        parts.extend(self.untrusted_within(others));
        if !is_made {
            if !parts.iter().any(|part| self.values[*part].tainted) {
                return value;
            }
            parts.insert(0, value);
        }
        let shape = match parts.is_empty() {
            true => Shape::Unknown,
            false => Shape::Concat(parts),
        };
        self.values.add(shape, self.values[value].span)
    }
}
