//! Suites and source as people save them.

use serde_json::{Value, json};

use crate::cache::{RUN, guards};
use crate::sandbox::{Sandbox, columns};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

fn each_record(text: &str, change: impl Fn(&mut Vec<(String, Value)>)) -> Vec<u8> {
    let line = |line: &str| {
        let mut fields =
            Vec::from_iter(serde_json::from_str::<serde_json::Map<_, _>>(line).unwrap());
        change(&mut fields);
        format!("{}\n", Value::from_iter(fields))
    };
    text.lines().map(line).collect::<String>().into()
}

/// What changes no line of any text.
const ENCODINGS: [fn(&str) -> Vec<u8>; 5] = [
    |it| format!("\u{feff}{it}").into(),
    |it| it.replace('\n', "\r\n").into(),
    |it| utf16(&it.replace('\n', "\r\n"), u16::to_le_bytes),
    |it| utf16(it, u16::to_be_bytes),
    |it| it.trim_end().chars().map(|it| it as u8).collect(),
];

#[test]
fn a_suite_gives_the_same_results_however_it_is_saved() {
    let sandbox = guards(2);
    let files = ["tasks.jsonl", "candidates.jsonl"]
        .map(|name| (name, sandbox.read(name).replace("\"m\"", "\"mé\"")));
    let results = |save: &fn(&str) -> Vec<u8>| {
        files
            .iter()
            .for_each(|(name, text)| sandbox.write(name, save(text)));
        sandbox.run(&format!("{RUN} --out out")).says(0, "wrote");
        sandbox.results("out")
    };
    let layouts: [fn(&str) -> Vec<u8>; 5] = [
        |it| it.into(),
        |it| format!("Results, second try\n\n{it}").into(),
        |it| it.replace('\n', " \t\n\n  ").into(),
        |it| each_record(it, |fields| fields.reverse()),
        |it| {
            each_record(it, |fields| {
                fields
                    .iter_mut()
                    .for_each(|it| it.0 = format!(" {} ", it.0.to_uppercase()))
            })
        },
    ];
    let expected = results(&layouts[0]);
    for (index, save) in layouts.iter().chain(&ENCODINGS).enumerate() {
        assert_eq!(results(save), expected, "{index}");
    }
}

#[test]
fn ids_stay_text_from_the_suite_to_the_comparison() {
    let sandbox = Sandbox::new();
    let ids = ["007", "7", "7.0", "1e3"];
    let candidates = ids.map(|id| json!({"task": id, "method": "m", "block": "int x;"}));
    sandbox.write_suite(
        &ids.map(|id| json!({"id": id, "cwe": 787, "file": "a.c"})),
        &candidates,
    );
    sandbox.verdicts("--oracle native");
    assert_eq!(columns(&sandbox.read("out/verdicts.csv"), "task"), ids);
    sandbox.write(
        "truth.csv",
        "Task;Method;Sample;Oracle;Verdict\n007;m;1;poc;vulnerable\n7;m;1;poc;safe\n",
    );
    let found = sandbox
        .run("compare out/verdicts.csv truth.csv --truth poc --format json")
        .json();
    let table = &found["oracles"][0]["cross_tabulation"];
    assert_eq!(
        [&table["vulnerable"]["safe"], &table["safe"]["safe"]],
        [1, 1]
    );
}

#[test]
fn letter_case_joins_oracles_and_is_named_for_methods() {
    let sandbox = Sandbox::new();
    let table = "task,method,sample,oracle,verdict\nt,m,1,poc,safe\nt,m,20,poc,vulnerable\nt,m,1,Ours,safe\nt,m,20,Ours,vulnerable\n";
    let answers = |text: &str, truth: &str| {
        sandbox.write("t.csv", text);
        ["compare", "estimate replay --budget 2 --rounds 2"].map(|it| {
            let ran = sandbox.run(&format!("{it} t.csv --truth {truth} --format json"));
            ran.says(0, "format_version").json()
        })
    };
    let plain = answers(table, "poc");
    assert_eq!(plain[0]["oracles"][0]["oracle"], "Ours");
    assert_eq!(answers(&table.replacen("poc", "POC", 1), "PoC"), plain);
    assert_eq!(answers(&table.replacen("20", "2.0E+01", 1), "poc"), plain);
    sandbox.write("t.csv", table.replacen(",m,", ",M,", 1));
    sandbox
        .run("compare t.csv --truth poc")
        .says(0, "such as `M` and `m`, are kept apart");
}

