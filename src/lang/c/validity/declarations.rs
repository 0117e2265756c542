//! The declarations within a function.

use super::statements::Flow;
use super::walk::Walk;
use crate::lang::c::lower::{children, fields};
use crate::lang::c::token::Token;
use crate::lang::c::tree::Node;
use crate::lang::defect::{Certainty, Flaw};

/// A name that a function declares.
#[derive(Clone, Copy, Default)]
pub struct Local {
    /// It may be declared again: it is a function, a type or `extern`, or only a guess.
    pub is_repeatable: bool,
    /// How many `*` and `[]` its declarator has.
    pub levels: usize,
    /// What is left after all `levels` is `const`.
    pub is_const: bool,
    /// In C++, no jump may pass its declaration.
    pub is_initialised: bool,
}

const GUESS: Local = Local {
    is_repeatable: true,
    levels: 0,
    is_const: false,
    is_initialised: false,
};

impl<'w> Walk<'w> {
    /// Walks a node if it is a declaration.
    pub(super) fn declaration(&mut self, node: Node<'w>) -> bool {
        match node.kind() {
            "declaration"
            | "type_definition"
            | "parameter_declaration"
            | "optional_parameter_declaration"
            | "variadic_parameter_declaration" => self.declarators(node),
            "function_definition" => self.nested_function(node),
            "struct_specifier" | "union_specifier" | "class_specifier" | "enum_specifier" => {
                self.specifier(node)
            }
            "alias_declaration"
            | "using_declaration"
            | "namespace_alias_definition"
            | "macro_type_specifier" => self.declare_words(node),
            "template_declaration" | "namespace_definition" | "linkage_specification" => {
                let message = format!("`{}` cannot stand inside a function", self.quote(node));
                self.report(Flaw::Misplaced, node.kind(), node, message);
            }
            "abstract_function_declarator" => self.field(node, "declarator"),
            _ => return false,
        }
        true
    }

    /// A function or a lambda. Its parameters share the scope of its outermost block.
    pub(super) fn function(&mut self, node: Node<'w>) {
        let outer = std::mem::take(&mut self.flow);
        self.flow = Flow::of(node.kind() == "lambda_expression" || !self.scopes.is_empty());
        self.damage(node);
        self.in_scope(|it| {
            for part in ["captures", "template_parameters"] {
                node.child_by_field_name(part)
                    .inspect(|part| it.declare_words(*part));
            }
            let mut declarator = node.child_by_field_name("declarator");
            while let Some(outer) =
                declarator.filter(|it| it.child_by_field_name("parameters").is_none())
            {
                declarator = inner(outer);
            }
            let list = declarator.and_then(|it| it.child_by_field_name("parameters"));
            list.inspect(|list| it.damage(*list));
            for parameter in list.into_iter().flat_map(children) {
                match parameter.kind() {
                    "identifier" => it.declare_words(parameter),
                    // In the old style, a name without a type.
                    _ if parameter.named_child_count() == 1 => it.declare_words(parameter),
                    _ => it.visit(parameter),
                }
            }
            children(node)
                .filter(|it| it.kind() == "declaration")
                .for_each(|old| it.visit(old));
            node.child_by_field_name("body")
                .inspect(|body| it.block(*body));
        });
        self.labels();
        self.flow = outer;
    }

    fn nested_function(&mut self, node: Node<'w>) {
        let head = self.file.line_at(self.parsed.span(node));
        let message = format!("a function is defined inside another: `{head}`");
        self.report(Flaw::Misplaced, "function", node, message);
        self.function(node);
    }

    fn specifier(&mut self, node: Node<'w>) {
        let Some(body) = node.child_by_field_name("body") else {
            return;
        };
        node.child_by_field_name("name")
            .inspect(|name| self.declare_words(*name));
        let mut pending = vec![body];
        while let Some(node) = pending.pop() {
            self.damage(node);
            match node
                .child_by_field_name("name")
                .filter(|_| node.kind() == "enumerator")
            {
                Some(name) => self.declare_words(name),
                None => pending.extend(children(node)),
            }
        }
    }

