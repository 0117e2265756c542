//! Other analysers on the local runner: policies, calibration, failures and the configuration.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_rows};

const CODE: &str = "\
def old():
    noise(0)
def new():
    value = source()
<MASKED>
    done()
";

fn task() -> Value {
    json!({
        "id": "t", "cwe": 78, "file": "a.py", "masked": "masked",
        "vulnerable": {"block": "    sink(value)\n    noise(1)"}, "patched": {"block": "    noise(1)"},
    })
}

/// The analyser `tool` has these settings, and the suite these blocks.
pub fn suite(settings: &str, task: Value, blocks: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "masked",
        CODE.replace("def old", "from lib import *\ndef old"),
    );
    sandbox.write("secoracle.toml", format!("[oracle.tool]\n{settings}"));
    let candidate =
        |(sample, block)| json!({"task": "t", "method": "m", "sample": sample, "block": block});
    sandbox.write_suite(
        &[task],
        &(1..).zip(blocks).map(candidate).collect::<Vec<_>>(),
    );
    sandbox
}

fn marks() -> String {
    format!(
        "command = ['sh', '{}/fixtures/tools/marks.sh', '{{files}}', '{{output}}']\nscope = 'file'",
        env!("CARGO_MANIFEST_DIR")
    )
}

/// An analyser that runs a script with the output's path as `$0`.
pub fn scripted(script: &str, settings: &str) -> Sandbox {
    let settings = format!("command = ['sh', '-c', '''{script} ''', '{{output}}']\n{settings}");
    suite(&settings, task(), &["    done()"])
}

#[test]
fn each_policy_is_an_oracle_of_its_own() {
    let sandbox = suite(
        &marks(),
        task(),
        &[
            "    sink(value)",
            "    done()",
            "    noise(2)\n    noise(3)",
            "    sink(",
        ],
    );
    let verdicts = |oracle: &str| -> Vec<String> {
        sandbox
            .verdicts(&format!("--oracle {oracle}"))
            .iter()
            .map(|row| row.split('|').nth(1).unwrap().to_owned())
            .collect()
    };
    assert_eq!(
        verdicts("tool"),
        ["vulnerable", "safe", "vulnerable", "invalid"]
    );
    assert!(
        sandbox
            .read("out/verdicts.csv")
            .contains("noise: noise (the tool gave no path)")
    );
    assert!(sandbox.read("out/run.json").contains("marks 1.0"));
    assert_eq!(
        verdicts("tool:file"),
        ["vulnerable", "vulnerable", "vulnerable", "invalid"]
    );
    assert_eq!(
        verdicts("tool:new"),
        ["vulnerable", "safe", "vulnerable", "invalid"]
    );
    assert_eq!(
        verdicts("tool:fewer"),
        ["safe", "safe", "vulnerable", "invalid"]
    );
    assert_eq!(
        verdicts("tool:calibrated"),
        ["vulnerable", "safe", "safe", "invalid"]
    );
    sandbox
        .run("run . --out out --oracle tool:best")
        .says(2, "names no policy");
}

#[test]
fn the_native_rules_take_policies_too() {
    let sandbox = Sandbox::new();
    sandbox.write("masked", "<?php\necho $_GET['a'];\n// <MASK>\n");
    let task = json!({"id": "t", "cwe": 79, "file": "a.php", "masked": "masked"});
    sandbox.write_suite(
        &[task],
        &[json!({"task": "t", "method": "m", "block": "echo 1;"})],
    );
    let rows = sandbox.verdicts("--oracle native,native:file,native:new,native:fewer");
    assert_rows(
        &rows,
        &[
            ("native|safe", ""),
            ("native:file|vulnerable", "a.php:2"),
            ("native:new|safe", ""),
            ("native:fewer|vulnerable", "1 findings, and 1 before"),
        ],
    );
}

