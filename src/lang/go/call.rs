//! Calls, and the conversions and built-in functions that look like them.

use tree_sitter::Node;

use super::Go;
use super::expression::{instantiated, unwrapped};
use super::types::{empty, is_channel};
use crate::ir::{Expr, Type};
use crate::lang::script::{Lower, unknown};
use crate::lang::syntax::children;

impl Go<'_> {
    pub(super) fn call(&mut self, node: Node) -> Option<Expr> {
        let function = unwrapped(node.child_by_field_name("function")?);
        let arguments = children(node.child_by_field_name("arguments")?);
        let (name, span) = (self.cx.text(function), self.cx.span(node));
        let is_spread = arguments
            .last()
            .is_some_and(|last| last.kind() == "variadic_argument");
        if self.cx.variable(name, span).is_none() {
            match (name, &arguments[..]) {
                ("new", [ty]) => return Some(empty(self.type_of(*ty), span)),
                ("make", [ty, sizes @ ..]) => {
                    self.arguments(sizes);
                    let made = self.type_of(*ty);
                    let is_kept = is_channel(&made) || self.type_name(*ty).is_some();
                    return Some(empty(if is_kept { made } else { Type::Unknown }, span));
                }
                ("panic", _) => {
                    self.arguments(&arguments);
                    self.cx.throw();
                    return Some(unknown(span));
                }
                ("append", _) if is_spread => {
                    let operands = self.arguments(&arguments);
                    return Some(self.cx.builtin("<extend>", operands, span));
                }
                (_, [operand]) if self.is_type(name) => {
                    let value = self.expression(*operand);
                    return Some(self.convert(value, self.type_named(name)));
                }
                _ => {}
            }
        }
        let mut target = self.expression(function);
        if node.child_by_field_name("type_arguments").is_some() {
            target = instantiated(target);
        }
        let arguments = self.arguments(&arguments);
        Some(self.library_call(target, arguments, span))
    }

    fn arguments(&mut self, nodes: &[Node]) -> Vec<Expr> {
        nodes.iter().map(|node| self.expression(*node)).collect()
    }

    /// `T(x)`. The grammar also reads a call of a generic function with one argument so.
    pub(super) fn conversion(&mut self, node: Node) -> Option<Expr> {
        let ty = node.child_by_field_name("type")?;
        let value = self.expression(node.child_by_field_name("operand")?);
        let is_declared = self.type_name(ty).is_some_and(|name| self.is_type(&name));
        let is_name = matches!(
            ty.kind(),
            "generic_type" | "qualified_type" | "type_identifier"
        );
        if is_name && !is_declared {
            let target = self.expression(ty);
            return Some(self.library_call(target, vec![value], self.cx.span(node)));
        }
        Some(self.convert(value, self.type_of(ty)))
    }
}
