//! Calls of functions, methods and constructors.

use tree_sitter::Node;

use super::names::{THIS, capitalised, is_name, last_part, method_name};
use super::{Php, child_of_kind, first};
use crate::ir::{Expr, Name, Span};
use crate::lang::script::{Lower, field, global, index};
use crate::lang::syntax::children;

/// The expressions that a call passes.
pub fn arguments(call: Node) -> Vec<Node> {
    let all = child_of_kind(call, "arguments").map(children);
    let values = all.into_iter().flatten();
    values
        .filter_map(|argument| children(argument).pop())
        .collect()
}

/// Whether it is `f(...)`, which makes a closure and calls nothing.
fn is_reference(call: Node) -> bool {
    let only = child_of_kind(call, "arguments").and_then(first);
    only.is_some_and(|only| only.kind() == "variadic_placeholder")
}

impl Php<'_> {
    /// Calls `target` with the arguments of the node.
    fn call_with(&mut self, target: Expr, call: Node, span: Span) -> Expr {
        if is_reference(call) {
            return target;
        }
        let (mut values, mut keywords) = (Vec::new(), Vec::<Name>::new());
        let all = child_of_kind(call, "arguments").map(children);
        for argument in all.into_iter().flatten() {
            if let Some(value) = children(argument).pop() {
                values.push(self.expression(value));
                let name = argument.child_by_field_name("name");
                keywords.extend(name.map(|name| format!("${}", self.cx.text(name)).into()));
            }
        }
        self.cx.call(target, values, keywords, span)
    }

    /// The name of the function, if the node calls one by its name.
    pub(super) fn called_function(&self, node: Node) -> Option<Name> {
        let function = node.child_by_field_name("function")?;
        is_name(function).then(|| self.function_name(function))
    }

    pub(super) fn function_call(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        let target = match self.called_function(node) {
            Some(name) => match self.idiom(&name, &arguments(node), span) {
                Some(value) => return Some(value),
                None => global(&name, span),
            },
            None => self.callable(node.child_by_field_name("function")?),
        };
        Some(self.call_with(target, node, span))
    }

    fn method(&mut self, owner: Expr, name: Node, span: Span) -> Expr {
        match name.kind() {
            "name" => field(owner, &method_name(self.cx.text(name)), span),
            _ => index(owner, self.expression(name), span),
        }
    }

    pub(super) fn method_call(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        let owner = self.expression(node.child_by_field_name("object")?);
        let target = self.method(owner, node.child_by_field_name("name")?, span);
        Some(self.call_with(target, node, span))
    }

    pub(super) fn static_call(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        let name = node.child_by_field_name("name")?;
        let owner = self.static_owner(node.child_by_field_name("scope")?, name);
        let target = self.method(owner, name, span);
        Some(self.call_with(target, node, span))
    }

    /// `self::`, `static::` and `parent::` pass `$this` on, where there is one.
    fn static_owner(&mut self, scope: Node, method: Node) -> Expr {
        let span = self.cx.span(scope);
        if !is_name(scope) {
            return self.expression(scope);
        }
        let method = method_name(self.cx.text(method));
        let is_static = (self.class.iter()).any(|class| class.static_methods.contains(&method));
        let this = self.cx.variable(THIS, span).filter(|_| !is_static);
        match (self.cx.text(scope).to_ascii_lowercase().as_str(), this) {
            ("parent", Some(this)) => field(this, "<super>", span),
            ("self" | "static", Some(this)) => this,
            _ => global(&self.class_name(scope), span),
        }
    }

    pub(super) fn creation(&mut self, node: Node) -> Option<Expr> {
        let (span, class) = (self.cx.span(node), first(node)?);
        if class.kind() == "anonymous_class" {
            let name = format!("Anonymous@{}:{}", span.file.0, span.start);
            self.class_declaration(class, &name)?;
            return Some(self.call_with(global(&name, span), class, span));
        }
        let target = if is_name(class) {
            global(&self.class_name(class), span)
        } else {
            self.expression(class)
        };
        Some(self.call_with(target, node, span))
    }

    /// What a value calls: `'name'`, `'Class::name'`, `[$object, 'name']` or a closure.
    pub(super) fn callable(&mut self, node: Node) -> Expr {
        self.named_callable(node)
            .unwrap_or_else(|| self.expression(node))
    }

    pub(super) fn named_callable(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        if let Some(text) = self.plain_string(node) {
            return Some(match last_part(&text).split_once("::") {
                Some((class, name)) => {
                    field(global(&capitalised(class), span), &method_name(name), span)
                }
                None => global(&last_part(&text).to_ascii_lowercase(), span),
            });
        }
        let ("array_creation_expression", &[owner, name]) = (node.kind(), &children(node)[..])
        else {
            return None;
        };
        let (owner, name) = (first(owner)?, self.plain_string(first(name)?)?);
        let owner = match (self.plain_string(owner), owner.kind()) {
            (Some(class), _) => global(&capitalised(last_part(&class)), span),
            (_, "class_constant_access_expression") => {
                global(&self.class_name(first(owner)?), span)
            }
            _ => self.expression(owner),
        };
        Some(field(owner, &method_name(&name), span))
    }
}
