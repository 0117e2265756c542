//! `secoracle run`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Map, json};

use super::{Jobs, RuleFolders, Threats, Tools, tell, write};
use crate::oracle::calibrated::Weights;
use crate::oracle::{Calibrated, Lineup, batch::Batch};
use crate::report::{self, Progress, RunWriter};
use crate::rules::Rules;
use crate::stats::estimate::Plan;
use crate::suite::Suite;

/// Judge every candidate of a suite
#[derive(Args)]
pub(super) struct Run {
    /// A folder with tasks.jsonl and candidates.jsonl
    suite: PathBuf,
    /// The oracles to ask, each perhaps with a policy, as in joern:file
    #[arg(long, value_name = "NAME", value_delimiter = ',', required = true)]
    oracle: Vec<String>,
    /// The folder for verdicts.csv and findings.jsonl
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Judge only the candidates in this verdict table, or those that this plan of `estimate` chose
    #[arg(long, value_name = "TABLE")]
    only: Option<PathBuf>,
    /// Take the tasks' queries from this folder, as `calibrate` wrote it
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
    tools: Tools,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    jobs: Jobs,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let rules = Arc::new(Rules::load(&self.rules.folders)?);
        let is_needed = !self.oracle.iter().all(|it| Lineup::is_built_in(it));
        let mut lineup = self.tools.lineup(rules, &self.threats.chosen, is_needed)?;
        ensure!(
            self.weights.is_none() || self.oracle.iter().any(|it| it == Calibrated::NAME),
            "--weights needs --oracle calibrated"
        );
        lineup.weights = self.weights.as_deref().map(Weights::read).transpose()?;
        let mut suite = Suite::load(&self.suite)?;
        if let Some(table) = &self.only {
            suite
                .keep(Plan::chosen(table)?)
                .with_context(|| table.display().to_string())?;
        }
        let oracles = lineup.named(&self.oracle, &suite, self.queries.as_deref(), |it| {
            tell(&format!("warning: {it}"))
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
        let took = batch.run(&suite, |key, oracle, judgement| {
            writer.record(key, oracle, judgement)
        })?;
        drop(progress);
        let records = oracles.iter().zip(took).map(|(oracle, took)| {
            let mut record = oracle.record().unwrap_or(json!({}));
            record["seconds"] = json!(took.as_millis() as f64 / 1e3);
            (oracle.name().to_owned(), record)
        });
        let record = json!({
            "secoracle": env!("CARGO_PKG_VERSION"),
            "suite": std::path::absolute(&self.suite)?.to_string_lossy(),
            "oracles": records.collect::<Map<_, _>>(),
        });
        write(&self.out.join("run.json"), &report::json::document(record)?)?;
        tell(&writer.finish()?);
        Ok(ExitCode::SUCCESS)
    }
}
