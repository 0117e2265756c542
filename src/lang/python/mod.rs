//! The front end for Python 2 and 3.

mod call;
mod definition;
mod expression;
mod frontend;
mod idiom;
mod layout;
mod literal;
mod pattern;
mod scope;
mod statement;
mod validity;

use rustc_hash::FxHashMap;
use tree_sitter::Node;

use super::script::{Context, Logic, Lower, Unit, first};
use crate::ir::Expr;
use crate::lang::syntax::children;
use crate::source::SourceFile;
pub use frontend::PythonFrontend;
use scope::Scope;

fn lower(source: &SourceFile, cx: Context) -> Unit {
    let root = cx.root();
    let mut python = Python {
        cx,
        scope: Scope::default(),
        instances: FxHashMap::default(),
        substitutes: Vec::new(),
        is_fragment: false,
    };
    python.is_fragment = !python.import_all(root) || frontend::is_indented(&source.text);
    python.hoist(root);
    python.block(root);
    python.cx.finish(python.is_fragment)
}

struct Python<'s> {
    cx: Context<'s>,
    scope: Scope<'s>,
    /// What made the value of a name, which tells whose decorator `@app.get` is.
    instances: FxHashMap<&'s str, String>,
    /// The variables of `any` and `all`, with what stands in for them.
    substitutes: Vec<(&'s str, Expr)>,
    is_fragment: bool,
}

impl<'s> Lower<'s> for Python<'s> {
    const ACTIVE: &'static [&'static str] = &["call", "lambda", "named_expression"];

    fn cx(&mut self) -> &mut Context<'s> {
        &mut self.cx
    }

    fn lower_expression(&mut self, node: Node) -> Option<Expr> {
        self.value(node)
    }

    fn lower_statement(&mut self, node: Node) -> Option<()> {
        self.execute(node)
    }

    fn logic<'t>(&mut self, node: Node<'t>) -> Logic<'t> {
        match (node.kind(), &children(node)[..]) {
            ("parenthesized_expression", [inner]) => Logic::Same(*inner),
            ("not_operator", [inner]) => Logic::Not(*inner),
            ("boolean_operator", [left, right]) if operator(node) == "and" => {
                Logic::And(*left, *right)
            }
            ("boolean_operator", [left, right]) => Logic::Or(*left, *right),
            _ => Logic::Plain,
        }
    }
}

fn operator<'t>(node: Node<'t>) -> &'t str {
    node.child_by_field_name("operator")
        .map_or("", |operator| operator.kind())
}

fn unwrapped(mut node: Node) -> Node {
    while node.kind() == "parenthesized_expression"
        && let Some(inner) = first(node)
    {
        node = inner;
    }
    node
}

fn last_part(label: &str) -> &str {
    label.rsplit('.').next().unwrap_or(label)
}
