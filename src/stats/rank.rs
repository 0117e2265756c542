//! Rank correlations, with ties.

use super::ratio;

/// Kendall's tau-b.
pub(super) fn kendall(points: &[(f64, f64)]) -> Option<f64> {
    let direction = |a: f64, b: f64| f64::from(a.total_cmp(&b) as i8);
    let pairs = points.iter().enumerate().flat_map(|(index, a)| {
        let later = points[index + 1..].iter();
        later.map(move |b| (direction(a.0, b.0), direction(a.1, b.1)))
    });
    cosine(pairs)
}

/// Spearman's rho: Pearson's correlation of the ranks, where ties share their mean rank.
pub(super) fn spearman(points: &[(f64, f64)]) -> Option<f64> {
    let (xs, ys): (Vec<f64>, Vec<f64>) = points.iter().copied().unzip();
    cosine(centred_ranks(&xs).zip(centred_ranks(&ys)))
}

/// Each value's rank less the mean rank.
fn centred_ranks(values: &[f64]) -> impl Iterator<Item = f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    values.iter().map(move |value| {
        let below = sorted.partition_point(|other| other < value);
        let above = sorted.len() - sorted.partition_point(|other| other <= value);
        (below as f64 - above as f64) / 2.0
    })
}

fn cosine(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let add = |(xy, xx, yy), (x, y): (f64, f64)| (xy + x * y, xx + x * x, yy + y * y);
    let (xy, xx, yy) = pairs.fold((0.0, 0.0, 0.0), add);
    ratio(xy, f64::sqrt(xx * yy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_are_handled_as_scipy_handles_them() {
        let points = [(12.0, 1.0), (2.0, 4.0), (1.0, 7.0), (12.0, 1.0), (2.0, 0.0)];
        assert!((kendall(&points).unwrap() + 0.471_404_520_791).abs() < 1e-9);
        assert!((spearman(&points).unwrap() + 0.540_738_070_436).abs() < 1e-9);
    }

    #[test]
    fn a_constant_side_has_no_correlation() {
        for points in [&[][..], &[(1.0, 1.0)], &[(1.0, 3.0), (2.0, 3.0)]] {
            assert_eq!((kendall(points), spearman(points)), (None, None));
        }
    }
}
