//! The values of number, character and string literals.

use crate::ir::IntType;

/// An integer literal's value and type; `None` for a floating-point literal.
pub fn integer(text: &str) -> Option<(i128, IntType)> {
    let text = text.to_ascii_lowercase().replace('\'', "");
    let digits = text.trim_end_matches(['u', 'l', 'z']);
    let suffix = &text[digits.len()..];
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, digits),
        _ => (10, digits),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let unsigned = suffix.contains('u');
    let ty = [IntType::INT, IntType::unsigned(32), IntType::LONG]
        .into_iter()
        .filter(|ty| ty.bits == 64 || !suffix.contains(['l', 'z']))
        .filter(|ty| {
            if ty.signed {
                !unsigned
            } else {
                unsigned || radix != 10
            }
        })
        .find(|ty| value <= ty.max());
    Some((value, ty.unwrap_or(IntType::SIZE)))
}

/// The contents of a quoted literal, with one character for each byte of the value.
pub fn unquote(text: &str) -> String {
    let open = text.find(['"', '\'']).unwrap_or(0);
    let inner = text
        .get(open + 1..text.len().saturating_sub(1))
        .unwrap_or("");
    if text[..open].ends_with('R') {
        let fence = inner.find('(').map_or(0, |at| at + 1);
        let raw = inner
            .get(fence..inner.len().saturating_sub(fence))
            .unwrap_or("");
        return raw.bytes().map(char::from).collect();
    }
    let mut bytes = inner.bytes().peekable();
    let mut value = String::new();
    while let Some(byte) = bytes.next() {
        if byte != b'\\' {
            value.push(byte.into());
            continue;
        }
        let escape = bytes.next().unwrap_or(b'\\');
        let mut digits = |radix: u32, most: usize, mut code: u32| {
            for _ in 0..most {
                match bytes
                    .peek()
                    .and_then(|next| char::from(*next).to_digit(radix))
                {
                    Some(digit) => code = code * radix + digit,
                    None => break,
                }
                bytes.next();
            }
            code as u8
        };
        value.push(char::from(match escape {
            b'\n' => continue,
            b'x' => digits(16, 4, 0),
            b'0'..=b'7' => digits(8, 2, u32::from(escape - b'0')),
            b'a' => 7,
            b'b' => 8,
            b't' => 9,
            b'n' => 10,
            b'v' => 11,
            b'f' => 12,
            b'r' => 13,
            b'e' => 27,
            other => other,
        }));
    }
    value
}

pub fn character(text: &str) -> i128 {
    let value = unquote(text);
    let code = value
        .chars()
        .take(4)
        .fold(0, |code, byte| code << 8 | byte as i128);
    if value.chars().count() == 1 {
        IntType::signed(8).wrap(code)
    } else {
        code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_take_the_first_type_that_fits() {
        assert_eq!(integer("017"), Some((15, IntType::INT)));
        assert_eq!(
            integer("0xffffffff"),
            Some((0xffff_ffff, IntType::unsigned(32)))
        );
        assert_eq!(integer("4294967295"), Some((0xffff_ffff, IntType::LONG)));
        assert_eq!(integer("1UL"), Some((1, IntType::SIZE)));
        assert_eq!(integer("1.5"), None);
    }

    #[test]
    fn escapes_are_one_byte_each() {
        assert_eq!(unquote(r#""a\x41\101\0\n""#), "aAA\0\n");
        assert_eq!(character(r"'\xff'"), -1);
    }
}
