//! Statements.

use tree_sitter::Node;

use super::{Script, bare, first, is_function, operator, part};
use crate::ir::{StmtKind, Type};
use crate::lang::script::{Case, Lower, unknown};
use crate::lang::syntax::{children, fields};

impl Script<'_> {
    pub(super) fn any_statement(&mut self, node: Node) -> Option<()> {
        let span = self.cx.span(node);
        let body = node.child_by_field_name("body");
        match node.kind() {
            "expression_statement" => self.expression_statement(bare(first(node)?)),
            "lexical_declaration" | "variable_declaration" | "using_declaration" => {
                for declarator in children(node) {
                    self.declarator(declarator)?;
                }
            }
            // `finish` records an error as opaque. What parsed inside it may still hold a flaw.
            "statement_block" | "else_clause" | "ERROR" => self.scoped(|it| it.block(node))?,
            "function_declaration" | "generator_function_declaration" => {
                let name = self.cx.text(part(node, "name")?);
                if self.cx.is_top() {
                    self.named_function(name, node, self.is_private(name));
                }
            }
            "class_declaration" | "abstract_class_declaration" => {
                self.class(node, self.cx.text(part(node, "name")?));
            }
            "enum_declaration" => self.enumeration(node)?,
            "export_statement" => self.export_statement(node)?,
            "if_statement" => {
                let arm = |name| {
                    move |it: &mut Self| {
                        it.statement(node.child_by_field_name(name)?);
                        None
                    }
                };
                let condition = part(node, "condition")?;
                self.choose(condition, arm("consequence"), arm("alternative"));
            }
            kind @ ("while_statement" | "do_statement") => {
                let (body, condition) = (body?, part(node, "condition"));
                let is_do = kind == "do_statement";
                self.while_loop(is_do, condition, |it| it.statement(body), |_| ());
            }
            "for_statement" => self.scoped(|it| it.counting_loop(node))?,
            "for_in_statement" => self.scoped(|it| it.collection_loop(node))?,
            "switch_statement" => self.scoped(|it| it.switch_statement(node))?,
            "try_statement" => {
                let (body, handlers) = (body?, fields(node, "handler"));
                let caught = |it: &mut Self| {
                    it.attempt(span, |it| it.statement(body), &handlers, Self::handler)
                };
                let last = part(node, "finalizer").and_then(|clause| part(clause, "body"));
                self.finally(span, caught, last);
            }
            "return_statement" => {
                let value = first(node).map(|value| self.expression(value));
                self.cx.return_value(value, span);
            }
            "throw_statement" => {
                self.expression(first(node)?);
                self.cx.throw();
            }
            kind @ ("break_statement" | "continue_statement") => {
                let label = part(node, "label").map(|label| self.cx.text(label));
                self.cx.leave(node, kind == "continue_statement", label, 1);
            }
            "labeled_statement" => self.labelled(part(node, "label")?, body?),
            "with_statement" => {
                self.expression(part(node, "object")?);
                self.statement(body?);
            }
            "internal_module" | "module" => body.into_iter().for_each(|it| self.statement(it)),
            "import_statement"
            | "import_alias"
            | "empty_statement"
            | "debugger_statement"
            | "hash_bang_line"
            | "interface_declaration"
            | "type_alias_declaration"
            | "ambient_declaration"
            | "function_signature" => {}
            _ => self.expression_statement(bare(node)),
        }
        Some(())
    }

    fn block(&mut self, node: Node) -> Option<()> {
        let statements = children(node);
        self.hoist(&statements);
        statements.iter().for_each(|node| self.statement(*node));
        Some(())
    }

    /// The block of a function or a handler, which has one scope with the parameters.
    pub(super) fn body(&mut self, node: Node) {
        if self.whole(node, |it| it.block(node)).is_none() {
            self.cx.opaque(node);
        }
    }

    fn expression_statement(&mut self, node: Node) {
        if node.kind() == "internal_module" {
            self.statement(node);
        } else if self.cx.is_top() && is_function(node) {
            // Only a fragment has a function that nothing takes.
            self.named_function("<anonymous>", node, false);
        } else {
            let (value, span) = (self.expression(node), self.cx.span(node));
            if !value.is_place() {
                self.cx.code().push(StmtKind::Eval(value), span);
            }
        }
    }

    fn counting_loop(&mut self, node: Node) -> Option<()> {
        let clause = |name| {
            let mut parts = fields(node, name).into_iter();
            parts.find(|it| it.is_named() && it.kind() != "empty_statement")
        };
        let (body, label) = (node.child_by_field_name("body")?, self.cx.label.take());
        if let Some(start) = clause("initializer") {
            self.hoist(&[start]);
            self.statement(start);
        }
        let condition = clause("condition").and_then(|test| match test.kind() {
            "expression_statement" => first(test),
            _ => Some(test),
        });
        let step = |it: &mut Self| {
            clause("increment")
                .into_iter()
                .for_each(|x| it.statement(x))
        };
        self.cx.label = label;
        self.while_loop(false, condition, |it| it.statement(body), step);
        Some(())
    }

    fn collection_loop(&mut self, node: Node) -> Option<()> {
        let (pattern, body) = (part(node, "left")?, node.child_by_field_name("body")?);
        let over = self.expression(part(node, "right")?);
        if part(node, "kind").is_some() && !self.cx.is_top() {
            self.declare(Some(pattern), Type::Unknown);
        }
        self.for_each(over, |it, key, element| {
            it.bind(pattern, if operator(node) == "in" { key } else { element });
            it.statement(body);
        });
        Some(())
    }

    fn switch_statement(&mut self, node: Node) -> Option<()> {
        let case = |case| Case {
            values: fields(case, "value"),
            body: fields(case, "body"),
            falls_through: true,
        };
        let cases: Vec<Case> = children(part(node, "body")?)
            .into_iter()
            .map(case)
            .collect();
        let subject = Some(part(node, "value")?).filter(|subject| subject.kind() != "true");
        let subject = subject.map(|subject| self.expression(subject));
        cases.iter().for_each(|case| self.hoist(&case.body));
        self.switch(subject, &cases, Self::statement);
        Some(())
    }

    fn handler(&mut self, clause: Node) {
        if let Some(pattern) = part(clause, "parameter") {
            self.note_names(pattern);
            self.declare(Some(pattern), Type::Unknown);
            self.bind(pattern, unknown(self.cx.span(pattern)));
        }
        if let Some(body) = part(clause, "body") {
            self.body(body);
        }
    }

    fn labelled(&mut self, label: Node, body: Node) {
        self.cx.label = Some(self.cx.text(label).into());
        if matches!(
            body.kind(),
            "for_statement" | "for_in_statement" | "while_statement" | "do_statement"
        ) {
            return self.statement(body);
        }
        // `break label` leaves any other statement as it would a `switch` with only a default.
        let only = Case {
            values: Vec::new(),
            body: vec![body],
            falls_through: false,
        };
        self.switch(None, &[only], Self::statement);
    }
}
