//! Writes the suites that commands make, and loses nothing that others have put there.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::{tell, warn};
use crate::report::counted;
use crate::source::{Digest, read_text, versioned, write_files};
use crate::suite::Draft;

/// The record's field with the BLAKE3 sum of each file, as the command made it.
const SUMS: &str = "files";

/// A task's id or a candidate's method, which may be written as a number.
fn name(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), |it| it.trim().to_owned())
}

/// By each task's id, a digest of the place that its candidates are written for.
fn places<'t>(
    tasks: impl Iterator<Item = &'t Value>,
    read: impl Fn(&str) -> Option<String>,
) -> HashMap<String, Digest> {
    let place = |it: &Value| {
        let fields = [&it["file"], &it["lines"], &it["commit"]];
        Digest::of((fields, it["masked"].as_str().and_then(&read)))
    };
    tasks.map(|it| (name(&it["id"]), place(it))).collect()
}

/// A folder that holds no suite, or one by the same command.
pub(super) struct SuiteFolder<'f> {
    path: &'f Path,
    /// The name of the file in which the command says what it did.
    record: &'f str,
}

impl<'f> SuiteFolder<'f> {
    pub fn open(path: &'f Path, record: &'f str) -> Result<Self> {
        match Draft::OWN_FILES
            .map(|it| path.join(it))
            .iter()
            .find(|it| it.exists() && !path.join(record).exists())
        {
            Some(foreign) => bail!(
                "{} was not written by this command, so it is not replaced",
                foreign.display()
            ),
            None => Ok(Self { path, record }),
        }
    }

    /// The lines of one of its files that can be read.
    fn records(&self, file: &str) -> Vec<Value> {
        let text = read_text(&self.path.join(file)).unwrap_or_default();
        text.lines().filter_map(|it| it.parse().ok()).collect()
    }

    /// The folder's candidates that a new suite lacks, of the tasks whose code stays the same.
    fn added_candidates(&self, suite: &Draft) -> Vec<Value> {
        let key = |it: &Value| {
            let sample = it.get("sample").map_or("1".to_owned(), name);
            [name(&it["task"]), name(&it["method"]), sample]
        };
        let own = HashSet::<_>::from_iter(suite.candidates.iter().map(key));
        let old = places(self.records(Draft::TASKS).iter(), |it| {
            read_text(&self.path.join(it)).ok()
        });
        let new = places(suite.tasks.iter(), |path| {
            Some(suite.files.iter().find(|it| it.0 == path)?.1.clone())
        });
        let mut all = self.records(Draft::CANDIDATES);
        all.retain(|it| {
            let task = name(&it["task"]);
            !own.contains(&key(it)) && new.get(&task).is_some_and(|it| old.get(&task) == Some(it))
        });
        all
    }

    /// Copies a file to the first free `NAME.old-N`.
    fn set_aside(&self, file: &str) -> Result<()> {
        let path = self.path.join(file);
        let mut copies = (1..).map(|it| path.with_added_extension(format!("old-{it}")));
        let copy = copies.find(|it| !it.exists()).unwrap_or_default();
        std::fs::copy(&path, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
        warn(&format!(
            "{} may hold edits, so it is kept as {}",
            path.display(),
            copy.display()
        ));
        Ok(())
    }

    /// If the command makes what it made before, edited files stay. Otherwise they are set aside.
    pub fn fill(self, suite: Draft, mut record: Value) -> Result<()> {
        let counts = [
            counted(suite.tasks.len(), "task"),
            counted(suite.candidates.len(), "candidate"),
            counted(suite.outcomes.len(), "outcome"),
        ];
        let sums = || {
            let text = read_text(&self.path.join(self.record)).ok()?;
            serde_json::from_value(text.parse::<Value>().ok()?.get_mut(SUMS)?.take()).ok()
        };
        let mut sums: BTreeMap<String, String> = sums().unwrap_or_default();
        let sum = |text: &str| blake3::hash(text.as_bytes()).to_string();
        let (added, made) = (self.added_candidates(&suite), suite.into_files()?);
        let is_repeat = made.iter().all(|it| sums.get(&it.0) == Some(&sum(&it.1)));
        let mut files = vec![(self.record.to_owned(), versioned::document(&record)?)];
        for (file, mut text) in made {
            let (path, before) = (self.path.join(&file), sums.insert(file.clone(), sum(&text)));
            if path.exists() && Some(Digest::of_path(&path)?.to_string()) != before {
                if is_repeat {
                    tell(&format!(
                        "{} has been changed, and stays so",
                        path.display()
                    ));
                    continue;
                }
                if file == Draft::CANDIDATES && !added.is_empty() {
                    text.extend(added.iter().map(|it| format!("{it}\n")));
                    tell(&format!("kept {}", counted(added.len(), "other candidate")));
                }
                if read_text(&path)? != text {
                    self.set_aside(&file)?;
                }
            }
            files.push((file, text));
        }
        record[SUMS] = json!(sums);
        // The record came first, to claim the folder. Its sums come last, or after a killed run the
        // old files would pass for edits of the new.
        files.push((self.record.to_owned(), versioned::document(record)?));
        write_files(self.path, &files)?;
        tell(&format!(
            "wrote {}: {}",
            self.path.display(),
            counts.join(", ")
        ));
        Ok(())
    }
}
