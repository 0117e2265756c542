//! Puts oracles to work on a new task: to choose its place, and to find its tests.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::calibration::calibrate;
use super::workers::Workers;
use crate::builder::task::{MARK, Proposal};
use crate::lang::frontend;
use crate::oracle::Poc;
use crate::oracle::calibrated::Query;
use crate::oracle::poc::results::Mark;
use crate::source::{Change, Region, write_files};
use crate::suite::poc::Recipe;
use crate::suite::{Draft, Suite};

/// A commit with more changes is no fix of one flaw.
const MAX_PROPOSALS: usize = 200;
/// So many places are named in a refusal.
const LISTED: usize = 4;

/// Each one's query, unless its calibration fails.
fn queries(workers: &Workers, proposals: &[Proposal]) -> Result<Vec<Option<Query>>> {
    let (folder, mut draft, mut all) = (tempfile::tempdir()?, Draft::default(), Vec::new());
    for (id, mut proposal) in proposals.iter().cloned().enumerate() {
        proposal.task["id"] = json!(id);
        proposal.add_to(&mut draft);
    }
    write_files(folder.path(), &draft.into_files()?)?;
    calibrate(
        workers,
        &Suite::load_tasks(folder.path())?,
        0,
        |_| None,
        |_, calibration| {
            all.push(calibration.ok().map(|it| it.derived));
            Ok(())
        },
    )?;
    Ok(all)
}

/// The position and the query of the one in which calibration is surest of the flaw. Of equals, the smallest.
pub(super) fn surest(workers: &Workers, proposals: &[Proposal]) -> Result<Option<(usize, Query)>> {
    ensure!(
        proposals.len() <= MAX_PROPOSALS,
        "it changes {} places; name one with --file or --function",
        proposals.len()
    );
    let rank = |(at, query): &(usize, Query)| {
        let grade = query.harm.as_ref().map(|it| it.grade).unwrap_or_default();
        (
            !query.targets.is_empty(),
            grade,
            Reverse((proposals[*at].size(), *at)),
        )
    };
    let all = queries(workers, proposals)?.into_iter().enumerate();
    Ok(all
        .filter_map(|(at, query)| Some((at, query.filter(|it| !it.is_empty())?)))
        .max_by_key(rank))
}

/// The only one, or else the [`surest`].
pub(crate) fn choose(workers: &Workers, mut proposals: Vec<Proposal>) -> Result<Proposal> {
    let count = proposals.len();
    if count == 1 {
        return Ok(proposals.remove(0));
    }
    let Some((at, _)) = surest(workers, &proposals)? else {
        let places = Vec::from_iter(proposals.iter().take(LISTED).map(|it| &*it.place));
        bail!(
            "calibration finds the flaw in none of its {count} changes, such as {}; name one with --file or --function",
            places.join(", ")
        )
    };
    Ok(proposals.swap_remove(at))
}

/// Sets a task's `passes` to the tests that reach its function and pass on the fixed version, and says how many they are.
pub(crate) fn find_tests(poc: &Poc, proposal: &Proposal, recipe: &mut Value) -> Result<String> {
    let read = Recipe::read(recipe.clone(), None)?;
    let run = |statement: Option<&str>| {
        let change = Change {
            snapshot: proposal.fixed_with(statement)?,
            region: Region::default(),
            baseline: None,
        };
        poc.results(&read, &change, MARK)
    };
    let profile = frontend(proposal.language).profile();
    let (results, ran) = run(None).context("on the fixed version")?;
    ensure!(
        results.values().any(|it| it.passed),
        "of {} tests that were read, none passes on the fixed version; the command {}",
        results.len(),
        ran.describe()
    );
    let (marked, ran) = run(Some(profile.print)).context("with the function marked")?;
    ensure!(
        !marked.is_empty(),
        "with the function marked, no test was read; the command {}",
        ran.describe()
    );
    let is_unsure = marked.values().any(|it| it.mark == Some(Mark::Before));
    let broken = is_unsure.then(|| run(Some(profile.fail))).transpose();
    let broken = broken.context("with the function made to fail")?;
    // The marks count only for the tests that the failure has left without a result.
    let reaches = |name: &String| match broken.as_ref().and_then(|it| it.0.get(name)) {
        Some(outcome) => !outcome.passed,
        None => marked.get(name).is_some_and(|it| it.mark.is_some()),
    };
    let kept = Vec::from_iter(
        results
            .keys()
            .filter(|it| results[*it].passed && reaches(it)),
    );
    ensure!(
        !kept.is_empty(),
        "none of {} tests is seen to reach the function and pass; the results must hold each test's standard output",
        results.len()
    );
    recipe["tests"]["passes"] = json!(kept);
    Ok(format!(
        "; {} of {} tests reach it",
        kept.len(),
        results.len()
    ))
}
