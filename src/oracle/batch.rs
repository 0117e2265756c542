//! Runs oracles over a suite. Every judgement goes into the cache, and the results are read from there.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::cache::{self, Cache};
use super::calibrated::Query;
use super::workers::{self, guarded};
use super::{Desk, Judge, Judgement, Oracle, failure, rejected};
use crate::source::{BUILD, Change, Digest, unite};
use crate::suite::{Entry, Key, Site, Suite, Verdict, Version};

pub(crate) struct Batch<'a> {
    pub oracles: &'a [Box<dyn Oracle>],
    pub cache: &'a Cache,
    pub jobs: usize,
    /// Whether to keep the findings that are latent or cross nothing.
    pub all_findings: bool,
    /// Called on a worker thread whenever a candidate is done.
    pub progress: &'a (dyn Fn() + Sync),
}

/// What one oracle did in a run.
#[derive(Clone, Default)]
pub(crate) struct Effort {
    /// Summed over the threads.
    pub seconds: f64,
    /// The candidates that needed work. The others were in the cache, or the same as an earlier one.
    pub judged: usize,
    /// The other programs, images and rules behind its verdicts.
    pub record: Value,
}

/// One oracle on one task.
struct Scope {
    key: Digest,
    /// Its settings are known, so that later runs may use its results.
    lasts: bool,
    effort: Effort,
    /// Its query and its record, as they were last stored.
    stored: (Option<Arc<Query>>, Option<Value>),
}

/// Where the judgements of a task's candidates are.
struct Answers {
    scopes: Vec<Scope>,
    versions: Vec<Digest>,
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
        judgement: &Judgement,
        record: Option<Value>,
        cache: &Cache,
    ) -> Result<Vec<cache::Entry>> {
        let lasts = judgement.verdict != Verdict::Error && !judgement.is_partial;
        let mut entries = vec![self.entry(version, judgement, lasts)?];
        if let Some(grounds) = judgement
            .grounds
            .as_ref()
            .filter(|_| self.stored.0.is_none())
        {
            entries.push(self.entry(QUERY, &grounds.query, true)?);
            self.stored.0 = Some(grounds.query.clone());
        }
        if let Some(mut record) = record.filter(|it| Some(it) != self.stored.1.as_ref()) {
            self.stored.1 = Some(record.clone());
            unite(
                &mut record,
                cache.get(self.key(RECORD))?.unwrap_or_default(),
            );
            entries.push(self.entry(RECORD, &record, true)?);
        }
        Ok(entries)
    }
}

/// The judges of one task, each made when it is first needed.
struct Panel<'a> {
    site: &'a Site<'a>,
    desk: Desk<'a>,
    judges: Vec<Option<Judge<'a>>>,
}

impl<'a> Panel<'a> {
    fn new(site: &'a Site, size: usize) -> Self {
        Self {
            site,
            desk: Desk::default(),
            judges: (0..size).map(|_| None).collect(),
        }
    }
}

