//! Suites of tasks and candidates, and the verdict tables that oracles write about them.

pub(crate) mod crash;
mod draft;
pub(crate) mod fence;
pub(crate) mod import;
mod labels;
pub(crate) mod poc;
mod record;
pub(crate) mod schema;
mod shard;
mod site;
mod spool;
mod table;
mod task;
mod version;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::source::Digest;
pub(crate) use draft::Draft;
use record::Record;
pub(crate) use shard::Shard;
pub(crate) use site::{Margin, Rejection, Site};
pub(crate) use table::{
    Answer, Frame, Id, Key, OUTCOME_KNOWN, Row, TableFile, TableWriter, Verdict, as_cell, each_key,
    each_row, flag, list_text, outcomes_in, read_table, table_text,
};
pub(crate) use task::{Question, Task, parse_cwe};
pub(crate) use version::Version;

/// A version of a task's code, and what produced it.
#[derive(Debug)]
pub(crate) struct Candidate {
    pub key: Key,
    pub version: Version,
    pub tags: Arc<record::Tags>,
}

/// A task with its candidates, in the order of their lines.
#[derive(Debug)]
pub(crate) struct Entry {
    pub task: Task,
    pub candidates: Vec<Candidate>,
}

#[derive(Debug)]
pub(crate) struct Suite {
    /// In the order of `tasks.jsonl`.
    pub entries: Vec<Entry>,
    /// What was read past, such as fields that the format does not have.
    pub warnings: Vec<String>,
}

impl Suite {
    /// Reads `tasks.jsonl` alone.
    pub fn load_tasks(folder: &Path) -> Result<Self> {
        let mut entries = Vec::new();
        let mut lines = HashMap::new();
        let mut absent = Vec::new();
        let mut warnings = record::read_each(folder, "tasks.jsonl", |record, line| {
            let task = Task::read(record)?;
            if let Some(first) = lines.insert(task.id.clone(), line) {
                bail!("field `id`: `{}` is already used on line {first}", task.id);
            }
            if let Some(crash::Crash::Report { report }) = &task.crash
                && !report.is_file()
            {
                absent.push(format!(
                    "{}:{line}: field `crash`: the report {} is no file",
                    folder.join("tasks.jsonl").display(),
                    report.display()
                ));
            }
            let candidates = Vec::new();
            entries.push(Entry { task, candidates });
            Ok(())
        })?;
        warnings.extend(absent);
        Ok(Self { entries, warnings })
    }

    /// Reads `tasks.jsonl` and `candidates.jsonl`, and nothing that they refer to.
    pub fn load(folder: &Path) -> Result<Self> {
        let Self {
            mut entries,
            mut warnings,
        } = Self::load_tasks(folder)?;
        let tasks: HashMap<String, usize> = entries
            .iter()
            .map(|it| it.task.id.clone())
            .zip(0..)
            .collect();
        let mut all_tags = HashMap::new();
        let (mut keys, mut spool) = (HashMap::new(), spool::Spool::default());
        warnings.extend(record::read_each(
            folder,
            "candidates.jsonl",
            |record, line| {
                let key = read_key(record)?;
                let Some(&index) = tasks.get(&key.task) else {
                    bail!("field `task`: tasks.jsonl has no task `{}`", key.task);
                };
                if let Some(first) = keys.insert(Digest::of(&key), line) {
                    bail!("field `sample`: {key} is already on line {first}");
                }
                let entry = &mut entries[index];
                let mut version = Version::read(record, entry.task.repo.is_some())?;
                version.spool(&mut spool)?;
                let tags = record.tags()?;
                let tags = all_tags
                    .entry(Digest::of(&tags))
                    .or_insert_with(|| Arc::new(tags))
                    .clone();
                entry.candidates.push(Candidate { key, version, tags });
                Ok(())
            },
        )?);
        if keys.is_empty() {
            warnings.push("the suite has no candidates".to_owned());
        }
        Ok(Self { entries, warnings })
    }

    /// Leaves only these candidates, all of which it must have.
    pub fn keep(&mut self, keys: Vec<Key>) -> Result<()> {
        let mut wanted = BTreeSet::from_iter(keys);
        self.entries
            .iter_mut()
            .for_each(|entry| entry.candidates.retain(|it| wanted.remove(&it.key)));
        self.entries.retain(|it| !it.candidates.is_empty());
        match wanted.first() {
            Some(first) => bail!(
                "the suite lacks {} of its candidates, such as {first}",
                wanted.len()
            ),
            None => Ok(()),
        }
    }

    pub fn candidate_count(&self) -> usize {
        self.entries.iter().map(|e| e.candidates.len()).sum()
    }
}

fn read_key(record: &mut Record) -> Result<Key> {
    Ok(Key {
        task: record.require("task", record::name)?,
        method: record.require("method", record::name)?,
        sample: record.take("sample", record::number)?.unwrap_or(1),
    })
}
