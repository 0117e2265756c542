//! The files in which a run keeps its queries, and what each calibrated verdict rests on.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::json::{FORMAT_VERSION, Versioned};
use super::run::{FINDINGS, VERDICTS, partial};
use crate::oracle::calibrated::{Grounds, Query};
use crate::suite::{Key, Row, read_table};

const QUERIES: &str = "queries.jsonl";
const GROUNDS: &str = "grounds.jsonl";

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

/// It makes its files when there is something to write.
pub(super) struct GroundsWriter {
    folder: PathBuf,
    files: Option<[BufWriter<File>; 2]>,
    /// The last task whose query has been written.
    task: Option<String>,
}

fn write_line(file: &mut impl Write, content: impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *file, &Versioned::new(content))?;
    Ok(file.write_all(b"\n")?)
}

impl GroundsWriter {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            files: None,
            task: None,
        }
    }

    pub fn write(&mut self, key: &Key, grounds: &Grounds) -> Result<()> {
        let create = |name| File::create(partial(&self.folder, name)).map(BufWriter::new);
        let [queries, all] = match &mut self.files {
            Some(files) => files,
            none => none.insert([create(QUERIES)?, create(GROUNDS)?]),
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

    /// Without grounds, it removes those of the run that this one replaces.
    pub fn publish(&mut self) -> Result<()> {
        for (position, name) in [QUERIES, GROUNDS].into_iter().enumerate() {
            let path = self.folder.join(name);
            match &mut self.files {
                Some(files) => files[position]
                    .flush()
                    .and_then(|()| fs::rename(partial(&self.folder, name), path))?,
                None if path.exists() => fs::remove_file(path)?,
                None => {}
            }
        }
        Ok(())
    }
}

/// A finished run's folder.
pub(crate) struct Run<'r>(pub &'r Path);

impl Run<'_> {
    pub fn rows(&self) -> Result<Vec<Row>> {
        read_table(&self.0.join(VERDICTS))
    }

    pub fn query(&self, task: &str) -> Result<Option<Query>> {
        Ok(self
            .lines(QUERIES, |it: &QueryLine<Query>| it.task == task)?
            .pop()
            .map(|it| it.query))
    }

    pub fn grounds(&self, wanted: impl Fn(&Key) -> bool) -> Result<Vec<(Key, Grounds)>> {
        let lines = self.lines(GROUNDS, |it: &GroundsLine<Grounds>| wanted(&it.key))?;
        Ok(lines.into_iter().map(|it| (it.key, it.grounds)).collect())
    }

    pub fn each_finding<T: DeserializeOwned>(&self, read: impl FnMut(T)) -> Result<()> {
        self.each(FINDINGS, read)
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
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            opened => opened.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let parse = |line: std::io::Result<String>| -> Result<T> {
            let line: Versioned<T> = serde_json::from_str(&line?)?;
            ensure!(
                line.format_version == FORMAT_VERSION,
                "this release reads format version {FORMAT_VERSION} only"
            );
            Ok(line.content)
        };
        for (number, line) in (1..).zip(BufReader::new(file).lines()) {
            read(parse(line).with_context(|| format!("{}:{number}", path.display()))?);
        }
        Ok(())
    }
}
