//! Parses one item with tree-sitter, and maps the nodes back to the source.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::head::{self, Head};
use super::tidy::{Tidier, emit, is_expression};
use super::token::{INFERRED, INITIALISE, Token, TokenKind, closing};
use super::tree::{Node, Tree};
use super::unit::{ItemRef, Unit};
use crate::ir::{FileId, Span};
use crate::lang::parser::past_limits;

/// An initialiser with more tokens than this, and without code, is parsed as its length alone.
const LONG_INITIALISER: usize = 256;
/// Brackets nested deeper than this are refused, which bounds the work of tidying.
const MAX_NESTING: usize = 1000;

/// The latest tree without errors of each function of the main file, by the id of its item.
pub type Trees = RefCell<FxHashMap<u32, Rc<Tree>>>;

pub struct Parsed {
    pub tree: Rc<Tree>,
    /// For each token, where it starts in the tree's text and where it came from.
    origins: Vec<(u32, Span)>,
}

impl Parsed {
    pub fn text(&self, node: Node) -> &str {
        &self.tree.text[node.byte_range()]
    }

    /// Where a node stands in the source. Macros may reorder its tokens, so all of them count.
    pub fn span(&self, node: Node) -> Span {
        let from = self
            .origins
            .partition_point(|(start, _)| (*start as usize) < node.start_byte());
        let from = from.min(self.origins.len().saturating_sub(1));
        // Each token takes a byte and a space.
        let near = &self.origins[from..self.origins.len().min(from + node.byte_range().len())];
        let length = near.partition_point(|(start, _)| (*start as usize) < node.end_byte());
        let origins = &self.origins[from..from + length];
        let first = self
            .origins
            .get(from)
            .map_or_else(Span::default, |(_, span)| *span);
        let sample = origins.iter().take(32).chain(origins.last());
        sample.fold(first, |span, (_, next)| span.to(*next))
    }
}

fn is_too_deep(tokens: &[Token]) -> bool {
    let mut nesting: usize = 0;
    tokens.iter().any(|token| {
        match token.text.as_str() {
            "(" | "[" | "{" => nesting += 1,
            ")" | "]" | "}" => nesting = nesting.saturating_sub(1),
            _ => {}
        }
        nesting > MAX_NESTING
    })
}

/// Which limit an item is past, after a subject.
pub fn refusal(item: ItemRef) -> Option<String> {
    let parsed = || match item.get().body.and(item.get().head.as_ref()) {
        Some(_) => function(item, item.unit, &Trees::default()),
        None => interface(item),
    };
    match is_too_deep(item.tokens()) {
        true => Some(format!("nests more than {MAX_NESTING} brackets")),
        false => parsed().is_none().then(past_limits),
    }
}

fn parse(tokens: &[Token], cpp: bool, earlier: Option<&Rc<Tree>>) -> Option<Parsed> {
    let mut text = String::with_capacity(6 * tokens.len());
    let mut origins = Vec::with_capacity(tokens.len());
    for token in tokens {
        origins.push((text.len() as u32, token.span));
        text.push_str(&token.text);
        text.push(if token.is(";") { '\n' } else { ' ' });
    }
    let tree = match earlier {
        Some(same) if same.text == text => same.clone(),
        _ => Rc::new(Tree::parse(text, cpp, earlier.map(|it| &**it))?),
    };
    Some(Parsed { tree, origins })
}

/// A declaration, or the head of a function with an empty body.
pub fn interface(item: ItemRef) -> Option<Parsed> {
    let is_type = |name: &str| item.unit.is_type(name);
    let tidier = Tidier {
        is_type: &is_type,
        cpp: item.unit.cpp,
        in_body: false,
    };
    let mut out = Vec::new();
    match &item.get().head {
        Some(head) => {
            let before_body = &item.tokens()[..item.get().body.unwrap_or(item.tokens().len())];
            if is_too_deep(before_body) {
                return None;
            }
            plain_head(item, head, &tidier, &mut out);
            emit(&mut out, item.tokens().last()?, "{ }");
        }
        None => tidier.tidy(
            &Some(declaration(item)).filter(|it| !is_too_deep(it))?,
            &mut out,
        ),
    }
    parse(&out, item.unit.cpp, None)
}

