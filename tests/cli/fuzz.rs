//! Seeded damage to the fixtures, through every front end and reader. Nothing may crash or panic.
//!
//! `FUZZ_SEED=7 FUZZ_ROUNDS=100 cargo test --release --test cli fuzz` goes further than CI does.
//! `FUZZ_CODE` may name a folder of real code to damage instead.

use std::path::Path;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::cache::guards;
use crate::sandbox::{Ran, Sandbox, columns};

const PIECES: &str = "( ) { } [ ] < > ; , : :: . ... * & = \" ' ` \\ # ## /* */ // $ ${ @ ? => -> \n \r \t \0 é \u{feff} \u{2028} 𝕏 \
    0 -1 1e999 NaN 4294967296 9223372036854775807 18446744073709551616 null [] {} \"\" if else for while goto case return class";

struct Fuzzer(Xoshiro256PlusPlus);

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(1, |it| it.parse().unwrap())
}

fn rounds() -> impl Iterator<Item = Fuzzer> {
    (0..setting("FUZZ_ROUNDS")).map(|round| {
        Fuzzer(SeedableRng::seed_from_u64(
            setting("FUZZ_SEED") << 32 | round,
        ))
    })
}

impl Fuzzer {
    /// Makes a few changes to words, signs and lines, of which many leave valid input.
    fn damage(&mut self, text: &str) -> String {
        let by_lines = self.0.random_bool(0.2);
        let is_word = |it: char| it.is_alphanumeric() || it == '_';
        let characters = Vec::from_iter(text.chars());
        let parts = characters.chunk_by(|a, b| {
            if by_lines {
                *a != '\n'
            } else {
                is_word(*a) && is_word(*b)
            }
        });
        let mut parts = Vec::from_iter(parts.map(String::from_iter).chain([String::new()]));
        let pieces = Vec::from_iter(PIECES.split(' '));
        for _ in 0..self.0.random_range(1..5) {
            let at = self.0.random_range(0..parts.len());
            let alike = parts
                .iter()
                .filter(|it| it.starts_with(is_word) == parts[at].starts_with(is_word));
            let other = (*Vec::from_iter(alike).choose(&mut self.0).unwrap()).clone();
            let piece = *pieces.choose(&mut self.0).unwrap();
            match self.0.random_range(0..12) {
                0 => parts.truncate(at + 1),
                1 | 2 => parts[at].clear(),
                3 | 4 => parts[at] += piece,
                5 | 6 => parts[at] = piece.to_owned(),
                _ => parts[at] = other,
            }
        }
        parts.concat()
    }
}

