//! Conditions over terms that mean the same in every version of a function, and their text.
//!
//! A name that could be mistaken for a sum stands between backticks.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::term::Term;
use crate::analysis::linear::Sign;
use crate::ir::Name;

/// Numbers in a condition lie below this, so that no arithmetic on them overflows.
const LARGEST: i128 = 1 << 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    /// Without zeros.
    pub terms: BTreeMap<Term, i64>,
    pub constant: i128,
}

/// A statement about the sign of a sum.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub sum: Sum,
    pub sign: Sign,
}

/// One of these holds. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition(pub Vec<Comparison>);

/// The offsets of the characters that lie outside all brackets and quotes. `None` if they do not pair.
fn outermost(text: &str) -> Option<Vec<usize>> {
    let (mut found, mut depth, mut quote, mut is_escaped) =
        (Vec::with_capacity(text.len()), 0u32, None, false);
    for (at, next) in text.char_indices() {
        match (quote, next) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| open != next),
            (None, '"' | '`') => quote = Some(next),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth = depth.checked_sub(1)?,
            _ => found.extend((depth == 0).then_some(at)),
        }
    }
    (depth == 0 && quote.is_none()).then_some(found)
}

/// The pieces of a text between the outermost `operators`, each with the operator before it.
fn split<'t>(text: &'t str, operators: &[&'static str]) -> Option<Vec<(&'static str, &'t str)>> {
    let (mut pieces, mut before, mut start) = (Vec::new(), "", 0);
    // No operator starts with a letter.
    for at in outermost(text)?
        .into_iter()
        .filter(|at| !text.as_bytes()[*at].is_ascii_alphabetic())
    {
        let is_arrow = text[at..].starts_with("->")
            || text[..at].ends_with('-') && text[at..].starts_with('>');
        let found = operators.iter().find(|it| text[at..].starts_with(**it));
        if let Some(operator) = found.filter(|_| at >= start && !is_arrow) {
            pieces.push((before, text[start..at].trim()));
            (before, start) = (operator, at + operator.len());
        }
    }
    pieces.push((before, text[start..].trim()));
    Some(pieces)
}

fn is_term(text: &str) -> bool {
    let is_word =
        |part: &str| (part.bytes()).all(|it| it.is_ascii_alphanumeric() || b"_.$".contains(&it));
    let is_whole = text.split("->").all(is_word)
        || split(text, &["+", "-", "*", "<", ">", "=", "!", "|", "&&", " "])
            .is_some_and(|it| it.len() == 1);
    is_whole && text.starts_with(|first: char| !first.is_ascii_digit())
}

/// A name in a form that reads back as one term.
pub fn term(text: &str) -> Name {
    if is_term(text) {
        text.into()
    } else {
        format!("`{}`", text.replace('`', "'")).into()
    }
}

impl Sum {
    pub fn of(term: impl Into<Term>) -> Sum {
        Sum {
            terms: [(term.into(), 1)].into(),
            constant: 0,
        }
    }

    pub fn number(constant: i128) -> Sum {
        Sum {
            constant,
            ..Sum::default()
        }
    }

    /// `self + factor * other`.
    pub fn plus(mut self, other: &Sum, factor: i64) -> Sum {
        for (name, times) in &other.terms {
            let total = self.terms.entry(name.clone()).or_default();
            *total = total.saturating_add(times.saturating_mul(factor));
        }
        self.terms.retain(|_, times| *times != 0);
        self.constant = self
            .constant
            .saturating_add(other.constant.saturating_mul(factor.into()));
        self
    }

    pub fn times(&self, factor: i64) -> Sum {
        Sum::default().plus(self, factor)
    }

    /// The sum as one term.
    pub fn as_term(&self) -> Name {
        match (self.terms.len(), self.terms.values().next(), self.constant) {
            (1, Some(1), 0) | (0, _, 0..) => self.to_string().into(),
            _ => format!("({self})").into(),
        }
    }

    /// The parts with this sign, made positive.
    fn side(&self, sign: i64) -> Sum {
        let mut side = self.times(sign);
        side.terms.retain(|_, times| *times > 0);
        side.constant = side.constant.max(0);
        side
    }
}

