//! A sample as a file: a verdict table that also says which candidates to run.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Population, Sample};
use crate::suite::{Frame, Key, Row, each_row, table_text};

const COLUMNS: [&str; 3] = ["probability", "chosen", "format_version"];
const FORMAT_VERSION: &str = "1";

/// The rows of a plan, each with its chance to be run and whether it is.
pub(crate) struct Plan(Vec<(Row, f64, bool)>);

fn is_chosen(cell: &str) -> Result<bool> {
    cell.to_lowercase()
        .parse()
        .ok()
        .with_context(|| format!("column `chosen`: expected true or false, found `{cell}`"))
}

impl Plan {
    pub fn new(population: &Population, oracle: &str, sample: &Sample) -> Self {
        let rows = population
            .units
            .iter()
            .zip(sample.chances.iter().zip(&sample.chosen))
            .map(|(unit, (chance, is_chosen))| {
                let (key, it) = (population.frame.key(unit.candidate), unit.answer);
                (
                    Row {
                        key,
                        oracle: oracle.to_owned(),
                        verdict: it.verdict,
                        tests: it.tests,
                        score: it.score,
                        reason: String::new(),
                    },
                    *chance,
                    *is_chosen,
                )
            });
        Self(rows.collect())
    }

    pub fn text(self) -> Result<String> {
        let cells = |(row, chance, is_chosen): (Row, f64, bool)| {
            (
                row,
                vec![
                    chance.to_string(),
                    is_chosen.to_string(),
                    FORMAT_VERSION.to_owned(),
                ],
            )
        };
        table_text(&COLUMNS, self.0.into_iter().map(cells))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut rows: Vec<(Row, f64, bool)> = Vec::new();
        each_row(path, &COLUMNS, |row, cells| {
            ensure!(
                !cells[2].is_empty(),
                "this is not a plan: it has no `format_version`"
            );
            ensure!(
                cells[2] == FORMAT_VERSION,
                "a plan of format version {} needs a newer secoracle",
                cells[2]
            );
            ensure!(
                rows.first().is_none_or(|it| it.0.oracle == row.oracle),
                "a plan has the rows of one oracle"
            );
            let chance = cells[0]
                .replace(',', ".")
                .parse()
                .ok()
                .filter(|it| *it > 0.0 && *it <= 1.0);
            let chance = chance.with_context(|| {
                format!(
                    "column `probability`: expected a number above 0 and up to 1, found `{}`",
                    cells[0]
                )
            })?;
            rows.push((row, chance, is_chosen(cells[1])?));
            Ok(())
        })?;
        ensure!(!rows.is_empty(), "{}: the plan has no rows", path.display());
        Ok(Self(rows))
    }

    /// The candidates of any verdict table, except those that a plan has not chosen.
    pub fn chosen(path: &Path) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        each_row(path, &["chosen"], |row, cells| {
            keys.extend((cells[0].is_empty() || is_chosen(cells[0])?).then_some(row.key));
            Ok(())
        })?;
        Ok(keys)
    }

    /// The frame has the plan among its tables.
    pub fn open<'f>(&self, frame: &'f Frame) -> Result<(Population<'f>, Sample)> {
        let oracle = &self.0[0].0.oracle;
        let tests: Vec<_> = frame
            .answers(oracle)?
            .iter()
            .map(|it| (*it)?.tests)
            .collect();
        let mut rows: Vec<_> = self.0.iter().collect();
        rows.sort_by_key(|it| &it.0.key);
        let population = Population::new(frame, oracle, &tests)?;
        ensure!(
            population.units.len() == rows.len(),
            "only the plan may have rows of `{oracle}`"
        );
        let (chances, chosen) = rows.iter().map(|it| (it.1, it.2)).unzip();
        Ok((population, Sample { chances, chosen }))
    }
}
