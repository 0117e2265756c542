//! The scripts and the event handlers of an HTML page.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::LazyLock;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};
use regex::Regex;

use super::{Embedded, Excerpt, Omission};
use crate::source::{Unread, compiled};

/// What a template's engine replaces: by a value, which is the first group, or by nothing.
static HOLE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)(\{\{\{.*?\}\}\}|\{\{.*?\}\}|<%[=-].*?%>)|\{%.*?%\}|\{#.*?#\}|<%.*?%>";
    compiled(pattern)
});
/// The values of `type` with which a script is read. TypeScript is, as far as it parses as JavaScript.
static CODE_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r"(?i)^\s*(?:module\s*)?$|(?:java|ecma|j|live|type)script|babel|jsx|mathjax|[{<]")
});
/// Those with which it is data or a template. With any other it is a program in another language.
static DATA_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?i)json|importmap|speculationrules|te?mpl|handlebars|mustache|html|xml|yaml|csv|plain|markdown|math/|shader",
    )
});
/// A server may run these wherever they stand, even in a comment.
static PHP: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?is)<\?(?:php|=|\s).*?(?:\?>|\z)"));
/// The attributes in which Vue, Alpine, htmx, AngularJS and PyScript take code to run or markup to insert.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r"^(?:@|m?py-|(?:v|x|hx)-(?:on|html|init)\b|ng-(?:click|init|bind-html))")
});

pub(super) fn read(page: &mut Embedded) {
    let text = &page.document.text;
    for found in PHP.find_iter(text) {
        let code = Excerpt::new(found.as_str(), found.range());
        page.omit(
            Omission::Foreign(Unread::Program),
            &code,
            "PHP in a page is not read",
        );
    }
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
                } else if let Some(reason) = unread_in(&tag, &attribute, &value) {
                    let code = Excerpt::new(&value, span.start..span.end);
                    page.omit(Omission::Foreign(Unread::Aside), &code, reason);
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
            CallbackEvent::CloseStartTag { .. } if open.is_none() => {
                open = match &*tag {
                    b"script" => Some((span.end, kind.take().unwrap_or_default())),
                    b"py-script" | b"mpy-script" => Some((span.end, "py".to_owned())),
                    _ => None,
                };
            }
            CallbackEvent::EndTag { .. } => {
                if let Some((start, kind)) = open.take() {
                    add_script(page, &kind, start..span.start);
                }
            }
            _ => {}
        }
        None::<Infallible>
    });
    emitter.naively_switch_states(true);
    let Ok(()) = Tokenizer::new_with_emitter(text.as_str(), emitter).finish();
    if let Some((start, kind)) = open {
        add_script(page, &kind, start..text.len());
    }
}

/// Where the code in an attribute's value starts, if it has any.
fn code_in(attribute: &[u8], value: &str) -> Option<usize> {
    if attribute.starts_with(b"on") && attribute.iter().all(u8::is_ascii_alphabetic) {
        return Some(0);
    }
    after_scheme("javascript", attribute, value)
}

/// Why the code in an attribute's value is left out, if it has such.
fn unread_in(tag: &[u8], attribute: &[u8], value: &str) -> Option<&'static str> {
    let runs = matches!(tag, b"script" | b"iframe" | b"frame" | b"object" | b"embed");
    if attribute == b"srcdoc" {
        Some("a frame's page is not read")
    } else if runs && after_scheme("data", attribute, value).is_some() {
        Some("a `data:` address is not read")
    } else {
        let is_directive = DIRECTIVE.is_match(&String::from_utf8_lossy(attribute));
        is_directive.then_some("a framework's directive is not read")
    }
}

/// Where the rest starts, if an attribute's value is an address with this scheme.
fn after_scheme(wanted: &str, attribute: &[u8], value: &str) -> Option<usize> {
    let (scheme, _) = value.split_once(':')?;
    // SVG puts a namespace before the name, and browsers drop tabs and line ends from an address.
    let name = attribute.rsplit(|it| *it == b':').next()?;
    let is_address = matches!(
        name,
        b"href" | b"src" | b"action" | b"formaction" | b"data" | b"to"
    );
    let plain = scheme.replace(|it: char| it.is_ascii_control(), "");
    (is_address && plain.trim().eq_ignore_ascii_case(wanted)).then_some(scheme.len() + 1)
}

fn add_script(page: &mut Embedded, kind: &str, bytes: Range<usize>) {
    let script = Excerpt::new(&page.document.text[bytes.clone()], bytes);
    if CODE_TYPE.is_match(kind) {
        add(page, &script);
    } else if !DATA_TYPE.is_match(kind) && !script.text.trim().is_empty() {
        let reason = "a script in another language is not read";
        page.omit(Omission::Foreign(Unread::Program), &script, reason);
    }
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
