//! Finds Markdown that a grammar takes for a literal, so that the code in it would pass unread.

use tree_sitter::Node;

use super::Review;
use crate::lang::defect::{Certainty, Defect, Flaw, overlaps};

const FENCE: &str = "```";

/// The literal that a backtick opens.
fn opened_by(backtick: Node) -> Option<Node> {
    let is_sign = ["`", "string_start"].contains(&backtick.kind());
    let literal = backtick.parent().filter(|it| is_sign && !it.is_error())?;
    (literal.start_byte() == backtick.start_byte()).then_some(literal)
}

/// Whether a literal is a statement that has a label such as `Solution:`, or is all of the region.
fn is_answer(review: &Review, literal: Node) -> bool {
    let statement = literal.parent();
    let Some(statement) = statement.filter(|it| it.kind() == "expression_statement") else {
        return false;
    };
    let (own, text) = (review.text(statement), &review.source.text);
    let is_labelled = |it: Node| it.kind() == "labeled_statement";
    let mut focus = review.request.focus.iter();
    // In PHP it is a command, which is analysed.
    literal.kind() != "shell_command_expression"
        && (statement.parent().is_some_and(is_labelled)
            || focus.any(|part| text[part.clone()].trim() == own))
}

/// Whether a fence in the text of a PHP page opens code that has no `<?php`.
fn opens_bare_php(node: Node, rest: &str) -> bool {
    let code = rest.strip_prefix("```php").map(str::trim_start);
    node.kind() == "text" && code.is_some_and(|it| !it.starts_with('<'))
}

pub(super) fn check(review: &mut Review) {
    let text = &review.source.text;
    for (at, _) in text.match_indices('`') {
        let (bytes, inner, rest) = (at..at + 1, at + review.syntax.shift, &text[at..]);
        if !overlaps(review.request.focus, &bytes) {
            continue;
        }
        let Some(node) = review.root.descendant_for_byte_range(inner, inner + 1) else {
            continue;
        };
        let is_markdown = match opened_by(node) {
            Some(literal) => rest.starts_with(FENCE) || is_answer(review, literal),
            None => opens_bare_php(node, rest),
        };
        if is_markdown {
            let message = "Markdown's backticks are left around the code".to_owned();
            let defect = Defect::new(Flaw::Marker, &review.line_at(at), bytes, message);
            return review.add(defect.with(Certainty::Certain));
        }
    }
}
