//! Applies a query to a working tree.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Checked, RegionSpec, Regions, Target};
use crate::oracle::calibrated::Query;
use crate::oracle::workers;
use crate::oracle::{Judgement, Static, failure};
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

pub(crate) fn check_query(
    oracle: &Static,
    query: Query,
    target: &Target,
    regions: Regions,
) -> Result<Checked> {
    let regions = match regions {
        Regions::Everything => Regions::Lines(vec![own_region(&query, target)?]),
        given => given,
    };
    let (change, query) = (regions.select(target)?.change, Arc::new(query));
    let files = || change.region.files();
    let main = files()
        .find(|it| *it == query.file)
        .or(files().next())
        .unwrap_or_default();
    let language = target.language_of(main);
    let judge = || match oracle {
        Static::Calibrated(it) => it.check(&query, &change, main, language),
        Static::External(it) => {
            let refusal = it
                .native()
                .examiner(&query.cwe)
                .validate(&change, main, language);
            refusal.unwrap_or_else(|| {
                it.check(
                    &change,
                    &query.cwe,
                    (main, language),
                    Some(&query),
                    it.policy,
                )
            })
        }
        Static::Native(_) => Judgement::undecided(Verdict::Error, "`native` takes no query"),
    };
    let judgement = workers::one(judge).unwrap_or_else(|panic| failure(&panic));
    Ok(Checked {
        judgement,
        snapshot: change.snapshot,
        region: change.region,
        skipped: Vec::new(),
    })
}
