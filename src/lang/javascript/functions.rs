//! Functions, their parameters and their declared types.

use tree_sitter::Node;

use super::calls::arguments;
use super::{Script, first, part};
use crate::ir::{CONSTRUCTOR, Expr, Name, Traits, Type};
use crate::lang::script::{Lower, field, named_type};
use crate::lang::syntax::{children, fields};

/// Types that say nothing of which library or class a value belongs to.
const SHAPELESS: [&str; 9] = [
    "Array", "Function", "Object", "Omit", "Partial", "Pick", "Promise", "Record", "String",
];

/// The pattern of a parameter, without its type and default.
fn pattern(parameter: Node) -> Node {
    let inner = part(parameter, "pattern").or_else(|| part(parameter, "left"));
    inner.unwrap_or(parameter)
}

pub fn parameters(function: Node) -> Vec<Node> {
    let mut all = part(function, "parameters").map_or(Vec::new(), children);
    all.extend(part(function, "parameter"));
    all.retain(|node| pattern(*node).kind() != "this" && node.kind() != "decorator");
    all
}

impl<'s> Script<'s> {
    /// A dotted name, with the label of the import that it starts with.
    pub(super) fn qualified(&self, node: Node) -> Name {
        let text = self.cx.text(node);
        let (head, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
        let head = self.cx.imports.get(head).map_or(head, |label| label);
        format!("{head}{rest}").into()
    }

    /// The type in the annotation of a parameter, variable or field.
    pub(super) fn declared_type(&self, node: Node) -> Type {
        let annotation = node.child_by_field_name("type").and_then(first);
        annotation.map_or(Type::Unknown, |ty| self.type_of(ty))
    }

    fn type_of(&self, node: Node) -> Type {
        let is_nothing = |ty: &Node| matches!(self.cx.text(*ty), "null" | "undefined");
        let inner = match (node.kind(), self.cx.text(node)) {
            (_, "number" | "boolean" | "bigint") => return Type::INT,
            ("type_identifier" | "nested_type_identifier", name) if !SHAPELESS.contains(&name) => {
                return named_type(&self.qualified(node));
            }
            ("generic_type" | "parenthesized_type", _) => first(node),
            ("union_type", _) if children(node).pop().is_some_and(|ty| is_nothing(&ty)) => {
                first(node)
            }
            _ => None,
        };
        inner.map_or(Type::Unknown, |ty| self.type_of(ty))
    }

    pub(super) fn mark(&self, decorator: Node) -> Option<Name> {
        let inner = first(decorator)?;
        Some(self.qualified(part(inner, "function").unwrap_or(inner)))
    }

    fn marks(&self, node: Node) -> Vec<Name> {
        let decorators = fields(node, "decorator").into_iter();
        decorators.filter_map(|it| self.mark(it)).collect()
    }

    /// The classes that a parameter's decorators are given, as in `@Param("id", ParseIntPipe)`.
    fn pipes(&self, parameter: Node) -> Vec<Name> {
        let calls = fields(parameter, "decorator").into_iter().filter_map(first);
        let classes = calls
            .flat_map(arguments)
            .map(|it| part(it, "constructor").unwrap_or(it));
        classes
            .filter(|it| it.kind() == "identifier")
            .map(|it| self.qualified(it))
            .collect()
    }

    fn traits(&self, function: Node, has_receiver: bool) -> Traits {
        let all = parameters(function);
        let param_marks = all.iter().enumerate().flat_map(|(position, parameter)| {
            let marks = self
                .marks(*parameter)
                .into_iter()
                .chain(self.pipes(*parameter));
            marks.map(move |mark| (position + usize::from(has_receiver), mark))
        });
        let is_rest = |last: &Node| pattern(*last).kind() == "rest_pattern";
        Traits {
            has_receiver,
            is_variadic: all.last().is_some_and(is_rest),
            marks: self.marks(function),
            param_marks: param_marks.collect(),
            ..Traits::default()
        }
    }

    /// A function outside all others.
    pub(super) fn named_function(&mut self, name: &str, node: Node, is_private: bool) {
        let mut traits = Traits {
            is_private,
            ..Traits::default()
        };
        if self.prototypes.contains(name) {
            self.prototype_class(name);
            (traits.owner, traits.has_receiver) = (Some(name.into()), true);
            return self.method(CONSTRUCTOR, node, traits);
        }
        self.method(name, node, traits);
    }

    /// `declared` is what the function's surroundings say of it.
    pub(super) fn method(&mut self, name: &str, node: Node, declared: Traits) {
        let (own, span) = (self.traits(node, declared.has_receiver), self.cx.span(node));
        let receiver = declared.owner.clone().filter(|_| declared.has_receiver);
        let traits = Traits {
            owner: declared.owner,
            is_private: declared.is_private,
            marks: [declared.marks, own.marks].concat(),
            ..own
        };
        let outer = std::mem::replace(&mut self.has_receiver, receiver.is_some());
        self.function(name, Type::Unknown, traits, span, |it| {
            if let Some(class) = receiver {
                it.cx.parameter("this", named_type(&class), span);
            }
            it.function_body(node);
        });
        self.has_receiver = outer;
    }

    pub(super) fn function_value(&mut self, node: Node) -> Expr {
        let name = part(node, "name").map_or("", |name| self.cx.text(name));
        let (traits, span) = (self.traits(node, false), self.cx.span(node));
        let outer = self.has_receiver;
        self.has_receiver &= node.kind() == "arrow_function";
        let closure = self.closure(name, traits, span, |it| it.function_body(node));
        self.has_receiver = outer;
        closure
    }

    fn function_body(&mut self, node: Node) {
        let all = parameters(node);
        let values: Vec<Expr> = all.iter().map(|it| self.parameter(*it)).collect();
        for (parameter, value) in all.into_iter().zip(values) {
            let span = self.cx.span(parameter);
            if let Some(name) = self.parameter_property(parameter) {
                let place = field(self.this(span), name, span);
                self.cx.assign(place, value, span);
            } else if self.parameter_name(parameter).is_none() {
                self.declare(Some(pattern(parameter)), Type::Unknown);
                self.bind(pattern(parameter), value);
            }
            // A default sees the parameters before it.
            let start = self.cx.code().current();
            self.remainder(parameter, start);
        }
        match node.child_by_field_name("body") {
            Some(body) if body.kind() == "statement_block" => {
                self.hoist_variables(body);
                self.body(body);
            }
            Some(body) => {
                let value = self.expression(body);
                self.cx.return_value(Some(value), self.cx.span(body));
            }
            None => {}
        }
    }

    fn parameter_name(&self, parameter: Node) -> Option<&'s str> {
        let mut name = pattern(parameter);
        if name.kind() == "rest_pattern" {
            name = first(name)?;
        }
        matches!(name.kind(), "identifier" | "undefined").then(|| self.cx.text(name))
    }

    fn parameter(&mut self, node: Node) -> Expr {
        let name = self.parameter_name(node).unwrap_or("<pattern>");
        self.note_names(pattern(node));
        // Projects extend the types of requests under names of their own, so these names say more.
        let ty = match name {
            "req" | "res" => Type::Unknown,
            _ => self.declared_type(node),
        };
        self.cx.parameter(name, ty, self.cx.span(node))
    }

    /// The field that a parameter such as `private name` declares.
    pub(super) fn parameter_property(&self, parameter: Node) -> Option<&'s str> {
        let is_property = ["accessibility_modifier", "readonly"]
            .iter()
            .any(|token| super::has_token(parameter, token));
        self.parameter_name(parameter).filter(|_| is_property)
    }
}
