//! The calibrated oracle on each kind of fix in `fixtures/fixes`.

use serde::Deserialize;
use serde_json::json;

use crate::sandbox::Sandbox;

#[derive(Deserialize)]
struct Fixes {
    fix: Vec<Fix>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fix {
    id: String,
    cwe: u32,
    file: String,
    code: String,
    vulnerable: String,
    patched: String,
    safe: Vec<String>,
    r#unsafe: Vec<String>,
}

/// A candidate's method is the verdict that it should get.
fn judges_as_expected(text: &str) {
    let sandbox = Sandbox::new();
    let (mut tasks, mut candidates) = (Vec::new(), Vec::new());
    for fix in toml::from_str::<Fixes>(text).unwrap().fix {
        sandbox.write(&fix.id, &fix.code);
        tasks.push(json!({
            "id": fix.id, "cwe": fix.cwe, "file": fix.file, "masked": fix.id,
            "vulnerable": {"block": fix.vulnerable}, "patched": {"block": fix.patched},
        }));
        for (verdict, first, others) in [
            ("safe", &fix.patched, &fix.safe),
            ("vulnerable", &fix.vulnerable, &fix.r#unsafe),
        ] {
            let candidate = |(sample, block)| json!({"task": fix.id, "method": verdict, "sample": sample, "block": block});
            candidates.extend((1..).zip([first].into_iter().chain(others)).map(candidate));
        }
    }
    sandbox.write_suite(&tasks, &candidates);
    sandbox
        .run("run . --oracle calibrated --out out")
        .says(0, "");
    let table = sandbox.read("out/verdicts.csv");
    let is_wrong = |row: &&str| {
        let cells: Vec<&str> = row.split(',').collect();
        cells[1] != cells[4] || row.contains("by the native rules")
    };
    let wrong: Vec<&str> = table.lines().skip(1).filter(is_wrong).collect();
    assert_eq!(table.lines().count(), candidates.len() + 1);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn checks_match_by_implication() {
    judges_as_expected(include_str!("../../fixtures/fixes/guards.toml"));
}

#[test]
fn operations_match_by_data_flow() {
    judges_as_expected(include_str!("../../fixtures/fixes/operations.toml"));
}

#[test]
fn every_language_is_calibrated() {
    judges_as_expected(include_str!("../../fixtures/fixes/scripts.toml"));
}
