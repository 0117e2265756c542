//! JSX, jQuery and addresses, where the syntax decides whether a value is taken as markup or code.

use tree_sitter::Node;

use super::{Script, first, part};
use crate::ir::{Expr, Span};
use crate::lang::script::{Lower, collection, field, global, string, unknown};
use crate::lang::syntax::{children, fields};

/// Whether an attribute holds free text, as against the names and links that a page's author chose.
fn holds_text(attribute: &str) -> bool {
    matches!(
        attribute,
        "value" | "title" | "alt" | "name" | "placeholder"
    ) || attribute.starts_with("data-")
        || attribute.starts_with("aria-")
}

impl Script<'_> {
    pub(super) fn element(&mut self, node: Node) -> Option<Expr> {
        let (tag, span) = (part(node, "open_tag").unwrap_or(node), self.cx.span(node));
        let name = part(tag, "name");
        let tag_name = name.map_or("", |name| self.cx.text(name));
        let mut props = Vec::new();
        for attribute in fields(tag, "attribute") {
            let at = self.cx.span(attribute);
            if attribute.kind() == "jsx_expression" {
                props.push((Some(unknown(at)), self.expression(attribute)));
            } else if let [key, written] = children(attribute)[..] {
                let (key, value) = (self.cx.text(key), self.expression(written));
                match (tag_name, key) {
                    (_, "dangerouslySetInnerHTML") => {
                        let markup = field(value.clone(), "__html", at);
                        self.cx.builtin("<markup>", vec![markup], at);
                    }
                    ("iframe", "srcDoc") => {
                        self.cx.builtin("<markup>", vec![value.clone()], at);
                    }
                    ("a" | "area", "href") | ("iframe", "src") | ("form", "action") => {
                        self.script_url(first(written).unwrap_or(written), value.clone());
                    }
                    _ => {}
                }
                props.push((Some(string(key, at)), value));
            }
        }
        let mut inner = children(node);
        inner.retain(|child| {
            let kinds = ["jsx_expression", "jsx_element", "jsx_self_closing_element"];
            tag != node && kinds.contains(&child.kind())
        });
        let inner = self.values(&inner).into_iter().map(|it| (None, it));
        let inner = collection(inner.collect(), span);
        props.push((Some(string("children", span)), inner));
        let props = collection(props, span);
        if tag_name.starts_with(char::is_uppercase) {
            let component = self.expression(name?);
            self.cx.call(component, vec![props], Vec::new(), span);
        } else {
            self.cx.hold(props);
        }
        // An element's children and attributes are escaped.
        Some(unknown(span))
    }

    /// Whether the browser goes to what is assigned to this place, at once or on a click.
    pub(super) fn is_address(&self, place: Node) -> bool {
        let is_global = || self.cx.variable("location", self.cx.span(place)).is_none();
        match self.cx.text(place) {
            "location" => is_global(),
            "window.location" | "document.location" | "top.location" | "self.location" => true,
            text => text.ends_with("location.href"),
        }
    }

    /// An address runs as code if it can start with `javascript:`.
    pub(super) fn script_url(&mut self, written: Node, value: Expr) {
        let start = self.leading_text(written).unwrap_or_default();
        if start.is_empty() || start.starts_with("javascript:") {
            let span = self.cx.span(written);
            self.cx.builtin("<script-url>", vec![value], span);
        }
    }

    fn is_markup(&self, node: Node) -> bool {
        match self.leading_text(node) {
            Some(text) => text.trim_start().starts_with('<'),
            None => self.markup.contains(self.cx.text(node)),
        }
    }

    pub(super) fn note_markup(&mut self, place: Node, value: Node) {
        if self.uses_jquery && (self.is_markup(value) || self.reads_address(value)) {
            self.markup.insert(self.cx.text(place));
        }
    }

    /// Whether a value is a part of the page's address, and no literal text comes before it.
    fn reads_address(&self, node: Node) -> bool {
        let text = self.cx.text(node).lines().next().unwrap_or_default();
        matches!(node.kind(), "call_expression" | "member_expression")
            && !text.starts_with(['$', '"', '\''])
            && (text.contains("location.hash") || text.contains("location.search"))
    }

    /// `$(x)` parses text that starts with a tag. Far more often, `x` is a selector or an element.
    pub(super) fn jquery(&mut self, args: &[Node], span: Span) -> Expr {
        let parses = |first: &Node| self.is_markup(*first) || self.reads_address(*first);
        let name = if args.first().is_some_and(parses) {
            "jQuery.parseHTML"
        } else {
            "jQuery"
        };
        self.call_with(global(name, span), args, span)
    }

    /// jQuery's accessors read or write by the number of their arguments.
    pub(super) fn jquery_method(
        &mut self,
        owner: Node,
        name: &str,
        args: &[Node],
        span: Span,
    ) -> Option<Expr> {
        (self.uses_jquery || self.cx.text(owner).starts_with('$')).then_some(())?;
        let key = args.first().and_then(|key| self.constant_text(*key));
        let builtin = match (name, args, key.as_deref()) {
            ("val" | "text", [], _) => "<page-text>",
            ("attr" | "prop", [_], Some(key)) if holds_text(key) => "<page-text>",
            ("attr" | "prop", &[_, written], Some(key @ ("href" | "innerHTML" | "srcdoc"))) => {
                let (owner, value) = (self.expression(owner), self.expression(written));
                if key == "href" {
                    self.script_url(written, value);
                } else {
                    self.cx.builtin("<markup>", vec![value], span);
                }
                return Some(owner);
            }
            ("val" | "text" | "attr" | "prop" | "css" | "data", [_, ..], _) => "jQuery",
            _ => return None,
        };
        let all = [&[owner], args].concat();
        Some(self.call_with(global(builtin, span), &all, span))
    }
}
