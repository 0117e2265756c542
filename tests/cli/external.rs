//! Other analysers on the local runner: policies, calibration, failures and the configuration.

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

pub fn task() -> Value {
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
        "command = ['sh', '{}/fixtures/tools/marks.sh', '{{output}}', '{{files}}']\nscope = 'file'",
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
        (
            "command = ['a', '{output}', '{file}']",
            "`{file}` in `command` is no placeholder",
        ),
        (
            "command = ['a', '{output}', '-i={files}']",
            "`{files}` must be a word of its own",
        ),
        ("kind = 'semgrep'\nread = 'done'", "`read` needs a group"),
        (
            "kind = 'semgrep'\nrule_threats = { a = 'far' }",
            "`far`, which is no threat",
        ),
        ("kind = 'verdicts'", "it needs a `command`"),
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
    let ran = sandbox.run("doctor --oracle native");
    ran.says(
        0,
        "native: works: it tells the samples apart in C, C++, PHP, Python, Go",
    );
    assert!(
        !ran.out.contains("engine") && !ran.out.contains("not in"),
        "{}",
        ran.out
    );
    sandbox
        .run("doctor --oracle poc")
        .says(1, "container engine: none");
    let ran = sandbox.run("doctor --oracle tool");
    ran.says(
        1,
        "tool: does not work: it calls the vulnerable sample.c safe",
    )
    .says(1, "to get it: ask for a better one");
    sandbox.run("clean").says(2, "no container engine answers");
}

#[test]
fn doctor_tries_each_language_on_a_weakness_that_the_tool_claims() {
    let found = r#"{"ruleId": "sql", "locations": [{"physicalLocation": {"artifactLocation": {"uri": "sample.py"}}}]}"#;
    let script = format!(
        "echo \"{{\\\"runs\\\": [{{\\\"results\\\": [$(grep -qs \"b = ' +\" sample.py && echo '{found}')]}}]}}\" > $0"
    );
    let sandbox = scripted(&script, "languages = ['python', 'php']\ncwes = [89, 79]");
    let ran = sandbox.run("doctor --oracle tool");
    ran.says(0, "tool: works: it tells the samples apart in Python;")
        .says(0, "not in PHP: it calls the vulnerable sample.php safe");
    let proofs =
        &sandbox.run("doctor --oracle tool --format json").json()["oracles"][0]["languages"];
    assert_eq!([&proofs[0]["works"], &proofs[1]["works"]], [false, true]);
}

#[test]
fn braces_that_are_doubled_or_a_shells_stay() {
    let sandbox = scripted("a=b; echo {{print}} ${a} {language}; exit 1", "");
    assert_rows(
        &sandbox.verdicts("--oracle tool"),
        &[("tool|error", "{print} b python")],
    );
}

#[test]
fn a_finding_that_is_dropped_for_its_label_is_named_until_its_rule_is_mapped() {
    let mut task = task();
    task["cwe"] = json!(94);
    for (map, row) in [
        (
            "",
            ("tool|safe", "dropped for their labels: flow is CWE-78"),
        ),
        ("rule_cwes = { flow = [95] }", ("tool|vulnerable", "CWE-95")),
    ] {
        let sandbox = suite(
            &format!("{}\n{map}", marks()),
            task.clone(),
            &["    sink(value)"],
        );
        assert_rows(&sandbox.verdicts("--oracle tool"), &[row]);
    }
}

#[test]
fn a_tools_own_words_may_say_which_files_it_read() {
    let settings = "read = 'saw (.+)'\nunread = 'stuck in (.+)'\nlog = 1";
    for (said, row) in [
        ("echo saw $PWD/a.py", ("tool|safe", "")),
        (
            "echo saw b.py",
            ("tool|unknown", "did not analyse the file"),
        ),
        (
            "echo saw a.py; echo stuck in $PWD/a.py",
            ("tool|unknown", "stuck in a.py"),
        ),
        (
            "echo saw a.py; seq 999",
            ("tool|error", "longer than `log`"),
        ),
    ] {
        let sandbox = scripted(
            &format!("{said}; echo '{{\"runs\": [{{\"results\": []}}]}}' > $0"),
            settings,
        );
        assert_rows(&sandbox.verdicts("--oracle tool"), &[row]);
    }
}

#[test]
fn a_scanner_is_told_the_language_and_the_weakness() {
    let settings = "kind = 'scanner'\ncommand = ['sh', '-c', 'cat $0; exit 1']";
    let rows = suite(settings, task(), &["    done()"]).verdicts("--oracle tool");
    assert_rows(
        &rows,
        &[(
            "tool|error",
            r#""language":"python","vuln_type":["command injection"]"#,
        )],
    );
}

#[test]
fn a_table_with_its_own_command_takes_nothing_from_a_newer_preset() {
    let sandbox = suite(&marks(), task(), &["    sink(value)"]);
    sandbox.write("secoracle.toml", format!("[oracle.gosec]\n{}", marks()));
    assert_rows(
        &sandbox.verdicts("--oracle gosec"),
        &[("gosec|vulnerable", "")],
    );
}
