//! Mutators that reshape branches and loops.

use tree_sitter::Node;

use super::code::{Code, filled};
use super::edit::{Bytes, Edit, Piece::Old};
use crate::lang::Feature::{Indentation, NoCommaOperator, Reachability, RoundScope};
use crate::lang::syntax::{
    children, descendants, exits, field, fields, indentation, is_block, is_function, is_text,
    mentions, statements, words,
};

/// An `if` with its condition, its body, and its `else` body if it has one. There is none for one with an `elif`.
struct Branch<'c> {
    whole: Node<'c>,
    condition: Node<'c>,
    then: Node<'c>,
    otherwise: Option<Node<'c>>,
}

fn branches<'c>(code: &Code<'c>) -> impl Iterator<Item = Branch<'c>> {
    code.all(&["if_statement"])
        .filter(|it| !code.has_directives(it.byte_range()))
        .filter_map(|whole| {
            let then = field(whole, "consequence")
                .or(field(whole, "body"))
                .filter(|it| it.kind() != "colon_block")?;
            let otherwise = match fields(whole, "alternative")[..] {
                [] => None,
                [clause] if clause.kind() == "else_clause" => Some(*children(clause).last()?),
                [other] if !other.kind().ends_with("clause") => Some(other),
                _ => return None,
            };
            let is_laid_out = !code.has(Indentation)
                || [then].into_iter().chain(otherwise).all(|it| {
                    code.starts_line(it)
                        && it.start_position().column == then.start_position().column
                });
            is_laid_out.then_some(Branch {
                whole,
                condition: code.condition(whole)?,
                then,
                otherwise,
            })
        })
}

/// Puts a body in another's place, in braces if it has none.
fn put(code: &Code, edit: Edit, place: Node, body: Node) -> Edit {
    let [open, close] = if is_block(body) {
        ["", ""]
    } else {
        code.profile().block
    };
    edit.rewrite(
        place.byte_range(),
        [open.into(), Old(body.byte_range()), close.into()],
    )
}

pub(super) fn invert(code: &Code) -> Vec<Edit> {
    let edit = |Branch {
                    whole,
                    condition,
                    then,
                    otherwise,
                }| {
        let edit = code
            .negate(Edit::new(code.of(condition), whole.byte_range()), condition)
            .local();
        Some(put(
            code,
            put(code, edit, then, otherwise?),
            otherwise?,
            then,
        ))
    };
    branches(code).filter_map(edit).collect()
}

/// Changes the indentation of every line of Python that starts in some bytes.
fn indent(code: &Code, edit: Edit, bytes: Bytes, [from, to]: [&str; 2]) -> Edit {
    let starts = code.text[bytes.clone()]
        .match_indices('\n')
        .map(|it| bytes.start + it.0 + 1);
    starts
        .filter(|it| code.text[*it..].starts_with(from))
        .fold(edit, |edit, at| edit.replace(at..at + from.len(), to))
}

fn has_long_text(nodes: &[Node]) -> bool {
    nodes
        .iter()
        .flat_map(|it| descendants(*it))
        .any(|it| is_text(it) && it.start_position().row < it.end_position().row)
}

/// Turns what follows a guard clause into its `else`.
pub(super) fn nest(code: &Code) -> Vec<Edit> {
    let edit = |Branch {
                    whole,
                    condition,
                    then,
                    otherwise,
                }| {
        let rest: Vec<Node> = children(whole.parent()?)
            .into_iter()
            .filter(|it| it.start_byte() >= whole.end_byte())
            .collect();
        let bytes = whole.end_byte()..rest.last()?.end_byte();
        // A declaration that is hoisted, or that reuses a variable, means something else in a block of its own.
        let earlier = &code.text[code.function.start_byte()..whole.end_byte()];
        let is_bound = |it: &Node| match it.kind() {
            "short_var_declaration" | "lexical_declaration" => {
                let names = children(field(*it, "left").unwrap_or(*it));
                names
                    .into_iter()
                    .any(|it| mentions(earlier, code.of(field(it, "name").unwrap_or(it))))
            }
            kind => {
                it.has_error()
                    || matches!(
                        kind,
                        "function_declaration" | "class_declaration" | "text_interpolation"
                    )
            }
        };
        let is_fit = otherwise.is_none()
            && exits(then)
            && code.is_in_block(whole)
            && !code.has_jumps()
            && !code.has_directives(bytes.clone());
        if !is_fit
            || rest.iter().any(is_bound)
            || (code.has(Indentation) && has_long_text(&rest))
            || (!code.has(Indentation) && !is_block(then) && !code.of(then).ends_with(';'))
        {
            return None;
        }
        let (edit, line) = (
            Edit::new(code.of(condition), whole.start_byte()..bytes.end),
            code.break_at(whole),
        );
        if !code.has(Indentation) {
            return Some(
                edit.insert(bytes.start, " else {")
                    .insert(bytes.end, format!("{line}}}")),
            );
        }
        let margins = [whole, then].map(|it| indentation(code.text, it.start_byte()));
        Some(indent(
            code,
            edit.insert(bytes.start, format!("{line}else:")),
            bytes,
            margins,
        ))
    };
    branches(code).filter_map(edit).collect()
}

