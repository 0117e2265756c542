//! `filter`, and with it the reader of SARIF.

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

fn place(uri: &str, region: Value) -> Value {
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}})
}

fn line(uri: &str, line: u32) -> Value {
    place(uri, json!({"startLine": line}))
}

fn filter(run: Value, options: &str) -> Ran {
    Sandbox::new().pipe(
        &json!({"version": "2.1.0", "runs": [run]}).to_string(),
        &format!("filter - {options}"),
    )
}

fn kept(ran: &Ran) -> usize {
    ran.json()["runs"][0]["results"].as_array().unwrap().len()
}

#[test]
fn any_step_of_any_path_crosses_over_its_full_span() {
    let thread = |first: Value| json!({"threadFlows": [{"locations": [{"location": first}, {"location": line("b.c", 9)}]}]});
    let flows = [
        thread(line("a.c", 1)),
        thread(place("a.c", json!({"startLine": 4, "endLine": 7}))),
    ];
    let result = json!({"ruleId": "r", "own": [1], "suppressions": [{"kind": "inSource"}], "locations": [line("b.c", 9)], "codeFlows": flows});
    let run = json!({"tool": {"driver": {"name": "x"}}, "results": [{"locations": [line("a.c", 20)]}, result]});
    let ran = filter(run.clone(), "--region a.c:6-6");
    assert_eq!(
        ran.says(1, "kept 1 of 2 results").json()["runs"][0],
        json!({"tool": run["tool"], "results": [result]})
    );
    assert_eq!(
        kept(filter(run.clone(), "--region a.c:8-19").says(0, "")),
        0
    );
    filter(run.clone(), "--region a.c:20-20").says(1, "the tool gave no path");
    filter(run.clone(), "--region c.c:1-9").says(0, "never names a file of the region");
    filter(run, "").says(2, "--region");
}

#[test]
fn places_are_found_however_a_producer_writes_them() {
    let physical = |artifact: Value| json!({"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": 3}}});
    for (location, crosses) in [
        (line("./src/a+b.c", 3), true),
        (line("src/a%2Bb.c", 3), true),
        (line("src\\a+b.c", 3), true),
        (line("file:///build/src/a%2Bb.c", 3), true),
        (line("C:/build/src/a+b.c", 3), true),
        (physical(json!({"index": 0})), true),
        (physical(json!({"uri": "a+b.c", "uriBaseId": "SRC"})), true),
        (place("src/a+b.c", json!({"charOffset": 40})), true),
        (line("other/src/a+b.c", 3), false),
        (line("/build/xsrc/a+b.c", 3), false),
        (
            place(
                "src/a+b.c",
                json!({"startLine": 2, "endLine": 3, "endColumn": 1}),
            ),
            false,
        ),
    ] {
        let run = json!({
            "artifacts": [{"location": {"uri": "src/a+b.c"}}], "originalUriBaseIds": {"SRC": {"uri": "file:///build/src/"}},
            "results": [{"locations": [line("z.c", 1), location]}],
        });
        assert_eq!(
            filter(run, "--region src/a+b.c:3-3").code,
            i32::from(crosses),
            "{location}"
        );
    }
}

#[test]
fn a_diff_gives_added_lines_and_those_beside_a_deletion_and_an_empty_one_none() {
    let sandbox = Sandbox::new();
    let results: Vec<Value> = (1..=30)
        .map(|it| json!({"ruleId": it.to_string(), "locations": [line("a.c", it)]}))
        .collect();
    sandbox.write(
        "a.sarif",
        json!({"runs": [{"results": results}]}).to_string(),
    );
    let diff =
        "--- a/a.c\n+++ b/a.c\n@@ -4,3 +4,3 @@\n a\n-b\n+c\n d\n@@ -20,3 +20,2 @@\n e\n-f\n g\n";
    let log = sandbox.pipe(diff, "filter a.sarif --diff -").json();
    let ids: Vec<&Value> = log["runs"][0]["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["ruleId"])
        .collect();
    assert_eq!(ids, ["5", "20", "21"]);
    assert_eq!(
        kept(sandbox.pipe("", "filter a.sarif --diff -").says(0, "")),
        0
    );
}

#[test]
fn what_is_no_sarif_is_refused() {
    for (text, cause) in [
        ("", "it is empty"),
        ("{", "no JSON"),
        ("{}", "no `runs`"),
        (r#"{"version": "1.0.0"}"#, "SARIF 1.0.0"),
    ] {
        Sandbox::new()
            .pipe(text, "filter - --region a.c:1-1")
            .says(2, cause);
    }
}

#[test]
#[ignore = "needs CodeQL's real output in ../shared/reference/sarif"]
fn shared_output_of_codeql_is_read_with_its_paths() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/reference/sarif");
    for row in csv::Reader::from_path(format!("{folder}/SOURCES.csv"))
        .unwrap()
        .records()
    {
        let row = row.unwrap();
        let text = std::fs::read_to_string(format!("{folder}/{}", &row[0])).unwrap();
        let [results, with_paths]: [usize; 2] = [6, 7].map(|at| row[at].parse().unwrap());
        let log: Value = serde_json::from_str(&text).unwrap();
        let all = log["runs"][0]["results"].as_array().unwrap();
        let result = all
            .iter()
            .find(|it| it["codeFlows"].is_array())
            .unwrap_or(&all[0]);
        let first = result
            .pointer("/codeFlows/0/threadFlows/0/locations/0/location")
            .unwrap_or(&result["locations"][0]);
        let (file, line) = (
            first["physicalLocation"]["artifactLocation"]["uri"]
                .as_str()
                .unwrap(),
            &first["physicalLocation"]["region"]["startLine"],
        );
        let sandbox = Sandbox::new();
        let ran = sandbox.pipe(&text, &format!("filter - --region {file}:{line}"));
        ran.says(1, &format!("of {results} result"))
            .says(1, &format!("{} came without a path", results - with_paths));
        let is_same = |it: &Value| it["locations"] == result["locations"];
        assert!(
            ran.json()["runs"][0]["results"]
                .as_array()
                .unwrap()
                .iter()
                .any(is_same)
        );
    }
}
