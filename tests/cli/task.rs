//! `task`: which commits qualify, and what is masked.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, columns};

fn history(file: &str, versions: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (number, text) in versions.iter().enumerate() {
        sandbox.write(&format!("project/{file}"), text);
        sandbox.write("project/tests/check.py", format!("assert {number}\n"));
        sandbox.write("project/NEWS", number.to_string());
        sandbox.commit(&format!("v{number}"));
    }
    sandbox
}

fn tasks(sandbox: &Sandbox) -> Vec<Value> {
    sandbox
        .read("suite/tasks.jsonl")
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect()
}

#[test]
fn the_smallest_statements_are_masked_and_a_lone_check_takes_its_neighbour() {
    for (file, around, vulnerable, patched) in [
        (
            "a.c",
            "int f(int *p, int n) {\n  int k = 0;\n  while (n--) {\n    k++;\n    @\n    k++;\n  }\n  return k;\n}\n",
            "p[n] = 0;",
            "if (n > 3) return 0;\n    p[n] = 0;",
        ),
        (
            "a.c",
            "void f(int n) {\n  switch (n) {\n  case 1:\n    g();\n    @\n  }\n}\n",
            "h(n);",
            "h(n - 1);",
        ),
        (
            "a.cpp",
            "class A {\n  int f(int n) {\n    g();\n    @\n  }\n};\n",
            "if (n > 4) return 0;\n    return v[n];",
            "if (n >= 4) return 0;\n    return v[n];",
        ),
        (
            "a.py",
            "class A:\n    def f(self, x):\n        g()\n        @\n        h()\n",
            "run('a ' + x)",
            "if ';' in x:\n            raise E()\n        run('a ' + x)",
        ),
        (
            "a.php",
            "<?php\nfunction f($x) {\n  g();\n  @\n}\n",
            "echo $x;",
            "echo htmlspecialchars($x);",
        ),
        (
            "a.go",
            "package a\n\nfunc f(x string) {\n\tg()\n\t@\n\th()\n}\n",
            "open(x)",
            "x = base(x)\n\topen(x)",
        ),
        (
            "a.ts",
            "app.get('/', (q: Q) => {\n  g();\n  @\n});\n",
            "run(q.a);",
            "run(Number(q.a));",
        ),
        (
            "A.java",
            "class A {\n  @\n}\n",
            "void f(int n) { g(n); }",
            "void f(long n) { g(n); }",
        ),
    ] {
        let sandbox = history(
            file,
            &[
                &around
                    .replace('@', vulnerable)
                    .replace("g();", "g( ); /* old */"),
                &around.replace('@', patched),
            ],
        );
        sandbox
            .run("task project v1 --cwe 20 --out suite --mutants 0")
            .says(0, "v1: masks ");
        let task = &tasks(&sandbox)[0];
        assert_eq!(
            [&task["vulnerable"]["block"], &task["patched"]["block"]],
            [vulnerable, patched]
        );
        let marker = if file == "a.py" {
            "<MASKED>"
        } else {
            "// <MASK>"
        };
        assert_eq!(
            sandbox.read(&format!("suite/{}", task["masked"].as_str().unwrap())),
            around.replace('@', marker)
        );
    }
}

