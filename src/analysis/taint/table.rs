//! A hash table that can go back to an earlier state, so that entries share what their file loads.

use std::borrow::Borrow;
use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct Table<K, V> {
    kept: FxHashMap<K, V>,
    recent: FxHashMap<K, V>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        let (kept, recent) = Default::default();
        Table { kept, recent }
    }
}

impl<K: Hash + Eq, V> Table<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.recent.get(key).or_else(|| self.kept.get(key))
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.recent.insert(key, value);
    }

    /// Keeps for good those recent entries that are wanted, and forgets the others.
    pub fn keep(&mut self, is_wanted: impl Fn(&V) -> bool) {
        let recent = std::mem::take(&mut self.recent).into_iter();
        self.kept.extend(recent.filter(|(_, it)| is_wanted(it)));
    }

    /// Forgets the recent entries.
    pub fn rewind(&mut self) {
        self.recent = FxHashMap::default();
    }
}
