//! Oracles: anything that gives verdicts.

pub(crate) mod calibrated;
mod external;
mod judgement;
mod native;
mod opinion;
pub(crate) mod poc;
mod policy;
pub(crate) mod tool;

use std::time::Duration;

use anyhow::Result;

use crate::engine::{Engine, Gate, Session};
use crate::source::{Change, Digest};
use crate::suite::{Rejection, Site, Verdict};
pub(crate) use calibrated::Calibrated;
pub(crate) use external::{Analyser, NO_PATH, protocol};
pub(crate) use judgement::Judgement;
pub(crate) use native::Native;
pub(crate) use opinion::Opinion;
pub(crate) use poc::{Permissions, Poc};
pub(crate) use policy::{Detector, Policy, Scans, UnderPolicy};

/// Judges versions of one task, one after the other, in the task's session. It may keep caches
/// between them, but its answer for one must not depend on the others.
pub(crate) type Judge<'a> = Box<dyn FnMut(&mut Session, &Change) -> Judgement + 'a>;

/// Anything that gives verdicts. It never sees which method made a version.
pub(crate) trait Oracle: Sync {
    /// Of all that its answers depend on, besides this build, the task's code and the version.
    fn settings(&self, site: &Site, engine: &Engine) -> Result<Digest>;

    /// Called in a worker, which drops the judge when the task is done or any judge panics.
    fn judge<'a>(&'a self, site: &'a Site, session: &mut Session) -> Judge<'a>;

    /// A version will soon be judged, perhaps after those of other tasks.
    fn expect(&self, _: &Site, _: &mut Session, _: &Change) -> Result<()> {
        Ok(())
    }

    /// The time that it would have taken beyond its own, had it shared no work with another oracle.
    fn spared(&self) -> Duration {
        Duration::ZERO
    }

    /// The other programs, images and rules that it has used.
    fn record(&self) -> Option<serde_json::Value> {
        None
    }
}

/// The task stops here: the native oracle gets nothing but the session, whose question is all that
/// it knows.
impl Oracle for Native {
    fn settings(&self, _: &Site, engine: &Engine) -> Result<Digest> {
        Ok(engine.settings())
    }

    fn judge<'a>(&'a self, _: &'a Site, _: &mut Session) -> Judge<'a> {
        Self::judge()
    }
}

/// `invalid` if a change would not build, and `error` if it cannot be read.
pub(crate) fn refusal(
    gate: &mut Gate,
    session: &mut Session,
    change: &Change,
) -> Option<Judgement> {
    match gate.refusal(session, change) {
        Ok(reason) => reason.map(|it| Judgement::undecided(Verdict::Invalid, it)),
        Err(cause) => Some(Judgement::failure(&cause)),
    }
}

pub(crate) fn rejected(rejection: &Rejection) -> Judgement {
    match rejection {
        Rejection::Invalid(reason) => Judgement::undecided(Verdict::Invalid, reason),
        Rejection::Failed(cause) => Judgement::failure(cause),
    }
}
