//! Tests of significance.

use statrs::distribution::{Binomial, DiscreteCDF};

/// McNemar's exact two-sided test, from the two counts of disagreement.
pub(super) fn mcnemar(first: u64, second: u64) -> f64 {
    // The tail then holds half of the mass or more.
    if first.abs_diff(second) <= 1 {
        return 1.0;
    }
    let binomial = Binomial::new(0.5, first + second).expect("a half is a probability");
    (2.0 * binomial.cdf(first.min(second))).min(1.0)
}

/// Holm's correction of a family of p-values.
pub(super) fn holm<'p>(family: impl Iterator<Item = &'p mut f64>) {
    let mut family: Vec<&mut f64> = family.collect();
    family.sort_by(|a, b| a.total_cmp(b));
    let (count, mut highest) = (family.len(), 0f64);
    for (smaller, p) in family.into_iter().enumerate() {
        highest = highest.max(*p * (count - smaller) as f64).min(1.0);
        *p = highest;
    }
}

/// A p-value from resampled tasks, where two oracles differ in only so many. It is no smaller than the
/// chance that all of these favour the same one, which resampling so few would understate.
pub(super) fn by_tasks(p: Option<f64>, differing: impl Iterator<Item = u32>) -> Option<f64> {
    let mut tasks = Vec::from_iter(differing);
    tasks.dedup();
    Some(p?.max(2.0 * 0.5f64.powf(tasks.len() as f64)).min(1.0))
}
