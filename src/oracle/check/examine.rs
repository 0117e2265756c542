//! A worker's part in a check.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use super::target::Origin;
use super::{Regions, Target};
use crate::oracle::calibrated::Query;
use crate::oracle::gate::Passage;
use crate::oracle::native::unread;
use crate::oracle::workers::{Line, guarded};
use crate::oracle::{Judgement, Static};
use crate::source::{Change, Region};

/// What is checked, in a form from which a worker gets the change that its parent has.
#[derive(Serialize, Deserialize)]
pub(in crate::oracle) struct Subject {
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

pub(in crate::oracle) fn serve(line: &mut Line, oracle: &Static, subject: &Subject) -> Result<()> {
    let open = || {
        let target = Target::new(subject.origin.clone())?;
        let change = subject.regions.change(&target, subject.region.clone())?;
        anyhow::Ok((target, change))
    };
    let opened = guarded(open).flatten();
    line.answer(|request| match &opened {
        Ok((target, change)) => answer(oracle, target, change, subject, request),
        Err(cause) => Err(anyhow!("{cause:#}")),
    })
}

fn answer(
    oracle: &Static,
    target: &Target,
    change: &Change,
    subject: &Subject,
    request: Request,
) -> Result<Value> {
    Ok(match (request, oracle) {
        (Request::File(file), _) => to_value(examine(oracle, target, change, subject, &file)?),
        (Request::Whole, Static::External(external)) => {
            let language = target.language_of(&target.path);
            let main = (&*target.path, language.filter(|_| !target.is_folder));
            to_value(external.check(change, &subject.cwes, main, None, external.policy))
        }
        (Request::Whole, _) => bail!("internal error: the oracle has no policy"),
        (Request::Query(query), _) => to_value(apply(oracle, target, change, &query)?),
    }?)
}

fn examine(
    oracle: &Static,
    target: &Target,
    change: &Change,
    subject: &Subject,
    file: &str,
) -> Result<(Passage, Judgement)> {
    let native = oracle.native().with_threads(subject.threads);
    let (mut examiner, language) = (native.examiner(&subject.cwes), target.language_of(file));
    let passage = examiner.pass(change, file, language)?;
    let judgement = match (&passage, oracle) {
        (Passage::Refused { at, cause }, _) => {
            let gap = unread(file, &[*at], format!("it would not build: {cause}"));
            Judgement::weigh(Vec::new(), vec![gap])
        }
        (_, Static::External(_)) => Judgement::weigh(Vec::new(), Vec::new()),
        _ => examiner.judge_file(change, file, language),
    };
    Ok((passage, judgement))
}

fn apply(
    oracle: &Static,
    target: &Target,
    change: &Change,
    query: &Arc<Query>,
) -> Result<Judgement> {
    let files = || change.region.files();
    let main = files().find(|it| *it == query.file).or(files().next());
    let main = main.unwrap_or_default();
    let language = target.language_of(main);
    Ok(match oracle {
        Static::Calibrated(it) => it.check(query, change, main, language),
        Static::External(it) => {
            let mut examiner = oracle.native().examiner(&query.cwe);
            let refusal = examiner.validate(change, main, language);
            let main = (main, language);
            refusal.unwrap_or_else(|| it.check(change, &query.cwe, main, Some(query), it.policy))
        }
        Static::Native(_) => bail!("`native` takes no query"),
    })
}
