//! Types, their declarations and their zero values.

use std::rc::Rc;

use tree_sitter::Node;

use super::Go;
use crate::ir::{Class, Expr, Name, Span, Type};
use crate::lang::script::{Binding, Lower, collection, named_type, number, string};
use crate::lang::syntax::{children, fields};

/// `byte` and `rune` are left out, because they carry text.
const NUMBERS: [&str; 15] = [
    "bool",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint",
    "uint16",
    "uint32",
    "uint64",
    "uintptr",
    "float32",
    "float64",
    "complex64",
    "complex128",
];
const UNLABELLED: [&str; 6] = ["string", "byte", "uint8", "rune", "any", "error"];

/// The label of every channel. A loop over one gives elements where others give keys.
const CHANNEL: &str = "chan";

/// What a declared type is made of.
pub enum Declared<'s> {
    /// With the names of its fields, in order.
    Struct(Rc<[&'s str]>),
    Map,
    Number,
    Other,
}

pub fn is_channel(ty: &Type) -> bool {
    matches!(ty, Type::Record(record) if record.name == CHANNEL)
}

/// The type itself, without pointers, parentheses and type arguments.
pub fn bare(mut node: Node) -> Node {
    loop {
        let inner = match node.kind() {
            "pointer_type" | "parenthesized_type" => children(node).pop(),
            "generic_type" => node.child_by_field_name("type"),
            _ => None,
        };
        match inner {
            Some(inner) => node = inner,
            None => return node,
        }
    }
}

/// An object without any fields set.
pub fn empty(ty: Type, span: Span) -> Expr {
    Expr {
        ty,
        ..collection(Vec::new(), span)
    }
}

impl<'s> Go<'s> {
    pub(super) fn is_type(&self, name: &str) -> bool {
        NUMBERS.contains(&name) || UNLABELLED.contains(&name) || self.types.contains_key(name)
    }

    pub(super) fn type_named(&self, name: &str) -> Type {
        if NUMBERS.contains(&name) || name == "time.Duration" {
            Type::INT
        } else if UNLABELLED.contains(&name) {
            Type::Unknown
        } else {
            named_type(name)
        }
    }

    pub(super) fn is_number(&self, ty: &Type) -> bool {
        match ty {
            Type::Record(record) => {
                matches!(self.types.get(record.name.as_str()), Some(Declared::Number))
            }
            other => other.int().is_some(),
        }
    }

    /// The dotted name of a type that has one.
    pub(super) fn type_name(&self, node: Node) -> Option<Name> {
        let node = bare(node);
        match node.kind() {
            "type_identifier" | "identifier" => Some(self.cx.text(node).into()),
            "qualified_type" => {
                let alias = self.part(node, "package");
                let package = self.cx.imports.get(alias).map_or(alias, Name::as_str);
                Some(format!("{package}.{}", self.part(node, "name")).into())
            }
            _ => None,
        }
    }

    /// A slice or an array has the type of its elements, so that they keep their label.
    pub(super) fn type_of(&self, node: Node) -> Type {
        let mut node = bare(node);
        while let Some(element) = node.child_by_field_name("element") {
            node = bare(element);
        }
        match self.type_name(node) {
            Some(name) => self.type_named(&name),
            None if node.kind() == "channel_type" => named_type(CHANNEL),
            None => Type::Unknown,
        }
    }

    /// The type in a node's `type` field.
    pub(super) fn declared_type(&self, node: Node) -> Type {
        node.child_by_field_name("type")
            .map_or(Type::Unknown, |ty| self.type_of(ty))
    }

    pub(super) fn zero(&self, node: Node, span: Span) -> Expr {
        let ty = self.type_of(node);
        match (node.kind(), self.cx.text(node)) {
            (_, "string") => string("", span),
            ("pointer_type" | "function_type" | "interface_type", _) => number(0, span),
            (_, name) if NUMBERS.contains(&name) || UNLABELLED.contains(&name) => number(0, span),
            ("slice_type" | "array_type", _) => empty(Type::Unknown, span),
            _ if self.is_number(&ty) => number(0, span),
            _ => empty(ty, span),
        }
    }

    pub(super) fn type_declaration(&mut self, node: Node) {
        for spec in children(node) {
            if let Some(underlying) = spec.child_by_field_name("type") {
                fields(spec, "name")
                    .iter()
                    .for_each(|it| self.bind(*it, Binding::Unique));
                self.scoped(|go| {
                    go.bind_head(spec, &[]);
                    go.cx.resolve_all(underlying);
                });
                self.declare_type(self.part(spec, "name"), underlying);
            }
        }
    }

    fn declare_type(&mut self, name: &'s str, underlying: Node) {
        let mut class = Class {
            name: name.into(),
            ..Class::default()
        };
        let members = || children(underlying).into_iter().flat_map(children);
        let declared = match underlying.kind() {
            "struct_type" => {
                let names = members().flat_map(|member| self.add_fields(member, &mut class));
                Declared::Struct(names.collect())
            }
            "interface_type" => {
                class.bases = members().filter_map(|ty| self.type_name(ty)).collect();
                Declared::Other
            }
            "map_type" => Declared::Map,
            _ => match self.type_name(underlying).map(|of| self.type_named(&of)) {
                Some(Type::Int(_)) => Declared::Number,
                Some(Type::Record(base)) => {
                    class.bases.push(base.name.clone());
                    Declared::Other
                }
                _ => Declared::Other,
            },
        };
        class.is_enum = matches!(declared, Declared::Number);
        self.types.insert(name, declared);
        self.cx.classes.push(Rc::new(class));
    }

    /// An embedded type is both a base and a field that is named after it.
    fn add_fields(&self, member: Node, class: &mut Class) -> Vec<&'s str> {
        let Some(ty) = member.child_by_field_name("type") else {
            return Vec::new();
        };
        let mut names = fields(member, "name");
        if names.is_empty() {
            class.bases.extend(self.type_name(ty));
            names.push(bare(ty).child_by_field_name("name").unwrap_or(bare(ty)));
        }
        let names: Vec<&str> = names.iter().map(|name| self.cx.text(*name)).collect();
        let typed = names.iter().map(|name| ((*name).into(), self.type_of(ty)));
        class.fields.extend(typed);
        names
    }
}
