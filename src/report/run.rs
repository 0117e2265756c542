//! The files of a run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::grounds::GroundsWriter;
use super::json::Versioned;
use super::one_line;
use crate::finding::Finding;
use crate::oracle::Judgement;
use crate::suite::{Key, Row, TableWriter, Verdict};

pub(super) const VERDICTS: &str = "verdicts.csv";
pub(super) const FINDINGS: &str = "findings.jsonl";

/// Writes under other names until it is finished, so a stopped run leaves no short table.
pub(crate) struct RunWriter {
    folder: PathBuf,
    verdicts: TableWriter<File>,
    findings: BufWriter<File>,
    grounds: GroundsWriter,
    tally: BTreeMap<String, BTreeMap<Verdict, usize>>,
    first_error: Option<String>,
}

#[derive(Serialize)]
struct FindingLine<'a> {
    #[serde(flatten)]
    key: &'a Key,
    oracle: &'a str,
    #[serde(flatten)]
    finding: &'a Finding,
}

impl RunWriter {
    pub fn create(folder: &Path) -> Result<Self> {
        let create = |name| {
            fs::create_dir_all(folder)
                .and_then(|()| File::create(partial(folder, name)))
                .with_context(|| cannot_write(folder))
        };
        Ok(Self {
            folder: folder.to_owned(),
            verdicts: TableWriter::new(create(VERDICTS)?)?,
            findings: BufWriter::new(create(FINDINGS)?),
            grounds: GroundsWriter::new(folder),
            tally: BTreeMap::new(),
            first_error: None,
        })
    }

    pub fn record(&mut self, key: &Key, oracle: &str, judgement: &Judgement) -> Result<()> {
        let tally = self.tally.entry(oracle.to_owned()).or_default();
        *tally.entry(judgement.verdict).or_default() += 1;
        if judgement.verdict == Verdict::Error {
            let describe = || one_line(&format!("{key}: {}", judgement.reason));
            self.first_error.get_or_insert_with(describe);
        }
        let written = self.write(key, oracle, judgement);
        written.with_context(|| cannot_write(&self.folder))
    }

    fn write(&mut self, key: &Key, oracle: &str, judgement: &Judgement) -> Result<()> {
        for finding in &judgement.findings {
            let line = Versioned::new(FindingLine {
                key,
                oracle,
                finding,
            });
            serde_json::to_writer(&mut self.findings, &line)?;
            self.findings.write_all(b"\n")?;
        }
        if let Some(grounds) = &judgement.grounds {
            self.grounds.write(key, grounds)?;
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
    pub fn finish(mut self) -> Result<String> {
        self.publish().with_context(|| cannot_write(&self.folder))?;
        let mut lines = Vec::new();
        for (oracle, tally) in &self.tally {
            let counts: Vec<_> = tally
                .iter()
                .map(|(verdict, n)| format!("{n} {verdict}"))
                .collect();
            lines.push(format!("{oracle}: {}", counts.join(", ")));
        }
        lines.extend(
            self.first_error
                .map(|error| format!("the first error is for {error}")),
        );
        lines.push(format!("wrote {}", self.folder.join(VERDICTS).display()));
        Ok(lines.join("\n"))
    }

    fn publish(&mut self) -> Result<()> {
        self.findings.flush()?;
        self.verdicts.flush()?;
        self.grounds.publish()?;
        for name in [FINDINGS, VERDICTS] {
            fs::rename(partial(&self.folder, name), self.folder.join(name))?;
        }
        Ok(())
    }
}

pub(super) fn partial(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.partial"))
}

fn cannot_write(folder: &Path) -> String {
    format!("cannot write to {}", folder.display())
}
