//! Macro definitions and their expansion.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::ir::{Name, Span};
use crate::lang::c::token::{MAX_TOKENS, NO_RETURN, PACKED, Token, TokenKind, closing, lex};

/// How deep macro arguments may nest.
const MAX_DEPTH: usize = 200;
/// Each `#` and each `##` can double the length of a token. It may become this long.
const MAX_MADE_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Macro {
    /// `None` for an object-like macro.
    params: Option<Vec<Name>>,
    variadic: bool,
    body: Vec<Token>,
}

/// Definitions made on top of those of an earlier, frozen table.
#[derive(Debug, Default)]
pub struct Macros {
    parent: Option<Rc<Macros>>,
    own: FxHashMap<Name, Option<Rc<Macro>>>,
}

impl Macros {
    pub fn on(parent: Option<Rc<Macros>>) -> Macros {
        Macros {
            parent,
            own: FxHashMap::default(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Rc<Macro>> {
        match self.own.get(name) {
            Some(entry) => entry.as_ref(),
            None => self.parent.as_ref()?.get(name),
        }
    }

    pub fn undefine(&mut self, name: &Name) {
        self.own.insert(name.clone(), None);
    }

    /// Takes the tokens that follow `#define`.
    pub fn define(&mut self, line: &[Token]) {
        let Some((name, mut body)) = line.split_first() else {
            return;
        };
        let (mut params, mut variadic) = (None, false);
        if body
            .first()
            .is_some_and(|open| open.is("(") && !open.after_space)
        {
            let close = closing(body, 0);
            let list = &body[..close];
            let mut names: Vec<Name> = list
                .iter()
                .filter(|token| token.is_word())
                .map(|t| t.text.clone())
                .collect();
            if let [.., before, dots] = list
                && dots.is("...")
            {
                variadic = true;
                if !before.is_word() {
                    names.push("__VA_ARGS__".into());
                }
            }
            (params, body) = (Some(names), &body[close + 1..]);
        }
        let definition = Macro {
            params,
            variadic,
            // The template of a generated header has `@NAME@` where the build puts a value.
            body: body
                .iter()
                .filter(|token| !token.is("@"))
                .cloned()
                .collect(),
        };
        self.own
            .insert(name.text.clone(), Some(Rc::new(definition)));
    }
}

/// The tokens still to be read: replacement lists on top of the source.
struct Input<'t> {
    source: std::slice::Iter<'t, Token>,
    replacements: Vec<(Name, std::vec::IntoIter<Token>)>,
}

impl Input<'_> {
    fn peek(&self) -> Option<&Token> {
        let replaced = self
            .replacements
            .iter()
            .rev()
            .find_map(|(_, rest)| rest.as_slice().first());
        replaced.or(self.source.as_slice().first())
    }

    fn next(&mut self) -> Option<Token> {
        while let Some((_, rest)) = self.replacements.last_mut() {
            if let Some(token) = rest.next() {
                return Some(token);
            }
            self.replacements.pop();
        }
        self.source.next().cloned()
    }

    /// Reads `( ... )` as at most `most` arguments, and gives the span of the last token read.
    fn arguments(&mut self, most: usize) -> (Vec<Vec<Token>>, Option<Span>) {
        let (mut args, mut depth, mut last) = (vec![Vec::new()], 0, None);
        self.next();
        while let Some(token) = self.next() {
            last = Some(token.span);
            match token.text.as_str() {
                ")" if depth == 0 => break,
                "," if depth == 0 && args.len() < most => {
                    args.push(Vec::new());
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            if let Some(arg) = args.last_mut() {
                arg.push(token);
            }
        }
        (args, last)
    }
}

/// A use of a macro with the wrong number of arguments.
#[derive(Clone)]
pub struct Misuse {
    pub name: Name,
    pub span: Span,
    pub takes: usize,
    pub given: usize,
}

pub struct Expander<'m> {
    pub misused: Vec<Misuse>,
    /// If it is there, it gets the [rests](super::Stretch::rests).
    pub rests: Option<Vec<(u32, usize)>>,
    macros: &'m Macros,
    /// How many more tokens expansions may produce. At zero, macros stay as they are written.
    fuel: &'m mut usize,
    /// The macros whose arguments are being expanded.
    outer: Vec<Name>,
    depth: usize,
}

impl<'m> Expander<'m> {
    pub fn new(macros: &'m Macros, fuel: &'m mut usize) -> Self {
        Expander {
            misused: Vec::new(),
            rests: None,
            macros,
            fuel,
            outer: Vec::new(),
            depth: 0,
        }
    }

    pub fn expand(&mut self, tokens: &[Token], out: &mut Vec<Token>) {
        let mut input = Input {
            source: tokens.iter(),
            replacements: Vec::new(),
        };
        while let Some(mut token) = input.next() {
            if !token.is_word() || token.frozen {
                if let Some(rests) = &mut self.rests
                    && self.depth + input.replacements.len() == 0
                    && matches!(token.text.as_str(), ";" | "{" | "}")
                {
                    rests.push((token.span.end, out.len() + 1));
                }
                out.push(token);
                continue;
            }
            let called = |input: &Input| input.peek().is_some_and(|next| next.is("("));
            if token.is("__attribute__") && called(&input) {
                let (args, _) = input.arguments(1);
                out.extend(args.iter().flatten().filter_map(attribute_marker));
                continue;
            }
            let found = self.macros.get(&token.text).filter(|_| *self.fuel > 0);
            let Some(definition) = found.filter(|it| it.params.is_none() || called(&input)) else {
                out.push(token);
                continue;
            };
            let active = input
                .replacements
                .iter()
                .map(|(name, _)| name)
                .chain(&self.outer);
            if active.into_iter().any(|name| *name == token.text) {
                token.frozen = true;
                out.push(token);
                continue;
            }
            let mut args = Vec::new();
            if let Some(params) = &definition.params {
                let most = if definition.variadic {
                    params.len()
                } else {
                    usize::MAX
                };
                let last;
                (args, last) = input.arguments(most);
                token.span = last.map_or(token.span, |last| token.span.to(last));
                let takes = params.len() - usize::from(definition.variadic);
                let given = args.len() - usize::from(takes == 0 && args[0].is_empty());
                if given < takes || given > takes && !definition.variadic {
                    let (name, span) = (token.text.clone(), token.span);
                    self.misused.push(Misuse {
                        name,
                        span,
                        takes,
                        given,
                    });
                }
            }
            let kept = self.outer.len();
            self.outer
                .extend(input.replacements.iter().map(|(name, _)| name.clone()));
            let replacement = self.substitute(definition, &args, &token);
            self.outer.truncate(kept);
            let cost = if out.len() > MAX_TOKENS {
                usize::MAX
            } else {
                // Long tokens and long chains of macros are more work.
                let bytes: usize = replacement.iter().map(|it| it.text.len()).sum();
                replacement.len().max(bytes / 4) + 1 + (input.replacements.len() + kept) / 8
            };
            *self.fuel = self.fuel.saturating_sub(cost);
            input
                .replacements
                .push((token.text, replacement.into_iter()));
        }
    }

    fn substitute(&mut self, definition: &Macro, args: &[Vec<Token>], site: &Token) -> Vec<Token> {
        let params = definition.params.as_deref().unwrap_or_default();
        let position = |token: &Token| params.iter().position(|name| *name == token.text);
        let raw = |index: usize| args.get(index).map_or(&[][..], Vec::as_slice);
        let mut expanded: Vec<Option<Vec<Token>>> = vec![None; params.len()];
        let mut out: Vec<Token> = Vec::with_capacity(definition.body.len());
        // Whether a `##` waits for its right side, and whether its left side was empty.
        let (mut pasting, mut left_empty) = (false, false);
        let mut body = definition.body.iter().peekable();
        while let Some(token) = body.next() {
            if token.is("##") {
                pasting = true;
                continue;
            }
            let start = out.len();
            let quoted = body
                .peek()
                .filter(|_| token.is("#"))
                .and_then(|next| position(next));
            if let Some(index) = quoted {
                body.next();
                out.push(site.with(TokenKind::Str, &stringify(raw(index))));
            } else if let Some(index) = position(token) {
                if pasting || body.peek().is_some_and(|next| next.is("##")) {
                    out.extend_from_slice(raw(index));
                } else {
                    out.extend_from_slice(
                        expanded[index].get_or_insert_with(|| self.argument(raw(index))),
                    );
                }
            } else {
                out.push(Token {
                    span: site.span,
                    ..token.clone()
                });
            }
            let (empty, is_made) = (out.len() == start, pasting || quoted.is_some());
            if pasting && !left_empty && start > 0 {
                paste(&mut out, start, site);
            }
            left_empty = empty && (!pasting || left_empty);
            pasting = false;
            let is_long = out.last().is_some_and(|it| it.text.len() > MAX_MADE_BYTES) && is_made;
            if out.len() > MAX_TOKENS || is_long || *self.fuel == 0 {
                *self.fuel = 0;
                break;
            }
        }
        if let Some(first) = out.first_mut() {
            first.starts_line = site.starts_line;
        }
        out
    }

    fn argument(&mut self, tokens: &[Token]) -> Vec<Token> {
        if self.depth >= MAX_DEPTH {
            *self.fuel = 0;
        }
        let mut out = Vec::with_capacity(tokens.len());
        self.depth += 1;
        self.expand(tokens, &mut out);
        self.depth -= 1;
        out
    }
}

/// Joins `out[right - 1]` and `out[right]`.
fn paste(out: &mut Vec<Token>, right: usize, site: &Token) {
    if out[right - 1].is(",") {
        // `, ## __VA_ARGS__` drops the comma before an empty list and pastes nothing.
        if out.len() == right {
            out.pop();
        }
    } else if right < out.len() {
        let text = format!("{}{}", out[right - 1].text, out[right].text);
        let joined = lex(&text, site.span.file);
        out.splice(
            right - 1..=right,
            joined
                .iter()
                .map(|token| site.with(token.kind, &token.text)),
        );
    }
}

fn stringify(tokens: &[Token]) -> String {
    let mut text = String::from('"');
    for (index, token) in tokens.iter().enumerate() {
        if index > 0 && token.after_space {
            text.push(' ');
        }
        text.push_str(&token.text.replace('\\', "\\\\").replace('"', "\\\""));
    }
    text + "\""
}

fn attribute_marker(token: &Token) -> Option<Token> {
    match token.text.trim_matches('_') {
        "noreturn" => Some(token.with(TokenKind::Word, NO_RETURN)),
        "packed" => Some(token.with(TokenKind::Word, PACKED)),
        _ => None,
    }
}
