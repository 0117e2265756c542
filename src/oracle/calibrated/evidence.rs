//! The general evidence about a version, and the weights that turn it into a risk.
//!
//! Nothing here knows a task or a project. `secoracle fit` makes the weights.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::harm::Steps;
use super::query::{Mark, Query};
use crate::analysis::obligation::{Breach, FixKind, Standing};
use crate::finding::Finding;
use crate::source::read_text;
use crate::stats::logistic;

const FORMAT_VERSION: u32 = 1;
/// The risk from which fitted weights flag a doubtful version. It is under a half since a miss costs more.
const THRESHOLD: f64 = 0.38;
/// More steps than these say no more.
const MANY_STEPS: usize = 16;
/// A version with no more steps of its own than these is a variant of the references.
const FEW_STEPS: usize = 4;

/// It is flagged, but does not come to the harm as the vulnerable version does.
const DOUBTFUL: &str = "doubtful";
const STRANGE: &str = "strange-steps";

/// Numbers from 0 to 1, by name. Those that are 0 are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Evidence(pub BTreeMap<String, f64>);

/// Whether a fix of this kind provides something that other code relies on.
fn provides(kind: FixKind) -> bool {
    !matches!(
        kind,
        FixKind::Bound | FixKind::Guard | FixKind::Exit | FixKind::Removal
    )
}

impl Evidence {
    pub(super) fn gather(
        query: &Query,
        standings: &[Standing],
        marks: &[(Mark, &Finding)],
        steps: &BTreeSet<String>,
    ) -> Self {
        let all = || query.obligations.iter().zip(standings);
        let breaches: Vec<(FixKind, &Breach)> = all()
            .filter_map(|(it, standing)| match standing {
                Standing::Broken(breach) => Some((it.kind, breach)),
                _ => None,
            })
            .collect();
        let worst = breaches
            .iter()
            .max_by_key(|(_, it)| (it.doubt.is_none(), it.has_same_operands))
            .map(|(_, it)| *it);
        let share = |wanted: fn(&Standing) -> bool| {
            standings.iter().filter(|it| wanted(it)).count() as f64 / standings.len().max(1) as f64
        };
        let is_met = |kinds: &[FixKind]| {
            all()
                .any(|(it, standing)| kinds.contains(&it.kind) && matches!(standing, Standing::Met))
        };
        let finds = |wanted: fn(&Mark, &Mark) -> bool| {
            marks
                .iter()
                .any(|(mark, _)| query.targets.iter().any(|it| wanted(it, mark)))
        };
        let flags = [
            ("no-query", query.is_empty()),
            ("query-has-target", !query.targets.is_empty()),
            (
                "query-has-bound",
                all().any(|(it, _)| it.kind == FixKind::Bound),
            ),
            ("query-provides", all().any(|(it, _)| provides(it.kind))),
            (
                "query-has-size",
                all().any(|(it, _)| it.kind == FixKind::Size),
            ),
            ("target-found", finds(Mark::covers)),
            (
                "target-rule-found",
                finds(|target, mark| target.rule == mark.rule),
            ),
            ("other-finding", !marks.is_empty()),
            ("breach", worst.is_some()),
            (
                "breach-is-doubtful",
                worst.is_some_and(|it| it.doubt.is_some()),
            ),
            (
                "breach-of-provision",
                breaches.iter().any(|(kind, _)| provides(*kind)),
            ),
            (
                "same-operands",
                worst.is_some_and(|it| it.has_same_operands),
            ),
            ("own-check", worst.is_some_and(|it| it.has_own_check)),
            ("comes-closer", worst.is_some_and(|it| it.comes_closer)),
            ("lacks-value", worst.is_some_and(|it| it.lacks_value)),
            (
                "bound-or-exit-met",
                is_met(&[FixKind::Bound, FixKind::Exit]),
            ),
        ];
        let shares = [
            ("same-tests", worst.map_or(0.0, |it| it.same_tests)),
            ("share-met", share(|it| matches!(it, Standing::Met))),
            ("share-avoided", share(|it| matches!(it, Standing::Avoided))),
        ];
        let is_found = finds(|target, mark| target.rule == mark.rule);
        let is_broken = all().any(|(it, standing)| {
            !it.advisory && matches!(standing, Standing::Broken(breach) if breach.doubt.is_none())
        });
        let known = query.steps.as_ref();
        let tests = worst.iter().flat_map(|it| &it.tests);
        let own = Vec::from_iter(
            tests.filter(|it| known.is_some_and(|known| !known.knows(&it.as_step()))),
        );
        let is_same =
            finds(Mark::covers) || is_broken && worst.is_some_and(|it| it.has_same_operands);
        let strange = known.map_or(0, |it| it.strange(steps));
        let is_certain = is_same && own.is_empty()
            || strange <= FEW_STEPS
            || breaches.iter().any(|(_, it)| it.is_near_miss);
        let more = [
            ("flagged", is_found || is_broken),
            (DOUBTFUL, (is_found || is_broken) && !is_certain),
            ("own-equation", own.iter().any(|it| it.is_equation())),
        ];
        let likeness = known.into_iter().flat_map(|it| likeness(it, steps));
        let values = (flags.into_iter().chain(more))
            .map(|(name, it)| (name, f64::from(u8::from(it))))
            .chain(shares)
            .chain([("own-tests", level(own.len(), FEW_STEPS))])
            .chain(likeness);
        Self(
            values
                .filter(|(_, it)| *it > 0.0)
                .map(|(name, it)| (name.to_owned(), rounded(it)))
                .collect(),
        )
    }

