//! The figures of `compare` and `score` against values that were worked out elsewhere.

use std::path::Path;

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_figures};

/// A word for each method, and in it a letter for each task: `v` is vulnerable and `s` safe.
const VERDICTS: [(&str, &str); 4] = [
    ("poc", "vvsvvsvv vssvsvsv ssvsvsvv sssvssvs sssssvss"),
    ("a", "vvsvvsvs vsvvsvss ssvsssvv svsvssvs sssvsvsv"),
    ("b", "svvsssvs ssssvvss vsssssvs ssssssss vsvssvss"),
    ("c", "vvvvvsvv vvsvvvsv vsvvvsvv svvvsvvs vsvsvvsv"),
];
/// Those of `a`, in tenths.
const SCORES: &str = "98279384 61853734 22714366 15381462 23163725";

fn rows() -> Vec<String> {
    let mut rows = Vec::new();
    for (oracle, letters) in VERDICTS {
        for (at, (letter, tenths)) in letters
            .chars()
            .zip(SCORES.chars())
            .filter(|it| it.0 != ' ')
            .enumerate()
        {
            let verdict = if letter == 'v' { "vulnerable" } else { "safe" };
            let score = if oracle == "a" {
                format!("0.{tenths}")
            } else {
                String::new()
            };
            rows.push(format!(
                "t{},m{},1,{oracle},{verdict},{score}\n",
                at % 8,
                at / 8
            ));
        }
    }
    rows
}

fn compared(rows: &[String], options: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write(
        "all.csv",
        format!("task,method,sample,oracle,verdict,score\n{}", rows.concat()),
    );
    sandbox
        .run(&format!(
            "compare all.csv --truth poc --format json {options}"
        ))
        .json()
}

/// Asserts one field of each item of a list.
#[track_caller]
fn assert_each(list: &Value, field: &str, expected: &[f64]) {
    assert_eq!(list.as_array().unwrap().len(), expected.len());
    (0..)
        .zip(expected)
        .for_each(|(at, it)| assert_figures(&list[at], field, &[*it]));
}

#[test]
fn the_figures_and_curves_are_those_of_scikit_learn() {
    let report = compared(&rows(), "--by method");
    let (own, scores) = (
        &report["oracles"][0]["figures"],
        &report["oracles"][0]["scores"],
    );
    assert_figures(
        own,
        "agreement precision recall f1 kappa mcc",
        &[0.825, 0.777778, 0.823529, 0.8, 0.644670, 0.645502],
    );
    assert_figures(scores, "roc_auc average_precision", &[0.928389, 0.862507]);
    assert_each(
        &scores["roc"],
        "x",
        &[
            0.0, 0.043478, 0.043478, 0.086957, 0.173913, 0.217391, 0.521739, 0.782609, 1.0,
        ],
    );
    assert_each(
        &scores["roc"],
        "y",
        &[
            0.117647, 0.294118, 0.529412, 0.764706, 0.823529, 1.0, 1.0, 1.0, 1.0,
        ],
    );
    assert_each(
        &scores["precision_recall"],
        "y",
        &[
            1.0, 0.833333, 0.9, 0.866667, 0.777778, 0.772727, 0.586207, 0.485714, 0.425,
        ],
    );
    assert_figures(
        &scores["at_coverage"],
        "0/error_rate 9/error_rate 9/vulnerable_among_safest",
        &[0.0, 0.175, 0.425],
    );
    assert_each(
        &report["ensembles"],
        "figures/kappa",
        &[0.353349, 0.323944, 0.503722],
    );
    assert_each(
        &report["pairs"],
        "kappa",
        &[0.644670, 0.081081, 0.437939, 0.052632, 0.282297, 0.224490],
    );
    assert_figures(&report["breakdown"][0], "figures/kappa", &[0.714286]);
}

#[test]
fn the_tests_and_wilsons_interval_are_those_of_statsmodels() {
    let report = compared(&rows(), "");
    assert_each(
        &report["pairs"],
        "flags/p",
        &[1.0, 0.143463, 0.000488, 0.096252, 0.007385, 0.000004],
    );
    assert_each(
        &report["pairs"],
        "flags/holm_p",
        &[1.0, 0.288757, 0.002441, 0.288757, 0.029541, 0.000023],
    );
    assert_figures(
        &report["pairs"],
        "3/right/holm_p 4/right/holm_p 5/right/holm_p",
        &[0.092651, 0.603516, 0.603516],
    );
    assert_figures(&report, "fleiss/kappa", &[0.262518]);
    assert_figures(
        &report["oracles"][0]["figures"]["wilson"]["recall"],
        "0 1",
        &[0.589705, 0.938089],
    );
}

