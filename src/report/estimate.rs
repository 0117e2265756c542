//! The tables of `estimate`.

use super::sheet::{Line, Sheet};
use super::{Book, counted};
use crate::stats::estimate::{Estimates, Replay};

pub(crate) fn estimates(estimates: &Estimates) -> Book {
    let lines = estimates.methods.iter().map(|it| {
        let line = Line::of("method", &it.method)
            .count("candidates", it.candidates)
            .count("runs", it.runs);
        line.figures(&it.figures)
            .number("static_safe", it.static_safe)
    });
    let mut notes =
        vec!["Brackets hold 95% intervals for what running every candidate would give.".to_owned()];
    let undecided = estimates.undecided;
    notes.extend((undecided > 0).then(|| {
        format!(
            "{} ended in unknown or error, which counts as not secure.",
            counted(undecided, "run")
        )
    }));
    let sheet = Sheet::new(
        "estimates",
        format!("Estimated {}", estimates.measure),
        lines,
    )
    .noting(notes);
    Book {
        summary: sheet.lines.clone(),
        sheets: vec![sheet],
        ..Book::default()
    }
}

pub(crate) fn replay(replay: &Replay) -> Book {
    let overall = Line::of("measure", replay.measure)
        .count("rounds", replay.rounds)
        .count("candidates", replay.candidates)
        .count("runs", replay.runs)
        .number("coverage", replay.coverage)
        .number("mean_width", replay.mean_width)
        .count("plain_runs", replay.plain_runs)
        .number("saving", replay.saving);
    let methods = replay.methods.iter().map(|it| {
        let line = Line::of("method", &it.method)
            .number("truth", it.truth)
            .number("bias", it.bias);
        line.number("coverage", it.coverage)
            .number("mean_width", it.mean_width)
    });
    let notes = [
        "Coverage is the share of the 95% intervals that hold their method's true figure.",
        "Plain runs is what simple random sampling needs for the same mean width.",
    ];
    let sheets = vec![
        Sheet::new("methods", "Each method", methods),
        Sheet::new("replay", "All methods", [overall.clone()]).noting(notes.map(str::to_owned)),
    ];
    Book {
        sheets,
        summary: vec![overall],
        ..Book::default()
    }
}
