//! The front end for PHP, with or without HTML around it.

mod call;
mod class;
mod expression;
mod function;
mod idiom;
mod literal;
mod names;
mod operator;
mod statement;
mod validity;

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::script::validity::Syntax;
use super::script::{Context, Logic, Lower, parse};
use crate::ir::{Expr, FileId, Module};
use crate::source::SourceFile;
use names::{ClassScope, Scope};
pub use validity::CHECKS;

const AS_STATEMENTS: (&str, &str) = ("<?php ", "\n");
const AS_MEMBERS: (&str, &str) = ("<?php class Fragment { ", "\n}");
const MAX_REPAIRS: usize = 3;

struct Php<'s> {
    cx: Context<'s>,
    /// The text that was parsed.
    text: &'s str,
    /// The functions around the code, outermost first.
    scopes: Vec<Scope>,
    class: Option<ClassScope>,
    /// For each loop and `switch` around the code, whether it is a loop.
    breakable: Vec<bool>,
}

/// `None` if the parser gives up.
pub fn lower(source: &SourceFile, file: FileId) -> Option<Module> {
    let parsed = syntax(source)?;
    Some(lower_tree(&parsed.tree, &parsed.text, file, parsed.shift))
}

fn syntax(source: &SourceFile) -> Option<Syntax<'_>> {
    if !is_fragment(&source.text) {
        let (tree, text) = parse_php(source.text.clone())?;
        return Some(Syntax {
            text: text.into(),
            tree,
            shift: 0,
            is_fragment: false,
        });
    }
    // The first wins a tie, and a bare `function` parses both ways.
    let wrappings = if source.text.contains("$this") {
        [AS_MEMBERS, AS_STATEMENTS]
    } else {
        [AS_STATEMENTS, AS_MEMBERS]
    };
    let parses = wrappings.into_iter().filter_map(|(prefix, suffix)| {
        let (tree, text) = parse_php(format!("{prefix}{}{suffix}", source.text))?;
        Some((tree, text, prefix.len()))
    });
    let unparsed = |tree: &Tree| -> usize { errors(tree).iter().map(|it| it.len().max(1)).sum() };
    let (tree, text, shift) = parses.min_by_key(|(tree, ..)| unparsed(tree))?;
    Some(Syntax {
        text: text.into(),
        tree,
        shift,
        is_fragment: true,
    })
}

/// Whether the text starts inside PHP, without an opening tag.
fn is_fragment(text: &str) -> bool {
    let is_markup = text.trim_start().starts_with('<');
    !is_markup
        && match (text.find("<?"), text.find("?>")) {
            (None, _) => text.contains([';', '{']),
            (Some(open), close) => close.is_some_and(|close| close < open),
        }
}

/// The grammar lacks `<?= $a, $b ?>`, so such commas are changed to dots.
fn parse_php(mut text: String) -> Option<(Tree, String)> {
    let mut tree = parse(&text, tree_sitter_php::LANGUAGE_PHP)?;
    for _ in 0..MAX_REPAIRS {
        let commas: Vec<usize> = errors(&tree)
            .into_iter()
            .filter_map(|error| {
                let before = text.get(..error.end)?.strip_suffix(',')?;
                let tag = &before[before.rfind("<?")?..];
                tag.starts_with("<?=").then_some(before.len())
            })
            .collect();
        if commas.is_empty() {
            break;
        }
        for comma in commas {
            text.replace_range(comma..=comma, ".");
        }
        tree = parse(&text, tree_sitter_php::LANGUAGE_PHP)?;
    }
    Some((tree, text))
}

/// The bytes that did not parse.
fn errors(tree: &Tree) -> Vec<Range<usize>> {
    let (mut pending, mut found) = (vec![tree.root_node()], Vec::new());
    while let Some(node) = pending.pop() {
        if node.is_error() || node.is_missing() {
            found.push(node.byte_range());
        } else {
            pending.extend(node.children(&mut node.walk()).filter(Node::has_error));
        }
    }
    found
}

fn lower_tree(tree: &Tree, text: &str, file: FileId, shift: usize) -> Module {
    let mut php = Php {
        cx: Context::new(text, file, shift),
        text,
        scopes: Vec::new(),
        class: None,
        breakable: Vec::new(),
    };
    php.sequence(tree.root_node());
    php.cx.finish(tree.root_node(), shift > 0)
}

/// The first named child that is no comment.
fn first(node: Node) -> Option<Node> {
    node.named_children(&mut node.walk())
        .find(|child| !child.is_extra())
}

fn child_of_kind<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    node.children(&mut node.walk())
        .find(|child| child.kind() == kind)
}

fn without_parentheses(mut node: Node) -> Node {
    while let ("parenthesized_expression", Some(inner)) = (node.kind(), first(node)) {
        node = inner;
    }
    node
}

/// The kind of an operator's token is its text, in lower case.
fn operator<'t>(node: Node<'t>) -> &'t str {
    node.child_by_field_name("operator")
        .map_or("", |token| token.kind())
}

impl<'s> Lower<'s> for Php<'s> {
    const ACTIVE: &'static [&'static str] = &[
        "function_call_expression",
        "member_call_expression",
        "nullsafe_member_call_expression",
        "scoped_call_expression",
        "object_creation_expression",
        "assignment_expression",
        "augmented_assignment_expression",
        "shell_command_expression",
        "print_intrinsic",
        "include_expression",
        "include_once_expression",
        "require_expression",
        "require_once_expression",
        "anonymous_function",
        "arrow_function",
    ];

    fn cx(&mut self) -> &mut Context<'s> {
        &mut self.cx
    }

    fn lower_expression(&mut self, node: Node) -> Option<Expr> {
        self.any_expression(node)
    }

    fn lower_statement(&mut self, node: Node) -> Option<()> {
        self.any_statement(node)
    }

    fn logic<'t>(&mut self, node: Node<'t>) -> Logic<'t> {
        self.connective(node).unwrap_or(Logic::Plain)
    }
}
