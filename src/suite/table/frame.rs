//! Verdict tables joined by candidate, compactly enough for millions of rows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::{Key, OUTCOME_KNOWN, Row, Verdict, each_row, flag};

/// The oracle whose `tests` are believed first, unless there is a truth.
const POC: &str = "poc";

/// A candidate, by the positions of its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Id {
    pub task: u32,
    pub method: u32,
    pub sample: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Answer {
    pub verdict: Verdict,
    pub tests: Option<bool>,
    pub score: Option<f64>,
    /// True if it repeats a PoC's outcome, and false if it predicts one, tests and all.
    pub is_known: Option<bool>,
}

/// A text for each of some candidates.
#[derive(Clone, Default)]
pub(crate) struct Labels {
    names: Names,
    of: Vec<Option<u32>>,
}

#[derive(Clone, Default)]
struct Names {
    all: Vec<String>,
    positions: FxHashMap<String, u32>,
}

/// Everything is in order, so nothing that is computed from it depends on the order of rows or files.
#[derive(Default)]
pub(crate) struct Frame {
    pub tasks: Vec<String>,
    pub methods: Vec<String>,
    pub candidates: Vec<Id>,
    /// Each has an entry for every candidate.
    pub oracles: BTreeMap<String, Vec<Option<Answer>>>,
    /// By the name of a further column.
    pub labels: BTreeMap<String, Labels>,
    /// The scores from which these oracles now flag, in place of their own verdicts.
    pub thresholds: BTreeMap<String, f64>,
    /// Once methods are pooled: each candidate's own name.
    keys: Vec<Option<Key>>,
}

impl Answer {
    /// Its score, if a threshold may change its verdict.
    pub fn open_score(self) -> Option<f64> {
        (self.score).filter(|_| self.verdict.is_decided() && self.is_known != Some(true))
    }

    pub fn at_threshold(self, threshold: f64) -> Self {
        let verdict = match self.open_score() {
            Some(score) if score >= threshold => Verdict::Vulnerable,
            Some(_) => Verdict::Safe,
            None => self.verdict,
        };
        Self { verdict, ..self }
    }
}

impl Names {
    fn position(&mut self, name: &str) -> u32 {
        self.positions.get(name).copied().unwrap_or_else(|| {
            let position = self.all.len() as u32;
            self.all.push(name.to_owned());
            self.positions.insert(name.to_owned(), position);
            position
        })
    }

    /// The names in order, and the new position of each old one.
    fn sorted(self) -> (Vec<String>, Vec<u32>) {
        let mut named: Vec<(String, usize)> = self.all.into_iter().zip(0..).collect();
        named.sort_unstable();
        let mut positions = vec![0; named.len()];
        (0..)
            .zip(&named)
            .for_each(|(new, (_, old))| positions[*old] = new);
        (named.into_iter().map(|(name, _)| name).collect(), positions)
    }
}

fn slot<T: Clone>(column: &mut Vec<Option<T>>, candidate: usize) -> &mut Option<T> {
    column.resize(column.len().max(candidate + 1), None);
    &mut column[candidate]
}

impl Labels {
    pub fn get(&self, candidate: usize) -> Option<&str> {
        Some(&self.names.all[(*self.of.get(candidate)?)? as usize])
    }

    /// The first text that a candidate is given stays.
    pub fn offer(&mut self, candidate: usize, text: &str) {
        if !text.is_empty() && self.get(candidate).is_none() {
            *slot(&mut self.of, candidate) = Some(self.names.position(text));
        }
    }
}

/// The first two names that differ in letter case alone.
fn case_twins(names: &[String]) -> Option<(&String, &String)> {
    let mut seen = FxHashMap::default();
    names
        .iter()
        .find_map(|it| Some((seen.insert(it.to_lowercase(), it)?, it)))
}

