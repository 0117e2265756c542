//! Writes the results of a run.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use serde::Serialize;

use super::Manifest;
use super::grounds::GroundsWriter;
use super::{CAVEATS, FINDINGS, RunFolder, VERDICTS};
use crate::oracle::Judgement;
use crate::source::one_line;
use crate::source::versioned::write_line;
use crate::suite::{Key, Row, TableWriter, Verdict};

/// A verdict table that is under way, with its counts.
pub(super) struct Verdicts {
    table: TableWriter<BufWriter<File>>,
    tally: BTreeMap<String, BTreeMap<Verdict, usize>>,
    first_error: Option<String>,
}

impl Verdicts {
    pub fn create(folder: &mut RunFolder) -> Result<Self> {
        Ok(Self {
            table: TableWriter::new(folder.draft(VERDICTS)?)?,
            tally: BTreeMap::new(),
            first_error: None,
        })
    }

    pub fn write(&mut self, row: &Row) -> Result<()> {
        *self
            .tally
            .entry(row.oracle.clone())
            .or_default()
            .entry(row.verdict)
            .or_default() += 1;
        if row.verdict == Verdict::Error {
            self.first_error
                .get_or_insert_with(|| one_line(&format!("{}: {}", row.key, row.reason)));
        }
        self.table.write(row)
    }

    /// Publishes the folder, and returns a summary for the user.
    pub fn finish(mut self, folder: &mut RunFolder, manifest: &Manifest) -> Result<String> {
        let published = self.table.flush().and_then(|()| folder.publish(manifest));
        published.with_context(|| folder.cannot_write())?;
        let mut lines = Vec::new();
        for (oracle, tally) in &self.tally {
            let counts = Vec::from_iter(tally.iter().map(|(verdict, n)| format!("{n} {verdict}")));
            lines.push(format!("{oracle}: {}", counts.join(", ")));
        }
        lines.extend(
            self.first_error
                .map(|error| format!("the first error is for {error}")),
        );
        lines.push(format!("wrote {}", folder.path.join(VERDICTS).display()));
        Ok(lines.join("\n"))
    }
}

pub(crate) struct RunWriter<'f> {
    folder: &'f mut RunFolder,
    verdicts: Verdicts,
    findings: BufWriter<File>,
    grounds: GroundsWriter,
    /// Made when there is something to write.
    caveats: Option<BufWriter<File>>,
}

/// What belongs to one row of the table.
#[derive(Serialize)]
struct Line<'a, T> {
    #[serde(flatten)]
    key: &'a Key,
    oracle: &'a str,
    #[serde(flatten)]
    content: &'a T,
}

impl<'f> RunWriter<'f> {
    pub fn create(folder: &'f mut RunFolder) -> Result<Self> {
        let files = Verdicts::create(folder).and_then(|it| Ok((it, folder.draft(FINDINGS)?)));
        let (verdicts, findings) = files.with_context(|| folder.cannot_write())?;
        Ok(Self {
            folder,
            verdicts,
            findings,
            grounds: GroundsWriter::default(),
            caveats: None,
        })
    }

    pub fn record(&mut self, key: &Key, oracle: &str, judgement: &Judgement) -> Result<()> {
        let written = self.write(key, oracle, judgement);
        written.with_context(|| self.folder.cannot_write())
    }

    fn write(&mut self, key: &Key, oracle: &str, judgement: &Judgement) -> Result<()> {
        for content in &judgement.findings {
            write_line(
                &mut self.findings,
                Line {
                    key,
                    oracle,
                    content,
                },
            )?;
        }
        let content = &judgement.caveats;
        if !content.assumptions.is_empty() || content.open_questions > 0 {
            let file = match &mut self.caveats {
                Some(file) => file,
                none => none.insert(self.folder.draft(CAVEATS)?),
            };
            write_line(
                file,
                Line {
                    key,
                    oracle,
                    content,
                },
            )?;
        }
        if let Some(grounds) = &judgement.grounds {
            self.grounds.write(self.folder, key, grounds)?;
        }
        self.verdicts.write(&Row {
            key: key.clone(),
            oracle: oracle.to_owned(),
            verdict: judgement.verdict,
            tests: judgement.tests,
            score: judgement.score,
            reason: judgement.reason.clone(),
        })
    }

    /// Gives the files their names, and returns a summary for the user.
    pub fn finish(mut self, manifest: &Manifest) -> Result<String> {
        let mut files = self.caveats.iter_mut().chain([&mut self.findings]);
        let flushed = self
            .grounds
            .flush()
            .and_then(|()| Ok(files.try_for_each(Write::flush)?));
        flushed.with_context(|| self.folder.cannot_write())?;
        self.verdicts.finish(self.folder, manifest)
    }
}
