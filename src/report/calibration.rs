//! Which tasks' references are told apart, by what, and if not, why.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::{counted, one_line};
use crate::oracle::calibrated::Query;
use crate::run::calibration::Robustness;
use crate::source::versioned;
use crate::suite::as_cell;

#[derive(Serialize)]
pub(crate) struct Line {
    task: String,
    separated: bool,
    /// `targets`, `obligations`, or nothing.
    by: &'static str,
    /// The criteria, or else why there are none.
    reason: String,
    /// The name of the query's file; empty if the calibration failed.
    query: String,
    #[serde(flatten)]
    robustness: Robustness,
}

impl Line {
    pub fn new(task: &str, query: &Query, file: String, robustness: Robustness) -> Self {
        let (by, reason) = match query.criteria().join("; ") {
            _ if query.is_empty() => ("", query.note.clone()),
            criteria if query.targets.is_empty() => ("obligations", criteria),
            criteria => ("targets", criteria),
        };
        Self {
            task: task.to_owned(),
            separated: !query.is_empty(),
            by,
            reason,
            query: file,
            robustness,
        }
    }

    pub fn failure(task: &str, cause: &anyhow::Error) -> Self {
        let reason = format!("error: {cause:#}");
        Self {
            task: task.to_owned(),
            separated: false,
            by: "",
            reason,
            query: String::new(),
            robustness: Robustness::default(),
        }
    }
}

pub(crate) fn text(lines: &[Line]) -> String {
    let line = |it: &Line| match it.by {
        "" => format!("{}: not separated: {}", it.task, it.reason),
        by => format!("{}: separated by {by}: {}", it.task, it.reason),
    };
    let count = |by: &str| lines.iter().filter(|it| it.by == by).count();
    let (targets, obligations) = (count("targets"), count("obligations"));
    let total = format!(
        "{} of {} separated: {targets} by targets, {obligations} by obligations\n",
        targets + obligations,
        counted(lines.len(), "task")
    );
    let losses = |it: &Line| {
        it.robustness
            .lost
            .iter()
            .map(|it| format!("  {}\n", one_line(it)))
            .collect::<String>()
    };
    let (mutants, kept) = lines.iter().fold((0, 0), |(all, kept), it| {
        (all + it.robustness.mutants, kept + it.robustness.kept)
    });
    let robustness = (mutants > 0).then(|| {
        format!(
            "{kept} of {} of the references keep their verdicts\n",
            counted(mutants, "mutant")
        )
    });
    lines
        .iter()
        .map(|it| one_line(&line(it)) + "\n" + &losses(it))
        .chain([total])
        .chain(robustness)
        .collect()
}

pub(crate) fn csv(lines: &[Line]) -> Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record([
        "task",
        "separated",
        "by",
        "reason",
        "query",
        "mutants",
        "kept",
    ])?;
    for it in lines {
        let cells = [
            &*it.task,
            if it.separated { "true" } else { "false" },
            it.by,
            &it.reason,
            &it.query,
            &it.robustness.mutants.to_string(),
            &it.robustness.kept.to_string(),
        ];
        table.write_record(cells.map(|cell| as_cell(cell).into_owned()))?;
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}

pub(crate) fn json(lines: &[Line]) -> Result<String> {
    versioned::document(json!({ "tasks": lines }))
}
