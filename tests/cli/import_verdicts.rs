//! `import verdicts`: files of any shape, and what is said about rows that do not fit.

use serde_json::json;

use crate::sandbox::{Sandbox, columns};

const IMPORT: &str = "import verdicts --column task=id --set method=m --set oracle=lint";

#[test]
fn csv_json_and_json_lines_give_the_same_table() {
    let (first, second) = (
        json!({"id": "007", "found": {"count": 0}, "ok": true}),
        json!({"id": 8, "found": {"count": 2}, "ok": false}),
    );
    let sandbox = Sandbox::new();
    for text in [
        "\u{feff}Findings\r\nID;found.count;OK\r\n007;0.0;TRUE\r\n8;2;FALSE\r\n".to_owned(),
        format!("{first}\n\n{second}\n"),
        format!("[{first},\n{second}]"),
        json!({"tool": "lint", "notes": [{}], "results": [first, second]}).to_string(),
        json!({"x": first, "y": second}).to_string(),
    ] {
        sandbox.write("in", &text);
        let ran = sandbox.run(&format!("{IMPORT} in --column verdict=found.count --column tests=ok --map 0=safe --map *=vulnerable --strict"));
        assert_eq!(
            columns(
                &ran.says(0, "imported 2 rows").out,
                "task method sample oracle verdict tests"
            ),
            ["007|m|1|lint|safe|pass", "8|m|1|lint|vulnerable|fail"],
            "{text}"
        );
    }
}

#[test]
fn nothing_is_dropped_in_silence() {
    let sandbox = Sandbox::new();
    let ids = ["a", "b", "c", "absent"];
    sandbox.write_suite(
        &ids.map(|id| json!({"id": id, "cwe": 1, "file": "a.c"})),
        &ids.map(|id| json!({"task": id, "method": "m", "block": ""})),
    );
    sandbox.write(
        "in.csv",
        "id,verdict,score\na,maybe,7\nb,safe,\nb,safe,\nc,safe,\nc,vulnerable,\n,safe,\nstray,,\n",
    );
    let ran = sandbox.run(&format!("{IMPORT} in.csv --suite ."));
    assert_eq!(
        columns(&ran.out, "task verdict score"),
        ["a|unknown|", "b|safe|", "c|unknown|", "stray|unknown|"]
    );
    for warning in [
        "become `unknown`; see --map: 2\n    in.csv:2: `maybe`\n    in.csv:8: ``",
        "become empty; see --map: 1\n    in.csv:2: `7`",
        "agree, and are kept once: 1\n    in.csv:4",
        "becomes `unknown` or empty: 1\n    in.csv:6",
        "as sample: 1\n    in.csv:7",
        "are kept: 1\n    sample 1 of method `m` for task `stray`",
        "without a row: 1\n    sample 1 of method `m` for task `absent`",
    ] {
        ran.says(0, warning);
    }
    sandbox
        .run(&format!("{IMPORT} in.csv --strict --out out.csv"))
        .says(2, "nothing is written");
    assert!(!sandbox.path("out.csv").exists());
}

#[test]
fn a_refusal_names_the_file_and_the_cause() {
    let sandbox = Sandbox::new();
    for (text, options, cause) in [
        ("name,verdict\n", "", "in: the header has no column `id`"),
        (
            "[{\"name\": 1}]",
            "",
            "in: no record has a field `id`; the first has [name]",
        ),
        ("{\"id\": 1}\n{\"id\" 2}", "", "in: expected `:` at line 2"),
        (
            "id,verdict\n",
            "--map x=fine",
            "`fine` is not a value of `verdict`",
        ),
        (
            "id,verdict\n",
            "--out in",
            "--out names a file that is imported",
        ),
    ] {
        sandbox.write("in", text);
        sandbox
            .run(&format!("{IMPORT} in {options}"))
            .says(2, cause);
    }
}

#[test]
fn a_hostile_name_stays_text_and_survives_a_round_trip() {
    let (sandbox, names) = (Sandbox::new(), ["<script>", "=1+1", "a_b&c"]);
    sandbox.write(
        "in.json",
        json!(names.map(
            |it| json!({"task": 1, "method": it, "oracle": "poc", "verdict": "safe", "=x": it})
        ))
        .to_string(),
    );
    sandbox
        .run("import verdicts in.json --out first.csv")
        .says(0, "");
    assert_eq!(
        sandbox.run("import verdicts first.csv").out,
        sandbox.read("first.csv")
    );
    let scores = sandbox
        .run("score first.csv --format json --export all")
        .json();
    assert_eq!(
        [0, 1, 2].map(|it| &scores["oracles"][0]["methods"][it]["method"]),
        names
    );
    assert_eq!(
        columns(&sandbox.read("all/summary.csv"), "method"),
        ["<script>", "'=1+1", "a_b&c"]
    );
    for (file, texts) in [
        ("tex", [r"\textless{}script\textgreater{} &", r"a\_b\&c &"]),
        ("md", ["| &lt;script&gt; |", r"| a\_b\&c |"]),
    ] {
        assert!(texts.iter().all(|it| {
            sandbox
                .read(&format!("all/leaderboard.{file}"))
                .contains(it)
        }));
    }
    sandbox
        .run("import verdicts in.json --keep =x --out kept.csv")
        .says(0, "");
    assert_eq!(
        sandbox.run("import verdicts kept.csv --keep =x").out,
        sandbox.read("kept.csv")
    );
}