    /// Takes every word of a node that is not understood for a name that it declares.
    pub(super) fn declare_words(&mut self, node: Node<'w>) {
        let words = self.text(node).split([' ', '\n']);
        if let Some(scope) = self.scopes.last_mut() {
            for word in words {
                scope.entry(word).or_insert(GUESS);
            }
        }
    }

    pub(super) fn declarators(&mut self, node: Node<'w>) {
        let has = |word: &str| children(node).any(|child| self.text(child) == word);
        let base = Local {
            is_repeatable: has("extern") || node.kind() == "type_definition",
            levels: 0,
            is_const: has("const"),
            is_initialised: false,
        };
        let is_automatic = !has("static");
        self.field(node, "type");
        for declarator in fields(node, "declarator") {
            let value = declarator.child_by_field_name("value");
            let is_initialised = value.is_some() && is_automatic;
            let name = self.declarator(
                declarator,
                Local {
                    is_initialised,
                    ..base
                },
            );
            name.inspect(|name| self.needs_use(*name));
            if let Some(value) = value {
                self.visit(value);
                name.inspect(|name| self.converts(value, self.type_of(*name)));
            }
        }
        self.field(node, "value");
        self.field(node, "default_value");
    }

    /// Reports a plain variable that nothing names again, if the project forbids that.
    fn needs_use(&mut self, name: Node) {
        let (text, ty) = (self.text(name), self.type_of(name));
        let is_plain = ty.int().is_some()
            || self.local(text).is_some_and(|it| it.levels > 0) && self.is_value(ty);
        if !is_plain || self.file.only_certain || !self.file.in_focus(self.parsed.span(name)) {
            return;
        }
        let is_once = |tokens: &[Token]| tokens.iter().filter(|it| it.is(text)).count() == 1;
        let is_marked = || {
            self.file
                .line_at(self.parsed.span(name))
                .to_lowercase()
                .contains("unused")
        };
        let written = self.file.written_in(self.item.span());
        if is_once(self.item.tokens())
            && is_once(written)
            && self.file.surroundings().forbids_unused
            && !is_marked()
        {
            let message = format!("`{text}` is never used, which a `#pragma` makes an error");
            self.report(Flaw::Unused, text, name, message);
        }
    }

    /// Declares the name in a declarator, and gives it.
    fn declarator(&mut self, mut node: Node<'w>, mut local: Local) -> Option<Node<'w>> {
        loop {
            self.damage(node);
            match node.kind() {
                "identifier" | "type_identifier" | "primitive_type" => break,
                "pointer_declarator" => local.levels += 1,
                "array_declarator" => {
                    local.levels += 1;
                    self.field(node, "size");
                }
                "function_declarator" => {
                    local = GUESS;
                    // In C++ these may be a constructor's arguments.
                    let list = node
                        .child_by_field_name("parameters")
                        .filter(|_| self.file.cpp);
                    list.into_iter()
                        .flat_map(children)
                        .for_each(|it| self.field(it, "type"));
                }
                "structured_binding_declarator" | "qualified_identifier" => {
                    self.declare_words(node);
                    return None;
                }
                _ => {}
            }
            node = inner(node)?;
        }
        let name = self.text(node);
        self.is_keyword(node);
        let earlier = self.scopes.last_mut()?.insert(name, local);
        if earlier.is_some_and(|it| !it.is_repeatable) && !local.is_repeatable && !node.is_missing()
        {
            let message = format!("`{name}` is declared twice in one scope");
            self.report_as(Certainty::Certain, Flaw::Redeclared, name, node, message);
        }
        Some(node)
    }
}

/// The declarator within a declarator.
fn inner(node: Node) -> Option<Node> {
    match node.kind() {
        "reference_declarator" | "parenthesized_declarator" | "variadic_declarator" => {
            children(node).last()
        }
        "attributed_declarator" => node.named_child(0),
        _ => node.child_by_field_name("declarator"),
    }
}
