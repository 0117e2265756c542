//! The worker processes of one command, which are started when they are needed and used again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::line::{Message, Terms};
use super::process::{Death, Process, Said};
use crate::run::Setup;

pub(crate) struct Workers {
    pub setup: Setup,
    /// How many may work at once.
    pub jobs: usize,
    terms: Terms,
    /// The latest to finish is the last.
    idle: Mutex<Vec<Hired>>,
    said: Said,
}

/// A duty, as it is sent.
#[derive(Clone, PartialEq, Eq)]
pub(in crate::run) struct Order(Arc<str>);

impl Order {
    pub fn new(duty: &impl Serialize) -> Result<Self> {
        Ok(Self(serde_json::to_string(&Message::Duty(duty))?.into()))
    }
}

struct Hired {
    process: Process,
    /// The last one that it was given.
    order: Option<Order>,
}

/// Answers requests under one duty. It outlives its processes: after a death, the next request
/// starts another.
pub(in crate::run) struct Worker<'w> {
    pool: &'w Workers,
    order: Order,
    hired: Option<Hired>,
}

impl Workers {
    /// `memory` is the cap on each, in mebibytes.
    pub fn new(setup: Setup, jobs: usize, memory: u32) -> Result<Self> {
        super::stack_bytes()?;
        Ok(Self {
            setup,
            jobs,
            terms: Terms::new(memory),
            idle: Mutex::default(),
            said: Said::default(),
        })
    }

    /// How many threads one worker may use for a heavy file. Each needs room for a function's budget.
    pub(in crate::run) fn threads(&self) -> usize {
        const MIB_A_THREAD: u32 = 512;
        let room = self.terms.memory / MIB_A_THREAD;
        self.jobs.min(room as usize).max(1)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Hired>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// It prefers a process that has the duty already, and so has its shared work.
    pub(in crate::run) fn worker(&self, order: &Order) -> Worker<'_> {
        let mut idle = self.idle();
        let same = idle.iter().rposition(|it| it.order.as_ref() == Some(order));
        Worker {
            pool: self,
            order: order.clone(),
            hired: same.map(|at| idle.remove(at)).or_else(|| idle.pop()),
        }
    }

    fn hire(&self) -> Result<Hired> {
        let has_cells = !self.setup.is_all_built_in();
        let mut process = Process::start(self.terms.memory, has_cells, self.said.clone())?;
        process.send(&serde_json::to_string(&self.terms)?);
        process.send(&serde_json::to_string(&self.setup)?);
        Ok(Hired {
            process,
            order: None,
        })
    }
}

impl Drop for Workers {
    /// All are told before any is waited for.
    fn drop(&mut self) {
        self.idle().iter().for_each(|it| it.process.dismiss());
    }
}

impl Worker<'_> {
    /// Its process takes another duty, and keeps what its oracles hold.
    pub fn assign(&mut self, order: &Order) {
        self.order = order.clone();
    }

    /// If the process dies at this request, the error is a [`Death`].
    pub fn ask<A: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<A> {
        let request = serde_json::to_string(&Message::Request(request))?;
        // One that has died while it waited has failed no request.
        self.hired.take_if(|it| it.process.has_ended());
        let is_used = self.hired.is_some();
        let answer = match self.exchange(&request) {
            // What it kept from earlier requests is not this one's fault.
            Err(cause) if is_used && cause.downcast_ref().is_some_and(Death::is_for_memory) => {
                self.exchange(&request)
            }
            answer => answer,
        };
        serde_json::from_str::<Result<A, String>>(&answer?)?.map_err(|cause| anyhow!(cause))
    }

    /// Like [`Self::ask`], for a request that many results rest on: it is given up only when it has
    /// killed two processes.
    pub fn insist<A: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<A> {
        match self.ask(request) {
            Err(cause) if cause.is::<Death>() => self.ask(request),
            answer => answer,
        }
    }

    fn exchange(&mut self, request: &str) -> Result<String> {
        let mut hired = self.hired.take().map_or_else(|| self.pool.hire(), Ok)?;
        if hired.order.replace(self.order.clone()).as_ref() != Some(&self.order) {
            hired.process.send(&self.order.0);
        }
        hired.process.send(request);
        let Some(answer) = hired.process.receive() else {
            return Err(hired.process.bury().into());
        };
        self.hired = Some(hired);
        Ok(answer)
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.pool.idle().extend(self.hired.take());
    }
}
