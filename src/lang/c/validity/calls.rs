//! Calls: what is called, and with how many arguments.

use super::Role;
use super::walk::Walk;
use crate::ir::{Signature, Type};
use crate::lang::c::items::qualified;
use crate::lang::c::lower::children;
use crate::lang::c::token::INITIALISE;
use crate::lang::c::tree::Node;
use crate::lang::c::unit::ItemRef;
use crate::lang::defect::Flaw;

pub fn arguments(count: usize) -> String {
    format!("{count} argument{}", if count == 1 { "" } else { "s" })
}

impl<'w> Walk<'w> {
    /// Whether a callee is in capitals and declared nowhere, as a macro of an absent header is.
    fn is_absent_macro(&self, callee: Node) -> bool {
        let name = self.text(callee);
        callee.kind() == "identifier"
            && !name.contains(char::is_lowercase)
            && self.local(name).is_none()
            && self.file.project.main.unit.declaring(name).next().is_none()
    }

    /// Such a macro, as a statement, may declare the names that it is given.
    pub(super) fn declaring_macro(&mut self, call: Node<'w>) {
        let parts = call
            .child_by_field_name("function")
            .zip(call.child_by_field_name("arguments"));
        if let Some((_, list)) = parts.filter(|(callee, _)| self.is_absent_macro(*callee)) {
            for name in children(list).filter(|it| it.kind() == "identifier") {
                if self.local(self.text(name)).is_none() {
                    self.declare_words(name);
                }
            }
        }
    }

    pub(super) fn call(&mut self, node: Node<'w>) {
        let (Some(callee), Some(list)) = (
            node.child_by_field_name("function"),
            node.child_by_field_name("arguments"),
        ) else {
            return;
        };
        let name = self.text(callee);
        let args: Vec<Node> = children(list).skip((name == INITIALISE).into()).collect();
        let is_macro = self.is_absent_macro(callee);
        // A macro's arguments need not be expressions.
        let is_unknown = callee.kind() == "identifier"
            && self.file.project.main.unit.declaring(name).next().is_none();
        if list.has_error() && is_unknown && self.file.lacks_any_header() {
            return self.name(callee, Role::Callee);
        }
        self.damage(list);
        for arg in &args {
            match arg.kind() {
                "identifier" if is_macro => self.name(*arg, Role::MacroArgument),
                _ => self.visit(*arg),
            }
        }
        let is_countable = !list.has_error()
            && args
                .iter()
                .all(|it| it.kind() != "parameter_pack_expansion");
        match callee.kind() {
            "identifier" => {
                self.name(callee, Role::Callee);
                if is_countable && self.typed.is_some() && self.local(name).is_none() {
                    self.named_call(callee, &args);
                }
            }
            "field_expression" => {
                self.damage(callee);
                self.member(callee, Some(&args[..]).filter(|_| is_countable));
            }
            _ => self.visit(callee),
        }
    }

    fn named_call(&mut self, callee: Node<'w>, args: &[Node<'w>]) {
        let (name, scope) = (self.text(callee), &self.file.project.main);
        if let Some(owner) = self.item.get().owner.as_ref().filter(|_| self.file.cpp) {
            let class = self.file.class(owner);
            if class.has(name) && !scope.unit.is_type(name) {
                return self.method_call(owner, callee, args.len());
            } else if class.sees(name) || class.is_open {
                return;
            }
        }
        let declared: Vec<ItemRef> = scope.unit.declaring(name).collect();
        // The C++ library overloads the functions of C, and finds others by their arguments.
        let is_library = self.file.cpp
            && (self.file.system.declared.has(name) || self.file.system.members.has(name));
        if !is_library && self.counts(&declared, callee, args.len()) && !self.file.cpp {
            let signature = scope.signature(declared[0], None);
            self.passes(args, &signature);
        }
    }

    /// Checks a call of a method that the class itself declares.
    pub(super) fn method_call(&mut self, class: &str, name: Node, given: usize) {
        let unit = &self.file.project.main.unit;
        let declared: Vec<ItemRef> = unit.declaring(&qualified(class, self.text(name))).collect();
        let imports = |item: ItemRef| {
            item.tokens()
                .windows(3)
                .any(|it| it[0].is("::") && it[1].is(self.text(name)) && it[2].is(";"))
        };
        if !unit.declaring(class).any(imports) {
            self.counts(&declared, name, given);
        }
    }

    /// Reports a call that fits none of a function's declarations. Tells whether it fits one.
    fn counts(&mut self, declared: &[ItemRef], callee: Node, given: usize) -> bool {
        let heads: Option<Vec<_>> = declared.iter().map(|it| it.get().head.as_ref()).collect();
        let mut heads = heads.unwrap_or_default();
        // In C, `f()` says nothing about the parameters.
        heads.retain(|head| self.file.cpp || !head.params.is_empty());
        let Some(first) = heads.first() else {
            return false;
        };
        let least = heads.iter().map(|head| head.arity.start).min().unwrap_or(0);
        let fits = heads
            .iter()
            .any(|head| (least..head.arity.end).contains(&given));
        if !fits {
            let name = self.text(callee);
            let takes = if given < least {
                least
            } else {
                first.arity.end - 1
            };
            let message = format!("`{name}` takes {}, not {given}", arguments(takes));
            self.report(Flaw::Arguments, name, callee, message);
        }
        fits
    }

    /// Checks a call through a member of a C struct.
    pub(super) fn pointer_call(&mut self, ty: &Type, name: Node, args: &[Node<'w>]) {
        let text = self.text(name);
        match ty.target() {
            Some(Type::Function(signature)) if args.len() < signature.params.len() => {
                let takes = arguments(signature.params.len());
                self.report(
                    Flaw::Arguments,
                    text,
                    name,
                    format!("`{text}` takes {takes}, not {}", args.len()),
                );
            }
            Some(Type::Function(signature)) => self.passes(args, signature),
            None if self.is_value(ty) => self.report(
                Flaw::Type,
                text,
                name,
                format!("`{text}` is not a function"),
            ),
            _ => {}
        }
    }

    fn passes(&mut self, args: &[Node<'w>], signature: &Signature) {
        for (arg, param) in args.iter().zip(&signature.params) {
            self.converts(*arg, &param.ty);
        }
    }
}
