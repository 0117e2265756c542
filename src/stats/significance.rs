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
