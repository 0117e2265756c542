//! What the commands share that read verdict tables and print statistics.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::{make_folder, print, warn, write};
use crate::report::{Book, Markup};
use crate::source::versioned;
use crate::stats::Bootstrap;
use crate::suite::{Frame, Suite};

#[derive(Args)]
pub(super) struct Input {
    /// Verdict tables (CSV), or the folders of runs and suites
    #[arg(value_name = "TABLE", required = true, value_parser = table())]
    pub tables: Vec<PathBuf>,
    /// Where CWEs, languages, tags and code come from [default: the suite that a table lies in, or that its run judged]
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
}

impl Input {
    /// The tables with these labels, and the suite if they need one.
    pub fn read(&self, labels: &[&str]) -> Result<(Frame, Option<Suite>)> {
        let mut frame = join(&self.tables, labels)?;
        let suite = match (&self.suite, Suite::beside(&self.tables)) {
            (Some(named), _) => Some(Suite::load_available(named)?),
            (None, Some(found)) if !labels.is_empty() => Suite::load_available(&found)
                .inspect_err(|cause| warn(&format!("the suite is not used: {cause:#}")))
                .ok(),
            _ => None,
        };
        suite.iter().for_each(|it| frame.label(it));
        Ok((frame, suite))
    }
}

/// A run's folder stands for its verdicts, and a suite's for its outcomes.
pub(super) fn table() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| {
        let inside = [crate::run::folder::VERDICTS, "outcomes.csv"].map(|name| path.join(name));
        inside.into_iter().find(|it| it.is_file()).unwrap_or(path)
    })
}

pub(super) fn join(tables: &[PathBuf], labels: &[&str]) -> Result<Frame> {
    let frame = Frame::read(tables, labels)?;
    frame.lookalikes().for_each(|it| warn(&it));
    Ok(frame)
}

#[derive(Clone, Copy, Args)]
pub(super) struct Resampling {
    /// How often the tasks are drawn anew for the intervals; 0 gives none
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(..=100_000))]
    resamples: u32,
    /// Where the random numbers start
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl From<Resampling> for Bootstrap {
    fn from(Resampling { resamples, seed }: Resampling) -> Self {
        Bootstrap { resamples, seed }
    }
}

#[derive(Args)]
pub(super) struct Output {
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Print only the table of this name, and all of it
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Also save each table in this folder as CSV, Markdown and LaTeX, and each chart as SVG
    #[arg(long, value_name = "DIR")]
    pub export: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Markdown,
    Latex,
}

impl Output {
    /// `result` is what the `book` shows.
    pub fn give(&self, result: impl Serialize, book: &Book) -> Result<()> {
        let table = self.table.as_deref();
        let text = match self.format {
            Format::Text => book.shown(Markup::Text, table)?,
            Format::Markdown => book.shown(Markup::Markdown, table)?,
            Format::Latex => book.shown(Markup::Latex, table)?,
            Format::Csv => book.csv(table)?,
            Format::Json => {
                ensure!(
                    table.is_none(),
                    "JSON holds everything, so it takes no --table"
                );
                versioned::document(result)?
            }
        };
        if let Some(folder) = &self.export {
            make_folder(folder)?;
            write(&folder.join("summary.csv"), &book.csv(None)?)?;
            for name in book.names() {
                let (path, table) = (
                    |ending| folder.join(name).with_extension(ending),
                    Some(name),
                );
                write(&path("csv"), &book.csv(table)?)?;
                write(&path("md"), &book.shown(Markup::Markdown, table)?)?;
                write(&path("tex"), &book.shown(Markup::Latex, table)?)?;
            }
        }
        print(&text)
    }
}
