//! Numbers, strings in all their forms, and arrays.

use tree_sitter::Node;

use super::{Php, first};
use crate::ir::Expr;
use crate::lang::script::{Lower, collection, concat, index, string, unknown};
use crate::lang::syntax::children;

pub fn integer(text: &str) -> Option<i128> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x', ..] => (&text[2..], 16),
        [b'0', b'b', ..] => (&text[2..], 2),
        [b'0', b'o', ..] => (&text[2..], 8),
        [b'0', _, ..] => (&text[1..], 8),
        _ => (&text[..], 10),
    };
    i64::from_str_radix(digits, radix).ok().map(i128::from)
}

/// The character that an escape stands for, and its length after the backslash.
fn escape(rest: &str, quote: Option<char>) -> Option<(char, usize)> {
    let code = |skip: usize, radix: u32, most: usize| {
        let digits = rest.get(skip..)?;
        let count = digits.chars().take(most).take_while(|c| c.is_digit(radix));
        let count = count.count();
        let value = u32::from_str_radix(&digits[..count], radix).ok()?;
        Some((char::from_u32(value)?, skip + count))
    };
    let plain = match rest.chars().next()? {
        next if next == '\\' || Some(next) == quote => next,
        _ if quote == Some('\'') => return None,
        '$' => '$',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        'e' => '\x1b',
        'f' => '\x0c',
        '0'..='7' => return code(0, 8, 3),
        'x' => return code(1, 16, 2),
        'u' if rest.starts_with("u{") => return code(2, 16, 6).map(|(c, used)| (c, used + 1)),
        _ => return None,
    };
    Some((plain, 1))
}

/// A heredoc has no `quote`.
fn unescape(mut text: &str, quote: Option<char>) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once('\\') {
        let (character, used) = escape(rest, quote).unwrap_or(('\\', 0));
        plain.push_str(before);
        plain.push(character);
        text = rest.get(used..).unwrap_or_default();
    }
    plain + text
}

fn is_text(node: Node) -> bool {
    matches!(node.kind(), "string_content" | "escape_sequence")
}

impl Php<'_> {
    /// The value of a quoted string that interpolates nothing.
    pub(super) fn plain_string(&self, node: Node) -> Option<String> {
        let is_plain = matches!(node.kind(), "string" | "encapsed_string")
            && children(node).into_iter().all(is_text);
        if !is_plain {
            return None;
        }
        let mut text = self.cx.text(node).trim_start_matches(['b', 'B']).chars();
        let quote = text.next();
        text.next_back();
        Some(unescape(text.as_str(), quote))
    }

    /// A string in double quotes or backticks, or the body of a heredoc.
    pub(super) fn interpolated(&mut self, node: Node, quote: Option<char>) -> Expr {
        let span = self.cx.span(node);
        let (mut parts, mut at, mut is_braced) = (Vec::new(), node.start_byte(), false);
        let mut text_until = |parts: &mut Vec<Expr>, source: &str, end: usize, next: usize| {
            let text = source.get(at..end).unwrap_or_default();
            if !text.is_empty() {
                parts.push(string(&unescape(text, quote), span));
            }
            at = next;
        };
        let pieces: Vec<Node> = node.children(&mut node.walk()).collect();
        for piece in pieces.into_iter().filter(|piece| !is_text(*piece)) {
            text_until(
                &mut parts,
                &self.cx.syntax.text,
                piece.start_byte(),
                piece.end_byte(),
            );
            if piece.is_named() && !piece.is_extra() {
                let value = if is_braced {
                    None
                } else {
                    self.bare_key(piece)
                };
                parts.push(value.unwrap_or_else(|| self.expression(piece)));
            }
            is_braced = piece.kind() == "{";
        }
        text_until(&mut parts, &self.cx.syntax.text, node.end_byte(), 0);
        concat(parts, span)
    }

    /// In `"$row[name]"`, the name is a string and not a constant.
    fn bare_key(&mut self, node: Node) -> Option<Expr> {
        let ("subscript_expression", &[owner, key]) = (node.kind(), &children(node)[..]) else {
            return None;
        };
        let span = self.cx.span(node);
        let key = (key.kind() == "name").then(|| string(self.cx.text(key), span))?;
        Some(index(self.expression(owner), key, span))
    }

    pub(super) fn heredoc(&mut self, node: Node) -> Expr {
        let span = self.cx.span(node);
        match node.child_by_field_name("value") {
            Some(body) if node.kind() == "heredoc" => self.interpolated(body, None),
            Some(body) => string(self.cx.text(body).trim_start_matches(['\r', '\n']), span),
            None => string("", span),
        }
    }

    pub(super) fn array(&mut self, node: Node) -> Expr {
        let (span, mut entries, mut spreads) = (self.cx.span(node), Vec::new(), Vec::new());
        for element in children(node) {
            match children(element)[..] {
                [key, value] => entries.push((Some(self.expression(key)), self.expression(value))),
                [value] if value.kind() == "variadic_unpacking" => {
                    spreads.extend(first(value).map(|inner| self.expression(inner)));
                }
                [value] => entries.push((None, self.expression(value))),
                _ => {}
            }
        }
        let array = collection(entries, span);
        if spreads.is_empty() {
            return array;
        }
        let array = self.cx.hold(array);
        for spread in spreads {
            self.append(&array, index(spread, unknown(span), span));
        }
        array
    }

    /// Adds a value that stands for any number of elements, so that it gets no position.
    pub(super) fn append(&mut self, array: &Expr, value: Expr) {
        let span = value.span;
        let key = self.cx.hold(unknown(span));
        self.cx.assign(index(array.clone(), key, span), value, span);
    }
}
