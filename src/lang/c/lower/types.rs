//! Type specifiers and declarators.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHasher;

use super::{Lowerer, children, library};
use crate::ir::{Builder, IntType, Name, Param, RecordType, Signature, Type};
use crate::lang::c::scope::{Binding, Body, named, tag};
use crate::lang::c::token::INFERRED;
use crate::lang::c::tree::Node;

/// A number among template arguments is carried as the length of an array of nothing.
pub fn template_number(value: i128) -> Type {
    Type::Array(Rc::new(Type::Void), u64::try_from(value).ok())
}

pub fn template_binding(argument: Type) -> Binding {
    match argument {
        Type::Array(of, Some(value)) if *of == Type::Void => {
            Binding::Constant(value.into(), IntType::INT)
        }
        other => Binding::Type(other),
    }
}

fn sized(words: &str) -> Type {
    let has = |word: &str| words.split_whitespace().any(|it| it == word);
    let bits = match () {
        _ if has("double") => {
            return Type::Float {
                bytes: if has("long") { 16 } else { 8 },
            };
        }
        _ if has("char") => 8,
        _ if has("short") => 16,
        _ if has("long") => 64,
        _ => 32,
    };
    Type::Int(IntType {
        bits,
        signed: !has("unsigned"),
    })
}

impl Lowerer<'_> {
    pub(super) fn has_word(&self, declaration: Node, word: &str) -> bool {
        declaration.children().any(|child| self.text(child) == word)
    }

    /// The type that a declaration's specifiers give.
    pub(super) fn specifier(&mut self, declaration: Node) -> Type {
        declaration
            .child_by_field_name("type")
            .map_or(Type::Unknown, |node| self.type_of(node))
    }

    pub(super) fn type_of(&mut self, node: Node) -> Type {
        self.turns = self.turns.saturating_sub(1);
        let Some(_level) = self.scope.descend().filter(|_| self.turns > 0) else {
            return self.opaque(node).ty;
        };
        match node.kind() {
            "type_descriptor" => {
                let base = self.specifier(node);
                let (_, ty) = self.declarator(node.child_by_field_name("declarator"), base);
                self.scope.complete(&ty)
            }
            "sized_type_specifier" => sized(self.text(node)),
            "primitive_type" | "type_identifier" | "identifier" | "namespace_identifier" => {
                self.type_named(self.text(node), Vec::new())
            }
            "struct_specifier" | "union_specifier" | "class_specifier" => {
                self.record_specifier(node)
            }
            "enum_specifier" => self.enum_specifier(node),
            "template_type" | "template_function" => {
                let name = node
                    .child_by_field_name("name")
                    .map_or("", |name| self.text(name));
                let arguments = self.template_arguments(node);
                self.type_named(name, arguments)
            }
            "dependent_type" => node
                .named_child(0)
                .map_or(Type::Unknown, |inner| self.type_of(inner)),
            "qualified_identifier" => self.qualified_type(node),
            _ => Type::Unknown,
        }
    }

    pub(super) fn template_arguments(&mut self, node: Node) -> Vec<Type> {
        let arguments = node
            .child_by_field_name("arguments")
            .into_iter()
            .flat_map(children);
        arguments
            .map(|argument| match self.lookup(self.text(argument)) {
                Some(Binding::Constant(value, _)) => template_number(value),
                _ if argument.kind() == "type_descriptor" => self.type_of(argument),
                _ => self
                    .constant(argument)
                    .map_or(Type::Unknown, template_number),
            })
            .collect()
    }

    fn qualified_type(&mut self, node: Node) -> Type {
        let Some(name) = node.child_by_field_name("name") else {
            return Type::Unknown;
        };
        let Some(scope) = node.child_by_field_name("scope") else {
            return self.type_of(name);
        };
        let member = self.text(name);
        if self.text(scope) == "std" && name.kind() != "qualified_identifier" {
            let plain = name
                .child_by_field_name("name")
                .map_or(member, |it| self.text(it));
            let arguments = self.template_arguments(name);
            return library::standard_type(plain, &arguments).unwrap_or_else(|| self.type_of(name));
        }
        match self.type_of(scope) {
            Type::Sequence { element, .. } => library::member_type(&element, member),
            Type::Record(owner) => match self
                .scope
                .layout(&owner)
                .and_then(|it| it.members.get(member).cloned())
            {
                Some(Binding::Type(ty)) => ty,
                _ => self.type_of(name),
            },
            _ => Type::Unknown,
        }
    }

    pub(super) fn type_named(&mut self, name: &str, arguments: Vec<Type>) -> Type {
        match name {
            "void" => return Type::Void,
            "bool" => return Type::BOOL,
            "float" => return Type::Float { bytes: 4 },
            "char" | "int" | "double" => return sized(name),
            "auto" | INFERRED => return Type::Unknown,
            _ => {}
        }
        let tagged = || self.tagged(name).filter(|_| self.scope.unit.cpp);
        let declared = match self.lookup(name) {
            Some(Binding::Type(ty)) => Some(ty),
            _ => tagged(),
        };
        match declared {
            Some(Type::Record(record)) if record.arguments.is_empty() && !arguments.is_empty() => {
                Type::Record(Rc::new(RecordType {
                    arguments,
                    ..named(record.name.clone())
                }))
            }
            Some(ty) => ty,
            None => library::standard_type(name, &arguments)
                .filter(|_| self.scope.unit.cpp)
                .unwrap_or_else(|| {
                    Type::Record(Rc::new(RecordType {
                        arguments,
                        ..named(name.into())
                    }))
                }),
        }
    }

    fn tagged(&self, name: &str) -> Option<Type> {
        let key = tag(name);
        match self
            .local(&key)
            .cloned()
            .or_else(|| self.scope.binding(name, &key))
        {
            Some(Binding::Type(ty)) => Some(ty),
            _ => None,
        }
    }

    fn record_specifier(&mut self, node: Node) -> Type {
        let written = node.child_by_field_name("name").map(|mut name| {
            while let Some(inner) = name.child_by_field_name("name") {
                name = inner;
            }
            self.text(name)
        });
        let Some(members) = node.child_by_field_name("body") else {
            let name = written.unwrap_or_default();
            return match self.local(&tag(name)) {
                Some(Binding::Type(ty)) => ty.clone(),
                _ => Type::Record(Rc::new(named(name.into()))),
            };
        };
        let body = Body {
            parsed: self.parsed.clone(),
            node: node.id(),
            template: self.template.clone(),
            packed: self.packed,
        };
        let name: Name = match written.filter(|_| self.file_level) {
            Some(name) => {
                self.bodies.push((name.into(), body));
                name.into()
            }
            None => {
                let mut hasher = FxHasher::default();
                self.text(node).hash(&mut hasher);
                let name = smol_str::format_smolstr!("<{:x}>", hasher.finish());
                self.scope.add_unnamed(name.clone(), body);
                name
            }
        };
        let ty = Type::Record(Rc::new(named(name)));
        written.inspect(|name| self.bind(&tag(name), Binding::Type(ty.clone())));
        // The records and enums defined inside are visible outside.
        let inner = children(members).filter_map(|member| member.child_by_field_name("type"));
        for specifier in inner.filter(|specifier| specifier.child_by_field_name("body").is_some()) {
            self.type_of(specifier);
        }
        ty
    }

    fn enum_specifier(&mut self, node: Node) -> Type {
        let name = node.child_by_field_name("name").map(|name| self.text(name));
        let Some(list) = node.child_by_field_name("body") else {
            return name.and_then(|name| self.tagged(name)).unwrap_or(Type::INT);
        };
        let base = node
            .child_by_field_name("base")
            .or(node.child_by_field_name("underlying_type"));
        let int = base
            .and_then(|base| self.type_of(base).int())
            .unwrap_or(IntType::INT);
        let mut next = Some(0);
        for enumerator in children(list) {
            if let Some(value) = enumerator.child_by_field_name("value") {
                next = self.constant(value);
            }
            if let Some((name, value)) = enumerator.child_by_field_name("name").zip(next) {
                let ty = if value == int.wrap(value) {
                    int
                } else {
                    IntType::LONG
                };
                self.bind(self.text(name), Binding::Constant(value, ty));
            }
            next = next.map(|value| value + 1);
        }
        name.inspect(|name| self.bind(&tag(name), Binding::Type(Type::Int(int))));
        Type::Int(int)
    }

    /// The value of a constant expression.
    pub(super) fn constant(&mut self, node: Node) -> Option<i128> {
        self.unevaluated(|lowerer| lowerer.value(node)).constant()
    }

    /// Lowers something for its type or constant value, and drops its effects.
    pub(super) fn unevaluated<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let resume = self.code.current();
        let unreachable = self.code.block();
        self.code.enter(unreachable);
        let result = self.uncounted(lower);
        Builder::enter(&mut self.code, resume);
        result
    }

    /// The name and the type that a declarator makes of `base`.
    pub(super) fn declarator<'t>(
        &mut self,
        mut next: Option<Node<'t>>,
        base: Type,
    ) -> (Option<Node<'t>>, Type) {
        let mut ty = base;
        while let Some(node) = next {
            next = node.child_by_field_name("declarator");
            match node.kind().trim_start_matches("abstract_") {
                "pointer_declarator" => ty = ty.pointer(),
                "reference_declarator" => {
                    (next, ty) = (node.named_child(0), Type::Reference(Rc::new(ty)))
                }
                "array_declarator" => {
                    let count = node
                        .child_by_field_name("size")
                        .and_then(|size| self.constant(size));
                    ty = Type::Array(Rc::new(ty), count.and_then(|count| count.try_into().ok()));
                }
                "function_declarator" => {
                    let params = self.parameters(node.child_by_field_name("parameters"));
                    let returns = self.scope.complete(&ty);
                    ty = Type::Function(Rc::new(Signature {
                        params,
                        returns,
                        never_returns: false,
                    }));
                }
                "parenthesized_declarator" | "attributed_declarator" | "variadic_declarator" => {
                    next = children(node).last();
                }
                "init_declarator" => {}
                _ => return (Some(node), ty),
            }
        }
        (None, ty)
    }

    pub(super) fn parameters(&mut self, list: Option<Node>) -> Vec<Param> {
        let mut params = Vec::new();
        for node in list.into_iter().flat_map(children) {
            if node.kind() == "identifier" {
                params.push(Param {
                    name: self.text(node).into(),
                    ty: Type::INT,
                    read_only: false,
                });
            } else if node.kind().ends_with("parameter_declaration") {
                let base = self.specifier(node);
                let (name, ty) = self.declarator(node.child_by_field_name("declarator"), base);
                let is_direct = ty.target().is_some_and(|to| !to.is_pointer());
                if ty != Type::Void {
                    params.push(Param {
                        name: name.map_or("", |name| self.text(name)).into(),
                        ty: self.scope.complete(&ty.decayed()),
                        read_only: is_direct && self.has_word(node, "const"),
                    });
                }
            }
        }
        params
    }
}
