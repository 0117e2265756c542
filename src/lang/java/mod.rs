//! The front end for Java.

mod calls;
mod classes;
mod expressions;
mod functions;
mod idioms;
mod literals;
mod marks;
mod names;
mod statements;
mod validity;

use tree_sitter::Node;

use crate::ir::{BlockId, Expr, FileId, Module};
use crate::lang::script::validity::Syntax;
use crate::lang::script::{Context, Logic, Lower, children, first, parse};
use crate::source::SourceFile;
use names::Owner;
pub use validity::CHECKS;

/// Bare members are put into this class, so that they find each other.
const WRAPPER: &str = "class Fragment_ { ";

/// `None` if the parser gives up.
pub fn lower(source: &SourceFile, file: FileId) -> Option<Module> {
    let parsed = syntax(source)?;
    let java = Java::new(Context::new(&parsed.text, file, parsed.shift));
    Some(java.module(parsed.tree.root_node(), parsed.is_fragment))
}

fn syntax(source: &SourceFile) -> Option<Syntax<'_>> {
    let tree = parse(&source.text, tree_sitter_java::LANGUAGE)?;
    let root = tree.root_node();
    let has = |kind| child(root, kind).is_some();
    let is_fragment = !has("package_declaration") && !has("import_declaration");
    if is_fragment && (root.has_error() || has("method_declaration")) {
        let text = format!("{WRAPPER}{}\n}}", source.text);
        let tree = parse(&text, tree_sitter_java::LANGUAGE)?;
        if damage(tree.root_node()) <= damage(root) {
            return Some(Syntax {
                text: text.into(),
                tree,
                shift: WRAPPER.len(),
                is_fragment,
            });
        }
    }
    Some(Syntax {
        text: source.text.as_str().into(),
        tree,
        shift: 0,
        is_fragment,
    })
}

/// How many bytes did not parse.
fn damage(root: Node) -> usize {
    let (mut bytes, mut pending) = (0, vec![root]);
    while let Some(node) = pending.pop() {
        if node.is_error() || node.is_missing() {
            bytes += node.byte_range().len().max(1);
        } else {
            pending.extend(node.children(&mut node.walk()).filter(Node::has_error));
        }
    }
    bytes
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
    fn new(cx: Context<'s>) -> Self {
        Java {
            cx,
            owners: Vec::new(),
            opened: Vec::new(),
            labels: Vec::new(),
            switches: Vec::new(),
        }
    }

    fn module(mut self, root: Node, is_fragment: bool) -> Module {
        self.statements(root);
        self.cx.finish(root, is_fragment)
    }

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
