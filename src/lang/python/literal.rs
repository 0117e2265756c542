//! Strings, numbers and collections.

use tree_sitter::Node;

use super::scope::bound_names;
use super::{Python, first};
use crate::ir::{Expr, ExprKind, Span, Type};
use crate::lang::script::{KEY, Lower, collection, concat, index, number, string, unknown};
use crate::lang::syntax::{children, fields};

/// Each clause of a comprehension lies within the one before it, although the tree is flat.
const MAX_CLAUSES: usize = 32;

/// A longer text is not copied to join the next one to it.
const MAX_JOINED: usize = 4000;

pub(super) fn some_number(span: Span) -> Expr {
    Expr::unknown(Type::INT, span)
}

pub(super) fn any_element(of: Expr) -> Expr {
    let span = of.span;
    index(of, unknown(span), span)
}

pub(super) fn list(elements: impl IntoIterator<Item = Expr>, span: Span) -> Expr {
    collection(elements.into_iter().map(|it| (None, it)).collect(), span)
}

pub(super) fn integer(text: &str, span: Span) -> Expr {
    let text = text.to_ascii_lowercase().replace(['_', 'l'], "");
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ if text.starts_with('0') => (&text[..], 8),
        _ => (&text[..], 10),
    };
    i64::from_str_radix(digits, radix).map_or(some_number(span), |it| number(it.into(), span))
}

/// An escape that Python does not know keeps its backslash, which regular expressions rely on.
fn unescape(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, rest)) = text.split_once('\\') {
        plain.push_str(before);
        let coded = |from: usize, to: usize, radix| {
            let code = u32::from_str_radix(rest.get(from..to)?, radix).ok()?;
            Some((Some(char::from_u32(code)?), to))
        };
        let escape = match rest.chars().next() {
            Some('\n') => Some((None, 1)),
            Some('\r') if rest.starts_with("\r\n") => Some((None, 2)),
            Some('x') => coded(1, 3, 16),
            Some('u') => coded(1, 5, 16),
            Some('U') => coded(1, 9, 16),
            Some('0'..='7') => (1..=3).rev().find_map(|length| coded(0, length, 8)),
            Some(letter) => "abfnrtv\\'\""
                .find(letter)
                .map(|at| ("\x07\x08\x0c\n\r\t\x0b\\'\"".chars().nth(at), 1)),
            None => None,
        };
        let (character, length) = escape.unwrap_or((Some('\\'), 0));
        plain.extend(character);
        text = &rest[length..];
    }
    plain + text
}

impl Python<'_> {
    /// A string, or several side by side.
    pub(super) fn text(&mut self, node: Node) -> Expr {
        let (span, mut parts) = (self.cx.span(node), Vec::new());
        match node.kind() {
            "string" => self.text_parts(node, &mut parts),
            _ => children(node)
                .into_iter()
                .for_each(|piece| self.text_parts(piece, &mut parts)),
        }
        match &parts[..] {
            [only] if matches!(only.kind, ExprKind::Str(_)) => only.clone().at(span),
            _ => concat(parts, span),
        }
    }

    fn text_parts(&mut self, node: Node, parts: &mut Vec<Expr>) {
        let prefix = first(node).map_or("", |start| self.cx.text(start));
        for part in children(node) {
            let span = self.cx.span(part);
            match part.kind() {
                "string_content" => {
                    let mut text = self.cx.text(part).to_string();
                    if prefix.contains(['f', 'F']) {
                        text = text.replace("{{", "{").replace("}}", "}");
                    }
                    if !prefix.contains(['r', 'R']) {
                        text = unescape(&text);
                    }
                    if let Some(ExprKind::Str(before)) = parts.last().map(|it| &it.kind)
                        && before.len() < MAX_JOINED
                    {
                        text.insert_str(0, before);
                        parts.pop();
                    }
                    parts.push(string(&text, span));
                }
                "interpolation" => parts.extend(self.interpolation(part)),
                _ => {}
            }
        }
    }

    fn interpolation(&mut self, node: Node) -> Option<Expr> {
        let value = self.expression(node.child_by_field_name("expression")?);
        let format = node.child_by_field_name("format_specifier");
        let format = format.map_or("", |format| self.cx.text(format));
        // These formats refuse anything but a number. With `%`, it is the format of a date.
        let is_number = format.ends_with(['d', 'f', 'e', 'g', 'x', 'X', 'o', 'b', 'n']);
        Some(if is_number && !format.contains('%') {
            self.cx.builtin("<number>", vec![value], self.cx.span(node))
        } else {
            value
        })
    }

    /// A list, a tuple, a set or a dictionary.
    pub(super) fn display(&mut self, node: Node) -> Option<Expr> {
        let mut entries = Vec::new();
        for item in children(node) {
            entries.push(self.entry(item)?);
        }
        Some(collection(entries, self.cx.span(node)))
    }

    fn entry(&mut self, item: Node) -> Option<(Option<Expr>, Expr)> {
        Some(match item.kind() {
            "pair" => {
                let key = self.expression(item.child_by_field_name("key")?);
                let value = self.expression(item.child_by_field_name("value")?);
                (Some(key), value)
            }
            "list_splat" => (None, any_element(self.expression(item))),
            "dictionary_splat" => {
                let other = self.expression(item);
                let key = self.cx.builtin(KEY, vec![other.clone()], other.span);
                (Some(key), any_element(other))
            }
            _ => (None, self.expression(item)),
        })
    }

    pub(super) fn comprehension(&mut self, node: Node) -> Option<Expr> {
        let parts = children(node);
        let (body, clauses) = parts.split_first().filter(|_| parts.len() <= MAX_CLAUSES)?;
        let result = self.cx.hold(list([], self.cx.span(node)));
        // Its variables are its own even in the body of a class.
        let class = self.scope.class.take();
        self.scoped(|it| it.clauses(clauses, *body, &result));
        self.scope.class = class;
        Some(result)
    }

    fn clauses(&mut self, clauses: &[Node], body: Node, result: &Expr) -> Option<()> {
        let Some((clause, rest)) = clauses.split_first() else {
            let ((key, value), span) = (self.entry(body)?, self.cx.span(body));
            let place = index(result.clone(), key.unwrap_or(unknown(span)), span);
            self.cx.assign(place, value, span);
            return Some(());
        };
        if clause.kind() == "if_clause" {
            let [kept, after] = self.blocks();
            self.condition(first(*clause)?, kept, after);
            self.cx.code().enter(kept);
            self.clauses(rest, body, result);
            self.cx.code().fall_into(after);
            return Some(());
        }
        let (target, span) = (clause.child_by_field_name("left")?, self.cx.span(*clause));
        let over = self.expression(*fields(*clause, "right").first()?);
        for name in bound_names(target) {
            self.cx.declare(self.cx.text(name), Type::Unknown, span);
        }
        self.for_each(over, |it, _, element| {
            it.bind(target, element, span);
            it.clauses(rest, body, result);
        });
        Some(())
    }
}
