//! Follows the lines of a fix back through a repository's history.

mod follow;
mod seeds;
mod text;

use serde::Serialize;

use crate::source::{Edition, Language};
pub(crate) use follow::Past;
pub(crate) use seeds::seeds;
use text::Frame;

/// A line to follow.
pub(crate) struct Seed {
    pub edition: Edition,
    pub line: u32,
    language: Language,
    /// Else the fix only regroups it, or adds code near it.
    pub is_replaced: bool,
    /// The statements that the fix puts there.
    mended: Vec<Vec<String>>,
    /// How the fix groups the line, if it changes that.
    regrouped: Option<Frame>,
}

impl Seed {
    /// One of which no mended form is known.
    pub fn new(edition: Edition, line: u32, language: Language) -> Self {
        Self {
            edition,
            line,
            language,
            is_replaced: false,
            mended: Vec::new(),
            regrouped: None,
        }
    }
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
    Regroups,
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
