//! `mutate`, and the robustness that `calibrate` reports, on a small program in each language.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, columns};

const SUITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/mutate");
const KINDS: [&str; 10] = [
    "rename-local",
    "rename-function",
    "invert",
    "nest",
    "guard",
    "swap",
    "temporary",
    "loop",
    "helper",
    "api",
];

fn mutate(sandbox: &Sandbox, options: &str) -> Vec<Value> {
    let ran = sandbox
        .command(&format!("mutate --out . {options}"))
        .arg(SUITE)
        .output()
        .unwrap();
    assert!(
        ran.status.success() && !ran.stderr.starts_with(b"warning"),
        "{options}: {}",
        String::from_utf8_lossy(&ran.stderr)
    );
    sandbox
        .read("tasks.jsonl")
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect()
}

#[track_caller]
fn assert_outcomes(sandbox: &Sandbox, oracles: &str, tests: &str) {
    sandbox
        .run(&format!("run . --out out --oracle {oracles}"))
        .says(0, "");
    for row in columns(
        &sandbox.read("out/verdicts.csv"),
        "method verdict tests task oracle reason",
    ) {
        assert!(
            [
                format!("vulnerable|vulnerable|{tests}|"),
                format!("patched|safe|{tests}|")
            ]
            .iter()
            .any(|it| row.starts_with(it)),
            "{row}"
        );
    }
}

#[test]
fn every_kind_applies_in_every_language_and_keeps_the_verdicts() {
    for kind in KINDS {
        let sandbox = Sandbox::new();
        assert!(
            mutate(&sandbox, &format!("--kind {kind} --count 1"))
                .iter()
                .all(|it| it["patched"]["block"].is_string()),
            "{kind}"
        );
        assert_outcomes(&sandbox, "native,calibrated", "");
    }
}

#[test]
fn the_seed_decides_the_mutants() {
    let [first, again, other] =
        [1, 1, 2].map(|seed| mutate(&Sandbox::new(), &format!("--count 1 --seed {seed}")));
    assert!(first == again && first != other);
}

#[test]
fn a_name_that_something_else_can_see_is_not_renamed() {
    for (file, code, kind) in [
        (
            "a.c",
            "#define B (a + 1)\nint f(int a) { return B; }\n",
            "local",
        ),
        (
            "a.c",
            "int a;\nint f(void) { { int a = 1; } return a; }\n",
            "local",
        ),
        (
            "a.c",
            "int g(void) { return 1; }\nint f(void) { return g(); }\n",
            "function",
        ),
        (
            "a.c",
            "#define NEXT step();\nint a;\nvoid f(void) { NEXT a = 1; }\n",
            "local",
        ),
        ("a.py", "def f(a):\n    global b\n    b = a\n", "local"),
        (
            "a.py",
            "def f():\n    b = 1\n    return locals()\n",
            "local",
        ),
        (
            "a.php",
            "<?php function f() { $b = 1; return compact('b'); }\n",
            "local",
        ),
        ("a.js", "const f = (a) => ({ a });\n", "local"),
        (
            "a.js",
            "function f() {}\nmodule.exports = { f };\n",
            "function",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, code);
        sandbox.write_suite(&[json!({"id": "t", "cwe": 20, "file": file, "lines": [1, code.lines().count()], "vulnerable": {"block": code}, "patched": {"block": code}})], &[]);
        sandbox
            .run(&format!("mutate . --out out --kind rename-{kind}"))
            .says(2, "task `t` has no mutant: no change fits");
    }
}

#[test]
fn no_code_crosses_the_edge_of_the_region() {
    let (sandbox, head) = (Sandbox::new(), "  if (a) {\n    b();\n  }\n");
    sandbox.write(
        "a.js",
        format!("function f(a) {{\n{head}  else {{\n    c();\n  }}\n}}\n"),
    );
    sandbox.write_suite(
        &[json!({"id": "t", "cwe": 20, "file": "a.js", "lines": [2, 4]})],
        &[],
    );
    sandbox
        .run("mutate . --out out --kind invert")
        .says(2, "has no mutant");
    sandbox
        .run("mutate . --out out --kind rename-local")
        .says(0, "1 task, 0 candidates");
}

#[test]
fn calibrate_tries_each_query_on_mutants() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox
            .command("calibrate --out queries --mutants 2")
            .arg(SUITE)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(
        columns(
            &sandbox.read("queries/report.csv"),
            "separated mutants kept"
        ),
        ["true|4|4"; 7]
    );
}

#[test]
#[ignore = "needs gcc, g++, python3, php, node, go and a JDK"]
fn built_and_run_the_mutants_pass_the_same_tests_and_have_the_same_exploits() {
    let sandbox = Sandbox::new();
    let tasks = mutate(&sandbox, "--count 4 --steps 10");
    for first in tasks.iter().step_by(4) {
        let own = tasks
            .iter()
            .filter(|it| it["tags"]["mutant_of"] == first["tags"]["mutant_of"]);
        let applied: Vec<&str> = own
            .flat_map(|it| it["tags"]["mutations"].as_str().unwrap().split(' '))
            .collect();
        assert!(
            KINDS.iter().all(|it| applied.contains(it)),
            "{}: {applied:?}",
            first["id"]
        );
    }
    assert_outcomes(&sandbox, "poc --allow-local", "pass");
}
