//! Functions, methods and closures.

use tree_sitter::Node;

use super::names::{Scope, THIS};
use super::{Php, child_of_kind, first};
use crate::ir::{Expr, ExprKind, Name, Traits};
use crate::lang::script::{Binding, Lower, field, global, named_type};
use crate::lang::syntax::{children, fields};

pub fn parameters(function: Node) -> Vec<Node> {
    let list = function.child_by_field_name("parameters");
    list.map(children).unwrap_or_default()
}

impl<'s> Php<'s> {
    /// With its `$`, and without an `&`.
    pub(super) fn parameter_name(&self, parameter: Node) -> &'s str {
        let name = parameter.child_by_field_name("name");
        self.cx
            .text(name.unwrap_or(parameter))
            .trim_start_matches(['&', ' '])
    }

    fn attributes(&self, declaration: Node) -> Vec<Name> {
        let groups = declaration.child_by_field_name("attributes").map(children);
        let attributes = groups.into_iter().flatten().flat_map(children);
        let names = attributes.filter_map(first);
        names.map(|name| self.unaliased(name)).collect()
    }

    fn traits(&self, function: Node, traits: Traits) -> Traits {
        let (all, skipped) = (parameters(function), usize::from(traits.has_receiver));
        let marked = all.iter().enumerate().flat_map(|(at, parameter)| {
            let marks = self.attributes(*parameter).into_iter();
            marks.map(move |mark| (at + skipped, mark))
        });
        Traits {
            is_variadic: all.iter().any(|last| last.kind() == "variadic_parameter"),
            by_reference: (all.iter().zip(skipped..))
                .filter(|(parameter, _)| child_of_kind(**parameter, "reference_modifier").is_some())
                .map(|(_, at)| at)
                .collect(),
            marks: self.attributes(function),
            param_marks: marked.collect(),
            ..traits
        }
    }

    fn bind_parameters(&mut self, function: Node) {
        for name in parameters(function)
            .into_iter()
            .flat_map(|it| fields(it, "name"))
        {
            self.cx.bind(name, Binding::Unique);
        }
    }

    fn declare_parameters(&mut self, function: Node) {
        self.bind_parameters(function);
        let mut promoted = Vec::new();
        for parameter in parameters(function) {
            let (name, span) = (self.parameter_name(parameter), self.cx.span(parameter));
            let ty = self.declared_type(parameter, "type");
            let value = self.cx.parameter(name, ty, span);
            if parameter.kind() == "property_promotion_parameter" {
                promoted.push((name.trim_start_matches('$'), value, span));
            }
        }
        for (name, value, span) in promoted {
            let this = self.variable(THIS, span);
            self.cx.assign(field(this, name, span), value, span);
        }
    }

    fn in_scope(&mut self, scope: Scope, lower: impl FnOnce(&mut Self)) {
        self.scopes.push(scope);
        lower(self);
        self.scopes.pop();
    }

    /// A named function is global wherever it is declared.
    pub(super) fn named_function(&mut self, node: Node, name: &str, traits: Traits) {
        let Some(body) = node.child_by_field_name("body") else {
            return self.scoped(|it| it.bind_parameters(node));
        };
        let (span, returns) = (self.cx.span(node), self.declared_type(node, "return_type"));
        let receiver = traits.owner.clone().filter(|_| traits.has_receiver);
        let traits = self.traits(node, traits);
        self.function(name, returns, traits, span, |it| {
            it.in_scope(Scope::default(), |it| {
                if let Some(class) = receiver {
                    let name = node.child_by_field_name("name").unwrap_or(node);
                    it.cx.parameter(THIS, named_type(&class), it.cx.span(name));
                }
                it.declare_parameters(node);
                it.statement(body);
            })
        });
    }

    pub(super) fn lambda(&mut self, node: Node) -> Option<Expr> {
        let (span, body) = (self.cx.span(node), node.child_by_field_name("body")?);
        let is_arrow = node.kind() == "arrow_function";
        let mut scope = Scope {
            is_arrow,
            ..Scope::default()
        };
        let mut copied = Vec::new();
        let uses = child_of_kind(node, "anonymous_function_use_clause").map(children);
        for used in uses.into_iter().flatten() {
            let name = self.cx.text(used).trim_start_matches(['&', ' ']);
            // This makes the variable, if the closure is the first to name it.
            let is_global = matches!(self.variable(name, span).kind, ExprKind::Global(_));
            if used.kind() == "by_ref" {
                scope.shared.insert(name.into());
            } else {
                copied.push((name, is_global, self.cx.span(used)));
            }
        }
        let traits = self.traits(node, Traits::default());
        Some(self.closure("<closure>", traits, span, |it| {
            it.in_scope(scope, |it| {
                it.declare_parameters(node);
                for (name, is_global, span) in copied {
                    let outer = it.cx.variable(name, span).filter(|_| !is_global);
                    let outer = outer.unwrap_or_else(|| global(name, span));
                    let copy = it.cx.declare(name, outer.ty.clone(), span);
                    it.cx.assign(copy, outer, span);
                }
                if is_arrow {
                    let value = it.expression(body);
                    it.cx.return_value(Some(value), it.cx.span(body));
                } else {
                    it.statement(body);
                }
            })
        }))
    }
}
