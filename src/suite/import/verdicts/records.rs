//! The records of a table, or of a JSON or JSON Lines file, as text.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::source::standard_json;
use crate::suite::TableFile;
use crate::suite::import::files;

/// Calls `read` with each record's place and its cells in `columns`. Those that are `required` must exist.
pub(super) fn each(
    path: &Path,
    columns: &[&str],
    required: &[&str],
    mut read: impl FnMut(String, Vec<String>),
) -> Result<()> {
    let (file, content) = (
        path.display().to_string(),
        TableFile::read(path, files::text)?,
    );
    let text = match &content {
        TableFile::Text(_, text) if text.trim_start().starts_with(['[', '{']) => text,
        _ => {
            let table = content.open(required)?;
            let columns: Vec<_> = columns.iter().map(|it| table.column(it)).collect();
            return table.each(|cells| {
                read(
                    format!("{file}:{}", cells.line),
                    columns.iter().map(|it| cells.get(*it).to_owned()).collect(),
                );
                Ok(())
            });
        }
    };
    let values: Vec<Value> = serde_json::Deserializer::from_str(&standard_json(text))
        .into_iter()
        .collect::<Result<_, _>>()
        .with_context(|| file.clone())?;
    let is_record = |value: &Value| required.iter().all(|it| field(value, it).is_some());
    let records = match <[Value; 1]>::try_from(values) {
        Ok([whole]) if !is_record(&whole) => unwrapped(whole, is_record),
        Ok(one) => one.into(),
        Err(many) => many,
    };
    ensure!(!records.is_empty(), "{file} has no records");
    if let Some(missing) = required
        .iter()
        .find(|name| records.iter().all(|it| field(it, name).is_none()))
    {
        let names: Vec<&str> = records[0]
            .as_object()
            .into_iter()
            .flatten()
            .map(|it| &**it.0)
            .collect();
        bail!(
            "{file}: no record has a field `{missing}`; the first has [{}]",
            names.join(", ")
        );
    }
    for (number, record) in (1..).zip(&records) {
        read(
            format!("{file}, record {number}"),
            columns
                .iter()
                .map(|it| field(record, it).map(plain).unwrap_or_default())
                .collect(),
        );
    }
    Ok(())
}

/// The records in a list, in an object's list, or under an object's keys, which become their field `key`.
fn unwrapped(whole: Value, is_record: impl Fn(&Value) -> bool) -> Vec<Value> {
    let Value::Object(fields) = whole else {
        return whole.as_array().cloned().unwrap_or_default();
    };
    let lists = || {
        fields
            .values()
            .filter_map(Value::as_array)
            .filter(|it| it.iter().any(Value::is_object))
    };
    if let Some(list) = lists()
        .find(|it| it.iter().any(&is_record))
        .or(lists().next())
    {
        return list.clone();
    }
    let keyed = |(key, value): (String, Value)| {
        let mut record = if value.is_object() {
            value
        } else {
            serde_json::json!({"value": value})
        };
        record
            .as_object_mut()
            .map(|it| it.entry("key").or_insert(key.into()));
        record
    };
    fields.into_iter().map(keyed).collect()
}

/// A name in any letter case, or a path such as `result.flags.0`.
fn field<'v>(record: &'v Value, name: &str) -> Option<&'v Value> {
    let part = |value: &'v Value, name: &str| match value {
        Value::Object(fields) => fields.get(name).or_else(|| {
            fields
                .iter()
                .find(|it| it.0.eq_ignore_ascii_case(name))
                .map(|it| it.1)
        }),
        _ => value.get(name.parse::<usize>().ok()?),
    };
    part(record, name).or_else(|| name.split('.').try_fold(record, part))
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}
