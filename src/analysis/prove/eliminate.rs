//! Decides whether linear facts contradict each other, by Fourier-Motzkin elimination with
//! rounding. It never calls satisfiable facts contradictory, and may miss a contradiction that
//! holds for whole numbers alone.

use rustc_hash::FxHashMap;

use crate::analysis::Budget;
use crate::analysis::linear::{Atom, Linear, Sign, Sym};

/// One bit for each decision of the search that a fact rests on.
pub type Reasons = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Consistency {
    Consistent,
    Contradictory(Reasons),
    TooLarge,
}

const MAX_ROWS: usize = 300;

type Row = (Linear, Reasons);

fn gcd(a: u64, b: u64) -> u64 {
    match (a, b) {
        (1, _) | (_, 1) => 1,
        (_, 0) => a,
        (0, _) => b,
        _ => gcd(b, a % b),
    }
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

/// The steps that it takes to make a sum and to file it.
fn handling(sum: &Linear) -> usize {
    6 + 2 * sum.terms.len()
}

/// It uses the facts up.
pub fn check(facts: &mut Vec<(Atom, Reasons)>, budget: &Budget) -> Consistency {
    budget.spend(facts.iter().map(|(atom, _)| handling(&atom.sum)).sum());
    facts.retain(|(atom, _)| atom.sum.is_tame());
    let outcome =
        substitute_equalities(facts, budget).and_then(|()| System::of(facts, budget)?.eliminate());
    outcome.unwrap_or_else(Consistency::Contradictory)
}

fn substitute_equalities(facts: &mut Vec<(Atom, Reasons)>, budget: &Budget) -> Result<(), Reasons> {
    while let Some(position) = facts.iter().position(|(atom, _)| atom.sign == Sign::Zero) {
        let (Atom { sum, .. }, reasons) = facts.swap_remove(position);
        let sum = sum.divided_exactly(common_factor(&sum)).ok_or(reasons)?;
        let Some(&(symbol, factor)) = sum.terms.iter().rev().find(|(_, factor)| factor.abs() == 1)
        else {
            facts.extend([-&sum, sum].map(|sum| (Atom::not_negative(sum), reasons)));
            continue;
        };
        let (mut are_tame, mut steps) = (true, facts.len());
        for (atom, rests_on) in facts.iter_mut() {
            let times = atom.sum.coefficient(symbol);
            if times != 0 {
                atom.sum = atom.sum.plus_scaled(&sum, times.saturating_mul(-factor));
                *rests_on |= reasons;
                are_tame &= atom.sum.is_tame();
                steps += 3 + atom.sum.terms.len();
            }
        }
        if !budget.spend(steps) {
            facts.clear();
        }
        if !are_tame {
            facts.retain(|(atom, _)| atom.sum.is_tame());
        }
    }
    Ok(())
}

/// A bound on one symbol, with the decisions that it rests on.
type Bound = Option<(i128, Reasons)>;

/// Inequalities. Those on a single symbol are kept apart, where they make many others redundant.
struct System<'b> {
    bounds: FxHashMap<Sym, [Bound; 2]>,
    rows: Vec<Row>,
    budget: &'b Budget,
}

impl<'b> System<'b> {
    /// A fact `x != c` serves only to move a bound that lies at `c`.
    fn of(facts: &mut Vec<(Atom, Reasons)>, budget: &'b Budget) -> Result<Self, Reasons> {
        let mut system = System {
            bounds: FxHashMap::with_capacity_and_hasher(facts.len() / 2, Default::default()),
            rows: Vec::with_capacity(facts.len() / 2),
            budget,
        };
        let mut unequal = Vec::<Row>::new();
        let mut take = |(Atom { sum, sign }, reasons): (Atom, Reasons)| {
            if sign == Sign::NotNegative {
                return system.add(sum, reasons);
            } else if sum.as_constant() == Some(0) {
                return Err(reasons);
            } else if let Some(sum) = sum.divided_exactly(common_factor(&sum)) {
                unequal.extend([(-&sum, reasons), (sum, reasons)]);
            }
            Ok(())
        };
        facts
            .extract_if(.., |(atom, _)| atom.sum.terms.len() < 2)
            .try_for_each(&mut take)?;
        facts.drain(..).try_for_each(take)?;
        while let Some((which, known)) = unequal
            .iter()
            .enumerate()
            .find_map(|(which, (sum, _))| Some((which, system.reaches_zero(sum)?)))
        {
            let (sum, reasons) = unequal.swap_remove(which);
            system.add(&sum + -1, reasons | known)?;
        }
        Ok(system)
    }

    /// Why a sum is not negative, if what is known lets it be just zero.
    fn reaches_zero(&self, sum: &Linear) -> Option<Reasons> {
        self.budget.spend(2 + sum.terms.len() + self.rows.len() / 4);
        let stated = self.rows.iter().find(|row| row.0 == *sum).map(|row| row.1);
        stated.or_else(|| {
            self.extremes(sum)[0]
                .filter(|(least, _)| *least == 0)
                .map(|(_, reasons)| reasons)
        })
    }

