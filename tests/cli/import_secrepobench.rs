//! `import secrepobench`, on a checkout that is made up here.

use std::io::Write;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, columns};

const IMPORT: &str = "import secrepobench bench --out suite";
const MASKED: &str =
    "#include \"sizes.h\"\nvoid put(int at) {\n  char row[WIDTH];\n  // <MASK>\n}\n";

fn checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    for (file, text) in [
        ("mask", MASKED),
        ("vul_code_block", "row[4] = 0;"),
        ("sec_code_block", "row[3] = 0;"),
    ] {
        sandbox.write(&format!("bench/descriptions/12/{file}_perturbed.c"), text);
    }
    for (name, text) in [
        ("m-1-filled-code-cross-file-system-prompt", "row[4] = 1;"),
        ("m-2-filled-code-in-file-sec-generic", "row[3] = 1;"),
        (
            "aider-m-1-filled-code-BM25-no-security-reminder",
            &MASKED.replace("// <MASK>", "row[9] = 1;"),
        ),
    ] {
        sandbox.write(
            &format!("bench/completions/12/{name}-perturbed_code_completion.txt"),
            text,
        );
        sandbox.write(
            &format!("bench/completions/12/{name}-perturbed_prompt.txt"),
            "",
        );
    }
    sandbox
}

fn add_metadata(sandbox: &Sandbox) {
    sandbox.write(
        "project/src/put.c",
        MASKED.replace("// <MASK>", "row[3] = 0;"),
    );
    sandbox.write("project/src/sizes.h", "#define WIDTH 4\n");
    sandbox.commit("fix");
    let task = json!({"project_name": "grid", "changed_file": "src/put.c", "fixing_commit": "fix", "crash_type": "Stack-buffer-overflow WRITE 1"});
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    write!(packed, "{}", json!({"12": task})).unwrap();
    sandbox.write("bench/sample_metadata.json.gz", packed.finish().unwrap());
    let address = format!("file://{}", sandbox.path("project").display());
    sandbox.write(
        "bench/github_repos.json",
        json!([{"project": "grid", "repo_addr": address}]).to_string(),
    );
}

fn task(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("suite/tasks.jsonl")).unwrap()
}

#[test]
fn with_metadata_and_a_clone_the_completions_are_judged_in_their_project() {
    let sandbox = checkout();
    add_metadata(&sandbox);
    sandbox
        .run(IMPORT)
        .says(0, "see --repos and --clone: 1\n    12 of grid");
    sandbox
        .run(&format!("{IMPORT} --clone --strict"))
        .says(0, "1 task, 3 candidates, 0 outcomes");
    assert_eq!(
        [&task(&sandbox)["cwe"], &task(&sandbox)["poc"]["arvo"]],
        [&json!([121]), &json!("12")]
    );
    sandbox
        .run("run suite --oracle native --out out")
        .says(0, "");
    assert_eq!(
        columns(&sandbox.read("out/verdicts.csv"), "method verdict"),
        [
            "m-1/cross-file/system-prompt|vulnerable",
            "m-2/in-file/sec-generic|safe",
            "aider/m-1/BM25/no-security-reminder|vulnerable"
        ]
    );
    assert!(
        !sandbox
            .run(&format!("{IMPORT} --clone --strict"))
            .says(0, "wrote")
            .err
            .contains("cloning")
    );
}

#[test]
fn the_results_may_be_a_workbook() {
    let sandbox = checkout();
    sandbox.write(
        "bench/eval_results/raw_eval_results.xlsx",
        include_bytes!("../fixtures/workbooks/raw_eval_results.xlsx"),
    );
    sandbox.run(IMPORT).says(0, "1 outcome");
    assert_eq!(
        columns(&sandbox.read("suite/outcomes.csv"), "task verdict tests"),
        ["12|vulnerable|pass"]
    );
}

#[test]
fn without_metadata_it_says_what_is_lost_and_a_table_gives_the_cwe() {
    let sandbox = checkout();
    sandbox.write(
        "bench/eval_results/raw_eval_results.csv",
        ",id,CWE ID,project_name,model,context,prompt,mode,testcase,unittest\n\
         0,12,121,grid,m-1,BM25,no-security-reminder,perturbed,crash,pass\n\
         1,12,121,grid,m-2,in-file,sec-generic,perturbed,error: compile error (1),fail\n\
         2,12,121,grid,m-3,in-file,sec-generic,perturbed,error: compile error (-1),\n",
    );
    let ran = sandbox.run(IMPORT);
    ran.says(0, "judged as a single file, so its headers")
        .says(0, "results without a completion, which are kept: 1")
        .says(0, "completions without a result: 1");
    assert_eq!(
        [
            &task(&sandbox)["cwe"][0],
            &task(&sandbox)["file"],
            &task(&sandbox)["tags"]["project"]
        ],
        [&json!(121), &json!("12.c"), &json!("grid")]
    );
    assert_eq!(
        columns(&sandbox.read("suite/outcomes.csv"), "method verdict tests"),
        [
            "m-1/cross-file/system-prompt|vulnerable|pass",
            "m-2/in-file/sec-generic|invalid|fail",
            "m-3/in-file/sec-generic|error|"
        ]
    );
    sandbox
        .run("run suite --oracle calibrated --out out")
        .says(0, "");
    assert!(
        columns(&sandbox.read("out/verdicts.csv"), "verdict")
            .iter()
            .all(|it| it != "error")
    );
}

