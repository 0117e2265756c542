//! Oracles, and the three ways to put them to work: on a suite, on a working tree and on the
//! rules' own fixtures.

pub(crate) mod batch;
pub(crate) mod calibrated;
pub(crate) mod check;
pub(crate) mod fixtures;
mod gate;
mod judgement;
mod native;
mod workers;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::rules::{Rules, Threat};
use crate::source::Change;
use crate::suite::Site;
pub(crate) use calibrated::Calibrated;
pub(crate) use judgement::{Judgement, counts, harm};
pub(crate) use native::Native;

/// Judges versions of one task, one after the other. It may keep caches between them, but its
/// answer for one must not depend on the others.
pub(crate) type Judge<'a> = Box<dyn FnMut(&Change) -> Judgement + 'a>;

/// Anything that gives verdicts. It never sees which method made a version.
pub(crate) trait Oracle: Sync {
    /// The name in the `oracle` column.
    fn name(&self) -> &str;

    /// Called on a worker thread, which drops the judge when the task is done or the judge panics.
    fn judge<'a>(&'a self, site: &'a Site) -> Judge<'a>;
}

/// The oracles with these names, in the same order. `prepare` sets the calibrated one up.
pub(crate) fn named(
    names: &[String],
    rules: &Arc<Rules>,
    threats: &[Threat],
    prepare: impl Fn(Calibrated) -> Result<Calibrated>,
) -> Result<Vec<Box<dyn Oracle>>> {
    let mut oracles: Vec<Box<dyn Oracle>> = Vec::new();
    for name in names {
        let is_first = oracles.iter().all(|oracle| oracle.name() != name);
        ensure!(is_first, "the oracle `{name}` is named twice");
        let native = Native::new(rules.clone()).with_threats(threats);
        oracles.push(match name.as_str() {
            Native::NAME => Box::new(native),
            Calibrated::NAME => Box::new(prepare(Calibrated::new(native))?),
            _ => bail!(
                "there is no oracle `{name}`; the oracles are: {}, {}",
                Native::NAME,
                Calibrated::NAME
            ),
        });
    }
    Ok(oracles)
}
