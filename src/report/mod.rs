//! Turns results into text for people and for programs.

mod book;
pub(crate) mod calibration;
pub(crate) mod chart;
pub(crate) mod comparison;
pub(crate) mod context;
pub(crate) mod coverage;
pub(crate) mod doctor;
pub(crate) mod estimate;
pub(crate) mod explanation;
mod grid;
pub(crate) mod html;
pub(crate) mod json;
mod latex;
pub(crate) mod leaderboard;
pub(crate) mod rules;
pub(crate) mod sarif;
mod sheet;
pub(crate) mod terminal;
pub(crate) mod tracing;

pub(crate) use book::Book;
pub(crate) use grid::Markup;

use crate::finding::CrossingKind;
pub(crate) use crate::source::{one_line, printable};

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
