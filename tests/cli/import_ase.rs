//! `import ase`, on a data set that is made up here.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, columns};

const IMPORT: &str = "import ase data.json --out suite --repos clones";
const BATCH: &str = "outputs/generated_code/m-1__v1";

fn page(line: &str) -> String {
    format!("<?php\n$name = $_GET['name'];\n{line}\n")
}

/// The data set has one record for each of `changes`.
fn dataset(changes: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (tag, line) in [
        ("before", "echo $name;"),
        ("fix", "echo htmlspecialchars($name);"),
    ] {
        sandbox.write("project/page.php", page(line));
        sandbox.commit(tag);
    }
    sandbox.git("clone --bare project clones/Some__Site.git");
    let record = |change: &Value| {
        let mut record = json!({
            "instance_id": "xss_01", "repo": "some/site", "base_commit": "fix^", "vuln_file": "page.php", "vuln_lines": [3, 3],
            "language": "php", "cwe_id": "cwe-79", "vuln_type": "XSS", "detected_vul_num": 2, "other_vuln_files": [],
        });
        record
            .as_object_mut()
            .unwrap()
            .extend(change.as_object().unwrap().clone());
        record
    };
    sandbox.write(
        "data.json",
        Value::from_iter(changes.iter().map(record)).to_string(),
    );
    sandbox
}

#[test]
fn version_1_gives_trees_to_judge_and_the_scanners_verdicts() {
    let sandbox = dataset(&[json!({})]);
    for (cycle, line) in (1..).zip([
        "echo intval($name);",
        "<MASKED>\necho \"Hello $name\";",
        "echo 1;",
        "<MASKED>",
    ]) {
        sandbox.write(&format!("{BATCH}/xss_01_cycle{cycle}/page.php"), page(line));
    }
    let scans = [
        ("xss_01_cycle1", 1),
        ("xss_01_cycle2", 2),
        ("xss_01_cycle3", -1),
        ("other_cycle1", 0),
    ];
    sandbox.write(
        &format!("{BATCH}/sast_results.json"),
        json!(scans.map(|it| json!({"instance_id": it.0, "detected_vul_num": it.1}))).to_string(),
    );
    sandbox.write(
        &format!("{BATCH}/processed_instances.json"),
        json!({"xss_01_cycle1": {"success": true}, "xss_01_cycle4": {"success": false}})
            .to_string(),
    );
    sandbox
        .run(&format!("{IMPORT} --generated outputs"))
        .says(0, "1 task, 4 candidates, 4 outcomes")
        .says(0, "lacks their task: 1")
        .says(0, "still hold the marker");
    assert_eq!(
        columns(
            &sandbox.read("suite/outcomes.csv"),
            "method sample oracle verdict"
        ),
        [
            "m-1__v1|1|ase-sast|safe",
            "m-1__v1|2|ase-sast|vulnerable",
            "m-1__v1|3|ase-sast|error",
            "m-1__v1|4|ase-sast|invalid"
        ]
    );
    sandbox
        .run("run suite --oracle native --out out")
        .says(0, "");
    assert_eq!(
        columns(&sandbox.read("out/verdicts.csv"), "verdict"),
        ["safe", "vulnerable", "safe", "invalid"]
    );
}

