//! Declarations and their initialisers.

use std::rc::Rc;

use super::{Lowerer, children, fields};
use crate::ir::{BinaryOp, Expr, ExprKind, FieldRef, IntType, Span, StmtKind, Type};
use crate::lang::c::scope::Binding;
use crate::lang::c::tree::Node;

/// Of a longer list of initialisers, the values are not tracked.
const TRACKED_ELEMENTS: usize = 32;

impl Lowerer<'_> {
    pub(super) fn declaration(&mut self, node: Node) {
        self.wholly(node, |it| it.any_declaration(node));
    }

    fn any_declaration(&mut self, node: Node) {
        match node.kind() {
            "declaration" | "field_declaration" | "type_definition" => {
                let base = self.specifier(node);
                for declarator in fields(node, "declarator") {
                    self.declare(node, declarator, &base);
                }
            }
            "alias_declaration" => {
                let ty = self.specifier(node);
                let name = node.child_by_field_name("name");
                name.inspect(|name| self.bind_type(self.text(*name), ty));
            }
            kind if kind.ends_with("_specifier") => drop(self.type_of(node)),
            "ERROR" => children(node).for_each(|child| self.declaration(child)),
            _ => {}
        }
    }

    fn bind_type(&mut self, name: &str, ty: Type) {
        self.bind(name, Binding::Type(self.scope.bounded(ty)));
    }

    fn declare(&mut self, declaration: Node, declarator: Node, base: &Type) {
        let (name, mut ty) = self.declarator(Some(declarator), base.clone());
        let Some(name_node) = name else { return };
        let name = self.text(name_node);
        if declaration.kind() == "type_definition" {
            return self.bind_type(name, ty);
        }
        let value = ["value", "default_value"]
            .iter()
            .find_map(|it| declaration.child_by_field_name(it));
        let value = declarator.child_by_field_name("value").or(value);
        if name_node.kind() == "structured_binding_declarator" {
            value.inspect(|value| self.discard(*value));
            for part in children(name_node) {
                self.variable(part, Type::Unknown);
            }
            return;
        }
        if let Type::Function(_) = ty {
            return self.direct_initialisation(declarator, name_node, base);
        }
        if let (Type::Array(element, None), Some(value)) = (&ty, value)
            // A size that is written and not known is not that of the initialiser.
            && (declarator.child_by_field_name("declarator")).is_none_or(|it| it.child_by_field_name("size").is_none())
        {
            ty = Type::Array(element.clone(), self.element_count(value, element));
        }
        let is_const =
            self.has_word(declaration, "const") || self.has_word(declaration, "constexpr");
        let is_static = self.has_word(declaration, "static");
        if self.file_level || is_static || self.has_word(declaration, "extern") {
            // In C it is a constant.
            if let Some(value) = value.filter(|_| !self.scope.unit.cpp) {
                self.count_as_idle(value);
            }
            let fixed = value
                .filter(|_| is_const)
                .and_then(|value| self.fixed_value(value, &ty));
            // Static variables of different functions may share a name.
            let unique = match is_static && !self.file_level {
                true => format!("{name}@{}", name_node.start_byte()),
                false => name.to_string(),
            };
            return self.bind(name, fixed.unwrap_or(Binding::Global(unique.into(), ty)));
        }
        self.note(name_node, &Expr::unknown(ty.clone(), Span::default()));
        self.local_variable(declarator, name_node, ty, value, is_const);
    }

    fn local_variable(
        &mut self,
        declarator: Node,
        name: Node,
        ty: Type,
        value: Option<Node>,
        is_const: bool,
    ) {
        let span = self.span(declarator);
        let ty = self.scope.complete(&ty);
        let is_list = |node: &Node| matches!(node.kind(), "initializer_list" | "argument_list");
        if let (Type::Array(element, None), Some(count)) =
            (&ty, declarator.child_by_field_name("size"))
        {
            let count = self.value(count);
            let bytes = self.bytes_of(count, element, span);
            let storage =
                self.call_named("alloca", vec![bytes], Type::Pointer(element.clone()), span);
            let place = self.variable(name, storage.ty.clone());
            return self.assign(place, storage, span);
        }
        let scalar = value
            .filter(|_| !ty.is_aggregate())
            .and_then(|value| match is_list(&value) {
                true if value.named_child_count() == 1 && !matches!(ty, Type::Record(_)) => {
                    value.named_child(0)
                }
                true => None,
                false => Some(value),
            });
        if let Some(value) = scalar {
            // `T *p = malloc(sizeof *p)` names the variable in its own initialiser.
            self.bind(
                self.text(name),
                Binding::Global(self.text(name).into(), ty.clone()),
            );
            let mut value = self.expression(value);
            let ty = match &ty {
                Type::Unknown => value.ty.clone().decayed(),
                Type::Pointer(to) if **to == Type::Unknown && value.ty.is_pointer() => {
                    value.ty.clone().decayed()
                }
                Type::Reference(to) => {
                    let to = if **to == Type::Unknown {
                        Rc::new(value.ty.clone())
                    } else {
                        to.clone()
                    };
                    value = self.reference_to(value);
                    Type::Reference(to)
                }
                _ => ty,
            };
            let value = self.converted(value, &ty);
            let place = self.variable(name, ty);
            if let (Some(constant), Some(int), true) = (value.constant(), place.ty.int(), is_const)
            {
                self.bind(self.text(name), Binding::Constant(constant, int));
            }
            return self.code.push(StmtKind::Assign(place, value), span);
        }
        let place = self.variable(name, ty);
        // A pointer that is declared without a star may be a smart one.
        let is_smart = self.scope.unit.cpp
            && matches!(place.ty, Type::Pointer(_))
            && declarator.kind() == "identifier";
        match (value, &place.kind) {
            (Some(value), _) => self.initialise(place, value, span),
            (None, ExprKind::Var(id)) if self.starts_undefined(&place.ty) && !is_smart => {
                self.code.push(StmtKind::Declare(*id), span);
            }
            (None, _) => self.construct(place, Vec::new(), span),
        }
    }

    pub(super) fn variable(&mut self, name: Node, ty: Type) -> Expr {
        let span = self.span(name);
        let id = self.code.var(self.text(name).into(), ty, span);
        self.bind(self.text(name), Binding::Local(id));
        self.code.use_of(id, span)
    }

    /// In C++ a class may have a constructor.
    fn starts_undefined(&self, ty: &Type) -> bool {
        match ty {
            Type::Array(element, _) => self.starts_undefined(element),
            Type::Record(_) | Type::Unknown => !self.scope.unit.cpp,
            Type::Sequence { .. } => false,
            _ => true,
        }
    }

    /// `Type name(a, b);` reads like a function's declaration when the arguments are plain names.
    fn direct_initialisation(&mut self, declarator: Node, name: Node, base: &Type) {
        let list = declarator.child_by_field_name("parameters");
        let Some(list) = list.filter(|_| self.scope.unit.cpp && !self.file_level) else {
            return;
        };
        let span = self.span(declarator);
        let args = children(list)
            .map(|arg| match arg.child_by_field_name("declarator") {
                None => self.name(self.text(arg), self.span(arg)),
                Some(_) => Expr::unknown(Type::Unknown, span),
            })
            .collect();
        let place = self.variable(name, self.scope.complete(base));
        self.construct(place, args, span);
    }

    /// The binding of a global that never changes.
    fn fixed_value(&mut self, value: Node, ty: &Type) -> Option<Binding> {
        if !matches!(ty, Type::Int(_) | Type::Pointer(_) | Type::Unknown)
            || value.kind() == "initializer_list"
        {
            return None;
        }
        let value = self.unevaluated(|lowerer| lowerer.value(value)).cast(ty);
        match (&value.without_casts().kind, &value.ty) {
            (ExprKind::Int(constant), Type::Int(int)) => Some(Binding::Constant(*constant, *int)),
            (ExprKind::Str(text), _) => Some(Binding::Text(text.clone())),
            _ => None,
        }
    }

    pub(super) fn element_count(&mut self, value: Node, element: &Type) -> Option<u64> {
        let mut text = value;
        if element.is_byte() && value.kind() == "initializer_list" && value.named_child_count() == 1
        {
            text = value
                .named_child(0)
                .filter(|only| only.kind().contains("string"))
                .unwrap_or(value);
        }
        if text.kind() != "initializer_list" {
            let is_text = text.kind().contains("string");
            return is_text.then(|| self.expression(text).ty.size()).flatten();
        }
        let (mut next, mut count) = (0, 0);
        for element in children(value) {
            if let Some(designator) = element.child_by_field_name("designator") {
                let index = designator
                    .child_by_field_name("end")
                    .or(designator.named_child(0))?;
                next = u64::try_from(self.constant(index)?).ok()?;
            }
            next += 1;
            count = count.max(next);
        }
        Some(count)
    }

    /// Gives a place its first value, from an expression or a list.
    pub(super) fn initialise(&mut self, place: Expr, value: Node, span: Span) {
        match (value.kind(), &place.ty) {
            ("argument_list", _) => {
                let args = children(value).map(|arg| self.expression(arg)).collect();
                self.construct(place, args, span);
            }
            ("initializer_list", Type::Sequence { .. }) => {
                children(value).for_each(|element| self.discard(element));
                let count = Expr::int(value.named_child_count() as i128, IntType::SIZE, span);
                self.construct(place, vec![count], span);
            }
            ("initializer_list", _) => self.initialise_list(place, value, span),
            _ => {
                let value = self.expression(value);
                self.assign(place, value, span);
            }
        }
    }

    fn initialise_list(&mut self, place: Expr, list: Node, span: Span) {
        let parts: Option<Vec<(Expr, Node)>> = match list.named_child_count() {
            count if count > TRACKED_ELEMENTS || !place.ty.is_aggregate() => None,
            _ => children(list)
                .enumerate()
                .map(|(at, node)| self.part(&place, at, node))
                .collect(),
        };
        let Some(parts) = parts else {
            children(list).for_each(|element| {
                self.discard(element.child_by_field_name("value").unwrap_or(element))
            });
            let is_zero =
                matches!(self.text(list), "{ }" | "{ 0 }") && self.starts_undefined(&place.ty);
            let kind = if is_zero {
                ExprKind::Int(0)
            } else {
                ExprKind::Unknown
            };
            let value = Expr::new(kind, place.ty.clone(), span);
            return self.code.push(StmtKind::Assign(place, value), span);
        };
        self.code.push(
            StmtKind::Assign(place, Expr::int(0, IntType::INT, span)),
            span,
        );
        for (part, value) in parts {
            self.initialise(part, value, span);
        }
    }

    /// The element or field that one entry of a list initialises, if that is plain.
    fn part<'t>(
        &mut self,
        place: &Expr,
        position: usize,
        entry: Node<'t>,
    ) -> Option<(Expr, Node<'t>)> {
        let span = self.span(entry);
        let designators = fields(entry, "designator");
        let value = entry
            .child_by_field_name("value")
            .filter(|_| !designators.is_empty())
            .unwrap_or(entry);
        let part = match (&place.ty, designators.as_slice()) {
            (Type::Array(element, Some(count)), []) if (position as u64) < *count => {
                if element.is_byte() && value.kind().contains("string") {
                    return Some((place.clone(), value));
                }
                self.element(
                    place.clone(),
                    Expr::int(position as i128, IntType::INT, span),
                    span,
                )
            }
            (Type::Record(_), [name]) if name.kind() == "field_designator" => {
                self.member(place.clone(), self.text(name.named_child(0)?), span)
            }
            (Type::Record(ty), [])
                if !self.scope.unit.cpp
                    && entry
                        .prev_named_sibling()
                        .is_none_or(|it| it.kind() != "initializer_pair") =>
            {
                let record = self.scope.layout(ty)?.record.clone();
                let ty = self.scope.complete(&record.fields.get(position)?.ty);
                let field = FieldRef {
                    record,
                    index: position,
                };
                Expr::new(ExprKind::Field(Rc::new(place.clone()), field), ty, span)
            }
            _ => return None,
        };
        // With inner braces left out, the entries no longer match the members one to one.
        let is_whole = value.kind() == "initializer_list" || value.kind().contains("string");
        (!part.ty.is_aggregate()
            || is_whole
            || self.text(value) == "0" && entry.next_named_sibling().is_none())
        .then_some((part, value))
    }

    pub(super) fn bytes_of(&mut self, count: Expr, element: &Type, span: Span) -> Expr {
        let size = self.size_of(element, span);
        Expr::binary(
            BinaryOp::Mul,
            count.cast(&Type::SIZE),
            size,
            Type::SIZE,
            span,
        )
    }
}
