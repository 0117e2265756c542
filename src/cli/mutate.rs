//! `secoracle mutate`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Map, json};

use super::suite_folder::SuiteFolder;
use super::{Jobs, warn};
use crate::builder::mutate::{Mutation, Recipe, mutant_tasks};
use crate::engine::threads::guarded;
use crate::run::workers::in_order;
use crate::suite::{Draft, Entry, Site, Suite};

/// Make a suite of mutants: tasks whose code is written differently and does the same
#[derive(Args)]
pub(super) struct Mutate {
    /// A folder with tasks.jsonl
    suite: PathBuf,
    /// The folder for the new suite
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many mutants each task gets, at most
    #[arg(long, value_name = "N", default_value_t = 3)]
    count: u32,
    /// How many changes each mutant has, at most
    #[arg(long, value_name = "N", default_value_t = 3)]
    steps: u32,
    /// Where the random numbers start
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The kinds of change [default: all]
    #[arg(long = "kind", value_name = "KIND", value_enum, value_delimiter = ',')]
    kinds: Vec<Mutation>,
    #[command(flatten)]
    jobs: Jobs,
}

impl Mutate {
    pub fn execute(self) -> Result<ExitCode> {
        let (suite, folder) = (
            Suite::load_tasks(&self.suite)?,
            SuiteFolder::open(&self.out, "mutate.json")?,
        );
        ensure!(
            self.out.canonicalize().ok() != self.suite.canonicalize().ok(),
            "--out names the suite itself"
        );
        let (mut mutants, mut unchanged) = (Draft::default(), Map::new());
        let recipe = Recipe {
            count: self.count,
            steps: self.steps,
            seed: self.seed,
            kinds: self.kinds,
        };
        let mutate =
            |entry: &Entry| guarded(|| mutant_tasks(&Site::open(&entry.task)?, &recipe)).flatten();
        in_order(
            &suite.entries,
            self.jobs.count(),
            mutate,
            |Entry { task, .. }, made| {
                let cause = match made {
                    Ok(made) if made.is_empty() => {
                        "no change fits a function of its region".to_owned()
                    }
                    Ok(made) => {
                        made.into_iter().for_each(|it| it.add_to(&mut mutants));
                        return Ok(());
                    }
                    Err(cause) => format!("{cause:#}"),
                };
                warn(&format!("task `{}` has no mutant: {cause}", task.id));
                unchanged.insert(task.id.clone(), json!(cause));
                Ok(())
            },
        )?;
        ensure!(!mutants.tasks.is_empty(), "no task has a mutant");
        folder.fill(
            mutants,
            json!({"seed": self.seed, "without_mutants": unchanged}),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
