//! Oracles: anything that gives verdicts.

mod native;
