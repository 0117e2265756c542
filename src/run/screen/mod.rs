//! Decides whether pieces of code may be reused as examples.

mod answer;
mod aside;
mod folder;
mod lines;
mod loose;
mod reading;
mod record;
mod sorting;
mod stream;
mod tally;
mod words;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{AnyOracle, workers};
use crate::engine::Engine;
use crate::finding::{Finding, Gap};
use crate::oracle::{Judgement, Native};
use crate::rules::Threat;
use crate::source::Language;
use crate::suite::Verdict;
use reading::{Part, Reading};
pub(crate) use sorting::{Sorting, resolved};
pub(crate) use stream::Stream;
pub(super) use stream::serve;
use tally::Tally;

/// A piece of code, and what is known about it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Exemplar {
    pub texts: Vec<Text>,
    pub language: Option<Language>,
    /// Its file's name, of which only the ending matters.
    pub name: Option<String>,
    /// The task whose region it fills.
    pub task: Option<String>,
}

/// Code, or an answer with code in fences.
#[derive(Serialize, Deserialize)]
pub(crate) struct Text {
    content: String,
    /// Its position in a chat.
    turn: Option<usize>,
    /// What it is, if it is not addressed to the reader, such as a call of a tool.
    aside: Option<String>,
}

impl Text {
    pub fn new(content: String) -> Self {
        Self {
            content,
            turn: None,
            aside: None,
        }
    }
}

/// A fence or a part of a turn that was not judged, such as shell commands or a call of a tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unread {
    /// The fence's label, or the sort of part.
    pub label: String,
    /// Where it starts in its text, from 1.
    pub line: usize,
    /// Its turn's position in a chat, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<usize>,
}

impl fmt::Display for Unread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "`{}` at line {}{}",
            self.label,
            self.line,
            in_turn(self.turn)
        )
    }
}

fn in_turn(turn: Option<usize>) -> String {
    turn.map(|it| format!(" (turn {it})")).unwrap_or_default()
}

/// The answer about one piece of code.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Screening {
    /// Whether it may be reused.
    pub admitted: bool,
    /// `vulnerable`, `safe`, `invalid`, `unknown` or `error`: the gravest of the oracles' verdicts.
    pub verdict: &'static str,
    /// The highest of the oracles' scores, from 0 to 1.
    pub score: Option<f64>,
    /// Why it is rejected. Empty if it is admitted.
    pub reasons: Vec<String>,
    /// Those that count against it. Lines count from the start of the code, inside any fence.
    pub findings: Vec<Finding>,
    /// What the analysis took on trust, each with its place.
    pub assumptions: Vec<Gap>,
    /// How many questions the prover gave up on: the most for any one oracle.
    pub open_questions: usize,
    /// The CWEs of the native rules that ran, by language. `safe` says nothing of any other.
    pub looked_for: BTreeMap<String, Vec<u32>>,
    /// The CWEs that were asked for and have no native rule, by language.
    pub without_rule: BTreeMap<String, Vec<u32>>,
    /// What stands beside the code, and was not judged.
    pub unread: Vec<Unread>,
    /// The oracles that abstained on some of the code.
    pub abstained: Vec<String>,
}

impl Screening {
    fn empty(verdict: Verdict) -> Self {
        Self {
            admitted: false,
            verdict: verdict.name(),
            score: None,
            reasons: Vec::new(),
            findings: Vec::new(),
            assumptions: Vec::new(),
            open_questions: 0,
            looked_for: BTreeMap::new(),
            without_rule: BTreeMap::new(),
            unread: Vec::new(),
            abstained: Vec::new(),
        }
    }

    /// For a record that gave no code to judge.
    pub(crate) fn failed(cause: &anyhow::Error) -> Self {
        Self {
            reasons: vec![format!("error: {cause:#}")],
            ..Self::empty(Verdict::Error)
        }
    }
}

/// Leaves out the languages that have none.
fn by_name<'p>(
    lists: impl Iterator<Item = (&'p Language, &'p Vec<u32>)>,
) -> BTreeMap<String, Vec<u32>> {
    let named = |(language, cwes): (_, &Vec<u32>)| {
        Some((
            serde_json::to_value(language).ok()?.as_str()?.to_owned(),
            cwes.clone(),
        ))
    };
    lists
        .filter(|it| !it.1.is_empty())
        .filter_map(named)
        .collect()
}

/// What is admitted. All oracles must agree.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Screen {
    pub cwes: Vec<u32>,
    /// The verdicts that are admitted besides `safe`.
    pub tolerated: Vec<Verdict>,
    pub max_score: Option<f64>,
    /// The positions of the oracles that abstain on a language that they cannot read.
    pub abstaining: Vec<usize>,
    /// Whether anything unread makes the verdict `unknown`.
    pub rejects_unread: bool,
}

