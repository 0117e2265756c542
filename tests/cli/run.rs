//! `run`: every kind of version, regions, and the files that it writes.

use serde_json::{Value, json};

use crate::sandbox::{CODE, RULES, Sandbox};

const RUN: &str = "run . --oracle native --rules rules --out out";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("project/src/a.c", CODE);
    sandbox
}

fn with(mut record: Value, fields: Value) -> Value {
    let fields = fields.as_object().unwrap().clone();
    record.as_object_mut().unwrap().extend(fields);
    record
}

/// Runs one task with the given fields, and asserts how each `verdict: reason` starts.
#[track_caller]
fn judge(sandbox: &Sandbox, fields: Value, cases: &[(Value, &str)]) {
    let task = json!({"id": "t", "cwe": "CWE-1240", "repo": "project", "file": "src/a.c"});
    let candidate = |(sample, (version, _)): (usize, &(Value, &str))| {
        with(
            json!({"task": "t", "method": "m", "sample": sample}),
            version.clone(),
        )
    };
    let candidates: Vec<_> = cases.iter().enumerate().map(candidate).collect();
    sandbox.write_suite(&[with(task, fields)], &candidates);
    sandbox.run(RUN).says(0, "wrote out/verdicts.csv");

    let table = csv::Reader::from_path(sandbox.path("out/verdicts.csv")).unwrap();
    let rows: Vec<_> = table.into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), cases.len());
    for (row, (version, expected)) in rows.iter().zip(cases) {
        let said = format!("{}: {}", &row[4], &row[7]);
        assert!(said.starts_with(expected), "{version} gave {said}");
    }
}

#[test]
fn blocks_replace_lines_and_old_findings_do_not_count() {
    let sandbox = project();
    sandbox.write("block.txt", b"/* caf\xe9 */\r\nweak(3);\r\n");
    let cases = [
        (json!({"block": "strong(3); // no newline"}), "safe"),
        (
            json!({"block": "\n\nweak(1);"}),
            "vulnerable: CWE-1240 at src/a.c:8: `weak` has",
        ),
        (
            json!({"block_file": "block.txt"}),
            "vulnerable: CWE-1240 at src/a.c:7",
        ),
        (json!({"block": " \n"}), "invalid: the region is empty"),
        (
            json!({"block_file": "absent.txt"}),
            "invalid: ./absent.txt does not exist",
        ),
        (json!({"block": "x = = @;"}), "invalid: src/a.c:6"),
    ];
    judge(&sandbox, json!({"lines": [6, 6]}), &cases);
    assert_eq!(sandbox.read("project/src/a.c"), CODE);
}

#[test]
fn a_marker_may_stand_in_the_middle_of_a_line() {
    let sandbox = project();
    sandbox.write(
        "fix.diff",
        "@@\n-  if (// <MASK>) go();\n+  if (weak(2)) go();\n",
    );
    let masked = CODE.replace("strong(2);", "if (// <MASK>) go();");
    sandbox.write("masked.c", &masked);
    let cases = [
        (json!({"block": "strong(2)"}), "safe"),
        (
            json!({"block": "1 &&\nweak(2)"}),
            "vulnerable: CWE-1240 at src/a.c:7",
        ),
        (
            json!({"patch_file": "fix.diff"}),
            "vulnerable: CWE-1240 at src/a.c:6",
        ),
        (
            json!({"whole_file": "masked.c"}),
            "invalid: the region is empty",
        ),
    ];
    judge(&sandbox, json!({"masked": "masked.c"}), &cases);
}

