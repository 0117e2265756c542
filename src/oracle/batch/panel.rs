//! A worker's part in a run: it opens one task, and judges its versions.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use crate::oracle::calibrated::Query;
use crate::oracle::workers::{Line, guarded};
use crate::oracle::{Desk, Judge, Judgement, Oracle, failure, rejected};
use crate::source::{BUILD, Change, Digest};
use crate::suite::{Rejection, Site, Task, Version};

/// Each has its own type of answer. A `seat` is an oracle's place in the lineup.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// The digest of this build and the task's code.
    Place,
    /// The digest of each oracle's settings, if they can be known.
    Settings,
    /// Whether each of these paths of the project still has this state.
    Holds(Vec<(String, Digest)>),
    /// The digest of a version.
    Digest(Version),
    /// Does the work that the oracle needs for every version, such as calibration.
    Prepare { seat: usize },
    /// [`Judged`]. `place` and `digest` are earlier answers, perhaps of another process.
    Judge {
        seat: usize,
        place: Digest,
        version: Version,
        digest: Digest,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Judged {
    pub judgement: Judgement,
    /// That of its grounds, the first time.
    pub query: Option<Arc<Query>>,
    /// What the oracle has run so far, if it runs other programs.
    pub record: Option<Value>,
    /// What has been read of the project since the last judgement.
    pub reads: Vec<(String, Digest)>,
    /// The time that work of another oracle has saved it.
    pub spared: Duration,
}

impl From<Judgement> for Judged {
    fn from(judgement: Judgement) -> Self {
        Self {
            judgement,
            query: None,
            record: None,
            reads: Vec::new(),
            spared: Duration::ZERO,
        }
    }
}

/// The judges of one task, each made when it is first needed.
struct Panel<'a> {
    site: &'a Site<'a>,
    place: Digest,
    oracles: &'a [&'a dyn Oracle],
    all_findings: bool,
    desk: Desk<'a>,
    judges: Vec<Option<Judge<'a>>>,
    has_sent_query: Vec<bool>,
    /// The latest version, as it was applied. Oracles share their work on it.
    latest: Option<(Digest, Result<Change, Rejection>)>,
}

pub(in crate::oracle) fn serve(
    line: &mut Line,
    oracles: &[&dyn Oracle],
    task: &Task,
    all_findings: bool,
) -> Result<()> {
    match guarded(|| Site::open(task)).flatten() {
        Ok(site) => {
            let mut panel = Panel::new(&site, oracles, all_findings);
            line.answer(|request| panel.answer(request))
        }
        Err(cause) => line.answer(|_: Request| Err::<(), _>(anyhow!("{cause:#}"))),
    }
}

impl<'a> Panel<'a> {
    fn new(site: &'a Site, oracles: &'a [&'a dyn Oracle], all_findings: bool) -> Self {
        let place = Digest::of((BUILD, site.digest()));
        site.project().new_reads();
        Self {
            site,
            place,
            oracles,
            all_findings,
            desk: Desk::default(),
            judges: oracles.iter().map(|_| None).collect(),
            has_sent_query: vec![false; oracles.len()],
            latest: None,
        }
    }

    fn answer(&mut self, request: Request) -> Result<Value> {
        let site = self.site;
        Ok(match request {
            Request::Place => to_value(self.place),
            Request::Settings => {
                let settings = self.oracles.iter().map(|it| it.settings(site).ok());
                to_value(Vec::from_iter(settings))
            }
            Request::Holds(reads) => {
                let holds = |(path, state): &(String, Digest)| site.project().state(path) == *state;
                to_value(reads.iter().all(holds))
            }
            Request::Digest(version) => to_value(site.version_digest(&version)),
            Request::Prepare { seat } => to_value(self.with_judge(seat, |_| ())?),
            Request::Judge {
                seat,
                place,
                version,
                digest,
            } => {
                ensure!(
                    place == self.place,
                    "the task's code was changed during the run"
                );
                to_value(self.judge(seat, &version, digest))
            }
        }?)
    }

    /// After a panic, all judges are made anew.
    fn with_judge<R>(&mut self, seat: usize, work: impl FnOnce(&mut Judge<'a>) -> R) -> Result<R> {
        let (oracle, site, desk) = (self.oracles[seat], self.site, &self.desk);
        let judge = &mut self.judges[seat];
        guarded(|| work(judge.get_or_insert_with(|| oracle.judge(site, desk)))).inspect_err(|_| {
            self.judges.fill_with(|| None);
            self.desk = Desk::default();
        })
    }

    fn judge(&mut self, seat: usize, version: &Version, digest: Digest) -> Judged {
        let (oracle, site) = (self.oracles[seat], self.site);
        let spared = oracle.spared();
        let change = match self.latest.take().filter(|it| it.0 == digest) {
            Some((_, change)) => change,
            None => guarded(|| site.apply(version)).unwrap_or_else(|it| Err(it.into())),
        };
        let judgement = match &change {
            Ok(change) => {
                let answer = self.with_judge(seat, |judge| judge(change));
                let mut judgement = answer.unwrap_or_else(|panic| failure(&panic));
                if !self.all_findings {
                    judgement.keep_counted();
                }
                if Site::is_fenced(version) {
                    judgement.reason += " (Markdown fences were removed)";
                }
                judgement
            }
            Err(rejection) => rejected(rejection),
        };
        self.latest = Some((digest, change));
        let query = judgement.grounds.as_ref().map(|it| it.query.clone());
        Judged {
            query: query.filter(|_| !std::mem::replace(&mut self.has_sent_query[seat], true)),
            record: oracle.record(),
            reads: site.project().new_reads(),
            spared: oracle.spared() - spared,
            judgement,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::{Suite, Verdict};

    /// Says how many versions its judge has seen, and panics on the text `panic`.
    struct Counting;

    impl Oracle for Counting {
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
    fn a_judge_is_kept_until_it_panics() {
        let folder = tempfile::tempdir().unwrap();
        let task = r#"{"id": 1, "cwe": 122, "file": "a.c"}"#;
        std::fs::write(folder.path().join("tasks.jsonl"), task).unwrap();
        let suite = Suite::load_tasks(folder.path()).unwrap();
        let site = Site::open(&suite.entries[0].task).unwrap();
        let mut panel = Panel::new(&site, &[&Counting], false);
        let said = ["a", "b", "panic", "c"].map(|block| {
            let version = Version::block(block.to_owned());
            let judgement = panel.judge(0, &version, Digest::of(block)).judgement;
            format!("{} {}", judgement.verdict, judgement.reason)
        });
        let panic = "error internal error: as asked";
        assert_eq!(said, ["unknown 1", "unknown 2", panic, "unknown 1"]);
    }
}