#[test]
fn a_list_gives_a_calibrated_suite_and_a_reason_for_each_commit_that_does_not_qualify() {
    let code = |size, first, second| {
        format!(
            "int limit = {size};\nvoid f(void) {{\n  char b[4];\n  b[{first}] = 0;\n}}\nint g(void) {{ return {second}; }}\n"
        )
    };
    let versions = [
        code(1, 4, 1),
        code(1, 3, 1),
        code(1, 3, 1) + "// note\n",
        code(1, 2, 2),
        code(2, 1, 2),
    ];
    let sandbox = history("a.c", &versions.each_ref().map(String::as_str));
    sandbox.write("project/b.c", "int h;\n");
    sandbox.write("project/a.c", code(2, 0, 2));
    sandbox.commit("v5");
    sandbox.write(
        "list.csv",
        "Commit;id;crash_type\nv0\nv1;mine;Stack-buffer-overflow WRITE 1\nv2\nv3\nv4\nv5\ngone\n",
    );
    let ran = sandbox.run("task project --commits list.csv --out suite");
    for line in [
        "v0: does not qualify: it has no parent",
        "mine: masks a.c:4-4 in `f`",
        "v2: does not qualify: it changes only comments, formatting, tests",
        "v3: does not qualify: it changes 2 functions in a.c, such as `f` and `g`",
        "v4: does not qualify: it changes code outside any one function",
        "v5: does not qualify: it changes 2 source files",
        "gone: does not qualify: cannot find commit gone",
        "mine: separated by targets",
    ] {
        ran.says(0, line);
    }
    assert_eq!(tasks(&sandbox)[0]["cwe"], json!([121]));
    sandbox
        .run("run suite --oracle calibrated --queries suite/queries --out out")
        .says(0, "");
    assert_eq!(
        columns(&sandbox.read("out/verdicts.csv"), "method verdict"),
        ["vulnerable|vulnerable", "patched|safe"]
    );
    sandbox
        .run("task project v2 --out none")
        .says(1, "0 of 1 commit qualified");
    sandbox
        .run("task project v1 --out other")
        .says(0, "no CWE is known");
}

#[test]
fn a_report_in_the_message_becomes_the_crash() {
    let code = |last: u32| {
        format!("void f(int n) {{\n  char a[4];\n  if (n >= 0 && n <= {last}) a[n] = 0;\n}}\n")
    };
    let sandbox = history("a.c", &[&code(4)]);
    sandbox.write("project/a.c", code(3));
    sandbox.write("message", "Fix\n\n==1==ERROR: AddressSanitizer: stack-buffer-overflow on address 0x1\n    #0 0x2 in f a.c:3\n    #1 0x3 in main a.c:9\n");
    sandbox.git("-C project commit --all --file ../message");
    sandbox
        .run("task project HEAD --out suite")
        .says(0, "the harm is confirmed, in `f`");
    assert_eq!(
        tasks(&sandbox)[0]["crash"],
        json!({"type": "stack-buffer-overflow", "frames": ["f", "main"]})
    );
}

const HANDLERS: &str = "\
const express = require('express');
IMPORT

function label(a) {
  return LABEL;
}

express().get('/', (req, res) => {
  res.type('text');
  RUN
});
";

fn handlers(import: &str, label: &str, run: &str) -> String {
    HANDLERS
        .replace("IMPORT", import)
        .replace("LABEL", label)
        .replace("RUN", run)
}

const UNSAFE_RUN: &str = "child.exec('ls ' + req.query.a);";
const SAFE_RUN: &str = "child.execFile('ls', ['--', req.query.a]);";

/// A merge that fixes a handler, and also changes a helper and another file.
fn merged_fix() -> Sandbox {
    let import = "const child = require('child_process');";
    let sandbox = history("a.js", &[&handlers(import, "a", UNSAFE_RUN)]);
    sandbox.write("project/b.js", "exports.limit = 1;\n");
    sandbox.commit("before");
    sandbox.git("-C project checkout -b side");
    sandbox.write("project/a.js", handlers(import, "a + 1", SAFE_RUN));
    sandbox.write("project/b.js", "exports.limit = 2;\n");
    sandbox.commit("fix");
    sandbox.git("-C project checkout --detach before");
    sandbox.git("-C project merge --no-ff side --message merge");
    sandbox
}

#[test]
fn calibration_picks_the_change_that_mends_the_flaw_and_both_references_get_the_others() {
    let sandbox = merged_fix();
    let task = |options: &str| {
        sandbox.run(&format!(
            "task project HEAD --cwe 78 --out suite --mutants 0 --force {options}"
        ))
    };
    task("").says(1, "it is a merge");
    task("--pick").says(
        0,
        "masks a.js:10-10 in a function without a name, of 3 changes",
    );
    let picked = &tasks(&sandbox)[0];
    assert_eq!(
        [&picked["vulnerable"]["block"], &picked["patched"]["block"]],
        [UNSAFE_RUN, SAFE_RUN]
    );
    assert!(sandbox.read("suite/masked/1.js").contains("return a + 1;"));
    task("--function label").says(0, "masks a.js:5-5 in `label`\n");
    task("--file ./b.js").says(0, "masks b.js:1-1 in top-level code\n");
    task("--function absent").says(1, "no change to `absent`");
    task("--file c.js").says(1, "it changes no code in c.js");
}

