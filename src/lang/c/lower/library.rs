//! The parts of C++ that have syntax or types of their own: `new` and `delete`, sequences and
//! smart pointers. What a method does to a sequence is in the library models.

use std::rc::Rc;

use super::call::Way;
use super::{Lowerer, children};
use crate::ir::{BinaryOp, Expr, ExprKind, FieldRef, IntType, Span, Terminator, Type};
use crate::lang::c::tree::Node;

pub fn standard_type(name: &str, arguments: &[Type]) -> Option<Type> {
    let sequence = |element: &Type, terminated: bool| Type::Sequence {
        element: Rc::new(element.clone()),
        terminated,
    };
    Some(match (name, arguments) {
        ("string", []) => sequence(&Type::CHAR, true),
        ("string_view", []) => sequence(&Type::CHAR, false),
        ("basic_string", [element, ..]) => sequence(element, true),
        ("vector" | "span", [element, ..]) => sequence(element, false),
        ("array", [element, Type::Array(_, count)]) => {
            Type::Array(Rc::new(element.clone()), *count)
        }
        ("unique_ptr" | "shared_ptr", [Type::Array(to, _), ..]) => Type::Pointer(to.clone()),
        ("unique_ptr" | "shared_ptr" | "auto_ptr", [to, ..]) => to.clone().pointer(),
        _ => return None,
    })
}

/// A type that a sequence of `element` names, such as its iterator.
pub fn member_type(element: &Type, name: &str) -> Type {
    match name {
        "iterator" | "const_iterator" | "pointer" | "const_pointer" => element.clone().pointer(),
        "value_type" => element.clone(),
        "size_type" => Type::SIZE,
        _ => Type::Unknown,
    }
}

/// Tells overloads apart in a model's name, as in `assign(pointer,integer)`.
fn shape(argument: &Expr) -> &'static str {
    match &argument.ty {
        Type::Int(_) => "integer",
        Type::Sequence { .. } => "sequence",
        ty if ty.is_pointer() => "pointer",
        _ => "other",
    }
}

