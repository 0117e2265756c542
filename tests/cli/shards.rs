//! `--shard`, `merge`, and job arrays on a real Slurm. `.ci/slurm` starts one.

use crate::cache::{CLEAN_LOG, RUN, guards};
use crate::sandbox::{Sandbox, columns, eventually};

fn shard(sandbox: &Sandbox, index: usize, count: usize, options: &str) {
    sandbox
        .run(&format!(
            "{RUN} --shard {index}/{count} --out parts/{index} {options}"
        ))
        .says(0, "wrote");
}

#[test]
fn merged_shards_are_the_whole_run() {
    for (tasks, count) in [(7, 3), (2, 3)] {
        let sandbox = guards(tasks);
        (1..=count).for_each(|index| shard(&sandbox, index, count, ""));
        sandbox.run(&format!("{RUN} --out whole")).says(0, "");
        for folders in ["parts", "parts/3 parts/1 parts/2"] {
            sandbox
                .run(&format!("merge {folders} --out out"))
                .says(0, "wrote out/verdicts.csv");
            assert_eq!(sandbox.results("out"), sandbox.results("whole"));
        }
        let judged =
            |run| sandbox.json(&format!("{run}/run.json"))["oracles"]["native"]["judged"].clone();
        assert_eq!(judged("out"), judged("whole"));
        sandbox
            .run("explain out 1 m --sample 2")
            .says(0, "vulnerable");
    }
}

#[test]
fn the_command_of_the_kubernetes_job_makes_every_shard() {
    let sandbox = Sandbox::new();
    let mut manual = include_str!("../../docs/runs.md").lines();
    let line = manual
        .find(|it| it.contains("JOB_COMPLETION_INDEX"))
        .unwrap();
    let command = line
        .trim_start_matches([' ', '-'])
        .replace("secoracle", "$0");
    sandbox.run("init suite").says(0, "");
    for index in 0..8 {
        sandbox
            .shell(&format!("JOB_COMPLETION_INDEX={index}; {command}"))
            .says(0, "wrote");
    }
    sandbox.run("merge shards --out merged").says(0, "wrote");
    sandbox
        .run("run suite --oracle native --out whole")
        .says(0, "wrote");
    assert_eq!(sandbox.results("merged"), sandbox.results("whole"));
}

#[test]
fn merge_names_what_is_missing_or_does_not_fit() {
    let sandbox = guards(6);
    let refuses = |folders: &str, cause: &str| {
        sandbox
            .run(&format!("merge {folders} --out out"))
            .says(2, cause);
        assert!(!sandbox.path("out/verdicts.csv").exists());
    };
    refuses("parts", "none of the folders");
    shard(&sandbox, 2, 5, "");
    refuses(
        "parts",
        "of 5 shards, these are missing or unfinished: 1, 3-5",
    );
    refuses("parts parts/2", "shard 2 is in both");
    shard(&sandbox, 1, 2, "");
    refuses("parts", "into 2 and 5 shards");
    shard(&sandbox, 2, 2, "--all");
    refuses("parts", "differ in their options");
    sandbox.write(
        "tasks.jsonl",
        sandbox.read("tasks.jsonl").replace("787", "125"),
    );
    shard(&sandbox, 2, 2, "");
    refuses("parts", "differ in tasks.jsonl");
    shard(&sandbox, 1, 2, "");
    sandbox
        .run("merge parts --out parts/1")
        .says(2, "is one of the shards");
    sandbox.run("merge parts --out out").says(0, "wrote");
}

#[test]
fn a_wrong_call_is_refused() {
    let mut sandbox = guards(1);
    sandbox.1.push(("PATH", String::new()));
    for (options, cause) in [
        ("--shard 0/2", "count from 1"),
        ("--shard 3/2", "count from 1"),
        ("--shard 2", "expected I/N"),
        ("--shards 2", "need --executor slurm"),
        ("--shard 1/2 --executor slurm", "cannot be used with"),
        ("--executor slurm", "cannot start squeue"),
    ] {
        sandbox
            .run(&format!("{RUN} --out out {options}"))
            .says(2, cause);
    }
}

/// The tests submit to no cluster but the one that `SLURM_CONF` names.
fn on_slurm(tasks: usize, script: &str) -> Sandbox {
    std::env::var("SLURM_CONF").expect("SLURM_CONF must name the cluster of .ci/slurm");
    let sandbox = guards(tasks);
    let script = format!("cd {}; {script}; {CLEAN_LOG}", sandbox.path("").display());
    sandbox.write(
        "secoracle.toml",
        format!("[oracle.tool]\ncommand = ['sh', '-c', '''{script} ''', '{{output}}']"),
    );
    sandbox
}

