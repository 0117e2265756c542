//! The languages, and one front end for each.

pub(crate) mod c;
pub(crate) mod defect;
mod go;
mod java;
mod javascript;
mod language;
pub(crate) mod parser;
mod php;
mod python;
pub(crate) mod script;
pub(crate) mod syntax;

pub(crate) use language::Language;
