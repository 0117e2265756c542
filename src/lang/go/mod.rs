//! The front end for Go.

mod assignment;
mod call;
mod control;
mod declaration;
mod expression;
mod library;
mod literal;
mod types;
mod validity;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::{Node, Tree};

use super::script::{Context, Logic, Lower, children, parse};
use crate::ir::{Expr, FileId, Module, Type};
use crate::source::SourceFile;
use types::Declared;
pub use validity::CHECKS;

/// What may be missing around a fragment. The grammar takes loose statements as they are.
const WRAPPINGS: [(&str, &str); 4] = [
    ("", "\n"),
    ("func _() {\n", "\n}\n"),
    ("func _() { switch {\n", "\n}}\n"),
    ("", "\n}\n"),
];

/// `None` if the parser gives up.
pub fn lower(source: &SourceFile, file: FileId) -> Option<Module> {
    let (text, shift, tree) = best_parse(&source.text)?;
    let root = tree.root_node();
    let mut go = Go {
        cx: Context::new(&text, file, shift),
        types: FxHashMap::default(),
        globals: FxHashMap::default(),
        results: Vec::new(),
        block_names: FxHashSet::default(),
        addressed: addressed(&text),
    };
    go.cx
        .exposed
        .extend(go.addressed.iter().map(|name| (*name).into()));
    go.file(root);
    Some(go.cx.finish(root, !has_package(root)))
}

/// The names whose address the text takes: `a` in `&a`, and `b` in `&a.b`.
fn addressed(text: &str) -> FxHashSet<&str> {
    let is_other = |it: char| !it.is_alphanumeric() && !"_.".contains(it);
    let places = text
        .split('&')
        .skip(1)
        .filter_map(|it| it.split(is_other).next());
    places
        .filter_map(|place| place.rsplit('.').next())
        .filter(|it| !it.is_empty())
        .collect()
}

fn has_package(root: Node) -> bool {
    children(root)
        .iter()
        .any(|item| item.kind() == "package_clause")
}

/// The text that was parsed, the length of its prefix, and its tree.
fn best_parse(source: &str) -> Option<(String, usize, Tree)> {
    let mut attempts = Vec::new();
    for (prefix, suffix) in WRAPPINGS {
        let text = format!("{prefix}{source}{suffix}");
        let tree = parse(&text, tree_sitter_go::LANGUAGE)?;
        let root = tree.root_node();
        if !root.has_error() || has_package(root) {
            return Some((text, prefix.len(), tree));
        }
        attempts.push((text, prefix.len(), tree));
    }
    attempts
        .into_iter()
        .min_by_key(|(.., tree)| faulty_bytes(tree.root_node()))
}

fn faulty_bytes(root: Node) -> usize {
    let (mut pending, mut bytes) = (vec![root], 0);
    while let Some(node) = pending.pop() {
        if node.is_error() || node.is_missing() {
            bytes += node.byte_range().len().max(1);
        } else {
            pending.extend(node.children(&mut node.walk()).filter(Node::has_error));
        }
    }
    bytes
}

struct Go<'s> {
    cx: Context<'s>,
    /// The types that this file declares.
    types: FxHashMap<&'s str, Declared<'s>>,
    /// The types of this file's package-level variables.
    globals: FxHashMap<&'s str, Type>,
    /// The named results of the function that is being lowered, which a bare `return` gives.
    results: Vec<Expr>,
    /// The variables that the innermost block has declared.
    block_names: FxHashSet<&'s str>,
    addressed: FxHashSet<&'s str>,
}

impl<'s> Go<'s> {
    fn in_block<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.block_names);
        let result = self.scoped(lower);
        self.block_names = outer;
        result
    }

    /// The text of a node's child, or nothing.
    fn part(&self, node: Node, name: &str) -> &'s str {
        node.child_by_field_name(name)
            .map_or("", |child| self.cx.text(child))
    }
}

impl<'s> Lower<'s> for Go<'s> {
    const ACTIVE: &'static [&'static str] = &[
        "call_expression",
        "type_conversion_expression",
        "func_literal",
    ];

    fn cx(&mut self) -> &mut Context<'s> {
        &mut self.cx
    }

    fn lower_expression(&mut self, node: Node) -> Option<Expr> {
        self.value(node)
    }

    fn lower_statement(&mut self, node: Node) -> Option<()> {
        self.action(node)
    }

    fn logic<'t>(&mut self, node: Node<'t>) -> Logic<'t> {
        let logic = match node.kind() {
            "parenthesized_expression" => children(node).pop().map(Logic::Same),
            _ => Logic::of_operator(node),
        };
        logic.unwrap_or(Logic::Plain)
    }
}
