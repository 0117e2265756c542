//! `secoracle rules`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};

use super::{Jobs, RuleFolders, print};
use crate::lang;
use crate::report;
use crate::rules::Rules;
use crate::run::fixtures;

/// List, show and test rules
#[derive(Args)]
pub(super) struct RulesCommand {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    rules: RuleFolders,
}

#[derive(Subcommand)]
enum Action {
    /// List every rule
    List,
    /// Tabulate, in Markdown, which libraries have sources and sinks for each language and CWE
    Coverage,
    /// Describe one rule
    Show {
        /// The rule's id
        id: String,
    },
    /// Test rules against the expectations in fixtures; exits with 1 if any fails
    Test {
        /// Fixtures or folders of them [default: the built-in ones and those in each --rules DIR]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        jobs: Jobs,
    },
}

impl RulesCommand {
    pub fn execute(self) -> Result<ExitCode> {
        let folders = &self.rules.folders;
        match self.action {
            Action::List => print(&report::rules::list(&Rules::load(folders, lang::grammar)?))?,
            Action::Coverage => print(&report::coverage::page(&Rules::load(
                folders,
                lang::grammar,
            )?))?,
            Action::Show { id } => {
                let rules = Rules::load(folders, lang::grammar)?;
                let unknown = || format!("there is no rule `{id}`; see `secoracle rules list`");
                let rule = rules.rule(&id).with_context(unknown)?;
                print(&report::rules::show(rule, &rules))?;
            }
            Action::Test { paths, jobs } => {
                let outcome = fixtures::test(&paths, folders, jobs.count())?;
                print(&report::rules::test(&outcome))?;
                if outcome.failed() > 0 {
                    return Ok(ExitCode::FAILURE);
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
