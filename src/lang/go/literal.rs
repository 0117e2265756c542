//! Numbers, strings and composite literals.

use tree_sitter::Node;

use super::Go;
use super::types::{Declared, bare};
use crate::ir::{Expr, Span, Type};
use crate::lang::script::{Lower, collection, string};
use crate::lang::syntax::children;

pub fn integer(literal: &str) -> Option<i128> {
    let text = literal.replace('_', "").to_ascii_lowercase();
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        Some(("0o", digits)) => (digits, 8),
        _ if text.starts_with('0') => (text.as_str(), 8),
        _ => (text.as_str(), 10),
    };
    i64::from_str_radix(digits, radix).ok().map(i128::from)
}

/// What a string or a rune stands for, given with its quotes.
pub fn text_of(literal: &str) -> String {
    let inner = literal
        .get(1..literal.len().saturating_sub(1))
        .unwrap_or_default();
    if literal.starts_with('`') {
        return inner.into();
    }
    let (mut text, mut rest) = (String::new(), inner);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let (character, length) = escape(escaped).unwrap_or(('\\', 0));
        text.push_str(plain);
        text.push(character);
        rest = &escaped[length..];
    }
    text + rest
}

/// The character for what follows a backslash, and how many bytes it takes.
fn escape(text: &str) -> Option<(char, usize)> {
    let coded = |start: usize, end: usize, radix| {
        let code = u32::from_str_radix(text.get(start..end)?, radix).ok()?;
        Some((char::from_u32(code)?, end))
    };
    let character = match text.chars().next()? {
        'x' => return coded(1, 3, 16),
        'u' => return coded(1, 5, 16),
        'U' => return coded(1, 9, 16),
        '0'..='7' => return coded(0, 3, 8),
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => return Some((other, other.len_utf8())),
    };
    Some((character, 1))
}

fn content(element: Node) -> Node {
    match element.kind() {
        "literal_element" => children(element).pop().unwrap_or(element),
        _ => element,
    }
}

impl Go<'_> {
    /// The braces of a composite literal. A nested one takes `ty` from the literal around it.
    pub(super) fn composite(&mut self, body: Node, ty: Option<Node>, span: Span) -> Expr {
        let ty = ty.map(bare);
        let name = ty.and_then(|ty| self.type_name(ty));
        let element_type = ty.and_then(|ty| {
            ty.child_by_field_name("element")
                .or(ty.child_by_field_name("value"))
        });
        let (is_struct, names) = match name.as_ref().and_then(|name| self.types.get(name.as_str()))
        {
            Some(Declared::Struct(names)) => (true, names.clone()),
            Some(Declared::Map) => (false, Default::default()),
            _ => (element_type.is_none(), Default::default()),
        };
        let mut entries = Vec::new();
        for (position, element) in children(body).into_iter().enumerate() {
            let (key, value) = match children(element)[..] {
                [key, value] if element.kind() == "keyed_element" => {
                    let key = content(key);
                    let key = if is_struct && key.kind() == "identifier" {
                        string(self.cx.text(key), self.cx.span(key))
                    } else {
                        self.entry(key, None)
                    };
                    (Some(key), value)
                }
                _ => (names.get(position).map(|name| string(name, span)), element),
            };
            entries.push((key, self.entry(content(value), element_type)));
        }
        Expr {
            ty: name.map_or(Type::Unknown, |name| self.type_named(&name)),
            ..collection(entries, span)
        }
    }

    fn entry(&mut self, node: Node, ty: Option<Node>) -> Expr {
        match node.kind() {
            "literal_value" => self.composite(node, ty, self.cx.span(node)),
            _ => self.expression(node),
        }
    }
}
