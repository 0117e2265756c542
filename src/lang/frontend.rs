//! What the rest of the program asks of a language.

use std::ops::Range;

use tree_sitter::Tree;

use super::syntax::{self, Definition, Token};
use super::{Opened, Profile, Version, Workspace, parser};
use crate::source::SourceFile;

/// The start of a function's definition.
pub(crate) struct Head<'h> {
    pub name: &'h str,
    /// The definition up to the name.
    pub words: &'h str,
    /// The file up to the definition.
    pub before: &'h str,
    pub is_in_class: bool,
}

pub(crate) trait Frontend {
    /// The one that query rules are written for.
    fn grammar(&self) -> tree_sitter::Language;

    fn profile(&self) -> &'static Profile;

    /// Whether a function is written as one that only its own file or class calls.
    fn is_private(&self, head: &Head) -> bool;

    /// Opens a version, with whatever the workspace still has of it and of the rest of its project.
    fn open(&'static self, workspace: &mut Workspace, version: Version) -> Opened;

    /// What gives the [keys](super::index::key) of the names that a file seems to define, without
    /// parsing it. `None` where a file is named after its class or its module.
    fn definitions(&self) -> Option<fn(&SourceFile) -> Vec<u64>> {
        None
    }

    /// Code that stands alone, in a form that is read. Every line keeps its number.
    fn as_file(&self, code: &str) -> String {
        code.to_owned()
    }

    /// A block for a place that has this indentation. `None` where indentation means nothing.
    fn fitted(&self, _block: &str, _indent: &str) -> Option<String> {
        None
    }

    /// The tree of some text in [`Self::grammar`]. `None` if it is [past the limits](parser::past_limits).
    fn parse(&self, text: &str) -> Option<Tree> {
        parser::parse(text, self.grammar())
    }

    /// The best tree that has the file's own offsets. It may leave out what is not `within` some bytes.
    fn tree(&self, source: &SourceFile, _within: Option<&Range<usize>>) -> Option<Tree> {
        self.parse(&source.text)
    }

    /// In the order of their starts, each before those inside it. A closure in a function is part of that function.
    fn outline(&self, source: &SourceFile) -> Vec<Definition> {
        let tree = self.tree(source, None);
        tree.map_or_else(Vec::new, |it| syntax::outline(&it, source))
    }

    /// What is left of a file without its comments and formatting.
    fn tokens<'s>(&self, source: &'s SourceFile) -> Vec<Token<'s>> {
        match self.tree(source, None) {
            Some(tree) => syntax::tokens(&tree, &source.text, self.profile()),
            None => vec![(&source.text, 0)],
        }
    }
}
