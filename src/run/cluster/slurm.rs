//! Slurm's commands. An array is known by its name, so a later process can take it over.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub(super) struct Array<'a> {
    pub name: String,
    pub script: String,
    /// The folder for each shard's log.
    pub logs: &'a Path,
    /// The user's arguments for `sbatch`.
    pub options: &'a [String],
}

fn output(command: &mut Command, input: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    let child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = child.with_context(|| format!("cannot start {program}"))?;
    // One that refuses its arguments reads nothing, and says why.
    let _ = child
        .stdin
        .take()
        .map(|mut it| it.write_all(input.as_bytes()));
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The option for the other commands that names the clusters which `sbatch` is sent to.
pub(super) fn clusters(options: &[String]) -> Option<String> {
    let named = |(at, option): (usize, &String)| match option.split_once('=') {
        Some(("--clusters" | "--cluster", names)) => Some(names.to_owned()),
        None if ["--clusters", "--cluster", "-M"].contains(&&**option) => {
            options.get(at + 1).cloned()
        }
        _ => option.strip_prefix("-M").map(str::to_owned),
    };
    let names = options.iter().enumerate().filter_map(named).next_back();
    let names = names.or(std::env::var("SBATCH_CLUSTERS").ok());
    names
        .filter(|it| !it.is_empty())
        .map(|it| format!("--clusters={it}"))
}

/// The most shards that an array may have, if Slurm says. Indices lie below `MaxArraySize`, and ours start at 1.
pub(crate) fn most_shards(options: &[String]) -> Option<usize> {
    let mut command = Command::new("scontrol");
    let said = output(command.args(clusters(options)).args(["show", "config"]), "").ok()?;
    let limit = |name: &str| {
        let value = said.split_once(name)?.1.trim_start_matches([' ', '=']);
        value
            .split(|it: char| !it.is_ascii_digit())
            .next()?
            .parse::<usize>()
            .ok()
    };
    let limits = [
        limit("MaxArraySize").map(|it| it.saturating_sub(1)),
        limit("max_array_tasks"),
    ];
    limits.into_iter().flatten().min()
}

impl Array<'_> {
    /// `shards` is a list such as `2,4-7`. Gives the job's id.
    pub fn submit(&self, shards: &str) -> Result<String> {
        let logs = self.logs.to_string_lossy();
        // In the pattern of a log's name, nothing can stand for one.
        ensure!(
            !logs.contains('\\'),
            "Slurm cannot write to {logs}, whose name has a backslash"
        );
        let log = format!("--output={}/%a.log", logs.replace('%', "%%"));
        let mut command = Command::new("sbatch");
        command.args(self.options).args([
            "--parsable",
            &log,
            "--open-mode=append",
            "--job-name",
            &self.name,
            "--array",
            shards,
        ]);
        output(&mut command, &self.script)
    }

    /// The shards that the queue still has, each with whether it has started.
    pub fn live(&self) -> Result<BTreeMap<usize, bool>> {
        let mut command = Command::new("squeue");
        // These would narrow what it shows.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_"))
        {
            command.env_remove(name);
        }
        command.args(clusters(self.options));
        let queue = output(
            command.args([
                "--me",
                "--all",
                "--noheader",
                "--array",
                "--format=%K %t",
                "--name",
                &self.name,
            ]),
            "",
        )?;
        let read = |line: &str| {
            let shard = line
                .split_once(' ')
                .and_then(|(index, state)| Some((index.parse().ok()?, state != "PD")));
            shard.with_context(|| format!("squeue printed `{line}`"))
        };
        queue
            .lines()
            .filter(|it| !it.is_empty() && !it.starts_with("CLUSTER:"))
            .map(read)
            .collect()
    }
}
