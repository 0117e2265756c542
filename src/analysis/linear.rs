//! Sums of symbols with whole coefficients, and comparisons of them with zero.

use std::ops::{Add, Mul, Neg, Sub};

use smallvec::SmallVec;

use crate::ir::BinaryOp;

/// A value that the analysis knows only by name. It indexes the symbols of a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sym(pub u32);

/// Arithmetic saturates. [`Linear::is_tame`] tells whether it may have.
#[derive(Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Linear {
    /// Sorted by symbol, without zeros.
    pub terms: SmallVec<[(Sym, i64); 3]>,
    pub constant: i128,
}

/// A `SmallVec` clones item by item, which the prover would feel.
impl Clone for Linear {
    fn clone(&self) -> Linear {
        Linear {
            terms: SmallVec::from_slice(&self.terms),
            constant: self.constant,
        }
    }
}

impl From<i128> for Linear {
    fn from(constant: i128) -> Linear {
        Linear {
            terms: SmallVec::new(),
            constant,
        }
    }
}

impl From<Sym> for Linear {
    fn from(symbol: Sym) -> Linear {
        Linear::single(symbol, 1, 0)
    }
}

impl Linear {
    /// `factor * symbol + constant`, for a factor that is not zero.
    pub fn single(symbol: Sym, factor: i64, constant: i128) -> Linear {
        Linear {
            terms: SmallVec::from_buf_and_len([(symbol, factor); 3], 1),
            constant,
        }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn as_symbol(&self) -> Option<Sym> {
        match self.terms[..] {
            [(symbol, 1)] if self.constant == 0 => Some(symbol),
            _ => None,
        }
    }

    pub fn symbols(&self) -> impl Iterator<Item = Sym> + '_ {
        self.terms.iter().map(|(symbol, _)| *symbol)
    }

    #[inline]
    pub fn coefficient(&self, of: Sym) -> i64 {
        match self.terms.iter().find(|(symbol, _)| *symbol >= of) {
            Some(&(symbol, factor)) if symbol == of => factor,
            _ => 0,
        }
    }

    #[inline]
    pub fn mentions(&self, symbol: Sym) -> bool {
        self.coefficient(symbol) != 0
    }

    pub fn is_tame(&self) -> bool {
        self.constant.unsigned_abs() < 1 << 120
            && self
                .terms
                .iter()
                .all(|(_, factor)| factor.unsigned_abs() < 1 << 60)
    }

    /// `self + factor * other`.
    pub fn plus_scaled(&self, other: &Linear, factor: i64) -> Linear {
        let most = self.terms.len() + other.terms.len();
        // A few terms often cancel, and then fit inline.
        let mut terms = SmallVec::with_capacity(if most > 5 { most } else { 0 });
        let mut own = &self.terms[..];
        for &(symbol, times) in &other.terms {
            let mut sum = times.saturating_mul(factor);
            while let [first, rest @ ..] = own
                && first.0 <= symbol
            {
                if first.0 == symbol {
                    sum = sum.saturating_add(first.1);
                } else {
                    terms.push(*first);
                }
                own = rest;
            }
            if sum != 0 {
                terms.push((symbol, sum));
            }
        }
        own.iter().for_each(|it| terms.push(*it));
        let scaled = match factor {
            1 => other.constant,
            -1 => other.constant.saturating_neg(),
            _ => other.constant.saturating_mul(factor.into()),
        };
        Linear {
            terms,
            constant: self.constant.saturating_add(scaled),
        }
    }

    pub fn replace(&self, symbol: Sym, with: &Linear) -> Linear {
        self.plus_scaled(&(with - &Linear::from(symbol)), self.coefficient(symbol))
    }

    pub fn variable_part(&self) -> Linear {
        Linear {
            constant: 0,
            ..self.clone()
        }
    }

    /// The quotient, if every coefficient and the constant are multiples of `divisor`.
    pub fn divided_exactly(&self, divisor: i64) -> Option<Linear> {
        if divisor == 1 {
            return Some(self.clone());
        }
        let exact = self.constant % i128::from(divisor) == 0
            && self.terms.iter().all(|(_, factor)| factor % divisor == 0);
        let terms = self
            .terms
            .iter()
            .map(|(symbol, factor)| (*symbol, factor / divisor));
        exact.then(|| Linear {
            terms: terms.collect(),
            constant: self.constant / i128::from(divisor),
        })
    }
}

impl Add for &Linear {
    type Output = Linear;

    fn add(self, other: &Linear) -> Linear {
        self.plus_scaled(other, 1)
    }
}

impl Sub for &Linear {
    type Output = Linear;

    fn sub(self, other: &Linear) -> Linear {
        self.plus_scaled(other, -1)
    }
}

impl Add<i128> for &Linear {
    type Output = Linear;

    fn add(self, constant: i128) -> Linear {
        Linear {
            constant: self.constant.saturating_add(constant),
            ..self.clone()
        }
    }
}

impl Mul<i64> for &Linear {
    type Output = Linear;

    fn mul(self, factor: i64) -> Linear {
        Linear::default().plus_scaled(self, factor)
    }
}

impl Neg for &Linear {
    type Output = Linear;

    fn neg(self) -> Linear {
        self * -1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    NotNegative,
    Zero,
    NotZero,
}

/// A statement about the sign of a sum.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atom {
    pub sum: Linear,
    pub sign: Sign,
}

impl Atom {
    pub fn not_negative(sum: Linear) -> Atom {
        Atom {
            sum,
            sign: Sign::NotNegative,
        }
    }

    pub fn zero(sum: Linear) -> Atom {
        Atom {
            sum,
            sign: Sign::Zero,
        }
    }

    pub fn not_zero(sum: Linear) -> Atom {
        Atom {
            sum,
            sign: Sign::NotZero,
        }
    }

    pub fn at_most(left: &Linear, right: &Linear) -> Atom {
        Atom::not_negative(right - left)
    }

    /// Any operator that is no comparison counts as `!=`.
    pub fn comparing(left: &Linear, op: BinaryOp, right: &Linear) -> Atom {
        match op {
            BinaryOp::Le => Atom::at_most(left, right),
            BinaryOp::Ge => Atom::at_most(right, left),
            BinaryOp::Lt => Atom::at_most(&(left + 1), right),
            BinaryOp::Gt => Atom::at_most(&(right + 1), left),
            BinaryOp::Eq => Atom::zero(left - right),
            _ => Atom::not_zero(left - right),
        }
    }

    pub fn negated(&self) -> Atom {
        match self.sign {
            Sign::NotNegative => Atom::not_negative(&-&self.sum + -1),
            Sign::Zero => Atom::not_zero(self.sum.clone()),
            Sign::NotZero => Atom::zero(self.sum.clone()),
        }
    }

    /// Its truth, if that follows from the sum lying in `low..=high`.
    pub fn decided_by(&self, (low, high): (i128, i128)) -> Option<bool> {
        match self.sign {
            Sign::NotNegative => (low >= 0 || high < 0).then_some(low >= 0),
            _ if low > 0 || high < 0 => Some(self.sign == Sign::NotZero),
            _ => (low == high).then_some(self.sign == Sign::Zero),
        }
    }
}
