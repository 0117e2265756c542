//! Blocks, labels and jumps.

use rustc_hash::FxHashSet;

use super::walk::Walk;
use crate::ir::Type;
use crate::lang::c::lower::children;
use crate::lang::c::tree::Node;
use crate::lang::defect::{Certainty, Flaw};

/// Where the jumps of one function can lead.
#[derive(Default)]
pub struct Flow<'w> {
    /// It is a lambda, or a function within another.
    is_nested: bool,
    loops: usize,
    switches: Vec<Switch>,
    labels: FxHashSet<&'w str>,
    gotos: Vec<Node<'w>>,
}

impl Flow<'_> {
    pub fn of(is_nested: bool) -> Self {
        Flow {
            is_nested,
            ..Flow::default()
        }
    }
}

struct Switch {
    /// The values of its cases, or their text where that is not known.
    cases: FxHashSet<String>,
    /// How many scopes are open around its body.
    scopes: usize,
}

impl<'w> Walk<'w> {
    /// Walks a node if it is a statement.
    pub(super) fn statement(&mut self, node: Node<'w>) -> bool {
        match node.kind() {
            "compound_statement" => self.in_scope(|it| it.all(node)),
            "if_statement" | "catch_clause" => self.in_scope(|it| it.controlled(node)),
            "else_clause" => children(node).for_each(|body| self.body(body)),
            "while_statement" | "do_statement" | "for_statement" | "for_range_loop" => {
                self.flow.loops += 1;
                self.in_scope(|it| it.controlled(node));
                self.flow.loops -= 1;
            }
            "switch_statement" => self.in_scope(|it| {
                let (cases, scopes) = (FxHashSet::default(), it.scopes.len());
                it.flow.switches.push(Switch { cases, scopes });
                it.all(node);
                it.flow.switches.pop();
            }),
            "case_statement" => self.case(node),
            "labeled_statement" => self.label(node),
            "goto_statement" => self.flow.gotos.extend(node.child_by_field_name("label")),
            "break_statement" if self.flow.loops == 0 && self.flow.switches.is_empty() => {
                self.misplaced(node, "break", "a loop or a `switch`");
            }
            "continue_statement" if self.flow.loops == 0 => {
                self.misplaced(node, "continue", "a loop")
            }
            "return_statement" => self.return_statement(node),
            "expression_statement" => {
                children(node).for_each(|call| self.declaring_macro(call));
                self.all(node);
            }
            _ => return false,
        }
        true
    }

    /// The statements of a block, in the scope that is open.
    pub(super) fn block(&mut self, node: Node<'w>) {
        self.damage(node);
        self.all(node);
    }

    fn controlled(&mut self, node: Node<'w>) {
        let body = node
            .child_by_field_name("body")
            .or(node.child_by_field_name("consequence"));
        if node.kind() == "for_range_loop" {
            self.field(node, "initializer");
            self.field(node, "right");
            self.declarators(node);
            return body.into_iter().for_each(|body| self.body(body));
        }
        for child in children(node) {
            match Some(child) == body {
                true => self.body(child),
                false => self.visit(child),
            }
        }
    }

    fn body(&mut self, node: Node<'w>) {
        self.in_scope(|it| it.visit(node));
    }

    fn misplaced(&mut self, node: Node, word: &str, place: &str) {
        let message = format!("`{word}` stands outside {place}");
        self.report_as(Certainty::Certain, Flaw::Misplaced, word, node, message);
    }

    fn case(&mut self, node: Node<'w>) {
        let value = node.child_by_field_name("value");
        let known = value.and_then(|value| self.typed?.values.get(&value.id())?.constant());
        let written = value.map_or("default", |value| self.text(value));
        let key = known.map_or_else(|| written.to_owned(), |value| value.to_string());
        match self
            .flow
            .switches
            .last_mut()
            .map(|it| (it.cases.insert(key), it.scopes))
        {
            None => self.misplaced(
                node,
                if value.is_some() { "case" } else { "default" },
                "a `switch`",
            ),
            Some((false, _)) => {
                let written = value.map_or(written.to_owned(), |value| self.quote(value));
                let message = format!("the case `{written}` stands twice in one `switch`");
                self.report(Flaw::Label, &written, node, message);
            }
            Some((true, scopes)) if self.file.cpp => {
                let passed = self.scopes[scopes..].iter().flatten();
                let passed = passed
                    .filter(|(_, local)| local.is_initialised)
                    .map(|(name, _)| *name);
                if let Some(name) = passed.min() {
                    let message =
                        format!("the jump to this case passes the initialisation of `{name}`");
                    self.report(Flaw::Label, name, node, message);
                }
            }
            Some(_) => {}
        }
        self.after_label(children(node).nth(value.is_some().into()));
        self.all(node);
    }

    fn label(&mut self, node: Node<'w>) {
        if let Some(label) = node.child_by_field_name("label") {
            let name = self.text(label);
            if !self.is_keyword(label) && !self.flow.labels.insert(name) {
                let message = format!("the label `{name}` is defined twice");
                self.report_as(Certainty::Certain, Flaw::Label, name, label, message);
            }
        }
        // A label at the end of a block has been given a `;` in the place of its colon.
        if let Some(next) = node
            .named_child(1)
            .filter(|it| self.text(*it) == ";" && self.quote(*it) == ":")
        {
            let message = format!("no statement follows the label `{}`", self.quote(node));
            self.report(Flaw::Misplaced, "label", next, message);
        }
        self.after_label(node.named_child(1));
        self.all(node);
    }

    /// Before C23, a label needs a statement.
    fn after_label(&mut self, next: Option<Node>) {
        if let Some(next) = next.filter(|it| it.kind() == "declaration" && !self.file.cpp) {
            let message = format!("the declaration `{}` follows a label", self.quote(next));
            self.report(Flaw::Misplaced, "declaration", next, message);
        }
    }

    /// Reports the jumps of a function that lead nowhere.
    pub(super) fn labels(&mut self) {
        for label in std::mem::take(&mut self.flow.gotos) {
            let name = self.text(label);
            if !self.flow.labels.contains(name) && !self.file.is_in_other_arm(name, self.item) {
                let message = format!("the label `{name}` is not defined");
                self.report_as(Certainty::Certain, Flaw::Label, name, label, message);
            }
        }
    }

    fn return_statement(&mut self, node: Node<'w>) {
        self.all(node);
        let Some(typed) = self.typed.filter(|_| !self.flow.is_nested) else {
            return;
        };
        let returns = &typed.function.signature.returns;
        let is_written = self
            .item
            .get()
            .head
            .as_ref()
            .is_some_and(|head| !head.leading.is_empty());
        let message = match (node.named_child(0), returns) {
            (Some(value), Type::Void) if self.is_value(self.type_of(value)) => {
                "`return` has a value, but the function returns `void`"
            }
            (None, _) if self.is_value(returns) && is_written => {
                "`return` lacks the function's value"
            }
            (Some(value), _) if *returns != Type::Void => return self.converts(value, returns),
            _ => return,
        };
        self.report(Flaw::Type, "return", node, message.to_owned());
    }
}
