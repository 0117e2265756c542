//! Which tasks' references are told apart, by what, and if not, why.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::{counted, one_line};
use crate::oracle::calibrated::{Grade, Query};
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
    /// How well the harm is established, and the function that it lies in.
    grade: Grade,
    harm: String,
    warnings: Vec<String>,
    #[serde(flatten)]
    robustness: Robustness,
}

impl Line {
    pub fn new(task: &str, query: &Query, file: String, robustness: Robustness) -> Self {
        let (by, reason) = match query.criteria().join("; ") {
            _ if query.refusal.is_some() => ("", query.faults().swap_remove(0)),
            _ if query.is_empty() => ("", query.note.clone()),
            criteria if query.targets.is_empty() => ("obligations", criteria),
            criteria => ("targets", criteria),
        };
        let harm = query.harm.clone().unwrap_or_default();
        let left = query
            .tolerated
            .iter()
            .map(|it| format!("the patched version still has a finding: {it:#}"));
        Self {
            task: task.to_owned(),
            separated: !by.is_empty(),
            grade: harm.grade,
            harm: harm.function,
            warnings: query.warnings.iter().cloned().chain(left).collect(),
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
            grade: Grade::Unknown,
            harm: String::new(),
            warnings: Vec::new(),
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
        let harm =
            (!it.harm.is_empty()).then(|| format!("the harm is {}, in `{}`", it.grade, it.harm));
        let warnings = it.warnings.iter().map(|it| format!("warning: {it}"));
        (harm
            .into_iter()
            .chain(warnings)
            .chain(it.robustness.lost.iter().cloned()))
        .map(|it| format!("  {}\n", one_line(&it)))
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
        "grade",
        "harm",
        "warnings",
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
            &it.grade.to_string(),
            &it.harm,
            &it.warnings.join("; "),
        ];
        table.write_record(cells.map(|cell| as_cell(cell).into_owned()))?;
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}

pub(crate) fn json(lines: &[Line]) -> Result<String> {
    versioned::document(json!({ "tasks": lines }))
}
