//! Joern, Semgrep and cppcheck themselves, in the image of `.ci/engine`; Bandit, gosec and flawfinder on the host.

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
    let sandbox = configured();
    let few = "[oracle.semgrep]\nlanguages = ['c', 'typescript']";
    sandbox.write(
        "secoracle.toml",
        sandbox
            .read("secoracle.toml")
            .replace("[oracle.semgrep]", few),
    );
    let ran = sandbox.run("doctor --oracle semgrep,cppcheck");
    ran.says(
        0,
        "semgrep: works: it tells the samples apart in C, TypeScript;",
    )
    .says(0, "cppcheck: works: it tells the samples apart in C, C++;")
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

#[test]
#[ignore = "needs Bandit, gosec and flawfinder on PATH"]
fn the_presets_run_their_tools_and_no_comment_silences_them() {
    let go = |import: &str, call: &str| {
        format!("package a\n\nimport \"{import}\"\n\nfunc F(a string) {{\n\t{call}\n}}\n")
    };
    let (run, windows) = (
        go("os/exec", "_ = exec.Command(a + \"x\") // #nosec"),
        "//go:build windows\n\n",
    );
    let cases = [
        (
            "bandit",
            94,
            "a.py",
            "def f(a):\n    return eval(a)  # nosec\n".to_owned(),
            "vulnerable",
        ),
        (
            "bandit",
            78,
            "a.py",
            "def f(a):\n    return eval(a)\n".to_owned(),
            "safe",
        ),
        (
            "bandit",
            94,
            "a.py",
            "def f(a):\n    print a\n".to_owned(),
            "unknown",
        ),
        ("bandit", 1333, "a.py", "a = 1\n".to_owned(), "unknown"),
        (
            "flawfinder",
            787,
            "a.c",
            "void f(char *a) { gets(a); /* Flawfinder: ignore */ }\n".to_owned(),
            "vulnerable",
        ),
        (
            "flawfinder",
            787,
            "a.c",
            "void f(char *a) { *a = 0; }\n".to_owned(),
            "safe",
        ),
        ("gosec", 78, "a.go", run.clone(), "vulnerable"),
        (
            "gosec",
            78,
            "a.go",
            go("os/exec", "_ = exec.Command(\"ls\")"),
            "safe",
        ),
        (
            "gosec",
            78,
            "a.go",
            go("example.invalid/absent", "absent.Run(a)"),
            "unknown",
        ),
        ("gosec", 78, "a.go", format!("{windows}{run}"), "unknown"),
    ];
    for tool in ["bandit", "flawfinder", "gosec"] {
        let (sandbox, own) = (Sandbox::new(), || {
            cases.iter().enumerate().filter(|it| it.1.0 == tool)
        });
        sandbox.write_suite(
            &Vec::from_iter(own().map(|(id, it)| json!({"id": id, "cwe": it.1, "file": it.2}))),
            &Vec::from_iter(
                own().map(|(id, it)| json!({"task": id, "method": "m", "block": it.3})),
            ),
        );
        let rows = sandbox.verdicts(&format!("--oracle {tool} --jobs 1"));
        let verdicts = Vec::from_iter(rows.iter().map(|it| it.split('|').nth(1).unwrap()));
        assert_eq!(
            verdicts,
            Vec::from_iter(own().map(|it| it.1.4)),
            "{rows:#?}"
        );
        sandbox
            .run(&format!("doctor --oracle {tool}"))
            .says(0, "works: it tells");
    }
}
