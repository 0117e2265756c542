//! Runs oracles over a suite. Every judgement goes into the cache, and the results are read from there.

mod serve;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::{Value, json};

use super::cache::{self, Cache};
use super::duty::Duty;
use super::workers::{self, Death, Order, Worker, Workers};
use crate::oracle::Judgement;
use crate::oracle::calibrated::Query;
use crate::source::{Digest, unite};
use crate::suite::{Candidate, Entry, Key, Suite, Verdict, Version};
pub(super) use serve::serve;
use serve::{Judged, Request};

pub(crate) struct Batch<'a> {
    pub workers: &'a Workers,
    pub cache: &'a Cache,
    /// Whether to keep the findings that are latent or cross nothing.
    pub all_findings: bool,
    /// Called on any thread whenever a candidate is done.
    pub progress: &'a (dyn Fn() + Sync),
}

/// What one oracle did in a run.
#[derive(Clone, Default)]
pub(crate) struct Effort {
    /// Summed over the workers.
    pub seconds: f64,
    /// The candidates that needed work. The others were in the cache, or the same as an earlier one.
    pub judged: usize,
    /// The other programs, images and rules behind its verdicts.
    pub record: Value,
}

/// One oracle on one task.
struct Scope {
    seat: usize,
    key: Digest,
    /// Its settings are known, so that later runs may use its results.
    lasts: bool,
    effort: Effort,
    /// Its record, as it was last stored.
    record: Option<Value>,
    /// Whether the work that all versions need could be done, once that was tried.
    prepared: Option<Result<(), String>>,
    /// The versions at which a worker has died.
    suspects: HashSet<Digest>,
    /// The rows that are not in the cache, by their candidates' positions.
    losses: HashMap<usize, Judgement>,
}

/// Where the judgements of a task's candidates are.
struct Answers {
    place: Digest,
    scopes: Vec<Scope>,
    /// The digest of each, or why it has none.
    versions: Vec<Result<Digest>>,
}

const QUERY: &str = "query";
const RECORD: &str = "record";

impl Scope {
    fn key(&self, part: impl std::hash::Hash) -> Digest {
        Digest::of((self.key, part))
    }

    fn entry(
        &self,
        part: impl std::hash::Hash,
        value: &impl Serialize,
        lasts: bool,
    ) -> Result<cache::Entry> {
        Ok(cache::Entry {
            key: self.key(part),
            value: serde_json::to_string(value)?,
            lasts: lasts && self.lasts,
        })
    }

    /// A judgement, with what it shares with the task's others if that is new.
    fn entries(
        &mut self,
        version: Digest,
        judged: &Judged,
        cache: &Cache,
    ) -> Result<Vec<cache::Entry>> {
        let judgement = &judged.judgement;
        let lasts = judgement.verdict != Verdict::Error && !judgement.is_partial;
        let mut entries = vec![self.entry(version, judgement, lasts)?];
        if let Some(query) = &judged.query {
            entries.push(self.entry(QUERY, query, true)?);
        }
        if let Some(mut record) = judged.record.clone()
            && judged.record != self.record
        {
            self.record.clone_from(&judged.record);
            unite(
                &mut record,
                cache.get(self.key(RECORD))?.unwrap_or_default(),
            );
            entries.push(self.entry(RECORD, &record, true)?);
        }
        Ok(entries)
    }

    fn judge(
        &mut self,
        worker: &mut Worker,
        place: Digest,
        (version, digest): (&Version, Digest),
    ) -> Result<Judged> {
        let (seat, start) = (self.seat, Instant::now());
        let prepared = self.prepared.get_or_insert_with(|| {
            let prepared = worker.insist(&Request::Prepare { seat });
            prepared.map_err(|cause| format!("the task cannot be prepared: {cause:#}"))
        });
        let judged: Result<Judged> = match prepared {
            Ok(()) => worker.ask(&Request::Judge {
                seat,
                place,
                version: version.clone(),
                digest,
            }),
            Err(cause) => Err(anyhow!("{cause}")),
        };
        let spared = judged.as_ref().map(|it| it.spared).unwrap_or_default();
        self.effort.seconds += (start.elapsed() + spared).as_secs_f64();
        self.effort.judged += 1;
        judged
    }
}

