//! Screens JSON Lines.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use serde_json::{Map, Value, json};

use super::ScreenCommand;
use crate::cli::{STANDARD_INPUT, tell};
use crate::run::screen::{Exemplar, Screening, Stream};
use crate::source::versioned;
use crate::source::{Language, TextLine, standard_json, text_lines};
use crate::suite::Verdict;

/// The field that an answer is added as.
const ANSWER: &str = "secoracle";

#[derive(Args)]
pub(super) struct Fields {
    /// The field with a record's code. Dots lead into nested objects
    #[arg(long, value_name = "NAME", default_value = "code")]
    code_field: String,
    /// The field with its language
    #[arg(long, value_name = "NAME", default_value = "language")]
    language_field: String,
    /// The field with its file's name, whose ending gives the language otherwise
    #[arg(long, value_name = "NAME", default_value = "file")]
    file_field: String,
    /// The field with its task, for --suite
    #[arg(long, value_name = "NAME", default_value = "task")]
    task_field: String,
}

fn exemplar(command: &ScreenCommand, line: &str) -> Result<Exemplar> {
    let (record, fields) = (
        Value::Object(serde_json::from_str(&standard_json(line)).context("not a JSON object")?),
        &command.fields,
    );
    let field = |name: &str| {
        record
            .get(name)
            .or_else(|| {
                name.split('.')
                    .try_fold(&record, |value, part| value.get(part))
            })
            .filter(|it| !it.is_null())
    };
    let text = |name: &str| {
        field(name)
            .map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
            .filter(|it| !it.is_empty())
    };
    let code = field(&fields.code_field)
        .and_then(Value::as_str)
        .with_context(|| {
            format!(
                "field `{}` holds no text; see --code-field",
                fields.code_field
            )
        })?;
    let language = text(&fields.language_field)
        .map(|it| it.parse().map_err(|cause: String| anyhow!(cause)))
        .transpose()?;
    let name = text(&fields.file_field);
    let is_named = name.as_deref().is_some_and(Language::is_code);
    let task = text(&fields.task_field).filter(|_| command.suite.is_some());
    Ok(Exemplar {
        code: code.to_owned(),
        language: language.or(command.language.filter(|_| !is_named)),
        name,
        task,
    })
}

/// The record as it was written, with one more field.
fn answered(line: &TextLine, screening: &Screening) -> Result<String> {
    let (number, line) = (line.number, line.text().unwrap_or_default());
    let answer = versioned::value(screening)?;
    Ok(
        match serde_json::from_str::<Map<String, Value>>(&standard_json(line)) {
            Ok(mut record) if record.is_empty() || record.contains_key(ANSWER) => {
                record.insert(ANSWER.to_owned(), answer);
                Value::Object(record).to_string()
            }
            Ok(_) => format!(
                "{},\"{ANSWER}\":{answer}}}",
                &line[..line.trim_end().len() - 1]
            ),
            Err(_) => json!({"line": number, "text": line, ANSWER: answer}).to_string(),
        },
    )
}

fn open(path: &Path) -> Result<impl Iterator<Item = Result<TextLine>>> {
    text_lines(match path == Path::new(STANDARD_INPUT) {
        true => Box::new(std::io::stdin()) as Box<dyn Read>,
        false => Box::new(File::open(path)?),
    })
}

fn create(path: &Path) -> Result<(&Path, Box<dyn Write + Send>)> {
    Ok((
        path,
        match path == Path::new(STANDARD_INPUT) {
            true => Box::new(std::io::stdout()),
            false => Box::new(
                File::create(path).with_context(|| format!("cannot write {}", path.display()))?,
            ),
        },
    ))
}

/// Gives how many are rejected, and how many admitted.
pub(super) fn sort(command: &ScreenCommand, screen: &Stream) -> Result<[usize; 2]> {
    let (input, standard) = (&command.input, Path::new(STANDARD_INPUT));
    let unreadable = || format!("cannot read {}", input.display());
    let lines = open(input)
        .with_context(unreadable)?
        .map(|it| it.with_context(unreadable));
    let places = [command.reject.as_deref(), command.keep.as_deref()];
    let answers_all =
        (input == standard || places == [None; 2]) && !places.contains(&Some(standard));
    let [rejected, kept, all] = [places[0], places[1], answers_all.then_some(standard)]
        .map(|it| it.map(create).transpose());
    let (mut sorted, mut all, mut counts) = ([rejected?, kept?], all?, [0; 2]);
    let open = |line: &TextLine| {
        let exemplar = line.text().and_then(|text| exemplar(command, text));
        exemplar.with_context(|| format!("{}:{}", input.display(), line.number))
    };
    let mut first_error = None;
    screen.run(lines, open, |line, screening| {
        let side = usize::from(screening.admitted);
        counts[side] += 1;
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
    first_error.inspect(|it| tell(&format!("the first record that could not be judged: {it}")));
    Ok(counts)
}
