//! Files in languages that no front end reads.

use serde::{Deserialize, Serialize};

use super::Language;

/// Endings of programs besides those of [`Language::is_code`], which also shapes tasks and their regions.
const OTHER_PROGRAMS: &[&str] = &[
    "awk", "bat", "cgi", "clj", "cmd", "csh", "fcgi", "fish", "jl", "ksh", "ps1", "psm1", "r",
    "sol", "tcl", "tcsh", "vb", "vbs", "zsh",
];

/// Endings and names of files that are no programs in the usual sense, yet say what is run.
const OTHER_FORMATS: &[&str] = &[
    "bazel",
    "bzl",
    "cmake",
    "containerfile",
    "dockerfile",
    "ejs",
    "erb",
    "gradle",
    "hbs",
    "hcl",
    "j2",
    "jenkinsfile",
    "jinja",
    "jinja2",
    "kts",
    "makefile",
    "mk",
    "nix",
    "pug",
    "sql",
    "tf",
    "twig",
    "xhtml",
    "yaml",
    "yml",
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
        if Language::is_code(path) || name.contains('.') && OTHER_PROGRAMS.contains(&ending) {
            Language::from_path(path).is_none().then_some(Self::Program)
        } else {
            OTHER_FORMATS.contains(&ending).then_some(Self::Aside)
        }
    }
}
