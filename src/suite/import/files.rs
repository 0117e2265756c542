//! Reads the files and folders of a benchmark.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;
use serde::de::DeserializeOwned;

use crate::source::{decode, standard_json};

const GZIP: [u8; 2] = [0x1f, 0x8b];

/// A folder's entries with their names, in order. One that is absent has none.
pub(super) fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let list = || -> std::io::Result<Vec<_>> {
        fs::read_dir(folder)?
            .map(|it| it.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path())))
            .collect()
    };
    let mut entries = list().with_context(|| format!("cannot list {}", folder.display()))?;
    entries.retain(|(name, _)| !name.starts_with('.'));
    entries.sort();
    Ok(entries)
}

pub(super) fn absolute(path: &Path) -> Result<PathBuf> {
    path.canonicalize()
        .with_context(|| format!("cannot open {}", path.display()))
}

/// The text of a file that may be compressed.
pub(super) fn text(path: &Path) -> Result<String> {
    let read = || -> std::io::Result<Vec<u8>> {
        let (bytes, mut plain) = (fs::read(path)?, Vec::new());
        if !bytes.starts_with(&GZIP) {
            return Ok(bytes);
        }
        MultiGzDecoder::new(&*bytes).read_to_end(&mut plain)?;
        Ok(plain)
    };
    Ok(decode(read().with_context(|| {
        format!("cannot read {}", path.display())
    })?))
}

pub(super) fn json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&standard_json(&text(path)?)).with_context(|| path.display().to_string())
}

/// A JSON file that may be absent, or have `.gz` after its name.
pub(super) fn json_if_any<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let found = [path.to_owned(), path.with_added_extension("gz")]
        .into_iter()
        .find(|it| it.is_file());
    found.as_deref().map(json).transpose()
}
