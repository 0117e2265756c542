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
        queue.lines().map(read).collect()
    }
}
