//! The lines of Python code, and their indentation.

use std::ops::Range;

use tree_sitter::Node;

use crate::lang::syntax::{descendants, indentation};

pub(super) fn is_literal(node: &Node) -> bool {
    matches!(node.kind(), "string" | "comment")
}

/// A statement's line, with the lines that continue it.
pub(super) struct Line {
    pub start: usize,
    pub indent: usize,
    pub opens_block: bool,
}

/// `literals` are the strings and comments, in order.
pub(super) fn logical_lines(text: &str, literals: &[Range<usize>]) -> Vec<Line> {
    let (mut lines, mut literals) = (Vec::<Line>::new(), literals.iter().peekable());
    let (mut at, mut depth, mut indent) = (0, 0_usize, Some(0));
    while let Some(&byte) = text.as_bytes().get(at) {
        let start = at;
        while literals.next_if(|it| it.start < start).is_some() {}
        at = literals
            .next_if(|it| it.start == start)
            .map_or(0, |it| it.end)
            .max(start + 1);
        match byte {
            b'\n' | b'\r' if depth == 0 => indent = Some(0),
            b' ' => indent = indent.map(|it| it + 1),
            b'\t' => indent = indent.map(|it| it / 8 * 8 + 8),
            b'\\' => at += if text[at..].starts_with("\r\n") { 2 } else { 1 },
            b'\n' | b'\r' | b'\x0c' | b'#' => {}
            _ => {
                lines.extend(indent.take().map(|indent| Line {
                    start,
                    indent,
                    opens_block: false,
                }));
                depth = (depth + usize::from(b"([{".contains(&byte)))
                    .saturating_sub(b")]}".contains(&byte).into());
                if let Some(line) = lines.last_mut() {
                    line.opens_block = byte == b':';
                }
            }
        }
    }
    lines
}

/// A block with its first statement at `indent`. The others move with it, unless they are written
/// for that place already. The lines of a string stay as they are.
pub(super) fn fitted(block: &str, root: Node, indent: &str) -> String {
    let literals = Vec::from_iter(
        descendants(root)
            .filter(is_literal)
            .map(|it| it.byte_range()),
    );
    let lines = logical_lines(block, &literals);
    let Some((first, rest)) = lines.split_first() else {
        return block.to_owned();
    };
    let column = indent.replace('\t', "        ").len();
    let is_placed = rest.first().is_some_and(|second| match first.opens_block {
        true => second.indent > column && rest.iter().all(|it| it.indent != first.indent),
        false => second.indent > first.indent,
    }) || rest.iter().any(|it| it.indent < first.indent);
    let (own, mut end) = (indentation(block, first.start), 0);
    let fit = |line: &str| {
        let start = end;
        end += line.len();
        let stays = line.trim().is_empty()
            || is_placed && start > first.start
            || literals.iter().any(|it| it.start < start && start < it.end);
        match line.strip_prefix(own) {
            Some(code) if !stays => [indent, code].concat(),
            _ => line.to_owned(),
        }
    };
    block.split_inclusive('\n').map(fit).collect()
}
