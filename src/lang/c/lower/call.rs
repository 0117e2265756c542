//! Calls of functions, methods and constructors, and lambdas.

use std::cmp::Reverse;
use std::rc::Rc;

use super::{Lowerer, children};
use crate::ir::{
    Call, Callee, Expr, ExprKind, Name, RecordType, Signature, Span, StmtKind, Terminator, Type,
};
use crate::lang::c::items::qualified;
use crate::lang::c::scope::Binding;
use crate::lang::c::token::INITIALISE;
use crate::lang::c::tree::Node;

/// How a call names its callee.
pub(super) enum Way {
    /// With the key of the overload, if there are several.
    Named(Option<u64>),
    Indirect,
}

impl Lowerer<'_> {
    pub(super) fn call(&mut self, node: Node, span: Span) -> Option<Expr> {
        let mut function = node.child_by_field_name("function")?;
        while function.kind() == "parenthesized_expression" {
            function = function.named_child(0)?;
        }
        let list = node.child_by_field_name("arguments")?;
        match function.kind() {
            "field_expression" => {
                let object = self.receiver(function)?;
                let mut name = function.child_by_field_name("field")?;
                while let Some(inner) = name.child_by_field_name("name").or(name.named_child(0)) {
                    name = inner;
                }
                let args = self.arguments(list);
                Some(self.method_call(object, self.text(name), args, span))
            }
            "primitive_type" | "sized_type_specifier" => {
                let (ty, args) = (self.type_of(function), self.arguments(list));
                Some(self.temporary_object(ty, args, span))
            }
            "identifier" | "qualified_identifier" | "template_function" => {
                self.named_call(function, list, span)
            }
            _ => {
                let (target, args) = (self.expression(function), self.arguments(list));
                // `(*hook)(x)` is `hook(x)`.
                let hook = function
                    .child_by_field_name("argument")
                    .filter(|_| function.kind() == "pointer_expression");
                let name = hook.map(|it| it.child_by_field_name("field").unwrap_or(it));
                let name = name
                    .filter(|it| it.kind().ends_with("identifier"))
                    .map_or("", |it| self.text(it));
                Some(self.indirect_call(target, name, args, span))
            }
        }
    }

    fn arguments(&mut self, list: Node) -> Vec<Expr> {
        children(list)
            .map(|argument| self.expression(argument))
            .collect()
    }

    fn named_call(&mut self, function: Node, list: Node, span: Span) -> Option<Expr> {
        let (mut last, mut qualifier) = (function, None);
        while last.kind() == "qualified_identifier" {
            (qualifier, last) = (
                last.child_by_field_name("scope"),
                last.child_by_field_name("name")?,
            );
        }
        let name = self.text(last.child_by_field_name("name").unwrap_or(last));
        let mut args = self.arguments(list);
        if name == INITIALISE && !args.is_empty() {
            let member = args.remove(0);
            if let ExprKind::Field(..) = member.kind {
                self.construct(member.clone(), args, span);
            } else {
                self.evaluate_all(args, span);
            }
            return Some(member);
        }
        if name.ends_with("_cast")
            && last.kind() == "template_function"
            && name != "dynamic_cast"
            && args.len() == 1
        {
            let ty = self.template_arguments(last).pop()?;
            return Some(self.cast_to(args.pop()?, &ty).at(span));
        }
        if qualifier.is_none() && !matches!(self.local(name), Some(Binding::Type(_))) {
            let variable = self.name(name, self.span(function));
            if variable.is_place()
                && !matches!(
                    (&variable.kind, &variable.ty),
                    (ExprKind::Global(_), Type::Unknown)
                )
            {
                return Some(self.indirect_call(variable, name, args, span));
            }
        }
        let is_standard = qualifier.is_some_and(|scope| self.text(scope) == "std");
        let is_type =
            self.scope.unit.is_type(name) || matches!(self.local(name), Some(Binding::Type(_)));
        if is_type && self.scope.overloads(name, args.len()).next().is_none()
            || is_standard && matches!(name, "string" | "vector")
        {
            let ty = self.type_of(function);
            return Some(self.temporary_object(self.scope.complete(&ty), args, span));
        }
        if is_standard {
            let explicit = self.template_arguments(last).into_iter().next();
            return Some(self.standard_call(name, explicit, args, span));
        }
        let class = match qualifier.map(|scope| self.type_of(scope)) {
            Some(Type::Record(class)) => Some(RecordType::clone(&class)),
            Some(_) => None,
            None => self.owner.clone(),
        };
        if let Some(class) = class
            && let Some(owner) = self.scope.method_owner(&class, name)
        {
            let this = self.this(span);
            return Some(self.resolved_call(
                qualified(&owner, name),
                this,
                Some(&class),
                args,
                span,
            ));
        }
        Some(self.resolved_call(name.into(), None, None, args, span))
    }

    fn method_call(&mut self, object: Expr, name: &str, args: Vec<Expr>, span: Span) -> Expr {
        if let Some(result) = self.library_method(&object, name, &args, span) {
            return result;
        }
        let class = match &object.ty {
            Type::Record(class) => Some(class.clone()),
            _ => None,
        };
        if let Some(owner) = class
            .as_ref()
            .and_then(|class| self.scope.method_owner(class, name))
        {
            return self.resolved_call(
                qualified(&owner, name),
                Some(object),
                class.as_deref(),
                args,
                span,
            );
        }
        let field = self.member(object.clone(), name, span);
        if field.ty != Type::Unknown || !self.scope.unit.cpp {
            return self.indirect_call(field, name, args, span);
        }
        let owner = class.map_or_else(Name::default, |class| class.name.clone());
        let args = std::iter::once(self.reference_to(object))
            .chain(args)
            .collect();
        self.emit_call(
            qualified(&owner, name),
            Way::Named(None),
            None,
            args,
            Type::Unknown,
            span,
        )
    }

    /// Calls a class's `operator` for `symbol`, if the operand has one.
    pub(super) fn overloaded(
        &mut self,
        symbol: &str,
        operand: &Expr,
        args: Vec<Expr>,
        span: Span,
    ) -> Option<Expr> {
        let Type::Record(class) = &operand.ty else {
            return None;
        };
        let name = format!("operator{symbol}");
        let owner = self
            .scope
            .unit
            .cpp
            .then(|| self.scope.method_owner(class, &name))??;
        Some(self.resolved_call(
            qualified(&owner, &name),
            Some(operand.clone()),
            Some(class),
            args,
            span,
        ))
    }

    fn resolved_call(
        &mut self,
        name: Name,
        object: Option<Expr>,
        class: Option<&RecordType>,
        mut args: Vec<Expr>,
        span: Span,
    ) -> Expr {
        let scope = self.scope;
        let mut fits = Vec::new();
        for item in scope.overloads(&name, args.len()).take(8) {
            let signature = scope.signature(item, class);
            let params = signature.params.iter().filter(|param| param.name != "this");
            let referred = |ty: &Type| {
                if let Type::Reference(to) = ty {
                    Type::clone(to)
                } else {
                    ty.clone()
                }
            };
            let alike = |ty: Type, arg: &Expr| {
                usize::from(ty == arg.ty) + usize::from(ty.is_pointer() == arg.ty.is_pointer())
            };
            let fit = params
                .zip(&args)
                .map(|(param, arg)| alike(referred(&param.ty), arg))
                .sum::<usize>()
                + usize::from(signature.never_returns);
            fits.push((fit, item, signature));
        }
        fits.sort_by_key(|(fit, ..)| Reverse(*fit));
        let overload = (scope.unit.cpp && fits.len() > 1).then(|| {
            let mut best = fits.iter().filter(|it| it.0 == fits[0].0);
            let key = scope.overload_key(fits[0].1);
            // No definition has this key, so a tie is resolved to none.
            match best.all(|it| scope.overload_key(it.1) == key) {
                true => key,
                false => 0,
            }
        });
        let signature = fits.into_iter().next().map(|(.., signature)| signature);
        if signature
            .as_ref()
            .is_some_and(|it| it.params.first().is_some_and(|first| first.name == "this"))
        {
            let receiver = object.map(|object| self.reference_to(object));
            args.insert(
                0,
                receiver.unwrap_or(Expr::unknown(Type::Void.pointer(), span)),
            );
        }
        self.emit_call(
            name.clone(),
            Way::Named(overload),
            signature,
            args,
            Type::Unknown,
            span,
        )
    }

    fn indirect_call(&mut self, target: Expr, name: &str, args: Vec<Expr>, span: Span) -> Expr {
        let signature = match target.ty.target().unwrap_or(&target.ty) {
            Type::Function(signature) => Some(signature.clone()),
            _ => None,
        };
        if let Some(result) = self.overloaded("()", &target, args.clone(), span) {
            return result;
        }
        // Calling through a pointer dereferences it.
        let used = if matches!(target.ty, Type::Pointer(_)) {
            self.deref(target.cast(&Type::CHAR.pointer()), span)
        } else {
            target
        };
        self.code.push(StmtKind::Eval(used), span);
        self.emit_call(
            name.into(),
            Way::Indirect,
            signature,
            args,
            Type::Unknown,
            span,
        )
    }

    /// A call that the front end makes up, to a function that has a model.
    pub(super) fn call_named(
        &mut self,
        name: &str,
        args: Vec<Expr>,
        returns: Type,
        span: Span,
    ) -> Expr {
        self.emit_call(
            name.into(),
            Way::Named(None),
            Some(Rc::default()),
            args,
            returns,
            span,
        )
    }

    pub(super) fn emit_call(
        &mut self,
        name: Name,
        way: Way,
        signature: Option<Rc<Signature>>,
        args: Vec<Expr>,
        mut returns: Type,
        span: Span,
    ) -> Expr {
        let params = signature
            .as_ref()
            .map_or(&[][..], |signature| &signature.params);
        let passed = |(position, arg): (usize, Expr)| match params.get(position) {
            Some(param) => self.passed_as(arg, &param.ty),
            None => arg,
        };
        let args: Vec<Expr> = args.into_iter().enumerate().map(passed).collect();
        if let (Type::Unknown, Some(signature)) = (&returns, &signature) {
            returns = self.scope.complete(&signature.returns);
        }
        let value = self.code.temporary(returns, span);
        let ExprKind::Var(result) = value.kind else {
            return value;
        };
        let never_returns = signature
            .as_ref()
            .is_some_and(|signature| signature.never_returns);
        let callee = Callee {
            name,
            arity: args.len(),
            indirect: matches!(way, Way::Indirect),
            overload: if let Way::Named(overload) = way {
                overload
            } else {
                None
            },
            unit: self.scope.id,
        };
        self.code.push(
            StmtKind::Call(Call {
                result,
                callee,
                signature,
                args,
                target: None,
                keywords: Vec::new(),
            }),
            span,
        );
        if never_returns {
            self.code.end(Terminator::Stop);
        }
        self.through_reference(value)
    }

    /// `Type(arguments)`.
    fn temporary_object(&mut self, ty: Type, mut args: Vec<Expr>, span: Span) -> Expr {
        if let (Type::Int(_) | Type::Float { .. } | Type::Pointer(_), 1) = (&ty, args.len()) {
            return self.converted(args.remove(0), &ty).at(span);
        }
        let object = self.code.temporary(ty, span);
        self.construct(object.clone(), args, span);
        object
    }

    /// Initialises a place from a constructor's arguments.
    pub(super) fn construct(&mut self, place: Expr, mut args: Vec<Expr>, span: Span) {
        match (&place.ty, args.len()) {
            (Type::Sequence { .. }, _) => drop(self.sequence_method(place, "new", args, span)),
            (Type::Int(_) | Type::Float { .. } | Type::Pointer(_), 0) => {
                let zero = Expr::new(ExprKind::Int(0), place.ty.clone(), span);
                self.assign(place, zero, span);
            }
            (Type::Int(_) | Type::Float { .. } | Type::Pointer(_), 1) => {
                self.assign(place, args.remove(0), span)
            }
            (ty, _) => {
                let class = if let Type::Record(class) = ty {
                    Some(class.clone())
                } else {
                    None
                };
                let value = Expr::unknown(ty.clone(), span);
                self.code.push(StmtKind::Assign(place.clone(), value), span);
                match class {
                    Some(class) => {
                        let name = qualified(&class.name, &class.name);
                        self.resolved_call(name, Some(place), Some(&class), args, span);
                    }
                    None => self.evaluate_all(args, span),
                }
            }
        }
    }

    /// Arguments that go to no call are still read.
    pub(super) fn evaluate_all(&mut self, args: Vec<Expr>, span: Span) {
        for arg in args {
            self.code.push(StmtKind::Eval(arg), span);
        }
    }

    pub(super) fn lambda(&mut self, node: Node, span: Span) -> Option<Expr> {
        let body = node.child_by_field_name("body")?;
        let declarator = node.child_by_field_name("declarator");
        let params =
            self.parameters(declarator.and_then(|it| it.child_by_field_name("parameters")));
        self.nested("<lambda>".into(), node, params, declarator, |it| {
            it.statement(body)
        });
        if self
            .text(node.child_by_field_name("captures")?)
            .contains('&')
        {
            self.forget_locals(body, span);
        }
        Some(Expr::unknown(Type::Unknown, span))
    }
}
