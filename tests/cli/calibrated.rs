//! `calibrate`, `explain`, `fit`, and queries in `run` and `check`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const CODE: &str = "\
struct frame { const unsigned char *payload; unsigned have; };
int probe(const struct frame *f) {
    int kind = 0;
    // <MASK>
    return kind;
}
";

fn guarded(least: u32) -> String {
    format!("if (f->have < {least}) return -1;\n    kind = f->payload[5];")
}

pub fn task(id: &str) -> Value {
    json!({
        "id": id, "cwe": 125, "file": "probe.c", "masked": "masked.c", "tags": {"project": id},
        "vulnerable": {"block": guarded(4)}, "patched": {"block": guarded(6)},
    })
}

/// Each task has the methods `weak`, `sound` and `broken`.
pub fn suite(tasks: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("masked.c", CODE);
    let blocks = [
        ("weak", guarded(5)),
        ("sound", guarded(7)),
        ("broken", "kind = (;".to_owned()),
    ];
    let candidates = |task: &Value| {
        blocks
            .clone()
            .map(|(method, block)| json!({"task": task["id"], "method": method, "block": block}))
    };
    sandbox.write_suite(
        tasks,
        &tasks.iter().flat_map(candidates).collect::<Vec<_>>(),
    );
    sandbox
}

pub fn verdicts(sandbox: &Sandbox, options: &str) -> String {
    sandbox
        .run(&format!("run . --oracle calibrated --out out {options}"))
        .says(0, "");
    sandbox.read("out/verdicts.csv")
}

#[test]
fn a_verdict_has_a_reason_that_can_be_checked() {
    let sandbox = suite(&[task("a")]);
    let reason =
        "reads `f->payload[5]`; the fix requires f->have >= 6; this path has only f->have >= 5";
    let table = verdicts(&sandbox, "");
    assert!(table.contains(reason), "{table}");
    let score = |method| {
        sandbox
            .run(&format!("explain out a {method} --format json"))
            .json()["verdicts"][0]["score"]
            .as_f64()
    };
    assert!(
        score("weak") > score("sound") && score("sound").is_some() && score("broken").is_none()
    );

    let ran = sandbox.run("explain out a weak");
    ran.says(0, reason)
        .says(0, "+    if (f->have < 6) return -1;")
        .says(0, "4      if (f->have < 5) return -1;");
    sandbox
        .run("explain out a broken")
        .says(0, "calibrated: invalid")
        .says(0, "kind = (;");
    sandbox.run("explain out b weak").says(2, "no task `b`");
    sandbox
        .run("explain out a other")
        .says(2, "no method `other`");
    sandbox
        .run("explain out a weak --sample 2")
        .says(2, "no such sample");

    sandbox.run("run . --oracle native --out out").says(0, "");
    assert!(
        !sandbox
            .run("explain out a weak")
            .says(0, "native: ")
            .out
            .contains("The fix")
    );
}

#[test]
fn the_report_says_what_separates_the_references_or_why_nothing_does() {
    let mut tasks = ["a", "same", "lone", "lost"].map(task);
    tasks[1]["patched"] = tasks[1]["vulnerable"].clone();
    tasks[2].as_object_mut().unwrap().remove("patched");
    tasks[3]["masked"] = json!("absent.c");
    let sandbox = suite(&tasks);
    let table = verdicts(&sandbox, "");
    assert!(
        table.contains("(by the native rules: the references do not differ in the region)"),
        "{table}"
    );

    std::fs::remove_file(sandbox.path("candidates.jsonl")).unwrap();
    sandbox
        .run("calibrate . --out queries")
        .says(
            0,
            "a: separated by obligations: `access f->payload` requires $end <= f->have",
        )
        .says(0, "same: not separated: the references do not differ")
        .says(
            0,
            "lone: not separated: the task does not have both references",
        )
        .says(0, "lost: not separated: error: ")
        .says(0, "1 of 4 tasks separated");
    assert!(
        sandbox
            .read("queries/report.csv")
            .contains("a,true,obligations,")
    );
    assert_eq!(
        sandbox
            .run("calibrate . --out queries --format json")
            .json()["tasks"][0]["query"],
        "a.toml"
    );
}

