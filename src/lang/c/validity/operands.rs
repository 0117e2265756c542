//! Operands and values whose types do not fit.

use super::walk::Walk;
use crate::ir::Type;
use crate::lang::c::tree::Node;
use crate::lang::defect::Flaw;

/// The classes of types between which nothing converts silently.
#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Void,
    Integer,
    Float,
    Pointer,
    Struct,
}

impl Sort {
    fn name(self) -> &'static str {
        match self {
            Sort::Void => "`void`",
            Sort::Integer => "an integer",
            Sort::Float => "a floating-point number",
            Sort::Pointer => "a pointer",
            Sort::Struct => "a struct",
        }
    }
}

impl<'w> Walk<'w> {
    /// `None` for a type that is not known, and for a class, which may convert to anything.
    fn sort(&self, ty: &Type) -> Option<Sort> {
        Some(match ty {
            Type::Void => Sort::Void,
            Type::Int(_) => Sort::Integer,
            Type::Float { .. } => Sort::Float,
            _ if self.file.cpp => return None,
            Type::Pointer(_) | Type::Array(..) => Sort::Pointer,
            Type::Record(record) => {
                // A union may be transparent, and take any of its members.
                let layout = self.file.project.main.layout(record)?;
                let is_union = layout
                    .record
                    .fields
                    .get(1)
                    .is_some_and(|it| it.offset == Some(0) && it.bits.is_none());
                (!is_union).then_some(Sort::Struct)?
            }
            _ => return None,
        })
    }

    /// Whether a type is known not to be `void`.
    pub(super) fn is_value(&self, ty: &Type) -> bool {
        ty.is_pointer() || self.sort(ty).is_some_and(|sort| sort != Sort::Void)
    }

    /// Reports a value that cannot become a `to`.
    pub(super) fn converts(&mut self, value: Node, to: &Type) {
        let from = self.type_of(value);
        let (Some(given), Some(needed)) = (self.sort(from), self.sort(to)) else {
            return;
        };
        let fits = match (given, needed) {
            _ if value.kind() == "initializer_list" => true,
            (Sort::Struct, Sort::Struct) => {
                matches!((from, to), (Type::Record(a), Type::Record(b)) if a.name == b.name)
            }
            (Sort::Void | Sort::Struct, _) | (_, Sort::Struct) => false,
            (Sort::Float, Sort::Pointer) | (Sort::Pointer, Sort::Float) => false,
            _ => true,
        };
        if !fits {
            let needed = if given == needed {
                "another struct"
            } else {
                needed.name()
            };
            self.misfit(
                value,
                &format!("is {}, where {needed} is needed", given.name()),
            );
        }
    }

    fn misfit(&mut self, node: Node, fault: &str) {
        let text = self.quote(node);
        self.report(Flaw::Type, &text, node, format!("`{text}` {fault}"));
    }

    /// Reports an operand that is of none of the allowed sorts.
    fn needs(&mut self, operand: Option<Node>, allowed: &[Sort], operator: &str) {
        if let Some(operand) = operand
            && let Some(sort) = self.sort(self.type_of(operand))
            && !allowed.contains(&sort)
        {
            self.misfit(
                operand,
                &format!("is {}, which `{operator}` does not take", sort.name()),
            );
        }
    }

    pub(super) fn operands(&mut self, node: Node<'w>) {
        use Sort::{Float, Integer, Pointer};
        if self.typed.is_none() || node.has_error() {
            return;
        }
        let part = |name| node.child_by_field_name(name);
        let operator = part("operator").map_or("", |it| self.text(it));
        let allowed: &[Sort] = match operator.trim_end_matches('=') {
            "%" | "&" | "|" | "^" | "~" | "<<" | ">>" => &[Integer],
            "*" | "/" => &[Integer, Float],
            _ => &[Integer, Float, Pointer],
        };
        match (node.kind(), part("left").zip(part("right"))) {
            ("assignment_expression", Some((left, right))) if operator == "=" => {
                self.assigns(left);
                self.converts(right, self.type_of(left));
            }
            ("assignment_expression" | "binary_expression", Some((left, right))) => {
                if node.kind() == "assignment_expression" {
                    self.assigns(left);
                }
                if !self.file.cpp {
                    self.needs(Some(left), allowed, operator);
                    self.needs(Some(right), allowed, operator);
                }
            }
            ("update_expression", _) => {
                part("argument").into_iter().for_each(|it| self.assigns(it))
            }
            ("sizeof_expression", _) => {
                let ty = part("type").filter(|it| it.named_child_count() == 1);
                let tag = ty.and_then(|it| it.named_child(0)?.child_by_field_name("name"));
                tag.inspect(|tag| self.needs_body(self.text(*tag), *tag));
            }
            ("unary_expression", _) => self.needs(part("argument"), allowed, operator),
            ("pointer_expression", _) if operator == "*" => {
                self.needs(part("argument"), &[Pointer], "*")
            }
            ("subscript_expression", _) => {
                self.needs(part("argument"), &[Pointer], "[]");
                self.needs(part("index"), &[Integer], "[]");
            }
            ("cast_expression", _)
                if !self.file.cpp
                    && self
                        .sort(self.type_of(node))
                        .is_some_and(|it| allowed.contains(&it)) =>
            {
                self.needs(part("value"), allowed, "(cast)");
            }
            _ => {}
        }
    }

    /// Reports a target that cannot be assigned.
    fn assigns(&mut self, target: Node) {
        let (mut root, mut levels) = (target, 0);
        while let Some(inner) = root.child_by_field_name("argument") {
            let operator = root.child_by_field_name("operator").map(|it| self.text(it));
            match (root.kind(), operator) {
                ("field_expression", _) if root != target => return,
                ("field_expression", Some("->"))
                | ("subscript_expression", _)
                | ("pointer_expression", Some("*")) => levels += 1,
                ("field_expression" | "update_expression", _) => {}
                _ => break,
            }
            root = inner;
        }
        let local = self.local(self.text(root));
        let is_member = self.file.cpp && root != target;
        if local.is_some_and(|it| it.is_const && it.levels == levels) && !is_member {
            self.misfit(target, "is `const`, so it cannot be changed");
        } else if !self.file.cpp && matches!(self.type_of(target), Type::Array(..)) {
            self.misfit(target, "is an array, so it cannot be assigned");
        } else if !self.file.cpp
            && matches!(
                target.kind(),
                "call_expression" | "number_literal" | "cast_expression"
            )
            && self.is_value(self.type_of(target))
        {
            self.misfit(target, "is a value, so it cannot be assigned");
        }
    }
}
