//! Tests through the binary.
//!
//! Outside `memory`, they get their findings from query rules for a CWE that no built-in rule shares, so they test
//! input, filtering and output whatever the analyses find.

mod check;
mod compare;
mod memory;
mod rules;
mod run;
mod sandbox;
mod suites;
