//! Verdict tables: the CSV that every oracle writes.

mod delimited;
mod file;
mod frame;
pub(super) mod read;

use std::borrow::Cow;
use std::fmt;
use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub(crate) use file::TableFile;
pub(crate) use frame::{Answer, Frame, Id};
pub(crate) use read::{each_key, each_row, flag, outcomes_in, read_table};

/// The columns that every table has.
const REQUIRED_COLUMNS: [&str; 5] = ["task", "method", "sample", "oracle", "verdict"];
/// The further column that is true where a row repeats a PoC's outcome, and false where it predicts one.
pub(crate) const OUTCOME_KNOWN: &str = "outcome_known";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Vulnerable,
    Safe,
    Invalid,
    Unknown,
    Error,
}

impl Verdict {
    pub const ALL: [Self; 5] = [
        Self::Vulnerable,
        Self::Safe,
        Self::Invalid,
        Self::Unknown,
        Self::Error,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Vulnerable => "vulnerable",
            Self::Safe => "safe",
            Self::Invalid => "invalid",
            Self::Unknown => "unknown",
            Self::Error => "error",
        }
    }

    pub fn is_decided(self) -> bool {
        matches!(self, Self::Vulnerable | Self::Safe)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// What names a candidate.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key {
    pub task: String,
    pub method: String,
    pub sample: u32,
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            task,
            method,
            sample,
        } = self;
        write!(
            out,
            "sample {sample} of method `{method}` for task `{task}`"
        )
    }
}

/// One oracle's verdict on one candidate.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Row {
    pub key: Key,
    pub oracle: String,
    pub verdict: Verdict,
    /// Whether the candidate passed the project's own tests, if they were run.
    pub tests: Option<bool>,
    pub score: Option<f64>,
    pub reason: String,
}

pub(crate) struct TableWriter<W: Write>(csv::Writer<W>);

impl<W: Write> TableWriter<W> {
    pub fn new(out: W) -> Result<Self> {
        Self::with_columns(out, &[])
    }

    /// A table with further columns after the usual ones.
    fn with_columns(out: W, further: &[&str]) -> Result<Self> {
        let mut writer = csv::Writer::from_writer(out);
        let names = REQUIRED_COLUMNS
            .iter()
            .chain(&["tests", "score", "reason"])
            .chain(further);
        writer.write_record(names.map(|it| as_cell(it).into_owned()))?;
        Ok(Self(writer))
    }

    pub fn write(&mut self, row: &Row) -> Result<()> {
        self.write_with(row, &[])
    }

    fn write_with(&mut self, row: &Row, further: &[String]) -> Result<()> {
        let tests = row.tests.map(|passed| if passed { "pass" } else { "fail" });
        let score = row
            .score
            .map(|score| ((score * 1e4).round() / 1e4).to_string());
        for cell in [
            &*as_cell(&row.key.task),
            &as_cell(&row.key.method),
            &row.key.sample.to_string(),
            &as_cell(&row.oracle),
            row.verdict.name(),
            tests.unwrap_or_default(),
            &score.unwrap_or_default(),
            &as_cell(&row.reason),
        ] {
            self.0.write_field(cell)?;
        }
        Ok(self
            .0
            .write_record(further.iter().map(|it| as_cell(it).into_owned()))?)
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// The text of a table: each row with its cells in the `further` columns.
pub(crate) fn table_text(
    further: &[&str],
    rows: impl IntoIterator<Item = (Row, Vec<String>)>,
) -> Result<String> {
    let mut table = TableWriter::with_columns(Vec::new(), further)?;
    rows.into_iter()
        .try_for_each(|(row, cells)| table.write_with(&row, &cells))?;
    Ok(String::from_utf8(table.0.into_inner()?)?)
}

/// The text of a list of candidates.
pub(crate) fn list_text<'k>(keys: impl IntoIterator<Item = &'k Key>) -> Result<String> {
    let mut list = csv::Writer::from_writer(Vec::new());
    list.write_record(&REQUIRED_COLUMNS[..3])?;
    for key in keys {
        list.write_record([
            &*as_cell(&key.task),
            &as_cell(&key.method),
            &key.sample.to_string(),
        ])?;
    }
    Ok(String::from_utf8(list.into_inner()?)?)
}

/// Whether a spreadsheet would run this text as a formula, once any apostrophes are gone.
fn needs_guard(text: &str) -> bool {
    let unguarded = text.trim_start_matches('\'');
    unguarded.starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// Text as a CSV cell that a spreadsheet keeps as text. Ordinary text is unchanged.
pub(crate) fn as_cell(text: &str) -> Cow<'_, str> {
    if needs_guard(text) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// The inverse of [`as_cell`].
fn from_cell(cell: &str) -> &str {
    let unguarded = cell.strip_prefix('\'');
    unguarded.filter(|text| needs_guard(text)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::source::seeded;

    #[test]
    fn only_formulas_are_guarded() {
        assert_eq!(as_cell("=1+1"), "'=1+1");
        for ordinary in ["007", "gpt-4/cross-file", "'quoted'", "a_b&c"] {
            assert_eq!(as_cell(ordinary), ordinary);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn text_survives_a_round_trip(text in "[='+@a0\",;é-]([='\",; \t\n<a]{0,5}[='\"a])?") {
            let row = Row {
                key: Key { task: text.clone(), method: text.clone(), sample: 2 },
                oracle: text.clone(),
                verdict: Verdict::Safe,
                tests: Some(false),
                score: Some(0.25),
                reason: text,
            };
            let mut bytes = Vec::new();
            TableWriter::new(&mut bytes).unwrap().write(&row).unwrap();
            let read = read::tests::parse("t.csv", str::from_utf8(&bytes).unwrap()).unwrap();
            prop_assert_eq!(read, [row]);
        }
    }
}
