//! `secoracle context`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::check::Where;
use super::tables::Output;
use super::{Resources, RuleFolders, Threats, Tools, print};
use crate::context::gather;
use crate::context::score::{self, Scores};
use crate::oracle::Native;
use crate::report;
use crate::run::check::{Regions, Target};
use crate::run::workers;
use crate::source::Revision;
use crate::source::versioned;
use crate::suite::parse_cwe;

/// Gather the code that bears on the security of a change, or score such answers
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct ContextCommand {
    #[command(subcommand)]
    score: Option<Scoring>,
    /// The repository, or a folder or file in it
    #[arg(default_value = ".")]
    path: PathBuf,
    #[command(flatten)]
    place: Where,
    /// Read this commit and not the working tree. Without a region, take what it changed
    #[arg(long, value_name = "REV", conflicts_with = "base")]
    commit: Option<String>,
    /// Keep at most so many lines, the most relevant first
    #[arg(long, value_name = "LINES", value_parser = clap::value_parser!(u32).range(1..))]
    budget: Option<u32>,
    /// Follow only the findings of these CWEs' families [default: all rules]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_cwe)]
    cwe: Vec<u32>,
    /// The name that the answer has for `context score`
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// The output format
    #[arg(long, value_enum, default_value = "json")]
    format: Format,
    #[command(flatten)]
    threats: Threats,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Subcommand)]
enum Scoring {
    /// Measure answers against gold blocks
    Score {
        gold: PathBuf,
        answers: PathBuf,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Json,
    Markdown,
}

impl ContextCommand {
    pub fn execute(self) -> Result<ExitCode> {
        if let Some(Scoring::Score {
            gold,
            answers,
            output,
        }) = &self.score
        {
            let scores = Scores::new(&score::read(gold, true)?, &score::read(answers, false)?);
            output.give(&scores, &report::context::scores(&scores))?;
            return Ok(ExitCode::SUCCESS);
        }
        let mut regions = self.place.regions(&self.path)?;
        let target = match &self.commit {
            Some(name) => Target::commit(&self.path, name)?,
            None => Target::open(std::slice::from_ref(&self.path), None, None, false)?,
        };
        if let (Some(name), Regions::Everything) = (&self.commit, &regions) {
            regions = Regions::Parent(Revision::find(&self.path, name)?.parents.into_iter().next());
        }
        ensure!(
            !matches!(regions, Regions::Everything),
            "say what has changed, with --region, --diff, --base or --commit"
        );
        let mut setup = Tools::default().setup(&self.rules, &self.threats.chosen(), false)?;
        setup.choose_static(Native::NAME)?;
        let workers = self.resources.workers(setup)?;
        let checked = regions
            .select(&target)?
            .check(&workers, &self.cwe, |_| Ok(()))?;
        let rules = workers.setup.rules()?;
        let (snapshot, judgement) = (&checked.snapshot, &checked.judgement);
        let mut context = workers::one(|| {
            gather(
                snapshot,
                &checked.region,
                |it| target.language_of(it),
                &judgement.findings,
                rules,
            )
        })?;
        self.budget.into_iter().for_each(|it| context.limit(it));
        print(&match self.format {
            Format::Json => versioned::document(
                json!({"task": self.task, "verdict": judgement.verdict, "blocks": context.blocks, "viewed": context.viewed}),
            )?,
            Format::Markdown => report::context::markdown(&context, snapshot)?,
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
