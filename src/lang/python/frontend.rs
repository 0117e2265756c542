//! Python as a [`Frontend`]. It mends what the grammar does not take.

use std::borrow::Cow;

use super::{layout, validity};
use crate::lang::Feature::{FileModules, ImplicitLocals, Indentation};
use crate::lang::script::{Context, Review, ScriptFrontend, Syntax, Unit};
use crate::lang::syntax::children;
use crate::lang::{Frontend, Head, Opened, Profile, Version, Workspace};
use crate::source::SourceFile;

/// Makes indented code a block, without giving it a scope.
const WRAPPING: (&str, &str) = ("if 1:\n", "\n");

/// Python 2's `exec` takes any expression, but the grammar's takes only a name or a string.
/// Written so, the statement parses as an assignment and keeps its length.
pub(super) const MENDED_EXEC: &str = "exec=";

pub struct PythonFrontend;

impl Frontend for PythonFrontend {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_python::LANGUAGE.into()
    }

    fn profile(&self) -> &'static Profile {
        &Profile {
            features: &[Indentation, ImplicitLocals, FileModules],
            reflection: &["eval", "exec", "locals", "vars"],
            negation: ["not (", ")"],
            variable: "{name} = ({value})",
            function: "def {name}({parameters}):{line}    return ({value})",
            always: "True",
            break_if: "if {value}: break",
            print: r#"print("{value}", flush=True)"#,
            fail: r#"raise RuntimeError("{value}")"#,
            ..Profile::USUAL
        }
    }

    fn is_private(&self, head: &Head) -> bool {
        head.name.starts_with('_')
            && !head.name.starts_with("__")
            && !head.words.contains('@')
            && head.before.ends_with('\n')
    }

    fn fitted(&self, block: &str, indent: &str) -> Option<String> {
        Some(layout::fitted(
            block,
            self.parse(block)?.root_node(),
            indent,
        ))
    }

    fn open(&'static self, workspace: &mut Workspace, version: Version) -> Opened {
        workspace.scripts.open(self, version)
    }
}

impl ScriptFrontend for PythonFrontend {
    fn syntax(&self, source: &SourceFile) -> Option<Syntax> {
        let (text, is_indented) = (&*source.text, is_indented(&source.text));
        let parse =
            |wrapping, code: &str| Syntax::new(wrapping, code, is_indented, |it| self.parse(it));
        let mut attempts = vec![parse(("", ""), text)?];
        if attempts[0].tree.root_node().has_error() {
            let mended: String = text.split_inclusive('\n').map(mend).collect();
            attempts.extend(is_indented.then(|| parse(WRAPPING, &mended)).flatten());
            attempts.extend((mended != text).then(|| parse(("", ""), &mended)).flatten());
        }
        let mut best = attempts.into_iter().min_by_key(Syntax::damage)?;
        let items = children(best.tree.root_node());
        best.is_fragment |= !items.iter().any(|it| it.kind().contains("import"));
        Some(best)
    }

    fn lower(&self, source: &SourceFile, cx: Context) -> Unit {
        super::lower(source, cx)
    }

    fn check_text(&self, review: &mut Review) {
        validity::indentation(review);
    }

    fn check_names(&self, review: &mut Review) {
        validity::names(review);
    }
}

fn mend(line: &str) -> Cow<'_, str> {
    if line.trim_start().starts_with("exec ") {
        line.replacen("exec ", MENDED_EXEC, 1).into()
    } else {
        line.into()
    }
}

pub(super) fn is_indented(text: &str) -> bool {
    text.lines()
        .find(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        .is_some_and(|line| line.starts_with([' ', '\t']))
}
