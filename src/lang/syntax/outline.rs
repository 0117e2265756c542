//! The definitions and top-level statements of a file.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::{children, field, fields, is_comment, pruned};
use crate::source::SourceFile;

const FUNCTIONS: [&str; 6] = [
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "method_declaration",
    "method_definition",
    "constructor_declaration",
];
const CLOSURES: [&str; 6] = [
    "arrow_function",
    "function_expression",
    "func_literal",
    "anonymous_function",
    "lambda",
    "lambda_expression",
];
const CLASSES: [&str; 7] = [
    "class_definition",
    "class_declaration",
    "abstract_class_declaration",
    "interface_declaration",
    "enum_declaration",
    "record_declaration",
    "trait_declaration",
];
/// The kinds of node that declare their field `name`, or else their first child.
const DECLARATORS: [&str; 7] = [
    "variable_declarator",
    "const_spec",
    "var_spec",
    "type_spec",
    "type_alias_declaration",
    "const_element",
    "property_element",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Function,
    /// What holds methods.
    Class,
    Macro,
    /// A type, a constant or a variable.
    Data,
    /// Any other item outside functions.
    Statement,
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub form: Form,
    /// What it defines, perhaps nothing.
    pub names: Vec<String>,
    pub bytes: Range<usize>,
}

impl Definition {
    pub fn holds(&self, bytes: &Range<usize>) -> bool {
        self.bytes.start <= bytes.start && bytes.end <= self.bytes.end
    }

    /// As a sentence names it.
    pub fn label(&self) -> String {
        match (self.names.first(), self.form) {
            (Some(name), _) => format!("`{name}`"),
            (None, Form::Function) => "a function without a name".to_owned(),
            (None, _) => "a top-level statement".to_owned(),
        }
    }
}

pub(in crate::lang) fn outline(tree: &Tree, source: &SourceFile) -> Vec<Definition> {
    let mut found = Vec::new();
    // Each node, whether it is an item of the file or of a class, and whether it lies in a function.
    let mut pending = vec![(tree.root_node(), false, false)];
    while let Some((node, is_item, is_inside)) = pending.pop() {
        let (kind, text) = (node.kind(), |it: Node| {
            source.text[it.byte_range()].to_owned()
        });
        let own = field(node, "name").map(text).into_iter();
        let defined = match kind {
            _ if FUNCTIONS.contains(&kind) => Some((Form::Function, own.collect())),
            _ if CLOSURES.contains(&kind) && node.is_named() && !is_inside => Some((
                Form::Function,
                given_name(node).map(text).into_iter().chain(own).collect(),
            )),
            _ if CLASSES.contains(&kind) => Some((Form::Class, own.collect())),
            _ if is_item && !is_wrapper(node) => {
                let names: Vec<String> = declared(node, &source.text)
                    .into_iter()
                    .map(|it| text(it).trim_matches(['$', '\'', '"']).to_owned())
                    .collect();
                Some((
                    if names.is_empty() {
                        Form::Statement
                    } else {
                        Form::Data
                    },
                    names,
                ))
            }
            _ => None,
        };
        let is_function = matches!(defined, Some((Form::Function, _)));
        let holds_items = node == tree.root_node()
            || (is_item && is_wrapper(node))
            || node
                .parent()
                .is_some_and(|it| CLASSES.contains(&it.kind()) && field(it, "body") == Some(node));
        let whole = node
            .parent()
            .filter(|it| it.kind() == "decorated_definition")
            .unwrap_or(node);
        found.extend(defined.map(|(form, names)| Definition {
            form,
            names,
            bytes: whole.byte_range(),
        }));
        let inner = children(node)
            .into_iter()
            .rev()
            .filter(|it| !is_comment(*it) && it.kind() != "decorator");
        pending.extend(inner.map(|it| (it, holds_items, is_inside || is_function)));
    }
    found
}

/// Closures are functions too.
pub(crate) fn is_function(node: Node) -> bool {
    node.is_named() && (FUNCTIONS.contains(&node.kind()) || CLOSURES.contains(&node.kind()))
}

/// The name of the innermost function definition that holds a node.
pub(crate) fn enclosing_function<'s>(node: Node, source: &'s SourceFile) -> Option<&'s str> {
    let mut ancestors = std::iter::successors(Some(node), Node::parent);
    let function = ancestors.find(|node| node.kind() == "function_definition")?;
    let name = std::iter::successors(Some(function), |node| match node.kind() {
        "reference_declarator" | "parenthesized_declarator" => node.named_child(0),
        _ => node.child_by_field_name("declarator"),
    });
    source.text.get(name.last()?.byte_range())
}