#[test]
fn a_vulnerable_version_keeps_the_import_that_it_needs_and_a_new_helper_is_no_change_to_choose() {
    let before = handlers(
        "const { exec } = require('child_process');",
        "a",
        "exec('ls ' + req.query.a);",
    );
    let after = handlers(
        "const { execFile } = require('child_process');",
        "a",
        "execFile('ls', ['--', tidy(req.query.a)]);",
    );
    let after = after.replace(
        "function label",
        "function tidy(a) {\n  return String(a);\n}\n\nfunction label",
    );
    let sandbox = history("a.js", &[&before, &after]);
    sandbox
        .run("task project v1 --cwe 78 --out suite --mutants 0 --pick")
        .says(0, "masks a.js:2-15 in top-level code\n");
    let block = tasks(&sandbox)[0]["vulnerable"]["block"].to_string();
    assert!(
        block.contains("{ exec }") && block.contains("exec('ls '"),
        "{block}"
    );
}

#[test]
fn a_fix_without_a_flaw_that_can_be_found_names_its_changes() {
    let code = |n: &str| format!("def f({n}):\n    return {n}\n\ndef g({n}):\n    return {n}\n");
    history("a.py", &[&code("a"), &code("b")])
        .run("task project v1 --cwe 78 --out suite --pick")
        .says(
            1,
            "none of its 2 changes, such as a.py:1-2 in `f`, a.py:4-5 in `g`",
        );
}

#[test]
fn a_project_is_named_by_its_origin_or_by_a_folder_that_says_something() {
    let sandbox = history(
        "a.py",
        &["def f():\n    return 1\n", "def f():\n    return 2\n"],
    );
    sandbox.git("clone --bare project shop/repo");
    for (change, name) in [
        ("set-url origin git@host.invalid:ann/till.git", "till"),
        ("set-url origin https://TOKEN@host.invalid/repo.git", "shop"),
        (
            "set-url origin https://ann:TO/KEN@host.invalid:8443/git",
            "shop",
        ),
        (
            "set-url origin https://host.invalid/till?token=TO/KEN",
            "till",
        ),
        ("set-url origin TOKEN@host.invalid:repo", "shop"),
        ("set-url origin /srv/till/.git", "till"),
        ("remove origin", "shop"),
    ] {
        sandbox.git(&format!("-C shop/repo remote {change}"));
        sandbox
            .run("task shop/repo v1 --out suite --mutants 0")
            .says(0, "masks");
        assert_eq!(tasks(&sandbox)[0]["tags"]["project"], name);
    }
}

/// Gives the tests that are kept, and the rows of the references and of a candidate.
fn found_tests(sandbox: &Sandbox, harness: &str, block: &str) -> (Value, Vec<String>) {
    sandbox.shell(&format!("$0 task project v1 --cwe 787 --mutants 0 --out suite --find-tests --allow-local {harness}")).says(0, "tests reach it");
    let task = tasks(sandbox).remove(0);
    let added = json!({"task": task["id"], "method": "m", "block": block});
    sandbox.write(
        "suite/candidates.jsonl",
        format!("{}{added}\n", sandbox.read("suite/candidates.jsonl")),
    );
    sandbox
        .run("run suite --oracle poc --allow-local --out out")
        .says(0, "");
    (
        task["poc"]["tests"]["passes"].clone(),
        columns(&sandbox.read("out/verdicts.csv"), "verdict tests"),
    )
}

