//! Integers that wrap on their way to a size or an index, and division by zero.

use super::Checker;
use super::evidence::{Evidence, Failure};
use super::witness::Report;
use crate::analysis::Note;
use crate::analysis::linear::{Atom, Linear, Sym};
use crate::analysis::prove::Path;
use crate::analysis::trace::{Access, Hazard, NodeId, Source, SymbolKind, Wrap};
use crate::rules::confidence;

/// No real size is larger.
const ABSURD_SIZE: i128 = (1 << 31) - (1 << 16);

impl Checker<'_> {
    /// If an integer wraps on this path, reports that as the cause, and says so.
    pub(super) fn wrapped_access(
        &mut self,
        hazard: &Hazard,
        path: &Path,
        deed: &str,
        causes: Vec<(NodeId, Note)>,
    ) -> bool {
        let Some((join, under)) = self.wrap_on(path) else {
            return false;
        };
        let rule = if under {
            "integer-underflow"
        } else {
            "integer-overflow"
        };
        self.report_wrap(
            hazard,
            path,
            (join, under),
            rule,
            &format!("{deed} out of bounds"),
            causes,
        );
        true
    }

    fn report_wrap(
        &mut self,
        hazard: &Hazard,
        path: &Path,
        (join, under): (NodeId, bool),
        rule: &'static str,
        harm: &str,
        mut causes: Vec<(NodeId, Note)>,
    ) -> Option<()> {
        let Wrap { sum: value, ty, .. } = self.trace().nodes[join].join()?.wrap.clone()?;
        let goal = if under {
            &value + -ty.min()
        } else {
            &-&value + ty.max()
        };
        let mut evidence = if under {
            let is_length = |(it, factor): &&(Sym, i64)| {
                *factor > 0 && self.trace()[*it].source == Source::Context
            };
            let minuend = Linear {
                terms: goal.terms.iter().filter(is_length).copied().collect(),
                constant: 0,
            };
            let earlier = Path {
                choices: path
                    .choices
                    .iter()
                    .copied()
                    .filter(|(it, _)| *it != join)
                    .collect(),
                tests: path.tests.clone(),
            };
            self.weigh(
                hazard,
                &Failure {
                    goal: &goal,
                    path: &earlier,
                    given: &[],
                    size: &minuend,
                    unit: 1,
                    is_open_ended: false,
                    is_raw: false,
                },
            )?
        } else {
            let parts = self.parts_on(&value, path);
            let deciders = self.deciders(&parts, &Linear::default());
            let is_wide = |it: &Sym| {
                self.trace()[*it].tainted
                    && self.trace()[*it].high >= ty.max() / 2
                    && !matches!(self.trace()[*it].kind, SymbolKind::Loop(..))
            };
            match value.symbols().any(|it| is_wide(&it)) && deciders.input && !deciders.looping {
                true => Evidence::firm(confidence::UNCHECKED_OPERAND),
                false => Evidence::latent(confidence::LIKELY_RULED_OUT),
            }
        };
        evidence.confidence = evidence.confidence.min(confidence::WRAP);
        let what = self.quote(self.trace().nodes[join].span);
        let how = if under {
            "can go below zero and wrap".into()
        } else {
            format!("can overflow {} bits", ty.bits)
        };
        causes.push(self.cause(join, format!("this {how}")));
        let message = format!("{what} {how}, and then {harm}");
        self.report(
            hazard,
            Report {
                rule,
                message,
                evidence,
                path,
                value: &value,
                causes,
            },
        );
        None
    }

    /// The wraps that go into a sum at a hazard.
    fn wraps_in(&mut self, hazard: &Hazard, sum: &Linear) -> Vec<(NodeId, Wrap)> {
        let parts = self.prover.trace.ingredients(sum.symbols(), &[]);
        let wrap = |part: Sym| match self.trace()[part].kind {
            SymbolKind::Merge(join, _) => {
                Some((join, self.trace().nodes[join].join()?.wrap.clone()?))
            }
            _ => None,
        };
        let wraps = parts.into_iter().take(12).filter_map(wrap);
        wraps
            .filter(|(join, _)| self.may_blame(hazard, self.trace().nodes[*join].span))
            .collect()
    }

    pub(super) fn negative_size(&mut self, hazard: &Hazard, access: &Access) {
        let Some(call) = access
            .call
            .as_ref()
            .filter(|_| !access.at_most || access.write)
        else {
            return;
        };
        if access
            .bytes
            .as_constant()
            .is_some_and(|bytes| bytes >= 1 << 63)
        {
            let message = format!("`{call}` gets a negative size");
            let report = Report {
                rule: "negative-size",
                message,
                evidence: Evidence::firm(confidence::PLAIN_FAULT),
                path: &Path::default(),
                value: &access.bytes,
                causes: Vec::new(),
            };
            return self.report(hazard, report);
        }
        for (join, wrap) in self
            .wraps_in(hazard, &access.bytes)
            .into_iter()
            .filter(|(_, wrap)| wrap.under && wrap.ty.bits >= 32)
        {
            let huge = [
                Atom::not_negative(&access.bytes + -ABSURD_SIZE),
                Atom::not_negative(&-&wrap.sum + -1),
            ];
            if let Some(path) = self
                .prover
                .possible(hazard.at, &huge, &[(join, 1)])
                .filter(|path| path.choices.contains(&(join, 1)))
            {
                let first = self.wrap_on(&path).unwrap_or((join, true));
                let rule = if wrap.converts {
                    "negative-size"
                } else {
                    "integer-underflow"
                };
                self.report_wrap(
                    hazard,
                    &path,
                    first,
                    rule,
                    &format!("`{call}` gets a huge size"),
                    Vec::new(),
                );
                return;
            }
        }
    }

    pub(super) fn allocation_size(&mut self, hazard: &Hazard, size: &Linear) {
        for (join, wrap) in self
            .wraps_in(hazard, size)
            .into_iter()
            .filter(|(_, wrap)| wrap.over && !wrap.converts)
        {
            let choice = (join, 1 + usize::from(wrap.under));
            let too_large = [Atom::not_negative(&wrap.sum + (-wrap.ty.max() - 1))];
            if let Some(path) = self
                .prover
                .possible(hazard.at, &too_large, &[choice])
                .filter(|path| path.choices.contains(&choice))
            {
                self.report_wrap(
                    hazard,
                    &path,
                    (join, false),
                    "integer-overflow",
                    "too little is allocated",
                    Vec::new(),
                );
                return;
            }
        }
    }

    pub(super) fn division(&mut self, hazard: &Hazard, divisor: &Linear) {
        let zero = Atom::zero(divisor.clone());
        let Some(path) = self
            .prover
            .possible(hazard.at, std::slice::from_ref(&zero), &[])
        else {
            return;
        };
        let parts = self.parts_on(divisor, &path);
        let deciders = self.deciders(&parts, &Linear::default());
        let evidence = match () {
            _ if self.is_callees_choice(hazard, 2) => return,
            _ if self
                .prover
                .impossible(hazard.at, &[zero.negated()], &path.choices)
                && !deciders.looping =>
            {
                Evidence::firm(confidence::ZERO_DIVISOR)
            }
            _ if deciders.unsure || deciders.looping => return,
            _ if deciders.context => Evidence::latent(confidence::CALLERS_DIVISOR),
            _ => Evidence::firm(confidence::UNCHECKED_OPERAND),
        };
        let message = format!("{} can divide by zero", self.quote(hazard.span));
        self.report(
            hazard,
            Report {
                rule: "division-by-zero",
                message,
                evidence,
                path: &path,
                value: divisor,
                causes: Vec::new(),
            },
        );
    }
}
