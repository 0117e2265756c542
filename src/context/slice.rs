//! Which statements and parameters of a function a value is made of, read from its tokens.

use std::collections::HashSet;
use std::ops::Range;

use super::file::{File, Item, is_name};
use crate::lang::syntax::{Form, Token};
use crate::lang::{Feature, has};

/// So many tokens hold a function's annotations and parameters.
const MAX_HEAD: usize = 300;

pub(super) struct Slice {
    /// The bytes that were asked about, and the earlier statements that set what these name.
    pub parts: Vec<Range<usize>>,
    /// The positions of the parameters that they name.
    pub parameters: Vec<usize>,
}

pub(super) fn bytes_of(tokens: &[Token]) -> Range<usize> {
    let ends = tokens.first().zip(tokens.last());
    ends.map_or(0..0, |(first, last)| first.1..last.1 + last.0.len())
}

/// The parts between the commas of a list. The tokens start after its opening bracket.
fn list<'t>(tokens: impl Iterator<Item = Token<'t>>, has_generics: bool) -> Vec<Vec<Token<'t>>> {
    let (mut parts, mut depth) = (vec![Vec::new()], 0_usize);
    // Whether the tokens are those of a type after `new`.
    let mut is_type = false;
    for token in tokens {
        is_type = token.0 == "new" || (is_type && !["(", "["].contains(&token.0));
        let has_generics = has_generics || is_type;
        match token.0 {
            ")" if depth == 0 => break,
            "," if depth == 0 => {
                parts.push(Vec::new());
                continue;
            }
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            "<" if has_generics => depth += 1,
            ">" | ">>" if has_generics => depth = depth.saturating_sub(token.0.len()),
            _ => {}
        }
        parts.last_mut().expect("it starts with one").push(token);
    }
    parts.retain(|it| !it.is_empty());
    parts
}

/// Those of the call whose callee's name stands at an offset.
pub(super) fn arguments(file: &File, at: usize) -> Vec<Range<usize>> {
    let parts = list(file.after(at).skip(1), false);
    parts.iter().map(|it| bytes_of(it)).collect()
}

/// The names of those that a call fills in.
pub(super) fn parameters(item: &Item) -> Vec<&str> {
    if !matches!(item.definition().form, Form::Function | Form::Macro) {
        return Vec::new();
    }
    let head = item
        .file
        .tokens(item.definition().bytes.clone())
        .take(MAX_HEAD);
    let (tokens, language) = (Vec::from_iter(head), item.file.language);
    let named = tokens
        .windows(2)
        .position(|it| Some(it[0].0) == item.name() && it[1].0 == "(");
    let head = tokens[named.unwrap_or(0)..].iter().copied();
    let inside = head
        .take_while(|it| it.0 != ";")
        .skip_while(|it| it.0 != "(")
        .skip(1);
    let is_last = has(language, Feature::TypeFirst) || has(language, Feature::Pages);
    let name = |part: Vec<_>| {
        let declared = part
            .into_iter()
            .map(|it: Token| it.0)
            .take_while(|it| *it != "=");
        let mut names = declared.filter(|it| is_name(it));
        if is_last { names.last() } else { names.next() }.unwrap_or_default()
    };
    let names = list(inside, true).into_iter().map(name);
    names
        .filter(|it| !["self", "cls", "void"].contains(it))
        .collect()
}

/// They end at `;`, at a brace, and at a line's end between two operands.
fn statements<'s, 't>(text: &str, tokens: &'s [Token<'t>]) -> Vec<&'s [Token<'t>]> {
    let (mut open, mut all, mut start) = (Vec::new(), Vec::new(), 0);
    for (position, (token, at)) in tokens.iter().enumerate() {
        match *token {
            "(" | "[" | "{" => open.push(*token),
            ")" | "]" | "}" => drop(open.pop()),
            _ => {}
        }
        let is_whole = token.ends_with(|it: char| it.is_alphanumeric() || "_)]'\"`:".contains(it));
        let is_last = tokens.get(position + 1).is_none_or(|(next, from)| {
            is_whole && is_name(next) && text[*at..*from.max(at)].contains('\n')
        });
        if open.last().is_none_or(|it| *it == "{") && (is_last || [";", "{", "}"].contains(token)) {
            all.push(&tokens[start..=position]);
            start = position + 1;
        }
    }
    all
}

fn is_assignment(token: &str) -> bool {
    token.ends_with('=') && !["==", "!=", "<=", ">=", "===", "!=="].contains(&token)
}

/// Whether a statement may change the variable or the field at a position.
fn sets(statement: &[Token], position: usize) -> bool {
    let text = |at: usize| statement.get(at).map_or("", |it| it.0);
    let before = |by: usize| text(position.wrapping_sub(by));
    let is_loop = text(0).starts_with("for");
    let mut rest = statement[position + 1..].iter().map(|it| it.0);
    match text(position + 1) {
        next if is_assignment(next) => true,
        "in" | "of" | ":" if is_loop => true,
        _ if before(1) == "as" || (is_loop && before(1) == "=>") => true,
        _ if before(1) == "&" && ["(", ","].contains(&before(2)) => true,
        // An element, one of several targets, or a variable with its type.
        "[" | "," | ":" => {
            statement[..position]
                .iter()
                .all(|it| it.0 != "(" && !is_assignment(it.0))
                && rest.any(is_assignment)
        }
        // A method that takes something in, as in `parts.append(name)`.
        "." | "->" => position == 0 && text(3) == "(" && text(4) != ")",
        _ => false,
    }
}

/// The names that an item gives values to.
pub(super) fn variables(item: &Item) -> HashSet<&str> {
    let tokens = item.tokens();
    let all = statements(&item.file.source.text, &tokens);
    let set = all
        .into_iter()
        .flat_map(|it| (0..it.len()).filter(|at| sets(it, *at)).map(|at| it[at].0));
    set.chain(parameters(item)).collect()
}

/// The statements that some bytes touch.
pub(super) fn statements_at(item: &Item, places: &[Range<usize>]) -> Vec<Range<usize>> {
    let tokens = item.tokens();
    let all = statements(&item.file.source.text, &tokens)
        .into_iter()
        .map(bytes_of);
    all.filter(|it| {
        places
            .iter()
            .any(|at| it.start < at.end && at.start < it.end)
    })
    .collect()
}

pub(super) fn slice(item: &Item, mut parts: Vec<Range<usize>>) -> Slice {
    let (file, tokens) = (&item.file, item.tokens());
    let values = |bytes: &Range<usize>| {
        let names = file.names(bytes.clone());
        names.filter(|it| !file.is_call(it.1)).map(|it| it.0)
    };
    let mut needed = HashSet::new();
    let seeds = parts.clone();
    for statement in statements(&file.source.text, &tokens).into_iter().rev() {
        let bytes = bytes_of(statement);
        let is_needed = |at: usize| needed.contains(statement[at].0) && sets(statement, at);
        if bytes.start > item.definition().bytes.start && (0..statement.len()).any(is_needed) {
            needed.extend(values(&bytes));
            parts.push(bytes.clone());
        }
        let own = seeds
            .iter()
            .filter(|it| it.start < bytes.end && bytes.start < it.end);
        needed.extend(own.flat_map(values));
        // Before its declaration, a name is another variable's.
        if let [("const" | "let", _), (name, _), ..] = statement {
            needed.remove(name);
        }
    }
    let names = parameters(item).into_iter().enumerate();
    Slice {
        parts,
        parameters: names
            .filter(|it| needed.contains(it.1))
            .map(|it| it.0)
            .collect(),
    }
}
