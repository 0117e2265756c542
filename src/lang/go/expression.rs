//! Expressions other than calls and literals.

use tree_sitter::Node;

use super::Go;
use super::literal::{integer, text_of};
use crate::ir::{BinaryOp, Expr, ExprKind, Span, Type};
use crate::lang::script::{Lower, binary, field, global, index, number, string, unknown};
use crate::lang::syntax::children;

pub fn operator(symbol: &str) -> Option<BinaryOp> {
    BinaryOp::from_symbol(if symbol == "&^" { "&" } else { symbol })
}

/// An expression without its parentheses.
pub fn unwrapped(mut node: Node) -> Node {
    while node.kind() == "parenthesized_expression"
        && let Some(inner) = children(node).pop()
    {
        node = inner;
    }
    node
}

impl Go<'_> {
    pub(super) fn value(&mut self, node: Node) -> Option<Expr> {
        let (text, span) = (self.cx.text(node), self.cx.span(node));
        let child = |name| node.child_by_field_name(name);
        Some(match node.kind() {
            "identifier" | "type_identifier" => self.name(text, span),
            "true" => number(1, span),
            "false" | "nil" => number(0, span),
            "int_literal" => match integer(text) {
                Some(value) => number(value, span),
                None => Expr::unknown(Type::INT, span),
            },
            "iota" | "float_literal" | "imaginary_literal" => Expr::unknown(Type::INT, span),
            "interpreted_string_literal" | "raw_string_literal" | "rune_literal" => {
                string(&text_of(text), span)
            }
            "composite_literal" => self.composite(child("body")?, child("type"), span),
            "func_literal" => self.function_literal(node),
            "parenthesized_expression" | "variadic_argument" | "literal_element" => {
                self.expression(children(node).pop()?)
            }
            "selector_expression" => self.member(child("operand")?, child("field")?, span),
            "qualified_type" => self.member(child("package")?, child("name")?, span),
            "package_identifier" => self.name(text, span),
            "index_expression" => self.element(node)?,
            "slice_expression" => self.slice(node)?,
            "unary_expression" => self.unary(node)?,
            "binary_expression" => match self.part(node, "operator") {
                "&&" | "||" => self.truth(node),
                symbol => {
                    let left = self.expression(child("left")?);
                    let right = self.expression(child("right")?);
                    binary(operator(symbol)?, left, right, span)
                }
            },
            "call_expression" => self.call(node)?,
            "type_conversion_expression" => self.conversion(node)?,
            "type_assertion_expression" => {
                let value = self.expression(child("operand")?);
                self.convert(value, self.declared_type(node))
            }
            "type_instantiation_expression" | "generic_type" => {
                let generic = self.expression(child("type")?);
                instantiated(generic)
            }
            "case" => unknown(span),
            kind if kind.ends_with("_type") => unknown(span),
            _ => return None,
        })
    }

    fn name(&self, name: &str, span: Span) -> Expr {
        let value = self.cx.name(name, span);
        match (&value.kind, self.globals.get(name)) {
            (ExprKind::Global(_), Some(ty)) => Expr {
                ty: ty.clone(),
                ..value
            },
            _ => value,
        }
    }

    fn member(&mut self, owner: Node, member: Node, span: Span) -> Expr {
        let is_import = self.cx.imports.contains_key(self.cx.text(owner));
        let (owner, member) = (self.expression(owner), self.cx.text(member));
        match &owner.kind {
            ExprKind::Global(package) if is_import => global(&format!("{package}.{member}"), span),
            _ => field(owner, member, span),
        }
    }

    fn element(&mut self, node: Node) -> Option<Expr> {
        let (key, span) = (node.child_by_field_name("index")?, self.cx.span(node));
        let owner = self.expression(node.child_by_field_name("operand")?);
        let name = self.cx.text(key);
        if self.is_type(name) && self.cx.variable(name, span).is_none() {
            return Some(owner);
        }
        let key = self.expression(key);
        let is_constant = matches!(key.kind, ExprKind::Int(_) | ExprKind::Str(_));
        // A map to `bool` is Go's set: where its element is true, the key is one of its own.
        if !is_constant && self.is_tested(node) {
            return Some(self.cx.builtin("<in>", vec![owner, key], span));
        }
        Some(Expr {
            ty: owner.ty.clone(),
            ..index(owner, key, span)
        })
    }

    fn is_tested(&self, node: Node) -> bool {
        node.parent().is_some_and(|parent| {
            parent.kind() == "if_statement"
                || matches!(self.part(parent, "operator"), "!" | "&&" | "||")
        })
    }

    fn slice(&mut self, node: Node) -> Option<Expr> {
        let whole = self.expression(node.child_by_field_name("operand")?);
        let mut operands = vec![whole];
        for bound in ["start", "end", "capacity"] {
            let bound = node.child_by_field_name(bound);
            operands.extend(bound.map(|bound| self.expression(bound)));
        }
        if operands.len() == 1 {
            return operands.pop();
        }
        Some(self.cx.builtin("<slice>", operands, self.cx.span(node)))
    }

    fn unary(&mut self, node: Node) -> Option<Expr> {
        let (symbol, span) = (self.part(node, "operator"), self.cx.span(node));
        if symbol == "!" {
            return Some(self.truth(node));
        }
        let operand = self.expression(node.child_by_field_name("operand")?);
        Some(match (symbol, operand.constant()) {
            ("-", Some(value)) => number(-value, span),
            ("-", None) => binary(BinaryOp::Sub, number(0, span), operand, span),
            ("^", _) => binary(BinaryOp::Xor, number(-1, span), operand, span),
            ("<-", _) => index(operand, unknown(span), span),
            _ => operand,
        })
    }

    /// A conversion or a type assertion.
    pub(super) fn convert(&mut self, value: Expr, ty: Type) -> Expr {
        if self.is_number(&ty) {
            let span = value.span;
            return self.cx.builtin("<number>", vec![value], span);
        }
        Expr { ty, ..value }
    }
}

/// The grammar reads `table[key]` as a generic with its type argument when it is called. Only
/// what is declared at package level can be generic.
pub fn instantiated(generic: Expr) -> Expr {
    let span = generic.span;
    match generic.kind {
        ExprKind::Global(_) => generic,
        _ => index(generic, unknown(span), span),
    }
}
