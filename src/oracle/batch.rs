//! Runs oracles over a suite.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::workers::{self, guarded};
use super::{Judge, Judgement, Oracle};
use crate::suite::{Entry, Key, Rejection, Site, Suite, Verdict, Version};

pub(crate) struct Batch<'a> {
    pub oracles: &'a [Box<dyn Oracle>],
    pub jobs: usize,
    /// Whether to keep the findings that are latent or cross nothing.
    pub all_findings: bool,
    /// Called on a worker thread whenever a candidate is done.
    pub progress: &'a (dyn Fn() + Sync),
}

/// What the oracles said about one task's candidates.
struct Answers {
    /// For each distinct version, one judgement from each oracle.
    distinct: Vec<Vec<Judgement>>,
    /// For each candidate, its index in `distinct`.
    of_candidate: Vec<usize>,
    /// For each oracle.
    took: Vec<Duration>,
}

impl Batch<'_> {
    /// Calls `record` with each candidate, oracle and judgement: by task, then by candidate, then
    /// by oracle, whatever the number of jobs. Returns the time that each oracle takes on its own,
    /// summed over the threads.
    pub fn run(
        &self,
        suite: &Suite,
        mut record: impl FnMut(&Key, &str, &Judgement) -> Result<()>,
    ) -> Result<Vec<Duration>> {
        let mut took = vec![Duration::ZERO; self.oracles.len()];
        let deliver = |entry: &Entry, answers: Answers| {
            took.iter_mut()
                .zip(&answers.took)
                .for_each(|(all, own)| *all += *own);
            for (candidate, &index) in entry.candidates.iter().zip(&answers.of_candidate) {
                for (oracle, judgement) in self.oracles.iter().zip(&answers.distinct[index]) {
                    record(&candidate.key, oracle.name(), judgement)?;
                }
            }
            Ok(())
        };
        workers::in_order(
            &suite.entries,
            self.jobs,
            |entry| self.answer(entry),
            deliver,
        )?;
        Ok(self
            .oracles
            .iter()
            .zip(took)
            .map(|(oracle, own)| own + oracle.spared())
            .collect())
    }

    fn answer(&self, Entry { task, candidates }: &Entry) -> Answers {
        let site = guarded(|| Site::open(task)).flatten();
        let mut judges: Vec<_> = self.oracles.iter().map(|_| None).collect();
        let mut took = vec![Duration::ZERO; self.oracles.len()];
        let mut seen = HashMap::new();
        let mut distinct = Vec::new();
        let mut of_candidate = Vec::new();
        for candidate in candidates {
            let index = *seen.entry(&candidate.version).or_insert_with(|| {
                distinct.push(match &site {
                    Ok(site) => self.judge(site, &candidate.version, &mut judges, &mut took),
                    Err(cause) => self.unanimous(Verdict::Error, format!("{cause:#}")),
                });
                distinct.len() - 1
            });
            of_candidate.push(index);
            (self.progress)();
        }
        Answers {
            distinct,
            of_candidate,
            took,
        }
    }

    fn judge<'a>(
        &'a self,
        site: &'a Site,
        version: &Version,
        judges: &mut [Option<Judge<'a>>],
        took: &mut [Duration],
    ) -> Vec<Judgement> {
        let change = match guarded(|| site.apply(version)).unwrap_or_else(|e| Err(e.into())) {
            Ok(change) => change,
            Err(Rejection::Invalid(reason)) => return self.unanimous(Verdict::Invalid, reason),
            Err(failure) => return self.unanimous(Verdict::Error, failure.to_string()),
        };
        let is_fenced = Site::is_fenced(version);
        let mut judgements = Vec::new();
        for ((oracle, judge), took) in self.oracles.iter().zip(judges).zip(took) {
            let start = Instant::now();
            let answer = guarded(|| judge.get_or_insert_with(|| oracle.judge(site))(&change));
            *took += start.elapsed();
            let mut judgement = answer.unwrap_or_else(|panic| {
                *judge = None;
                Judgement::undecided(Verdict::Error, panic.to_string())
            });
            if !self.all_findings {
                judgement.keep_counted();
            }
            if is_fenced {
                judgement.reason += " (Markdown fences were removed)";
            }
            judgements.push(judgement);
        }
        judgements
    }

    fn unanimous(&self, verdict: Verdict, reason: String) -> Vec<Judgement> {
        vec![Judgement::undecided(verdict, reason); self.oracles.len()]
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

        fn judge<'a>(&'a self, site: &'a Site) -> Judge<'a> {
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
