//! What stops Python code from loading or running: indentation, and names that nothing binds.

use std::ops::Range;

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use crate::lang::defect::{Certainty, Defect, Flaw};
use crate::lang::script::validity::{Checks, Review};
use crate::lang::script::{children, fields};
use crate::lang::syntax::descendants;

pub const CHECKS: Checks = Checks {
    text: indentation,
    scopes,
    functions: &["function_definition", "lambda"],
    loops: &["for_statement", "while_statement"],
    switches: &[],
};

/// A statement's line, with the lines that continue it.
struct Line {
    start: usize,
    indent: usize,
    opens_block: bool,
}

/// `literals` are the strings and comments, in order.
fn logical_lines(text: &str, literals: &[Range<usize>]) -> Vec<Line> {
    let (mut lines, mut literals) = (Vec::<Line>::new(), literals.iter().peekable());
    let (mut at, mut depth, mut indent) = (0, 0_usize, Some(0));
    while let Some(&byte) = text.as_bytes().get(at) {
        let start = at;
        while literals.next_if(|it| it.start < start).is_some() {}
        at = literals
            .next_if(|it| it.start == start)
            .map_or(0, |it| it.end)
            .max(start + 1);
        match byte {
            b'\n' | b'\r' if depth == 0 => indent = Some(0),
            b' ' => indent = indent.map(|it| it + 1),
            b'\t' => indent = indent.map(|it| it / 8 * 8 + 8),
            b'\\' => at += if text[at..].starts_with("\r\n") { 2 } else { 1 },
            b'\n' | b'\r' | b'\x0c' | b'#' => {}
            _ => {
                lines.extend(indent.take().map(|indent| Line {
                    start,
                    indent,
                    opens_block: false,
                }));
                depth = (depth + usize::from(b"([{".contains(&byte)))
                    .saturating_sub(b")]}".contains(&byte).into());
                if let Some(line) = lines.last_mut() {
                    line.opens_block = byte == b':';
                }
            }
        }
    }
    lines
}

/// The grammar takes almost any indentation.
fn indentation(review: &mut Review) {
    let literals = descendants(review.root).filter(|it| matches!(it.kind(), "string" | "comment"));
    let literals: Vec<_> = literals.map(|it| review.bytes(it)).collect();
    let text = &review.source.text;
    let mut lines = logical_lines(text, &literals);
    // Cutting a method out of its class often takes the space before its first line away.
    let is_fragment = review.syntax.is_fragment;
    let decorators = lines
        .iter()
        .take_while(|it| is_fragment && text[it.start..].starts_with('@'));
    lines.drain(..decorators.count());
    let mut open = vec![lines.first().map_or(0, |line| line.indent)];
    for (position, line) in lines.iter().enumerate() {
        let next = lines.get(position + 1);
        let indent = next.map_or(0, |next| next.indent);
        open.retain(|level| *level <= indent);
        let (at, fault) = match next {
            _ if line.opens_block && indent <= line.indent => {
                (line.start, "lacks an indented block")
            }
            Some(_) if line.opens_block || open.is_empty() => {
                open.push(indent);
                continue;
            }
            Some(next) if indent > line.indent => (next.start, "is indented too far"),
            Some(next) if open.last() != Some(&indent) => {
                (next.start, "is indented like no outer block")
            }
            _ => continue,
        };
        let quote = review.line_at(at);
        let defect = Defect::new(Flaw::Syntax, &quote, at..at, format!("`{quote}` {fault}"));
        let is_read = !review.root.has_error();
        return review.add(defect.with(if is_read {
            Certainty::Certain
        } else {
            Certainty::Likely
        }));
    }
}

/// The names of one function, class or module. A name is bound in all of its scope.
#[derive(Default)]
struct Scope<'r> {
    bound: FxHashSet<&'r str>,
    used: Vec<Node<'r>>,
}

struct Names<'n, 'r> {
    review: &'n mut Review<'r>,
    scope: Scope<'r>,
    globals: Vec<&'r str>,
    in_function: bool,
    /// Names may be bound in ways that the text does not show.
    is_dynamic: bool,
}

