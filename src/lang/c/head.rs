//! Reads names out of a declaration's tokens, so that it can be indexed without being parsed.

use std::ops::Range;

use super::token::{PACKED, Token, closing};
use crate::ir::Name;

/// The head of a function. Ranges index the tokens that it was read from.
#[derive(Clone, Debug)]
pub struct Head {
    pub name: Name,
    /// The `Owner` of `Owner::name`.
    pub qualifier: Option<Name>,
    /// Specifiers and the return type.
    pub leading: Range<usize>,
    /// Between the parentheses.
    pub params: Range<usize>,
    pub arity: Range<usize>,
}

fn is(tokens: &[Token], at: usize, text: &str) -> bool {
    tokens.get(at).is_some_and(|token| token.is(text))
}

/// Splits at the commas that lie outside all brackets.
pub fn comma_separated(tokens: &[Token], cpp: bool) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut at) = (Vec::new(), 0, 0);
    while at < tokens.len() {
        match tokens[at].text.as_str() {
            "(" | "[" | "{" => at = closing(tokens, at),
            "<" if cpp && at > 0 && tokens[at - 1].is_name() => at = closing(tokens, at),
            "," => {
                parts.push(start..at);
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    parts.extend((start < tokens.len()).then_some(start..tokens.len()));
    parts
}

/// Whether the `(` at `open` starts a declarator such as `(*name)`, rather than a list.
fn groups_declarator(tokens: &[Token], open: usize) -> bool {
    let pointer = |at: usize| is(tokens, at, "*") || is(tokens, at, "&");
    let close = closing(tokens, open);
    let followed = is(tokens, close + 1, "(") || is(tokens, close + 1, "[");
    pointer(open + 1) || followed && (close == open + 2 || pointer(open + 2))
}

/// The function that `tokens` declare, if they declare one. They end before its body or `;`.
pub fn function(tokens: &[Token], cpp: bool) -> Option<Head> {
    let mut found: Option<(usize, Name, usize)> = None;
    let mut at = 0;
    while at < tokens.len() {
        let named = at > 0 && tokens[at - 1].is_name();
        match tokens[at].text.as_str() {
            "typedef" => return None,
            "=" | ":" | "->" | "{" => break,
            "operator" if cpp => {
                let from = at + if is(tokens, at + 1, "(") { 3 } else { 1 };
                let open = (from..tokens.len()).find(|open| is(tokens, *open, "("))?;
                let name = tokens[at..open]
                    .iter()
                    .map(|token| token.text.as_str())
                    .collect();
                found = Some((at, name, open));
                break;
            }
            "<" if cpp && named => at = closing(tokens, at),
            "[" => at = closing(tokens, at),
            // `(name)(parameters)` keeps a macro of that name from being expanded.
            "(" if is(tokens, at + 2, ")")
                && is(tokens, at + 3, "(")
                && tokens[at + 1].is_name() =>
            {
                found = Some((at, tokens[at + 1].text.clone(), at + 3));
                break;
            }
            "(" if groups_declarator(tokens, at) => {}
            "(" => {
                if named {
                    found = Some((at - 1, tokens[at - 1].text.clone(), at));
                    // A name in capitals may be a macro in front of the real one.
                    if !tokens[at - 1].is_shouted() {
                        break;
                    }
                }
                at = closing(tokens, at);
            }
            _ => {}
        }
        at += 1;
    }
    let (mut first, mut name, open) = found?;
    if first > 0 && is(tokens, first - 1, "~") {
        (first, name) = (first - 1, format!("~{name}").into());
    }
    let mut qualifier = None;
    while first >= 2 && is(tokens, first - 1, "::") {
        first -= 2;
        if is(tokens, first, ">") {
            let opens = |at: &usize| is(tokens, *at, "<") && closing(tokens, *at) == first;
            first = (1..first).rev().find(opens)? - 1;
        }
        qualifier.get_or_insert_with(|| tokens[first].text.clone());
    }
    let params = open + 1..closing(tokens, open).max(open + 1);
    let arity = arity(&tokens[params.clone()], cpp);
    Some(Head {
        name,
        qualifier,
        leading: 0..first,
        params,
        arity,
    })
}

fn arity(params: &[Token], cpp: bool) -> Range<usize> {
    if matches!(params, [only] if only.is("void")) {
        return 0..1;
    }
    let parts = comma_separated(params, cpp);
    let has = |part: &Range<usize>, text: &str| params[part.clone()].iter().any(|t| t.is(text));
    let required = parts
        .iter()
        .take_while(|part| !has(part, "=") && !has(part, "..."))
        .count();
    let open_ended = parts.iter().any(|part| has(part, "..."));
    required..if open_ended {
        usize::MAX
    } else {
        parts.len() + 1
    }
}

/// The names that a declaration declares. It may list too many.
pub fn declarators(tokens: &[Token], cpp: bool) -> Vec<Name> {
    let mut names = Vec::new();
    let mut at = 0;
    while at < tokens.len() {
        match tokens[at].text.as_str() {
            "{" | "[" => at = closing(tokens, at),
            "<" if cpp => at = closing(tokens, at),
            "(" if !groups_declarator(tokens, at) => at = closing(tokens, at),
            "=" => {
                at += comma_separated(&tokens[at..], cpp)
                    .first()
                    .map_or(0, |value| value.end)
            }
            _ if tokens[at].is_name() => {
                let ends = match tokens.get(at + 1).map_or(";", |next| next.text.as_str()) {
                    ";" | "," | "[" | ")" | "=" => true,
                    "(" => !groups_declarator(tokens, at + 1),
                    _ => false,
                };
                names.extend(ends.then(|| tokens[at].text.clone()));
            }
            _ => {}
        }
        at += 1;
    }
    names
}

/// If a `{` after `tokens` opens a struct, union, class or enum: its keyword and its name.
pub fn record(tokens: &[Token], cpp: bool) -> Option<(&Token, Option<&Token>)> {
    let is_keyword =
        |t: &Token| t.is("struct") || t.is("union") || t.is("enum") || cpp && t.is("class");
    let keyword = tokens.iter().position(is_keyword)?;
    if tokens[..keyword].iter().any(|token| token.is("(")) {
        return None;
    }
    let mut name = None;
    let mut at = keyword + 1;
    while let Some(token) = tokens.get(at) {
        match token.text.as_str() {
            ":" => break,
            "<" => at = closing(tokens, at),
            "(" if at == keyword + 2 && tokens[at - 1].is_shouted() => at = closing(tokens, at),
            "(" | "*" | "&" | "=" | "[" => return None,
            "final" | "class" | PACKED => {}
            _ if token.is_name() => name = Some(token),
            _ => {}
        }
        at += 1;
    }
    Some((&tokens[keyword], name))
}
