//! Statements.

use tree_sitter::Node;

use super::call::arguments;
use super::literal::any_element;
use super::scope::opens_scope;
use super::{Python, first};
use crate::ir::{BlockId, Expr, StmtKind, Terminator};
use crate::lang::script::{Lower, field, unknown};
use crate::lang::syntax::{children, fields, pruned};

impl Python<'_> {
    pub(super) fn block(&mut self, node: Node) {
        for statement in children(node) {
            self.statement(statement);
        }
    }

    pub(super) fn execute(&mut self, node: Node) -> Option<()> {
        let span = self.cx.span(node);
        match node.kind() {
            "block" => self.block(node),
            "expression_statement" | "delete_statement" => self.evaluate(node),
            "import_statement" | "import_from_statement" => self.import(node),
            "future_import_statement"
            | "pass_statement"
            | "global_statement"
            | "nonlocal_statement"
            | "type_alias_statement" => {}
            "function_definition" | "class_definition" => self.define(node, node)?,
            "decorated_definition" => self.define(node.child_by_field_name("definition")?, node)?,
            "return_statement" => {
                if self.cx.is_top() || self.scope.class.is_some() {
                    self.cx.misplace(node, "`return` stands outside a function");
                }
                let value = first(node).map(|value| self.expression(value));
                self.cx.return_value(value, span);
            }
            "raise_statement" => {
                self.evaluate(node);
                self.cx.throw();
            }
            "break_statement" => self.cx.leave(node, false, None, 1),
            "continue_statement" => self.cx.leave(node, true, None, 1),
            "assert_statement" => {
                let [holds, fails] = self.blocks();
                self.condition(first(node)?, holds, fails);
                self.cx.code().enter(fails);
                self.cx.throw();
                self.cx.code().enter(holds);
            }
            "print_statement" => self.print(node),
            "exec_statement" => {
                let code = self.expression(node.child_by_field_name("code")?);
                self.cx.builtin("exec", vec![code], span);
            }
            "if_statement" => self.if_statement(node)?,
            "while_statement" => self.while_statement(node)?,
            "for_statement" => self.for_statement(node)?,
            "try_statement" => self.try_statement(node),
            "with_statement" => {
                for item in children(first(node)?) {
                    self.evaluate(item);
                }
                self.block(node.child_by_field_name("body")?);
            }
            "match_statement" => self.match_statement(node)?,
            // The error is already a gap, but the statements in it may show a fault.
            "ERROR" => children(node)
                .into_iter()
                .for_each(|part| self.statement(part)),
            _ => drop(self.value(node)?),
        }
        Some(())
    }

    fn evaluate(&mut self, node: Node) {
        for part in children(node) {
            let value = self.expression(part);
            if matches!(part.kind(), "attribute" | "subscript") {
                let span = value.span;
                self.cx.code().push(StmtKind::Eval(value), span);
            }
        }
    }

    fn print(&mut self, node: Node) {
        let span = self.cx.span(node);
        let file = first(node)
            .filter(|it| it.kind() == "chevron")
            .and_then(first);
        let target = match file {
            Some(file) => field(self.expression(file), "write", span),
            None => self.read("print", span),
        };
        let args = fields(node, "argument").into_iter();
        let args = args.map(|arg| self.expression(arg)).collect();
        self.cx.call(target, args, Vec::new(), span);
    }

    /// The statements of `else`, `except`, `finally` and their like, which come last.
    fn clause(&mut self, clause: Option<Node>) {
        if let Some(body) = clause.and_then(|clause| children(clause).pop()) {
            self.statement(body);
        }
    }

    fn if_statement(&mut self, node: Node) -> Option<()> {
        let [after] = self.blocks();
        for arm in [node].into_iter().chain(fields(node, "alternative")) {
            let Some(condition) = arm.child_by_field_name("condition") else {
                self.clause(Some(arm));
                break;
            };
            let (body, [yes, no]) = (arm.child_by_field_name("consequence")?, self.blocks());
            self.condition(condition, yes, no);
            self.cx.code().enter(yes);
            self.block(body);
            self.cx.code().jump(after);
            self.cx.code().enter(no);
        }
        self.cx.code().fall_into(after);
        Some(())
    }

    /// A loop's `else` runs when its test fails, and not after a `break`.
    fn loop_with_else(
        &mut self,
        node: Node,
        test: impl FnOnce(&mut Self, BlockId, BlockId),
        body: impl FnOnce(&mut Self),
    ) {
        let test = |it: &mut Self, start, after| {
            let [exhausted] = it.blocks();
            test(it, start, exhausted);
            it.cx.code().enter(exhausted);
            it.clause(node.child_by_field_name("alternative"));
            it.cx.code().jump(after);
        };
        self.repeat(false, test, body, |_| ());
    }

    fn while_statement(&mut self, node: Node) -> Option<()> {
        let condition = node.child_by_field_name("condition")?;
        let body = node.child_by_field_name("body")?;
        self.loop_with_else(
            node,
            |it, yes, no| it.condition(condition, yes, no),
            |it| it.block(body),
        );
        Some(())
    }

    fn for_statement(&mut self, node: Node) -> Option<()> {
        let target = node.child_by_field_name("left")?;
        let (body, span) = (node.child_by_field_name("body")?, self.cx.span(target));
        let over = self.expression(node.child_by_field_name("right")?);
        let over = self.cx.hold(over);
        self.loop_with_else(
            node,
            |it, yes, no| it.cx.code().end(Terminator::Branch(unknown(span), yes, no)),
            |it| {
                it.bind(target, any_element(over), span);
                it.block(body);
            },
        );
        Some(())
    }

    fn try_statement(&mut self, node: Node) {
        let (span, parts) = (self.cx.span(node), children(node));
        let find = |kind| parts.iter().copied().find(|part| part.kind() == kind);
        let mut handlers = parts.clone();
        handlers.retain(|part| part.kind().starts_with("except"));
        let body = |it: &mut Self| {
            find("block").inspect(|body| it.block(*body));
            it.clause(find("else_clause"));
        };
        let last = find("finally_clause").and_then(|clause| children(clause).pop());
        let caught = |it: &mut Self| it.attempt(span, body, &handlers, Self::handler);
        self.finally(span, caught, last);
    }

    fn handler(&mut self, node: Node) {
        let span = self.cx.span(node);
        let alias = node
            .child_by_field_name("alias")
            .or_else(|| first(node)?.child_by_field_name("alias"));
        if let Some(alias) = alias {
            let given = self.attempted(node).unwrap_or_default();
            let error = self.cx.builtin("<error>", given, span);
            self.bind(alias, error, span);
        }
        self.clause(Some(node));
    }

    /// An error's message may quote what the `try` gave to a call.
    fn attempted(&mut self, handler: Node) -> Option<Vec<Expr>> {
        let body = handler.parent()?.child_by_field_name("body")?;
        self.cx.progress.allow(body.descendant_count() / 8)?;
        let calls = pruned(body, |it| !opens_scope(it) && it.kind() != "string")
            .filter(|it| it.kind() == "call");
        let names = calls
            .flat_map(arguments)
            .filter(|it| it.kind() == "identifier");
        Some(
            names
                .filter_map(|name| self.cx.variable(self.cx.text(name), self.cx.span(name)))
                .collect(),
        )
    }
}
