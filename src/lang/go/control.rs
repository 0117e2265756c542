//! Statements.

use tree_sitter::Node;

use super::Go;
use super::assignment::listed;
use super::expression::unwrapped;
use super::types::is_channel;
use crate::ir::{BinaryOp, Expr, Terminator, Type};
use crate::lang::script::{Binding, Case, Logic, Lower, collection, index, number, unknown};
use crate::lang::syntax::{children, fields};

/// The statements of a block or a case.
fn body_of(node: Node) -> Vec<Node> {
    let lists = children(node).into_iter();
    lists
        .filter(|list| list.kind() == "statement_list")
        .flat_map(children)
        .collect()
}

fn falls_through(case: Node) -> bool {
    body_of(case)
        .last()
        .is_some_and(|last| last.kind() == "fallthrough_statement")
}

impl Go<'_> {
    pub(super) fn action(&mut self, node: Node) -> Option<()> {
        let span = self.cx.span(node);
        match node.kind() {
            "package_clause" | "empty_statement" | "fallthrough_statement" => {}
            "import_declaration" => self.import(node),
            "type_declaration" => self.type_declaration(node),
            "function_declaration" | "method_declaration" => self.named_function(node)?,
            "var_declaration" | "const_declaration" => self.variables(node),
            "short_var_declaration" | "assignment_statement" | "receive_statement" => {
                self.assignment(node)?
            }
            "inc_statement" => self.step(node, BinaryOp::Add)?,
            "dec_statement" => self.step(node, BinaryOp::Sub)?,
            "expression_statement" => drop(self.expression(children(node).pop()?)),
            "send_statement" => {
                let channel = self.expression(node.child_by_field_name("channel")?);
                let value = self.expression(node.child_by_field_name("value")?);
                self.cx
                    .assign(index(channel, unknown(span), span), value, span);
            }
            "go_statement" | "defer_statement" => self.detached(children(node).pop()?),
            "block" => self.scoped(|go| go.statements(node)),
            "return_statement" => self.return_statement(node),
            "if_statement" => self.scoped(|go| go.if_statement(node))?,
            "for_statement" => self.scoped(|go| go.for_statement(node))?,
            "expression_switch_statement" | "type_switch_statement" | "select_statement" => {
                self.scoped(|go| go.switch_statement(node))
            }
            "labeled_statement" => self.labeled(node),
            kind @ ("break_statement" | "continue_statement") => {
                let label = children(node)
                    .pop()
                    .inspect(|it| self.cx.note_label(*it, None));
                let label = label.map(|label| self.cx.text(label));
                self.cx.leave(node, kind == "continue_statement", label, 1);
            }
            "goto_statement" => {
                let label = children(node).pop()?;
                self.cx.note_label(label, None);
                let name = self.cx.text(label);
                let target = self.cx.code().label(name);
                self.cx.code().jump(target);
            }
            _ => return None,
        }
        Some(())
    }

    pub(super) fn statements(&mut self, block: Node) {
        for statement in body_of(block) {
            self.statement(statement);
        }
    }

    fn optional(&mut self, node: Node, name: &str) {
        if let Some(statement) = node.child_by_field_name(name) {
            self.statement(statement);
        }
    }

    /// The call is made in place, but on a branch: what follows runs even if it never returns.
    fn detached(&mut self, call: Node) {
        let ([run, after], span) = (self.blocks(), self.cx.span(call));
        self.cx
            .code()
            .end(Terminator::Branch(unknown(span), run, after));
        self.cx.code().enter(run);
        self.expression(call);
        self.cx.code().fall_into(after);
    }

    fn labeled(&mut self, node: Node) {
        let name = self.part(node, "label");
        if let Some(label) = node
            .child_by_field_name("label")
            .filter(|_| name != "_" && !self.cx.is_top())
        {
            self.cx.note_label(label, Some(Binding::Needed));
        }
        let target = self.cx.code().label(name);
        self.cx.code().fall_into(target);
        if let [_, statement] = children(node)[..] {
            let kind = statement.kind();
            if kind.contains("switch") || matches!(kind, "for_statement" | "select_statement") {
                self.cx.label = Some(name.into());
            }
            self.statement(statement);
        }
    }

    fn return_statement(&mut self, node: Node) {
        let span = self.cx.span(node);
        let given = children(node).pop().map(children).unwrap_or_default();
        if let [only] = given[..]
            && !matches!(self.logic(unwrapped(only)), Logic::Plain)
        {
            // A return for each outcome keeps what a validator's tests say about its result.
            let [yes, no] = self.blocks();
            self.condition(only, yes, no);
            for (block, outcome) in [(yes, 1), (no, 0)] {
                self.cx.code().enter(block);
                self.cx.return_value(Some(number(outcome, span)), span);
            }
            return;
        }
        let mut values: Vec<Expr> = given.iter().map(|value| self.expression(*value)).collect();
        if values.is_empty() {
            values = self.results.clone();
        }
        let value = if values.len() > 1 {
            let entries = values.into_iter().map(|value| (None, value));
            Some(collection(entries.collect(), span))
        } else {
            values.pop()
        };
        self.cx.return_value(value, span);
    }

    fn if_statement(&mut self, node: Node) -> Option<()> {
        self.optional(node, "initializer");
        let condition = node.child_by_field_name("condition")?;
        let yes = |go: &mut Self| {
            go.mark_error(condition);
            go.optional(node, "consequence");
            None
        };
        self.choose(condition, yes, |go| {
            go.optional(node, "alternative");
            None
        });
        Some(())
    }

    /// After `err != nil`, returning `err` is a failure, which a caller must not take for success.
    fn mark_error(&mut self, test: Node) {
        let (name, span) = (self.part(test, "left"), self.cx.span(test));
        let is_set = self.part(test, "operator") == "!=" && self.part(test, "right") == "nil";
        if is_set
            && name.to_lowercase().contains("err")
            && let Some(error) = self.cx.variable(name, span)
        {
            let marked = self.cx.builtin("<error>", vec![error.clone()], span);
            self.cx.assign(error, marked, span);
        }
    }

    fn for_statement(&mut self, node: Node) -> Option<()> {
        let body = node.child_by_field_name("body")?;
        let head = children(node).into_iter().find(|child| *child != body);
        let round = |go: &mut Self| go.statement(body);
        match head {
            Some(clause) if clause.kind() == "range_clause" => self.range(clause, body)?,
            Some(clause) if clause.kind() == "for_clause" => {
                self.optional(clause, "initializer");
                let condition = clause.child_by_field_name("condition");
                self.while_loop(false, condition, round, |go| go.optional(clause, "update"));
            }
            condition => self.while_loop(false, condition, round, |_| ()),
        }
        Some(())
    }

    fn range(&mut self, clause: Node, body: Node) -> Option<()> {
        let over = self.expression(clause.child_by_field_name("right")?);
        let ty = over.ty.clone();
        self.for_each(over, |go, key, element| {
            let targets = listed(clause, "left");
            // A slice of channels has the type of one.
            let has_keys = !is_channel(&ty) || targets.len() > 1;
            let values = has_keys
                .then_some(key)
                .into_iter()
                .chain([Expr { ty, ..element }]);
            for (target, value) in targets.into_iter().zip(values) {
                go.store(target, value, clause);
            }
            go.statement(body);
        });
        Some(())
    }

    /// The cases of a type switch and of a `select` have unknown tests, for which their `case` stands.
    fn switch_statement(&mut self, node: Node) {
        self.optional(node, "initializer");
        let subject = node
            .child_by_field_name("value")
            .map(|value| self.expression(value));
        let mut clauses = children(node);
        clauses.retain(|clause| clause.kind().ends_with("_case"));
        let cases: Vec<Case> = (clauses.into_iter())
            .map(|clause| {
                let values = match clause.kind() {
                    "type_case" | "communication_case" => Vec::from_iter(clause.child(0)),
                    _ => listed(clause, "value"),
                };
                Case {
                    values,
                    body: vec![clause],
                    falls_through: falls_through(clause),
                }
            })
            .collect();
        let (compared, narrowed) = match node.kind() {
            "type_switch_statement" => (None, listed(node, "alias").pop().zip(subject)),
            _ => (subject, None),
        };
        self.switch(compared, &cases, |go, clause| {
            go.scoped(|go| {
                if let Some((alias, subject)) = narrowed.clone() {
                    let ty = match fields(clause, "type")[..] {
                        [only] => go.type_of(only),
                        _ => Type::Unknown,
                    };
                    let value = go.convert(subject, ty);
                    go.store(alias, value, node);
                }
                go.optional(clause, "communication");
                go.statements(clause);
            })
        });
    }
}