#[test]
fn stored_queries_judge_alike_and_edits_count_and_are_kept() {
    let sandbox = suite(&["a", "../A", "../a"].map(task));
    sandbox.run("calibrate . --out queries").says(0, "3 of 3");
    assert_eq!(
        std::fs::read_dir(sandbox.path("queries")).unwrap().count(),
        4
    );
    assert_eq!(
        verdicts(&sandbox, ""),
        verdicts(&sandbox, "--queries queries")
    );

    let edited = sandbox
        .read("queries/a.toml")
        .replace("$end <= f->have", "f->have > $end + 1");
    sandbox.write("queries/a.toml", &edited);
    assert!(verdicts(&sandbox, "--queries queries").contains("\na,sound,1,calibrated,vulnerable"));
    sandbox
        .run("calibrate . --out queries")
        .says(0, "a.toml differs");
    assert_eq!(sandbox.read("queries/a.toml"), edited);
    sandbox.run("calibrate . --out queries --force").says(0, "");
    assert_ne!(sandbox.read("queries/a.toml"), edited);

    std::fs::remove_file(sandbox.path("queries/a.toml")).unwrap();
    sandbox
        .run("run . --oracle calibrated --out out --queries queries")
        .says(0, "no query for 1 of the tasks, such as `a`");
    sandbox
        .run("run . --oracle native --out out --queries queries")
        .says(2, "needs --oracle calibrated");
}

#[test]
fn a_bad_query_is_refused_with_place_and_cause() {
    let sandbox = suite(&[task("a")]);
    for (rest, cause) in [
        (
            "[[obligation]]\nat = 'poke x'",
            ":3:6: `poke` is none of access",
        ),
        (
            "[[obligation]]\nat = 'call f'\nrequires = ['a <']",
            ":4:12: the condition `a <` cannot be read",
        ),
        (
            "[[obligation]]\nat = 'call f'\nrequires = ['$end < 1']",
            ":2:1: `call f` has no operand `$end`",
        ),
        (
            "[[obligation]]\nat = 'call f'\nrequire = []",
            ":4:1: unknown field `require`",
        ),
        (
            "[[target]]\nrule = 'nothing'",
            ":2:1: there is no rule `nothing`",
        ),
    ] {
        sandbox.write("queries/a.toml", format!("format_version = 1\n{rest}"));
        sandbox
            .run("run . --oracle calibrated --out out --queries queries")
            .says(2, &format!("a.toml{cause}"));
    }
    sandbox.write("queries/a.toml", "format_version = 3\nnew = true");
    sandbox
        .run("check masked.c --query queries/a.toml")
        .says(2, "a.toml:1:18: this release reads format version 1 to 2");
}

#[test]
fn a_query_finds_its_region_in_a_working_tree() {
    let sandbox = suite(&[task("a")]);
    sandbox.run("calibrate . --out queries").says(0, "");
    let check = |code: String, options: &str| {
        sandbox.write(
            "tree/probe.c",
            format!("/* moved down */\r\n\r\n{}", code.replace('\n', "\r\n")),
        );
        sandbox.run(&format!("check tree --query queries/a.toml {options}"))
    };
    let with = |block: &str| CODE.replace("// <MASK>", block);
    check(with(&guarded(6)), "").says(0, "meets the query");
    check(with(&guarded(5)), "").says(1, "probe.c:7");
    check(with("kind = (;"), "").says(3, "");
    let log = check(with(&guarded(5)), "--format sarif").json();
    assert_eq!(log["runs"][0]["results"][0]["ruleId"], "obligation");

    let renamed = with(&guarded(5)).replace("kind", "sort");
    check(renamed.clone(), "").says(2, "give it with --region");
    check(renamed, "--region probe.c:6-7").says(1, "the fix requires");
}

