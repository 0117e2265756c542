//! Our own JSON formats, each of which begins with its version.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Raised when a field of any format here changes its meaning or goes. Added fields leave it.
const FORMAT_VERSION: u32 = 1;

/// An object with the format's version as its first field.
#[derive(Serialize, Deserialize)]
pub(crate) struct Versioned<T> {
    pub format_version: u32,
    #[serde(flatten)]
    pub content: T,
}

impl<T> Versioned<T> {
    pub fn new(content: T) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            content,
        }
    }
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let whole: Versioned<serde_json::Value> = serde_json::from_str(text)?;
    ensure!(
        whole.format_version == FORMAT_VERSION,
        "this release reads format version {FORMAT_VERSION} only"
    );
    Ok(serde_json::from_value(whole.content)?)
}

pub(crate) fn write_line(file: &mut impl std::io::Write, content: impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *file, &Versioned::new(content))?;
    Ok(file.write_all(b"\n")?)
}

pub(crate) fn document(content: impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(&Versioned::new(content))? + "\n")
}

/// Like [`document`], to be part of another or to stand on one line.
pub(crate) fn value(content: impl Serialize) -> Result<serde_json::Value> {
    Ok(serde_json::to_value(Versioned::new(content))?)
}
