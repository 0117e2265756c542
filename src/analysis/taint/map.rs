//! A map whose copies share all that they have not changed. A copy costs nothing, and two copies
//! are compared in the time that their differences take.
//!
//! It is a binary trie without single children, so no recursion here is deeper than a key is long.

use std::cell::Cell;
use std::rc::Rc;

thread_local! {
    /// The nodes that this thread has made or compared, and those that are alive.
    static TALLY: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// About how many bytes a node takes.
const NODE_BYTES: usize = 80;

/// The steps that maps have taken since the last call, and the bytes that they hold now.
pub fn tally() -> (usize, usize) {
    let (steps, nodes) = TALLY.with(|it| it.replace((0, it.get().1)));
    (2 * steps, nodes * NODE_BYTES)
}

/// Counts its node.
#[derive(Debug)]
struct Counted;

fn count(steps: usize, nodes: isize) {
    TALLY.with(|it| it.update(|all| (all.0 + steps, all.1.wrapping_add_signed(nodes))));
}

impl Counted {
    fn new() -> Self {
        count(1, 1);
        Counted
    }
}

impl Clone for Counted {
    fn clone(&self) -> Self {
        Self::new()
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        count(1, -1);
    }
}

/// The number of a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl Key for Id {
    fn bits(self) -> u64 {
        self.0.into()
    }
}

pub trait Key: Copy {
    fn bits(self) -> u64;
}

#[derive(Clone, Debug)]
enum Content<K, V> {
    Leaf(K, V),
    Fork([Rc<Node<K, V>>; 2]),
}

/// It holds the keys that equal `prefix` outside the low bits of `free`.
#[derive(Clone, Debug)]
struct Node<K, V> {
    prefix: u64,
    free: u64,
    content: Content<K, V>,
    _counted: Counted,
}

/// Which half of a range with these free bits holds a key.
fn side(free: u64, bits: u64) -> usize {
    usize::from(bits & (free ^ free >> 1) != 0)
}

impl<K: Key, V: Clone + PartialEq> Node<K, V> {
    fn new(bits: u64, free: u64, content: Content<K, V>) -> Rc<Self> {
        Rc::new(Node {
            prefix: bits & !free,
            free,
            content,
            _counted: Counted::new(),
        })
    }

    fn leaf(key: K, value: V) -> Rc<Self> {
        Self::new(key.bits(), 0, Content::Leaf(key, value))
    }

    /// The outermost node that is no wider than a range, on the way to that range.
    fn towards(mut self: &Rc<Self>, prefix: u64, free: u64) -> &Rc<Self> {
        while let Content::Fork(sides) = &self.content
            && self.free > free
        {
            self = &sides[side(self.free, prefix)];
        }
        self
    }

    fn value(&self, bits: u64) -> Option<&V> {
        match &self.content {
            Content::Leaf(_, value) if self.prefix == bits => Some(value),
            _ => None,
        }
    }

    fn insert(self: &mut Rc<Self>, key: K, value: V) {
        let bits = key.bits();
        if bits & !self.free != self.prefix {
            let free = u64::MAX >> (bits ^ self.prefix).leading_zeros();
            let mut sides = [self.clone(), Self::leaf(key, value)];
            sides.swap(1, side(free, bits));
            *self = Self::new(bits, free, Content::Fork(sides));
            return;
        }
        let node = Rc::make_mut(self);
        match &mut node.content {
            Content::Leaf(_, old) => *old = value,
            Content::Fork(sides) => sides[side(node.free, bits)].insert(key, value),
        }
    }

    fn without(self: &Rc<Self>, bits: u64, free: u64) -> Option<Rc<Self>> {
        if (self.prefix ^ bits) & !(self.free | free) != 0 {
            return Some(self.clone());
        }
        let (Content::Fork(sides), true) = (&self.content, self.free > free) else {
            return None;
        };
        let at = side(self.free, bits);
        Some(match sides[at].without(bits, free) {
            None => sides[1 - at].clone(),
            Some(same) if Rc::ptr_eq(&same, &sides[at]) => self.clone(),
            Some(rest) => {
                let mut sides = sides.clone();
                sides[at] = rest;
                Self::new(self.prefix, self.free, Content::Fork(sides))
            }
        })
    }

