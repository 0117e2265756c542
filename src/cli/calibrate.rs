//! `secoracle calibrate`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::{Resources, RuleFolders, Threats, Tools, make_folder, print, warn, write};
use crate::oracle::Calibrated;
use crate::oracle::calibrated::Query;
use crate::report::calibration::{self, Line};
use crate::run::Setup;
use crate::run::calibration::{Calibration, calibrate};
use crate::run::workers::Workers;
use crate::suite::{Suite, Task};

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
    #[command(flatten)]
    storing: Storing,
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
    resources: Resources,
}

#[derive(Args)]
pub(super) struct Storing {
    /// Replace queries that differ from the derived ones, such as edited ones
    #[arg(long)]
    force: bool,
    /// How many mutants of each task's references its query is tried on
    #[arg(long, value_name = "N", default_value_t = 3)]
    mutants: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

impl Calibrate {
    pub fn execute(self) -> Result<ExitCode> {
        let is_needed = !Setup::is_built_in(&self.oracle);
        let mut setup = self
            .tools
            .setup(&self.rules, &self.threats.chosen(), is_needed)?;
        let out = setup
            .choose_static(&self.oracle)?
            .query_folder(&self.out)
            .with_context(|| format!("`{}` takes no queries", self.oracle))?;
        let suite = Suite::load_tasks(&self.suite)?;
        suite.warnings.iter().for_each(|it| warn(it));
        let workers = self.resources.workers(setup)?;
        let lines = self.storing.calibrate(&workers, &suite, &out)?;
        print(&match self.format {
            Format::Text => calibration::text(&lines),
            Format::Json => calibration::json(&lines)?,
            Format::Csv => calibration::csv(&lines)?,
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Storing {
    /// Writes each task's query and the report into `out`.
    pub fn calibrate(&self, workers: &Workers, suite: &Suite, out: &Path) -> Result<Vec<Line>> {
        make_folder(out)?;
        let mut lines = Vec::new();
        let kept =
            |task: &Task| Some(Query::path(out, &task.id)).filter(|it| !self.force && it.exists());
        calibrate(workers, suite, self.mutants, kept, |entry, calibration| {
            let (task, path) = (&entry.task.id, Query::path(out, &entry.task.id));
            lines.push(match calibration {
                Ok(Calibration {
                    derived,
                    kept,
                    robustness,
                }) => {
                    self.store(&path, &derived.to_toml()?)?;
                    Line::new(
                        task,
                        &kept.unwrap_or(derived),
                        path.file_name().unwrap_or_default().display().to_string(),
                        robustness,
                    )
                }
                Err(cause) => Line::failure(task, &cause),
            });
            Ok(())
        })?;
        write(&out.join(REPORT), &calibration::csv(&lines)?)?;
        Ok(lines)
    }

    fn store(&self, path: &Path, text: &str) -> Result<()> {
        if self.force || !path.exists() {
            return write(path, text);
        }
        if fs::read(path).ok().as_deref() != Some(text.as_bytes()) {
            warn(&format!(
                "{} differs from the derived query and is kept; --force replaces it",
                path.display()
            ));
        }
        Ok(())
    }
}