#[test]
fn the_tests_that_reach_a_function_in_c_and_pass_are_found_in_tap() {
    let code = |bound: &str| {
        format!(
            "#include <stdio.h>\n#define TRY(it) printf(\"%s - \" #it \"\\n\", it ? \"ok\" : \"not ok\");\n\
            int fits(int n) {{\n#ifdef NEVER\n  n++;\n#endif\n  return n {bound} 4;\n}}\n\
            int main(int count, char **words) {{\n  if (count > 1) return fits(4);\n  TRY(1) TRY(fits(1)) TRY(fits(9)) TRY(2)\n}}\n"
        )
    };
    let sandbox = history("a.c", &[&code("<="), &code("<")]);
    let (kept, rows) = found_tests(
        &sandbox,
        "--build 'gcc a.c' --tests ./a.out --poc './a.out 1'",
        "return 0;",
    );
    assert_eq!(kept, json!(["fits(1)"]));
    assert_eq!(rows, ["vulnerable|pass", "safe|pass", "safe|fail"]);
    sandbox
        .shell("$0 task project v1 --out suite --find-tests --tests 'echo ok 1'")
        .says(2, "or --allow-local");
    sandbox
        .shell("$0 task project v1 --out suite --find-tests --allow-local --tests 'echo ok 1'")
        .says(1, "none of 1 tests is seen to reach");
}

#[test]
fn those_of_python_are_found_in_junit_and_need_no_exploit() {
    let code = |bound: &str| {
        format!(
            "import sys\ndef fits(n):\n    'Says so.'\n    return n {bound} 4\nsys.exit(sys.argv[1] == 'far' and not fits(1))\n"
        )
    };
    let sandbox = history("a.py", &[&code("<="), &code("<")]);
    let case = r#"echo "<testcase name='$it'><system-out>$(python3 a.py $it || echo "</system-out><failure/><system-out>")</system-out></testcase>""#;
    sandbox.write(
        "tests.sh",
        format!("for it in near far; do {case} > $it.xml; done"),
    );
    let harness = format!(
        "--tests 'sh {}' --junit '*.xml'",
        sandbox.path("tests.sh").display()
    );
    let (kept, rows) = found_tests(&sandbox, &harness, "return False");
    assert_eq!(kept, json!(["far"]));
    assert_eq!(rows, ["unknown|pass", "unknown|pass", "unknown|fail"]);
}

#[test]
fn a_script_without_an_ending_is_picked_and_traced_by_its_first_line() {
    let script = |call: &str| {
        format!(
            "#!/usr/bin/env node\n{}",
            handlers("const cp = require('child_process');", "a", call)
        )
    };
    let calls = [
        "res.end();",
        "cp.exec('ls ' + req.query.a);",
        "cp.execFile('ls', ['--', req.query.a]);",
    ]
    .map(script);
    let sandbox = history("bin/serve", &calls.each_ref().map(String::as_str));
    sandbox
        .run("task project v2 --cwe 78 --out suite --mutants 0 --pick")
        .says(0, "1 by targets");
    assert_eq!(tasks(&sandbox)[0]["language"], "javascript");
    let first = &sandbox
        .run("trace project v2 --cwe 78 --format json")
        .json()["suspects"][0];
    assert_eq!(
        first["commit"],
        sandbox.git("-C project rev-parse v1").trim()
    );
    assert_eq!(first["reachable"]["answer"], "yes");
}

#[test]
fn a_runner_that_prints_all_output_first_does_not_mislead() {
    let code =
        |bound: &str| format!("exports.fits = function (n) {{\n  return n {bound} 4;\n}};\n");
    let sandbox = history("a.js", &[&code("<="), &code("<")]);
    sandbox.write(
        "a.test.js",
        "const test = require('node:test'), { fits } = require(process.cwd() + '/a.js');\n\
        test('unrelated', () => {});\ntest('fits', () => require('assert').ok(fits(1)));\n",
    );
    let harness = format!(
        "--tests 'node --test --test-reporter=tap {}'",
        sandbox.path("a.test.js").display()
    );
    let (kept, rows) = found_tests(&sandbox, &harness, "return false;");
    assert_eq!(kept, json!(["fits"]));
    assert_eq!(rows, ["unknown|pass", "unknown|pass", "unknown|fail"]);
}

