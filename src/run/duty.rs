//! What worker processes are given to do.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::workers::{self, Line};
use super::{AnyOracle, Setup, batch, calibration, check, screen};
use crate::suite::Task;

/// A worker keeps the work that the requests under one duty share, until it gets the next.
#[derive(Serialize, Deserialize)]
pub(super) enum Duty {
    Run {
        task: Task,
        all_findings: bool,
    },
    Calibrate {
        task: Task,
        mutants: u32,
    },
    Check(check::Subject),
    Screen {
        task: Option<Task>,
        screen: screen::Screen,
    },
}

/// Serves the parent and never returns, if this process was started as a worker.
pub(crate) fn serve_if_worker() {
    if std::env::args_os().skip(1).eq([workers::ARGUMENT]) {
        workers::serve(work)
    }
}

fn work(setup: Setup, line: &mut Line) -> Result<()> {
    let (engine, made) = (&setup.engine()?, setup.make(&setup.chosen));
    let oracles = Vec::from_iter(made.iter().map(AnyOracle::as_oracle));
    while let Some(duty) = line.duty()? {
        match duty {
            Duty::Run { task, all_findings } => {
                batch::serve(line, engine, &oracles, &task, all_findings)
            }
            Duty::Calibrate { task, mutants } => {
                calibration::serve(line, engine, &made[0], &task, mutants)
            }
            Duty::Check(subject) => check::serve(line, engine, &made[0], &subject),
            Duty::Screen { task, screen } => {
                screen::serve(line, engine, &made, task.as_ref(), &screen)
            }
        }?;
    }
    Ok(())
}
