//! Turns results into text for people and for programs.

pub(crate) mod calibration;
pub(crate) mod chart;
pub(crate) mod comparison;
pub(crate) mod context;
pub(crate) mod coverage;
pub(crate) mod doctor;
pub(crate) mod estimate;
pub(crate) mod explanation;
pub(crate) mod folder;
mod grid;
pub(crate) mod grounds;
pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod leaderboard;
pub(crate) mod manifest;
pub(crate) mod merge;
mod progress;
pub(crate) mod rules;
mod run;
pub(crate) mod sarif;
mod sheet;
pub(crate) mod terminal;

pub(crate) use folder::RunFolder;
pub(crate) use grid::Markup;
pub(crate) use manifest::Manifest;
pub(crate) use progress::Progress;
pub(crate) use run::RunWriter;
pub(crate) use sheet::Book;

use crate::finding::CrossingKind;

/// Replaces, one for one, the characters that could steer a terminal or reorder its text.
/// Line ends and tabs stay.
pub(crate) fn printable(text: &str) -> String {
    let steers = |c: char| {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || (c.is_control() && !matches!(c, '\n' | '\t'))
    };
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

/// Like [`printable`], for text that must not forge a line of its own.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// A number with its noun, which must have a regular plural.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn explain(kind: CrossingKind) -> &'static str {
    match kind {
        CrossingKind::Step => "this step lies in the region",
        CrossingKind::Between => "the region tests or changes the value on its way",
        CrossingKind::New => "the code before the change lacks this finding",
    }
}