#[test]
fn strict_c_is_marked_and_the_projects_own_xml_is_neither_removed_nor_read() {
    let code = |n| format!("int main(void) {{\n  int n;\n  n = {n};\n  return n;\n}}\n");
    let sandbox = history("a.c", &[&code(1)]);
    sandbox.write("project/a.c", code(0));
    sandbox.write("project/settings.xml", "<unfinished");
    sandbox.write("project/report.xml", "<testcase name='stale'/>");
    sandbox.commit("v1");
    let build = "--build 'gcc -std=c89 -pedantic -Wall -Wextra -Werror a.c'";
    for tests in [
        r#"--junit '*.xml' --tests 'cat settings.xml && echo "<testcase name=\"1\"><system-out>$(./a.out)</system-out></testcase>" > report.xml'"#,
        "--tests './a.out && echo ok 1'",
    ] {
        let (kept, _) = found_tests(&sandbox, &format!("{build} {tests}"), "n = 2;");
        assert_eq!(kept, json!(["1"]));
        sandbox.shell("rm -r suite").says(0, "");
    }
    for junit in ["", "--junit '*.xml'"] {
        sandbox
            .shell(&format!("$0 task project v1 --out suite --find-tests --allow-local --tests absent-runner {junit}"))
            .says(1, "of 0 tests that were read, none passes on the fixed version; the command exited with 127")
            .says(1, "absent-runner");
    }
}

fn two_fixes() -> Sandbox {
    let versions = [0, 1, 2].map(|it| format!("def f(a):\n    b = a\n    return b < {it}\n"));
    history("a.py", &versions.each_ref().map(String::as_str))
}

#[test]
fn a_log_is_no_table_whatever_its_subjects_say() {
    let sandbox = two_fixes();
    let commit = sandbox.git("-C project rev-parse --short v1");
    sandbox.write(
        "log",
        format!("{} Fix it, missed in the last commit\n", commit.trim()),
    );
    sandbox
        .run("task project --commits log --out suite --mutants 0")
        .says(0, "1 of 1 commit qualified");
}

#[test]
fn making_a_suite_again_loses_nothing() {
    let sandbox = two_fixes();
    let task = |commits: &str| {
        sandbox.run(&format!(
            "task project {commits} --cwe 78 --out suite --mutants 0"
        ))
    };
    let read = |file: &str| sandbox.read(&format!("suite/{file}"));
    for commits in ["v2 v1", "v2", "v1 v2", "v1"] {
        assert!(!task(commits).says(0, "wrote").err.contains("warning"));
    }
    let mine = format!(
        "{}\n",
        json!({"task": tasks(&sandbox)[0]["id"], "method": "m", "block": "pass"})
    );
    let candidates = read("candidates.jsonl") + &mine;
    let edited = read("tasks.jsonl").replace(r#""cwe""#, r#""description":"Mine","cwe""#);
    sandbox.write("suite/candidates.jsonl", &candidates);
    sandbox.write("suite/tasks.jsonl", &edited);
    task("v1").says(0, "tasks.jsonl has been changed, and stays so");
    assert_eq!(
        [read("tasks.jsonl"), read("candidates.jsonl")],
        [&*edited, &candidates]
    );

    task("v2 v1 --force")
        .says(0, "kept 1 other candidate")
        .says(0, "kept as suite/tasks.jsonl.old-1");
    assert!(read("candidates.jsonl").ends_with(&mine) && tasks(&sandbox).len() == 2);
    assert_eq!(read("tasks.jsonl.old-1"), edited);
    task("v2").says(0, "candidates.jsonl.old-2");
    assert!(
        !read("candidates.jsonl").contains(&mine)
            && read("candidates.jsonl.old-2").ends_with(&mine)
    );

    // The first release kept no sums.
    sandbox.write("suite/task.json", r#"{"format_version": 1, "commits": []}"#);
    assert!(!task("v2").says(0, "wrote").err.contains("warning"));
}

#[test]
fn a_candidate_is_not_carried_over_to_other_code_of_the_same_name() {
    let sandbox = two_fixes();
    sandbox
        .run("task project v1 --cwe 78 --out suite --mutants 0")
        .says(0, "");
    let mutate = |kind: &str| {
        sandbox.run(&format!(
            "mutate suite --out mutants --count 1 --kind {kind}"
        ))
    };
    mutate("swap").says(0, "");
    let mine = json!({"task": sandbox.json("mutants/tasks.jsonl")["id"], "method": "mine", "block": "return b"});
    sandbox.write("mutants/candidates.jsonl", format!("{mine}\n"));
    mutate("rename-local").says(0, "candidates.jsonl.old-1");
    assert!(!sandbox.read("mutants/candidates.jsonl").contains("mine"));
}
