//! The tables of `compare`.

use super::counted;
use super::sheet::{Book, Cell, Line, Sheet, bounds, inline};
use crate::stats::{
    Agreement, Bootstrap, Comparison, Curves, Difference, Figure, Figures, Measured, Point,
    Question, Ranking, Undecided,
};

/// How many flipped pairs are shown beside the other tables.
const BRIEF_FLIPS: usize = 10;

pub(crate) fn book(comparison: &Comparison) -> Book {
    let (question, mut sheets) = (&comparison.question, vec![overview(comparison)]);
    for agreement in &comparison.oracles {
        let oracle = &agreement.oracle;
        let mut own = vec![
            confusion(agreement, &question.truth),
            figures(agreement, &question.truth),
        ];
        own.extend(rankings(agreement, &question.truth));
        own.extend(agreement.scores.iter().flat_map(|it| scores(oracle, it)));
        sheets.extend(own.into_iter().map(|it| it.about(oracle)));
    }
    sheets.extend(pairs(comparison));
    sheets.extend((!question.by.is_empty()).then(|| breakdown(comparison)));
    Book {
        sheets,
        summary: comparison
            .oracles
            .iter()
            .map(|it| summary(it, question))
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

fn rankings(agreement: &Agreement, truth: &str) -> [Sheet; 3] {
    let (oracle, start) = (&agreement.oracle, |it: &Ranking| {
        Line::of("measure", it.measure)
    });
    let correlations = agreement.rankings().map(|it| {
        start(it)
            .count("methods", it.methods)
            .figures(&it.figures)
            .count("flipped_pairs", it.flipped_pairs)
    });
    let places = agreement.rankings().rev().flat_map(|ranking| {
        ranking.places.iter().map(move |it| {
            let line = start(ranking)
                .text("method", &it.method)
                .figures(&it.figures);
            line.with("rank_by_truth", Cell::Exact(it.rank_by_truth))
                .with("rank_by_oracle", Cell::Exact(it.rank_by_oracle))
        })
    });
    let flips = agreement.rankings().rev().flat_map(|ranking| {
        ranking.flips.iter().map(move |it| {
            let line = start(ranking)
                .text("ahead_by_truth", &it.ahead_by_truth)
                .text("ahead_by_oracle", &it.ahead_by_oracle);
            line.number("lead_by_truth", it.lead_by_truth)
                .number("lead_by_oracle", it.lead_by_oracle)
        })
    });
    let cut = agreement
        .rankings()
        .filter(|it| it.flips.len() < it.flipped_pairs);
    let cut = cut.map(|it| {
        format!(
            "By {}, only the widest {} of {} flips are kept.",
            it.measure,
            it.flips.len(),
            it.flipped_pairs
        )
    });
    [
        Sheet::new(
            "correlation",
            format!("How alike {oracle} and {truth} rank the methods"),
            correlations,
        ),
        Sheet::new(
            "ranks",
            format!("The methods by {truth} and by {oracle}"),
            places,
        )
        .showing(0),
        Sheet::new(
            "flips",
            format!("Pairs of methods that {oracle} and {truth} order oppositely"),
            flips,
        )
        .noting(cut)
        .showing(BRIEF_FLIPS),
    ]
}

fn scores(oracle: &str, curves: &Curves) -> [Sheet; 4] {
    let areas = Line::default()
        .count("candidates", curves.candidates)
        .figures(&curves.figures);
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

fn pairs(comparison: &Comparison) -> [Sheet; 2] {
    let test = |line: Line, it: &Difference| {
        let line = line
            .count("only_first", it.only_first)
            .count("only_second", it.only_second)
            .figures(&it.figures);
        line.with("p", Cell::Chance(it.p))
            .with("holm_p", Cell::Chance(it.holm_p))
    };
    let starts = || {
        comparison.pairs.iter().map(|it| {
            (
                Line::of("first", &it.first)
                    .text("second", &it.second)
                    .count("candidates", it.candidates),
                it,
            )
        })
    };
    let flags = starts().map(|(line, it)| test(line.figures(&it.figures), &it.flags));
    let right = starts().filter_map(|(line, it)| Some(test(line, it.right.as_ref()?)));
    let caveat = || {
        "The p-values are McNemar's, which takes the candidates to be independent. The intervals do not.".to_owned()
    };
    let fleiss = &comparison.fleiss;
    let overall = format!(
        "Fleiss' kappa of all {} oracles, on {}: {}.",
        fleiss.oracles,
        counted(fleiss.candidates as usize, "candidate"),
        inline(fleiss.figures.get("kappa"))
    );
    [
        Sheet::new("pairs", "Pairs of oracles: which flags more", flags)
            .noting([overall, caveat()]),
        Sheet::new(
            "accuracy",
            "Pairs of oracles: which is right more often",
            right,
        )
        .noting([caveat()]),
    ]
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

/// Figures that may be absent, under the names of those that are always there.
fn like(names: &[&str], figures: Option<&Figures>) -> Figures {
    Figures(
        names
            .iter()
            .map(|name| {
                (
                    (*name).to_owned(),
                    figures.map(|it| it.get(name)).unwrap_or_default(),
                )
            })
            .collect(),
    )
}

/// All about one oracle.
fn summary(agreement: &Agreement, question: &Question) -> Line {
    let (ranking, own) = (&agreement.ranking, &agreement.figures);
    let correlations: Vec<&str> = ranking.figures.0.iter().map(|it| &*it.0).collect();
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
        .figures(&like(
            &["roc_auc", "average_precision"],
            agreement.scores.as_ref().map(|it| &it.figures),
        ))
        .count("methods", ranking.methods)
        .figures(&ranking.figures)
        .prefixed(
            "secure_pass_",
            &like(
                &correlations,
                agreement.secure_pass_ranking.as_ref().map(|it| &it.figures),
            ),
        )
        .prefixed("always_safe_", &agreement.always_safe.figures)
        .prefixed("always_vulnerable_", &agreement.always_vulnerable.figures);
    for (real, answers) in &agreement.cross_tabulation {
        line = answers.iter().fold(line, |line, (said, count)| {
            line.count(format!("{real}_as_{said}"), *count)
        });
        line = line.count(format!("{real}_missing"), agreement.missing[real]);
    }
    line
}
