//! Classes, interfaces, enums and records, and the members that the compiler writes for them.

use std::rc::Rc;

use tree_sitter::Node;

use super::functions::parameters;
use super::names::{Member, Method, Owner, THIS};
use super::{Java, child, children, has_modifier};
use crate::ir::{CONSTRUCTOR, Class, Expr, Name, Span, Traits, Type};
use crate::lang::script::{Binding, Lower, field, global, named_type, unknown};
use crate::lang::syntax::fields;

/// The variable that holds the object of an anonymous class while its initialiser runs.
pub const ANONYMOUS: &str = "<anonymous>";

/// The clauses that name what a class inherits from.
pub const BASES: [&str; 3] = ["superclass", "super_interfaces", "extends_interfaces"];

/// The variable that holds a method of an anonymous class.
pub fn method_variable(name: &str) -> String {
    format!("{name}()")
}

fn members(body: Node) -> Vec<Node> {
    let mut all = children(body);
    if let Some(rest) = all.pop_if(|last| last.kind() == "enum_body_declarations") {
        all.extend(children(rest));
    }
    all
}

/// What has the name of each field that a member declares.
fn declarators(member: Node) -> Vec<Node> {
    match member.kind() {
        "formal_parameter" | "enum_constant" => vec![member],
        _ => fields(member, "declarator"),
    }
}

impl<'s> Java<'s> {
    pub(super) fn class(&mut self, node: Node) -> Option<()> {
        let (name, body) = (self.part(node, "name")?, node.child_by_field_name("body")?);
        let (bases, members) = (self.bases(node), members(body));
        let mut owner = Owner {
            name,
            has_bases: !bases.is_empty(),
            returns_bodies: self.is_marked(node, &["RestController", "ResponseBody"]),
            produces: self.produces(node),
            ..Owner::default()
        };
        for member in parameters(node).iter().chain(&members) {
            self.register(&mut owner, *member);
        }
        let mut fields: Vec<(Name, Type)> = (owner.fields.iter())
            .map(|(name, member)| ((*name).into(), member.ty.clone()))
            .collect();
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        self.cx.classes.push(Rc::new(Class {
            name: name.into(),
            bases,
            fields,
            is_enum: node.kind() == "enum_declaration",
        }));
        self.owners.push(owner);
        self.in_class(&[parameters(node), members.clone()].concat(), |it| {
            match node.kind() {
                "record_declaration" => it.record(node, &members),
                "enum_declaration" => it.value_of(name, it.cx.span(node)),
                _ => {}
            }
            for member in members {
                if it.member(node, member).is_none() {
                    it.cx.opaque(member);
                }
            }
        });
        self.owners.pop();
        Some(())
    }