    fn unshared(self: &Rc<Self>, other: Option<&Rc<Self>>, found: &mut Vec<(K, V)>) {
        count(1, 0);
        let other = other.map(|other| other.towards(self.prefix, self.free));
        match &self.content {
            _ if other.is_some_and(|other| Rc::ptr_eq(other, self)) => {}
            Content::Leaf(_, value)
                if other.and_then(|it| it.value(self.prefix)) == Some(value) => {}
            Content::Leaf(key, value) => found.push((*key, value.clone())),
            Content::Fork(sides) => sides.iter().for_each(|side| side.unshared(other, found)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Map<K, V>(Option<Rc<Node<K, V>>>);

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Map(None)
    }
}

/// Maps are equal if one is an unchanged copy of the other.
impl<K, V> PartialEq for Map<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }
}

impl<K: Key, V: Clone + PartialEq> Map<K, V> {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The bits of the least key.
    pub fn least(&self) -> Option<u64> {
        Some(self.0.as_ref()?.towards(0, 0).prefix)
    }

    pub fn get(&self, key: K) -> Option<&V> {
        self.0.as_ref()?.towards(key.bits(), 0).value(key.bits())
    }

    /// Tells whether that changed anything.
    pub fn insert(&mut self, key: K, value: V) -> bool {
        let is_change = self.get(key) != Some(&value);
        match &mut self.0 {
            Some(_) if !is_change => {}
            Some(root) => root.insert(key, value),
            None => self.0 = Some(Node::leaf(key, value)),
        }
        is_change
    }

    /// Removes the keys that equal `key` outside the low bits of `free`.
    pub fn remove(&mut self, key: K, free: u64) {
        self.0 = (self.0.as_ref()).and_then(|root| root.without(key.bits(), free));
    }

    /// In the order of their keys.
    pub fn entries(&self) -> Vec<(K, V)> {
        self.changes(&Map(None))
    }

    /// The entries that `other` lacks, or has with another value.
    pub fn changes(&self, other: &Self) -> Vec<(K, V)> {
        let mut found = Vec::new();
        if let Some(root) = &self.0 {
            root.unshared(other.0.as_ref(), &mut found);
        }
        found
    }
}

impl<K: Key, V: Clone + PartialEq> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<T: IntoIterator<Item = (K, V)>>(entries: T) -> Self {
        let mut map = Map(None);
        for (key, value) in entries {
            map.insert(key, value);
        }
        map
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    impl Key for u64 {
        fn bits(self) -> u64 {
            self
        }
    }

    #[test]
    fn its_copies_behave_as_those_of_an_ordered_map() {
        let mut dice = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut versions = vec![(Map::default(), BTreeMap::new())];
        for _ in 0..1000 {
            let recent = dice.random_range(versions.len().saturating_sub(5)..versions.len());
            let (mut map, mut model) = versions[recent].clone();
            let key = dice.random_range(0..4u64) << 62 | dice.random_range(0..40u64);
            if dice.random_bool(0.8) {
                let value = dice.random_range(0..3);
                let is_change = model.insert(key, value) != Some(value);
                assert_eq!(map.insert(key, value), is_change);
            } else {
                let free = (1 << dice.random_range(0..4)) - 1;
                map.remove(key, free);
                model.retain(|known, _| known & !free != key & !free);
            }
            let (other, other_model) = &versions[dice.random_range(0..versions.len())];
            let mut changes = Vec::from_iter(model.clone());
            assert_eq!(map.entries(), changes);
            assert_eq!(map.least(), model.keys().next().copied());
            changes.retain(|(key, value)| other_model.get(key) != Some(value));
            assert_eq!(map.changes(other), changes);
            versions.push((map, model));
        }
    }

    #[test]
    fn a_change_of_a_copy_costs_one_path() {
        let whole = Map::from_iter((0..1 << 12).map(|key: u64| (key, 0)));
        let (_, held) = tally();
        let mut copy = whole.clone();
        copy.insert(7, 1);
        assert_eq!(copy.changes(&whole), [(7, 1)]);
        let (steps, bytes) = tally();
        assert!(steps < 100 && bytes - held == 13 * NODE_BYTES);
    }
}
