//! The languages, and one front end for each.

pub(crate) mod c;
pub(crate) mod defect;
mod frontend;
mod go;
pub(crate) mod index;
mod java;
mod javascript;
pub(crate) mod parser;
mod php;
mod profile;
mod python;
pub(crate) mod script;
pub(crate) mod syntax;
mod workspace;

use crate::source::Language;
pub(crate) use frontend::{Frontend, Head};
pub(crate) use profile::{Feature, Profile};
pub(crate) use workspace::{Opened, Version, Workspace};

/// The one place that chooses by language.
pub(crate) fn frontend(language: Language) -> &'static dyn Frontend {
    match language {
        Language::C => &c::CFrontend::C,
        Language::Cpp => &c::CFrontend::Cpp,
        Language::Php => &php::PhpFrontend,
        Language::Python => &python::PythonFrontend,
        Language::Go => &go::GoFrontend,
        Language::JavaScript => &javascript::JavaScriptFrontend::Plain,
        Language::TypeScript => &javascript::JavaScriptFrontend::Typed,
        Language::Java => &java::JavaFrontend,
    }
}

pub(crate) fn grammar(language: Language) -> tree_sitter::Language {
    frontend(language).grammar()
}

pub(crate) fn has(language: Language, feature: Feature) -> bool {
    frontend(language).profile().has(feature)
}
