//! The tables of `compare`.

mod answer;
mod pairs;
mod rankings;
mod scores;

use super::sheet::{Cell, Line, Sheet, bounds};
use super::{Book, counted};
use crate::stats::{
    Agreement, Bootstrap, CORRELATIONS, Comparison, Figure, Figures, Measured, Question, Undecided,
};
use rankings::{rankings, with_baselines};

pub(crate) fn book(comparison: &Comparison) -> Book {
    let (question, mut sheets) = (&comparison.question, vec![overview(comparison)]);
    sheets.push(pairs::differences(comparison));
    sheets.extend(scores::thresholds(comparison));
    for agreement in &comparison.oracles {
        let oracle = &agreement.oracle;
        let mut own = vec![
            confusion(agreement, &question.truth),
            figures(agreement, &question.truth),
        ];
        own.extend(rankings(agreement, &question.truth));
        own.extend(
            agreement
                .scores
                .iter()
                .flat_map(|it| scores::scores(oracle, it)),
        );
        sheets.extend(own.into_iter().map(|it| it.about(oracle)));
    }
    sheets.extend(pairs::pairs(comparison));
    sheets.extend((!question.by.is_empty()).then(|| breakdown(comparison)));
    let paragraphs = [answer::sentences(comparison), answer::caveats(comparison)];
    Book {
        answer: paragraphs
            .iter()
            .filter(|it| !it.is_empty())
            .map(|it| it.join(" "))
            .collect(),
        glance: Some(answer::glance(comparison)),
        sheets,
        summary: comparison
            .oracles
            .iter()
            .map(|it| summary(it, comparison))
            .collect(),
    }
}

pub(super) fn intervals_note(bootstrap: Bootstrap) -> Option<String> {
    let Bootstrap { resamples, seed } = bootstrap;
    (resamples > 0).then(|| format!("Brackets hold 95% intervals, from {resamples} resamples of whole tasks with seed {seed}."))
}

fn measured(line: Line, measured: &Measured) -> Line {
    line.count("candidates", measured.total())
        .figures(&measured.figures)
}

/// The name of a choice for undecided verdicts, and what it does with them.
fn treatment(undecided: Undecided) -> [&'static str; 2] {
    match undecided {
        Undecided::NotFlagged => ["not-flagged", "count as not flagged"],
        Undecided::Flagged => ["flagged", "count as flagged"],
        Undecided::Excluded => ["excluded", "are excluded"],
    }
}

fn overview(comparison: &Comparison) -> Sheet {
    let Question {
        truth,
        undecided,
        only_correct,
        ensemble,
        bootstrap,
        ..
    } = &comparison.question;
    let oracles = comparison
        .oracles
        .iter()
        .map(|it| measured(Line::of("oracle", &it.oracle), &it.figures));
    let ensembles = comparison
        .ensembles
        .iter()
        .map(|it| measured(Line::of("oracle", &format!("({})", it.rule)), &it.figures));
    let correct = if *only_correct {
        ", and that pass their tests"
    } else {
        ""
    };
    let mut notes = vec![
        format!(
            "The figures are over the candidates that {truth} calls vulnerable or safe{correct}."
        ),
        format!(
            "Undecided verdicts (invalid, unknown, error, no row) {}.",
            treatment(*undecided)[1]
        ),
    ];
    notes.extend((!comparison.ensembles.is_empty()).then(|| {
        format!(
            "An ensemble flags what any, all or a majority of these flag: {}.",
            ensemble.join(", ")
        )
    }));
    notes.extend(answer::caveats(comparison));
    notes.extend(intervals_note(*bootstrap));
    Sheet::new(
        "agreement",
        format!("Agreement with {truth}"),
        oracles.chain(ensembles),
    )
    .noting(notes)
}

