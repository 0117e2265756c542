//! Functions, classes, their decorators and their declared types.

use std::mem;
use std::rc::Rc;

use tree_sitter::Node;

use super::scope::{Scope, bound_names};
use super::{Python, first, last_part};
use crate::ir::{CONSTRUCTOR, Class, Expr, Name, Traits, Type};
use crate::lang::script::{Binding, Lower, named_type};
use crate::lang::syntax::children;

/// Types whose text is never harmful.
const NUMBERS: [&str; 10] = [
    "int",
    "long",
    "float",
    "bool",
    "complex",
    "Decimal",
    "UUID",
    "date",
    "datetime",
    "timedelta",
];

/// Text and containers. Their name says nothing about where a value comes from.
const PLAIN: &str = "str bytes bytearray unicode Text AnyStr Any object list List dict Dict set Set \
    frozenset tuple Tuple Sequence Iterable Iterator Collection Mapping MutableMapping Callable \
    Union PathLike";

/// What a framework hands to a handler, and the client does not send.
const SUPPLIED: [&str; 6] = [
    "Request",
    "HttpRequest",
    "Response",
    "BackgroundTasks",
    "Session",
    "AsyncSession",
];

#[derive(Clone, Copy)]
struct Parameter<'t> {
    /// A name, or in Python 2 a tuple of names.
    target: Node<'t>,
    annotation: Option<Node<'t>>,
    default: Option<Node<'t>>,
    /// `*args` or `**kwargs`.
    collects: bool,
}

fn parameters(function: Node) -> Vec<Parameter> {
    let list = function.child_by_field_name("parameters").map(children);
    let parameter = |node| {
        let target = match Node::kind(&node) {
            "keyword_separator" | "positional_separator" => return None,
            "typed_parameter" | "default_parameter" | "typed_default_parameter" => first(node)?,
            _ => node,
        };
        let collects = target.kind().ends_with("splat_pattern");
        Some(Parameter {
            target: if collects { first(target)? } else { target },
            annotation: node.child_by_field_name("type"),
            default: node.child_by_field_name("value"),
            collects,
        })
    };
    list.into_iter().flatten().filter_map(parameter).collect()
}

/// The name and the arguments of `Name[..]`, which has two forms in the grammar.
fn generic(mut node: Node) -> (Node, Vec<Node>) {
    while node.kind() == "type"
        && let Some(inner) = first(node)
    {
        node = inner;
    }
    match (node.kind(), &children(node)[..]) {
        ("generic_type", [name, arguments]) => (*name, children(*arguments)),
        ("subscript", [name, arguments @ ..]) => (*name, arguments.to_vec()),
        _ => (node, Vec::new()),
    }
}

impl<'s> Python<'s> {
    /// `whole` is the definition with its decorators.
    pub(super) fn define(&mut self, node: Node, whole: Node) -> Option<()> {
        let name = self.cx.text(node.child_by_field_name("name")?);
        let body = node.child_by_field_name("body")?;
        if node.kind() == "class_definition" {
            self.class(name, node, body);
            return Some(());
        }
        let (span, parameters) = (self.cx.span(whole), parameters(node));
        let mut decorators = children(whole);
        decorators.retain(|it| it.kind() == "decorator");
        let marks: Vec<Name> = decorators
            .iter()
            .filter_map(|it| self.mark(first(*it)?))
            .collect();
        let (class, is_top) = (self.scope.class, self.cx.is_top());
        let has_receiver = parameters.first().is_some_and(|first| match class {
            Some(_) => !first.collects && !marks.iter().any(|it| &**it == "staticmethod"),
            None => is_top && matches!(self.cx.text(first.target), "self" | "cls"),
        });
        let traits = Traits {
            by_reference: Vec::new(),
            owner: class.map(Name::from),
            has_receiver,
            is_private: name.starts_with('_') && !name.ends_with("__") && !self.is_fragment,
            is_variadic: parameters.last().is_some_and(|last| last.collects),
            param_marks: self.parameter_marks(&parameters, &marks, &decorators),
            marks,
        };
        let lower = |it: &mut Self| it.callable(&parameters, has_receiver, body);
        if class.is_none() && !is_top {
            let closure = self.closure(name, traits, span, lower);
            self.write(name, closure, span);
        } else {
            let is_constructor = name == "__init__" && has_receiver;
            let name = if is_constructor { CONSTRUCTOR } else { name };
            let returns = node.child_by_field_name("return_type");
            let returns = returns.map_or(Type::Unknown, |it| self.declared_type(it));
            self.function(name, returns, traits, span, lower);
        }
        Some(())
    }

