//! `secoracle estimate`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::tables::{self, Budget, Input, Output, Pooling};
use super::{tell, write};
use crate::report::{self, counted};
use crate::stats::estimate::{Plan, Population};

/// Estimate the PoC's leaderboard from static verdicts and a sample of PoC runs
#[derive(Args)]
pub(super) struct Estimate {
    #[command(subcommand)]
    step: Step,
    /// The oracle whose leaderboard is wanted
    #[arg(long, value_name = "ORACLE", default_value = "poc", global = true)]
    truth: String,
}

#[derive(Subcommand)]
enum Step {
    /// Choose the candidates to run
    Plan {
        #[command(flatten)]
        design: Design,
        /// Where the plan is written, for `run --only` and `estimate combine`
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Combine a plan with the outcomes of its runs
    Combine {
        /// The file that `estimate plan` wrote
        plan: PathBuf,
        /// Verdict tables with the truth's rows for the chosen candidates
        #[arg(value_name = "TABLE", required = true, value_parser = tables::table())]
        outcomes: Vec<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Try many plans where every outcome is known, to see what the intervals are worth
    Replay {
        #[command(flatten)]
        design: Design,
        /// How many plans to try
        #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        rounds: u32,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Args)]
struct Design {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    pooling: Pooling,
    /// The static oracle [default: the only one besides the truth]
    #[arg(long, value_name = "NAME")]
    oracle: Option<String>,
    /// How many candidates may be run: a number, or a share such as 20%
    #[arg(long, value_name = "N", value_parser = Budget::parse)]
    budget: Budget,
    /// Where the random numbers start
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Estimate {
    pub fn execute(self) -> Result<ExitCode> {
        match self.step {
            Step::Plan { design, out } => {
                let mut frame = design.pooling.read(&design.input, &[])?;
                let (oracle, population) =
                    Population::beside(&mut frame, &self.truth, design.oracle.as_deref())?;
                let sample =
                    population.plan(design.budget.of(population.units.len()), design.seed)?;
                write(&out, &Plan::new(&population, &oracle, &sample).text()?)?;
                let chosen = sample.chosen.iter().filter(|it| **it).count();
                tell(&format!(
                    "chose {chosen} of {}\nwrote {}",
                    counted(sample.chosen.len(), "candidate"),
                    out.display()
                ));
            }
            Step::Combine {
                plan,
                mut outcomes,
                output,
            } => {
                outcomes.push(plan.clone());
                let (plan, mut frame) =
                    (Plan::read(&plan)?, tables::join(&outcomes, &[Plan::POOL])?);
                frame.pool(&[Plan::POOL]);
                let (population, sample) = plan.open(&frame)?;
                let estimates = population.estimate(&sample, frame.answers(&self.truth)?)?;
                output.give(&estimates, &report::estimate::estimates(&estimates))?;
            }
            Step::Replay {
                design,
                rounds,
                output,
            } => {
                let mut frame = design.pooling.read(&design.input, &[])?;
                let truth = frame.answers(&self.truth)?.to_vec();
                let (_, population) =
                    Population::beside(&mut frame, &self.truth, design.oracle.as_deref())?;
                let budget = design.budget.of(population.units.len());
                let replay = population.replay(&truth, budget, rounds, design.seed)?;
                output.give(&replay, &report::estimate::replay(&replay))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
