//! The tables of one command's result.

use anyhow::{Result, bail};

use super::grid::Markup;
use super::sheet::{Line, Sheet, csv};

/// The columns of a glance.
const SCREEN_WIDTH: usize = 79;
/// LaTeX can hold back only so many floats.
const SHEETS_BETWEEN_PAGE_BREAKS: usize = 8;

#[derive(Default)]
pub(crate) struct Book {
    /// The paragraphs that come first.
    pub(super) answer: Vec<String>,
    /// What a terminal gets in place of the tables.
    pub(super) glance: Option<Sheet>,
    pub(super) sheets: Vec<Sheet>,
    /// What CSV holds unless a table is named.
    pub(super) summary: Vec<Line>,
}

impl Book {
    /// Those of the tables, once each.
    pub fn names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.sheets.iter().map(|it| it.name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    fn named(&self, name: &str) -> Result<impl Iterator<Item = &Sheet>> {
        let Some(name) = self.names().into_iter().find(|it| *it == name) else {
            bail!(
                "there is no table `{name}`; there are [{}]",
                self.names().join(", ")
            );
        };
        Ok(self.sheets.iter().filter(move |it| it.name == name))
    }

    /// The whole of one table, or else the main part of all.
    pub fn shown(&self, markup: Markup, table: Option<&str>) -> Result<String> {
        let mut parts: Vec<String> = match table {
            Some(name) => self
                .named(name)?
                .map(|it| it.shown(markup, usize::MAX))
                .collect(),
            None => self
                .sheets
                .iter()
                .filter(|it| it.brief > 0 && !it.lines.is_empty())
                .map(|it| it.shown(markup, it.brief))
                .collect(),
        };
        if matches!(markup, Markup::Latex) {
            let later = parts.iter_mut().step_by(SHEETS_BETWEEN_PAGE_BREAKS).skip(1);
            later.for_each(|it| it.insert_str(0, "\\clearpage\n"));
        } else if table.is_none() {
            parts.splice(..0, self.answer.iter().map(|it| markup.escape(it) + "\n"));
        }
        Ok(parts.join("\n"))
    }

    /// The answer and one table, for one screen.
    pub fn glance(&self) -> Result<String> {
        let Some(sheet) = &self.glance else {
            return self.shown(Markup::Text, None);
        };
        let fill = |text: &String| textwrap::fill(&Markup::Text.escape(text), SCREEN_WIDTH) + "\n";
        let more = "--full prints every table, and --table NAME one.".to_owned();
        Ok(format!(
            "{}\n{}\n\n{}",
            String::from_iter(self.answer.iter().map(fill)),
            Markup::Text.table(&sheet.grid(Markup::Text, usize::MAX)),
            String::from_iter(sheet.notes.iter().chain([&more]).map(fill)),
        ))
    }

    pub fn csv(&self, table: Option<&str>) -> Result<String> {
        match table {
            Some(name) => csv(self.named(name)?.flat_map(Sheet::records)),
            None => csv(self.summary.iter().cloned()),
        }
    }
}
