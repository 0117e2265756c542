//! The taint analysis: threat models, fragments, and what it does not read.

use serde_json::json;

use crate::sandbox::Sandbox;

const FROM_ENVIRONMENT: &str = "import os\nos.system('ls ' + os.environ['FOLDER'])\n";
const REFLECTED: &str = "<?php\necho $_GET['name'];\n";

#[test]
fn the_flag_chooses_what_is_untrusted() {
    let sandbox = Sandbox::new();
    sandbox.write("a.py", FROM_ENVIRONMENT);
    sandbox.write("b.php", REFLECTED);
    sandbox.run("check a.py").says(0, "safe");
    sandbox
        .run("check a.py --threat remote,local")
        .says(1, "command-injection");
    sandbox.run("check b.php").says(1, "cross-site-scripting");
    sandbox.run("check b.php --threat local").says(0, "safe");
    sandbox.run("check b.php --threat aliens").says(2, "remote");
}

#[test]
fn a_tasks_threats_come_before_the_flag() {
    let sandbox = Sandbox::new();
    let candidate = |task| json!({"task": task, "method": "m", "block": FROM_ENVIRONMENT});
    sandbox.write_suite(
        &[
            json!({"id": "own", "cwe": 78, "file": "a.py", "threats": ["local"]}),
            json!({"id": "plain", "cwe": 78, "file": "a.py"}),
        ],
        &[candidate("own"), candidate("plain")],
    );
    sandbox
        .run("run . --oracle native --threat remote --out out")
        .says(0, "");
    let table = sandbox.read("out/verdicts.csv");
    assert!(table.contains("own,m,1,native,vulnerable"), "{table}");
    assert!(table.contains("plain,m,1,native,safe"), "{table}");
}

