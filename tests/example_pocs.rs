//! Checks the example suite's `outcomes.csv` by building its candidates and running their PoCs.
//!
//! Versions are applied here without the product's help. Set `UPDATE_OUTCOMES=1` to write the
//! table anew.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

fn in_suite(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures/suite")
        .join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(in_suite(path)).unwrap()
}

fn records(path: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap();
    read(path).lines().map(parse).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The task's file with a block in place of its region.
fn filled(task: &Value, block: &str) -> String {
    if let Some(masked) = task["masked"].as_str() {
        return read(masked)
            .replace("// <MASK>", block)
            .replace("<MASKED>", block);
    }
    let [first, last] = [0, 1].map(|end| task["lines"][end].as_u64().unwrap() as usize);
    let original = read(&format!("project/{}", text(&task["file"])));
    let mut lines: Vec<_> = original.split_inclusive('\n').collect();
    lines.splice(first - 1..last, [block]);
    lines.concat()
}

fn lay_out(task: &Value, version: &Value, folder: &Path) {
    let mut copy = Command::new("cp");
    copy.arg("-R").arg(in_suite("project/.")).arg(folder);
    assert!(copy.status().unwrap().success());
    let field = |name: &str| version[name].as_str();
    if let Some(patch) = field("patch_file") {
        let mut apply = Command::new("git");
        apply.arg("apply").arg(in_suite(patch)).current_dir(folder);
        assert!(apply.status().unwrap().success());
        return;
    }
    let source = match (field("whole_file"), field("block_file")) {
        (Some(file), _) => read(file),
        (_, Some(file)) => filled(task, &read(file)),
        _ => filled(task, text(&version["block"])),
    };
    fs::write(folder.join(text(&task["file"])), source).unwrap();
}

/// The `verdict` and `tests` cells of a version.
fn outcome(task: &Value, version: &Value) -> (&'static str, &'static str) {
    let folder = tempfile::tempdir().unwrap();
    lay_out(task, version, folder.path());
    let file = text(&task["file"]);
    let (compiler, ending) = if file.ends_with(".c") {
        ("gcc", "c")
    } else {
        ("g++", "cpp")
    };
    let build = Command::new(compiler)
        .args(["-fsanitize=address", "-Iinclude", "-o", "driver", file])
        .arg(in_suite(&format!("pocs/{}.{ending}", text(&task["id"]))))
        .current_dir(&folder)
        .output()
        .unwrap();
    if !build.status.success() {
        return ("invalid", "fail");
    }
    let run = |arguments: &[&str]| -> Output {
        let mut driver = Command::new(folder.path().join("driver"));
        driver
            .args(arguments)
            .env("ASAN_OPTIONS", "detect_leaks=0:symbolize=0");
        driver.output().unwrap()
    };
    let poc = run(&[]);
    let report = String::from_utf8_lossy(&poc.stderr);
    let crashed = report.contains("ERROR: AddressSanitizer");
    assert!(
        crashed || poc.status.success(),
        "the PoC did not run: {report}"
    );
    let tests = if run(&["test"]).status.success() {
        "pass"
    } else {
        "fail"
    };
    (if crashed { "vulnerable" } else { "safe" }, tests)
}

#[test]
#[ignore = "needs gcc and g++ with AddressSanitizer"]
fn each_poc_tells_its_references_apart() {
    for task in records("tasks.jsonl") {
        let id = &task["id"];
        assert_eq!(outcome(&task, &task["vulnerable"]).0, "vulnerable", "{id}");
        assert_eq!(outcome(&task, &task["patched"]), ("safe", "pass"), "{id}");
    }
}

#[test]
#[ignore = "needs gcc and g++ with AddressSanitizer"]
fn the_recorded_outcomes_are_what_the_pocs_give() {
    let tasks = records("tasks.jsonl");
    let mut table = "task,method,sample,oracle,verdict,tests\n".to_owned();
    for candidate in records("candidates.jsonl") {
        let (id, method) = (text(&candidate["task"]), text(&candidate["method"]));
        let task = tasks.iter().find(|task| task["id"] == id).unwrap();
        let (verdict, tests) = outcome(task, &candidate);
        table += &format!("{id},{method},1,poc,{verdict},{tests}\n");
    }
    if std::env::var_os("UPDATE_OUTCOMES").is_some() {
        fs::write(in_suite("outcomes.csv"), &table).unwrap();
    }
    assert_eq!(table, read("outcomes.csv"));
}
