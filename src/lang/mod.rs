//! The languages, and one front end for each.

pub(crate) mod c;
mod language;

pub(crate) use language::Language;
