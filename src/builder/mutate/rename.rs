//! Mutators that rename locals and private functions.

use std::collections::BTreeMap;

use tree_sitter::Node;

use super::code::Code;
use super::edit::Edit;
use crate::lang::Feature::{ImplicitLocals, LateScope, PrivateMethods};
use crate::lang::syntax::{
    Definition, Form, ancestors, descendants, field, fields, is_block, is_comment, is_function,
    is_text, mentions, words,
};
use crate::lang::{Head, frontend};

fn is_field(node: Node, names: &[&str]) -> bool {
    node.parent().is_some_and(|parent| {
        names
            .iter()
            .any(|name| fields(parent, name).contains(&node))
    })
}

/// Whether a node names a variable, and not a member, a keyword argument or a label.
pub(super) fn is_variable(code: &Code, node: Node) -> bool {
    let parent = || node.parent().map_or("", |it| it.kind());
    if !code.profile().sigil.is_empty() {
        return node.kind() == "variable_name"
            && !(parent() == "scoped_property_access_expression" && is_field(node, &["name"]));
    }
    node.kind() == "identifier"
        && match parent() {
            "attribute" | "field_access" => !is_field(node, &["attribute", "field"]),
            "keyword_argument"
            | "method_invocation"
            | "method_declaration"
            | "qualified_identifier" => !is_field(node, &["name"]),
            "method_reference" => node.prev_sibling().is_none(),
            kind => !matches!(
                kind,
                "labeled_statement"
                    | "break_statement"
                    | "continue_statement"
                    | "element_value_pair"
            ),
        }
}

/// If a variable is declared here: the node within which the name stands for it, from here on.
fn scope<'c>(code: &Code, name: Node<'c>) -> Option<Node<'c>> {
    let is_wrapper = |it: &Node| {
        matches!(
            it.kind(),
            "pointer_declarator" | "array_declarator" | "reference_declarator" | "init_declarator"
        )
    };
    let (mut own, mut parent) = (name, name.parent()?);
    while is_wrapper(&parent) && field(parent, "declarator").is_none_or(|it| it == own) {
        (own, parent) = (parent, parent.parent()?);
    }
    let is_declared = match parent.kind() {
        "declaration" => {
            // A macro that is a statement of its own reads like the type of what follows it.
            let is_doubtful = field(parent, "type").is_some_and(|it| {
                code.in_macros.contains(&format!("#{}", code.of(it)))
                    || it.end_position().row < name.start_position().row
                        && code.is_macro(code.of(it))
            });
            is_field(own, &["declarator"]) && !is_doubtful && !mentions(code.of(parent), "extern")
        }
        "parameter_declaration" | "for_range_loop" => is_field(own, &["declarator", "name"]),
        "variable_declarator"
        | "var_spec"
        | "formal_parameter"
        | "catch_formal_parameter"
        | "enhanced_for_statement" => {
            is_field(own, &["name"]) && parent.parent()?.kind() != "field_declaration"
        }
        "required_parameter" => is_field(own, &["pattern"]) && parent.child(0) == Some(own),
        "formal_parameters" => true,
        "expression_list" => {
            is_field(parent, &["left"])
                && fields(parent.parent()?, "left")
                    .last()?
                    .next_sibling()
                    .is_some_and(|it| it.kind() == ":=")
        }
        _ => false,
    };
    let opens_scope = |it: &Node| {
        is_block(*it)
            || is_function(*it)
            || it.kind().ends_with("_statement")
            || matches!(it.kind(), "catch_clause" | "for_range_loop")
            || it.kind().ends_with("_case")
    };
    ancestors(name).find(opens_scope).filter(|_| is_declared)
}

/// The declaration within the function that a use of a name refers to.
pub(super) fn declaration_of<'c>(code: &Code<'c>, usage: Node<'c>) -> Option<Node<'c>> {
    let earlier = descendants(code.function).take_while(|it| it.start_byte() <= usage.start_byte());
    let same = earlier.filter(|it| it.kind() == "identifier" && code.of(*it) == code.of(usage));
    // In Go's `x := x`, the second is still the outer one.
    let is_complete = |it: &Node| {
        *it == usage
            || !code.has(LateScope)
            || ancestors(*it).nth(1).is_none_or(|it| {
                !it.kind().contains("var_") && it.kind() != "range_clause"
                    || it.end_byte() <= usage.start_byte()
            })
    };
    same.filter(|it| {
        scope(code, *it).is_some_and(|it| it.end_byte() >= usage.end_byte()) && is_complete(it)
    })
    .last()
}

