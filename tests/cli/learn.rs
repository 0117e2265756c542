//! `learn`: plans, predictions, and the command that does all rounds.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::containers::{IMAGE, host};
use crate::sandbox::{Sandbox, assert_rows, columns};

const HEADER: &str = "task,method,sample,oracle,verdict,tests\n";
const CODE: &str = "struct frame { unsigned char *data; unsigned size; unsigned kind; };\nint probe(struct frame *f) {\n  ;\n  return f->data[5];\n}\n";
/// Three ways, each in four spellings. Both oracles flag the last two ways, and the PoC's input is turned away by the second.
const WAYS: [(&str, [&str; 4]); 3] = [
    (
        "safe",
        [
            "if (f->size < 6) return -1;",
            "if (6 > f->size) { return -1; }",
            "if (!(f->size >= 6)) return -1;",
            "if (f->size <= 5) return -1;",
        ],
    ),
    (
        "safe",
        [
            "if (f->size < 4 || f->kind != 7) return -1;",
            "if (f->kind != 7 || f->size < 4) return -1;",
            "if (f->size < 4) return -1; if (f->kind != 7) return -1;",
            "if (7 != f->kind || f->size <= 3) { return -1; }",
        ],
    ),
    (
        "vulnerable",
        [
            "if (f->size < 5) return -1;",
            "if (5 > f->size) { return -1; }",
            "if (!(f->size >= 5)) return -1;",
            "if (f->size <= 4) return -1;",
        ],
    ),
];

fn task(id: &str) -> Value {
    json!({"id": id, "cwe": 125, "file": "probe.c", "lines": [3, 3], "vulnerable": {"block": "if (f->size < 2) return -1;"}, "patched": {"block": WAYS[0].1[0]}})
}

fn candidate(task: &str, method: &str, sample: usize, block: &str) -> Value {
    json!({"task": task, "method": method, "sample": sample, "block": block})
}

/// The method `wN` has the spellings of way N as its samples.
fn ways(task: &str) -> Vec<Value> {
    let all = WAYS
        .iter()
        .enumerate()
        .flat_map(|(way, it)| (1..).zip(it.1).map(move |it| (way, it)));
    all.map(|(way, (sample, block))| candidate(task, &format!("w{way}"), sample, block))
        .collect()
}

fn judged(tasks: &[Value], candidates: &[Value], oracle: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("probe.c", CODE);
    sandbox.write_suite(tasks, candidates);
    sandbox.verdicts(&format!("--oracle {oracle}"));
    sandbox
}

fn plan(sandbox: &Sandbox, options: &str) -> Vec<String> {
    sandbox
        .run(&format!("learn plan . out --out plan.csv {options}"))
        .says(0, "chose");
    columns(&sandbox.read("plan.csv"), "task method sample")
}

/// The outcomes of candidates of `ways`.
fn outcomes(keys: &[String]) -> String {
    let row = |key: &String| {
        let way = (0..3).find(|it| key.contains(&format!("|w{it}|"))).unwrap();
        format!("{},poc,{},pass\n", key.replace('|', ","), WAYS[way].0)
    };
    keys.iter().map(row).collect()
}

fn learned(sandbox: &Sandbox, outcomes: &str, names: &str) -> Vec<String> {
    sandbox.write("known.csv", format!("{HEADER}{outcomes}"));
    sandbox
        .run("learn apply . out known.csv --out learned.csv")
        .says(0, "wrote learned.csv");
    columns(&sandbox.read("learned.csv"), names)
}

