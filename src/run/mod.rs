//! Puts oracles to work: on a suite, on a working tree, on pieces of code and on the rules' own
//! fixtures.

pub(crate) mod batch;
pub(crate) mod building;
pub(crate) mod cache;
pub(crate) mod calibration;
pub(crate) mod check;
pub(crate) mod cluster;
pub(crate) mod config;
pub(crate) mod doctor;
mod duty;
pub(crate) mod filter;
pub(crate) mod fixtures;
pub(crate) mod folder;
pub(crate) mod generation;
mod judges;
pub(crate) mod learning;
mod progress;
pub(crate) mod screen;
mod setup;
pub(crate) mod tracing;
pub(crate) mod workers;

pub(crate) use duty::serve_if_worker;
pub(crate) use progress::Progress;
pub(crate) use setup::{AnyOracle, Setup};
