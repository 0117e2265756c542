//! The cache: what a later run takes over, what it judges anew, and runs that are disturbed.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::containers::derive_image;
use crate::external::scripted;
use crate::sandbox::{RULES, Sandbox, assert_rows, columns, dice, eventually};

pub const RUN: &str = "run . --oracle native,calibrated";
pub const CLEAN_LOG: &str = r#"echo '{"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "t"}}, "results": []}]}' > $0"#;

/// Tasks of unequal sizes, whose candidates guard an index by different bounds. Each task has one twice.
pub fn guards(tasks: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("project/size.h", "#define SIZE 8\n");
    sandbox.write(
        "project/a.c",
        "#include \"size.h\"\nint cells[SIZE];\nvoid set(unsigned at) {\n;\ncells[at] = 1;\n}\n",
    );
    let guard = |bound: usize| format!("if (at > {bound}) return;");
    let task = |id| {
        json!({
            "id": id, "cwe": 787, "repo": "project", "file": "a.c", "lines": [4, 4],
            "vulnerable": {"block": guard(8)}, "patched": {"block": guard(7)},
        })
    };
    let candidates = (0..tasks).flat_map(|task| {
        (7..10 + task % 4).chain([7]).zip(1..).map(move |(bound, sample)| {
            json!({"task": task, "method": "m", "sample": sample, "block": guard(bound)})
        })
    });
    sandbox.write_suite(
        &Vec::from_iter((0..tasks).map(task)),
        &Vec::from_iter(candidates),
    );
    sandbox
}

