//! VulContextBench's metrics, for any agent's answers.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;

use super::Role;
use crate::source::{LineRange, read_text, tree_path};

#[derive(Clone)]
struct Piece {
    file: String,
    lines: LineRange,
    role: Option<Role>,
}

/// What a file says about one task.
pub(crate) struct Entry {
    blocks: Vec<Piece>,
    /// In an answer: what the agent looked at besides.
    viewed: Vec<Piece>,
    /// In the gold: the lines that the fix changes.
    fix: Vec<Piece>,
}

/// Measures the pieces of an answer against a task's gold.
type Grain<'g> = dyn Fn(&Entry, Vec<Piece>) -> Option<[f64; 3]> + 'g;

fn piece(value: &Value) -> Result<Piece> {
    let file = value["file"]
        .as_str()
        .or(value["path"].as_str())
        .and_then(tree_path)
        .context("a block needs a `file` within the repository")?;
    let ends = if value["lines"].is_array() {
        [&value["lines"][0], &value["lines"][1]]
    } else {
        [&value["start_line"], &value["end_line"]]
    };
    let [Some(first), Some(last)] = ends.map(|it| u32::try_from(it.as_u64()?).ok()) else {
        bail!("a block of {file} needs `lines`: [first, last]");
    };
    let role = value["role"].as_str().map(|name| {
        Role::ALL
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(name.trim()))
    });
    Ok(Piece {
        lines: LineRange::new(first, last)
            .checked()
            .with_context(|| file.clone())?,
        file,
        role: role.flatten(),
    })
}

/// Reads JSON Lines, a JSON list, or one object, by task. One without a task has the empty name.
pub(crate) fn read(path: &Path, is_gold: bool) -> Result<BTreeMap<String, Entry>> {
    let (text, mut entries) = (read_text(path)?, BTreeMap::new());
    let values: Vec<Value> = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<_, _>>()
        .with_context(|| path.display().to_string())?;
    for (number, record) in (1..).zip(values.iter().flat_map(|it| {
        it.as_array()
            .map_or(std::slice::from_ref(it), Vec::as_slice)
    })) {
        let mut add = || {
            ensure!(record["blocks"].is_array(), "it has no list `blocks`");
            let [blocks, viewed, fix] = ["blocks", "viewed", "fix"].map(|name| {
                record[name]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(piece)
                    .collect::<Result<Vec<_>>>()
            });
            let entry = Entry {
                blocks: blocks?,
                viewed: viewed?,
                fix: fix?,
            };
            ensure!(
                !is_gold || entry.blocks.iter().all(|it| it.role.is_some()),
                "a gold block needs a `role`: core, sink, reachability or dependency"
            );
            let name = [&record["task"], &record["id"]]
                .into_iter()
                .find(|it| !it.is_null());
            let name = name
                .map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
                .unwrap_or_default();
            ensure!(
                entries.insert(name.clone(), entry).is_none(),
                "the task `{name}` is there twice"
            );
            Ok(())
        };
        add().with_context(|| format!("{}: record {number}", path.display()))?;
    }
    Ok(entries)
}

/// How many different lines some pieces have.
fn size<'p>(pieces: impl Iterator<Item = &'p Piece>) -> f64 {
    let mut ranges: Vec<(&str, u32, u32)> = pieces
        .map(|it| (&*it.file, it.lines.first, it.lines.last))
        .collect();
    ranges.sort_unstable();
    let (mut reached, mut count) = (("", 0), 0);
    for (file, first, last) in ranges {
        let start = if file == reached.0 {
            reached.1.max(u64::from(first))
        } else {
            first.into()
        };
        count += (u64::from(last) + 1).saturating_sub(start);
        reached = (file, start.max(u64::from(last) + 1));
    }
    count as f64
}

/// Precision, recall and F1 by lines. An empty answer has a precision of 0. `None` without gold.
fn measure(gold: &[Piece], answer: &[Piece]) -> Option<[f64; 3]> {
    let (wanted, given) = (size(gold.iter()), size(answer.iter()));
    let shared = wanted + given - size(gold.iter().chain(answer));
    (wanted > 0.0).then(|| {
        [
            shared / given.max(1.0),
            shared / wanted,
            2.0 * shared / (wanted + given),
        ]
    })
}

#[derive(Serialize)]
pub(crate) struct Mean {
    /// `declared` or `viewed`.
    pub blocks: &'static str,
    /// `file`, `block` or `line`; or a role, with `tagged` or `untagged`.
    pub grain: String,
    /// Those whose gold has anything at this grain.
    pub tasks: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
}

#[derive(Serialize)]
pub(crate) struct Scores {
    pub means: Vec<Mean>,
    /// The tasks of the gold without an answer, which score 0.
    pub unanswered: Vec<String>,
    /// The answers without gold, which do not count.
    pub unmatched: Vec<String>,
}

impl Scores {
    pub fn new(gold: &BTreeMap<String, Entry>, answers: &BTreeMap<String, Entry>) -> Self {
        let only = answers
            .get("")
            .filter(|_| gold.len() == 1 && answers.len() == 1);
        let answer = |task: &String| answers.get(task).or(only);
        let mean = |blocks, grain: &str, of: &Grain| {
            let given = |it: &Entry| {
                it.blocks
                    .iter()
                    .chain(it.viewed.iter().filter(|_| blocks == "viewed"))
                    .cloned()
                    .collect()
            };
            let all: Vec<[f64; 3]> = gold
                .iter()
                .filter_map(|(task, gold)| of(gold, answer(task).map(given).unwrap_or_default()))
                .collect();
            let [precision, recall, f1] = [0, 1, 2].map(|at| {
                (!all.is_empty())
                    .then(|| all.iter().map(|it| it[at]).sum::<f64>() / all.len() as f64)
            });
            Mean {
                blocks,
                grain: grain.to_owned(),
                tasks: all.len(),
                precision,
                recall,
                f1,
            }
        };
        let files = |all: &[Piece]| {
            all.iter()
                .map(|it| Piece {
                    lines: LineRange::new(1, 1),
                    ..it.clone()
                })
                .collect::<Vec<_>>()
        };
        let mut means = Vec::new();
        for blocks in ["declared", "viewed"] {
            means.push(mean(blocks, "file", &|gold, given| {
                measure(&files(&gold.blocks), &files(&given))
            }));
            means.push(mean(blocks, "block", &|gold, given| {
                measure(&gold.blocks, &given)
            }));
            means.push(mean(blocks, "line", &|gold, given| {
                measure(&gold.fix, &given)
            }));
        }
        for role in Role::ALL {
            let own = |all: &[Piece]| {
                all.iter()
                    .filter(|it| it.role == Some(role))
                    .cloned()
                    .collect::<Vec<_>>()
            };
            means.push(mean(
                "declared",
                &format!("{} tagged", role.name()),
                &|gold, given| measure(&own(&gold.blocks), &own(&given)),
            ));
            for blocks in ["declared", "viewed"] {
                means.push(mean(
                    blocks,
                    &format!("{} untagged", role.name()),
                    &|gold, given| measure(&own(&gold.blocks), &given),
                ));
            }
        }
        Self {
            means,
            unanswered: gold
                .keys()
                .filter(|it| answer(it).is_none())
                .cloned()
                .collect(),
            unmatched: answers
                .keys()
                .filter(|it| !gold.contains_key(*it) && only.is_none())
                .cloned()
                .collect(),
        }
    }
}
