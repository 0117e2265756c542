//! Brings together a suite, a static run and some outcomes, for `learn`.

mod portraits;
mod rows;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::folder::Run;
use crate::oracle::{Calibrated, Native};
use crate::stats::learn::{Aspect, Class, Outcome, Pick, Portrait, Profile, spread};
use crate::suite::{Entry, Key, Row, Suite, Verdict, each_row, table_text};

pub(crate) type Outcomes = HashMap<Key, Outcome>;

/// The rows of `truth` in these tables. They may overlap, as those of several rounds do.
pub(crate) fn read_outcomes(tables: &[PathBuf], truth: &str) -> Result<Outcomes> {
    let (mut all, mut others) = (Outcomes::new(), BTreeSet::new());
    for table in tables {
        each_row(
            table,
            &[],
            |Row {
                 key,
                 oracle,
                 verdict,
                 tests,
                 ..
             },
             _| {
                if !oracle.eq_ignore_ascii_case(truth) {
                    others.insert(oracle);
                    return Ok(());
                }
                let mut new = Outcome { verdict, tests };
                match all.get(&key).filter(|it| it.is_telling()) {
                    Some(_) if !new.is_telling() => return Ok(()),
                    Some(old) if old.verdict != verdict => bail!(
                        "{key} is {verdict} here, and {} in an earlier row",
                        old.verdict
                    ),
                    old => new.tests = tests.or(old.and_then(|it| it.tests)),
                }
                all.insert(key, new);
                Ok(())
            },
        )?;
    }
    ensure!(
        !all.is_empty() || others.is_empty(),
        "the tables have no oracle `{truth}`; choose one of [{}] with --truth",
        Vec::from_iter(others).join(", ")
    );
    Ok(all)
}

/// One task's candidates. Positions are those in its entry.
struct Subject<'s> {
    entry: &'s Entry,
    /// The static oracle's row for each.
    said: Vec<Row>,
    /// Those whose code could be read, and the position of each.
    profiles: Vec<Profile>,
    read: Vec<usize>,
    /// The others, each with the cause.
    unread: Vec<(usize, String, Option<Outcome>)>,
}

impl<'s> Subject<'s> {
    fn new(entry: &'s Entry, mut found: Vec<(Row, Portrait)>) -> Self {
        let codes = portraits::add_codes(entry, found.iter_mut().map(|it| &mut it.1));
        let mut subject = Self {
            entry,
            said: Vec::new(),
            profiles: Vec::new(),
            read: Vec::new(),
            unread: Vec::new(),
        };
        for (position, ((row, mut portrait), code)) in found.into_iter().zip(codes).enumerate() {
            portrait.add(Aspect::Standing, [row.verdict]);
            if row.verdict == Verdict::Invalid {
                portraits::add_refusal(&mut portrait, &row.reason);
            }
            match code {
                Ok(code) => {
                    // The other oracles' scores only rank.
                    let chance = row.score.filter(|_| row.oracle == Calibrated::NAME);
                    subject.profiles.push(Profile {
                        code,
                        portrait,
                        verdict: row.verdict,
                        chance,
                        outcome: None,
                    });
                    subject.read.push(position);
                }
                Err(cause) => subject.unread.push((position, format!("{cause:#}"), None)),
            }
            subject.said.push(row);
        }
        subject
    }
}

/// What there is to learn about a suite's candidates.
pub(crate) struct Study<'s>(Vec<Subject<'s>>);

