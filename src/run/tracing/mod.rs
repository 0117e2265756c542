//! Finds the commits that may have brought the flaw which a fix mends, and ranks them.

mod audit;
mod probe;

use std::cmp::Reverse;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::workers::Workers;
use crate::builder::task::{Order, changed_files};
use crate::source::{LineRange, Region, Revision, renames};
use crate::trace::{Act, Past, Seed, Stop, seeds};
pub(crate) use audit::{Answer, Test};
use probe::Probe;

/// So many lines of a fix are followed.
const MAX_SEEDS: usize = 40;

#[derive(Serialize)]
pub(crate) struct Suspect {
    pub commit: String,
    pub subject: String,
    pub act: Act,
    /// The followed lines in that commit, as `--region` takes them.
    pub regions: Vec<String>,
    pub absent_before: Test,
    pub substantive: Test,
    pub reachable: Test,
}

#[derive(Serialize)]
pub(crate) struct Tracing {
    pub fix: String,
    /// What the fix's query asks.
    pub query: Vec<String>,
    /// The most likely first.
    pub suspects: Vec<Suspect>,
    /// How many more there are.
    pub omitted: usize,
    pub warnings: Vec<String>,
}

/// A commit that has changed followed lines.
struct Lead {
    revision: Revision,
    /// Each with whether its line is in the query's region.
    stops: Vec<(Stop, bool)>,
    /// The weight of the lines that it has brought.
    votes: u32,
}

impl Lead {
    fn main(&self) -> &Stop {
        let telling = self.stops.iter().min_by_key(|it| (!it.1, it.0.act));
        &telling.expect("a lead has a stop").0
    }

    fn is_probed(&self) -> bool {
        self.stops.iter().any(|it| it.1)
    }

    fn regions(&self) -> Vec<String> {
        let mut region = Region::default();
        for (stop, _) in &self.stops {
            region.add(&stop.edition.file, [LineRange::new(stop.line, stop.line)]);
        }
        let parts = |file| {
            region
                .lines(file)
                .iter()
                .map(move |it| format!("{file}:{}-{}", it.first, it.last))
        };
        region.files().flat_map(parts).collect()
    }
}

/// A replaced line says more than the neighbour of an added one, and one in the query's region more than another.
fn weight(is_replaced: bool, is_probed: bool) -> u32 {
    (if is_replaced { 4 } else { 1 }) * (if is_probed { 2 } else { 1 })
}

fn lead_of<'l>(leads: &'l mut Vec<Lead>, past: &Past, commit: &str) -> Result<&'l mut Lead> {
    let known = leads.iter().position(|it| it.revision.id == commit);
    if known.is_none() {
        let revision = Revision::find(past.repo, commit)?;
        leads.push(Lead {
            revision,
            stops: Vec::new(),
            votes: 0,
        });
    }
    let at = known.unwrap_or(leads.len() - 1);
    Ok(&mut leads[at])
}

/// Where the query contradicts the first lead, the commit with which it sees the harm appear takes that place.
fn consult(leads: &mut Vec<Lead>, probe: &Probe, past: &Past) -> Result<()> {
    let first = leads[0].main().clone();
    // A regrouping keeps all names, so the query sees as much of its parent as of it.
    let brings_harm = |lead: &Lead| {
        let stop = lead.main();
        stop.act == Act::Regroups
            && lead.is_probed()
            && probe.is_harmed(&stop.edition)
            && stop.previous.iter().all(|it| !probe.is_harmed(it))
    };
    if !probe.is_harmed(&first.edition)
        && let Some(at) = leads.iter().position(brings_harm)
    {
        leads[..=at].rotate_right(1);
        return Ok(());
    }
    let is_early = probe.seems_clear(&first.edition);
    let onset = match &first.previous {
        _ if is_early => probe.onset(&probe.vulnerable, Some(&first.edition.commit))?,
        Some(previous) if probe.is_harmed(previous) => probe.onset(previous, None)?,
        _ => None,
    };
    let Some((edition, previous)) = onset else {
        return Ok(());
    };
    let is_shown = previous.as_ref().is_some_and(|it| probe.seems_clear(it));
    if is_early && !is_shown {
        return Ok(());
    }
    let line = probe.harmed_line(&edition)?;
    // The query cannot judge a parent that lacks the code, but the line tells where that has come from.
    let seed = Seed::new(edition.clone(), line, probe.language);
    let trail = (!is_shown).then(|| past.follow(&seed).ok()).flatten();
    let trail = trail.filter(|it| {
        it[0].edition == edition && matches!(it[0].act, Act::Adds | Act::Imports | Act::Moves)
    });
    let exposure = Stop {
        edition,
        line,
        act: Act::Exposes,
        previous,
    };
    let mut commit = String::new();
    for stop in trail.unwrap_or(vec![exposure]) {
        commit.clone_from(&stop.edition.commit);
        lead_of(leads, past, &commit)?.stops.push((stop, true));
    }
    leads.sort_by_key(|it| it.revision.id != commit);
    Ok(())
}

