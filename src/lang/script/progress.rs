//! What has been lowered of a tree. It makes lowering end, and finds what a front end passed over.

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::Context;
use super::binder::{is_name, is_use};
use crate::ir::Span;

/// Some code is lowered several times, as a `finally` is. Real code needs far less than one node
/// for each byte and this many more.
const SPARE_NODES: usize = 50_000;

pub struct Progress {
    /// How many more nodes may be lowered.
    allowance: usize,
    /// The innermost expression that is being lowered.
    pub(super) open: Option<usize>,
    nodes: FxHashSet<usize>,
    functions: FxHashSet<Span>,
}

impl Progress {
    pub(super) fn new(bytes: usize) -> Self {
        Progress {
            allowance: bytes + SPARE_NODES,
            open: None,
            nodes: FxHashSet::default(),
            functions: FxHashSet::default(),
        }
    }

    /// Counts the making of so many nodes. `None` once the file has made too many.
    pub fn allow(&mut self, nodes: usize) -> Option<()> {
        self.allowance = self.allowance.saturating_sub(nodes);
        (self.allowance > 0).then_some(())
    }

    pub(super) fn start(&mut self, node: Node) -> Option<()> {
        self.nodes.insert(node.id());
        self.allow(1)
    }

    pub(super) fn note_function(&mut self, span: Span) {
        self.functions.insert(span);
    }
}

impl Context<'_> {
    /// Adds the outermost nodes below `parent` that have one of these kinds, or are uses of names,
    /// and of which nothing has been lowered. Tells whether anything below it has been. The tree's
    /// depth bounds it.
    pub(super) fn passed_over<'t>(
        &self,
        parent: Node<'t>,
        kinds: &[&str],
        found: &mut Vec<Node<'t>>,
    ) -> bool {
        if parent.child_count() == 0 {
            return false;
        }
        let (mut is_read, mut cursor) = (false, parent.walk());
        let mut has_next = cursor.goto_first_child();
        while has_next {
            let (node, earlier) = (cursor.node(), found.len());
            if self.progress.nodes.contains(&node.id()) || self.passed_over(node, kinds, found) {
                is_read = true;
            } else if is_name(node) && is_use(cursor.field_name())
                || kinds.contains(&node.kind())
                    && node.is_named()
                    && !self.progress.functions.contains(&self.span(node))
            {
                found.truncate(earlier);
                found.push(node);
            }
            has_next = cursor.goto_next_sibling();
        }
        is_read
    }
}
