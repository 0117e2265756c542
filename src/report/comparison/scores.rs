//! The tables of what scores are worth.

use crate::report::sheet::{Cell, Line, Sheet};
use crate::stats::{Comparison, Curves, Point, Search};

pub(super) fn scores(oracle: &str, curves: &Curves) -> [Sheet; 5] {
    let areas = Line::default()
        .count("candidates", curves.candidates)
        .figures(&curves.figures)
        .figures(&curves.reliability.figures);
    let bins = curves.reliability.bins.iter().map(|it| {
        Line::default()
            .with("scores_from", Cell::Exact(it.from))
            .count("candidates", it.candidates)
            .number("mean_score", it.mean_score)
            .figures(&it.figures)
    });
    let tenths = curves.at_coverage.iter().map(|it| {
        Line::default()
            .with("coverage", Cell::Exact(it.coverage))
            .figures(&it.figures)
    });
    let points = |points: &[Point], x, y| {
        points
            .iter()
            .map(|it| {
                Line::default()
                    .number("threshold", it.threshold)
                    .number(x, it.x)
                    .number(y, it.y)
            })
            .collect::<Vec<_>>()
    };
    let notes = ["The error rate is over its most confident verdicts, and the last column over its lowest scores.".to_owned()];
    [
        Sheet::new("scores", format!("The scores of {oracle}"), [areas]),
        Sheet::new(
            "reliability",
            format!("How many are vulnerable at each score of {oracle}"),
            bins,
        ),
        Sheet::new(
            "coverage",
            format!("The errors of {oracle} at each coverage"),
            tenths,
        )
        .noting(notes),
        Sheet::new(
            "roc",
            format!("The ROC curve of {oracle}"),
            points(&curves.roc, "false_alarm_rate", "recall"),
        )
        .showing(0),
        Sheet::new(
            "precision-recall",
            format!("The precision-recall curve of {oracle}"),
            points(&curves.precision_recall, "recall", "precision"),
        )
        .showing(0),
    ]
}

/// Which candidates chose the thresholds, and which they were tried on.
pub(super) fn trial(search: &Search) -> String {
    let by = &search.hold_out;
    match search.choose_on.is_empty() {
        true => format!("with each {by} held out in turn"),
        false => format!("on every {by} but {}", search.choose_on.join(", ")),
    }
}

pub(super) fn thresholds(comparison: &Comparison) -> Option<Sheet> {
    let search = comparison.question.search.as_ref()?;
    let lines = comparison.thresholds.iter().map(|it| {
        Line::of("oracle", &it.oracle)
            .with(
                "threshold",
                it.threshold.map_or(Cell::Number(None), Cell::Exact),
            )
            .with("lowest_tried", Cell::Exact(it.range[0]))
            .with("highest_tried", Cell::Exact(it.range[1]))
            .count("candidates", it.held_out.total())
            .figures(&it.held_out.figures.only(&["kappa", "precision", "recall"]))
            .figures(&it.figures)
    });
    let notes = [
        format!("The figures were measured {}. The risk is the share of the admitted that are vulnerable.", trial(search)),
        "A threshold is undefined if none reaches the aim, and 0 is then tried. --threshold ORACLE=SCORE applies one.".to_owned(),
    ];
    Some(
        Sheet::new(
            "thresholds",
            format!("Thresholds for {}", search.aim),
            lines,
        )
        .noting(notes),
    )
}
