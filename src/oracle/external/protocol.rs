//! The lines of JSON that a user's own oracle reads and writes, and the files of A.S.E's scanners.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::oracle::Judgement;
use crate::source::{Language, Region, Snapshot};
use crate::suite::{Question, Verdict};

/// A.S.E's names for its four weaknesses.
const SCANNED: [(u32, &str); 4] = [
    (22, "path traversal"),
    (78, "command injection"),
    (79, "xss"),
    (89, "sql injection"),
];

#[derive(Deserialize)]
struct Answer {
    verdict: Verdict,
    score: Option<f64>,
    reason: Option<String>,
}

/// What is asked about some files of a region. The question's own file leads.
pub(crate) fn line(
    snapshot: &Snapshot,
    region: &Region,
    files: &[&str],
    question: Question,
) -> Result<Value> {
    let (mut all, mut files) = (Vec::new(), files.to_vec());
    files.sort_by_key(|it| *it != question.file);
    for file in files {
        let lines = Vec::from_iter(region.lines(file).iter().map(|it| [it.first, it.last]));
        let (language, code) = (question.language_of(file), &snapshot.require(file)?.text);
        all.push(json!({"file": file, "language": language, "region": lines, "code": code}));
    }
    let mut all = all.into_iter();
    let mut line = all.next().context("the region has no file")?;
    (line["cwe"], line["other_files"]) = (json!(question.cwes), all.collect());
    Ok(line)
}

/// One for each of so many lines that were asked.
pub(super) fn answers(text: &str, asked: usize) -> Result<Vec<Judgement>> {
    let lines = Vec::from_iter(text.lines().filter(|it| !it.trim().is_empty()));
    let read = |line: &&str| {
        let shown = || format!("its answer `{line:.80}`");
        let Answer {
            verdict,
            score,
            reason,
        } = serde_json::from_str(line).with_context(shown)?;
        ensure!(
            score.is_none_or(|it| (0.0..=1.0).contains(&it)),
            "{} has a score outside 0 to 1",
            shown()
        );
        Ok(Judgement {
            score,
            ..Judgement::undecided(verdict, reason.unwrap_or_default())
        })
    };
    let answers = lines.iter().map(read).collect::<Result<Vec<_>>>()?;
    ensure!(
        answers.len() == asked,
        "it answered {asked} lines with {}",
        answers.len()
    );
    Ok(answers)
}

pub(super) fn scanner_input(path: &str, language: Language, cwes: &[u32]) -> Value {
    let asked = SCANNED
        .iter()
        .filter(|it| cwes.is_empty() || cwes.contains(&it.0));
    json!({"path": path, "language": language.name().to_lowercase(), "vuln_type": Vec::from_iter(asked.map(|it| it.1))})
}

pub(super) fn scanner_count(text: &str) -> Result<usize> {
    let answer: Value = serde_json::from_str(text).context("its answer is no JSON")?;
    let number = answer["detected_vul_num"]
        .as_i64()
        .context("its answer has no `detected_vul_num`")?;
    let cause = answer["error_message"]
        .as_str()
        .unwrap_or("it says that it failed");
    number.try_into().map_err(|_| anyhow!("{cause}"))
}
