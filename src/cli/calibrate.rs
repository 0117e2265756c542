//! `secoracle calibrate`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::{Jobs, RuleFolders, Threats, Tools, print, tell, write};
use crate::oracle::calibrated::Query;
use crate::oracle::{Calibrated, Lineup};
use crate::report::calibration::{self, Line};
use crate::rules::Rules;
use crate::suite::Suite;

const REPORT: &str = "report.csv";

/// Derive a query from each task's fix
#[derive(Args)]
pub(super) struct Calibrate {
    /// A folder with tasks.jsonl
    suite: PathBuf,
    /// The folder for the queries and report.csv
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The oracle to calibrate. Another analyser's queries go into a folder of its name
    #[arg(long, value_name = "NAME", default_value = Calibrated::NAME)]
    oracle: String,
    /// Replace queries that differ from the derived ones, such as edited ones
    #[arg(long)]
    force: bool,
    /// The format of the report on standard output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    threats: Threats,
    #[command(flatten)]
    tools: Tools,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    jobs: Jobs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

impl Calibrate {
    pub fn execute(self) -> Result<ExitCode> {
        let rules = Arc::new(Rules::load(&self.rules.folders)?);
        let oracle = self
            .tools
            .lineup(
                rules,
                &self.threats.chosen,
                !Lineup::is_built_in(&self.oracle),
            )?
            .static_oracle(&self.oracle)?;
        let out = oracle
            .query_folder(&self.out)
            .with_context(|| format!("`{}` takes no queries", self.oracle))?;
        let suite = Suite::load_tasks(&self.suite)?;
        suite
            .warnings
            .iter()
            .for_each(|it| tell(&format!("warning: {it}")));
        fs::create_dir_all(&out).with_context(|| format!("cannot write to {}", out.display()))?;
        let mut lines = Vec::new();
        oracle.calibrate(&suite, self.jobs.count(), |entry, query| {
            let (task, path) = (&entry.task.id, Query::path(&out, &entry.task.id));
            lines.push(match query {
                Ok(query) => {
                    self.store(&path, &query.to_toml()?)?;
                    Line::new(
                        task,
                        &query,
                        path.file_name().unwrap_or_default().display().to_string(),
                    )
                }
                Err(cause) => Line::failure(task, &cause),
            });
            Ok(())
        })?;
        write(&out.join(REPORT), &calibration::csv(&lines)?)?;
        print(&match self.format {
            Format::Text => calibration::text(&lines),
            Format::Json => calibration::json(&lines)?,
            Format::Csv => calibration::csv(&lines)?,
        })?;
        Ok(ExitCode::SUCCESS)
    }

    fn store(&self, path: &Path, text: &str) -> Result<()> {
        if self.force || !path.exists() {
            return write(path, text);
        }
        if fs::read(path).ok().as_deref() != Some(text.as_bytes()) {
            tell(&format!(
                "warning: {} differs from the derived query and is kept; --force replaces it",
                path.display()
            ));
        }
        Ok(())
    }
}