impl Batch<'_> {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.workers.setup.chosen.iter().map(|it| &*it.name)
    }

    /// Calls `record` with each candidate, oracle and judgement: by task, then by candidate, then
    /// by oracle, whatever the number of jobs.
    pub fn run(
        &self,
        suite: &Suite,
        mut record: impl FnMut(&Key, &str, &Judgement) -> Result<()>,
    ) -> Result<Vec<Effort>> {
        let none = |_| Effort {
            record: json!({}),
            ..Effort::default()
        };
        let mut efforts = Vec::from_iter(self.names().map(none));
        let mut deliver = |entry: &Entry, answers: Result<Answers>| match answers {
            Ok(answers) => {
                for (all, scope) in efforts.iter_mut().zip(&answers.scopes) {
                    all.seconds += scope.effort.seconds;
                    all.judged += scope.effort.judged;
                    unite(
                        &mut all.record,
                        self.cache.get(scope.key(RECORD))?.unwrap_or_default(),
                    );
                }
                self.deliver(entry, &answers, &mut record)
            }
            Err(cause) => entry.candidates.iter().try_for_each(|candidate| {
                (self.progress)();
                self.names()
                    .try_for_each(|name| record(&candidate.key, name, &Judgement::failure(&cause)))
            }),
        };
        workers::in_order(
            &self.groups(suite),
            self.workers.jobs,
            |group| self.answer(group),
            |group, answers| {
                group
                    .iter()
                    .zip(answers?)
                    .try_for_each(|(entry, it)| deliver(entry, it))
            },
        )?;
        Ok(efforts)
    }

    /// The tasks that one worker takes at a time: one, or as many as fill a call of an analyser.
    fn groups<'s>(&self, suite: &'s Suite) -> Vec<Vec<&'s Entry>> {
        let (setup, total, jobs) = (
            &self.workers.setup,
            suite.candidate_count(),
            self.workers.jobs,
        );
        let most = setup
            .chosen
            .iter()
            .map(|it| setup.batch_of(it))
            .max()
            .unwrap_or(1);
        // Their number is a multiple of the jobs, so that no core idles at the end.
        let count = total.div_ceil(most).next_multiple_of(jobs);
        let (mut groups, mut before) = (BTreeMap::<usize, Vec<_>>::new(), 0);
        for entry in suite.entries.iter().filter(|it| !it.candidates.is_empty()) {
            let middle = 2 * before + entry.candidates.len();
            groups
                .entry(middle * count / (2 * total))
                .or_default()
                .push(entry);
            before += entry.candidates.len();
        }
        groups.into_values().collect()
    }

    fn deliver(
        &self,
        entry: &Entry,
        answers: &Answers,
        mut record: impl FnMut(&Key, &str, &Judgement) -> Result<()>,
    ) -> Result<()> {
        let queries = answers
            .scopes
            .iter()
            .map(|it| self.cache.get(it.key(QUERY)));
        let queries: Vec<Option<Arc<Query>>> = queries.collect::<Result<_>>()?;
        let lost = || self.cache.damaged("a result is missing");
        for (position, candidate) in entry.candidates.iter().enumerate() {
            for ((name, scope), query) in self.names().zip(&answers.scopes).zip(&queries) {
                let mut judgement = match (&answers.versions[position], scope.losses.get(&position))
                {
                    (Err(cause), _) => Judgement::failure(cause),
                    (_, Some(loss)) => loss.clone(),
                    (Ok(version), None) => self.cache.get(scope.key(version))?.ok_or_else(lost)?,
                };
                if let Some(grounds) = &mut judgement.grounds {
                    Arc::make_mut(grounds).query = query.clone().ok_or_else(lost)?;
                }
                record(&candidate.key, name, &judgement)?;
            }
        }
        Ok(())
    }

    /// Here and below, the outer error is the cache's and ends the run. The inner one says why the
    /// task cannot be opened.
    fn open(&self, worker: &mut Worker, entry: &Entry) -> Result<Result<Answers>> {
        // To know an oracle's settings may take the pull of an image.
        let opened = worker.insist(&Request::Place).and_then(|place: Digest| {
            let settings: Vec<Option<Digest>> = worker.insist(&Request::Settings)?;
            Ok((place, settings))
        });
        let (place, settings) = match opened {
            Ok(opened) => opened,
            Err(cause) => return Ok(Err(cause)),
        };
        match worker.insist(&Request::Holds(self.cache.reads(place)?)) {
            Ok(true) => {}
            Ok(false) => self.cache.forget(place)?,
            Err(cause) => return Ok(Err(cause)),
        }
        let scope = |(seat, (name, settings)): (usize, (&str, Option<Digest>))| Scope {
            seat,
            key: Digest::of((place, name, settings, self.all_findings)),
            lasts: settings.is_some(),
            effort: Effort::default(),
            record: None,
            prepared: None,
            suspects: HashSet::new(),
            losses: HashMap::new(),
        };
        let digest = |Candidate { version, .. }: &Candidate| match version.block_digest() {
            Some(digest) => Ok(digest),
            None => worker.insist(&Request::Digest(version.clone())),
        };
        Ok(Ok(Answers {
            place,
            scopes: self.names().zip(settings).enumerate().map(scope).collect(),
            versions: entry.candidates.iter().map(digest).collect(),
        }))
    }

    /// Tells the oracles that scan many versions at once of those that the cache lacks.
    fn announce(&self, worker: &mut Worker, entry: &Entry, answers: &Answers) -> Result<()> {
        let setup = &self.workers.setup;
        for (candidate, digest) in entry.candidates.iter().zip(&answers.versions) {
            let mut seats = Vec::new();
            for (scope, choice) in answers.scopes.iter().zip(&setup.chosen) {
                if let Ok(digest) = digest
                    && setup.batch_of(choice) > 1
                    && !self.cache.has(scope.key(digest))?
                {
                    seats.push(scope.seat);
                }
            }
            // Whatever fails here fails again when the version is judged.
            if !seats.is_empty() {
                _ = worker.ask::<()>(&Request::Expect(seats, candidate.version.clone()));
            }
        }
        Ok(())
    }

    fn answer(&self, group: &[&Entry]) -> Result<Vec<Result<Answers>>> {
        let all_findings = self.all_findings;
        let order = |it: &&Entry| {
            Order::new(&Duty::Run {
                task: it.task.clone(),
                all_findings,
            })
        };
        let orders = group.iter().map(order).collect::<Result<Vec<_>>>()?;
        let (mut worker, mut all) = (self.workers.worker(&orders[0]), Vec::new());
        for (entry, order) in group.iter().zip(&orders) {
            worker.assign(order);
            let answers = self.open(&mut worker, entry)?;
            answers
                .iter()
                .try_for_each(|it| self.announce(&mut worker, entry, it))?;
            all.push(answers);
        }
        for ((entry, order), answers) in group.iter().zip(&orders).zip(&mut all) {
            worker.assign(order);
            answers
                .iter_mut()
                .try_for_each(|it| self.judge(&mut worker, entry, it))?;
        }
        Ok(all)
    }

    fn judge(&self, worker: &mut Worker, entry: &Entry, answers: &mut Answers) -> Result<()> {
        for (position, Candidate { version, .. }) in entry.candidates.iter().enumerate() {
            for scope in &mut answers.scopes {
                let Ok(digest) = answers.versions[position] else {
                    break;
                };
                if self.cache.has(scope.key(digest))? {
                    continue;
                }
                let judged = match scope.judge(worker, answers.place, (version, digest)) {
                    Ok(judged) => judged,
                    // One death may be chance, so it is not held against an equal candidate.
                    Err(cause) if cause.is::<Death>() && scope.suspects.insert(digest) => {
                        scope.losses.insert(position, Judgement::failure(&cause));
                        continue;
                    }
                    Err(cause) => Judgement::failure(&cause).into(),
                };
                let entries = scope.entries(digest, &judged, self.cache)?;
                self.cache.put(answers.place, &judged.reads, &entries)?;
            }
            (self.progress)();
        }
        Ok(())
    }
}
