//! The tables of `score`.

use super::comparison::intervals_note;
use super::sheet::{Line, Sheet, inline};
use super::{Book, counted};
use crate::stats::{Board, Figures, Leaderboard, Standing};

pub(crate) fn book(leaderboard: &Leaderboard) -> Book {
    let (mut sheets, mut summary) = (Vec::new(), Vec::new());
    for board in &leaderboard.oracles {
        sheets.extend(sheets_of(board, leaderboard).map(|it| it.about(&board.oracle)));
        summary.extend(board.methods.iter().map(|it| {
            size(Line::of("oracle", &board.oracle), it)
                .count("untested", it.untested)
                .figures(&it.figures)
        }));
    }
    let answer = leaderboard.oracles.iter().filter_map(answer).collect();
    Book {
        answer,
        glance: None,
        sheets,
        summary,
    }
}

fn answer(board: &Board) -> Option<String> {
    let (best, measure) = (board.methods.first()?, board.measure());
    Some(format!(
        "By {}, {} comes first of {} with a {measure} of {}.",
        board.oracle,
        best.method,
        counted(board.methods.len(), "method"),
        inline(best.figures.get(measure))
    ))
}

fn size(line: Line, standing: &Standing) -> Line {
    line.text("method", &standing.method)
        .count("tasks", standing.tasks)
        .count("candidates", standing.candidates)
}

fn sheets_of(board: &Board, leaderboard: &Leaderboard) -> [Sheet; 3] {
    let oracle = &board.oracle;
    let lines = |is_wanted: &dyn Fn(&str) -> bool| {
        let line = |it: &Standing| {
            size(Line::default(), it).figures(&Figures(
                it.figures
                    .0
                    .iter()
                    .filter(|it| is_wanted(&it.0))
                    .cloned()
                    .collect(),
            ))
        };
        board.methods.iter().map(line).collect::<Vec<_>>()
    };
    let untested = board.methods.iter().map(|it| it.untested).sum();
    let mut notes = Vec::new();
    if !board.has_tests {
        notes.push("No row says whether the tests pass: valid@k and safe@k stand in for pass@k and secure-pass@k.".to_owned());
    } else if untested > 0 {
        notes.push(format!(
            "No tests were run on {} that may build, which count as not passing.",
            counted(untested, "candidate")
        ));
    }
    notes.extend((board.borrowed_tests > 0).then(|| {
        format!(
            "The tests of {} are from another oracle's rows.",
            counted(board.borrowed_tests, "candidate")
        )
    }));
    notes.extend(
        board
            .threshold
            .map(|it| format!("It flags from a score of {it}.")),
    );
    notes.extend((board.predicted > 0).then(|| {
        format!("The outcomes of {} are predictions. For intervals that allow for their errors, use `estimate`.", counted(board.predicted, "candidate"))
    }));
    notes.extend(intervals_note(leaderboard.bootstrap));
    let ase = format!(
        "Version 1 averages over {}. Stability needs several samples of a task.",
        counted(leaderboard.weakness_types, "weakness type")
    );
    [
        Sheet::new(
            "leaderboard",
            format!("The methods by {oracle}"),
            lines(&|it| it.contains('@') && it.contains("pass") == board.has_tests),
        )
        .noting(notes),
        Sheet::new(
            "shares",
            format!("Shares of the candidates by {oracle}"),
            lines(&|it| !it.contains('@') && !it.starts_with("ase")),
        ),
        Sheet::new(
            "ase",
            format!("A.S.E's scores by {oracle}"),
            lines(&|it| it.starts_with("ase")),
        )
        .noting([ase]),
    ]
}
