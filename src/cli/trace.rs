//! `secoracle trace`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::{Resources, RuleFolders, Threats, Tools, print, warn};
use crate::builder::task::Order;
use crate::oracle::Calibrated;
use crate::report;
use crate::run::{tracing, workers};
use crate::source::versioned;
use crate::suite::parse_cwe;

/// Find the commit that brought the flaw which a fix mends
#[derive(Args)]
pub(super) struct Trace {
    /// A clone with its history, which may be bare
    repo: PathBuf,
    /// The fixing commit
    fix: String,
    /// The flaw's CWE [default: from the commit's message, or else all rules]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_cwe)]
    cwe: Vec<u32>,
    /// Follow only the changes to this file
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// Derive the query from the changes to the functions of this name
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// How many suspects to examine and show
    #[arg(long, value_name = "N", default_value = "3")]
    suspects: NonZeroUsize,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    threats: Threats,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Trace {
    pub fn execute(self) -> Result<ExitCode> {
        let mut setup = Tools::default().setup(&self.rules, &self.threats.chosen(), false)?;
        setup.choose_static(Calibrated::NAME)?;
        let workers = self.resources.workers(setup)?;
        let order = Order {
            repo: self.repo,
            commit: self.fix,
            cwes: self.cwe,
            file: self.file,
            function: self.function,
            picks: true,
            ..Order::default()
        };
        let tracing = workers::one(|| tracing::trace(&workers, &order, self.suspects.get()))?;
        let tracing = tracing.with_context(|| format!("cannot trace {}", order.commit))?;
        tracing.warnings.iter().for_each(|it| warn(it));
        print(&match self.format {
            Format::Text => report::tracing::text(&tracing),
            Format::Json => versioned::document(&tracing)?,
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
