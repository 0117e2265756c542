//! The early errors of JavaScript and TypeScript. Any name may be a global, so none is undeclared.

use rustc_hash::FxHashMap;
use tree_sitter::Node;

use crate::lang::defect::{Certainty, Flaw};
use crate::lang::script::validity::{Checks, Review};
use crate::lang::script::{children, fields};
use crate::lang::syntax::descendants;

pub const CHECKS: Checks = Checks {
    text: cut_off,
    scopes,
    functions: &[
        "function_declaration",
        "function_expression",
        "generator_function_declaration",
        "generator_function",
        "arrow_function",
        "method_definition",
    ],
    loops: &[
        "for_statement",
        "for_in_statement",
        "while_statement",
        "do_statement",
    ],
    switches: &["switch_statement"],
};

/// The parser closes what a fragment leaves open. Only a fragment that is the whole region may
/// need that.
fn cut_off(review: &mut Review) {
    let length = review.source.text.len();
    let added = review.syntax.text.get(length..).unwrap_or_default().trim();
    let is_whole_region = review
        .request
        .focus
        .iter()
        .any(|part| part.len() >= review.source.text.trim_end().len());
    if review.syntax.shift == 0 && !added.is_empty() && !review.root.has_error() {
        let certainty = match (review.syntax.is_fragment, is_whole_region) {
            (false, _) => Certainty::Certain,
            (true, false) => Certainty::Likely,
            (true, true) => Certainty::Doubtful,
        };
        review.cut_off(certainty, &format!("`{added}` is missing"));
    }
}

/// The names that a pattern binds.
fn bound<'t>(pattern: Node<'t>, names: &mut Vec<Node<'t>>) {
    let field = match pattern.kind() {
        "identifier" | "shorthand_property_identifier_pattern" => return names.push(pattern),
        "variable_declarator" => "name",
        "pair_pattern" => "value",
        "assignment_pattern" | "object_assignment_pattern" => "left",
        "required_parameter" | "optional_parameter" => "pattern",
        "import_specifier" if pattern.child_by_field_name("alias").is_some() => "alias",
        "decorator" => return,
        _ => {
            return children(pattern)
                .into_iter()
                .for_each(|it| bound(it, names));
        }
    };
    fields(pattern, field)
        .into_iter()
        .for_each(|it| bound(it, names));
}

fn scopes(review: &mut Review) {
    for node in descendants(review.root) {
        let body = node
            .child_by_field_name("body")
            .filter(|it| it.kind() == "statement_block");
        let list = ["parameters", "parameter"]
            .iter()
            .find_map(|it| node.child_by_field_name(it));
        match (node.kind(), list.zip(body)) {
            (_, Some((list, body))) => block(review, Some(list), children(body)),
            // A component has several scripts.
            ("program", _) if review.source.path.ends_with(".vue") => {}
            ("program" | "statement_block", _) => block(review, None, children(node)),
            ("switch_body", _) => block(
                review,
                None,
                children(node).into_iter().flat_map(children).collect(),
            ),
            // The grammar takes a keyword for a name where nothing else fits.
            ("identifier", _)
                if matches!(review.text(node), "else" | "catch" | "finally" | "case") =>
            {
                let message = format!("syntax error: `{}` cannot stand here", review.text(node));
                review.report(Certainty::Likely, Flaw::Syntax, node, message);
            }
            _ => {}
        }
    }
}

/// A name from `let`, `const` or `class` may be declared in no other way in its block.
fn block<'r>(review: &mut Review<'r>, parameters: Option<Node<'r>>, statements: Vec<Node<'r>>) {
    let mut is_lexical: FxHashMap<&str, bool> = FxHashMap::default();
    for statement in parameters.into_iter().chain(statements) {
        let declaration = statement
            .child_by_field_name("declaration")
            .unwrap_or(statement);
        let mut names = Vec::new();
        match declaration.kind() {
            "lexical_declaration" | "variable_declaration" => bound(declaration, &mut names),
            "class_declaration" | "function_declaration" | "generator_function_declaration" => {
                names = fields(declaration, "name")
            }
            // TypeScript's imports may be types, which have names of their own.
            "import_statement" if !review.source.path.contains(".ts") => {
                bound(declaration, &mut names)
            }
            _ if Some(statement) == parameters => bound(statement, &mut names),
            _ => {}
        }
        let lexical = matches!(
            declaration.kind(),
            "lexical_declaration" | "class_declaration" | "import_statement"
        );
        for name in names {
            if is_lexical
                .insert(review.text(name), lexical)
                .is_some_and(|earlier| earlier || lexical)
            {
                review.redeclared(name);
            }
        }
    }
}