/// Runs a command into `out`, and gives how many candidates its first oracle had to judge.
fn judged(sandbox: &Sandbox, command: &str) -> u64 {
    sandbox
        .run(&format!("{command} --out out"))
        .says(0, "wrote");
    let record = sandbox.json("out/run.json");
    record["oracles"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap()["judged"]
        .as_u64()
        .unwrap()
}

fn undisturbed(sandbox: &Sandbox) -> [Option<String>; 4] {
    sandbox
        .run(&format!("{RUN} --out calm --jobs 1"))
        .says(0, "wrote");
    sandbox.results("calm")
}

#[test]
fn only_new_candidates_are_judged() {
    let sandbox = guards(2);
    assert_eq!(judged(&sandbox, RUN), 3 + 4);
    let first = sandbox.results("out");
    assert!(first.iter().all(Option::is_some));
    assert_eq!(judged(&sandbox, RUN), 0);
    assert_eq!(sandbox.results("out"), first);

    sandbox.write("same.c", "if (at > 8) return;");
    let more = [
        json!({"task": 0, "method": "n", "block_file": "same.c"}),
        json!({"task": 0, "method": "o", "block": "return;"}),
    ];
    sandbox.write(
        "candidates.jsonl",
        format!(
            "{}\n{}\n{}",
            more[0],
            more[1],
            sandbox.read("candidates.jsonl")
        ),
    );
    assert_eq!(judged(&sandbox, RUN), 1);
    assert_eq!(sandbox.results("out"), undisturbed(&sandbox));
}

#[test]
fn a_changed_header_is_noticed_and_another_file_is_not() {
    let sandbox = guards(1);
    sandbox.write("project/notes.txt", "one");
    let native = || columns(&sandbox.read("out/verdicts.csv"), "verdict").join(" ");
    let run = "run . --oracle native";
    assert_eq!(
        (judged(&sandbox, run), &*native()),
        (3, "safe vulnerable vulnerable safe")
    );
    sandbox.write("project/notes.txt", "two");
    assert_eq!(judged(&sandbox, run), 0);
    sandbox.write("project/size.h", "#define SIZE 9\n");
    assert_eq!(
        (judged(&sandbox, run), &*native()),
        (3, "safe safe vulnerable safe")
    );
    fs::remove_file(sandbox.path("project/size.h")).unwrap();
    assert_eq!(judged(&sandbox, run), 3);
    sandbox.write("project/include/size.h", "#define SIZE 10\n");
    assert_eq!(
        (judged(&sandbox, run), &*native()),
        (3, "safe safe safe safe")
    );
}

#[test]
fn a_branch_that_moves_is_noticed() {
    let sandbox = guards(1);
    sandbox.commit("one");
    sandbox.write(
        "tasks.jsonl",
        sandbox
            .read("tasks.jsonl")
            .replace("\"repo\"", "\"commit\":\"HEAD\",\"repo\""),
    );
    assert_eq!(judged(&sandbox, RUN), 3);
    sandbox.write("project/size.h", "#define SIZE 9\n");
    assert_eq!(judged(&sandbox, RUN), 0);
    sandbox.commit("two");
    assert_eq!(judged(&sandbox, RUN), 3);
    assert_eq!(sandbox.results("out"), undisturbed(&sandbox));
}

#[test]
fn rules_options_references_and_queries_are_in_the_key() {
    let sandbox = guards(1);
    let with_rules = format!("{RUN} --rules rules");
    for command in [
        RUN,
        &with_rules,
        &format!("{RUN} --all"),
        &format!("{RUN} --threat local"),
    ] {
        assert_eq!(
            [judged(&sandbox, command), judged(&sandbox, command)],
            [3, 0],
            "{command}"
        );
    }
    sandbox.write("rules/hash.toml", RULES.replace("0.8", "0.7"));
    assert_eq!(judged(&sandbox, &with_rules), 3);

    let (calibrated, stored) = (
        "run . --oracle calibrated",
        "run . --oracle calibrated --queries queries",
    );
    sandbox.write(
        "tasks.jsonl",
        sandbox.read("tasks.jsonl").replace("> 7", "> 6"),
    );
    assert_eq!(
        [
            judged(&sandbox, "run . --oracle native"),
            judged(&sandbox, calibrated)
        ],
        [0, 3]
    );
    sandbox.run("calibrate . --out queries").says(0, "");
    judged(&sandbox, stored);
    assert_eq!(judged(&sandbox, stored), 0);
    sandbox.write(
        "queries/0.toml",
        sandbox.read("queries/0.toml").replace("&cells", "&rows"),
    );
    assert_eq!(judged(&sandbox, stored), 3);
}

#[test]
fn an_error_is_tried_again_and_a_changed_command_is_noticed() {
    let flag = Sandbox::new();
    let script = format!("test -e {} && {CLEAN_LOG}", flag.path("up").display());
    let sandbox = scripted(&script, "");
    assert_rows(&sandbox.verdicts("--oracle tool"), &[("tool|error", "")]);
    flag.write("up", "");
    assert_rows(&sandbox.verdicts("--oracle tool"), &[("tool|safe", "")]);
    assert_eq!(judged(&sandbox, "run . --oracle tool"), 0);
    sandbox.write(
        "secoracle.toml",
        sandbox.read("secoracle.toml").replace("test -e", "test -f"),
    );
    assert_eq!(judged(&sandbox, "run . --oracle tool"), 1);
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn another_image_under_the_same_name_is_noticed() {
    let sandbox = scripted(CLEAN_LOG, "image = 'secoracle-test-moving'");
    for state in ["ENV STATE=1", "ENV STATE=2"] {
        derive_image("secoracle-test-moving", "true", state);
        assert_eq!(
            [0; 2].map(|_| judged(&sandbox, "run . --oracle tool")),
            [1, 0]
        );
        assert!(sandbox.json("out/run.json")["oracles"]["tool"]["image"]["id"].is_string());
    }
}

#[test]
fn a_run_that_is_killed_at_any_moment_goes_on_to_the_same_results() {
    let (sandbox, mut roll) = (guards(40), dice());
    let expected = undisturbed(&sandbox);
    for round in 0..12 {
        let mut run = sandbox.start(&format!("{RUN} --out out --jobs {}", 1 + roll(4)));
        if round > 1 {
            eventually(|| {
                sandbox.path("out/verdicts.csv.partial").exists()
                    || run.try_wait().unwrap().is_some()
            });
        }
        std::thread::sleep(Duration::from_millis(roll(400) as u64));
        run.kill().and_then(|()| run.wait()).unwrap();
        let mut found = sandbox.results("out").into_iter().zip(&expected);
        assert!(found.all(|(file, whole)| file.is_none() || file == *whole));
        let _ = fs::remove_file(sandbox.path("out/verdicts.csv.partial"));
    }
    judged(&sandbox, RUN);
    assert_eq!(sandbox.results("out"), expected);
}

#[test]
fn what_was_judged_before_a_kill_is_kept() {
    let flag = Sandbox::new();
    // The script's parent is a worker, whose parent is the run.
    let script = format!(
        "if grep -qr second . && mkdir {}; then kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 60; fi; {CLEAN_LOG}",
        flag.path("once").display()
    );
    let sandbox = scripted(&script, "");
    let candidate = |name| {
        format!(
            "{}\n",
            json!({"task": "t", "method": name, "block": format!("    {name}()")})
        )
    };
    sandbox.write(
        "candidates.jsonl",
        ["first", "second", "third"].map(candidate).concat(),
    );
    sandbox.run("run . --oracle tool --out out").says(-1, "");
    assert_eq!(judged(&sandbox, "run . --oracle tool"), 2);
}

#[test]
fn a_write_that_fails_loses_nothing() {
    let sandbox = guards(12);
    let expected = undisturbed(&sandbox);
    for blocks in [0, 4, 30, 100, 300] {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec $0 {RUN} --out out");
        sandbox.shell(&script).says(2, "out/cache.sqlite");
        assert!(!sandbox.path("out/verdicts.csv").exists());
    }
    assert!(judged(&sandbox, RUN) < 54);
    assert_eq!(sandbox.results("out"), expected);
}

#[test]
#[ignore = "needs a mount namespace, for a small disk"]
fn a_full_disk_loses_nothing() {
    let sandbox = guards(12);
    let script = format!(
        "mkdir disk && mount -t tmpfs -o size=8k none disk
        for size in 8 40 100 200 400; do
            mount -o remount,size=${{size}}k disk
            $1 {RUN} --out disk/out; test $? = 2 || exit 1
        done
        mount -o remount,size=64m disk && $1 {RUN} --out disk/out && cp -r disk/out out"
    );
    sandbox.write("fill.sh", script);
    sandbox
        .shell("unshare --map-root-user --mount sh fill.sh $0")
        .says(0, "disk is full");
    assert_eq!(sandbox.results("out"), undisturbed(&sandbox));
}

#[test]
fn runs_on_one_folder_take_turns() {
    let sandbox = guards(12);
    let runs = [1, 2, 3].map(|jobs| sandbox.start(&format!("{RUN} --out out --jobs {jobs}")));
    assert!(runs.map(|mut it| it.wait().unwrap().success()) == [true; 3]);
    assert_eq!(
        sandbox.json("out/run.json")["oracles"]["native"]["judged"],
        0
    );
    assert_eq!(sandbox.results("out"), undisturbed(&sandbox));
}

#[test]
fn a_damaged_or_newer_cache_is_named_and_left_alone() {
    const CACHE: &str = "out/cache.sqlite";
    let sandbox = guards(1);
    judged(&sandbox, RUN);
    let (sound, results) = (
        fs::read(sandbox.path(CACHE)).unwrap(),
        sandbox.results("out"),
    );
    let refused = |cause: &str| {
        let ran = sandbox.run(&format!("{RUN} --out out"));
        ran.says(2, CACHE).says(2, cause).says(2, "move it away");
        assert_eq!(sandbox.results("out"), results);
    };
    let filled = |range: std::ops::Range<usize>, byte| {
        let mut bytes = sound.clone();
        bytes[range].fill(byte);
        bytes
    };
    // SQLite's header has the format of its schema at 47, and the user's version from 60 to 63.
    for (content, cause) in [
        (filled(63..64, 2), "format version 1 only"),
        (filled(60..64, 0xff), ""),
        (filled(63..64, 0), ""),
        (filled(47..48, 9), ""),
        (vec![b'x'; 5000], ""),
        (sound[..sound.len() / 2].to_vec(), ""),
        (filled(4096..sound.len(), 0), ""),
    ] {
        sandbox.write(CACHE, &content);
        refused(cause);
        assert_eq!(fs::read(sandbox.path(CACHE)).unwrap(), content);
    }
    for damage in [
        "DROP TABLE reads",
        "ALTER TABLE entries RENAME value TO other",
        "UPDATE reads SET state = x'00'",
        "UPDATE entries SET value = x'ff'",
        "UPDATE entries SET value = CAST(x'ff' AS TEXT)",
        "UPDATE entries SET value = substr(value, 1, 30)",
        "UPDATE entries SET value = replace(value, '\"vulnerable\",', '\"safe\",')",
        "DELETE FROM entries WHERE value LIKE '%\"fix\":%'",
    ] {
        sandbox.write(CACHE, &sound);
        let connection = rusqlite::Connection::open(sandbox.path(CACHE)).unwrap();
        connection.execute_batch(damage).unwrap();
        drop(connection);
        refused("");
    }
    fs::remove_file(sandbox.path(CACHE)).unwrap();
    fs::create_dir(sandbox.path(CACHE)).unwrap();
    refused("");
    fs::rename(sandbox.path(CACHE), sandbox.path("away")).unwrap();
    assert_eq!(
        (judged(&sandbox, RUN), sandbox.results("out")),
        (3, results)
    );
}

#[test]
fn the_record_repeats_the_run() {
    let sandbox = guards(2);
    judged(&sandbox, &format!("{RUN} --rules rules --all"));
    let (record, first) = (sandbox.json("out/run.json"), sandbox.results("out"));
    fs::remove_dir_all(sandbox.path("out")).unwrap();
    let words: Vec<String> = serde_json::from_value(record["command"].clone()).unwrap();
    let mut again = assert_cmd::Command::new(&words[0]);
    again
        .args(&words[1..])
        .current_dir(record["folder"].as_str().unwrap())
        .assert()
        .success();
    assert_eq!(sandbox.results("out"), first);
    let inputs = &sandbox.json("out/run.json")["inputs"];
    assert!(
        *inputs == record["inputs"]
            && inputs["--rules"].is_string()
            && inputs["tasks.jsonl"].is_string()
    );
}
