//! The oracle that derives a query from each task's fix.

mod anchors;
mod apply;
mod calibrate;
mod evidence;
mod fit;
mod harm;
mod hold;
mod query;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::{Judge, Judgement, Oracle, refusal};
use crate::engine::threads::guarded;
use crate::engine::{Engine, Gate, Session};
use crate::source::{Change, Digest};
use crate::suite::{Site, Verdict};
pub(crate) use apply::{CheckResult, Grounds, OBLIGATION};
pub(super) use calibrate::anchors;
pub(crate) use calibrate::{calibrate, fix};
pub(crate) use evidence::{Evidence, Weights};
pub(crate) use fit::fit;
pub(crate) use harm::Grade;
pub(crate) use query::{Mark, Query};
use view::View;

pub(crate) struct Calibrated {
    pub weights: Weights,
    /// By task. The other tasks' queries are derived.
    pub given: HashMap<String, Arc<Query>>,
}

impl Calibrated {
    pub const NAME: &str = "calibrated";

    /// A stored query, with what the task's references show to be amiss with it.
    pub fn held(&self, session: &mut Session, site: &Site, query: &Query) -> Result<Query> {
        match site.usable_references()? {
            Ok(references) => hold::hold(session, query, &references, &self.weights),
            Err(_) => Ok(query.clone()),
        }
    }

    /// A judge that applies a query. The `references` are taken to build.
    pub fn applying(&self, query: Arc<Query>, references: Vec<Change>) -> Judge<'_> {
        let mut gate = Gate::trusting(references);
        Box::new(move |session, change| {
            let mut judge = || {
                let unusable = || {
                    let reason = query
                        .faults()
                        .into_iter()
                        .next()
                        .filter(|_| query.refusal.is_some())?;
                    Some(Judgement::undecided(Verdict::Unknown, reason))
                };
                if let Some(refusal) = refusal(&mut gate, session, change).or_else(unusable) {
                    let grounds = Some(Arc::new(Grounds::new(&query, change)?));
                    return Ok(Judgement { grounds, ..refusal });
                }
                let view = View::of(session, change, &query.sinks)?;
                apply::apply(&query, view, change, session.rules, &self.weights)
            };
            judge().unwrap_or_else(|cause| Judgement::failure(&cause))
        })
    }
}

impl Oracle for Calibrated {
    fn settings(&self, site: &Site, engine: &Engine) -> Result<Digest> {
        let (given, frames) = (self.given.get(&site.task.id), harm::frames(site.task)?);
        let own = serde_json::to_string(&(&self.weights, given, frames))?;
        Ok(Digest::of((
            engine.settings(),
            site.references_digest(),
            own,
        )))
    }

    fn judge<'a>(&'a self, site: &'a Site, session: &mut Session) -> Judge<'a> {
        let prepare = || match self.given.get(&site.task.id) {
            Some(query) => self.held(session, site, query),
            None => calibrate(session, site),
        };
        let query = guarded(prepare).flatten().map(Arc::new);
        let references = site.references().into_iter().flatten().flatten();
        match query {
            Ok(query) => self.applying(query, references.collect()),
            Err(cause) => Box::new(move |_, _| Judgement::failure(&cause)),
        }
    }
}
