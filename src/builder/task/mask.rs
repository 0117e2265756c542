//! The statements of a function that a task masks.

use std::ops::Range;

use anyhow::{Context, Result};
use tree_sitter::Node;

use super::Side;
use crate::lang::syntax::{
    self, Definition, children, descendants, exits, field, indentation, is_block, line_start,
};
use crate::lang::{Feature, frontend, has};
use crate::source::{Language, SourceFile};

/// Besides blocks, the kinds of node that hold statements.
const HOLDERS: [&str; 10] = [
    "class_body",
    "case_statement",
    "default_statement",
    "switch_case",
    "switch_default",
    "switch_block_statement_group",
    "colon_block",
    "preproc_if",
    "preproc_ifdef",
    "preproc_else",
];
/// How the names of checks that are plain calls start.
const ASSERTIONS: [&str; 6] = ["assert", "check", "verify", "require", "ensure", "validate"];

/// Whether a statement does nothing but refuse some inputs.
fn is_check(node: Node, text: &str) -> bool {
    let name = text[node.byte_range()]
        .split('(')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let is_call = node.kind() == "expression_statement" && !name.contains('=');
    let body = field(node, "consequence")
        .or(field(node, "body"))
        .filter(|_| node.kind() == "if_statement" && field(node, "alternative").is_none());
    // A lone call or macro may leave too.
    let leaves = |body: Node| {
        exits(body)
            || matches!(syntax::statements(body)[..], [only] if only.named_child(0).is_some_and(|it| it.kind().contains("call")))
    };
    node.kind() == "assert_statement"
        || body.is_some_and(leaves)
        || (is_call && ASSERTIONS.iter().any(|it| name.contains(it)))
}

/// The bytes of both versions that could be masked, the narrowest first.
fn choices(sides: &[Side; 2], mut nodes: [Node; 2]) -> Vec<[Range<usize>; 2]> {
    let mut choices = Vec::new();
    loop {
        let [old, new] = nodes.map(children);
        let is_same = |(a, b): &(&Node, &Node)| {
            sides[0]
                .texts(&a.byte_range())
                .eq(sides[1].texts(&b.byte_range()))
        };
        let mut first = old.iter().zip(&new).take_while(is_same).count();
        let mut kept = old[first..]
            .iter()
            .rev()
            .zip(new[first..].iter().rev())
            .take_while(is_same)
            .count();
        let inner = match (&old[first..old.len() - kept], &new[first..new.len() - kept]) {
            ([a], [b]) if a.kind() == b.kind() => Some([*a, *b]),
            _ => None,
        };
        if is_block(nodes[1]) || nodes[1].parent().is_none() || HOLDERS.contains(&nodes[1].kind()) {
            let is_statement = |it: &Node| {
                field(nodes[1], "value") != Some(*it)
                    && field(nodes[1], "condition") != Some(*it)
                    && field(nodes[1], "name") != Some(*it)
                    && it.kind() != "php_tag"
            };
            loop {
                let runs = [&old, &new].map(|it| &it[first..it.len() - kept]);
                if runs
                    .iter()
                    .all(|it| !it.is_empty() && it.iter().all(is_statement))
                    && !runs[1]
                        .iter()
                        .all(|it| is_check(*it, &sides[1].source.text))
                {
                    choices.push(runs.map(|it| it[0].start_byte()..it[it.len() - 1].end_byte()));
                    break;
                }
                // What a check guards mostly comes after it.
                match (kept, first) {
                    (0, 0) => break,
                    (0, _) => first -= 1,
                    _ => kept -= 1,
                }
            }
        }
        let Some(inner) = inner else { break };
        nodes = inner;
    }
    choices.reverse();
    choices
}

/// A block of Python under another indentation.
fn moved(block: &str, from: &str, to: &str) -> String {
    block.replace(&format!("\n{from}"), &format!("\n{to}"))
}

/// The masked bytes of the fixed version, and the vulnerable block that takes their place. Without
/// functions, they may lie anywhere.
pub(super) fn find(
    sides: &[Side; 2],
    functions: Option<[&Definition; 2]>,
    language: Language,
) -> Result<(Range<usize>, String)> {
    let [old, new] = sides.each_ref().map(|it| &it.source.text);
    let bytes = |side: usize| functions.map(|it| &it[side].bytes);
    let trees = [0, 1].map(|it| frontend(language).tree(sides[it].source, bytes(it)));
    let node = |side: usize| {
        let root = trees[side].as_ref()?.root_node();
        let Some(functions) = functions else {
            return Some(root);
        };
        descendants(root)
            .find(|it| it.parent().is_some() && functions[side].holds(&it.byte_range()))
    };
    let mut all = node(0)
        .zip(node(1))
        .map(|it| choices(sides, it.into()))
        .unwrap_or_default();
    all.extend(functions.map(|both| both.map(|it| it.bytes.clone())));
    let blocks = all.into_iter().flat_map(|[before, after]| {
        // Directives and `case` labels end with their line.
        let [before, after] = [(before, old), (after, new)]
            .map(|(it, text)| it.start..it.start + text[it].trim_end().len());
        let starts_line = new[line_start(new, after.start)..after.start]
            .trim()
            .is_empty();
        let shifted = (has(language, Feature::Indentation) && starts_line).then(|| {
            moved(
                &old[before.clone()],
                indentation(old, before.start),
                indentation(new, after.start),
            )
        });
        [Some(old[before].to_owned()), shifted]
            .into_iter()
            .flatten()
            .map(move |block| (after.clone(), block))
    });
    let restores = |(hole, block): &(Range<usize>, String)| {
        let filled = SourceFile::new(
            &sides[1].source.path,
            [&new[..hole.start], block, &new[hole.end..]].concat(),
        );
        frontend(language)
            .tokens(&filled)
            .iter()
            .map(|it| it.0)
            .eq(sides[0].all())
    };
    blocks
        .into_iter()
        .find(restores)
        .context("no mask gives back the tokens of both versions")
}
