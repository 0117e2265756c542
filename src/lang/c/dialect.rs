//! Tells C from C++, since a header's ending does not.

use super::token::{Token, lex};
use crate::ir::FileId;
use crate::source::{Language, SourceFile};

/// C++ for a file that is `named` C and is written in C++, and else what it is named.
pub fn dialect(source: &SourceFile, named: Language) -> Language {
    match named {
        Language::C => of_tokens(&source.path, &lex(&source.text, FileId::MAIN), named),
        other => other,
    }
}

pub(super) fn of_tokens(path: &str, tokens: &[Token], named: Language) -> Language {
    let is_cpp = |window: &[Token]| match window[0].text.as_str() {
        "namespace" | "class" => window[1].is_name() && (window[2].is("{") || window[2].is(":")),
        "template" => window[1].is("<"),
        "std" => window[1].is("::"),
        _ => false,
    };
    if named == Language::Cpp || !path.ends_with(".c") && tokens.windows(3).any(is_cpp) {
        Language::Cpp
    } else {
        Language::C
    }
}
