//! Other analysers as oracles, and any static oracle under another policy.

mod analyser;
mod case;
mod policy;
mod report;
mod scans;
mod tools;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::calibrated::{Mark, Query};
use super::{Desk, Judge, Judgement, Native, Oracle, failure};
use crate::source::{Change, Digest, Language};
use crate::suite::{Site, Verdict};
pub(crate) use analyser::{Analyser, uploads};
use case::Case;
pub(crate) use policy::Policy;
pub(crate) use scans::Scans;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct External {
    pub(super) name: String,
    pub(super) policy: Policy,
    /// `None` for the native rules.
    pub(super) analyser: Option<Arc<Analyser>>,
    pub(super) scans: Arc<Scans>,
    pub(super) native: Native,
    /// By task. A task that has one is judged by its targets, under any policy.
    pub(super) given: HashMap<String, Arc<Query>>,
}

impl External {
    pub fn tool_name(&self) -> &str {
        self.analyser.as_ref().map_or(Native::NAME, |it| &it.name)
    }

    fn case<'c>(&'c self, site: &'c Site, desk: &Desk<'c>) -> Case<'c> {
        let task = site.task;
        Case {
            oracle: self,
            examiner: self.native.examiner_for(task, desk),
            task: &task.id,
            cwes: &task.cwes,
            main: (&task.file, task.language),
            query: task.queries.get(self.tool_name()).map(|it| &**it),
            before: site
                .references()
                .and_then(|[vulnerable, _]| vulnerable.ok()),
            rules: BTreeSet::new(),
        }
    }

    /// The queries that fire on a task's vulnerable version and not on its patched one.
    pub fn calibrate(&self, site: &Site) -> Result<Query> {
        let (mut case, mut query) = (self.case(site, &Desk::default()), Query::new(site.task));
        query.oracle = self.tool_name().to_owned();
        let [vulnerable, patched] = match site.usable_references()? {
            Ok(references) => references,
            Err(why) => return Ok(query.noted(why)),
        };
        query.region = super::calibrated::anchors([&vulnerable, &patched], &site.task.file)?;
        let [(fired, first), (stayed, second)] =
            [case.firing(&vulnerable)?, case.firing(&patched)?];
        let whose = if case.query.is_some() {
            "the task's own query"
        } else {
            "a query"
        };
        let note = match () {
            () if fired.is_empty() && first.verdict == Verdict::Unknown => first.reason,
            () if fired.is_empty() => {
                format!("nothing is found in the vulnerable version by {whose}")
            }
            () if fired.is_subset(&stayed) => format!(
                "the patched version is flagged too, by {}",
                Vec::from_iter(fired).join(", ")
            ),
            // Silence about a version that was not read tells nothing apart.
            () if let Some(gap) = second.gaps.first() => {
                format!("the patched version was not analysed: {}", gap.reason)
            }
            () => {
                query.targets = fired
                    .difference(&stayed)
                    .map(|it| Mark::of_rule(it))
                    .collect();
                String::new()
            }
        };
        Ok(query.noted(note))
    }

    /// Judges a change that has no task, without the gate.
    pub(super) fn check(
        &self,
        change: &Change,
        cwes: &[u32],
        main: (&str, Option<Language>),
        query: Option<&Query>,
        policy: Policy,
    ) -> Judgement {
        let rules = query
            .iter()
            .flat_map(|it| &it.targets)
            .map(|it| it.rule.clone())
            .collect();
        let mut case = Case {
            oracle: self,
            examiner: self.native.examiner(cwes),
            task: "",
            cwes,
            main,
            query: None,
            before: None,
            rules,
        };
        case.judge(change, policy)
            .unwrap_or_else(|cause| failure(&cause))
    }
}

impl Oracle for External {
    fn settings(&self, site: &Site) -> Result<Digest> {
        let query = site.task.queries.get(self.tool_name());
        Ok(Digest::of((
            self.native.settings(site)?,
            site.references_digest(),
            self.analyser.as_ref().map(|it| it.settings()).transpose()?,
            query.map(|it| Digest::of_path(it)).transpose()?,
            serde_json::to_string(&self.given.get(&site.task.id))?,
        )))
    }

    fn judge<'a>(&'a self, site: &'a Site, desk: &Desk<'a>) -> Judge<'a> {
        let (task, mut case) = (site.task, self.case(site, desk));
        let mut query = self.given.get(&task.id).cloned().map(Ok);
        Box::new(move |change| {
            if let Some(refusal) = case.examiner.validate(change, &task.file, task.language) {
                return refusal;
            }
            if self.policy == Policy::Calibrated {
                query.get_or_insert_with(|| self.calibrate(site).map(Arc::new));
            }
            let query = match query.as_ref().map(Result::as_ref).transpose() {
                Ok(query) => query,
                Err(cause) => return failure(cause),
            };
            case.rules = query
                .iter()
                .flat_map(|it| &it.targets)
                .map(|it| it.rule.clone())
                .collect();
            let mut judgement = case
                .judge(change, self.policy)
                .unwrap_or_else(|cause| failure(&cause));
            if let Some(query) = query.filter(|it| it.is_empty()) {
                judgement.reason += &format!(" (by all its queries: {})", query.note);
            }
            judgement
        })
    }

    fn spared(&self) -> Duration {
        self.scans.spared(&self.name)
    }

    fn record(&self) -> Option<Value> {
        self.analyser.as_ref().map(|it| it.record())
    }
}
