//! Source text as it is written, in any language: its definitions, its tree and its tokens.
//!
//! The front ends say what code means. This is for the tools that cut, rewrite or quote it.

mod outline;

use tree_sitter::{Node, Tree};

use super::{Feature, Profile};
pub(super) use outline::outline;
pub(crate) use outline::{Definition, Form, enclosing_function, headers, is_function};

/// The kinds of node whose children are statements.
const BLOCKS: [&str; 5] = [
    "compound_statement",
    "block",
    "statement_block",
    "statement_list",
    "constructor_body",
];
const EXITS: [&str; 7] = [
    "return_statement",
    "throw_statement",
    "raise_statement",
    "continue_statement",
    "break_statement",
    "goto_statement",
    "exit_statement",
];

/// A node and all below it, each before its children.
pub(crate) fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    pruned(node, |_| true)
}

/// Like [`descendants`], but only below the nodes that it `enters`.
pub(crate) fn pruned<'t>(
    node: Node<'t>,
    enters: impl Fn(Node<'t>) -> bool,
) -> impl Iterator<Item = Node<'t>> {
    let (mut pending, mut cursor) = (vec![node], node.walk());
    std::iter::from_fn(move || {
        let (node, known) = (pending.pop()?, pending.len());
        if enters(node) {
            pending.extend(node.children(&mut cursor));
            pending[known..].reverse();
        }
        Some(node)
    })
}

/// The named children of a node, without comments.
pub(crate) fn children<'t>(node: Node<'t>) -> Vec<Node<'t>> {
    node.named_children(&mut node.walk())
        .filter(|child| !child.is_extra() || child.is_error())
        .collect()
}

pub(crate) fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk())
        .collect()
}

pub(crate) fn field<'t>(node: Node<'t>, name: &str) -> Option<Node<'t>> {
    node.child_by_field_name(name)
}

/// The nodes around a node, the nearest first.
pub(crate) fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

/// How many nodes the parser could not read or had to invent.
pub(crate) fn faults(node: Node) -> usize {
    pruned(node, |it| it.has_error())
        .filter(|it| it.is_error() || it.is_missing())
        .count()
}

/// The outermost of them, the last first.
pub(crate) fn errors(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let all = pruned(root, |it| it.has_error() && !it.is_error());
    Vec::from_iter(all.filter(|it| it.is_error() || it.is_missing()))
        .into_iter()
        .rev()
}

pub(crate) fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment") || node.kind() == "line_continuation"
}

pub(crate) fn is_text(node: Node) -> bool {
    let kind = node.kind();
    node.is_named()
        && (kind.ends_with("string")
            || kind.ends_with("string_literal")
            || matches!(kind, "heredoc" | "nowdoc" | "regex" | "char_literal"))
}

pub(crate) fn is_block(node: Node) -> bool {
    BLOCKS.contains(&node.kind())
}

/// The statements of a block, or else the one statement.
pub(crate) fn statements(node: Node<'_>) -> Vec<Node<'_>> {
    match children(node) {
        _ if !is_block(node) => vec![node],
        inner if inner.len() == 1 && inner[0].kind() == "statement_list" => statements(inner[0]),
        inner => inner,
    }
}

/// Whether a statement, or the last of a block, never lets the next one run.
pub(crate) fn exits(node: Node) -> bool {
    let is_throw = |it: &Node| {
        it.named_child(0)
            .is_some_and(|it| it.kind() == "throw_expression")
    };
    statements(node)
        .last()
        .is_some_and(|it| EXITS.contains(&it.kind()) || is_throw(it))
}

pub(crate) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |it| it + 1)
}

/// The white space that starts the line of an offset.
pub(crate) fn indentation(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..at];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// A token's text and where it starts. One that stands for layout has a name for its text, and
/// starts at the last character of the code that it ends.
pub(crate) type Token<'s> = (&'s str, usize);

pub(super) fn tokens<'s>(tree: &Tree, text: &'s str, profile: &Profile) -> Vec<Token<'s>> {
    let (mut tokens, mut ends) = (Vec::new(), Vec::<usize>::new());
    let dedent = |end: usize| ("<dedent>", text.floor_char_boundary(end - 1));
    for node in
        pruned(tree.root_node(), |it| !is_text(it) && !is_comment(it)).filter(|it| !is_comment(*it))
    {
        let (own, start) = (&text[node.byte_range()], node.start_byte());
        while let Some(end) = ends.pop_if(|end| *end <= start) {
            tokens.push(dedent(end));
        }
        match node.kind() {
            "block" if profile.has(Feature::Indentation) && !own.is_empty() => {
                ends.push(node.end_byte())
            }
            // The page around PHP.
            "text" => tokens.extend(own.split_whitespace().map(|word| (word, start))),
            _ if node.child_count() == 0 || is_text(node) => {
                tokens.extend((!own.trim().is_empty()).then_some((own.trim(), start)))
            }
            _ => {}
        }
    }
    tokens.extend(ends.into_iter().rev().map(dedent));
    tokens
}

/// The names in a text, each with its offset. Those in comments and strings are among them.
pub(crate) fn words(text: &str) -> impl Iterator<Item = Token<'_>> {
    let words = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|it| it.starts_with(|c: char| !c.is_ascii_digit()));
    words.map(|word| (word, word.as_ptr().addr() - text.as_ptr().addr()))
}

/// Whether a statement that starts with this word only brings in a name.
pub(crate) fn is_import(word: &str) -> bool {
    ["import", "from", "use", "using", "package", "include"].contains(&word.trim_start_matches('#'))
}

/// Whether a name stands in a text as a word of its own.
pub(crate) fn mentions(text: &str, name: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    !name.is_empty()
        && text.contains(name)
        && text.match_indices(name).any(|(at, _)| {
            !text[..at].ends_with(is_letter) && !text[at + name.len()..].starts_with(is_letter)
        })
}

#[cfg(test)]
mod tests {
    use crate::lang::frontend;
    use crate::source::{Language, SourceFile};

    #[test]
    fn tokens_ignore_comments_and_layout_but_not_what_layout_means() {
        for (file, first, second, are_same) in [
            (
                "a.c",
                "int a; /* b */\n#define C 1\n",
                "int\na;\n#  define C \\\n 1 // d\n",
                true,
            ),
            ("a.c", "#define C 1\n+ 2\n", "#define C 1 + 2\n", false),
            (
                "a.py",
                "if a:\n  b  # c\n  d\n",
                "if a :\n\tb\n\n\td\n",
                true,
            ),
            ("a.py", "if a:\n  b\n  d\n", "if a:\n  b\nd\n", false),
            (
                "a.php",
                "<b> <?php f('a b'); // c\n?>",
                "<b>\n<?php f( 'a b' ); ?>",
                true,
            ),
            ("a.py", "a  # b\rc\n", "a\nc\n", true),
            ("a.java", "// b\\u000aclass A {}", "class A {}", true),
            ("a.js", "f(`a ${b}`)", "f(`a  ${b}`)", false),
            (
                "a.go",
                "package a\nfunc f() { g() }",
                "package a\n\n// b\nfunc f() {\n\tg()\n}\n",
                true,
            ),
        ] {
            let texts = |text| {
                frontend(Language::from_path(file).unwrap())
                    .tokens(&SourceFile::new(file, text))
                    .iter()
                    .map(|it| it.0.to_owned())
                    .collect::<Vec<_>>()
            };
            assert_eq!(texts(first) == texts(second), are_same, "{first}");
        }
    }
}
