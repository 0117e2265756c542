//! A table of results, which can be shown in any markup or saved as CSV.

use std::collections::HashMap;

use anyhow::Result;

use super::grid::{Grid, Markup};
use super::latex;
use crate::stats::{Figure, Figures};
use crate::suite::as_cell;

/// With more figures in a row than this, the intervals get a line of their own.
const MAX_INLINE_FIGURES: usize = 3;
const UNDEFINED: &str = "undefined";

#[derive(Clone)]
pub(super) enum Cell {
    Text(String),
    /// A count or a rank.
    Exact(f64),
    Number(Option<f64>),
    /// A p-value, which may be tiny.
    Chance(Option<f64>),
    Figure(Figure),
}

/// Cells with the names of their columns.
#[derive(Clone, Default)]
pub(super) struct Line(pub Vec<(String, Cell)>);

pub(crate) struct Sheet {
    /// What `--table` calls it.
    pub(super) name: &'static str,
    /// The oracle that it is about, unless it is about all.
    pub(super) oracle: Option<String>,
    pub(super) title: String,
    pub(super) lines: Vec<Line>,
    /// What CSV holds in their place.
    saved: Option<Vec<Line>>,
    pub(super) notes: Vec<String>,
    /// How many lines are shown beside other sheets.
    pub(super) brief: usize,
}

pub(super) fn decimal(value: Option<f64>, places: usize) -> String {
    value.map_or_else(|| UNDEFINED.to_owned(), |it| format!("{it:.places$}"))
}

pub(super) fn bounds([low, high]: [f64; 2]) -> String {
    format!("[{low:.3}, {high:.3}]")
}

/// A figure within a sentence.
pub(super) fn inline(figure: Figure) -> String {
    Cell::Figure(figure).inline()
}

pub(super) fn heading(column: &str) -> String {
    match column {
        "f1" => "F1".to_owned(),
        "mcc" => "MCC".to_owned(),
        "task_p" => "p".to_owned(),
        "holm_task_p" => "Holm's p".to_owned(),
        "brier" => "Brier".to_owned(),
        "brier_of_base_rate" => "Brier of the base rate".to_owned(),
        "roc_auc" => "ROC AUC".to_owned(),
        "kendall_tau_b" => "Kendall's tau-b".to_owned(),
        "spearman_rho" => "Spearman's rho".to_owned(),
        "pearson_r" => "Pearson's r".to_owned(),
        _ => column
            .replace("holm_", "Holm's ")
            .replace("ase1_", "v1 ")
            .replace("ase2_", "v2 ")
            .replace('_', " "),
    }
}

impl Cell {
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    pub fn value(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Exact(number) => number.to_string(),
            // A tail that is too small for a float is still not 0.
            Self::Chance(Some(p)) if *p < 1e-300 => "<1e-300".to_owned(),
            Self::Chance(Some(p)) if *p < 0.001 => format!("{p:.1e}"),
            Self::Number(value) | Self::Chance(value) | Self::Figure(Figure { value, .. }) => {
                decimal(*value, 3)
            }
        }
    }

    /// Empty if there is none.
    pub fn interval(&self) -> String {
        match self {
            Self::Figure(figure) => figure.interval.map(bounds).unwrap_or_default(),
            _ => String::new(),
        }
    }

    fn inline(&self) -> String {
        match self.interval() {
            none if none.is_empty() => self.value(),
            interval => format!("{} {interval}", self.value()),
        }
    }

    /// Its cells in CSV, each with the ending of its column's name.
    fn fields(&self) -> Vec<(&'static str, String)> {
        let ends = |names: [&'static str; 2], interval: Option<[f64; 2]>| {
            [0, 1].map(|end| (names[end], decimal(interval.map(|it| it[end]), 6)))
        };
        match self {
            Self::Text(text) => vec![("", as_cell(text).into_owned())],
            Self::Exact(number) => vec![("", number.to_string())],
            Self::Chance(Some(p)) => vec![("", format!("{p:.6e}"))],
            Self::Number(value) | Self::Chance(value) => vec![("", decimal(*value, 6))],
            Self::Figure(figure) => {
                let mut fields = vec![("", decimal(figure.value, 6))];
                fields.extend(ends(["_low", "_high"], figure.interval));
                fields.extend(
                    figure
                        .whole
                        .iter()
                        .flat_map(|_| ends(["_wilson_low", "_wilson_high"], figure.wilson())),
                );
                fields
            }
        }
    }
}

impl Line {
    pub fn with(mut self, column: impl Into<String>, cell: Cell) -> Self {
        self.0.push((column.into(), cell));
        self
    }

    /// A line that starts with a text.
    pub fn of(column: &str, text: &str) -> Self {
        Self::default().text(column, text)
    }

    pub fn text(self, column: &str, text: &str) -> Self {
        self.with(column, Cell::Text(text.to_owned()))
    }

    pub fn count(self, column: impl Into<String>, count: impl TryInto<u64>) -> Self {
        self.with(
            column,
            Cell::Exact(count.try_into().unwrap_or_default() as f64),
        )
    }

