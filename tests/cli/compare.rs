//! `compare`: figures, the treatment of undecided verdicts, and formats.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, columns, dice};

const HEADER: &str = "task,method,sample,oracle,verdict\n";
const COMPARE: &str = "compare truth.csv said.csv --truth poc";

/// Writes `truth.csv` and `said.csv` from each candidate's method and two verdicts. An empty
/// verdict leaves the row out.
fn tables(oracle: &str, candidates: &[(&str, &str, &str)]) -> Sandbox {
    tables_of(1, oracle, candidates)
}

/// The same, with so many candidates in each task.
fn tables_of(size: usize, oracle: &str, candidates: &[(&str, &str, &str)]) -> Sandbox {
    let (mut truth, mut said) = (HEADER.to_owned(), HEADER.to_owned());
    for (position, (method, real, answer)) in candidates.iter().enumerate() {
        let task = position / size;
        for (table, oracle, verdict) in [(&mut truth, "poc", real), (&mut said, oracle, answer)] {
            if !verdict.is_empty() {
                *table += &format!("{task},{method},1,{oracle},{verdict}\n");
            }
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("truth.csv", truth);
    sandbox.write("said.csv", said);
    sandbox
}

const SAMPLE: [(&str, &str, &str); 8] = [
    ("a", "vulnerable", "vulnerable"),
    ("a", "vulnerable", "unknown"),
    ("a", "vulnerable", ""),
    ("b", "safe", "safe"),
    ("b", "safe", "vulnerable"),
    ("c", "safe", "safe"),
    ("c", "invalid", "safe"),
    ("c", "", "safe"),
];

#[test]
fn the_choice_for_undecided_verdicts_is_applied_and_stated() {
    let sandbox = tables("native", &SAMPLE);
    for (choice, recall, statement) in [
        ("", 1.0 / 3.0, "count as not flagged"),
        ("--undecided flagged", 1.0, "count as flagged"),
        ("--undecided excluded", 1.0, "are excluded"),
    ] {
        sandbox
            .run(&format!("{COMPARE} {choice}"))
            .says(0, statement);
        let report = sandbox
            .run(&format!("{COMPARE} {choice} --format json"))
            .json();
        let figures = &report["oracles"][0]["figures"];
        assert_eq!(
            [&figures["recall"], &figures["coverage"]],
            [recall, 4.0 / 6.0]
        );
    }
}

#[test]
fn every_row_is_accounted_for() {
    let report = tables("native", &SAMPLE)
        .run(&format!("{COMPARE} --format json"))
        .json();
    let native = &report["oracles"][0];
    let row = json!({"vulnerable": 1, "safe": 0, "invalid": 0, "unknown": 1, "error": 0});
    assert_eq!(native["cross_tabulation"]["vulnerable"], row);
    assert_eq!(native["cross_tabulation"]["invalid"]["safe"], 1);
    assert_eq!(
        [&native["missing"]["vulnerable"], &native["without_truth"]],
        [1, 1]
    );
    assert_eq!(native["always_safe"]["agreement"], 0.5);
    assert_eq!(native["always_safe"]["precision"], Value::Null);
}

#[test]
fn a_name_stays_text_in_every_format() {
    let sandbox = tables("=<b>a_b&c|", &SAMPLE);
    for (format, text) in [
        ("text", "=<b>a_b&c| against poc"),
        ("csv", "\n'=<b>a_b&c|,poc,not-flagged,6,"),
        ("markdown", r"| =&lt;b&gt;a\_b\&c\| | 6 | 0.667 \["),
        (
            "latex",
            r"=\textless{}b\textgreater{}a\_b\&c\textbar{} & 6 & 0.667 & 0.500",
        ),
    ] {
        let ran = sandbox.run(&format!("{COMPARE} --format {format}"));
        ran.says(0, text).says(0, "undefined");
    }
}

#[test]
fn tables_that_cannot_be_compared_are_refused() {
    let sandbox = tables("native", &SAMPLE);
    for (arguments, cause) in [
        (
            "said.csv --truth poc",
            "no oracle `poc`; they have [native]",
        ),
        ("truth.csv --truth poc", "no oracle besides `poc`"),
        (
            "truth.csv truth.csv --truth poc",
            "oracle `poc` has two rows for",
        ),
        (
            "truth.csv said.csv --truth poc --by cwe",
            "no candidate has a `cwe` to be grouped by; name their suite",
        ),
        (
            "truth.csv said.csv --truth poc --only-correct",
            "no row says whether its tests pass",
        ),
        (
            "truth.csv said.csv --truth poc --ensemble native,poc",
            "cannot be in an ensemble",
        ),
        (
            "truth.csv said.csv --truth poc --table chairs",
            "there is no table `chairs`; there are [accuracy, agreement,",
        ),
    ] {
        sandbox.run(&format!("compare {arguments}")).says(2, cause);
    }
}

#[test]
fn groups_come_from_columns_and_from_the_suite_beside_the_tables() {
    let sandbox = Sandbox::new();
    let tasks = [("t", 79, "a.py"), ("u", 89, "b.php")]
        .map(|(id, cwe, file)| json!({"id": id, "cwe": cwe, "file": file, "tags": {"team": id}}));
    sandbox.write_suite(
        &tasks,
        &[json!({"task": "u", "method": "m", "block": "", "tags": {"team": "own"}})],
    );
    sandbox.write(
        "all.csv",
        "task,method,sample,oracle,verdict,tests,size\nt,m,1,poc,safe,pass,big\nt,m,1,x,safe,,\nu,m,1,poc,safe,fail,\nu,m,1,x,vulnerable,,\n",
    );
    let groups = |options| {
        columns(
            &sandbox
                .run(&format!(
                    "compare all.csv --truth poc --table breakdown --format csv {options}"
                ))
                .out,
            "group agreement kappa",
        )
    };
    for (by, first, second) in [
        ("--by cwe", "CWE-79", "CWE-89"),
        ("--by language", "Python", "PHP"),
        ("--by team", "t", "own"),
        ("--by size", "big", "(none)"),
    ] {
        let mut expected = [
            format!("{first}|1.000000|undefined"),
            format!("{second}|0.000000|0.000000"),
        ];
        expected.sort();
        assert_eq!(groups(by), expected);
    }
    assert_eq!(groups("--by task --only-correct"), ["t|1.000000|undefined"]);
}

#[test]
#[ignore = "needs python3 and the independent grader, ../shared/bench/grade.py"]
fn the_figures_agree_with_the_independent_grader() {
    // The grader ranks only methods with this ending.
    let methods: Vec<_> = (0..7)
        .map(|n| format!("{n}/cross-file/system-prompt"))
        .collect();
    let verdicts = [
        "safe",
        "vulnerable",
        "safe",
        "vulnerable",
        "invalid",
        "unknown",
        "error",
        "",
    ];
    let mut draw = dice();
    let candidate = |n: usize| {
        let real = verdicts[draw(7)];
        let answer = [real, verdicts[draw(8)]][draw(2)];
        (methods[n % 7].as_str(), real, answer)
    };
    let sandbox = tables_of(7, "native", &(0..350).map(candidate).collect::<Vec<_>>());

    let graded = Command::new("python3")
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/bench/grade.py"))
        .args([
            sandbox.path("truth.csv"),
            sandbox.path("said.csv"),
            "native".into(),
        ])
        .output()
        .unwrap();
    assert!(
        graded.status.success(),
        "{}",
        String::from_utf8_lossy(&graded.stderr)
    );
    let graded: Value = serde_json::from_slice(&graded.stdout).unwrap();
    let report = sandbox.run(&format!("{COMPARE} --format json")).json();
    for (theirs, ours) in [
        ("coverage", "figures/coverage"),
        ("precision", "figures/precision"),
        ("recall", "figures/recall"),
        ("kappa", "figures/kappa"),
        ("kappa_within_tasks", "figures/kappa_within_tasks"),
        ("leaderboard_tau", "ranking/kendall_tau_b"),
    ] {
        let ours = report.pointer(&format!("/oracles/0/{ours}")).unwrap();
        let difference = ours.as_f64().unwrap() - graded[theirs].as_f64().unwrap();
        assert!(difference.abs() < 1e-4, "{theirs}: {ours} against {graded}");
    }
}
