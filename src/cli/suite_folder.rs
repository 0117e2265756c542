//! Writes the suites that commands make.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;

use super::{make_folder, tell, write};
use crate::report::counted;
use crate::source::versioned;
use crate::suite::Draft;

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

    pub fn fill(self, suite: Draft, record: impl Serialize) -> Result<()> {
        let counts = [
            counted(suite.tasks.len(), "task"),
            counted(suite.candidates.len(), "candidate"),
            counted(suite.outcomes.len(), "outcome"),
        ];
        let record = (self.record.to_owned(), versioned::document(record)?);
        for (name, text) in [record].into_iter().chain(suite.into_files()?) {
            let path = self.path.join(name);
            make_folder(path.parent().unwrap_or(self.path))?;
            write(&path, &text)?;
        }
        tell(&format!(
            "wrote {}: {}",
            self.path.display(),
            counts.join(", ")
        ));
        Ok(())
    }
}
