//! Reads a verdict table, also as a spreadsheet saves it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, StringRecordsIntoIter, Trim};

use super::{Key, REQUIRED_COLUMNS, Row, Verdict, from_cell};
use crate::source::read_text;
use crate::suite::record::whole_number;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header may stand, below titles and notes.
const HEADER_SEARCH_ROWS: usize = 20;

type Records<'t> = StringRecordsIntoIter<&'t [u8]>;

pub(crate) fn read_table(path: &Path) -> Result<Vec<Row>> {
    parse(&path.display().to_string(), &read_text(path)?)
}

pub(super) fn parse(name: &str, text: &str) -> Result<Vec<Row>> {
    let (header, records) = find_header(text).with_context(|| name.to_owned())?;
    let mut rows = Vec::new();
    for record in records {
        let record = record.with_context(|| name.to_owned())?;
        if record.iter().any(|cell| !cell.is_empty()) {
            let place = || format!("{name}:{}", line_of(&record, text));
            rows.push(header.row(&record).with_context(place)?);
        }
    }
    Ok(rows)
}

/// The reader's own position lies before any blank lines and the end of a CRLF.
fn line_of(record: &StringRecord, text: &str) -> usize {
    let from = record.position().map_or(0, |at| at.byte() as usize);
    let start = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
    text[..start].matches('\n').count() + 1
}

/// The header, and the records below it.
fn find_header(text: &str) -> Result<(Header, Records<'_>)> {
    let mut fewest_missing = REQUIRED_COLUMNS.to_vec();
    for delimiter in DELIMITERS {
        let mut records = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .from_reader(text.as_bytes())
            .into_records();
        for _ in 0..HEADER_SEARCH_ROWS {
            let Some(record) = records.next() else { break };
            let header = Header(record?.iter().map(str::to_lowercase).collect());
            let mut missing = REQUIRED_COLUMNS.to_vec();
            missing.retain(|column| header.index(column).is_none());
            if missing.is_empty() {
                header.check_unique()?;
                return Ok((header, records));
            }
            if missing.len() < fewest_missing.len() {
                fewest_missing = missing;
            }
        }
    }
    bail!("the header has no column `{}`", fewest_missing.join("`, `"))
}

/// The columns' names, in lower case.
struct Header(Vec<String>);

impl Header {
    fn index(&self, column: &str) -> Option<usize> {
        self.0.iter().position(|name| name == column)
    }

    fn check_unique(&self) -> Result<()> {
        for (index, name) in self.0.iter().enumerate() {
            let is_first = name.is_empty() || self.index(name) == Some(index);
            ensure!(is_first, "the header has two columns `{name}`");
        }
        Ok(())
    }

    fn row(&self, record: &StringRecord) -> Result<Row> {
        let mut beyond = record.iter().skip(self.0.len());
        ensure!(
            beyond.all(str::is_empty),
            "the row has more cells than the header"
        );
        Ok(Row {
            key: Key {
                task: self.cell(record, "task", "a name", name)?,
                method: self.cell(record, "method", "a name", name)?,
                sample: self.cell(record, "sample", "a whole number", sample)?,
            },
            oracle: self.cell(record, "oracle", "a name", name)?,
            verdict: self.cell(record, "verdict", VERDICTS, verdict)?,
            tests: self.cell(record, "tests", "pass, fail or nothing", tests)?,
            score: self.cell(record, "score", "a number from 0 to 1", score)?,
            reason: self.cell(record, "reason", "text", |text| Some(text.to_owned()))?,
        })
    }

    /// Converts a cell. An absent column counts as an empty cell.
    fn cell<T>(
        &self,
        record: &StringRecord,
        column: &str,
        expected: &str,
        convert: impl Fn(&str) -> Option<T>,
    ) -> Result<T> {
        let cell = self.index(column).and_then(|index| record.get(index));
        let cell = from_cell(cell.unwrap_or_default());
        convert(cell)
            .with_context(|| format!("column `{column}`: expected {expected}, found `{cell}`"))
    }
}

const VERDICTS: &str = "vulnerable, safe, invalid, unknown or error";

fn name(cell: &str) -> Option<String> {
    (!cell.is_empty()).then(|| cell.to_owned())
}

fn sample(cell: &str) -> Option<u32> {
    if cell.is_empty() {
        Some(1)
    } else {
        whole_number(cell)
    }
}

fn verdict(cell: &str) -> Option<Verdict> {
    let is_named = |verdict: &Verdict| verdict.name().eq_ignore_ascii_case(cell);
    Verdict::ALL.into_iter().find(is_named)
}

/// Whether a cell is empty, or is how R or a data frame writes an empty one.
fn is_absent(cell: &str) -> bool {
    let spellings = ["", "na", "n/a", "nan", "null"];
    spellings.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

fn tests(cell: &str) -> Option<Option<bool>> {
    match cell.to_lowercase().as_str() {
        "pass" => Some(Some(true)),
        "fail" => Some(Some(false)),
        _ => is_absent(cell).then_some(None),
    }
}

fn score(cell: &str) -> Option<Option<f64>> {
    if is_absent(cell) {
        return Some(None);
    }
    let score: f64 = cell.replace(',', ".").parse().ok()?;
    (0.0..=1.0).contains(&score).then_some(Some(score))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_saved_by_a_spreadsheet_reads_the_same() {
        let plain = "task,method,sample,oracle,verdict,score\n007,m,1,poc,safe,0.5\n";
        let saved = "Results\r\n\r\nScore; Verdict;TASK;method;sample;oracle;note\r\n\
                     0,5;Safe ;007;m;1;poc;x\r\n;;;;;;\r\n";
        let rows = parse("t.csv", saved).unwrap();
        assert_eq!(rows, parse("t.csv", plain).unwrap());
        assert_eq!(
            (rows[0].key.task.as_str(), rows[0].score),
            ("007", Some(0.5))
        );
    }

    #[test]
    fn a_refusal_names_line_and_column() {
        let error = |text| format!("{:#}", parse("t.csv", text).unwrap_err());
        assert_eq!(
            error("task,method,sample,oracle,verdict\r\n\r\nt,m,1,poc,crash\r\n"),
            format!("t.csv:3: column `verdict`: expected {VERDICTS}, found `crash`")
        );
        assert_eq!(
            error("task;method;sample;verdict\n"),
            "t.csv: the header has no column `oracle`"
        );
    }
}
