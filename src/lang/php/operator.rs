//! Operators and casts.

use tree_sitter::Node;

use super::{Php, first, operator, without_parentheses};
use crate::ir::{BinaryOp, Expr, Span, Terminator, Type};
use crate::lang::script::{Logic, Lower, binary, concat, number};

fn sides(node: Node) -> Option<(Node, Node)> {
    node.child_by_field_name("left")
        .zip(node.child_by_field_name("right"))
}

/// `Add` would join strings, which PHP's `+` never does.
fn sum(left: Expr, right: Expr, span: Span) -> Expr {
    let negated = binary(BinaryOp::Sub, number(0, span), right, span);
    binary(BinaryOp::Sub, left, negated, span)
}

pub fn not(test: Expr, span: Span) -> Expr {
    binary(BinaryOp::Eq, test, number(0, span), span)
}

impl Php<'_> {
    /// How a condition is made of others, if it is.
    pub(super) fn connective<'t>(&self, node: Node<'t>) -> Option<Logic<'t>> {
        Some(match (node.kind(), operator(node)) {
            ("parenthesized_expression" | "error_suppression_expression", _) => {
                Logic::Same(first(node)?)
            }
            ("cast_expression", _) if self.cast_type(node)?.starts_with("bool") => {
                Logic::Same(node.child_by_field_name("value")?)
            }
            ("unary_op_expression", "!") => Logic::Not(node.child_by_field_name("argument")?),
            ("binary_expression", "&&" | "and") => sides(node).map(|(a, b)| Logic::And(a, b))?,
            ("binary_expression", "||" | "or") => sides(node).map(|(a, b)| Logic::Or(a, b))?,
            // A loose comparison with a boolean only asks whether the other side is true.
            ("binary_expression", symbol @ ("==" | "!=" | "<>")) => {
                let (left, right) = sides(node)?;
                let mut orders = [(left, right), (right, left)].into_iter();
                let (value, flag) = orders.find(|(_, flag)| flag.kind() == "boolean")?;
                if self.is_true(flag) == (symbol == "==") {
                    Logic::Same(value)
                } else {
                    Logic::Not(value)
                }
            }
            _ => return None,
        })
    }

    pub(super) fn is_true(&self, node: Node) -> bool {
        let text = self.cx.text(without_parentheses(node));
        text.eq_ignore_ascii_case("true")
    }

    pub(super) fn binary_operation(&mut self, node: Node) -> Option<Expr> {
        if self.connective(node).is_some() {
            return Some(self.truth(node));
        }
        let (span, symbol, (left, right)) = (self.cx.span(node), operator(node), sides(node)?);
        Some(match symbol {
            "." => self.concatenation(node),
            "??" => self.either(false, left, right),
            "instanceof" => {
                let object = self.expression(left);
                self.cx.builtin("is_a", vec![object], span)
            }
            "|>" => {
                let (value, target) = (self.expression(left), self.callable(right));
                self.cx.call(target, vec![value], Vec::new(), span)
            }
            "==" | "===" => self.equality(BinaryOp::Eq, left, right, span),
            "!=" | "!==" | "<>" => self.equality(BinaryOp::Ne, left, right, span),
            _ => {
                let has_array = [left, right].map(|side| side.kind());
                let has_array = has_array.contains(&"array_creation_expression");
                let (left, right) = (self.expression(left), self.expression(right));
                self.arithmetic(symbol, left, right, has_array, span)
            }
        })
    }

    fn equality(&mut self, op: BinaryOp, left: Node, right: Node, span: Span) -> Expr {
        let test = self.compared_call(left, right, span);
        match test.or_else(|| self.compared_call(right, left, span)) {
            Some(test) if op == BinaryOp::Eq => test,
            Some(test) => not(test, span),
            None => binary(op, self.expression(left), self.expression(right), span),
        }
    }

    /// A chain of `.` is walked in a loop, because it can be thousands long.
    fn concatenation(&mut self, node: Node) -> Expr {
        let (mut pending, mut parts) = (vec![node], Vec::new());
        while let Some(part) = pending.pop() {
            match sides(part) {
                Some((left, right)) if operator(part) == "." => pending.extend([right, left]),
                _ => parts.push(self.expression(part)),
            }
        }
        concat(parts, self.cx.span(node))
    }

    fn arithmetic(
        &mut self,
        symbol: &str,
        left: Expr,
        right: Expr,
        has_array: bool,
        span: Span,
    ) -> Expr {
        match (symbol, BinaryOp::from_symbol(symbol)) {
            ("+", _) if has_array => self.cx.builtin("array_merge", vec![left, right], span),
            ("+", _) => sum(left, right, span),
            (".", _) => concat(vec![left, right], span),
            // The IR's division is that of integers.
            ("/", _) | (_, None) => Expr::unknown(Type::INT, span),
            (_, Some(op)) => binary(op, left, right, span),
        }
    }

    pub(super) fn augmented_assignment(&mut self, node: Node) -> Option<Expr> {
        let (span, (left, right)) = (self.cx.span(node), sides(node)?);
        let (symbol, place) = (operator(node).strip_suffix('=')?, self.expression(left));
        if symbol == "??" {
            let [unset, after] = self.blocks();
            self.cx
                .code()
                .end(Terminator::Branch(place.clone(), after, unset));
            self.cx.code().enter(unset);
            let value = self.expression(right);
            self.cx.assign(place.clone(), value, span);
            self.cx.code().fall_into(after);
        } else {
            let has_array = right.kind() == "array_creation_expression";
            let operand = self.expression(right);
            let value = self.arithmetic(symbol, place.clone(), operand, has_array, span);
            self.cx.assign(place.clone(), value, span);
        }
        Some(place)
    }

    pub(super) fn update(&mut self, node: Node) -> Option<Expr> {
        let (span, argument) = (self.cx.span(node), node.child_by_field_name("argument")?);
        let place = self.expression(argument);
        let is_postfix = argument.start_byte() == node.start_byte();
        let before = is_postfix.then(|| self.cx.hold(place.clone()));
        let step = number(if operator(node) == "++" { -1 } else { 1 }, span);
        let value = binary(BinaryOp::Sub, place.clone(), step, span);
        self.cx.assign(place.clone(), value, span);
        Some(before.unwrap_or(place))
    }

    pub(super) fn unary_operation(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        // In `"$list[-1]"` the operand has no field.
        let value = match operator(node) {
            "!" => return Some(self.truth(node)),
            _ => self.expression(first(node)?),
        };
        Some(match (operator(node), value.constant()) {
            ("+", _) => sum(number(0, span), value, span),
            ("~", _) => binary(BinaryOp::Xor, value, number(-1, span), span),
            (_, Some(constant)) => number(-constant, span),
            _ => binary(BinaryOp::Sub, number(0, span), value, span),
        })
    }

    fn cast_type(&self, node: Node) -> Option<String> {
        let name = self.cx.text(node.child_by_field_name("type")?);
        Some(name.to_ascii_lowercase())
    }

    pub(super) fn cast(&mut self, node: Node) -> Option<Expr> {
        let (span, value) = (self.cx.span(node), node.child_by_field_name("value")?);
        Some(match self.cast_type(node)?.as_str() {
            "string" | "binary" | "array" | "object" => self.expression(value),
            "bool" | "boolean" => self.truth(value),
            _ => {
                let value = self.expression(value);
                self.cx.builtin("<number>", vec![value], span)
            }
        })
    }
}
