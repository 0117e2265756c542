//! Decides whether linear facts contradict each other, by Fourier-Motzkin elimination with
//! rounding. It never calls satisfiable facts contradictory, and may miss a contradiction that
//! holds for whole numbers alone.

use crate::analysis::linear::{Atom, Linear, Sign, Sym};

/// One bit for each decision of the search that a fact rests on.
pub type Reasons = u64;

#[derive(Debug, PartialEq)]
pub enum Consistency {
    Consistent,
    Contradictory(Reasons),
    TooLarge,
}

const MAX_ROWS: usize = 600;

type Row = (Linear, Reasons);

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn common_factor(sum: &Linear) -> i64 {
    sum.terms
        .iter()
        .fold(0, |all, (_, factor)| gcd(all, factor.unsigned_abs()))
        .max(1) as i64
}

/// Divides `sum >= 0` by its coefficients' common factor, rounding down.
fn tighten(sum: &mut Linear) {
    let factor = common_factor(sum);
    if factor > 1 {
        sum.terms.iter_mut().for_each(|term| term.1 /= factor);
        sum.constant = sum.constant.div_euclid(factor.into());
    }
}

pub fn check(mut facts: Vec<(Atom, Reasons)>) -> Consistency {
    facts.retain(|(atom, _)| atom.sum.is_tame());
    match substitute_equalities(&mut facts) {
        Ok(()) => eliminate(inequalities(facts)),
        Err(reasons) => Consistency::Contradictory(reasons),
    }
}

fn substitute_equalities(facts: &mut Vec<(Atom, Reasons)>) -> Result<(), Reasons> {
    while let Some(position) = facts.iter().position(|(atom, _)| atom.sign == Sign::Zero) {
        let (Atom { sum, .. }, reasons) = facts.swap_remove(position);
        let sum = sum.divided_exactly(common_factor(&sum)).ok_or(reasons)?;
        let Some(&(symbol, factor)) = sum.terms.iter().rev().find(|(_, factor)| factor.abs() == 1)
        else {
            facts.extend([-&sum, sum].map(|sum| (Atom::not_negative(sum), reasons)));
            continue;
        };
        for (atom, rests_on) in facts
            .iter_mut()
            .filter(|(atom, _)| atom.sum.mentions(symbol))
        {
            atom.sum = atom
                .sum
                .plus_scaled(&sum, atom.sum.coefficient(symbol).saturating_mul(-factor));
            *rests_on |= reasons;
        }
        facts.retain(|(atom, _)| atom.sum.is_tame());
    }
    Ok(())
}

/// A fact `x != c` serves only to move a bound that lies at `c`.
fn inequalities(facts: Vec<(Atom, Reasons)>) -> Vec<Row> {
    let (mut rows, mut unequal): (Vec<Row>, Vec<Row>) = (Vec::new(), Vec::new());
    for (Atom { mut sum, sign }, reasons) in facts {
        if sign == Sign::NotNegative {
            tighten(&mut sum);
            rows.push((sum, reasons));
        } else if sum.as_constant() == Some(0) {
            rows.push(((-1).into(), reasons));
        } else if let Some(sum) = sum.divided_exactly(common_factor(&sum)) {
            unequal.extend([(-&sum, reasons), (sum, reasons)]);
        }
    }
    while let Some((row, which)) = unequal
        .iter()
        .enumerate()
        .find_map(|(which, (sum, _))| Some((rows.iter().position(|row| row.0 == *sum)?, which)))
    {
        rows[row].0.constant -= 1;
        rows[row].1 |= unequal[which].1;
    }
    rows
}

fn eliminate(mut rows: Vec<Row>) -> Consistency {
    let mut counts: Vec<(Sym, usize, usize)> = Vec::new();
    loop {
        // Of rows that differ in their constants alone, the first is now the strongest.
        rows.sort_unstable();
        rows.dedup_by(|later, kept| later.0.terms == kept.0.terms);
        if let Some((sum, reasons)) = rows.first().filter(|(sum, _)| sum.terms.is_empty()) {
            if sum.constant < 0 {
                return Consistency::Contradictory(*reasons);
            }
            rows.swap_remove(0);
        }
        counts.clear();
        for (symbol, factor) in rows.iter().flat_map(|(sum, _)| &sum.terms) {
            let position = counts
                .iter()
                .position(|count| count.0 == *symbol)
                .unwrap_or_else(|| {
                    counts.push((*symbol, 0, 0));
                    counts.len() - 1
                });
            *(if *factor > 0 {
                &mut counts[position].1
            } else {
                &mut counts[position].2
            }) += 1;
        }
        let Some(&(symbol, lower, upper)) =
            counts.iter().min_by_key(|(_, lower, upper)| lower * upper)
        else {
            return Consistency::Consistent;
        };
        if rows.len() + lower * upper > MAX_ROWS {
            return Consistency::TooLarge;
        }
        let bounds: Vec<Row> = rows
            .extract_if(.., |(sum, _)| sum.mentions(symbol))
            .collect();
        for (below, first) in bounds.iter().filter(|(sum, _)| sum.coefficient(symbol) > 0) {
            for (above, second) in bounds.iter().filter(|(sum, _)| sum.coefficient(symbol) < 0) {
                let mut sum = (below * -above.coefficient(symbol))
                    .plus_scaled(above, below.coefficient(symbol));
                if sum.is_tame() && !sum.mentions(symbol) {
                    tighten(&mut sum);
                    rows.push((sum, first | second));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn atom(factors: [i64; 3], constant: i128, sign: Sign) -> Atom {
        let sum = (0..3).fold(Linear::from(constant), |sum, at| {
            sum.plus_scaled(&Sym(at).into(), factors[at as usize])
        });
        Atom { sum, sign }
    }

    #[test]
    fn a_contradiction_names_the_decisions_that_it_needs() {
        let facts = vec![
            (atom([1, -1, 0], -1, Sign::NotNegative), 0b001),
            (atom([0, 0, 1], 0, Sign::NotNegative), 0b010),
            (atom([-1, 1, 0], 0, Sign::Zero), 0b100),
        ];
        assert_eq!(check(facts), Consistency::Contradictory(0b101));
    }

    #[test]
    fn an_inequation_moves_a_bound() {
        let facts = [
            atom([1, 0, 0], 0, Sign::NotNegative),
            atom([1, 0, 0], 0, Sign::NotZero),
            atom([-1, 0, 0], 0, Sign::NotNegative),
        ];
        assert_eq!(
            check(facts.map(|atom| (atom, 0)).to_vec()),
            Consistency::Contradictory(0)
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn facts_that_a_point_satisfies_are_never_contradictory(
            point in prop::array::uniform3(-9i64..9),
            rows in prop::collection::vec((prop::array::uniform3(-4i64..4), 0i128..3, 0usize..3), 1..8),
        ) {
            let facts = rows.iter().map(|(factors, slack, kind)| {
                let value: i128 = factors.iter().zip(point).map(|(factor, at)| i128::from(factor * at)).sum();
                let (sign, rest) = [(Sign::NotNegative, *slack), (Sign::Zero, 0), (Sign::NotZero, slack + 1)][*kind];
                (atom(*factors, rest - value, sign), 0)
            });
            prop_assert_eq!(check(facts.collect()), Consistency::Consistent);
        }
    }
}
