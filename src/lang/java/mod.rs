//! The front end for Java.

mod calls;
mod classes;
mod expressions;
mod frontend;
mod functions;
mod idioms;
mod literals;
mod marks;
mod names;
mod statements;
mod validity;

use tree_sitter::Node;

use crate::ir::{BlockId, Expr};
use crate::lang::script::{Context, Logic, Lower, Unit, first};
use crate::lang::syntax::children;
pub use frontend::JavaFrontend;
use names::Owner;

fn lower(cx: Context) -> Unit {
    let (root, is_fragment) = (cx.root(), cx.syntax.is_fragment);
    let mut java = Java {
        cx,
        owners: Vec::new(),
        opened: Vec::new(),
        labels: Vec::new(),
        switches: Vec::new(),
    };
    java.statements(root);
    java.cx.finish(is_fragment)
}

fn child<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    children(node).into_iter().find(|it| it.kind() == kind)
}

fn has_modifier(node: Node, keyword: &str) -> bool {
    child(node, "modifiers").is_some_and(|list| {
        list.children(&mut list.walk())
            .any(|it| it.kind() == keyword)
    })
}

/// A `switch` that is being lowered.
struct Switch {
    subject: Expr,
    result: Expr,
    /// Where a `yield` leads. A `switch` that is a statement lets it pass.
    after: Option<BlockId>,
}

struct Java<'s> {
    cx: Context<'s>,
    /// The classes around the code, outermost first.
    owners: Vec<Owner<'s>>,
    /// The classes of `import static C.*`.
    opened: Vec<String>,
    /// Where a `break` with each label leads.
    labels: Vec<(&'s str, BlockId)>,
    switches: Vec<Switch>,
}

impl<'s> Java<'s> {
    /// The text of one of the node's fields.
    fn part(&self, node: Node, name: &str) -> Option<&'s str> {
        Some(self.cx.text(node.child_by_field_name(name)?))
    }
}

impl<'s> Lower<'s> for Java<'s> {
    const ACTIVE: &'static [&'static str] = &[
        "method_invocation",
        "object_creation_expression",
        "assignment_expression",
        "lambda_expression",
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
            "parenthesized_expression" | "guard" => first(node).map(Logic::Same),
            "switch_label" => child(node, "pattern")
                .zip(child(node, "guard"))
                .map(|(pattern, guard)| Logic::And(pattern, guard)),
            _ => Logic::of_operator(node),
        };
        logic.unwrap_or(Logic::Plain)
    }
}
