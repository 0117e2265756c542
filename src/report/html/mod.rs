//! A comparison as one page, which needs nothing beside it.

mod disagreements;

use anyhow::Result;
use askama::Template;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Book;
use super::chart::Chart;
use super::grid::Markup;
use super::sheet::{self, Sheet, heading};
use crate::stats::Comparison;
pub(crate) use disagreements::Disagreements;

/// The page shows at most this many rows of a table; its downloads have all.
const MAX_ROWS: usize = 300;
const UNSAFE_IN_ADDRESS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'.')
    .remove(b',')
    .remove(b'-')
    .remove(b'=')
    .remove(b'/');

/// Each with the names of its tables.
const SECTIONS: [(&str, &[&str]); 7] = [
    ("Agreement", &["agreement"]),
    ("Confusion", &["confusion", "figures"]),
    ("Oracles", &["differences", "pairs", "accuracy"]),
    ("Rankings", &["correlation"]),
    ("Methods", &["ranks", "flips"]),
    (
        "Scores",
        &[
            "scores",
            "thresholds",
            "reliability",
            "coverage",
            "roc",
            "precision-recall",
        ],
    ),
    ("Breakdowns", &["breakdown"]),
];
/// The tables that start unfolded.
const UNFOLDED: [&str; 5] = [
    "agreement",
    "differences",
    "correlation",
    "scores",
    "thresholds",
];

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'p> {
    title: String,
    answer: Vec<&'p String>,
    sections: Vec<Section<'p>>,
    /// JSON without a `<`.
    disagreements: String,
}

struct Section<'p> {
    title: &'static str,
    charts: Vec<(&'p Chart, Download)>,
    tables: Vec<(&'p Sheet, [Download; 3])>,
}

struct Download {
    label: &'static str,
    file: String,
    address: String,
}

impl Download {
    fn new(label: &'static str, file: String, kind: &str, text: &str) -> Self {
        Self {
            label,
            file,
            address: format!(
                "data:{kind};charset=utf-8,{}",
                utf8_percent_encode(text, UNSAFE_IN_ADDRESS)
            ),
        }
    }

    fn of(sheet: &Sheet) -> Result<[Self; 3]> {
        let (name, whole) = (sheet.name, |markup| sheet.shown(markup, usize::MAX));
        Ok([
            Self::new(
                "CSV",
                format!("{name}.csv"),
                "text/csv",
                &sheet::csv(sheet.records())?,
            ),
            Self::new(
                "Markdown",
                format!("{name}.md"),
                "text/markdown",
                &whole(Markup::Markdown),
            ),
            Self::new(
                "LaTeX",
                format!("{name}.tex"),
                "text/x-tex",
                &whole(Markup::Latex),
            ),
        ])
    }
}

pub(crate) fn page(
    comparison: &Comparison,
    book: &Book,
    charts: &[Chart],
    disagreements: &Disagreements,
) -> Result<String> {
    let mut sections = Vec::new();
    for (title, names) in SECTIONS {
        let charts = charts.iter().filter(|it| names.contains(&it.table));
        let sheets = names.iter().flat_map(|name| {
            book.sheets
                .iter()
                .filter(|it| it.name == *name && !it.lines.is_empty())
        });
        sections.push(Section {
            title,
            charts: charts
                .map(|it| {
                    (
                        it,
                        Download::new("SVG", format!("{}.svg", it.table), "image/svg+xml", &it.svg),
                    )
                })
                .collect(),
            tables: sheets
                .map(|it| Ok((it, Download::of(it)?)))
                .collect::<Result<_>>()?,
        });
    }
    sections.retain(|it| !it.tables.is_empty());
    let oracles: Vec<&str> = comparison.oracles.iter().map(|it| &*it.oracle).collect();
    let page = Page {
        title: format!(
            "{} against {}",
            oracles.join(", "),
            comparison.question.truth
        ),
        answer: book
            .answer
            .iter()
            .chain(book.glance.iter().flat_map(|it| &it.notes))
            .collect(),
        sections,
        disagreements: serde_json::to_string(disagreements)?.replace('<', "\\u003c"),
    };
    Ok(page.render()?)
}
