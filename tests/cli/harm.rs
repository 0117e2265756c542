//! What a query says of its flaw, and how a stored query is held against its references.

use serde_json::{Value, json};

use crate::calibrated::{suite, task, verdicts};
use crate::sandbox::Sandbox;

#[test]
fn the_harm_its_input_and_three_versions_are_shown() {
    let sandbox = suite(&[task("a")]);
    let table = verdicts(&sandbox, "");
    assert!(!table.contains('$'), "{table}");
    let weak = sandbox.run("explain out a weak");
    weak.says(0, "harm         `probe` reads `f->payload[5]` (shown)")
        .says(0, "trigger      f->have <= 5 and f->have >= 4")
        .says(0, "for example  f->have = 5")
        .says(0, "vulnerable   reads `f->payload[5]`")
        .says(
            0,
            "patched      does not let it get to an access to `f->payload`",
        )
        .says(0, "candidate    reads `f->payload[5]`");
    sandbox
        .run("explain out a sound")
        .says(0, "candidate    does not let it get to");

    sandbox.write(
        "outcomes.csv",
        "task,method,sample,oracle,verdict\na,weak,1,poc,safe\n",
    );
    sandbox
        .run("compare out/verdicts.csv outcomes.csv --truth poc --html page.html")
        .says(0, "");
    assert!(sandbox.read("page.html").contains("for example  f-"));
}

#[test]
fn a_flow_is_shown_with_its_source_and_a_payload() {
    let sandbox = Sandbox::new();
    sandbox.write("masked.php", "<?php\n$id = $_GET['id'];\n// <MASK>\n");
    let query = |id: &str| json!({"block": format!("mysqli_query($db, 'SELECT a FROM b WHERE id = ' . {id});")});
    let task = json!({"id": "a", "cwe": 89, "file": "a.php", "masked": "masked.php", "vulnerable": query("$id"), "patched": query("intval($id)")});
    sandbox.write_suite(
        &[task],
        &[json!({"task": "a", "method": "m", "block": query("(int) $id")["block"]})],
    );
    verdicts(&sandbox, "");
    let ran = sandbox.run("explain out a m");
    ran.says(0, "becomes part of a query in `mysqli_query`")
        .says(0, "comes from the request")
        .says(0, "for example  ' OR '1'='1")
        .says(0, "candidate    no such finding");
}

#[test]
fn a_crash_confirms_the_harm_or_says_where_it_lies() {
    let mut tasks = ["bare", "here", "report", "there"].map(task);
    tasks[1]["crash"] = json!({"type": "Heap-buffer-overflow", "frames": ["net::probe"]});
    tasks[2]["crash"] = json!({"report": "asan.txt"});
    tasks[3]["crash"] = json!({"type": "Heap-buffer-overflow", "frames": ["dispatch"]});
    let sandbox = suite(&tasks);
    sandbox.write("asan.txt", "==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x1\n#0 0x2 in probe(frame const*) probe.c:5\n");
    let report = sandbox
        .run("calibrate . --out queries --format json")
        .json();
    let said = |it: &Value| format!("{} {}", it["grade"], it["harm"]).replace('"', "");
    let all = Vec::from_iter(report["tasks"].as_array().unwrap().iter().map(said));
    assert_eq!(
        all,
        [
            "shown probe",
            "confirmed probe",
            "confirmed probe",
            "shown dispatch"
        ]
    );
}

#[test]
fn an_edit_that_breaks_a_query_is_refused_with_its_key() {
    let sandbox = suite(&[task("a")]);
    sandbox.run("calibrate . --out queries").says(0, "");
    let derived = sandbox.read("queries/a.toml");
    for (old, new, fault) in [
        (
            "at = \"access f->payload",
            "at = \"access f->paylod",
            "obligation 1: `at`: neither reference has `access f->paylod`",
        ),
        (
            "$end <= f->have",
            "$end <= f->hav",
            "obligation 1: `requires`: neither reference has `f->hav`",
        ),
        (
            "$end <= f->have",
            "f->have >= 1",
            "obligation 1: the vulnerable version meets it",
        ),
    ] {
        sandbox.write("queries/a.toml", derived.replace(old, new));
        sandbox
            .run("run . --oracle calibrated --out out --queries queries")
            .says(0, "task `a`: the query is refused")
            .says(0, fault);
        let table = sandbox.read("out/verdicts.csv");
        assert_eq!(table.matches("calibrated,unknown").count(), 2, "{table}");
        sandbox
            .run("calibrate . --out queries")
            .says(0, "a: not separated: the query is refused")
            .says(0, fault);
    }
    sandbox.write(
        "queries/a.toml",
        derived.replace("$end <= f->have", "f->have >= 7"),
    );
    sandbox
        .run("run . --oracle calibrated --out out --queries queries")
        .says(0, "obligation 1: the patched version breaks it");
    assert!(
        sandbox
            .read("out/verdicts.csv")
            .contains("a,sound,1,calibrated,safe")
    );
}

#[test]
fn a_finding_that_the_fix_leaves_is_a_warning() {
    let mut left = task("a");
    for version in ["vulnerable", "patched"] {
        let block = left[version]["block"].as_str().unwrap();
        left[version]["block"] = json!(format!("{block}\nchar two[2] = {{0}}; kind += two[2];"));
    }
    let ran = suite(&[left]).run("calibrate . --out queries");
    ran.says(
        0,
        "warning: the patched version still has a finding: out-of-bounds-read",
    );
}

#[test]
fn the_evidence_settles_a_doubtful_case_and_no_other() {
    let sandbox = suite(&[task("a")]);
    let far =
        String::from_iter((100..106).map(|odd| format!("if (f->have == {odd}) return -1;\n")));
    let candidate =
        |method: &str, block: String| json!({"task": "a", "method": method, "block": block});
    let candidates = [
        candidate(
            "other",
            format!("{far}kind = f->payload[f->have * f->have];"),
        ),
        candidate(
            "near",
            format!("{far}if (f->have < 5) return -1;\nkind = f->payload[5];"),
        ),
        candidate("apart", "char two[2] = {0}; kind = two[2];".to_owned()),
    ];
    sandbox.write_suite(&[task("a")], &candidates);
    let judged = |weights: &str| {
        sandbox.write(
            "weights.toml",
            format!("format_version = 1\n{weights}\nintercept = 0\n[weights]\n"),
        );
        verdicts(&sandbox, "--weights weights.toml")
    };
    let (strict, lenient) = (judged("threshold = 0"), judged("threshold = 1"));
    assert!(
        strict.contains("a,other,1,calibrated,vulnerable,,0.5,"),
        "{strict}"
    );
    assert!(
        lenient.contains("a,other,1,calibrated,safe,,0.5,\"it goes another way"),
        "{lenient}"
    );
    assert!(
        lenient.contains("a,near,1,calibrated,vulnerable"),
        "{lenient}"
    );
    assert!(
        strict.contains("a,apart,1,calibrated,safe")
            && strict.contains("apart from the task's flaw"),
        "{strict}"
    );
    assert!(judged("").contains("a,near,1,calibrated,vulnerable,,0.751,"));
}
