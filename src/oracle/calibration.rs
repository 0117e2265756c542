//! Derives the queries of a suite's tasks.

use anyhow::{Result, bail};

use super::Static;
use super::calibrated::{Query, Robustness};
use super::duty::Duty;
use super::workers::{self, Line, Order, Workers};
use crate::suite::{Entry, Site, Suite, Task};

/// Derives each task's query for the lineup's one oracle, tries one of our own on so many `mutants`,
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

pub(super) fn serve(line: &mut Line, oracle: &Static, task: &Task, mutants: u32) -> Result<()> {
    line.answer(|()| match oracle {
        Static::Calibrated(it) => it.calibrate(&Site::open(task)?, mutants),
        Static::External(it) => Ok((it.calibrate(&Site::open(task)?)?, Robustness::default())),
        Static::Native(_) => bail!("`native` takes no queries"),
    })
}