/// The syntax of an item that defines no function, if it may hold code. For what reads like a
/// prototype, it is a function whose statements are the expressions between the parentheses.
pub fn initialisers(item: ItemRef) -> Option<Rc<Parsed>> {
    let (unit, tokens) = (item.unit, item.tokens());
    let Some(head) = &item.get().head else {
        let value = tokens
            .iter()
            .position(|token| token.is("="))
            .unwrap_or(tokens.len());
        // In C an initialiser is a constant.
        let may_run = unit.cpp || item.get().body.is_some() || unit.shows_code(&tokens[value..]);
        return item.parsed().filter(|_| may_run);
    };
    let (params, mut statements) = (&tokens[head.params.clone()], Vec::new());
    for part in head::comma_separated(params, unit.cpp) {
        let part = &params[part];
        let is_macro = head.leading.is_empty() && item.get().owner.is_none();
        let code = match part.iter().position(|token| token.is("=")) {
            _ if is_macro || !unit.cpp => Some(part).filter(|it| unit.shows_code(it)),
            _ if is_expression(part, &|name| unit.is_type(name)) => Some(part),
            Some(sign) => Some(&part[sign + 1..]),
            None => None,
        };
        if let Some(code) = code.filter(|it| unit.shows_code(it) || reads_memory(it)) {
            statements.extend_from_slice(code);
            emit(&mut statements, &code[code.len() - 1], ";");
        }
    }
    let mut body = Vec::new();
    emit(&mut body, statements.first()?, "void f ( ) {");
    body.extend_from_slice(&statements);
    emit(&mut body, statements.last()?, "}");
    let tidier = Tidier {
        is_type: &|name| unit.is_type(name),
        cpp: unit.cpp,
        in_body: true,
    };
    let mut out = Vec::new();
    tidier.tidy(&Some(body).filter(|it| !is_too_deep(it))?, &mut out);
    parse(&out, unit.cpp, None).map(Rc::new)
}

/// Whether the tokens of a value take an element, or follow a pointer.
fn reads_memory(tokens: &[Token]) -> bool {
    let ends_operand =
        |token: &Token| token.kind != TokenKind::Punct || token.is(")") || token.is("]");
    let reads = |pair: &[Token]| match pair[1].text.as_str() {
        "[" => ends_operand(&pair[0]),
        "*" => !ends_operand(&pair[0]),
        other => other == "->",
    };
    tokens.first().is_some_and(|first| first.is("*")) || tokens.windows(2).any(reads)
}

/// A whole function, with the type names that `unit` knows.
pub fn function(item: ItemRef, unit: &Unit, trees: &Trees) -> Option<Parsed> {
    let (head, body, tokens) = (item.get().head.as_ref()?, item.get().body?, item.tokens());
    if is_too_deep(tokens) {
        return None;
    }
    let mut local: FxHashSet<_> = item
        .get()
        .template
        .iter()
        .filter(|name| name.len() == 1 || name.contains(char::is_lowercase))
        .cloned()
        .collect();
    for (at, _) in tokens
        .iter()
        .enumerate()
        .filter(|(_, token)| token.is("typedef"))
    {
        let mut end = at;
        while end < tokens.len() && !tokens[end].is(";") {
            end = if tokens[end].is("{") {
                closing(tokens, end)
            } else {
                end
            } + 1;
        }
        local.extend(head::declarators(&tokens[at..end], unit.cpp));
    }
    let is_type = |name: &str| local.contains(name) || unit.is_type(name);
    let mut tidier = Tidier {
        is_type: &is_type,
        cpp: unit.cpp,
        in_body: false,
    };
    let mut out = Vec::with_capacity(tokens.len());
    plain_head(item, head, &tidier, &mut out);
    tidier.in_body = true;
    let mut statements = vec![tokens[body].clone()];
    let after_params = tokens.get(head.params.end..body).unwrap_or_default();
    let attempt = after_params
        .iter()
        .find(|token| unit.cpp && token.is("try"));
    attempt.inspect(|word| emit(&mut statements, word, "try {"));
    member_initialisers(after_params, &mut statements);
    statements.extend_from_slice(&tokens[body + 1..]);
    attempt
        .and(tokens.last())
        .inspect(|last| emit(&mut statements, last, "}"));
    tidier.tidy(&statements, &mut out);
    let parsed = parse(&out, unit.cpp, trees.borrow().get(&item.id()))?;
    if item.span().file == FileId::MAIN && !parsed.tree.root_node().has_error() {
        trees.borrow_mut().insert(item.id(), parsed.tree.clone());
    }
    Some(parsed)
}

