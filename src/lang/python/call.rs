//! Calls, and the builtins that only build or take apart values.

use tree_sitter::Node;

use super::literal::{any_element, list, some_number};
use super::{Python, first};
use crate::ir::{CONSTRUCTOR, Expr, ExprKind, Name, Span};
use crate::lang::script::{KEY, Lower, collection, field, string};
use crate::lang::syntax::children;

pub(super) fn arguments(call: Node) -> Vec<Node> {
    match call.child_by_field_name("arguments") {
        Some(list) if list.kind() == "argument_list" => children(list),
        generator => generator.into_iter().collect(),
    }
}

impl Python<'_> {
    pub(super) fn call(&mut self, node: Node) -> Option<Expr> {
        let (function, span) = (node.child_by_field_name("function")?, self.cx.span(node));
        let mut given = arguments(node);
        if let Some(test) = self.quantifier(function, &given) {
            return Some(test);
        }
        if let Some(test) = self.type_test(function, &given, span) {
            return Some(test);
        }
        let target = match self.inherited(function, &mut given) {
            Some(method) => method,
            None => self.expression(function),
        };
        let (mut args, mut named, mut keywords) = (Vec::new(), Vec::new(), Vec::<Name>::new());
        for argument in given {
            if argument.kind() == "keyword_argument" {
                keywords.push(self.cx.text(first(argument)?).into());
                named.push(self.expression(argument.child_by_field_name("value")?));
            } else {
                args.push(self.expression(argument));
            }
        }
        if args.is_empty() && matches!(&target.kind, ExprKind::Global(name) if &**name == "dict") {
            let keys = keywords.iter().map(|key| Some(string(key, span)));
            return Some(collection(keys.zip(named).collect(), span));
        }
        if let Some(value) = self.structural(&target, &args, span) {
            return Some(value);
        }
        self.raise_unless_valid(&target, &args, span);
        args.append(&mut named);
        Some(self.cx.call(target, args, keywords, span))
    }

    /// The method in `super().name(..)`, or in `Base.__init__(self, ..)`, which loses its `self`.
    fn inherited(&mut self, function: Node, given: &mut Vec<Node>) -> Option<Expr> {
        let (receiver, span) = (self.scope.receiver?, self.cx.span(function));
        let name = self.cx.text(function.child_by_field_name("attribute")?);
        let maker = function.child_by_field_name("object")?;
        let maker = maker.child_by_field_name("function");
        if maker.is_none_or(|maker| self.cx.text(maker) != "super") {
            if name != "__init__" || self.cx.text(*given.first()?) != receiver {
                return None;
            }
            given.remove(0);
        }
        let base = field(self.read(receiver, span), "<super>", span);
        let name = if name == "__init__" {
            CONSTRUCTOR
        } else {
            name
        };
        Some(field(base, name, span))
    }

    /// These keep keys, values and positions apart, which a flow cannot say.
    fn structural(&mut self, target: &Expr, args: &[Expr], span: Span) -> Option<Expr> {
        let element = match (&target.kind, args) {
            (ExprKind::Field(owner, method), []) => {
                let owner = (**owner).clone();
                match &*method.field().name {
                    "keys" | "iterkeys" => self.cx.builtin(KEY, vec![owner], span),
                    "items" | "iteritems" => {
                        let key = self.cx.builtin(KEY, vec![owner.clone()], span);
                        list([key, any_element(owner)], span)
                    }
                    _ => return None,
                }
            }
            (ExprKind::Global(name), _) => match (&**name, args) {
                ("enumerate", [over, ..]) => {
                    list([some_number(span), any_element(over.clone())], span)
                }
                ("zip", _) => list(args.iter().cloned().map(any_element), span),
                _ => return self.reflection(name, args, span),
            },
            _ => return None,
        };
        // Built up, and not written out, so that it is not known to have just one element.
        let result = self.cx.hold(list([], span));
        self.cx.assign(any_element(result.clone()), element, span);
        Some(result)
    }

    fn reflection(&mut self, name: &str, args: &[Expr], span: Span) -> Option<Expr> {
        if matches!(name, "locals" | "vars") && args.is_empty() {
            self.cx.progress.allow(self.scope.names.len())?;
            let entry = |name: &&str| (Some(string(name, span)), self.read(name, span));
            return Some(collection(
                self.scope.names.iter().map(entry).collect(),
                span,
            ));
        }
        let ExprKind::Str(member) = &args.get(1)?.kind else {
            return None;
        };
        let member = field(args[0].clone(), member, span);
        match (name, &args[2..]) {
            ("getattr", []) => Some(member),
            ("getattr", [default]) => Some(self.cx.builtin(
                "<union>",
                vec![member, default.clone()],
                span,
            )),
            ("setattr", [value]) => {
                self.cx.assign(member.clone(), value.clone(), span);
                Some(member)
            }
            _ => None,
        }
    }
}
