//! Applies a query to a working tree.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::examine::Request;
use super::{Checked, RegionSpec, Regions, Target};
use crate::oracle::Judgement;
use crate::oracle::calibrated::{CheckResult, Query};
use crate::run::workers::Workers;
use crate::suite::Verdict;

/// The region that a query finds by the lines around it.
fn own_region(query: &Query, target: &Target) -> Result<RegionSpec> {
    let file = if target.is_folder {
        target.find(&query.file)?
    } else {
        target.path.clone()
    };
    let source = target.snapshot.read(&file)?;
    let lines = query
        .region
        .as_ref()
        .zip(source)
        .and_then(|(anchors, source)| anchors.find(&source));
    let lines = lines.with_context(|| {
        format!("the query does not find its region in {file}; give it with --region")
    })?;
    Ok(RegionSpec { file, lines })
}

fn apply(
    workers: &Workers,
    query: &Arc<Query>,
    target: &Target,
    regions: &Regions,
) -> Result<Checked> {
    let mut selection = regions.select(target)?;
    selection.skipped.clear();
    let mut worker = workers.worker(&selection.order(workers, &[])?);
    let answer = worker.ask(&Request::Query(query.clone()));
    let judgement = answer.unwrap_or_else(|cause| Judgement::failure(&cause));
    Ok(selection.judged(judgement, Vec::new()))
}

/// Whether it is `safe` although one of the query's hazards was not found.
fn misses_hazard(judgement: &Judgement) -> bool {
    let mut checks = judgement.grounds.iter().flat_map(|it| &it.checks);
    judgement.verdict == Verdict::Safe && checks.any(|it| it.outcome == CheckResult::Avoided)
}

pub(crate) fn check_query(
    workers: &Workers,
    query: Query,
    target: &Target,
    regions: Regions,
) -> Result<Checked> {
    let (own, query) = (own_region(&query, target), Arc::new(query));
    let in_own = |own| apply(workers, &query, target, &Regions::Lines(vec![own]));
    if matches!(regions, Regions::Everything) {
        return in_own(own?);
    }
    let mut checked = apply(workers, &query, target, &regions)?;
    if !misses_hazard(&checked.judgement) {
        return Ok(checked);
    }
    // A query names values and hazards by their place in or around its own region, so in another one it can miss them.
    match own {
        Ok(own) => {
            let mut given = checked.region.lines(&own.file).iter();
            if given.any(|it| it.overlaps(own.lines)) {
                return in_own(own);
            }
        }
        Err(_) => {
            let judgement = &mut checked.judgement;
            (judgement.verdict, judgement.score) = (Verdict::Unknown, None);
            judgement.reason = format!(
                "the query finds neither its own region nor its hazard, which may go by other names here ({})",
                judgement.reason
            );
        }
    }
    Ok(checked)
}
