//! The memory analysis as a part of the whole: regions, projects, caches and hostile input.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const MASKED: &str = r#"#include "lib/frame.h"
int kind_of(const struct frame *frame) {
    int at = 4;
    // <MASK>
    return frame->bytes[at];
}
"#;

const HEADER: &str = "#include <stdlib.h>
#define NEED(frame, count) do { if ((frame)->length < (count)) return -1; } while (0)
struct frame { unsigned char *bytes; unsigned length; };
int has_room(const struct frame *frame, unsigned count);
";

const HELPER: &str = r#"#include "frame.h"
int has_room(const struct frame *frame, unsigned count) { return frame->length >= count; }
"#;

/// Runs blocks through a masked file of a committed project, whose work tree is then spoilt.
fn judge(masked: &str, blocks: &[&str]) -> (Vec<String>, Vec<Value>) {
    let sandbox = Sandbox::new();
    sandbox.write("project/lib/frame.h", HEADER);
    sandbox.write("project/lib/frame.c", HELPER);
    sandbox.write("project/kind.c", "");
    sandbox.commit("v1");
    sandbox.write("project/lib/frame.h", "");
    sandbox.write("masked.c", masked);
    let task = json!({"id": "t", "cwe": 125, "repo": "project", "commit": "v1", "file": "kind.c", "masked": "masked.c"});
    let candidate = |(at, block)| json!({"task": "t", "method": format!("m{at}"), "block": block});
    sandbox.write_suite(
        &[task],
        &blocks.iter().enumerate().map(candidate).collect::<Vec<_>>(),
    );
    sandbox.run("run . --oracle native --out out").says(0, "");
    let table = sandbox.read("out/verdicts.csv");
    let verdicts = table
        .lines()
        .skip(1)
        .map(|row| row.split(',').nth(4).unwrap().to_owned());
    let findings = sandbox.read("out/findings.jsonl");
    (
        verdicts.collect(),
        findings
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    )
}

const GUARDS: [(&str, &str); 7] = [
    ("if (frame->length < 5) return -1;", "safe"),
    ("if (frame->length < 4) return -1;", "vulnerable"),
    ("NEED(frame, 5);", "safe"),
    ("NEED(frame, 4);", "vulnerable"),
    ("if (!has_room(frame, at + 1)) return -1;", "safe"),
    ("if (!has_room(frame, at)) return -1;", "vulnerable"),
    ("if (frame->length < 5) { return -1;", "invalid"),
];

#[test]
fn guards_count_through_the_headers_and_sources_of_a_commit() {
    let (verdicts, _) = judge(MASKED, &GUARDS.map(|(block, _)| block));
    assert_eq!(verdicts, GUARDS.map(|(_, verdict)| verdict));
}

#[test]
fn a_verdict_does_not_depend_on_the_candidates_before_it() {
    let masked = "#include \"lib/frame.h\"\nstatic void drop(char *p) {\n// <MASK>\n}\n\
                  static void finish(char *p) { drop(p); }\nvoid run(char *p) { drop(p); finish(p); }\n";
    let (frees, keeps) = ("free(p);", "p[0] = 0;");
    assert_eq!(judge(masked, &[frees, keeps]).0, ["vulnerable", "safe"]);
    assert_eq!(judge(masked, &[keeps, frees]).0, ["safe", "vulnerable"]);
}

#[test]
fn a_change_that_is_no_step_of_the_witness_crosses_between() {
    let masked = "int table[4];\nint pick(void) {\n  int at = 1;\n  // <MASK>\n  at++;\n  at++;\n  return table[at];\n}\n";
    let (verdicts, findings) = judge(masked, &["at += 1;"]);
    assert_eq!(verdicts, ["vulnerable"]);
    let crossing = &findings[0]["crossing"];
    assert_eq!(
        (&crossing["kind"], &crossing["step"]["location"]["line"]),
        (&json!("between"), &json!(4))
    );
}

#[test]
fn a_return_that_a_change_removes_makes_the_finding_new() {
    let sandbox = Sandbox::new();
    let code = |on_failure: &str| {
        format!("int get(int *p) {{\n  if (!p) {{\n    {on_failure}\n  }}\n  return *p;\n}}\n")
    };
    sandbox.write("project/get.c", code("return 0;"));
    sandbox.commit("v1");
    sandbox.write("project/get.c", code("warn();"));
    let found = sandbox.run("check project --base v1 --format json").json();
    assert_eq!(found["findings"][0]["crossing"]["kind"], "new");
}

#[test]
fn a_fault_that_the_region_has_no_part_in_stays_out_of_the_verdict() {
    let masked =
        "int table[4];\nint pick(int other) {\n  // <MASK>\n  return table[4] + other;\n}\n";
    assert_eq!(judge(masked, &["other++;"]).0, ["safe"]);
}

