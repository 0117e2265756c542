//! Makes a function show that it was reached.

use std::ops::Range;

use anyhow::{Context, Result};

use crate::lang::syntax::{
    Definition, descendants, field, indentation, is_block, is_comment, is_function, statements,
};
use crate::lang::{Feature, frontend, has};
use crate::source::{Language, SourceFile};

pub(crate) const MARK: &str = "secoracle-was-here";

/// The file with a statement at the start of a function, or else before some bytes.
pub(super) fn marked(
    source: &SourceFile,
    language: Language,
    function: Option<&Definition>,
    bytes: &Range<usize>,
    statement: &str,
) -> Result<SourceFile> {
    let start_of = |function: &Definition| {
        let tree = frontend(language).tree(source, Some(&function.bytes))?;
        let node = descendants(tree.root_node())
            .find(|it| is_function(*it) && function.holds(&it.byte_range()))?;
        let mut all = statements(field(node, "body").filter(|it| is_block(*it))?);
        all.retain(|it| it.is_named() && !is_comment(*it));
        // Nothing may stand before Java's `super(…)`.
        match *all.first()? {
            first if first.kind() == "explicit_constructor_invocation" => Some(first.end_byte()),
            first => Some(first.start_byte()),
        }
    };
    let at = function
        .map_or(Some(bytes.start), start_of)
        .context("the function has no statement to mark")?;
    let (statement, text) = (statement.replace("{value}", MARK), &source.text);
    let is_within_line = !text[..at].ends_with(&format!("\n{}", indentation(text, at)));
    let separator = match has(language, Feature::Indentation) && is_within_line {
        true => "; ".to_owned(),
        false => format!("\n{}", indentation(text, at)),
    };
    Ok(SourceFile::new(
        &source.path,
        [&text[..at], &statement, &separator, &text[at..]].concat(),
    ))
}
