//! Declarations, hoisting, destructuring and assignment.

use tree_sitter::Node;

use super::{Script, bare, first, is_function, operator, part};
use crate::ir::{BinaryOp, Expr, ExprKind, Terminator, Type};
use crate::lang::script::{Binding, Lower, binary, field, index, number, unknown};
use crate::lang::syntax::children;

fn is_function_declaration(node: Node) -> bool {
    matches!(
        node.kind(),
        "function_declaration" | "generator_function_declaration"
    )
}

/// The identifiers that a pattern or a declaration binds.
fn bound(pattern: Node) -> Vec<Node> {
    let (mut names, mut open) = (Vec::new(), vec![pattern]);
    while let Some(node) = open.pop() {
        match node.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => names.push(node),
            "pair_pattern" => open.extend(part(node, "value")),
            "assignment_pattern" | "object_assignment_pattern" => open.extend(part(node, "left")),
            "import_specifier" => open.extend(part(node, "alias").or(part(node, "name"))),
            "variable_declarator" | "class_declaration" => open.extend(part(node, "name")),
            _ if is_function_declaration(node) => open.extend(part(node, "name")),
            "object_pattern"
            | "array_pattern"
            | "rest_pattern"
            | "lexical_declaration"
            | "variable_declaration"
            | "import_statement"
            | "import_clause"
            | "named_imports"
            | "namespace_import" => open.extend(children(node)),
            _ => {}
        }
    }
    names
}

