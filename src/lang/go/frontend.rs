//! Go as a [`Frontend`].

use tree_sitter::{Parser, Tree};

use super::validity;
use crate::lang::Feature::{FolderPackages, LateScope, SmallTypes};
use crate::lang::parser::parse_as;
use crate::lang::script::{Context, Review, ScriptFrontend, Syntax, Unit, named_definitions};
use crate::lang::{Frontend, Head, Opened, Profile, Version, Workspace};
use crate::source::SourceFile;

/// What may be missing around a fragment. The grammar takes loose statements as they are.
const WRAPPINGS: [(&str, &str); 4] = [
    ("", "\n"),
    ("func _() {\n", "\n}\n"),
    ("func _() { switch {\n", "\n}}\n"),
    ("", "\n}\n"),
];

pub struct GoFrontend;

impl Frontend for GoFrontend {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_go::LANGUAGE.into()
    }

    fn profile(&self) -> &'static Profile {
        &Profile {
            features: &[FolderPackages, LateScope, SmallTypes],
            block: ["{\n", "\n}"],
            variable: "{name} := {value};",
            parameter: "{name} {type}",
            function: "func {name}({parameters}) {type} { return {value} }",
            always: "",
            break_if: "if {value} { break };",
            print: r#"println("{value}")"#,
            fail: r#"panic("{value}")"#,
            ..Profile::USUAL
        }
    }

    fn is_private(&self, head: &Head) -> bool {
        head.name.starts_with(char::is_lowercase)
            && head.words.trim() == "func"
            && !["main", "init"].contains(&head.name)
    }

    fn open(&'static self, workspace: &mut Workspace, version: Version) -> Opened {
        workspace.scripts.open(self, version)
    }

    fn definitions(&self) -> Option<fn(&SourceFile) -> Vec<u64>> {
        Some(named_definitions)
    }

    /// A lone carriage return ends no line.
    fn parse(&self, text: &str) -> Option<Tree> {
        parse_as(&mut Parser::new(), text, self.grammar())
    }
}

impl ScriptFrontend for GoFrontend {
    fn syntax(&self, source: &SourceFile) -> Option<Syntax> {
        let is_fragment = !source.text.lines().any(|line| line.starts_with("package "));
        let mut attempts = Vec::new();
        for wrapping in WRAPPINGS {
            let syntax = Syntax::new(wrapping, &source.text, is_fragment, |it| self.parse(it))?;
            let root = syntax.tree.root_node();
            if !root.has_error() || super::has_package(root) {
                return Some(syntax);
            }
            attempts.push(syntax);
        }
        attempts.into_iter().min_by_key(Syntax::damage)
    }

    fn lower(&self, _: &SourceFile, cx: Context) -> Unit {
        super::lower(cx)
    }

    fn check_names(&self, review: &mut Review) {
        validity::names(review);
    }
}