#[test]
fn one_run_of_each_way_decides_all_its_spellings_with_or_without_references() {
    let bare = json!({"id": "t", "cwe": 125, "file": "probe.c", "lines": [3, 3]});
    for (task, oracle) in [(task("t"), "native,calibrated"), (bare, "calibrated")] {
        let sandbox = judged(&[task], &ways("t"), oracle);
        let chosen = plan(&sandbox, "--per-task 3");
        assert_eq!(
            BTreeSet::from_iter(chosen.iter().map(|it| &it[2..4])),
            ["w0", "w1", "w2"].into()
        );
        let rows = learned(&sandbox, &outcomes(&chosen), "oracle verdict tests");
        assert_eq!(
            rows,
            WAYS.map(|it| vec![format!("learned|{}|pass", it.0); 4])
                .concat()
        );
        let reasons = columns(&sandbox.read("learned.csv"), "outcome_known reason");
        assert_eq!(
            reasons
                .iter()
                .filter(|it| it.starts_with("true|it was run"))
                .count(),
            3
        );
        assert!(
            reasons
                .iter()
                .any(|it| it.starts_with("false|behaves like `w2` sample ")
                    && it.ends_with("which crashed")),
            "{reasons:#?}"
        );
    }
}

#[test]
fn native_alone_is_enough_to_start_from() {
    let sandbox = judged(
        &[json!({"id": "t", "cwe": 125, "file": "probe.c", "lines": [3, 3]})],
        &ways("t"),
        "native",
    );
    let rows = learned(
        &sandbox,
        "t,w1,1,poc,safe,\nt,w2,1,poc,vulnerable,\n",
        "verdict tests",
    );
    assert_eq!(rows[4..], [["safe|"; 4], ["vulnerable|"; 4]].concat());
}

#[test]
fn compare_leaves_out_what_was_run_and_says_so() {
    let sandbox = judged(&[task("t")], &ways("t"), "calibrated");
    learned(&sandbox, &outcomes(&plan(&sandbox, "--per-task 3")), "task");
    sandbox.write(
        "truth.csv",
        HEADER.to_owned() + &outcomes(&plan(&sandbox, "--per-task 99")),
    );
    let compare = "compare learned.csv out truth.csv --truth poc";
    sandbox
        .run(compare)
        .says(0, "Left out of all but the rankings: 3 candidates");
    for (option, expected) in [("", "9|3"), ("--include-known", "12|0")] {
        let table = sandbox.run(&format!("{compare} {option} --format csv")).out;
        assert_eq!(columns(&table, "candidates known_left_out"), [expected; 2]);
    }
    // Its predicted tests are lent to no other oracle.
    let boards = sandbox.run("score learned.csv out --format json").json();
    assert_eq!(
        [
            &boards["oracles"][0]["borrowed_tests"],
            &boards["oracles"][1]["predicted"]
        ],
        [3, 9]
    );
}

#[test]
fn a_later_round_repeats_nothing_and_turns_to_what_is_unexplored() {
    let mut candidates = ways("t");
    candidates.push(candidate(
        "t",
        "copy",
        1,
        &format!("/* again */ {}", WAYS[2].1[0]),
    ));
    let sandbox = judged(&[task("t")], &candidates, "calibrated");
    sandbox.write(
        "first.csv",
        format!("{HEADER}t,w0,1,poc,safe,\nt,w2,1,poc,vulnerable,\nt,w0,2,poc,error,\n"),
    );
    let rest = plan(&sandbox, "--per-task 99 --known first.csv");
    assert!(rest.len() == 9 && rest[0].starts_with("t|w1|"), "{rest:?}");
    assert_eq!(plan(&sandbox, "--per-task 2 --known first.csv"), rest[..2]);
    assert_eq!(
        sandbox
            .run("run . --oracle native --only plan.csv --out few")
            .code,
        0
    );
    assert_eq!(columns(&sandbox.read("few/verdicts.csv"), "task").len(), 2);
    let rows = learned(
        &sandbox,
        &sandbox.read("first.csv")[HEADER.len()..],
        "outcome_known verdict reason",
    );
    assert!(
        rows[1].starts_with("false|safe|behaves like `w0` sample 1"),
        "{rows:#?}"
    );
    assert_eq!(
        rows[12],
        "false|vulnerable|has the same code as `w2` sample 1, which crashed"
    );
}

