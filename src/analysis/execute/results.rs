//! A call that gives raw bytes, and their length through a parameter.

use super::Executor;
use super::model::Site;
use crate::analysis::linear::Linear;
use crate::analysis::trace::{Source, SymbolKind};
use crate::ir::{Expr, ExprKind, Type};
use crate::rules::Meaning;

fn is_raw_bytes(ty: &Type) -> bool {
    matches!(ty, Type::Pointer(to) if to.is_byte() && **to != Type::CHAR)
}

impl Executor<'_> {
    /// In `bytes = find(.., &length)` and `load(.., &bytes, &length)`, input decides the length.
    pub(super) fn pair_results(&mut self, site: &Site, result: &Linear) -> Option<()> {
        let (call, lexicon, function) = (site.call, self.callees.rules.lexicon(), self.function());
        let params = &call.signature.as_ref()?.params;
        let variable = |at: usize| -> Option<&Expr> {
            let ExprKind::AddressOf(place) = &call.args.get(at)?.kind else {
                return None;
            };
            let is_set = matches!(place.kind, ExprKind::Var(_)) && !params.get(at)?.read_only;
            is_set.then_some(place)
        };
        let is_length = |place: &Expr| {
            matches!(place.kind, ExprKind::Var(id) if lexicon.says(&function.var(id).name, Meaning::Extent))
                && place.ty.int().is_some()
        };
        // The caller may have asked for some least length.
        let is_request = |at: usize| {
            let (param, follows_buffer) = (
                &params[at],
                at > 0
                    && params[at - 1].ty.is_pointer()
                    && params[at - 1].ty.target().is_some_and(Type::is_byte),
            );
            let is_named = param.name.is_empty()
                || lexicon.says(&param.name, Meaning::Length)
                || lexicon.says(&param.name, Meaning::LeastOfTwo);
            param.ty.int().is_some() && is_named && !follows_buffer
        };
        let at = (0..params.len()).rfind(|at| variable(*at).is_some_and(is_length))?;
        if (0..params.len()).any(is_request) {
            return None;
        }
        let before = at.checked_sub(1).and_then(variable);
        let buffer = match before.filter(|it| is_raw_bytes(&it.ty)) {
            Some(place) => self.evaluate(place),
            None if is_raw_bytes(&function.var(call.result).ty) => result.clone(),
            None => return None,
        };
        let is_new = |it: &_| {
            matches!(
                self.trace[*it].kind,
                SymbolKind::Cell | SymbolKind::Result(_)
            )
        };
        let (buffer, place) = (buffer.as_symbol().filter(is_new)?, variable(at)?);
        let ExprKind::Var(id) = place.kind else {
            return None;
        };
        let length = self.symbol(SymbolKind::Other, Source::Input, &place.ty, place.span);
        let length = length.named(function.var(id).name.clone());
        let length = self.trace.add_symbol(length.within((0, 1 << 30)));
        self.store(place, length.into(), site.span);
        self.trace.lengths.insert(buffer, length);
        Some(())
    }
}
