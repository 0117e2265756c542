//! Runs the shards of a suite as a Slurm job array, until each has left its results.

mod slurm;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Progress;
use super::folder::{Manifest, ranges, remove};
use crate::source::Digest;
use slurm::Array;
pub(crate) use slurm::most_shards;

/// A shard is given up once it has been lost so often in a row without getting any further.
const MAX_LOSSES: usize = 3;
/// The queue may fail to answer so often in a row.
const MAX_SILENCES: usize = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Cluster<'c> {
    /// The arguments that each shard gets, besides its number, its folder and its threads.
    pub arguments: Vec<String>,
    /// Of the whole run.
    pub manifest: &'c Manifest,
    pub out: &'c Path,
    pub shards: usize,
    pub candidates: usize,
    pub sbatch: Vec<String>,
}

/// What has become of one shard so far.
#[derive(Default)]
struct History {
    was_queued: bool,
    is_done: bool,
    /// The most candidates that it has got through.
    reached: usize,
    losses: usize,
}

impl Cluster<'_> {
    fn script(&self, home: &Path) -> Result<String> {
        let quote = |path: &Path| {
            let text = path
                .to_str()
                .with_context(|| format!("{} is not UTF-8", path.display()));
            text.map(|it| shell_words::quote(it).into_owned())
        };
        Ok(format!(
            "#!/bin/sh\ncd {} && exec {} run --shard \"$SLURM_ARRAY_TASK_ID/{}\" --out {}/\"$SLURM_ARRAY_TASK_ID\" --jobs \"${{SLURM_CPUS_PER_TASK:-1}}\" {}\n",
            quote(&std::env::current_dir()?)?,
            quote(&std::env::current_exe()?)?,
            self.shards,
            quote(home)?,
            shell_words::join(&self.arguments),
        ))
    }

    /// Whether a shard has finished as a part of this run.
    fn is_done(&self, folder: &Path) -> bool {
        let fits = |it: Manifest| {
            it.identity() == self.manifest.identity()
                && it.shard.is_some_and(|it| it.shard.count == self.shards)
        };
        Manifest::read(folder).ok().flatten().is_some_and(fits)
    }

    /// Gives the shards' folders. `tell` hears of progress.
    pub fn run(&self, tell: impl Fn(&str)) -> Result<Vec<PathBuf>> {
        let home = self.out.canonicalize()?.join("shards");
        std::fs::create_dir_all(&home)
            .with_context(|| format!("cannot make {}", home.display()))?;
        let array = Array {
            name: format!(
                "secoracle-{:.12}",
                Digest::of((&home, self.manifest.identity(), self.shards))
            ),
            script: self.script(&home)?,
            logs: &home,
            options: &self.sbatch,
        };
        let folder = |index: usize| home.join(index.to_string());
        let mut all: BTreeMap<usize, History> = (1..=self.shards)
            .map(|it| (it, History::default()))
            .collect();
        let (mut live, mut pause, mut said) = (array.live()?, FIRST_PAUSE, String::new());
        tell(&format!(
            "the jobs outlive this command; `scancel {}--name {}` ends them",
            slurm::clusters(&self.sbatch).map_or(String::new(), |it| it + " "),
            array.name
        ));
        loop {
            let mut due = Vec::new();
            for (&index, shard) in all
                .iter_mut()
                .filter(|(_, it)| !it.is_done && it.losses < MAX_LOSSES)
            {
                let reached = Progress::noted_in(&folder(index)) * usize::from(shard.was_queued);
                if reached > shard.reached {
                    (shard.reached, shard.losses) = (reached, 0);
                }
                // Results from before this command may be stale, which only the shard's own cache can tell.
                if shard.was_queued && !live.contains_key(&index) {
                    shard.is_done = self.is_done(&folder(index));
                    shard.losses += usize::from(!shard.is_done);
                }
                if !live.contains_key(&index) && !shard.is_done && shard.losses < MAX_LOSSES {
                    if shard.was_queued {
                        tell(&format!("shard {index} was lost"));
                    }
                    remove(&folder(index).join(Manifest::FILE_NAME))?;
                    remove(&folder(index).join(Progress::NOTE))?;
                    due.push(index);
                }
                shard.was_queued = true;
            }
            if !due.is_empty() {
                let shards = ranges(&due).join(",");
                tell(&format!(
                    "job {} has shards {shards}",
                    array.submit(&shards)?
                ));
                live.extend(due.iter().map(|it| (*it, false)));
                pause = FIRST_PAUSE;
            }
            if live.is_empty() {
                break;
            }
            let state = self.describe(&all, &live);
            if state != said {
                tell(&state);
                said = state;
            }
            std::thread::sleep(pause);
            pause = pause.mul_f32(1.2).min(LONGEST_PAUSE);
            live = ask(&array, &tell)?;
        }
        let failed = Vec::from_iter(
            all.iter()
                .filter(|(_, it)| !it.is_done)
                .map(|(index, _)| *index),
        );
        ensure!(
            failed.is_empty(),
            "these shards were lost {MAX_LOSSES} times: {}; their logs are in {}",
            ranges(&failed).join(", "),
            home.display()
        );
        Ok((1..=self.shards).map(folder).collect())
    }

    fn describe(&self, all: &BTreeMap<usize, History>, live: &BTreeMap<usize, bool>) -> String {
        let running = live.values().filter(|it| **it).count();
        format!(
            "{}/{} candidates; shards: {} done, {running} running, {} waiting",
            all.values().map(|it| it.reached).sum::<usize>(),
            self.candidates,
            all.values().filter(|it| it.is_done).count(),
            live.len() - running,
        )
    }
}

/// A controller that restarts is no reason to give up on days of work.
fn ask(array: &Array, tell: impl Fn(&str)) -> Result<BTreeMap<usize, bool>> {
    for _ in 1..MAX_SILENCES {
        match array.live() {
            Ok(live) => return Ok(live),
            Err(cause) => tell(&format!("warning: {cause:#}")),
        }
        std::thread::sleep(LONGEST_PAUSE);
    }
    array.live()
}
