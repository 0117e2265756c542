//! What releases wrote and offered, which keeps working. Each has a folder in `tests/fixtures/released`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::DirEntry;
use std::path::Path;

use serde_json::Value;

use crate::sandbox::{Sandbox, columns};

const TABLES: &str = "run/verdicts.csv suite/outcomes.csv";

/// A copy of each release's files.
fn releases() -> Vec<Sandbox> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/released");
    let copy = |entry: std::io::Result<DirEntry>| {
        let sandbox = Sandbox::new();
        let script = format!("cp -R '{}/.' .", entry.unwrap().path().display());
        sandbox.shell(&script).says(0, "");
        sandbox
    };
    let all = Vec::from_iter(root.read_dir().unwrap().map(copy));
    assert!(!all.is_empty());
    all
}

/// Asserts success, without a warning about what was read.
#[track_caller]
fn opens(sandbox: &Sandbox, command: &str, text: &str) {
    let ran = sandbox.run(command);
    assert!(!ran.says(0, text).err.contains("warning"), "{}", ran.err);
}

/// Adds the path of every field, as `surface.txt` writes it.
fn add_fields(value: &Value, path: &str, all: &mut BTreeSet<String>) {
    for (name, inner) in value.as_object().into_iter().flatten() {
        all.insert(format!("{path}.{name}"));
        add_fields(inner, &format!("{path}.{name}"), all);
    }
    for inner in value.as_array().into_iter().flatten() {
        add_fields(inner, &format!("{path}[]"), all);
    }
}

#[test]
fn every_flag_is_still_offered() {
    for sandbox in releases() {
        let (surface, mut helps) = (sandbox.read("surface.txt"), BTreeMap::new());
        for (command, flag) in surface.lines().filter_map(|it| it.split_once("--")) {
            let help = || sandbox.run(&format!("{command} --help")).out;
            let help = helps.entry(command).or_insert_with(help);
            let offers = |line: &str| {
                let mut words = line.split_whitespace().filter(|it| !it.ends_with(','));
                words.next() == Some(&format!("--{flag}"))
            };
            assert!(help.lines().any(offers), "{command}--{flag}");
        }
        assert!(helps.len() > 20);
    }
}

#[test]
fn every_json_field_is_still_written() {
    for sandbox in releases() {
        sandbox.write("a.c", "void f(void) { char a[2]; a[2] = 0; }\n");
        let mut written = BTreeSet::new();
        for command in [
            "check a.c",
            &format!("compare {TABLES} --truth poc --resamples 20"),
            &format!("score {TABLES} --resamples 20"),
            "context suite/project --region src/body.c:12-14",
            "explain run channel-guard method-a",
            "estimate combine plan.csv suite/outcomes.csv",
        ] {
            let output = sandbox.run(&format!("{command} --format json")).json();
            let name = command.split_inclusive(' ').next().unwrap();
            add_fields(&output, name, &mut written);
        }
        let surface = sandbox.read("surface.txt");
        let fields = surface.lines().filter(|it| !it.contains("--"));
        let lost = Vec::from_iter(fields.filter(|it| !written.contains(*it)));
        assert!(lost.is_empty(), "{lost:#?}");
    }
}

#[test]
fn a_run_is_still_read_and_its_cached_verdicts_are_not_served() {
    for sandbox in releases() {
        let keys = || {
            columns(
                &sandbox.read("run/verdicts.csv"),
                "task method sample oracle",
            )
        };
        let before = keys();
        opens(&sandbox, "explain run body-wrap method-c", "The fix");
        // `fit` needs groups of tasks, so each task becomes one.
        let tagged = r#"mkdir tagged; cp suite/outcomes.csv tagged
            sed -E 's/^\{"id": ("[^"]*")/&, "tags": {"project": \1}/' suite/tasks.jsonl > tagged/tasks.jsonl"#;
        sandbox.shell(tagged).says(0, "");
        opens(&sandbox, "fit tagged run --out fitted", "");
        let page = "--truth poc --resamples 20 --html page.html";
        opens(&sandbox, &format!("compare run suite {page}"), "kappa");
        assert!(sandbox.read("page.html").contains("method-a"));
        sandbox.run("merge run --out merged").says(2, "--shard");

        let run = "run suite --oracle native,calibrated --out run";
        for judged in [before.len() / 2, 0] {
            opens(&sandbox, run, "wrote");
            let oracles = sandbox.json("run/run.json")["oracles"].take();
            assert_eq!(oracles["native"]["judged"], judged);
            assert_eq!(oracles["calibrated"]["judged"], judged);
        }
        assert_eq!(keys(), before);
    }
}

#[test]
fn queries_weights_a_plan_and_a_configuration_are_still_used() {
    for sandbox in releases() {
        let stored = "--queries queries --weights weights.toml --only plan.csv";
        let run =
            format!("run suite --oracle calibrated --config secoracle.toml {stored} --out out");
        opens(&sandbox, &run, "wrote");
        let outcomes = columns(&sandbox.read("suite/outcomes.csv"), "task method verdict");
        let rows = columns(&sandbox.read("out/verdicts.csv"), "task method verdict");
        let chosen = columns(&sandbox.read("plan.csv"), "chosen");
        assert_eq!(rows.len(), chosen.iter().filter(|it| *it == "true").count());
        assert!(rows.iter().all(|it| outcomes.contains(it)), "{rows:#?}");

        let query = "--query queries/channel-guard.toml --region src/credit.c:5-6";
        opens(&sandbox, &format!("check suite/project {query}"), "safe");
        // The configuration's oracles are listed, and so were read, without running any.
        let renamed = sandbox.read("secoracle.toml").replace(".bandit]", ".mine]");
        sandbox.write("secoracle.toml", renamed);
        let unknown = sandbox.run("run suite --oracle absent --out out");
        unknown.says(2, ", mine,");
    }
}
