//! The front end for PHP, with or without HTML around it.

mod call;
mod class;
mod expression;
mod frontend;
mod function;
mod idiom;
mod literal;
mod names;
mod operator;
mod statement;
mod validity;

use tree_sitter::Node;

use super::script::{Context, Logic, Lower, Unit};
use crate::ir::Expr;
pub use frontend::PhpFrontend;
use names::{ClassScope, Scope};

struct Php<'s> {
    cx: Context<'s>,
    /// The functions around the code, outermost first.
    scopes: Vec<Scope>,
    class: Option<ClassScope>,
    /// For each loop and `switch` around the code, whether it is a loop.
    breakable: Vec<bool>,
}

fn lower(cx: Context) -> Unit {
    let (root, is_fragment) = (cx.root(), cx.syntax.is_fragment);
    let mut php = Php {
        cx,
        scopes: Vec::new(),
        class: None,
        breakable: Vec::new(),
    };
    php.sequence(root);
    php.cx.finish(is_fragment)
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
