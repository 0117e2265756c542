//! JSON Lines files, read field by field so that every refusal names its field.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use crate::source::{LineRange, each_line, standard_json};

const MAX_TITLES: usize = 20;

/// One JSON object of a suite.
pub(super) struct Record<'f> {
    /// The suite's folder, which relative paths start from.
    pub folder: &'f Path,
    /// The fields that nobody has taken yet.
    fields: Map<String, Value>,
    asked: Vec<&'static str>,
}

/// Calls `read` with each record of a file and its line, and returns warnings about the fields
/// that it never took.
pub(super) fn read_each(
    folder: &Path,
    name: &str,
    mut read: impl FnMut(&mut Record, usize) -> Result<()>,
) -> Result<Vec<String>> {
    let path = folder.join(name);
    let (mut unknown, mut titles, mut has_records) = (BTreeMap::new(), Vec::new(), false);
    each_line(&path, |text, line| {
        if !has_records && titles.len() < MAX_TITLES && !text.contains(['{', '}', '[', '"']) {
            titles.push((
                line,
                "it holds no record, and is taken as a title".to_owned(),
            ));
            return Ok(());
        }
        has_records = true;
        for field in Record::read(folder, parse(text)?, |record| read(record, line))?.1 {
            unknown.entry(field).or_insert(line);
        }
        Ok(())
    })?;
    ensure!(
        has_records || titles.is_empty(),
        "{}: not JSON: expected an object on each line",
        path.display()
    );
    let unknown = unknown
        .into_iter()
        .map(|(field, line)| (line, format!("unknown field `{field}` is ignored")));
    let warn = |(line, warning)| format!("{}:{line}: {warning}", path.display());
    Ok(titles.into_iter().chain(unknown).map(warn).collect())
}

fn parse(line: &str) -> Result<Value> {
    serde_json::from_str(&standard_json(line)).map_err(|error| {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or(&message);
        anyhow!(
            "not JSON at column {}: {cause}; each line must hold one whole object",
            error.column()
        )
    })
}

impl<'f> Record<'f> {
    /// Reads an object, and also returns the names of the fields that `read` left. One that looks
    /// like a misspelt field is refused, since ignoring it would change what is judged.
    pub fn read<T>(
        folder: &'f Path,
        value: Value,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<String>)> {
        let Value::Object(written) = value else {
            bail!("expected a JSON object, found {}", brief(&value));
        };
        let mut fields = Map::new();
        for (name, value) in written {
            let plain = name.trim().to_lowercase();
            ensure!(
                fields.insert(plain, value).is_none(),
                "field `{name}`: it is given twice, in different spellings"
            );
        }
        let mut record = Self {
            folder,
            fields,
            asked: Vec::new(),
        };
        let result = read(&mut record)?;
        for field in record.fields.keys() {
            let is_near = |known: &&&str| strsim::osa_distance(field, known) <= 1;
            if let Some(known) = record.asked.iter().find(is_near) {
                bail!("field `{field}`: there is no such field; did you mean `{known}`?");
            }
        }
        Ok((
            result,
            record.fields.into_iter().map(|(name, _)| name).collect(),
        ))
    }

    /// An optional field. `null` is the same as leaving it out.
    pub fn take<T>(
        &mut self,
        field: &'static str,
        convert: impl FnOnce(Value) -> Result<T>,
    ) -> Result<Option<T>> {
        self.asked.push(field);
        let value = self.fields.remove(field).filter(|value| !value.is_null());
        let converted = value.map(convert).transpose();
        converted.with_context(|| format!("field `{field}`"))
    }

    #[cfg(test)]
    pub fn asked(&self) -> &[&'static str] {
        &self.asked
    }

    /// The fields that are left, as JSON.
    pub fn text(&self) -> Result<String> {
        Ok(serde_json::to_string(&self.fields)?)
    }

    pub fn require<T>(
        &mut self,
        field: &'static str,
        convert: impl FnOnce(Value) -> Result<T>,
    ) -> Result<T> {
        let value = self.take(field, convert)?;
        value.with_context(|| format!("field `{field}` is missing"))
    }

    pub fn path(&mut self, field: &'static str) -> Result<Option<PathBuf>> {
        Ok(self.take(field, name)?.map(|path| self.folder.join(path)))
    }

    /// No oracle reads them.
    pub fn tags(&mut self) -> Result<Tags> {
        let is_plain = |tag: &Value| !tag.is_array() && !tag.is_object();
        let plain = |tag: &Value| tag.as_str().map_or_else(|| tag.to_string(), str::to_owned);
        let tags = self.take("tags", |tags| match &tags {
            Value::Object(tags) if tags.values().all(is_plain) => Ok(tags
                .iter()
                .map(|(name, it)| (name.clone(), plain(it)))
                .collect()),
            Value::Array(tags) if tags.iter().all(is_plain) => Ok(tags
                .iter()
                .map(|it| (plain(it), "true".to_owned()))
                .collect()),
            _ => bail!(
                "expected an object or a list of strings, found {}",
                brief(&tags)
            ),
        })?;
        Ok(tags.unwrap_or_default())
    }
}

/// Values by name. Each string of a list is a name with the value `true`.
pub(crate) type Tags = BTreeMap<String, String>;

pub(super) fn text(value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        other => bail!("expected a string, found {}", brief(&other)),
    }
}

/// Text that is not blank, without surrounding space. A number counts as its digits.
pub(super) fn name(value: Value) -> Result<String> {
    let name = match value {
        Value::Number(number) => number.to_string(),
        other => text(other)?.trim().to_owned(),
    };
    ensure!(!name.is_empty(), "it is empty");
    Ok(name)
}

pub(super) fn number(value: Value) -> Result<u32> {
    let digits = name(value.clone()).ok();
    let number = digits.and_then(|digits| whole_number(&digits));
    number.with_context(|| format!("expected a whole number, found {}", brief(&value)))
}

/// Also reads `3.0`, which data frames write for a column with empty cells, and a spreadsheet's `3E+00`.
pub(super) fn whole_number(digits: &str) -> Option<u32> {
    if digits.contains(['e', 'E']) {
        let number: f64 = digits.replace(',', ".").parse().ok()?;
        return number.to_string().parse().ok();
    }
    let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    whole
        .parse()
        .ok()
        .filter(|_| matches!(fraction, "" | "0" | "00"))
}

pub(super) fn lines(value: Value) -> Result<LineRange> {
    let Some([first, last]) = value.as_array().map(Vec::as_slice) else {
        bail!("expected [first, last], found {}", brief(&value));
    };
    LineRange::new(number(first.clone())?, number(last.clone())?).checked()
}

fn brief(value: &Value) -> String {
    const LONGEST: usize = 40;
    let text = value.to_string();
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{}...", &text[..cut]),
        None => text,
    }
}
