//! `secoracle run`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::{Jobs, RuleFolders, tell};
use crate::oracle::{self, batch::Batch};
use crate::report::{Progress, RunWriter};
use crate::rules::{Rules, Threat};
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
    /// Also write findings that are latent or do not cross the region
    #[arg(long)]
    all: bool,
    /// Where untrusted data comes from [default: remote,stored,parameters]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    threat: Vec<Threat>,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    jobs: Jobs,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let rules = Arc::new(Rules::load(&self.rules.folders)?);
        let oracles = oracle::named(&self.oracle, &rules, &self.threat)?;
        let suite = Suite::load(&self.suite)?;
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
}