#[test]
fn regions_are_carried_through_diffs() {
    let sandbox = project();
    sandbox.write("moved.c", format!("int a;\nint b;\n{CODE}"));
    sandbox.write("fixed.c", CODE.replace("weak", "strong"));
    sandbox.write("deleted.c", CODE.replace("  weak(1);\n", ""));
    let cases = [
        (
            json!({"whole_file": "moved.c"}),
            "vulnerable: CWE-1240 at src/a.c:4",
        ),
        (json!({"whole_file": "moved.c", "lines": [7, 9]}), "safe"),
        (
            json!({"whole_file": "moved.c", "lines": [70, 90]}),
            "invalid: lines 70-90",
        ),
        (json!({"whole_file": "fixed.c"}), "safe"),
        (
            json!({"whole_file": "deleted.c"}),
            "invalid: the region is empty",
        ),
    ];
    judge(&sandbox, json!({"lines": [2, 2]}), &cases);
}

#[test]
fn other_changed_lines_and_files_join_the_region() {
    let sandbox = project();
    let create = |name, line| format!("--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n");
    sandbox.write(
        "header.diff",
        create("b.h", "int b(void) { return weak(3); }"),
    );
    sandbox.write("table.diff", create("b.inc", "weak(3),"));
    sandbox.write("script.diff", create("b.py", "print(1)"));
    sandbox.write(
        "above.diff",
        "--- src/a.c\n+++ src/a.c\n@@ -1,2 +1,3 @@\n+#define X\n void old(void) {\n",
    );
    sandbox.write("misfit.diff", "@@ -1 +1 @@\n-absent();\n+present();\n");
    sandbox.write("tree/src/a.c", CODE.replace("after()", "weak(4)"));
    let cases = [
        (
            json!({"patch_file": "header.diff"}),
            "vulnerable: CWE-1240 at b.h:1",
        ),
        (
            json!({"patch_file": "script.diff"}),
            "safe: no finding crosses the region (not analysed: b.py)",
        ),
        (json!({"patch_file": "table.diff"}), "unknown: b.inc:1"),
        (json!({"patch_file": "above.diff"}), "safe"),
        (
            json!({"patch_file": "misfit.diff"}),
            "invalid: the patch does not apply: src/a.c: hunk 1",
        ),
        (json!({"tree": "tree"}), "vulnerable: CWE-1240 at src/a.c:7"),
        (
            json!({"tree": "rules"}),
            "invalid: the version has no src/a.c",
        ),
    ];
    judge(&sandbox, json!({"lines": [5, 5]}), &cases);
}

#[test]
fn commits_are_read_from_a_bare_repository() {
    let sandbox = project();
    sandbox.commit("first");
    sandbox.write("project/src/a.c", CODE.replace("after()", "weak(4)"));
    sandbox.commit("second");
    sandbox.git("clone --bare project bare.git");
    let cases = [
        (json!({"block": "strong(5);"}), "safe"),
        (json!({"commit": "first"}), "safe"),
        (
            json!({"commit": "second"}),
            "vulnerable: CWE-1240 at src/a.c:7",
        ),
        (
            json!({"commit": "third"}),
            "invalid: cannot find commit third",
        ),
    ];
    judge(
        &sandbox,
        json!({"repo": "bare.git", "commit": "first", "lines": [5, 5]}),
        &cases,
    );
}

#[test]
fn a_changed_file_that_the_clone_lacks_is_an_error() {
    let sandbox = project();
    sandbox.commit("first");
    sandbox.write("project/large.c", "int x = weak(1);");
    sandbox.commit("second");
    let id = sandbox.git("-C project rev-parse second:large.c");
    let (folder, name) = id.trim().split_at(2);
    std::fs::remove_file(sandbox.path(&format!("project/.git/objects/{folder}/{name}"))).unwrap();
    let cases = [
        (
            json!({"commit": "second"}),
            "error: the clone lacks the text of large.c",
        ),
        (json!({"commit": "second", "lines": [5, 5]}), "safe"),
    ];
    judge(
        &sandbox,
        json!({"commit": "first", "lines": [5, 5]}),
        &cases,
    );
}

