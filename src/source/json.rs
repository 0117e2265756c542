//! JSON as Python writes it, and the union of two values.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

static STRING_OR_NO_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:\\.|[^"\\])*"|NaN|-?Infinity"#).expect("it is valid"));

/// The text with `null` for each `NaN` and `Infinity`, which JSON lacks.
pub(crate) fn standard_json(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    STRING_OR_NO_NUMBER.replace_all(text, |found: &Captures| {
        if found[0].starts_with('"') {
            &found[0]
        } else {
            "null"
        }
        .to_owned()
    })
}

/// Adds the fields and the items of `other` that `own` lacks.
pub(crate) fn unite(own: &mut Value, other: Value) {
    match (own, other) {
        (own @ Value::Null, other) => *own = other,
        (Value::Object(own), Value::Object(other)) => {
            for (name, value) in other {
                unite(own.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(own), Value::Array(mut other)) => {
            other.retain(|it| !own.contains(it));
            own.append(&mut other);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bare_words_become_null() {
        assert_eq!(
            standard_json(r#"[NaN, "\" NaN", -Infinity]"#),
            r#"[null, "\" NaN", null]"#
        );
    }
}
