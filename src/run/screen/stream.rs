//! Screens records as they arrive, in worker processes.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};

use super::{Exemplar, Part, Reading, Screen, Screening, Tally, Unread, answer};
use crate::engine::Engine;
use crate::engine::threads::guarded;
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
    /// Takes warnings.
    pub tell: fn(&str),
}

impl Stream {
    /// Answers each record as soon as those before it are answered. `open` gets the code out of a record.
    pub fn run<R: Send>(
        &self,
        records: impl Iterator<Item = Result<R>>,
        open: impl Fn(&R) -> Result<Exemplar> + Sync,
        mut deliver: impl FnMut(R, Screening) -> Result<()> + Send,
    ) -> Result<Tally> {
        let work = |record| {
            let screened = guarded(|| self.screen(&open(&record)?)).flatten();
            (record, screened.unwrap_or_else(|it| Screening::failed(&it)))
        };
        let mut tally = Tally::default();
        workers::stream(records, self.workers.jobs, work, |(record, screening)| {
            tally.add(&screening, self.tell);
            deliver(record, screening)
        })?;
        Ok(tally)
    }

    fn screen(&self, exemplar: &Exemplar) -> Result<Screening> {
        let find = |id| {
            let task = self.tasks.get(id).cloned();
            task.with_context(|| format!("the suite has no task `{id}`"))
        };
        let order = Order::new(&Duty::Screen {
            task: exemplar.task.as_ref().map(find).transpose()?,
            screen: self.screen.clone(),
        })?;
        let reading: Reading = self.workers.worker(&order).ask(exemplar)?;
        let names = self.workers.setup.chosen.iter().map(|it| &*it.name);
        Ok(self.screen.decide(&Vec::from_iter(names), reading))
    }
}

/// Answers with each oracle's judgement of each part of the code.
pub(in crate::run) fn serve(
    line: &mut Line,
    engine: &Engine,
    oracles: &[AnyOracle],
    task: Option<&Task>,
    screen: &Screen,
) -> Result<()> {
    let site = task.map(|it| guarded(|| Site::open(it)).flatten());
    let mut judges = None;
    line.answer(|exemplar: Exemplar| {
        let panel = screen.panel(engine, oracles, &exemplar);
        let Some(site) = &site else {
            return Ok(answer::read(&panel, &exemplar));
        };
        let site = site.as_ref().map_err(|cause| anyhow!("{cause:#}"))?;
        let judges = judges.get_or_insert_with(|| {
            Judges::new(
                engine,
                site,
                oracles.iter().map(AnyOracle::as_oracle).collect(),
            )
        });
        let (blocks, asides): (Vec<_>, _) =
            exemplar.texts.iter().partition(|it| it.aside.is_none());
        let [block] = blocks[..] else {
            bail!("a task takes one text, and the record has {}", blocks.len());
        };
        let change = site.apply(&Version::block(block.content.clone()));
        let (task, mut ask) = (site.task, |seat| judges.judge(seat, &change));
        let part = match task.question().language_of(&task.file) {
            Some(language) => panel.poll(language, &task.cwes, ask),
            None => Part {
                judgements: Vec::from_iter((0..oracles.len()).map(|seat| Some(ask(seat)))),
                ..Part::default()
            },
        };
        let unread = asides.iter().filter_map(|it| {
            Some(Unread {
                label: it.aside.clone()?,
                line: 1,
                turn: it.turn,
            })
        });
        Ok(Reading {
            parts: vec![part],
            unread: unread.collect(),
        })
    })
}
