//! The scripts and the event handlers of an HTML page.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::LazyLock;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};
use regex::Regex;

use super::{Embedded, Excerpt, Omission};
use crate::source::Unread;

/// What a template's engine replaces: by a value, which is the first group, or by nothing.
static HOLE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)(\{\{\{.*?\}\}\}|\{\{.*?\}\}|<%[=-].*?%>)|\{%.*?%\}|\{#.*?#\}|<%.*?%>";
    Regex::new(pattern).expect("it is valid")
});
/// The values of `type` with which a script is code, and not data or a template.
static CODE_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)^\s*(?:module\s*)?$|(?:java|ecma|j|live)script|babel|jsx|[{<]";
    Regex::new(pattern).expect("it is valid")
});

pub(super) fn read(page: &mut Embedded) {
    let text = &page.document.text;
    let (mut tag, mut attribute, mut kind) = (Vec::new(), Vec::new(), None);
    let mut open = None;
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent, span: Span<usize>| {
        match event {
            CallbackEvent::OpenStartTag { name } => (tag, kind) = (name.to_vec(), None),
            CallbackEvent::AttributeName { name } => {
                attribute = name.to_vec();
                // Of two attributes with one name the first counts, and an empty one has no event.
                if name == b"type" && kind.replace(kind.clone().unwrap_or_default()).is_some() {
                    attribute.clear();
                }
            }
            CallbackEvent::AttributeValue { value } => {
                let value = String::from_utf8_lossy(value);
                if attribute == b"type" {
                    kind = Some(value.into_owned());
                } else if attribute == b"srcdoc" {
                    let frame = Excerpt::new(&value, span.start..span.end);
                    page.omit(
                        Omission::Foreign(Unread::Aside),
                        &frame,
                        "a frame's page is not read",
                    );
                } else if let Some(start) = code_in(&attribute, &value) {
                    add_handler(page, &value, start, span.start..span.end);
                }
            }
            // In SVG these end at once, whereas the tokenizer takes what follows for their text.
            CallbackEvent::CloseStartTag { self_closing: true }
                if matches!(&*tag, b"title" | b"style") =>
            {
                let rest = Excerpt::new(&text[span.end..], span.end..text.len());
                page.omit(
                    Omission::Broken,
                    &rest,
                    "what follows an empty `title` or `style` is not read",
                );
            }
            CallbackEvent::CloseStartTag { .. } => {
                let is_code =
                    tag == b"script" && kind.as_deref().is_none_or(|it| CODE_TYPE.is_match(it));
                open = open.or(is_code.then_some(span.end));
            }
            CallbackEvent::EndTag { .. } => {
                if let Some(start) = open.take() {
                    add_script(page, start..span.start);
                }
            }
            _ => {}
        }
        None::<Infallible>
    });
    emitter.naively_switch_states(true);
    let Ok(()) = Tokenizer::new_with_emitter(text.as_str(), emitter).finish();
    if let Some(start) = open {
        add_script(page, start..text.len());
    }
}

/// Where the code in an attribute's value starts, if it has any.
fn code_in(attribute: &[u8], value: &str) -> Option<usize> {
    if attribute.starts_with(b"on") && attribute.iter().all(u8::is_ascii_alphabetic) {
        return Some(0);
    }
    let (scheme, _) = value.split_once(':')?;
    let is_address = matches!(attribute, b"href" | b"src" | b"action" | b"formaction");
    (is_address && scheme.trim().eq_ignore_ascii_case("javascript")).then_some(scheme.len() + 1)
}

fn add_script(page: &mut Embedded, bytes: Range<usize>) {
    add(
        page,
        &Excerpt::new(&page.document.text[bytes.clone()], bytes),
    );
}

fn add_handler(page: &mut Embedded, value: &str, start: usize, bytes: Range<usize>) {
    let (written, mut handler) = (Excerpt::new(value, bytes.clone()), Excerpt::default());
    handler.push("(function () { ", bytes.start..bytes.start);
    handler.copy(&written, start..value.len());
    handler.push("\n})", bytes.end..bytes.end);
    add(page, &handler);
}

/// Adds code. Where it does not parse as it stands, a name takes the place of a template's value.
fn add(page: &mut Embedded, script: &Excerpt) {
    const END: &str = "\n;\n";
    if !HOLE.is_match(&script.text) || (page.parses)(&script.text) {
        return page.add(script, END);
    }
    let (mut filled, mut done) = (Excerpt::default(), 0);
    for found in HOLE.captures_iter(&script.text) {
        let hole = found.get_match().range();
        filled.copy(script, done..hole.start);
        done = hole.end;
        let origin = script.origin(hole);
        filled.push(found.get(1).map_or(" ", |_| "_"), origin.clone());
        page.omit(
            Omission::Foreign(Unread::Aside),
            &Excerpt::new(&found[0], origin),
            "a template's code is not read",
        );
    }
    filled.copy(script, done..script.text.len());
    page.add(&filled, END);
}