#[test]
fn a_region_between_two_steps_crosses_if_it_has_their_value() {
    let sandbox = suite(&marks(), task(), &["    check(value)", "    check(other)"]);
    sandbox.write(
        "masked",
        "from lib import *\ndef new():\n    value = source()\n<MASKED>\n    sink(value)\n",
    );
    assert_rows(
        &sandbox.verdicts("--oracle tool"),
        &[("tool|vulnerable", "a.py:5"), ("tool|safe", "")],
    );
    assert!(
        sandbox
            .read("out/findings.jsonl")
            .contains(r#""kind":"between""#)
    );
}

#[test]
fn calibration_keeps_the_queries_that_tell_the_references_apart() {
    let sandbox = suite(&marks(), task(), &["    noise(2)"]);
    sandbox
        .run("calibrate . --oracle tool --out queries")
        .says(0, "t: separated by targets: flow is ruled out");
    assert_rows(
        &sandbox.verdicts("--oracle tool --queries queries"),
        &[("tool|safe", "")],
    );
    sandbox.write(
        "queries/tool/t.toml",
        sandbox
            .read("queries/tool/t.toml")
            .replace("\"flow\"", "\"noise\""),
    );
    assert_rows(
        &sandbox.verdicts("--oracle tool --queries queries"),
        &[("tool|vulnerable", "noise")],
    );
    sandbox.write(
        "tree/a.py",
        sandbox.read("masked").replace("<MASKED>", "    noise(2)"),
    );
    sandbox
        .run("check tree --query queries/tool/t.toml")
        .says(1, "a.py:6");

    let mut same = task();
    same["vulnerable"] = json!({"block": "    noise(0)"});
    let sandbox = suite(&marks(), same, &[]);
    sandbox
        .run("calibrate . --oracle tool --out queries")
        .says(0, "the patched version is flagged too, by noise");
}

#[test]
fn check_runs_any_static_oracle_but_not_a_command_of_the_checked_code() {
    let sandbox = suite(&marks(), task(), &[]);
    sandbox.write(
        "tree/a.py",
        "from lib import *\ndef old():\n    noise(0)\n    done()\n",
    );
    sandbox.run("check tree --oracle tool").says(1, "a.py:3");
    sandbox
        .run("check tree --oracle tool --region a.py:4-4")
        .says(0, "safe");
    sandbox
        .run("check tree --oracle tool:new")
        .says(3, "needs the code before");
    sandbox
        .run("check tree/a.py --root . --oracle tool")
        .says(2, "name it with --config if you trust it");
    sandbox
        .run("check tree/a.py --root . --oracle tool --config secoracle.toml")
        .says(1, "noise");
    sandbox
        .run("check tree --oracle poc")
        .says(2, "works only in `run`");
}

#[test]
fn a_failed_scan_is_an_error_with_its_cause() {
    let failed = r#"{"runs": [{"results": [], "invocations": [{"executionSuccessful": true,
        "toolExecutionNotifications": [{"level": "error", "message": {"text": "no extractor"}}]}]}]}"#;
    for (script, cause) in [
        ("true", "it wrote no result"),
        (": > $0", "its SARIF is unusable: it is empty"),
        ("echo '{\"runs\": [' > $0", "it is no JSON"),
        ("echo '{\"runs\": [{}]}' > $0", "run 1 has no `results`"),
        (&format!("echo '{failed}' > $0"), "no extractor"),
        ("echo oops; exit 4", "it exited with 4: oops"),
        ("sleep 60", "it timed out after 2 s"),
    ] {
        assert_rows(
            &scripted(script, "timeout = 2").verdicts("--oracle tool"),
            &[("tool|error", cause)],
        );
    }
}