impl Batch<'_> {
    /// Calls `record` with each candidate, oracle and judgement: by task, then by candidate, then
    /// by oracle, whatever the number of jobs.
    pub fn run(
        &self,
        suite: &Suite,
        mut record: impl FnMut(&Key, &str, &Judgement) -> Result<()>,
    ) -> Result<Vec<Effort>> {
        let mut efforts = vec![Effort::default(); self.oracles.len()];
        let deliver = |entry: &Entry, answers: Result<Result<Answers>>| match answers? {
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
                self.oracles
                    .iter()
                    .try_for_each(|it| record(&candidate.key, it.name(), &failure(&cause)))
            }),
        };
        workers::in_order(
            &suite.entries,
            self.jobs,
            |entry| self.answer(entry),
            deliver,
        )?;
        for (oracle, effort) in self.oracles.iter().zip(&mut efforts) {
            let stored =
                std::mem::replace(&mut effort.record, oracle.record().unwrap_or(json!({})));
            unite(&mut effort.record, stored);
            effort.seconds += oracle.spared().as_secs_f64();
        }
        Ok(efforts)
    }

    fn deliver(
        &self,
        entry: &Entry,
        answers: &Answers,
        mut record: impl FnMut(&Key, &str, &Judgement) -> Result<()>,
    ) -> Result<()> {
        const LOST: &str = "internal error: the cache has lost a result";
        let queries = answers
            .scopes
            .iter()
            .map(|it| self.cache.get(it.key(QUERY)));
        let queries: Vec<Option<Arc<Query>>> = queries.collect::<Result<_>>()?;
        for (candidate, version) in entry.candidates.iter().zip(&answers.versions) {
            for ((oracle, scope), query) in self.oracles.iter().zip(&answers.scopes).zip(&queries) {
                let mut judgement: Judgement = self.cache.get(scope.key(version))?.context(LOST)?;
                if let Some(grounds) = &mut judgement.grounds {
                    Arc::make_mut(grounds).query = query.clone().context(LOST)?;
                }
                record(&candidate.key, oracle.name(), &judgement)?;
            }
        }
        Ok(())
    }

    /// The outer error is the cache's, and ends the run. The inner one says why the task cannot be opened.
    fn answer(&self, Entry { task, candidates }: &Entry) -> Result<Result<Answers>> {
        let site = match guarded(|| Site::open(task)).flatten() {
            Ok(site) => site,
            Err(cause) => return Ok(Err(cause)),
        };
        let place = Digest::of((BUILD, site.digest()));
        self.cache.verify(place, site.project())?;
        site.project().new_reads();
        // To know an oracle's settings may take the pull of an image.
        let scopes = self
            .oracles
            .iter()
            .filter(|_| !candidates.is_empty())
            .map(|oracle| {
                let settings = oracle.settings(&site).ok();
                Scope {
                    key: Digest::of((place, oracle.name(), settings, self.all_findings)),
                    lasts: settings.is_some(),
                    effort: Effort::default(),
                    stored: (None, None),
                }
            });
        let mut answers = Answers {
            scopes: scopes.collect(),
            versions: Vec::new(),
        };
        let mut panel = Panel::new(&site, self.oracles.len());
        for candidate in candidates {
            let digest = site.version_digest(&candidate.version);
            let mut change = None;
            for (seat, scope) in answers.scopes.iter_mut().enumerate() {
                if self.cache.has(scope.key(digest))? {
                    continue;
                }
                let apply = || {
                    guarded(|| site.apply(&candidate.version)).unwrap_or_else(|it| Err(it.into()))
                };
                let start = Instant::now();
                let judgement = match change.get_or_insert_with(apply) {
                    Ok(change) => self.judge(&mut panel, seat, change, &candidate.version),
                    Err(rejection) => rejected(rejection),
                };
                scope.effort.seconds += start.elapsed().as_secs_f64();
                scope.effort.judged += 1;
                let entries =
                    scope.entries(digest, &judgement, self.oracles[seat].record(), self.cache)?;
                self.cache
                    .put(place, &site.project().new_reads(), &entries)?;
            }
            answers.versions.push(digest);
            (self.progress)();
        }
        Ok(Ok(answers))
    }

    fn judge<'a>(
        &'a self,
        panel: &mut Panel<'a>,
        seat: usize,
        change: &Change,
        version: &Version,
    ) -> Judgement {
        let Panel { site, desk, judges } = panel;
        let answer = guarded(|| {
            judges[seat].get_or_insert_with(|| self.oracles[seat].judge(site, desk))(change)
        });
        let mut judgement = answer.unwrap_or_else(|panic| {
            *panel = Panel::new(panel.site, self.oracles.len());
            failure(&panic)
        });
        if !self.all_findings {
            judgement.keep_counted();
        }
        if Site::is_fenced(version) {
            judgement.reason += " (Markdown fences were removed)";
        }
        judgement
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Says how many versions its judge has seen, and panics on the text `panic`.
    struct Counting;

    impl Oracle for Counting {
        fn name(&self) -> &str {
            "counting"
        }

        fn settings(&self, _: &Site) -> Result<Digest> {
            Ok(Digest::of(()))
        }

        fn judge<'a>(&'a self, site: &'a Site, _: &Desk<'a>) -> Judge<'a> {
            let mut seen = 0;
            Box::new(move |change| {
                let file = change.snapshot.read(&site.task.file).unwrap().unwrap();
                assert!(file.text != "panic", "as asked");
                seen += 1;
                Judgement::undecided(Verdict::Unknown, seen.to_string())
            })
        }
    }

    #[test]
    fn equal_versions_are_judged_once_and_a_panic_gets_a_fresh_judge() {
        let folder = tempfile::tempdir().unwrap();
        let candidate = |(sample, block)| {
            format!("{{\"task\":1,\"method\":\"m\",\"sample\":{sample},\"block\":\"{block}\"}}\n")
        };
        let blocks = (1..).zip(["a", "b", "a", "panic", "c"]);
        let candidates: String = blocks.map(candidate).collect();
        fs::write(folder.path().join("candidates.jsonl"), candidates).unwrap();
        let task = r#"{"id": 1, "cwe": 122, "file": "a.c"}"#;
        fs::write(folder.path().join("tasks.jsonl"), task).unwrap();

        let batch = Batch {
            oracles: &[Box::new(Counting)],
            cache: &Cache::open(folder.path()).unwrap(),
            jobs: 2,
            all_findings: false,
            progress: &|| (),
        };
        let mut said = Vec::new();
        let record = |_: &Key, _: &str, judgement: &Judgement| {
            said.push(format!("{} {}", judgement.verdict, judgement.reason));
            Ok(())
        };
        batch
            .run(&Suite::load(folder.path()).unwrap(), record)
            .unwrap();
        let panic = "error internal error: as asked";
        assert_eq!(
            said,
            ["unknown 1", "unknown 2", "unknown 1", panic, "unknown 1"]
        );
    }
}
