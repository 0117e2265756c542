//! The front end for JavaScript and TypeScript, whose grammars share most of their nodes.

mod bindings;
mod browser;
mod calls;
mod classes;
mod expressions;
mod frontend;
mod functions;
mod literals;
mod modules;
mod statements;
mod validity;

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::script::{Context, Logic, Lower, Unit, first};
use crate::ir::{Expr, Name};
use crate::lang::syntax::children;
use crate::source::SourceFile;
pub use frontend::JavaScriptFrontend;

struct Script<'s> {
    cx: Context<'s>,
    /// The name under which other files find the default export.
    stem: &'s str,
    /// The names that the file exports, if it exports anything.
    exported: Option<FxHashSet<&'s str>>,
    /// The functions that have methods on their `prototype`, and so are classes.
    prototypes: FxHashSet<&'s str>,
    /// Those of them that have been made classes.
    prototype_classes: FxHashSet<Name>,
    /// The variables that have been given text that starts with a tag.
    markup: FxHashSet<&'s str>,
    has_imports: bool,
    uses_jquery: bool,
    /// `this` is the receiver of a method.
    has_receiver: bool,
}

fn lower<'s>(source: &'s SourceFile, cx: Context<'s>) -> Unit {
    let (text, root) = (&*cx.syntax.text, cx.root());
    let mut script = Script {
        cx,
        stem: modules::stem(&source.path),
        exported: None,
        prototypes: FxHashSet::default(),
        prototype_classes: FxHashSet::default(),
        markup: FxHashSet::default(),
        has_imports: false,
        uses_jquery: text.contains("$(") || text.contains("jQuery"),
        has_receiver: false,
    };
    let statements = children(root);
    script.survey(&statements);
    // A component has several scripts. TypeScript's imports may be types, which have names of their own.
    for node in statements.iter().filter(|_| !source.path.ends_with(".vue")) {
        if node.kind() != "import_statement" || !source.path.contains(".ts") {
            script.note_names(*node);
        }
    }
    statements.iter().for_each(|node| script.statement(*node));
    let is_cut_out = text.len() > source.text.len() || frontend::is_indented(&source.text);
    let is_fragment = !frontend::is_component(source) && (is_cut_out || !script.has_imports);
    script.cx.finish(is_fragment)
}

impl<'s> Lower<'s> for Script<'s> {
    const ACTIVE: &'static [&'static str] = &[
        "call_expression",
        "new_expression",
        "assignment_expression",
        "augmented_assignment_expression",
        "arrow_function",
        "function_expression",
        "generator_function",
        "jsx_element",
        "jsx_self_closing_element",
    ];

    fn cx(&mut self) -> &mut Context<'s> {
        &mut self.cx
    }

    fn lower_expression(&mut self, node: Node) -> Option<Expr> {
        self.any_expression(bare(node))
    }

    fn lower_statement(&mut self, node: Node) -> Option<()> {
        self.any_statement(node)
    }

    fn logic<'t>(&mut self, node: Node<'t>) -> Logic<'t> {
        let node = bare(node);
        let part = |name| node.child_by_field_name(name);
        match (operator(node), part("left").zip(part("right"))) {
            ("&&", Some((left, right))) => Logic::And(left, right),
            ("||", Some((left, right))) => Logic::Or(left, right),
            ("!", _) => part("argument").map_or(Logic::Plain, Logic::Not),
            _ => Logic::Plain,
        }
    }
}

/// An expression without what leaves its value as it is. TypeScript's casts check nothing at run time.
fn bare(mut node: Node) -> Node {
    loop {
        let inner = match node.kind() {
            "parenthesized_expression"
            | "await_expression"
            | "as_expression"
            | "satisfies_expression"
            | "non_null_expression"
            | "instantiation_expression"
            | "computed_property_name" => first(node),
            "type_assertion" => children(node).pop(),
            _ => None,
        };
        match inner {
            Some(inner) => node = inner,
            None => return node,
        }
    }
}

/// The expression in a field of a node.
fn part<'t>(node: Node<'t>, name: &str) -> Option<Node<'t>> {
    node.child_by_field_name(name).map(bare)
}

fn operator<'t>(node: Node<'t>) -> &'t str {
    node.child_by_field_name("operator")
        .map_or("", |operator| operator.kind())
}

fn has_token(node: Node, token: &str) -> bool {
    node.children(&mut node.walk())
        .any(|child| child.kind() == token)
}

fn is_function(node: Node) -> bool {
    matches!(
        node.kind(),
        "function_expression" | "arrow_function" | "generator_function" | "method_definition"
    )
}
