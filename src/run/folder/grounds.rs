//! The files in which a run keeps its queries, and what each calibrated verdict rests on.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{FINDINGS, GROUNDS, QUERIES, RunFolder, VERDICTS};
use crate::finding::Finding;
use crate::oracle::calibrated::{Grounds, Query};
use crate::source::each_line;
use crate::source::versioned::{self, write_line};
use crate::suite::{Key, Row, read_table};

#[derive(Serialize, Deserialize)]
struct QueryLine<Q> {
    task: String,
    query: Q,
}

#[derive(Serialize, Deserialize)]
struct GroundsLine<G> {
    #[serde(flatten)]
    key: Key,
    #[serde(flatten)]
    grounds: G,
}

#[derive(Deserialize)]
struct FindingLine {
    #[serde(flatten)]
    key: Key,
    oracle: String,
    #[serde(flatten)]
    finding: Finding,
}

/// It makes its files when there is something to write.
#[derive(Default)]
pub(super) struct GroundsWriter {
    files: Option<[BufWriter<File>; 2]>,
    /// The last task whose query has been written.
    task: Option<String>,
}

impl GroundsWriter {
    pub fn write(&mut self, folder: &mut RunFolder, key: &Key, grounds: &Grounds) -> Result<()> {
        let [queries, all] = match &mut self.files {
            Some(files) => files,
            none => none.insert([folder.draft(QUERIES)?, folder.draft(GROUNDS)?]),
        };
        if self.task.replace(key.task.clone()).as_ref() != Some(&key.task) {
            write_line(
                queries,
                QueryLine {
                    task: key.task.clone(),
                    query: &*grounds.query,
                },
            )?;
        }
        write_line(
            all,
            GroundsLine {
                key: key.clone(),
                grounds,
            },
        )
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.files.iter_mut().flatten().try_for_each(Write::flush)?)
    }
}

/// A finished run's folder.
pub(crate) struct Run<'r>(pub &'r Path);

impl Run<'_> {
    pub fn rows(&self) -> Result<Vec<Row>> {
        read_table(&self.0.join(VERDICTS))
    }

    /// Those of one candidate, of which there are some. Without a `sample` it is the method's first.
    pub fn rows_of(&self, task: &str, method: &str, sample: Option<u32>) -> Result<Vec<Row>> {
        let (mut rows, folder) = (self.rows()?, self.0.display());
        let mut keep = |is_wanted: &dyn Fn(&Key) -> bool, what: String| {
            rows.retain(|it| is_wanted(&it.key));
            ensure!(!rows.is_empty(), "{folder} has no {what} `{task}`");
            Ok(rows.iter().map(|it| it.key.sample).min())
        };
        keep(&|it| it.task == task, "task".to_owned())?;
        let what = format!("method `{method}` for the task");
        let first = keep(&|it| it.method == method, what)?;
        let what = format!("such sample of `{method}` for the task");
        keep(&|it| Some(it.sample) == sample.or(first), what)?;
        Ok(rows)
    }

    /// By task.
    pub fn queries(&self, wanted: impl Fn(&str) -> bool) -> Result<HashMap<String, Query>> {
        let lines = self.lines(QUERIES, |it: &QueryLine<Query>| wanted(&it.task))?;
        Ok(lines.into_iter().map(|it| (it.task, it.query)).collect())
    }

    pub fn grounds(&self, wanted: impl Fn(&Key) -> bool) -> Result<Vec<(Key, Grounds)>> {
        let lines = self.lines(GROUNDS, |it: &GroundsLine<Grounds>| wanted(&it.key))?;
        Ok(lines.into_iter().map(|it| (it.key, it.grounds)).collect())
    }

    pub fn each_grounds(&self, mut read: impl FnMut(Key, Grounds)) -> Result<()> {
        self.each(GROUNDS, |it: GroundsLine<Grounds>| read(it.key, it.grounds))
    }

    /// `read` gets each with its candidate and its oracle.
    pub fn each_finding(&self, mut read: impl FnMut(Key, String, Finding)) -> Result<()> {
        self.each(FINDINGS, |it: FindingLine| {
            read(it.key, it.oracle, it.finding)
        })
    }

    fn lines<T: DeserializeOwned>(
        &self,
        name: &str,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(name, |it| all.extend(Some(it).filter(&wanted)))?;
        Ok(all)
    }

    /// A file that is absent has no lines.
    fn each<T: DeserializeOwned>(&self, name: &str, mut read: impl FnMut(T)) -> Result<()> {
        let path = self.0.join(name);
        if !path.exists() {
            return Ok(());
        }
        each_line(&path, |line, _| versioned::parse(line).map(&mut read))
    }
}
