//! Classes, interfaces, traits and enums.

use std::rc::Rc;

use tree_sitter::Node;

use super::function::parameters;
use super::names::{ClassScope, capitalised, is_name, method_name};
use super::{Php, child_of_kind, first};
use crate::ir::{CONSTRUCTOR, Class, Expr, ExprKind, Name, Traits};
use crate::lang::script::{Lower, global};
use crate::lang::syntax::children;

fn is_static(member: Node) -> bool {
    child_of_kind(member, "static_modifier").is_some()
}

/// Whether a default tells what a property holds later. A flag or an empty value does not.
fn is_setting(default: &Expr) -> bool {
    match &default.kind {
        ExprKind::Int(_) => false,
        ExprKind::Str(text) => !text.is_empty(),
        ExprKind::Collection(entries) => !entries.is_empty(),
        _ => true,
    }
}

impl Php<'_> {
    pub(super) fn class_declaration(&mut self, node: Node, name: &str) -> Option<()> {
        let name = capitalised(name);
        let members = children(node.child_by_field_name("body")?);
        let of_kind = |kind| members.iter().copied().filter(move |it| it.kind() == kind);
        // In the order in which methods are looked up: traits, the parent, interfaces.
        let parent = child_of_kind(node, "base_clause");
        let clauses = of_kind("use_declaration")
            .chain(parent)
            .chain(child_of_kind(node, "class_interface_clause"));
        let bases = clauses.flat_map(children).filter(|base| is_name(*base));
        let mut class = Class {
            name: name.clone(),
            bases: bases.map(|base| self.class_name(base)).collect(),
            fields: Vec::new(),
            is_enum: node.kind() == "enum_declaration",
        };
        let statics = of_kind("method_declaration").filter(|method| is_static(*method));
        let scope = ClassScope {
            name: name.clone(),
            parent: parent.and_then(first).map(|base| self.class_name(base)),
            static_methods: statics.map(|method| self.member_name(method)).collect(),
        };
        let has_constructor =
            of_kind("method_declaration").any(|method| self.member_name(method) == CONSTRUCTOR);
        let outer = self.class.replace(scope);
        for member in members {
            match member.kind() {
                "method_declaration" => {
                    self.method_declaration(member, &mut class, has_constructor)
                }
                "property_declaration" => self.properties(member, &mut class),
                "const_declaration" => self.constants(member, &format!("{name}.")),
                _ => {}
            }
        }
        self.class = outer;
        self.cx.classes.push(Rc::new(class));
        Some(())
    }

    fn member_name(&self, method: Node) -> Name {
        let name = method.child_by_field_name("name");
        method_name(name.map_or("", |name| self.cx.text(name)))
    }

    fn method_declaration(&mut self, node: Node, class: &mut Class, has_constructor: bool) {
        for parameter in parameters(node) {
            if parameter.kind() == "property_promotion_parameter" {
                let name = self.parameter_name(parameter).trim_start_matches('$');
                let ty = self.declared_type(parameter, "type");
                class.fields.push((name.into(), ty));
            }
        }
        let mut name = self.member_name(node);
        let visibility = child_of_kind(node, "visibility_modifier").map(|it| self.cx.text(it));
        // Before PHP 8, a constructor could have the name of its class.
        if !has_constructor && !is_static(node) && name.eq_ignore_ascii_case(&class.name) {
            name = CONSTRUCTOR.into();
        }
        let traits = Traits {
            owner: Some(class.name.clone()),
            has_receiver: !is_static(node),
            is_private: visibility.is_some_and(|it| it.eq_ignore_ascii_case("private")),
            ..Traits::default()
        };
        self.named_function(node, &name, traits);
    }

    fn properties(&mut self, node: Node, class: &mut Class) {
        for element in children(node) {
            if element.kind() == "property_hook_list" {
                self.cx.opaque(element);
            }
            if element.kind() != "property_element" {
                continue;
            }
            let (mut name, span) = (self.parameter_name(element), self.cx.span(element));
            if !is_static(node) {
                name = name.trim_start_matches('$');
                let ty = self.declared_type(node, "type");
                class.fields.push((name.into(), ty));
            }
            if let Some(value) = element.child_by_field_name("default_value") {
                let value = self.expression(value);
                if is_setting(&value) {
                    let place = global(&format!("{}.{name}", class.name), span);
                    self.cx.assign(place, value, span);
                }
            }
        }
    }

    /// `const A = 1, B = 2;`
    pub(super) fn constants(&mut self, node: Node, prefix: &str) {
        for element in children(node) {
            if let ("const_element", &[name, value]) = (element.kind(), &children(element)[..]) {
                let (span, value) = (self.cx.span(element), self.expression(value));
                let place = global(&format!("{prefix}{}", self.cx.text(name)), span);
                self.cx.assign(place, value, span);
            }
        }
    }
}
