//! `secoracle compare`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::print;
use crate::report::{self, Markup};
use crate::stats::{Comparison, Undecided};
use crate::suite::read_table;

/// Measure how far oracles agree with one that is taken as the truth
#[derive(Args)]
pub(super) struct Compare {
    /// Verdict tables (CSV)
    #[arg(value_name = "TABLE", required = true)]
    tables: Vec<PathBuf>,
    /// The oracle to compare all others with
    #[arg(long, value_name = "ORACLE")]
    truth: String,
    /// How to count invalid, unknown, error and missing rows where the truth is decided
    #[arg(long, value_name = "HOW", value_enum, default_value = "not-flagged")]
    undecided: Undecided,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Markdown,
    Latex,
}

impl Compare {
    pub fn execute(self) -> Result<ExitCode> {
        let mut rows = Vec::new();
        for table in &self.tables {
            rows.extend(read_table(table)?);
        }
        let comparison = Comparison::new(&rows, &self.truth, self.undecided)?;
        print(&match self.format {
            Format::Text => report::comparison::tables(&comparison, Markup::Text),
            Format::Markdown => report::comparison::tables(&comparison, Markup::Markdown),
            Format::Latex => report::comparison::tables(&comparison, Markup::Latex),
            Format::Csv => report::comparison::csv(&comparison)?,
            Format::Json => report::json::document(&comparison)?,
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