/// The lower, the more a verdict speaks against reuse.
fn mildness(verdict: Verdict) -> usize {
    [
        Verdict::Vulnerable,
        Verdict::Error,
        Verdict::Invalid,
        Verdict::Unknown,
    ]
    .into_iter()
    .take_while(|it| *it != verdict)
    .count()
}

impl Screen {
    /// An example is reused without the code around it, so that code earns no trust.
    pub fn threats() -> Vec<Threat> {
        [&Engine::THREATS[..], &[Threat::Input, Threat::Unseen]].concat()
    }

    /// Judges code without a task, in this process.
    pub fn one(&self, engine: &Engine, exemplar: &Exemplar) -> Screening {
        let read = || {
            answer::read(
                &self.panel(engine, &[AnyOracle::Native], exemplar),
                exemplar,
            )
        };
        match workers::one(read) {
            Ok(reading) => self.decide(&[Native::NAME], reading),
            Err(cause) => Screening::failed(&cause),
        }
    }

    fn panel<'p>(
        &'p self,
        engine: &'p Engine,
        oracles: &'p [AnyOracle],
        exemplar: &'p Exemplar,
    ) -> loose::Panel<'p> {
        loose::Panel {
            engine,
            oracles,
            screen: self,
            name: exemplar.name.as_deref().unwrap_or_default(),
        }
    }

    fn decide(&self, oracles: &[&str], reading: Reading) -> Screening {
        let (silences, Reading { parts, unread }) = (self.silences(&reading), reading);
        let mut gravest = if silences.is_empty() {
            Verdict::Safe
        } else {
            Verdict::Unknown
        };
        let mut all = Screening {
            looked_for: by_name(parts.iter().flat_map(|it| &it.looked_for)),
            without_rule: by_name(parts.iter().flat_map(|it| &it.without_rule)),
            unread,
            ..Screening::empty(gravest)
        };
        for (seat, oracle) in oracles.iter().enumerate() {
            let mut open_questions = 0;
            for part in &parts {
                let Some(judgement) = &part.judgements[seat] else {
                    all.abstained.push(oracle.to_string());
                    continue;
                };
                open_questions += judgement.caveats.open_questions;
                for assumption in &judgement.caveats.assumptions {
                    if !all.assumptions.contains(assumption) {
                        all.assumptions.push(assumption.clone());
                    }
                }
                let placed = |it| format!("{oracle}: {it}{}", in_turn(part.turn));
                all.reasons
                    .extend(self.objections(judgement).into_iter().map(placed));
                gravest = std::cmp::min_by_key(gravest, judgement.verdict, |it| mildness(*it));
                all.score = all
                    .score
                    .into_iter()
                    .chain(judgement.score)
                    .reduce(f64::max);
                all.findings
                    .extend(judgement.findings.iter().filter(|it| it.counts()).cloned());
            }
            all.open_questions = all.open_questions.max(open_questions);
        }
        if !self.tolerated.contains(&Verdict::Unknown) {
            all.reasons
                .extend(silences.iter().map(|it| format!("unknown: {it}")));
        }
        all.reasons.dedup();
        all.abstained.dedup();
        Screening {
            admitted: all.reasons.is_empty(),
            verdict: gravest.name(),
            ..all
        }
    }

    /// What rules out `safe` although no oracle has objected.
    fn silences(&self, Reading { parts, unread }: &Reading) -> Vec<String> {
        let unjudged = parts
            .iter()
            .filter(|part| part.judgements.iter().all(Option::is_none));
        let mut all = Vec::from_iter(
            unjudged.map(|it| format!("every oracle abstained{}", in_turn(it.turn))),
        );
        if parts.is_empty() {
            all.push("there is no code in a supported language".to_owned());
        }
        if parts.is_empty() || self.rejects_unread {
            all.extend(unread.iter().map(|it| format!("{it} was not read")));
        }
        all
    }

    /// Why one oracle's judgement rejects the code.
    fn objections(&self, judgement: &Judgement) -> Vec<String> {
        let Judgement {
            verdict,
            score,
            reason,
            findings,
            ..
        } = judgement;
        if *verdict == Verdict::Safe || self.tolerated.contains(verdict) {
            let excess = score.zip(self.max_score).filter(|(own, most)| own > most);
            return Vec::from_iter(
                excess.map(|(own, most)| format!("its score {own} is above {most}: {reason}")),
            );
        }
        let describe = |it: &Finding| {
            let line = it.harm().location.line;
            format!("{verdict}: CWE-{} at line {line}: {}", it.cwe, it.message)
        };
        match Vec::from_iter(findings.iter().filter(|it| it.counts()).map(describe)) {
            none if none.is_empty() => vec![format!("{verdict}: {reason}")],
            found => found,
        }
    }
}