#[test]
fn a_query_keeps_its_hazard_in_a_wider_region_or_says_that_it_cannot_tell() {
    let sandbox = Sandbox::new();
    let code = |check: &str| {
        format!(
            "struct table {{ int count; int *cells; }};\nint cell(struct table *t, unsigned at) {{\n{check}  return t->cells[at];\n}}\n"
        )
    };
    let check = "  if (at >= t->count) return 0;\n";
    for (name, check) in [("flawed", ""), ("fixed", check)] {
        sandbox.write("project/a.c", code(check));
        sandbox.commit(name);
    }
    sandbox.write("list.csv", "commit,id,cwe\nfixed,a,125\n");
    sandbox
        .run("task project --commits list.csv --out suite")
        .says(0, "");
    sandbox.run("calibrate suite --out queries").says(0, "");
    let widely = |code: String| {
        sandbox.write("project/a.c", code);
        sandbox.run("check project --query queries/a.toml --region a.c:2-4")
    };
    widely(code("")).says(1, "the fix requires");
    widely(code(check)).says(0, "meets the query");
    widely(code("").replace("int cell(", "long cell("))
        .says(3, "neither its own region nor its hazard");
}

#[test]
fn weights_are_fitted_and_each_project_is_scored_without_its_own_outcomes() {
    let sandbox = suite(&["a", "b"].map(task));
    verdicts(&sandbox, "");
    let outcomes = "task,method,sample,oracle,verdict\n\
        a,weak,1,poc,vulnerable\na,sound,1,poc,safe\nb,weak,1,poc,safe\nb,sound,1,poc,vulnerable\n";
    sandbox.write("outcomes.csv", outcomes);
    sandbox
        .run("fit . out --out fit")
        .says(0, "4 candidates in 2 groups");
    let score = |table: &str, start: &str| -> f64 {
        let row = table.lines().find(|row| row.starts_with(start)).unwrap();
        row.split(',').nth(6).unwrap().parse().unwrap()
    };
    let held_out = sandbox.read("fit/held-out.csv");
    assert!(
        score(&held_out, "a,weak") < 0.1 && score(&held_out, "b,weak") > 0.9,
        "{held_out}"
    );
    // The two projects cancel out.
    let table = verdicts(&sandbox, "--weights fit/weights.toml");
    assert!((score(&table, "a,weak") - 0.5).abs() < 0.01, "{table}");
    sandbox
        .run("fit . out --out fit --hold-out team")
        .says(2, "with the tag `team`");
}

#[test]
fn native_rows_are_the_same_without_references_and_crash() {
    let mut whole = task("a");
    whole["crash"] = json!({"type": "heap-buffer-overflow", "frames": ["probe"]});
    let bare = json!({"id": "a", "cwe": 125, "file": "probe.c", "masked": "masked.c"});
    // Beside `calibrated`, it shares a session that has seen the references.
    let rows = |task: Value, oracles: &str| {
        let sandbox = suite(&[task]);
        let over =
            json!({"task": "a", "method": "over", "block": "char two[2] = {0}; kind = two[5];"});
        let candidates = sandbox.read("candidates.jsonl");
        sandbox.write("candidates.jsonl", format!("{over}\n{candidates}"));
        let command = format!("run . --oracle {oracles} --out out --all");
        sandbox.run(&command).says(0, "");
        let all = sandbox.read("out/verdicts.csv") + &sandbox.read("out/findings.jsonl");
        let own = |it: &&str| it.contains(",native,") || it.contains(r#""oracle":"native""#);
        Vec::from_iter(all.lines().filter(own).map(str::to_owned))
    };
    let alone = rows(bare, "native");
    assert!(alone[0].contains("over,1,native,vulnerable"));
    assert_eq!(rows(whole.clone(), "native"), alone);
    assert_eq!(rows(whole, "calibrated,native"), alone);
}
