//! JavaScript and TypeScript as a [`Frontend`]. It picks the grammar, and makes components and
//! fragments parse.

use std::ops::Range;

use tree_sitter::Tree;
use tree_sitter_typescript::{LANGUAGE_TSX, LANGUAGE_TYPESCRIPT};

use super::validity;
use crate::lang::Feature::{DefaultExports, FileModules, RoundScope};
use crate::lang::parser::parse;
use crate::lang::script::{Context, Review, ScriptFrontend, Syntax, Unit};
use crate::lang::{Frontend, Head, Opened, Profile, Version, Workspace};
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

const PLAIN: Profile = Profile {
    features: &[RoundScope, FileModules, DefaultExports],
    reflection: &["eval", "with"],
    variable: "const {name} = {value};",
    ..Profile::USUAL
};

pub enum JavaScriptFrontend {
    Plain,
    Typed,
}

impl Frontend for JavaScriptFrontend {
    fn grammar(&self) -> tree_sitter::Language {
        match self {
            Self::Plain => tree_sitter_javascript::LANGUAGE.into(),
            Self::Typed => LANGUAGE_TYPESCRIPT.into(),
        }
    }

    fn profile(&self) -> &'static Profile {
        match self {
            Self::Plain => &PLAIN,
            Self::Typed => &Profile {
                parameter: "{name}: any",
                ..PLAIN
            },
        }
    }

    fn is_private(&self, head: &Head) -> bool {
        head.words.trim_start_matches("async").trim() == "function"
            && !head.before.trim_end().ends_with("export")
    }

    fn open(&'static self, workspace: &mut Workspace, version: Version) -> Opened {
        workspace.scripts.open(self, version)
    }

    fn tree(&self, source: &SourceFile, _: Option<&Range<usize>>) -> Option<Tree> {
        let in_place = self
            .syntax(source)
            .filter(|it| it.text.len() == source.text.len());
        in_place
            .map(|it| it.tree)
            .or_else(|| self.parse(&source.text))
    }
}

impl ScriptFrontend for JavaScriptFrontend {
    fn syntax(&self, source: &SourceFile) -> Option<Syntax> {
        let is_component = is_component(source);
        let scripts = is_component.then(|| scripts(&source.text));
        let text = scripts.as_ref().unwrap_or(&source.text);
        let is_module = |line: &str| {
            line.starts_with("import ")
                || !line.starts_with([' ', '\t']) && line.contains("require(")
        };
        let is_fragment = !is_component && !text.lines().any(is_module);
        let declared = ["ts", "tsx"].into_iter().find(|lang| {
            let attributes = [format!("lang=\"{lang}\""), format!("lang='{lang}'")];
            is_component && attributes.iter().any(|it| source.text.contains(it))
        });
        // The second grammar is for Flow's annotations.
        let (grammar, other) = match declared.unwrap_or(&ending(source)) {
            "ts" | "mts" | "cts" => (LANGUAGE_TYPESCRIPT, None),
            "tsx" => (LANGUAGE_TSX, None),
            _ => (tree_sitter_javascript::LANGUAGE, Some(LANGUAGE_TSX)),
        };
        let read =
            |grammar, wrapper| Syntax::new(wrapper, text, is_fragment, |it| parse(it, grammar));
        let mut best = read(grammar, ("", ""))?;
        let wrappers = WRAPPERS
            .into_iter()
            .filter(|_| !is_component && text.len() <= MAX_FRAGMENT)
            .map(|wrapper| (grammar, wrapper));
        for (grammar, wrapper) in wrappers.chain(other.map(|other| (other, ("", "")))) {
            if best.damage() > 0 {
                best = std::cmp::min_by_key(best, read(grammar, wrapper)?, Syntax::damage);
            }
        }
        Some(best)
    }

    fn lower<'s>(&self, source: &'s SourceFile, cx: Context<'s>) -> Unit {
        super::lower(source, cx)
    }

    fn check_text(&self, review: &mut Review) {
        validity::cut_off(review);
    }

    fn check_names(&self, review: &mut Review) {
        validity::keywords(review);
    }

    fn is_markup(&self, source: &SourceFile) -> bool {
        ending(source) == "vue"
            && source.text.trim_start().starts_with('<')
            && !is_component(source)
    }
}

fn ending(source: &SourceFile) -> String {
    let ending = source.path.rsplit('.').next().unwrap_or_default();
    ending.to_ascii_lowercase()
}

pub(super) fn is_component(source: &SourceFile) -> bool {
    ending(source) == "vue" && source.text.contains("<script")
}

pub(super) fn is_indented(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.all(|line| line.starts_with([' ', '\t']))
}

/// A Vue component with blanks for all but its scripts, so that offsets and lines stay. The reader of pages
/// does not serve: in HTML a `<textarea />` takes all that follows for its text.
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
