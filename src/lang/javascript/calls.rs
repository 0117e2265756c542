//! Calls, and the idioms whose meaning depends on how a call is written.

use tree_sitter::Node;

use super::expressions::negated;
use super::{Script, bare, is_function, operator, part};
use crate::ir::{CONSTRUCTOR, Expr, Span, Traits, Type};
use crate::lang::script::{Lower, field, global, index, string, unknown};
use crate::lang::syntax::children;

pub fn arguments(call: Node) -> Vec<Node> {
    let list = part(call, "arguments").filter(|list| list.kind() == "arguments");
    let all = list.map_or(Vec::new(), children);
    all.into_iter().map(bare).collect()
}

impl<'s> Script<'s> {
    pub(super) fn values(&mut self, nodes: &[Node]) -> Vec<Expr> {
        nodes.iter().map(|node| self.expression(*node)).collect()
    }

    pub(super) fn call_with(&mut self, target: Expr, args: &[Node], span: Span) -> Expr {
        let args = self.values(args);
        self.cx.call(target, args, Vec::new(), span)
    }

    /// The receiver and the name of a method that is called.
    fn method_of<'t>(&self, call: Node<'t>) -> Option<(Node<'t>, &'s str)> {
        let callee = part(call, "function")?;
        let name = self.cx.text(part(callee, "property")?);
        Some((part(callee, "object")?, name))
    }

    pub(super) fn call(&mut self, node: Node) -> Option<Expr> {
        let (callee, span) = (part(node, "function")?, self.cx.span(node));
        if let Some(module) = self.required(node) {
            return Some(global(&module, span));
        }
        let list = part(node, "arguments")?;
        if list.kind() == "template_string" {
            return Some(self.tagged(callee, list, span));
        }
        let args = arguments(node);
        let idiom = match self.method_of(node) {
            Some((receiver, name)) => self
                .method_idiom(receiver, name, &args, span)
                .or_else(|| self.jquery_method(receiver, name, &args, span)),
            None => self.function_idiom(self.cx.text(callee), &args, span),
        };
        Some(idiom.unwrap_or_else(|| {
            let mut target = self.expression(callee);
            if callee.kind() == "super" {
                target = field(target, CONSTRUCTOR, span);
            }
            self.call_with(target, &args, span)
        }))
    }

    /// A tag gets the substitutions apart from the text, and libraries' tags bind or escape them.
    fn tagged(&mut self, tag: Node, template: Node, span: Span) -> Expr {
        if self.cx.text(tag) == "String.raw" {
            return self.text_literal(template);
        }
        let (target, mut args) = (self.expression(tag), vec![unknown(span)]);
        args.extend(self.substituted(template));
        self.cx.call(target, args, Vec::new(), span)
    }

    fn function_idiom(&mut self, name: &str, args: &[Node], span: Span) -> Option<Expr> {
        match (name, args) {
            ("isNaN", &[value]) => Some(self.is_not_a_number(value, span)),
            // A timer takes a function as well as code, and only the syntax tells which.
            ("setTimeout" | "setInterval", &[code, ..]) if self.leading_text(code).is_some() => {
                Some(self.call_with(global("eval", span), &[code], span))
            }
            ("$" | "jQuery", [_, ..]) => Some(self.jquery(args, span)),
            _ => None,
        }
    }

    /// The operand of `Number(x)` or `+x`, which are numbers only if all of `x` is one.
    fn converted<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        match part(node, "function").map(|callee| self.cx.text(callee)) {
            Some("Number") => arguments(node).first().copied(),
            _ => part(node, "argument").filter(|_| operator(node) == "+"),
        }
    }

    fn is_not_a_number(&mut self, value: Node, span: Span) -> Expr {
        let tested = self.converted(value).unwrap_or(value);
        negated(self.call_with(global("<is-number>", span), &[tested], span))
    }

    fn method_idiom(&mut self, owner: Node, name: &str, args: &[Node], span: Span) -> Option<Expr> {
        let owner_text = self.cx.text(owner);
        match (name, args) {
            ("setTimeout" | "setInterval", _) => self.function_idiom(name, args, span),
            ("isNaN", &[value]) if self.converted(value).is_some() => {
                Some(self.is_not_a_number(value, span))
            }
            ("isInteger" | "isSafeInteger" | "isFinite", &[value]) if owner_text == "Number" => {
                Some(negated(self.is_not_a_number(value, span)))
            }
            ("call", [_, _]) if owner_text.ends_with(".hasOwnProperty") => {
                Some(self.call_with(global("<in>", span), args, span))
            }
            ("call", [this, rest @ ..]) if matches!(this.kind(), "this" | "null" | "undefined") => {
                let target = self.expression(owner);
                Some(self.call_with(target, rest, span))
            }
            ("apply", &[this, list]) if matches!(this.kind(), "this" | "null" | "undefined") => {
                let target = self.expression(owner);
                let any = index(self.expression(list), unknown(span), span);
                Some(self.cx.call(target, vec![any], Vec::new(), span))
            }
            ("bind", &[this]) if is_function(owner) || this.kind() == "this" => {
                // `function () {}.bind(this)` is how an arrow function used to be written.
                Some(self.expression(owner))
            }
            ("join", &[new]) => {
                let (text, _) = self.method_of(owner).filter(|(_, name)| *name == "split")?;
                let [old] = arguments(owner).try_into().ok()?;
                let target = field(self.expression(text), "replaceAll", span);
                Some(self.call_with(target, &[old, new], span))
            }
            ("join", []) => {
                let target = field(self.expression(owner), name, span);
                let comma = string(",", span);
                Some(self.cx.call(target, vec![comma], Vec::new(), span))
            }
            _ => None,
        }
    }

    pub(super) fn construction(&mut self, node: Node) -> Option<Expr> {
        let (class, args) = (part(node, "constructor")?, arguments(node));
        let span = self.cx.span(node);
        if let ("Promise", &[executor]) = (self.cx.text(class), &*args) {
            return Some(self.scoped(|it| it.promise(executor, span)));
        }
        let target = self.expression(class);
        Some(self.call_with(target, &args, span))
    }

    /// A promise stands for the value that its executor resolves it with.
    fn promise(&mut self, executor: Node, span: Span) -> Expr {
        const RESOLVED: &str = "<resolved>";
        let result = self.cx.declare(RESOLVED, Type::Unknown, span);
        self.cx.assign(result.clone(), unknown(span), span);
        let resolve = self.closure("resolve", Traits::default(), span, |it| {
            let value = it.cx.parameter("value", Type::Unknown, span);
            let place = it.cx.name(RESOLVED, span);
            it.cx.assign(place, value, span);
        });
        let executor = self.expression(executor);
        let args = vec![resolve, unknown(span)];
        self.cx.call(executor, args, Vec::new(), span);
        result
    }
}
