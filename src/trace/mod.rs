//! Follows the lines of a fix back through a repository's history.

mod follow;
mod seeds;
mod text;

use serde::Serialize;

use crate::source::{Edition, Language};
pub(crate) use follow::Past;
pub(crate) use seeds::seeds;

/// A line to follow.
pub(crate) struct Seed {
    pub edition: Edition,
    pub line: u32,
    language: Language,
    /// Else the fix only adds code near it.
    pub is_replaced: bool,
    /// The tokens of the lines that the fix puts there.
    mended: Vec<Vec<String>>,
}

/// What a commit does to a line, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Act {
    /// Its parent has the line as the fix has it.
    Undoes,
    /// The harm appears with it, whichever lines it changes.
    Exposes,
    Adds,
    Imports,
    Edits,
    Moves,
    Reformats,
}

/// A commit that has changed a line.
#[derive(Clone)]
pub(crate) struct Stop {
    pub edition: Edition,
    pub line: u32,
    pub act: Act,
    /// The file that held the code before.
    pub previous: Option<Edition>,
}