    pub(super) fn lambda(&mut self, node: Node) -> Option<Expr> {
        let (body, parameters) = (node.child_by_field_name("body")?, parameters(node));
        let traits = Traits {
            is_variadic: parameters.last().is_some_and(|last| last.collects),
            ..Traits::default()
        };
        Some(self.closure("<lambda>", traits, self.cx.span(node), |it| {
            it.callable(&parameters, false, body)
        }))
    }

    fn callable(&mut self, parameters: &[Parameter], has_receiver: bool, body: Node) {
        let receiver = has_receiver.then(|| self.cx.text(parameters[0].target));
        let inner = Scope {
            receiver: receiver.or(self.scope.receiver),
            ..Scope::default()
        };
        let outer = mem::replace(&mut self.scope, inner);
        let substitutes = mem::take(&mut self.substitutes);
        self.declare_parameters(parameters, outer.class.filter(|_| has_receiver));
        self.hoist(body);
        if body.kind() == "block" {
            self.block(body);
        } else {
            let value = self.expression(body);
            self.cx.return_value(Some(value), self.cx.span(body));
        }
        (self.scope, self.substitutes) = (outer, substitutes);
    }

    fn declare_parameters(&mut self, parameters: &[Parameter], class: Option<&str>) {
        for name in parameters.iter().flat_map(|it| bound_names(it.target)) {
            self.cx.bind(name, Binding::Unique);
        }
        // Only one parameter can collect, so `**kwargs` shares that of `*args`.
        let (own, shared) = match parameters {
            [.., args, kwargs] if args.collects && kwargs.collects => {
                (&parameters[..parameters.len() - 1], Some(kwargs.target))
            }
            _ => (parameters, None),
        };
        let mut copies = Vec::new();
        for (position, parameter) in own.iter().enumerate() {
            let ty = match (class, parameter.annotation) {
                (Some(class), _) if position == 0 => named_type(class),
                (_, Some(annotation)) if !parameter.collects => self.declared_type(annotation),
                _ => Type::Unknown,
            };
            let name = self.cx.text(parameter.target);
            let value = self.cx.parameter(name, ty, self.cx.span(parameter.target));
            if parameter.target.kind() == "identifier" {
                self.scope.names.insert(name);
            } else {
                copies.push((parameter.target, value.clone()));
            }
            if position + 1 == own.len() {
                copies.extend(shared.map(|target| (target, value)));
            }
        }
        for (target, value) in copies {
            let span = self.cx.span(target);
            for name in bound_names(target) {
                self.cx.declare(self.cx.text(name), Type::Unknown, span);
                self.scope.names.insert(self.cx.text(name));
            }
            self.bind(target, value, span);
        }
    }

    /// A call as a default or in `Annotated` says where a parameter comes from: `q = Query()`.
    fn origins(&self, parameter: &Parameter) -> Vec<Name> {
        let notes = parameter
            .annotation
            .into_iter()
            .flat_map(|it| generic(it).1);
        let notes = notes.map(|it| generic(it).0).chain(parameter.default);
        let calls = notes.filter(|it| it.kind() == "call");
        calls.filter_map(|call| self.mark(call)).collect()
    }

