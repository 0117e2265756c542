//! What PHP refuses when it compiles a file. Names are resolved only at run time.

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use crate::lang::script::children;
use crate::lang::script::validity::{Checks, Review};
use crate::lang::syntax::descendants;

pub const CHECKS: Checks = Checks {
    text: |_| (),
    scopes,
    functions: &[
        "function_definition",
        "method_declaration",
        "anonymous_function",
        "arrow_function",
    ],
    loops: &[
        "for_statement",
        "foreach_statement",
        "while_statement",
        "do_statement",
        "switch_statement",
    ],
    switches: &[],
};

fn scopes(review: &mut Review) {
    for node in descendants(review.root) {
        match node.kind() {
            "formal_parameters" => review.duplicates(
                children(node)
                    .iter()
                    .filter_map(|it| it.child_by_field_name("name")),
            ),
            "program" | "declaration_list" => definitions(review, node),
            _ => {}
        }
        if node.kind() == "program" || CHECKS.functions.contains(&node.kind()) {
            labels(review, node);
        }
    }
}

/// Functions, methods and classes that are defined without a condition.
fn definitions(review: &mut Review, list: Node) {
    let mut seen = FxHashSet::default();
    for item in children(list) {
        match (item.kind(), item.child_by_field_name("name")) {
            ("namespace_definition", _) => seen.clear(),
            (
                kind @ ("function_definition" | "method_declaration" | "class_declaration"),
                Some(name),
            ) if !seen.insert((kind, review.text(name).to_lowercase())) => review.redeclared(name),
            _ => {}
        }
    }
}

fn labels(review: &mut Review, function: Node) {
    let (mut defined, mut used, mut pending) = (Vec::new(), Vec::new(), children(function));
    while let Some(node) = pending.pop() {
        match node.kind() {
            "named_label_statement" => defined.extend(super::first(node)),
            "goto_statement" => used.extend(super::first(node)),
            kind if CHECKS.functions.contains(&kind) => {}
            _ => pending.extend(children(node)),
        }
    }
    defined.sort_by_key(Node::start_byte);
    review.labels(&defined, &used);
}
