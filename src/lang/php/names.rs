//! What variables, constants, classes and types are called in the IR.

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::Php;
use crate::ir::{CONSTRUCTOR, Expr, Name, Span, Type};
use crate::lang::script::{global, named_type};
use crate::lang::syntax::children;

pub const THIS: &str = "$this";

const SUPERGLOBALS: [&str; 9] = [
    "$_GET",
    "$_POST",
    "$_REQUEST",
    "$_COOKIE",
    "$_FILES",
    "$_SERVER",
    "$_SESSION",
    "$_ENV",
    "$GLOBALS",
];

/// Which variables of a function are not its own.
#[derive(Default)]
pub struct Scope {
    /// Those named by `global`.
    pub globals: FxHashSet<Name>,
    /// Those named by `use (&$x)`.
    pub shared: FxHashSet<Name>,
    /// An arrow function sees all the variables around it.
    pub is_arrow: bool,
}

pub struct ClassScope {
    pub name: Name,
    pub parent: Option<Name>,
    pub static_methods: FxHashSet<Name>,
}

pub fn is_name(node: Node) -> bool {
    matches!(
        node.kind(),
        "name" | "qualified_name" | "relative_name" | "relative_scope" | "named_type"
    )
}

/// A name without its namespace.
pub fn last_part(name: &str) -> &str {
    name.rsplit('\\').next().unwrap_or(name)
}

/// The analysis knows a class by its capital, and PHP ignores the case.
pub fn capitalised(class: &str) -> Name {
    let mut name = class.to_owned();
    if let Some(initial) = name.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    name.into()
}

/// The names of methods are case-insensitive.
pub fn method_name(name: &str) -> Name {
    match name.to_ascii_lowercase().as_str() {
        "__construct" => CONSTRUCTOR.into(),
        name => name.into(),
    }
}

impl Php<'_> {
    /// `name` has its `$`.
    pub(super) fn variable(&mut self, name: &str, span: Span) -> Expr {
        if SUPERGLOBALS.contains(&name) {
            return global(name, span);
        }
        let owner = self.scopes.iter().rposition(|scope| {
            scope.globals.contains(name)
                || !(scope.is_arrow || scope.shared.contains(name) || name == THIS)
        });
        match owner {
            Some(at) if self.scopes[at].globals.contains(name) => global(name, span),
            Some(at) if at + 1 == self.scopes.len() => self.cx.local(name, span),
            Some(_) => self
                .cx
                .variable(name, span)
                .unwrap_or_else(|| self.cx.local(name, span)),
            None => self
                .cx
                .variable(name, span)
                .unwrap_or_else(|| global(name, span)),
        }
    }

    /// The name of a class, function or constant, without alias or namespace.
    pub(super) fn unaliased(&self, node: Node) -> Name {
        let text = self.cx.text(node);
        let imported = self.cx.imports.get(text).cloned();
        imported.unwrap_or_else(|| last_part(text).into())
    }

    pub(super) fn function_name(&self, node: Node) -> Name {
        self.unaliased(node).to_ascii_lowercase().into()
    }

    pub(super) fn class_name(&self, node: Node) -> Name {
        let name = self.unaliased(node);
        match (name.to_ascii_lowercase().as_str(), &self.class) {
            ("self" | "static", Some(class)) => class.name.clone(),
            ("parent", Some(class)) => class.parent.clone().unwrap_or(name),
            _ => capitalised(&name),
        }
    }

    /// Only aliases need an entry, because namespaces are dropped.
    pub(super) fn import(&mut self, node: Node) {
        let clauses = node.child_by_field_name("body").unwrap_or(node);
        for clause in children(clauses) {
            if let (Some(alias), Some(name)) =
                (clause.child_by_field_name("alias"), super::first(clause))
            {
                let (alias, name) = (self.cx.text(alias), last_part(self.cx.text(name)));
                self.cx.imports.insert(alias.into(), name.into());
            }
        }
    }

    /// The type in this field of a declaration.
    pub(super) fn declared_type(&self, declaration: Node, field: &str) -> Type {
        declaration
            .child_by_field_name(field)
            .map_or(Type::Unknown, |node| self.type_of(node))
    }

    fn type_of(&self, node: Node) -> Type {
        let text = |node| self.cx.text(node).to_ascii_lowercase();
        match node.kind() {
            "optional_type" | "union_type" => {
                let mut types = children(node)
                    .into_iter()
                    .filter(|part| !matches!(text(*part).as_str(), "null" | "false"))
                    .map(|part| self.type_of(part));
                let first = types.next().unwrap_or(Type::Unknown);
                if types.all(|other| other == first) {
                    first
                } else {
                    Type::Unknown
                }
            }
            _ if matches!(text(node).as_str(), "int" | "float" | "bool") => Type::INT,
            "named_type" => named_type(&self.class_name(node)),
            _ => Type::Unknown,
        }
    }
}
