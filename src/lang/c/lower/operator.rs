//! Operators, with C's conversions made explicit.

use super::Lowerer;
use crate::ir::{BinaryOp, Expr, ExprKind, IntType, Span, StmtKind, Type};
use crate::lang::c::tree::Node;

/// The type in which two operands are computed.
fn common(left: &Type, right: &Type) -> Type {
    match (left, right) {
        (Type::Int(a), Type::Int(b)) => Type::Int(a.common(*b)),
        (Type::Float { .. }, _) | (_, Type::Float { .. }) => Type::Float { bytes: 8 },
        _ => Type::Unknown,
    }
}

/// The number of elements, for `sizeof(array) / sizeof(element)` with an element of unknown size.
fn array_length(whole: &Expr, part: &Expr) -> Option<Expr> {
    let ExprKind::Binary(BinaryOp::Mul, count, size) = &whole.kind else {
        return None;
    };
    let same =
        matches!((&size.kind, &part.kind), (ExprKind::SizeOf(a), ExprKind::SizeOf(b)) if a == b);
    same.then(|| Expr::clone(count))
}

impl Lowerer<'_> {
    pub(super) fn operator(&mut self, node: Node, span: Span) -> Option<Expr> {
        let field = |name: &str| node.child_by_field_name(name);
        let symbol = field("operator").map_or("", |operator| self.text(operator));
        Some(match (node.kind(), symbol) {
            ("binary_expression", "&&" | "||" | "and" | "or")
            | ("unary_expression", "!" | "not") => self.truth_value(node, span),
            ("binary_expression", _) => {
                let (left, right) = (
                    self.expression(field("left")?),
                    self.expression(field("right")?),
                );
                self.arithmetic(BinaryOp::from_symbol(symbol)?, left, right, span)
            }
            ("unary_expression", _) => {
                let operand = self.value(field("argument")?);
                let constant = |value: i128| Expr::int(value, IntType::INT, span);
                match symbol {
                    "-" => self.arithmetic(BinaryOp::Sub, constant(0), operand, span),
                    "~" => self.arithmetic(BinaryOp::Xor, operand, constant(-1), span),
                    _ => operand,
                }
            }
            ("assignment_expression", _) => {
                let (place, right) = (self.expression(field("left")?), field("right")?);
                let mut value = self.expression(right);
                if let Some(op) = symbol.strip_suffix('=').and_then(BinaryOp::from_symbol) {
                    if let Type::Sequence { .. } = place.ty {
                        return Some(self.sequence_method(place, "append", vec![value], span));
                    }
                    value = self.arithmetic(op, place.clone(), value, span);
                }
                self.assign(place.clone(), value, span);
                place
            }
            ("update_expression", _) => {
                let operand = field("argument")?;
                let place = self.expression(operand);
                let is_postfix = operand.start_byte() == node.start_byte();
                let is_used = !node.parent().is_some_and(|it| {
                    matches!(it.kind(), "expression_statement" | "for_statement")
                });
                let result = if is_postfix && is_used {
                    self.snapshot(place.clone())
                } else {
                    place.clone()
                };
                let op = if symbol == "++" {
                    BinaryOp::Add
                } else {
                    BinaryOp::Sub
                };
                let value =
                    self.arithmetic(op, place.clone(), Expr::int(1, IntType::INT, span), span);
                self.assign(place, value, span);
                result.at(span)
            }
            ("conditional_expression", _) => self.conditional(node, span)?,
            _ => return None,
        })
    }

    fn truth_value(&mut self, node: Node, span: Span) -> Expr {
        let result = self.code.temporary(Type::BOOL, span);
        let [yes, no, after] = [(); 3].map(|()| self.code.block());
        self.condition(node, yes, no);
        for (block, value) in [(yes, 1), (no, 0)] {
            self.code.enter(block);
            self.code.push(
                StmtKind::Assign(result.clone(), Expr::int(value, IntType::BOOL, span)),
                span,
            );
            self.code.jump(after);
        }
        self.code.enter(after);
        result
    }

    fn conditional(&mut self, node: Node, span: Span) -> Option<Expr> {
        let (test, otherwise) = (
            node.child_by_field_name("condition")?,
            node.child_by_field_name("alternative")?,
        );
        let first = node.child_by_field_name("consequence").unwrap_or(test);
        if (self.file_level
            || self
                .text(test)
                .bytes()
                .all(|byte| !byte.is_ascii_alphabetic()))
            && let Some(constant) = self.constant(test)
        {
            let (taken, idle) = if constant != 0 {
                (first, otherwise)
            } else {
                (otherwise, first)
            };
            self.count_as_idle(idle);
            return Some(self.expression(taken));
        }
        let [yes, no, after] = [(); 3].map(|()| self.code.block());
        self.condition(test, yes, no);
        let arms = [(yes, first), (no, otherwise)].map(|(block, arm)| {
            self.code.enter(block);
            let value = self.value(arm);
            (value, self.code.current())
        });
        let (a, b) = (&arms[0].0.ty, &arms[1].0.ty);
        let ty = match common(a, b) {
            Type::Unknown if a.int().is_some() || a.target() == Some(&Type::Void) => b.clone(),
            Type::Unknown => a.clone(),
            arithmetic => arithmetic,
        };
        let result = self.code.temporary(ty.clone(), span);
        for (value, block) in arms {
            self.code.enter(block);
            let value = self.converted(value, &ty);
            self.code
                .push(StmtKind::Assign(result.clone(), value), span);
            self.code.jump(after);
        }
        self.code.enter(after);
        Some(result)
    }

    pub(super) fn arithmetic(&mut self, op: BinaryOp, left: Expr, right: Expr, span: Span) -> Expr {
        let is_object = |expr: &Expr| expr.ty.is_aggregate() && !expr.ty.is_pointer();
        if is_object(&left) || is_object(&right) {
            let is_text = op == BinaryOp::Add && matches!(left.ty, Type::Sequence { .. });
            let ty = if is_text {
                left.ty.clone()
            } else {
                Type::Unknown
            };
            self.evaluate_all(vec![left, right], span);
            return Expr::unknown(ty, span);
        }
        match (op, left.ty.is_pointer(), right.ty.is_pointer()) {
            (BinaryOp::Add, true, false) => self.offset(left, right, span),
            (BinaryOp::Add, false, true) => self.offset(right, left, span),
            (BinaryOp::Sub, true, false) if right.ty.int().is_some() => {
                let back = Expr::binary(
                    op,
                    Expr::int(0, IntType::LONG, span),
                    right,
                    Type::Int(IntType::LONG),
                    span,
                );
                self.offset(left, back, span)
            }
            (BinaryOp::Sub, true, true) => {
                let long = Type::Int(IntType::LONG);
                let stride = left.ty.target().and_then(Type::size).unwrap_or(1).max(1);
                let bytes = Expr::binary(op, left, right, long.clone(), span);
                Expr::binary(
                    BinaryOp::Div,
                    bytes,
                    Expr::int(stride.into(), IntType::LONG, span),
                    long,
                    span,
                )
            }
            (BinaryOp::Div, ..) if let Some(count) = array_length(&left, &right) => count,
            (BinaryOp::Shl | BinaryOp::Shr, ..) => {
                let ty = left
                    .ty
                    .int()
                    .map_or(Type::Unknown, |int| Type::Int(int.promoted()));
                Expr::binary(op, left.cast(&ty), right, ty, span)
            }
            _ => {
                let ty = common(&left.ty, &right.ty);
                let (left, right) = (left.cast(&ty), right.cast(&ty));
                Expr::binary(
                    op,
                    left,
                    right,
                    if op.is_comparison() { Type::BOOL } else { ty },
                    span,
                )
            }
        }
    }

    /// The value as it is after an implicit conversion to `ty`.
    pub(super) fn converted(&mut self, value: Expr, ty: &Type) -> Expr {
        let span = value.span;
        match (&value.ty, ty) {
            (Type::Sequence { .. }, Type::Sequence { .. }) | (Type::Record(_), Type::Record(_)) => {
                value
            }
            (_, Type::Sequence { .. }) => {
                let temporary = self.code.temporary(ty.clone(), span);
                self.construct(temporary.clone(), vec![value], span);
                temporary
            }
            (from, to)
                if !from.is_pointer()
                    && from.is_aggregate() != to.is_aggregate()
                    && *to != Type::Unknown =>
            {
                // A conversion by a constructor or an operator of a class.
                self.code.push(StmtKind::Eval(value), span);
                Expr::unknown(ty.clone(), span)
            }
            (_, Type::Record(_)) => value,
            _ => value.cast(&ty.clone().decayed()),
        }
    }

    /// The value as a parameter or result of type `ty` receives it.
    pub(super) fn passed_as(&mut self, value: Expr, ty: &Type) -> Expr {
        match ty {
            Type::Reference(to) => {
                let value = self.converted(value, &self.scope.complete(to));
                self.reference_to(value)
            }
            _ => self.converted(value, ty),
        }
    }

    pub(super) fn assign(&mut self, place: Expr, value: Expr, span: Span) {
        let value = match (&place.ty, &value.ty) {
            (Type::Array(..), _) => value,
            (Type::Sequence { .. }, _) => {
                return drop(self.sequence_method(place, "assign", vec![value], span));
            }
            (ty, _) => self.converted(value, ty),
        };
        let kind = if place.is_place() {
            StmtKind::Assign(place, value)
        } else {
            StmtKind::Eval(value)
        };
        self.code.push(kind, span);
    }
}
