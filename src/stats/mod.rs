//! Pure functions over verdict tables. A figure whose denominator is zero is `None`.

mod comparison;
mod confusion;
pub(crate) mod logistic;
mod rank;

pub(crate) use comparison::{Agreement, Comparison, Undecided};
pub(crate) use confusion::Figures;

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole != 0.0).then(|| part / whole)
}
