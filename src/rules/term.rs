//! The small arithmetic language in which a model speaks of a call's arguments and result.

use serde::Deserialize;

use crate::ir::BinaryOp;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Term {
    Number(i128),
    Arg(usize),
    Result,
    /// How many characters the call's format gives.
    Printed,
    /// As large as the input likes.
    Unbounded,
    StrLen(Box<Term>),
    /// The length of the sequence at this address.
    Length(Box<Term>),
    /// The first element of the sequence at this address.
    Storage(Box<Term>),
    /// The pointer in a field: the address of its record, its offset, and a tag for its name.
    /// Only summaries have it.
    Field(Box<Term>, i128, u64),
    Min(Box<Term>, Box<Term>),
    Max(Box<Term>, Box<Term>),
    Binary(BinaryOp, Box<Term>, Box<Term>),
}

impl Term {
    pub fn binary(op: BinaryOp, left: Term, right: Term) -> Term {
        Term::Binary(op, Box::new(left), Box::new(right))
    }
}

/// A comparison of two terms.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Relation {
    pub left: Term,
    pub op: BinaryOp,
    pub right: Term,
}

impl TryFrom<String> for Term {
    type Error = String;

    fn try_from(text: String) -> Result<Term, String> {
        Reader::whole(&text, Reader::sum)
    }
}

impl TryFrom<String> for Relation {
    type Error = String;

    fn try_from(text: String) -> Result<Relation, String> {
        Reader::whole(&text, |reader| {
            let left = reader.sum()?;
            let op = reader
                .operator(&["<=", ">=", "==", "!=", "<", ">"])
                .ok_or("a comparison")?;
            Ok(Relation {
                left,
                op,
                right: reader.sum()?,
            })
        })
    }
}

/// Its errors say what was expected.
struct Reader<'t> {
    rest: &'t str,
}

const MAX_LENGTH: usize = 400;

impl<'t> Reader<'t> {
    fn whole<T>(
        text: &'t str,
        read: impl FnOnce(&mut Self) -> Result<T, &'static str>,
    ) -> Result<T, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("a term may have {MAX_LENGTH} characters at most"));
        }
        let mut reader = Reader { rest: text };
        let value = read(&mut reader).and_then(|it| {
            reader
                .rest
                .trim()
                .is_empty()
                .then_some(it)
                .ok_or("an operator")
        });
        value
            .map_err(|wanted| format!("in `{text}`, expected {wanted} at `{}`", reader.rest.trim()))
    }

    fn take(&mut self, symbol: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(symbol);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn operator(&mut self, symbols: &[&str]) -> Option<BinaryOp> {
        BinaryOp::from_symbol(symbols.iter().find(|symbol| self.take(symbol))?)
    }

    fn sum(&mut self) -> Result<Term, &'static str> {
        let mut term = self.product()?;
        while let Some(op) = self.operator(&["+", "-"]) {
            term = Term::binary(op, term, self.product()?);
        }
        Ok(term)
    }

    fn product(&mut self) -> Result<Term, &'static str> {
        let mut term = self.atom()?;
        while let Some(op) = self.operator(&["*"]) {
            term = Term::binary(op, term, self.atom()?);
        }
        Ok(term)
    }

    fn operand(&mut self, before: &'static str) -> Result<Box<Term>, &'static str> {
        self.take(before).then_some(()).ok_or(before)?;
        self.sum().map(Box::new)
    }

    fn atom(&mut self) -> Result<Term, &'static str> {
        const WANTED: &str =
            "a number, argN, result, printed, unbounded, strlen, length, storage, min or max";
        let text = self.rest.trim_start();
        let sign = usize::from(text.starts_with('-'));
        let end = text[sign..]
            .find(|it: char| !it.is_alphanumeric())
            .map_or(text.len(), |end| end + sign);
        let word = &text[..end];
        let plain = match word {
            "result" => Some(Term::Result),
            "printed" => Some(Term::Printed),
            "unbounded" => Some(Term::Unbounded),
            "" | "strlen" | "length" | "storage" | "min" | "max" => None,
            _ => Some(match word.strip_prefix("arg") {
                Some(position) => Term::Arg(position.parse().map_err(|_| WANTED)?),
                None => Term::Number(
                    word.parse()
                        .ok()
                        .filter(|it: &i128| it.unsigned_abs() <= u64::MAX.into())
                        .ok_or(WANTED)?,
                ),
            }),
        };
        self.rest = &text[end..];
        if let Some(term) = plain {
            return Ok(term);
        }
        let first = self
            .operand("(")
            .map_err(|inner| if word.is_empty() { WANTED } else { inner })?;
        let term = match word {
            "strlen" => Term::StrLen(first),
            "length" => Term::Length(first),
            "storage" => Term::Storage(first),
            "min" => Term::Min(first, self.operand(",")?),
            "max" => Term::Max(first, self.operand(",")?),
            _ => *first,
        };
        self.take(")").then_some(term).ok_or(")")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_bind_tighter_than_sums() {
        let product = Term::binary(BinaryOp::Mul, Term::Arg(1), Term::Number(-2));
        let expected = Term::binary(BinaryOp::Add, Term::StrLen(Box::new(Term::Arg(0))), product);
        assert_eq!(
            Term::try_from("strlen(arg0) + arg1 * -2".to_string()),
            Ok(expected)
        );
    }

    #[test]
    fn an_error_says_where_and_what() {
        let error = Term::try_from("arg0 + size".to_string()).unwrap_err();
        assert!(
            error.contains("expected a number, argN") && error.ends_with("at `size`"),
            "{error}"
        );
        assert!(
            Relation::try_from("result".to_string())
                .unwrap_err()
                .contains("a comparison")
        );
    }
}
