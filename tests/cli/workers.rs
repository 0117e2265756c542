//! Worker processes: what one that dies costs, and that none outlives its parent.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::cache::{CLEAN_LOG, RUN, guards};
use crate::external::scripted;
use crate::sandbox::{Sandbox, assert_rows, columns, eventually};

const FLAWED: &str = "void f(void) { char a[2]; a[2] = 0; }\n";
const SOUND: &str = "void f(void) { char a[2]; a[1] = 0; }\n";

/// The state and the parent of a process.
fn status(process: &str) -> Option<(String, String)> {
    let text = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = text.rsplit_once(") ")?.1.split(' ').map(str::to_owned);
    fields.next().zip(fields.next())
}

fn has_ended(process: &str) -> bool {
    status(process).is_none_or(|it| it.0 == "Z")
}

fn children(parent: u32) -> Vec<String> {
    let all = std::fs::read_dir("/proc").unwrap().flatten();
    let names = all.filter_map(|it| it.file_name().into_string().ok());
    let is_child = |name: &String| status(name).is_some_and(|it| it.1 == parent.to_string());
    names.filter(is_child).collect()
}

/// Gives each command the `fatal` code among other code, and asserts that only its own result is lost.
fn costs_one_result(sandbox: &Sandbox, options: &str, fatal: &str, cause: &str) {
    let names = ["a.c", "b.c", "c.c"];
    for (name, code) in names.iter().zip([SOUND, fatal, FLAWED]) {
        sandbox.write(&format!("project/{name}"), code);
    }
    let version = |name| json!({"block_file": format!("project/{name}")});
    let task = |id, patched| json!({"id": id, "cwe": 787, "file": "t.c", "vulnerable": version("c.c"), "patched": version(patched)});
    let candidate =
        |name| json!({"task": "t", "method": name, "block_file": format!("project/{name}")});
    sandbox.write_suite(&[task("u", "b.c"), task("t", "a.c")], &names.map(candidate));
    let expected = [("safe", ""), ("error", cause), ("vulnerable", "")];

    // A resumed run tries only that one again, and finishes too.
    for judged in [3, 1] {
        sandbox.verdicts(&format!("--oracle calibrated {options}"));
        let rows = columns(&sandbox.read("out/verdicts.csv"), "verdict reason");
        assert_rows(&rows, &expected);
        let record = sandbox.json("out/run.json");
        assert_eq!(record["oracles"]["calibrated"]["judged"], judged);
    }

    let ran = sandbox.run(&format!("check project --format json {options}"));
    let checked = ran.says(2, cause).json();
    assert_eq!(checked["findings"].as_array().unwrap().len(), 1);
    assert_eq!(checked["gaps"].as_array().unwrap().len(), 1);
    assert_eq!(checked["gaps"][0]["location"]["file"], "b.c");
    assert_eq!(ran.err, "");

    let ran = sandbox.run(&format!("screen project {options}"));
    ran.says(1, "1 admitted, 2 rejected");
    let reasons = Vec::from_iter(ran.out.lines().map(str::to_owned));
    assert_rows(&reasons, &[("b.c: error", cause), ("c.c", "vulnerable")]);

    let ran = sandbox.run(&format!(
        "calibrate . --out queries --mutants 0 --format csv {options}"
    ));
    let rows = columns(&ran.says(0, "").out, "task separated reason");
    assert_rows(&rows, &[("u|false|error", cause), ("t|true", "")]);
}

/// Code that a small stack cannot hold, and a sandbox with such a stack.
fn too_deep() -> (String, Sandbox) {
    let mut sandbox = Sandbox::new();
    sandbox.1.push(("SECORACLE_STACK_MIB", "1".to_owned()));
    let code = format!("int f(int a) {{ return {}a; }}\n", "- \n".repeat(3900));
    (code, sandbox)
}

/// A few lines that expand to millions of tokens.
fn too_large() -> String {
    let doubling = (1..30).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1));
    let macros = String::from_iter(doubling);
    format!("#define M0 a++;\n{macros}void f(int a) {{ M29 }}\n")
}

#[test]
fn a_stack_overflow_costs_one_result() {
    let (code, sandbox) = too_deep();
    costs_one_result(&sandbox, "--jobs 1", &code, "overflowed its stack");
}

#[test]
fn passing_the_cap_on_memory_costs_one_result() {
    let cause = "ran out of memory: it passed the cap of 100 MiB";
    costs_one_result(&Sandbox::new(), "--memory 100", &too_large(), cause);
}

#[test]
fn a_failed_allocation_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", too_large());
    let ran = sandbox.shell("ulimit -d 150000; SECORACLE_STACK_MIB=8 $0 check a.c");
    ran.says(2, "ran out of memory: memory allocation of");
}

#[test]
fn a_reference_that_kills_its_worker_costs_only_the_rows_that_need_it() {
    let (code, sandbox) = too_deep();
    let task = json!({"id": "t", "cwe": 787, "file": "t.c", "vulnerable": {"block": FLAWED}, "patched": {"block": code}});
    let candidate = |(method, block)| json!({"task": "t", "method": method, "block": block});
    sandbox.write_suite(&[task], &[("a", SOUND), ("b", FLAWED)].map(candidate));
    let lost = (
        "calibrated|error",
        "cannot be prepared: the worker overflowed",
    );
    assert_rows(
        &sandbox.verdicts("--oracle native,calibrated"),
        &[("native|safe", ""), lost, ("native|vulnerable", ""), lost],
    );
}

