//! Strings that have no terminator, and copies whose ends overlap.

use super::Checker;
use super::bounds::Target;
use super::evidence::Evidence;
use super::extent::Basis;
use super::witness::Report;
use crate::analysis::linear::{Atom, Linear, Sym};
use crate::analysis::prove::Path;
use crate::analysis::trace::{
    Access, Choices, Fill, Hazard, NodeId, NodeKind, Slot, Storage, SymbolKind,
};
use crate::ir::{Name, Type};
use crate::rules::{Contents, confidence};

/// How many ways back from a read are searched for its last write.
const MAX_WAYS: usize = 8;

impl Checker<'_> {
    /// `access` covers the most that the call may read if `is_limited`, else its first byte.
    pub(super) fn string_read(&mut self, hazard: &Hazard, access: &Access, is_limited: bool) {
        let Some(root) = self.prover.trace.only_root(&access.address) else {
            return;
        };
        if !is_limited && !self.concerns(hazard, &access.address) {
            return;
        }
        if self.trace()[root].object().is_some() {
            let is_raw = |write: NodeId| matches!(&self.trace().nodes[write].kind, NodeKind::Fill(fill) if matches!(fill.contents, Contents::Copy | Contents::Input));
            let is_counted = self.trace()[root]
                .object()
                .is_some_and(|it| matches!(it.storage, Storage::Heap | Storage::Stack(_)));
            if !is_limited
                || is_counted
                    && self
                        .last_writes(hazard.at, root)
                        .iter()
                        .any(|way| way.0.is_some_and(is_raw))
            {
                self.bounds(hazard, access);
            }
            let target = Target {
                hazard,
                access,
                root,
                choices: &[],
                offset: &access.address - &root.into(),
            };
            return self.terminated(&target, is_limited);
        }
        let extents = self.extents(root, hazard.at);
        // What a callee has made may well have a terminator beyond its length.
        let is_returned = !is_limited
            && self.trace()[root].field().is_some_and(|(_, owner)| {
                owner.symbols().any(|it| {
                    matches!(
                        self.trace()[it].kind,
                        SymbolKind::Object(_) | SymbolKind::Result(_) | SymbolKind::Merge(..)
                    ) && self.trace()[it].is_pointer()
                })
            });
        let counted = extents
            .iter()
            .find(|extent| matches!(extent.basis, Basis::Paired | Basis::Believed));
        let Some(extent) = counted.filter(|_| {
            !is_returned
                && self.trace()[root].points_at_bytes()
                && self
                    .last_writes(hazard.at, root)
                    .iter()
                    .all(|way| way.0.is_none())
        }) else {
            return;
        };
        let is_text = self.trace()[root].target == Some(Type::CHAR);
        if is_limited {
            self.bounds(hazard, access);
            // Text with a length often has a terminator too, at which the call would stop.
            self.faults
                .iter_mut()
                .filter(|_| is_text)
                .for_each(|fault| fault.confidence -= confidence::COUNTED_TEXT);
        } else if !self.has_tested_terminator(hazard.at, root)
            // A length of 0 or less often stands for "up to the terminator".
            && !self.prover.proves(hazard.at, &Atom::not_negative(-&extent.bytes))
        {
            let evidence = if is_text {
                Evidence::latent(confidence::LIKELY_RULED_OUT)
            } else {
                Evidence::firm(confidence::UNBOUNDED)
            };
            let message = format!(
                "`{}` reads {} up to a terminator, but only its length ends it",
                access.call.as_deref().unwrap_or_default(),
                self.spell(root)
            );
            let causes = vec![self.describe(root, extent)];
            self.report(
                hazard,
                Report {
                    rule: "unterminated-string",
                    message,
                    evidence,
                    path: &Path::default(),
                    value: &root.into(),
                    causes,
                },
            );
        }
    }

    /// Whether the function has found a zero in a buffer on the way to a node.
    fn has_tested_terminator(&self, at: NodeId, buffer: Sym) -> bool {
        let trace = self.trace();
        let is_element = |it: &Sym| matches!(trace[*it].reading.as_ref().map(|it| &it.slot), Some(Slot::Cell { address, size: 1, .. }) if address.mentions(buffer));
        trace.zero_tests.iter().any(|(symbol, tests)| {
            is_element(symbol) && tests.iter().any(|test| trace.dominates(*test, at))
        })
    }

    /// For some of the paths to a node: the last node that may write to an object, and the path.
    fn last_writes(&self, at: NodeId, object: Sym) -> Vec<(Option<NodeId>, Choices)> {
        let trace = self.trace();
        let (mut pending, mut found) = (vec![(at, Choices::new())], Vec::new());
        for _ in 0..4 * MAX_WAYS {
            let Some((from, choices)) = pending.pop().filter(|_| found.len() < MAX_WAYS) else {
                break;
            };
            let write = trace
                .walk(from, &[])
                .find(|id| trace.may_write(*id, object));
            match write.and_then(|id| Some((id, trace.nodes[id].join()?))) {
                Some((id, join)) => {
                    let branches = join.branches.iter().enumerate();
                    pending.extend(
                        branches
                            .map(|(branch, end)| (*end, [&choices[..], &[(id, branch)]].concat())),
                    );
                }
                None => found.push((write, choices)),
            }
        }
        found
    }

    fn terminated(&mut self, target: &Target, is_limited: bool) {
        let (hazard, root) = (target.hazard, target.root);
        let Some(object) = self.trace()[root]
            .object()
            .cloned()
            .filter(|_| self.element_size(root) == 1)
        else {
            return;
        };
        let call = target.access.call.clone().unwrap_or_default();
        for (write, choices) in self.last_writes(hazard.at, root) {
            let fill = match write.map(|id| &self.trace().nodes[id].kind) {
                Some(NodeKind::Fill(fill)) => Some(Fill::clone(fill)),
                Some(NodeKind::Loop(_)) if !is_limited => {
                    self.filled_by_loop(target, write.unwrap_or_default());
                    continue;
                }
                Some(_) => continue,
                None => None,
            };
            match (
                fill.as_ref().map_or(object.initially, |fill| fill.contents),
                write.zip(fill),
            ) {
                (Contents::Undefined, _) if !self.trace()[root].escaped => {
                    let some = [Atom::not_negative(&target.access.bytes + -1)];
                    let Some(path) = self.prover.possible(hazard.at, &some, &choices) else {
                        continue;
                    };
                    let evidence = Evidence::firm(match choices.is_empty() {
                        true => confidence::UNDEFINED,
                        false => confidence::ON_SOME_PATHS,
                    });
                    let causes = vec![
                        self.origin(root, format!("{} starts without a value", self.spell(root))),
                    ];
                    let message = format!(
                        "`{call}` can read {} before anything is written to it",
                        self.spell(root)
                    );
                    return self.report(
                        hazard,
                        Report {
                            rule: "uninitialised-use",
                            message,
                            evidence,
                            path: &path,
                            value: &root.into(),
                            causes,
                        },
                    );
                }
                (Contents::Padded | Contents::Copy | Contents::Input, Some((id, fill)))
                    if !is_limited =>
                {
                    let Some(facts) = self.lacks_terminator(id, &fill, root) else {
                        continue;
                    };
                    let Some(path) = self.prover.possible(hazard.at, &facts, &choices) else {
                        continue;
                    };
                    return self.report_unterminated(
                        target,
                        self.cause(id, "this can leave no terminator".into()),
                        &path,
                    );
                }
                _ => {}
            }
        }
    }

    /// A buffer that relies on having been zeroed loses its terminator if a loop can reach its last byte.
    fn filled_by_loop(&mut self, target: &Target, head: NodeId) -> Option<()> {
        let (trace, root) = (self.trace(), target.root);
        let last = &(trace[root].object()?.size.as_ref()? + &root.into()) + -1;
        let is_zero = |id: &NodeId| match &trace.nodes[*id].kind {
            NodeKind::Fill(fill) => fill.contents == Contents::Zero,
            NodeKind::Store(_, value) => value.as_constant() == Some(0),
            _ => false,
        };
        trace
            .walk(trace.nodes[head].up, &[])
            .find(|id| trace.may_write(*id, root))
            .filter(is_zero)?;
        let end = trace.loop_at(head)?.backs.iter().copied().max()?;
        let stores =
            (head..=end)
                .filter(|id| !is_zero(id))
                .filter_map(|id| match &trace.nodes[id].kind {
                    NodeKind::Store(Slot::Cell { address, .. }, _)
                        if trace.base(address) == Some(root) =>
                    {
                        Some((id, address - &last))
                    }
                    _ => None,
                });
        let (store, _) = stores
            .collect::<Vec<_>>()
            .into_iter()
            .find(|(id, beyond)| {
                self.prover.proves(*id, &Atom::not_negative(-beyond))
                    && self
                        .prover
                        .possible(*id, &[Atom::zero(beyond.clone())], &[])
                        .is_some()
            })?;
        self.report_unterminated(
            target,
            self.cause(store, "this can overwrite the last terminator".into()),
            &Path::default(),
        );
        None
    }

    fn report_unterminated(
        &mut self,
        target: &Target,
        cause: (NodeId, crate::analysis::Note),
        path: &Path,
    ) {
        let call = target.access.call.as_deref().unwrap_or_default();
        let message = format!(
            "`{call}` can read past the end of {}, which has no terminator",
            self.spell(target.root)
        );
        let report = Report {
            rule: "unterminated-string",
            message,
            evidence: Evidence::firm(confidence::UNTERMINATED),
            path,
            value: &target.root.into(),
            causes: vec![cause],
        };
        self.report(target.hazard, report);
    }

    /// What must hold for a write to leave a buffer without a terminator. `None` if it does not.
    fn lacks_terminator(&mut self, id: NodeId, fill: &Fill, root: Sym) -> Option<Vec<Atom>> {
        let (bytes, before) = (fill.bytes.as_ref()?, self.trace().nodes[id].up);
        let end = &fill.address + bytes;
        let mut facts = Vec::new();
        if let Some(from) = &fill.from {
            let source = self.prover.trace.only_root(from)?;
            let reading = crate::analysis::trace::Reading::new(
                Slot::StrLen(from.clone()),
                Type::SIZE,
                self.trace().nodes[id].span,
            );
            let length = self.prover.trace.read(&reading, before).sum;
            let is_raw = self.trace()[source].object().is_none()
                && self.trace()[source]
                    .target
                    .as_ref()
                    .is_some_and(|it| it.is_byte() && *it != Type::CHAR);
            // A plain copy of text, by a length that was not taken here, may well include its terminator.
            let is_measured = length.symbols().all(|it| bytes.mentions(it));
            (fill.contents == Contents::Padded || is_raw || is_measured).then_some(())?;
            facts.push(Atom::at_most(bytes, &length));
        }
        let object = self.trace()[root].object()?.clone();
        let whole = object.size.as_ref().map(|size| size + &root.into());
        let [(earlier, _)] = self.last_writes(before, root)[..] else {
            return None;
        };
        // The address after the last byte that is known to be zero.
        let zeroed = match earlier.map(|id| &self.trace().nodes[id].kind) {
            Some(NodeKind::Store(Slot::Cell { address, .. }, _)) => Some(address + 1),
            Some(NodeKind::Fill(it)) if it.contents == Contents::Undefined => None,
            Some(NodeKind::Fill(it)) if it.contents == Contents::Zero => {
                Some(&it.address + it.bytes.as_ref()?)
            }
            None if object.initially == Contents::Undefined => None,
            _ => Some(whole?),
        };
        facts.extend(zeroed.map(|zeroed| Atom::at_most(&zeroed, &end)));
        Some(facts)
    }

    pub(super) fn overlap(
        &mut self,
        hazard: &Hazard,
        to: &Linear,
        from: &Linear,
        bytes: &Linear,
        call: &Name,
    ) {
        let target = self.prover.trace.only_root(to);
        for root in self
            .prover
            .trace
            .roots(from)
            .iter()
            .filter(|root| root.symbol.is_some() && root.symbol == target)
        {
            let distance = to - from;
            let facts = [
                Atom::not_negative(&(bytes - &distance) + -1),
                Atom::not_negative(&(bytes + &distance) + -1),
            ];
            let Some(path) = self.prover.possible(hazard.at, &facts, &root.choices) else {
                continue;
            };
            let parts = self.parts_on(&(&distance + bytes), &path);
            let deciders = self.deciders(&parts, to);
            let is_array = root.symbol.is_some_and(|it| matches!(&self.trace()[it].kind, SymbolKind::Object(it) if !matches!(it.storage, Storage::Heap)));
            let evidence = match () {
                _ if facts
                    .iter()
                    .all(|fact| self.trace().decide(fact) == Some(true)) =>
                {
                    Evidence::firm(confidence::PLAIN_FAULT)
                }
                _ if deciders.unsure || deciders.looping || !is_array && bytes.terms.is_empty() => {
                    continue;
                }
                _ => Evidence::firm(confidence::ON_SOME_PATHS),
            };
            let message = format!(
                "the source and the target of `{call}` can overlap within {}",
                self.spell_pointer(to)
            );
            return self.report(
                hazard,
                Report {
                    rule: "overlapping-copy",
                    message,
                    evidence,
                    path: &path,
                    value: &distance,
                    causes: Vec::new(),
                },
            );
        }
    }
}
