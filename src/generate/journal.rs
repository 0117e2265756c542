//! Every answer that has been paid for, in a file that only grows.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::model::{Ending, Reply};
use crate::source::{decode, versioned};
use crate::suite::{Key, Margin, fence};

#[derive(Serialize, Deserialize)]
struct Line {
    /// The digest of all that was asked.
    request: String,
    /// The candidate that it was first asked for.
    candidate: Key,
    reply: Reply,
}

pub(crate) struct Journal {
    path: PathBuf,
    file: Mutex<File>,
    known: HashMap<String, Vec<Line>>,
}

/// The first fenced block, or else all the text, after any thinking aloud. A refusal has none.
pub(crate) fn code_of(reply: &Reply, margin: Option<&Margin>) -> String {
    let text = reply.answer();
    let code = match fence::blocks(text).into_iter().next() {
        _ if reply.ending == Ending::Refused => String::new(),
        Some(block) => block.code,
        None => text.to_owned(),
    };
    margin.and_then(|it| it.fit(&code)).unwrap_or(code)
}

impl Journal {
    /// It is locked while it is open. A last line that a killed run has left unfinished is taken off.
    pub fn open(suite: &Path) -> Result<Self> {
        let path = suite.join("answers.jsonl");
        let opened = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path);
        let mut file = opened.with_context(|| format!("cannot write {}", path.display()))?;
        file.try_lock()
            .map_err(|_| anyhow!("another `generate` is writing to {}", suite.display()))?;
        let (mut bytes, mut known) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        file.read_to_end(&mut bytes)?;
        bytes.truncate(
            bytes
                .iter()
                .rposition(|it| *it == b'\n')
                .map_or(0, |it| it + 1),
        );
        file.set_len(bytes.len() as u64)?;
        for (number, text) in (1..)
            .zip(decode(bytes).lines())
            .filter(|it| !it.1.trim().is_empty())
        {
            let line: Line =
                versioned::parse(text).with_context(|| format!("{}:{number}", path.display()))?;
            known.entry(line.request.clone()).or_default().push(line);
        }
        Ok(Self {
            path,
            file: Mutex::new(file),
            known,
        })
    }

    /// From earlier runs, each with the method that it was asked for.
    pub fn replies(&self, request: &str) -> impl Iterator<Item = (&str, &Reply)> {
        let lines = self.known.get(request).into_iter().flatten();
        lines.map(|it| (&*it.candidate.method, &it.reply))
    }

    pub fn add(&self, request: &str, candidate: &Key, reply: &Reply) -> Result<()> {
        let mut text = Vec::new();
        versioned::write_line(
            &mut text,
            Line {
                request: request.to_owned(),
                candidate: candidate.clone(),
                reply: reply.clone(),
            },
        )?;
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(&text)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
