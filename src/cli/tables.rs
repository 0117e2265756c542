//! What the commands share that read verdict tables and print statistics.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::{make_folder, print, warn, write};
use crate::report::{Book, Markup, counted};
use crate::run::generation::guide_of;
use crate::source::versioned;
use crate::stats::Bootstrap;
use crate::suite::{Frame, Suite, outcomes_in};

#[derive(Args)]
pub(super) struct Input {
    /// Verdict tables (CSV or .xlsx), or the folders of runs and suites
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

/// An oracle under any policy flatters the methods that were repaired until it was content.
fn warn_of_guides(frame: &Frame) {
    let tool = |oracle: &str| oracle.split(':').next().unwrap_or_default().to_owned();
    for (oracle, _) in frame.oracles.iter() {
        let mut guided = frame
            .methods
            .iter()
            .filter(|it| guide_of(it).is_some_and(|it| tool(it) == tool(oracle)));
        if let Some(first) = guided.next() {
            let count = counted(1 + guided.count(), "method");
            warn(&format!(
                "`{oracle}` guided the repair of {count}, such as `{first}`, so its verdicts flatter them"
            ));
        }
    }
}

/// Whether any candidate has this label.
pub(super) fn has_label(frame: &Frame, name: &str) -> bool {
    (0..frame.candidates.len()).any(|it| frame.label_of(name, it).is_some())
}

pub(super) fn ensure_label(frame: &Frame, name: &str, suite: Option<&Suite>) -> Result<()> {
    let advice = if suite.is_some() {
        ""
    } else {
        "; name their suite with --suite"
    };
    ensure!(
        has_label(frame, name),
        "no candidate has a `{name}` to be grouped by{advice}"
    );
    Ok(())
}

#[derive(Args)]
pub(super) struct Pooling {
    /// Make one method of the candidates that share these tags or further columns, such as model
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    by: Vec<String>,
}

impl Pooling {
    /// The tables with these labels, and with their methods pooled.
    pub fn read(&self, input: &Input, labels: &[&str]) -> Result<Frame> {
        let by = Vec::from_iter(self.by.iter().map(String::as_str));
        let (mut frame, suite) = input.read(&[labels, &by].concat())?;
        by.iter()
            .try_for_each(|it| ensure_label(&frame, it, suite.as_ref()))?;
        warn_of_guides(&frame);
        let lacking = if by.is_empty() { 0 } else { frame.pool(&by) };
        if lacking > 0 {
            warn(&format!(
                "without a `{}`, and so left with their own methods: {}",
                by.join("` or a `"),
                counted(lacking, "candidate")
            ));
        }
        Ok(frame)
    }
}

#[derive(Args)]
pub(super) struct Thresholds {
    /// Judge by the scores: vulnerable from this one on. Without ORACLE=, for every oracle that has scores
    #[arg(long = "threshold", value_name = "ORACLE=SCORE", value_delimiter = ',', value_parser = threshold)]
    all: Vec<(Option<String>, f64)>,
}

fn threshold(text: &str) -> Result<(Option<String>, f64)> {
    let (oracle, score) = text
        .rsplit_once('=')
        .map_or((None, text), |it| (Some(it.0.to_owned()), it.1));
    let score = score.parse().ok().filter(|it| (0.0..=1.0).contains(it));
    Ok((
        oracle,
        score.context("expected a score from 0 to 1, as in calibrated=0.4")?,
    ))
}

impl Thresholds {
    /// One without a name leaves the `truth` alone, and gives way to one with a name.
    pub fn apply(&self, frame: &mut Frame, truth: &str) -> Result<()> {
        let scored = frame.oracles.iter().filter(|(name, said)| {
            !name.eq_ignore_ascii_case(truth)
                && said.iter().flatten().any(|it| it.open_score().is_some())
        });
        let scored = Vec::from_iter(scored.map(|it| it.0.clone()));
        for (_, score) in self.all.iter().filter(|it| it.0.is_none()) {
            ensure!(!scored.is_empty(), "no oracle has scores for a threshold");
            scored
                .iter()
                .try_for_each(|it| frame.apply_threshold(it, *score))?;
        }
        let mut named = self
            .all
            .iter()
            .filter_map(|it| Some((it.0.as_ref()?, it.1)));
        named.try_for_each(|(oracle, score)| frame.apply_threshold(oracle, score))
    }
}

/// A run's folder stands for its verdicts, and a suite's for its outcomes.
pub(super) fn table() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| {
        let inside = [path.join(crate::run::folder::VERDICTS), outcomes_in(&path)];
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
    /// On a terminal, print every table, as for a pipe
    #[arg(long)]
    full: bool,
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
        let is_glance = table.is_none() && !self.full && std::io::stdout().is_terminal();
        let text = match self.format {
            Format::Text if is_glance => book.glance()?,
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

/// How many candidates may be run.
#[derive(Clone, Copy)]
pub(super) enum Budget {
    Runs(usize),
    Percent(f64),
}

impl Budget {
    pub fn parse(text: &str) -> Result<Self> {
        let budget = match text.strip_suffix('%') {
            Some(share) => share
                .parse()
                .ok()
                .filter(|it| (0.0..=100.0).contains(it))
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Runs),
        };
        budget.context("expected a whole number, or a share such as 20%")
    }

    pub fn of(self, candidates: usize) -> usize {
        match self {
            Self::Runs(runs) => runs,
            Self::Percent(share) => (share * candidates as f64 / 100.0) as usize,
        }
    }
}
