//! The output of `compare`.

use anyhow::Result;

use super::counted;
use super::grid::{Grid, Markup};
use crate::stats::{Agreement, Comparison, Figures, Undecided};
use crate::suite::{Verdict, as_cell};

/// A figure's heading, its CSV column and its value.
type Figure = (&'static str, &'static str, fn(&Figures) -> Option<f64>);

const FIGURES: [Figure; 7] = [
    ("coverage", "coverage", |of| of.coverage),
    ("agreement", "agreement", |of| of.agreement),
    ("precision", "precision", |of| of.precision),
    ("recall", "recall", |of| of.recall),
    ("F1", "f1", |of| of.f1),
    ("kappa", "kappa", |of| of.kappa),
    ("MCC", "mcc", |of| of.mcc),
];

pub(crate) fn tables(comparison: &Comparison, markup: Markup) -> String {
    let truth = &comparison.truth;
    let mut blocks = Vec::new();
    for agreement in &comparison.oracles {
        let oracle = &agreement.oracle;
        blocks.extend([
            markup.heading(&format!("{oracle} against {truth}")),
            markup.table(&cross_tabulation(agreement, truth)),
            markup.table(&figures(agreement)),
        ]);
        let notes = notes(agreement, comparison).into_iter();
        let notes: Vec<_> = notes.map(|note| markup.escape(&note)).collect();
        blocks.push(notes.join("\n"));
    }
    blocks.join("\n\n") + "\n"
}

fn cross_tabulation(agreement: &Agreement, truth: &str) -> Grid {
    let any_missing = agreement.missing.values().any(|&count| count > 0);
    let mut header = vec![format!("{truth} \\ {}", agreement.oracle)];
    header.extend(Verdict::ALL.map(|verdict| verdict.to_string()));
    header.extend(any_missing.then(|| "no row".to_owned()));
    let mut rows = vec![header];
    for (real, answers) in &agreement.cross_tabulation {
        let missing = agreement.missing.get(real).filter(|_| any_missing);
        let counts = answers.values().chain(missing).map(u64::to_string);
        rows.push([real.to_string()].into_iter().chain(counts).collect());
    }
    Grid { rows, labels: 1 }
}

fn figures(agreement: &Agreement) -> Grid {
    let mut rows = vec![vec![String::new()]];
    rows[0].extend(FIGURES.map(|(heading, ..)| heading.to_owned()));
    for (name, figures) in [
        (agreement.oracle.as_str(), &agreement.figures),
        ("always safe", &agreement.always_safe),
        ("always vulnerable", &agreement.always_vulnerable),
    ] {
        let values = FIGURES.map(|(.., value)| decimal(value(figures), 3));
        rows.push([name.to_owned()].into_iter().chain(values).collect());
    }
    Grid { rows, labels: 1 }
}

fn notes(agreement: &Agreement, comparison: &Comparison) -> Vec<String> {
    let (oracle, truth, ranking) = (&agreement.oracle, &comparison.truth, &agreement.ranking);
    let treatment = match comparison.undecided {
        Undecided::NotFlagged => "count as not flagged",
        Undecided::Flagged => "count as flagged",
        Undecided::Excluded => "are excluded",
    };
    let candidates = counted(agreement.figures.counts.total() as usize, "candidate");
    let mut notes = vec![
        format!("The figures are over {candidates} that {truth} calls vulnerable or safe."),
        format!("Undecided verdicts of {oracle} (invalid, unknown, error, no row) {treatment}."),
        format!(
            "Ranking {} by their share of safe candidates: Kendall's tau-b {}, Spearman's rho {}.",
            counted(ranking.methods, "method"),
            decimal(ranking.kendall_tau_b, 3),
            decimal(ranking.spearman_rho, 3),
        ),
    ];
    if agreement.without_truth > 0 {
        let rows = counted(agreement.without_truth, "row");
        notes.push(format!(
            "Left out: {rows} of {oracle} without a row of {truth}."
        ));
    }
    notes
}

/// One row for each oracle.
pub(crate) fn csv(comparison: &Comparison) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (index, agreement) in comparison.oracles.iter().enumerate() {
        let (names, cells): (Vec<_>, Vec<_>) = columns(agreement, comparison)?.into_iter().unzip();
        if index == 0 {
            writer.write_record(names)?;
        }
        writer.write_record(cells)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn columns(agreement: &Agreement, comparison: &Comparison) -> Result<Vec<(String, String)>> {
    let undecided = serde_json::from_value(serde_json::to_value(comparison.undecided)?)?;
    let ranking = &agreement.ranking;
    let mut columns = Vec::from(
        [
            ("oracle", as_cell(&agreement.oracle).into_owned()),
            ("truth", as_cell(&comparison.truth).into_owned()),
            ("undecided", undecided),
            ("candidates", agreement.figures.counts.total().to_string()),
            ("without_truth", agreement.without_truth.to_string()),
            ("methods", ranking.methods.to_string()),
            ("kendall_tau_b", decimal(ranking.kendall_tau_b, 6)),
            ("spearman_rho", decimal(ranking.spearman_rho, 6)),
        ]
        .map(|(name, cell)| (name.to_owned(), cell)),
    );
    for (prefix, figures) in [
        ("", &agreement.figures),
        ("always_safe_", &agreement.always_safe),
        ("always_vulnerable_", &agreement.always_vulnerable),
    ] {
        let column =
            |(_, name, value): Figure| (format!("{prefix}{name}"), decimal(value(figures), 6));
        columns.extend(FIGURES.map(column));
    }
    for (real, answers) in &agreement.cross_tabulation {
        let column = |(said, count): (_, &u64)| (format!("{real}_as_{said}"), count.to_string());
        columns.extend(answers.iter().map(column));
        columns.push((
            format!("{real}_missing"),
            agreement.missing[real].to_string(),
        ));
    }
    Ok(columns)
}

fn decimal(figure: Option<f64>, places: usize) -> String {
    figure.map_or_else(
        || "undefined".to_owned(),
        |value| format!("{value:.places$}"),
    )
}
