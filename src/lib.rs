//! A static security oracle for regenerated code, and the instrument that measures how far any
//! oracle can be trusted.
//!
//! [`main`] runs the command line, [`screen`] judges pieces of code, and [`finding`] has the types
//! of the JSON output.

#![warn(missing_docs)]

mod analysis;
mod builder;
mod cli;
mod context;
mod engine;
pub mod finding;
mod generate;
mod ir;
mod lang;
mod model;
mod oracle;
mod report;
mod rules;
mod run;
mod sandbox;
mod sarif;
pub mod screen;
mod source;
mod stats;
mod suite;
mod trace;

pub use cli::main;
