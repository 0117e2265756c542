//! `secoracle fit`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::{tell, write};
use crate::oracle::calibrated::fit;
use crate::report::counted;
use crate::run::folder::Run;
use crate::suite::{Suite, outcomes_in, read_table, table_text};

/// Fit the weights behind the calibrated oracle's score to a suite's outcomes
#[derive(Args)]
pub(super) struct Fit {
    /// A folder with tasks.jsonl and outcomes.csv
    suite: PathBuf,
    /// The folder that `run --oracle calibrated` wrote for that suite
    run: PathBuf,
    /// The oracle in outcomes.csv that is right
    #[arg(long, value_name = "ORACLE", default_value = "poc")]
    truth: String,
    /// The tag of tasks whose values are held out in turn
    #[arg(long, value_name = "TAG", default_value = "project")]
    hold_out: String,
    /// The folder for weights.toml and held-out.csv
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Fit {
    pub fn execute(self) -> Result<ExitCode> {
        let (suite, run) = (Suite::load_tasks(&self.suite)?, Run(&self.run));
        let mut truth = read_table(&outcomes_in(&self.suite))?;
        truth.retain(|it| it.oracle.eq_ignore_ascii_case(&self.truth));
        let fitted = fit(
            &suite,
            &self.hold_out,
            run.rows()?,
            &run.grounds(|_| true)?,
            &truth,
        )?;
        std::fs::create_dir_all(&self.out)
            .with_context(|| format!("cannot write to {}", self.out.display()))?;
        write(
            &self.out.join("weights.toml"),
            &toml::to_string(&fitted.weights)?,
        )?;
        let rows = fitted.held_out.into_iter().map(|it| (it, Vec::new()));
        write(&self.out.join("held-out.csv"), &table_text(&[], rows)?)?;
        let (examples, groups) = (
            counted(fitted.examples, "candidate"),
            counted(fitted.groups, "group"),
        );
        tell(&format!(
            "fitted to {examples} in {groups}; wrote {}",
            self.out.display()
        ));
        Ok(ExitCode::SUCCESS)
    }
}