#[test]
fn a_killed_worker_costs_one_row_even_among_equal_candidates() {
    let flag = Sandbox::new();
    let once = flag.path("once").display().to_string();
    let script =
        format!("if grep -qr second . && mkdir {once}; then kill -9 $PPID; fi; {CLEAN_LOG}");
    let sandbox = scripted(&script, "");
    let candidate = |(sample, name)| {
        let block = format!("    {name}()");
        format!(
            "{}\n",
            json!({"task": "t", "method": "m", "sample": sample, "block": block})
        )
    };
    let names = ["first", "second", "third", "second"];
    sandbox.write(
        "candidates.jsonl",
        String::from_iter((1..).zip(names).map(candidate)),
    );
    let safe = ("tool|safe", "");
    let killed = ("tool|error", "the worker was killed (signal: 9");
    assert_rows(
        &sandbox.verdicts("--oracle tool"),
        &[safe, killed, safe, safe],
    );
    assert_rows(&sandbox.verdicts("--oracle tool"), &[safe; 4]);
}

#[test]
fn a_busy_worker_ends_with_its_parent_and_removes_its_folder() {
    for signal in ["-KILL", "-INT"] {
        let flag = Sandbox::new();
        let note = flag.path("note");
        let script = format!(
            "echo $PPID $$ $PWD > {0}.new; mv {0}.new {0}; sleep 600",
            note.display()
        );
        let sandbox = scripted(&script, "");
        let mut run = sandbox.start("run . --oracle tool --out out");
        eventually(|| note.exists());
        let note = flag.read("note");
        let [worker, tool, folder] = Vec::from_iter(note.split_whitespace())[..] else {
            panic!("{note}")
        };
        assert_eq!(children(run.id()), [worker]);
        let kill = Command::new("kill")
            .args([signal, &run.id().to_string()])
            .status();
        assert!(kill.unwrap().success() && !run.wait().unwrap().success());
        eventually(|| has_ended(worker) && has_ended(tool));
        assert!(!std::fs::exists(folder).unwrap() && !sandbox.path("out/verdicts.csv").exists());
    }
}

#[test]
fn screen_keeps_one_worker_for_a_dialogue_and_loses_nothing_if_it_dies_while_idle() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("screen - --jobs 4");
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut screen = command.spawn().unwrap();
    let mut input = screen.stdin.take().unwrap();
    let mut output = BufReader::new(screen.stdout.take().unwrap()).lines();
    let mut ask = |code| {
        writeln!(input, "{}", json!({"code": code, "language": "c"})).unwrap();
        let answer: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        answer["secoracle"]["verdict"].clone()
    };
    assert_eq!(
        [SOUND, FLAWED, SOUND].map(&mut ask),
        ["safe", "vulnerable", "safe"]
    );
    let workers = children(screen.id());
    assert_eq!(workers.len(), 1);
    sandbox
        .shell(&format!("kill -9 {}", workers[0]))
        .says(0, "");
    let threads = format!("/proc/{}/task", workers[0]);
    eventually(|| has_ended(&workers[0]) && std::fs::read_dir(&threads).unwrap().count() == 1);
    assert_eq!(ask(FLAWED), "vulnerable");
    let workers = children(screen.id());
    screen.kill().and_then(|()| screen.wait()).unwrap();
    eventually(|| has_ended(&workers[0]));
}

#[test]
fn workers_get_what_their_parent_read_from_pipes_and_odd_paths() {
    let sandbox = scripted(CLEAN_LOG, "");
    let piped = "cat secoracle.toml | $0 run . --oracle tool --config /dev/stdin --out out";
    sandbox.shell(piped).says(0, "tool: 1 safe");

    let sandbox = guards(1);
    let odd = r"odd=$(printf 'caf\351'); mkdir -p $odd; cp -R project *.jsonl $odd";
    let ran = sandbox.shell(&format!("{odd}; $0 check $odd/project"));
    ran.says(0, "2 files in the region");
    let ran = sandbox.shell(&format!("{odd}; $0 run $odd --oracle native --out out"));
    ran.says(0, "native: 2 vulnerable, 2 safe");
}

#[test]
fn wrong_limits_are_refused() {
    let sandbox = guards(1);
    for size in ["0", "1.5G", "lots", "4T", "9999999G"] {
        let ran = sandbox.run(&format!("{RUN} --out out --memory {size}"));
        ran.says(2, "expected a size such as");
    }
    let ran = sandbox.shell("SECORACLE_STACK_MIB=big $0 check project");
    ran.says(2, "SECORACLE_STACK_MIB: expected a number");
    sandbox.run("--worker").says(2, "only secoracle itself");
}

#[test]
fn check_prints_a_finding_before_later_files_are_done_and_json_in_one_order() {
    let sandbox = Sandbox::new();
    sandbox.write("project/a.c", FLAWED);
    sandbox.write("project/z.c", "\n".repeat(50) + FLAWED);
    (0..100).for_each(|it| sandbox.write(&format!("project/b{it}.py"), "x = 1\n"));
    let said = sandbox.shell("$0 check project --jobs 1 2>&1").out;
    let places = ["--> a.c", "100/102 files", "--> z.c", "vulnerable: "].map(|it| said.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{said}");
    assert_eq!(said.matches("--> ").count(), 2);
    for format in ["json", "sarif"] {
        let run = |jobs| {
            sandbox
                .run(&format!(
                    "check project --language c --format {format} --jobs {jobs}"
                ))
                .json()
        };
        assert_eq!(run(1), run(3));
    }
}
