//! C and C++ as a [`Frontend`].

use std::ops::Range;

use tree_sitter::{Parser, Point, Tree};

use super::outline::{outline, with_statements_wrapped, written_tokens};
use crate::lang::Feature::{ClassValues, FreeJumps, Pointers, Preprocessor, TypeFirst};
use crate::lang::parser::{parse_as, with_plain_lines};
use crate::lang::syntax::{Definition, Token, faults, line_start, mentions};
use crate::lang::{Frontend, Head, Opened, Profile, Version, Workspace};
use crate::source::SourceFile;

const C: Profile = Profile {
    features: &[Preprocessor, Pointers, TypeFirst, FreeJumps],
    types: ["", "int"],
    parameter: "{const}{type} {stars}{name}",
    function: "static {type} {name}({parameters}) { return {value}; }",
    always: "1",
    // These are declarations, since C89 allows none after a statement.
    print: r#"int secoracle_mark __attribute__((unused)) = __builtin_printf("{value}\n");"#,
    fail: "int secoracle_mark __attribute__((unused)) = (__builtin_abort(), 0);",
    ..Profile::USUAL
};

const CPP: Profile = Profile {
    features: &[Preprocessor, Pointers, TypeFirst, ClassValues],
    types: ["", "bool"],
    ..C
};

pub enum CFrontend {
    C,
    Cpp,
}

impl Frontend for CFrontend {
    fn grammar(&self) -> tree_sitter::Language {
        match self {
            Self::C => tree_sitter_c::LANGUAGE.into(),
            Self::Cpp => tree_sitter_cpp::LANGUAGE.into(),
        }
    }

    fn profile(&self) -> &'static Profile {
        match self {
            Self::C => &C,
            Self::Cpp => &CPP,
        }
    }

    fn is_private(&self, head: &Head) -> bool {
        mentions(head.words, "static") && !head.is_in_class
    }

    fn open(&'static self, workspace: &mut Workspace, version: Version) -> Opened {
        let starts = Vec::from_iter(version.focus.iter().map(|part| part.start));
        let (main, headers) = (version.main, version.rules.headers());
        let project =
            (workspace.compiled).open(version.snapshot, main, version.language, headers, &starts);
        Opened::Compiled(Box::new(project))
    }

    fn definitions(&self) -> Option<fn(&SourceFile) -> Vec<u64>> {
        Some(super::files::defined_names)
    }

    fn as_file(&self, code: &str) -> String {
        with_statements_wrapped(code)
    }

    /// The macros of a whole file mislead the grammar.
    fn tree(&self, source: &SourceFile, within: Option<&Range<usize>>) -> Option<Tree> {
        let (text, mut parser) = (&source.text, Parser::new());
        if let Some(&Range { start, end }) = within {
            let point =
                |at: usize| Point::new(text[..at].matches('\n').count(), at - line_start(text, at));
            let range = tree_sitter::Range {
                start_byte: start,
                end_byte: end,
                start_point: point(start),
                end_point: point(end),
            };
            parser.set_included_ranges(&[range]).ok()?;
        }
        let mut parse = |it: &Self| parse_as(&mut parser, &with_plain_lines(text), it.grammar());
        let own = parse(self);
        // A header may hold either.
        let is_unsure =
            matches!(self, Self::C) && own.as_ref().is_none_or(|it| it.root_node().has_error());
        let other = is_unsure.then(|| parse(&Self::Cpp)).flatten();
        own.into_iter()
            .chain(other)
            .min_by_key(|it| faults(it.root_node()))
    }

    fn outline(&self, source: &SourceFile) -> Vec<Definition> {
        outline(&source.text)
    }

    fn tokens<'s>(&self, source: &'s SourceFile) -> Vec<Token<'s>> {
        written_tokens(&source.text)
    }
}
