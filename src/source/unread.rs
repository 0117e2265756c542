//! Files in languages that no front end reads.

use serde::{Deserialize, Serialize};

use super::Language;

/// Endings and names of files that are no programs in the usual sense, yet say what is run.
const OTHER_FORMATS: &[&str] = &[
    "bat",
    "bazel",
    "bzl",
    "clj",
    "cmake",
    "cmd",
    "containerfile",
    "dockerfile",
    "ejs",
    "erb",
    "fish",
    "gradle",
    "hbs",
    "hcl",
    "j2",
    "jenkinsfile",
    "jinja",
    "jinja2",
    "jl",
    "kts",
    "makefile",
    "mk",
    "nix",
    "ps1",
    "pug",
    "r",
    "sol",
    "sql",
    "tcl",
    "tf",
    "twig",
    "vb",
    "vbs",
    "xhtml",
    "yaml",
    "yml",
    "zsh",
];

/// How much a file in another language weighs.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum Unread {
    /// A recipe, a query or a template.
    Aside,
    /// A program, such as one in Rust or for a shell.
    Program,
}

impl Unread {
    pub fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        let ending = name.rsplit('.').next().unwrap_or_default();
        if Language::is_code(path) {
            Language::from_path(path).is_none().then_some(Self::Program)
        } else {
            OTHER_FORMATS.contains(&ending).then_some(Self::Aside)
        }
    }
}
