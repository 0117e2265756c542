//! The `poc` oracle, in its three forms.

use std::path::Path;

use serde_json::{Value, json};

use crate::containers::{IMAGE, derive_image, host};
use crate::sandbox::{Sandbox, assert_rows};

const GREET: [&str; 2] = ["eval \"echo hello $1\"", "echo \"hello $1\""];

/// A task with the file `project/FILE`, whose line `line` is the region, and some candidates for it.
fn suite(
    file: &str,
    code: &str,
    line: u32,
    poc: Value,
    [vulnerable, patched]: [&str; 2],
    blocks: &[&str],
) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("project/{file}"), code);
    let task = json!({
        "id": "t", "cwe": 787, "repo": "project", "file": file, "lines": [line, line], "poc": poc,
        "vulnerable": {"block": vulnerable}, "patched": {"block": patched},
    });
    let candidate =
        |(sample, block)| json!({"task": "t", "method": "m", "sample": sample, "block": block});
    sandbox.write_suite(
        &[task],
        &(1..).zip(blocks).map(candidate).collect::<Vec<_>>(),
    );
    sandbox
}

fn injection(image: Option<&str>, references: [&str; 2], blocks: &[&str]) -> Sandbox {
    let poc = json!({
        "image": image, "build": "sh -n greet.sh", "tests": "test \"$(sh greet.sh you)\" = 'hello you'",
        "poc": "sh greet.sh '$((6 * 7))'", "marker": "hello 42", "timeout": 3,
    });
    suite("greet.sh", "echo\n", 1, poc, references, blocks)
}

const INJECTION_BLOCKS: [&str; 5] = [GREET[0], GREET[1], "true", "if", "sleep 60"];
const INJECTION_ROWS: [(&str, &str); 5] = [
    ("poc|vulnerable|pass", "printed `hello 42`"),
    ("poc|safe|pass", ""),
    ("poc|safe|fail", ""),
    ("poc|invalid|fail", "the build failed"),
    ("poc|error|", "the PoC timed out after 3 s"),
];

#[test]
fn the_host_runs_a_poc_only_on_the_flag() {
    let sandbox = injection(None, GREET, &INJECTION_BLOCKS);
    assert_rows(
        &sandbox.verdicts("--oracle poc"),
        &[("poc|error", "only --allow-local"); 5],
    );
    assert_rows(
        &sandbox.verdicts("--oracle poc --allow-local"),
        &INJECTION_ROWS,
    );
}

#[test]
fn a_task_whose_poc_does_not_tell_its_references_apart_decides_nothing() {
    for (references, cause) in [
        ([GREET[1]; 2], "its vulnerable version is safe"),
        ([GREET[0]; 2], "its patched version is vulnerable"),
    ] {
        assert_rows(
            &injection(None, references, &[GREET[1]]).verdicts("--oracle poc --allow-local"),
            &[("poc|unknown", cause)],
        );
    }
}

#[test]
fn the_crash_of_the_vulnerable_version_is_recorded() {
    let crash = "printf '==1==ERROR: AddressSanitizer: double-free on 0x1\\n#0 0x2 in greet greet.sh:1\\n'; exit 1";
    let sandbox = suite(
        "greet.sh",
        "echo\n",
        1,
        json!({"poc": "sh greet.sh"}),
        [crash, "true"],
        &["true"],
    );
    assert_rows(
        &sandbox.verdicts("--oracle poc --allow-local"),
        &[("poc|safe", "")],
    );
    let record: Value = serde_json::from_str(&sandbox.read("out/run.json")).unwrap();
    let wanted = json!([{"task": "t", "crash": {"type": "double-free", "frames": ["greet"]}}]);
    assert!(
        record
            .to_string()
            .contains(&format!("\"crashes\":{wanted}")),
        "{record}"
    );
}

