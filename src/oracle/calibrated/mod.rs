//! The oracle that derives a query from each task's fix.

mod anchors;
mod apply;
mod calibrate;
mod evidence;
mod fit;
mod query;
mod robustness;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::native::Examiner;
use super::workers::guarded;
use super::{Desk, Judge, Judgement, Native, Oracle, failure};
use crate::source::{Change, Digest, Language};
use crate::suite::Site;
pub(crate) use apply::{Grounds, OBLIGATION, Outcome};
pub(super) use calibrate::anchors;
pub(crate) use calibrate::fix;
pub(crate) use evidence::{Evidence, Weights};
pub(crate) use fit::fit;
pub(crate) use query::{Mark, Query};
pub(crate) use robustness::Robustness;
use view::View;

pub(crate) struct Calibrated {
    pub(super) native: Native,
    weights: Weights,
    /// By task. The other tasks' queries are derived.
    pub(super) given: HashMap<String, Arc<Query>>,
}

impl Calibrated {
    pub const NAME: &str = "calibrated";

    /// Without weights, it takes the built-in ones.
    pub fn new(native: Native, weights: Option<Weights>) -> Self {
        Self {
            native,
            weights: weights.unwrap_or_else(Weights::built_in),
            given: HashMap::new(),
        }
    }

    pub fn calibrate(&self, site: &Site, mutants: u32) -> Result<(Query, Robustness)> {
        let query = calibrate::calibrate(
            &mut self.native.examiner_for(site.task, &Desk::default()),
            site,
        )?;
        let robustness = self.robustness(&Arc::new(query.clone()), site, mutants)?;
        Ok((query, robustness))
    }

    /// Judges a change that has no task. Only a worker thread has the stack for it.
    pub(super) fn check(
        &self,
        query: &Arc<Query>,
        change: &Change,
        main: &str,
        language: Option<Language>,
    ) -> Judgement {
        self.judge_version(
            &mut self.native.examiner(&query.cwe),
            query,
            change,
            (main, language),
        )
    }

    fn judge_version(
        &self,
        examiner: &mut Examiner,
        query: &Arc<Query>,
        change: &Change,
        (main, language): (&str, Option<Language>),
    ) -> Judgement {
        let mut judge = || {
            if let Some(refusal) = examiner.validate(change, main, language) {
                let grounds = Some(Arc::new(Grounds::new(query, change)?));
                return Ok(Judgement { grounds, ..refusal });
            }
            let view = View::of(examiner, change, main, language)?;
            apply::apply(query, view, change, &self.native.rules, &self.weights)
        };
        judge().unwrap_or_else(|cause| failure(&cause))
    }
}

impl Oracle for Calibrated {
    fn settings(&self, site: &Site) -> Result<Digest> {
        let own = serde_json::to_string(&(&self.weights, self.given.get(&site.task.id)))?;
        Ok(Digest::of((
            self.native.settings(site)?,
            site.references_digest(),
            own,
        )))
    }

    fn judge<'a>(&'a self, site: &'a Site, desk: &Desk<'a>) -> Judge<'a> {
        let task = site.task;
        let mut examiner = self.native.examiner_for(task, desk);
        for reference in site.references().iter().flatten().flatten() {
            examiner.trust(reference);
        }
        let query = match self.given.get(&task.id) {
            Some(query) => Ok(query.clone()),
            None => guarded(|| calibrate::calibrate(&mut examiner, site))
                .flatten()
                .map(Arc::new),
        };
        Box::new(move |change| match &query {
            Ok(query) => {
                self.judge_version(&mut examiner, query, change, (&task.file, task.language))
            }
            Err(cause) => failure(cause),
        })
    }
}