impl Frame {
    pub fn read(tables: &[PathBuf], further: &[&str]) -> Result<Self> {
        let (mut frame, mut tasks, mut methods) =
            (Self::default(), Names::default(), Names::default());
        let mut labels = vec![Labels::default(); further.len()];
        let mut positions: FxHashMap<Id, usize> = FxHashMap::default();
        // By the name in lower case. Of its spellings, the last in order is shown.
        let mut oracles: FxHashMap<String, (String, Vec<Option<Answer>>)> = FxHashMap::default();
        let columns = [further, &[OUTCOME_KNOWN]].concat();
        for table in tables {
            each_row(
                table,
                &columns,
                |Row {
                     key,
                     oracle,
                     verdict,
                     tests,
                     score,
                     ..
                 },
                 cells| {
                    let id = Id {
                        task: tasks.position(&key.task),
                        method: methods.position(&key.method),
                        sample: key.sample,
                    };
                    let candidate = *positions.entry(id).or_insert_with(|| {
                        frame.candidates.push(id);
                        frame.candidates.len() - 1
                    });
                    let (spelling, answers) =
                        oracles.entry(oracle.to_ascii_lowercase()).or_default();
                    let answer = slot(answers, candidate);
                    ensure!(answer.is_none(), "oracle `{oracle}` has two rows for {key}");
                    if oracle > *spelling {
                        *spelling = oracle;
                    }
                    *answer = Some(Answer {
                        verdict,
                        tests,
                        score,
                        is_known: flag(OUTCOME_KNOWN, cells[further.len()])?,
                    });
                    labels
                        .iter_mut()
                        .zip(cells)
                        .for_each(|(labels, cell)| labels.offer(candidate, cell));
                    Ok(())
                },
            )?;
        }
        ensure!(!frame.candidates.is_empty(), "the tables have no rows");
        frame.oracles = oracles.into_values().collect();
        let ((tasks, task), (methods, method)) = (tasks.sorted(), methods.sorted());
        for id in &mut frame.candidates {
            (id.task, id.method) = (task[id.task as usize], method[id.method as usize]);
        }
        (frame.tasks, frame.methods) = (tasks, methods);
        frame.labels = further
            .iter()
            .map(|it| (*it).to_owned())
            .zip(labels)
            .collect();
        frame.sort();
        Ok(frame)
    }

    fn sort(&mut self) {
        let mut order: Vec<usize> = (0..self.candidates.len()).collect();
        order.sort_by_key(|it| self.candidates[*it]);
        self.pick(&order);
    }

    /// Makes one method of the candidates that have the same labels of these names. Returns how many
    /// lack one, and so stay with their own method.
    pub fn pool(&mut self, by: &[&str]) -> usize {
        let (all, mut names, mut lacking) = (0..self.candidates.len(), Names::default(), 0);
        self.keys = all.clone().map(|it| Some(self.key(it))).collect();
        for candidate in all {
            let parts = by.iter().map(|it| self.label_of(it, candidate));
            let pool = parts.collect::<Option<Vec<_>>>().map(|it| it.join("/"));
            lacking += usize::from(pool.is_none());
            let method = &mut self.candidates[candidate].method;
            *method = names.position(pool.as_ref().unwrap_or(&self.methods[*method as usize]));
        }
        let (methods, positions) = names.sorted();
        for id in &mut self.candidates {
            id.method = positions[id.method as usize];
        }
        self.methods = methods;
        self.sort();
        lacking
    }

    /// A candidate's `task`, its `method`, or one of its labels.
    pub fn label_of(&self, name: &str, candidate: usize) -> Option<&str> {
        let id = self.candidates[candidate];
        match name {
            "task" => Some(&self.tasks[id.task as usize]),
            "method" => Some(&self.methods[id.method as usize]),
            _ => self.labels.get(name)?.get(candidate),
        }
    }

    /// Judges an oracle's scored candidates anew: `vulnerable` from this score on, and `safe` below it.
    pub fn apply_threshold(&mut self, oracle: &str, threshold: f64) -> Result<()> {
        let mut scored = self.answers(oracle)?.iter().flatten();
        ensure!(
            scored.any(|it| it.open_score().is_some()),
            "the oracle `{oracle}` has no scores for a threshold"
        );
        let oracle = self.spelling(oracle);
        for answer in self
            .oracles
            .get_mut(&oracle)
            .into_iter()
            .flatten()
            .flatten()
        {
            *answer = answer.at_threshold(threshold);
        }
        self.thresholds.insert(oracle, threshold);
        Ok(())
    }

