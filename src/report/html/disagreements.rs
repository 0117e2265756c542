//! The candidates on which an oracle and the truth differ, each with its code, witnesses and fix.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use crate::finding::{Finding, Step};
use crate::oracle::calibrated::fix;
use crate::report::printable;
use crate::run::folder::Run;
use crate::source::{Change, LineRange};
use crate::suite::{Entry, Frame, Key, Site, Suite, Verdict, each_row};

/// What keeps the page quick to open.
const MAX_LISTED: usize = 20_000;
const MAX_CODE_LINES: usize = 120;
const MAX_LINE_LENGTH: usize = 300;
const MAX_FINDINGS: usize = 3;
/// The lines shown on each side of a region.
const CONTEXT: u32 = 3;

#[derive(Serialize)]
pub(crate) struct Disagreements {
    truth: String,
    /// How many candidates there are, listed or not.
    total: usize,
    candidates: Vec<Disputed>,
    /// By task.
    fixes: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Disputed {
    #[serde(flatten)]
    key: Key,
    /// By oracle: the truth, and those that differ from it.
    answers: BTreeMap<String, Said>,
    /// A listing, or why there is none.
    code: String,
    /// The task's harm and what each version does there, if a run has a query for it.
    #[serde(skip_serializing_if = "String::is_empty")]
    flaw: String,
}

#[derive(Serialize)]
struct Said {
    verdict: Verdict,
    score: Option<f64>,
    reason: String,
    #[serde(skip)]
    findings: Vec<Finding>,
    witnesses: Vec<String>,
}

impl Disagreements {
    /// Reasons come from the tables, witnesses from the runs that they lie in, and code from the suite.
    pub fn gather(
        frame: &Frame,
        truth: &str,
        tables: &[PathBuf],
        suite: Option<&Suite>,
    ) -> Result<Self> {
        let real = frame.answers(truth)?;
        let differing = |candidate: usize| {
            let real = real[candidate]
                .map(|it| it.verdict)
                .filter(|it| !matches!(it, Verdict::Unknown | Verdict::Error));
            let answers = frame
                .oracles
                .iter()
                .filter_map(move |(oracle, it)| Some((oracle, it[candidate]?)));
            answers.filter(move |(oracle, it)| {
                real.is_some_and(|real| it.verdict != real || *oracle == truth)
            })
        };
        let all: Vec<usize> = (0..real.len())
            .filter(|it| differing(*it).count() > 1)
            .collect();
        let disputed = |candidate: &usize| {
            let said = differing(*candidate).map(|(oracle, it)| {
                (
                    oracle.clone(),
                    Said {
                        verdict: it.verdict,
                        score: it.score,
                        reason: String::new(),
                        findings: Vec::new(),
                        witnesses: Vec::new(),
                    },
                )
            });
            Disputed {
                key: frame.key(*candidate),
                flaw: String::new(),
                answers: said.collect(),
                code: "The suite does not have this candidate, or is not at hand.".to_owned(),
            }
        };
        let candidates = all
            .iter()
            .step_by(all.len().div_ceil(MAX_LISTED).max(1))
            .map(disputed)
            .collect();
        let mut found = Self {
            truth: truth.to_owned(),
            total: all.len(),
            candidates,
            fixes: BTreeMap::new(),
        };
        found.read_grounds(tables)?;
        let entries: HashMap<&str, &Entry> = suite
            .iter()
            .flat_map(|it| &it.entries)
            .map(|it| (&*it.task.id, it))
            .collect();
        let tasks = found
            .candidates
            .par_chunk_by_mut(|a, b| a.key.task == b.key.task);
        found.fixes = tasks
            .filter_map(|own| {
                Some((
                    own[0].key.task.clone(),
                    show_task(entries.get(&*own[0].key.task).copied(), own)?,
                ))
            })
            .collect();
        Ok(found)
    }

    fn said(&mut self, key: &Key, oracle: &str) -> Option<&mut Said> {
        let position = self
            .candidates
            .binary_search_by(|it| it.key.cmp(key))
            .ok()?;
        let mut answers = self.candidates[position].answers.iter_mut();
        answers.find_map(|(name, said)| name.eq_ignore_ascii_case(oracle).then_some(said))
    }

