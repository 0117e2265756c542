//! A sample as a file: a verdict table that also says which candidates to run.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Population, Sample};
use crate::suite::{Frame, Key, Row, each_key, each_row, flag, table_text};

const COLUMNS: [&str; 3] = ["probability", "chosen", "format_version"];
const FORMAT_VERSION: &str = "1";

/// A row of a plan.
struct Line {
    row: Row,
    /// To be run.
    chance: f64,
    is_chosen: bool,
    /// The method that it counts for.
    pool: String,
}

pub(crate) struct Plan(Vec<Line>);

impl Plan {
    /// The further column of a plan whose methods are pooled.
    pub const POOL: &str = "pooled_as";

    pub fn new(population: &Population, oracle: &str, sample: &Sample) -> Self {
        let drawn = sample.chances.iter().zip(&sample.chosen);
        let lines = population
            .units
            .iter()
            .zip(drawn)
            .map(|(unit, (chance, is_chosen))| Line {
                row: Row {
                    key: population.frame.key(unit.candidate),
                    oracle: oracle.to_owned(),
                    verdict: unit.answer.verdict,
                    tests: unit.answer.tests,
                    score: unit.answer.score,
                    reason: String::new(),
                },
                chance: *chance,
                is_chosen: *is_chosen,
                pool: population.frame.methods[unit.id.method as usize].clone(),
            });
        Self(lines.collect())
    }

    pub fn text(self) -> Result<String> {
        let is_pooled = self.0.iter().any(|it| it.pool != it.row.key.method);
        let columns = Vec::from_iter(COLUMNS.into_iter().chain(is_pooled.then_some(Self::POOL)));
        let cells = |it: Line| {
            let cells = [
                it.chance.to_string(),
                it.is_chosen.to_string(),
                FORMAT_VERSION.to_owned(),
                it.pool,
            ];
            (it.row, cells[..columns.len()].to_vec())
        };
        table_text(&columns, self.0.into_iter().map(cells))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut rows: Vec<Line> = Vec::new();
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
                rows.first().is_none_or(|it| it.row.oracle == row.oracle),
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
            let is_chosen =
                flag(COLUMNS[1], cells[1])?.context("column `chosen`: expected true or false")?;
            rows.push(Line {
                row,
                chance,
                is_chosen,
                pool: String::new(),
            });
            Ok(())
        })?;
        ensure!(!rows.is_empty(), "{}: the plan has no rows", path.display());
        Ok(Self(rows))
    }

    /// The candidates that any table names, except those that a plan has not chosen.
    pub fn chosen(path: &Path) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        each_key(path, &COLUMNS[1..2], |key, cells| {
            keys.extend((flag(COLUMNS[1], cells[0])? != Some(false)).then_some(key));
            Ok(())
        })?;
        Ok(keys)
    }

    /// The frame has the plan among its tables, and is pooled as that says.
    pub fn open<'f>(&self, frame: &'f Frame) -> Result<(Population<'f>, Sample)> {
        let oracle = &self.0[0].row.oracle;
        let tests: Vec<_> = frame
            .answers(oracle)?
            .iter()
            .map(|it| (*it)?.tests)
            .collect();
        let rows: HashMap<&Key, &Line> = self.0.iter().map(|it| (&it.row.key, it)).collect();
        let population = Population::new(frame, oracle, &tests)?;
        ensure!(
            population.units.len() == rows.len(),
            "only the plan may have rows of `{oracle}`"
        );
        let lines = population
            .units
            .iter()
            .map(|it| rows[&frame.key(it.candidate)]);
        let (chances, chosen) = lines.map(|it| (it.chance, it.is_chosen)).unzip();
        Ok((population, Sample { chances, chosen }))
    }
}
