//! Accesses outside their buffer.

use super::Checker;
use super::evidence::{Evidence, Failure};
use super::extent::{Basis, Extent};
use super::witness::Report;
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::prove::Path;
use crate::analysis::trace::{
    Access, HUGE, Hazard, NodeKind, Root, Slot, Source, Storage, SymbolKind,
};
use crate::ir::BinaryOp;
use crate::rules::{Meaning, confidence};

/// How far back tests of characters are looked for.
const RECENT_NODES: usize = 200;

/// One access to one of the objects that its pointer may point into.
pub struct Target<'t> {
    pub hazard: &'t Hazard,
    pub access: &'t Access,
    pub root: Sym,
    pub choices: &'t [(usize, usize)],
    pub offset: Linear,
}

impl Checker<'_> {
    pub(super) fn bounds(&mut self, hazard: &Hazard, access: &Access) {
        let mut address = Some(access.address.clone());
        while let Some(inner) = address.filter(|_| self.faults.iter().all(|fault| fault.latent)) {
            for root in self.buffers(&inner) {
                let Some(symbol) = root.symbol else { continue };
                self.check_target(&Target {
                    hazard,
                    access,
                    root: symbol,
                    choices: &root.choices,
                    offset: &inner - &symbol.into(),
                });
            }
            // Only an object or raw bytes can be too small for a record that is laid over them.
            let is_laid_over = |outer: &Linear| {
                self.trace().base(outer).is_some_and(|it| {
                    self.trace()[it].object().is_some() || self.trace()[it].points_at_bytes()
                })
            };
            address = self.trace().in_outer_object(&inner).filter(is_laid_over);
        }
    }

    /// A pointer that was read from a sequence is into that sequence, wherever it has moved.
    /// One that came with a length of its own is held to that.
    pub(super) fn buffers(&mut self, address: &Linear) -> Vec<Root> {
        let base = self.trace().base(address);
        match base.filter(|it| {
            let field = self.trace()[*it].field();
            self.trace().lengths.contains_key(it)
                || field.is_some_and(|(field, _)| field.in_sequence())
        }) {
            Some(storage) => vec![Root {
                symbol: Some(storage),
                choices: Vec::new(),
                from: None,
            }],
            None => self.prover.trace.roots(address).to_vec(),
        }
    }

    fn check_target(&mut self, target: &Target) {
        let (trace, access) = (self.trace(), target.access);
        let root = &trace[target.root];
        // `pointer->field` is no access to an array.
        let in_first_record = root.object().is_none()
            && root
                .target
                .as_ref()
                .is_none_or(|it| it.is_aggregate() || it.size().is_none())
            && !root.field().is_some_and(|(field, _)| field.in_sequence())
            && (&target.offset + &access.bytes)
                .as_constant()
                .is_some_and(|end| end <= self.element_size(target.root).into() || access.nominal);
        let is_untyped = root.target.as_ref().is_none_or(|it| it.size().is_none());
        let is_callees_copy = matches!(root.object().map(|it| &it.storage), Some(Storage::Stack(frame)) if *frame > target.hazard.frame);
        if in_first_record || is_callees_copy || is_untyped && self.is_stand_in(target.root) {
            return;
        }
        let mut extents = self.extents(target.root, target.hazard.at);
        extents.retain(|extent| {
            (access.nominal || !extent.nominal)
                && !(access.write && extent.basis == Basis::Terminator && access.call.is_some())
        });
        // What is used as the index is a position, whatever its name suggests.
        let is_text = self.trace()[target.root].target == Some(crate::ir::Type::CHAR);
        let count = extents.len();
        extents.retain(|extent| {
            !matches!(extent.basis, Basis::Paired | Basis::Believed)
                || extent.bytes.terms.is_empty()
                || extent.bytes.terms != target.offset.terms
                || target.offset.constant < extent.bytes.constant
                || is_text && count == 1
        });
        let is_to_blame = |it: &Extent| {
            let source = it.limit.unwrap_or(target.root);
            self.may_blame(target.hazard, self.trace()[source].span)
        };
        let (mut is_fed, earlier) = (false, self.faults.len());
        let mut is_anothers = self.is_callees(target.hazard) && !extents.iter().any(is_to_blame);
        // A callee's table is the caller's concern if the caller's input is the index.
        if is_anothers
            && matches!(&extents[..], [only] if only.basis == Basis::Exact && only.bytes.terms.is_empty())
        {
            let parts = self
                .prover
                .trace
                .ingredients(target.offset.symbols(), target.choices);
            let trace = self.trace();
            let is_input =
                |it: &Sym| trace[*it].source == Source::Input && self.in_focus(trace[*it].span);
            is_fed = parts.iter().any(is_input);
            is_anothers = !is_fed;
        }
        if (extents.is_empty() || is_anothers) && self.concerns(target.hazard, &target.offset) {
            self.unchecked_sign(target);
        }
        if is_anothers {
            return;
        }
        let is_affected = self.concerns(target.hazard, &(&target.offset + &access.bytes));
        if is_affected && !extents.is_empty() {
            self.below_start(target, &extents);
        } else if !extents
            .iter()
            .any(|extent| self.concerns(target.hazard, &extent.bytes))
            && !is_affected
        {
            return;
        }
        self.saw_unsized |= extents.is_empty();
        self.lost += usize::from(extents.is_empty() && !target.offset.terms.is_empty());
        self.past_end(target, &extents);
        for fault in self.faults[earlier..].iter_mut().filter(|_| is_fed) {
            fault.cause = None;
        }
    }

    /// What a failing access must satisfy besides failing.
    fn premises(&self, target: &Target) -> Vec<Atom> {
        let mut facts = vec![Atom::not_negative(&target.access.bytes + -1)];
        let base = self.trace().base(&target.access.address);
        facts.extend(
            base.filter(|it| self.trace()[*it].low == 0 && *it != target.root)
                .map(|it| Atom::not_zero(it.into())),
        );
        facts.retain(|fact| self.trace().decide(fact) != Some(true));
        facts
    }

    /// Code that has tested a character of a string is taken to have seen that it is no terminator.
    fn characters_tested(&self, target: &Target, extent: &Extent) -> Option<Atom> {
        let (trace, address) = (self.trace(), &target.offset + &target.root.into());
        let tests = trace.nodes[..=target.hazard.at]
            .iter()
            .rev()
            .take(RECENT_NODES)
            .filter_map(|node| node.atom());
        let distance = |symbol: Sym| match &trace[symbol].reading.as_ref()?.slot {
            Slot::Cell {
                address: tested, ..
            } => (&address - tested).as_constant().filter(|it| *it > 0),
            _ => None,
        };
        let nearest = tests
            .flat_map(|atom| atom.sum.symbols())
            .filter_map(distance)
            .min()?;
        Some(Atom::at_most(
            &(&target.offset + (2 - nearest)),
            &extent.bytes,
        ))
    }

    /// What the code knows of a buffer without a check: a string that it measures ends inside, and
    /// a caller who asks for output has room for some.
    fn known_room(&mut self, target: &Target, extent: &Extent) -> Vec<Atom> {
        let end = &target.offset + &target.access.bytes;
        let mut facts = Vec::new();
        let mut parts = self.prover.trace.ingredients(end.symbols(), target.choices);
        if extent.basis == Basis::Terminator {
            // A test may have measured the rest of the string.
            let trace = self.trace();
            let tests = trace
                .facts_above(target.hazard.at)
                .take(RECENT_NODES)
                .filter_map(|it| trace.nodes[it].atom());
            let is_of_rest = |it: &Sym| matches!(&trace[*it].kind, SymbolKind::StrLen(text) if text.as_symbol() != Some(target.root));
            parts.extend(tests.flat_map(|it| it.sum.symbols()).filter(is_of_rest));
        }
        for part in parts {
            let SymbolKind::StrLen(text) = self.trace()[part].kind.clone() else {
                continue;
            };
            let roots = self.prover.trace.roots(&text);
            let is_same = self.trace().base(&text) == self.trace().base(&target.access.address);
            if roots.iter().any(|it| it.symbol == Some(target.root))
                && (is_same || roots.len() == 1)
            {
                let is_counted = matches!(extent.basis, Basis::Paired | Basis::Believed);
                let last = &(&text - &target.root.into()) + &part.into();
                facts.push(Atom::at_most(
                    &(&last + i128::from(!is_counted)),
                    &extent.bytes,
                ));
            }
        }
        let is_output = target.access.write
            && extent.basis == Basis::Paired
            && matches!(self.trace()[target.root].kind, SymbolKind::Param(_));
        facts.extend(is_output.then(|| Atom::not_negative(&extent.bytes + -1)));
        facts
    }

    fn past_end(&mut self, target: &Target, extents: &[Extent]) -> Option<()> {
        let end = &target.offset + &target.access.bytes;
        let mut given = self.premises(target);
        given.extend(
            extents
                .iter()
                .filter(|it| it.basis == Basis::Terminator)
                .filter_map(|it| self.characters_tested(target, it)),
        );
        let mut failures: Vec<(Linear, Path, &Extent)> = Vec::new();
        for extent in extents {
            let goal = &extent.bytes - &end;
            let mut facts = vec![Atom::not_negative(goal.clone()).negated()];
            // No buffer has a negative length.
            facts.extend(
                (extent.basis != Basis::Exact).then(|| Atom::not_negative(extent.bytes.clone())),
            );
            facts.extend(given.iter().cloned());
            facts.extend(self.known_room(target, extent));
            failures.push((
                goal,
                self.prover
                    .possible(target.hazard.at, &facts, target.choices)?,
                extent,
            ));
        }
        let unit = self.element_size(target.root).into();
        let mut best: Option<(Evidence, &(Linear, Path, &Extent))> = None;
        for failure in &failures {
            let (goal, path, extent) = failure;
            if self.wrapped_access(
                target.hazard,
                path,
                &self.deed(target),
                vec![self.describe(target.root, extent)],
            ) {
                return None;
            }
            let mut given = given.clone();
            given.extend(self.known_room(target, extent));
            given.extend(
                (extent.basis != Basis::Exact).then(|| Atom::not_negative(extent.bytes.clone())),
            );
            let is_raw = self.trace()[target.root].points_at_bytes()
                && self.trace()[target.root].target != Some(crate::ir::Type::CHAR);
            let is_open_ended = target.access.write || is_raw && extent.basis == Basis::Paired;
            let evidence = self.weigh(
                target.hazard,
                &Failure {
                    goal,
                    path,
                    given: &given,
                    size: &extent.bytes,
                    unit,
                    is_open_ended,
                    is_raw: is_raw && !target.access.write,
                },
            );
            let evidence = evidence.and_then(|it| self.discount(it, target, extent, path));
            let evidence = evidence.map(|it| self.unchecked_length(it, target, goal, path));
            if let Some(evidence) =
                evidence.filter(|it| best.is_none_or(|(best, _)| it.confidence > best.confidence))
            {
                best = Some((evidence, failure));
            }
        }
        let (evidence, (goal, path, extent)) = best?;
        let evidence = self.weighed_from_afar(evidence, target);
        let how_far = match evidence.shortfall {
            Some(1) => "1 byte past".into(),
            Some(bytes) if !extent.nominal => format!("up to {bytes} bytes past"),
            _ => "past".into(),
        };
        let message = format!(
            "{} {how_far} the end of {}",
            self.deed(target),
            self.spell(target.root)
        );
        let (rule, causes) = (
            self.overflow_rule(target, &evidence, path),
            vec![self.describe(target.root, extent)],
        );
        let value = if target.offset.terms.is_empty() || !extent.bytes.terms.is_empty() {
            goal
        } else {
            &end
        };
        self.report(
            target.hazard,
            Report {
                rule,
                message,
                evidence,
                path,
                value,
                causes,
            },
        );
        None
    }

    fn below_start(&mut self, target: &Target, extents: &[Extent]) -> Option<()> {
        let offset = &target.offset;
        // The caller may have moved the pointer on from the start of its buffer.
        if extents[0].basis != Basis::Exact
            && offset.terms.is_empty()
            && extents[0].basis != Basis::Sequence
        {
            return None;
        }
        let is_guess = !matches!(extents[0].basis, Basis::Exact | Basis::Sequence);
        let name = &self.trace()[target.root].name;
        let has_moved = [Meaning::Cursor, Meaning::End]
            .iter()
            .any(|it| self.lexicon.says(name, *it));
        if is_guess && has_moved && self.trace()[target.root].field().is_some()
            || self.unchecked_sign(target).is_some()
        {
            return None;
        }
        let mut given = self.premises(target);
        let parts = self
            .prover
            .trace
            .ingredients(offset.symbols(), target.choices);
        let is_count = |it: &&Sym| {
            let it = &self.trace()[**it];
            it.low < 0
                && !it.tainted
                && matches!(
                    it.kind,
                    SymbolKind::Param(_)
                        | SymbolKind::Cell
                        | SymbolKind::Result(_)
                        | SymbolKind::Other
                )
        };
        given.extend(
            parts
                .iter()
                .filter(is_count)
                .take(6)
                .map(|it| Atom::not_negative((*it).into())),
        );
        let facts = [&[Atom::not_negative(offset.clone()).negated()], &given[..]].concat();
        let path = self
            .prover
            .possible(target.hazard.at, &facts, target.choices)?;
        let causes = vec![self.describe(target.root, &extents[0])];
        if self.wrapped_access(target.hazard, &path, &self.deed(target), causes.clone()) {
            return None;
        }
        let unit = self.element_size(target.root).into();
        let evidence = self.weigh(
            target.hazard,
            &Failure {
                goal: offset,
                path: &path,
                given: &given,
                size: &0.into(),
                unit,
                is_open_ended: self.trace().is_tainted(offset),
                is_raw: false,
            },
        )?;
        // A function that always looks back expects a pointer into the middle of a buffer.
        let is_meant = is_guess
            && (evidence.confidence == confidence::ALWAYS_FAILS
                || evidence.confidence <= confidence::UNBOUNDED
                    && extents[0].basis != Basis::Terminator);
        let evidence = match is_meant {
            true => Evidence::latent(confidence::LIKELY_RULED_OUT),
            false => self.weighed_from_afar(evidence, target),
        };
        self.report_below_start(target, evidence, &path, causes);
        None
    }

    /// A signed parameter in an index is checked against a limit, so the function does not trust
    /// it, and yet it can be negative.
    fn unchecked_sign(&mut self, target: &Target) -> Option<()> {
        let (trace, at) = (self.trace(), target.hazard.at);
        let is_limited = |index: Sym| {
            let limits = |id: usize| matches!(&trace.nodes[id].kind, NodeKind::Test(atom) if atom.sign == Sign::NotNegative && atom.sum.coefficient(index) == -1 && atom.sum.terms.iter().all(|(it, _)| *it == index || trace[*it].source == Source::Context));
            trace.facts_above(at).any(limits)
        };
        let is_signed = |it: Sym| {
            matches!(trace[it].kind, SymbolKind::Param(_))
                && trace[it].low < 0
                && trace[it].low > -HUGE
        };
        // A sum with anything but a row's start may well be meant to have a negative part.
        let is_row = |it: Sym| {
            matches!(
                trace[it].kind,
                SymbolKind::Computed {
                    op: Some(BinaryOp::Mul),
                    ..
                }
            )
        };
        let mut own = target.offset.terms.iter().filter(|it| !is_row(it.0));
        let (Some(&(index, 1..)), None) = (own.next(), own.next()) else {
            return None;
        };
        let is_own = target.hazard.frame == 0 && target.offset.constant == 0;
        (is_own && is_signed(index) && is_limited(index)).then_some(())?;
        let negative = [
            Atom::not_negative(index.into()).negated(),
            Atom::not_negative(target.offset.clone()).negated(),
        ];
        let path = self
            .prover
            .possible(at, &negative, target.choices)
            .filter(|_| target.access.call.is_none())?;
        let evidence = Evidence {
            needs_caller: true,
            ..Evidence::firm(confidence::UNCHECKED_SIGN)
        };
        let causes = vec![self.origin(
            index,
            format!(
                "{} is signed, and is checked from above alone",
                self.spell(index)
            ),
        )];
        self.report_below_start(target, evidence, &path, causes);
        Some(())
    }

    fn report_below_start(
        &mut self,
        target: &Target,
        evidence: Evidence,
        path: &Path,
        causes: Vec<(usize, crate::analysis::Note)>,
    ) {
        let message = format!(
            "{} before the start of {}",
            self.deed(target),
            self.spell(target.root)
        );
        let rule = if target.access.write {
            "buffer-underwrite"
        } else {
            "buffer-underread"
        };
        self.report(
            target.hazard,
            Report {
                rule,
                message,
                evidence,
                path,
                value: &target.offset,
                causes,
            },
        );
    }

    fn deed(&self, target: &Target) -> String {
        let verb = if target.access.write { "write" } else { "read" };
        match &target.access.call {
            Some(call) => format!("`{call}` can {verb}"),
            None => format!("{} can {verb}", self.quote(target.hazard.span)),
        }
    }

    fn overflow_rule(&mut self, target: &Target, evidence: &Evidence, path: &Path) -> &'static str {
        let access = target.access;
        let bytes = self.parts_on(&access.bytes, path);
        let is_string = bytes.iter().any(|it| {
            matches!(
                self.trace()[*it].kind,
                SymbolKind::StrLen(_) | SymbolKind::Other
            )
        });
        let is_unchecked = evidence.shortfall.is_none() && !evidence.latent;
        let start = self.trace().outermost(&target.root.into());
        let storage = self
            .trace()
            .base(&start)
            .and_then(|it| self.trace()[it].object())
            .map(|it| &it.storage);
        let is_array = self.trace()[target.root]
            .object()
            .is_some_and(|it| !matches!(it.storage, Storage::Heap));
        match storage {
            _ if access.write && is_string && is_unchecked => "unbounded-copy",
            _ if access.call.is_none()
                && is_array
                && is_unchecked
                && self.trace().is_tainted(&target.offset) =>
            {
                "unchecked-index"
            }
            _ if !access.write => "out-of-bounds-read",
            Some(Storage::Stack(_)) => "stack-overflow",
            Some(Storage::Heap) => "heap-overflow",
            _ => "out-of-bounds-write",
        }
    }
}
