//! The languages, and one front end for each.

pub(crate) mod c;
pub(crate) mod defect;
mod entry;
mod go;
mod java;
mod javascript;
pub(crate) mod parser;
mod php;
mod python;
pub(crate) mod script;
pub(crate) mod syntax;
