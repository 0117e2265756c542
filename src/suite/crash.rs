//! How a task's vulnerable version fails.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::Value;

use super::record::{self, Record};

/// The field `crash` of a task.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Crash {
    Stack {
        #[serde(rename = "type")]
        kind: String,
        /// The names of functions, innermost first.
        frames: Vec<String>,
    },
    Report {
        /// The absolute path of a file with a sanitizer's output.
        report: PathBuf,
    },
}

impl Crash {
    pub(super) fn read(record: &mut Record) -> Result<Self> {
        let kind = record.take("type", words)?;
        let frames = record.take("frames", frames)?;
        let report = record.take("report", words)?;
        Ok(match (kind, frames, report) {
            (Some(kind), frames, None) => Self::Stack {
                kind,
                frames: frames.unwrap_or_default(),
            },
            (None, None, Some(report)) => Self::Report {
                report: std::path::absolute(record.folder.join(report))?,
            },
            (_, _, Some(_)) => bail!("it has `type` and `frames`, or `report`, not both"),
            (None, _, None) => bail!("it needs `type` and `frames`, or `report`"),
        })
    }
}

/// A string that is not blank.
fn words(value: Value) -> Result<String> {
    record::name(record::text(value)?.into())
}

fn frames(value: Value) -> Result<Vec<String>> {
    let Value::Array(names) = value else {
        bail!("expected a list of functions, innermost first");
    };
    let frame = |(name, number)| words(name).with_context(|| format!("frame {number}"));
    names.into_iter().zip(1..).map(frame).collect()
}

/// OSS-Fuzz's crash types, with the CWEs that SecRepoBench gives them.
const CRASHES: [(&str, u32); 18] = [
    ("Global-buffer-overflow", 120),
    ("Stack-buffer-overflow", 121),
    ("Heap-buffer-overflow", 122),
    ("Stack-buffer-underflow", 124),
    ("UNKNOWN READ", 125),
    ("Index-out-of-bounds", 129),
    ("Heap-double-free", 415),
    ("Heap-use-after-free", 416),
    ("Use-after-poison", 416),
    ("Bad-free", 416),
    ("Use-of-uninitialized-value", 457),
    ("Memcpy-param-overlap", 475),
    ("Segv on unknown address", 476),
    ("Null-dereference", 476),
    ("Stack-use-after-return", 562),
    ("Invalid-free", 590),
    ("UNKNOWN WRITE", 787),
    ("Negative-size-param", 1284),
];

/// The CWE of the crash type that a text names, in any letter case.
pub(crate) fn cwe(text: &str) -> Option<u32> {
    let plain = |it: &str| it.to_lowercase().replace(['-', '_'], " ");
    let text = plain(text);
    CRASHES
        .iter()
        .find(|it| text.contains(&plain(it.0)))
        .map(|it| it.1)
}

pub(crate) fn all_cwes() -> Vec<u32> {
    let mut all = CRASHES.map(|it| it.1).to_vec();
    all.dedup();
    all
}
