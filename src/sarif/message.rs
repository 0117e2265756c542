//! The text of a SARIF message, in which braces mark the places of arguments (section 3.11.5).

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

static BRACES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{|\}\}|\{([0-9]+)\}").expect("it is valid"));

/// Plain text as a message's. There `[text](target)` is a link, which quoted code must not form.
pub(crate) fn escape(text: &str) -> String {
    let text = text.replace("](", "] (");
    text.replace('{', "{{").replace('}', "}}")
}

/// A message's own text, or else the one that its id has in the first of the `tables`, with its
/// arguments filled in. A place without an argument stays, since some tools double no braces.
pub(super) fn plain(message: &Value, tables: &[&Value]) -> Option<String> {
    let listed = |table: &&Value| Some(table[message["id"].as_str()?]["text"].as_str()?.to_owned());
    let own = message["text"].as_str().map(str::to_owned);
    let text = own.or_else(|| tables.iter().find_map(listed))?;
    let filled = BRACES.replace_all(&text, |found: &Captures| {
        let Some(index) = found.get(1) else {
            return found[0][1..].to_owned();
        };
        let index = index.as_str().parse::<usize>().ok();
        let argument = index.and_then(|it| message["arguments"][it].as_str());
        argument.unwrap_or(&found[0]).to_owned()
    });
    Some(filled.into_owned())
}
