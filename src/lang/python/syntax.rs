//! Parses a file or a fragment, and mends what the grammar does not take.

use std::borrow::Cow;

use tree_sitter::Tree;

use crate::lang::script;

/// Makes indented code a block, without giving it a scope.
const WRAPPER: &str = "if 1:\n";

/// Python 2's `exec` takes any expression, but the grammar's takes only a name or a string.
/// Written so, the statement parses as an assignment and keeps its length.
pub(super) const MENDED_EXEC: &str = "exec=";

pub(super) struct Parsed<'s> {
    pub text: Cow<'s, str>,
    pub tree: Tree,
    pub shift: usize,
}

impl<'s> Parsed<'s> {
    fn new(text: Cow<'s, str>, shift: usize) -> Option<Self> {
        let tree = script::parse(&text, tree_sitter_python::LANGUAGE)?;
        Some(Parsed { text, tree, shift })
    }

    /// How many bytes did not parse.
    fn damage(&self) -> usize {
        let (mut bytes, mut pending) = (0, vec![self.tree.root_node()]);
        while let Some(node) = pending.pop() {
            if node.is_error() || node.is_missing() {
                bytes += node.byte_range().len().max(1);
            } else {
                pending.extend(node.children(&mut node.walk()).filter(|it| it.has_error()));
            }
        }
        bytes
    }
}

pub(super) fn parse(text: &str) -> Option<Parsed<'_>> {
    let plain = Parsed::new(text.into(), 0)?;
    if !plain.tree.root_node().has_error() {
        return Some(plain);
    }
    let mended: String = text.split_inclusive('\n').map(mend).collect();
    let mut attempts = vec![plain];
    if is_indented(text) {
        attempts.extend(Parsed::new(
            format!("{WRAPPER}{mended}\n").into(),
            WRAPPER.len(),
        ));
    }
    if mended != text {
        attempts.extend(Parsed::new(mended.into(), 0));
    }
    attempts.into_iter().min_by_key(Parsed::damage)
}

fn mend(line: &str) -> Cow<'_, str> {
    if line.trim_start().starts_with("exec ") {
        line.replacen("exec ", MENDED_EXEC, 1).into()
    } else {
        line.into()
    }
}

pub(super) fn is_indented(text: &str) -> bool {
    text.lines()
        .find(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        .is_some_and(|line| line.starts_with([' ', '\t']))
}
