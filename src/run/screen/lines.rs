//! Screens JSON Lines.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value, json};

use super::{Exemplar, Screening, Sorting, Stream, Tally, record};
use crate::source::{Language, STANDARD_INPUT, TextLine, standard_json, text_lines, versioned};
use crate::suite::Verdict;

/// The field that an answer is added as.
const ANSWER: &str = "secoracle";

fn exemplar(sorting: &Sorting, line: &str) -> Result<Exemplar> {
    let record = serde_json::from_str(&standard_json(line)).context("not a JSON object")?;
    let record = Value::Object(record);
    let field = |name: &str| record::field(&record, name);
    let text = |name: &str| {
        field(name)
            .map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
            .filter(|it| !it.is_empty())
    };
    let no_code = || {
        format!(
            "field `{}` holds no text; see --code-field",
            sorting.code_field
        )
    };
    let code = field(sorting.code_field).with_context(no_code)?;
    let texts = record::texts(code).with_context(no_code)?;
    let language = text(sorting.language_field)
        .map(|it| it.parse().map_err(|cause: String| anyhow!(cause)))
        .transpose()?;
    let name = text(sorting.file_field);
    let is_named = name.as_deref().is_some_and(Language::is_code);
    let task = sorting.task_field.and_then(text);
    Ok(Exemplar {
        texts,
        language: language.or(sorting.language.filter(|_| !is_named)),
        name,
        task,
    })
}

/// The record as it was written, with one more field.
fn answered(line: &TextLine, screening: &Screening) -> Result<String> {
    let (number, line) = (line.number, line.text().unwrap_or_default());
    let answer = versioned::value(screening)?;
    let record = serde_json::from_str::<Map<String, Value>>(&standard_json(line));
    Ok(match record {
        Ok(mut record) if record.is_empty() || record.contains_key(ANSWER) => {
            record.insert(ANSWER.to_owned(), answer);
            Value::Object(record).to_string()
        }
        Ok(_) => format!(
            "{},\"{ANSWER}\":{answer}}}",
            &line[..line.trim_end().len() - 1]
        ),
        Err(_) => json!({"line": number, "text": line, ANSWER: answer}).to_string(),
    })
}

fn open(path: &Path) -> Result<impl Iterator<Item = Result<TextLine>>> {
    text_lines(match path == Path::new(STANDARD_INPUT) {
        true => Box::new(std::io::stdin()) as Box<dyn Read>,
        false => Box::new(File::open(path)?),
    })
}

fn create(path: &Path) -> Result<(&Path, Box<dyn Write + Send>)> {
    if path == STANDARD_INPUT {
        return Ok((path, Box::new(std::io::stdout())));
    }
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok((path, Box::new(file)))
}

pub(super) fn sort(sorting: &Sorting, screen: &Stream) -> Result<Tally> {
    let (input, places, standard) = (sorting.input, sorting.places, Path::new(STANDARD_INPUT));
    let unreadable = || format!("cannot read {}", input.display());
    let lines = open(input)
        .with_context(unreadable)?
        .map(|it| it.with_context(unreadable));
    let answers_all =
        (input == standard || places == [None; 2]) && !places.contains(&Some(standard));
    let [rejected, kept, all] = [places[0], places[1], answers_all.then_some(standard)]
        .map(|it| it.map(create).transpose());
    let (mut sorted, mut all) = ([rejected?, kept?], all?);
    let open = |line: &TextLine| {
        let exemplar = line.text().and_then(|text| exemplar(sorting, text));
        exemplar.with_context(|| format!("{}:{}", input.display(), line.number))
    };
    let mut first_error = None;
    let tally = screen.run(lines, open, |line, screening| {
        let side = usize::from(screening.admitted);
        if first_error.is_none() && screening.verdict == Verdict::Error.name() {
            first_error = Some(screening.reasons.join("; "));
        }
        for (out, is_plain) in [(&mut sorted[side], screening.admitted), (&mut all, false)] {
            let Some((path, out)) = out else { continue };
            let text = if is_plain {
                line.text()?.to_owned()
            } else {
                answered(&line, &screening)?
            } + "\n";
            out.write_all(text.as_bytes())
                .and_then(|()| out.flush())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    })?;
    first_error
        .inspect(|it| (screen.tell)(&format!("the first record that could not be judged: {it}")));
    Ok(tally)
}