impl<'s> Study<'s> {
    /// Of the run, only what the static `oracle` said is read. Without one it is `calibrated`, or else `native`.
    pub fn new(
        suite: &'s Suite,
        run: &Run,
        oracle: Option<&str>,
        warn: impl Fn(&str),
    ) -> Result<Self> {
        let (mut rows, folder) = (run.rows()?, run.0.display());
        let wanted = oracle.map_or(vec![Calibrated::NAME, Native::NAME], |it| vec![it]);
        let oracle = *wanted
            .iter()
            .find(|name| rows.iter().any(|it| it.oracle == **name))
            .with_context(|| format!("{folder} has no rows of `{}`", wanted.join("` or `")))?;
        rows.retain(|it| it.oracle == oracle);
        let mut found: HashMap<Key, (Row, Portrait)> = rows
            .into_iter()
            .map(|it| (it.key.clone(), (it, Portrait::default())))
            .collect();
        run.each_grounds(|key, grounds| {
            found
                .get_mut(&key)
                .into_iter()
                .for_each(|it| portraits::add_grounds(&mut it.1, &grounds));
        })?;
        run.each_finding(|key, by, finding| {
            let own = found
                .get_mut(&key)
                .filter(|_| by == oracle || by == Native::NAME);
            own.filter(|_| finding.counts())
                .into_iter()
                .for_each(|it| portraits::add_finding(&mut it.1, &finding));
        })?;
        let mut absent = Vec::new();
        let mut take = |key: &'s Key| {
            found.remove(key).unwrap_or_else(|| {
                absent.push(key);
                let reason = "it is not in the run".to_owned();
                let row = Row {
                    key: key.clone(),
                    oracle: oracle.to_owned(),
                    verdict: Verdict::Unknown,
                    tests: None,
                    score: None,
                    reason,
                };
                (row, Portrait::default())
            })
        };
        let tasks = suite.entries.iter().map(|entry| {
            (
                entry,
                Vec::from_iter(entry.candidates.iter().map(|it| take(&it.key))),
            )
        });
        let tasks = Vec::from_iter(tasks);
        if let Some(first) = absent.first() {
            ensure!(
                absent.len() < suite.candidate_count(),
                "{folder} is a run of other candidates than the suite's"
            );
            warn(&format!(
                "{folder} lacks {} of the candidates, such as {first}; only their text is compared",
                absent.len()
            ));
        }
        Ok(Self(
            tasks
                .into_par_iter()
                .map(|(entry, found)| Subject::new(entry, found))
                .collect(),
        ))
    }

    /// Replaces the outcomes that are known.
    pub fn teach(&mut self, mut outcomes: Outcomes, warn: impl Fn(&str)) {
        for subject in &mut self.0 {
            let mut take = |position: usize| outcomes.remove(&subject.said[position].key);
            subject
                .profiles
                .iter_mut()
                .zip(&subject.read)
                .for_each(|(it, position)| it.outcome = take(*position));
            subject.unread.iter_mut().for_each(|it| it.2 = take(it.0));
        }
        if let Some(first) = outcomes.keys().min() {
            warn(&format!(
                "{} of the outcomes are not used, since the suite lacks their code, such as that of {first}",
                outcomes.len()
            ));
        }
    }

    /// The candidates to run next: at most `room` for a task, and `budget` in all.
    pub fn plan(&self, room: impl Fn(&Entry) -> usize + Sync, budget: usize) -> Vec<Key> {
        let plan = |it: &Subject| Class::new(&it.profiles).plan(room(it.entry).min(budget));
        let mut plans: Vec<Vec<Pick>> = self.0.par_iter().map(plan).collect();
        spread(&mut plans, budget);
        let keys = self.0.iter().zip(&plans).flat_map(|(subject, plan)| {
            plan.iter()
                .map(|it| subject.said[subject.read[it.candidate]].key.clone())
        });
        keys.collect()
    }

    /// The text of the table of `learned`, and how many of its rows repeat an outcome.
    pub fn table(&self) -> Result<(String, usize)> {
        let outcomes = self.0.iter().flat_map(|subject| {
            let read = subject.profiles.iter().map(|it| it.outcome);
            read.chain(subject.unread.iter().map(|it| it.2)).flatten()
        });
        let known = outcomes.clone().filter(|it| it.is_telling()).count();
        let has_tests = outcomes
            .into_iter()
            .any(|it| it.verdict.is_decided() && it.tests.is_some());
        let rows: Vec<_> = self
            .0
            .par_iter()
            .flat_map_iter(|it| it.rows(has_tests))
            .collect();
        Ok((table_text(&rows::COLUMNS, rows)?, known))
    }
}
