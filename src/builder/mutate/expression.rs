//! Mutators that rewrite expressions, or give them a variable or a function of their own.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use serde::Deserialize;
use tree_sitter::Node;

use super::code::{Code, filled};
use super::edit::{Edit, Piece::Old};
use super::rename::{declaration_of, is_variable};
use crate::lang::Feature::{ClassValues, OnlyMethods, Pointers, Preprocessor, TypeFirst};
use crate::lang::syntax::{
    Form, ancestors, children, descendants, field, is_function, is_text, mentions,
};
use crate::source::Language;

const CALLS: [&str; 6] = [
    "call_expression",
    "call",
    "method_invocation",
    "function_call_expression",
    "member_call_expression",
    "scoped_call_expression",
];

pub(super) fn swap(code: &Code) -> Vec<Edit> {
    let edit = |whole: Node| {
        let ([left, operator, right], mirrored) = code.comparison(whole)?;
        // A class of C++ may have one operator and lack its mirror, and `<` may open a template's arguments.
        let is_plain =
            !code.has(ClassValues) || [left, right].iter().any(|it| it.kind() == "number_literal");
        let is_movable = |it: &Node| {
            code.is_pure(*it)
                && code.comparison(*it).is_none()
                && !code.of(*it).contains("instanceof")
        };
        let edit =
            Edit::new(code.of(whole), whole.byte_range()).replace(operator.byte_range(), mirrored);
        (is_plain && [left, right].iter().all(is_movable)).then(|| {
            edit.rewrite(left.byte_range(), [Old(right.byte_range())])
                .rewrite(right.byte_range(), [Old(left.byte_range())])
        })
    };
    code.all(&["binary_expression", "comparison_operator"])
        .filter_map(edit)
        .collect()
}

fn arguments(call: Node<'_>) -> Vec<Node<'_>> {
    let all = field(call, "arguments")
        .map(children)
        .unwrap_or_default()
        .into_iter();
    all.map(|it| {
        if it.kind() == "argument" && it.child_count() == 1 {
            it.child(0).unwrap_or(it)
        } else {
            it
        }
    })
    .collect()
}

/// Whether an expression joins a string literal with something else.
fn builds_text(code: &Code, node: Node) -> bool {
    let joins = field(node, "operator").is_some_and(|it| matches!(it.kind(), "+" | "." | "%"));
    let has_parts = descendants(node).any(|it| is_variable(code, it));
    !code.has(Pointers)
        && has_parts
        && (is_text(node)
            || (joins
                && children(node)
                    .into_iter()
                    .any(|it| is_text(it) || builds_text(code, it))))
}

/// The expressions that a statement evaluates first, each with its statement and whether it is a test rather than a text.
fn leading<'c>(code: &Code<'c>) -> Vec<(Node<'c>, Node<'c>, bool)> {
    let tests = code.all(&["if_statement"]).filter_map(|it| {
        Some((
            code.condition(it)
                .filter(|it| code.comparison(*it).is_some())?,
            it,
            true,
        ))
    });
    let texts = code.all(&CALLS).filter_map(|call| {
        let first = *arguments(call)
            .first()
            .filter(|it| builds_text(code, **it))?;
        let statement = ancestors(call).find(|it| code.is_in_block(*it))?;
        let is_plain = matches!(
            statement.kind(),
            "expression_statement" | "return_statement" | "assignment_statement"
        ) || statement.kind().ends_with("declaration");
        let lead = &code.text[statement.start_byte()..first.start_byte()];
        // Nothing may run before it, and nothing may skip it.
        let is_first = lead.matches('(').count() == 1
            && !lead.contains(['?', '&', '|', '{', '[', ':'])
            && !ancestors(call).take_while(|it| *it != statement).any(|it| {
                !it.kind().contains("assign")
                    && !it.kind().contains("declarator")
                    && it.kind() != "expression_list"
            });
        (is_plain && is_first).then_some((first, statement, false))
    });
    tests
        .chain(texts)
        .filter(|it| code.is_in_block(it.1))
        .collect()
}