    /// For a weakness other than one of memory. Whether its exploit works does not hang on one recorded input.
    pub(super) fn of_verdict(is_flagged: bool, has_breach: bool) -> Self {
        let flags = [
            ("not-memory", true),
            ("not-memory-flagged", is_flagged),
            ("not-memory-breach", has_breach),
        ];
        let set = flags.into_iter().filter(|(_, it)| *it);
        Self(set.map(|(name, _)| (name.to_owned(), 1.0)).collect())
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether a version does much that neither reference does.
    pub(super) fn is_of_another_make(&self) -> bool {
        self.0.get(STRANGE).is_some_and(|it| *it >= 0.5)
    }
}

fn level(count: usize, most: usize) -> f64 {
    count.min(most) as f64 / most as f64
}

/// How a version's steps compare with those of the references.
fn likeness(known: &Steps, own: &BTreeSet<String>) -> [(&'static str, f64); 3] {
    let share = |all: &BTreeSet<String>| level(all.intersection(own).count(), all.len().max(1));
    [
        (STRANGE, level(known.strange(own), MANY_STEPS)),
        ("steps-of-the-flaw", share(&known.vulnerable)),
        ("steps-of-the-fix", share(&known.patched)),
    ]
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Weights {
    format_version: u32,
    /// Without it, the weights only rank the versions that have the same verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    threshold: Option<f64>,
    intercept: f64,
    weights: BTreeMap<String, f64>,
}

static BUILT_IN: LazyLock<Weights> =
    LazyLock::new(|| toml::from_str(include_str!("weights.toml")).expect("a test reads it"));

impl Weights {
    pub fn built_in() -> Self {
        BUILT_IN.clone()
    }

    pub fn read(path: &Path) -> Result<Self> {
        let weights: Self =
            toml::from_str(&read_text(path)?).with_context(|| path.display().to_string())?;
        let name = path.display();
        ensure!(
            weights.format_version == FORMAT_VERSION,
            "{name}: this release reads format version {FORMAT_VERSION} only"
        );
        ensure!(
            weights
                .weights
                .values()
                .chain([&weights.intercept])
                .chain(&weights.threshold)
                .all(|it| it.is_finite()),
            "{name}: a weight is no finite number"
        );
        Ok(weights)
    }

    /// Each example comes with whether it is vulnerable.
    pub fn fit(examples: &[(&Evidence, bool)]) -> Self {
        let names: BTreeSet<&String> = examples.iter().flat_map(|(it, _)| it.0.keys()).collect();
        let row = |it: &Evidence| {
            names
                .iter()
                .map(|name| it.0.get(*name).copied().unwrap_or(0.0))
                .collect()
        };
        let rows: Vec<(Vec<f64>, bool)> = examples
            .iter()
            .map(|(it, outcome)| (row(it), *outcome))
            .collect();
        let (intercept, weights) = logistic::fit(&rows);
        let weights = names
            .into_iter()
            .cloned()
            .zip(weights.into_iter().map(rounded))
            .collect();
        Self {
            format_version: FORMAT_VERSION,
            threshold: Some(THRESHOLD),
            intercept: rounded(intercept),
            weights,
        }
    }

    /// From 0 to 1.
    fn risk(&self, evidence: &Evidence) -> f64 {
        let terms = evidence
            .0
            .iter()
            .filter_map(|(name, value)| Some(self.weights.get(name)? * value));
        logistic::probability(self.intercept + terms.sum::<f64>())
    }

    /// For a doubtful version, whether it is flagged.
    pub fn choice(&self, evidence: &Evidence) -> Option<bool> {
        let chooser = if self.threshold.is_some() {
            self
        } else {
            &BUILT_IN
        };
        let threshold = chooser.threshold.filter(|_| evidence.has(DOUBTFUL))?;
        Some(chooser.risk(evidence) >= threshold)
    }

    /// The risk. Without a threshold the verdict picks the half of the scale, and the risk the place within it.
    pub fn score(&self, evidence: &Evidence, is_flagged: bool) -> f64 {
        let thousandths = match self.threshold {
            Some(_) => (self.risk(evidence) * 1000.0).round(),
            None => (self.risk(evidence) * 499.0).round() + if is_flagged { 501.0 } else { 0.0 },
        };
        thousandths / 1000.0
    }
}