#[test]
#[ignore = "needs the cluster of .ci/slurm"]
fn a_job_that_is_cancelled_midway_is_submitted_again() {
    let cancel = r#"if [ "$SLURM_ARRAY_TASK_ID" = 2 ] && ! mkdir first && mkdir second; then scancel ${SLURM_ARRAY_JOB_ID}_2; sleep 60; fi"#;
    let sandbox = on_slurm(7, cancel);
    let run = "run . --oracle tool,calibrated --threat +local";
    let ran = sandbox.shell(&format!(
        "$0 {run} --executor slurm --shards 3 --sbatch=--time=5 --out 'a $b %j'"
    ));
    ran.says(0, "has shards 1-3")
        .says(0, "shard 2 was lost")
        .says(0, "has shards 2\n")
        .says(0, "/37 candidates");
    sandbox.run(&format!("{run} --out whole")).says(0, "");
    assert_eq!(sandbox.results("a $b %j"), sandbox.results("whole"));
    let judged = |run| {
        sandbox.json(&format!("{run}/run.json"))["oracles"]["tool"]["judged"]
            .as_u64()
            .unwrap()
    };
    assert!(judged("a $b %j") < judged("whole"));
}

#[test]
#[ignore = "needs the cluster of .ci/slurm"]
fn a_later_command_takes_over_the_jobs_of_a_killed_one() {
    let sandbox = on_slurm(1, "touch started; until [ -e go ]; do sleep 0.1; done");
    let run = "run . --oracle tool --executor slurm --out out";
    let mut first = sandbox.start(run);
    eventually(|| sandbox.path("started").exists());
    first.kill().and_then(|()| first.wait()).unwrap();
    let ran = sandbox.shell(&format!(
        "$0 {run} 2>&1 | while read -r line; do echo \"$line\"; touch go; done"
    ));
    assert!(
        !ran.says(0, "1 running")
            .says(0, "wrote")
            .out
            .contains("has shards")
    );
    assert_eq!(
        columns(&sandbox.read("out/verdicts.csv"), "verdict"),
        ["safe"; 4]
    );
}

#[test]
#[ignore = "needs the cluster of .ci/slurm"]
fn a_shard_that_never_gets_on_is_given_up() {
    // The tool's parent is a worker, and the worker's parent is the shard.
    let sandbox = on_slurm(1, "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 60");
    let run = "run . --oracle tool --executor slurm --out out";
    sandbox
        .run(run)
        .says(2, "these shards were lost 3 times: 1");
    sandbox
        .run(&format!("{run} --sbatch=--partition=absent"))
        .says(2, "sbatch failed")
        .says(2, "absent");
}

#[test]
#[ignore = "needs the cluster of .ci/slurm"]
fn an_array_is_no_larger_than_the_cluster_allows() {
    on_slurm(7, "true")
        .run("run . --oracle native --executor slurm --shards 7 --out out")
        .says(0, "at most 4 jobs")
        .says(0, "has shards 1-4");
}

/// A second cluster needs Slurm's database. So scripts take the option off, and `squeue` adds the heading that it brings.
#[test]
#[ignore = "needs the cluster of .ci/slurm"]
fn every_command_goes_to_the_cluster_that_sbatch_is_sent_to() {
    let sandbox = on_slurm(1, "sleep 1");
    let script = r#"#!/bin/sh
name=${0##*/} is_named=
for word; do shift; case $word in --clusters=far | -Mfar) is_named=1;; *) set -- "$@" "$word";; esac; done
[ -n "$is_named" ] || exit 1
[ $name != squeue ] || echo 'CLUSTER: far'
PATH=${PATH#*:} exec $name "$@""#;
    for name in ["sbatch", "squeue", "scontrol"] {
        sandbox.write(&format!("bin/{name}"), script);
    }
    let ran = sandbox.shell("chmod +x bin/*; PATH=$PWD/bin:$PATH $0 run . --oracle tool --executor slurm --sbatch=-Mfar --out out");
    assert!(
        !ran.says(0, "scancel --clusters=far --name")
            .err
            .contains("lost")
    );
}

#[test]
#[ignore = "needs the cluster of .ci/slurm, Apptainer, and the tree of .ci/engine"]
fn shards_run_their_pocs_in_apptainer() {
    use crate::poc::{GREET, INJECTION_BLOCKS, INJECTION_ROWS, injection};
    std::env::var("SLURM_CONF").expect("SLURM_CONF must name the cluster of .ci/slurm");
    let sandbox = injection(None, GREET, &INJECTION_BLOCKS[..4]);
    sandbox.write(
        "secoracle.toml",
        format!("[oracle.poc]\nimage = '{}'", crate::apptainer::tree()),
    );
    let rows = sandbox.verdicts("--oracle poc --executor slurm --allow-privileged");
    crate::sandbox::assert_rows(&rows, &INJECTION_ROWS[..4]);
}
