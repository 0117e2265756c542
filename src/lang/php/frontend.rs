//! PHP as a [`Frontend`].

use std::ops::Range;

use tree_sitter::Tree;

use super::validity;
use crate::lang::Feature::{
    CaseBlind, ImplicitLocals, NoCommaOperator, Pages, PrivateMethods, SharedGlobals,
};
use crate::lang::parser::parse;
use crate::lang::script::{Context, Review, ScriptFrontend, Syntax, Unit, named_definitions};
use crate::lang::syntax::{errors, mentions};
use crate::lang::{Frontend, Head, Opened, Profile, Version, Workspace};
use crate::source::SourceFile;

const AS_STATEMENTS: (&str, &str) = ("<?php ", "\n");
const AS_MEMBERS: (&str, &str) = ("<?php class Fragment { ", "\n}");
const MAX_REPAIRS: usize = 3;

pub struct PhpFrontend;

impl Frontend for PhpFrontend {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_php::LANGUAGE_PHP.into()
    }

    fn profile(&self) -> &'static Profile {
        &Profile {
            features: &[
                Pages,
                ImplicitLocals,
                NoCommaOperator,
                PrivateMethods,
                CaseBlind,
                SharedGlobals,
            ],
            sigil: "$",
            reflection: &[
                "eval",
                "compact",
                "extract",
                "get_defined_vars",
                "include",
                "include_once",
                "require",
                "require_once",
            ],
            variable: "{name} = {value};",
            print: r#"file_put_contents("php://stdout", "{value}\n");"#,
            fail: r#"throw new \Exception("{value}");"#,
            ..Profile::USUAL
        }
    }

    fn is_private(&self, head: &Head) -> bool {
        mentions(head.words, "private") && !head.words.contains('@')
    }

    fn open(&'static self, workspace: &mut Workspace, version: Version) -> Opened {
        workspace.scripts.open(self, version)
    }

    fn definitions(&self) -> Option<fn(&SourceFile) -> Vec<u64>> {
        Some(named_definitions)
    }

    fn tree(&self, source: &SourceFile, _: Option<&Range<usize>>) -> Option<Tree> {
        match source.text.contains("<?") {
            true => self.parse(&source.text),
            false => parse(&source.text, tree_sitter_php::LANGUAGE_PHP_ONLY),
        }
    }
}

impl ScriptFrontend for PhpFrontend {
    fn syntax(&self, source: &SourceFile) -> Option<Syntax> {
        let is_fragment = is_fragment(&source.text);
        // The first wins a tie, and a bare `function` parses both ways.
        let wrappings: &[_] = match is_fragment {
            false => &[("", "")],
            true if source.text.contains("$this") => &[AS_MEMBERS, AS_STATEMENTS],
            true => &[AS_STATEMENTS, AS_MEMBERS],
        };
        let mut attempts = Vec::<Syntax>::new();
        for wrapping in wrappings {
            if attempts.iter().all(|it| it.tree.root_node().has_error()) {
                let syntax = Syntax::new(*wrapping, &source.text, is_fragment, |it| self.parse(it));
                attempts.extend(syntax.and_then(mended));
            }
        }
        attempts.into_iter().min_by_key(Syntax::damage)
    }

    fn lower(&self, _: &SourceFile, cx: Context) -> Unit {
        super::lower(cx)
    }

    fn check_names(&self, review: &mut Review) {
        validity::definitions(review);
    }
}

/// Whether the text starts inside PHP, without an opening tag.
fn is_fragment(text: &str) -> bool {
    let is_markup = text.trim_start().starts_with('<');
    !is_markup
        && match (text.find("<?"), text.find("?>")) {
            (None, _) => text.contains([';', '{']),
            (Some(open), close) => close.is_some_and(|close| close < open),
        }
}

/// The grammar lacks `<?= $a, $b ?>`, so such commas are changed to dots.
fn mended(mut syntax: Syntax) -> Option<Syntax> {
    for _ in 0..MAX_REPAIRS {
        let commas: Vec<usize> = errors(syntax.tree.root_node())
            .filter_map(|error| {
                let before = syntax.text.get(..error.end_byte())?.strip_suffix(',')?;
                let tag = &before[before.rfind("<?")?..];
                tag.starts_with("<?=").then_some(before.len())
            })
            .collect();
        if commas.is_empty() {
            break;
        }
        for comma in commas {
            syntax.text.replace_range(comma..=comma, ".");
        }
        syntax.tree = PhpFrontend.parse(&syntax.text)?;
    }
    Some(syntax)
}
