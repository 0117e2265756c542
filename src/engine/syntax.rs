//! Plain tree-sitter parses, without a front end's preprocessing.

use anyhow::{Context, Result};
use tree_sitter::{Node, Tree};

use crate::lang::parser;
use crate::source::{Language, SourceFile};

pub(super) fn parse(source: &SourceFile, language: Language) -> Result<Tree> {
    let grammar = language
        .grammar()
        .with_context(|| format!("no grammar for {language}"))?;
    parser::parse(&source.text, grammar)
        .with_context(|| format!("{} {}", source.path, parser::past_limits()))
}

/// The outermost nodes that the parser could not read or had to invent.
pub(super) fn errors(tree: &Tree) -> Vec<Node<'_>> {
    let mut errors = Vec::new();
    let mut pending = vec![tree.root_node()];
    let mut cursor = tree.walk();
    while let Some(node) = pending.pop() {
        if node.is_error() || node.is_missing() {
            errors.push(node);
        } else if node.has_error() {
            pending.extend(node.children(&mut cursor));
        }
    }
    errors
}

/// The name of the innermost function definition that holds a node.
pub(super) fn enclosing_function<'s>(node: Node, source: &'s SourceFile) -> Option<&'s str> {
    let mut ancestors = std::iter::successors(Some(node), Node::parent);
    let function = ancestors.find(|node| node.kind() == "function_definition")?;
    let name = std::iter::successors(Some(function), |node| match node.kind() {
        "reference_declarator" | "parenthesized_declarator" => node.named_child(0),
        _ => node.child_by_field_name("declarator"),
    });
    source.text.get(name.last()?.byte_range())
}
