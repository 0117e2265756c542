//! The oracle that runs our own rules.

mod engine;
