//! Values that are used before they are set.

use super::Checker;
use super::evidence::Evidence;
use super::witness::Report;
use crate::analysis::linear::{Linear, Sym};
use crate::analysis::trace::{Choices, Hazard, Slot, SymbolKind};
use crate::rules::confidence;

const MAX_WAYS: usize = 6;

impl Checker<'_> {
    /// The undefined symbols that a symbol can be, each with the choices that lead to it.
    fn undefined_ways(&self, symbol: Sym, choices: &mut Choices, ways: &mut Vec<(Sym, Choices)>) {
        let Some(_level) = self.trace().budget.descend() else {
            return;
        };
        match &self.trace()[symbol].kind {
            SymbolKind::Undefined => ways.push((symbol, choices.clone())),
            SymbolKind::Merge(join, values) => {
                for (branch, value) in values.iter().enumerate() {
                    if let Some(inner) = value
                        .sum
                        .as_symbol()
                        .filter(|it| self.trace()[*it].maybe_undefined && ways.len() < MAX_WAYS)
                    {
                        choices.push((*join, branch));
                        self.undefined_ways(inner, choices, ways);
                        choices.pop();
                    }
                }
            }
            _ => {}
        }
    }

    pub(super) fn undefined_use(&mut self, hazard: &Hazard, value: &Linear) {
        let mut ways = Vec::new();
        value
            .as_symbol()
            .inspect(|symbol| self.undefined_ways(*symbol, &mut Vec::new(), &mut ways));
        for (symbol, choices) in ways {
            let object = match self.trace()[symbol].reading.as_ref().map(|it| &it.slot) {
                Some(Slot::Cell { address, .. }) => self.trace().base(address),
                _ => None,
            };
            if object.is_some_and(|it| self.trace()[it].escaped) {
                continue;
            }
            let Some(path) = self.prover.possible(hazard.at, &[], &choices) else {
                continue;
            };
            // A value that no `case` matches, or a state that never occurs, is the usual way past all assignments.
            let skips_cases = choices.iter().any(|(join, _)| {
                self.trace().nodes[*join]
                    .join()
                    .is_some_and(|it| it.branches.len() > 3)
            });
            let evidence = match () {
                _ if choices.is_empty() => Evidence::firm(confidence::UNDEFINED),
                _ if skips_cases || choices.len() > 2 => {
                    Evidence::latent(confidence::PERHAPS_RULED_OUT)
                }
                _ => self.on_some_paths(hazard, &choices, &path),
            };
            let made = object.unwrap_or(symbol);
            let causes =
                vec![self.origin(made, format!("{} starts without a value", self.spell(made)))];
            let message = format!("{} can be used before it is set", self.quote(hazard.span));
            return self.report(
                hazard,
                Report {
                    rule: "uninitialised-use",
                    message,
                    evidence,
                    path: &path,
                    value,
                    causes,
                },
            );
        }
    }
}
