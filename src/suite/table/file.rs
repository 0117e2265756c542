//! The file of a table: CSV, or a workbook whose sheets are turned into CSV.

use std::path::Path;

use anyhow::{Context, Result};
use calamine::{Data, Reader, Xlsx, open_workbook};

use super::delimited::Delimited;
use crate::source::{MAX_TEXT, ensure_fits};

pub(crate) enum TableFile {
    /// Its name and its text.
    Text(String, String),
    /// The same for each sheet.
    Workbook(Vec<(String, String)>),
}

impl TableFile {
    /// `text` reads any file but a workbook.
    pub fn read(path: &Path, text: impl FnOnce(&Path) -> Result<String>) -> Result<Self> {
        let name = path.display().to_string();
        match path.extension() {
            Some(ending) if ending.eq_ignore_ascii_case("xlsx") => sheets(path)
                .map(Self::Workbook)
                .with_context(|| format!("cannot read {name} as a workbook")),
            _ => Ok(Self::Text(name, text(path)?)),
        }
    }

    /// In a workbook, the table is on the first sheet that has the `required` columns.
    pub fn open(&self, required: &[&str]) -> Result<Delimited<'_>> {
        match self {
            Self::Text(name, text) => Delimited::open(name, text, required),
            Self::Workbook(sheets) => (sheets.iter())
                .map(|(name, text)| Ok(Delimited::open(name, text, required)?.of_a_sheet()))
                .reduce(|first, next| first.or_else(|cause| next.map_err(|_| cause)))
                .context("the workbook has no sheet")?,
        }
    }
}

/// It goes cell by cell, since one stray cell in a far corner makes a sheet's rectangle huge.
fn sheets(path: &Path) -> Result<Vec<(String, String)>> {
    let mut workbook: Xlsx<_> = open_workbook(path)?;
    let (mut all, mut size) = (Vec::new(), 0);
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != calamine::SheetType::WorkSheet {
            continue;
        }
        let mut cells = workbook.worksheet_cells_reader(&sheet.name)?;
        let mut out = csv::WriterBuilder::new()
            .flexible(true)
            .from_writer(Vec::new());
        let (mut done, mut row) = (0, vec![String::new()]);
        while let Some(cell) = cells.next_cell()? {
            let (line, column) = cell.get_position();
            let text = Data::from(cell.get_value().clone()).to_string();
            if text.is_empty() {
                continue;
            }
            let gaps =
                (column as usize).saturating_sub(row.len()) + line.saturating_sub(done) as usize;
            size += text.len() + size_of::<String>() * gaps;
            ensure_fits("its text", size, MAX_TEXT)?;
            while done < line {
                out.write_record(std::mem::replace(&mut row, vec![String::new()]))?;
                done += 1;
            }
            row.resize(row.len().max(column as usize + 1), String::new());
            row[column as usize] = text;
        }
        out.write_record(row)?;
        let name = format!("{}[{}]", path.display(), sheet.name);
        all.push((name, String::from_utf8(out.into_inner()?)?));
    }
    Ok(all)
}
