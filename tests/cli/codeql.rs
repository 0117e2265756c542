//! What CodeQL is told, and how its answers are read.
//!
//! CodeQL itself is not at hand. In its place a script records its arguments and the files that it
//! is given, and hands back a document of `tests/fixtures/codeql`, which follow CodeQL's source.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_rows};

const FILES: [(&str, &str, &str); 5] = [
    ("cpp", "app.c", "int a;\nint b;\n"),
    ("python", "app.py", "a = 1\nb = 2\n"),
    ("javascript", "app.js", "let a;\nlet b;\n"),
    ("java", "App.java", "class App {\n}\n"),
    ("go", "app.go", "package app\nvar B int\n"),
];

fn fixture(name: &str) -> Value {
    let path = format!(
        "{}/tests/fixtures/codeql/{name}.sarif",
        env!("CARGO_MANIFEST_DIR")
    );
    std::fs::read_to_string(path).unwrap().parse().unwrap()
}

/// Keeps the notifications whose ids are wanted.
fn with_notes(mut log: Value, is_wanted: impl Fn(&str) -> bool) -> Value {
    let notes = log["runs"][0]["invocations"][0]["toolExecutionNotifications"]
        .as_array_mut()
        .unwrap();
    notes.retain(|it| is_wanted(it["descriptor"]["id"].as_str().unwrap()));
    log
}

fn clean(name: &str) -> Value {
    with_notes(fixture(name), |id| id.contains("baseline"))
}

/// Each text is the one candidate of a task for that file. The script ends with `last`.
fn recorded(log: &Value, last: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let script = format!(
        "#!/bin/sh\nhome=$(dirname \"$0\"); echo \"$@\" >> $home/log\n\
        [ $2 = create ] && echo $(find . -type f | cut -c3- | sort) >> $home/given\n\
        for word; do case $word in --output=*) sed \"s|/scan/src|$PWD|g\" $home/answer > ${{word#*=}};; esac; done\n{last}\n"
    );
    sandbox.write("recorder", script);
    sandbox.write("answer", log.to_string());
    let program = sandbox.path("recorder");
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.write(
        "secoracle.toml",
        format!("[oracle.codeql]\nprogram = '{}'", program.display()),
    );
    let numbered = || files.iter().enumerate();
    sandbox.write_suite(
        &Vec::from_iter(numbered().map(|(id, it)| json!({"id": id, "cwe": 78, "file": it.0}))),
        &Vec::from_iter(
            numbered().map(|(id, it)| json!({"task": id, "method": "m", "block": it.1})),
        ),
    );
    sandbox
}

const RUN: &str = "--oracle codeql --allow-local --jobs 1";

fn commands(options: &str) -> Vec<String> {
    let sandbox = recorded(&clean("cpp"), "true", &[("app.c", "int a;")]);
    sandbox.verdicts(&format!("{RUN} {options}"));
    let homeless = regex::Regex::new(r"/\S*secoracle-\w+/").unwrap();
    sandbox
        .read("log")
        .lines()
        .map(|it| homeless.replace_all(it, "").into_owned())
        .collect()
}

#[test]
fn it_gets_the_commands_of_its_manual_and_our_threats() {
    assert_eq!(
        commands(""),
        [
            "database create --language=cpp --source-root=scan/src --ram=6144 --build-mode=none -- scan/database",
            "database analyze --format=sarifv2.1.0 --output=scan/out.json --sarif-include-diagnostics --max-paths=64 --ram=6144 \
            --threat-model=database --threat-model=database-access-result -- scan/database \
            queries/codeql/cpp/Extracted.ql queries/codeql/cpp/diagnostics.qls queries/codeql/cpp/security.qls",
        ]
    );
    let local = "--threat-model=!default --threat-model=commandargs --threat-model=environment --threat-model=stdin --";
    assert!(commands("--threat local")[1].contains(local));
}

#[test]
fn its_exit_codes_are_read() {
    for (last, row) in [
        ("exit 32", ("codeql|unknown", "saw no source code")),
        ("exit 33", ("codeql|error", "a query timed out")),
        ("exit 99", ("codeql|error", "ran out of memory")),
        (
            "echo Query pack codeql/cpp-queries cannot be found; exit 2",
            ("codeql|error", "only the CodeQL bundle"),
        ),
    ] {
        assert_rows(
            &recorded(&clean("cpp"), last, &[("app.c", "int a;")]).verdicts(RUN),
            &[row],
        );
    }
}