/// A part, in the form that is asked of the whole.
pub fn shown(part: &impl fmt::Display, out: &fmt::Formatter) -> String {
    match out.alternate() {
        true => format!("{part:#}"),
        false => part.to_string(),
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut parts: Vec<(i128, String)> = self
            .terms
            .iter()
            .map(|(name, times)| ((*times).into(), shown(name, out)))
            .collect();
        parts.sort_by_key(|(times, _)| *times < 0);
        parts.extend(
            (self.constant != 0 || parts.is_empty()).then_some((self.constant, String::new())),
        );
        for (position, (times, name)) in parts.into_iter().enumerate() {
            out.write_str(match (position, times < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            match (times.unsigned_abs(), &*name) {
                (number, "") => write!(out, "{number}")?,
                (1, _) => out.write_str(&name)?,
                (number, _) => write!(out, "{number}*{name}")?,
            }
        }
        Ok(())
    }
}

fn number(text: &str) -> Option<i128> {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed.ok().filter(|it| *it < LARGEST)
}

impl FromStr for Sum {
    type Err = String;

    fn from_str(text: &str) -> Result<Sum, String> {
        let mut sum = Sum::default();
        let pieces = split(text, &["+", "-"]).ok_or(UNPAIRED)?;
        let starts_with_sign = pieces.len() > 1 && pieces[0].1.is_empty();
        for (operator, piece) in pieces.into_iter().skip(starts_with_sign.into()) {
            let small = |text| number(text).and_then(|it| i64::try_from(it).ok());
            let part = match split(piece, &["*"]).ok_or(UNPAIRED)?[..] {
                [(_, only)] if let Some(value) = number(only) => Sum::number(value),
                [(_, only)] if is_term(only) => Sum::of(Name::from(only)),
                [(_, a), (_, b)] | [(_, b), (_, a)]
                    if let Some(times) = small(a)
                        && is_term(b) =>
                {
                    Sum::of(Name::from(b)).times(times)
                }
                _ => {
                    return Err(format!(
                        "expected a number, a term, or a number times a term, found `{piece}`"
                    ));
                }
            };
            sum = sum.plus(&part, if operator == "-" { -1 } else { 1 });
        }
        Ok(sum)
    }
}

const UNPAIRED: &str = "its brackets or quotes do not pair";

impl Comparison {
    pub fn new(sum: Sum, sign: Sign) -> Comparison {
        let is_flipped =
            sign != Sign::NotNegative && sum.terms.values().next().is_some_and(|it| *it < 0);
        let sum = if is_flipped { sum.times(-1) } else { sum };
        Comparison { sum, sign }
    }

    pub fn at_most(left: &Sum, right: &Sum) -> Comparison {
        Comparison::new(right.clone().plus(left, -1), Sign::NotNegative)
    }

    pub fn equal(left: &Sum, right: &Sum) -> Comparison {
        Comparison::new(left.clone().plus(right, -1), Sign::Zero)
    }

    pub fn negated(&self) -> Comparison {
        match self.sign {
            Sign::NotNegative => Comparison::new(self.sum.times(-1), self.sign).loosened(-1),
            Sign::Zero => Comparison::new(self.sum.clone(), Sign::NotZero),
            Sign::NotZero => Comparison::new(self.sum.clone(), Sign::Zero),
        }
    }

    /// The same bound, looser by this much.
    pub fn loosened(&self, by: i128) -> Comparison {
        Comparison::new(self.sum.clone().plus(&Sum::number(by), 1), self.sign)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (more, less) = (self.sum.side(1), self.sum.side(-1));
        // The side with an operand, or else with a term, comes first.
        let rank = |side: &Sum| {
            (
                side.terms.keys().any(Term::is_operand),
                !side.terms.is_empty(),
            )
        };
        let is_flipped = rank(&less) > rank(&more);
        let (mut left, mut right) = if is_flipped {
            (less, more)
        } else {
            (more, less)
        };
        right.constant -= std::mem::take(&mut left.constant);
        let operator = match (self.sign, is_flipped) {
            (Sign::Zero, _) => "==",
            (Sign::NotZero, _) => "!=",
            (Sign::NotNegative, false) => ">=",
            (Sign::NotNegative, true) => "<=",
        };
        write!(
            out,
            "{} {operator} {}",
            shown(&left, out),
            shown(&right, out)
        )
    }
}

impl FromStr for Comparison {
    type Err = String;

    fn from_str(text: &str) -> Result<Comparison, String> {
        let pieces = split(text, &["<=", ">=", "==", "!=", "<", ">"]).ok_or(UNPAIRED)?;
        let [(_, left), (operator, right)] = pieces[..] else {
            return Err(format!("expected one comparison, found `{text}`"));
        };
        let (left, right): (Sum, Sum) = (left.parse()?, right.parse()?);
        Ok(match operator {
            "<=" => Comparison::at_most(&left, &right),
            ">=" => Comparison::at_most(&right, &left),
            "<" => Comparison::at_most(&left, &right).loosened(-1),
            ">" => Comparison::at_most(&right, &left).loosened(-1),
            "==" => Comparison::equal(&left, &right),
            _ => Comparison::new(left.plus(&right, -1), Sign::NotZero),
        })
    }
}

impl Condition {
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.0.iter().flat_map(|it| it.sum.terms.keys())
    }

    /// One text for a test, whichever way it turns out.
    pub fn as_step(&self) -> String {
        let test = &self.0[0];
        format!("test {}", test.to_string().min(test.negated().to_string()))
    }

    /// Whether it holds for a single value alone.
    pub fn is_equation(&self) -> bool {
        matches!(&self.0[..], [only] if only.sign == Sign::Zero && (only.sum.constant != 0 || only.sum.terms.len() > 1))
    }

    /// Its only comparison, if that is a bound.
    pub fn as_bound(&self) -> Option<&Comparison> {
        self.0
            .first()
            .filter(|it| self.0.len() == 1 && it.sign == Sign::NotNegative)
    }
}

impl From<Comparison> for Condition {
    fn from(only: Comparison) -> Condition {
        Condition(vec![only])
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let parts: Vec<String> = self.0.iter().map(|it| shown(it, out)).collect();
        out.write_str(&parts.join(if out.alternate() { " or " } else { " || " }))
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> String {
        condition.to_string()
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Condition, String> {
        let parse = || {
            split(&text, &["||"])
                .ok_or(UNPAIRED)?
                .into_iter()
                .map(|(_, it)| it.parse())
                .collect::<Result<Vec<_>, String>>()
        };
        parse()
            .map(Condition)
            .map_err(|cause: String| format!("the condition `{text}` cannot be read: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read(text: &str) -> Result<String, String> {
        Condition::try_from(text.to_owned()).map(String::from)
    }

    #[test]
    fn equal_comparisons_are_written_alike() {
        for text in [
            "p->len > 5",
            "6<=p->len",
            "p->len - 0x6 >= 0",
            "-5 + p->len > 0",
        ] {
            assert_eq!(read(text).unwrap(), "p->len >= 6");
        }
        assert_eq!(
            read("n*2 > $end || 0 == f(a - b, \"||\")").unwrap(),
            "$end <= 2*n - 1 || f(a - b, \"||\") == 0"
        );
    }

    #[test]
    fn what_is_no_condition_is_refused() {
        for text in [
            "",
            "a",
            "a < b < c",
            "a * b > 0",
            "f(a > 0",
            "a > 0 && b > 0",
            "a b > 0",
            "a > 1e9",
        ] {
            assert!(read(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_condition_reads_back(
            terms in prop::collection::btree_map(r#"[a-c0-9 ()<>=!|&*+`"\\\[\]é-]{0,6}"#, 1..9i64, 1..4),
            constant in -99..99i128,
            sign in prop::sample::select(&[Sign::NotNegative, Sign::Zero, Sign::NotZero][..]),
        ) {
            let add = |sum: Sum, (name, times): (&String, &i64)| sum.plus(&Sum::of(term(name)), times - 5);
            let condition = Condition::from(Comparison::new(terms.iter().fold(Sum::number(constant), add), sign));
            prop_assume!(condition.terms().next().is_some());
            prop_assert_eq!(Condition::try_from(condition.to_string()), Ok(condition));
        }
    }
}