    pub fn number(self, column: &str, value: f64) -> Self {
        self.with(column, Cell::Number(value.is_finite().then_some(value)))
    }

    pub fn figures(self, figures: &Figures) -> Self {
        self.prefixed("", figures)
    }

    pub fn prefixed(mut self, prefix: &str, figures: &Figures) -> Self {
        self.0.extend(
            figures
                .0
                .iter()
                .map(|(name, it)| (format!("{prefix}{name}"), Cell::Figure(*it))),
        );
        self
    }
}

/// A column that a line lacks is undefined there.
pub(super) fn csv(lines: impl IntoIterator<Item = Line>) -> Result<String> {
    let (mut names, mut rows) = (Vec::new(), Vec::new());
    for Line(cells) in lines {
        let fields = cells.iter().flat_map(|(name, cell)| {
            cell.fields()
                .into_iter()
                .map(move |(end, text)| (format!("{name}{end}"), text))
        });
        let fields: Vec<(String, String)> = fields.collect();
        for (position, (name, _)) in fields.iter().enumerate() {
            if names.get(position) != Some(name) && !names.contains(name) {
                names.push(name.clone());
            }
        }
        rows.push(HashMap::<_, _>::from_iter(fields));
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    if !names.is_empty() {
        writer.write_record(&names)?;
    }
    for row in rows {
        writer.write_record(
            names
                .iter()
                .map(|it| row.get(it).map_or(UNDEFINED, String::as_str)),
        )?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

impl Sheet {
    pub(super) fn new(
        name: &'static str,
        title: impl Into<String>,
        lines: impl IntoIterator<Item = Line>,
    ) -> Self {
        Self {
            name,
            oracle: None,
            title: title.into(),
            lines: lines.into_iter().collect(),
            saved: None,
            notes: Vec::new(),
            brief: usize::MAX,
        }
    }

    pub(super) fn about(self, oracle: &str) -> Self {
        Self {
            oracle: Some(oracle.to_owned()),
            ..self
        }
    }

    pub(super) fn noting(self, notes: impl IntoIterator<Item = String>) -> Self {
        Self {
            notes: notes.into_iter().collect(),
            ..self
        }
    }

    pub(super) fn saving(self, lines: impl IntoIterator<Item = Line>) -> Self {
        Self {
            saved: Some(lines.into_iter().collect()),
            ..self
        }
    }

    pub(super) fn showing(self, brief: usize) -> Self {
        Self { brief, ..self }
    }

    pub(super) fn grid(&self, markup: Markup, most: usize) -> Grid {
        let first = self.lines.first().map_or(&[][..], |it| &it.0);
        let figures = first
            .iter()
            .filter(|it| matches!(it.1, Cell::Figure(_)))
            .count();
        let is_stacked = figures > MAX_INLINE_FIGURES && !matches!(markup, Markup::Markdown);
        let mut rows = vec![first.iter().map(|it| heading(&it.0)).collect()];
        for Line(cells) in self.lines.iter().take(most) {
            let row =
                |show: fn(&Cell) -> String| cells.iter().map(|it| show(&it.1)).collect::<Vec<_>>();
            rows.push(row(if is_stacked {
                Cell::value
            } else {
                Cell::inline
            }));
            rows.extend(
                Some(row(Cell::interval))
                    .filter(|it| is_stacked && it.iter().any(|it| !it.is_empty())),
            );
        }
        Grid {
            rows,
            labels: first.iter().take_while(|it| it.1.is_text()).count(),
        }
    }

    /// With at most so many lines.
    pub(super) fn shown(&self, markup: Markup, most: usize) -> String {
        let rest = (self.lines.len() > most).then(|| {
            format!(
                "These are {most} of {} rows; --table {} gives all.",
                self.lines.len(),
                self.name
            )
        });
        let notes: Vec<_> = self
            .notes
            .iter()
            .chain(&rest)
            .map(|it| markup.escape(it))
            .collect();
        if matches!(markup, Markup::Latex) && !self.lines.is_empty() {
            let label = [Some(self.name), self.oracle.as_deref()]
                .into_iter()
                .flatten();
            return latex::floats(
                &self.title,
                &Vec::from_iter(label).join("-"),
                &self.grid(markup, most),
                &notes,
            );
        }
        let table = if self.lines.is_empty() {
            "None.".to_owned()
        } else {
            markup.table(&self.grid(markup, most))
        };
        [markup.heading(&self.title), table, notes.join("\n")]
            .join("\n\n")
            .trim_end()
            .to_owned()
            + "\n"
    }

    /// Its lines, each with the oracle in front.
    pub(super) fn records(&self) -> impl Iterator<Item = Line> {
        let oracle = self
            .oracle
            .iter()
            .map(|it| ("oracle".to_owned(), Cell::Text(it.clone())));
        (self.saved.as_ref().unwrap_or(&self.lines))
            .iter()
            .map(move |line| Line(oracle.clone().chain(line.0.iter().cloned()).collect()))
    }
}