    /// In a handler that is sent a body, FastAPI takes a model without an origin for `Body()`.
    fn parameter_marks(
        &self,
        parameters: &[Parameter],
        own: &[Name],
        decorators: &[Node],
    ) -> Vec<(usize, Name)> {
        let has_body = own.iter().any(|mark| {
            mark.contains('.')
                && !mark.contains("mock")
                && matches!(last_part(mark), "post" | "put" | "patch")
        });
        let mut marks = Vec::new();
        for (position, parameter) in parameters.iter().enumerate() {
            let mut origins = self.origins(parameter);
            if has_body
                && origins.is_empty()
                && let Some(Type::Record(class)) =
                    parameter.annotation.map(|it| self.declared_type(it))
                && !SUPPLIED.contains(&last_part(&class.name))
                && !class.name.ends_with("Dep")
            {
                origins.push("Body".into());
            }
            origins.extend(self.converter(parameter, decorators));
            marks.extend(origins.into_iter().map(|mark| (position, mark)));
        }
        marks
    }

    /// The mark `<int>`, for a parameter `n` that every route which names it has as `<int:n>`.
    fn converter(&self, parameter: &Parameter, decorators: &[Node]) -> Option<Name> {
        let name = self.cx.text(parameter.target);
        let routes = decorators.iter().map(|it| self.cx.text(*it));
        let fields = routes.flat_map(|route| route.split('<').skip(1));
        let mut converters = fields.filter_map(|field| {
            let field = field.split_once('>')?.0;
            let (converter, named) = field.rsplit_once(':').unwrap_or(("", field));
            converter.split('(').next().filter(|_| named == name)
        });
        let first = converters.next()?;
        converters
            .all(|other| other == first)
            .then(|| format!("<{first}>").into())
    }

    /// After `app = Flask(..)`, the mark of `@app.get(..)` is `flask.Flask.get`.
    fn mark(&self, node: Node) -> Option<Name> {
        let label = self.label(node.child_by_field_name("function").unwrap_or(node))?;
        let resolved = label
            .rsplit_once('.')
            .and_then(|(owner, method)| Some(format!("{}.{method}", self.instances.get(owner)?)));
        Some(resolved.unwrap_or(label).as_str().into())
    }

    fn class(&mut self, name: &'s str, node: Node, body: Node) {
        let bases = node.child_by_field_name("superclasses").map(children);
        let bases: Vec<Name> = (bases.into_iter().flatten())
            .filter_map(|base| Some(self.label(generic(base).0)?.as_str().into()))
            .collect();
        let field = |statement| {
            let assignment = first(statement).filter(|it| it.kind() == "assignment")?;
            let ty = self.declared_type(assignment.child_by_field_name("type")?);
            Some((self.cx.text(first(assignment)?).into(), ty))
        };
        let class = Class {
            name: name.into(),
            fields: children(body).into_iter().filter_map(field).collect(),
            is_enum: bases.iter().any(|base| base.ends_with("Enum")),
            bases,
        };
        self.cx.classes.push(Rc::new(class));
        let inner = Scope {
            class: Some(name),
            ..Scope::default()
        };
        let outer = mem::replace(&mut self.scope, inner);
        self.scoped(|it| {
            it.hoist(body);
            it.block(body);
        });
        self.scope = outer;
    }

    pub(super) fn declared_type(&self, annotation: Node) -> Type {
        let (node, arguments) = generic(annotation);
        if matches!(node.kind(), "binary_operator" | "union_type") {
            let mut choices = children(node);
            choices.retain(|it| self.cx.text(*it) != "None");
            return match choices[..] {
                [only] => self.declared_type(only),
                _ => Type::Unknown,
            };
        }
        let Some(label) = self.label(node) else {
            return Type::Unknown;
        };
        match (last_part(&label), arguments.first()) {
            ("Optional" | "Annotated" | "Final" | "ClassVar", Some(inner)) => {
                self.declared_type(*inner)
            }
            // One of a few constants is as harmless as a number.
            (name, _) if NUMBERS.contains(&name) || name == "Literal" => Type::INT,
            (name, _) if PLAIN.split_whitespace().any(|plain| plain == name) => Type::Unknown,
            _ => named_type(&label),
        }
    }
}