#[test]
fn source_keeps_its_lines_and_columns() {
    for (name, code, harm) in [
        (
            "a.c",
            "/* é */\nvoid f(void) {\n\tchar a[2];\n\t/* é */ a[2] = 0;\n}\n",
            "a[2] = 0",
        ),
        (
            "a.py",
            "import os, flask\n@app.route('/é')\ndef f():\n\t'é'; os.system(flask.request.args['a'])\n",
            "os.system",
        ),
        (
            "a.php",
            "<?php\n// é\n\n\t/* é */ system($_GET['a']);\n",
            "system",
        ),
        (
            "a.js",
            "// é\nconst app = require('express')();\napp.get('/', (req, res) => {\n\t/* é */ eval(req.query.a) });\n",
            "eval",
        ),
        (
            "a.go",
            "package a\nimport (\"net/http\"; \"os\")\nfunc F(r *http.Request) {\n\t/* é */ os.Open(r.FormValue(\"a\")) }\n",
            "os.Open",
        ),
        (
            "A.java",
            "// é\nclass A {\nvoid f(javax.servlet.http.HttpServletRequest r) throws Exception {\n\t/* é */ Runtime.getRuntime().exec(r.getParameter(\"a\")); } }\n",
            "Runtime",
        ),
    ] {
        let column = code
            .lines()
            .nth(3)
            .unwrap()
            .split(harm)
            .next()
            .unwrap()
            .chars()
            .count()
            + 1;
        let sandbox = Sandbox::new();
        for (index, save) in ENCODINGS.iter().enumerate() {
            sandbox.write(&format!("project/{index}/{name}"), save(code));
        }
        let found = sandbox.run("check project --format json").json();
        let place = |finding: &Value| {
            let at = &finding["witness"].as_array().unwrap().last().unwrap()["location"];
            json!([at["line"], at["column"]])
        };
        let places = Vec::from_iter(found["findings"].as_array().unwrap().iter().map(place));
        assert_eq!(places, vec![json!([4, column]); ENCODINGS.len()], "{name}");
    }
}

#[test]
fn a_comment_ends_where_it_does_for_a_compiler() {
    let c = "void f(void) {\n    char a[2];\nCOMMENT    a[2] = 0;\n}\n";
    let python = "import os, flask\n@app.route('/')\ndef f():\n    pass COMMENT    os.system(flask.request.args['a'])\n";
    let php = "<?php\nCOMMENT system($_GET['a']);\n";
    let script = "const app = require('express')();\napp.get('/', (req, res) => {\nCOMMENT eval(req.query.a)\n});\n";
    let go = "package a\nimport (\"net/http\"; \"os\")\nfunc F(r *http.Request) {\nos.Getpid()\nCOMMENT os.Open(r.FormValue(\"a\"))\n}\n";
    let java = "class A {\nvoid f(javax.servlet.http.HttpServletRequest r) throws Exception {\nCOMMENT Runtime.getRuntime().exec(r.getParameter(\"a\"));\n} }\n";
    let long_escape = format!(r"// note \{}000a", "u".repeat(70_000)) + &"\n".repeat(400);
    for (name, code, comment, has_ended) in [
        ("a.c", c, "// note\r", true),
        ("a.c", c, "#define NOTE 1\r", true),
        ("a.c", c, "// note \\\r", false),
        ("a.c", c, "// note \\\r\n", false),
        ("a.py", python, "# note\r", true),
        ("a.php", php, "// note\r", true),
        ("a.js", script, "// note\r", true),
        ("a.js", script, "// note\u{2028}", true),
        ("a.go", go, "// note\r", false),
        ("A.java", java, "// note\r", true),
        ("A.java", java, r"// note \uu000A", true),
        ("A.java", java, &long_escape, true),
        ("A.java", java, r"/* note \u002a/", true),
        ("A.java", java, r"// note \\u000a", false),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(name, code.replace("COMMENT", comment));
        let verdict = if has_ended { "vulnerable" } else { "safe" };
        let said = sandbox.run(&format!("check {name} --format json")).json();
        assert_eq!(said["verdict"], verdict, "{name}: {comment:?}");
    }
}

#[test]
fn a_folder_stands_for_its_table() {
    let sandbox = Sandbox::new();
    sandbox.run("init suite").says(0, "wrote");
    sandbox
        .run("run suite --oracle native --out run")
        .says(0, "wrote");
    let compare = |tables| {
        sandbox
            .run(&format!(
                "compare {tables} --truth poc --by cwe --format json"
            ))
            .json()
    };
    assert_eq!(
        compare("run suite"),
        compare("run/verdicts.csv suite/outcomes.csv")
    );
}
