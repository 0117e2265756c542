//! tree-sitter, within limits on depth and on work.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// This bounds the recursion of all that reads a tree.
pub(super) const MAX_DEPTH: usize = 4000;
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

/// `None` if the text is [`past_limits`]. A lone carriage return ends a line.
pub(super) fn parse(text: &str, grammar: impl Into<tree_sitter::Language>) -> Option<Tree> {
    parse_as(&mut Parser::new(), &with_plain_lines(text), grammar)
}

/// Like [`parse`], for the text as it is and with a parser that has its own settings.
pub(super) fn parse_as(
    parser: &mut Parser,
    text: &str,
    grammar: impl Into<tree_sitter::Language>,
) -> Option<Tree> {
    parser.set_language(&grammar.into()).ok()?;
    parse_with(parser, text)
}

/// Ends lines as the grammars do, and keeps every offset. They would otherwise take code for part
/// of a comment.
pub(super) fn with_plain_lines(text: &str) -> Cow<'_, str> {
    static RETURNS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\r\n?").unwrap());
    let plain = |found: &Captures| if found[0].len() == 1 { "\n" } else { "\r\n" };
    RETURNS.replace_all(text, plain)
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
