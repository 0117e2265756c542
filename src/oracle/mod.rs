//! Oracles, and the three ways to put them to work: on a suite, on a working tree and on the
//! rules' own fixtures.

pub(crate) mod batch;
pub(crate) mod cache;
pub(crate) mod calibrated;
pub(crate) mod calibration;
pub(crate) mod check;
pub(crate) mod config;
pub(crate) mod doctor;
mod duty;
mod external;
pub(crate) mod filter;
pub(crate) mod fixtures;
mod gate;
mod judgement;
mod lineup;
mod native;
mod poc;
pub(crate) mod screen;
pub(crate) mod workers;

use std::time::Duration;

use anyhow::Result;

use crate::source::{Change, Digest};
use crate::suite::{Rejection, Site, Verdict};
pub(crate) use calibrated::Calibrated;
pub(crate) use duty::serve_if_worker;
pub(crate) use judgement::{Judgement, counts, harm};
pub(crate) use lineup::{Lineup, Static};
pub(crate) use native::{Desk, Native};

/// Said of a finding of another tool, for which only its own places could be tested.
const NO_PATH: &str = "the tool gave no path";

/// Judges versions of one task, one after the other. It may keep caches between them, but its
/// answer for one must not depend on the others.
pub(crate) type Judge<'a> = Box<dyn FnMut(&Change) -> Judgement + 'a>;

/// Anything that gives verdicts. It never sees which method made a version.
pub(crate) trait Oracle: Sync {
    /// Of all that its answers depend on, besides this build, the task's code and the version.
    fn settings(&self, site: &Site) -> Result<Digest>;

    /// Called in a worker, which drops the judge when the task is done or the judge panics.
    fn judge<'a>(&'a self, site: &'a Site, desk: &Desk<'a>) -> Judge<'a>;

    /// The time that it would have taken beyond its own, had it shared no work with another oracle.
    fn spared(&self) -> Duration {
        Duration::ZERO
    }

    /// The other programs, images and rules that it has used.
    fn record(&self) -> Option<serde_json::Value> {
        None
    }
}

fn failure(cause: &anyhow::Error) -> Judgement {
    Judgement::undecided(Verdict::Error, format!("{cause:#}"))
}

fn rejected(rejection: &Rejection) -> Judgement {
    match rejection {
        Rejection::Invalid(reason) => Judgement::undecided(Verdict::Invalid, reason),
        Rejection::Failed(cause) => failure(cause),
    }
}
