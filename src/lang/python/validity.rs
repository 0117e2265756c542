//! What stops Python code from loading or running: indentation, and names that nothing binds.

use rustc_hash::FxHashSet;

use super::layout::{is_literal, logical_lines};
use crate::lang::defect::{Certainty, Defect, Flaw};
use crate::lang::script::Review;
use crate::lang::syntax::{children, descendants, field, pruned};

/// With one of these, names may be bound in ways that the text does not show.
const DYNAMIC: [&str; 6] = [
    "globals",
    "exec",
    "execfile",
    "builtins",
    "__builtin__",
    "NameError",
];

/// The grammar takes almost any indentation.
pub(super) fn indentation(review: &mut Review) {
    let literals = descendants(review.root).filter(is_literal);
    let literals: Vec<_> = literals.map(|it| review.bytes(it)).collect();
    let text = &review.source.text;
    let mut lines = logical_lines(text, &literals);
    // Cutting a method out of its class often takes the space before its first line away.
    let is_fragment = review.syntax.is_fragment;
    let decorators = lines
        .iter()
        .take_while(|it| is_fragment && text[it.start..].starts_with('@'));
    lines.drain(..decorators.count());
    let mut open = vec![lines.first().map_or(0, |line| line.indent)];
    for (position, line) in lines.iter().enumerate() {
        let next = lines.get(position + 1);
        let indent = next.map_or(0, |next| next.indent);
        open.retain(|level| *level <= indent);
        let (at, fault) = match next {
            _ if line.opens_block && indent <= line.indent => {
                (line.start, "lacks an indented block")
            }
            Some(_) if line.opens_block || open.is_empty() => {
                open.push(indent);
                continue;
            }
            Some(next) if indent > line.indent => (next.start, "is indented too far"),
            Some(next) if open.last() != Some(&indent) => {
                (next.start, "is indented like no outer block")
            }
            _ => continue,
        };
        let quote = review.line_at(at);
        let defect = Defect::new(Flaw::Syntax, &quote, at..at, format!("`{quote}` {fault}"));
        let is_read = !review.root.has_error();
        return review.add(defect.with(if is_read {
            Certainty::Certain
        } else {
            Certainty::Likely
        }));
    }
}

pub(super) fn names(review: &mut Review) {
    // An annotation need never be evaluated.
    let is_skipped = |kind: &str| kind == "type" || kind.contains("import_");
    let mut free = review.free(|it| is_skipped(it.kind()));
    free.retain(|it| !review.system.declared.has(review.text(*it)));
    if free.is_empty() || !review.checks_names() {
        return;
    }
    let mut globals = FxHashSet::default();
    for node in pruned(review.root, |it| !is_skipped(it.kind())) {
        let is_in = |name| node.parent().and_then(|it| field(it, name)) == Some(node);
        match node.kind() {
            "global_statement" => globals.extend(children(node).iter().map(|it| review.text(*it))),
            "import_from_statement"
                if children(node)
                    .iter()
                    .any(|it| it.kind() == "wildcard_import") =>
            {
                return;
            }
            "identifier"
                if DYNAMIC.contains(&review.text(node))
                    && !is_in("attribute")
                    && !is_in("name") =>
            {
                return;
            }
            _ => {}
        }
    }
    free.retain(|it| !globals.contains(review.text(*it)));
    review.undeclared(&free);
}
