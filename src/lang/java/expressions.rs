//! Expressions.

use tree_sitter::Node;

use super::{Java, child, children, first, idioms, literals};
use crate::ir::{BinaryOp, Expr, ExprKind, Span, Type};
use crate::lang::script::{
    Binding, Logic, Lower, binary, collection, field, global, index, number, string, unknown,
};

fn operate(symbol: &str, left: Expr, right: Expr, span: Span) -> Expr {
    match BinaryOp::from_symbol(symbol) {
        Some(op) => binary(op, left, right, span),
        None => Expr::unknown(Type::INT, span),
    }
}

impl Java<'_> {
    pub(super) fn operand(&mut self, node: Node, name: &str) -> Option<Expr> {
        Some(self.expression(node.child_by_field_name(name)?))
    }

    pub(super) fn value(&mut self, node: Node) -> Option<Expr> {
        let (text, span) = (self.cx.text(node), self.cx.span(node));
        Some(match node.kind() {
            "identifier" => self.identifier(text, span),
            "this" => self.this(span),
            "super" => self.parent(span),
            "true" => number(1, span),
            "false" | "null_literal" => number(0, span),
            "string_literal" | "character_literal" => string(&literals::text(text), span),
            kind if kind.ends_with("_integer_literal") || kind.ends_with("_point_literal") => {
                literals::integer(text)
                    .map_or_else(|| Expr::unknown(Type::INT, span), |it| number(it, span))
            }
            "class_literal" => field(global(&self.type_label(first(node)?), span), "class", span),
            "parenthesized_expression" => self.expression(first(node)?),
            "field_access" => match self.enclosing_member(node) {
                Some(member) => member,
                None => self.access(node)?,
            },
            "array_access" => {
                let array = self.operand(node, "array")?;
                index(array, self.operand(node, "index")?, span)
            }
            "array_initializer" => {
                let elements = children(node).into_iter();
                let entries = elements.map(|it| (None, self.expression(it)));
                collection(entries.collect(), span)
            }
            "array_creation_expression" => self.array(node),
            "method_invocation" => self.invocation(node)?,
            "object_creation_expression" => self.creation(node)?,
            "lambda_expression" => self.lambda("<lambda>", node),
            "method_reference" => self.reference(node)?,
            "assignment_expression" => self.assignment(node)?,
            "update_expression" => self.update(node)?,
            "unary_expression" | "binary_expression" => self.operation(node)?,
            "ternary_expression" => self.choose(
                node.child_by_field_name("condition")?,
                |it| it.operand(node, "consequence"),
                |it| it.operand(node, "alternative"),
            ),
            "cast_expression" => self.cast(node)?,
            "instanceof_expression" => {
                let value = self.operand(node, "left")?;
                self.bind(node, value);
                Expr::unknown(Type::INT, span)
            }
            "switch_expression" => self.selection(node, true)?,
            "switch_label" | "pattern" => {
                let subject = self.switches.last()?.subject.clone();
                self.bind(node, subject);
                unknown(span)
            }
            _ => return None,
        })
    }

    fn access(&mut self, node: Node) -> Option<Expr> {
        let (owner, span) = (self.operand(node, "object")?, self.cx.span(node));
        Some(match self.part(node, "field")? {
            "length" => self.cx.builtin("<number>", vec![owner], span),
            name => idioms::member(owner, name, span),
        })
    }

    fn array(&mut self, node: Node) -> Expr {
        if let Some(size) = child(node, "dimensions_expr").and_then(first) {
            self.expression(size);
        }
        self.operand(node, "value")
            .unwrap_or_else(|| collection(Vec::new(), self.cx.span(node)))
    }

    fn assignment(&mut self, node: Node) -> Option<Expr> {
        let (place, span) = (self.operand(node, "left")?, self.cx.span(node));
        let value = self.operand(node, "right")?;
        let value = match self.part(node, "operator")?.strip_suffix('=')? {
            "" => value,
            symbol => operate(symbol, place.clone(), value, span),
        };
        self.cx.assign(place.clone(), value, span);
        Some(place)
    }

    fn update(&mut self, node: Node) -> Option<Expr> {
        let (place, span) = (self.expression(first(node)?), self.cx.span(node));
        let text = self.cx.text(node);
        let is_prefix = text.starts_with(['+', '-']);
        let symbol = match text.starts_with('+') || !is_prefix && text.ends_with('+') {
            true => "+",
            false => "-",
        };
        let before = self.cx.hold(place.clone());
        let after = operate(symbol, before.clone(), number(1, span), span);
        self.cx.assign(place.clone(), after, span);
        Some(if is_prefix { place } else { before })
    }

    fn operation(&mut self, node: Node) -> Option<Expr> {
        if !matches!(self.logic(node), Logic::Plain) {
            return Some(self.truth(node));
        }
        let (symbol, span) = (self.part(node, "operator")?, self.cx.span(node));
        if let Some(operand) = self.operand(node, "operand") {
            let from = if symbol == "~" { -1 } else { 0 };
            return Some(match operand.constant() {
                _ if symbol == "+" => operand,
                Some(value) => number(from - value, span),
                None => binary(BinaryOp::Sub, number(from, span), operand, span),
            });
        }
        if symbol == "+" {
            return self.sum(node);
        }
        let left = self.operand(node, "left")?;
        Some(operate(symbol, left, self.operand(node, "right")?, span))
    }

    /// A chain of `+`. One that starts with `redirect:` is how a Spring handler redirects.
    fn sum(&mut self, node: Node) -> Option<Expr> {
        let (span, mut head, mut rest) = (self.cx.span(node), node, Vec::new());
        while head.kind() == "binary_expression" && self.part(head, "operator") == Some("+") {
            rest.push(head.child_by_field_name("right")?);
            head = head.child_by_field_name("left")?;
        }
        let head = self.expression(head);
        let address = match &head.kind {
            ExprKind::Str(text) => text.strip_prefix("redirect:"),
            _ => None,
        };
        let mut total = address.map_or_else(|| head.clone(), |it| string(it, head.span));
        for (position, part) in rest.into_iter().rev().enumerate() {
            // Generated code has chains so long that walking them would exhaust the stack.
            if position % 64 == 63 {
                total = self.cx.hold(total);
            }
            total = binary(BinaryOp::Add, total, self.expression(part), span);
        }
        Some(match address {
            Some(_) => self.cx.builtin("<redirect>", vec![total], span),
            None => total,
        })
    }

    fn cast(&mut self, node: Node) -> Option<Expr> {
        let (value, span) = (self.operand(node, "value")?, self.cx.span(node));
        let is_receiver = || node.next_sibling().is_some_and(|it| it.kind() == ")");
        Some(match self.ty(node.child_by_field_name("type")) {
            Type::Int(_) if value.constant().is_none() => {
                self.cx.builtin("<number>", vec![value], span)
            }
            // The methods of `((T) x)` are found by `T`.
            ty @ Type::Record(_) if is_receiver() => self.cx.hold(Expr { ty, ..value }),
            _ => value,
        })
    }

    /// Declares the variables of a pattern. A component of a record stands for all of it.
    fn bind(&mut self, pattern: Node, value: Expr) {
        let mut pending = vec![pattern];
        while let Some(node) = pending.pop() {
            let (ty, name) = match node.kind() {
                "instanceof_expression" => {
                    pending.extend(node.child_by_field_name("pattern"));
                    (
                        node.child_by_field_name("right"),
                        node.child_by_field_name("name"),
                    )
                }
                "type_pattern" | "record_pattern_component" => {
                    (first(node), child(node, "identifier"))
                }
                "switch_label" | "pattern" | "record_pattern" | "record_pattern_body" => {
                    pending.extend(children(node));
                    continue;
                }
                _ => continue,
            };
            if let Some(name) = name {
                let span = self.cx.span(node);
                // How far it reaches depends on the flow.
                self.cx.bind(name, Binding::Loose);
                let variable = self.cx.declare(self.cx.text(name), self.ty(ty), span);
                self.cx.assign(variable, value.clone(), span);
            }
        }
    }
}
