//! Names: which are local, what the imported ones stand for, and how they are bound.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::{Python, first, unwrapped};
use crate::ir::{Expr, ExprKind, Span, Type};
use crate::lang::script::{Binding, Lower, field, global, index, number, unknown};
use crate::lang::syntax::{children, fields};

#[derive(Default)]
pub(super) struct Scope<'s> {
    /// The class whose body this is.
    pub class: Option<&'s str>,
    /// The names that the function or the class binds.
    pub names: BTreeSet<&'s str>,
    /// The name of the object that the enclosing method runs on.
    pub receiver: Option<&'s str>,
}

pub(super) fn opens_scope(node: Node) -> bool {
    matches!(
        node.kind(),
        "function_definition" | "class_definition" | "lambda"
    )
}

/// The nodes of a scope in their order, without the bodies of the scopes inside it.
fn nodes_of(body: Node) -> Vec<Node> {
    let (mut all, mut pending) = (Vec::new(), vec![body]);
    while let Some(node) = pending.pop() {
        all.push(node);
        let inner = opens_scope(node)
            .then(|| node.child_by_field_name("body"))
            .flatten();
        pending.extend(
            children(node)
                .into_iter()
                .rev()
                .filter(|it| Some(*it) != inner),
        );
    }
    all
}

/// What a node assigns to, and then what else it binds names in.
fn targets(node: Node) -> (Option<Node>, Vec<Node>) {
    let part = |name| node.child_by_field_name(name);
    let assigned = match node.kind() {
        "assignment" | "augmented_assignment" | "for_statement" => part("left"),
        "named_expression" | "function_definition" => part("name"),
        "as_pattern" | "except_clause" => part("alias"),
        _ => None,
    };
    let others = match node.kind() {
        // Python 2 lets the variable of a comprehension out.
        "for_in_clause" => fields(node, "left"),
        "function_definition" => fields(node, "type_parameters"),
        "class_definition" => [fields(node, "name"), fields(node, "type_parameters")].concat(),
        "import_statement" | "import_from_statement" | "future_import_statement" => {
            fields(node, "name")
        }
        "case_pattern" | "type_alias_statement" => vec![node],
        // Python 2 has `except Error, name`.
        "except_clause" => Vec::from_iter(
            children(node)
                .get(1)
                .copied()
                .filter(|it| it.kind() == "identifier"),
        ),
        _ => Vec::new(),
    };
    (assigned, others)
}

/// The names in the target of an assignment.
pub(super) fn bound_names(target: Node) -> Vec<Node> {
    let (mut names, mut pending) = (Vec::new(), vec![target]);
    while let Some(node) = pending.pop() {
        match node.kind() {
            "identifier" => names.push(node),
            "attribute" | "subscript" => {}
            _ => pending.extend(children(node)),
        }
    }
    names
}

impl<'s> Python<'s> {
    /// A function may use a name that is imported below it. Tells whether there are any imports.
    pub(super) fn import_all(&mut self, root: Node) -> bool {
        let mut imports = nodes_of(root);
        imports
            .retain(|node| node.kind().contains("import_") && node.kind().ends_with("statement"));
        imports.iter().for_each(|node| self.import(*node));
        !imports.is_empty()
    }

    pub(super) fn import(&mut self, node: Node) {
        let module = node.child_by_field_name("module_name");
        let module = module.map(|module| self.cx.text(module).trim_start_matches('.'));
        for item in fields(node, "name") {
            let name = self
                .cx
                .text(item.child_by_field_name("name").unwrap_or(item));
            let alias = item.child_by_field_name("alias");
            // `import a.b` binds only `a`.
            let root = name.split('.').next().unwrap_or(name);
            let label = match module {
                Some(module) if !module.is_empty() => format!("{module}.{name}"),
                _ if alias.is_some() => name.into(),
                _ => root.into(),
            };
            let alias = alias.map_or(root, |alias| self.cx.text(alias));
            self.cx.imports.insert(alias.into(), label.as_str().into());
        }
    }

