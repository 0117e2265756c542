//! C and C++ as they are written, before any macro is expanded.

use super::token::{Scanned, Scanner, TokenKind, WordClass, word_class};
use crate::lang::syntax::{Definition, Form, Token};

/// Words that are followed by brackets and name no function.
const DECORATIONS: [&str; 5] = [
    "__attribute__",
    "__declspec",
    "alignas",
    "requires",
    "__asm__",
];
/// Namespaces and classes that are nested more deeply are not entered.
const MAX_DEPTH: usize = 64;

fn scanned(text: &str) -> Vec<Scanned> {
    Scanner::new(text).collect()
}

/// The end of a directive is a token too.
pub fn written_tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    for line in scanned(text).chunk_by(|_, next| !next.starts_line) {
        tokens.extend(
            line.iter()
                .map(|it| (&text[it.bytes.clone()], it.bytes.start)),
        );
        if &text[line[0].bytes.clone()] == "#" {
            let end = line[line.len() - 1].bytes.end;
            tokens.push(("<end of line>", text.floor_char_boundary(end - 1)));
        }
    }
    tokens
}

pub fn outline(text: &str) -> Vec<Definition> {
    let (mut found, mut code) = (Vec::new(), Vec::new());
    // For each open `#if`: where its arm starts in `code`, and whether an earlier arm left a brace open or closed one.
    let mut conditions: Vec<(usize, bool)> = Vec::new();
    for line in scanned(text).chunk_by(|_, next| !next.starts_line) {
        let word = |at: usize| line.get(at).map_or("", |it| &text[it.bytes.clone()]);
        match (word(0), word(1)) {
            ("#", "define") => found.push(Definition {
                form: Form::Macro,
                names: vec![word(2).to_owned()],
                bytes: line[0].bytes.start..line[line.len() - 1].bytes.end,
            }),
            ("#", "if" | "ifdef" | "ifndef") => conditions.push((code.len(), false)),
            ("#", "else" | "elif") => {
                if let Some((start, is_skipped)) = conditions.last_mut() {
                    let count = |brace| {
                        code[*start..]
                            .iter()
                            .filter(|it: &&Word| it.text == brace)
                            .count()
                    };
                    (*is_skipped, *start) = (*is_skipped || count("{") != count("}"), code.len());
                }
            }
            ("#", "endif") => drop(conditions.pop()),
            ("#", _) => {}
            _ if conditions.iter().any(|it| it.1) => {}
            _ => code.extend(line.iter().map(|it| Word {
                text: &text[it.bytes.clone()],
                start: it.bytes.start,
                is_word: it.kind == TokenKind::Word,
            })),
        }
    }
    items(&code, 0, &mut found);
    found.sort_by_key(|it| it.bytes.start);
    found
}

#[derive(Clone, Copy)]
struct Word<'t> {
    text: &'t str,
    start: usize,
    is_word: bool,
}

impl Word<'_> {
    fn is_name(&self) -> bool {
        self.is_word && word_class(self.text).is_none() && !DECORATIONS.contains(&self.text)
    }
}

/// The position of the bracket that closes the one at `open`, or else of the last word.
fn closing(code: &[Word], open: usize) -> usize {
    let (opener, mut depth) = (code[open].text, 0);
    let closer = if opener == "(" {
        ")"
    } else if opener == "[" {
        "]"
    } else {
        "}"
    };
    let closes = |it: &Word| {
        depth += i32::from(it.text == opener) - i32::from(it.text == closer);
        depth == 0
    };
    code[open..]
        .iter()
        .position(closes)
        .map_or(code.len() - 1, |it| open + it)
}

fn items(mut code: &[Word], depth: usize, found: &mut Vec<Definition>) {
    while let Some(first) = code.first() {
        let is_label = ["public", "private", "protected"].contains(&first.text)
            && code.get(1).is_some_and(|it| it.text == ":");
        let length = match first.text {
            ";" | "}" => 1,
            _ if is_label => 2,
            _ => item(code, depth, found),
        };
        code = &code[length..];
    }
}

