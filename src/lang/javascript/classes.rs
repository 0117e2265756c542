//! Classes, enums, and methods on a `prototype`.

use std::rc::Rc;

use tree_sitter::Node;

use super::functions::parameters;
use super::{Script, first, has_token, is_function, part};
use crate::ir::{CONSTRUCTOR, Class, Expr, Name, Span, Traits};
use crate::lang::script::{Lower, field, global, number};
use crate::lang::syntax::children;

impl<'s> Script<'s> {
    pub(super) fn this(&self, span: Span) -> Expr {
        let receiver = self.cx.variable("this", span).filter(|_| self.has_receiver);
        receiver.unwrap_or_else(|| global("this", span))
    }

    pub(super) fn class(&mut self, node: Node, name: &str) -> Expr {
        let mut class = Class {
            name: name.into(),
            bases: self.base(node).into_iter().collect(),
            ..Class::default()
        };
        // TypeScript's grammar puts the decorators of a method beside it.
        let mut marks = Vec::new();
        for member in part(node, "body").map_or(Vec::new(), children) {
            match member.kind() {
                "decorator" => marks.extend(self.mark(member)),
                "class_static_block" => children(member).iter().for_each(|it| self.statement(*it)),
                "method_definition" | "field_definition" | "public_field_definition" => {
                    self.class_member(&mut class, member, std::mem::take(&mut marks));
                }
                _ => {}
            }
        }
        self.cx.classes.push(Rc::new(class));
        let value = global(name, self.cx.span(node));
        if let Some(variable) = self.cx.variable(name, value.span) {
            self.cx.assign(variable, value.clone(), value.span);
        }
        value
    }

    fn base(&self, class: Node) -> Option<Name> {
        let mut parts = children(class).into_iter();
        let clause = first(parts.find(|node| node.kind() == "class_heritage")?)?;
        let base = part(clause, "value").unwrap_or(clause);
        matches!(base.kind(), "identifier" | "member_expression").then(|| self.qualified(base))
    }

    fn class_member(
        &mut self,
        class: &mut Class,
        member: Node,
        mut marks: Vec<Name>,
    ) -> Option<()> {
        let key = part(member, "name").or_else(|| part(member, "property"))?;
        let name = self.cx.text(key).trim_matches(['"', '\'']);
        let value = part(member, "value").unwrap_or(member);
        if !is_function(value) {
            class.fields.push((name.into(), self.declared_type(member)));
            let (value, span) = (part(member, "value")?, self.cx.span(member));
            let value = self.expression(value);
            let place = field(global(&class.name, span), name, span);
            self.cx.assign(place, value, span);
            return Some(());
        }
        for parameter in parameters(value) {
            let name = self.parameter_property(parameter);
            let typed = name.map(|name| (name.into(), self.declared_type(parameter)));
            class.fields.extend(typed);
        }
        let is_hidden = |node: &Node| {
            node.kind() == "accessibility_modifier" && self.cx.text(*node) == "private"
        };
        marks.extend(has_token(member, "get").then(|| "<getter>".into()));
        let traits = Traits {
            owner: Some(class.name.clone()),
            has_receiver: !has_token(member, "static"),
            is_private: name.starts_with('#') || children(member).iter().any(is_hidden),
            marks,
            ..Traits::default()
        };
        let is_constructor = name == "constructor";
        self.method(
            if is_constructor { CONSTRUCTOR } else { name },
            value,
            traits,
        );
        Some(())
    }

    pub(super) fn enumeration(&mut self, node: Node) -> Option<()> {
        let (name, mut next) = (self.cx.text(part(node, "name")?), 0);
        for member in children(part(node, "body")?) {
            let span = self.cx.span(member);
            let value = match part(member, "value") {
                Some(value) => self.expression(value),
                None => number(next, span),
            };
            next = value.constant().unwrap_or(next) + 1;
            let place = self.keyed(global(name, span), part(member, "name").unwrap_or(member));
            self.cx.assign(place, value, span);
        }
        self.cx.classes.push(Rc::new(Class {
            name: name.into(),
            is_enum: true,
            ..Class::default()
        }));
        Some(())
    }

    /// The `C` of `C.prototype`.
    pub(super) fn prototype_of(&self, node: Node) -> Option<&'s str> {
        let class = part(node, "object").filter(|class| class.kind() == "identifier")?;
        (self.cx.text(part(node, "property")?) == "prototype").then(|| self.cx.text(class))
    }

    pub(super) fn prototype_class(&mut self, name: &str) {
        if self.prototype_classes.insert(name.into()) {
            self.cx.classes.push(Rc::new(Class {
                name: name.into(),
                ..Class::default()
            }));
        }
    }

    /// `C.prototype.name = function () {}`
    pub(super) fn prototype_method(&mut self, place: Node, value: Node) -> Option<Expr> {
        let class = self.prototype_of(part(place, "object")?)?;
        let name = self.cx.text(part(place, "property")?);
        is_function(value).then_some(())?;
        self.prototype_class(class);
        let traits = Traits {
            owner: Some(class.into()),
            has_receiver: true,
            ..Traits::default()
        };
        self.method(name, value, traits);
        let span = self.cx.span(place);
        Some(field(global(class, span), name, span))
    }
}
