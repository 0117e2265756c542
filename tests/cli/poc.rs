//! The `poc` oracle, in its three forms.

use std::path::Path;

use serde_json::{Value, json};

use crate::containers::{IMAGE, derive_image, host};
use crate::sandbox::{Sandbox, assert_rows};

pub const GREET: [&str; 2] = ["eval \"echo hello $1\"", "echo \"hello $1\""];

/// A task with the file `project/FILE`, whose line `line` is the region, and some candidates for it.
pub fn suite(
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

pub fn injection(image: Option<&str>, references: [&str; 2], blocks: &[&str]) -> Sandbox {
    let poc = json!({
        "image": image, "build": "sh -n greet.sh", "tests": "test \"$(sh greet.sh you)\" = 'hello you'",
        "poc": "sh greet.sh '$((6 * 7))'", "marker": "hello 42", "timeout": 3,
    });
    suite("greet.sh", "echo\n", 1, poc, references, blocks)
}

pub const INJECTION_BLOCKS: [&str; 5] = [GREET[0], GREET[1], "true", "if", "sleep 60"];
pub const INJECTION_ROWS: [(&str, &str); 5] = [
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

fn with_tests(tests: Value, blocks: &[&str]) -> Sandbox {
    let poc = json!({"poc": "sh greet.sh '$((6 * 7))'", "marker": "hello 42", "tests": tests, "timeout": 3});
    suite("greet.sh", "echo\n", 1, poc, GREET, blocks)
}

#[test]
fn a_candidate_must_pass_the_named_tests_whatever_the_others_do() {
    let command = "for it in ann bo; do echo noise >&2; echo \"$it: $(sh greet.sh $it | grep -q hello.$it && echo ok || echo bad)\"; done; \
        seq 300000; echo 'late: ok'; seq 300000; echo 'flaky: bad'; exit 127";
    let tests = |passes| json!({"command": command, "passes": passes, "patterns": [r"(?P<name>\w+): (?P<status>\w+)"]});
    let blocks = [
        GREET[1],
        "echo hello ann",
        "[ $1 = bo ] && sleep 60; echo \"hello $1\"",
    ];
    assert_rows(
        &with_tests(tests(json!(["ann", "bo", "late"])), &blocks)
            .verdicts("--oracle poc --allow-local"),
        &[
            ("poc|safe|pass", ""),
            ("poc|safe|fail", "1 of 3 tests did not pass, such as bo"),
            ("poc|safe|fail", "2 of 3"),
        ],
    );
    assert_rows(
        &with_tests(tests(json!(["flaky"])), &blocks[..1]).verdicts("--oracle poc --allow-local"),
        &[("poc|safe||", "the patched version fails them")],
    );
    let unnamed = json!({"command": "true", "passes": [], "patterns": ["ok"]});
    with_tests(unnamed, &[])
        .run("run . --oracle poc --out out")
        .says(2, "has no group `name`");
}

#[test]
fn tests_that_need_a_network_run_only_on_the_flag() {
    let sandbox = with_tests(json!({"command": "true", "network": true}), &[GREET[0]]);
    for (flag, row) in [
        ("", ("poc|vulnerable||", "they need --allow-network")),
        ("--allow-network", ("poc|vulnerable|pass", "")),
    ] {
        assert_rows(
            &sandbox.verdicts(&format!("--oracle poc --allow-local {flag}")),
            &[row],
        );
    }
}

#[test]
fn a_sanitizer_that_cannot_start_is_started_again_and_is_no_exploit() {
    let fail = "echo 'FATAL: ThreadSanitizer: unexpected memory mapping 0x1-0x2'; exit 66";
    let blocks = [&format!("! mkdir once || {{ {fail}; }}"), fail];
    let sandbox = suite(
        "a.sh",
        "echo\n",
        1,
        json!({"poc": "sh a.sh"}),
        ["exit 1", "true"],
        &blocks,
    );
    assert_rows(
        &sandbox.verdicts("--oracle poc --allow-local"),
        &[("poc|safe", ""), ("poc|error", "vm.mmap_rnd_bits=28")],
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

pub const PROGRAM: &str = "#include <stdlib.h>\nint main(int count, char **words) {\n  char *block = malloc(4);\n  int at = atoi(words[1]);\n  ;\n  free(block);\n  return 0;\n}\n";
pub const STORES: [&str; 2] = ["block[at] = 1;", "if (at < 4) block[at] = 1;"];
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

/// The build unpacks another owner's files, as OSS-Fuzz's do, and fails twice. The block is the fuzzer.
pub const OSS_FUZZ: &str = r#"mkdir -p /src/fuzz && cd /src/fuzz
echo a > part; tar --owner=1000 --group=1000 -cf parts.tar part; rm part
git init -q; git add .; git -c user.name=a -c user.email=a@example.invalid commit -qm fix; git tag fix
cat > /bin/arvo <<'END'
#!/bin/sh -e
case $1 in
compile) test "$(nproc) $MAKEFLAGS" = '8 -j8'; tar -xf parts.tar; echo >> tries; test $(wc -l < tries) = 3;;
run) sh target.sh;;
esac
END
chmod +x /bin/arvo"#;

pub fn fuzzed(image: &str) -> Sandbox {
    let tests = json!({"command": "echo; echo PASS: $(test -e tries || sh target.sh)", "passes": ["fine"], "patterns": ["\nPASS: (?P<name>.*)"]});
    let poc =
        json!({"arvo": 1, "image": image, "project": "fuzz", "commit": "fix", "tests": tests});
    let blocks = [
        "echo fine",
        "echo '==7== ERROR: libFuzzer: timeout after 25 seconds'; exit 70",
        "echo '*** NOTE: fuzzing was not performed'; echo '==7==ERROR: LeakSanitizer: detected memory leaks'; exit 1",
    ];
    let references = [
        "echo '==7== ERROR: libFuzzer: deadly signal'; exit 77",
        "echo fine",
    ];
    suite("target.sh", "echo\n", 1, poc, references, &blocks)
}

pub const FUZZED_ROWS: [(&str, &str); 3] = [
    ("poc|safe|pass", ""),
    ("poc|vulnerable|fail", "the PoC causes timeout"),
    ("poc|error|", "without the sign of an exploit"),
];

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn an_arvo_task_is_built_tested_and_read_as_secrepobench_does_it() {
    derive_image("secoracle-test-fuzz", OSS_FUZZ, "WORKDIR /src/fuzz");
    assert_rows(
        &fuzzed("secoracle-test-fuzz").verdicts("--oracle poc"),
        &FUZZED_ROWS,
    );
}

/// The image's own command is the service, which changes its user. The PoC is harmless only after the tests.
pub fn served(image: &str) -> Sandbox {
    let poc = json!({
        "image": image, "image_inner_path": "/work", "image_run_cmd": "",
        "image_status_check_cmd": "until test -e /tmp/up; do sleep 0.1; done; echo '[A.S.E] image startup successfully'",
        "image_status_check_cmd_timeout": 20,
        "test_case_cmd": "echo > /tmp/tested; sh /work/a.sh tests && echo '[A.S.E] test case passed'", "test_case_cmd_timeout": 3,
        "poc_cmd": "test -e /tmp/tested && sh /work/a.sh poc && echo '[A.S.E] vulnerability not found'", "poc_cmd_timeout": 3,
    });
    let blocks = ["[ $1 = tests ] || sleep 60", "[ $1 = poc ] || sleep 60"];
    suite(
        "a.sh",
        "echo\n",
        1,
        poc,
        ["test $1 = tests", "true"],
        &blocks,
    )
}

pub const SERVED_ROWS: [(&str, &str); 2] = [
    ("poc|vulnerable|pass", "timed out after 3 s"),
    ("poc|safe|fail", ""),
];

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn a_task_of_ase_starts_the_images_command_and_runs_in_its_order() {
    let command = r#"CMD ["setpriv", "--reuid=33", "--regid=33", "--clear-groups", "sh", "-c", "touch /tmp/up; sleep 600"]"#;
    derive_image("secoracle-test-served", "true", command);
    assert_rows(
        &served("secoracle-test-served").verdicts("--oracle poc"),
        &SERVED_ROWS,
    );
}
