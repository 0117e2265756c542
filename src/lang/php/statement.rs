//! Statements, and the HTML between them.

use tree_sitter::Node;

use super::literal::integer;
use super::{Php, child_of_kind, first};
use crate::ir::{Expr, ExprKind, StmtKind, Terminator, Traits};
use crate::lang::script::{Binding, Case, KEY, Lower, concat, index, number, string, unknown};
use crate::lang::syntax::{children, fields};

/// The children of a block. The grammar treats HTML like a comment, which may stand anywhere.
fn statements(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| !matches!(child.kind(), "comment" | "php_tag" | "php_end_tag"))
        .collect()
}

impl Php<'_> {
    pub(super) fn sequence(&mut self, node: Node) {
        self.all(&statements(node));
    }

    fn all(&mut self, nodes: &[Node]) {
        nodes.iter().for_each(|node| self.statement(*node));
    }

    pub(super) fn any_statement(&mut self, node: Node) -> Option<()> {
        let span = self.cx.span(node);
        let part = |name| node.child_by_field_name(name);
        match node.kind() {
            "compound_statement" | "colon_block" | "declare_statement" => self.sequence(node),
            "empty_statement" | "declare_directive" => {}
            "text_interpolation" => self.all(child_of_kind(node, "text").as_slice()),
            "text" => {
                let html = string(self.cx.text(node), span);
                self.cx.builtin("echo", vec![html], span);
            }
            "expression_statement" if !self.follows_echo_tag(node) => {
                let value = self.expression(first(node)?);
                self.cx.code().push(StmtKind::Eval(value), span);
            }
            "expression_statement" | "echo_statement" => self.echo(first(node)?),
            "exit_statement" => drop(self.exit(first(node), span)),
            "return_statement" => {
                let value = first(node).map(|value| self.expression(value));
                self.cx.return_value(value, span);
            }
            "if_statement" => self.branches(node, &fields(node, "alternative"))?,
            "switch_statement" => self.switch_statement(node)?,
            "while_statement" | "do_statement" | "for_statement" | "foreach_statement" => {
                self.breakable.push(true);
                let lowered = self.any_loop(node);
                self.breakable.pop();
                lowered?;
            }
            "break_statement" | "continue_statement" => self.leave(node),
            "goto_statement" | "named_label_statement" => {
                let (name, is_jump) = (self.cx.text(first(node)?), node.kind() == "goto_statement");
                self.cx
                    .note_label(first(node)?, (!is_jump).then_some(Binding::Unique));
                let label = self.cx.code().label(name);
                match is_jump {
                    true => self.cx.code().jump(label),
                    false => self.cx.code().fall_into(label),
                }
            }
            "try_statement" => self.try_statement(node)?,
            "unset_statement" => {
                for place in children(node) {
                    self.unset(place);
                }
            }
            "global_declaration" => {
                let names = children(node).into_iter().map(|it| self.cx.text(it).into());
                if let Some(scope) = self.scopes.last_mut() {
                    scope.globals.extend(names);
                }
            }
            "function_static_declaration" => {
                for variable in children(node) {
                    self.static_variable(variable)?;
                }
            }
            "const_declaration" => self.constants(node, ""),
            "function_definition" => {
                let name = self.cx.text(part("name")?).to_ascii_lowercase();
                self.named_function(node, &name, Traits::default());
            }
            "class_declaration"
            | "interface_declaration"
            | "trait_declaration"
            | "enum_declaration" => self.class_declaration(node, self.cx.text(part("name")?))?,
            "namespace_definition" => self.all(part("body").as_slice()),
            "namespace_use_declaration" => self.import(node),
            _ => return None,
        }
        Some(())
    }

    fn follows_echo_tag(&self, node: Node) -> bool {
        let before = self
            .cx
            .syntax
            .text
            .get(..node.start_byte())
            .unwrap_or_default();
        before.trim_end().ends_with("<?=")
    }

    /// `echo $a, $b` prints one text, so that each part has its context.
    pub(super) fn echo(&mut self, node: Node) {
        let (mut pending, mut parts) = (vec![node], Vec::new());
        while let Some(part) = pending.pop() {
            match part.kind() {
                "sequence_expression" => pending.extend(children(part).into_iter().rev()),
                _ => parts.push(self.expression(part)),
            }
        }
        let span = self.cx.span(node);
        self.cx.builtin("echo", vec![concat(parts, span)], span);
    }

    /// An `if` or an `elseif`, and the clauses after it.
    fn branches(&mut self, clause: Node, rest: &[Node]) -> Option<()> {
        let (mut clause, mut rest, [after]) = (Some(clause), rest.iter(), self.blocks());
        while let Some(current) = clause {
            let [yes, no] = self.blocks();
            match current.child_by_field_name("condition") {
                Some(condition) => self.condition(condition, yes, no),
                None => self.cx.code().jump(yes),
            }
            self.cx.code().enter(yes);
            self.statement(current.child_by_field_name("body")?);
            self.cx.code().jump(after);
            self.cx.code().enter(no);
            clause = rest.next().copied();
        }
        self.cx.code().fall_into(after);
        Some(())
    }

    /// `None` for `switch (true)`, whose cases are conditions.
    pub(super) fn subject(&mut self, node: Node) -> Option<Expr> {
        (!self.is_true(node)).then(|| self.expression(node))
    }

    fn switch_statement(&mut self, node: Node) -> Option<()> {
        let cases = children(node.child_by_field_name("body")?).into_iter();
        let cases: Vec<Case> = cases
            .map(|case| {
                let (values, mut body) = (fields(case, "value"), statements(case));
                body.retain(|statement| !values.contains(statement));
                Case {
                    values,
                    body,
                    falls_through: true,
                }
            })
            .collect();
        let subject = self.subject(node.child_by_field_name("condition")?);
        self.breakable.push(false);
        self.switch(subject, &cases, Self::statement);
        self.breakable.pop();
        Some(())
    }

    fn any_loop(&mut self, node: Node) -> Option<()> {
        let mut body = fields(node, "body");
        body.retain(|statement| statement.is_named() && statement.kind() != "comment");
        if node.kind() == "foreach_statement" {
            return self.foreach(node, &body);
        }
        let evaluate = |it: &mut Self, part| {
            if let Some(part) = node.child_by_field_name(part) {
                it.expression(part);
            }
        };
        evaluate(self, "initialize");
        self.while_loop(
            node.kind() == "do_statement",
            node.child_by_field_name("condition"),
            |it| it.all(&body),
            |it| evaluate(it, "update"),
        );
        Some(())
    }

    fn foreach(&mut self, node: Node, body: &[Node]) -> Option<()> {
        let &[over, target, ..] = &children(node)[..] else {
            return None;
        };
        let (span, over) = (self.cx.span(target), self.expression(over));
        let (key_target, target) = match (target.kind(), &children(target)[..]) {
            ("pair", &[key, value]) => (Some(key), value),
            _ => (None, target),
        };
        // The body runs unless there is no element, so what it checks holds for all of them.
        let (over, [none, some, impossible, after]) = (self.cx.hold(over), self.blocks());
        let element = index(over.clone(), unknown(span), span);
        for (value, yes, no, next) in [
            (&over, none, some, none),
            (&element, after, impossible, some),
        ] {
            let is_empty = self.cx.builtin("empty", vec![value.clone()], span);
            self.cx.code().end(Terminator::Branch(is_empty, yes, no));
            self.cx.code().enter(next);
        }
        let again = |it: &mut Self, start, end| {
            it.cx
                .code()
                .end(Terminator::Branch(unknown(span), start, end));
        };
        let round = |it: &mut Self| {
            if let Some(key_target) = key_target {
                let key = it.cx.builtin(KEY, vec![over.clone()], span);
                it.assign_to(key_target, key, span);
            }
            it.assign_to(target, element, span);
            it.all(body);
        };
        self.repeat(true, again, round, |_| ());
        self.cx.code().fall_into(after);
        Some(())
    }

    /// `continue` counts a `switch` as a level, and leaves it as `break` does.
    fn leave(&mut self, node: Node) {
        let levels = first(node).and_then(|levels| integer(self.cx.text(levels)));
        let levels = levels.map_or(1, |levels| levels.max(1) as usize);
        let left = &self.breakable[self.breakable.len().saturating_sub(levels)..];
        if node.kind() == "continue_statement" && left.first() == Some(&true) {
            let loops = left.iter().filter(|is_loop| **is_loop).count();
            self.cx.leave(node, true, None, loops);
        } else {
            self.cx.leave(node, false, None, levels);
        }
    }

    fn try_statement(&mut self, node: Node) -> Option<()> {
        let (span, body) = (self.cx.span(node), node.child_by_field_name("body")?);
        let mut handlers = children(node);
        handlers.retain(|clause| clause.kind() == "catch_clause");
        let handle = |it: &mut Self, clause: Node| {
            if let Some(name) = clause.child_by_field_name("name") {
                let span = it.cx.span(name);
                it.assign_to(name, unknown(span), span);
            }
            it.all(&fields(clause, "body"));
        };
        let caught = |it: &mut Self| it.attempt(span, |it| it.statement(body), &handlers, handle);
        let last = child_of_kind(node, "finally_clause");
        self.finally(
            span,
            caught,
            last.and_then(|it| it.child_by_field_name("body")),
        );
        Some(())
    }

    fn unset(&mut self, place: Node) {
        let span = self.cx.span(place);
        self.assign_to(place, number(0, span), span);
    }

    /// A table keeps its entries. Any other value may have been changed by an earlier call.
    fn static_variable(&mut self, node: Node) -> Option<()> {
        let span = self.cx.span(node);
        let value = node.child_by_field_name("value");
        let table = value.map(|value| self.expression(value)).filter(
            |value| matches!(&value.kind, ExprKind::Collection(entries) if !entries.is_empty()),
        );
        let name = node.child_by_field_name("name")?;
        self.assign_to(name, table.unwrap_or(unknown(span)), span);
        Some(())
    }
}
