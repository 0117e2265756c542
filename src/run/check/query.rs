//! Applies a query to a working tree.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::examine::Request;
use super::{Checked, RegionSpec, Regions, Target};
use crate::oracle::Judgement;
use crate::oracle::calibrated::Query;
use crate::run::workers::Workers;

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

pub(crate) fn check_query(
    workers: &Workers,
    query: Query,
    target: &Target,
    regions: Regions,
) -> Result<Checked> {
    let regions = match regions {
        Regions::Everything => Regions::Lines(vec![own_region(&query, target)?]),
        given => given,
    };
    let mut selection = regions.select(target)?;
    selection.skipped.clear();
    let mut worker = workers.worker(&selection.order(workers, &[])?);
    let answer = worker.ask(&Request::Query(Arc::new(query)));
    let judgement = answer.unwrap_or_else(|cause| Judgement::failure(&cause));
    Ok(selection.judged(judgement, Vec::new()))
}
