//! The formats of `printf` and `scanf`.

use super::Executor;
use super::model::Site;
use crate::analysis::linear::{Atom, Linear};
use crate::analysis::trace::{HazardKind, Source, Storage, SymbolKind};
use crate::ir::Type;
use crate::rules::{Contents, Format};

/// The most characters that `%f` gives for a `double`.
const LONGEST_FLOAT: i128 = 317;

/// A width or a precision.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    None,
    Fixed(i128),
    Star,
}

#[derive(Debug, PartialEq)]
struct Conversion {
    width: Amount,
    precision: Amount,
    letter: char,
}

/// The conversions of a format, and how many characters stand for themselves.
fn conversions(format: &str) -> (Vec<Conversion>, i128) {
    let mut rest = format.chars().peekable();
    let (mut found, mut plain) = (Vec::new(), 0);
    while let Some(next) = rest.next() {
        if next != '%' || rest.next_if_eq(&'%').is_some() {
            plain += 1;
            continue;
        }
        while rest.next_if(|it| "-+ #0'".contains(*it)).is_some() {}
        let amount = |rest: &mut std::iter::Peekable<std::str::Chars>| {
            let digits: String =
                std::iter::from_fn(|| rest.next_if(char::is_ascii_digit)).collect();
            let star = rest.next_if_eq(&'*').map(|_| Amount::Star);
            star.or(digits
                .parse::<u32>()
                .ok()
                .map(|it| Amount::Fixed(it.into())))
                .unwrap_or(Amount::None)
        };
        let width = amount(&mut rest);
        let precision = if rest.next_if_eq(&'.').is_some() {
            amount(&mut rest)
        } else {
            Amount::None
        };
        while rest
            .next_if(|it| it.is_ascii_digit() || "hlLqjzt".contains(*it))
            .is_some()
        {}
        let Some(letter) = rest.next() else { break };
        if letter == '[' {
            rest.next_if_eq(&'^');
            rest.next();
            rest.find(|it| *it == ']');
        }
        found.push(Conversion {
            width,
            precision,
            letter,
        });
    }
    (found, plain)
}

impl Executor<'_> {
    fn format_of(&self, format: &Format, site: &Site) -> Option<(Vec<Conversion>, i128)> {
        let symbol = site.args.get(format.format)?.as_symbol()?;
        match &self.trace[symbol].object()?.storage {
            Storage::Literal(text) => Some(conversions(text)),
            _ => None,
        }
    }

    /// Notes the strings that a call prints, and gives how many characters it prints.
    pub(super) fn print(&mut self, format: &Format, site: &Site) -> Linear {
        let span = site.span;
        let unknown = self
            .symbol(SymbolKind::Other, Source::Unsure, &Type::INT, span)
            .within((0, 1 << 30));
        let Some((conversions, plain)) = self.format_of(format, site) else {
            return self.trace.add_symbol(unknown).into();
        };
        let mut args = site.args.iter().skip(format.format + 1).cloned();
        let mut total = Linear::from(plain);
        for Conversion {
            width,
            precision,
            letter,
        } in conversions
        {
            let [width, precision] = [width, precision].map(|amount| match amount {
                Amount::None => None,
                Amount::Fixed(value) => Some(Linear::from(value)),
                Amount::Star => args.next(),
            });
            let Some(value) = args.next() else { break };
            let mut length = match letter {
                's' => {
                    self.hazard(
                        HazardKind::StringRead {
                            address: value.clone(),
                            limit: precision.clone(),
                            call: site.name(),
                        },
                        span,
                    );
                    let length = self.string_length(value, span);
                    match precision {
                        Some(most) => self.either(
                            Atom::at_most(&length, &most),
                            &Type::SIZE,
                            span,
                            |_| length,
                            |_| most,
                        ),
                        None => length,
                    }
                }
                'c' => 1.into(),
                _ => self.digits(letter, &value, site),
            };
            if let Some(width) = width {
                length = self.either(
                    Atom::at_most(&width, &length),
                    &Type::SIZE,
                    span,
                    |_| length,
                    |_| width,
                );
            }
            total = &total + &length;
        }
        total
    }

    /// How many characters a number takes. Whoever decides the number decides that too.
    fn digits(&mut self, letter: char, value: &Linear, site: &Site) -> Linear {
        let (low, high) = self.trace.range(value);
        let magnitude = low
            .unsigned_abs()
            .max(high.unsigned_abs())
            .min(u64::MAX.into());
        let most = match letter {
            'd' | 'i' | 'u' => magnitude.to_string().len() as i128 + i128::from(low < 0),
            'x' | 'X' | 'p' => format!("{magnitude:x}").len() as i128,
            'f' | 'F' => LONGEST_FLOAT,
            _ => 24,
        };
        if value.terms.is_empty() {
            return most.into();
        }
        let is_free = most == LONGEST_FLOAT || self.trace.is_tainted(value);
        let source = if is_free {
            Source::Input
        } else {
            Source::Context
        };
        self.trace
            .add_symbol(
                self.symbol(SymbolKind::Other, source, &Type::INT, site.span)
                    .within((1, most)),
            )
            .into()
    }

    pub(super) fn scan(&mut self, format: &Format, site: &Site) {
        let conversions = self
            .format_of(format, site)
            .map(|(all, _)| all)
            .unwrap_or_default();
        let mut conversions = conversions
            .into_iter()
            .filter(|it| it.width != Amount::Star);
        for (position, address) in site.args.iter().enumerate().skip(format.format + 1) {
            let (bytes, contents) = match conversions.next() {
                Some(Conversion {
                    letter: 's' | '[',
                    width: Amount::Fixed(most),
                    ..
                }) => ((most + 1).into(), Contents::String),
                Some(Conversion {
                    letter: 's' | '[', ..
                }) => {
                    let text = format.from.as_ref().and_then(|from| self.term(from, site));
                    let longest = match text {
                        Some(text) => self.string_length(text, site.span),
                        None => self.unbounded(site.span),
                    };
                    (&longest + 1, Contents::String)
                }
                _ => (self.element_size(site, position).into(), Contents::Input),
            };
            self.access(address.clone(), Linear::clone(&bytes), true, false, site);
            self.fill(address.clone(), Some(bytes), contents, None, site.span);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_is_split_into_conversions_and_plain_text() {
        let conversion = |width, precision, letter| Conversion {
            width,
            precision,
            letter,
        };
        let expected = vec![
            conversion(Amount::None, Amount::Star, 's'),
            conversion(Amount::Fixed(2), Amount::None, 'x'),
            conversion(Amount::Fixed(9), Amount::None, '['),
        ];
        assert_eq!(conversions("a%%%.*s%02lx%9[^]%]!"), (expected, 3));
    }
}
