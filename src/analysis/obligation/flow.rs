//! Which values go into an event.

use super::behaviour::Behaviour;
use super::event::Pattern;
use super::names::callee_name;
use super::term::key;
use crate::analysis::linear::{Linear, Sym};
use crate::analysis::trace::{Origin, SymbolKind};

const MAX_INGREDIENTS: usize = 200;

impl Behaviour {
    /// The symbols of its operands and all that they are made of, the nearest first. The arguments
    /// of a call go into its result, unless it matches `barrier`.
    pub(super) fn ingredients(&mut self, event: usize, barrier: Option<&Pattern>) -> Vec<Sym> {
        let mut pending: Vec<Linear> = self.events[event]
            .operands
            .iter()
            .map(|(_, it)| it.clone())
            .collect();
        let mut all = Vec::new();
        while !pending.is_empty() && all.len() < MAX_INGREDIENTS {
            for symbol in std::mem::take(&mut pending)
                .iter()
                .flat_map(Linear::symbols)
            {
                if all.contains(&symbol) {
                    continue;
                }
                all.push(symbol);
                match (
                    self.trace.log.origins.get(&symbol),
                    &self.trace[symbol].kind,
                ) {
                    (Some(Origin::Call(callee, _)), _)
                        if barrier
                            .is_some_and(|it| key(&it.subject) == key(&callee_name(callee))) =>
                    {
                        continue;
                    }
                    (Some(Origin::Call(_, parts) | Origin::Collection(parts)), _)
                    | (
                        _,
                        SymbolKind::Computed {
                            operands: parts, ..
                        },
                    ) => pending.extend(parts.iter().cloned()),
                    _ => {}
                }
                pending.extend(self.trace.values_of(symbol).into_iter().map(|it| it.sum));
            }
        }
        all
    }
}
