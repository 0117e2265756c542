//! Runs the rules that are plain tree-sitter queries.

use anyhow::{Context, Result};
use tree_sitter::{Node, QueryCursor, StreamingIterator};

use crate::finding::{Finding, Gap, Scan, Step};
use crate::lang::parser::past_limits;
use crate::lang::{Workspace, syntax};
use crate::rules::{Pattern, Rule};
use crate::source::{Language, SourceFile};

/// The capture that marks the faulty node. Without it, the widest capture does.
const HARM: &str = "harm";
/// How many characters of a capture a message quotes.
const LONGEST_QUOTE: usize = 60;

type Capture<'a> = (&'a str, Node<'a>);

/// Matches over the whole file. A query can miss in text that did not parse, so that is a gap.
pub(super) fn scan(
    workspace: &Workspace,
    source: &SourceFile,
    language: Language,
    rules: &[&Rule],
) -> Result<Scan> {
    let parsed = workspace.syntax(source, language);
    let parsed = parsed.with_context(|| format!("{} {}", source.path, past_limits()))?;
    let root = parsed.tree.root_node();
    let mut findings = Vec::new();
    let mut cursor = QueryCursor::new();
    for rule in rules {
        let Some(pattern) = &rule.pattern else {
            continue;
        };
        let Some(query) = pattern.query(language) else {
            continue;
        };
        let names = query.capture_names();
        let mut matches = cursor.matches(query, root, parsed.text.as_bytes());
        while let Some(found) = matches.next() {
            let captures = found.captures().iter();
            let captures: Vec<_> = captures
                .map(|c| (names[c.index as usize], c.node))
                .collect();
            findings.extend(finding(rule, pattern, &captures, source));
        }
    }
    let gap = |node: Node| Gap {
        location: source.location(node.byte_range()),
        reason: "query rules cannot parse this code".to_owned(),
    };
    let gaps = syntax::errors(root).map(gap).collect();
    Ok(Scan {
        findings,
        gaps,
        ..Scan::default()
    })
}

/// Captures outside the harm become the earlier steps, unless their name starts with `_`.
fn finding(
    rule: &Rule,
    pattern: &Pattern,
    captures: &[Capture],
    source: &SourceFile,
) -> Option<Finding> {
    let rank = |(name, node): &&Capture| (*name == HARM, node.byte_range().len());
    let harm = captures.iter().max_by_key(rank)?.1;
    let message = captures
        .iter()
        .fold(pattern.message.clone(), |message, (name, node)| {
            message.replace(&format!("{{{name}}}"), &quote(*node, source))
        });
    let step = |node: Node, message: String| Step {
        location: source.location(node.byte_range()),
        message,
    };
    let is_step = |(name, node): &&Capture| {
        let in_harm = harm.start_byte() <= node.start_byte() && node.end_byte() <= harm.end_byte();
        !in_harm && !name.starts_with('_')
    };
    let earlier = captures.iter().filter(is_step);
    let mut witness: Vec<_> = earlier
        .map(|(name, node)| step(*node, name.replace('_', " ")))
        .collect();
    witness.push(step(harm, message.clone()));
    Some(Finding {
        rule: rule.id.clone(),
        cwe: rule.cwe,
        message,
        function: syntax::enclosing_function(harm, source).map(str::to_owned),
        owner: None,
        confidence: pattern.confidence,
        latent: false,
        witness,
        influences: Vec::new(),
        crossing: None,
    })
}

fn quote(node: Node, source: &SourceFile) -> String {
    let text = source.text.get(node.byte_range()).unwrap_or_default();
    let mut text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((cut, _)) = text.char_indices().nth(LONGEST_QUOTE) {
        text.replace_range(cut.., "...");
    }
    text
}
