//! Screens records as they arrive, in worker processes.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};

use super::{Exemplar, Screen, Screening, loose};
use crate::engine::Engine;
use crate::engine::threads::guarded;
use crate::oracle::Judgement;
use crate::run::AnyOracle;
use crate::run::duty::Duty;
use crate::run::judges::Judges;
use crate::run::workers::{self, Line, Order, Workers};
use crate::suite::{Site, Task, Version};

/// A screen at work, with the oracles of the workers' setup.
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
        let names = self.workers.setup.chosen.iter().map(|it| &*it.name);
        Ok(self.screen.decide(names.zip(answers)))
    }
}

/// Answers with each oracle's judgement of each part of the code.
pub(in crate::run) fn serve(
    line: &mut Line,
    engine: &Engine,
    oracles: &[AnyOracle],
    task: Option<&Task>,
    cwes: &[u32],
) -> Result<()> {
    let site = task.map(|it| guarded(|| Site::open(it)).flatten());
    let mut judges = None;
    line.answer(|exemplar: Exemplar| {
        let Some(site) = &site else {
            let alone = oracles
                .iter()
                .map(|it| loose::judge(engine, it, &exemplar, cwes));
            return Ok(Vec::from_iter(alone));
        };
        let site = site.as_ref().map_err(|cause| anyhow!("{cause:#}"))?;
        let judges = judges.get_or_insert_with(|| {
            Judges::new(
                engine,
                site,
                oracles.iter().map(AnyOracle::as_oracle).collect(),
            )
        });
        let change = site.apply(&Version::block(exemplar.code));
        Ok(Vec::from_iter(
            (0..oracles.len()).map(|seat| vec![judges.judge(seat, &change)]),
        ))
    })
}
