//! What the taint analysis takes on trust, and where it stops. Each file of `fixtures/trust` holds
//! programs of one kind of silence, beside their sound twins.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use crate::sandbox::{Sandbox, columns};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// Its ending gives the language, and the head that the code gets.
    file: String,
    /// `WORD` in it is each of `with` in turn.
    code: String,
    /// Each with the start of the verdict's row, and perhaps a part of its reason.
    with: Vec<Vec<String>>,
    /// The region is the line that holds this, or else the whole file.
    region: Option<String>,
    threats: Option<Vec<String>>,
    /// The other files of the project, where `WORD` may stand too.
    #[serde(default)]
    beside: BTreeMap<String, String>,
}

fn head(file: &str) -> &'static str {
    match file.rsplit('.').next().unwrap() {
        "py" => {
            "import os\nfrom flask import Flask, request\nimport library\napp = Flask(__name__)\n"
        }
        "js" | "ts" => "import { exec } from 'child_process';\n",
        "php" => "<?php\n",
        "go" => "package main\nimport (\"net/http\"; \"os/exec\")\nvar _ http.Request\n",
        "java" => "import javax.servlet.http.HttpServletRequest;\n",
        _ => "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n",
    }
}

/// Every case is about commands.
fn holds(cases: Vec<Case>) {
    let (sandbox, mut tasks, mut candidates) = (Sandbox::new(), Vec::new(), Vec::new());
    let mut expected = BTreeMap::new();
    for (case, row) in cases
        .iter()
        .flat_map(|it| it.with.iter().map(move |row| (it, row)))
    {
        let (id, text) = (
            tasks.len().to_string(),
            head(&case.file).to_owned() + &case.code,
        );
        let text = text.replace("WORD", &row[0]);
        for (path, text) in case.beside.iter().chain([(&case.file, &text)]) {
            sandbox.write(&format!("{id}/{path}"), text.replace("WORD", &row[0]));
        }
        let line = case
            .region
            .as_ref()
            .map(|part| text.lines().position(|it| it.contains(part)));
        let lines = line.map_or([1, text.lines().count()], |at| [at.unwrap() + 1; 2]);
        let threats = case
            .threats
            .clone()
            .unwrap_or(["remote", "parameters", "local"].map(String::from).into());
        tasks.push(json!({"id": id, "cwe": 78, "repo": id, "file": case.file, "lines": lines, "threats": threats}));
        let whole = format!("{id}/{}", case.file);
        candidates.push(json!({"task": id, "method": "m", "whole_file": whole}));
        expected.insert(id, (text, row));
    }
    sandbox.write_suite(&tasks, &candidates);
    sandbox.run("run . --oracle native --out out").says(0, "");
    let rows = columns(&sandbox.read("out/verdicts.csv"), "task verdict reason");
    assert_eq!(rows.len(), expected.len());
    let failure = |found: &String| {
        let (id, found) = found.split_once('|').unwrap();
        let (text, row) = &expected[id];
        let is_right = found.starts_with(&row[1]) && row.get(2).is_none_or(|it| found.contains(it));
        (!is_right).then(|| format!("{found}, not {row:?}:\n{text}"))
    };
    let failures = Vec::from_iter(rows.iter().filter_map(failure));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn cases(text: &str) -> Vec<Case> {
    let mut tables: BTreeMap<String, Vec<Case>> = toml::from_str(text).unwrap();
    tables.remove("case").unwrap()
}

#[test]
fn data_is_followed_through_turns_and_recursion() {
    holds(cases(include_str!("../../fixtures/trust/limits.toml")));
}

#[test]
fn a_name_speaks_only_for_the_kind_that_it_names() {
    holds(cases(include_str!("../../fixtures/trust/names.toml")));
}

#[test]
fn a_type_cleans_only_where_something_enforces_it() {
    holds(cases(include_str!("../../fixtures/trust/types.toml")));
}

#[test]
fn what_other_code_sets_is_no_constant() {
    holds(cases(include_str!("../../fixtures/trust/variables.toml")));
}

/// A case whose code is `start`, then `link` so many times with `#` and `@` for its number and the
/// next, and then `end` with `#` for that count.
fn chain(file: &str, [start, link, end]: [&str; 3], count: usize, row: &[&str]) -> Case {
    let numbered = |text: &str, at: usize| {
        text.replace('#', &at.to_string())
            .replace('@', &(at + 1).to_string())
    };
    let links = String::from_iter((0..count).map(|at| numbered(link, at)));
    Case {
        file: file.into(),
        code: format!("{start}{links}{}", numbered(end, count)),
        with: vec![[""].iter().chain(row).map(|it| it.to_string()).collect()],
        region: None,
        threats: Some(vec!["remote".into(), "local".into()]),
        beside: BTreeMap::new(),
    }
}

#[test]
fn a_limit_that_untrusted_data_meets_is_a_gap() {
    let calls = [
        (
            "a.py",
            [
                "def h(): f0(request.args['x'])\n",
                "def f#(x): f@(x); f@(x)\n",
                "def f#(x): os.system(x)\n",
            ],
        ),
        (
            "a.js",
            [
                "app.get('/', (req) => f0(req.query.x));\n",
                "function f#(x) { f@(x); }\n",
                "function f#(x) { exec(x); }\n",
            ],
        ),
        (
            "a.php",
            [
                "f0($_GET['x']);\n",
                "function f#($x) { f@($x); }\n",
                "function f#($x) { system($x); }\n",
            ],
        ),
        (
            "a.go",
            [
                "func h(r *http.Request) { f0(r.FormValue(\"x\")) }\n",
                "func f#(x string) { f@(x) }\n",
                "func f#(x string) { exec.Command(\"sh\", \"-c\", x) }\n",
            ],
        ),
        (
            "A.java",
            [
                "class A { void h(HttpServletRequest r) { f0(r.getParameter(\"x\")); }\n",
                "void f#(String x) { f@(x); }\n",
                "void f#(String x) { Runtime.getRuntime().exec(x); } }\n",
            ],
        ),
        (
            "a.c",
            [
                "void f0(char *);\nvoid h(void) { f0(getenv(\"X\")); }\n",
                "void f@(char *);\nvoid f#(char *x) { f@(x); }\n",
                "void f#(char *x) { system(x); }\n",
            ],
        ),
    ];
    let mut cases = Vec::new();
    for (file, parts) in calls {
        cases.push(chain(file, parts, 25, &["vulnerable"]));
        cases.push(chain(
            file,
            parts,
            40,
            &["unknown", "through more than 32 calls"],
        ));
    }
    let turns = [
        "function h($a) { while ($a) { system($v0);\n",
        "$v# = $v@;\n",
        "$v# = $_GET['x']; } }\n",
    ];
    cases.push(chain("a.php", turns, 30, &["vulnerable"]));
    cases.push(chain("a.php", turns, 50, &["unknown", "has not settled"]));
    let fetch = [
        "def h(): os.system(f0())\n",
        "def f#(): return f@()\n",
        "def f#(): return request.args['x']\n",
    ];
    cases.push(Case {
        region: Some("os.system".into()),
        ..chain("a.py", fetch, 12, &["vulnerable"])
    });
    let wide = [
        "def h(): os.system(str([\n",
        "#,\n",
        "[[[[[[request.args['x']]]]]]]]))\n",
    ];
    cases.push(chain("a.py", wide, 300, &["vulnerable"]));
    let choices = [
        "def h():\n a = [request.args['x']]\n",
        " if library.b: a = [#]\n",
        " os.system(a[0])\n",
    ];
    cases.push(chain("a.py", choices, 50, &["vulnerable"]));
    let callers = [
        "def _run(x): os.system(x)\ndef _via(x): _run(x)\n",
        "def g#(): _run('#')\n",
        "def h(): _via(request.args['x'])\n",
    ];
    cases.push(Case {
        region: Some("os.system".into()),
        ..chain("a.py", callers, 8, &["vulnerable"])
    });
    holds(cases);
}
