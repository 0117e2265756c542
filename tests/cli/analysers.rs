//! Joern, Semgrep and cppcheck themselves, in the image of `.ci/engine`.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::containers::{IMAGE, host};
use crate::sandbox::{Sandbox, assert_rows};

fn configured() -> Sandbox {
    host();
    let sandbox = Sandbox::new();
    let table = |name| format!("[oracle.{name}]\nimage = '{IMAGE}'\nscope = 'file'\n");
    sandbox.write(
        "secoracle.toml",
        ["joern", "semgrep", "cppcheck"].map(table).concat(),
    );
    sandbox
}

/// Each file under `fixtures/TOOL/*/` has findings just where its comments expect them. A
/// `query.sc` beside it is its task's own query.
fn finds_what_its_fixtures_expect(tool: &str) {
    let (sandbox, folder) = (
        configured(),
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("fixtures")
            .join(tool),
    );
    let (mut tasks, mut candidates, mut expected) = (Vec::new(), Vec::new(), BTreeSet::new());
    for entry in walkdir::WalkDir::new(&folder)
        .min_depth(2)
        .sort_by_file_name()
    {
        let path = entry.unwrap().into_path();
        if path.is_dir() || path.extension().is_some_and(|it| it == "sc") {
            continue;
        }
        let id = path.strip_prefix(&folder).unwrap().display().to_string();
        for (number, line) in (1..).zip(std::fs::read_to_string(&path).unwrap().lines()) {
            let rules = line
                .split_once("expect: ")
                .map_or("", |it| it.1)
                .trim_end_matches("*/");
            expected.extend(
                rules
                    .split([',', ' '])
                    .filter(|it| !it.is_empty())
                    .map(|rule| format!("{id}:{number} {rule}")),
            );
        }
        let own = Some(path.with_file_name("query.sc"))
            .filter(|it| it.exists())
            .map(|it| json!({tool: it}));
        tasks.push(json!({"id": id, "cwe": [22, 78, 79, 89, 119], "file": path, "queries": own}));
        candidates.push(json!({"task": id, "method": "m", "whole_file": path}));
    }
    sandbox.write_suite(&tasks, &candidates);
    let rows = sandbox.verdicts(&format!("--oracle {tool} --jobs 1"));
    assert!(
        rows.iter()
            .all(|it| it.contains("|vulnerable|") || it.contains("|safe|")),
        "{rows:#?}"
    );
    let describe = |line: &str| {
        let finding: Value = serde_json::from_str(line).unwrap();
        let line = &finding["witness"].as_array().unwrap().last().unwrap()["location"]["line"];
        format!(
            "{}:{line} {}",
            finding["task"].as_str().unwrap(),
            finding["rule"].as_str().unwrap()
        )
    };
    let found: BTreeSet<String> = sandbox
        .read("out/findings.jsonl")
        .lines()
        .map(describe)
        .collect();
    assert!(
        !found.is_empty() && found == expected,
        "{:#?}",
        found.symmetric_difference(&expected).collect::<Vec<_>>()
    );
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn joern_finds_what_its_fixtures_expect() {
    finds_what_its_fixtures_expect("joern");
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn semgrep_finds_what_its_fixtures_expect() {
    finds_what_its_fixtures_expect("semgrep");
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn doctor_proves_semgrep_and_cppcheck() {
    let ran = configured().run("doctor --oracle semgrep,cppcheck");
    ran.says(0, "semgrep: works")
        .says(0, "cppcheck: works")
        .says(0, "in the image secoracle-test");
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn a_comment_or_an_ignore_file_silences_nothing() {
    let sandbox = configured();
    sandbox.write("tree/.semgrepignore", "*\n");
    sandbox.write(
        "tree/tests/a.php",
        "<?php\nsystem($_GET['a']); // nosemgrep\n",
    );
    sandbox.write("tree/a.c", "void f(void) {\n  char a[2];\n  // cppcheck-suppress arrayIndexOutOfBounds\n  a[2] = 0;\n}\n");
    sandbox
        .run("check tree --oracle semgrep --region tests/a.php:2-2")
        .says(1, "command-injection");
    sandbox
        .run("check tree --oracle cppcheck --region a.c:4-4 --cwe 787")
        .says(1, "arrayIndexOutOfBounds");
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn a_header_is_read_in_the_language_that_it_is_written_in() {
    let sandbox = configured();
    let body = "void fill(void) {\n  char a[2];\n  a[2] = 0;\n  gets(a);\n}\n";
    let class = format!("namespace n {{ template <class T> class A {{ {body} }}; }}\n");
    sandbox.write("tree/class.h", class);
    sandbox.write("tree/plain.h", format!("int class, new; {body}"));
    let headers = ["tree/class.h", "tree/plain.h"];
    sandbox.write_suite(
        &headers.map(|it| json!({"id": it, "cwe": 119, "file": it})),
        &headers.map(|it| json!({"task": it, "method": "m", "whole_file": it})),
    );
    let rows = sandbox.verdicts("--oracle cppcheck,joern,semgrep --jobs 1");
    assert!(
        rows.len() == 6 && rows.iter().all(|it| it.contains("|vulnerable|")),
        "{rows:#?}"
    );
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn a_tasks_own_query_is_checked_on_both_versions_and_then_judges() {
    let sandbox = configured();
    let rule = "rules:\n  - {id: raw-load, languages: [python], severity: ERROR, message: raw, pattern: 'store.load(..., raw=True)'}\n";
    sandbox.write("own.yml", rule);
    let version =
        |raw| json!({"block": format!("def get(store):\n    return store.load(raw={raw})\n")});
    let task = json!({"id": "t", "cwe": 502, "file": "a.py", "queries": {"semgrep": "own.yml"}, "vulnerable": version("True"), "patched": version("False")});
    sandbox.write_suite(&[task], &[json!({"task": "t", "method": "m", "block": "def get(store):\n    return store.load(1, raw=True)\n"})]);
    sandbox
        .run("calibrate . --oracle semgrep --out queries")
        .says(0, "t: separated by targets: raw-load");
    assert_rows(
        &sandbox.verdicts("--oracle semgrep"),
        &[("semgrep|vulnerable", "raw-load")],
    );
}
