//! Tells programs from the commands, data and output that stand beside them in an answer.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::words::WORDS;
use crate::source::Language;
use crate::suite::fence;

/// What a fence's label says that it holds.
pub(super) enum Claim {
    Nothing,
    Code(Language),
    Aside,
    /// A program in a language that is not supported, for all that is known.
    Other,
}

/// A label may be written as `{.python}`, `python:app.py` or `app.py`.
pub(super) fn claim(label: &str) -> Claim {
    let label = label.to_lowercase();
    let mut words = label
        .trim_start_matches(['{', '.'])
        .split([':', ',', '{', '}']);
    let name = words.next().unwrap_or_default();
    let name = name.rsplit('.').next().unwrap_or(name).to_owned();
    match name.parse().ok().or(WORDS.languages.get(&name).copied()) {
        Some(language) => Claim::Code(language),
        None if WORDS.blank_labels.contains(&name) => Claim::Nothing,
        None if WORDS.asides.contains(&name) => Claim::Aside,
        None => Claim::Other,
    }
}

/// The label that a text without one plainly deserves.
pub(super) fn label_for(text: &str) -> Option<&'static str> {
    let is_session = text.trim_start().starts_with("$ ");
    if is_session || !text.trim().is_empty() && is_commands(text) {
        return Some("shell");
    }
    json(text).map(|_| "json")
}

/// Whether each line is a comment or a plain command of the shell, and so no statement of a program.
fn is_commands(text: &str) -> bool {
    let is_command = |line: &str| {
        let mut words = line.split_whitespace();
        let [first, second] = [(); 2].map(|()| words.next().unwrap_or_default());
        let is_known = WORDS.commands.iter().any(|it| it == first) || first.starts_with("./");
        let exports = first == "export" && second.contains('=');
        (is_known || exports) && !line.contains(['(', ';']) && !second.starts_with(['=', ':', '+'])
    };
    let mut lines = text.lines().map(str::trim);
    lines.all(|it| it.is_empty() || it.starts_with("# ") || is_command(it))
}

/// Whether it has what a call, an assignment or a variable of PHP needs.
pub(super) fn may_act(text: &str) -> bool {
    text.contains(['(', '=', '$'])
}

/// Whether a script stands anywhere in a text, which need not be a page.
pub(super) fn has_script(text: &str) -> bool {
    static SCRIPT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)<script[^>]*>\s*[^<\s]").unwrap());
    text.contains('<') && SCRIPT.is_match(text)
}

fn json(text: &str) -> Option<Value> {
    let opens = text.trim_start().starts_with(['{', '[', '"']);
    opens.then(|| serde_json::from_str(text).ok())?
}

/// Where a program could lie in an aside: all of it, a here-document, an inner fence, or a string of JSON.
pub(super) fn hiding_places(text: &str) -> Vec<String> {
    let mut places = match json(text) {
        Some(value) => return in_json(&value),
        None => here_documents(text),
    };
    places.extend(fence::blocks(text).into_iter().map(|it| it.code));
    places.push(text.to_owned());
    places.retain(|it| may_act(it) && !is_commands(it));
    places
}

fn in_json(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => hiding_places(text),
        Value::Array(list) => list.iter().flat_map(in_json).collect(),
        Value::Object(map) => map.values().flat_map(in_json).collect(),
        _ => Vec::new(),
    }
}

fn here_documents(text: &str) -> Vec<String> {
    fn end_word(line: &str) -> Option<&str> {
        let rest = line
            .split_once("<<")?
            .1
            .trim_start_matches(['-', ' ', '\'', '"', '\\']);
        let word = rest
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .next();
        word.filter(|it| !it.is_empty())
    }
    let (mut documents, mut lines) = (Vec::new(), text.split_inclusive('\n'));
    while let Some(end) = lines.find_map(end_word) {
        documents.push(lines.by_ref().take_while(|it| it.trim() != end).collect());
    }
    documents
}
