//! What a condition speaks of: an operand of an event, or a value of the function.
//!
//! `{}` gives the text of a query file, and `{:#}` words for a reason.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::ir::Name;

/// The name of a value that cannot be told by its origin, such as the counter of a loop in the region.
pub const LOCAL: &str = "$local";
/// The name of a block that only the region's own variables point at.
pub const BLOCK: &str = "$block";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    Address,
    Offset,
    Bytes,
    End,
    Size,
    Least,
    Most,
    Value,
    /// By its position, from 1.
    Argument(usize),
    Keyword(Name),
}

const OPERANDS: [(Operand, &str, &str); 8] = [
    (Operand::Address, "$address", "its address"),
    (Operand::Offset, "$offset", "its offset"),
    (Operand::Bytes, "$bytes", "its length"),
    (Operand::End, "$end", "its end"),
    (Operand::Size, "$size", "the size"),
    (Operand::Least, "$least", "its least value"),
    (Operand::Most, "$most", "its greatest value"),
    (Operand::Value, "$value", "the value"),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Term {
    Operand(Operand),
    Local,
    /// A string, or the address of a variable. It has no order among numbers.
    Fixed(Name),
    /// What a place holds, or a result, by where it comes from.
    Named(Name),
    /// What a place held earlier.
    Old(Name),
}

impl Operand {
    pub fn keyword(name: &str) -> Operand {
        Operand::Keyword(name.replace(|it: char| !it.is_alphanumeric(), "_").into())
    }

    fn read(text: &str) -> Option<Operand> {
        let rest = text.strip_prefix('$')?;
        let listed = OPERANDS.iter().find(|it| it.1 == text);
        (listed.map(|it| it.0.clone()))
            .or_else(|| Some(Operand::Keyword(rest.strip_prefix('.')?.into())))
            .or_else(|| rest.parse().ok().map(Operand::Argument))
    }
}

impl Term {
    pub fn is_operand(&self) -> bool {
        matches!(self, Term::Operand(_))
    }

    /// The name under which a version has its value.
    pub fn name(&self) -> Option<&str> {
        match self {
            Term::Operand(_) => None,
            Term::Local => Some(LOCAL),
            Term::Fixed(name) | Term::Named(name) | Term::Old(name) => Some(name),
        }
    }

    /// The same place at an earlier time.
    pub fn earlier(&self) -> Term {
        self.name().map_or(self.clone(), |it| Term::Old(it.into()))
    }

    /// Whether two terms are one, but for their white space.
    pub fn is_same(&self, other: &Term) -> bool {
        key(&self.to_string()) == key(&other.to_string())
    }
}

impl From<Operand> for Term {
    fn from(operand: Operand) -> Term {
        Term::Operand(operand)
    }
}

impl From<Name> for Term {
    fn from(text: Name) -> Term {
        let earlier = text
            .strip_prefix("old(")
            .and_then(|it| it.strip_suffix(')'));
        match (Operand::read(&text), earlier) {
            (Some(operand), _) => Term::Operand(operand),
            (_, Some(place)) => Term::Old(place.into()),
            _ if text == LOCAL => Term::Local,
            _ if text.starts_with(['"', '&']) => Term::Fixed(text),
            _ => Term::Named(text),
        }
    }
}

/// Names are equal if they are equal without their white space.
pub fn key(name: &str) -> Name {
    if name.bytes().all(|it| it.is_ascii_graphic()) {
        return name.into();
    }
    name.chars().filter(|it| !it.is_whitespace()).collect()
}

/// A name without the marks that only a query needs.
pub fn in_words(name: &str) -> String {
    static DIGEST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("… [0-9a-f]{8}").expect("it is valid"));
    let words = [
        (LOCAL, "a local value"),
        (BLOCK, "the new block"),
        ("$parameter", "parameter "),
        ("either(", "one of ("),
        ("greater(", "max("),
        ("lesser(", "min("),
        ("`", ""),
    ];
    let name = DIGEST.replace_all(name, "…").into_owned();
    words
        .iter()
        .fold(name, |name, (mark, word)| name.replace(mark, word))
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = self.name().unwrap_or_default();
        match (self, out.alternate()) {
            (Term::Operand(Operand::Argument(at)), false) => write!(out, "${at}"),
            (Term::Operand(Operand::Argument(at)), true) => write!(out, "argument {at}"),
            (Term::Operand(Operand::Keyword(name)), false) => write!(out, "$.{name}"),
            (Term::Operand(Operand::Keyword(name)), true) => write!(out, "the argument {name}"),
            (Term::Operand(operand), in_words) => {
                let (_, mark, words) = OPERANDS
                    .iter()
                    .find(|it| it.0 == *operand)
                    .ok_or(fmt::Error)?;
                out.write_str(if in_words { words } else { mark })
            }
            (Term::Old(_), false) => write!(out, "old({name})"),
            (Term::Old(_), true) => write!(
                out,
                "the earlier {}",
                in_words(name).trim_start_matches("a ")
            ),
            (_, false) => out.write_str(name),
            (_, true) => out.write_str(&in_words(name)),
        }
    }
}
