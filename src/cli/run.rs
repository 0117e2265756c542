//! `secoracle run`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Resources, RuleFolders, Threats, Tools, merge, tell, warn};
use crate::oracle::Calibrated;
use crate::oracle::calibrated::Weights;
use crate::run::batch::Batch;
use crate::run::cache::Cache;
use crate::run::cluster::{Cluster, most_shards};
use crate::run::folder::{Manifest, Part, RunFolder, RunWriter, Shards};
use crate::run::workers::Workers;
use crate::run::{Progress, Setup};
use crate::stats::estimate::Plan;
use crate::suite::{Shard, Suite};

const DEFAULT_SHARDS: usize = 16;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Executor {
    /// This machine
    Local,
    /// A job array, whose shards are then merged
    Slurm,
}

/// Judge every candidate of a suite
#[derive(Args)]
pub(super) struct Run {
    /// A folder with tasks.jsonl and candidates.jsonl
    suite: PathBuf,
    /// The oracles to ask, each perhaps with a policy, as in joern:file
    #[arg(long, value_name = "NAME", value_delimiter = ',', required = true)]
    oracle: Vec<String>,
    /// The folder for the results and their cache
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Judge only the candidates in this table, or those that this plan of `learn` or `estimate` chose
    #[arg(long, value_name = "TABLE")]
    only: Option<PathBuf>,
    /// Take the tasks' queries from this folder, as `calibrate` wrote it
    #[arg(long, value_name = "DIR")]
    queries: Option<PathBuf>,
    /// Take the weights behind its score from this file, as `fit` wrote it
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Also write findings that are latent or do not cross the region
    #[arg(long)]
    all: bool,
    /// Judge only the Ith of N even parts of the suite, counting from 1
    #[arg(long, value_name = "I/N", conflicts_with = "executor")]
    shard: Option<Shard>,
    /// Where the work is done
    #[arg(long, value_name = "NAME", default_value = "local")]
    executor: Executor,
    /// The size of the job array [default: 16]
    #[arg(long, value_name = "N")]
    shards: Option<NonZeroUsize>,
    /// An argument for sbatch, as in --sbatch=--time=4:00:00
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    #[command(flatten)]
    judging: Judging,
}

/// The options that `learn run` hands on to its runs.
#[derive(Args, Clone)]
pub(super) struct Judging {
    #[command(flatten)]
    threats: Threats,
    #[command(flatten)]
    tools: Tools,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    resources: Resources,
}

impl Run {
    /// One oracle on this machine.
    pub fn local(
        suite: &Path,
        oracle: &str,
        out: &Path,
        only: Option<&Path>,
        judging: &Judging,
    ) -> Self {
        Self {
            suite: suite.to_owned(),
            oracle: vec![oracle.to_owned()],
            out: out.to_owned(),
            only: only.map(Path::to_owned),
            queries: None,
            weights: None,
            all: false,
            shard: None,
            executor: Executor::Local,
            shards: None,
            sbatch: Vec::new(),
            judging: judging.clone(),
        }
    }

