//! The code cells of a Jupyter notebook.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Embedded, Excerpt, Omission};
use crate::source::compiled;
use crate::source::{Language, Unread, standard_json};

/// A string, with the colon that makes it a key.
static STRING: LazyLock<Regex> = LazyLock::new(|| compiled(r#""(?:\\.|[^"\\])*"(\s*:)?"#));
/// One escape, a pair of surrogates, or text without escapes.
static PIECE: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|[^\\]+"));
/// What stands before the Python of a magic that only measures or captures it.
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
    let options = r"(?: +(?:-[nrp] *\d+|-[lsvDT] +\S+|--?\w[\w-]*))*";
    compiled(&format!(
        r"^(\s*)(?:%%capture\b.*|%%?(?:time|timeit|prun){options}(?:[ \t]+|(?mR:$)))"
    ))
});
/// A magic, a shell command or a call for help, and the start of its line.
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"^(\s*(?:[\w., ]+= *)?)(?:![^=]|%[A-Za-z]|\?|[\w.]+\?\??\s*$)"));

pub(super) fn read(notebook: &mut Embedded) {
    if let Err(cause) = read_cells(notebook) {
        let text = &notebook.document.text;
        let all = &Excerpt::new(text, 0..text.len());
        notebook.omit(Omission::Broken, all, format!("it is no notebook: {cause}"));
    }
}

fn read_cells(notebook: &mut Embedded) -> Result<()> {
    let text = &notebook.document.text;
    serde_json::from_str::<IgnoredAny>(&standard_json(text))?;
    // serde keeps no places, so each string gives way to its own.
    let outline = STRING.replace_all(text, |found: &Captures| match found.get(1) {
        Some(_) => found[0].to_owned(),
        None => format!("\"{} {}\"", found.get_match().start(), found[0].len()),
    });
    let outline: Value = serde_json::from_str(&standard_json(&outline))?;
    let word = |value| strings(text, value).map(|it| it.text).unwrap_or_default();

    let cells = outline["cells"].as_array().context("it has no `cells`")?;
    let metadata = &outline["metadata"];
    let names = [
        word(&metadata["kernelspec"]["language"]),
        word(&metadata["language_info"]["name"]),
    ];
    let is_python = |name: &str| name.trim_end_matches(['2', '3']).parse() == Ok(Language::Python);
    let foreign = names.iter().find(|it| !it.is_empty() && !is_python(it));
    for cell in cells {
        if ["markdown", "raw"].contains(&&*word(&cell["cell_type"])) {
            continue;
        }
        let cell = strings(text, &cell["source"])?;
        match foreign {
            _ if cell.text.trim().is_empty() => {}
            Some(name) => {
                let reason = format!("a cell in {name} is not read");
                notebook.omit(Omission::Foreign(Unread::Program), &cell, reason);
            }
            None => add_cell(notebook, &cell),
        }
    }
    Ok(())
}

/// The text of a string of the outline, or of a list of them.
fn strings(text: &str, value: &Value) -> Result<Excerpt> {
    let mut excerpt = Excerpt::default();
    let items = value.as_array().map(Vec::as_slice);
    for item in items.unwrap_or(std::slice::from_ref(value)) {
        let place = item.as_str().and_then(|it| it.split_once(' '));
        let (start, length) = place.context("a cell's `source` is no text")?;
        let (start, length) = (start.parse::<usize>()? + 1, length.parse::<usize>()?);
        for piece in PIECE.find_iter(&text[start..start + length - 2]) {
            let plain = serde_json::from_str::<String>(&format!("\"{}\"", piece.as_str()));
            let origin = start + piece.start()..start + piece.end();
            // Python ends a line at a lone carriage return too.
            let is_lone = |it: &str| it == "\r" && !text[origin.end..].starts_with("\\n");
            let plain = plain.as_deref().unwrap_or("\u{fffd}");
            excerpt.push(if is_lone(plain) { "\n" } else { plain }, origin);
        }
    }
    Ok(excerpt)
}

/// Adds a cell without what IPython adds to Python.
fn add_cell(notebook: &mut Embedded, cell: &Excerpt) {
    let start = cell.text.trim_start();
    if start.starts_with("%%") && !WRAPPER.is_match(start) {
        let reason = "a cell under a magic is not read";
        return notebook.omit(Omission::Foreign(Unread::Program), cell, reason);
    }
    if (notebook.parses)(&cell.text) {
        return notebook.add(cell, "\n");
    }
    let (mut python, mut end, mut goes_on) = (Excerpt::default(), 0, false);
    for line in cell.text.split_inclusive('\n') {
        let bytes = end..end + line.len();
        end = bytes.end;
        let escape = ESCAPE.captures(line);
        if let Some(found) = WRAPPER.captures(line).filter(|_| !goes_on) {
            python.copy(cell, bytes.start..bytes.start + found[1].len());
            python.copy(cell, bytes.start + found[0].len()..end);
        } else if goes_on || escape.is_some() {
            let origin = cell.origin(bytes.clone());
            if let Some(found) = escape.filter(|_| !goes_on) {
                python.copy(cell, bytes.start..bytes.start + found[1].len());
                python.push("get_ipython()\n", origin.clone());
            }
            goes_on = line.trim_end().ends_with('\\');
            let reason = "a magic or a shell command is not read";
            notebook.omit(
                Omission::Foreign(Unread::Aside),
                &Excerpt::new(line, origin),
                reason,
            );
        } else {
            python.copy(cell, bytes);
        }
    }
    notebook.add(&python, "\n");
}
