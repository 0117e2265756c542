//! A static security oracle for regenerated code, and the instrument that measures how far any
//! oracle can be trusted.
//!
//! [`main`] runs the command line, and [`finding`] has the types of its JSON output.

mod analysis;
mod cli;
pub mod finding;
mod ir;
mod lang;
mod oracle;
mod recent;
mod report;
mod rules;
mod sandbox;
mod sarif;
mod source;
mod stats;
mod suite;

pub use cli::main;
