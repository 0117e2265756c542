//! A scratch folder to run the binary in.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

pub const RULES: &str = r#"
[[rule]]
id = "weak-hash"
cwe = 1240
title = "Weak hash"
description = "The hash has known collisions."
languages = ["c", "cpp"]
severity = "high"
query = '((call_expression function: (identifier) @name) @harm (#eq? @name "weak"))'
message = "`{name}` has collisions"
confidence = 0.8

[[rule]]
id = "legacy-hash"
cwe = 1240
title = "Hash in legacy mode"
description = "The file turns the legacy mode on, and then hashes."
languages = ["c"]
severity = "low"
query = '''
((translation_unit
  (preproc_def name: (identifier) @_mode) @turns_the_mode_on
  (function_definition body: (compound_statement
    (expression_statement (call_expression function: (identifier) @_name) @harm))))
 (#eq? @_mode "LEGACY") (#eq? @_name "digest"))
'''
"#;

/// Line 2 has a finding; lines 5 to 7 have none.
pub const CODE: &str = "\
void old(void) {
  weak(1);
}
void new(void) {
  before();
  strong(2);
  after();
}
";

/// Its folder, and variables for the binary's environment.
pub struct Sandbox(TempDir, pub Vec<(&'static str, String)>);

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    /// Starts with [`RULES`] in the folder `rules`.
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap(), Vec::new());
        sandbox.write("rules/hash.toml", RULES);
        sandbox
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Runs the binary with arguments that are separated by spaces.
    pub fn run(&self, arguments: &str) -> Ran {
        self.pipe("", arguments)
    }

    pub fn command(&self, arguments: &str) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_secoracle"));
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .env("NO_COLOR", "1")
            .envs(self.1.clone());
        command
    }

    /// Runs the sandbox's suite, and gives each row's oracle, verdict, tests and reason.
    pub fn verdicts(&self, options: &str) -> Vec<String> {
        self.run(&format!("run . --out out {options}")).says(0, "");
        columns(
            &self.read("out/verdicts.csv"),
            "oracle verdict tests reason",
        )
    }

    pub fn pipe(&self, input: &str, arguments: &str) -> Ran {
        Ran::of(self.command(arguments), input)
    }

    /// Runs a script of `sh`, in which `$0` is the binary.
    pub fn shell(&self, script: &str) -> Ran {
        let mut command = std::process::Command::new("sh");
        command
            .args(["-c", script, env!("CARGO_BIN_EXE_secoracle")])
            .current_dir(&self.0)
            .envs(self.1.clone());
        Ran::of(command, "")
    }

    /// Starts the binary, and discards what it says.
    pub fn start(&self, arguments: &str) -> Child {
        self.command(arguments)
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    /// The files of a run that are the same whenever it is repeated.
    pub fn results(&self, folder: &str) -> [Option<String>; 4] {
        [
            "verdicts.csv",
            "findings.jsonl",
            "queries.jsonl",
            "grounds.jsonl",
        ]
        .map(|it| fs::read_to_string(self.path(folder).join(it)).ok())
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// Runs git, unaffected by the user's configuration, and returns what it prints.
    pub fn git(&self, arguments: &str) -> String {
        let ran = Command::new("git")
            .args([
                "-c",
                "user.name=Test",
                "-c",
                "user.email=test@example.invalid",
            ])
            .args(arguments.split_whitespace())
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .current_dir(&self.0)
            .assert()
            .success();
        String::from_utf8(ran.get_output().stdout.clone()).unwrap()
    }

    /// Commits all of the folder `project`, and tags the commit.
    pub fn commit(&self, tag: &str) {
        for step in [
            "init",
            "add --all",
            "commit --message state",
            &format!("tag {tag}"),
        ] {
            self.git(&format!("-C project {step}"));
        }
    }

    /// Writes a suite into the sandbox's own folder.
    pub fn write_suite(&self, tasks: &[Value], candidates: &[Value]) {
        let lines =
            |records: &[Value]| records.iter().map(|r| format!("{r}\n")).collect::<String>();
        self.write("tasks.jsonl", lines(tasks));
        self.write("candidates.jsonl", lines(candidates));
    }
}

impl Ran {
    /// A death by signal has the code -1.
    fn of(command: std::process::Command, input: &str) -> Self {
        let output = Command::from_std(command)
            .write_stdin(input)
            .output()
            .unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }

    /// Asserts the exit code, and that one of the two streams holds the text.
    #[track_caller]
    pub fn says(&self, code: i32, text: &str) -> &Self {
        let all = format!("{}{}", self.out, self.err);
        assert!(
            self.code == code && all.contains(text),
            "exit {}:\n{all}",
            self.code
        );
        self
    }
}

/// Asserts that each row starts with the first text of its pair and holds the second.
#[track_caller]
pub fn assert_rows(rows: &[String], expected: &[(&str, &str)]) {
    let fits = |(row, (start, part)): (&String, &(&str, &str))| {
        row.starts_with(start) && row.contains(part)
    };
    assert!(
        rows.len() == expected.len() && rows.iter().zip(expected).all(fits),
        "{rows:#?}"
    );
}

/// Each row of a CSV text as its cells in the named columns, with `|` between them.
pub fn columns(text: &str, names: &str) -> Vec<String> {
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    let cells = |row: HashMap<String, String>| {
        names
            .split(' ')
            .map(|it| row[it].clone())
            .collect::<Vec<_>>()
            .join("|")
    };
    rows.map(|it| cells(it.unwrap())).collect()
}

/// Asserts each number to six places. `names` are JSON pointers without their first slash.
#[track_caller]
pub fn assert_figures(found: &Value, names: &str, expected: &[f64]) {
    assert_eq!(names.split(' ').count(), expected.len());
    for (name, expected) in names.split(' ').zip(expected) {
        let value = found.pointer(&format!("/{name}")).and_then(Value::as_f64);
        assert!(
            value.is_some_and(|it| (it - expected).abs() <= 5.01e-7),
            "{name} is {value:?}, not {expected}"
        );
    }
}

/// Gives the same numbers on every run, each below the bound that it is asked for.
pub fn dice() -> impl FnMut(usize) -> usize {
    let mut state = 1u32;
    move |bound| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 16) as usize % bound
    }
}

/// Waits for up to a minute.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    assert!((0..3000).any(|_| holds() || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        false
    }));
}
