//! How the kind of a buffer's size and the place of an access change the evidence for an overflow.

use super::Checker;
use super::bounds::Target;
use super::evidence::Evidence;
use super::extent::{Basis, Extent};
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::prove::Path;
use crate::analysis::trace::{Node, NodeKind, Source, SymbolKind};
use crate::ir::Type;
use crate::rules::{Meaning, confidence};

impl Checker<'_> {
    /// Weak evidence about a read outside the focus is about code that was there before, and that
    /// rests on what its authors knew. So does a choice that a callee's callee makes.
    pub(super) fn weighed_from_afar(&self, evidence: Evidence, target: &Target) -> Evidence {
        let is_weak = !evidence.latent
            && evidence.confidence < confidence::AFAR
            && evidence.shortfall.is_none();
        let is_deep = !evidence.latent && self.is_callees_choice(target.hazard, 2);
        match is_deep || is_weak && !target.access.write && !self.in_focus(target.hazard.span) {
            true => Evidence::latent(confidence::PERHAPS_RULED_OUT),
            false => evidence,
        }
    }

    /// A length from the caller decides how much of a fixed buffer is used, and nothing compares it
    /// with any limit. Callers that are all seen may still rule that out.
    pub(super) fn unchecked_length(
        &mut self,
        evidence: Evidence,
        target: &Target,
        goal: &Linear,
        path: &Path,
    ) -> Evidence {
        let (hazard, access) = (target.hazard, target.access);
        let size = self.trace()[target.root]
            .object()
            .and_then(|it| it.size.as_ref());
        let is_fixed =
            size.is_some_and(|it| it.terms.is_empty() && it.constant > 1) && !access.nominal;
        if !evidence.latent
            || !is_fixed
            || !self.in_focus(hazard.span)
            || !access.write && access.call.is_none()
        {
            return evidence;
        }
        let mut parts = self.parts_on(goal, path);
        let tests = path
            .tests
            .iter()
            .filter_map(|it| self.trace().nodes[*it].atom());
        let looping =
            |it: Sym| matches!(self.trace()[it].kind, SymbolKind::Loop(..)) && parts.contains(&it);
        // A counter is as large as what it counts up to.
        let ends = tests
            .filter(|it| it.sum.symbols().any(looping))
            .flat_map(|it| it.sum.symbols());
        let ends = Vec::from_iter(ends);
        parts.extend(ends);
        let trace = self.trace();
        // A remainder or a mask is a limit too.
        if parts
            .iter()
            .any(|it| matches!(trace[*it].kind, SymbolKind::Computed { .. }))
        {
            return evidence;
        }
        parts.retain(|it| trace[*it].source == Source::Context && !trace[*it].is_pointer());
        let is_length = |it: &Sym| self.lexicon.says(&trace[*it].name, Meaning::Extent);
        let limits = |atom: &Atom| match (&atom.sum.terms[..], atom.sign) {
            (_, Sign::NotZero) => false,
            ([(only, factor)], sign) => parts.contains(only) && (*factor < 0 || sign == Sign::Zero),
            (terms, _) => {
                terms
                    .iter()
                    .any(|(it, factor)| *factor < 0 && parts.contains(it))
                    && !terms
                        .iter()
                        .any(|(it, _)| matches!(trace[*it].kind, SymbolKind::Loop(..)))
            }
        };
        let mut above = trace
            .facts_above(hazard.at)
            .filter_map(|it| trace.nodes[it].atom());
        match parts.iter().any(is_length) && !above.any(limits) {
            true => Evidence {
                needs_caller: true,
                ..Evidence::firm(confidence::UNCHECKED_LENGTH)
            },
            false => evidence,
        }
    }

    /// Whether the trace stores anything in the field that a symbol was read from.
    pub(super) fn is_assigned(&self, symbol: Sym) -> bool {
        let trace = self.trace();
        let Some(reading) = trace[symbol]
            .reading
            .as_ref()
            .filter(|it| it.field.is_some())
        else {
            return false;
        };
        trace.budget.spend(trace.nodes.len() / 4);
        let stores =
            |node: &Node| matches!(&node.kind, NodeKind::Store(slot, _) if *slot == reading.slot);
        trace.nodes.iter().any(stores)
    }

    /// An inferred size is weaker ground than a declared one.
    pub(super) fn discount(
        &self,
        mut evidence: Evidence,
        target: &Target,
        extent: &Extent,
        path: &Path,
    ) -> Option<Evidence> {
        let is_certain = evidence.confidence == confidence::ALWAYS_FAILS;
        match extent.basis {
            Basis::Exact | Basis::Sequence => {}
            Basis::Paired => evidence.confidence -= confidence::PAIRED_SIZE,
            Basis::Believed
                if evidence.shortfall.is_none()
                    && self.trace()[target.root].target == Some(Type::CHAR) =>
            {
                return None;
            }
            Basis::Believed => evidence.confidence -= confidence::BELIEVED_SIZE,
            Basis::Terminator if evidence.shortfall.is_some() && !target.access.at_most => {
                evidence.confidence -= confidence::TERMINATED_SIZE
            }
            Basis::Terminator => return None,
        }
        // Text is often stored with a terminator that its length does not count.
        let is_text = self.trace()[target.root].target == Some(Type::CHAR)
            && matches!(extent.basis, Basis::Paired | Basis::Believed);
        let ends_text = is_text
            && evidence.shortfall == Some(1)
            && (&target.offset - &extent.bytes).as_constant() == Some(0);
        // Of the several kinds of object that a callee can make, the caller knows which it has.
        let maker = self.trace().nodes[self.trace()[target.root].born].frame;
        let is_one_kind = maker > target.hazard.frame
            && !target.choices.is_empty()
            && target.offset.terms.is_empty();
        // A number beside a pointer to records is as often a size in bytes, or the count of something else.
        let root = &self.trace()[target.root];
        let unit = i128::from(self.element_size(target.root));
        let is_guess = matches!(extent.basis, Basis::Paired | Basis::Believed);
        let is_record = root
            .target
            .as_ref()
            .is_some_and(|it| matches!(it, Type::Record(_)));
        let is_far = evidence.shortfall.is_none_or(|by| by > 2 * unit);
        let is_fixed = self.along(&target.offset, path).terms.is_empty();
        let is_far_guess = is_guess && is_record && (is_fixed || is_far);
        // Two pointers into one array are a whole number of elements apart.
        let is_end = extent.limit.is_some_and(|it| self.trace()[it].is_pointer());
        if is_end && evidence.shortfall.is_some_and(|by| by < unit) && !is_certain {
            return None;
        }
        // Code that always misses a guessed size by far shows that the guess is wrong.
        let is_refuted =
            is_guess && is_certain && !is_end && (is_far || extent.basis == Basis::Believed);
        // A function that sets a record's buffer or its length keeps them in step in its own way.
        let is_managed = is_guess
            && target.access.write
            && root.field().is_some()
            && [Some(target.root), extent.limit]
                .into_iter()
                .flatten()
                .any(|it| self.is_assigned(it));
        // A callee's allocation has the size that it needs, by more than is seen of it here.
        let is_grown = maker != 0
            && maker != target.hazard.frame
            && root.object().is_some()
            && !extent.bytes.terms.is_empty()
            && evidence.confidence <= confidence::UNSURE_NEAR_MISS;
        // A field that the function sets to a constant, and not its buffer, counts something else.
        let is_counter = is_guess && root.field().is_some() && extent.bytes.terms.is_empty();
        // Whoever made a record has given its buffer some least size. Only a test of that size shows doubt of it.
        let doubts = |atom: &Atom| atom.sum.symbols().all(|it| extent.bytes.mentions(it));
        let before = &self.trace().nodes[..=target.hazard.at];
        let mut above = before
            .iter()
            .rev()
            .take_while(|_| self.trace().budget.spend(1))
            .filter_map(|it| it.atom());
        let is_kept = is_guess
            && root.field().is_some()
            && target.offset.terms.is_empty()
            && target.access.bytes.terms.is_empty()
            && extent.bytes.terms.len() == 1
            && !above.any(doubts);
        Some(
            if ends_text
                || is_one_kind
                || !evidence.latent
                    && (is_far_guess
                        || is_kept
                        || is_counter
                        || is_refuted
                        || is_managed
                        || is_grown
                        || !is_end && evidence.confidence < confidence::FAINT)
            {
                Evidence::latent(confidence::LIKELY_RULED_OUT)
            } else {
                evidence
            },
        )
    }
}
