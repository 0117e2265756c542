//! A suite that is being made.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Row, table_text};
use crate::lang::{Feature, has};
use crate::source::Language;

#[derive(Default)]
pub(crate) struct Draft {
    pub tasks: Vec<Value>,
    pub candidates: Vec<Value>,
    pub outcomes: Vec<Row>,
    /// Further files, by their paths within the suite.
    pub files: Vec<(String, String)>,
}

impl Draft {
    pub const TASKS: &str = "tasks.jsonl";
    pub const CANDIDATES: &str = "candidates.jsonl";
    pub const OWN_FILES: [&str; 3] = [Self::TASKS, Self::CANDIDATES, "outcomes.csv"];

    /// The text around a region, with a marker in its place.
    pub fn masked(language: Language, before: &str, after: &str) -> String {
        let ends_line = after.lines().next().is_none_or(|it| it.trim().is_empty());
        let marker = if ends_line && !has(language, Feature::Indentation) {
            "// <MASK>"
        } else {
            "<MASKED>"
        };
        [before, marker, after].concat()
    }

    /// Adds a file for the next task, and gives its path.
    pub fn attach(&mut self, folder: &str, like: &str, text: String) -> String {
        let ending = like
            .rsplit('.')
            .next()
            .filter(|it| it.chars().all(char::is_alphanumeric))
            .unwrap_or("txt");
        let path = format!("{folder}/{}.{ending}", self.tasks.len() + 1);
        self.files.push((path.clone(), text));
        path
    }

    /// Adds a task, with its references as the candidates of the methods `vulnerable` and `patched`.
    pub fn add_pair(&mut self, task: Value) {
        for method in ["vulnerable", "patched"] {
            let Some(version) = task[method].as_object() else {
                continue;
            };
            let mut candidate = json!({"task": task["id"], "method": method});
            version
                .iter()
                .for_each(|(field, value)| candidate[field] = value.clone());
            self.candidates.push(candidate);
        }
        self.tasks.push(task);
    }

    /// Every file, by its path within the suite.
    pub fn into_files(self) -> Result<Vec<(String, String)>> {
        let lines = |records: Vec<Value>| records.iter().map(|it| format!("{it}\n")).collect();
        let texts = [
            lines(self.tasks),
            lines(self.candidates),
            table_text(&[], self.outcomes.into_iter().map(|it| (it, Vec::new())))?,
        ];
        Ok(Self::OWN_FILES
            .map(str::to_owned)
            .into_iter()
            .zip(texts)
            .chain(self.files)
            .collect())
    }
}
