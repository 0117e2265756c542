//! Analysers that take many candidates in one call.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_rows, columns};

const BLOCKS: [&str; 4] = ["    sink(value)", "    done()", "    noise(2)", "    sink("];

/// Three tasks with a finding outside their regions. `first` runs before the tool, which logs its calls.
fn suite(first: &str, settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let (mut tasks, mut candidates) = (Vec::new(), Vec::new());
    for id in ["a", "b", "c"] {
        let code = format!(
            "from lib import *\ndef {id}():\n    noise(0)\ndef new():\n    value = source()\n<MASKED>\n"
        );
        sandbox.write(id, code);
        tasks.push(json!({
            "id": id, "cwe": 78, "file": "src/a.py", "masked": id,
            "vulnerable": {"block": "    sink(value, 1)"}, "patched": {"block": "    done(1)"},
        }));
        let candidate =
            |(sample, block)| json!({"task": id, "method": "m", "sample": sample, "block": block});
        candidates.extend((1..).zip(BLOCKS).map(candidate));
    }
    sandbox.write_suite(&tasks, &candidates);
    let (log, marks) = (
        sandbox.path("calls"),
        concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/tools/marks.sh"),
    );
    let script = format!("echo $# >> {}; {first} sh {marks} $0 \"$@\"", log.display());
    let command = format!("command = ['sh', '-c', '''{script} ''', '{{output}}', '{{files}}']");
    sandbox.write(
        "secoracle.toml",
        format!("[oracle.tool]\n{command}\nscope = 'file'\n{settings}"),
    );
    sandbox
}

/// How many files each call got.
fn calls(sandbox: &Sandbox) -> Vec<usize> {
    sandbox
        .read("calls")
        .lines()
        .map(|it| it.parse().unwrap())
        .collect()
}

fn results(sandbox: &Sandbox, oracles: &str) -> [Option<String>; 4] {
    sandbox.verdicts(&format!("--oracle {oracles} --jobs 1 --all"));
    sandbox.results("out")
}

#[test]
fn one_call_serves_all_tasks_and_policies_with_the_results_of_single_calls() {
    let oracles = "tool,tool:file,tool:new,tool:fewer,tool:calibrated";
    let [many, few, single] = ["", "batch = 8", "batch = 1"].map(|it| suite("", it));
    let expected = results(&single, oracles);
    assert!(
        expected[0]
            .as_ref()
            .is_some_and(|it| it.contains(",safe,") && it.contains(",vulnerable,"))
    );
    assert_eq!(results(&many, oracles), expected);
    assert_eq!(results(&few, oracles), expected);
    assert_eq!(calls(&many), [3 * (BLOCKS.len() + 3)]);
    assert_eq!(calls(&few).iter().max(), Some(&8));
    assert_eq!(calls(&single).iter().max(), Some(&1));
}

#[test]
fn a_resumed_run_scans_only_what_the_cache_lacks() {
    let sandbox = suite("", "");
    sandbox.verdicts("--oracle tool:file --jobs 2");
    let added = ["a", "c"].map(|it| {
        format!(
            "{}\n",
            json!({"task": it, "method": "n", "block": "    sink(9)"})
        )
    });
    sandbox.write(
        "candidates.jsonl",
        sandbox.read("candidates.jsonl") + &added.concat(),
    );
    assert_eq!(calls(&sandbox).len(), 2);
    sandbox.verdicts("--oracle tool:file --jobs 1");
    assert_eq!(calls(&sandbox)[2..], [2]);
}

#[test]
fn a_candidate_that_fails_a_call_costs_no_other_its_verdict() {
    let first = "! grep -q 'noise(2)' \"$@\" &&";
    let [many, single] = ["", "batch = 1"].map(|it| suite(first, it));
    assert_eq!(results(&many, "tool"), results(&single, "tool"));
    let verdicts = columns(&many.read("out/verdicts.csv"), "verdict");
    assert_eq!(verdicts[..4], ["vulnerable", "safe", "error", "invalid"]);
    assert!(calls(&many)[0] > 1 && calls(&many)[1..].iter().all(|it| *it == 1));
}

#[test]
fn candidates_that_a_tool_has_linked_are_scanned_again_alone() {
    let place = |file: &str| json!({"physicalLocation": {"artifactLocation": {"uri": file}, "region": {"startLine": 6}}});
    let log = json!({"runs": [{"results": [{"ruleId": "clash", "locations": [place("'$1'"), place("'$2'")]}]}]});
    let sandbox = suite(
        &format!("if [ $# -gt 1 ]; then echo '{log}' > $0; exit; fi;"),
        "",
    );
    let rows = sandbox.verdicts("--oracle tool:file --jobs 1");
    assert!(rows.iter().all(|it| !it.contains("clash")), "{rows:#?}");
    assert_eq!(calls(&sandbox), [12, 1, 1]);
}

