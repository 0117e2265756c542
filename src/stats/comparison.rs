//! Compares each oracle with the one that is taken as the truth.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::confusion::{Confusion, Figures};
use super::{rank, ratio};
use crate::suite::{Key, Row, Verdict};

/// How to count an undecided verdict or a missing row where the truth is decided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Undecided {
    /// As if the oracle had said `safe`
    NotFlagged,
    /// As if the oracle had said `vulnerable`
    Flagged,
    /// Not at all
    Excluded,
}

#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    pub truth: String,
    pub undecided: Undecided,
    /// Every other oracle, in order of name.
    pub oracles: Vec<Agreement>,
}

/// One oracle against the truth.
#[derive(Debug, Serialize)]
pub(crate) struct Agreement {
    pub oracle: String,
    /// The number of candidates by the truth's verdict, then by the oracle's.
    pub cross_tabulation: BTreeMap<Verdict, BTreeMap<Verdict, u64>>,
    /// The candidates that the oracle has no row for, by the truth's verdict.
    pub missing: BTreeMap<Verdict, u64>,
    /// The number of the oracle's rows that the truth has no row for. No figure counts them.
    pub without_truth: usize,
    pub figures: Figures,
    pub always_safe: Figures,
    pub always_vulnerable: Figures,
    pub ranking: Ranking,
}

/// How alike the two order the methods, by the share of each one's candidates called `safe`.
#[derive(Debug, Serialize)]
pub(crate) struct Ranking {
    pub methods: usize,
    pub kendall_tau_b: Option<f64>,
    pub spearman_rho: Option<f64>,
}

type Verdicts<'r> = HashMap<&'r Key, Verdict>;

impl Comparison {
    pub fn new(rows: &[Row], truth: &str, undecided: Undecided) -> Result<Self> {
        let mut by_oracle: BTreeMap<&str, Verdicts> = BTreeMap::new();
        for row in rows {
            let verdicts = by_oracle.entry(&row.oracle).or_default();
            let is_first = verdicts.insert(&row.key, row.verdict).is_none();
            ensure!(
                is_first,
                "oracle `{}` has two rows for {}",
                row.oracle,
                row.key
            );
        }
        let Some(real) = by_oracle.remove(truth) else {
            let names: Vec<_> = by_oracle.into_keys().collect();
            bail!(
                "the tables have no oracle `{truth}`; they have [{}]",
                names.join(", ")
            );
        };
        ensure!(
            !by_oracle.is_empty(),
            "the tables have no oracle besides `{truth}`"
        );
        let compare = |(name, said): (&&str, _)| Agreement::new(name, &real, said, undecided);
        Ok(Self {
            truth: truth.to_owned(),
            undecided,
            oracles: by_oracle.iter().map(compare).collect(),
        })
    }
}

impl Agreement {
    fn new(oracle: &str, real: &Verdicts, said: &Verdicts, undecided: Undecided) -> Self {
        let zeros = BTreeMap::from(Verdict::ALL.map(|verdict| (verdict, 0)));
        let mut cross_tabulation = BTreeMap::from(Verdict::ALL.map(|truth| (truth, zeros.clone())));
        let mut missing = zeros;
        let mut confusion = Confusion::default();
        let (mut decidable, mut decided) = (0.0, 0.0);
        for (key, &truth) in real {
            let answer = said.get(key).copied();
            *match answer {
                Some(answer) => cross_tabulation.entry(truth).or_default().entry(answer),
                None => missing.entry(truth),
            }
            .or_default() += 1;
            if truth.is_decided() {
                decidable += 1.0;
                decided += f64::from(answer.is_some_and(Verdict::is_decided));
                if let Some(is_flagged) = undecided.flags(answer) {
                    confusion.add(truth == Verdict::Vulnerable, is_flagged, 1);
                }
            }
        }
        let constant = |is_flagged| {
            confusion
                .constant(is_flagged)
                .figures(ratio(decidable, decidable))
        };
        Self {
            oracle: oracle.to_owned(),
            cross_tabulation,
            missing,
            without_truth: said.keys().filter(|key| !real.contains_key(*key)).count(),
            figures: confusion.figures(ratio(decided, decidable)),
            always_safe: constant(false),
            always_vulnerable: constant(true),
            ranking: Ranking::new(real, said, undecided),
        }
    }
}

impl Undecided {
    /// Whether an answer counts as flagged; `None` if it does not count.
    fn flags(self, answer: Option<Verdict>) -> Option<bool> {
        match (answer, self) {
            (Some(answer), _) if answer.is_decided() => Some(answer == Verdict::Vulnerable),
            (_, Self::NotFlagged) => Some(false),
            (_, Self::Flagged) => Some(true),
            (_, Self::Excluded) => None,
        }
    }
}

impl Ranking {
    /// Only `safe` earns a method credit, so code that does not build never ranks as secure.
    fn new(real: &Verdicts, said: &Verdicts, undecided: Undecided) -> Self {
        let mut methods: BTreeMap<&str, [f64; 3]> = BTreeMap::new();
        for (key, &truth) in real {
            let answer = said.get(key);
            if answer.is_some() || undecided != Undecided::Excluded {
                let [all, by_truth, by_oracle] = methods.entry(&key.method).or_default();
                *all += 1.0;
                *by_truth += f64::from(truth == Verdict::Safe);
                *by_oracle += f64::from(answer == Some(&Verdict::Safe));
            }
        }
        let shares = |[all, by_truth, by_oracle]: [f64; 3]| (by_truth / all, by_oracle / all);
        let points: Vec<_> = methods.into_values().map(shares).collect();
        Self {
            methods: points.len(),
            kendall_tau_b: rank::kendall(&points),
            spearman_rho: rank::spearman(&points),
        }
    }
}
