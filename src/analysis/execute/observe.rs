//! Keeps the [`Log`](crate::analysis::trace::Log) of an observed execution, and gives values to what
//! only the languages without static layouts have.

use super::{Executor, Shared};
use crate::analysis::linear::Linear;
use crate::analysis::trace::{CallMade, NodeId, Origin, Reading, Source, StoreMade, SymbolKind};
use crate::ir::{BlockId, Expr, FieldRef, Function, Name, Span, Terminator, Type};

/// For an observer, floating-point numbers count as exact, which is good enough to compare them.
pub struct Observer<'o> {
    /// Objects are references, and callees are found by their values.
    pub is_dynamic: bool,
    /// Whether a flow describes the function with this label, whatever the project defines.
    pub is_library: &'o dyn Fn(&str) -> bool,
    /// Whether the function with this label never returns.
    pub stops: &'o dyn Fn(&str) -> bool,
}

/// The first statement or test that runs from the start of a block.
fn first_code(function: &Function, start: BlockId) -> Option<Span> {
    let mut block = &function.blocks[start];
    for _ in 0..function.blocks.len() {
        match (block.stmts.first(), &block.end) {
            (None, Terminator::Jump(to)) => block = &function.blocks[*to],
            (first, end) => return first.map(|stmt| stmt.span).or(end.span()),
        }
    }
    None
}

impl Executor<'_> {
    pub(super) fn is_dynamic(&self) -> bool {
        self.options.observer.is_some_and(|it| it.is_dynamic)
    }

    /// Whether values of a type are beyond the analysis.
    pub(super) fn is_inexact(&self, ty: &Type) -> bool {
        let is_inexact = matches!(ty, Type::Float { .. }) && self.options.observer.is_none();
        self.trace.log.is_inexact.update(|was| was || is_inexact);
        is_inexact
    }

    /// The current node, if what happens there goes into the log.
    fn logged_node(&self) -> Option<NodeId> {
        let logs = self.options.logs && self.frame == 0 && !self.quiet;
        self.at.filter(|_| logs)
    }

    /// Notes that control passes from one statement or test to the next.
    pub(super) fn log_step(&mut self, from: Option<Span>, to: Option<Span>) {
        let is_inside = |span: Span| span.touches(self.options.focus);
        if let (Some(at), Some(from), Some(to)) = (self.logged_node(), from, to)
            && is_inside(from)
            && !is_inside(to)
        {
            self.trace.log.departures.push((at, to));
        }
    }

    pub(super) fn log_edge(&mut self, function: &Function, from: Option<Span>, to: BlockId) {
        if self.logged_node().is_some() {
            self.log_step(from, first_code(function, to));
        }
    }

    pub(super) fn log_call(
        &mut self,
        callee: &Name,
        args: &[Linear],
        keywords: &[Name],
        span: Span,
    ) {
        if let Some(at) = self.logged_node() {
            let (callee, args) = (callee.clone(), args.to_vec());
            self.trace.log.calls.push(CallMade {
                is_own: self.callees.rules.models().named(&callee).is_none(),
                callee,
                args,
                keywords: keywords.to_vec(),
                at,
                span,
            });
        }
    }

    /// A symbol from `first` on is new, so that the call is what made it.
    pub(super) fn log_result(
        &mut self,
        result: &Linear,
        first: usize,
        callee: &Name,
        args: &[Linear],
    ) {
        if let Some(symbol) = result.as_symbol().filter(|it| it.0 as usize >= first)
            && self.options.logs
        {
            self.trace
                .log
                .origins
                .insert(symbol, Origin::Call(callee.clone(), args.to_vec()));
        }
    }

    pub(super) fn log_store(&mut self, place: &Reading, value: &Linear, span: Span) {
        if let Some(at) = self.logged_node() {
            let (place, value) = (place.clone(), value.clone());
            self.trace.log.stores.push(StoreMade {
                place,
                value,
                at,
                span,
            });
        }
    }

    pub(super) fn log_field(
        &mut self,
        place: &Expr,
        field: &FieldRef,
        owner: &Linear,
        address: &Linear,
    ) {
        let record = match &place.ty {
            _ if !self.options.logs => return,
            Type::Record(record) => record.name.clone(),
            Type::Sequence {
                element,
                terminated,
            } => FieldRef::of_sequence(element, *terminated)[0]
                .record
                .name
                .clone(),
            Type::Unknown => Name::default(),
            _ => return,
        };
        let nested = &mut self.trace.log.nested;
        nested.insert((address.clone(), record), (field.clone(), owner.clone()));
        if address != owner {
            nested
                .entry((address.clone(), Name::default()))
                .or_insert((field.clone(), owner.clone()));
        }
    }

    /// The same symbol for the same origin.
    pub(super) fn made_by(&mut self, origin: Origin, span: Span) -> Linear {
        let make = |it: &mut Self| {
            let symbol = it.symbol(SymbolKind::Other, Source::Unsure, &Type::Unknown, span);
            let symbol = it.trace.add_symbol(symbol);
            it.trace.log.origins.insert(symbol, origin.clone());
            symbol
        };
        self.share(Shared::Made(origin.clone()), make).into()
    }

    pub(super) fn real_number(&mut self, span: Span) -> Linear {
        let text = self.callees.program.quote(span);
        match text.trim_end_matches(['f', 'F']).parse::<f64>() {
            Ok(value) if value.fract() == 0.0 && value.abs() < 1e18 => (value as i128).into(),
            _ => self.made_by(Origin::Text(text.into()), span),
        }
    }

    pub(super) fn collection(&mut self, entries: &[(Option<Expr>, Expr)], span: Span) -> Linear {
        let parts = entries
            .iter()
            .flat_map(|(key, value)| key.iter().chain([value]));
        let parts = parts.map(|part| self.evaluate(part)).collect();
        self.made_by(Origin::Collection(parts), span)
    }
}
