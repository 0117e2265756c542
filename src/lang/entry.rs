//! What each language's text is handed to.

use crate::source::Language;

impl Language {
    /// Code that stands alone, in a form that its front end reads. Every line keeps its number.
    pub fn as_file(self, code: &str) -> String {
        if self.mixes_with(Self::C) {
            super::c::with_statements_wrapped(code)
        } else {
            code.to_owned()
        }
    }

    /// The tree-sitter grammar, if one is built in.
    pub fn grammar(self) -> Option<tree_sitter::Language> {
        match self {
            Self::C => Some(tree_sitter_c::LANGUAGE.into()),
            Self::Cpp => Some(tree_sitter_cpp::LANGUAGE.into()),
            Self::Php => Some(tree_sitter_php::LANGUAGE_PHP.into()),
            Self::Python => Some(tree_sitter_python::LANGUAGE.into()),
            Self::Go => Some(tree_sitter_go::LANGUAGE.into()),
            Self::JavaScript => Some(tree_sitter_javascript::LANGUAGE.into()),
            Self::TypeScript => Some(tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()),
            Self::Java => Some(tree_sitter_java::LANGUAGE.into()),
        }
    }
}
