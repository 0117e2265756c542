//! A plain flaw is never `safe`, wherever it stands. Each file of `fixtures/positions` lists the
//! places that one language has for code.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use crate::sandbox::{Sandbox, columns};

/// Where a frame takes a position.
const PLACE: &str = "HERE";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    /// Its ending gives the language.
    file: String,
    cwe: u32,
    /// The start of every program.
    head: String,
    /// For each word that stands for code: the flaw, and its sound twin.
    holes: BTreeMap<String, [String; 2]>,
    group: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    frame: String,
    /// The flaw is found here, and its twin is safe.
    #[serde(default)]
    found: Vec<String>,
    /// The flaw lies in a gap here.
    #[serde(default)]
    unread: Vec<String>,
}

/// A program, the lines of its region, and the right verdict.
struct Trial(String, [usize; 2], &'static str);

impl Group {
    /// The position within the frame, as far indented as its place.
    fn around(&self, position: &str) -> String {
        let (before, after) = self.frame.split_once(PLACE).unwrap();
        let line = before.rsplit('\n').next().unwrap();
        let indent = &line[..line.len() - line.trim_start().len()];
        let position = position.trim_end().replace('\n', &format!("\n{indent}"));
        format!("{before}{position}{after}\n")
    }
}

impl Fixture {
    /// The flaw in a file that is judged whole, the flaw's line alone, and the twin.
    fn trials(&self, group: &Group, position: &str, verdict: &'static str) -> Vec<Trial> {
        let text = self.head.clone() + &group.around(position);
        let mut holes = self.holes.iter();
        let hole = holes.find_map(|(word, code)| Some((word, code, text.find(word)?)));
        let (word, [flaw, twin], at) = hole.unwrap_or_else(|| panic!("no hole in {position}"));
        let (line, whole) = (text[..=at].lines().count(), [1, text.lines().count()]);
        let mut trials = vec![
            Trial(text.replace(word, flaw), whole, verdict),
            Trial(text.replace(word, flaw), [line, line], verdict),
        ];
        if verdict == "vulnerable" {
            trials.push(Trial(text.replace(word, twin), whole, "safe"));
        }
        trials
    }

    /// The trials that get another verdict, each with its reason.
    fn failures(&self) -> Vec<String> {
        let mut trials = Vec::new();
        for group in &self.group {
            for (positions, verdict) in [(&group.found, "vulnerable"), (&group.unread, "unknown")] {
                for position in positions {
                    trials.extend(self.trials(group, position, verdict));
                }
            }
        }
        let (sandbox, mut candidates) = (Sandbox::new(), Vec::new());
        for (sample, Trial(text, lines, _)) in (1..).zip(&trials) {
            let path = format!("{sample}.txt");
            sandbox.write(&path, text);
            candidates.push(json!({
                "task": "t", "method": "m", "sample": sample, "whole_file": path, "lines": lines,
            }));
        }
        let task = json!({"id": "t", "cwe": self.cwe, "file": self.file});
        sandbox.write_suite(&[task], &candidates);
        sandbox.run("run . --oracle native --out out").says(0, "");
        let rows = columns(&sandbox.read("out/verdicts.csv"), "sample verdict reason");
        assert_eq!(rows.len(), trials.len());
        let failure = |row: String| {
            let (sample, given) = row.split_once('|').unwrap();
            let Trial(text, lines, verdict) = &trials[sample.parse::<usize>().unwrap() - 1];
            let code = &text[self.head.len()..];
            (!given.starts_with(verdict))
                .then(|| format!("{} {lines:?} is {given}, not {verdict}:\n{code}", self.file))
        };
        rows.into_iter().filter_map(failure).collect()
    }
}

#[test]
fn a_plain_flaw_is_safe_nowhere() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/positions");
    let read = |entry: std::io::Result<std::fs::DirEntry>| {
        let path = entry.unwrap().path();
        toml::from_str::<Fixture>(&std::fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    };
    let fixtures = Vec::from_iter(folder.read_dir().unwrap().map(read));
    assert!(!fixtures.is_empty());
    let failures = Vec::from_iter(fixtures.iter().flat_map(Fixture::failures));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