/// Audits the first `count` suspects.
pub(crate) fn trace(workers: &Workers, order: &Order, count: usize) -> Result<Tracing> {
    let (past, mut warnings) = (Past::new(&order.repo), Vec::new());
    let fix = Revision::find(&order.repo, &order.commit)?.id;
    let parent = past
        .parent(&fix)?
        .context("the repository has no commit before the fix")?;
    let order = &Order {
        renames: renames(&order.repo, &parent, &fix),
        ..order.clone()
    };
    let files = changed_files(&[past.snapshot(&parent)?, past.snapshot(&fix)?], order)?;
    let mut seeds = Vec::from_iter(files.iter().flat_map(|it| seeds(&parent, it)));
    ensure!(
        !seeds.is_empty(),
        "it changes no line and adds to no function, so there is nothing to follow"
    );
    let probe = Probe::new(workers, &past, order, &parent);
    let probe = probe
        .inspect_err(|it| warnings.push(format!("only the lines are followed: {it:#}")))
        .ok();
    let is_probed = |seed: &Seed| probe.as_ref().is_some_and(|it| it.covers(seed));
    seeds.sort_by_key(|it| Reverse(weight(it.is_replaced, is_probed(it))));
    if seeds.len() > MAX_SEEDS {
        warnings.push(format!(
            "{MAX_SEEDS} of {} lines are followed; name a file with --file",
            seeds.len()
        ));
    }
    let mut leads = Vec::new();
    for seed in seeds.iter().take(MAX_SEEDS) {
        let stops = past.follow(seed).unwrap_or_else(|cause| {
            warnings.push(format!(
                "{}:{} cannot be followed: {cause:#}",
                seed.edition.file, seed.line
            ));
            Vec::new()
        });
        for (age, stop) in stops.into_iter().rev().enumerate() {
            let lead = lead_of(&mut leads, &past, &stop.edition.commit)?;
            lead.votes += if age == 0 {
                weight(seed.is_replaced || stop.act == Act::Undoes, is_probed(seed))
            } else {
                0
            };
            lead.stops.push((stop, is_probed(seed)));
        }
    }
    ensure!(!leads.is_empty(), "{}", warnings.join("; "));
    leads.sort_by_key(|it| (Reverse(it.votes), it.revision.time, it.main().act));
    if let Some(probe) = probe
        .as_ref()
        .filter(|it| it.knows_harm() && leads[0].is_probed())
    {
        consult(&mut leads, probe, &past)?;
    }
    let audited = |lead: &Lead| {
        let probe = probe.as_ref().filter(|_| lead.is_probed());
        Ok(Suspect {
            commit: lead.revision.id.clone(),
            subject: lead
                .revision
                .message
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
            act: lead.main().act,
            regions: lead.regions(),
            absent_before: audit::absent_before(lead, probe),
            substantive: audit::substantive(lead),
            reachable: audit::reachable(lead, probe, &past, workers.setup.rules()?)?,
        })
    };
    Ok(Tracing {
        fix,
        query: probe.iter().flat_map(|it| it.query.criteria()).collect(),
        suspects: leads
            .iter()
            .take(count)
            .map(audited)
            .collect::<Result<_>>()?,
        omitted: leads.len().saturating_sub(count),
        warnings,
    })
}