/// What tells the function or class around some bytes from others of its name, the outermost first:
/// names, receivers, parameters and decorators, and for a closure what it is assigned or handed to.
pub(crate) fn headers<'t>(tree: &'t Tree, bytes: &Range<usize>) -> Vec<Node<'t>> {
    const NAMING: [&str; 9] = [
        "receiver",
        "object",
        "function",
        "name",
        "key",
        "left",
        "property",
        "declarator",
        "parameters",
    ];
    let root = tree.root_node();
    let inner = root.descendant_for_byte_range(bytes.start, bytes.end);
    let down = |it: &Node<'t>| it.child_with_descendant(inner.filter(|inner| inner != it)?);
    let mut around = Vec::from_iter(std::iter::successors(Some(root), down));
    let defines = |it: &Node| is_function(*it) || CLASSES.contains(&it.kind());
    around.truncate(around.iter().rposition(defines).map_or(0, |at| at + 1));
    let parts = |node: Node<'t>| match node.kind() {
        "decorated_definition" => children(node),
        // Such as the path of a route, and its guards. PHP wraps each argument.
        "arguments" | "argument_list" => {
            let mut all = children(node);
            all.retain(|it| !is_function(*it) && !it.named_child(0).is_some_and(is_function));
            all
        }
        _ => NAMING.iter().filter_map(|it| field(node, it)).collect(),
    };
    let is_beside = |it: &Node| it.end_byte() <= bytes.start || bytes.end <= it.start_byte();
    around
        .into_iter()
        .flat_map(parts)
        .filter(is_beside)
        .collect()
}

/// Whether a node only marks or groups the items in it.
fn is_wrapper(node: Node) -> bool {
    match node.kind() {
        "decorated_definition" | "enum_body_declarations" => true,
        "export_statement" => field(node, "declaration").is_some(),
        _ => false,
    }
}

/// The variable or the property that a closure is put in.
fn given_name(closure: Node) -> Option<Node> {
    let parent = closure.parent()?;
    let target = ["name", "key", "left", "property"]
        .into_iter()
        .find_map(|it| field(parent, it))
        .filter(|it| *it != closure)?;
    Some(field(target, "property").unwrap_or(target))
}

fn declared<'t>(item: Node<'t>, text: &str) -> Vec<Node<'t>> {
    let is_declaration = |it: Node| {
        it.kind().ends_with("declaration")
            || it.kind().ends_with("_list")
            || it.kind() == "expression_statement"
    };
    let names = |it: Node<'t>| match it.kind() {
        kind if DECLARATORS.contains(&kind) => Some(fields(it, "name"))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| Vec::from_iter(it.named_child(0))),
        "assignment" => Vec::from_iter(field(it, "left")),
        "function_call_expression" if text[it.byte_range()].starts_with("define") => {
            Vec::from_iter(field(it, "arguments").and_then(|it| it.named_child(0)))
        }
        _ => Vec::new(),
    };
    pruned(item, is_declaration)
        .flat_map(names)
        .filter(Node::is_named)
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::lang::frontend;
    use crate::source::{Language, SourceFile};

    #[test]
    fn every_language_gives_its_definitions() {
        for (file, text, expected) in [
            (
                "a.py",
                "import os\nA = 1\nclass B:\n  @c\n  def d(self):\n    return lambda: 1\n",
                "Statement: Data:A Class:B Function:d",
            ),
            (
                "a.php",
                "<?php\ndefine('A', 1);\nclass B { const C = 1; function d() {} }\nif ($e) { f(); }",
                "Statement: Data:A Class:B Data:C Function:d Statement:",
            ),
            (
                "a.go",
                "package a\nconst (\nB = 1\nC = 2\n)\ntype D struct{}\nfunc (d D) e() { f(func() {}) }",
                "Statement: Data:B,C Data:D Function:e",
            ),
            (
                "a.js",
                "export function a() {}\nexports.b = () => 1;\nget('/', () => {});",
                "Function:a Statement: Function:b Statement: Function:",
            ),
            (
                "a.java",
                "class A { int b = 1; A() {} void c() {} }",
                "Class:A Data:b Function:A Function:c",
            ),
            (
                "a.cpp",
                "#define A(x) \\\n {\nenum B { C = 1, D };\ntypedef struct { int e; } F;\nint g[] = {1};\nint h(int);\nnamespace i {\nclass J : K { public: J() : l(1), m{2} {} int n; };\n\
                 #if O\nstatic P(int) q(int r) {\n#else\nint q() {\n#endif\n}\nbool J::operator==(J s) const { }\n}\nt(u);\nif (v) { w = 1; } else x();",
                "Macro:A Data:B,C,D Data:F Data:g Data: Class:J Function:J Data:n Function:q Function:operator Statement: Statement: Statement:",
            ),
        ] {
            let found =
                frontend(Language::from_path(file).unwrap()).outline(&SourceFile::new(file, text));
            assert_eq!(
                found
                    .iter()
                    .map(|it| format!("{:?}:{}", it.form, it.names.join(",")))
                    .collect::<Vec<_>>()
                    .join(" "),
                expected
            );
        }
    }
}