/// Turns an `if` that leaves into a guard clause, or one that ends a loop into a `continue`.
pub(super) fn guard(code: &Code) -> Vec<Edit> {
    let edit = |Branch {
                    whole,
                    condition,
                    then,
                    otherwise,
                }| {
        let (mut edit, line) = (
            Edit::new(code.of(condition), whole.byte_range()),
            code.break_at(whole),
        );
        let body = std::iter::successors(whole.parent(), Node::parent)
            .find(|it| it.kind() != "statement_list")?;
        let ends_loop = body
            .parent()
            .is_some_and(|it| it.kind().starts_with("for") || it.kind() == "while_statement")
            && field(body.parent()?, "body") == Some(body);
        let (start, freed) = match otherwise {
            _ if !code.is_in_block(whole) || (code.has(Indentation) && has_long_text(&[whole])) => {
                return None;
            }
            Some(otherwise) if exits(then) && is_block(otherwise) => {
                edit = edit.replace(then.end_byte()..otherwise.start_byte(), &line);
                (otherwise.start_byte(), otherwise)
            }
            None if ends_loop && is_block(then) && statements(body).last() == Some(&whole) => {
                let (before, margin) = (then.start_byte()..then.start_byte(), &line);
                edit = code.negate(edit, condition).replace(
                    before,
                    if code.has(Indentation) {
                        format!("continue{margin}")
                    } else {
                        format!("{{ continue; }}{margin}")
                    },
                );
                (then.start_byte(), then)
            }
            _ => return None,
        };
        let margins = [freed, whole].map(|it| indentation(code.text, it.start_byte()));
        Some(if code.has(Indentation) {
            indent(code, edit, start..freed.end_byte(), margins)
        } else {
            edit
        })
    };
    branches(code).filter_map(edit).collect()
}

/// Moves a loop's condition into its body, as a test that leaves.
fn open_loop(code: &Code, whole: Node) -> Option<Edit> {
    let body =
        field(whole, "body").filter(|it| is_block(*it) && field(whole, "alternative").is_none())?;
    let condition = match whole.kind() {
        "while_statement" => code.condition(whole)?,
        _ => Some(whole.named_child(0)?).filter(|it| {
            code.profile().always.is_empty() && *it != body && !it.kind().ends_with("clause")
        })?,
    };
    // Java and Go see that a loop without a condition never ends.
    if !code.of(condition).contains(|c: char| !c.is_alphanumeric())
        || (code.has(Indentation) && !code.starts_line(body))
        || code.of(condition).contains("instanceof")
    {
        return None;
    }
    let (profile, [open, close]) = (code.profile(), code.profile().negation);
    let negated = [open, code.of(condition), close].concat();
    let test = filled(profile.break_if, &[("value", &negated)]);
    let line = code.break_at(statements(body).first().copied().unwrap_or(body));
    let (at, test) = match code.has(Indentation) {
        true => (body.start_byte(), test + &line),
        false => (body.start_byte() + 1, line + &test),
    };
    // A variable of the body must not capture a name in the test.
    let is_captured = statements(body).iter().any(|it| {
        it.kind().contains("declaration")
            && words(code.of(condition))
                .any(|(word, _)| mentions(code.of(*it).split('=').next().unwrap_or_default(), word))
    });
    let edit = Edit::new(code.of(condition), whole.start_byte()..at + 1)
        .replace(condition.byte_range(), profile.always)
        .insert(at, test)
        .local();
    (!is_captured).then_some(edit)
}

/// Writes a `for` with three clauses as a `while`.
fn for_as_while(code: &Code, whole: Node) -> Option<Edit> {
    let only = |names: &[&str]| {
        Some(
            names
                .iter()
                .flat_map(|it| fields(whole, it))
                .filter(Node::is_named)
                .collect::<Vec<_>>(),
        )
        .filter(|it| it.len() == 1)
        .map(|it| it[0])
    };
    let [start, condition, step, body] = [
        &["initializer", "init", "initialize"][..],
        &["condition"],
        &["update", "increment"],
        &["body"],
    ]
    .map(only);
    let (start, condition, step, body) = (start?, condition?, step?, body?);
    let is_captured = code.has(RoundScope) && descendants(body).any(is_function);
    let may_skip_step = mentions(code.of(body), "continue")
        || (code.in_macros.contains("continue")
            && words(code.of(body)).any(|it| code.is_macro(it.0)));
    let is_unreachable = code.has(Reachability)
        && statements(body).last().is_some_and(|it| {
            !matches!(
                it.kind(),
                "expression_statement" | "local_variable_declaration"
            )
        });
    let is_listed = code.has(NoCommaOperator)
        && [start, condition, step]
            .iter()
            .any(|it| it.kind() == "sequence_expression");
    if is_captured
        || may_skip_step
        || is_unreachable
        || is_listed
        || !is_block(body)
        || !code.is_in_block(whole)
        || code.has_directives(whole.byte_range())
    {
        return None;
    }
    let clause = |it: Node| code.of(it).trim_end_matches(';');
    let (head, line) = (whole.start_byte()..body.start_byte(), code.break_at(whole));
    let edit = Edit::new(&code.text[head.clone()], whole.byte_range()).replace(
        head,
        format!(
            "{{ {};{line}while ({}) {{ ",
            clause(start),
            clause(condition)
        ),
    );
    let edit = edit
        .insert(body.end_byte(), format!("{line}{}; }} }}", clause(step)))
        .local();
    Some(edit)
}

pub(super) fn loops(code: &Code) -> Vec<Edit> {
    code.all(&["while_statement", "for_statement"])
        .filter_map(|it| open_loop(code, it).or_else(|| for_as_while(code, it)))
        .collect()
}