    /// A name that is bound anywhere in a scope is its own throughout, so closures see it from the
    /// start. Only a function has variables for them.
    pub(super) fn hoist(&mut self, body: Node) {
        let (mut foreign, mut variables) = (BTreeSet::new(), Vec::new());
        let is_function = !self.cx.is_top() && self.scope.class.is_none();
        for node in nodes_of(body) {
            if matches!(node.kind(), "global_statement" | "nonlocal_statement") {
                foreign.extend(children(node).iter().map(|name| self.cx.text(*name)));
            }
            let (assigned, others) = targets(node);
            let bound = assigned.filter(|_| node.kind() != "augmented_assignment");
            for name in bound.into_iter().chain(others).flat_map(bound_names) {
                self.cx.bind(name, Binding::Loose);
            }
            let names = assigned
                .filter(|_| is_function)
                .into_iter()
                .flat_map(bound_names);
            variables.extend(names.map(|name| (name, node.child_by_field_name("type"))));
        }
        for (node, annotation) in variables {
            let name = self.cx.text(node);
            if !foreign.contains(&name) && !self.scope.names.contains(&name) {
                // An annotation converts nothing: `n: int = text` is still text.
                let ty = annotation.map(|annotation| self.declared_type(annotation));
                let ty = ty.filter(|ty| *ty != Type::INT).unwrap_or(Type::Unknown);
                self.cx.declare(name, ty, self.cx.span(node));
                self.scope.names.insert(name);
            }
        }
    }

    pub(super) fn read(&self, name: &str, span: Span) -> Expr {
        if let Some((_, value)) = self.substitutes.iter().rfind(|(it, _)| *it == name) {
            return value.clone();
        }
        match self.scope.class {
            Some(class) if self.scope.names.contains(&name) => {
                global(&format!("{class}.{name}"), span)
            }
            _ => self.cx.name(name, span),
        }
    }

    pub(super) fn write(&mut self, name: &'s str, value: Expr, span: Span) {
        let variable = self.cx.variable(name, span);
        let place = match (self.scope.class, variable) {
            (Some(class), _) => {
                self.scope.names.insert(name);
                global(&format!("{class}.{name}"), span)
            }
            (None, Some(variable)) => variable,
            // The stand-in for a module that failed to load says nothing about the module.
            _ if self.cx.imports.contains_key(name) && value.constant().is_some() => return,
            _ => global(name, span),
        };
        self.cx.assign(place, value, span);
    }

    /// The label of a name or a chain of attributes.
    pub(super) fn label(&self, mut node: Node) -> Option<String> {
        let mut parts = Vec::new();
        while node.kind() == "attribute" {
            parts.push(self.cx.text(node.child_by_field_name("attribute")?));
            node = node.child_by_field_name("object")?;
        }
        let name = (node.kind() == "identifier").then(|| self.cx.text(node))?;
        parts.push(self.cx.imports.get(name).map_or(name, |label| label));
        parts.reverse();
        Some(parts.join("."))
    }

    /// Assigns to any target, and takes the value apart for a tuple of them.
    pub(super) fn bind(&mut self, target: Node, value: Expr, span: Span) {
        let target = unwrapped(target);
        match target.kind() {
            "identifier" => self.write(self.cx.text(target), value, span),
            "as_pattern_target" | "list_splat_pattern" | "list_splat" => match first(target) {
                Some(inner) => self.bind(inner, value, span),
                None => self.write(self.cx.text(target), value, span),
            },
            "pattern_list" | "tuple_pattern" | "list_pattern" | "tuple" | "list"
            | "expression_list" => self.unpack(target, value, span),
            _ => {
                let place = self.place(target);
                self.set_header(&place, &value, span);
                self.cx.assign(place, value, span);
            }
        }
    }

    fn unpack(&mut self, targets: Node, value: Expr, span: Span) {
        let (whole, mut is_counted) = (self.cx.hold(value), true);
        for (position, target) in children(targets).into_iter().enumerate() {
            let part = if target.kind().starts_with("list_splat") {
                is_counted = false;
                self.cx.builtin("<slice>", vec![whole.clone()], span)
            } else if is_counted {
                index(whole.clone(), number(position as i128, span), span)
            } else {
                index(whole.clone(), unknown(span), span)
            };
            self.bind(target, part, span);
        }
    }

    fn place(&mut self, target: Node) -> Expr {
        let span = self.cx.span(target);
        let key = target.child_by_field_name("subscript");
        match target.child_by_field_name("value") {
            Some(owner) if key.is_some_and(|key| key.kind() == "slice") => {
                index(self.expression(owner), unknown(span), span)
            }
            _ => self.expression(target),
        }
    }

    /// `response["Location"] = url` is a call to the response, which a flow can describe.
    fn set_header(&mut self, place: &Expr, value: &Expr, span: Span) {
        if let ExprKind::Index(owner, key) = &place.kind
            && let ExprKind::Str(name) = &key.kind
            && (name.eq_ignore_ascii_case("content-type") || &**name == "Location")
        {
            let target = field((**owner).clone(), "<header>", span);
            let args = vec![(**key).clone(), value.clone()];
            self.cx.call(target, args, Vec::new(), span);
        }
    }
}
