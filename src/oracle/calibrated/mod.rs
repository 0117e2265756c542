//! The oracle that derives a query from each task's fix.

mod anchors;
mod apply;
mod calibrate;
mod evidence;
mod fit;
mod query;
mod view;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::native::Examiner;
use super::workers::{self, guarded};
use super::{Judge, Judgement, Native, Oracle};
use crate::lang::Language;
use crate::source::Change;
use crate::suite::{Entry, Site, Suite, Verdict};
pub(crate) use apply::{Grounds, OBLIGATION, Outcome};
pub(crate) use evidence::{Evidence, Weights};
pub(crate) use fit::fit;
pub(crate) use query::Query;
use view::View;

pub(crate) struct Calibrated {
    native: Native,
    weights: Weights,
    /// By task. The other tasks' queries are derived.
    given: HashMap<String, Arc<Query>>,
}

impl Calibrated {
    pub const NAME: &str = "calibrated";

    pub fn new(native: Native) -> Self {
        Self {
            native,
            weights: Weights::built_in(),
            given: HashMap::new(),
        }
    }

    pub fn with_weights(self, weights: Weights) -> Self {
        Self { weights, ..self }
    }

    /// Takes the queries that a folder has for a suite's tasks, and gives the tasks that have none.
    pub fn load_queries<'s>(&mut self, folder: &Path, suite: &'s Suite) -> Result<Vec<&'s str>> {
        ensure!(folder.is_dir(), "{} is no folder", folder.display());
        let mut missing = Vec::new();
        for Entry { task, .. } in &suite.entries {
            let path = Query::path(folder, &task.id);
            if path.exists() {
                let mut query = Query::read(&path, &self.native.rules)?;
                query.cwe = task.cwes.clone();
                self.given.insert(task.id.clone(), Arc::new(query));
            } else {
                missing.push(&*task.id);
            }
        }
        Ok(missing)
    }

    /// Derives each task's query, and hands it over in the suite's order.
    pub fn calibrate(
        &self,
        suite: &Suite,
        jobs: usize,
        deliver: impl FnMut(&Entry, Result<Query>) -> Result<()>,
    ) -> Result<()> {
        let derive = |entry: &Entry| {
            calibrate::calibrate(
                &mut self.native.examiner_for(&entry.task),
                &Site::open(&entry.task)?,
            )
        };
        workers::in_order(
            &suite.entries,
            jobs,
            |entry| guarded(|| derive(entry)).flatten(),
            deliver,
        )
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

fn failure(cause: &anyhow::Error) -> Judgement {
    Judgement::undecided(Verdict::Error, format!("{cause:#}"))
}

impl Oracle for Calibrated {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn judge<'a>(&'a self, site: &'a Site) -> Judge<'a> {
        let task = site.task;
        let mut examiner = self.native.examiner_for(task);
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