/// Writes any head as `type f(parameters)`, without qualifiers and operators.
fn plain_head(item: ItemRef, head: &Head, tidier: &Tidier, out: &mut Vec<Token>) {
    let tokens = item.tokens();
    let open = &tokens[head.params.start - 1];
    let after = tokens
        .get(head.params.end + 1..item.get().body.unwrap_or(tokens.len()))
        .unwrap_or_default();
    let arrow = after
        .iter()
        .take_while(|token| !token.is(":"))
        .position(|token| token.is("->"));
    let written = arrow.map_or(&tokens[head.leading.clone()], |arrow| &after[arrow + 1..]);
    let is_noise = |token: &&Token| {
        let text = token.text.as_str();
        matches!(
            text,
            "static"
                | "inline"
                | "extern"
                | "virtual"
                | "explicit"
                | "friend"
                | "constexpr"
                | "override"
                | ";"
        )
    };
    let mut plain: Vec<Token> = written
        .iter()
        .filter(|token| !is_noise(token))
        .cloned()
        .collect();
    let is_old_style = !item.unit.cpp
        && item.get().body.is_some()
        && after.last().is_some_and(|last| last.is(";"));
    let has = |text: &str| plain.iter().any(|token| token.is(text));
    // The grammar reads neither a returned pointer to a function nor, in the old style, any pointer.
    let is_conversion = plain.is_empty() && head.name.starts_with("operator");
    if has("(") && !has("<") || is_old_style && has("*") || is_conversion {
        plain.clear();
        emit(&mut plain, open, INFERRED);
    } else if plain.is_empty() {
        emit(&mut plain, open, if item.unit.cpp { "void" } else { "int" });
    }
    emit(&mut plain, open, "f (");
    plain.extend_from_slice(&tokens[head.params.clone()]);
    emit(&mut plain, open, ")");
    if is_old_style {
        plain.extend_from_slice(after);
    }
    tidier.tidy(&plain, out);
}

/// Writes a constructor's `: a(x), Base(y, z)` as statements.
fn member_initialisers(after_params: &[Token], out: &mut Vec<Token>) {
    let Some(colon) = after_params.iter().position(|token| token.is(":")) else {
        return;
    };
    let list = &after_params[colon + 1..];
    for part in head::comma_separated(list, true) {
        let part = &list[part];
        let Some(open) = part.iter().position(|token| token.is("(") || token.is("{")) else {
            continue;
        };
        let args = part.get(open + 1..closing(part, open)).unwrap_or_default();
        emit(out, &part[0], &format!("{} ( {}", INITIALISE, part[0].text));
        if !args.is_empty() {
            emit(out, &part[0], ",");
            out.extend_from_slice(args);
        }
        emit(out, &part[part.len() - 1], ") ;");
    }
}

/// A declaration's tokens without its holes, and with a long table reduced to its length.
fn declaration(item: ItemRef) -> Vec<Token> {
    let (all, first) = (item.tokens(), item.get().tokens.start);
    let mut kept = vec![true; all.len()];
    for hole in &item.get().holes {
        kept.iter_mut()
            .take(hole.end - first)
            .skip(hole.start - first)
            .for_each(|it| *it = false);
    }
    let mut out = Vec::new();
    let mut at = 0;
    while at < all.len() {
        let opens_table = at > 0 && all[at].is("{") && all[at - 1].is("=");
        let close = if opens_table && kept[at] {
            closing(all, at)
        } else {
            at
        };
        let is_code = |table| item.unit.shows_code(table) || item.unit.cpp && reads_memory(table);
        if close - at > LONG_INITIALISER && !is_code(&all[at..close]) {
            let inner = &all[at + 1..close];
            let parts = head::comma_separated(inner, false);
            if parts.iter().any(|part| inner[part.start].is("[")) {
                emit(&mut out, &all[at], "0");
            } else {
                emit(
                    &mut out,
                    &all[at],
                    &format!("{{ [ {} ] = 1 }}", parts.len().saturating_sub(1)),
                );
            }
            at = close;
        } else if kept[at] {
            out.push(all[at].clone());
        }
        at += 1;
    }
    out
}
