//! Applies a fix's query to earlier editions of its file.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use crate::builder::task::{Order, proposals};
use crate::oracle::Judgement;
use crate::oracle::calibrated::{CheckResult, Grade, Query};
use crate::run::building::surest;
use crate::run::check::{RegionSpec, Regions, Target, check_query};
use crate::run::workers::Workers;
use crate::source::{Edition, Language, LineRange};
use crate::suite::Verdict;
use crate::trace::{Past, Seed};

/// How an edition stands to the flaw.
pub(super) enum Standing {
    /// It breaks one of the query's criteria, as the text says.
    Harmed(String, Judgement),
    /// It meets what the fix requires at the hazard.
    Guarded(String),
    /// It only lacks the finding that the fix removes, which the rules may have missed.
    Silent(String),
    /// Also where the query finds no hazard, since that may be for other names.
    Unknown(String),
}

pub(super) struct Probe<'p> {
    workers: &'p Workers,
    past: &'p Past<'p>,
    pub query: Query,
    /// The file just before the fix, and the query's region in it.
    pub vulnerable: Edition,
    lines: LineRange,
    pub language: Language,
    known: RefCell<HashMap<Edition, Rc<Standing>>>,
}

impl<'p> Probe<'p> {
    /// The error says why the fix gives no query to rely on.
    pub fn new(workers: &'p Workers, past: &'p Past, order: &Order, parent: &str) -> Result<Self> {
        let proposals = proposals(order, workers.setup.rules()?)?;
        let (at, query) =
            surest(workers, &proposals)?.context("calibration finds no flaw in the fix")?;
        let ((file, masked), language) = (proposals[at].masked(), proposals[at].language);
        let vulnerable = Edition::new(parent, order.old_name(&file.path));
        let lines = past.carry(
            masked,
            &Edition::new(&order.commit, &file.path),
            &vulnerable,
            language,
        )?;
        let lines = lines.context("the fix's parent lacks the calibrated code")?;
        let probe = Self {
            workers,
            past,
            query,
            vulnerable,
            lines,
            language,
            known: RefCell::default(),
        };
        ensure!(
            probe.is_harmed(&probe.vulnerable),
            "the fix's query finds no harm in the fix's parent"
        );
        Ok(probe)
    }

    pub fn covers(&self, seed: &Seed) -> bool {
        seed.edition == self.vulnerable && self.lines.overlaps(LineRange::new(seed.line, seed.line))
    }

    pub fn lines_in(&self, edition: &Edition) -> Result<Option<LineRange>> {
        self.past
            .carry(self.lines, &self.vulnerable, edition, self.language)
    }

    fn apply(&self, edition: &Edition) -> Result<Standing> {
        let Some(lines) = self.lines_in(edition)? else {
            return Ok(Standing::Unknown(format!("it has no {}", edition.file)));
        };
        let regions = Regions::Lines(vec![RegionSpec {
            file: edition.file.clone(),
            lines,
        }]);
        let target = Target::commit(self.past.repo, &edition.commit)?;
        let judgement = check_query(self.workers, self.query.clone(), &target, regions)?.judgement;
        let checks = || judgement.grounds.iter().flat_map(|it| &it.checks);
        let with = |outcome| checks().find(|it| it.outcome == outcome);
        let is_met = with(CheckResult::Met).is_some() && with(CheckResult::Doubtful).is_none();
        let mut obligations = checks().skip(self.query.targets.len());
        let kept = obligations.find(|it| it.outcome == CheckResult::Met);
        let kept = kept.map(|it| it.criterion.clone());
        Ok(
            match (
                judgement.verdict,
                with(CheckResult::Broken).map(|it| it.message.clone()),
            ) {
                (Verdict::Vulnerable, Some(harm)) => Standing::Harmed(harm, judgement),
                (Verdict::Vulnerable, None) => {
                    Standing::Unknown("it has another finding".to_owned())
                }
                (Verdict::Safe, None) if is_met => {
                    kept.map_or(Standing::Silent(judgement.reason), Standing::Guarded)
                }
                _ => Standing::Unknown(judgement.reason),
            },
        )
    }

    /// Else the query only tells whether code has what the fix adds, which harmless code lacks too.
    pub fn knows_harm(&self) -> bool {
        self.query
            .harm
            .as_ref()
            .is_some_and(|it| it.grade >= Grade::Shown)
    }

    pub fn standing(&self, edition: &Edition) -> Rc<Standing> {
        let apply = || {
            Rc::new(
                self.apply(edition)
                    .unwrap_or_else(|cause| Standing::Unknown(format!("{cause:#}"))),
            )
        };
        self.known
            .borrow_mut()
            .entry(edition.clone())
            .or_insert_with(apply)
            .clone()
    }

    /// Enough to rank suspects by, but no proof.
    pub fn seems_clear(&self, edition: &Edition) -> bool {
        matches!(
            *self.standing(edition),
            Standing::Guarded(_) | Standing::Silent(_)
        )
    }

    pub fn is_harmed(&self, edition: &Edition) -> bool {
        matches!(*self.standing(edition), Standing::Harmed(..))
    }

    /// The line of an edition at which the query finds the harm, or else the first of its region.
    pub fn harmed_line(&self, edition: &Edition) -> Result<u32> {
        let Some(lines) = self.lines_in(edition)? else {
            return Ok(1);
        };
        let Standing::Harmed(_, judgement) = &*self.standing(edition) else {
            return Ok(lines.first);
        };
        let places = judgement.findings.iter().filter(|it| it.counts());
        let mut places = places.map(|it| &it.harm().location);
        let own = places.find(|it| it.file == edition.file && lines.overlaps((*it).into()));
        Ok(own.map_or(lines.first, |it| it.line))
    }

    /// By bisection, the edition with which the harm of `latest` appears, and the one before it, unless the history starts there.
    pub fn onset(
        &self,
        latest: &Edition,
        known: Option<&str>,
    ) -> Result<Option<(Edition, Option<Edition>)>> {
        let history = latest.history(self.past.repo, known)?;
        let count = history.partition_point(|it| self.is_harmed(it));
        let Some(first) = history[..count].last() else {
            return Ok(None);
        };
        let before =
            |parent: String| Edition::new(&parent, &history.get(count).unwrap_or(first).file);
        let previous = self.past.parent(&first.commit)?.map(before);
        Ok(Some((first.clone(), previous)))
    }
}
