//! The folder of a run, which one process holds at a time.

mod grounds;
mod manifest;
mod merge;
mod writer;

use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::source::versioned;
pub(crate) use grounds::Run;
pub(crate) use manifest::{Manifest, Part};
pub(crate) use merge::{Shards, ranges};
pub(crate) use writer::RunWriter;

pub(crate) const VERDICTS: &str = "verdicts.csv";
const FINDINGS: &str = "findings.jsonl";
const QUERIES: &str = "queries.jsonl";
const GROUNDS: &str = "grounds.jsonl";
const CAVEATS: &str = "caveats.jsonl";
const LOCK: &str = "run.lock";

/// Results are written under other names and then published together, so a stopped run leaves no
/// short table. The manifest comes last: a folder that has one is whole.
pub(crate) struct RunFolder {
    pub path: PathBuf,
    /// The system releases it however the process ends.
    _lock: File,
    /// The files under way.
    drafts: Vec<(&'static str, File)>,
}

impl RunFolder {
    /// Makes the folder, and waits for any other process that holds it. `tell` hears of the wait.
    pub fn hold(path: &Path, tell: impl Fn(&str)) -> Result<Self> {
        let lock = || {
            fs::create_dir_all(path)?;
            let file = File::options()
                .create(true)
                .append(true)
                .open(path.join(LOCK))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    tell(&format!("waiting for another run in {}", path.display()));
                    file.lock()?;
                }
                other => other?,
            }
            anyhow::Ok(file)
        };
        let lock = lock().with_context(|| format!("cannot write to {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            _lock: lock,
            drafts: Vec::new(),
        })
    }

    fn cannot_write(&self) -> String {
        format!("cannot write to {}", self.path.display())
    }

    fn partial(&self, name: &str) -> PathBuf {
        self.path.join(format!("{name}.partial"))
    }

    /// The writer must be flushed before the folder is published.
    fn draft(&mut self, name: &'static str) -> Result<BufWriter<File>> {
        let file = File::create(self.partial(name))?;
        self.drafts.push((name, file.try_clone()?));
        Ok(BufWriter::new(file))
    }

    /// Gives the drafts their names, and removes the other results of an earlier run.
    fn publish(&mut self, manifest: &Manifest) -> Result<()> {
        let mut file = self.draft(Manifest::FILE_NAME)?;
        file.write_all(versioned::document(manifest)?.as_bytes())?;
        file.flush()?;
        self.drafts
            .iter()
            .try_for_each(|(_, file)| file.sync_all())?;
        remove(&self.path.join(Manifest::FILE_NAME))?;
        for name in [
            QUERIES,
            GROUNDS,
            CAVEATS,
            FINDINGS,
            VERDICTS,
            Manifest::FILE_NAME,
        ] {
            match self.drafts.iter().any(|it| it.0 == name) {
                true => fs::rename(self.partial(name), self.path.join(name))?,
                false => remove(&self.path.join(name))?,
            }
        }
        Ok(())
    }
}

impl Drop for RunFolder {
    /// Gives a full disk its room back.
    fn drop(&mut self) {
        for (name, _) in &self.drafts {
            let _ = fs::remove_file(self.partial(name));
        }
    }
}

pub(crate) fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}
