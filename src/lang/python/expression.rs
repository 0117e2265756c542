//! Expressions and their operators.

use tree_sitter::Node;

use super::frontend::MENDED_EXEC;
use super::literal::{any_element, integer, list, some_number};
use super::{Python, first, operator, unwrapped};
use crate::ir::{BinaryOp, Expr, ExprKind, Span, Terminator};
use crate::lang::script::{Lower, binary, field, index, number, unknown};
use crate::lang::syntax::{children, fields};

pub(super) fn negated(test: Expr) -> Expr {
    let span = test.span;
    binary(BinaryOp::Eq, test, number(0, span), span)
}

fn is_sequence(value: &Expr) -> bool {
    matches!(value.kind, ExprKind::Str(_) | ExprKind::Collection(_))
}

impl Python<'_> {
    pub(super) fn value(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        let part = |name| node.child_by_field_name(name);
        Some(match node.kind() {
            "identifier" => self.read(self.cx.text(node), span),
            "integer" => integer(self.cx.text(node), span),
            "float" => some_number(span),
            "true" => number(1, span),
            "false" | "none" => number(0, span),
            "ellipsis" | "slice" => unknown(span),
            "string" | "concatenated_string" => self.text(node),
            "list" | "tuple" | "set" | "dictionary" | "expression_list" | "pattern_list" => {
                self.display(node)?
            }
            "list_comprehension"
            | "set_comprehension"
            | "dictionary_comprehension"
            | "generator_expression" => self.comprehension(node)?,
            "parenthesized_expression"
            | "parenthesized_list_splat"
            | "await"
            | "list_splat"
            | "dictionary_splat" => self.expression(first(node)?),
            "attribute" => {
                let owner = self.expression(part("object")?);
                field(owner, self.cx.text(part("attribute")?), span)
            }
            "subscript" => self.subscript(node)?,
            "call" => self.call(node)?,
            "lambda" => self.lambda(node)?,
            "not_operator" => self.truth(node),
            "boolean_operator" => {
                self.either(operator(node) == "and", part("left")?, part("right")?)
            }
            "conditional_expression" => {
                let [yes, test, no] = children(node).try_into().ok()?;
                self.choose(
                    test,
                    |it| Some(it.expression(yes)),
                    |it| Some(it.expression(no)),
                )
                .at(span)
            }
            "comparison_operator" => self.comparison(node)?,
            "unary_operator" => {
                let value = self.expression(part("argument")?);
                match (operator(node), value.constant()) {
                    ("-", Some(value)) => number(-value, span),
                    _ => self.cx.builtin("<number>", vec![value], span),
                }
            }
            "binary_operator" => {
                let left = self.expression(part("left")?);
                self.operate(operator(node), left, part("right")?, span)
            }
            "augmented_assignment" => {
                let (target, symbol) = (part("left")?, operator(node).trim_end_matches('='));
                let old = self.expression(target);
                let new = self.operate(symbol, old, part("right")?, span);
                self.bind(target, new.clone(), span);
                new
            }
            "assignment" => self.assignment(node)?,
            "named_expression" => {
                let value = self.expression(part("value")?);
                self.bind(part("name")?, value, span);
                self.expression(part("name")?)
            }
            "as_pattern" => {
                let value = self.expression(first(node)?);
                self.bind(part("alias")?, value.clone(), span);
                value
            }
            "yield" => self.yield_value(node),
            _ => return None,
        })
    }

    fn assignment(&mut self, node: Node) -> Option<Expr> {
        let (target, span) = (node.child_by_field_name("left")?, self.cx.span(node));
        let Some(right) = node.child_by_field_name("right") else {
            return Some(unknown(span));
        };
        if self.cx.text(node).starts_with(MENDED_EXEC) {
            // `exec code in names` reads as a comparison.
            let has_names = matches!(right.kind(), "comparison_operator" | "expression_list");
            let code = self.expression(if has_names { first(right)? } else { right });
            return Some(self.cx.builtin("exec", vec![code], span));
        }
        let maker = right.child_by_field_name("function");
        if let Some(maker) = maker.and_then(|maker| self.label(maker)) {
            self.instances.insert(self.cx.text(target), maker);
        }
        let value = self.expression(right);
        let is_chained = node.parent().is_some_and(|it| it.kind() == "assignment");
        let value = if is_chained {
            self.cx.hold(value)
        } else {
            value
        };
        self.bind(target, value.clone(), span);
        Some(value)
    }

    fn subscript(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        let owner = self.expression(node.child_by_field_name("value")?);
        let keys = fields(node, "subscript");
        if let [slice] = keys[..]
            && slice.kind() == "slice"
        {
            for bound in children(slice) {
                self.expression(bound);
            }
            return Some(self.cx.builtin("<slice>", vec![owner], span));
        }
        let keys: Vec<Expr> = keys.into_iter().map(|key| self.expression(key)).collect();
        let key = match &keys[..] {
            [key] if key.constant().is_none_or(|position| position >= 0) => key.clone(),
            _ => unknown(span),
        };
        Some(index(owner, key, span))
    }

    /// Operators mean other things for strings, lists and paths than for numbers.
    fn operate(&mut self, symbol: &str, left: Expr, right: Node, span: Span) -> Expr {
        let is_tuple = unwrapped(right).kind() == "tuple";
        let right = self.expression(right);
        let (builtin, args) = match (symbol, &right.kind) {
            ("%", ExprKind::Collection(values)) if is_tuple => {
                let values = values.iter().map(|(_, value)| value.clone());
                ("<percent>", [left].into_iter().chain(values).collect())
            }
            ("%", _) if left.constant().is_none() => ("<percent>", vec![left, right]),
            ("/", _) if left.constant().or(right.constant()).is_none() => {
                ("<divide>", vec![left, right])
            }
            ("*", _) if is_sequence(&left) => ("<repeat>", vec![left]),
            ("*", _) if is_sequence(&right) => ("<repeat>", vec![right]),
            // Whatever the left side is, the sum is a list.
            ("+", ExprKind::Collection(_)) => {
                let left = binary(BinaryOp::Add, list([], span), left, span);
                return binary(BinaryOp::Add, left, right, span);
            }
            ("|", _) if left.constant().or(right.constant()).is_none() => {
                ("<union>", vec![left, right])
            }
            _ => match BinaryOp::from_symbol(if symbol == "//" { "/" } else { symbol }) {
                Some(op) => return binary(op, left, right, span),
                None => ("<number>", vec![unknown(span)]),
            },
        };
        self.cx.builtin(builtin, args, span)
    }

    fn comparison(&mut self, node: Node) -> Option<Expr> {
        let (span, mut symbols) = (self.cx.span(node), fields(node, "operators"));
        // Some versions of the grammar give each word of `not in` and `is not` the field.
        symbols.dedup_by(|next, last| last.next_sibling() == Some(*next));
        let operands = children(node);
        if let ([left, right], [symbol]) = (&operands[..], &symbols[..])
            && let Some(test) = self.path_test(*left, symbol.kind(), *right, span)
        {
            return Some(test);
        }
        let mut left = self.expression(*operands.first()?);
        let mut all = None;
        for (symbol, right) in symbols.iter().zip(&operands[1..]) {
            let mut right = self.expression(*right);
            // Each operand in the middle is used twice.
            if operands.len() > 2 {
                right = self.cx.hold(right);
            }
            let test = self.compare(left, symbol.kind(), right.clone(), span)?;
            all = Some(match all {
                Some(earlier) => self.cx.hold(binary(BinaryOp::And, earlier, test, span)),
                None => test,
            });
            left = right;
        }
        all
    }

    pub(super) fn compare(
        &mut self,
        left: Expr,
        symbol: &str,
        right: Expr,
        span: Span,
    ) -> Option<Expr> {
        let op = match symbol {
            "in" => return Some(self.cx.builtin("<in>", vec![right, left], span)),
            "not in" => return self.compare(left, "in", right, span).map(negated),
            "is" => BinaryOp::Eq,
            "is not" | "<>" => BinaryOp::Ne,
            _ => BinaryOp::from_symbol(symbol)?,
        };
        Some(binary(op, left, right, span))
    }

    fn yield_value(&mut self, node: Node) -> Expr {
        let span = self.cx.span(node);
        let value = first(node).map(|value| self.expression(value));
        let is_from = node.child(1).is_some_and(|word| word.kind() == "from");
        let value = value.map(|it| if is_from { any_element(it) } else { it });
        let [leave, resume] = self.blocks();
        let fork = Terminator::Branch(unknown(span), leave, resume);
        self.cx.code().end(fork);
        self.cx.code().enter(leave);
        self.cx.return_value(value, span);
        self.cx.code().enter(resume);
        unknown(span)
    }
}