#[test]
fn it_builds_on_the_host_only_on_the_flag_and_reads_no_php() {
    let sandbox = recorded(
        &clean("go"),
        "true",
        &[("a.go", "package a"), ("a.php", "<?php echo 1;")],
    );
    let refused = ("codeql|error", "needs an `image` or --allow-local");
    assert_rows(
        &sandbox.verdicts("--oracle codeql"),
        &[refused, ("codeql|unknown", "does not read PHP")],
    );
    sandbox.write("project/App.java", "class App {}\n");
    sandbox.write("project/pom.xml", "<project/>");
    sandbox
        .run("check project --oracle codeql")
        .says(2, refused.1);
}

#[test]
fn each_failure_to_extract_a_file_alone_rules_out_safe() {
    let packages = ("go-packages", FILES[4].1, FILES[4].2);
    for (name, file, code) in FILES.into_iter().chain([packages]) {
        let verdicts = |log: &Value| recorded(log, "true", &[(file, code)]).verdicts(RUN);
        assert_rows(&verdicts(&clean(name)), &[("codeql|safe", "")]);
        let log = fixture(name);
        let notes = log["runs"][0]["invocations"][0]["toolExecutionNotifications"]
            .as_array()
            .unwrap();
        assert!(notes.len() > 1);
        for id in notes[1..].iter().map(|it| &it["descriptor"]["id"]) {
            assert_rows(
                &verdicts(&with_notes(log.clone(), |it| id == it)),
                &[("codeql|unknown", file)],
            );
        }
    }
}

#[test]
fn a_failure_in_another_file_of_the_project_does_not() {
    let mut log = fixture("go-packages");
    let mut listed = log["runs"][0]["results"][0].clone();
    listed["locations"][0]["physicalLocation"]["artifactLocation"] = json!({"uri": "other.go"});
    log["runs"][0]["results"]
        .as_array_mut()
        .unwrap()
        .push(listed);
    let sandbox = recorded(&log, "true", &[]);
    sandbox.write("project/app.go", "package app\n");
    sandbox.write("project/other.go", "package app\nvar B int\n");
    let check =
        |file: &str| sandbox.run(&format!("check project --region {file}:1-1 --cwe 78 {RUN}"));
    check("other.go").says(0, "safe");
    check("app.go").says(3, "could not import");
}

#[test]
fn a_query_counts_for_its_own_weakness_and_under_its_own_threat() {
    let verdict = |rule: &str, options: &str| {
        let mut log = clean("javascript");
        let mut result = log["runs"][0]["results"][0].clone();
        (result["ruleId"], result["rule"], result["ruleIndex"]) =
            (json!(rule), Value::Null, Value::Null);
        result["properties"] = json!({"tags": ["external/cwe/cwe-078"]});
        log["runs"][0]["results"]
            .as_array_mut()
            .unwrap()
            .push(result);
        recorded(&log, "true", &[("app.js", "let a;")]).verdicts(&format!("{RUN} {options}"))
    };
    let library = "js/shell-command-constructed-from-input";
    assert_rows(&verdict(library, ""), &[("codeql|vulnerable", library)]);
    assert_rows(&verdict(library, "--threat remote"), &[("codeql|safe", "")]);
    assert_rows(
        &verdict("js/prototype-pollution", ""),
        &[("codeql|safe", "is CWE-1321")],
    );
}

#[test]
fn standalone_files_share_a_database_unless_it_would_link_them() {
    let databases = |files: &[(&str, &str)]| {
        let sandbox = recorded(&clean("go"), "true", files);
        sandbox.verdicts(RUN);
        sandbox.read("given").replace("secoracle-member-", "")
    };
    assert_eq!(
        databases(&[("a.go", "package a"), ("a.go", "package b")]),
        "go.mod 0/a.go 1/a.go\n"
    );
    assert_eq!(
        databases(&[("a.py", "a = 1"), ("a.py", "a = 2")]),
        "0/a.py 0/setup.py 1/a.py 1/setup.py\n"
    );
    assert_eq!(
        databases(&[
            ("a.js", "export let a;"),
            ("b.js", "let b;"),
            ("c.js", "require('c');")
        ]),
        "0/a.js 0/package.json 1/c.js 1/package.json\nb.js package.json\n"
    );
    assert_eq!(
        databases(&[
            ("A.java", "class A {}"),
            ("A.java", "class A { int a; }"),
            ("B.java", "record B(int b) {}")
        ]),
        "0/A.java 1/B.java\nA.java\n"
    );
    assert_eq!(
        databases(&[
            ("a.c", "void f(void) {}"),
            ("b.c", "void f(void); void g(void) { f(); }"),
            ("c.c", "void h(void) {}")
        ]),
        "0/a.c 1/c.c\nb.c\n"
    );
}

#[test]
#[ignore = "needs CodeQL, on PATH or as the image secoracle-codeql"]
fn codeql_itself_finds_the_samples() {
    Sandbox::new()
        .run("doctor --oracle codeql --allow-local")
        .says(0, "codeql: works");
}
