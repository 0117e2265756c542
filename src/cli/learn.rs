//! `secoracle learn`

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};

use super::run::Judging;
use super::tables::{self, Budget, Output};
use super::{run, tell, warn, write};
use crate::oracle::Calibrated;
use crate::report::{self, counted};
use crate::run::folder::{Manifest, Run, RunFolder, VERDICTS};
use crate::run::learning::{Study, read_outcomes};
use crate::stats::estimate::Plan;
use crate::stats::{Bootstrap, Leaderboard};
use crate::suite::{Entry, Key, Suite, list_text};

/// Learn the verdicts of all candidates from a few PoC runs for each task
#[derive(Args)]
pub(super) struct Learn {
    #[command(subcommand)]
    step: Step,
    /// The oracle whose outcomes are learned from
    #[arg(long, value_name = "ORACLE", default_value = "poc", global = true)]
    truth: String,
    /// The static oracle to start from [default: calibrated, or else native]
    #[arg(long, value_name = "NAME", global = true)]
    oracle: Option<String>,
}

#[derive(Subcommand)]
enum Step {
    /// Choose the candidates whose outcomes say most about the rest
    Plan {
        #[command(flatten)]
        judged: Judged,
        #[command(flatten)]
        allowance: Allowance,
        #[command(flatten)]
        known: Known,
        /// Where the plan is written, for `run --only`
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Give every candidate a verdict and a probability, as the oracle `learned`
    Apply {
        #[command(flatten)]
        judged: Judged,
        /// Verdict tables with outcomes, or the folders of runs
        #[arg(value_name = "TABLE", required = true, value_parser = tables::table())]
        outcomes: Vec<PathBuf>,
        /// Where the verdict table is written
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Do it all: judge statically, plan, run the PoCs, apply, and print the leaderboard
    Run(Box<Rounds>),
}

#[derive(Args)]
struct Judged {
    /// A folder with tasks.jsonl and candidates.jsonl
    suite: PathBuf,
    /// The folder that `run` wrote for that suite
    run: PathBuf,
}

#[derive(Args)]
#[group(required = true, multiple = true)]
struct Allowance {
    /// The most runs for a task
    #[arg(long, value_name = "K")]
    per_task: Option<NonZeroUsize>,
    /// The most runs in all, spread by the tasks' uncertainty: a number, or a share such as 5%
    #[arg(long, value_name = "N", value_parser = Budget::parse)]
    budget: Option<Budget>,
}

impl Allowance {
    /// For a task, and in all.
    fn limits(&self, suite: &Suite) -> [Option<usize>; 2] {
        [
            self.per_task.map(NonZeroUsize::get),
            self.budget.map(|it| it.of(suite.candidate_count())),
        ]
    }
}

#[derive(Args)]
struct Known {
    /// Outcomes that are at hand already. They do not count against the limits
    #[arg(long = "known", value_name = "TABLE", value_parser = tables::table())]
    tables: Vec<PathBuf>,
}

#[derive(Args)]
struct Rounds {
    /// A folder with tasks.jsonl and candidates.jsonl
    suite: PathBuf,
    #[command(flatten)]
    allowance: Allowance,
    /// Spend the runs in so many rounds, each planned from the outcomes before it
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    #[command(flatten)]
    known: Known,
    /// The folder for all results. The same command goes on from what it holds
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    output: Output,
}

impl Learn {
    pub fn execute(self) -> Result<ExitCode> {
        let is_truth = |it: &str| it.eq_ignore_ascii_case(&self.truth);
        ensure!(
            !self.oracle.as_deref().is_some_and(is_truth),
            "the static oracle cannot be the truth `{}`",
            self.truth
        );
        match &self.step {
            Step::Plan {
                judged,
                allowance,
                known,
                out,
            } => {
                let suite = load(&judged.suite)?;
                let study = self.study(&suite, judged, &known.tables)?;
                let [per_task, budget] =
                    allowance.limits(&suite).map(|it| it.unwrap_or(usize::MAX));
                let plan = study.plan(|_| per_task, budget);
                write(out, &list_text(&plan)?)?;
                let all = counted(suite.candidate_count(), "candidate");
                tell(&format!(
                    "chose {} of {all}\nwrote {}",
                    plan.len(),
                    out.display()
                ));
            }
            Step::Apply {
                judged,
                outcomes,
                out,
            } => {
                let suite = load(&judged.suite)?;
                apply(&self.study(&suite, judged, outcomes)?, &suite, out)?;
            }
            Step::Run(rounds) => self.run(rounds)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn study<'s>(
        &self,
        suite: &'s Suite,
        judged: &Judged,
        tables: &[PathBuf],
    ) -> Result<Study<'s>> {
        let outcomes = read_outcomes(tables, &self.truth)?;
        if let Some(manifest) = Manifest::read(&judged.run)?
            && !manifest.is_of(&judged.suite)?
        {
            warn(&format!(
                "the suite has changed since {} was written; run it again",
                judged.run.display()
            ));
        }
        let mut study = Study::new(suite, &Run(&judged.run), self.oracle.as_deref(), warn)?;
        study.teach(outcomes, warn);
        Ok(study)
    }

    /// The plan holds the picks of all rounds so far, and the cache their outcomes. So to resume is to run the plan again.
    fn run(&self, rounds: &Rounds) -> Result<()> {
        let Rounds {
            out,
            judging,
            known,
            ..
        } = rounds;
        let suite = Suite::load(&rounds.suite)?;
        let _held = RunFolder::hold(out, tell)?;
        let judged = Judged {
            suite: rounds.suite.clone(),
            run: out.join("static"),
        };
        let oracle = self.oracle.as_deref().unwrap_or(Calibrated::NAME);
        run::Run::local(&judged.suite, oracle, &judged.run, None, judging).execute()?;
        let mut study = self.study(&suite, &judged, &known.tables)?;

        let (file, runs) = (out.join("plan.csv"), out.join("poc"));
        let mut chosen = if file.exists() {
            Plan::chosen(&file)?
        } else {
            Vec::new()
        };
        let all: HashSet<&Key> = suite
            .entries
            .iter()
            .flat_map(|it| &it.candidates)
            .map(|it| &it.key)
            .collect();
        chosen.retain(|it| all.contains(it));
        let confirm = |study: &mut Study, chosen: &[Key]| -> Result<()> {
            write(&file, &list_text(chosen)?)?;
            run::Run::local(&judged.suite, &self.truth, &runs, Some(&file), judging).execute()?;
            let tables = [&known.tables[..], &[runs.join(VERDICTS)]].concat();
            study.teach(read_outcomes(&tables, &self.truth)?, |_| {});
            Ok(())
        };
        if !chosen.is_empty() {
            confirm(&mut study, &chosen)?;
        }
        for round in 1..=usize::from(rounds.rounds) {
            let so_far = |all: usize| all.saturating_mul(round).div_ceil(rounds.rounds.into());
            let [per_task, budget] = rounds
                .allowance
                .limits(&suite)
                .map(|it| it.map_or(usize::MAX, so_far));
            let done: HashSet<&Key> = chosen.iter().collect();
            let room = |entry: &Entry| {
                per_task.saturating_sub(
                    entry
                        .candidates
                        .iter()
                        .filter(|it| done.contains(&it.key))
                        .count(),
                )
            };
            let new = study.plan(room, budget.saturating_sub(chosen.len()));
            if !new.is_empty() {
                tell(&format!(
                    "round {round} of {}: {}",
                    rounds.rounds,
                    counted(new.len(), "run")
                ));
                chosen.extend(new);
                confirm(&mut study, &chosen)?;
            }
        }

        let learned = [out.join("learned.csv")];
        let confirmed = apply(&study, &suite, &learned[0])?;
        ensure!(
            confirmed > 0,
            "no run gave an outcome, so there is no leaderboard; {} has the reasons",
            runs.join(VERDICTS).display()
        );
        let mut frame = tables::join(&learned, &Leaderboard::TYPES)?;
        frame.label(&suite);
        // Resampling tasks would not show the errors of the predictions.
        let leaderboard = Leaderboard::new(
            &frame,
            &[],
            Bootstrap {
                resamples: 0,
                seed: 1,
            },
        );
        rounds
            .output
            .give(&leaderboard, &report::leaderboard::book(&leaderboard))
    }
}

fn load(folder: &Path) -> Result<Suite> {
    Suite::load(folder).inspect(|it| it.warnings.iter().for_each(|it| warn(it)))
}

/// Returns how many outcomes were learned from.
fn apply(study: &Study, suite: &Suite, out: &Path) -> Result<usize> {
    let (text, known) = study.table()?;
    write(out, &text)?;
    let (outcomes, others) = (
        counted(known, "outcome"),
        counted(suite.candidate_count() - known, "other candidate"),
    );
    tell(&format!(
        "learned from {outcomes} about {others}\nwrote {}",
        out.display()
    ));
    Ok(known)
}
