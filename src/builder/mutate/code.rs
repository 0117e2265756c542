//! A function that is about to be mutated, and what all mutators ask about it.

use std::collections::HashSet;

use tree_sitter::Node;

use super::edit::{Bytes, Edit, Piece};
use crate::lang::Feature::{self, FreeJumps, Indentation, Preprocessor};
use crate::lang::syntax::{
    Definition, children, descendants, field, indentation, is_block, is_text, line_start, mentions,
    pruned,
};
use crate::lang::{Profile, frontend};
use crate::source::Language;

const COMPARISONS: [(&str, &str); 8] = [
    ("<", ">"),
    (">", "<"),
    ("<=", ">="),
    (">=", "<="),
    ("==", "=="),
    ("!=", "!="),
    ("===", "==="),
    ("!==", "!=="),
];

pub(super) struct Code<'c> {
    pub text: &'c str,
    pub language: Language,
    /// Or a statement outside functions.
    pub function: Node<'c>,
    /// The file's.
    pub definitions: &'c [Definition],
    /// The words in the bodies of the macros in sight, which may use any name of their caller, and each macro's name after a `#`.
    pub in_macros: &'c HashSet<String>,
    /// Whether another file may use a name.
    pub is_shared: &'c dyn Fn(&str) -> bool,
    /// A word that no version of the file has.
    pub fresh: &'c str,
}

impl<'c> Code<'c> {
    pub fn of(&self, node: Node) -> &'c str {
        &self.text[node.byte_range()]
    }

    pub fn profile(&self) -> &'static Profile {
        frontend(self.language).profile()
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.profile().has(feature)
    }

    /// The function's nodes of some kinds that were parsed without a fault, outside strings and the arguments of macros.
    pub fn all(&self, kinds: &'c [&str]) -> impl Iterator<Item = Node<'c>> {
        let is_macro_use = |it: Node| {
            self.has(Preprocessor)
                && field(it, "function").is_some_and(|it| self.is_macro(self.of(it)))
        };
        let nodes = pruned(self.function, move |it| {
            !it.is_error() && !is_text(it) && !is_macro_use(it)
        });
        nodes.filter(|it| kinds.contains(&it.kind()) && !it.has_error())
    }

    pub fn is_macro(&self, name: &str) -> bool {
        name == "assert"
            || !name.contains(char::is_lowercase)
            || self.in_macros.contains(&format!("#{name}"))
    }

    /// Whether evaluating it changes nothing.
    pub fn is_pure(&self, node: Node) -> bool {
        const EFFECTS: [&str; 11] = [
            "call",
            "invocation",
            "assign",
            "update",
            "new",
            "creation",
            "await",
            "yield",
            "named_expression",
            "delete",
            "shell",
        ];
        let is_macro = |it: Node| {
            it.kind() == "identifier"
                && self.of(it).contains(char::is_lowercase)
                && self.has(Preprocessor)
                && self.is_macro(self.of(it))
        };
        !descendants(node).any(|it| {
            (it.is_named() && EFFECTS.iter().any(|effect| it.kind().contains(effect)))
                || it.kind() == "<-"
                || is_macro(it)
        })
    }

    /// The operands of a comparison, and the operator that it has when they are swapped.
    pub fn comparison(&self, node: Node<'c>) -> Option<([Node<'c>; 3], &'static str)> {
        let parts = [0, 1, 2].map(|it| node.child(it));
        let is_binary = matches!(node.kind(), "binary_expression" | "comparison_operator")
            && node.child_count() == 3;
        let mirrored = COMPARISONS
            .iter()
            .find(|it| is_binary && parts[1].is_some_and(|own| own.kind() == it.0))?
            .1;
        Some(([parts[0]?, parts[1]?, parts[2]?], mirrored))
    }

    /// The expression that a statement tests, if it declares nothing.
    pub fn condition(&self, statement: Node<'c>) -> Option<Node<'c>> {
        let condition =
            field(statement, "condition").filter(|_| field(statement, "initializer").is_none())?;
        match (condition.kind(), &children(condition)[..]) {
            ("parenthesized_expression" | "condition_clause", [inner]) => {
                Some(*inner).filter(|it| {
                    !matches!(
                        it.kind(),
                        "declaration" | "comma_expression" | "sequence_expression"
                    )
                })
            }
            ("condition_clause", _) => None,
            _ => Some(condition),
        }
    }

    pub fn negate(&self, edit: Edit, condition: Node) -> Edit {
        let [open, close] = self.profile().negation;
        edit.rewrite(
            condition.byte_range(),
            [
                open.into(),
                Piece::Old(condition.byte_range()),
                close.into(),
            ],
        )
    }

    /// Whether more statements may be put beside this one.
    pub fn is_in_block(&self, statement: Node) -> bool {
        let is_switch = |block: Node| {
            block
                .parent()
                .is_some_and(|it| it.kind() == "switch_statement")
        };
        statement
            .parent()
            .is_some_and(|it| is_block(it) && !is_switch(it))
            && (!self.has(Indentation) || self.starts_line(statement))
    }

    pub fn starts_line(&self, node: Node) -> bool {
        self.text[line_start(self.text, node.start_byte())..node.start_byte()]
            .trim()
            .is_empty()
    }

    /// A line break, and the indentation of a node's line.
    pub fn break_at(&self, node: Node) -> String {
        format!(
            "{}{}",
            if self.text.contains("\r\n") {
                "\r\n"
            } else {
                "\n"
            },
            indentation(self.text, node.start_byte())
        )
    }

    /// A new variable, as it is written.
    pub fn variable(&self) -> String {
        format!("{}{}", self.profile().sigil, self.fresh)
    }

    /// Whether some code has directives, which may not nest as its statements do.
    pub fn has_directives(&self, bytes: Bytes) -> bool {
        self.has(Preprocessor)
            && self.text[bytes]
                .lines()
                .any(|it| it.trim_start().starts_with('#'))
    }

    /// Whether a new scope or variable might be jumped into.
    pub fn has_jumps(&self) -> bool {
        !self.has(FreeJumps) && mentions(self.of(self.function), "goto")
    }
}

/// Fills the places of a template from a [`Profile`]. Only the last text may hold braces.
pub(super) fn filled(template: &str, texts: &[(&str, &str)]) -> String {
    let fill =
        |all: String, (place, text): &(&str, &str)| all.replace(&format!("{{{place}}}"), text);
    texts.iter().fold(template.to_owned(), fill)
}
