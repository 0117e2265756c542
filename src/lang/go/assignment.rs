//! Variables, constants and assignments.

use tree_sitter::Node;

use super::Go;
use super::expression::{operator, unwrapped};
use crate::ir::{BinaryOp, Expr, Type};
use crate::lang::defect::Flaw;
use crate::lang::script::{Binding, Lower, binary, global, index, number, unknown};
use crate::lang::syntax::{children, fields};

/// The builtin that gives one of a call's several results.
const RESULT: &str = "<result>";

/// The expressions in a node's field, which holds one or a list.
pub fn listed<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    match node.child_by_field_name(name) {
        Some(list) if list.kind() == "expression_list" => children(list),
        other => other.into_iter().collect(),
    }
}

/// Whether a statement, or a clause of one, declares the names on its left.
pub fn declares(node: Node) -> bool {
    node.children(&mut node.walk())
        .any(|token| token.kind() == ":=")
}

impl Go<'_> {
    fn declare(&mut self, name: Node, ty: Type, statement: Node) -> Expr {
        let (text, span) = (self.cx.text(name), self.cx.span(name));
        let binding = match statement.kind() {
            _ if self.cx.is_top() => Binding::Loose,
            "const_spec" | "parameter_declaration" => Binding::Unique,
            _ => Binding::Needed,
        };
        self.bind(name, binding);
        if !self.cx.is_top() {
            return self.cx.declare(text, ty, span);
        }
        self.globals.insert(text, ty.clone());
        Expr {
            ty,
            ..global(text, span)
        }
    }

    /// Declares a name with the type of `spec`.
    pub(super) fn declare_zero(&mut self, name: Node, spec: Node) -> Option<Expr> {
        let (ty, span) = (spec.child_by_field_name("type")?, self.cx.span(name));
        let place = self.declare(name, self.type_of(ty), spec);
        let zero = self.zero(ty, span);
        // Writes through a pointer or from other files are not seen, so it must not count as constant.
        let is_constant = zero.constant().is_some() || self.cx.text(ty) == "string";
        let escapes =
            is_constant && (self.cx.is_top() || self.addressed.contains(self.cx.text(name)));
        let value = if escapes {
            Expr::unknown(place.ty.clone(), span)
        } else {
            zero
        };
        self.cx.assign(place.clone(), value, span);
        Some(place)
    }

    /// `var` and `const`.
    pub(super) fn variables(&mut self, node: Node) {
        if !matches!(node.kind(), "var_spec" | "const_spec") {
            return children(node)
                .into_iter()
                .for_each(|spec| self.variables(spec));
        }
        let mut names = fields(node, "name");
        names.retain(Node::is_named);
        let (given, span) = (listed(node, "value"), self.cx.span(node));
        let ty = node.child_by_field_name("type");
        ty.inspect(|it| self.cx.resolve_all(*it));
        if given.is_empty() && ty.is_some() {
            for name in names {
                self.declare_zero(name, node);
            }
            return;
        }
        let mut values = self.values(&given, names.len()).into_iter();
        for name in names {
            // A constant without a value repeats the one before it, which counts with `iota`.
            let value = values.next().unwrap_or(Expr::unknown(Type::INT, span));
            let ty = match self.declared_type(node) {
                Type::Unknown => class_of(&value),
                declared => declared,
            };
            let place = self.declare(name, ty, node);
            self.cx.assign(place.clone(), value.clone(), span);
            if self.cx.follows(value.span, '&') {
                self.cx.alias([place, value]);
            }
        }
    }

    /// `=`, `:=` and `+=`, and the receiving case of a `select`.
    pub(super) fn assignment(&mut self, node: Node) -> Option<()> {
        let (targets, span) = (listed(node, "left"), self.cx.span(node));
        let values = self.values(&listed(node, "right"), targets.len());
        let symbol = self.part(node, "operator").trim_end_matches('=');
        if node.kind() == "short_var_declaration" && !targets.iter().any(|it| self.is_new(*it)) {
            let message = "no name on the left of `:=` is new".to_owned();
            self.cx.refuse(Flaw::Redeclared, node.byte_range(), message);
        }
        for (target, value) in targets.into_iter().zip(values) {
            if symbol.is_empty() {
                self.store(target, value, node);
            } else {
                let place = self.expression(target);
                let value = binary(operator(symbol)?, place.clone(), value, span);
                self.cx.assign(place, value, span);
            }
        }
        Some(())
    }

    /// `:=` reuses a variable of its own block, which closures and a bare `return` may refer to.
    fn is_new(&self, target: Node) -> bool {
        let name = self.cx.text(target);
        name != "_" && !self.cx.declares(name)
    }

    /// Assigns to one target of a statement, or declares it.
    pub(super) fn store(&mut self, target: Node, value: Expr, statement: Node) {
        if self.cx.text(target) == "_" {
            return;
        }
        let place = if self.is_new(target) && declares(statement) {
            self.declare(target, class_of(&value), statement)
        } else {
            self.cx.resolve(target, false);
            self.expression(target)
        };
        self.cx
            .assign(place.clone(), value.clone(), self.cx.span(statement));
        if self.cx.follows(value.span, '&') {
            self.cx.alias([place, value]);
        }
    }

    pub(super) fn step(&mut self, node: Node, op: BinaryOp) -> Option<()> {
        let (place, span) = (self.expression(children(node).pop()?), self.cx.span(node));
        let value = binary(op, place.clone(), number(1, span), span);
        self.cx.assign(place, value, span);
        Some(())
    }

    /// The values for `count` targets, all computed before any is assigned.
    fn values(&mut self, given: &[Node], count: usize) -> Vec<Expr> {
        match given {
            [only] if count > 1 => self.several(unwrapped(*only), count),
            [only] => vec![self.expression(*only)],
            _ => given
                .iter()
                .map(|node| {
                    let value = self.expression(*node);
                    self.cx.hold(value)
                })
                .collect(),
        }
    }

    /// A call with several results, or an expression with its `ok`.
    fn several(&mut self, node: Node, count: usize) -> Vec<Expr> {
        let span = self.cx.span(node);
        let child = |name| node.child_by_field_name(name);
        if let Some((map, key)) = child("operand").zip(child("index")) {
            let (map, key) = (self.expression(map), self.expression(key));
            let found = self
                .cx
                .builtin("<in>", vec![map.clone(), key.clone()], span);
            return vec![index(map, key, span), found];
        }
        let value = self.expression(node);
        if !matches!(
            node.kind(),
            "call_expression" | "type_conversion_expression"
        ) {
            return vec![value, unknown(span)];
        }
        if let Some(results) = self.library_results(node, &value, count) {
            return results;
        }
        (0..count)
            .map(|position| {
                let operands = vec![value.clone(), number(position as i128, span)];
                self.cx.builtin(RESULT, operands, span)
            })
            .collect()
    }
}

/// The type that a new variable takes from its value.
fn class_of(value: &Expr) -> Type {
    match &value.ty {
        Type::Record(_) => value.ty.clone(),
        _ => Type::Unknown,
    }
}
