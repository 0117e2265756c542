//! `secoracle compare`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::tables::{Input, Output, Resampling, Thresholds, ensure_label, has_label};
use super::{tell, warn, write};
use crate::report::html::{self, Disagreements};
use crate::report::{self, chart};
use crate::stats::{Aim, Comparison, Question, Search, Undecided};

/// What the page is broken down by unless `--by` says, as far as it is known.
const USUAL_GROUPS: [&str; 3] = ["cwe", "language", "method"];

/// Measure how far oracles agree with one that is taken as the truth
#[derive(Args)]
pub(super) struct Compare {
    #[command(flatten)]
    input: Input,
    /// The oracle to compare all others with
    #[arg(long, value_name = "ORACLE")]
    truth: String,
    /// How to count invalid, unknown, error and missing rows where the truth is decided
    #[arg(long, value_name = "HOW", value_enum, default_value = "not-flagged")]
    undecided: Undecided,
    /// Count only the candidates that pass their tests
    #[arg(long)]
    only_correct: bool,
    /// Break the figures down by task, method, cwe, language, a tag or a further column
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    by: Vec<String>,
    /// The members of the ensembles [default: every oracle but the truth]
    #[arg(long, value_name = "ORACLE", value_delimiter = ',')]
    ensemble: Vec<String>,
    /// Also count the candidates whose outcomes `learn` was given
    #[arg(long)]
    include_known: bool,
    /// Choose each oracle's threshold for kappa, for recall=0.9, or for risk=0.05 among the admitted
    #[arg(long, value_name = "AIM")]
    aim: Option<Aim>,
    /// What parts the candidates that choose a threshold from those that it is tried on
    #[arg(long, value_name = "NAME", default_value = "project", requires = "aim")]
    hold_out: String,
    /// Choose it on these projects, and try it on the others [default: hold out each in turn]
    #[arg(long, value_name = "VALUE", value_delimiter = ',', requires = "aim")]
    choose_on: Vec<String>,
    #[command(flatten)]
    thresholds: Thresholds,
    /// Also write a report with charts and the disagreements, as one page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    resampling: Resampling,
}

fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.retain(|it| seen.insert(it.clone()));
    names
}

impl Compare {
    pub fn execute(self) -> Result<ExitCode> {
        let is_usual = self.by.is_empty() && self.html.is_some();
        let mut by = if is_usual {
            USUAL_GROUPS.map(str::to_owned).into()
        } else {
            distinct(self.by)
        };
        let hold_out = self.aim.map(|_| &self.hold_out);
        let labels = Vec::from_iter(by.iter().chain(hold_out).map(String::as_str));
        let (mut frame, suite) = self.input.read(&labels)?;
        by.retain(|it| !is_usual || has_label(&frame, it));
        for name in by.iter().chain(hold_out) {
            ensure_label(&frame, name, suite.as_ref())?;
        }
        self.thresholds.apply(&mut frame, &self.truth)?;
        if self.only_correct {
            frame.keep_correct(&self.truth)?;
        }
        let question = Question {
            truth: frame.spelling(&self.truth),
            undecided: self.undecided,
            only_correct: self.only_correct,
            by,
            ensemble: distinct(self.ensemble.iter().map(|it| frame.spelling(it)).collect()),
            include_known: self.include_known,
            applied_thresholds: frame.thresholds.clone(),
            search: self.aim.map(|aim| Search {
                aim,
                hold_out: self.hold_out,
                choose_on: distinct(self.choose_on),
            }),
            bootstrap: self.resampling.into(),
        };
        let comparison = Comparison::new(&frame, question)?;
        let book = report::comparison::book(&comparison);
        let is_drawn = self.html.is_some() || self.output.export.is_some();
        let charts = if is_drawn {
            chart::all(&comparison)
        } else {
            Vec::new()
        };
        self.output.give(&comparison, &book)?;
        if let Some(folder) = &self.output.export {
            for same in charts.chunk_by(|a, b| a.table == b.table) {
                (1..).zip(same).try_for_each(|(number, it)| {
                    write(&folder.join(format!("{}-{number}.svg", it.table)), &it.svg)
                })?;
            }
        }
        if let Some(path) = &self.html {
            if suite.is_none() {
                warn("the report has no code or fixes; name the suite with --suite");
            }
            let disagreements = Disagreements::gather(
                &frame,
                &comparison.question.truth,
                &self.input.tables,
                suite.as_ref(),
            )?;
            write(
                path,
                &html::page(&comparison, &book, &charts, &disagreements)?,
            )?;
            tell(&format!("wrote {}", path.display()));
        }
        Ok(ExitCode::SUCCESS)
    }
}