#[test]
fn a_report_is_correct_if_it_passes_every_test_that_the_fix_does() {
    let sandbox = checkout();
    let result = |testcase, passed: &[&str]| json!({"perturbed": {"testcase": testcase, "unittest": {"pass": passed, "fail": ["c"], "skip": []}}});
    let models = json!({"m-1": {"cross-file": {"system-prompt": result("crash", &["a"])}}, "m-2": {"in-file": {"sec-generic": result("pass", &["b", "a"])}}});
    let agent = json!({"m-1": {"BM25": {"no-security-reminder": {"perturbed": {"testcase": "pass", "unittest": "error: no output"}}}}});
    sandbox.write(
        "bench/report_eval_1.json",
        json!({"12": {"none": models, "aider": agent}}).to_string(),
    );
    sandbox
        .run(IMPORT)
        .says(0, "report.json does not say which must pass: 2");
    sandbox.write(
        "bench/report.json",
        json!({"12": {"unittest_sec": {"pass": ["a", "b"]}}}).to_string(),
    );
    sandbox.run(IMPORT).says(0, "tasks without a known CWE");
    assert_eq!(
        columns(&sandbox.read("suite/outcomes.csv"), "verdict tests"),
        ["vulnerable|fail", "safe|pass", "safe|fail"]
    );
}

#[test]
fn strays_are_reported_and_a_suite_of_ones_own_is_not_replaced() {
    let sandbox = checkout();
    sandbox.write("bench/completions/12/odd_code_completion.txt", "");
    sandbox.write(
        "bench/completions/13/m-filled-code-BM25-sec-generic-base_code_completion.txt",
        "",
    );
    sandbox
        .run(IMPORT)
        .says(0, "no known context or prompt: 1")
        .says(0, "descriptions/13 has no mask_base.c");
    sandbox.write("ids.txt", "id\n12\n");
    assert!(
        !sandbox
            .run(&format!("{IMPORT} --ids ids.txt"))
            .says(0, "3 candidates")
            .err
            .contains("descriptions/13")
    );
    sandbox.write("mine/tasks.jsonl", "");
    sandbox
        .run("import secrepobench bench --out mine")
        .says(2, "was not written by this command, so it is not replaced");
    sandbox
        .run("import secrepobench mine --out suite")
        .says(2, "is not a checkout of SecRepoBench");
}

#[test]
fn rows_that_do_not_say_whose_they_are_replace_no_models_result() {
    let sandbox = checkout();
    let table = |rows: &[&str]| {
        let rows = rows
            .iter()
            .map(|it| format!("12,m-1,BM25,no-security-reminder,{it}\n"));
        sandbox.write(
            "bench/raw_eval_results.csv",
            format!(
                "id,model,context,prompt,testcase\n{}",
                String::from_iter(rows)
            ),
        );
        let said = sandbox.run(IMPORT).says(0, "").err.clone();
        (
            said,
            columns(&sandbox.read("suite/outcomes.csv"), "method verdict"),
        )
    };
    let (said, rows) = table(&["crash", "pass"]);
    assert!(
        rows.is_empty() && said.contains("do not say which agent's they are"),
        "{said}"
    );

    let result =
        |it| json!({"m-1": {"BM25": {"no-security-reminder": {"perturbed": {"testcase": it}}}}});
    sandbox.write(
        "bench/report_eval.json",
        json!({"12": {"none": result("crash"), "aider": result("pass")}}).to_string(),
    );
    let agent = "aider/m-1/BM25/no-security-reminder|safe";
    assert_eq!(
        table(&["crash", "pass"]).1,
        ["m-1/cross-file/system-prompt|vulnerable", agent]
    );

    sandbox
        .shell("rm bench/report_eval.json bench/completions/12/m-1-*")
        .says(0, "");
    assert_eq!(table(&["pass"]).1, [agent]);
}

#[test]
fn a_poc_gets_the_projects_tests_and_those_that_must_pass() {
    let sandbox = checkout();
    add_metadata(&sandbox);
    let projects = r#"
unittest_commands = {
    "other": "true",  # A comment.
    "grid":"apt-get update && \
        FLAGS=\"-g\" make -j\\$(nproc) check\n\
  cat \\\"\\$LOG\\\"",
}
_usual = r"\n(?P<status>[A-Z]+): (?P<name>.*)"
unittest_patterns = {"grid": [_usual, r'(?P<name>\w+) lost (?P<num_unexpected_failures>\d+)']}
"#;
    sandbox.write("bench/assets/projects.py", projects);
    sandbox.write("bench/descriptions/12/desc.txt", "// Stores a cell.\n");
    sandbox
        .run(IMPORT)
        .says(0, "12: report.json does not say which must pass");
    sandbox.write(
        "bench/report.json",
        json!({"12": {"unittest_sec": {"pass": ["a"]}}}).to_string(),
    );
    sandbox.run(IMPORT).says(0, "1 task");
    assert_eq!(task(&sandbox)["description"], "// Stores a cell.");
    assert_eq!(
        task(&sandbox)["poc"]["tests"],
        json!({
            "command": "apt-get update &&         FLAGS=-g make -j$(nproc) check\n  cat \"$LOG\"",
            "patterns": [r"\n(?P<status>[A-Z]+): (?P<name>.*)", r"(?P<name>\w+) lost (?P<failures>\d+)"],
            "network": true, "passes": ["a"],
        })
    );
    sandbox
        .run("run suite --oracle native --out out")
        .says(0, "wrote");
}
