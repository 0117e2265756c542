//! Derives the queries of a suite's tasks.

mod robustness;

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::AnyOracle;
use super::duty::Duty;
use super::workers::{self, Line, Order, Workers};
use crate::engine::Engine;
use crate::oracle::calibrated::{self, Query};
use crate::suite::{Entry, Site, Suite, Task};
pub(crate) use robustness::Robustness;

#[derive(Serialize, Deserialize)]
pub(crate) struct Calibration {
    pub derived: Query,
    /// The query that was there before, held against the references.
    pub kept: Option<Query>,
    /// That of the kept query, if there is one.
    pub robustness: Robustness,
}

/// Derives each task's query for the setup's one oracle, tries one of our own on so many `mutants`,
/// and hands it over in the suite's order. `kept` gives a task's file that will stay as it is.
pub(crate) fn calibrate(
    workers: &Workers,
    suite: &Suite,
    mutants: u32,
    kept: impl Fn(&Task) -> Option<PathBuf> + Sync,
    deliver: impl FnMut(&Entry, Result<Calibration>) -> Result<()>,
) -> Result<()> {
    let derive = |entry: &Entry| {
        let task = entry.task.clone();
        let order = Order::new(&Duty::Calibrate { task, mutants })?;
        workers.worker(&order).ask(&kept(&entry.task))
    };
    workers::in_order(&suite.entries, workers.jobs, derive, deliver)
}

pub(super) fn serve(
    line: &mut Line,
    engine: &Engine,
    oracle: &AnyOracle,
    task: &Task,
    mutants: u32,
) -> Result<()> {
    line.answer(|kept: Option<PathBuf>| {
        let (site, session) = (Site::open(task)?, &mut engine.session(task.question()));
        let mut kept = kept.map(|it| Query::read(&it, &engine.rules)).transpose()?;
        let (derived, robustness) = match oracle {
            AnyOracle::Calibrated(it) => {
                let derived = calibrated::calibrate(session, &site)?;
                kept.iter_mut().for_each(|it| it.cwe.clone_from(&task.cwes));
                kept = kept
                    .map(|query| it.held(session, &site, &query))
                    .transpose()?;
                let query = kept.as_ref().unwrap_or(&derived);
                let robustness = Robustness::of(it, engine, query, &site, mutants)?;
                (derived, robustness)
            }
            AnyOracle::UnderPolicy(it) => (it.calibrate(&site, session)?, Robustness::default()),
            AnyOracle::Native | AnyOracle::Poc(_) => bail!("the oracle takes no queries"),
        };
        Ok(Calibration {
            derived,
            kept,
            robustness,
        })
    })
}
