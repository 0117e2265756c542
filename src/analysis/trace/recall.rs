//! The values that slots were found to have. A large switch in a loop gives millions, so each is small.

use rustc_hash::FxHashMap;

use super::{NodeId, Slot, Value};
use crate::analysis::linear::Sym;

#[derive(Clone, Default)]
pub struct Recall {
    numbers: FxHashMap<Slot, u32>,
    /// By the number of the slot, and the node.
    values: FxHashMap<(u32, u32), Known>,
}

#[derive(Clone)]
enum Known {
    Symbol(Sym, Option<u32>),
    Other(Box<Value>),
}

impl Recall {
    pub fn number_of(&mut self, slot: &Slot) -> u32 {
        self.numbers.get(slot).copied().unwrap_or_else(|| {
            let number = self.numbers.len() as u32;
            self.numbers.insert(slot.clone(), number);
            number
        })
    }

    pub fn get(&self, slot: u32, at: NodeId) -> Option<Value> {
        Some(match self.values.get(&(slot, at as u32))? {
            Known::Symbol(symbol, from) => Value {
                sum: (*symbol).into(),
                from: from.map(|it| it as NodeId),
            },
            Known::Other(value) => Value::clone(value),
        })
    }

    pub fn find(&self, slot: &Slot, at: NodeId) -> Option<Value> {
        self.get(*self.numbers.get(slot)?, at)
    }

    pub fn insert(&mut self, slot: u32, at: NodeId, value: &Value) {
        let known = match value.sum.as_symbol() {
            Some(symbol) => Known::Symbol(symbol, value.from.map(|it| it as u32)),
            None => Known::Other(Box::new(value.clone())),
        };
        self.values.insert((slot, at as u32), known);
    }
}
