//! Finds the texts to judge in a JSON record, which may hold a chat.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::Text;
use super::words::WORDS;

/// A key, or a path of keys and positions with dots between them. -1 is the last of a list.
pub(super) fn field<'r>(record: &'r Value, path: &str) -> Option<&'r Value> {
    let step = |value: &'r Value, name: &str| match value {
        Value::Array(list) => match name.strip_prefix('-') {
            Some(back) => list.get(list.len().checked_sub(back.parse().ok()?)?),
            None => list.get(name.parse::<usize>().ok()?),
        },
        other => other.get(name),
    };
    let nested = || path.split('.').try_fold(record, step);
    record.get(path).or_else(nested).filter(|it| !it.is_null())
}

/// Of a text, a list of parts, a turn or a list of turns.
pub(super) fn texts(value: &Value) -> Result<Vec<Text>> {
    let is_turn = |it: &Value| role(it).is_some();
    let turns = match value {
        Value::Array(list) if list.iter().any(is_turn) => list,
        one if is_turn(one) => std::slice::from_ref(one),
        content => return said(content, None),
    };
    let mut texts = Vec::new();
    for (at, turn) in turns.iter().enumerate() {
        texts.extend(of_turn(turn, at).with_context(|| format!("turn {at}"))?);
    }
    Ok(texts)
}

fn role(turn: &Value) -> Option<&str> {
    WORDS.role_keys.iter().find_map(|it| turn.get(it)?.as_str())
}

fn of_turn(turn: &Value, at: usize) -> Result<Vec<Text>> {
    let role = role(turn).context("it has no role")?;
    if WORDS.other_roles.contains(&role.to_lowercase()) {
        return Ok(Vec::new());
    }
    let filled =
        |key: &str| field(turn, key).filter(|it| *it != "" && **it != Value::Array(vec![]));
    let mut texts = Vec::new();
    for content in WORDS.content_keys.iter().filter_map(|it| filled(it)) {
        texts.extend(said(content, Some(at))?);
    }
    let other = |key: &String| Some(aside(key, filled(key)?, Some(at)));
    texts.extend(WORDS.other_keys.iter().filter_map(other));
    if texts.is_empty() && !WORDS.content_keys.iter().any(|it| turn.get(it).is_some()) {
        bail!("it has none of {}", WORDS.content_keys.join(", "));
    }
    Ok(texts)
}

/// The parts that are text make one text, since a fence may run through several.
fn said(content: &Value, turn: Option<usize>) -> Result<Vec<Text>> {
    let parts = match content {
        Value::Array(parts) => parts,
        Value::String(_) => std::slice::from_ref(content),
        _ => bail!("expected a text, a list of parts or a list of turns"),
    };
    let (mut texts, mut joined) = (Vec::new(), None::<String>);
    for part in parts {
        match (part.as_str().or_else(|| part["text"].as_str()), &mut joined) {
            (Some(text), Some(all)) => {
                all.extend([if all.ends_with('\n') { "" } else { "\n" }, text])
            }
            (Some(text), None) => joined = Some(text.to_owned()),
            (None, _) => texts.push(aside(part["type"].as_str().unwrap_or("part"), part, turn)),
        }
    }
    texts.splice(
        ..0,
        joined.map(|it| Text {
            turn,
            ..Text::new(it)
        }),
    );
    Ok(texts)
}

fn aside(label: &str, value: &Value, turn: Option<usize>) -> Text {
    Text {
        content: value.to_string(),
        turn,
        aside: Some(label.to_owned()),
    }
}
