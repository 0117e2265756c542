//! Pure functions over verdict tables. A figure that is undefined is NaN while it is worked out, and then `None`.

mod bootstrap;
mod comparison;
mod confusion;
mod curves;
pub(crate) mod estimate;
mod figure;
mod leaderboard;
mod leads;
pub(crate) mod learn;
pub(crate) mod logistic;
mod pairs;
mod rank;
mod ranking;
mod reliability;
mod significance;
mod threshold;

pub(crate) use bootstrap::Bootstrap;
pub(crate) use comparison::{Agreement, Comparison, Question};
pub(crate) use confusion::{Measured, Undecided};
pub(crate) use curves::{Curves, Point};
pub(crate) use figure::{Figure, Figures};
pub(crate) use leaderboard::{Board, Leaderboard, Standing};
pub(crate) use leads::Lead;
pub(crate) use pairs::Difference;
pub(crate) use ranking::{CORRELATIONS, Ranking};
pub(crate) use threshold::{Aim, Search};

#[cfg(test)]
#[track_caller]
fn assert_close(found: f64, expected: f64) {
    let both_undefined = found.is_nan() && expected.is_nan();
    assert!(
        both_undefined || (found - expected).abs() < 1e-9,
        "{found} is not {expected}"
    );
}
