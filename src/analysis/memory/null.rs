//! Null pointers that are dereferenced.

use super::Checker;
use super::evidence::Evidence;
use super::witness::Report;
use crate::analysis::linear::{Atom, Linear, Sym};
use crate::analysis::prove::Path;
use crate::analysis::trace::{Access, Hazard, HazardKind, NodeId, NodeKind, Root, SymbolKind};
use crate::ir::Span;
use crate::rules::{Meaning, confidence};

/// So many bytes before a test are searched for the name of a macro.
const MACRO_NAME: u32 = 24;

impl Checker<'_> {
    pub(super) fn null_dereference(&mut self, hazard: &Hazard, pointer: &Linear, access: &Access) {
        let base = self.trace().base(pointer);
        let is_null_page = pointer
            .as_constant()
            .is_some_and(|address| (0..4096).contains(&address));
        let roots = self.prover.trace.roots(pointer);
        let tests = base
            .map(|base| self.null_tests(base, hazard))
            .unwrap_or_default();
        // A null buffer may be given with a size of 0.
        let is_optional = access.at_most && access.write && !access.bytes.terms.is_empty();
        let doubt = base
            .filter(|_| !is_optional)
            .and_then(|base| self.doubt_elsewhere(base, hazard));
        let is_suspect = |root: &Root| root.symbol.is_none_or(|it| self.trace()[it].maybe_null);
        let own = base
            .filter(|it| self.trace()[*it].maybe_null)
            .map(|it| Root {
                symbol: Some(it),
                choices: Vec::new(),
                from: None,
            });
        let mut suspects: Vec<Root> = own.map_or_else(
            || {
                roots
                    .iter()
                    .filter(|root| is_suspect(root))
                    .cloned()
                    .collect()
            },
            |own| vec![own],
        );
        suspects.retain(|root| {
            let trace = self.trace();
            let stored = || root.from.map(|from| trace.nodes[from].span);
            let cause = root.symbol.map(|it| trace[it].span).or_else(stored);
            cause.is_none_or(|cause| self.may_blame(hazard, cause))
        });
        if base.is_none() && !is_null_page
            || suspects.is_empty() && tests.is_empty() && doubt.is_none()
            || base.is_some_and(|it| self.was_dereferenced(it, hazard))
        {
            return;
        }
        let value = base.map(Linear::from).unwrap_or_default();
        let facts = [
            Atom::zero(value.clone()),
            Atom::not_negative(&access.bytes + -1),
        ];
        let name = self.spell_pointer(pointer);
        let message = match &access.call {
            Some(call) => format!("{name} can be null when `{call}` uses it"),
            None => format!("{name} can be null in {}", self.quote(hazard.span)),
        };
        for test in tests {
            let choices = self.trace().choices_through(test, hazard.at);
            if let Some(path) = self.prover.possible(hazard.at, &facts, &choices) {
                let evidence = match choices.is_empty() {
                    true => Evidence::firm(confidence::PLAIN_FAULT),
                    false => self.on_some_paths(hazard, &choices, &path),
                };
                let causes = vec![self.cause(
                    test,
                    format!("{name} is found to be null, and the code goes on"),
                )];
                return self.report(
                    hazard,
                    Report {
                        rule: "null-dereference",
                        message,
                        evidence,
                        path: &path,
                        value: &value,
                        causes,
                    },
                );
            }
        }
        if let Some(test) = doubt.filter(|_| suspects.is_empty())
            && let Some(path) = self.prover.possible(hazard.at, &facts, &[])
        {
            let evidence = Evidence {
                needs_caller: true,
                ..Evidence::firm(confidence::NULL_EXPECTED)
            };
            let causes = vec![self.cause(
                test,
                format!("the function expects here that {name} can be null"),
            )];
            return self.report(
                hazard,
                Report {
                    rule: "null-dereference",
                    message,
                    evidence,
                    path: &path,
                    value: &value,
                    causes,
                },
            );
        }
        for root in suspects {
            let Some(path) = self.prover.possible(hazard.at, &facts, &root.choices) else {
                continue;
            };
            let (rule, evidence, cause) = match root.symbol.map(|it| (it, &self.trace()[it].kind)) {
                Some((block, SymbolKind::Object(_))) => (
                    "unchecked-allocation",
                    self.failing_allocation(block),
                    Some(self.origin(block, "this allocation can fail".into())),
                ),
                Some((result, kind)) => {
                    let is_search =
                        matches!(kind, SymbolKind::Result(Some(_))) || self.trace()[result].tainted;
                    let evidence = if is_search {
                        Evidence::firm(confidence::NULL_FROM_INPUT)
                    } else {
                        Evidence::latent(confidence::PERHAPS_RULED_OUT)
                    };
                    (
                        "null-dereference",
                        evidence,
                        Some(self.origin(result, "this can give null".into())),
                    )
                }
                None => (
                    "null-dereference",
                    self.null_constant(hazard, &root, &path),
                    root.from
                        .map(|from| self.cause(from, "null comes from here".into())),
                ),
            };
            return self.report(
                hazard,
                Report {
                    rule,
                    message,
                    evidence,
                    path: &path,
                    value: &value,
                    causes: cause.into_iter().collect(),
                },
            );
        }
    }

    /// An allocation fails when memory runs out, or when input asks for too much.
    fn failing_allocation(&self, block: Sym) -> Evidence {
        let trace = self.trace();
        let size = trace[block]
            .object()
            .and_then(|object| object.size.as_ref());
        let is_input = |it: &(Sym, i64)| {
            trace[it.0].tainted
                && matches!(
                    trace[it.0].kind,
                    SymbolKind::Result(_) | SymbolKind::Cell | SymbolKind::Computed { .. }
                )
        };
        let asked = size.map(|size| Linear {
            terms: size.terms.iter().copied().filter(is_input).collect(),
            constant: 0,
        });
        match asked.is_some_and(|size| trace.range(&size).1 >= 1 << 30) {
            true => Evidence::firm(confidence::NULL_FROM_INPUT),
            false => Evidence {
                needs_caller: false,
                ..Evidence::latent(confidence::OUT_OF_MEMORY)
            },
        }
    }

    fn null_constant(&self, hazard: &Hazard, root: &Root, path: &Path) -> Evidence {
        let Some(node) = root.from.map(|from| &self.trace().nodes[from]) else {
            // A callee may need an argument only in cases that this caller does not have.
            return match self.is_callees_choice(hazard, 1) {
                true => Evidence::latent(confidence::PERHAPS_RULED_OUT),
                false => Evidence::firm(confidence::PLAIN_FAULT),
            };
        };
        match node.kind {
            // A callee's null may be for a case that the caller has ruled out in another way.
            _ if node.frame > hazard.frame => Evidence::latent(confidence::PERHAPS_RULED_OUT),
            NodeKind::Fill(_) => Evidence::latent(confidence::LIKELY_RULED_OUT),
            _ => self.on_some_paths(hazard, &root.choices, path),
        }
    }

    /// The tests by which the hazard's own function finds a pointer to be null on the way there.
    fn null_tests(&self, pointer: Sym, hazard: &Hazard) -> Vec<NodeId> {
        let trace = self.trace();
        let is_own = |id: &NodeId| {
            let node = &trace.nodes[*id];
            [0, hazard.frame].contains(&node.frame) && self.may_blame(hazard, node.span)
                // An assertion says that it is not null, whether or not its handler returns.
                && !self.lexicon.says(&self.word_before(node.span), Meaning::Asserts)
        };
        let tests = trace
            .zero_tests
            .get(&pointer)
            .into_iter()
            .flatten()
            .copied();
        tests
            .filter(|id| *id <= hazard.at && is_own(id) && trace.reaches(*id, hazard.at))
            .take(4)
            .collect()
    }

    /// The name of the macro that some code is the use or the first argument of.
    fn word_before(&self, span: Span) -> String {
        let before = Span {
            start: span.start.saturating_sub(MACRO_NAME),
            end: span.start,
            ..span
        };
        let (before, own) = (self.program.quote(before), self.program.quote(span));
        let head = before
            .strip_suffix('(')
            .or(own.split('(').next())
            .unwrap_or_default();
        head.split_whitespace()
            .last()
            .unwrap_or_default()
            .to_owned()
    }

    /// A test for null that comes after the hazard, or on another branch.
    fn doubt_elsewhere(&self, pointer: Sym, hazard: &Hazard) -> Option<NodeId> {
        let trace = self.trace();
        let is_given = matches!(trace[pointer].kind, SymbolKind::Param(_) | SymbolKind::Cell)
            && hazard.frame == 0;
        let mut tests = trace
            .zero_tests
            .get(&pointer)
            .filter(|_| is_given)?
            .iter()
            .copied();
        tests.find(|id| {
            let is_assertion = || {
                self.lexicon
                    .says(&self.word_before(trace.nodes[*id].span), Meaning::Asserts)
            };
            trace.nodes[*id].frame == 0
                && !trace.reaches(*id, hazard.at)
                && (*id > hazard.at || matches!(trace[pointer].kind, SymbolKind::Param(_)))
                && !is_assertion()
        })
    }

    /// Only the first dereference on a path can meet null.
    fn was_dereferenced(&self, pointer: Sym, hazard: &Hazard) -> bool {
        let earlier = self
            .hazards
            .iter()
            .take_while(|other| !std::ptr::eq(*other, hazard) && self.trace().budget.spend(1));
        let uses = |other: &&Hazard| matches!(&other.kind, HazardKind::Access(access) if access.address.mentions(pointer) && access.bytes.terms.is_empty());
        earlier
            .filter(uses)
            .any(|other| self.trace().dominates(other.at, hazard.at))
    }
}
