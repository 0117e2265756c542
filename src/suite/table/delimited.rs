//! Reads CSV, also as a spreadsheet saves it.

use anyhow::{Context, Result, bail, ensure};
use csv::{Reader, ReaderBuilder, StringRecord};

use super::from_cell;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header may stand, below titles and notes.
const HEADER_SEARCH_ROWS: usize = 20;

pub(crate) struct Delimited<'t> {
    /// The file's, for messages.
    name: &'t str,
    text: &'t str,
    /// The columns' names, in lower case.
    pub header: Vec<String>,
    reader: Reader<&'t [u8]>,
    /// Places are the numbers of rows, however many lines their cells have.
    is_sheet: bool,
}

/// The cells of one row.
pub(crate) struct Cells<'r> {
    record: &'r StringRecord,
    /// From 1.
    pub line: usize,
}

impl<'r> Cells<'r> {
    /// An absent column counts as an empty cell.
    pub fn get(&self, column: Option<usize>) -> &'r str {
        from_cell(
            column
                .and_then(|it| self.record.get(it))
                .unwrap_or_default()
                .trim(),
        )
    }
}

impl<'t> Delimited<'t> {
    /// The header is the first row that has all the `required` columns.
    pub(super) fn open(name: &'t str, text: &'t str, required: &[&str]) -> Result<Self> {
        let mut fewest_missing = required.to_vec();
        for delimiter in DELIMITERS {
            let reader = ReaderBuilder::new()
                .delimiter(delimiter)
                .has_headers(false)
                .flexible(true)
                .from_reader(text.as_bytes());
            let mut table = Self {
                name,
                text,
                header: Vec::new(),
                reader,
                is_sheet: false,
            };
            let mut record = StringRecord::new();
            for _ in 0..HEADER_SEARCH_ROWS {
                if !table
                    .reader
                    .read_record(&mut record)
                    .with_context(|| name.to_owned())?
                {
                    break;
                }
                table.header = record
                    .iter()
                    .map(|it| from_cell(it.trim()).to_lowercase())
                    .collect();
                let mut missing = required.to_vec();
                missing.retain(|column| table.column(column).is_none());
                if missing.is_empty() {
                    table.check_unique()?;
                    return Ok(table);
                }
                if missing.len() < fewest_missing.len() {
                    fewest_missing = missing;
                }
            }
        }
        bail!(
            "{name}: the header has no column `{}`",
            fewest_missing.join("`, `")
        )
    }

    pub(super) fn of_a_sheet(self) -> Self {
        Self {
            is_sheet: true,
            ..self
        }
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        self.header.iter().position(|it| *it == name)
    }

    fn check_unique(&self) -> Result<()> {
        for (index, name) in self.header.iter().enumerate() {
            let is_first = name.is_empty() || self.column(name) == Some(index);
            ensure!(
                is_first,
                "{}: the header has two columns `{name}`",
                self.name
            );
        }
        Ok(())
    }

    /// Calls `read` with each row that is not empty. Its error gets the row's place.
    pub fn each(mut self, mut read: impl FnMut(&Cells) -> Result<()>) -> Result<()> {
        let (name, text) = (self.name, self.text);
        let (mut record, mut counted, mut line) = (StringRecord::new(), 0, 1);
        while self
            .reader
            .read_record(&mut record)
            .with_context(|| name.to_owned())?
        {
            if record.as_slice().trim().is_empty() {
                continue;
            }
            // The reader's own position lies before any blank lines and the end of a CRLF.
            let from = record.position().map_or(0, |at| at.byte() as usize);
            let start = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
            line += text[counted..start].matches('\n').count();
            counted = start;
            if let Some(at) = record.position().filter(|_| self.is_sheet) {
                line = at.record() as usize + 1;
            }
            let mut beyond = record.iter().skip(self.header.len());
            ensure!(
                beyond.all(|it| it.trim().is_empty()),
                "{name}:{line}: the row has more cells than the header"
            );
            read(&Cells {
                record: &record,
                line,
            })
            .with_context(|| format!("{name}:{line}"))?;
        }
        Ok(())
    }
}