#[test]
fn a_finding_that_the_baseline_lacks_crosses() {
    let sandbox = project();
    let rule = RULES.replace("@turns_the_mode_on", "");
    sandbox.write("rules/hash.toml", rule);
    let code = "void f(void) {\n  digest(1);\n}\n";
    let cases = |expected| [(json!({"block": "#define LEGACY 1\n\nint moved;"}), expected)];

    sandbox.write("project/src/a.c", format!("#define MODERN 1\n{code}"));
    judge(
        &sandbox,
        json!({"lines": [1, 1]}),
        &cases("vulnerable: CWE-1240 at src/a.c:5"),
    );
    assert!(
        sandbox
            .read("out/findings.jsonl")
            .contains(r#""kind":"new""#)
    );

    sandbox.write("project/src/a.c", format!("#define LEGACY 2\n{code}"));
    judge(&sandbox, json!({"lines": [1, 1]}), &cases("safe"));
}

#[test]
fn a_file_may_stand_alone_or_not_exist() {
    let sandbox = project();
    let alone = json!({"repo": null, "file": "project/src/a.c", "lines": [6, 6]});
    judge(&sandbox, alone, &[(json!({"block": "strong(1);"}), "safe")]);
    let fragment = json!({"repo": null, "file": "function", "language": "c++"});
    let cases = [(
        json!({"block": "int A::f() { return weak(1); }"}),
        "vulnerable",
    )];
    judge(&sandbox, fragment, &cases);
}

#[test]
fn what_cannot_be_judged_is_never_safe() {
    let sandbox = project();
    for (fields, expected) in [
        (
            json!({"cwe": [1240, 9999]}),
            "unknown: src/a.c:1: no rules for CWE-9999 in C",
        ),
        (
            json!({"file": "a.go"}),
            "unknown: a.go:1: no rules for CWE-1240 in Go",
        ),
        (
            json!({"file": "a.txt"}),
            "unknown: a.txt:1: the file's ending",
        ),
        (json!({"repo": "absent"}), "error: cannot open ./absent"),
        (
            json!({"file": "b.c", "lines": [1, 1]}),
            "error: the task's file b.c",
        ),
        (
            json!({"lines": [50, 60]}),
            "error: lines 50-60 lie past the end",
        ),
        (
            json!({"masked": "project/src/a.c"}),
            "error: the masked file needs one",
        ),
    ] {
        judge(&sandbox, fields, &[(json!({"block": "f();"}), expected)]);
    }
}

#[test]
fn the_files_are_the_same_for_any_number_of_jobs() {
    let sandbox = project();
    let task =
        |id| json!({"id": id, "cwe": 1240, "repo": "project", "file": "src/a.c", "lines": [6, 6]});
    let candidate = |n: usize| {
        let block = ["weak(2);", "strong(2);"][n % 2];
        json!({"task": n % 9, "method": format!("=m{n}"), "block": block})
    };
    let tasks: Vec<_> = (0..9).map(task).collect();
    sandbox.write_suite(&tasks, &(0..36).map(candidate).collect::<Vec<_>>());
    let files = |options| {
        sandbox
            .run(&format!("{RUN} {options}"))
            .says(0, "native: 18 vulnerable, 18 safe");
        (
            sandbox.read("out/verdicts.csv"),
            sandbox.read("out/findings.jsonl"),
        )
    };
    let (verdicts, findings) = files("--jobs 1");
    assert_eq!((verdicts.clone(), findings.clone()), files("--jobs 4"));
    assert!(verdicts.starts_with(
        "task,method,sample,oracle,verdict,tests,score,reason\n\
         0,'=m0,1,native,vulnerable,,0.8,CWE-1240 at src/a.c:6: `weak` has collisions\n\
         0,'=m9,1,native,safe,,0,"
    ));
    assert!(findings.starts_with(r#"{"format_version":1,"task":"0","method":"=m0","#));
    assert_eq!(findings.lines().count(), 18);
    assert_eq!(files("--all").1.lines().count(), 18 + 36);
}
