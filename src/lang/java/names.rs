//! What names and types stand for.

use rustc_hash::FxHashMap;
use tree_sitter::Node;

use super::{Java, child, children};
use crate::ir::{Expr, Span, Type};
use crate::lang::script::{Binding, field, global, named_type};

pub const THIS: &str = "this";

/// Types whose text is never harmful.
const NUMBERS: [&str; 17] = [
    "int",
    "long",
    "short",
    "float",
    "double",
    "boolean",
    "Integer",
    "Long",
    "Short",
    "Float",
    "Double",
    "Boolean",
    "Number",
    "BigInteger",
    "BigDecimal",
    "UUID",
    "LocalDate",
];

/// Types that say nothing of a value's methods. Characters and bytes are pieces of text.
const PLAIN: [&str; 9] = [
    "String",
    "CharSequence",
    "Object",
    "Character",
    "Byte",
    "char",
    "byte",
    "var",
    "void",
];

pub struct Member {
    pub is_static: bool,
    pub ty: Type,
}

pub struct Method {
    pub is_static: bool,
    pub arity: usize,
}

/// A class whose body is being lowered.
#[derive(Default)]
pub struct Owner<'s> {
    pub name: &'s str,
    pub has_bases: bool,
    pub fields: FxHashMap<&'s str, Member>,
    pub methods: FxHashMap<&'s str, Vec<Method>>,
    /// It is a controller whose handlers return bodies, not the names of views.
    pub returns_bodies: bool,
    /// What an annotation of the class says about the content type of its handlers.
    pub produces: Option<&'s str>,
}

/// A label without its package.
pub fn simple(label: &str) -> &str {
    label.rsplit('.').next().unwrap_or(label)
}

pub fn array() -> Type {
    Type::Array(Type::Unknown.into(), None)
}

pub fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

impl<'s> Java<'s> {
    /// Notes the local that a node declares, and gives its name. It may hide a field, but no other local.
    pub(super) fn bind_local(&mut self, declarator: Node) -> &'s str {
        let declarator = child(declarator, "variable_declarator").unwrap_or(declarator);
        let name = declarator.child_by_field_name("name").unwrap_or(declarator);
        if self.cx.text(name) != "_" {
            self.cx.bind(name, Binding::Exclusive);
        }
        self.cx.text(name)
    }

    pub(super) fn import(&mut self, node: Node) -> Option<()> {
        let path = child(node, "scoped_identifier").or_else(|| child(node, "identifier"))?;
        let path = self.cx.text(path);
        let last = path.rsplit('.').next()?;
        if child(node, "asterisk").is_none() {
            self.cx.imports.insert(last.into(), path.into());
        } else if is_capitalised(last) {
            self.opened.push(path.into());
        }
        Some(())
    }

    /// A type's dotted name, with its import applied and without its arguments.
    pub(super) fn type_label(&self, node: Node) -> String {
        let (mut parts, mut pending) = (Vec::new(), vec![node]);
        while let Some(node) = pending.pop() {
            match node.kind() {
                "generic_type" | "scoped_type_identifier" | "annotated_type" => {
                    pending.extend(children(node).into_iter().rev());
                }
                "type_arguments" | "annotation" | "marker_annotation" => {}
                _ => parts.push(self.cx.text(node)),
            }
        }
        if let Some(head) = parts.first_mut()
            && let Some(label) = self.cx.imports.get(*head)
        {
            *head = label;
        }
        parts.join(".")
    }

    pub(super) fn ty(&self, node: Option<Node>) -> Type {
        let Some(node) = node else {
            return Type::Unknown;
        };
        if node.kind() == "array_type" {
            return array();
        }
        let label = self.type_label(node);
        let simple = simple(&label);
        let is_variable = label.len() == 1;
        if NUMBERS.contains(&simple) {
            Type::INT
        } else if is_variable || PLAIN.contains(&simple) {
            Type::Unknown
        } else {
            named_type(&label)
        }
    }

    /// The type that `declaration` gives to `declarator`, which may add brackets.
    pub(super) fn declared_type(&self, declaration: Node, declarator: Node) -> Type {
        match declarator.child_by_field_name("dimensions") {
            Some(_) => array(),
            None => self.ty(declaration.child_by_field_name("type")),
        }
    }

    /// The instance of the class at this depth. That of an outer class is known only by its type.
    pub(super) fn instance(&mut self, depth: usize, span: Span) -> Expr {
        let name = self.owners[depth].name;
        match self.cx.variable(THIS, span) {
            Some(this) if depth + 1 == self.owners.len() => this,
            _ => self.cx.hold(Expr::unknown(named_type(name), span)),
        }
    }

    pub(super) fn this(&mut self, span: Span) -> Expr {
        match self.owners.len().checked_sub(1) {
            Some(depth) => self.instance(depth, span),
            None => global(THIS, span),
        }
    }

    /// A field that the class at this depth declares.
    fn own_field(&self, depth: usize, name: &str, span: Span) -> Option<Expr> {
        let owner = &self.owners[depth];
        let member = owner.fields.get(name)?;
        let place = match self.cx.variable(THIS, span) {
            Some(this) if !member.is_static && depth + 1 == self.owners.len() => {
                field(this, name, span)
            }
            _ => global(&format!("{}.{name}", owner.name), span),
        };
        let ty = member.ty.clone();
        Some(Expr { ty, ..place })
    }

    fn declared(&self, name: &str, span: Span) -> Option<Expr> {
        let mut depths = (0..self.owners.len()).rev();
        self.cx
            .variable(name, span)
            .or_else(|| depths.find_map(|depth| self.own_field(depth, name, span)))
    }

    pub(super) fn identifier(&self, name: &str, span: Span) -> Expr {
        let inherited = || {
            let this = self.cx.variable(THIS, span)?;
            let is_field = !is_capitalised(name) && !self.cx.imports.contains_key(name);
            is_field.then(|| field(this, name, span))
        };
        self.declared(name, span)
            .or_else(inherited)
            .unwrap_or_else(|| self.cx.name(name, span))
    }

    /// The label of a class that is written with its package, such as `java.io.File`.
    fn qualified_class(&self, mut node: Node) -> Option<String> {
        let (span, mut parts) = (self.cx.span(node), Vec::new());
        while node.kind() == "field_access" {
            let part = self.part(node, "field")?;
            if is_capitalised(part) != parts.is_empty() {
                return None;
            }
            parts.push(part);
            node = node.child_by_field_name("object")?;
        }
        let root = self.cx.text(node);
        let is_package = node.kind() == "identifier"
            && !is_capitalised(root)
            && self.declared(root, span).is_none();
        parts.push(root);
        parts.reverse();
        is_package.then(|| parts.join("."))
    }

    /// A member that is written with its owner, where that is a class around the code.
    pub(super) fn enclosing_member(&mut self, node: Node) -> Option<Expr> {
        let (object, name) = (self.part(node, "object")?, self.part(node, "field")?);
        let span = self.cx.span(node);
        if let Some(label) = self.qualified_class(node) {
            return Some(global(&label, span));
        }
        let depth = match object {
            THIS => self.owners.len().checked_sub(1)?,
            _ => self.owners.iter().rposition(|it| it.name == object)?,
        };
        match name {
            THIS => Some(self.instance(depth, span)),
            _ => self.own_field(depth, name, span),
        }
    }
}
