//! Integer arithmetic with C's widths.
//!
//! A value is kept as an exact sum. It is given a second, wrapped form only where wrapping is to
//! be expected: a difference in an unsigned type, or a result that input can push out of range.

use super::{Executor, Shared};
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::prove::plainly_impossible;
use crate::analysis::trace::{ENTRY, HUGE, Source, Symbol, SymbolKind, Wrap};
use crate::ir::{BinaryOp, Expr, ExprKind, IntType, Span, Type};

/// Two sums are multiplied out if that gives at most this many products.
const MAX_PRODUCTS: usize = 6;

fn bounded((low, high): (i128, i128)) -> (i128, i128) {
    (low.max(-HUGE), high.min(HUGE))
}

/// The least number of the form 2^n - 1 that is not below `value`.
fn all_ones(value: i128) -> i128 {
    (value.clamp(0, HUGE) as u128 + 1).next_power_of_two() as i128 - 1
}

impl Executor<'_> {
    /// The value of sums and products before it is made to fit their type, and whether it subtracts.
    pub(super) fn exact(&mut self, expr: &Expr) -> (Linear, bool) {
        use BinaryOp::{Add, Mul, Shl, Sub};
        let ExprKind::Binary(op @ (Add | Sub | Mul | Shl), left, right) = &expr.kind else {
            return match (expr.constant(), expr.ty.int()) {
                // Adding a huge unsigned constant is how a negative one is added.
                (Some(value), Some(int))
                    if !int.signed && int.bits >= 32 && value > int.max() - 65536 =>
                {
                    ((value - int.max() - 1).into(), true)
                }
                _ => (self.used(expr), false),
            };
        };
        let mut operand = |it: &Expr| {
            if it.ty == expr.ty {
                self.exact(it)
            } else {
                (self.used(it), false)
            }
        };
        let ((left, first), (right, second)) = (operand(left), operand(right));
        let sum = match op {
            _ if self.is_inexact(&expr.ty) => self.unsure(&expr.ty, expr.span),
            Add => &left + &right,
            Sub => &left - &right,
            Mul => self.product(&left, &right, expr.span),
            _ => match right.as_constant().filter(|by| (0..59).contains(by)) {
                Some(by) => &left * (1 << by),
                None => self.operation(Shl, left, right, &expr.ty, expr.span),
            },
        };
        match sum.is_tame() {
            true => (sum, first || second || *op == Sub),
            false => (self.unsure(&expr.ty, expr.span), false),
        }
    }

    pub(super) fn product(&mut self, left: &Linear, right: &Linear, span: Span) -> Linear {
        let constants = i64::try_from(left.constant)
            .ok()
            .zip(i64::try_from(right.constant).ok());
        let Some((a, b)) =
            constants.filter(|_| left.terms.len() * right.terms.len() <= MAX_PRODUCTS)
        else {
            return self.operation(
                BinaryOp::Mul,
                left.clone(),
                right.clone(),
                &Type::Unknown,
                span,
            );
        };
        let mut sum = (left * b).plus_scaled(&right.variable_part(), a);
        for &(x, p) in &left.terms {
            for &(y, q) in &right.terms {
                let product = self.operation(
                    BinaryOp::Mul,
                    x.min(y).into(),
                    x.max(y).into(),
                    &Type::Unknown,
                    span,
                );
                sum = sum.plus_scaled(&product, p.saturating_mul(q));
            }
        }
        sum
    }

    pub(super) fn operation(
        &mut self,
        op: BinaryOp,
        left: Linear,
        right: Linear,
        ty: &Type,
        span: Span,
    ) -> Linear {
        let divisor = right.as_constant().and_then(|it| match op {
            BinaryOp::Div | BinaryOp::Rem => i64::try_from(it)
                .ok()
                .filter(|it| (1..1 << 59).contains(it)),
            BinaryOp::Shr => (0..59).contains(&it).then(|| 1 << it),
            _ => None,
        });
        if let Some(value) = left
            .as_constant()
            .zip(right.as_constant())
            .and_then(|(a, b)| op.apply(a, b))
        {
            return ty.int().map_or(value, |int| int.wrap(value)).into();
        }
        match (op, divisor, right.as_constant()) {
            _ if self.is_inexact(ty) => return self.unsure(ty, span),
            (BinaryOp::Div | BinaryOp::Shr, Some(by), _)
                if let Some(quotient) = left.divided_exactly(by) =>
            {
                return quotient;
            }
            (BinaryOp::And, _, Some(mask))
                if mask == all_ones(mask) && self.lies_within(&left, 0, mask) =>
            {
                return left;
            }
            (BinaryOp::And, _, Some(mask @ (1 | 3 | 7 | 15)))
                if self.lies_within(&left, 0, HUGE) && !self.trace.is_tainted(&left) =>
            {
                return self.operation(BinaryOp::Rem, left, (mask + 1).into(), ty, span);
            }
            (BinaryOp::And, _, Some(mask))
                if let Some(by @ (2 | 4 | 8 | 16)) = ty
                    .int()
                    .filter(|it| !it.signed)
                    .map(|it| it.max() - it.wrap(mask) + 1)
                    && self.lies_within(&left, 0, HUGE) =>
            {
                return &self.operation(BinaryOp::Div, left, by.into(), ty, span) * by as i64;
            }
            (BinaryOp::And, _, None) if left.terms.is_empty() => {
                return self.operation(op, right, left, ty, span);
            }
            _ => {}
        }
        let quotient = divisor
            .filter(|_| op == BinaryOp::Rem)
            .map(|by| &self.operation(BinaryOp::Div, left.clone(), right.clone(), ty, span) * by);
        let key = Shared::Operation(op, left.clone(), right.clone());
        let make = |it: &mut Self| {
            let rest = quotient
                .map(|multiple| &left - &multiple)
                .filter(|_| !it.trace.is_tainted(&left) || it.lies_within(&left, 0, HUGE));
            let symbol = it.operation_symbol(op, [left, right], divisor, ty, span);
            it.trace[symbol]
                .axioms
                .extend(rest.map(|rest| Atom::zero(&rest - &symbol.into())));
            symbol
        };
        self.share(key, make).into()
    }

    fn lies_within(&self, sum: &Linear, least: i128, most: i128) -> bool {
        let (low, high) = self.trace.range(sum);
        least <= low && high <= most
    }

    fn operation_symbol(
        &mut self,
        op: BinaryOp,
        operands: [Linear; 2],
        divisor: Option<i64>,
        ty: &Type,
        span: Span,
    ) -> Sym {
        use BinaryOp::{And, Div, Mul, Or, Rem, Shl, Shr, Xor};
        let [left, right] = &operands;
        let [(a, b), (c, d)] = [left, right].map(|it| bounded(self.trace.range(it)));
        let born = left
            .symbols()
            .chain(right.symbols())
            .map(|it| self.trace[it].born)
            .max()
            .unwrap_or(ENTRY);
        let id = Sym(self.trace.symbols.len() as u32);
        let result = Linear::from(id);
        let (mut range, mut axioms, mut exact) = ((-HUGE, HUGE), Vec::new(), false);
        match (op, divisor) {
            (Div | Shr, Some(by)) => {
                // Signed operands are taken not to be negative, where rounding would differ.
                let scaled = &result * by;
                axioms = vec![
                    Atom::at_most(&scaled, left),
                    Atom::at_most(left, &(&scaled + i128::from(by - 1))),
                ];
                (range, exact) = ((a.div_euclid(by.into()), b.div_euclid(by.into())), true);
            }
            (Div | Shr, None) if a >= 0 => {
                (range, axioms) = ((0, b), vec![Atom::at_most(&result, left)])
            }
            (Rem, _) => {
                let may_be_negative = a < 0 && self.trace.is_tainted(left);
                range = (
                    if may_be_negative { 1 - d } else { 0 },
                    (d - 1).min(b.max(0)),
                );
                exact = divisor.is_some();
                axioms.extend((c >= 1).then(|| Atom::at_most(&(&result + 1), right)));
                axioms.extend((a >= 0).then(|| Atom::at_most(&result, left)));
            }
            (And, _) if a >= 0 || c >= 0 => {
                range = (
                    0,
                    [(a, b), (c, d)]
                        .iter()
                        .filter(|it| it.0 >= 0)
                        .map(|it| it.1)
                        .min()
                        .unwrap_or(HUGE),
                );
                axioms.extend(
                    [(a, left), (c, right)]
                        .iter()
                        .filter(|it| it.0 >= 0)
                        .map(|it| Atom::at_most(&result, it.1)),
                );
                exact = right.terms.is_empty();
                // Clearing the low bits rounds down.
                if let Some(cleared) = ty
                    .int()
                    .map(|int| int.max() - c)
                    .filter(|it| exact && a >= 0 && *it == all_ones(*it))
                {
                    axioms.push(Atom::at_most(left, &(&result + cleared)));
                }
            }
            (And, _) if c == d && !c == all_ones(!c) => {
                (axioms, exact) = (
                    vec![
                        Atom::at_most(&result, left),
                        Atom::at_most(left, &(&result + !c)),
                    ],
                    true,
                );
            }
            (Or | Xor, _) if a >= 0 && c >= 0 => {
                (range, exact) = (
                    (
                        if op == Or { a.max(c) } else { 0 },
                        all_ones(b.max(d)).min(b + d),
                    ),
                    true,
                );
            }
            (Or | Xor, _) => exact = self.trace.is_tainted(left) || self.trace.is_tainted(right),
            (Shl, _) if a >= 0 => {
                range = (
                    a,
                    if (0..64).contains(&d) {
                        b.saturating_mul(1 << d)
                    } else {
                        HUGE
                    },
                )
            }
            (Mul, _) => {
                let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y));
                range = bounded((
                    corners.into_iter().min().unwrap_or(0),
                    corners.into_iter().max().unwrap_or(0),
                ));
            }
            _ => {}
        }
        let tainted = operands
            .iter()
            .any(|operand| self.trace.is_tainted(operand));
        let mut symbol = Symbol::new(
            SymbolKind::Computed {
                op: Some(op),
                operands: operands.to_vec(),
                exact,
            },
            Source::Derived,
            ty,
            born,
            span,
        );
        if op == Mul {
            // A product is no pointer, whatever its range.
            symbol.low += 1;
        }
        self.trace.add_symbol(Symbol {
            axioms,
            tainted,
            ..symbol.within(range)
        })
    }

    /// A sum that grows with each statement would be copied by each. Past a length, a symbol
    /// stands for all of it but its pointer.
    pub(super) fn shortened(&mut self, sum: Linear, ty: &Type, span: Span) -> Linear {
        const MAX_TERMS: usize = 48;
        if sum.terms.len() <= MAX_TERMS {
            return sum;
        }
        let base = self.trace.base(&sum).filter(|_| ty.is_pointer());
        let base = base.map(Linear::from).unwrap_or_default();
        let rest = &sum - &base;
        let (range, tainted) = (self.trace.range(&rest), self.trace.is_tainted(&rest));
        let kind = SymbolKind::Computed {
            op: None,
            operands: vec![rest],
            exact: false,
        };
        let ty = if ty.is_pointer() {
            &Type::Int(IntType::LONG)
        } else {
            ty
        };
        let symbol = self.symbol(kind, Source::Derived, ty, span).within(range);
        &base + &self.trace.add_symbol(Symbol { tainted, ..symbol }).into()
    }

    /// After `x <= limit / y` has been found true: `x * y <= limit`.
    pub(super) fn bound_product(&mut self, test: &Atom, span: Span) -> Option<()> {
        let (quotient, factor) = match test.sum.terms[..] {
            [(quotient, 1), (factor, -1)] | [(factor, -1), (quotient, 1)]
                if test.sign == Sign::NotNegative && test.sum.constant <= 0 =>
            {
                (quotient, factor)
            }
            _ => return None,
        };
        let SymbolKind::Computed {
            op: Some(BinaryOp::Div),
            operands,
            exact: false,
        } = self.trace[quotient].kind.clone()
        else {
            return None;
        };
        let product = self.product(&factor.into(), &operands[1], span);
        self.assume(Atom::at_most(&product, &operands[0]), span);
        Some(())
    }

    pub(super) fn truth(&mut self, condition: &Expr) -> Linear {
        if let ExprKind::Binary(_, left, right) = &condition.kind
            && self.is_inexact(&left.ty)
        {
            self.used(left);
            self.used(right);
            return self.unsure(&Type::BOOL, condition.span);
        }
        if self.quiet {
            return self.unsure(&Type::BOOL, condition.span);
        }
        let ends = self.branch(condition).into_iter().zip([1, 0]);
        let ends = ends
            .filter_map(|(end, value)| Some((end?, value.into())))
            .collect();
        self.converge(ends, &Type::BOOL, condition.span, None)
    }

    pub(super) fn cast(&mut self, inner: &Expr, cast: &Expr) -> Linear {
        match (&inner.ty, &cast.ty) {
            (from, to) if self.is_inexact(from) || self.is_inexact(to) => {
                self.used(inner);
                self.unsure(&cast.ty, cast.span)
            }
            (_, Type::Int(IntType::BOOL)) => self.truth(inner),
            (Type::Int(from), Type::Int(to))
                if to.bits <= from.bits && matches!(inner.kind, ExprKind::Binary(..)) =>
            {
                let (sum, subtracts) = self.exact(inner);
                self.fit(sum, subtracts, cast)
            }
            (Type::Int(from), Type::Int(to)) if from.min() < to.min() || to.max() < from.max() => {
                let sum = self.evaluate(inner);
                let subtracts = sum.constant < 0 || sum.terms.iter().any(|(_, factor)| *factor < 0);
                self.fit(sum, subtracts && from.signed, cast)
            }
            _ => self.evaluate(inner),
        }
    }

    /// A parameter that is compared as unsigned is not negative where it is the lesser, as in `(unsigned)i < n`.
    /// Other values are taken not to be negative anyway, or are given a wrapped form.
    pub(super) fn sign_if_lesser(&self, operand: &Expr, value: &Linear) -> Option<Atom> {
        let symbol = &self.trace[value.as_symbol()?];
        let is_converted = matches!(operand.kind, ExprKind::Cast(_)) && !operand.ty.int()?.signed;
        (is_converted && symbol.low < 0 && matches!(symbol.kind, SymbolKind::Param(_)))
            .then(|| Atom::not_negative(value.clone()))
    }

    fn is_wrapped(&self, symbol: Sym) -> bool {
        matches!(self.trace[symbol].kind, SymbolKind::Merge(join, _) if self.trace.nodes[join].join().is_some_and(|it| it.wrap.is_some()))
    }

    /// Whether input alone, or an earlier wrap, can move a sum by half of a type's range.
    fn is_wild(&self, sum: &Linear, ty: IntType) -> bool {
        let wild = sum
            .terms
            .iter()
            .filter(|(symbol, _)| self.trace[*symbol].tainted || self.is_wrapped(*symbol));
        let (low, high) = self.trace.range(&Linear {
            terms: wild.copied().collect(),
            constant: 0,
        });
        high.saturating_sub(low) >= (1 << (ty.bits - 1)) - 1
    }

    /// The value that an exact sum has in the type of `expr`.
    pub(super) fn fit(&mut self, sum: Linear, subtracts: bool, expr: &Expr) -> Linear {
        let (ty, span) = (&expr.ty, expr.span);
        let Some(int) = ty.int() else { return sum };
        if let Some(value) = sum.as_constant() {
            return int.wrap(value).into();
        }
        let (low, high) = self.trace.range(&sum);
        let is_wild = self.is_wild(&sum, int);
        let (least, most) = (
            Atom::not_negative(&sum + -int.min()),
            Atom::not_negative(&-&sum + int.max()),
        );
        let mut under = low < int.min()
            && (is_wild || !int.signed && (subtracts || self.trace.is_tainted(&sum)));
        let mut over = high > int.max() && is_wild;
        if !(under || over) || self.at.is_none() || self.quiet {
            return sum;
        }
        let (at, key) = (self.here(), Shared::Fitted(sum.clone(), int));
        if let Some(known) = self
            .shared
            .get(&key)
            .filter(|known| self.trace.dominates(self.trace[**known].born, at))
        {
            return (*known).into();
        }
        under = under && !plainly_impossible(&mut self.trace, at, &[least.negated()]);
        over = over && !plainly_impossible(&mut self.trace, at, &[most.negated()]);
        if !(under || over) {
            return sum;
        }
        let period = 1i128 << int.bits;
        let mut ends = Vec::new();
        let cases = [
            (under, least, period, low + period >= int.min()),
            (over, most, -period, high - period <= int.max()),
        ];
        cases
            .iter()
            .filter(|case| case.0)
            .for_each(|case| self.assume(case.1.clone(), span));
        ends.extend(self.at.map(|end| (end, sum.clone())));
        for (_, bound, shift, wraps_once) in cases.into_iter().filter(|case| case.0) {
            self.at = Some(at);
            self.assume(bound.negated(), span);
            let kind = SymbolKind::Computed {
                op: None,
                operands: vec![sum.clone()],
                exact: true,
            };
            let value = if wraps_once {
                &sum + shift
            } else {
                self.trace
                    .add_symbol(self.symbol(kind, Source::Derived, ty, span))
                    .into()
            };
            ends.extend(self.at.map(|end| (end, value)));
        }
        let fitted = self.converge(
            ends,
            ty,
            span,
            Some(Wrap {
                sum,
                ty: int,
                under,
                over,
                converts: matches!(expr.kind, ExprKind::Cast(_)),
            }),
        );
        if let Some(symbol) = fitted.as_symbol().filter(|symbol| self.is_wrapped(*symbol)) {
            self.shared.insert(key, symbol);
        }
        fitted
    }
}
