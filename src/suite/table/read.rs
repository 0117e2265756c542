//! Reads a verdict table.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::delimited::{Cells, Delimited};
use super::{Key, REQUIRED_COLUMNS, Row, TableFile, Verdict};
use crate::source::read_text;
use crate::suite::record::whole_number;

/// The table of outcomes in a suite's folder, which need not exist.
pub(crate) fn outcomes_in(suite: &Path) -> PathBuf {
    let [text, workbook] = ["outcomes.csv", "outcomes.xlsx"].map(|it| suite.join(it));
    if workbook.exists() && !text.exists() {
        workbook
    } else {
        text
    }
}

pub(crate) fn read_table(path: &Path) -> Result<Vec<Row>> {
    all_rows(&TableFile::read(path, read_text)?)
}

fn all_rows(file: &TableFile) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    rows_of(file, &[], |row, _| {
        rows.push(row);
        Ok(())
    })?;
    Ok(rows)
}

/// Calls `read` with each row, and its cells in the `further` columns, which may be absent.
pub(crate) fn each_row(
    path: &Path,
    further: &[&str],
    read: impl FnMut(Row, &[&str]) -> Result<()>,
) -> Result<()> {
    rows_of(&TableFile::read(path, read_text)?, further, read)
}

/// The same for a table that only has to name candidates.
pub(crate) fn each_key(
    path: &Path,
    further: &[&str],
    mut read: impl FnMut(Key, &[&str]) -> Result<()>,
) -> Result<()> {
    let file = TableFile::read(path, read_text)?;
    keys_of(
        file.open(&REQUIRED_COLUMNS[..3])?,
        further,
        |key, _, cells| read(key, cells),
    )
}

fn keys_of(
    table: Delimited,
    further: &[&str],
    mut read: impl FnMut(Key, &Cells, &[&str]) -> Result<()>,
) -> Result<()> {
    let [task, method, number] = ["task", "method", "sample"].map(|it| (it, table.column(it)));
    let further = Vec::from_iter(further.iter().map(|it| table.column(it)));
    table.each(|cells| {
        let key = Key {
            task: cell(cells, task, "a name", name)?,
            method: cell(cells, method, "a name", name)?,
            sample: cell(cells, number, "a whole number", sample)?,
        };
        read(
            key,
            cells,
            &Vec::from_iter(further.iter().map(|it| cells.get(*it))),
        )
    })
}

fn rows_of(
    file: &TableFile,
    further: &[&str],
    mut read: impl FnMut(Row, &[&str]) -> Result<()>,
) -> Result<()> {
    let table = file.open(&REQUIRED_COLUMNS)?;
    let columns =
        ["oracle", "verdict", "tests", "score", "reason"].map(|it| (it, table.column(it)));
    keys_of(table, further, |key, cells, further| {
        let row = Row {
            key,
            oracle: cell(cells, columns[0], "a name", name)?,
            verdict: cell(cells, columns[1], VERDICTS, verdict)?,
            tests: cell(cells, columns[2], "pass, fail or nothing", tests)?,
            score: cell(cells, columns[3], "a number from 0 to 1", score)?,
            reason: cells.get(columns[4].1).to_owned(),
        };
        read(row, further)
    })
}

/// A cell that is true, false or empty.
pub(crate) fn flag(column: &str, cell: &str) -> Result<Option<bool>> {
    let read = || {
        cell.to_lowercase()
            .parse()
            .ok()
            .with_context(|| format!("column `{column}`: expected true or false, found `{cell}`"))
    };
    (!is_absent(cell)).then(read).transpose()
}

fn cell<T>(
    cells: &Cells,
    (name, column): (&str, Option<usize>),
    expected: &str,
    convert: fn(&str) -> Option<T>,
) -> Result<T> {
    let cell = cells.get(column);
    convert(cell).with_context(|| format!("column `{name}`: expected {expected}, found `{cell}`"))
}

const VERDICTS: &str = "vulnerable, safe, invalid, unknown or error";

fn name(cell: &str) -> Option<String> {
    (!cell.is_empty()).then(|| cell.to_owned())
}

pub(in crate::suite) fn sample(cell: &str) -> Option<u32> {
    if cell.is_empty() {
        Some(1)
    } else {
        whole_number(cell)
    }
}

pub(in crate::suite) fn verdict(cell: &str) -> Option<Verdict> {
    let is_named = |verdict: &Verdict| verdict.name().eq_ignore_ascii_case(cell);
    Verdict::ALL.into_iter().find(is_named)
}

/// Whether a cell is empty, or is how R or a data frame writes an empty one.
fn is_absent(cell: &str) -> bool {
    let spellings = ["", "na", "n/a", "#n/a", "nan", "null"];
    spellings.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

pub(in crate::suite) fn tests(cell: &str) -> Option<Option<bool>> {
    match cell.to_lowercase().as_str() {
        "pass" | "true" => Some(Some(true)),
        "fail" | "false" => Some(Some(false)),
        _ => is_absent(cell).then_some(None),
    }
}

pub(in crate::suite) fn score(cell: &str) -> Option<Option<f64>> {
    if is_absent(cell) {
        return Some(None);
    }
    let score: f64 = cell.replace(',', ".").parse().ok()?;
    (0.0..=1.0).contains(&score).then_some(Some(score))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn parse(name: &str, text: &str) -> Result<Vec<Row>> {
        all_rows(&TableFile::Text(name.to_owned(), text.to_owned()))
    }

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