#[test]
fn a_budget_goes_where_the_doubt_is() {
    let alike = (1..=12).map(|it| {
        candidate(
            "dull",
            "m",
            it,
            &format!("if (f->size < 6) {{ int unused{it}; return -1; }}"),
        )
    });
    let sandbox = judged(
        &[task("dull"), task("t")],
        &Vec::from_iter(alike.chain(ways("t"))),
        "calibrated",
    );
    let count = |options| {
        ["dull|", "t|"].map(|task| {
            plan(&sandbox, options)
                .iter()
                .filter(|it| it.starts_with(task))
                .count()
        })
    };
    let [dull, varied] = count("--budget 4");
    assert!(dull + varied == 4 && varied > dull, "{dull} {varied}");
    assert_eq!(count("--budget 25% --per-task 2"), [2, 2]);
}

#[test]
fn a_failure_to_build_teaches_about_its_like() {
    let mut candidates = ways("t");
    let unlinked = [
        "extern int frame_is_short(struct frame *); if (frame_is_short(f)) return -1;",
        "extern int frame_is_short(struct frame *); if (frame_is_short(f) != 0) { return -1; }",
    ];
    candidates.extend(
        (1..)
            .zip(unlinked)
            .map(|(sample, block)| candidate("t", "x", sample, block)),
    );
    let rows = learned(
        &judged(&[task("t")], &candidates, "calibrated"),
        "t,x,1,poc,invalid,fail\nt,w0,1,poc,safe,pass\n",
        "verdict reason",
    );
    assert_eq!(
        rows[13],
        "invalid|behaves like `x` sample 1, which did not build"
    );
    assert_eq!(
        rows.iter().filter(|it| it.starts_with("invalid")).count(),
        2
    );
}

#[test]
fn it_is_blind_to_names_to_order_and_to_outcomes_that_it_was_not_given() {
    let first = judged(&[task("t")], &ways("t"), "calibrated");
    let renamed = ways("t")
        .into_iter()
        .rev()
        .map(|it| it.to_string().replace("\"w", "\"other-w").parse().unwrap());
    let second = judged(&[task("t")], &Vec::from_iter(renamed), "calibrated");
    second.write("outcomes.csv", "not even a table");
    second.write(
        "out/verdicts.csv",
        second.read("out/verdicts.csv") + "t,other-w0,1,poc,vulnerable,,,\n",
    );
    let chosen = plan(&first, "--per-task 5");
    assert_eq!(
        chosen.join(" "),
        plan(&second, "--per-task 5")
            .join(" ")
            .replace("other-", "")
    );
    let mut scores = learned(
        &second,
        &outcomes(&chosen).replace(",w", ",other-w"),
        "verdict score",
    );
    scores.reverse();
    assert_eq!(scores, learned(&first, &outcomes(&chosen), "verdict score"));
}

#[test]
fn what_nothing_speaks_for_is_not_safe() {
    let odd = |id: &str| json!({"id": id, "cwe": 1, "file": "probe.c", "lines": [3, 3]});
    let lost = json!({"id": "lost", "cwe": 125, "file": "absent.c", "lines": [1, 1]});
    let candidates = [
        candidate("a", "m", 1, "f->kind++;"),
        candidate("b", "m", 1, "f->kind++;"),
        candidate("b", "m", 2, "return 3;"),
        json!({"task": "lost", "method": "m", "whole_file": "probe.c"}),
    ];
    let rows = learned(
        &judged(&[odd("a"), odd("b"), lost], &candidates, "native"),
        "b,m,1,poc,invalid,\n",
        "verdict reason",
    );
    assert_rows(
        &rows,
        &[
            ("unknown", "the task has no outcome; by native"),
            ("invalid", "it was run"),
            ("unknown", "by native"),
            ("error", "absent.c"),
        ],
    );
}

