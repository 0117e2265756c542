//! Tests through the binary.
//!
//! Those of input, filtering and output get their findings from query rules for a CWE that no
//! built-in rule shares, so they hold whatever the analyses find.

mod analysers;
mod calibrated;
mod check;
mod compare;
mod containers;
mod external;
mod filter;
mod fixes;
mod memory;
mod poc;
mod rules;
mod run;
mod sandbox;
mod suites;
mod taint;
mod validity;
mod validity_scripts;
