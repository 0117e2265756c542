//! Expressions, places and assignment.

use tree_sitter::Node;

use super::literal::integer;
use super::names::is_name;
use super::{Php, first};
use crate::ir::{Expr, ExprKind, Span, Terminator, Type};
use crate::lang::script::{Case, Lower, field, global, index, number, string, unknown};
use crate::lang::syntax::children;

impl Php<'_> {
    pub(super) fn any_expression(&mut self, node: Node) -> Option<Expr> {
        let (span, text) = (self.cx.span(node), self.cx.text(node));
        let part = |name| node.child_by_field_name(name);
        Some(match node.kind() {
            "variable_name" => self.variable(text, span),
            "dynamic_variable_name" => self.dynamic_variable(node)?,
            "name" | "qualified_name" | "relative_name" => self.constant(node),
            "integer" => integer(text).map_or(unknown(span), |value| number(value, span)),
            "float" => Expr::unknown(Type::INT, span),
            "boolean" => number(text.eq_ignore_ascii_case("true").into(), span),
            "null" => number(0, span),
            "string" | "encapsed_string" => match self.plain_string(node) {
                Some(text) => string(&text, span),
                None => self.interpolated(node, Some('"')),
            },
            "heredoc" | "nowdoc" => self.heredoc(node),
            "shell_command_expression" => {
                let command = self.interpolated(node, Some('`'));
                self.cx.builtin("shell_exec", vec![command], span)
            }
            "array_creation_expression" => self.array(node),
            "parenthesized_expression"
            | "error_suppression_expression"
            | "clone_expression"
            | "variadic_unpacking" => self.expression(first(node)?),
            "by_ref" => {
                self.expose(first(node)?);
                self.expression(first(node)?)
            }
            "sequence_expression" => {
                let values = children(node).into_iter().map(|part| self.expression(part));
                values.reduce(|_, last| last)?
            }
            "subscript_expression" => self.subscript(node)?,
            "member_access_expression" | "nullsafe_member_access_expression" => {
                let (owner, name) = (self.expression(part("object")?), part("name")?);
                match name.kind() {
                    "name" => field(owner, self.cx.text(name), span),
                    _ => index(owner, self.expression(name), span),
                }
            }
            "scoped_property_access_expression" => {
                self.class_member(part("scope")?, part("name")?, span)
            }
            "class_constant_access_expression" => {
                let parts = children(node);
                self.class_member(*parts.first()?, *parts.last()?, span)
            }
            "assignment_expression" | "reference_assignment_expression" => {
                let (left, right) = (part("left")?, part("right")?);
                let value = self.expression(right);
                let result = self.assign_to(left, value.clone(), span);
                if node.kind() == "reference_assignment_expression" {
                    self.expose(left);
                    self.expose(right);
                    if left.kind() == "variable_name" {
                        let place = self.expression(left);
                        self.cx.alias([place, value]);
                    }
                }
                result
            }
            "augmented_assignment_expression" => self.augmented_assignment(node)?,
            "update_expression" => self.update(node)?,
            "binary_expression" => self.binary_operation(node)?,
            "unary_op_expression" => self.unary_operation(node)?,
            "cast_expression" => self.cast(node)?,
            "conditional_expression" => {
                let (condition, other) = (part("condition")?, part("alternative")?);
                match part("body") {
                    Some(body) => self.choose(
                        condition,
                        |it| Some(it.expression(body)),
                        |it| Some(it.expression(other)),
                    ),
                    None => self.either(false, condition, other),
                }
            }
            "match_expression" => self.match_expression(node)?,
            "function_call_expression" => self.function_call(node)?,
            "member_call_expression" | "nullsafe_member_call_expression" => {
                self.method_call(node)?
            }
            "scoped_call_expression" => self.static_call(node)?,
            "object_creation_expression" => self.creation(node)?,
            "anonymous_function" | "arrow_function" => self.lambda(node)?,
            "print_intrinsic" => {
                self.echo(first(node)?);
                number(1, span)
            }
            "include_expression"
            | "include_once_expression"
            | "require_expression"
            | "require_once_expression" => {
                let path = self.expression(first(node)?);
                self.cx.builtin("include", vec![path], span)
            }
            "throw_expression" => {
                self.expression(first(node)?);
                self.cx.throw();
                unknown(span)
            }
            "yield_expression" => self.yield_value(node),
            _ => return None,
        })
    }

    /// A variable that has a reference can be set through it.
    fn expose(&mut self, place: Node) {
        if place.kind() == "variable_name" {
            self.cx.exposed.push(self.cx.text(place).into());
        }
    }

    fn constant(&mut self, node: Node) -> Expr {
        let (span, name) = (self.cx.span(node), self.unaliased(node));
        match name.to_ascii_lowercase().as_str() {
            "exit" | "die" => self.exit(None, span),
            "true" => number(1, span),
            "false" | "null" => number(0, span),
            "directory_separator" => string("/", span),
            "php_eol" => string("\n", span),
            _ => global(&name, span),
        }
    }

    /// `$$name` is an element of one hidden array, unless the name is a constant.
    fn dynamic_variable(&mut self, node: Node) -> Option<Expr> {
        let (span, inner) = (self.cx.span(node), first(node)?);
        let bare = (inner.kind() == "name").then(|| self.cx.text(inner).to_owned());
        Some(match bare.or_else(|| self.plain_string(inner)) {
            Some(name) => self.variable(&format!("${name}"), span),
            None => index(self.variable("$$", span), self.expression(inner), span),
        })
    }

    fn subscript(&mut self, node: Node) -> Option<Expr> {
        let (span, parts) = (self.cx.span(node), children(node));
        let owner = self.expression(*parts.first()?);
        let key = match parts.get(1) {
            Some(key) => self.expression(*key),
            // In a loop, `$list[] = ...` does not fill just the next position.
            None if self.breakable.contains(&true) => self.cx.hold(unknown(span)),
            None => unknown(span),
        };
        Some(match (&owner.kind, &key.kind) {
            (ExprKind::Global(all), ExprKind::Str(name)) if all == "$GLOBALS" => {
                global(&format!("${name}"), span)
            }
            // The request decides only some of its entries, so each needs a label of its own.
            (ExprKind::Global(server), ExprKind::Str(name)) if server == "$_SERVER" => {
                if name.starts_with("HTTP_") {
                    index(global("$_SERVER[HTTP_*]", owner.span), key, span)
                } else {
                    global(&format!("$_SERVER[{name}]"), span)
                }
            }
            // PHP itself names the temporary file of an upload.
            (_, ExprKind::Str(name)) if &**name == "tmp_name" => unknown(span),
            _ => index(owner, key, span),
        })
    }

    /// A constant or a static property.
    fn class_member(&mut self, class: Node, member: Node, span: Span) -> Expr {
        let member = self.cx.text(member);
        if !is_name(class) {
            return field(self.expression(class), member, span);
        }
        match self.class_name(class) {
            class if member == "class" => string(&class, span),
            class => global(&format!("{class}.{member}"), span),
        }
    }

    /// Gives the place where it can, so that a test of the assignment is a test of the place.
    pub(super) fn assign_to(&mut self, target: Node, value: Expr, span: Span) -> Expr {
        if matches!(target.kind(), "list_literal" | "array_creation_expression") {
            let whole = self.cx.hold(value);
            self.destructure(target, &whole, span);
            return whole;
        }
        let place = self.expression(target);
        self.cx.assign(place.clone(), value.clone(), span);
        match place.kind {
            ExprKind::Index(..) => value,
            _ => place,
        }
    }

    fn destructure(&mut self, pattern: Node, whole: &Expr, span: Span) {
        let mut tokens = Vec::new();
        for child in pattern.children(&mut pattern.walk()) {
            match child.kind() {
                "array_element_initializer" => tokens.extend(child.children(&mut child.walk())),
                _ => tokens.push(child),
            }
        }
        tokens.retain(|token| !token.is_extra());
        let (mut position, mut key) = (0, None);
        for (at, token) in tokens.iter().enumerate() {
            if token.kind() == "," {
                position += 1;
            } else if tokens.get(at + 1).is_some_and(|next| next.kind() == "=>") {
                key = Some(self.expression(*token));
            } else if token.is_named() {
                let key = key.take().unwrap_or(number(position, span));
                self.assign_to(*token, index(whole.clone(), key, span), span);
            }
        }
    }

    fn match_expression(&mut self, node: Node) -> Option<Expr> {
        let span = self.cx.span(node);
        let mut cases = Vec::new();
        for arm in children(node.child_by_field_name("body")?) {
            let values = arm.child_by_field_name("conditional_expressions");
            cases.push(Case {
                values: values.map(children).unwrap_or_default(),
                body: vec![arm.child_by_field_name("return_expression")?],
                falls_through: false,
            });
        }
        // Without a default, any other value throws. The whole node stands for that arm.
        cases.push(Case {
            values: Vec::new(),
            body: vec![node],
            falls_through: false,
        });
        let subject = self.subject(node.child_by_field_name("condition")?);
        let result = self.cx.code().temporary(Type::Unknown, span);
        self.switch(subject, &cases, |it, arm| {
            if arm.id() == node.id() {
                return it.cx.throw();
            }
            let value = it.expression(arm);
            it.cx.assign(result.clone(), value, it.cx.span(arm));
        });
        Some(result)
    }

    /// The caller of a generator sees a collection of what it yields.
    fn yield_value(&mut self, node: Node) -> Expr {
        let span = self.cx.span(node);
        let Some(inner) = first(node) else {
            return unknown(span);
        };
        let all = match (inner.kind(), children(inner).last()) {
            ("array_element_initializer", Some(value)) => {
                let value = self.expression(*value);
                self.array_of(value)
            }
            _ => self.expression(inner),
        };
        let [leave, stay] = self.blocks();
        self.cx
            .code()
            .end(Terminator::Branch(unknown(span), leave, stay));
        self.cx.code().enter(leave);
        self.cx.return_value(Some(all), span);
        self.cx.code().enter(stay);
        unknown(span)
    }
}