/// Adds the item that starts the code, and gives its length.
fn item(code: &[Word], depth: usize, found: &mut Vec<Definition>) -> usize {
    // The words outside all brackets, with the brackets that open there.
    let (mut head, mut at, mut inner_names, mut is_class) =
        (Vec::<Word>::new(), 0, Vec::new(), false);
    let is_statement = word_class(code[0].text) == Some(WordClass::Control)
        || ["{", "try", "catch", "delete", "throw"].contains(&code[0].text);
    let definition = |form, names, last: usize| Definition {
        form,
        names,
        bytes: code[0].start..code[last].start + code[last].text.len(),
    };
    while at < code.len() && code[at].text != ";" {
        let end = if matches!(code[at].text, "(" | "[" | "{") {
            closing(code, at)
        } else {
            at
        };
        if code[at].text == "{" {
            let (has, body) = (
                |word: &str| head.iter().any(|it| it.text == word),
                &code[at + 1..end.max(at + 1)],
            );
            let (is_nested, function) = (depth < MAX_DEPTH, function_name(&head));
            // In a constructor's `: member{1}`, the braces are no body.
            let is_initialiser = has(":")
                && code
                    .get(end + 1)
                    .is_some_and(|it| matches!(it.text, "," | "{"));
            if is_statement || (function.is_some() && !is_initialiser) {
                found.push(definition(
                    if is_statement {
                        Form::Statement
                    } else {
                        Form::Function
                    },
                    Vec::from_iter(function.filter(|_| !is_statement)),
                    end,
                ));
                return end + 1;
            } else if has("namespace") || (head.len() >= 2 && head[head.len() - 2].text == "extern")
            {
                items(if is_nested { body } else { &[] }, depth + 1, found);
                return end + 1;
            } else if has("enum") {
                inner_names.extend(
                    body.split(|it| it.text == ",").filter_map(|it| {
                        Some(it.first().filter(|it| it.is_name())?.text.to_owned())
                    }),
                );
            } else if is_nested && (has("class") || has("struct") || has("union")) && !has("=") {
                let mut members = Vec::new();
                items(body, depth + 1, &mut members);
                is_class = has("class") || members.iter().any(|it| it.form == Form::Function);
                found.extend(members.into_iter().filter(|_| is_class));
            }
        }
        head.push(code[at]);
        at = end + 1;
    }
    let declarators = head.split(|it| it.text == "=").next().unwrap_or_default();
    let is_declaration = declarators.windows(2).any(|it| {
        it[0].is_word
            && (it[1].is_word || matches!(it[1].text, "*" | "&" | "<" | "{"))
            && it[0].text != "cout"
    });
    let (form, mut names) = match () {
        () if is_statement || !is_declaration => (Form::Statement, Vec::new()),
        () => (
            if is_class { Form::Class } else { Form::Data },
            declared(declarators),
        ),
    };
    names.extend(inner_names);
    found.push(definition(form, names, at.min(code.len() - 1)));
    (at + 1).min(code.len())
}

/// The name before the parameters, if these words can stand before a function's body.
fn function_name(head: &[Word]) -> Option<String> {
    if head.iter().any(|it| it.text == "operator") {
        return Some("operator".to_owned());
    }
    let own = head.split(|it| it.text == ":").next()?;
    let last = own.iter().rposition(|it| it.text == "(")?;
    let starts_other = |it: &Word| {
        matches!(
            it.text,
            "class" | "struct" | "union" | "enum" | "namespace" | "extern" | "="
        )
    };
    let template = head
        .iter()
        .rposition(|it| it.text == ">")
        .filter(|_| head[0].text == "template")
        .unwrap_or_default();
    if own[last..].iter().any(starts_other) || own.iter().skip(template).any(|it| it.text == "=") {
        return None;
    }
    let named = || {
        own.windows(2)
            .rev()
            .filter(|it| it[0].is_name() && it[1].text == "(")
            .map(|it| it[0].text)
    };
    Some(
        named()
            .find(|it| it.contains(char::is_lowercase))
            .or(named().next())?
            .to_owned(),
    )
}

/// The names of a declaration up to its first `=`. A prototype has none.
fn declared(head: &[Word]) -> Vec<String> {
    let next = |at: usize| head.get(at + 1).map_or(";", |it| it.text);
    let is_forward = head.len() == 2 && matches!(head[0].text, "struct" | "class");
    let bases = head
        .iter()
        .position(|it| it.text == ":")
        .unwrap_or(head.len());
    let is_declared = |at: &usize| {
        head[*at].is_name() && matches!(next(*at), ";" | "," | "[" | "{" | ":") && *at < bases
    };
    let own = (0..head.len())
        .filter(is_declared)
        .filter(|_| !is_forward && head[0].text != "extern");
    own.map(|it| head[it].text.to_owned()).collect()
}

/// Statements that stand outside any function are put in one. Every line keeps its number.
pub fn with_statements_wrapped(text: &str) -> String {
    let (mut wrapped, mut copied, mut end) = (String::new(), 0, 0);
    let mut all = outline(text);
    all.retain(|it| {
        let is_top = it.bytes.start >= end;
        end = end.max(it.bytes.end);
        is_top
    });
    let is_loose = |it: &Definition| matches!(it.form, Form::Data | Form::Statement);
    // A lone name in capitals with arguments is a macro's use, and a declaration that calls something runs.
    let runs = |it: &Definition| match (it.form, &text[it.bytes.clone()]) {
        (Form::Statement, own) => own
            .split('(')
            .next()
            .is_some_and(|it| it.contains(char::is_lowercase)),
        (_, own) => {
            !own.starts_with("static")
                && own
                    .split_once('=')
                    .is_some_and(|it| it.1.contains('(') && !it.1.contains('{'))
        }
    };
    let has_function = all
        .iter()
        .any(|it| matches!(it.form, Form::Function | Form::Class));
    for (number, run) in all.chunk_by(|a, b| is_loose(a) && is_loose(b)).enumerate() {
        // Beside functions, the declarations before the first statement are theirs too.
        let first = run.iter().position(|it| {
            is_loose(it) && runs(it) && (it.form == Form::Statement || !has_function)
        });
        if let Some(first) = first.map(|it| if has_function { it } else { 0 }) {
            let (start, end) = (run[first].bytes.start, run[run.len() - 1].bytes.end);
            wrapped += &format!(
                "{}long statements{number}() {{ {} }}",
                &text[copied..start],
                &text[start..end]
            );
            copied = end;
        }
    }
    wrapped + &text[copied..]
}