impl Script<'_> {
    /// Declares the `var`s of a function's body, which belong to the whole function.
    pub(super) fn hoist_variables(&mut self, body: Node) {
        let mut open = vec![body];
        while let Some(node) = open.pop() {
            let kind = node.kind();
            if kind == "variable_declaration" {
                for name in children(node).into_iter().flat_map(bound) {
                    self.cx.local(self.cx.text(name), self.cx.span(name));
                }
            } else if kind != "expression_statement"
                && (kind.ends_with("_statement")
                    || kind.ends_with("_clause")
                    || kind.starts_with("switch_")
                    || kind == "statement_block")
            {
                open.extend(children(node));
            }
        }
    }

    /// Notes the names of a statement or a parameter. One from `let`, `const`, `class` or `import`
    /// may be declared in no other way in its block.
    pub(super) fn note_names(&mut self, node: Node) {
        let node = node.child_by_field_name("declaration").unwrap_or(node);
        let binding = match node.kind() {
            "lexical_declaration" | "class_declaration" | "import_statement" => Binding::Unique,
            _ => Binding::Hoisted,
        };
        for name in bound(node).into_iter().rev() {
            self.cx.bind(name, binding);
        }
    }

    /// Declares what a block declares, and makes its functions, which code above them may call.
    pub(super) fn hoist(&mut self, statements: &[Node]) {
        statements.iter().for_each(|it| self.note_names(*it));
        if self.cx.is_top() {
            return;
        }
        for &node in statements {
            if matches!(node.kind(), "lexical_declaration" | "using_declaration") {
                for declarator in children(node) {
                    // Nothing checks at run time that a variable of type `number` is given one.
                    let ty = Some(self.declared_type(declarator)).filter(|ty| *ty != Type::INT);
                    self.declare(part(declarator, "name"), ty.unwrap_or(Type::Unknown));
                }
            } else if is_function_declaration(node) {
                self.declare(part(node, "name"), Type::Unknown);
            }
        }
        for &node in statements {
            if let Some(name) = part(node, "name").filter(|_| is_function_declaration(node)) {
                let function = self.function_value(node);
                self.bind(name, function);
            }
        }
    }

    /// Declares the names of a pattern in the innermost scope.
    pub(super) fn declare(&mut self, pattern: Option<Node>, ty: Type) {
        for name in pattern.into_iter().flat_map(bound) {
            let is_whole = Some(name) == pattern;
            let ty = if is_whole { ty.clone() } else { Type::Unknown };
            self.cx.declare(self.cx.text(name), ty, self.cx.span(name));
        }
    }

    pub(super) fn declarator(&mut self, node: Node) -> Option<()> {
        let pattern = part(node, "name")?;
        let Some(value) = part(node, "value") else {
            return Some(());
        };
        let name = self.cx.text(pattern);
        if self.cx.is_top() && self.alias(node).is_some() {
            return Some(());
        }
        if self.cx.is_top() && is_function(value) {
            self.named_function(name, value, self.is_private(name));
        } else if value.kind() == "class" {
            self.class(value, name);
        } else {
            self.note_markup(pattern, value);
            let value = self.expression(value);
            self.bind(pattern, value);
        }
        Some(())
    }

    /// Assigns a value to a place, or its parts to those of a pattern.
    pub(super) fn bind(&mut self, pattern: Node, value: Expr) {
        if self.try_bind(bare(pattern), value).is_none() {
            self.cx.opaque(pattern);
        }
    }

    fn try_bind(&mut self, pattern: Node, value: Expr) -> Option<()> {
        let span = self.cx.span(pattern);
        match pattern.kind() {
            "object_pattern" => {
                let whole = self.cx.hold(value);
                for entry in children(pattern) {
                    let value = match entry.kind() {
                        "rest_pattern" => whole.clone(),
                        "pair_pattern" => {
                            self.keyed(whole.clone(), entry.child_by_field_name("key")?)
                        }
                        _ => {
                            let name = self.cx.text(part(entry, "left").unwrap_or(entry));
                            field(whole.clone(), name, self.cx.span(entry))
                        }
                    };
                    self.bind(part(entry, "value").unwrap_or(entry), value);
                }
            }
            "array_pattern" => {
                let (whole, mut position) = (self.cx.hold(value), 0);
                for entry in pattern.children(&mut pattern.walk()) {
                    match entry.kind() {
                        "," => position += 1,
                        "[" | "]" | "comment" => {}
                        "rest_pattern" => self.bind(entry, whole.clone()),
                        _ => self.bind(entry, index(whole.clone(), number(position, span), span)),
                    }
                }
            }
            "assignment_pattern" | "object_assignment_pattern" => {
                let (value, default) = (self.cx.hold(value), part(pattern, "right")?);
                self.assign_if(unknown(span), value.clone(), default);
                self.bind(part(pattern, "left")?, value);
            }
            "rest_pattern" => self.bind(first(pattern)?, value),
            _ => {
                let place = self.expression(pattern);
                self.cx.assign(place, value, span);
            }
        }
        Some(())
    }

    fn assign_if(&mut self, test: Expr, place: Expr, value: Node) {
        let ([then, after], span) = (self.blocks(), self.cx.span(value));
        self.cx.code().end(Terminator::Branch(test, then, after));
        self.cx.code().enter(then);
        let value = self.expression(value);
        self.cx.assign(place, value, span);
        self.cx.code().fall_into(after);
    }

    pub(super) fn assignment(&mut self, node: Node) -> Option<Expr> {
        let (left, right) = (part(node, "left")?, part(node, "right")?);
        if self.cx.is_top()
            && let Some(defined) = self.definition(left, right)
        {
            return Some(defined);
        }
        self.note_markup(left, right);
        let (value, span) = (self.expression(right), self.cx.span(node));
        if left.kind().ends_with("_pattern") {
            let value = self.cx.hold(value);
            self.bind(left, value.clone());
            return Some(value);
        }
        if self.is_address(left) {
            self.script_url(right, value.clone());
        }
        let place = self.expression(left);
        self.cx.assign(place.clone(), value.clone(), span);
        // A test of `(x = f())` is a test of `x`. A member may have a setter, so it is not read back.
        let is_member = matches!(place.kind, ExprKind::Field(..) | ExprKind::Index(..));
        Some(if is_member { value } else { place })
    }

    /// `+=` and its kin, `++` and `--`.
    pub(super) fn update(&mut self, node: Node) -> Option<Expr> {
        let left = part(node, "left").or_else(|| part(node, "argument"))?;
        let (place, span) = (self.expression(left), self.cx.span(node));
        let value = match (operator(node), part(node, "right")) {
            (symbol @ ("&&=" | "||=" | "??="), Some(right)) => {
                let op = if symbol == "&&=" {
                    BinaryOp::Ne
                } else {
                    BinaryOp::Eq
                };
                let test = binary(op, place.clone(), number(0, span), span);
                self.assign_if(test, place.clone(), right);
                return Some(place);
            }
            (symbol, Some(right)) => {
                self.note_markup(left, right);
                let right = self.expression(right);
                self.arithmetic(symbol.trim_end_matches('='), place.clone(), right, span)
            }
            (symbol, None) => {
                // Unlike `Add`, `Sub` always gives a number.
                let step = number(if symbol == "++" { -1 } else { 1 }, span);
                binary(BinaryOp::Sub, place.clone(), step, span)
            }
        };
        self.cx.assign(place.clone(), value, span);
        Some(place)
    }
}