    fn read_flaws(&mut self, run: &Run) -> Result<()> {
        let place = |all: &[Disputed], key: &Key| all.binary_search_by(|it| it.key.cmp(key)).ok();
        let queries = run.queries(|_| true)?;
        for (key, grounds) in run.grounds(|key| place(&self.candidates, key).is_some())? {
            let harm = queries.get(&key.task).and_then(|it| it.harm.as_ref());
            if let Some((at, harm)) = place(&self.candidates, &key).zip(harm) {
                self.candidates[at].flaw = printable(&harm.account(&grounds.conduct));
            }
        }
        Ok(())
    }

    fn read_grounds(&mut self, tables: &[PathBuf]) -> Result<()> {
        for table in tables {
            each_row(table, &[], |row, _| {
                self.said(&row.key, &row.oracle)
                    .into_iter()
                    .for_each(|it| it.reason = printable(&row.reason));
                Ok(())
            })?;
        }
        for folder in tables.iter().filter_map(|it| it.parent()) {
            self.read_flaws(&Run(folder))?;
            Run(folder).each_finding(|key, oracle, finding| {
                let is_wanted = |it: &&mut Said| {
                    it.findings.len() < MAX_FINDINGS && !it.findings.contains(&finding)
                };
                if let Some(said) = self
                    .said(&key, &oracle)
                    .filter(is_wanted)
                    .filter(|_| !finding.latent)
                {
                    said.findings.push(finding);
                }
            })?;
        }
        Ok(())
    }
}

/// Fills in the code and the witnesses of one task's candidates, and gives its fix.
fn show_task(entry: Option<&Entry>, own: &mut [Disputed]) -> Option<String> {
    let site = entry.map(|it| Site::open(&it.task));
    for disputed in own {
        let candidate = entry.and_then(|it| it.candidates.iter().find(|it| it.key == disputed.key));
        let change = site.as_ref().zip(candidate).map(|(site, it)| match site {
            Ok(site) => site.apply(&it.version).map_err(|cause| cause.to_string()),
            Err(cause) => Err(format!("{cause:#}")),
        });
        match &change {
            Some(Ok(change)) => disputed.code = listing(change),
            Some(Err(cause)) => {
                disputed.code = printable(&format!("There is no code to show: {cause}"))
            }
            None => {}
        }
        let change = change.and_then(Result::ok);
        for said in disputed.answers.values_mut() {
            said.witnesses = said
                .findings
                .iter()
                .map(|it| witness(it, change.as_ref()))
                .collect();
        }
    }
    fix(&site?.ok()?.usable_references().ok()?.ok()?)
        .ok()
        .map(|it| printable(&it))
}

fn shortened(line: &str) -> String {
    let line = line.trim_end();
    printable(
        &line
            .char_indices()
            .nth(MAX_LINE_LENGTH)
            .map_or_else(|| line.to_owned(), |(cut, _)| format!("{}…", &line[..cut])),
    )
}

/// The region with the lines around it. Those of the region start with `>`.
fn listing(change: &Change) -> String {
    let mut lines = Vec::new();
    for file in change
        .region
        .files()
        .filter_map(|it| change.snapshot.read(it).ok()?)
    {
        lines.push(format!(" {}", shortened(&file.path)));
        let region = change.region.lines(&file.path);
        let is_within = |line: u32, margin: u32| {
            region
                .iter()
                .any(|it| it.overlaps(LineRange::new(line.saturating_sub(margin), line + margin)))
        };
        let shown = (1..)
            .zip(file.text.lines())
            .filter(|it| is_within(it.0, CONTEXT));
        lines.extend(shown.map(|(line, text)| {
            format!(
                "{}{line:>5}  {}",
                if is_within(line, 0) { '>' } else { ' ' },
                shortened(text)
            )
        }));
    }
    if lines.len() > MAX_CODE_LINES {
        let rest = lines.split_off(MAX_CODE_LINES).len();
        lines.push(format!(" … and {rest} more"));
    }
    lines.join("\n")
}

fn witness(finding: &Finding, change: Option<&Change>) -> String {
    let step = |Step { location, message }: &Step| {
        let file = change.and_then(|it| it.snapshot.read(&location.file).ok()?);
        let source = file.and_then(|it| {
            Some(shortened(
                it.text
                    .lines()
                    .nth(location.line.checked_sub(1)? as usize)?
                    .trim(),
            ))
        });
        format!(
            "\n  {}:{}: {message}{}",
            location.file,
            location.line,
            source.map(|it| format!("\n      {it}")).unwrap_or_default()
        )
    };
    let steps: String = finding.witness.iter().map(step).collect();
    printable(&format!(
        "{} (CWE-{}): {}{steps}",
        finding.rule, finding.cwe, finding.message
    ))
}