impl Lowerer<'_> {
    /// The first element and the length of a sequence or an array.
    pub(super) fn storage_of(&mut self, object: &Expr) -> Option<(Expr, Expr)> {
        let span = object.span;
        match &object.ty {
            Type::Array(element, Some(count)) => {
                let first = object.clone().cast(&Type::Pointer(element.clone()));
                Some((first, Expr::int((*count).into(), IntType::SIZE, span)))
            }
            Type::Sequence {
                element,
                terminated,
            } => {
                let object = Rc::new(if object.is_place() {
                    object.clone()
                } else {
                    self.snapshot(object.clone())
                });
                let [first, count] =
                    FieldRef::of_sequence(&self.scope.complete(element), *terminated).map(
                        |field| {
                            let ty = field.field().ty.clone();
                            Expr::new(ExprKind::Field(object.clone(), field), ty, span)
                        },
                    );
                Some((first, count))
            }
            _ => None,
        }
    }

    pub(super) fn library_method(
        &mut self,
        object: &Expr,
        name: &str,
        args: &[Expr],
        span: Span,
    ) -> Option<Expr> {
        if let Type::Pointer(_) = object.ty {
            // A smart pointer is lowered as a plain one. What it releases by itself is not tracked.
            let null = Expr::new(ExprKind::Int(0), object.ty.clone(), span);
            let old = self.snapshot(object.clone());
            if matches!(name, "reset" | "release") {
                self.assign(object.clone(), args.first().cloned().unwrap_or(null), span);
            }
            return Some(old);
        }
        let (first, count) = self.storage_of(object)?;
        let number = |value: i128| Expr::int(value, IntType::LONG, span);
        Some(match (name, args) {
            ("size" | "length", []) => count.at(span),
            ("empty", []) => Expr::binary(BinaryOp::Eq, count, number(0), Type::BOOL, span),
            ("data" | "c_str" | "begin" | "cbegin", []) => first.at(span),
            ("end" | "cend", []) => self.offset(first, count, span),
            ("front", []) => self.element(first, number(0), span),
            ("back", []) => {
                let last = Expr::binary(
                    BinaryOp::Sub,
                    count,
                    number(1),
                    Type::Int(IntType::LONG),
                    span,
                );
                self.element(first, last, span)
            }
            ("at", [index]) => {
                let index = self.snapshot(index.clone().cast(&Type::SIZE));
                let [inside, thrown] = [(); 2].map(|()| self.code.block());
                let fits = Expr::binary(BinaryOp::Lt, index.clone(), count, Type::BOOL, span);
                self.code.end(Terminator::Branch(fits, inside, thrown));
                self.code.enter(inside);
                self.element(first, index, span)
            }
            _ => self.sequence_method(object.clone(), name, args.to_vec(), span),
        })
    }

    pub(super) fn sequence_method(
        &mut self,
        object: Expr,
        method: &str,
        args: Vec<Expr>,
        span: Span,
    ) -> Expr {
        let class = if matches!(
            object.ty,
            Type::Sequence {
                terminated: true,
                ..
            }
        ) {
            "string"
        } else {
            "vector"
        };
        let shapes: Vec<&str> = args.iter().map(shape).collect();
        let name = format!("std::{class}::{method}({})", shapes.join(","));
        let returns = match (method, &object.ty) {
            ("substr", ty) => ty.clone(),
            (
                "insert" | "erase",
                Type::Sequence {
                    element,
                    terminated: false,
                },
            ) => Type::Pointer(element.clone()),
            _ if method.contains("find") || method == "capacity" => Type::SIZE,
            _ => Type::Unknown,
        };
        let mut passed = vec![self.reference_to(object)];
        for arg in args {
            let is_sequence = matches!(arg.ty, Type::Sequence { .. });
            passed.push(if is_sequence {
                self.reference_to(arg)
            } else {
                arg
            });
        }
        self.call_named(&name, passed, returns, span)
    }

    /// A call of `std::name`. Without a model of its own, it is the C function of that name.
    pub(super) fn standard_call(
        &mut self,
        name: &str,
        explicit: Option<Type>,
        mut args: Vec<Expr>,
        span: Span,
    ) -> Expr {
        match (name, args.as_slice()) {
            ("move" | "forward", [_]) => args.remove(0),
            ("distance", [from, to]) => {
                self.arithmetic(BinaryOp::Sub, to.clone(), from.clone(), span)
            }
            ("size" | "begin" | "end" | "data" | "empty", [object])
                if let Some(result) = self.library_method(object, name, &[], span) =>
            {
                result
            }
            ("min" | "max" | "find" | "find_if", [first, ..]) => {
                let ty = explicit.unwrap_or_else(|| first.ty.clone().decayed());
                let args = args
                    .into_iter()
                    .map(|arg| {
                        if ty.int().is_some() {
                            arg.cast(&ty)
                        } else {
                            arg
                        }
                    })
                    .collect();
                self.call_named(&format!("std::{name}"), args, ty, span)
            }
            _ => {
                let declared = self
                    .scope
                    .overloads(name, args.len())
                    .next()
                    .filter(|item| item.get().body.is_none());
                let signature = declared.map(|item| self.scope.signature(item, None));
                let name = if signature.is_some() {
                    name.into()
                } else {
                    format!("std::{name}").into()
                };
                self.emit_call(name, Way::Named(None), signature, args, Type::Unknown, span)
            }
        }
    }

    pub(super) fn new_expression(&mut self, node: Node, span: Span) -> Option<Expr> {
        let written = self.type_of(node.child_by_field_name("type")?);
        let mut ty = self.scope.complete(&written);
        let dimensions = node.child_by_field_name("declarator");
        if dimensions.is_some_and(|it| it.named_child_count() > 1) {
            ty = Type::Unknown;
        }
        let count = match dimensions {
            Some(dimensions) => self.value(dimensions.child_by_field_name("length")?),
            None => Expr::int(1, IntType::SIZE, span),
        };
        let (bytes, pointer) = (self.bytes_of(count, &ty, span), ty.clone().pointer());
        let placement = node.child_by_field_name("placement");
        let initialiser = node.child_by_field_name("arguments");
        let is_raw = initialiser.is_none()
            && !matches!(ty, Type::Record(_) | Type::Sequence { .. } | Type::Unknown);
        let result = match placement {
            Some(place) if !self.text(place).contains("nothrow") => {
                self.value(place.named_child(0)?).cast(&pointer)
            }
            Some(_) => self.call_named("operator new(nothrow)", vec![bytes], pointer, span),
            None if is_raw => self.call_named("operator new", vec![bytes], pointer, span),
            None => self.call_named("operator new(initialised)", vec![bytes], pointer, span),
        };
        let args: Vec<Expr> = initialiser
            .into_iter()
            .flat_map(children)
            .map(|arg| self.expression(arg))
            .collect();
        if dimensions.is_none() && !is_raw && placement.is_none() {
            let object = self.deref(result.clone(), span);
            self.construct(object, args, span);
        } else {
            self.evaluate_all(args, span);
        }
        Some(result)
    }

    pub(super) fn delete_expression(&mut self, node: Node, span: Span) -> Option<Expr> {
        let pointer = self.value(node.named_child(0)?);
        Some(self.call_named("operator delete", vec![pointer], Type::Void, span))
    }
}
