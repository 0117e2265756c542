//! Verdicts from a file of any shape.

mod records;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Notes;
use crate::suite::table::read;
use crate::suite::{Key, Row, Suite, Verdict};

const FIELDS: [&str; 8] = [
    "task", "method", "sample", "oracle", "verdict", "tests", "score", "reason",
];
const REQUIRED: [&str; 4] = ["task", "method", "oracle", "verdict"];
/// In `--map`: every value that nothing else reads, except an empty one.
const OTHERWISE: &str = "*";

/// How the columns and values of a file become those of a verdict table.
pub(crate) struct Mapping {
    pub columns: Vec<(String, String)>,
    pub constants: Vec<(String, String)>,
    pub translations: Vec<[String; 3]>,
    pub keep: Vec<String>,
}

pub(crate) fn assignment(text: &str) -> Result<(String, String)> {
    let (field, value) = text
        .split_once('=')
        .context("expected a field, `=` and its value")?;
    ensure!(
        FIELDS.contains(&field),
        "the fields are {}",
        FIELDS.join(", ")
    );
    Ok((field.to_owned(), value.to_owned()))
}

pub(crate) fn translation(text: &str) -> Result<[String; 3]> {
    let (field, rest) = text
        .split_once(':')
        .filter(|it| FIELDS.contains(&it.0))
        .unwrap_or(("verdict", text));
    let (from, to) = rest
        .rsplit_once('=')
        .context("expected a value, `=` and what it becomes")?;
    ensure!(is_readable(field, to), "`{to}` is not a value of `{field}`");
    Ok([field, from, to].map(str::to_owned))
}

pub(crate) fn further(name: &str) -> Result<String> {
    ensure!(
        !FIELDS.contains(&&*name.to_lowercase()),
        "every table has this column"
    );
    Ok(name.to_owned())
}

fn is_readable(field: &str, value: &str) -> bool {
    match field {
        "verdict" => read::verdict(value).is_some(),
        "tests" => read::tests(value).is_some(),
        "score" => read::score(value).is_some(),
        "sample" => read::sample(value).is_some(),
        _ => true,
    }
}

fn given<'p>(pairs: &'p [(String, String)], field: &str) -> Option<&'p str> {
    pairs.iter().rfind(|it| it.0 == field).map(|it| &*it.1)
}

impl Mapping {
    fn value<'v>(&'v self, field: &str, cell: &'v str) -> &'v str {
        if let Some(constant) = given(&self.constants, field) {
            return constant;
        }
        let is_same = |from: &str| {
            from.eq_ignore_ascii_case(cell)
                || (!matches!(field, "task" | "method")
                    && from.parse::<f64>().is_ok_and(|it| cell.parse() == Ok(it)))
        };
        let own = || self.translations.iter().filter(|it| it[0] == field);
        let otherwise =
            || own().find(|it| it[1] == OTHERWISE && !cell.is_empty() && !is_readable(field, cell));
        own()
            .find(|it| is_same(&it[1]))
            .or_else(otherwise)
            .map_or(cell, |it| &it[2])
    }

    /// `None` if the cells name no candidate.
    fn row(&self, place: &str, cells: &[String], notes: &mut Notes) -> Option<Row> {
        let values: [&str; 8] = std::array::from_fn(|it| self.value(FIELDS[it], &cells[it]));
        let [task, method, sample, oracle, verdict, tests, score, reason] = values;
        let sample = read::sample(sample).filter(|_| ![task, method, oracle].contains(&""));
        let Some(sample) = sample else {
            notes.add("rows that are left out, since they lack a task, a method, an oracle or a whole number as sample", place);
            return None;
        };
        for (field, value) in FIELDS
            .into_iter()
            .zip(values)
            .filter(|it| !is_readable(it.0, it.1))
        {
            let result = if field == "verdict" {
                "`unknown`"
            } else {
                "empty"
            };
            notes.add(
                format!(
                    "values of `{field}` that are not understood and become {result}; see --map"
                ),
                format!("{place}: `{value}`"),
            );
        }
        let reason = if is_readable("verdict", verdict) {
            reason.to_owned()
        } else {
            format!("imported as `{verdict}`. {reason}")
                .trim_end()
                .to_owned()
        };
        Some(Row {
            key: Key {
                task: task.to_owned(),
                method: method.to_owned(),
                sample,
            },
            oracle: oracle.to_owned(),
            verdict: read::verdict(verdict).unwrap_or(Verdict::Unknown),
            tests: read::tests(tests).flatten(),
            score: read::score(score).flatten(),
            reason,
        })
    }

    /// The rows in order, each with its cells in the kept columns.
    pub fn import(
        &self,
        files: &[PathBuf],
        suite: Option<&Suite>,
        notes: &mut Notes,
    ) -> Result<Vec<(Row, Vec<String>)>> {
        let column = |field: &'static str| given(&self.columns, field).unwrap_or(field);
        let kept = || self.keep.iter().map(String::as_str);
        let columns: Vec<&str> = FIELDS.map(column).into_iter().chain(kept()).collect();
        let is_needed = |field: &&str| {
            (REQUIRED.contains(field) || given(&self.columns, field).is_some())
                && given(&self.constants, field).is_none()
        };
        let required: Vec<&str> = FIELDS
            .into_iter()
            .filter(is_needed)
            .map(column)
            .chain(kept())
            .collect();
        let mut rows: BTreeMap<(Key, String), (Row, Vec<String>)> = BTreeMap::new();
        for file in files {
            records::each(file, &columns, &required, |place, mut cells| {
                let Some(row) = self.row(&place, &cells, notes) else {
                    return;
                };
                match rows.entry((row.key.clone(), row.oracle.clone())) {
                    Entry::Vacant(entry) => {
                        entry.insert((row, cells.split_off(FIELDS.len())));
                    }
                    Entry::Occupied(mut entry) => {
                        merge(&mut entry.get_mut().0, &row, &place, notes)
                    }
                }
            })?;
        }
        if let Some(suite) = suite {
            let judged: BTreeSet<&Key> = rows.keys().map(|it| &it.0).collect();
            let known: BTreeSet<&Key> = suite
                .entries
                .iter()
                .flat_map(|it| &it.candidates)
                .map(|it| &it.key)
                .collect();
            judged.difference(&known).for_each(|it| {
                notes.add(
                    "unmatched rows, which name no candidate of the suite and are kept",
                    it,
                )
            });
            known
                .difference(&judged)
                .for_each(|it| notes.add("candidates of the suite without a row", it));
        }
        Ok(rows.into_values().collect())
    }
}

/// Of two rows for one candidate, only what they agree on stays.
fn merge(first: &mut Row, second: &Row, place: &str, notes: &mut Notes) {
    let case = format!("{place}: {}", second.key);
    if (first.verdict, first.tests, first.score) == (second.verdict, second.tests, second.score) {
        return notes.add("duplicate keys whose rows agree, and are kept once", case);
    }
    notes.add(
        "duplicate keys whose rows differ, where what differs becomes `unknown` or empty",
        case,
    );
    first.tests = first.tests.filter(|_| first.tests == second.tests);
    first.score = first.score.filter(|_| first.score == second.score);
    if first.verdict != second.verdict {
        (first.verdict, first.reason) = (
            Verdict::Unknown,
            "the imported rows for this candidate disagree".to_owned(),
        );
    }
}
