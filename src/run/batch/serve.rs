//! A worker's part in a run: it opens one task, and judges its versions.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use crate::engine::Engine;
use crate::engine::threads::guarded;
use crate::oracle::calibrated::Query;
use crate::oracle::{Judgement, Oracle};
use crate::run::judges::Judges;
use crate::run::workers::Line;
use crate::source::{BUILD, Change, Digest};
use crate::suite::{Rejection, Site, Task, Version};

/// Each has its own type of answer. A `seat` is an oracle's place in the setup.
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
    /// Tells the oracles in these seats that they will judge a version.
    Expect(Vec<usize>, Version),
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

struct OpenTask<'a> {
    judges: Judges<'a>,
    place: Digest,
    all_findings: bool,
    has_sent_query: Vec<bool>,
    /// The latest version, as it was applied. Oracles share their work on it.
    latest: Option<(Digest, Result<Change, Rejection>)>,
}

pub(in crate::run) fn serve(
    line: &mut Line,
    engine: &Engine,
    oracles: &[&dyn Oracle],
    task: &Task,
    all_findings: bool,
) -> Result<()> {
    let site = match guarded(|| Site::open(task)).flatten() {
        Ok(site) => site,
        Err(cause) => return line.answer(|_: Request| Err::<(), _>(anyhow!("{cause:#}"))),
    };
    let mut task = OpenTask {
        judges: Judges::new(engine, &site, oracles.to_vec()),
        place: Digest::of((BUILD, site.digest())),
        all_findings,
        has_sent_query: vec![false; oracles.len()],
        latest: None,
    };
    site.project().new_reads();
    line.answer(|request| task.answer(request))
}

impl OpenTask<'_> {
    fn answer(&mut self, request: Request) -> Result<Value> {
        let (site, engine) = (self.judges.site, self.judges.engine);
        Ok(match request {
            Request::Place => to_value(self.place),
            Request::Settings => {
                let settings = self
                    .judges
                    .oracles
                    .iter()
                    .map(|it| it.settings(site, engine).ok());
                to_value(Vec::from_iter(settings))
            }
            Request::Holds(reads) => {
                let holds = |(path, state): &(String, Digest)| site.project().state(path) == *state;
                to_value(reads.iter().all(holds))
            }
            Request::Digest(version) => to_value(site.version_digest(&version)),
            Request::Expect(seats, version) => {
                let change = site.apply(&version)?;
                to_value(
                    seats
                        .into_iter()
                        .try_for_each(|it| self.judges.expect(it, &change))?,
                )
            }
            Request::Prepare { seat } => to_value(self.judges.with(seat, |_, _| ())?),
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

    fn judge(&mut self, seat: usize, version: &Version, digest: Digest) -> Judged {
        let (oracle, site) = (self.judges.oracles[seat], self.judges.site);
        let spared = oracle.spared();
        let change = match self.latest.take().filter(|it| it.0 == digest) {
            Some((_, change)) => change,
            None => guarded(|| site.apply(version)).unwrap_or_else(|it| Err(it.into())),
        };
        let mut judgement = self.judges.judge(seat, &change);
        if !self.all_findings {
            judgement.keep_counted();
        }
        if change.is_ok() && Site::is_fenced(version) {
            judgement.reason += " (Markdown fences were removed)";
        }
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
