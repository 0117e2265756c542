//! Calls of methods and constructors.

use tree_sitter::Node;

use super::classes::{ANONYMOUS, method_variable};
use super::names::THIS;
use super::{Java, child, children, first, idioms};
use crate::ir::{CONSTRUCTOR, Expr, Span};
use crate::lang::script::{Lower, field, global};

impl Java<'_> {
    pub(super) fn arguments(&mut self, node: Node) -> Vec<Expr> {
        let list = node.child_by_field_name("arguments").map(children);
        let all = list.unwrap_or_default().into_iter();
        all.map(|argument| self.expression(argument)).collect()
    }

    pub(super) fn invocation(&mut self, node: Node) -> Option<Expr> {
        let (name, span) = (self.part(node, "name")?, self.cx.span(node));
        let owner = match node.child_by_field_name("object") {
            // `Interface.super.m()`
            Some(_) if child(node, "super").is_some() => Some(self.parent(span)),
            object => object.map(|object| self.expression(object)),
        };
        let mut args = self.arguments(node);
        let head = node.child_by_field_name("arguments").and_then(first);
        let texts = [node.child_by_field_name("object"), head]
            .map(|part| part.map_or("", |part| self.cx.text(part)));
        let target = match owner {
            Some(owner) => idioms::method(owner, name, &mut args, texts, span),
            None => self.unqualified(name, args.len(), span),
        };
        Some(self.cx.call(target, args, Vec::new(), span))
    }

    pub(super) fn parent(&mut self, span: Span) -> Expr {
        field(self.this(span), "<super>", span)
    }

    fn unqualified(&mut self, name: &str, arity: usize, span: Span) -> Expr {
        if let Some(method) = self.cx.variable(&method_variable(name), span) {
            return method;
        }
        let mut owners = self.owners.iter().enumerate().rev();
        let declared = owners.find_map(|(depth, owner)| {
            let overloads = owner.methods.get(name)?;
            let fitting = overloads.iter().find(|method| method.arity == arity);
            Some((depth, fitting.or(overloads.first())?.is_static))
        });
        let owner = match declared {
            Some((depth, true)) => Some(global(self.owners[depth].name, span)),
            Some((depth, false)) => Some(self.instance(depth, span)),
            None => self.undeclared_owner(name, span),
        };
        owner.map_or_else(|| global(name, span), |owner| field(owner, name, span))
    }

    /// Where a method comes from that this file does not declare: an import, or else a base class.
    fn undeclared_owner(&self, name: &str, span: Span) -> Option<Expr> {
        if let Some(label) = self.cx.imports.get(name) {
            return Some(global(label.rsplit_once('.')?.0, span));
        }
        if let [class] = &self.opened[..]
            && !self.owners.iter().any(|owner| owner.has_bases)
        {
            return Some(global(class, span));
        }
        (self.cx.variable(ANONYMOUS, span))
            .or_else(|| self.cx.variable(THIS, span))
            .or_else(|| Some(global(self.owners.last()?.name, span)))
    }

    pub(super) fn creation(&mut self, node: Node) -> Option<Expr> {
        let label = self.type_label(node.child_by_field_name("type")?);
        let (mut args, span) = (self.arguments(node), self.cx.span(node));
        let has_arguments = !args.is_empty();
        let object = idioms::copied(&label, &mut args)
            .unwrap_or_else(|| self.cx.call(global(&label, span), args, Vec::new(), span));
        Some(match child(node, "class_body") {
            Some(body) => self.anonymous(object, body, has_arguments),
            None => object,
        })
    }

    /// `this(..)` and `super(..)`.
    pub(super) fn delegation(&mut self, node: Node) -> Option<()> {
        let owner = self.expression(node.child_by_field_name("constructor")?);
        let (args, span) = (self.arguments(node), self.cx.span(node));
        let target = field(owner, CONSTRUCTOR, span);
        self.cx.call(target, args, Vec::new(), span);
        Some(())
    }
}
