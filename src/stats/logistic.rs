//! Logistic regression with a ridge penalty, for a few features.

/// The penalty on each squared weight, for each row. Rows of one task are far from independent, so
/// it does not shrink as they grow in number.
const RIDGE: f64 = 0.006;
const MAX_ROUNDS: usize = 2000;

pub(crate) fn probability(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// The intercept and the weights. All rows have the same length.
pub(crate) fn fit(rows: &[(Vec<f64>, bool)]) -> (f64, Vec<f64>) {
    let width = rows.first().map_or(0, |(features, _)| features.len());
    // The intercept is the last weight, of a feature that is always 1.
    let column = |at: usize| -> Vec<(usize, f64)> {
        let values = rows
            .iter()
            .map(|(features, _)| features.get(at).copied().unwrap_or(1.0));
        values
            .enumerate()
            .filter(|(_, value)| *value != 0.0)
            .collect()
    };
    let columns: Vec<_> = (0..=width).map(column).collect();
    let (mut weights, mut logits) = (vec![0.0; width + 1], vec![0.0; rows.len()]);
    for _ in 0..MAX_ROUNDS {
        let mut largest: f64 = 0.0;
        for (at, column) in columns.iter().enumerate() {
            let penalty = if at < width {
                RIDGE * rows.len() as f64
            } else {
                0.0
            };
            let (mut slope, mut curvature) = (penalty * weights[at], penalty + f64::EPSILON);
            for &(row, value) in column {
                slope += (probability(logits[row]) - f64::from(u8::from(rows[row].1))) * value;
                // The greatest that it can be, so that no step goes too far.
                curvature += value * value / 4.0;
            }
            let step = slope / curvature;
            weights[at] -= step;
            column
                .iter()
                .for_each(|&(row, value)| logits[row] -= step * value);
            largest = largest.max(step.abs());
        }
        if largest < 1e-5 {
            break;
        }
    }
    (weights.pop().unwrap_or(0.0), weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_rates_of_two_groups() {
        let group =
            |feature: f64, positives| (0..100).map(move |row| (vec![feature], row < positives));
        let rows: Vec<_> = group(0.0, 20).chain(group(1.0, 70)).collect();
        let (intercept, weights) = fit(&rows);
        assert!((probability(intercept) - 0.2).abs() < 0.035);
        assert!((probability(intercept + weights[0]) - 0.7).abs() < 0.035);
    }
}