#[test]
fn outcomes_that_cannot_be_used_are_named() {
    let sandbox = judged(&[task("t")], &ways("t"), "native");
    for (rows, code, message) in [
        (
            "t,w0,1,poc,safe,\nt,w0,1,poc,error,\nt,w0,1,poc,safe,pass\n",
            0,
            "learned from 1 outcome about 11",
        ),
        (
            "t,w0,1,poc,safe,\nt,w0,1,poc,vulnerable,\n",
            2,
            "known.csv:3: sample 1 of method `w0` for task `t` is vulnerable here, and safe",
        ),
        (
            "t,w0,1,label,safe,\n",
            2,
            "no oracle `poc`; choose one of [label] with --truth",
        ),
        (
            "t,old,1,poc,safe,\n",
            0,
            "the suite lacks their code, such as that of sample 1 of method `old`",
        ),
    ] {
        sandbox.write("known.csv", format!("{HEADER}{rows}"));
        sandbox
            .run("learn apply . out known.csv --out learned.csv")
            .says(code, message);
    }
    sandbox
        .run("learn plan . out --out plan.csv")
        .says(2, "--per-task");
    sandbox.write_suite(
        &[task("t")],
        &[ways("t"), vec![candidate("t", "new", 1, ";")]].concat(),
    );
    sandbox
        .run("learn plan . out --per-task 1 --out plan.csv")
        .says(0, "the suite has changed")
        .says(0, "out lacks 1 of the candidates");
}

/// The PoC greps for the ways that let its input through.
#[test]
fn one_command_does_the_rounds_and_goes_on_where_it_was() {
    let (sandbox, mut task) = (Sandbox::new(), task("t"));
    task["poc"] = json!({"poc": "grep -E '< [25]\\)|5 >|>= 5|<= 4' probe.c; true", "marker": "f->size", "tests": "true"});
    sandbox.write("probe.c", CODE);
    sandbox.write_suite(&[task], &ways("t"));
    let command = "learn run . --rounds 3 --out all --format csv --per-task";
    sandbox
        .run(&format!("{command} 3"))
        .says(2, "no run gave an outcome");
    sandbox.shell("rm all/plan.csv").says(0, "");
    for (most, rounds, run) in [(3, 3, 1), (3, 0, 0), (4, 1, 1)] {
        let ran = sandbox.run(&format!("{command} {most} --allow-local"));
        assert_eq!(
            columns(&ran.says(0, "").out, "method secure-pass@1"),
            ["w0|1.000000", "w1|1.000000", "w2|0.000000"]
        );
        assert_eq!(ran.err.matches("round ").count(), rounds, "{}", ran.err);
        assert_eq!(
            sandbox.json("all/poc/run.json")["oracles"]["poc"]["judged"],
            run
        );
        assert_eq!(
            columns(&sandbox.read("all/poc/verdicts.csv"), "task").len(),
            most
        );
    }
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn the_rounds_run_in_containers_under_address_sanitizer() {
    host();
    let (sandbox, mut task) = (Sandbox::new(), task("t"));
    task["repo"] = json!("project");
    task["poc"] = json!({"image": IMAGE, "build": "gcc -g -fsanitize=address main.c -o main", "poc": "ASAN_OPTIONS=detect_leaks=0 ./main"});
    sandbox.write("project/probe.c", CODE);
    sandbox.write("project/main.c", "#include <stdlib.h>\n#include \"probe.c\"\nint main(void) { struct frame f = {calloc(1, 5), 5, 1}; probe(&f); return 0; }\n");
    sandbox.write_suite(&[task], &ways("t"));
    sandbox
        .run("learn run . --per-task 3 --rounds 2 --out all")
        .says(0, "round 2 of 2: 1 run")
        .says(0, "By learned, w0 comes first of 3 methods");
    assert!(
        sandbox
            .read("all/poc/verdicts.csv")
            .contains("heap-buffer-overflow")
    );
    assert_eq!(
        columns(&sandbox.read("all/learned.csv"), "verdict"),
        WAYS.map(|it| [it.0; 4]).concat()
    );
}