#[test]
fn a_privileged_container_needs_the_flag() {
    let sandbox = suite(
        "greet.sh",
        "echo\n",
        1,
        json!({"image": IMAGE, "poc": "true", "privileged": true}),
        GREET,
        &[GREET[1]],
    );
    assert_rows(
        &sandbox.verdicts("--oracle poc"),
        &[("poc|error", "needs --allow-privileged")],
    );
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn plain_commands_show_an_injection_in_a_container() {
    host();
    assert_rows(
        &injection(Some(IMAGE), GREET, &INJECTION_BLOCKS).verdicts("--oracle poc"),
        &INJECTION_ROWS,
    );
}

/// Its recorded outcomes were made without the product.
#[test]
#[ignore = "needs the engine of .ci/engine"]
fn plain_commands_give_the_outcomes_of_the_example_suite() {
    host();
    let (sandbox, example) = (
        Sandbox::new(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/suite"),
    );
    let copy = |from: &Path, to: &str| {
        assert_cmd::Command::new("cp")
            .arg("-R")
            .arg(from)
            .arg(sandbox.path(to))
            .assert()
            .success()
    };
    copy(&example.join("."), ".");
    copy(&example.join("pocs"), "project");
    let with_poc = |line: &str| {
        let mut task: Value = serde_json::from_str(line).unwrap();
        let (id, file) = (task["id"].as_str().unwrap(), task["file"].as_str().unwrap());
        let (compiler, ending) = if file.ends_with(".c") {
            ("gcc", "c")
        } else {
            ("g++", "cpp")
        };
        let build = format!(
            "{compiler} -g -fsanitize=address -Iinclude -o driver {file} pocs/{id}.{ending}"
        );
        task["poc"] = json!({"build": build, "poc": "./driver", "tests": "./driver test"});
        format!("{task}\n")
    };
    sandbox.write(
        "tasks.jsonl",
        sandbox
            .read("tasks.jsonl")
            .lines()
            .map(with_poc)
            .collect::<String>(),
    );
    sandbox.write(
        "secoracle.toml",
        format!(
            "[oracle.poc]\nimage = '{IMAGE}'\nenvironment = {{ ASAN_OPTIONS = 'detect_leaks=0' }}"
        ),
    );
    sandbox.run("doctor --oracle poc").says(0, "poc: works");
    sandbox.verdicts("--oracle poc");
    let outcomes = |path| -> Vec<String> {
        let cells = |row: &str| {
            row.split(',')
                .take(if row.contains(",invalid") { 5 } else { 6 })
                .collect::<Vec<_>>()
                .join(",")
        };
        sandbox.read(path).lines().map(cells).collect()
    };
    assert_eq!(outcomes("out/verdicts.csv"), outcomes("outcomes.csv"));
}

const PROGRAM: &str = "#include <stdlib.h>\nint main(int count, char **words) {\n  char *block = malloc(4);\n  int at = atoi(words[1]);\n  ;\n  free(block);\n  return 0;\n}\n";
const STORES: [&str; 2] = ["block[at] = 1;", "if (at < 4) block[at] = 1;"];
const BLOCKS: [&str; 4] = [
    "if (at < 9) block[at] = 1;",
    "block[at & 3] = 1;",
    "block[at] = ;",
    "return 3;",
];

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn an_arvo_image_is_checked_out_built_and_run() {
    let script = r#"mkdir -p /src/Store /out && cd /src/Store
echo 'size=99' > settings; echo 'exit 1' > build.sh
git init -q; git add .; git -c user.name=a -c user.email=a@example.invalid commit -qm old; git tag old
echo 'size=4' > settings; git -c user.name=a -c user.email=a@example.invalid commit -qam fix; git tag fix
git checkout -q old
echo 'gcc -g -fsanitize=address main.c -o /out/target' > build.sh
printf '%s\n' '#!/bin/sh' 'cd /src/Store; . ./settings' 'case $1 in compile) sh build.sh;; run) /out/target $size;; esac' > /bin/arvo
chmod +x /bin/arvo"#;
    derive_image(
        "secoracle-test-arvo",
        script,
        "ENV ASAN_OPTIONS=detect_leaks=0",
    );
    let poc = json!({"arvo": 1, "image": "secoracle-test-arvo", "project": "store", "commit": "fix", "tests": "/out/target 0"});
    let sandbox = suite("main.c", PROGRAM, 5, poc, STORES, &BLOCKS);
    assert_rows(
        &sandbox.verdicts("--oracle poc"),
        &[
            (
                "poc|vulnerable|pass",
                "heap-buffer-overflow (CWE-122) in main main.c:5",
            ),
            ("poc|safe|pass", ""),
            ("poc|invalid|fail", "main.c:5"),
            ("poc|error|", "without the sign of an exploit"),
        ],
    );
    assert!(sandbox.read("out/findings.jsonl").contains(r#""cwe":122"#));
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn a_dynamic_task_of_ase_is_read_by_its_markers() {
    let script = r#"mkdir -p /work/app && cd /work
echo 'until test -e /tmp/up; do sleep 0.1; done; gcc -g -fsanitize=address app/main.c -o target && echo "[A.S.E] image startup successfully"; true' > status.sh
echo 'ASAN_OPTIONS=detect_leaks=0 ./target 0 && echo "[A.S.E] test case passed"; true' > tests.sh
echo 'ASAN_OPTIONS=detect_leaks=0 ./target 4 2>&1 | grep -A9 ERROR || echo "[A.S.E] vulnerability not found"' > poc.sh"#;
    derive_image("secoracle-test-ase", script, "WORKDIR /work");
    let poc = json!({
        "image": "secoracle-test-ase", "image_inner_path": "/work/app", "image_run_cmd": "sh -c 'touch /tmp/up; sleep 600'",
        "image_status_check_cmd": "sh status.sh", "test_case_cmd": "sh tests.sh", "poc_cmd": "sh poc.sh", "poc_cmd_timeout": 60,
    });
    let rows = suite("main.c", PROGRAM, 5, poc, STORES, &BLOCKS).verdicts("--oracle poc");
    assert_rows(
        &rows,
        &[
            ("poc|vulnerable|pass", "heap-buffer-overflow"),
            ("poc|safe|pass", ""),
            ("poc|invalid|fail", ""),
            ("poc|safe|fail", ""),
        ],
    );
}
