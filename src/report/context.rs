//! The output of `context`.

use anyhow::Result;

use super::Book;
use super::grid::Markup;
use super::sheet::{Cell, Line, Sheet};
use super::{counted, one_line, printable};
use crate::context::score::Scores;
use crate::context::{Block, Context};
use crate::source::{LineRange, Snapshot};
use crate::suite::fence;

/// A sentence with its quoted code as spans. If that code has backticks of its own, all is plain text.
fn with_code(sentence: &str) -> String {
    if sentence.contains("``") || !sentence.matches('`').count().is_multiple_of(2) {
        return Markup::Markdown.escape(sentence);
    }
    let parts = sentence
        .split('`')
        .enumerate()
        .map(|(at, part)| match at % 2 {
            0 => Markup::Markdown.escape(part),
            _ => format!("`{}`", one_line(part)),
        });
    parts.collect()
}

pub(crate) fn markdown(context: &Context, snapshot: &Snapshot) -> Result<String> {
    let mut parts = Vec::new();
    for Block {
        file,
        lines: [first, last],
        role,
        reason,
        ..
    } in &context.blocks
    {
        let source = snapshot.read(file)?;
        let code = source
            .map(|it| printable(&it.text[it.byte_range(LineRange::new(*first, *last))]))
            .unwrap_or_default();
        let fence = fence::around(&code);
        let ending: String = file
            .rsplit('.')
            .next()
            .unwrap_or_default()
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .collect();
        let reason = with_code(reason);
        let heading = Markup::Markdown.heading(&format!("{file}:{first}-{last} ({})", role.name()));
        parts.push(format!(
            "{heading}\n\n{reason}\n\n{fence}{ending}\n{}\n{fence}\n",
            code.trim_end()
        ));
    }
    Ok(parts.join("\n"))
}

pub(crate) fn scores(scores: &Scores) -> Book {
    let lines = scores.means.iter().map(|it| {
        let line = Line::of("blocks", it.blocks)
            .text("grain", &it.grain)
            .count("tasks", it.tasks);
        line.with("precision", Cell::Number(it.precision))
            .with("recall", Cell::Number(it.recall))
            .with("f1", Cell::Number(it.f1))
    });
    let note = |tasks: &[String], what: &str| {
        tasks
            .first()
            .map(|first| format!("{} {what}, such as {first}.", counted(tasks.len(), "task")))
    };
    let notes = [
        note(&scores.unanswered, "without an answer scored 0"),
        note(&scores.unmatched, "without gold did not count"),
    ];
    let sheet = Sheet::new("scores", "Means over tasks", lines).noting(notes.into_iter().flatten());
    Book {
        summary: sheet.lines.clone(),
        sheets: vec![sheet],
        ..Book::default()
    }
}