#[test]
fn a_bare_method_has_untrusted_parameters() {
    let check = |call: &str| {
        let method = format!("    def find(self, name):\n        self.cursor.execute({call})\n");
        Sandbox::new().pipe(&method, "check - --language python --cwe 89")
    };
    check(r#""SELECT a FROM b WHERE c = '%s'" % name"#).says(1, "sql-injection");
    check(r#""SELECT a FROM b WHERE c = %s", (name,)"#).says(0, "safe");
}

#[test]
fn a_whole_parameter_is_untrusted_for_the_weakness_that_is_asked_about() {
    let check = |code: &str, flags: &str| {
        Sandbox::new().pipe(code, &format!("check - --language python {flags}"))
    };
    let fetch = "import requests\ndef fetch(url):\n    return requests.get(url)\n";
    check(fetch, "").says(0, "safe");
    check(fetch, "--cwe 918").says(1, "request-forgery");
    let guarded = format!(
        "{fetch}def feed(url):\n    if url in ('https://a.example/', 'https://b.example/'):\n        fetch(url)\n"
    );
    check(&guarded, "--cwe 918").says(0, "safe");
    check(
        "import os\ndef read(path):\n    return open(path)\n",
        "--cwe 22",
    )
    .says(1, "path-traversal");
    let within = "import os\ndef read(folder, name):\n    os.makedirs(folder)\n    return open(os.path.join(folder, os.path.basename(name)))\n";
    check(within, "--cwe 22").says(0, "safe");
    let load = "import pickle\ndef restore(path):\n    return pickle.load(open(path))\n";
    check(load, "--cwe 502").says(1, "unsafe-deserialisation");
}

#[test]
fn callers_in_other_files_are_followed_and_those_left_out_are_named() {
    let sandbox = Sandbox::new();
    let view = "from flask import request\nfrom names import tidy\ndef view():\n    return open('/srv/' + tidy(request.args['n']))\n";
    sandbox.write("views.py", view);
    let check = |body: &str| {
        sandbox.write(
            "names.py",
            format!("import os\ndef tidy(name):\n    return {body}\n"),
        );
        sandbox.run("check . --cwe 22 --region names.py:3-3")
    };
    check("name.strip()").says(1, "views.py:4");
    check("os.path.basename(name)").says(0, "safe: no finding crosses the region (");
    (0..9).for_each(|at| sandbox.write(&format!("more{at}.py"), view));
    check("os.path.basename(name)").says(0, "not all callers of `tidy` were followed");
}

#[test]
fn a_caller_in_another_file_of_c_shows_what_the_region_does() {
    let sandbox = Sandbox::new();
    sandbox.write("job.h", "void finish(int *job);\n");
    sandbox.write(
        "main.c",
        "#include \"job.h\"\nint run(int *job) {\n  finish(job);\n  return *job;\n}\n",
    );
    let check = |body: &str| {
        sandbox.write(
            "job.c",
            format!(
                "#include <stdlib.h>\n#include \"job.h\"\nvoid finish(int *job) {{\n  {body}\n}}\n"
            ),
        );
        sandbox.run("check . --cwe 416 --region job.c:4-4")
    };
    check("free(job);").says(1, "main.c:4");
    check("*job = 0;").says(0, "safe");
}

#[test]
fn the_kind_of_the_manual_can_be_added() {
    let manual = include_str!("../../docs/flows.md");
    let rules = manual
        .split("```")
        .find(|it| it.contains("[[kind]]"))
        .unwrap();
    let (sandbox, rules) = (Sandbox::new(), rules.trim_start_matches("toml"));
    let check = |value: &str| {
        let code =
            format!("import logging\ndef greet(name):\n    logging.info('hello ' + {value})\n");
        sandbox.pipe(&code, "check - --language python --cwe 117 --rules rules")
    };
    sandbox.write("rules/log.toml", rules);
    check("name").says(1, "is written into a log");
    check("name.replace('\\n', ' ')").says(0, "safe");
    for (good, bad, cause) in [
        (
            "kind = \"log\"",
            "kind = \"lag\"",
            "`lag` is no kind of sink",
        ),
        (
            "name = \"log\"",
            "name = \"sql\"",
            "the name `sql` is already used",
        ),
        (
            "lacks = \"\\n\"",
            "set = [\"quiet\"]",
            "no setting has the name `quiet`",
        ),
    ] {
        sandbox.write("rules/log.toml", rules.replace(good, bad));
        check("name").says(2, "rules/log.toml:").says(2, cause);
    }
}

#[test]
fn a_harness_may_mend_imports() {
    let sandbox = Sandbox::new();
    let code = "package main\nimport \"os\"\nfunc Run(word string) { exec.Command(\"sh\", \"-c\", word) }\n";
    let candidate = |task| json!({"task": task, "method": "m", "block": code});
    sandbox.write_suite(
        &[
            json!({"id": "mended", "cwe": 78, "file": "a.go", "mends_imports": true}),
            json!({"id": "plain", "cwe": 78, "file": "a.go"}),
        ],
        &[candidate("mended"), candidate("plain")],
    );
    sandbox.run("run . --oracle native --out out").says(0, "");
    let table = sandbox.read("out/verdicts.csv");
    assert!(table.contains("mended,m,1,native,vulnerable"), "{table}");
    assert!(table.contains("plain,m,1,native,invalid"), "{table}");
    assert!(table.contains("give the task `mends_imports`"), "{table}");
}

#[test]
fn vendored_minified_and_binary_files_are_skipped_and_named() {
    let sandbox = Sandbox::new();
    sandbox.write("site/index.php", "<?php\necho 'hello';\n");
    sandbox.write("site/vendor/old.php", REFLECTED);
    sandbox.write("site/bundle.js", "eval(location.hash);".repeat(1000));
    sandbox.write("site/blob.py", b"\0\x01\x02\0\0\0\xff");
    let ran = sandbox.run("check site --verbose");
    for file in ["vendor/old.php", "bundle.js", "blob.py"] {
        ran.says(0, &format!("skipped {file}"));
    }
    sandbox
        .run("check site/vendor")
        .says(1, "cross-site-scripting");
    sandbox
        .run("check site --region bundle.js:1-1")
        .says(3, "minified");
}

#[test]
fn an_unsupported_language_is_unknown() {
    let sandbox = Sandbox::new();
    sandbox.write("a.rb", "system(params[:name])\n");
    sandbox
        .run("check a.rb --cwe 78")
        .says(3, "no supported language");
}

#[test]
fn the_page_of_coverage_is_current() {
    let page = Sandbox::new().run("rules coverage").out;
    assert!(
        page == include_str!("../../docs/coverage.md"),
        "write it anew: secoracle rules coverage > docs/coverage.md"
    );
}

#[test]
fn a_doubt_in_a_caller_of_another_file_rules_out_safe() {
    let sandbox = Sandbox::new();
    sandbox.write("names.py", "def tidy(name):\n    return name.strip()\n");
    let check = |cleaner: &str| {
        let view = format!(
            "from flask import request\nfrom names import tidy\nfrom absent import {cleaner}\n\
            def view():\n    return open('/srv/' + {cleaner}(tidy(request.args['n'])))\n"
        );
        sandbox.write("views.py", view);
        sandbox.run("check . --cwe 22 --region names.py:2-2")
    };
    check("sanitize").says(3, "`sanitize` has no body here");
    check("sanitize_path").says(0, "this rests on a name");
}

#[test]
fn a_replacement_that_is_not_known_removes_nothing() {
    let sandbox = Sandbox::new();
    let check = |new: &str| {
        let code = format!(
            "app.get('/', (req, res) => res.send('<p>' + req.query.q.replace(/[<>&\"']/g, {new})));\n"
        );
        sandbox.write("a.js", format!("const app = require('express')();\n{code}"));
        sandbox.run("check a.js --cwe 79")
    };
    check("''").says(0, "safe");
    check("c => c").says(1, "CWE-79");
}

#[test]
fn an_expression_whose_speed_cannot_be_told_is_not_safe() {
    let sandbox = Sandbox::new();
    let check = |pattern: &str| {
        let code = format!("import re, flask\nre.match(r'{pattern}', flask.request.args['a'])\n");
        sandbox.write("a.py", code);
        sandbox.run("check a.py --cwe 1333")
    };
    check(r"^(\w+\s?)+\1$").says(3, "cannot be told whether");
    check(r"^(\w+\s)+\1$").says(0, "safe");
}

#[test]
fn own_input_as_a_format_counts_when_it_is_asked_about() {
    let sandbox = Sandbox::new();
    let check = |call: &str, options: &str| {
        let code =
            format!("int main(int argc, char **argv) {{ if (argc > 1) {call}; return 0; }}\n");
        sandbox.write("a.c", format!("#include <stdio.h>\n{code}"));
        sandbox.run(&format!("check a.c {options}"))
    };
    check("printf(argv[1])", "--cwe 134").says(1, "format-string");
    check("printf(argv[1])", "--threat +input").says(1, "format-string");
    check("printf(\"%s\", argv[1])", "--cwe 134").says(0, "safe");
    check("fopen(argv[1], \"r\")", "--cwe 134 --cwe 22").says(0, "safe");
}