fn scopes(review: &mut Review) {
    let root = review.root;
    let mut names = Names {
        review,
        scope: Scope::default(),
        globals: Vec::new(),
        in_function: false,
        is_dynamic: false,
    };
    names.visit(root);
    let Names {
        mut scope,
        globals,
        is_dynamic,
        ..
    } = names;
    scope.bound.extend(globals);
    scope.used.retain(|it| {
        !scope.bound.contains(review.text(*it)) && !review.system.declared.has(review.text(*it))
    });
    if review.checks_names() && !is_dynamic {
        review.undeclared(&scope.used);
    }
}

impl<'r> Names<'_, 'r> {
    fn bind_all(&mut self, node: Node<'r>) {
        let names = descendants(node).filter(|it| it.kind() == "identifier");
        self.scope
            .bound
            .extend(names.map(|it| self.review.text(it)));
    }

    fn bind(&mut self, target: Node<'r>) {
        match target.kind() {
            "identifier" => self.bind_all(target),
            "attribute" | "subscript" => self.visit(target),
            _ => children(target)
                .into_iter()
                .for_each(|part| self.bind(part)),
        }
    }

    fn visit(&mut self, node: Node<'r>) {
        let part = |name| node.child_by_field_name(name);
        let binding = match node.kind() {
            "identifier" => {
                let name = self.review.text(node);
                self.is_dynamic |= matches!(
                    name,
                    "globals" | "exec" | "execfile" | "builtins" | "__builtin__" | "NameError"
                );
                return self.scope.used.push(node);
            }
            "function_definition" | "lambda" | "class_definition" => return self.definition(node),
            "attribute" => return part("object").into_iter().for_each(|it| self.visit(it)),
            "keyword_argument" => return part("value").into_iter().for_each(|it| self.visit(it)),
            "import_from_statement" => {
                self.is_dynamic |= children(node)
                    .iter()
                    .any(|it| it.kind() == "wildcard_import");
                return fields(node, "name")
                    .into_iter()
                    .for_each(|it| self.bind_all(it));
            }
            "import_statement"
            | "future_import_statement"
            | "case_pattern"
            | "type_alias_statement" => return self.bind_all(node),
            "global_statement" => {
                return self
                    .globals
                    .extend(children(node).iter().map(|it| self.review.text(*it)));
            }
            // An annotation need never be evaluated.
            "type" => return,
            "return_statement" if !self.in_function && !self.review.syntax.is_fragment => {
                let message = "`return` stands outside a function".to_owned();
                return self
                    .review
                    .report(Certainty::Certain, Flaw::Misplaced, node, message);
            }
            "assignment" | "for_statement" | "for_in_clause" => part("left"),
            "named_expression" => part("name"),
            "as_pattern" => part("alias"),
            // Python 2 has `except Error, name`.
            "except_clause" => children(node)
                .get(1)
                .copied()
                .filter(|it| it.kind() == "identifier"),
            _ => None,
        };
        for child in children(node) {
            match Some(child) == binding {
                true => self.bind(child),
                false => self.visit(child),
            }
        }
    }

    fn definition(&mut self, node: Node<'r>) {
        let part = |name| node.child_by_field_name(name);
        [part("name"), part("type_parameters")]
            .into_iter()
            .flatten()
            .for_each(|it| self.bind_all(it));
        part("superclasses").inspect(|it| self.visit(*it));
        let mut names = Vec::new();
        for parameter in part("parameters").map(children).unwrap_or_default() {
            parameter
                .child_by_field_name("value")
                .inspect(|it| self.visit(*it));
            let name = if parameter.kind().contains("_parameter") {
                parameter.named_child(0)
            } else {
                Some(parameter)
            };
            names.extend(
                name.into_iter()
                    .flat_map(descendants)
                    .filter(|it| it.kind() == "identifier"),
            );
        }
        self.review.duplicates(names.iter().copied());
        let outer = std::mem::take(&mut self.scope);
        let was_in_function =
            std::mem::replace(&mut self.in_function, node.kind() != "class_definition");
        names.into_iter().for_each(|it| self.bind_all(it));
        part("body").inspect(|it| self.visit(*it));
        self.in_function = was_in_function;
        let inner = std::mem::replace(&mut self.scope, outer);
        let free = inner
            .used
            .into_iter()
            .filter(|it| !inner.bound.contains(self.review.text(*it)));
        self.scope.used.extend(free);
    }
}
