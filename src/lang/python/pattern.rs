//! `match` and its patterns.

use tree_sitter::Node;

use super::literal::{any_element, list};
use super::{Python, first};
use crate::ir::{BinaryOp, BlockId, Expr, Terminator};
use crate::lang::script::{Lower, binary, field, unknown};
use crate::lang::syntax::{children, fields};

impl Python<'_> {
    pub(super) fn match_statement(&mut self, node: Node) -> Option<()> {
        let subjects = fields(node, "subject").into_iter();
        let subjects: Vec<Expr> = subjects.map(|it| self.expression(it)).collect();
        let subject = match &subjects[..] {
            [only] => only.clone(),
            _ => list(subjects, self.cx.span(node)),
        };
        let [after] = self.blocks();
        for case in children(node.child_by_field_name("body")?) {
            let [other] = self.blocks();
            let mut patterns = children(case);
            patterns.retain(|it| it.kind() == "case_pattern");
            match patterns[..] {
                [only] => self.pattern(only, &subject, other),
                _ => self.parts(case, &patterns, &subject, other),
            }
            if let Some(guard) = case.child_by_field_name("guard").and_then(first) {
                let [passed] = self.blocks();
                self.condition(guard, passed, other);
                self.cx.code().enter(passed);
            }
            self.block(case.child_by_field_name("consequence")?);
            self.cx.code().jump(after);
            self.cx.code().enter(other);
        }
        self.cx.code().fall_into(after);
        Some(())
    }

    /// Goes on if the subject matches, with the pattern's names bound, and else to `other`.
    fn pattern(&mut self, node: Node, subject: &Expr, other: BlockId) {
        let (span, parts) = (self.cx.span(node), children(node));
        match (node.kind(), &parts[..]) {
            ("case_pattern" | "splat_pattern", []) => {}
            ("case_pattern", [_]) if self.cx.text(node).starts_with('-') => {
                self.require(unknown(span), other)
            }
            ("case_pattern", [inner]) | ("keyword_pattern", [_, inner]) => {
                self.pattern(*inner, subject, other)
            }
            ("dotted_name" | "splat_pattern", [name]) => self.capture(*name, subject),
            ("as_pattern", [inner, name]) => {
                self.pattern(*inner, subject, other);
                self.capture(*name, subject);
            }
            ("union_pattern", _) => {
                let [matched] = self.blocks();
                for choice in parts {
                    let [next] = self.blocks();
                    self.pattern(choice, subject, next);
                    self.cx.code().jump(matched);
                    self.cx.code().enter(next);
                }
                self.cx.code().jump(other);
                self.cx.code().enter(matched);
            }
            ("dotted_name", [root, members @ ..]) => {
                let root = self.read(self.cx.text(*root), span);
                let member = |owner, name: &Node| {
                    let member = field(owner, self.cx.text(*name), span);
                    self.cx.hold(member)
                };
                let value = members.iter().fold(root, member);
                self.require(binary(BinaryOp::Eq, subject.clone(), value, span), other);
            }
            ("string" | "concatenated_string" | "integer" | "true" | "false" | "none", _) => {
                let value = self.expression(node);
                self.require(binary(BinaryOp::Eq, subject.clone(), value, span), other);
            }
            _ => {
                let mut inner = parts;
                inner.retain(|it| matches!(it.kind(), "case_pattern" | "splat_pattern"));
                self.parts(node, &inner, subject, other);
            }
        }
    }

    /// The patterns inside a sequence, a mapping or a class each match some part of the subject.
    fn parts(&mut self, node: Node, patterns: &[Node], subject: &Expr, other: BlockId) {
        self.require(unknown(self.cx.span(node)), other);
        for pattern in patterns {
            let part = self.cx.hold(any_element(subject.clone()));
            self.pattern(*pattern, &part, other);
        }
    }

    fn capture(&mut self, name: Node, value: &Expr) {
        let span = self.cx.span(name);
        if !self.cx.is_top() {
            self.cx.local(self.cx.text(name), span);
        }
        self.bind(name, value.clone(), span);
    }

    pub(super) fn require(&mut self, test: Expr, other: BlockId) {
        let [passed] = self.blocks();
        self.cx.code().end(Terminator::Branch(test, passed, other));
        self.cx.code().enter(passed);
    }
}