    pub fn execute(self) -> Result<ExitCode> {
        let is_local = self.executor == Executor::Local;
        ensure!(
            !is_local || self.shards.is_none() && self.sbatch.is_empty(),
            "--shards and --sbatch need --executor slurm"
        );
        let is_needed = !self.oracle.iter().all(|it| Setup::is_built_in(it));
        let mut setup = self.judging.tools.setup(
            &self.judging.rules,
            &self.judging.threats.chosen(),
            is_needed,
        )?;
        ensure!(
            self.weights.is_none() || self.oracle.iter().any(|it| it == Calibrated::NAME),
            "--weights needs --oracle calibrated"
        );
        setup.weights = self.weights.as_deref().map(Weights::read).transpose()?;
        let mut suite = Suite::load(&self.suite)?;
        if let Some(table) = &self.only {
            suite
                .keep(Plan::chosen(table)?)
                .with_context(|| table.display().to_string())?;
        }
        let part = self.shard.map(|shard| Part {
            shard,
            tasks: suite.keep_shard(shard),
        });
        setup.choose(&self.oracle, &suite, self.queries.as_deref(), |it| {
            warn(&it)
        })?;
        suite.warnings.iter().for_each(|it| warn(it));
        let options = json!({"oracle": self.oracle, "threat": self.judging.threats.chosen(), "all": self.all});
        let mut manifest = Manifest::new(
            &self.suite,
            &self.files(is_needed),
            &setup.added_rules,
            options,
        )?;
        manifest.shard = part;
        let mut folder = RunFolder::hold(&self.out, tell)?;
        match is_local {
            true => self.judge(
                &suite,
                &self.judging.resources.workers(setup)?,
                manifest,
                &mut folder,
            )?,
            false => self.submit(&suite, manifest, is_needed, &mut folder)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The files that bear on the results, each after its option.
    fn files(&self, needs_config: bool) -> Vec<(&str, &Path)> {
        let all = [
            ("--only", self.only.as_deref()),
            ("--queries", self.queries.as_deref()),
            ("--weights", self.weights.as_deref()),
            ("--config", self.judging.tools.file(needs_config)),
        ];
        all.into_iter()
            .filter_map(|(option, path)| Some((option, path?)))
            .collect()
    }

    fn judge(
        &self,
        suite: &Suite,
        workers: &Workers,
        mut manifest: Manifest,
        folder: &mut RunFolder,
    ) -> Result<()> {
        let (cache, mut writer) = (Cache::open(&self.out)?, RunWriter::create(folder)?);
        let mut progress = Progress::of_candidates(suite.candidate_count());
        if self.shard.is_some() {
            progress.note_in(&self.out);
        }
        let batch = Batch {
            workers,
            cache: &cache,
            all_findings: self.all,
            progress: &|| progress.advance(),
        };
        let mut warned = None;
        let efforts = batch.run(suite, |key, oracle, judgement| {
            if let Some(grounds) = &judgement.grounds
                && warned.replace(key.task.clone()).as_ref() != Some(&key.task)
            {
                for fault in grounds.query.faults() {
                    warn(&format!("task `{}`: {fault}", key.task));
                }
            }
            writer.record(key, oracle, judgement)
        })?;
        drop(progress);
        for (oracle, effort) in self.oracle.iter().zip(efforts) {
            manifest.add(oracle, effort);
        }
        writer.finish(&manifest).map(|summary| tell(&summary))
    }

    fn submit(
        &self,
        suite: &Suite,
        mut manifest: Manifest,
        needs_config: bool,
        folder: &mut RunFolder,
    ) -> Result<()> {
        let rules = self
            .judging
            .rules
            .folders
            .iter()
            .map(|it| ("--rules", &**it));
        let files = self.files(needs_config).into_iter().chain(rules);
        let mut arguments =
            Vec::from_iter(files.map(|(option, path)| format!("{option}={}", path.display())));
        arguments.push(format!("--oracle={}", self.oracle.join(",")));
        arguments.push(format!("--memory={}", self.judging.resources.memory));
        let threats = self.judging.threats.chosen();
        let threats = threats.iter().filter_map(ValueEnum::to_possible_value);
        arguments.extend(threats.map(|it| format!("--threat={}", it.get_name())));
        let flags = [
            ("--all", self.all),
            ("--allow-local", self.judging.tools.allow_local),
            ("--allow-privileged", self.judging.tools.allow_privileged),
            ("--allow-network", self.judging.tools.allow_network),
        ];
        arguments.extend(flags.iter().filter(|it| it.1).map(|it| it.0.to_owned()));
        arguments.extend(["--".to_owned(), self.suite.display().to_string()]);
        let cores = self
            .judging
            .resources
            .jobs
            .jobs
            .map(|it| format!("--cpus-per-task={it}"));
        let mut shards = self
            .shards
            .map_or(DEFAULT_SHARDS, NonZeroUsize::get)
            .min(suite.entries.len().max(1));
        if let Some(most) = most_shards(&self.sbatch).filter(|it| *it < shards) {
            ensure!(
                most > 0,
                "this cluster takes no job arrays; run each part with --shard"
            );
            warn(&format!(
                "an array has at most {most} jobs here, so there are {most} shards"
            ));
            shards = most;
        }
        let cluster = Cluster {
            arguments,
            manifest: &manifest,
            out: &self.out,
            shards,
            candidates: suite.candidate_count(),
            sbatch: cores.into_iter().chain(self.sbatch.clone()).collect(),
        };
        let mut shards = Shards::find(&cluster.run(tell)?)?;
        manifest.oracles = shards.manifest.oracles;
        shards.manifest = manifest;
        merge::join(&shards, folder)
    }
}
