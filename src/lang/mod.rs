//! The languages, and one front end for each.

mod language;

pub(crate) use language::Language;
