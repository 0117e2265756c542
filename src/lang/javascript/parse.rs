//! Picks the grammar, and makes components and fragments parse.

use std::borrow::Cow;

use tree_sitter::{Language, Node, Tree};

use crate::lang::script;
use crate::source::SourceFile;

/// A longer file is no fragment, and is not worth parsing again and again.
const MAX_FRAGMENT: usize = 64 << 10;

/// What a fragment may lack: its class, its object, or the end of the call that it is passed to.
const WRAPPERS: [(&str, &str); 6] = [
    ("class Fragment {", "\n}"),
    ("module.exports = {", "\n}"),
    ("", "\n)"),
    ("", "\n}"),
    ("", "\n})"),
    ("_(", "\n)"),
];

pub struct Parsed<'s> {
    pub text: Cow<'s, str>,
    pub tree: Tree,
    pub shift: usize,
    /// `None` if only its imports can tell.
    pub is_fragment: Option<bool>,
}

pub fn parse(source: &SourceFile) -> Option<Parsed<'_>> {
    let ending = source.path.rsplit('.').next().unwrap_or_default();
    let ending = ending.to_ascii_lowercase();
    let is_component = ending == "vue" && source.text.contains("<script");
    let (text, is_fragment) = if is_component {
        (Cow::Owned(scripts(&source.text)), Some(false))
    } else {
        let is_indented = is_indented(&source.text);
        (Cow::Borrowed(&*source.text), is_indented.then_some(true))
    };
    let [plain, typed, typed_jsx]: [Language; 3] = [
        tree_sitter_javascript::LANGUAGE.into(),
        tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        tree_sitter_typescript::LANGUAGE_TSX.into(),
    ];
    let declared = ["ts", "tsx"].into_iter().find(|lang| {
        let attributes = [format!("lang=\"{lang}\""), format!("lang='{lang}'")];
        is_component && attributes.iter().any(|it| source.text.contains(it))
    });
    // The second grammar is for Flow's annotations.
    let (grammar, other) = match declared.unwrap_or(&ending) {
        "ts" | "mts" | "cts" => (typed, None),
        "tsx" => (typed_jsx, None),
        _ => (plain, Some(typed_jsx)),
    };
    let mut best = Parsed {
        tree: script::parse(&text, grammar.clone())?,
        text: text.clone(),
        shift: 0,
        is_fragment,
    };
    let mut least = damage(best.tree.root_node());
    let wrappers = WRAPPERS
        .into_iter()
        .filter(|_| !is_component && text.len() <= MAX_FRAGMENT)
        .map(|wrapper| (grammar.clone(), wrapper));
    for (grammar, (prefix, suffix)) in wrappers.chain(other.map(|other| (other, ("", "")))) {
        if least == 0 {
            break;
        }
        let wrapped = format!("{prefix}{text}{suffix}");
        let tree = script::parse(&wrapped, grammar)?;
        let left = damage(tree.root_node());
        if left < least {
            least = left;
            best = Parsed {
                text: Cow::Owned(wrapped),
                tree,
                shift: prefix.len(),
                is_fragment: (!suffix.is_empty()).then_some(true).or(is_fragment),
            };
        }
    }
    Some(best)
}

fn is_indented(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.all(|line| line.starts_with([' ', '\t']))
}

/// How many bytes did not parse. A missing token counts as one.
fn damage(root: Node) -> usize {
    let (mut total, mut open) = (0, vec![root]);
    while let Some(node) = open.pop() {
        if node.is_error() || node.is_missing() {
            total += node.byte_range().len().max(1);
        } else {
            open.extend(node.children(&mut node.walk()).filter(Node::has_error));
        }
    }
    total
}

/// A Vue component with blanks for all but its scripts, so that offsets and lines stay.
fn scripts(component: &str) -> String {
    let blank = |text: &str| -> String {
        text.bytes()
            .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
            .collect()
    };
    let (mut kept, mut rest) = (String::with_capacity(component.len()), component);
    while let Some(start) = script_start(rest) {
        let end = rest[start..]
            .find("</script")
            .map_or(rest.len(), |length| start + length);
        kept += &blank(&rest[..start]);
        kept += &rest[start..end];
        rest = &rest[end..];
    }
    kept + &blank(rest)
}

/// The offset after the next `<script ...>`, whose attributes may hold a `>`.
fn script_start(text: &str) -> Option<usize> {
    let mut tags = text.match_indices("<script");
    let (tag, _) = tags.find(|(at, tag)| !text[at + tag.len()..].starts_with('-'))?;
    let mut is_quoted = false;
    let length = text[tag..].find(|letter| {
        is_quoted ^= letter == '"';
        letter == '>' && !is_quoted
    })?;
    Some(tag + length + 1)
}
