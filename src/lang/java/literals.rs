//! Numbers, characters, strings and text blocks.

use std::iter::Peekable;
use std::str::Chars;

pub fn integer(text: &str) -> Option<i128> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let text = text.trim_end_matches('l');
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ if text.starts_with('0') => (text, 8),
        _ => (text, 10),
    };
    i128::from_str_radix(digits, radix).ok()
}

/// The value of a literal with its quotes.
pub fn text(literal: &str) -> String {
    let Some(block) = literal.strip_prefix(r#"""""#) else {
        let inner = literal.get(1..literal.len().saturating_sub(1));
        return unescape(inner.unwrap_or_default());
    };
    let block = block.strip_suffix(r#"""""#).unwrap_or(block);
    let lines: Vec<&str> = block.split('\n').skip(1).collect();
    let indent = |line: &str| line.len() - line.trim_ascii_start().len();
    // The line of the closing quotes counts even if it is blank.
    let filled = lines.iter().filter(|line| !line.trim_ascii().is_empty());
    let margin = filled.chain(lines.last()).map(|line| indent(line)).min();
    let lines: Vec<&str> = lines
        .iter()
        .map(|line| line.get(margin.unwrap_or(0)..).unwrap_or_default())
        .map(str::trim_end)
        .collect();
    unescape(&lines.join("\n"))
}

fn unescape(text: &str) -> String {
    let (mut result, mut rest) = (String::new(), text.chars().peekable());
    while let Some(next) = rest.next() {
        if next != '\\' {
            result.push(next);
        } else if rest.peek().is_some_and(|digit| digit.is_digit(8)) {
            result.push(code(&mut rest, 8, 3));
        } else {
            result.extend(match rest.next() {
                Some('n') => Some('\n'),
                Some('r') => Some('\r'),
                Some('t') => Some('\t'),
                Some('b') => Some('\u{8}'),
                Some('f') => Some('\u{c}'),
                Some('s') => Some(' '),
                Some('u') => Some(code(&mut rest, 16, 4)),
                Some('\n') => None,
                other => other,
            });
        }
    }
    result
}

fn code(rest: &mut Peekable<Chars>, radix: u32, most: usize) -> char {
    let digits = std::iter::from_fn(|| rest.next_if(|it| it.is_digit(radix))?.to_digit(radix));
    let value = digits.take(most).fold(0, |all, digit| all * radix + digit);
    char::from_u32(value).unwrap_or(char::REPLACEMENT_CHARACTER)
}
