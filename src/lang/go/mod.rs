//! The front end for Go.

mod assignment;
mod call;
mod control;
mod declaration;
mod expression;
mod frontend;
mod library;
mod literal;
mod types;
mod validity;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node;

use super::script::{Binding, Context, Logic, Lower, Unit};
use crate::ir::{Expr, Type};
use crate::lang::syntax::children;
pub use frontend::GoFrontend;
use types::Declared;

fn lower(cx: Context) -> Unit {
    let root = cx.root();
    let mut go = Go {
        addressed: addressed(&cx.syntax.text),
        cx,
        types: FxHashMap::default(),
        globals: FxHashMap::default(),
        results: Vec::new(),
    };
    go.cx
        .exposed
        .extend(go.addressed.iter().map(|name| (*name).into()));
    go.file(root);
    go.cx.finish(!has_package(root))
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

struct Go<'s> {
    cx: Context<'s>,
    /// The types that this file declares.
    types: FxHashMap<&'s str, Declared<'s>>,
    /// The types of this file's package-level variables.
    globals: FxHashMap<&'s str, Type>,
    /// The named results of the function that is being lowered, which a bare `return` gives.
    results: Vec<Expr>,
    addressed: FxHashSet<&'s str>,
}

impl<'s> Go<'s> {
    fn bind(&mut self, name: Node, binding: Binding) {
        if name.is_named() && self.cx.text(name) != "_" {
            self.cx.bind(name, binding);
        }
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
