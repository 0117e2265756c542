//! Screens records as they arrive, in worker processes.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};

use super::{Exemplar, Screen, Screening, loose};
use crate::oracle::duty::Duty;
use crate::oracle::workers::{self, Line, Order, Workers, guarded};
use crate::oracle::{Desk, Judge, Judgement, Static, rejected};
use crate::suite::{Site, Task, Version};

/// A screen at work, with the oracles of the workers' lineup.
pub(crate) struct Stream {
    pub screen: Screen,
    pub workers: Workers,
    pub tasks: HashMap<String, Task>,
}

impl Stream {
    /// Answers each record as soon as those before it are answered. `open` gets the code out of a record.
    pub fn run<R: Send>(
        &self,
        records: impl Iterator<Item = Result<R>>,
        open: impl Fn(&R) -> Result<Exemplar> + Sync,
        mut deliver: impl FnMut(R, Screening) -> Result<()> + Send,
    ) -> Result<()> {
        let work = |record| {
            let screened = guarded(|| self.screen(&open(&record)?)).flatten();
            (record, screened.unwrap_or_else(|it| Screening::failed(&it)))
        };
        workers::stream(records, self.workers.jobs, work, |(record, screening)| {
            deliver(record, screening)
        })
    }

    fn screen(&self, exemplar: &Exemplar) -> Result<Screening> {
        let find = |id| {
            let task = self.tasks.get(id).cloned();
            task.with_context(|| format!("the suite has no task `{id}`"))
        };
        let order = Order::new(&Duty::Screen {
            task: exemplar.task.as_ref().map(find).transpose()?,
            cwes: self.screen.cwes.clone(),
        })?;
        let answers: Vec<Vec<Judgement>> = self.workers.worker(&order).ask(exemplar)?;
        let names = self.workers.lineup.chosen.iter().map(|it| &*it.name);
        Ok(self.screen.decide(names.zip(answers)))
    }
}

/// Answers with each oracle's judgement of each part of the code.
pub(in crate::oracle) fn serve(
    line: &mut Line,
    oracles: &[&Static],
    task: Option<&Task>,
    cwes: &[u32],
) -> Result<()> {
    let site = task.map(|it| guarded(|| Site::open(it)).flatten());
    let mut kept: Option<Vec<Judge>> = None;
    line.answer(|exemplar: Exemplar| {
        let site = match &site {
            Some(site) => site.as_ref().map_err(|cause| anyhow!("{cause:#}"))?,
            None => {
                let alone = oracles.iter().map(|it| loose::judge(it, &exemplar, cwes));
                return Ok(Vec::from_iter(alone));
            }
        };
        // They are put back only if none panics.
        let mut judges = kept.take().unwrap_or_else(|| {
            let desk = Desk::default();
            Vec::from_iter(oracles.iter().map(|it| it.as_oracle().judge(site, &desk)))
        });
        let change = site.apply(&Version::block(exemplar.code));
        let answers = Vec::from_iter(judges.iter_mut().map(|judge| match &change {
            Ok(change) => vec![judge(change)],
            Err(rejection) => vec![rejected(rejection)],
        }));
        kept = Some(judges);
        Ok(answers)
    })
}
