//! Expressions, and operators in particular.

use tree_sitter::Node;

use super::{Script, first, is_function, operator, part};
use crate::ir::{BinaryOp, Expr, Span, Terminator};
use crate::lang::script::{Lower, binary, field, global, number, unknown};
use crate::lang::syntax::children;

pub fn negated(test: Expr) -> Expr {
    let span = test.span;
    binary(BinaryOp::Eq, test, number(0, span), span)
}

impl Script<'_> {
    pub(super) fn any_expression(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        Some(match node.kind() {
            "identifier"
            | "shorthand_property_identifier"
            | "shorthand_property_identifier_pattern" => self.cx.name(self.cx.text(node), span),
            "this" => self.this(span),
            "super" => field(self.this(span), "<super>", span),
            "true" => number(1, span),
            "false" | "null" | "undefined" => number(0, span),
            "number" => self.number_literal(node),
            "string" | "template_string" => self.text_literal(node),
            "regex" => self.regex(node),
            "array" | "object" => self.collection_literal(node)?,
            "member_expression" | "subscript_expression" => self.member(node)?,
            "call_expression" => self.call(node)?,
            "new_expression" => self.construction(node)?,
            "assignment_expression" => self.assignment(node)?,
            "augmented_assignment_expression" | "update_expression" => self.update(node)?,
            "binary_expression" => self.binary_expression(node)?,
            "unary_expression" => self.unary_expression(node)?,
            "ternary_expression" => {
                let arm = |name| move |it: &mut Self| Some(it.expression(part(node, name)?));
                let condition = part(node, "condition")?;
                self.choose(condition, arm("consequence"), arm("alternative"))
            }
            "sequence_expression" => {
                let mut parts = children(node);
                let last = parts.pop()?;
                parts.iter().for_each(|it| self.statement(*it));
                self.expression(last)
            }
            "spread_element" => self.expression(first(node)?),
            "yield_expression" => self.yielded(node),
            "class" => {
                let name = part(node, "name").map_or("<anonymous>", |it| self.cx.text(it));
                self.class(node, name)
            }
            "jsx_element" | "jsx_self_closing_element" => self.element(node)?,
            "jsx_expression" => first(node).map_or(unknown(span), |it| self.expression(it)),
            "meta_property" | "import" | "private_property_identifier" => unknown(span),
            _ if is_function(node) => self.function_value(node),
            _ => return None,
        })
    }

    fn member(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        if let Some(name) = self.exported_name(node) {
            return Some(global(name, span));
        }
        let owner = self.expression(part(node, "object")?);
        let key = part(node, "property").or_else(|| part(node, "index"))?;
        Some(self.keyed(owner, key).at(span))
    }

    fn binary_expression(&mut self, node: Node) -> Option<Expr> {
        let (left, right) = (part(node, "left")?, part(node, "right")?);
        let (symbol, span) = (operator(node), self.cx.span(node));
        if matches!(symbol, "&&" | "||" | "??") {
            return Some(self.either(symbol == "&&", left, right));
        }
        if let Some((test, tested)) = self.type_test(left, right) {
            let value = self.expression(tested);
            let test = self.cx.builtin(test, vec![value], span);
            let is_negated = symbol.starts_with('!');
            return Some(if is_negated { negated(test) } else { test });
        }
        let (left, right) = (self.expression(left), self.expression(right));
        Some(match symbol {
            "in" => self.cx.builtin("<in>", vec![right, left], span),
            "instanceof" => unknown(span),
            "===" | "!==" => self.arithmetic(&symbol[..2], left, right, span),
            _ => self.arithmetic(symbol, left, right, span),
        })
    }

    /// The test that a comparison between `typeof x` and the name of a type is, and its `x`.
    fn type_test<'t>(&self, left: Node<'t>, right: Node<'t>) -> Option<(&'static str, Node<'t>)> {
        let (test, name) = match (operator(left), operator(right)) {
            ("typeof", _) => (left, right),
            (_, "typeof") => (right, left),
            _ => return None,
        };
        let builtin = match &*self.constant_text(name)? {
            "number" | "boolean" | "bigint" => "<is-number>",
            "string" => "<is-text>",
            "undefined" => "<is-undefined>",
            _ => return None,
        };
        Some((builtin, part(test, "argument")?))
    }

    pub(super) fn arithmetic(&mut self, symbol: &str, left: Expr, right: Expr, span: Span) -> Expr {
        // The IR's division is of integers.
        match BinaryOp::from_symbol(symbol).filter(|op| *op != BinaryOp::Div) {
            Some(op) => binary(op, left, right, span),
            None => self.cx.builtin("<number>", vec![unknown(span)], span),
        }
    }

    fn unary_expression(&mut self, node: Node) -> Option<Expr> {
        let (symbol, span) = (operator(node), self.cx.span(node));
        let argument = part(node, "argument")?;
        if symbol == "!" {
            return Some(self.truth(node));
        }
        let value = self.expression(argument);
        Some(match (symbol, value.constant()) {
            ("-", Some(constant)) => number(-constant, span),
            // `~list.indexOf(x)` is a test.
            ("~", None) if argument.kind() == "call_expression" => {
                binary(BinaryOp::Ne, value, number(-1, span), span)
            }
            ("+" | "-" | "~", _) => self.cx.builtin("<number>", vec![value], span),
            ("void", _) => number(0, span),
            _ => unknown(span),
        })
    }

    /// Gives the value back too, because `yield` served as `await` before there was one.
    fn yielded(&mut self, node: Node) -> Expr {
        let span = self.cx.span(node);
        let value = first(node).map_or(unknown(span), |it| self.expression(it));
        let [leave, resume] = self.blocks();
        let branch = Terminator::Branch(unknown(span), leave, resume);
        self.cx.code().end(branch);
        self.cx.code().enter(leave);
        self.cx.return_value(Some(value.clone()), span);
        self.cx.code().enter(resume);
        value
    }
}
