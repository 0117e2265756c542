//! Derives the queries of a suite's tasks.

mod robustness;

use anyhow::{Result, bail};

use super::AnyOracle;
use super::duty::Duty;
use super::workers::{self, Line, Order, Workers};
use crate::engine::Engine;
use crate::oracle::calibrated::{self, Query};
use crate::suite::{Entry, Site, Suite, Task};
pub(crate) use robustness::Robustness;

/// Derives each task's query for the setup's one oracle, tries one of our own on so many `mutants`,
/// and hands it over in the suite's order.
pub(crate) fn calibrate(
    workers: &Workers,
    suite: &Suite,
    mutants: u32,
    deliver: impl FnMut(&Entry, Result<(Query, Robustness)>) -> Result<()>,
) -> Result<()> {
    let derive = |entry: &Entry| {
        let task = entry.task.clone();
        let order = Order::new(&Duty::Calibrate { task, mutants })?;
        workers.worker(&order).ask(&())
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
    line.answer(|()| {
        let (site, session) = (Site::open(task)?, &mut engine.session(task.question()));
        match oracle {
            AnyOracle::Calibrated(it) => {
                let query = calibrated::calibrate(session, &site)?;
                let robustness = Robustness::of(it, engine, &query, &site, mutants)?;
                Ok((query, robustness))
            }
            AnyOracle::UnderPolicy(it) => {
                Ok((it.calibrate(&site, session)?, Robustness::default()))
            }
            AnyOracle::Native | AnyOracle::Poc(_) => bail!("the oracle takes no queries"),
        }
    })
}