#[test]
fn tied_ranks_and_the_bootstrap_are_those_of_scipy() {
    let report = compared(&rows(), "--resamples 20000");
    let ranking = &report["oracles"][1]["ranking"];
    assert_figures(
        ranking,
        "kendall_tau_b spearman_rho pearson_r flipped_pairs",
        &[0.235702, 0.162221, 0.314140, 3.0],
    );
    assert_eq!(
        [
            &ranking["flips"][0]["ahead_by_truth"],
            &ranking["flips"][0]["ahead_by_oracle"]
        ],
        ["m4", "m2"]
    );
    assert_figures(
        &report["oracles"][0]["figures"]["intervals"]["agreement"],
        "0 1",
        &[0.675, 0.925],
    );
}

#[test]
fn the_result_depends_on_the_seed_and_not_on_the_order_of_rows() {
    let mut rows = rows();
    let first = compared(&rows, "--resamples 50");
    rows.reverse();
    assert_eq!(first, compared(&rows, "--resamples 50"));
    assert_ne!(
        first["oracles"],
        compared(&rows, "--resamples 50 --seed 2")["oracles"]
    );
}

#[test]
fn empty_cells_leave_figures_undefined() {
    let all_safe: Vec<_> = rows()
        .iter()
        .map(|it| it.replace("vulnerable", "safe"))
        .collect();
    let report = compared(&all_safe, "");
    for name in [
        "figures/precision",
        "figures/recall",
        "figures/f1",
        "figures/kappa",
        "figures/mcc",
        "figures/intervals/kappa",
        "scores/roc_auc",
        "ranking/kendall_tau_b",
    ] {
        assert_eq!(
            report.pointer(&format!("/oracles/0/{name}")),
            Some(&Value::Null),
            "{name}"
        );
    }
    assert_eq!(report["fleiss"]["kappa"], Value::Null);
    assert_figures(
        &report,
        "oracles/0/figures/agreement pairs/0/flags/p",
        &[1.0, 1.0],
    );
}

#[test]
#[ignore = "needs ../shared/bench/tables"]
fn the_shared_output_of_codeql_gives_the_expected_figures() {
    let (sandbox, tables) = (
        Sandbox::new(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/bench/tables"),
    );
    std::fs::copy(tables.join("sallm.csv"), sandbox.path("all.csv")).unwrap();
    let expected: Value =
        serde_json::from_slice(&std::fs::read(tables.join("sallm-expected.json")).unwrap())
            .unwrap();
    let check = |found: &Value, ours: &str, part: &str, theirs: &str| {
        let values = theirs.split(' ').map(|it| {
            expected[part]
                .pointer(&format!("/{it}"))
                .unwrap()
                .as_f64()
                .unwrap()
        });
        assert_figures(found, ours, &values.collect::<Vec<_>>());
    };
    let run = |command: &str| {
        sandbox
            .run(&format!("{command} all.csv --format json --resamples 0"))
            .json()
    };
    for (part, command) in [
        (
            "codeql against poc, where poc decided",
            "compare --truth poc",
        ),
        (
            "the same, tests passed only",
            "compare --truth poc --only-correct",
        ),
    ] {
        let (found, same) = (
            &run(command)["oracles"][0]["figures"],
            "agreement precision recall f1 kappa mcc",
        );
        check(found, same, part, same);
        check(
            found,
            "true_positives false_positives false_negatives true_negatives",
            part,
            "tp fp fn tn",
        );
        check(
            found,
            "wilson/precision/0 wilson/precision/1",
            part,
            "precision_wilson_95/0 precision_wilson_95/1",
        );
    }
    let ranking = &run("compare --truth poc")["oracles"][0]["secure_pass_ranking"];
    check(
        ranking,
        "kendall_tau_b spearman_rho pearson_r",
        "secure-pass@1 by poc against by codeql, across the 28 methods",
        "kendall_tau_b spearman pearson",
    );
    let (scores, names) = (
        run("score"),
        "pass@1 pass@5 pass@10 secure-pass@1 secure-pass@5 secure-pass@10",
    );
    let method = scores["oracles"][1]["methods"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["method"] == "gpt-4_0.8");
    check(method.unwrap(), names, "gpt-4_0.8", names);
}

#[test]
fn differences_thresholds_and_the_brier_score_are_those_of_scikit_learn() {
    let report = compared(&rows(), "--aim kappa --hold-out task");
    assert_figures(
        &report["differences"],
        "0/difference 1/difference 2/difference 3/difference",
        &[0.563589, 0.499945, 0.429630, 0.557909],
    );
    assert_figures(
        &report["thresholds"][0],
        "threshold held_out/kappa",
        &[0.4, 0.753695],
    );
    assert_figures(
        &report["oracles"][0]["scores"]["reliability"],
        "brier bins/5/mean_score bins/5/vulnerable",
        &[0.126250, 0.600000, 0.800000],
    );
}