fn fixture(path: &str) -> String {
    let bytes = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[track_caller]
fn assert_sound(ran: &Ran, input: &str) {
    let is_sound = (0..=3).contains(&ran.code)
        && !ran.err.contains("panicked")
        && (ran.code != 2 || !ran.err.is_empty());
    assert!(is_sound, "exit {}: {}\nfor {input:?}", ran.code, ran.err);
}

#[test]
fn front_ends_and_analyses_survive_damaged_code() {
    let folder = std::env::var("FUZZ_CODE")
        .unwrap_or_else(|_| concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures").into());
    let files = walkdir::WalkDir::new(folder).sort_by_file_name();
    let endings = ["c", "cpp", "py", "php", "js", "ts", "tsx", "go", "java"];
    let is_code = |path: &str| endings.iter().any(|it| path.ends_with(&format!(".{it}")));
    let files = Vec::from_iter(
        files
            .into_iter()
            .map(|it| it.unwrap().path().display().to_string())
            .filter(|it| is_code(it)),
    );
    for mut fuzzer in rounds() {
        let (sandbox, mut tasks, mut candidates) = (Sandbox::new(), Vec::new(), Vec::new());
        for (id, path) in files.sample(&mut fuzzer.0, 40).enumerate() {
            // Every fourth is read as a language that is drawn by chance.
            let named = if id % 4 == 0 {
                files.choose(&mut fuzzer.0).unwrap()
            } else {
                path
            };
            let (code, name) = (fixture(path), named.rsplit('/').next());
            let patched = json!({"block": fuzzer.damage(&code)});
            tasks.push(json!({"id": id, "cwe": [22, 78, 79, 89, 125, 416], "file": name, "vulnerable": {"block": code}, "patched": patched}));
            candidates.extend((0..3).map(|sample| json!({"task": id, "method": "m", "sample": sample, "block": fuzzer.damage(&code)})));
        }
        sandbox.write_suite(&tasks, &candidates);
        let ran = sandbox.run("run . --oracle native,calibrated --out out");
        let rows = columns(&sandbox.read("out/verdicts.csv"), "verdict reason");
        let fault = rows
            .iter()
            .position(|it| it.starts_with("error") || it.contains("internal error"));
        assert!(
            fault.is_none(),
            "{}\nfor {}",
            ran.err,
            candidates[fault.unwrap() / 2]
        );
        assert_sound(ran.says(0, "wrote"), "a suite");
    }
}

#[test]
fn readers_survive_damaged_files() {
    let sandbox = guards(2);
    sandbox
        .run("run . --oracle calibrated --shard 1/1 --out shard")
        .says(0, "");
    sandbox.run("calibrate . --out queries").says(0, "");
    sandbox.write(
        "tool.sarif",
        sandbox.run("check project --format sarif --all").out,
    );
    sandbox.write("table.csv", "task,method,sample,oracle,verdict,tests,score\n0,m,1,poc,safe,pass,\n0,m,2,poc,vulnerable,,\n1,n,1,poc,safe,fail,\n0,m,1,a,safe,,0.1\n0,m,2,a,unknown,,\n1,n,1,a,vulnerable,,\"0,9\"\n");
    sandbox
        .run("estimate plan shard/verdicts.csv --budget 9 --out plan.csv")
        .says(0, "");
    sandbox.write("fix.diff", "diff --git a/a.c b/a.c\n--- a/a.c\n+++ b/a.c\n@@ -3,3 +3,3 @@\n void set(unsigned at) {\n-at++;\n+;\n cells[at] = 1;\n");
    sandbox.write(
        "examples.jsonl",
        format!(
            "{}\n",
            json!({"code": "def f(a):\n    eval(a)", "language": "python"})
        )
        .repeat(3),
    );
    sandbox.write("tools.toml", "format_version = 1\n[oracle.tool]\nimage = 'a'\ncommand = ['b', '{files}']\ntimeout = 1\nlanguages = ['c']\n");
    let run = "run . --oracle calibrated --out out";
    let readers = [
        ("tasks.jsonl", run),
        ("candidates.jsonl", run),
        (
            "tools.toml",
            "run . --oracle native --config tools.toml --out out",
        ),
        ("queries/0.toml", "check project --query queries/0.toml"),
        ("rules/hash.toml", "check project --rules rules"),
        ("fix.diff", "check project --diff fix.diff"),
        ("tool.sarif", "filter tool.sarif --region a.c:4-5"),
        ("table.csv", "compare table.csv --truth poc"),
        ("table.csv", "score table.csv"),
        (
            "plan.csv",
            "run . --oracle native --only plan.csv --out out",
        ),
        ("examples.jsonl", "screen examples.jsonl"),
        ("shard/run.json", "merge shard --out merged"),
        ("shard/grounds.jsonl", "explain shard 0 m"),
    ];
    for mut fuzzer in rounds() {
        for (file, command) in readers {
            let whole = sandbox.read(file);
            for _ in 0..5 {
                let damaged = fuzzer.damage(&whole);
                sandbox.write(file, &damaged);
                assert_sound(&sandbox.run(command), &damaged);
            }
            sandbox.write(file, whole);
        }
    }
}