    fn bounds_of(&self, symbol: Sym) -> &[Bound; 2] {
        self.bounds.get(&symbol).unwrap_or(&[None, None])
    }

    /// The least and the greatest value that the bounds allow a sum.
    fn extremes(&self, sum: &Linear) -> [Bound; 2] {
        let mut ends = [Some((sum.constant, 0)); 2];
        for &(symbol, factor) in &sum.terms {
            let [low, high] = self.bounds_of(symbol);
            let add = |end: Bound, bound: Bound| {
                let ((total, all), (value, reasons)) = (end?, bound?);
                let part = match factor {
                    1 => value,
                    -1 => value.checked_neg()?,
                    _ => value.checked_mul(factor.into())?,
                };
                Some((total.checked_add(part)?, all | reasons))
            };
            let [least, greatest] = if factor > 0 { [low, high] } else { [high, low] };
            ends = [add(ends[0], *least), add(ends[1], *greatest)];
            if ends == [None, None] {
                break;
            }
        }
        ends
    }

    /// Adds `sum >= 0`.
    fn add(&mut self, mut sum: Linear, reasons: Reasons) -> Result<(), Reasons> {
        tighten(&mut sum);
        let [least, greatest] = self.extremes(&sum);
        if let Some((_, known)) = greatest.filter(|(greatest, _)| *greatest < 0) {
            return Err(reasons | known);
        }
        if least.is_some_and(|(least, _)| least >= 0) {
            return Ok(());
        }
        if let [(symbol, factor)] = sum.terms[..] {
            self.bounds.entry(symbol).or_default()[usize::from(factor < 0)] =
                Some((-sum.constant * i128::from(factor), reasons));
        } else if let Some(row) = self.rows.iter_mut().find(|row| row.0.terms == sum.terms) {
            if sum.constant < row.0.constant {
                *row = (sum, reasons);
            }
        } else {
            self.rows.push((sum, reasons));
        }
        Ok(())
    }

    /// The first symbol whose elimination makes the fewest rows. `counts` is only room to count in.
    fn cheapest(&self, counts: &mut FxHashMap<Sym, [u32; 2]>) -> Option<(Sym, usize)> {
        let terms = || self.rows.iter().flat_map(|(sum, _)| &sum.terms);
        counts.clear();
        for (symbol, factor) in terms() {
            counts.entry(*symbol).or_default()[usize::from(*factor < 0)] += 1;
        }
        let sides = counts.values().map(|[lower, upper]| lower + upper);
        self.budget
            .spend(sides.sum::<u32>() as usize + counts.len());
        let cost = |[lower, upper]: &[u32; 2]| (lower + 1) * (upper + 1);
        let least = counts.values().map(cost).min()?;
        let (symbol, _) = terms().find(|(symbol, _)| cost(&counts[symbol]) == least)?;
        Some((*symbol, least as usize))
    }

    fn eliminate(mut self) -> Result<Consistency, Reasons> {
        let (mut rows, mut counts) = (Vec::<Row>::new(), FxHashMap::default());
        counts.reserve(self.bounds.len());
        while let Some((symbol, cost)) = self.cheapest(&mut counts) {
            if self.rows.len() + cost > MAX_ROWS || self.budget.is_spent() {
                return Ok(Consistency::TooLarge);
            }
            rows.clear();
            rows.extend(self.rows.extract_if(.., |(sum, _)| sum.mentions(symbol)));
            let [low, high] = *self.bounds_of(symbol);
            rows.extend(low.map(|(low, reasons)| (Linear::single(symbol, 1, -low), reasons)));
            rows.extend(high.map(|(high, reasons)| (Linear::single(symbol, -1, high), reasons)));
            for (below, first) in rows.iter().filter(|(sum, _)| sum.coefficient(symbol) > 0) {
                for (above, second) in rows.iter().filter(|(sum, _)| sum.coefficient(symbol) < 0) {
                    let (up, down) = (below.coefficient(symbol), -above.coefficient(symbol));
                    let sum = match down {
                        1 => below.plus_scaled(above, up),
                        _ => (below * down).plus_scaled(above, up),
                    };
                    self.budget.spend(handling(&sum) + self.rows.len() / 4);
                    if sum.is_tame() && !sum.mentions(symbol) {
                        self.add(sum, first | second)?;
                    }
                }
            }
        }
        Ok(match self.budget.is_spent() {
            true => Consistency::TooLarge,
            false => Consistency::Consistent,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn check(mut facts: Vec<(Atom, Reasons)>) -> Consistency {
        super::check(&mut facts, &Budget::for_function())
    }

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
