//! Sorts files or records into the rejected and the admitted.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Stream, Tally, folder, lines};
use crate::source::{Language, STANDARD_INPUT};

pub(crate) struct Sorting<'s> {
    pub input: &'s Path,
    /// Where the rejected go, and where the admitted.
    pub places: [Option<&'s Path>; 2],
    /// That of code which does not say its own.
    pub language: Option<Language>,
    pub code_field: &'s str,
    pub language_field: &'s str,
    pub file_field: &'s str,
    pub task_field: Option<&'s str>,
}

/// Where a path leads, whether or not its last parts exist.
pub(crate) fn resolved(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let known = path
        .ancestors()
        .find_map(|it| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?)));
    Ok(known.unwrap_or(path).components().collect())
}

impl Sorting<'_> {
    pub fn ensure_apart(&self) -> Result<()> {
        let places = self.places.into_iter().flatten().chain([self.input]);
        let files = places.filter(|it| *it != STANDARD_INPUT).map(resolved);
        let files = files.collect::<Result<Vec<_>>>()?;
        let is_shared =
            |at: usize| files[..at].contains(&files[at]) && !files[at].starts_with("/dev");
        ensure!(
            !(0..files.len()).any(is_shared),
            "the input, --keep and --reject must be different places"
        );
        Ok(())
    }

    pub fn sort(&self, screen: &Stream, print: fn(&str) -> Result<()>) -> Result<Tally> {
        match self.input.is_dir() || Language::is_code(&self.input.to_string_lossy()) {
            true => folder::sort(self, screen, print),
            false => lines::sort(self, screen),
        }
    }
}
