//! Statements and conditions, as blocks and edges.

use std::rc::Rc;

use super::{Cases, Lowerer, children, fields};
use crate::ir::{BinaryOp, BlockId, Expr, IntType, Span, StmtKind, Terminator, Type};
use crate::lang::c::token::CASE_RANGE;
use crate::lang::c::tree::Node;

impl Lowerer<'_> {
    pub(super) fn statement(&mut self, node: Node) {
        self.afresh(|it| it.any_statement(node));
    }

    fn any_statement(&mut self, node: Node) {
        // A missing brace or semicolon is a node that the walk below would pass over.
        if node.has_error() {
            for child in node
                .children()
                .filter(|it| it.is_missing() || it.is_error())
            {
                self.opaque(child);
            }
        }
        match node.kind() {
            "compound_statement" => {
                self.in_scope(|it| children(node).for_each(|child| it.statement(child)))
            }
            "else_clause" | "attributed_statement" | "init_statement" => {
                children(node).for_each(|child| self.statement(child))
            }
            "if_statement" => self.in_scope(|it| it.if_statement(node)),
            "while_statement" | "for_statement" | "do_statement" => {
                self.in_scope(|it| it.loop_statement(node))
            }
            "for_range_loop" => self.in_scope(|it| it.range_loop(node)),
            "switch_statement" => self.in_scope(|it| it.switch_statement(node)),
            "case_statement" => self.case_statement(node),
            "try_statement" => self.try_statement(node),
            "labeled_statement" => {
                let label = self.label(node);
                self.code.fall_into(label);
                children(node)
                    .skip(1)
                    .for_each(|child| self.statement(child));
            }
            "ERROR" => {}
            _ if node.has_error() => drop(self.opaque(node)),
            _ => self.simple_statement(node),
        }
    }

    fn simple_statement(&mut self, node: Node) {
        match node.kind() {
            "expression_statement" => children(node).for_each(|child| self.discard(child)),
            "return_statement" => {
                let returns = self.returns.clone();
                let value = node.named_child(0).map(|value| {
                    let value = self.expression(value);
                    self.passed_as(value, &returns)
                });
                self.code.end(Terminator::Return(value, self.span(node)));
            }
            "throw_statement" => {
                children(node).for_each(|child| self.discard(child));
                self.code.end(Terminator::Stop);
            }
            "goto_statement" => {
                let label = self.label(node);
                self.code.jump(label);
            }
            "break_statement" | "continue_statement" => {
                let targets = if node.kind() == "break_statement" {
                    &self.breaks
                } else {
                    &self.continues
                };
                match targets.last().copied() {
                    Some(target) => self.code.jump(target),
                    None => drop(self.opaque(node)),
                }
            }
            "using_declaration"
            | "static_assert_declaration"
            | "namespace_alias_definition"
            | "attribute_declaration" => {}
            kind if kind.ends_with("declaration")
                || kind.ends_with("_specifier")
                || kind == "type_definition" =>
            {
                self.declaration(node);
            }
            kind if kind.ends_with("_expression") || kind == "identifier" => self.discard(node),
            _ => drop(self.opaque(node)),
        }
    }

    fn label(&mut self, node: Node) -> BlockId {
        let name = node
            .child_by_field_name("label")
            .map_or("", |label| self.text(label));
        self.code.label(name)
    }

    fn child_statement(&mut self, node: Node, field: &str) {
        node.child_by_field_name(field)
            .inspect(|child| self.statement(*child));
    }

    /// Ends the current block with a branch on `node`.
    pub(super) fn condition(&mut self, node: Node, yes: BlockId, no: BlockId) {
        if self.split_condition(node, yes, no).is_none() {
            let value = self.value(node);
            self.code.end(Terminator::Branch(value, yes, no));
        }
    }

    /// Lowers a condition that is made of other conditions.
    fn split_condition(&mut self, node: Node, yes: BlockId, no: BlockId) -> Option<()> {
        let field = |name: &str| node.child_by_field_name(name);
        let operator = field("operator").map_or("", |operator| self.text(operator));
        match (node.kind(), operator) {
            _ if node.has_error() => return None,
            ("parenthesized_expression", _) => {
                self.condition(
                    node.named_child(0)
                        .filter(|it| it.kind() != "compound_statement")?,
                    yes,
                    no,
                );
            }
            ("condition_clause", _) => {
                self.child_statement(node, "initializer");
                self.condition(field("value")?, yes, no);
            }
            ("unary_expression", "!" | "not") => self.condition(field("argument")?, no, yes),
            ("comma_expression", _) => {
                self.discard(field("left")?);
                self.condition(field("right")?, yes, no);
            }
            ("binary_expression", "&&" | "and" | "||" | "or") => {
                let second = self.code.block();
                let both = matches!(operator, "&&" | "and");
                self.condition(
                    field("left")?,
                    if both { second } else { yes },
                    if both { no } else { second },
                );
                self.code.enter(second);
                self.condition(field("right")?, yes, no);
            }
            ("conditional_expression", _) => {
                let arms = [field("consequence")?, field("alternative")?]
                    .map(|arm| (arm, self.code.block()));
                self.condition(field("condition")?, arms[0].1, arms[1].1);
                for (arm, block) in arms {
                    self.code.enter(block);
                    self.condition(arm, yes, no);
                }
            }
            _ => return None,
        }
        Some(())
    }

    pub(super) fn either_way(&mut self, yes: BlockId, no: BlockId, span: Span) {
        self.code
            .end(Terminator::Branch(Expr::unknown(Type::BOOL, span), yes, no));
    }

    fn if_statement(&mut self, node: Node) {
        let [yes, no, after] = [(); 3].map(|()| self.code.block());
        match node.child_by_field_name("condition") {
            Some(condition) => self.condition(condition, yes, no),
            None => self.either_way(yes, no, self.span(node)),
        }
        self.code.enter(yes);
        self.child_statement(node, "consequence");
        self.code.jump(after);
        self.code.enter(no);
        self.child_statement(node, "alternative");
        self.code.fall_into(after);
    }

    fn loop_body(&mut self, node: Node, next: BlockId, after: BlockId) {
        self.breaks.push(after);
        self.continues.push(next);
        self.child_statement(node, "body");
        self.breaks.pop();
        self.continues.pop();
        self.code.fall_into(next);
    }

    fn loop_statement(&mut self, node: Node) {
        let [test, body, next, after] = [(); 4].map(|()| self.code.block());
        self.child_statement(node, "initializer");
        self.code.jump(if node.kind() == "do_statement" {
            body
        } else {
            test
        });
        self.code.enter(test);
        match node.child_by_field_name("condition") {
            Some(condition) => self.condition(condition, body, after),
            None => self.code.jump(body),
        }
        self.code.enter(body);
        self.loop_body(node, next, after);
        node.child_by_field_name("update")
            .inspect(|update| self.discard(*update));
        self.code.jump(test);
        self.code.enter(after);
    }

    fn range_loop(&mut self, node: Node) {
        let [test, body, next, after] = [(); 4].map(|()| self.code.block());
        let Some(right) = node.child_by_field_name("right") else {
            return drop(self.opaque(node));
        };
        let span = self.span(right);
        self.child_statement(node, "initializer");
        let range = self.expression(right);
        let index = self.snapshot(Expr::int(0, IntType::SIZE, span));
        // The loop holds on to the storage that the range had when the loop began.
        let bounds = self
            .storage_of(&range)
            .map(|(first, count)| (self.snapshot(first), self.snapshot(count)));
        self.code.fall_into(test);
        let element = match bounds {
            Some((first, count)) => {
                let more = Expr::binary(BinaryOp::Lt, index.clone(), count, Type::BOOL, span);
                self.code.end(Terminator::Branch(more, body, after));
                self.element(first, index.clone(), span)
            }
            None => {
                self.either_way(body, after, span);
                Expr::unknown(Type::Unknown, span)
            }
        };
        self.code.enter(body);
        let base = self.specifier(node);
        let (name, ty) = self.declarator(node.child_by_field_name("declarator"), base);
        match name {
            Some(names) if names.kind() == "structured_binding_declarator" => {
                children(names).for_each(|name| drop(self.variable(name, Type::Unknown)));
            }
            Some(name) => {
                let by_reference = matches!(ty, Type::Reference(_)) && element.is_place();
                let declared = if let Type::Reference(to) = &ty {
                    Type::clone(to)
                } else {
                    ty
                };
                let known = if element.ty == Type::Unknown {
                    self.scope.complete(&declared)
                } else {
                    element.ty.clone()
                };
                let place = self.variable(
                    name,
                    if by_reference {
                        Type::Reference(Rc::new(known))
                    } else {
                        known
                    },
                );
                let value = if by_reference {
                    self.code.address(element)
                } else {
                    element
                };
                self.code.push(StmtKind::Assign(place, value), span);
            }
            None => {}
        }
        self.loop_body(node, next, after);
        let following = Expr::binary(
            BinaryOp::Add,
            index.clone(),
            Expr::int(1, IntType::SIZE, span),
            Type::SIZE,
            span,
        );
        self.code.push(StmtKind::Assign(index, following), span);
        self.code.jump(test);
        self.code.enter(after);
    }

    fn switch_statement(&mut self, node: Node) {
        let Some(condition) = node.child_by_field_name("condition") else {
            return drop(self.opaque(node));
        };
        let value = self.value(condition);
        let value = self.snapshot(value);
        let [dispatch, after] = [(); 2].map(|()| self.code.block());
        self.code.jump(dispatch);
        self.switches.push(Cases::default());
        self.breaks.push(after);
        self.child_statement(node, "body");
        self.breaks.pop();
        self.code.jump(after);
        self.code.enter(dispatch);
        let cases = self.switches.pop().unwrap_or_default();
        for (low, high, block) in cases.ranges {
            let (span, other) = (low.span, self.code.block());
            let (op, bound) = match high {
                Some(high) => {
                    let (above, at_least) = (
                        self.code.block(),
                        self.arithmetic(BinaryOp::Ge, value.clone(), low, span),
                    );
                    self.code.end(Terminator::Branch(at_least, above, other));
                    self.code.enter(above);
                    (BinaryOp::Le, high)
                }
                None => (BinaryOp::Eq, low),
            };
            let matches = self.arithmetic(op, value.clone(), bound, span);
            self.code.end(Terminator::Branch(matches, block, other));
            self.code.enter(other);
        }
        self.code.jump(cases.default.unwrap_or(after));
        self.code.enter(after);
    }

    fn case_statement(&mut self, node: Node) {
        let block = self.code.block();
        self.code.fall_into(block);
        let label = node.child_by_field_name("value");
        let bounds = label.map(|label| match label.child_by_field_name("arguments") {
            Some(range) if self.text(label).starts_with(CASE_RANGE) => children(range).collect(),
            _ => vec![label],
        });
        let mut values = bounds
            .into_iter()
            .flatten()
            .map(|bound| self.unevaluated(|it| it.value(bound)))
            .collect::<Vec<_>>()
            .into_iter();
        match (self.switches.last_mut(), values.next()) {
            (Some(cases), Some(low)) => cases.ranges.push((low, values.next(), block)),
            (Some(cases), None) => cases.default = Some(block),
            (None, _) => drop(self.opaque(label.unwrap_or(node))),
        }
        children(node)
            .filter(|child| Some(*child) != label)
            .for_each(|child| self.statement(child));
    }

    /// A handler runs in the state before the `try`, with what the block names forgotten.
    fn try_statement(&mut self, node: Node) {
        let (after, span) = (self.code.block(), self.span(node));
        for handler in children(node).filter(|child| child.kind() == "catch_clause") {
            let [thrown, on] = [(); 2].map(|()| self.code.block());
            self.either_way(
                thrown,
                on,
                Span {
                    end: span.start + 1,
                    ..span
                },
            );
            self.code.enter(thrown);
            for body in fields(node, "body") {
                self.forget_locals(body, span);
            }
            self.in_scope(|it| it.child_statement(handler, "body"));
            self.code.jump(after);
            self.code.enter(on);
        }
        self.child_statement(node, "body");
        self.code.fall_into(after);
    }
}