#[test]
fn the_arm_that_holds_the_region_is_the_one_analysed() {
    let masked = "int table[4];\nint pick(void) {\n#ifdef RARE\n  // <MASK>\n#else\n  return 0;\n#endif\n}\n";
    assert_eq!(
        judge(masked, &["return table[4];", "return table[3];"]).0,
        ["vulnerable", "safe"]
    );
}

#[test]
fn a_region_that_no_path_reaches_is_unknown() {
    let masked = "void f(char *p) {\n  int on = 0;\n  if (on) {\n    // <MASK>\n  }\n}\n";
    assert_eq!(judge(masked, &["p[0] = 0;"]).0, ["unknown"]);
}

#[test]
fn a_region_that_only_a_summary_hides_is_analysed() {
    let masked = "static void stop(void) { abort(); }\nvoid f(void) {\n  char p[2];\n  stop();\n  // <MASK>\n}\n";
    assert_eq!(
        judge(masked, &["p[1] = 0;", "p[2] = 0;"]).0,
        ["safe", "vulnerable"]
    );
}

#[test]
fn a_macro_in_the_region_is_judged_where_it_is_used() {
    let masked = "int table[4];\n// <MASK>\nint pick(void) { return table[LAST]; }\n";
    assert_eq!(
        judge(masked, &["#define LAST 4", "#define LAST 3"]).0,
        ["vulnerable", "safe"]
    );
}

#[test]
fn a_users_model_is_applied_and_a_wrong_one_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    let code = "void f(void) { char key[8]; fetch_key(key, 9); }\n";
    sandbox.pipe(code, "check - --language c").says(0, "safe");
    let model = |bytes: &str| {
        format!(
            "[[function]]\nnames = [\"fetch_key\"]\nwrites = [{{ pointer = \"arg0\", bytes = \"{bytes}\" }}]\n"
        )
    };
    sandbox.write("models/keys.toml", model("arg1"));
    sandbox
        .pipe(code, "check - --language c --rules models")
        .says(1, "1 byte past the end of `key`");
    sandbox.write("models/keys.toml", model("size"));
    sandbox
        .pipe(code, "check - --language c --rules models")
        .says(2, "keys.toml:3:")
        .says(2, "at `size`");
}

#[test]
fn code_beyond_the_limits_is_unknown() {
    let nested = format!(
        "int f(void) {{ return {}1{}; }}",
        "(".repeat(5000),
        ")".repeat(5000)
    );
    let long_sum = format!("int f(int x) {{ return x{}; }}", " + x".repeat(20_000));
    for code in [nested, long_sum] {
        Sandbox::new()
            .pipe(&code, "check - --language c")
            .says(3, "unknown");
    }
}

#[test]
fn loose_statements_are_analysed_on_standard_input_and_unknown_in_a_file() {
    let (sandbox, loose) = (Sandbox::new(), "int table[4];\ntable[4] = 1;\nreturn 0;\n");
    sandbox
        .pipe(loose, "check - --language c")
        .says(1, "CWE-121 at stdin.c:2");
    sandbox.write("a.c", loose);
    sandbox.run("check a.c").says(3, "unknown");
}

fn fixtures() -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/rules");
    let files = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let sources = files.filter(|entry| {
        entry
            .path()
            .extension()
            .is_some_and(|it| it == "c" || it == "cpp")
    });
    sources
        .map(|entry| {
            (
                entry.file_name().to_str().unwrap().to_owned(),
                fs::read_to_string(entry.path()).unwrap(),
            )
        })
        .collect()
}

#[test]
fn every_library_model_is_used_by_a_fixture() {
    let all: String = fixtures().into_iter().map(|(_, text)| text).collect();
    for file in ["library.toml", "library-cpp.toml"] {
        let text = fs::read_to_string(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("rules")
                .join(file),
        )
        .unwrap();
        for model in text.parse::<toml::Table>().unwrap()["function"]
            .as_array()
            .unwrap()
        {
            let name = model["names"][0].as_str().unwrap();
            let word = name
                .split('(')
                .next()
                .unwrap()
                .rsplit([':', ' '])
                .next()
                .unwrap();
            assert!(all.contains(word), "no fixture calls {name}");
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 4, rng_seed: RngSeed::Fixed(2), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn mangled_code_is_never_an_error(edits in prop::collection::vec((any::<usize>(), any::<usize>(), 0..3u8), 6)) {
        let sandbox = Sandbox::new();
        for (name, text) in fixtures() {
            let mut words: Vec<&str> = text.split_inclusive([' ', '(', ';', ',']).collect();
            for (from, to, kind) in &edits {
                let (from, to) = (from % words.len(), to % words.len());
                match kind {
                    0 => words[from] = "",
                    1 => words.swap(from, to),
                    _ => words.insert(to, words[from]),
                }
            }
            sandbox.write(&format!("project/{name}"), words.concat());
        }
        let ran = sandbox.run("check project");
        prop_assert!(matches!(ran.code, 0 | 1 | 3), "{}{}", ran.out, ran.err);
    }
}
