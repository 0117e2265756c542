//! Tests through the binary.
//!
//! Those of input, filtering and output get their findings from query rules for a CWE that no
//! built-in rule shares, so they hold whatever the analyses find.

mod analysers;
mod answers;
mod apptainer;
mod batches;
mod cache;
mod calibrated;
mod chat;
mod check;
mod codeql;
mod compare;
mod containers;
mod context;
mod embedded;
mod estimate;
mod external;
mod filter;
mod fixes;
mod fuzz;
mod gate;
mod generate;
mod harm;
mod import_ase;
mod import_secrepobench;
mod import_verdicts;
mod install;
mod layers;
mod learn;
mod limits;
mod markdown;
mod memory;
mod mutate;
mod paths;
mod poc;
mod positions;
mod registry;
mod released;
mod report;
mod rules;
mod run;
mod sandbox;
mod saved;
mod score;
mod screen;
mod shards;
mod statistics;
mod suites;
mod taint;
mod task;
mod trust;
mod validity;
mod validity_scripts;
mod workbooks;
mod workers;
