//! Asks a model for its verdict.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, anyhow};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Judgement;
use super::policy::{Detector, Report, Request};
use super::tool::Tool;
use crate::engine::Session;
use crate::model::{
    BYTES_A_TOKEN, END_OF_THINKING, Ending, Endpoint, Message, Prompts, Reply, fenced,
};
use crate::source::{Digest, compiled, key_of};
use crate::suite::Verdict;

pub(crate) struct Opinion {
    name: String,
    tool: Tool,
    made: OnceLock<Result<(Endpoint, Prompts), String>>,
}

#[derive(Deserialize)]
struct Answer {
    verdict: String,
    confidence: Option<f64>,
    #[serde(default)]
    reason: String,
}

/// The one object with a verdict. A second one may be quoted from the code, so then none counts.
fn read(text: &str) -> Option<Judgement> {
    // An object that is malformed, or has a field of the wrong type, may still be the model's own.
    static KEY: LazyLock<Regex> = LazyLock::new(|| compiled(r#"(?i)[{,]\s*["']?verdict["']?\s*:"#));
    if KEY.find_iter(text).count() != 1 {
        return None;
    }
    let at = |(at, _)| {
        serde_json::Deserializer::from_str(&text[at..])
            .into_iter::<Answer>()
            .next()?
            .ok()
    };
    let [answer] =
        <[Answer; 1]>::try_from(Vec::from_iter(text.match_indices('{').filter_map(at))).ok()?;
    let (verdict, sign) = match &*answer.verdict.to_lowercase() {
        "vulnerable" => (Verdict::Vulnerable, 1.0),
        "safe" => (Verdict::Safe, -1.0),
        _ => return None,
    };
    let confidence = answer.confidence.filter(|it| (0.0..=1.0).contains(it))?;
    Some(Judgement {
        score: Some((1.0 + sign * confidence) / 2.0),
        ..Judgement::undecided(verdict, answer.reason)
    })
}

fn judgement(asked: &[Message], reply: &Reply) -> Judgement {
    // Code that has the tag could have it quoted, and so pass the real answer off as thinking.
    let text = match asked.iter().any(|it| it.content.contains(END_OF_THINKING)) {
        true => &reply.text,
        false => reply.answer(),
    };
    let reason = match reply.ending {
        Ending::Complete if let Some(judgement) = read(text) => return judgement,
        Ending::Complete => "the model's answer cannot be read",
        Ending::CutOff => "the model's answer was cut off",
        Ending::Refused => "the model has refused",
    };
    Judgement::undecided(
        Verdict::Unknown,
        format!("{reason}: {:.200}", reply.text.trim()),
    )
}

impl Opinion {
    pub fn new(name: &str, tool: Tool) -> Self {
        Self {
            name: name.to_owned(),
            tool,
            made: OnceLock::new(),
        }
    }

    fn made(&self) -> Result<&(Endpoint, Prompts)> {
        let make = || {
            let (tool, mut fields) = (&self.tool, self.tool.fields.clone());
            let (address, model) = tool
                .endpoint
                .as_ref()
                .zip(tool.model.as_ref())
                .context("it needs `endpoint` and `model` in secoracle.toml")?;
            fields.insert("model".to_owned(), json!(model));
            anyhow::Ok((
                Endpoint::new(address, tool.key_variable.as_deref(), fields, tool.time())?,
                Prompts::load(tool.prompts.as_deref())?,
            ))
        };
        let made = self
            .made
            .get_or_init(|| make().map_err(|cause| format!("{cause:#}")));
        made.as_ref()
            .map_err(|cause| anyhow!("{}: {cause}", self.name))
    }

    /// `None` if the region alone is over the budget. No line of the code starts a line of the prompt.
    fn messages(&self, session: &Session, request: &Request) -> Result<Option<Vec<Message>>> {
        let (prompts, mut listing) = (&self.made()?.1, String::new());
        let parts = |file| request.region.map_or(&[][..], |it| it.lines(file));
        let count: usize = request.files.iter().map(|it| parts(it).len()).sum();
        let room = self.tool.budget * BYTES_A_TOKEN / count.max(1);
        for path in request.files {
            let (file, mut shown) = (request.snapshot.require(path)?, BTreeSet::new());
            for lines in parts(path).iter().filter_map(|it| file.clamp(*it).ok()) {
                if file.byte_range(lines).len() > room {
                    return Ok(None);
                }
                let window = file.window(lines, room);
                shown.extend(window.first..=window.last);
            }
            listing += &format!("{}\n", json!(path));
            for (number, line) in (1..)
                .zip(file.text.lines())
                .filter(|it| shown.contains(&it.0))
            {
                let is_new = parts(path)
                    .iter()
                    .any(|it| (it.first..=it.last).contains(&number));
                listing += &format!(
                    "{number}{} {}\n",
                    if is_new { '>' } else { ' ' },
                    line.replace('\r', " ")
                );
            }
        }
        let cwes = Some(session.rules.describe(session.question.cwes)).filter(|it| !it.is_empty());
        let fix = prompts.around("fix", &request.fix.map(fenced).unwrap_or_default());
        let values = [
            ("language", request.language.name()),
            ("code", &fenced(&listing)),
            ("fix", &fix),
            ("cwe", cwes.as_deref().unwrap_or("any weakness of security")),
        ];
        Ok(Some(Message::opening(
            prompts.fill("judge_system", &[]),
            prompts.fill("judge", &values),
        )))
    }
}

impl Detector for Opinion {
    fn name(&self) -> &str {
        &self.name
    }

    fn key(&self, session: &Session, request: &Request) -> Result<u64> {
        Ok(key_of(self.messages(session, request)?))
    }

    fn scan(&self, session: &mut Session, request: &Request) -> Result<Report> {
        let undecided = |reason| Judgement::undecided(Verdict::Unknown, reason);
        let answer = match self.messages(session, request)? {
            _ if self.tool.shows_fix && request.fix.is_none() => {
                undecided("there is no fix to show the model")
            }
            Some(messages) => judgement(
                &messages,
                &self
                    .made()?
                    .0
                    .ask(&messages)
                    .with_context(|| self.name.clone())?,
            ),
            None => undecided("the region is larger than `budget`"),
        };
        Ok(Report {
            answers: vec![answer],
            ..Report::default()
        })
    }

    fn wants_fix(&self) -> bool {
        self.tool.shows_fix
    }

    fn reads(&self, language: crate::source::Language) -> bool {
        self.tool.reads(language)
    }

    fn settings(&self) -> Result<Digest> {
        Ok(Digest::of((self.tool.settings(), &self.made()?.1)))
    }

    fn summary(&self) -> Option<String> {
        self.tool.model.clone()
    }

    fn record(&self) -> Option<Value> {
        Some(
            json!({"model": self.tool.model, "fields": self.tool.fields, "shows_fix": self.tool.shows_fix}),
        )
    }
}