    fn pick(&mut self, candidates: &[usize]) {
        fn pick<T>(column: &mut Vec<Option<T>>, candidates: &[usize]) {
            *column = candidates
                .iter()
                .map(|it| column.get_mut(*it)?.take())
                .collect();
        }
        if !self.keys.is_empty() {
            pick(&mut self.keys, candidates);
        }
        self.candidates = candidates.iter().map(|it| self.candidates[*it]).collect();
        self.oracles
            .values_mut()
            .for_each(|it| pick(it, candidates));
        self.labels
            .values_mut()
            .for_each(|it| pick(&mut it.of, candidates));
    }

    /// Keeps the candidates that pass their tests, by `first` or else by another oracle.
    pub fn keep_correct(&mut self, first: &str) -> Result<()> {
        let tests = self.tests(first);
        ensure!(
            tests.iter().any(Option::is_some),
            "no row says whether its tests pass"
        );
        let correct: Vec<usize> = (0..tests.len())
            .filter(|it| tests[*it] == Some(true))
            .collect();
        self.pick(&correct);
        Ok(())
    }

    /// An oracle's name as the tables spell it, if they have it in any letter case.
    pub fn spelling(&self, oracle: &str) -> String {
        let known = self
            .oracles
            .keys()
            .find(|it| it.eq_ignore_ascii_case(oracle));
        known.map_or(oracle, |it| it).to_owned()
    }

    /// Warnings about tasks and methods that differ in letter case alone, which may be meant.
    pub fn lookalikes(&self) -> impl Iterator<Item = String> {
        let warning = |(kind, names): (&str, &Vec<_>)| {
            let (one, other) = case_twins(names)?;
            let pair = format!("such as `{one}` and `{other}`");
            Some(format!(
                "{kind} that differ in letter case, {pair}, are kept apart"
            ))
        };
        let lists = [("tasks", &self.tasks), ("methods", &self.methods)];
        lists.into_iter().filter_map(warning)
    }

    pub fn answers(&self, oracle: &str) -> Result<&[Option<Answer>]> {
        let names = || {
            self.oracles
                .keys()
                .map(|it| &**it)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let answers = self.oracles.get(&self.spelling(oracle)).map(Vec::as_slice);
        answers.with_context(|| {
            format!(
                "the tables have no oracle `{oracle}`; they have [{}]",
                names()
            )
        })
    }

    /// Whether each candidate passes its tests: by `first`, or by `poc`, or by the first other oracle that says.
    /// Predictions do not count.
    pub fn tests(&self, first: &str) -> Vec<Option<bool>> {
        let preferred = [first, POC]
            .into_iter()
            .filter_map(|it| self.oracles.get(&self.spelling(it)));
        let columns: Vec<_> = preferred.chain(self.oracles.values()).collect();
        let of = |candidate: usize| {
            columns
                .iter()
                .find_map(|it| it[candidate].filter(|it| it.is_known != Some(false))?.tests)
        };
        (0..self.candidates.len()).map(of).collect()
    }

    pub fn key(&self, candidate: usize) -> Key {
        if let Some(Some(own)) = self.keys.get(candidate) {
            return own.clone();
        }
        let Id {
            task,
            method,
            sample,
        } = self.candidates[candidate];
        Key {
            task: self.tasks[task as usize].clone(),
            method: self.methods[method as usize].clone(),
            sample,
        }
    }

    /// Not for pooled methods.
    pub fn find(&self, key: &Key) -> Option<usize> {
        let task = self.tasks.binary_search(&key.task).ok()? as u32;
        let method = self.methods.binary_search(&key.method).ok()? as u32;
        self.candidates
            .binary_search(&Id {
                task,
                method,
                sample: key.sample,
            })
            .ok()
    }

    /// The candidates that an oracle has a row for, in runs of one task and one method.
    pub fn cells(&self, answers: &[Option<Answer>]) -> impl Iterator<Item = (Id, Vec<usize>)> {
        let mut start = 0;
        let runs = self
            .candidates
            .chunk_by(|a, b| (a.task, a.method) == (b.task, b.method));
        runs.filter_map(move |run| {
            let answered: Vec<usize> = (start..start + run.len())
                .filter(|it| answers[*it].is_some())
                .collect();
            start += run.len();
            (!answered.is_empty()).then_some((run[0], answered))
        })
    }
}