fn type_name(code: &Code, is_test: bool) -> &'static str {
    code.profile().types[usize::from(is_test)]
}

pub(super) fn temporary(code: &Code) -> Vec<Edit> {
    let edit = |(value, statement, is_test): (Node, Node, bool)| {
        let (name, text, line) = (code.variable(), code.of(value), code.break_at(statement));
        let texts = [
            ("type", type_name(code, is_test)),
            ("name", &name),
            ("value", text),
        ];
        let declaration = filled(code.profile().variable, &texts);
        Edit::new(text, statement.start_byte()..value.end_byte())
            .insert(statement.start_byte(), declaration + &line)
            .replace(value.byte_range(), name)
            .local()
    };
    leading(code)
        .into_iter()
        .filter(|_| !code.has_jumps())
        .map(edit)
        .collect()
}

/// A local as a parameter of another function, if its type is written out and means the same there.
fn parameter(code: &Code, variable: Node) -> Option<String> {
    let (name, template) = (code.of(variable), code.profile().parameter);
    if !template.contains("{type}") {
        return Some(filled(template, &[("name", name)]));
    }
    let declared = declaration_of(code, variable)?;
    let owner = ancestors(declared)
        .take(4)
        .find(|it| field(*it, "type").is_some())?;
    let (kind, between) = (
        field(owner, "type")?,
        ancestors(declared).take_while(|it| *it != owner),
    );
    let mut stars = String::new();
    for part in between {
        match part.kind() {
            "pointer_declarator" => stars.push('*'),
            "init_declarator" | "variable_declarator" if field(part, "dimensions").is_none() => {}
            _ => return None,
        }
    }
    let (written, is_constant) = (
        code.of(kind),
        mentions(
            &code.text[owner.start_byte()..declared.start_byte()],
            "const",
        ),
    );
    let is_copied = !code.has(ClassValues)
        || !stars.is_empty()
        || matches!(kind.kind(), "primitive_type" | "sized_type_specifier");
    if matches!(written, "auto" | "var")
        || written.contains(['{', '<'])
        || !is_copied
        || owner.kind().contains("variadic")
        || field(owner, "dimensions").is_some()
    {
        return None;
    }
    let constant = if is_constant { "const " } else { "" };
    let texts = [
        ("const", constant),
        ("type", written),
        ("stars", &stars),
        ("name", name),
    ];
    Some(filled(template, &texts))
}