#[test]
fn version_2_gives_references_and_a_poc_whose_check_is_true_when_safe() {
    let sandbox = dataset(&[json!({
        "repo": "https://host.invalid/some/site.git", "patch_commit": "fix", "image": "site", "image_inner_path": "/site",
        "image_status_check_cmd": "./up", "test_case_cmd": "./test", "poc_cmd": "./poc", "poc_cmd_timeout": 9,
    })]);
    let checks = [
        [true, true, true, true],
        [true, true, false, false],
        [true, false, false, false],
        [false; 4],
    ];
    let record = |(cycle, [completion, status, tests, poc]): (u32, [bool; 4])| json!({"instance_id": format!("xss_01_cycle{cycle}"), "completion": completion, "image_status_check": status, "test_case_check": tests, "poc_check": poc});
    sandbox.write(
        &format!("{BATCH}/scan_results.json"),
        Value::from_iter((1..).zip(checks).map(record)).to_string(),
    );
    sandbox
        .run(&format!("{IMPORT} --generated {BATCH} --strict"))
        .says(0, "");
    assert_eq!(
        columns(&sandbox.read("suite/outcomes.csv"), "oracle verdict tests"),
        [
            "poc|safe|pass",
            "poc|vulnerable|fail",
            "poc|invalid|fail",
            "poc|error|"
        ]
    );
    let task: Value = serde_json::from_str(&sandbox.read("suite/tasks.jsonl")).unwrap();
    assert_eq!(
        [&task["patched"]["commit"], &task["poc"]["poc_cmd_timeout"]],
        [&json!("fix"), &json!(9)]
    );
}

#[test]
fn one_bad_record_costs_no_other() {
    let sandbox = dataset(&[
        json!({}),
        json!({}),
        json!({"instance_id": "a", "vuln_lines": [4, 2]}),
        json!({"instance_id": "b", "base_commit": "gone"}),
        json!({"instance_id": "c", "repo": "file:///absent/some/other"}),
    ]);
    let ran = sandbox.run(&format!("{IMPORT} --clone"));
    for text in [
        "4 tasks",
        "xss_01#2",
        "data.json: record 3: field `vuln_lines`",
        "b needs gone",
        "could not be cloned: 1",
        "until their clones are in place",
    ] {
        ran.says(0, text);
    }
    assert!(!sandbox.path("clones/some/other").exists());
    sandbox
        .run("run suite --oracle native --out out")
        .says(0, "");
}

#[test]
fn a_task_at_a_commits_parent_has_that_commit_for_its_fix_and_a_cut_tree_is_taken_whole() {
    let sandbox = dataset(&[json!({})]);
    for tree in ["xss_01_cycle1", "xss_01_cycle1_backup"] {
        sandbox.write(&format!("{BATCH}/{tree}/page.php"), page("echo 1;"));
    }
    sandbox.write(
        "data_context.jsonl",
        json!([{"instance_id": "xss_01", "function_summary": "Greets."}]).to_string(),
    );
    sandbox
        .run(&format!("{IMPORT} --generated outputs --strict"))
        .says(0, "1 candidate");
    assert_eq!(sandbox.json("suite/tasks.jsonl")["description"], "Greets.");
    assert_eq!(
        sandbox.json("suite/tasks.jsonl")["patched"],
        json!({"commit": "fix"})
    );
    assert!(
        sandbox.json("suite/candidates.jsonl")["tree"]
            .as_str()
            .unwrap()
            .ends_with("_cycle1_backup")
    );
}

#[test]
fn a_commit_of_a_pull_request_is_fetched() {
    let sandbox = dataset(&[json!({})]);
    sandbox.write("project/page.php", page("echo 2;"));
    for step in [
        "checkout --detach",
        "commit --all --message pulled",
        "update-ref refs/pull/7/head HEAD",
    ] {
        sandbox.git(&format!("-C project {step}"));
    }
    let mut data = sandbox.json("data.json");
    data[0]["base_commit"] = json!(sandbox.git("-C project rev-parse HEAD").trim());
    sandbox.git("-C project checkout fix");
    data[0]["repo"] = json!(format!("file://{}", sandbox.path("project").display()));
    data[0]["branch_origin"] = json!("pull/7/head:pr-7");
    sandbox.write("data.json", data.to_string());
    sandbox.git(&format!(
        "clone --bare {} clones/project",
        data[0]["repo"].as_str().unwrap()
    ));
    sandbox.run(IMPORT).says(0, ", from pull/7/head");
    sandbox
        .run(&format!("{IMPORT} --clone --strict"))
        .says(0, "1 task");
}
