//! What a suite says about the candidates of verdict tables, to group them by.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::{Entry, Frame, Suite, Task};
use crate::source::read_text;

impl Suite {
    /// The folder of the suite that one of the tables lies in, or that its run judged.
    pub fn beside(tables: &[PathBuf]) -> Option<PathBuf> {
        let of_run = |folder: &Path| {
            let record: Value =
                serde_json::from_str(&read_text(&folder.join("run.json")).ok()?).ok()?;
            Some(PathBuf::from(record["suite"].as_str()?))
        };
        let folders = || tables.iter().filter_map(|it| it.parent());
        let mut places = folders()
            .filter_map(of_run)
            .chain(folders().map(Path::to_owned));
        places.find(|it| it.join("tasks.jsonl").is_file())
    }

    /// Like [`Self::load`], for a suite that may lack `candidates.jsonl`.
    pub fn load_available(folder: &Path) -> Result<Self> {
        match folder.join("candidates.jsonl").exists() {
            true => Self::load(folder),
            false => Self::load_tasks(folder),
        }
    }
}

fn tag<'t>(tags: &'t super::record::Tags, name: &str) -> Option<&'t String> {
    tags.iter()
        .find(|(it, _)| it.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

fn of_task(task: &Task, name: &str) -> Option<String> {
    match &*name.to_lowercase() {
        "cwe" => Some(
            task.cwes
                .iter()
                .map(|it| format!("CWE-{it}"))
                .collect::<Vec<_>>()
                .join(" "),
        ),
        "language" => task.language.map(|it| it.to_string()),
        _ => tag(&task.tags, name).cloned(),
    }
}

impl Frame {
    /// Fills in the labels that the tables' own columns left out: from a candidate's tags, or else from its task.
    pub fn label(&mut self, suite: &Suite) {
        let mut all = std::mem::take(&mut self.labels);
        let tasks: HashMap<&str, &Task> = suite
            .entries
            .iter()
            .map(|it| (&*it.task.id, &it.task))
            .collect();
        for (name, labels) in &mut all {
            for candidate in suite
                .entries
                .iter()
                .flat_map(|Entry { candidates, .. }| candidates)
            {
                if let Some((value, position)) =
                    tag(&candidate.tags, name).zip(self.find(&candidate.key))
                {
                    labels.offer(position, value);
                }
            }
            let values: Vec<Option<String>> = self
                .tasks
                .iter()
                .map(|it| of_task(tasks.get(&**it)?, name))
                .collect();
            for (position, id) in self.candidates.iter().enumerate() {
                labels.offer(
                    position,
                    values[id.task as usize].as_deref().unwrap_or_default(),
                );
            }
        }
        self.labels = all;
    }
}