    /// Lowers something in the scope of a class's fields, which can be used before they are declared.
    fn in_class<T>(&mut self, members: &[Node], lower: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|it| {
            it.cx.enter_class();
            for declarator in members.iter().flat_map(|it| declarators(*it)) {
                fields(declarator, "name")
                    .iter()
                    .for_each(|name| it.cx.bind(*name, Binding::Unique));
            }
            lower(it)
        })
    }

    fn bases(&self, class: Node) -> Vec<Name> {
        BASES
            .into_iter()
            .filter_map(|kind| child(class, kind))
            .flat_map(|clause| children(child(clause, "type_list").unwrap_or(clause)))
            .map(|base| self.type_label(base).into())
            .collect()
    }

    fn register(&self, owner: &mut Owner<'s>, member: Node) {
        let is_static = has_modifier(member, "static")
            || matches!(member.kind(), "constant_declaration" | "enum_constant");
        if member.kind() == "method_declaration" {
            let name = self.part(member, "name").unwrap_or_default();
            let arity = parameters(member).len();
            let overloads = owner.methods.entry(name).or_default();
            overloads.push(Method { is_static, arity });
        }
        for declarator in declarators(member) {
            let ty = self.declared_type(member, declarator);
            let name = self.part(declarator, "name").unwrap_or_default();
            owner.fields.insert(name, Member { is_static, ty });
        }
    }

    fn member(&mut self, class: Node, node: Node) -> Option<()> {
        let (owner, span) = (self.owners.last()?.name, self.cx.span(node));
        match node.kind() {
            "field_declaration" | "constant_declaration" => {
                for declarator in fields(node, "declarator") {
                    let name = self.part(declarator, "name")?;
                    if let Some(value) = declarator.child_by_field_name("value") {
                        let value = self.expression(value);
                        let place = global(&format!("{owner}.{name}"), span);
                        self.cx.assign(place, value, span);
                    }
                    // An annotation may have a framework fill the field.
                    if !self.marks(node).is_empty() && !has_modifier(node, "final") {
                        self.cx.exposed.push(name.into());
                    }
                    self.lombok(class, node, declarator);
                }
            }
            "enum_constant" => {
                let args = self.arguments(node);
                let value = self.cx.call(global(owner, span), args, Vec::new(), span);
                let place = global(&format!("{owner}.{}", self.part(node, "name")?), span);
                self.cx.assign(place, value, span);
                if let Some(body) = node.child_by_field_name("body") {
                    let members = children(body);
                    self.in_class(&members, |it| {
                        members.iter().try_for_each(|own| it.member(class, *own))
                    })?;
                }
            }
            "static_initializer" => self.statements(node),
            "compact_constructor_declaration" => {}
            _ => self.statement(node),
        }
        Some(())
    }

    fn record(&mut self, node: Node, members: &[Node]) {
        let components = parameters(node);
        let is_canonical = |it: &Node| {
            it.kind() == "constructor_declaration" && parameters(*it).len() == components.len()
        };
        let compact = (members.iter()).find(|it| it.kind() == "compact_constructor_declaration");
        if !members.iter().any(is_canonical) {
            let span = self.cx.span(*compact.unwrap_or(&node));
            self.synthetic(CONSTRUCTOR, Type::Unknown, span, |it, this| {
                let values: Vec<_> = (components.iter())
                    .map(|component| it.parameter(*component))
                    .collect();
                if let Some(body) = compact.and_then(|it| it.child_by_field_name("body")) {
                    it.statement(body);
                }
                for (name, value) in values {
                    it.cx.assign(field(this.clone(), name, span), value, span);
                }
            });
        }
        for component in components {
            if let Some(name) = self.part(component, "name") {
                let ty = self.declared_type(component, component);
                self.getter(name, name, ty, self.cx.span(component));
            }
        }
    }

    /// An enum's `valueOf` gives one of its constants, whatever it is given.
    fn value_of(&mut self, class: &str, span: Span) {
        let traits = Traits {
            owner: Some(class.into()),
            ..Traits::default()
        };
        self.function("valueOf", named_type(class), traits, span, |it| {
            it.cx.parameter("name", Type::Unknown, span);
            it.cx.return_value(Some(unknown(span)), span);
        });
    }

    /// The accessors that Lombok generates for a field.
    fn lombok(&mut self, class: Node, declaration: Node, declarator: Node) {
        let name = self.part(declarator, "name").unwrap_or_default();
        let (ty, span) = (
            self.declared_type(declaration, declarator),
            self.cx.span(declarator),
        );
        let [gets, sets] = ["Getter", "Setter"].map(|mark| {
            self.is_marked(class, &[mark, "Data"]) || self.is_marked(declaration, &[mark])
        });
        let (head, tail) = name.split_at_checked(1).unwrap_or_default();
        let accessor = |verb| format!("{verb}{}{tail}", head.to_uppercase());
        if gets {
            self.getter(&accessor("get"), name, ty.clone(), span);
        }
        if sets {
            self.synthetic(&accessor("set"), Type::Unknown, span, |it, this| {
                let value = it.cx.parameter(name, ty, span);
                it.cx.assign(field(this, name, span), value, span);
            });
        }
    }

    fn getter(&mut self, method: &str, name: &str, ty: Type, span: Span) {
        self.synthetic(method, ty, span, |it, this| {
            it.cx.return_value(Some(field(this, name, span)), span);
        });
    }

    /// An instance method that the source does not spell out, unless it does.
    fn synthetic(
        &mut self,
        name: &str,
        returns: Type,
        span: Span,
        lower: impl FnOnce(&mut Self, Expr),
    ) {
        let owner = match self.owners.last() {
            Some(owner) if !owner.methods.contains_key(name) => owner.name,
            _ => return,
        };
        let traits = Traits {
            owner: Some(owner.into()),
            has_receiver: true,
            ..Traits::default()
        };
        self.function(name, returns, traits, span, |it| {
            let this = it.cx.parameter(THIS, named_type(owner), span);
            lower(it, this);
        });
    }

    /// Its methods see the variables around them, so they are closures that the object holds, and
    /// its fields are variables too. An object with one method and no more stands for a lambda.
    pub(super) fn anonymous(&mut self, object: Expr, body: Node, has_arguments: bool) -> Expr {
        let span = self.cx.span(body);
        let (methods, others): (Vec<Node>, Vec<Node>) = children(body)
            .into_iter()
            .partition(|member| member.kind() == "method_declaration");
        let is_lambda = methods.len() == 1 && !has_arguments && child(body, "block").is_none();
        self.in_class(&children(body), |it| {
            let mut slots = Vec::new();
            for method in &methods {
                let name = it.part(*method, "name").unwrap_or_default();
                let slot = it.cx.declare(&method_variable(name), Type::Unknown, span);
                slots.push((name, slot));
            }
            let own = it.cx.declare(ANONYMOUS, object.ty.clone(), span);
            it.cx.assign(own.clone(), object, span);
            others.into_iter().for_each(|member| it.statement(member));
            for (method, (name, slot)) in methods.into_iter().zip(slots) {
                let closure = it.lambda(name, method);
                it.cx.assign(slot.clone(), closure, span);
                if is_lambda {
                    return slot;
                }
                it.cx.assign(field(own.clone(), name, span), slot, span);
            }
            own
        })
    }
}
