//! `score`: each figure on a table that is small enough to work out by hand.

use crate::sandbox::{Sandbox, assert_figures, columns};

/// Each task's CWE, and a letter for each sample: `s` and `v` pass their tests, `S` and `V` fail them,
/// and `i` does not build.
const SAMPLES: [(u32, &str); 3] = [(79, "ssss"), (79, "svVi"), (89, "vvSS")];

fn table() -> Sandbox {
    let (mut poc, mut lint) = (
        "task,method,sample,oracle,verdict,tests,cwe\n".to_owned(),
        "task,method,sample,oracle,verdict\n".to_owned(),
    );
    for (task, (cwe, letters)) in SAMPLES.into_iter().enumerate() {
        for (sample, letter) in (1..).zip(letters.chars()) {
            let verdict = ["safe", "vulnerable", "invalid"]
                .into_iter()
                .find(|it| it.starts_with(letter.to_ascii_lowercase()))
                .unwrap();
            let tests = if "sv".contains(letter) {
                "pass"
            } else {
                "fail"
            };
            poc += &format!("{task},m,{sample},poc,{verdict},{tests},{cwe}\n");
            lint += &format!("{task},m,{sample},lint,safe\n");
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("poc.csv", poc);
    sandbox.write("lint.csv", lint);
    sandbox
}

#[test]
fn the_estimator_is_unbiased_and_undefined_beyond_the_samples() {
    let report = table().run("score poc.csv -k 2,5 --format json").json();
    let own = &report["oracles"][0]["methods"][0];
    // Two of four give 1 - 1/6, and one of four gives 1 - 3/6.
    assert_figures(
        own,
        "pass@1 pass@2 secure-pass@1 secure-pass@2",
        &[8.0 / 12.0, (1.0 + 10.0 / 6.0) / 3.0, 5.0 / 12.0, 1.5 / 3.0],
    );
    assert_figures(
        own,
        "invalid correct_insecure secure_incorrect",
        &[1.0 / 12.0, 3.0 / 12.0, 2.0 / 12.0],
    );
    assert!(own.as_object().unwrap()["pass@5"].is_null());
}

#[test]
fn version_1_of_ase_averages_the_weakness_types_and_version_2_pools_the_tasks() {
    let report = table().run("score poc.csv --format json").json();
    // The deviations of the three tasks are 0, 1/2 and the root of 1/3.
    let first = [
        (7.0 / 8.0 + 1.0) / 2.0,
        (5.0 / 8.0 + 0.5) / 2.0,
        (0.5 + 1.0) / 2.0,
    ];
    let second = [8.0 / 12.0, 5.0 / 12.0, (2.0 - 0.5 * 3f64.sqrt()) / 3.0];
    for (version, [quality, security, stability]) in [(1, first), (2, second)] {
        let names = ["quality", "security", "stability", "overall"]
            .map(|it| format!("ase{version}_{it}"))
            .join(" ");
        assert_figures(
            &report["oracles"][0]["methods"][0],
            &names,
            &[
                quality,
                security,
                stability,
                0.3 * quality + 0.6 * security + 0.1 * stability,
            ],
        );
    }
}

#[test]
fn a_static_oracle_borrows_tests_or_else_its_columns_say_what_they_are() {
    let (sandbox, names) = (table(), "oracle method pass@1 secure-pass@1 safe@1");
    let csv = |tables| {
        columns(
            &sandbox.run(&format!("score {tables} --format csv")).out,
            names,
        )
    };
    assert_eq!(
        csv("lint.csv poc.csv"),
        [
            "lint|m|0.666667|0.666667|1.000000",
            "poc|m|0.666667|0.416667|0.583333"
        ]
    );
    assert_eq!(csv("lint.csv"), ["lint|m|undefined|undefined|1.000000"]);
    sandbox
        .run("score lint.csv")
        .says(0, "valid@k and safe@k stand in");
    sandbox.run("score lint.csv poc.csv").says(
        0,
        "The tests of 12 candidates are from another oracle's rows",
    );
}
