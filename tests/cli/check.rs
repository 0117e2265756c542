//! `check`: targets, regions, exit codes and formats.

use serde_json::json;

use crate::sandbox::{CODE, Ran, Sandbox};

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("project/src/a.c", CODE);
    sandbox.write("project/README.md", "Hello");
    sandbox
}

fn pipe(sandbox: &Sandbox, input: &str, arguments: &str) -> Ran {
    sandbox.pipe(
        input,
        &format!("check {arguments} --rules rules --cwe 1240"),
    )
}

fn check(sandbox: &Sandbox, arguments: &str) -> Ran {
    pipe(sandbox, "", arguments)
}

#[test]
fn without_a_region_everything_counts() {
    let sandbox = project();
    check(&sandbox, "project")
        .says(1, "vulnerable: CWE-1240 at src/a.c:2")
        .says(1, "skipped 1 other file: README.md");
    check(&sandbox, "project/src/a.c").says(1, "vulnerable: CWE-1240 at a.c:2");
    check(&sandbox, "project/src/a.c --root project").says(1, "at src/a.c:2");
    sandbox.commit("first");
    check(&sandbox, "project/src/a.c").says(1, "at src/a.c:2");
}

#[test]
fn a_region_filters_and_all_shows_the_rest() {
    let sandbox = project();
    for name in ["src/a.c", "project/src/a.c"] {
        check(&sandbox, &format!("project --region {name}:4-8")).says(0, "safe");
    }
    check(&sandbox, "project/src/a.c --region a.c:2").says(1, "vulnerable");
    check(
        &sandbox,
        "project --region src/a.c:7-8 --region src/a.c:1-2",
    )
    .says(1, "vulnerable");
    assert!(
        !check(&sandbox, "project --region src/a.c:4-8")
            .out
            .contains("weak")
    );
    check(&sandbox, "project --region src/a.c:4-8 --all").says(0, "does not cross the region");
}

#[test]
fn a_wrong_call_exits_with_2() {
    let sandbox = project();
    for (arguments, cause) in [
        ("absent", "cannot open absent"),
        (
            "project --region b.c:1-2",
            "b.c is not among the checked files",
        ),
        ("project --region src/a.c:50-60", "past the end"),
        (
            "project --region src/a.c:3-1",
            "the first line is after the last",
        ),
        (
            "project --region src/a.c:1-2 --base main",
            "cannot be used with",
        ),
        ("project --base=--all", "is not a commit name"),
        ("project --diff project/README.md", "no unified diff"),
        ("-", "standard input needs --language"),
    ] {
        check(&sandbox, arguments).says(2, cause);
    }
}

#[test]
fn standard_input_is_one_file() {
    let sandbox = Sandbox::new();
    pipe(&sandbox, CODE, "- --language c").says(1, "at stdin.c:2");
    pipe(&sandbox, CODE, "- --language c --region -:4-8").says(0, "safe");
    pipe(&sandbox, CODE, "- --region x.c:1-3").says(1, "at x.c:2");
    pipe(&sandbox, "\n", "- --language c").says(3, "invalid: the region is empty");
}

#[test]
fn unread_code_is_not_safe() {
    let sandbox = Sandbox::new();
    sandbox.write("project/notes.txt", "");
    check(&sandbox, "project").says(3, "there is no source file");
    check(&sandbox, "project/notes.txt --language go").says(3, "invalid");
    sandbox.write("project/a.c", "int a;\n");
    check(&sandbox, "project").says(0, "safe");
    sandbox.write("project/b.py", "print(1)\n");
    sandbox.write("project/c.rs", "fn main() {}\n");
    check(&sandbox, "project")
        .says(3, "not analysed (no rules for CWE-1240 in Python): b.py:1")
        .says(3, "no supported language): c.rs:1");
    check(&sandbox, "project --language c").says(0, "skipped 3 other files");
}

