//! A worker's part in a check.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use super::target::{Kind, Origin};
use super::{Regions, Target, embedded};
use crate::engine::crossing::note_owners;
use crate::engine::threads::guarded;
use crate::engine::{Engine, Gate, Passage, Session, unread};
use crate::oracle::calibrated::Query;
use crate::oracle::{Judgement, refusal};
use crate::run::AnyOracle;
use crate::run::workers::Line;
use crate::source::{Change, Region};
use crate::suite::Question;

/// What is checked, in a form from which a worker gets the change that its parent has.
#[derive(Serialize, Deserialize)]
pub(in crate::run) struct Subject {
    pub(super) origin: Origin,
    /// They give the baseline.
    pub(super) regions: Regions,
    pub(super) region: Region,
    pub(super) cwes: Vec<u32>,
    /// How many may share the functions of a heavy file.
    pub(super) threads: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// What the gate makes of one file, and its judgement. An oracle with a policy only gates it.
    File(String),
    /// The judgement of an oracle with a policy.
    Whole,
    /// The judgement under a query.
    Query(Arc<Query>),
}

pub(in crate::run) fn serve(
    line: &mut Line,
    engine: &Engine,
    oracle: &AnyOracle,
    subject: &Subject,
) -> Result<()> {
    let open = || {
        let target = Target::new(subject.origin.clone())?;
        let change = subject.regions.change(&target, subject.region.clone())?;
        anyhow::Ok((target, change))
    };
    let (opened, mut engine) = (guarded(open).flatten(), engine.clone());
    engine.threads = subject.threads;
    line.answer(|request| match &opened {
        Ok((target, change)) => answer(&engine, oracle, (target, change), &subject.cwes, request),
        Err(cause) => Err(anyhow!("{cause:#}")),
    })
}

fn answer(
    engine: &Engine,
    oracle: &AnyOracle,
    (target, change): (&Target, &Change),
    cwes: &[u32],
    request: Request,
) -> Result<Value> {
    let session = |cwes, file| engine.session(Question::new(cwes, file, target.language_of(file)));
    let owned = |mut judgement: Judgement| {
        note_owners(&mut judgement.findings, &change.snapshot, |it| {
            target.language_of(it)
        });
        judgement
    };
    Ok(match (&request, oracle) {
        (Request::File(file), _) => match target.kind(file) {
            // Nothing builds such a file, so there is nothing to gate.
            Kind::Holder(it) if !matches!(oracle, AnyOracle::UnderPolicy(_)) => {
                let session = &mut engine.session(Question::new(cwes, file, Some(it.language())));
                let scan = embedded::scan(session, (target, change), it);
                to_value((Passage::Passed, Judgement::of(scan)))
            }
            _ => {
                let (passage, judgement) = examine(oracle, &mut session(cwes, file), change)?;
                to_value((passage, owned(judgement)))
            }
        },
        (Request::Whole, AnyOracle::UnderPolicy(oracle)) => {
            let mut session = session(cwes, &target.path);
            session.question.language.take_if(|_| target.is_folder);
            to_value(owned(oracle.check(&mut session, change, None)))
        }
        (Request::Whole, _) => bail!("internal error: the oracle has no policy"),
        (Request::Query(query), _) => {
            let files = || change.region.files();
            let main = files().find(|it| *it == query.file).or(files().next());
            let session = &mut session(&query.cwe, main.unwrap_or_default());
            to_value(owned(match oracle {
                AnyOracle::Calibrated(it) => {
                    it.applying(query.clone(), Vec::new())(session, change)
                }
                AnyOracle::UnderPolicy(it) => refusal(&mut Gate::default(), session, change)
                    .unwrap_or_else(|| it.check(session, change, Some(query))),
                AnyOracle::Native | AnyOracle::Poc(_) => bail!("`native` takes no query"),
            }))
        }
    }?)
}

/// Gates and judges the file that the session is about.
fn examine(
    oracle: &AnyOracle,
    session: &mut Session,
    change: &Change,
) -> Result<(Passage, Judgement)> {
    let file = session.question.file;
    let passage = Gate::default().pass(session, change, file)?;
    let judgement = match (&passage, oracle) {
        (Passage::Refused { at, cause }, _) => {
            let gap = unread(file, &[*at], format!("it would not build: {cause}"));
            Judgement::weigh(Vec::new(), vec![gap])
        }
        (_, AnyOracle::UnderPolicy(_)) => Judgement::weigh(Vec::new(), Vec::new()),
        _ => Judgement::of(session.scan_part(change, file)),
    };
    Ok((passage, judgement))
}
