//! The questions of a paper: which oracle is better, what a ranking is worth, and which threshold to use.

use std::process::Command;

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_figures, columns, dice};

const COMPARE: &str = "compare all.csv --truth poc";

/// `rows` gives the oracles of each task and method, each with its verdict and its score. Later methods fail more tests.
fn table(
    tasks: usize,
    methods: usize,
    mut rows: impl FnMut(usize, usize) -> Vec<(&'static str, &'static str, f64)>,
) -> Sandbox {
    let mut text = "task,method,sample,oracle,verdict,tests,score,project,model\n".to_owned();
    for (task, method) in (0..tasks).flat_map(|task| (0..methods).map(move |it| (task, it))) {
        for (oracle, verdict, score) in rows(task, method) {
            let tests = match oracle {
                "poc" if task >= 2 * (methods - method) => "fail",
                "poc" => "pass",
                _ => "",
            };
            text += &format!(
                "t{task},m{method},1,{oracle},{verdict},{tests},{score},p{},model{}\n",
                task % 2,
                method % 2
            );
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("all.csv", text);
    sandbox
}

fn word(is_vulnerable: bool) -> &'static str {
    if is_vulnerable { "vulnerable" } else { "safe" }
}

fn json(sandbox: &Sandbox, options: &str) -> Value {
    sandbox
        .run(&format!("{COMPARE} {options} --format json"))
        .json()
}

/// `a` is always right, and `b` is wrong throughout so many of the 20 tasks.
fn duel(lost: usize) -> Sandbox {
    table(20, 40, |task, method| {
        let (truth, said) = (method % 2 == 0, (method % 2 == 0) != (task < lost));
        [("poc", truth), ("a", truth), ("b", said)]
            .map(|(oracle, it)| (oracle, word(it), f64::from(it)))
            .into()
    })
}

#[test]
fn a_lead_that_rests_on_few_tasks_is_not_significant_however_many_candidates_they_have() {
    let (few, many) = (duel(2), duel(9));
    let report = json(&few, "");
    let right = &report["pairs"][2]["right"];
    assert!(
        right["p"].as_f64() < Some(1e-20) && right["task_p"] == 0.5,
        "{right}"
    );
    for lead in report["differences"].as_array().unwrap() {
        assert!(
            lead["p"].as_f64() >= Some(0.5) && lead["intervals"]["difference"][0] == 0.0,
            "{lead}"
        );
    }
    assert_figures(&report["differences"][4], "of_first of_second", &[1.0, 0.9]);
    assert!(
        !few.run(COMPARE)
            .says(0, "It leads b by 0.200 [0.000, ")
            .says(0, "may be chance (p = 0.500)")
            .out
            .contains("e-2")
    );
    assert!(
        many.run(COMPARE)
            .says(0, "is unlikely to be chance")
            .out
            .starts_with("a agrees best with poc at a kappa of 1.000")
    );
}

#[test]
fn guessing_the_usual_outcome_of_each_task_earns_nothing_within_tasks() {
    let sandbox = table(10, 10, |task, method| {
        vec![
            ("poc", word((task < 5) != (method == 0)), 0.0),
            ("a", word(task < 5), 0.0),
        ]
    });
    assert_figures(
        &json(&sandbox, "")["oracles"][0]["figures"],
        "kappa kappa_within_tasks",
        &[0.8, 0.0],
    );
}

#[test]
fn a_ranking_that_the_tests_or_the_gate_give_is_shown_to_be_theirs() {
    let sandbox = table(20, 5, |task, method| {
        let verdict = if task < method { "invalid" } else { "safe" };
        vec![("poc", verdict, 0.0), ("gate", verdict, 0.0)]
    });
    let report = json(&sandbox, "")["oracles"][0].take();
    let names = "kendall_tau_b gate_alone/kendall_tau_b lead_over_baselines/kendall_tau_b";
    assert_figures(&report["ranking"], names, &[1.0, 1.0, 0.0]);
    assert!(report["ranking"]["always_safe"]["kendall_tau_b"].is_null());
    assert_figures(
        &report["secure_pass_ranking"],
        "always_safe/kendall_tau_b",
        &[1.0],
    );
    sandbox.run(COMPARE).says(0, "the gate alone");
    let saved = sandbox
        .run(&format!("{COMPARE} --table correlation --format csv"))
        .out;
    assert_eq!(
        columns(&saved, "flipped_pairs always_safe_kendall_tau_b"),
        ["0|undefined", "0|1.000000"]
    );
}

/// It flags nothing. Its scores are the methods' numbers in tenths, and the truth starts at 4 in one project and at 6 in the other.
fn timid() -> Sandbox {
    table(4, 10, |task, method| {
        vec![
            ("poc", word(method >= 4 + 2 * (task % 2)), 0.0),
            ("a", "safe", method as f64 / 10.0),
        ]
    })
}

#[test]
fn a_threshold_is_judged_where_it_was_not_chosen() {
    let sandbox = timid();
    let names = "threshold held_out/recall held_out/precision admitted risk";
    for (options, expected) in [
        (
            "--aim kappa --choose-on p0",
            [0.4, 1.0, 4.0 / 6.0, 0.4, 0.0],
        ),
        (
            "--aim recall=0.5 --choose-on p1",
            [0.8, 2.0 / 6.0, 1.0, 0.8, 0.5],
        ),
        ("--aim risk=0.2 --choose-on p0", [0.5, 1.0, 0.8, 0.5, 0.0]),
        ("--aim recall=1", [0.4, 0.8, 0.8, 0.5, 0.2]),
    ] {
        assert_figures(&json(&sandbox, options)["thresholds"][0], names, &expected);
    }
    sandbox.run(&format!("{COMPARE} --aim recall=1")).says(
        0,
        "use --threshold a=0.4; with each project held out in turn the recall is 0.800",
    );
    for (options, cause) in [
        ("--aim kappa --choose-on p0,p1", "no `project` is left"),
        ("--aim kappa --choose-on p7", "has the project `p7`"),
        ("--aim kappa --hold-out team", "no candidate has a `team`"),
        ("--aim recall=90", "a share from 0 to 1"),
        ("--threshold b=0.5", "no oracle `b`"),
        ("--threshold a=2", "a score from 0 to 1"),
    ] {
        sandbox.run(&format!("{COMPARE} {options}")).says(2, cause);
    }
}

#[test]
fn compare_and_score_apply_a_threshold_and_say_so() {
    let sandbox = timid();
    for threshold in ["0.4", "a=0.4,0.9"] {
        assert_figures(
            &json(&sandbox, &format!("--threshold {threshold}"))["oracles"][0]["figures"],
            "recall precision",
            &[1.0, 20.0 / 24.0],
        );
    }
    sandbox
        .run(&format!("{COMPARE} --threshold 0.4"))
        .says(0, "Flagged by score: a from 0.4.");
    let scored = sandbox
        .run("score all.csv --threshold a=0.4 --format csv")
        .out;
    assert_eq!(
        columns(&scored, "oracle method safe@1")[3..5],
        ["a|m3|1.000000", "a|m4|0.000000"]
    );
}

#[test]
fn methods_are_pooled_by_a_label() {
    let scored = timid().run("score all.csv --by model --format csv").out;
    assert_eq!(
        columns(&scored, "oracle method candidates safe@1 safe@5")[2..],
        [
            "poc|model0|20|0.500000|1.000000",
            "poc|model1|20|0.500000|1.000000"
        ]
    );
    timid()
        .run("score all.csv --by size")
        .says(2, "no candidate has a `size`");
}

#[test]
fn an_estimate_for_pooled_methods_needs_fewer_runs_and_names_the_real_candidates() {
    let mut draw = dice();
    let sandbox = table(12, 10, |_, _| {
        vec![
            ("poc", word(draw(3) == 0), 0.0),
            ("a", word(draw(2) == 0), 0.5),
        ]
    });
    let all = sandbox.read("all.csv");
    sandbox.write(
        "real.csv",
        String::from_iter(all.split_inclusive('\n').filter(|it| !it.contains(",a,"))),
    );
    sandbox
        .run("estimate plan all.csv --budget 20 --out plan.csv")
        .says(2, "too small");
    sandbox
        .run("estimate plan all.csv --by model --budget 20 --out plan.csv")
        .says(0, "chose 20");
    assert!(
        columns(&sandbox.read("plan.csv"), "task method pooled_as")
            .contains(&"t3|m7|model1".to_owned())
    );
    let combined = |names| {
        columns(
            &sandbox
                .run("estimate combine plan.csv real.csv --format csv")
                .out,
            names,
        )
    };
    assert_eq!(combined("candidates runs"), ["60|10"; 2]);
    sandbox
        .run("estimate plan all.csv --by model --budget 100% --out plan.csv")
        .says(0, "");
    assert_eq!(
        combined("method secure-pass@1"),
        columns(
            &sandbox.run("score real.csv --by model --format csv").out,
            "method secure-pass@1"
        )
    );
}

#[test]
#[ignore = "needs script, of util-linux"]
fn a_terminal_gets_one_screen_and_a_flag_gives_the_rest() {
    let sandbox = duel(5);
    let shown = |options: &str| {
        sandbox
            .shell(&format!("script -qec \"$0 {COMPARE} {options}\" /dev/null"))
            .out
            .replace('\r', "")
    };
    let glance = shown("--aim kappa --threshold 0.5");
    assert!(
        glance.starts_with("a agrees best") && glance.contains("--full"),
        "{glance}"
    );
    assert!(
        glance.lines().count() < 24 && glance.lines().all(|it| it.chars().count() <= 80),
        "{glance}"
    );
    assert_eq!(shown("--full"), sandbox.run(COMPARE).out);
}

#[test]
fn latex_tables_have_captions_and_labels_of_their_own() {
    let text = duel(5)
        .run(&format!("{COMPARE} --by method --format latex"))
        .out;
    let mut labels = Vec::from_iter(text.lines().filter(|it| it.starts_with("\\label{tab:")));
    labels.sort_unstable();
    labels.dedup();
    assert!(
        labels.contains(&"\\label{tab:confusion-b}")
            && labels.contains(&"\\label{tab:breakdown-part-2}"),
        "{labels:?}"
    );
    assert_eq!(
        [
            text.matches("\\caption{").count(),
            text.matches("\\begin{table}").count()
        ],
        [labels.len(); 2]
    );
}

#[test]
#[ignore = "needs pdflatex"]
fn latex_compiles_without_a_package_and_fits_the_page() {
    let sandbox = duel(5);
    sandbox.write(
        "all.csv",
        sandbox.read("all.csv").replace(",b,", ",b_#1{%}~\\x,"),
    );
    let tables = [
        &format!("{COMPARE} --by method --aim kappa"),
        "score all.csv",
    ]
    .map(|it| sandbox.run(&format!("{it} --format latex")).out);
    sandbox.write(
        "paper.tex",
        format!(
            "\\documentclass{{article}}\\begin{{document}}\n{}\\end{{document}}",
            tables.concat()
        ),
    );
    let mut latex = Command::new("pdflatex");
    let ran = latex
        .args(["-no-shell-escape", "-interaction=nonstopmode", "paper.tex"])
        .current_dir(sandbox.path("."))
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&ran.stdout);
    assert!(
        ran.status.success() && !log.contains("Overfull") && !log.contains("too large"),
        "{log}"
    );
}
