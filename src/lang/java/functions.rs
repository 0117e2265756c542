//! Methods, constructors, lambdas and method references.

use tree_sitter::Node;

use super::names::{THIS, array, is_capitalised, simple};
use super::{Java, children, first, has_modifier};
use crate::ir::{CONSTRUCTOR, Expr, Traits, Type};
use crate::lang::script::{Lower, field, global, named_type};

/// `Type::name` does not tell an instance method from a static one. These start the usual names of
/// the former. Either reading passes the data on.
const INSTANCE_PREFIXES: [&str; 9] = [
    "get",
    "is",
    "to",
    "trim",
    "strip",
    "length",
    "normalize",
    "delete",
    "exists",
];

/// A parameter of one of these types is data, as an array is, and no object with a behaviour.
const CONTAINERS: [&str; 7] = [
    "List",
    "ArrayList",
    "Set",
    "Collection",
    "Iterable",
    "Map",
    "HashMap",
];

pub fn parameters(node: Node) -> Vec<Node> {
    match node.child_by_field_name("parameters") {
        Some(single) if single.kind() == "identifier" => vec![single],
        Some(list) => (children(list).into_iter())
            .filter(|it| it.kind() != "receiver_parameter")
            .collect(),
        None => Vec::new(),
    }
}

fn is_variadic(parameters: &[Node]) -> bool {
    parameters.iter().any(|it| it.kind() == "spread_parameter")
}

impl<'s> Java<'s> {
    pub(super) fn method(&mut self, node: Node) -> Option<()> {
        let Some(body) = node.child_by_field_name("body") else {
            self.scoped(|it| {
                parameters(node)
                    .iter()
                    .for_each(|own| _ = it.bind_local(*own))
            });
            return Some(());
        };
        let name = match node.kind() {
            "constructor_declaration" => CONSTRUCTOR,
            _ => self.part(node, "name")?,
        };
        let (owner, span) = (self.owners.last().map(|it| it.name), self.cx.span(node));
        let receiver = owner.filter(|_| !has_modifier(node, "static"));
        let parameters = parameters(node);
        let mut param_marks = Vec::new();
        for (position, parameter) in parameters.iter().enumerate() {
            let position = position + usize::from(receiver.is_some());
            param_marks.extend(
                self.parameter_marks(node, *parameter)
                    .into_iter()
                    .map(|it| (position, it)),
            );
        }
        let traits = Traits {
            by_reference: Vec::new(),
            owner: owner.map(Into::into),
            has_receiver: receiver.is_some(),
            is_private: has_modifier(node, "private"),
            is_variadic: is_variadic(&parameters),
            marks: self.method_marks(node),
            param_marks,
        };
        let returns = self.declared_type(node, node);
        self.function(name, returns, traits, span, |it| {
            if let Some(class) = receiver {
                it.cx.parameter(THIS, named_type(class), span);
            }
            for parameter in parameters {
                it.parameter(parameter);
            }
            it.statement(body);
        });
        Some(())
    }

    pub(super) fn parameter(&mut self, node: Node) -> (&'s str, Expr) {
        let ty = match self.declared_type(node, node) {
            _ if node.kind() == "spread_parameter" => array(),
            Type::Record(class) if CONTAINERS.contains(&simple(&class.name)) => array(),
            ty => ty,
        };
        let name = self.bind_local(node);
        (name, self.cx.parameter(name, ty, self.cx.span(node)))
    }

    /// A lambda, or a method of an anonymous class.
    pub(super) fn lambda(&mut self, name: &str, node: Node) -> Expr {
        let (parameters, span) = (parameters(node), self.cx.span(node));
        let traits = Traits {
            is_variadic: is_variadic(&parameters),
            ..Traits::default()
        };
        self.closure(name, traits, span, |it| {
            for parameter in parameters {
                it.parameter(parameter);
            }
            match node.child_by_field_name("body") {
                Some(body) if body.kind() == "block" => it.statement(body),
                Some(body) => {
                    let value = it.expression(body);
                    it.cx.return_value(Some(value), it.cx.span(body));
                }
                None => {}
            }
        })
    }

    /// `owner::name`, as the lambda that makes the call.
    pub(super) fn reference(&mut self, node: Node) -> Option<Expr> {
        let (owner, span) = (first(node)?, self.cx.span(node));
        let name = self.cx.text(node.children(&mut node.walk()).last()?);
        let written = self.cx.text(owner);
        let is_type = owner.kind().contains("type")
            || is_capitalised(simple(written))
                && simple(written).contains(char::is_lowercase)
                && matches!(owner.kind(), "identifier" | "field_access");
        let declared = (self.owners.iter().rev())
            .find(|it| written == THIS || written == it.name)
            .and_then(|it| it.methods.get(name)?.first());
        let is_unbound = is_type
            && declared.map_or_else(
                || name != "get" && INSTANCE_PREFIXES.iter().any(|it| name.starts_with(it)),
                |method| !method.is_static,
            );
        let arity = declared.map_or(usize::from(!is_unbound), |method| method.arity);
        Some(self.closure(name, Traits::default(), span, |it| {
            let ty = it.ty(Some(owner));
            let receiver = is_unbound.then(|| it.cx.parameter("<receiver>", ty, span));
            let args = (0..arity)
                .map(|at| it.cx.parameter(&format!("<{at}>"), Type::Unknown, span))
                .collect();
            let owner = match receiver {
                Some(receiver) => receiver,
                None if is_type => global(&it.type_label(owner), span),
                None => it.expression(owner),
            };
            let target = match name {
                "new" => owner,
                _ => field(owner, name, span),
            };
            let value = it.cx.call(target, args, Vec::new(), span);
            it.cx.return_value(Some(value), span);
        }))
    }
}
