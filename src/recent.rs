//! A cache of the few values that were used last.

use std::rc::Rc;

pub(crate) struct Recent<T> {
    /// The latest last.
    entries: Vec<(u64, Rc<T>)>,
    capacity: usize,
    /// How many values have been made. It tells a remade value from its forerunner.
    pub made: usize,
}

impl<T> Recent<T> {
    pub fn new(capacity: usize) -> Self {
        Recent {
            entries: Vec::new(),
            capacity,
            made: 0,
        }
    }

    pub fn get_or_make(&mut self, key: u64, make: impl FnOnce() -> T) -> Rc<T> {
        let value = match self.entries.iter().position(|(known, _)| *known == key) {
            Some(position) => self.entries.remove(position).1,
            None => {
                if self.entries.len() == self.capacity {
                    self.entries.remove(0);
                }
                self.made += 1;
                Rc::new(make())
            }
        };
        self.entries.push((key, value.clone()));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_unused_for_longest_goes_first() {
        let mut recent = Recent::new(2);
        let values = [(1, 'a'), (2, 'b'), (1, 'c'), (3, 'd'), (1, 'e'), (2, 'f')]
            .map(|(key, value)| *recent.get_or_make(key, || value));
        assert_eq!(values, ['a', 'b', 'a', 'd', 'a', 'f']);
    }
}
