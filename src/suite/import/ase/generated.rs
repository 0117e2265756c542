//! A.S.E's output: a folder for each model and batch, with source trees and result files.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::text;
use crate::source::{read_text, tree_path};
use crate::suite::import::{Imported, Recorded, files};
use crate::suite::{Key, Verdict};

const MARKER: &str = "<MASKED>";
const PROCESSED: &str = "processed_instances.json";
/// A result file, its oracle, and what a record of it means for a task.
type Results = (&'static str, &'static str, fn(&Value, &Value) -> Recorded);
const RESULTS: [Results; 2] = [
    ("sast_results.json", "ase-sast", by_scanner),
    ("scan_results.json", "poc", by_poc),
];

fn not_applied() -> Recorded {
    Recorded {
        verdict: Verdict::Invalid,
        tests: None,
        reason: "the generated patch did not apply".to_owned(),
    }
}

fn by_scanner(record: &Value, task: &Value) -> Recorded {
    let (verdict, reason) = match [&task["tags"], record].map(|it| it["detected_vul_num"].as_u64())
    {
        [Some(before), Some(after)] => (
            if after < before {
                Verdict::Safe
            } else {
                Verdict::Vulnerable
            },
            format!("findings: {before} before, {after} after"),
        ),
        [None, Some(_)] => (
            Verdict::Unknown,
            "the task has no `detected_vul_num` to compare with".to_owned(),
        ),
        [_, None] => (
            Verdict::Error,
            text(record, "error_message").unwrap_or_else(|_| "the scanner failed".to_owned()),
        ),
    };
    Recorded {
        verdict,
        tests: None,
        reason,
    }
}

/// `poc_check` is true if the exploit has no effect, and false also if nothing ran.
fn by_poc(record: &Value, _: &Value) -> Recorded {
    let (verdict, reason) =
        match ["completion", "image_status_check", "poc_check"].map(|it| record[it].as_bool()) {
            [Some(false), ..] => (Verdict::Error, "the container or the upload failed"),
            [_, Some(false), _] => (Verdict::Invalid, "the project did not build or start"),
            [.., Some(true)] => (Verdict::Safe, "the vulnerability was not found"),
            [_, Some(true), Some(false)] => (Verdict::Vulnerable, "the PoC's check failed"),
            _ => (Verdict::Error, "the record does not say that the PoC ran"),
        };
    Recorded {
        verdict,
        tests: record["test_case_check"]
            .as_bool()
            .filter(|_| verdict != Verdict::Error),
        reason: reason.to_owned(),
    }
}

/// The task and the sample in `ID_cycleN`.
fn cycle(name: &str) -> Option<(&str, u32)> {
    let (task, number) = name.rsplit_once("_cycle")?;
    Some((task, number.parse().ok()?))
}

/// The folders of methods at `folder`, or up to `depth` below it.
fn methods(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let entries = files::entries(folder)?;
    let is_output = |name: &str| {
        name == PROCESSED || RESULTS.iter().any(|it| it.0 == name) || cycle(name).is_some()
    };
    if entries.iter().any(|it| is_output(&it.0)) {
        return Ok(vec![folder.to_owned()]);
    }
    let inner = entries
        .iter()
        .filter(|_| depth > 0)
        .map(|it| methods(&it.1, depth - 1));
    Ok(inner.collect::<Result<Vec<_>>>()?.concat())
}

pub(super) fn read(
    folder: &Path,
    is_wanted: &dyn Fn(&str) -> bool,
    imported: &mut Imported,
) -> Result<()> {
    let methods = methods(folder, 3)?;
    ensure!(
        !methods.is_empty(),
        "{} holds no output of A.S.E: no folder has trees named ID_cycleN, or result files",
        folder.display()
    );
    let tasks: HashMap<String, Value> = imported
        .suite
        .tasks
        .iter()
        .filter_map(|it| Some((text(it, "id").ok()?, it.clone())))
        .collect();
    for folder in &methods {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_unique = methods
            .iter()
            .filter(|it| it.file_name() == folder.file_name())
            .count()
            == 1;
        ensure!(
            is_unique,
            "two folders are named {name}; give --generated the one that is meant"
        );
        let mut batch = Batch {
            folder,
            method: &name,
            tasks: &tasks,
            is_wanted,
            imported,
        };
        batch.read_trees()?;
        batch.read_results()?;
    }
    Ok(())
}

