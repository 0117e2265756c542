//! Correlations, with ties. Each is NaN if a side is constant.

type Point = (f64, f64);

/// The number of pairs among sorted values that are equal.
fn tied<T: PartialEq>(sorted: &[T]) -> f64 {
    sorted
        .chunk_by(PartialEq::eq)
        .map(|run| (run.len() * (run.len() - 1) / 2) as f64)
        .sum()
}

/// Sorts by merging, and counts the pairs that were out of order.
fn sort_counting(values: &mut [f64]) -> usize {
    if values.len() < 2 {
        return 0;
    }
    let (left, right) = values.split_at_mut(values.len() / 2);
    let mut count = sort_counting(left) + sort_counting(right);
    let (mut left, mut merged) = (&left[..], Vec::new());
    for value in &*right {
        let (smaller, greater) = left.split_at(left.partition_point(|it| it <= value));
        merged.extend(smaller.iter().chain([value]));
        (left, count) = (greater, count + greater.len());
    }
    merged.extend(left);
    values.copy_from_slice(&merged);
    count
}

/// Kendall's tau-b by Knight's method, and the number of pairs that the two sides order oppositely.
pub(super) fn kendall(points: &[Point]) -> (f64, usize) {
    let mut points = points.to_vec();
    points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (xs, mut ys): (Vec<f64>, Vec<f64>) = points.iter().copied().unzip();
    let opposed = sort_counting(&mut ys);
    let all = (points.len() * points.len().saturating_sub(1) / 2) as f64;
    let (in_x, in_y) = (tied(&xs), tied(&ys));
    let untied = all - in_x - in_y + tied(&points);
    (
        (untied - 2.0 * opposed as f64) / ((all - in_x) * (all - in_y)).sqrt(),
        opposed,
    )
}

/// Spearman's rho: Pearson's correlation of the ranks, where ties share their mean rank.
pub(super) fn spearman(points: &[Point]) -> f64 {
    let (xs, ys): (Vec<f64>, Vec<f64>) = points.iter().copied().unzip();
    pearson(&ranks(&xs).into_iter().zip(ranks(&ys)).collect::<Vec<_>>())
}

/// From 1 for the greatest.
pub(super) fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let rank = |value: &f64| {
        let (above, through) = (
            sorted.partition_point(|it| it > value),
            sorted.partition_point(|it| it >= value),
        );
        (above + 1 + through) as f64 / 2.0
    };
    values.iter().map(rank).collect()
}

pub(super) fn pearson(points: &[Point]) -> f64 {
    // Measured from the first point, a constant side is exactly 0.
    let origin = points.first().copied().unwrap_or_default();
    let shifted = || points.iter().map(|it| (it.0 - origin.0, it.1 - origin.1));
    let count = points.len() as f64;
    let mean = shifted().fold((0.0, 0.0), |sum, it| {
        (sum.0 + it.0 / count, sum.1 + it.1 / count)
    });
    let centred = shifted().map(|it| (it.0 - mean.0, it.1 - mean.1));
    let (xy, xx, yy) = centred.fold((0.0, 0.0, 0.0), |(xy, xx, yy), (x, y)| {
        (xy + x * y, xx + x * x, yy + y * y)
    });
    (xy / f64::sqrt(xx * yy)).clamp(-1.0, 1.0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::source::seeded;
    use crate::stats::assert_close;

    #[test]
    fn ties_are_handled_as_scipy_handles_them() {
        let points = [(12.0, 1.0), (2.0, 4.0), (1.0, 7.0), (12.0, 1.0), (2.0, 0.0)];
        assert_close(kendall(&points).0, -0.471_404_520_791);
        assert_close(spearman(&points), -0.540_738_070_436);
    }

    #[test]
    fn a_constant_side_has_no_correlation() {
        for points in [
            &[][..],
            &[(1.0, 1.0)],
            &[(1.0, 0.1), (2.0, 0.1), (3.0, 0.1)],
        ] {
            assert!(
                [kendall(points).0, spearman(points), pearson(points)]
                    .iter()
                    .all(|it| it.is_nan())
            );
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn merging_counts_what_trying_every_pair_does(points in prop::collection::vec((0u8..5, 0u8..5), 0..30)) {
            let opposed = points.iter().flat_map(|a| points.iter().filter(move |b| a.0 < b.0 && a.1 > b.1)).count();
            let points: Vec<Point> = points.iter().map(|it| (it.0.into(), it.1.into())).collect();
            prop_assert_eq!(kendall(&points).1, opposed);
        }
    }
}