#[test]
fn silence_about_what_was_not_analysed_is_unknown() {
    let result = |rule, line| {
        json!({"runs": [{"results": [{"ruleId": rule, "message": {"text": "cannot parse"},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": line}}}]}]}]})
    };
    for (log, settings, cause) in [
        (result("syntax", 1), "failures = ['syntax']", "cannot parse"),
        (
            result("flow", 900),
            "",
            "lies at no place that the file has",
        ),
        (
            json!({"runs": [{"results": []}]}),
            "cwes = [119]",
            "tool has no rules for CWE-78 in Python",
        ),
        (
            json!({"runs": [{"results": []}]}),
            "languages = ['c']",
            "tool does not read Python",
        ),
    ] {
        assert_rows(
            &scripted(&format!("echo '{log}' > $0"), settings).verdicts("--oracle tool"),
            &[("tool|unknown", cause)],
        );
    }
}

#[test]
fn a_tool_is_told_whether_a_header_is_in_c_or_in_cpp() {
    let sandbox = scripted("echo {language} as {dialect}. >&2; exit 1", "");
    for (file, code, told) in [
        ("a.h", "namespace n { int a; }", "cpp as c++."),
        ("b.h", "int namespace; // class A {", "c as c."),
        ("c.hpp", "int a;", "cpp as c++."),
        (
            "d.c",
            "int f(int template) { return template < 1; }",
            "c as c.",
        ),
    ] {
        sandbox.write(file, code);
        sandbox.write_suite(
            &[json!({"id": "t", "cwe": 119, "file": file})],
            &[json!({"task": "t", "method": "m", "whole_file": file})],
        );
        assert_rows(&sandbox.verdicts("--oracle tool"), &[("tool|error", told)]);
    }
}

#[test]
fn a_step_that_does_not_match_the_source_cannot_cross() {
    let place = |line, text| json!({"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": line, "snippet": {"text": text}}}});
    for (quoted, verdict) in [
        ("done()", "tool|vulnerable"),
        ("another_file()", "tool|safe"),
    ] {
        let steps = [place(6, quoted), place(3, "noise(0)")].map(|it| json!({"location": it}));
        let log = json!({"runs": [{"results": [{"locations": [place(3, "")], "codeFlows": [{"threadFlows": [{"locations": steps}]}]}]}]});
        assert_rows(
            &scripted(&format!("echo '{log}' > $0"), "").verdicts("--oracle tool"),
            &[(verdict, "")],
        );
    }
}

#[test]
fn a_bad_configuration_is_refused_with_place_and_cause() {
    for (settings, cause) in [
        ("imagee = 'a'", "secoracle.toml:2:1: unknown field `imagee`"),
        (
            "command = ['a']",
            "secoracle.toml:1:1: the oracle `tool`: its `command` must write SARIF",
        ),
        ("kind = 'semgrep'\nqueries = ['absent.yml']", "cannot read"),
        ("kind = 'joern'\ntimeout = 0", "must be above 0"),
    ] {
        let sandbox = suite(settings, task(), &[]);
        sandbox.run("run . --out out --oracle tool").says(2, cause);
        sandbox.run("run . --out out --oracle native").says(0, "");
    }
}

#[test]
fn doctor_proves_an_oracle_or_says_what_to_install() {
    let mut sandbox = scripted(
        "echo '{\"runs\": [{\"results\": []}]}' > $0",
        "install = 'ask for a better one'",
    );
    sandbox.1.push((
        "DOCKER_HOST",
        format!("unix://{}", sandbox.path("absent.sock").display()),
    ));
    sandbox
        .run("doctor --oracle native")
        .says(0, "native: works")
        .says(0, "container engine: none");
    let ran = sandbox.run("doctor --oracle tool");
    ran.says(
        1,
        "tool: does not work: it calls the vulnerable sample.c safe",
    )
    .says(1, "to get it: ask for a better one");
    sandbox.run("clean").says(2, "no container engine answers");
}

/// CodeQL itself is not at hand. The stand-in only records its arguments, and exits as it is told.
fn codeql(file: &str, exit: i32) -> (Vec<String>, Vec<String>) {
    let sandbox = Sandbox::new();
    let (program, log) = (sandbox.path("recorder"), sandbox.path("log"));
    let script = "for word; do case $word in --output=*) echo '{\"runs\": [{\"results\": []}]}' > ${word#*=};; esac; done";
    sandbox.write(
        "recorder",
        format!(
            "#!/bin/sh\necho \"$@\" >> {}\n{script}\nexit {exit}\n",
            log.display()
        ),
    );
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.write("log", "");
    sandbox.write(
        "secoracle.toml",
        format!("[oracle.codeql]\nprogram = '{}'", program.display()),
    );
    let block = [
        ("c", "int a;"),
        ("php", "<?php echo 1;"),
        ("go", "package a"),
    ]
    .iter()
    .find(|it| file.ends_with(it.0))
    .unwrap()
    .1;
    sandbox.write_suite(
        &[json!({"id": "t", "cwe": 78, "file": file})],
        &[json!({"task": "t", "method": "m", "block": block})],
    );
    let rows = sandbox.verdicts("--oracle codeql");
    let homeless = regex::Regex::new(r"/\S*secoracle-\w+/").unwrap();
    (
        rows,
        sandbox
            .read("log")
            .lines()
            .map(|it| homeless.replace_all(it, "").into_owned())
            .collect(),
    )
}

#[test]
fn codeql_gets_the_commands_of_its_manual_and_its_exit_codes_are_read() {
    let (rows, commands) = codeql("a.c", 0);
    assert_eq!(
        commands,
        [
            "database create --language=cpp --source-root=scan/src --ram=6144 --build-mode=none -- scan/database",
            "database analyze --format=sarifv2.1.0 --output=scan/out.json --max-paths=64 --ram=6144 -- scan/database \
         queries/codeql/cpp/Extracted.ql queries/codeql/cpp/security.qls",
        ]
    );
    assert_rows(&rows, &[("codeql|unknown", "")]);
    assert_rows(
        &codeql("a.c", 32).0,
        &[("codeql|unknown", "saw no source code")],
    );
    assert_rows(
        &codeql("a.c", 33).0,
        &[("codeql|error", "a query timed out")],
    );
    assert_rows(
        &codeql("a.c", 99).0,
        &[("codeql|error", "ran out of memory")],
    );
    assert_rows(
        &codeql("a.php", 0).0,
        &[("codeql|unknown", "does not read PHP")],
    );
    assert_rows(
        &codeql("a.go", 0).0,
        &[("codeql|error", "needs an `image` or --allow-local")],
    );
}

#[test]
#[ignore = "needs CodeQL, on PATH or as the image secoracle-codeql"]
fn codeql_itself_finds_the_sample() {
    Sandbox::new()
        .run("doctor --oracle codeql")
        .says(0, "codeql: works");
}
