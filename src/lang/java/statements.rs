//! Statements.

use tree_sitter::Node;

use super::{Java, Switch, child, children, first};
use crate::ir::{Expr, Type};
use crate::lang::script::{Case, Lower, unknown};
use crate::lang::syntax::fields;

impl Java<'_> {
    pub(super) fn statements(&mut self, parent: Node) {
        children(parent)
            .into_iter()
            .for_each(|node| self.statement(node));
    }

    /// Lowers the statement in one of the node's fields, if there is one.
    fn clause(&mut self, node: Node, name: &str) {
        if let Some(statement) = node.child_by_field_name(name) {
            self.statement(statement);
        }
    }

    pub(super) fn action(&mut self, node: Node) -> Option<()> {
        let span = self.cx.span(node);
        let condition = node.child_by_field_name("condition");
        match node.kind() {
            ";"
            | "package_declaration"
            | "module_declaration"
            | "annotation_type_declaration"
            | "assert_statement" => {}
            "import_declaration" => self.import(node)?,
            "class_declaration"
            | "interface_declaration"
            | "enum_declaration"
            | "record_declaration" => self.class(node)?,
            "method_declaration" | "constructor_declaration" => self.method(node)?,
            "block" | "constructor_body" => self.scoped(|it| it.statements(node)),
            "synchronized_statement" => self.statements(node),
            "explicit_constructor_invocation" => self.delegation(node)?,
            "local_variable_declaration" | "field_declaration" => {
                for declarator in fields(node, "declarator") {
                    self.variable(node, declarator);
                }
            }
            "resource" if node.child_by_field_name("name").is_none() => {}
            "resource" => self.variable(node, node),
            "expression_statement" => self.statement(first(node)?),
            "if_statement" => {
                let arm = |name| {
                    move |it: &mut Self| {
                        it.clause(node, name);
                        None
                    }
                };
                self.choose(condition?, arm("consequence"), arm("alternative"));
            }
            kind @ ("while_statement" | "do_statement") => {
                let body = |it: &mut Self| it.clause(node, "body");
                self.while_loop(kind == "do_statement", condition, body, |_| ());
            }
            "for_statement" => self.scoped(|it| {
                let all = |it: &mut Self, name| {
                    let parts = fields(node, name).into_iter().filter(Node::is_named);
                    parts.for_each(|part| it.statement(part));
                };
                all(it, "init");
                let body = |it: &mut Self| it.clause(node, "body");
                it.while_loop(false, condition, body, |it| all(it, "update"));
            }),
            "enhanced_for_statement" => self.each(node)?,
            "switch_expression" => drop(self.selection(node, false)?),
            "labeled_statement" => self.labelled(node)?,
            "break_statement" => match first(node).map(|label| self.cx.text(label)) {
                Some(label) => {
                    let (_, after) = *self.labels.iter().rfind(|(name, _)| *name == label)?;
                    self.cx.code().jump(after);
                }
                None => self.cx.leave(node, false, None, 1),
            },
            "continue_statement" => {
                let label = first(node).map(|label| self.cx.text(label));
                self.cx.leave(node, true, label, 1);
            }
            "yield_statement" => self.give(first(node)?)?,
            "return_statement" => {
                let value = first(node).map(|value| self.expression(value));
                self.cx.return_value(value, span);
            }
            "throw_statement" => {
                self.expression(first(node)?);
                self.cx.throw();
            }
            "try_statement" | "try_with_resources_statement" => self.guarded(node),
            _ => drop(self.expression(node)),
        }
        Some(())
    }

    fn variable(&mut self, declaration: Node, declarator: Node) {
        let (name, span) = (self.bind_local(declarator), self.cx.span(declarator));
        let ty = self.declared_type(declaration, declarator);
        let variable = self.cx.declare(name, ty, span);
        if let Some(value) = self.operand(declarator, "value") {
            self.cx.assign(variable, value, span);
        }
    }

    fn each(&mut self, node: Node) -> Option<()> {
        let name = node.child_by_field_name("name")?;
        let (over, span) = (self.operand(node, "value")?, self.cx.span(name));
        self.for_each(over, |it, _, element| {
            it.scoped(|it| {
                let ty = it.declared_type(node, node);
                let name = it.bind_local(name);
                let variable = it.cx.declare(name, ty, span);
                it.cx.assign(variable, element, span);
                it.clause(node, "body");
            });
        });
        Some(())
    }

    /// Any statement can have a label for `break`. Only a loop's serves `continue`.
    fn labelled(&mut self, node: Node) -> Option<()> {
        let [label, body] = children(node)[..] else {
            return Some(());
        };
        let (label, [after]) = (self.cx.text(label), self.blocks());
        let loops = ["for", "enhanced_for", "while", "do"];
        if loops.contains(&body.kind().trim_end_matches("_statement")) {
            self.cx.label = Some(label.into());
        }
        self.labels.push((label, after));
        self.statement(body);
        self.labels.pop();
        self.cx.code().fall_into(after);
        Some(())
    }

    /// A `switch`, in either syntax.
    pub(super) fn selection(&mut self, node: Node, is_value: bool) -> Option<Expr> {
        let groups = children(node.child_by_field_name("body")?);
        let has_arrows = groups.iter().any(|group| group.kind() == "switch_rule");
        let has_patterns = (groups.iter().flat_map(|group| children(*group)))
            .any(|it| it.kind() == "switch_label" && child(it, "pattern").is_some());
        let mut cases: Vec<Case> = Vec::new();
        for part in groups.into_iter().flat_map(children) {
            if part.kind() != "switch_label" {
                cases.last_mut()?.body.push(part);
                continue;
            }
            let mut values = children(part);
            if values.iter().any(|it| self.cx.text(*it) == "default") {
                values.clear();
            } else if has_patterns && !values.is_empty() {
                // A pattern tests a type, so its label is a condition and no value to compare.
                values = vec![part];
            }
            cases.push(Case {
                values,
                body: Vec::new(),
                falls_through: !has_arrows,
            });
        }
        let (subject, span) = (self.operand(node, "condition")?, self.cx.span(node));
        let (result, [after]) = (self.cx.code().temporary(Type::Unknown, span), self.blocks());
        self.switches.push(Switch {
            subject: subject.clone(),
            result,
            after: is_value.then_some(after),
        });
        let subject = Some(subject).filter(|_| !has_patterns);
        self.scoped(|it| {
            it.switch(subject, &cases, |it, statement| {
                let gives = is_value && has_arrows && statement.kind() == "expression_statement";
                match first(statement).filter(|_| gives) {
                    Some(value) => drop(it.give(value)),
                    None => it.statement(statement),
                }
            });
        });
        self.cx.code().fall_into(after);
        Some(self.switches.pop()?.result)
    }

    /// Leaves the innermost `switch` expression with this value.
    fn give(&mut self, value: Node) -> Option<()> {
        let (value, span) = (self.expression(value), self.cx.span(value));
        let mut switches = self.switches.iter().rev();
        let (result, after) = switches.find_map(|it| Some((it.result.clone(), it.after?)))?;
        self.cx.assign(result, value, span);
        self.cx.code().jump(after);
        Some(())
    }

    fn guarded(&mut self, node: Node) {
        let span = self.cx.span(node);
        let mut handlers = children(node);
        handlers.retain(|it| it.kind() == "catch_clause");
        let body = |it: &mut Self| {
            it.scoped(|it| {
                if let Some(resources) = node.child_by_field_name("resources") {
                    it.statements(resources);
                }
                it.clause(node, "body");
            });
        };
        let caught = |it: &mut Self| it.attempt(span, body, &handlers, Self::handler);
        self.finally(span, caught, child(node, "finally_clause").and_then(first));
    }

    fn handler(&mut self, node: Node) {
        let parameter = child(node, "catch_formal_parameter");
        if let Some(parameter) = parameter {
            let (name, span) = (self.bind_local(parameter), self.cx.span(node));
            let variable = self.cx.declare(name, Type::Unknown, span);
            self.cx.assign(variable, unknown(span), span);
        }
        self.clause(node, "body");
    }
}