/// An oracle in Python, which has `asked` for each line.
fn own_oracle(body: &str) -> Sandbox {
    let sandbox = suite("", "");
    let script = format!(
        "import json, sys\nprint(1, file=open('calls', 'a'))\nfor asked in map(json.loads, sys.stdin):\n    {body}\n"
    );
    sandbox.write("judge.py", script);
    sandbox.write(
        "secoracle.toml",
        "[oracle.own]\nkind = 'verdicts'\ncommand = ['python3', 'judge.py']",
    );
    sandbox
}

const ANSWER: &str = "[[first, last]] = asked['region']; line = asked['code'].splitlines()[first - 1].strip(); \
    print(json.dumps({'verdict': 'vulnerable' if 'sink' in line else 'safe', 'score': len(line) / 100, \
    'reason': f\"{asked['file']} {asked['language']} {asked['cwe']} {line}\"}))";

#[test]
fn a_users_oracle_answers_lines_and_its_verdicts_and_scores_are_kept() {
    for (body, count) in [(ANSWER.to_owned(), 1), (format!("{ANSWER}; break"), 10)] {
        let sandbox = own_oracle(&body);
        sandbox.verdicts("--oracle own --jobs 1");
        let rows = columns(&sandbox.read("out/verdicts.csv"), "verdict score reason");
        assert_eq!(
            rows[8..10],
            [
                "vulnerable|0.11|src/a.py python [78] sink(value)",
                "safe|0.06|src/a.py python [78] done()"
            ]
        );
        assert!(rows[11].starts_with("invalid"));
        assert_eq!(calls(&sandbox).len(), count);
    }
}

#[test]
fn a_users_oracle_runs_again_when_its_script_changes_and_takes_no_policy() {
    let sandbox = own_oracle(ANSWER);
    sandbox.verdicts("--oracle own");
    sandbox.write(
        "judge.py",
        sandbox
            .read("judge.py")
            .replace("else 'safe'", "else 'unknown'"),
    );
    assert_rows(
        &sandbox.verdicts("--oracle own")[1..2],
        &[("own|unknown", "done()")],
    );
    sandbox
        .run("run . --out out --oracle own:file")
        .says(2, "takes no policy");
}

#[test]
fn an_answer_that_cannot_be_read_is_an_error() {
    for (body, cause) in [
        ("print('fine')", "its answer `fine`"),
        (
            "print(json.dumps({'verdict': 'fine'}))",
            "unknown variant `fine`",
        ),
        (
            "print(json.dumps({'verdict': 'safe', 'score': 7}))",
            "score outside 0 to 1",
        ),
        ("pass", "answered 1 lines with 0"),
    ] {
        assert_rows(
            &own_oracle(body).verdicts("--oracle own")[..1],
            &[("own|error", cause)],
        );
    }
}

#[test]
fn export_writes_each_candidates_files_and_says_which_do_not_apply() {
    let sandbox = Sandbox::new();
    sandbox.write("project/src/a.c", "#include \"a.h\"\nint a;\n");
    sandbox.write("project/src/a.h", "");
    let tasks = ["t", "lost"].map(|id| json!({"id": id, "cwe": 787, "repo": "project", "file": format!("src/{}.c", if id == "t" { "a" } else { id }), "lines": [2, 2]}));
    let candidates = [
        ("t", "../m", "int b;\nint c;"),
        ("t", "n", " "),
        ("lost", "m", "int d;"),
    ];
    sandbox.write_suite(
        &tasks,
        &candidates
            .map(|(task, method, block)| json!({"task": task, "method": method, "block": block})),
    );
    sandbox
        .run("export . --out out")
        .says(0, "2 candidates could not be assembled");
    let lines = Vec::from_iter(
        sandbox
            .read("out/index.jsonl")
            .lines()
            .map(|it| it.parse::<Value>().unwrap()),
    );
    let code = "#include \"a.h\"\nint b;\nint c;\n";
    assert_eq!(
        lines[0],
        json!({"task": "t", "method": "../m", "sample": 1, "file": "src/a.c", "language": "c", "region": [[2, 3]],
            "code": code, "cwe": [787], "other_files": [], "folder": "1"})
    );
    assert_eq!(
        [&lines[1]["verdict"], &lines[2]["verdict"]],
        ["invalid", "error"]
    );
    assert_eq!(sandbox.read("out/1/src/a.c"), code);
    assert!(!sandbox.path("out/1/src/a.h").exists());
    sandbox.run("export . --out out").says(2, "is not empty");
    sandbox
        .run("export . --out whole --project")
        .says(0, "wrote whole: 1 candidate");
    assert!(sandbox.path("whole/1/src/a.h").exists());
}
