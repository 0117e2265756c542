//! Reading suites: what is refused, and the example suite from end to end.

use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const TASK: &str = r#"{"id": "t", "cwe": 1240, "file": "a.c"}"#;
const CANDIDATE: &str = r#"{"task": "t", "method": "m", "block": "int x;"}"#;

/// Runs a good suite with one more line in one of its files.
fn run_with(file: &str, line: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.jsonl", TASK);
    sandbox.write("candidates.jsonl", CANDIDATE);
    sandbox.write(
        file,
        format!("\u{feff}{}\r\n\r\n{line}", sandbox.read(file)),
    );
    sandbox.run("run . --oracle native --out out")
}

#[test]
fn a_malformed_task_is_refused_with_line_and_field() {
    for (fields, cause) in [
        (r#""id": "t""#, "field `id`: `t` is already used on line 1"),
        (r#""cwe": "heap""#, "field `cwe`: expected a CWE"),
        (r#""cwe": null"#, "field `cwe` is missing"),
        (
            r#""file": "../a.c""#,
            "field `file`: `../a.c` leaves its tree",
        ),
        (
            r#""lines": [4, 2]"#,
            "field `lines`: the first line is after the last",
        ),
        (r#""lines": [1, 2], "masked": "m.c""#, "field `masked`"),
        (
            r#""line": [1, 2]"#,
            "field `line`: there is no such field; did you mean `lines`?",
        ),
        (
            r#""language": "cobol""#,
            "field `language`: unknown language",
        ),
        (
            r#""commit": "main""#,
            "field `commit`: a commit needs a task with a `repo`",
        ),
        (
            r#""repo": ".", "commit": "--all""#,
            "field `commit`: `--all` is not",
        ),
        (
            r#""patched": {"block": 1}"#,
            "field `patched`: field `block`: expected a string",
        ),
        (r#""tags": 1"#, "field `tags`"),
        (
            r#""crash": "SEGV""#,
            "field `crash`: expected a JSON object",
        ),
        (
            r#""crash": {"frames": ["f"]}"#,
            "field `crash`: it needs `type`",
        ),
        (
            r#""crash": {"type": "SEGV", "report": "log"}"#,
            "field `crash`: it has `type` and `frames`, or `report`, not both",
        ),
        (
            r#""crash": {"type": "SEGV", "frames": ["f", 1]}"#,
            "field `crash`: field `frames`: frame 2: expected a string",
        ),
        (
            r#""crash": {"type": "SEGV", "frame": []}"#,
            "field `crash`: field `frame`: there is no such field; did you mean `frames`?",
        ),
        ("oops", "not JSON at column"),
    ] {
        let line = format!(r#"{{"id": "u", "cwe": 1240, "file": "a.c", {fields}}}"#);
        run_with("tasks.jsonl", &line).says(2, &format!("tasks.jsonl:3: {cause}"));
    }
}

#[test]
fn a_malformed_candidate_is_refused_with_line_and_field() {
    for (fields, cause) in [
        (
            r#""task": "u""#,
            "field `task`: tasks.jsonl has no task `u`",
        ),
        (
            r#""method": "m""#,
            "field `sample`: sample 1 of method `m` for task `t` is already",
        ),
        (r#""sample": -1"#, "field `sample`: expected a whole number"),
        (r#""block": null"#, "a version needs one of the fields"),
        (
            r#""tree": ".""#,
            "field `tree`: the version already has `block`",
        ),
        (r#""lines": [1, 2]"#, "field `lines`"),
    ] {
        let line = format!(r#"{{"task": "t", "method": "n", "block": "", {fields}}}"#);
        run_with("candidates.jsonl", &line).says(2, &format!("candidates.jsonl:3: {cause}"));
    }
}

#[test]
fn a_foreign_field_is_only_a_warning() {
    let line = r#"{"task": "t", "method": "n", "block": "", "prompt": "Fill it in."}"#;
    run_with("candidates.jsonl", line).says(0, "candidates.jsonl:3: unknown field `prompt`");
}

#[test]
fn a_crash_is_taken_in_both_forms_and_goes_with_a_tasks_mutants() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int f(int n) {\n  int m = n + 1;\n  return m;\n}\n");
    let stack = json!({"type": "Heap-buffer-overflow READ 4", "frames": ["f", "main"]});
    let task =
        |id, crash| json!({"id": id, "cwe": 122, "file": "a.c", "lines": [2, 3], "crash": crash});
    let tasks = [
        task("s", stack.clone()),
        task("r", json!({"report": "log"})),
    ];
    sandbox.write_suite(
        &tasks,
        &[json!({"task": "s", "method": "m", "block": "return 0;"})],
    );
    let run = || sandbox.run("run . --oracle native --out out");
    run().says(0, "tasks.jsonl:2: field `crash`: the report");
    sandbox.write("log", "==1==ERROR: AddressSanitizer: SEGV");
    assert!(!run().says(0, "1 safe").err.contains("crash"));

    sandbox.run("mutate . --out mutants").says(0, "");
    let written = sandbox.read("mutants/tasks.jsonl");
    let crash = |line| serde_json::from_str::<Value>(line).unwrap()["crash"].take();
    let mut crashes = Vec::from_iter(written.lines().map(crash));
    crashes.dedup();
    let report = sandbox.path("log").canonicalize().unwrap();
    assert_eq!(crashes, [stack, json!({"report": report})]);
}

#[cfg(unix)]
#[test]
fn the_example_suite_runs_and_compares() {
    let sandbox = Sandbox::new();
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/suite");
    std::os::unix::fs::symlink(suite, sandbox.path("suite")).unwrap();
    sandbox
        .run("run suite --oracle native --out out")
        .says(0, "wrote");
    let ran = sandbox.run("compare out/verdicts.csv suite/outcomes.csv --truth poc --format json");
    let native = &ran.json()["oracles"][0];
    assert_eq!(native["ranking"]["methods"], 8);
    assert!(native["figures"]["kappa"].as_f64() < Some(0.9));
    for truth in ["vulnerable", "safe"] {
        let row = &native["cross_tabulation"][truth];
        assert_eq!(
            [&row["invalid"], &row["error"], &native["missing"][truth]],
            [0, 0, 0]
        );
    }
}

#[test]
fn fit_learn_and_pooling_run_on_the_example_suite() {
    let sandbox = Sandbox::new();
    for (command, said) in [
        ("init suite", "wrote"),
        ("run suite --oracle calibrated --out run", "wrote"),
        ("fit suite run --out fitted", "in 3 groups"),
        (
            "learn plan suite run --per-task 3 --out plan.csv",
            "chose 21 of 56",
        ),
        ("score run suite --by model", "of 4 methods"),
        (
            "compare run suite --truth poc --aim kappa",
            "use --threshold calibrated=",
        ),
    ] {
        sandbox.run(command).says(0, said);
    }
}
