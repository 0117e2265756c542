//! The ways from a detector's findings to a verdict.

mod case;
mod detector;
mod scans;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::calibrated::{Mark, Query};
use super::{Judge, Judgement, Oracle, refusal};
use crate::engine::{Engine, Gate, Session};
use crate::source::{Change, Digest};
use crate::suite::{Site, Task, Verdict};
use case::Case;
pub(crate) use detector::{Alert, Detector, Report, Request};
pub(crate) use scans::Scans;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Policy {
    /// A finding crosses the region.
    #[default]
    Region,
    /// A finding has a step anywhere in a file of the region.
    File,
    /// The baseline lacks a finding.
    New,
    /// There are not fewer findings than before.
    Fewer,
    /// Like `region`, with the queries that tell the task's references apart.
    Calibrated,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The oracle that a detector is under a policy.
pub(crate) struct UnderPolicy {
    pub name: String,
    pub policy: Policy,
    pub detector: Arc<dyn Detector>,
    pub scans: Arc<Scans>,
    /// By task. A task that has one is judged by its targets, under any policy.
    pub given: HashMap<String, Arc<Query>>,
}

impl UnderPolicy {
    fn own_query<'t>(&self, task: &'t Task) -> Option<&'t std::path::Path> {
        task.queries.get(self.detector.name()).map(|it| &**it)
    }

    /// The queries that fire on a task's vulnerable version and not on its patched one.
    pub fn calibrate(&self, site: &Site, session: &mut Session) -> Result<Query> {
        let (mut case, mut query) = (Case::new(self, session, None), Query::new(site.task));
        case.own_query = self.own_query(site.task);
        query.oracle = self.detector.name().to_owned();
        let [vulnerable, patched] = match site.usable_references()? {
            Ok(references) => references,
            Err(why) => return Ok(query.noted(why)),
        };
        query.region = super::calibrated::anchors([&vulnerable, &patched], &site.task.file)?;
        let [(fired, first), (stayed, second)] =
            [case.firing(&vulnerable)?, case.firing(&patched)?];
        let whose = if case.own_query.is_some() {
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

    /// Such a change will soon be [checked](Self::check).
    pub fn expect_check(&self, session: &mut Session, change: &Change) -> Result<()> {
        Case::new(self, session, None).expect(change, self.policy)
    }

    /// Judges a change that has no task, without the gate.
    pub fn check(
        &self,
        session: &mut Session,
        change: &Change,
        query: Option<&Query>,
    ) -> Judgement {
        let judged = Case::new(self, session, query).judge(change, self.policy);
        judged.unwrap_or_else(|cause| Judgement::failure(&cause))
    }
}

impl Oracle for UnderPolicy {
    fn settings(&self, site: &Site, engine: &Engine) -> Result<Digest> {
        Ok(Digest::of((
            engine.settings(),
            site.references_digest(),
            self.detector.settings()?,
            self.own_query(site.task).map(Digest::of_path).transpose()?,
            serde_json::to_string(&self.given.get(&site.task.id))?,
        )))
    }

    fn judge<'a>(&'a self, site: &'a Site, _: &mut Session) -> Judge<'a> {
        let before = site.references().and_then(|[it, _]| it.ok());
        let mut query = self.given.get(&site.task.id).cloned().map(Ok);
        let references = self
            .detector
            .wants_fix()
            .then(|| site.usable_references().ok()?.ok());
        let fix = references
            .flatten()
            .and_then(|it| super::calibrated::fix(&it).ok());
        let mut gate = Gate::default();
        Box::new(move |session, change| {
            if let Some(refusal) = refusal(&mut gate, session, change) {
                return refusal;
            }
            if self.policy == Policy::Calibrated {
                query.get_or_insert_with(|| self.calibrate(site, session).map(Arc::new));
            }
            let query = match query.as_ref().map(Result::as_deref).transpose() {
                Ok(query) => query,
                Err(cause) => return Judgement::failure(cause),
            };
            let mut case = Case::new(self, session, query);
            (case.own_query, case.before) = (self.own_query(site.task), before.as_ref());
            case.fix = fix.as_deref();
            let judged = case.judge(change, self.policy);
            let mut judgement = judged.unwrap_or_else(|cause| Judgement::failure(&cause));
            if let Some(query) = query.filter(|it| it.is_empty()) {
                judgement.reason += &format!(" (by all its queries: {})", query.note);
            }
            judgement
        })
    }

    fn expect(&self, site: &Site, session: &mut Session, change: &Change) -> Result<()> {
        let mut case = Case::new(self, session, None);
        case.own_query = self.own_query(site.task);
        let wanted = match self.policy {
            Policy::Calibrated if !self.given.contains_key(&site.task.id) => 2,
            Policy::Fewer => 1,
            _ => 0,
        };
        let references = (wanted > 0).then(|| site.references()).flatten();
        for reference in references.iter().flatten().take(wanted).flatten() {
            case.expect(reference, Policy::File)?;
        }
        case.expect(change, self.policy)
    }

    fn spared(&self) -> Duration {
        self.scans.spared(&self.name)
    }

    fn record(&self) -> Option<Value> {
        self.detector.record()
    }
}
