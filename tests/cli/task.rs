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
