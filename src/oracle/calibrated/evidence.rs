//! The general evidence about a version, and the weights that turn it into a risk.
//!
//! Nothing here knows a task or a project. `secoracle fit` makes the weights.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::query::{Mark, Query};
use crate::analysis::obligation::{Breach, FixKind, Standing};
use crate::finding::Finding;
use crate::source::read_text;
use crate::stats::logistic;

const FORMAT_VERSION: u32 = 1;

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
        let values = flags
            .into_iter()
            .map(|(name, it)| (name, f64::from(u8::from(it))))
            .chain(shares);
        Self(
            values
                .filter(|(_, it)| *it > 0.0)
                .map(|(name, it)| (name.to_owned(), rounded(it)))
                .collect(),
        )
    }
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Weights {
    format_version: u32,
    intercept: f64,
    weights: BTreeMap<String, f64>,
}

impl Weights {
    pub fn built_in() -> Self {
        toml::from_str(include_str!("weights.toml")).expect("a test reads it")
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
                .all(|it| it.is_finite()),
            "{name}: a weight is no finite number"
        );
        Ok(weights)
    }

    /// Each example comes with whether it is vulnerable.
    pub fn fit(examples: &[(&Evidence, bool)]) -> Self {
        let names: std::collections::BTreeSet<&String> =
            examples.iter().flat_map(|(it, _)| it.0.keys()).collect();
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

    /// The verdict picks the half of the scale, and the risk the place within it.
    pub fn score(&self, evidence: &Evidence, is_flagged: bool) -> f64 {
        let place = (self.risk(evidence) * 499.0).round();
        (place + if is_flagged { 501.0 } else { 0.0 }) / 1000.0
    }
}