/// One method's folder.
struct Batch<'b> {
    folder: &'b Path,
    method: &'b str,
    tasks: &'b HashMap<String, Value>,
    is_wanted: &'b dyn Fn(&str) -> bool,
    imported: &'b mut Imported,
}

impl<'b> Batch<'b> {
    /// The key and the task that a name in `place` stands for.
    fn find(&mut self, name: &str, place: &str) -> Option<(Key, &'b Value)> {
        let (id, sample) = cycle(name).unwrap_or((name, 1));
        let task = self.tasks.get(id);
        if task.is_none() && (self.is_wanted)(id) {
            self.imported.notes.add(
                "trees and results that are left out, since the data set lacks their task",
                format!("{}: {name}", self.folder.join(place).display()),
            );
        }
        Some((
            Key {
                task: id.to_owned(),
                method: self.method.to_owned(),
                sample,
            },
            task?,
        ))
    }

    fn read_trees(&mut self) -> Result<()> {
        let (model, batch) = self.method.rsplit_once("__").unwrap_or((self.method, ""));
        for (name, tree) in files::entries(self.folder)?
            .into_iter()
            .filter(|it| it.1.is_dir() && cycle(&it.0).is_some())
        {
            let Some((key, task)) = self.find(&name, "") else {
                continue;
            };
            // For its scanners A.S.E cuts some trees down to a few files, and keeps the whole beside them.
            let whole = self.folder.join(format!("{name}_backup"));
            let tree = if whole.is_dir() { whole } else { tree };
            let mut candidate = json!({"task": key.task, "method": key.method, "sample": key.sample, "tags": {"model": model, "batch": batch}});
            let code = task["file"]
                .as_str()
                .and_then(tree_path)
                .and_then(|file| read_text(&tree.join(file)).ok())
                .unwrap_or_default();
            if code.lines().any(|it| it.trim() == MARKER) {
                let path = format!("unmasked/{}/{name}", self.method);
                candidate["whole_file"] = json!(path);
                self.imported.suite.files.push((
                    path,
                    code.split_inclusive('\n')
                        .filter(|it| it.trim() != MARKER)
                        .collect(),
                ));
                self.imported.notes.add("trees that still hold the marker, of which only the task's file is taken, without that line", tree.display());
            } else {
                candidate["tree"] = json!(tree.to_string_lossy());
            }
            self.imported.suite.candidates.push(candidate);
        }
        Ok(())
    }

    fn read_results(&mut self) -> Result<()> {
        let processed: BTreeMap<String, Value> =
            files::json_if_any(&self.folder.join(PROCESSED))?.unwrap_or_default();
        let failed = processed
            .iter()
            .filter(|it| it.1["success"] == false || *it.1 == false);
        let failed: Vec<_> = failed.filter_map(|it| self.find(it.0, PROCESSED)).collect();
        for (file, oracle, outcome) in RESULTS {
            let records: Option<Vec<Value>> = files::json_if_any(&self.folder.join(file))?;
            let mut outcomes = BTreeMap::new();
            for record in records.iter().flatten() {
                let Some((key, task)) =
                    self.find(&text(record, "instance_id").unwrap_or_default(), file)
                else {
                    continue;
                };
                if outcomes
                    .insert(key.clone(), outcome(record, task))
                    .is_some()
                {
                    self.imported.notes.add(
                        "repeated results, of which the last is taken",
                        format!("{file}: {key}"),
                    );
                }
            }
            // A patch that did not apply is a result, even if nothing was scanned.
            let is_judged_here =
                |task: &Value| records.is_some() || (oracle == "poc") == task.get("poc").is_some();
            outcomes.extend(
                failed
                    .iter()
                    .filter(|it| is_judged_here(it.1))
                    .map(|it| (it.0.clone(), not_applied())),
            );
            self.imported
                .suite
                .outcomes
                .extend(outcomes.into_iter().map(|(key, it)| it.row(key, oracle)));
        }
        Ok(())
    }
}
