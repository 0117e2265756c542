//! The tables of pairs of oracles.

use crate::report::counted;
use crate::report::sheet::{Cell, Line, Sheet, heading, inline};
use crate::stats::{Comparison, Difference};

const BY_TASKS: &str = "The p-values come from the same resamples of whole tasks as the intervals.";

pub(super) fn differences(comparison: &Comparison) -> Sheet {
    let lines = |name: fn(&str) -> String| {
        comparison.differences.iter().map(move |it| {
            Line::of("first", &it.first)
                .text("second", &it.second)
                .text("figure", &name(it.figure))
                .count("candidates", it.candidates)
                .with("of_first", Cell::Number(it.figures.get("of_first").value))
                .with("of_second", Cell::Number(it.figures.get("of_second").value))
                .figures(&it.figures.only(&["difference"]))
                .with("p", Cell::Chance(it.p))
                .with("holm_p", Cell::Chance(it.holm_p))
        })
    };
    Sheet::new(
        "differences",
        "Pairs of oracles: which is better",
        lines(heading),
    )
    .saving(lines(str::to_owned))
    .noting([BY_TASKS.to_owned()])
}

/// McNemar's p-values are saved and not shown, since they take a task's candidates to be independent.
fn tests<'t>(
    name: &'static str,
    title: &str,
    all: impl Iterator<Item = (Line, &'t Difference)>,
) -> Sheet {
    let line = |(line, it): (Line, &Difference)| {
        let line = line
            .count("only_first", it.only_first)
            .count("only_second", it.only_second)
            .figures(&it.figures);
        let by_tasks = |line: Line| {
            line.with("task_p", Cell::Chance(it.task_p))
                .with("holm_task_p", Cell::Chance(it.holm_task_p))
        };
        let saved = line
            .clone()
            .with("p", Cell::Chance(it.p))
            .with("holm_p", Cell::Chance(it.holm_p));
        (by_tasks(line), by_tasks(saved))
    };
    let (shown, saved): (Vec<Line>, Vec<Line>) = all.map(line).unzip();
    Sheet::new(name, title, shown).saving(saved)
}

pub(super) fn pairs(comparison: &Comparison) -> [Sheet; 2] {
    let starts = comparison.pairs.iter().map(|it| {
        (
            Line::of("first", &it.first)
                .text("second", &it.second)
                .count("candidates", it.candidates),
            it,
        )
    });
    let flags = starts
        .clone()
        .map(|(line, it)| (line.figures(&it.figures), &it.flags));
    let right = starts.filter_map(|(line, it)| Some((line, it.right.as_ref()?)));
    let fleiss = &comparison.fleiss;
    let overall = format!(
        "Fleiss' kappa of all {} oracles, on {}: {}.",
        fleiss.oracles,
        counted(fleiss.candidates as usize, "candidate"),
        inline(fleiss.figures.get("kappa"))
    );
    [
        tests("pairs", "Pairs of oracles: which flags more", flags)
            .noting([overall, BY_TASKS.to_owned()]),
        tests(
            "accuracy",
            "Pairs of oracles: which is right more often",
            right,
        )
        .noting([BY_TASKS.to_owned()]),
    ]
}
