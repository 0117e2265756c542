//! Java as a [`Frontend`].

use std::sync::LazyLock;

use regex::{Captures, Regex};
use tree_sitter::Tree;

use super::child;
use super::validity;
use crate::lang::Feature::{
    NamedImplementations, OnlyMethods, PrivateMethods, Reachability, TypeFirst,
};
use crate::lang::parser::parse;
use crate::lang::script::{Context, Review, ScriptFrontend, Syntax, Unit};
use crate::lang::syntax::mentions;
use crate::lang::{Frontend, Head, Opened, Profile, Version, Workspace};
use crate::source::SourceFile;

/// Bare members are put into this class, so that they find each other.
const WRAPPING: (&str, &str) = ("class Fragment_ { ", "\n}");

/// The Unicode escapes that end a line or a comment. They are read before anything else.
static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\\\|\\u+000[aAdD]|(\*|\\u+002[aA])(/|\\u+002[fF])").expect("it is valid")
});

pub struct JavaFrontend;

impl Frontend for JavaFrontend {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_java::LANGUAGE.into()
    }

    fn profile(&self) -> &'static Profile {
        &Profile {
            features: &[
                TypeFirst,
                Reachability,
                OnlyMethods,
                PrivateMethods,
                NamedImplementations,
            ],
            types: ["String", "boolean"],
            parameter: "{type} {name}",
            function: "private {static}{type} {name}({parameters}) { return {value}; }",
            print: r#"System.out.println("{value}");"#,
            ..Profile::USUAL
        }
    }

    fn is_private(&self, head: &Head) -> bool {
        mentions(head.words, "private") && !head.words.contains('@')
    }

    fn open(&'static self, workspace: &mut Workspace, version: Version) -> Opened {
        workspace.scripts.open(self, version)
    }

    fn parse(&self, text: &str) -> Option<Tree> {
        let plain = |found: &Captures| match &found[0] {
            r"\\" => found[0].to_owned(),
            escape => {
                let end = if found.get(1).is_some() { "*/" } else { "\n" };
                " ".repeat(escape.len() - end.len()) + end
            }
        };
        parse(&ESCAPES.replace_all(text, plain), self.grammar())
    }
}

impl ScriptFrontend for JavaFrontend {
    fn syntax(&self, source: &SourceFile) -> Option<Syntax> {
        let wrapped = |wrapping| Syntax::new(wrapping, &source.text, true, |it| self.parse(it));
        let mut plain = wrapped(("", ""))?;
        let root = plain.tree.root_node();
        let has = |kind| child(root, kind).is_some();
        plain.is_fragment = !has("package_declaration") && !has("import_declaration");
        if plain.is_fragment && (root.has_error() || has("method_declaration")) {
            return [wrapped(WRAPPING)?, plain]
                .into_iter()
                .min_by_key(Syntax::damage);
        }
        Some(plain)
    }

    fn lower(&self, _: &SourceFile, cx: Context) -> Unit {
        super::lower(cx)
    }

    fn check_names(&self, review: &mut Review) {
        validity::names(review);
    }
}