pub(super) fn helper(code: &Code) -> Vec<Edit> {
    let function = code.function;
    // The item that the helper goes in front of.
    let host = if code.has(OnlyMethods) || code.has(Preprocessor) {
        Some(function)
    } else {
        [function]
            .into_iter()
            .chain(ancestors(function))
            .find(|it| it.parent().is_some_and(|it| it.parent().is_none()))
    };
    let head =
        &code.text[function.start_byte()..field(function, "body").unwrap_or(function).start_byte()];
    let is_member = code.has(Preprocessor)
        && (head
            .split('(')
            .next()
            .and_then(|it| it.split_whitespace().last())
            .is_some_and(|it| it.contains("::"))
            || code
                .definitions
                .iter()
                .any(|it| it.form == Form::Class && it.holds(&function.byte_range())));
    let is_generic = field(function, "type_parameters").is_some()
        || function
            .parent()
            .is_some_and(|it| it.kind() == "template_declaration")
        || mentions(code.of(function), "typedef");
    let is_placed = |it: &Node| {
        (code.has(OnlyMethods) || it.start_position().column == 0)
            && (!code.has(Preprocessor)
                || code
                    .definitions
                    .iter()
                    .any(|own| own.bytes.start == it.start_byte()))
    };
    let Some(host) = host.filter(|it| is_placed(it) && !is_member && !is_generic) else {
        return Vec::new();
    };
    let edit = |(value, _, is_test): (Node, Node, bool)| {
        let text = code.of(value);
        let is_bound = [
            "this",
            "super",
            "arguments",
            "static",
            "self",
            "sizeof",
            "typeof",
        ]
        .iter()
        .any(|it| mentions(text, it))
            || text.contains(['#', '?'])
            || text.contains("__");
        let is_lazy = descendants(value).any(|it| {
            is_function(it)
                || matches!(
                    it.kind(),
                    "&&" | "||" | "and" | "or" | "if" | "for" | "member_access_expression"
                )
                || (it.kind() == "pointer_expression" && code.of(it).starts_with('&'))
        });
        let is_constant = |it: &Node| {
            !code.of(*it).contains(char::is_lowercase)
                && declaration_of(code, *it).is_none()
                && code.has(TypeFirst)
        };
        let mut variables: Vec<Node> = descendants(value)
            .filter(|it| is_variable(code, *it) && !is_constant(it))
            .collect();
        let mut seen = HashSet::new();
        variables.retain(|it| seen.insert(code.of(*it)));
        if is_bound
            || is_lazy
            || !code.is_pure(value)
            || variables.is_empty()
            || variables
                .iter()
                .any(|it| code.of(*it).starts_with("$_") || code.of(*it) == "$GLOBALS")
        {
            return None;
        }
        let parameters = variables
            .iter()
            .map(|it| parameter(code, *it))
            .collect::<Option<Vec<_>>>()?
            .join(", ");
        let (name, kind, line) = (code.fresh, type_name(code, is_test), code.break_at(host));
        let texts = [
            (
                "static",
                if mentions(head, "static") {
                    "static "
                } else {
                    ""
                },
            ),
            ("type", kind),
            ("name", name),
            ("parameters", &parameters),
            ("line", &line),
            ("value", text),
        ];
        let definition = filled(code.profile().function, &texts);
        let call = format!(
            "{name}({})",
            variables
                .iter()
                .map(|it| code.of(*it))
                .collect::<Vec<_>>()
                .join(", ")
        );
        let edit = Edit::new(text, value.byte_range())
            .insert(host.start_byte(), format!("{definition}{line}{line}"))
            .replace(value.byte_range(), call)
            .local();
        Some(edit)
    };
    leading(code).into_iter().filter_map(edit).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Equivalent {
    language: Language,
    call: String,
    becomes: String,
}

/// Each call, with `$1` and so on for its arguments, and what does the same.
static EQUIVALENTS: LazyLock<Vec<Equivalent>> = LazyLock::new(|| {
    let mut tables: HashMap<String, _> =
        toml::from_str(include_str!("equivalents.toml")).expect("the table is tested");
    tables.remove("equivalents").unwrap_or_default()
});

pub(super) fn api(code: &Code) -> Vec<Edit> {
    let edit = |call: Node| {
        let (callee, arguments) = (
            code.text[call.start_byte()..field(call, "arguments")?.start_byte()].trim(),
            arguments(call),
        );
        let is_positional = arguments.iter().all(|it| {
            !["argument", "splat", "spread", "variadic"]
                .iter()
                .any(|kind| it.kind().contains(kind))
        });
        let shape = format!(
            "{callee}({})",
            (1..=arguments.len())
                .map(|it| format!("${it}"))
                .collect::<Vec<_>>()
                .join(", ")
        );
        let found = EQUIVALENTS.iter().find(|it| {
            code.language.mixes_with(it.language) && it.call == shape && is_positional
        })?;
        if code
            .definitions
            .iter()
            .any(|it| it.names.iter().any(|it| it == callee))
            || code.in_macros.contains(&format!("#{callee}"))
        {
            return None;
        }
        let mut parts = found.becomes.split('$');
        let mut pieces = vec![parts.next()?.into()];
        for part in parts {
            let argument = arguments[part[..1].parse::<usize>().ok()? - 1];
            if found.becomes.matches(&format!("${}", &part[..1])).count() > 1
                && !code.is_pure(argument)
            {
                return None;
            }
            pieces.extend([Old(argument.byte_range()), part[1..].into()]);
        }
        Some(Edit::new(code.of(call), call.byte_range()).rewrite(call.byte_range(), pieces))
    };
    code.all(&CALLS).filter_map(edit).collect()
}
