//! tree-sitter, within limits on depth and on work.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// This bounds the recursion of all that reads a tree.
const MAX_DEPTH: usize = 4000;
/// The parser reports after every 100 steps, and takes about one step for a byte of real code.
const BYTES_A_REPORT: usize = 10;
const SPARE_REPORTS: usize = 10_000;

/// Why there is no tree, after a subject.
pub(crate) fn past_limits() -> String {
    format!("nests more than {MAX_DEPTH} levels of syntax, or is too tangled to parse")
}

/// `None` if the text is [`past_limits`].
pub(super) fn parse_with(parser: &mut Parser, text: &str) -> Option<Tree> {
    let mut reports = 0..SPARE_REPORTS + text.len() / BYTES_A_REPORT;
    let mut goes_on = |_: &ParseState| {
        reports
            .next()
            .map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
    };
    let options = ParseOptions::new().progress_callback(&mut goes_on);
    let mut rest = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut rest, None, Some(options));
    // It would otherwise resume a parse that was given up.
    parser.reset();
    tree.filter(|it| !is_too_deep(it.root_node()))
}

/// `None` if the text is [`past_limits`].
pub(crate) fn parse(text: &str, grammar: impl Into<tree_sitter::Language>) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    parse_with(&mut parser, text)
}

/// It enters only the nodes that are large enough to reach the limit.
fn is_too_deep(root: Node) -> bool {
    let (mut pending, mut cursor) = (vec![(root, 0)], root.walk());
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return true;
        }
        if depth + node.descendant_count() > MAX_DEPTH {
            pending.extend(node.children(&mut cursor).map(|it| (it, depth + 1)));
        }
    }
    false
}
