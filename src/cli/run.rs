//! `secoracle run`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;

use super::{Jobs, RuleFolders, Threats, tell};
use crate::oracle::calibrated::Weights;
use crate::oracle::{self, Calibrated, batch::Batch};
use crate::report::{Progress, RunWriter, counted};
use crate::rules::Rules;
use crate::suite::Suite;

/// Judge every candidate of a suite
#[derive(Args)]
pub(super) struct Run {
    /// A folder with tasks.jsonl and candidates.jsonl
    suite: PathBuf,
    /// The oracles to ask
    #[arg(long, value_name = "NAME", value_delimiter = ',', required = true)]
    oracle: Vec<String>,
    /// The folder for verdicts.csv and findings.jsonl
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Take the calibrated oracle's queries from this folder, as `calibrate` wrote it
    #[arg(long, value_name = "DIR")]
    queries: Option<PathBuf>,
    /// Take the weights behind its score from this file, as `fit` wrote it
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Also write findings that are latent or do not cross the region
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    threats: Threats,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    jobs: Jobs,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let rules = Arc::new(Rules::load(&self.rules.folders)?);
        let is_calibrated = self.oracle.iter().any(|name| name == Calibrated::NAME);
        ensure!(
            is_calibrated || self.queries.is_none() && self.weights.is_none(),
            "--queries and --weights need --oracle calibrated"
        );
        let suite = Suite::load(&self.suite)?;
        let oracles = oracle::named(&self.oracle, &rules, &self.threats.chosen, |it| {
            self.prepare(it, &suite)
        })?;
        for warning in &suite.warnings {
            tell(&format!("warning: {warning}"));
        }
        let mut writer = RunWriter::create(&self.out)?;
        let progress = Progress::new(suite.candidate_count());
        let batch = Batch {
            oracles: &oracles,
            jobs: self.jobs.count(),
            all_findings: self.all,
            progress: &|| progress.advance(),
        };
        batch.run(&suite, |key, oracle, judgement| {
            writer.record(key, oracle, judgement)
        })?;
        drop(progress);
        tell(&writer.finish()?);
        Ok(ExitCode::SUCCESS)
    }

    fn prepare(&self, mut oracle: Calibrated, suite: &Suite) -> Result<Calibrated> {
        if let Some(folder) = &self.queries
            && let missing @ [first, ..] = &oracle.load_queries(folder, suite)?[..]
        {
            let tasks = counted(missing.len(), "task");
            tell(&format!(
                "warning: {} has no query for {tasks}, such as `{first}`; theirs are derived",
                folder.display()
            ));
        }
        match &self.weights {
            Some(path) => Ok(oracle.with_weights(Weights::read(path)?)),
            None => Ok(oracle),
        }
    }
}