fn confusion(agreement: &Agreement, truth: &str) -> Sheet {
    let lines = agreement.cross_tabulation.iter().map(|(real, answers)| {
        let line = answers
            .iter()
            .fold(Line::of("truth", real.name()), |line, (said, count)| {
                line.count(said.name(), *count)
            });
        line.count("no_row", agreement.missing[real])
    });
    let (oracle, left_out) = (&agreement.oracle, agreement.without_truth);
    let note = (left_out > 0).then(|| {
        format!(
            "Left out: {} of {oracle} without a row of {truth}.",
            counted(left_out, "row")
        )
    });
    Sheet::new("confusion", format!("{oracle} against {truth}"), lines).noting(note)
}

fn figures(agreement: &Agreement, truth: &str) -> Sheet {
    let lines = agreement.figures.figures.0.iter().map(|(name, figure)| {
        let baseline = |it: &Measured| {
            Cell::Figure(Figure {
                whole: None,
                ..it.figures.get(name)
            })
        };
        Line::of("figure", name)
            .with(
                "value",
                Cell::Figure(Figure {
                    whole: None,
                    ..*figure
                }),
            )
            .text("wilson", &figure.wilson().map(bounds).unwrap_or_default())
            .with("always_safe", baseline(&agreement.always_safe))
            .with("always_vulnerable", baseline(&agreement.always_vulnerable))
    });
    let note =
        "Wilson's intervals take the candidates to be independent, so they are mostly too narrow."
            .to_owned();
    Sheet::new(
        "figures",
        format!(
            "{} against {truth}, beside constant answers",
            agreement.oracle
        ),
        lines,
    )
    .noting([note])
}

fn breakdown(comparison: &Comparison) -> Sheet {
    let lines = comparison.breakdown.iter().map(|it| {
        measured(
            Line::of("by", &it.by)
                .text("group", &it.group)
                .text("oracle", &it.oracle),
            &it.figures,
        )
    });
    Sheet::new(
        "breakdown",
        format!(
            "Agreement with {}, by {}",
            comparison.question.truth,
            comparison.question.by.join(" and by ")
        ),
        lines,
    )
}

/// All about one oracle.
fn summary(agreement: &Agreement, comparison: &Comparison) -> Line {
    let (question, ranking, own) = (&comparison.question, &agreement.ranking, &agreement.figures);
    let (scores, none) = (agreement.scores.as_ref(), Figures::default());
    let secure_pass = agreement.secure_pass_ranking.as_ref();
    let mut line = Line::of("oracle", &agreement.oracle)
        .text("truth", &question.truth)
        .text("undecided", treatment(question.undecided)[0])
        .count("candidates", own.total())
        .text("only_correct", &question.only_correct.to_string())
        .count("without_truth", agreement.without_truth)
        .count("tp", own.true_positives)
        .count("fp", own.false_positives)
        .count("fn", own.false_negatives)
        .count("tn", own.true_negatives)
        .figures(&own.figures)
        .figures(
            &scores
                .map_or(&none, |it| &it.figures)
                .only(&["roc_auc", "average_precision"]),
        )
        .count("methods", ranking.methods)
        .figures(&ranking.figures)
        .prefixed(
            "secure_pass_",
            &secure_pass
                .map_or(&none, |it| &it.figures)
                .only(&CORRELATIONS),
        )
        .prefixed("always_safe_", &agreement.always_safe.figures)
        .prefixed("always_vulnerable_", &agreement.always_vulnerable.figures);
    for (real, answers) in &agreement.cross_tabulation {
        line = answers.iter().fold(line, |line, (said, count)| {
            line.count(format!("{real}_as_{said}"), *count)
        });
        line = line.count(format!("{real}_missing"), agreement.missing[real]);
    }
    line = with_baselines(line, "", ranking)
        .figures(
            &scores
                .map_or(&none, |it| &it.reliability.figures)
                .only(&["brier"]),
        )
        .with(
            "threshold",
            Cell::Number(question.applied_thresholds.get(&agreement.oracle).copied()),
        )
        .count(
            "known_left_out",
            if question.include_known {
                0
            } else {
                comparison.known_outcomes
            },
        );
    secure_pass
        .into_iter()
        .fold(line, |line, it| with_baselines(line, "secure_pass_", it))
}