#[cfg(unix)]
#[test]
fn a_link_out_of_the_project_is_neither_read_nor_safe() {
    let sandbox = Sandbox::new();
    sandbox.write("outside.c", CODE);
    sandbox.write("project/a.c", "int a;\n");
    std::os::unix::fs::symlink("../outside.c", sandbox.path("project/b.c")).unwrap();
    check(&sandbox, "project").says(3, "a link that leaves the project");
}

#[test]
fn a_change_gives_the_region() {
    let sandbox = project();
    sandbox.write("project/.gitignore", "build\n");
    sandbox.commit("first");
    sandbox.write("project/build/made.c", CODE);
    let both = |code, text| {
        let diff = sandbox.git("-C project diff first");
        check(&sandbox, "project --base first").says(code, text);
        check(&sandbox, "project/src --root project/src --base first").says(code, "in the region");
        pipe(&sandbox, &diff, "project --diff -").says(code, text);
        pipe(&sandbox, &diff, "project/src/a.c --diff -").says(code, text);
    };
    both(0, "0 files in the region");
    sandbox.write("project/README.md", "Changed");
    sandbox.write("project/src/a.c", CODE.replace("  before();\n", ""));
    both(0, "1 file in the region");
    sandbox.write("project/src/a.c", CODE.replace("strong", "weak"));
    both(1, "at src/a.c:6: `weak` has collisions (1 finding,");

    let diff = sandbox.git("-C project diff first");
    sandbox.write("project/src/a.c", CODE);
    pipe(&sandbox, &diff, "project --diff -").says(2, "is it applied?");
    sandbox.write("project/untracked.c", CODE);
    check(&sandbox, "project --base first").says(1, "at untracked.c:2");
}

#[test]
fn a_pure_deletion_puts_its_neighbours_in_the_region() {
    let sandbox = project();
    let diff = "--- a/src/a.c\n+++ b/src/a.c\n@@ -1,3 +1,2 @@\n void old(void) {\n-  guard();\n   weak(1);\n";
    let report = pipe(&sandbox, diff, "project --diff - --format json").json();
    assert_eq!(
        report["region"],
        json!({"src/a.c": [{"first": 1, "last": 2}]})
    );
    assert_eq!(report["verdict"], "vulnerable");
}

const LEGACY: &str = "#define LEGACY 1\r\nvoid f(void) {\r\n  /* é\x1b[2J */ digest(1);\r\n}\r\n";

#[test]
fn the_terminal_shows_the_witness_and_the_crossing() {
    let ran = pipe(&Sandbox::new(), LEGACY, "- --region a.c:1-1");
    ran.says(1, "error[legacy-hash]: CWE-1240: Hash in legacy mode")
        .says(1, "1. turns the mode on")
        .says(1, "/* é\u{fffd}[2J */ digest(1);")
        .says(1, "^^^^^^^^^ 2. Hash in legacy mode")
        .says(1, "crosses at a.c:1: this step lies in the region");
}

#[test]
fn json_and_sarif_carry_the_witness() {
    let sandbox = Sandbox::new();
    let report = |format| {
        pipe(
            &sandbox,
            LEGACY,
            &format!("- --region é.c:1-1 --format {format}"),
        )
    };
    let own = report("json").json();
    assert_eq!(
        (&own["format_version"], &own["score"]),
        (&json!(1), &json!(0.5))
    );
    assert_eq!(own["findings"][0]["crossing"]["kind"], "step");
    assert_eq!(own["findings"][0]["function"], "f");

    let sarif = report("sarif").json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        [&sarif["version"], &result["ruleId"]],
        ["2.1.0", "legacy-hash"]
    );
    let steps = &result["codeFlows"][0]["threadFlows"][0]["locations"];
    assert_eq!(steps[0]["location"]["message"]["text"], "turns the mode on");
    let harm = &steps[1]["location"]["physicalLocation"];
    assert_eq!(harm["artifactLocation"]["uri"], "%C3%A9.c");
    let region = json!({"startLine": 3, "startColumn": 15, "endLine": 3, "endColumn": 24});
    assert_eq!(harm["region"], region);
}