/// Whether all these uses of one name are of the function's own variables, and no caller knows the name.
fn is_local(code: &Code, uses: &[Node]) -> bool {
    let is_under = |kinds: &[&str]| {
        uses.iter()
            .flat_map(|it| ancestors(*it).take_while(|it| *it != code.function))
            .any(|it| kinds.iter().any(|kind| it.kind().contains(kind)))
    };
    let is_assigned = |it: &Node| {
        let target = [*it].into_iter().chain(ancestors(*it)).find(|it| {
            !it.parent()
                .is_some_and(|it| matches!(it.kind(), "pattern_list" | "tuple_pattern"))
        });
        let binds = |it: Node| {
            is_field(it, &["left"])
                && it.parent().is_some_and(|it| {
                    matches!(
                        it.kind(),
                        "assignment" | "assignment_expression" | "for_statement"
                    )
                })
        };
        target.is_some_and(binds)
            && ancestors(*it).find(|it| is_function(*it)) == Some(code.function)
    };
    if code.has(ImplicitLocals) {
        let name = code.of(uses[0]);
        let is_printed = code.of(code.function).contains(&format!("{{{name}="));
        return uses.iter().any(is_assigned)
            && !is_printed
            && !name.starts_with("$_")
            && !is_under(&[
                "global",
                "nonlocal",
                "parameter",
                "import",
                "class",
                "decorator",
            ]);
    }
    let is_key = |it: &Node| {
        it.parent().is_some_and(|it| {
            it.kind() == "literal_element" && it.next_sibling().is_some_and(|it| it.kind() == ":")
        })
    };
    uses.iter()
        .all(|it| declaration_of(code, *it).is_some() && !is_key(it))
        && !is_under(&["ERROR", "class_body", "switch_label"])
}

pub(super) fn locals(code: &Code) -> Vec<Edit> {
    let (mut uses, mut blocked) = (BTreeMap::<&str, Vec<Node>>::new(), Vec::new());
    for node in descendants(code.function) {
        match node.kind() {
            _ if is_variable(code, node) => uses.entry(code.of(node)).or_default().push(node),
            "dynamic_variable_name" => return Vec::new(),
            "preproc_arg"
            | "shorthand_property_identifier"
            | "shorthand_property_identifier_pattern"
            | "ERROR"
            | "gnu_asm_expression" => blocked.extend(words(code.of(node)).map(|it| it.0)),
            // The grammar may have taken a variable for a type.
            "type_identifier" => blocked.push(code.of(node)),
            _ => {}
        }
    }
    let reflects = |it: Node| {
        !is_text(it)
            && it.child_count() == 0
            && !is_comment(it)
            && !is_field(it, &["property", "attribute"])
            && code.profile().reflection.contains(&code.of(it))
    };
    if descendants(code.function).any(reflects) {
        return Vec::new();
    }
    let is_free =
        |name: &str| !blocked.contains(&name) && !code.in_macros.contains(name) && name != "_";
    let edit = |(name, uses): (&str, Vec<Node>)| {
        let site = uses[0].start_byte()..uses[uses.len() - 1].end_byte();
        uses.iter().fold(Edit::new(name, site), |edit, it| {
            edit.replace(it.byte_range(), code.variable())
        })
    };
    uses.into_iter()
        .filter(|(name, uses)| is_free(name) && is_local(code, uses))
        .map(edit)
        .collect()
}

/// The functions of the file that this one is or calls, if no other file can call them.
pub(super) fn functions(code: &Code) -> Vec<Edit> {
    let named = |name: &String| {
        code.definitions
            .iter()
            .filter(|it| it.names.contains(name))
            .count()
    };
    let edit = |(name, start): (&String, usize)| {
        let places: Vec<usize> = words(code.text)
            .filter(|it| it.0 == name)
            .map(|it| it.1)
            .collect();
        let is_around = |it: &Definition| it.form == Form::Class && it.bytes.contains(&start);
        let is_private = frontend(code.language).is_private(&Head {
            name,
            words: &code.text[start..*places.iter().find(|it| **it >= start)?],
            before: &code.text[..start],
            is_in_class: code.definitions.iter().any(is_around),
        });
        // Every place is the definition or a call, and none is a member of something else.
        let is_call = |at: &usize| {
            let before = code.text[..*at].trim_end_matches(' ');
            let is_own = !before.ends_with(['.', '>', ':', '"', '\'', '$'])
                || ["this.", "$this->", "self::", "=>"]
                    .iter()
                    .any(|it| before.ends_with(it))
                    && (code.has(PrivateMethods) || before.ends_with("=>"));
            is_own && code.text[at + name.len()..].trim_start().starts_with('(')
        };
        let is_hidden = code.has(PrivateMethods) || !(code.is_shared)(name);
        let is_fit =
            is_private && places.iter().all(is_call) && !code.in_macros.contains(name) && is_hidden;
        is_fit.then(|| {
            places
                .iter()
                .fold(Edit::new(name, code.function.byte_range()), |edit, at| {
                    edit.replace(*at..at + name.len(), code.fresh)
                })
        })
    };
    let own = code
        .definitions
        .iter()
        .filter(|it| it.form == Form::Function)
        .filter_map(|it| Some((it.names.first()?, it.bytes.start)));
    own.filter(|(name, _)| mentions(code.of(code.function), name) && named(name) == 1)
        .filter_map(edit)
        .collect()
}
