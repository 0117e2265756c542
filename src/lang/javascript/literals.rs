//! Strings, templates, numbers, arrays and objects.

use std::str::Chars;

use tree_sitter::Node;

use super::{Script, bare, first, operator, part};
use crate::ir::Expr;
use crate::lang::script::{Lower, collection, concat, field, index, number, string, unknown};
use crate::lang::syntax::children;

fn unescape(text: &str) -> String {
    let (mut plain, mut letters) = (String::with_capacity(text.len()), text.chars());
    while let Some(letter) = letters.next() {
        plain.extend(match letter {
            '\\' => escaped(&mut letters),
            _ => Some(letter),
        });
    }
    plain
}

/// The character that what follows a backslash stands for.
fn escaped(letters: &mut Chars) -> Option<char> {
    let digits: String = match letters.next()? {
        'x' => letters.take(2).collect(),
        'u' if letters.as_str().starts_with('{') => {
            letters.skip(1).take_while(|it| *it != '}').collect()
        }
        'u' => letters.take(4).collect(),
        '\n' | '\r' => return None,
        letter => {
            let position = "ntrbfv0".find(letter);
            return position.map_or(Some(letter), |at| "\n\t\r\x08\x0c\x0b\0".chars().nth(at));
        }
    };
    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
}

/// `None` for a fraction.
fn integer(text: &str) -> Option<i128> {
    let text = text.trim_end_matches('n').replace('_', "").to_lowercase();
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ => (&*text, 10),
    };
    i64::from_str_radix(digits, radix).ok().map(i128::from)
}

fn substitutions(template: Node) -> Vec<Node> {
    let mut all = children(template);
    all.retain(|node| node.kind() == "template_substitution");
    all
}

impl Script<'_> {
    /// The texts of a string or a template, before, between and after its substitutions.
    fn texts(&self, node: Node) -> Vec<String> {
        let (text, start) = (self.cx.text(node), node.start_byte());
        let (mut texts, mut from) = (Vec::new(), 1);
        for hole in substitutions(node) {
            texts.push(text.get(from..hole.start_byte() - start));
            from = hole.end_byte() - start;
        }
        texts.push(text.get(from..text.len().saturating_sub(1)));
        let plain = |text: Option<&str>| unescape(text.unwrap_or_default());
        texts.into_iter().map(plain).collect()
    }

    pub(super) fn constant_text(&self, node: Node) -> Option<String> {
        let is_text = matches!(node.kind(), "string" | "template_string");
        (is_text && substitutions(node).is_empty()).then(|| self.texts(node).concat())
    }

    /// The literal text that a concatenation or a template starts with.
    pub(super) fn leading_text(&self, node: Node) -> Option<String> {
        let mut node = bare(node);
        while node.kind() == "binary_expression" && operator(node) == "+" {
            node = part(node, "left")?;
        }
        matches!(node.kind(), "string" | "template_string").then(|| self.texts(node).remove(0))
    }

    pub(super) fn substituted(&mut self, template: Node) -> Vec<Expr> {
        let holes = substitutions(template).into_iter();
        holes
            .map(|hole| self.expression(first(hole).unwrap_or(hole)))
            .collect()
    }

    pub(super) fn text_literal(&mut self, node: Node) -> Expr {
        let span = self.cx.span(node);
        if let Some(text) = self.constant_text(node) {
            return string(&text, span);
        }
        let (mut parts, mut values) = (Vec::new(), self.substituted(node).into_iter());
        for text in self.texts(node) {
            parts.extend((!text.is_empty()).then(|| string(&text, span)));
            parts.extend(values.next());
        }
        concat(parts, span)
    }

    pub(super) fn regex(&mut self, node: Node) -> Expr {
        let span = self.cx.span(node);
        let text = |name| part(node, name).map_or("", |it| self.cx.text(it));
        let parts = ["pattern", "flags"].map(|name| string(text(name), span));
        self.cx.builtin("RegExp", parts.into(), span)
    }

    /// The name of a key that is not computed.
    pub(super) fn key_name(&self, key: Node) -> Option<String> {
        match key.kind() {
            "property_identifier" | "private_property_identifier" => Some(self.cx.text(key).into()),
            _ => self.constant_text(bare(key)),
        }
    }

    /// The member or element of `owner` that a key selects.
    pub(super) fn keyed(&mut self, owner: Expr, key: Node) -> Expr {
        let span = self.cx.span(key);
        match self.key_name(key) {
            Some(name) => field(owner, &name, span),
            None => index(owner, self.expression(key), span),
        }
    }

    /// An array or an object.
    pub(super) fn collection_literal(&mut self, node: Node) -> Option<Expr> {
        let (all, mut entries) = (children(node), Vec::new());
        for &entry in &all {
            let span = self.cx.span(entry);
            entries.push(match entry.kind() {
                "spread_element" if all.len() == 1 => return Some(self.expression(entry)),
                "spread_element" => {
                    let key = (node.kind() == "object").then(|| unknown(span));
                    (key, index(self.expression(entry), unknown(span), span))
                }
                "pair" | "method_definition" => {
                    let key = entry.child_by_field_name("key");
                    let key = key.or_else(|| entry.child_by_field_name("name"))?;
                    let key = match self.key_name(key) {
                        Some(name) => string(&name, span),
                        None => self.expression(key),
                    };
                    let value = part(entry, "value").unwrap_or(entry);
                    (Some(key), self.expression(value))
                }
                "shorthand_property_identifier" => {
                    let key = string(self.cx.text(entry), span);
                    (Some(key), self.expression(entry))
                }
                _ => (None, self.expression(entry)),
            });
        }
        Some(collection(entries, self.cx.span(node)))
    }

    pub(super) fn number_literal(&self, node: Node) -> Expr {
        let span = self.cx.span(node);
        integer(self.cx.text(node)).map_or(unknown(span), |value| number(value, span))
    }
}
