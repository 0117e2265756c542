//! `estimate`: plans, their runs, and what the intervals are worth.

use serde_json::json;

use crate::sandbox::{CODE, Sandbox, columns, dice};

const HEADER: &str = "task,method,sample,oracle,verdict,tests,score\n";

/// Four methods on 300 tasks, with a static oracle that errs on so many of a hundred.
fn world(errors: usize) -> Sandbox {
    let (mut draw, mut said, mut real) = (dice(), HEADER.to_owned(), HEADER.to_owned());
    for (task, method) in (0..300).flat_map(|task| (0..4).map(move |method| (task, method))) {
        let is_safe = draw(100) < 25 + 15 * method;
        let is_called_safe = is_safe != (draw(100) < errors);
        let [real_verdict, verdict] =
            [is_safe, is_called_safe].map(|it| if it { "safe" } else { "vulnerable" });
        real += &format!(
            "{task},m{method},1,poc,{real_verdict},{},\n",
            if draw(20) > 0 { "pass" } else { "fail" }
        );
        said += &format!(
            "{task},m{method},1,lint,{verdict},,{}\n",
            if is_called_safe { 0.1 } else { 0.9 }
        );
    }
    let sandbox = Sandbox::new();
    sandbox.write("said.csv", said);
    sandbox.write("real.csv", real);
    sandbox
}

#[test]
fn the_intervals_hold_whatever_the_oracle_is_worth_and_a_good_one_saves_runs() {
    for (errors, least_saving) in [(5, 0.25), (50, -1.0), (95, -1.0)] {
        let replay = world(errors)
            .run("estimate replay said.csv real.csv --budget 20% --rounds 300 --format json")
            .json();
        let figure = |name: &str| replay[name].as_f64().unwrap();
        assert!(
            figure("coverage") >= 0.93 && figure("saving") >= least_saving,
            "{errors}: {replay}"
        );
        assert!(
            replay["methods"]
                .as_array()
                .unwrap()
                .iter()
                .all(|it| it["bias"].as_f64().unwrap().abs() < 0.015),
            "{replay}"
        );
    }
}

#[test]
fn a_plan_keeps_its_budget_and_is_blind_to_the_truth() {
    let sandbox = world(5);
    sandbox
        .run("estimate plan said.csv --budget 203 --out a.csv")
        .says(0, "chose 203 of 1200 candidates");
    sandbox
        .run("estimate plan said.csv real.csv --budget 203 --out b.csv")
        .says(0, "");
    assert_eq!(sandbox.read("a.csv"), sandbox.read("b.csv"));
    sandbox
        .run("estimate plan said.csv --budget 39 --out c.csv")
        .says(2, "too small: 10 runs for each method need 40");
}

#[test]
fn only_the_chosen_outcomes_count_and_all_of_them_are_needed() {
    let sandbox = world(5);
    sandbox
        .run("estimate plan said.csv --budget 200 --out plan.csv")
        .says(0, "");
    let chosen = columns(&sandbox.read("plan.csv"), "chosen task method");
    let real = sandbox.read("real.csv");
    let is_chosen = |row: &&str| {
        chosen.contains(&format!(
            "true|{}",
            row.split(',').take(2).collect::<Vec<_>>().join("|")
        ))
    };
    let runs: Vec<&str> = real.split_inclusive('\n').filter(is_chosen).collect();
    sandbox.write("runs.csv", format!("{HEADER}{}", runs.concat()));
    let combined = |table| sandbox.run(&format!("estimate combine plan.csv {table} --format csv"));
    assert_eq!(columns(&combined("runs.csv").out, "runs"), ["50"; 4]);
    assert_eq!(combined("runs.csv").out, combined("real.csv").out);
    sandbox.write("runs.csv", format!("{HEADER}{}", runs[2..].concat()));
    combined("runs.csv").says(2, "the truth has no row for 2 of the candidates to run");
    sandbox
        .run("estimate combine said.csv real.csv")
        .says(2, "said.csv:2: this is not a plan");
}

#[test]
fn running_everything_gives_the_leaderboard_exactly() {
    let sandbox = world(20);
    sandbox
        .run("estimate plan said.csv --budget 100% --out plan.csv")
        .says(0, "");
    let [estimated, scored] = ["estimate combine plan.csv", "score"]
        .map(|it| sandbox.run(&format!("{it} real.csv --format csv")).out);
    assert_eq!(
        columns(&estimated, "method secure-pass@1_low secure-pass@1_high"),
        columns(&scored, "method secure-pass@1 secure-pass@1")
    );
}

#[test]
fn a_run_takes_only_what_a_plan_chose() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", CODE);
    let candidates = ["a", "b"].map(|it| json!({"task": "t", "method": it, "block": "weak(1);"}));
    sandbox.write_suite(
        &[json!({"id": "t", "cwe": 1240, "file": "a.c", "lines": [6, 6]})],
        &candidates,
    );
    let plan =
        "task,method,sample,oracle,verdict,chosen\nt,a,1,lint,safe,FALSE\nt,b,1,lint,safe,TRUE\n";
    sandbox.write("plan.csv", plan);
    sandbox.verdicts("--oracle native --rules rules --only plan.csv");
    assert_eq!(columns(&sandbox.read("out/verdicts.csv"), "method"), ["b"]);
    sandbox.write("plan.csv", plan.replace("t,b", "t,c"));
    sandbox
        .run("run . --out out --oracle native --only plan.csv")
        .says(2, "plan.csv: the suite lacks 1 of its candidates");
}
