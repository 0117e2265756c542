//! Expressions: names, literals, places and sizes. Their effects become statements.

use std::rc::Rc;

use super::{Lowerer, children};
use crate::ir::{BinaryOp, Expr, ExprKind, FieldRef, IntType, Span, StmtKind, Type};
use crate::lang::c::literal;
use crate::lang::c::scope::Binding;
use crate::lang::c::tree::Node;

fn string(text: Rc<str>, span: Span) -> Expr {
    let ty = Type::Array(Rc::new(Type::CHAR), Some(text.chars().count() as u64 + 1));
    Expr::new(ExprKind::Str(text), ty, span)
}

impl Lowerer<'_> {
    /// An expression as a value: an array becomes a pointer.
    pub(super) fn value(&mut self, node: Node) -> Expr {
        let expr = self.expression(node);
        let ty = expr.ty.clone().decayed();
        expr.cast(&ty)
    }

    pub(super) fn discard(&mut self, node: Node) {
        // `(void) x` only silences a warning.
        if node.kind() == "cast_expression"
            && let Some(inner) = node.child_by_field_name("value")
            && node
                .child_by_field_name("type")
                .is_some_and(|ty| self.text(ty) == "void")
        {
            return drop(self.expression(inner));
        }
        let is_effect = matches!(
            node.kind(),
            "assignment_expression" | "update_expression" | "call_expression"
        );
        let expr = self.expression(node);
        if !is_effect
            && !matches!(
                expr.kind,
                ExprKind::Var(_) | ExprKind::Int(_) | ExprKind::Unknown
            )
        {
            let span = expr.span;
            self.code.push(StmtKind::Eval(expr), span);
        }
    }

    pub(super) fn expression(&mut self, node: Node) -> Expr {
        let level = self.scope.descend();
        self.turns = self.turns.saturating_sub(1);
        if node.has_error() || level.is_none() || self.turns == 0 {
            self.count_as_idle(node);
            return self.opaque(node);
        }
        let expr = self.wholly(node, |it| {
            it.count_as_lowered(node);
            it.any_expression(node).unwrap_or_else(|| it.opaque(node))
        });
        self.note(node, &expr);
        expr
    }

    fn any_expression(&mut self, node: Node) -> Option<Expr> {
        let (span, text) = (self.span(node), self.text(node));
        let field = |name: &str| node.child_by_field_name(name);
        Some(match node.kind() {
            "identifier" | "this" => self.name(text, span),
            "qualified_identifier" => self.qualified_name(node, span)?,
            "number_literal" => {
                // The grammar may take a sign for a part of the number.
                let digits = text.trim_start_matches(['-', '+', ' ']);
                match literal::integer(digits) {
                    Some((value, ty)) => Expr::int(
                        ty.wrap(if text.starts_with('-') { -value } else { value }),
                        ty,
                        span,
                    ),
                    None => Expr::unknown(Type::Float { bytes: 8 }, span),
                }
            }
            "char_literal" => Expr::int(literal::character(text), IntType::INT, span),
            "true" | "false" => Expr::int((node.kind() == "true").into(), IntType::BOOL, span),
            "null" | "nullptr" => Expr::new(ExprKind::Int(0), Type::Void.pointer(), span),
            "string_literal" | "raw_string_literal" | "concatenated_string" => {
                self.string_literal(node, span)
            }
            "parenthesized_expression" | "extension_expression" => {
                self.expression(node.named_child(0)?).at(span)
            }
            "compound_statement" => self.in_scope(|it| it.statement_expression(node, span)),
            "condition_clause" => {
                field("initializer").inspect(|first| self.statement(*first));
                self.expression(field("value")?)
            }
            "declaration" => {
                self.declaration(node);
                let (name, _) = self.declarator(field("declarator"), Type::Unknown);
                self.name(self.text(name?), span)
            }
            "comma_expression" => {
                self.discard(field("left")?);
                self.expression(field("right")?)
            }
            "field_expression" => {
                let owner = self.receiver(node)?;
                self.member(owner, self.text(field("field")?), span)
            }
            "subscript_expression" => {
                let base = self.expression(field("argument")?);
                let index =
                    self.value(field("index").or_else(|| field("indices")?.named_child(0))?);
                self.subscript(base, index, span)
            }
            "pointer_expression" => {
                let operand = self.expression(field("argument")?);
                match self.text(field("operator")?) {
                    "*" => self.deref(operand, span),
                    _ => self.reference_to(operand).at(span),
                }
            }
            "cast_expression" => {
                let (ty, value) = (
                    self.type_of(field("type")?),
                    self.expression(field("value")?),
                );
                self.cast_to(value, &ty).at(span)
            }
            "sizeof_expression" => {
                let ty = self.sizeof_operand(node)?;
                self.size_of(&ty, span)
            }
            "alignof_expression" => {
                let ty = self.type_of(field("type")?);
                Expr::int(self.alignment(&ty).into(), IntType::SIZE, span)
            }
            "offsetof_expression" => {
                let record = Expr::unknown(self.type_of(field("type")?), span);
                match self.member(record, self.text(field("member")?), span).kind {
                    ExprKind::Field(_, of) if let Some(offset) = of.field().offset => {
                        Expr::int(offset.into(), IntType::SIZE, span)
                    }
                    _ => Expr::new(ExprKind::SizeOf(text.into()), Type::SIZE, span),
                }
            }
            "compound_literal_expression" => {
                let (mut ty, list) = (self.type_of(field("type")?), field("value")?);
                if let Type::Array(element, None) = &ty {
                    ty = Type::Array(element.clone(), self.element_count(list, element));
                }
                let place = self.code.temporary(self.scope.complete(&ty), span);
                self.initialise(place.clone(), list, span);
                place
            }
            // Of an element that is added, only the address that it holds is followed.
            "initializer_list" if let Some(address) = self.added_address(node) => {
                self.expression(address)
            }
            "initializer_list" | "initializer_pair" | "parameter_pack_expansion" => {
                children(node)
                    .filter(|it| !it.kind().contains("designator"))
                    .for_each(|part| self.discard(part));
                Expr::unknown(Type::Unknown, span)
            }
            "user_defined_literal" | "template_function" | "fold_expression" => {
                Expr::unknown(Type::Unknown, span)
            }
            "call_expression" => self.call(node, span)?,
            "new_expression" => self.new_expression(node, span)?,
            "delete_expression" => self.delete_expression(node, span)?,
            "lambda_expression" => self.lambda(node, span)?,
            _ => self.operator(node, span)?,
        })
    }

    /// The `&x` of `items.push_back({&x, 1})`.
    fn added_address<'t>(&self, list: Node<'t>) -> Option<Node<'t>> {
        let callee = list.parent()?.parent()?.child_by_field_name("function")?;
        let mut parts = children(list).filter(|it| !it.kind().ends_with("_literal"));
        let only = parts.next().filter(|_| parts.next().is_none())?;
        (self.text(callee).ends_with("push_back") && self.text(only).starts_with('&'))
            .then_some(only)
    }

    fn string_literal(&mut self, node: Node, span: Span) -> Expr {
        let parts: Vec<Node> = match node.kind() {
            "concatenated_string" => children(node).collect(),
            _ => vec![node],
        };
        let is_narrow =
            |part: &Node| self.text(*part).starts_with(['"', 'R']) && part.kind() != "identifier";
        if !parts.iter().all(is_narrow) {
            return Expr::unknown(Type::CHAR.pointer(), span);
        }
        string(
            parts
                .iter()
                .map(|part| literal::unquote(self.text(*part)))
                .collect::<String>()
                .into(),
            span,
        )
    }

    /// GNU's `({ ...; value; })`.
    fn statement_expression(&mut self, block: Node, span: Span) -> Expr {
        let mut statements: Vec<Node> = children(block).collect();
        let last = statements.pop_if(|last| last.kind() == "expression_statement");
        statements
            .into_iter()
            .for_each(|statement| self.statement(statement));
        match last.and_then(|last| last.named_child(0)) {
            Some(value) => self.value(value),
            None => Expr::unknown(Type::Void, span),
        }
    }

    pub(super) fn name(&mut self, name: &str, span: Span) -> Expr {
        if self.local(name).is_none()
            && let Some(field) = self.own_field(name, span)
        {
            return field;
        }
        let binding = self.lookup(name);
        self.bound(name, binding, span)
    }

    fn bound(&mut self, name: &str, binding: Option<Binding>, span: Span) -> Expr {
        let expr = match binding {
            Some(Binding::Local(id)) => self.code.use_of(id, span),
            Some(Binding::Global(name, ty)) => {
                Expr::new(ExprKind::Global(name), self.scope.complete(&ty), span)
            }
            Some(Binding::Constant(value, ty)) => Expr::int(value, ty, span),
            Some(Binding::Text(text)) => string(text, span).cast(&Type::CHAR.pointer()),
            None if self.scope.overloads(name, 0).next().is_some() => Expr::new(
                ExprKind::Global(name.into()),
                Type::Function(Rc::default()),
                span,
            )
            .address(),
            Some(Binding::Type(_)) | None => {
                Expr::new(ExprKind::Global(name.into()), Type::Unknown, span)
            }
        };
        self.through_reference(expr)
    }

    fn qualified_name(&mut self, node: Node, span: Span) -> Option<Expr> {
        let name = node.child_by_field_name("name")?;
        if name.kind() == "qualified_identifier" {
            return self.qualified_name(name, span);
        }
        let text = self.text(name);
        let owner = node
            .child_by_field_name("scope")
            .map(|scope| self.type_of(scope));
        let binding = match owner {
            Some(Type::Sequence { .. }) if text == "npos" => {
                Some(Binding::Constant(IntType::SIZE.max(), IntType::SIZE))
            }
            Some(Type::Record(owner)) if let Some(layout) = self.scope.layout(&owner) => {
                layout.members.get(text).cloned()
            }
            Some(Type::Unknown) => None,
            _ => self.scope.binding(text, text),
        };
        Some(self.bound(self.text(node), binding, span))
    }

    /// A field of `this`, named without it.
    fn own_field(&mut self, name: &str, span: Span) -> Option<Expr> {
        let layout = self.scope.layout(self.owner.as_ref()?)?;
        layout
            .record
            .fields
            .iter()
            .find(|field| field.name == name)?;
        let this = self.this(span)?;
        Some(self.member(this, name, span))
    }

    /// The object that the method runs on.
    pub(super) fn this(&mut self, span: Span) -> Option<Expr> {
        let binding = self.local("this")?.clone();
        let pointer = self.bound("this", Some(binding), span);
        Some(self.deref(pointer, span))
    }

    pub(super) fn through_reference(&mut self, expr: Expr) -> Expr {
        match expr.ty {
            Type::Reference(_) => {
                let span = expr.span;
                self.deref(expr, span)
            }
            _ => expr,
        }
    }

    pub(super) fn deref(&mut self, pointer: Expr, span: Span) -> Expr {
        if let Some(result) = self.overloaded("*", &pointer, Vec::new(), span) {
            return result;
        }
        let ty = pointer
            .ty
            .target()
            .map_or(Type::Unknown, |to| self.scope.complete(to));
        Expr::new(ExprKind::Deref(Rc::new(pointer)), ty, span)
    }

    /// The object in `object.name` or `pointer->name`.
    pub(super) fn receiver(&mut self, access: Node) -> Option<Expr> {
        let argument = access.child_by_field_name("argument")?;
        let (mut object, span) = (self.expression(argument), self.span(argument));
        if self.text(access.child_by_field_name("operator")?) != "->" {
            return Some(object);
        }
        if let Some(pointer) = self.overloaded("->", &object, Vec::new(), span) {
            object = pointer;
        }
        let ty = object
            .ty
            .target()
            .map_or(Type::Unknown, |to| self.scope.complete(to));
        Some(Expr::new(ExprKind::Deref(Rc::new(object)), ty, span))
    }

    pub(super) fn member(&mut self, owner: Expr, name: &str, span: Span) -> Expr {
        let layout = match &owner.ty {
            Type::Record(ty) => self.scope.layout(ty),
            _ => None,
        };
        let found = layout.as_ref().and_then(|layout| {
            let index = layout
                .record
                .fields
                .iter()
                .rposition(|field| field.name == name)?;
            Some(FieldRef {
                record: layout.record.clone(),
                index,
            })
        });
        if let (None, Some(constant)) =
            (&found, layout.and_then(|it| it.members.get(name).cloned()))
        {
            return self.bound(name, Some(constant), span);
        }
        let field = found.unwrap_or_else(|| FieldRef::unresolved(name.into()));
        let ty = match (field.field().bits, field.field().ty.int()) {
            (Some(bits), Some(int)) => Type::Int(IntType {
                bits,
                signed: int.signed && bits > 1,
            }),
            _ => self.scope.complete(&field.field().ty),
        };
        // The object must be in memory for its field to have an address.
        let owner = match owner.kind {
            ExprKind::Var(_) | ExprKind::Field(..) => {
                self.code.address(owner.clone());
                owner
            }
            _ => owner,
        };
        self.through_reference(Expr::new(ExprKind::Field(Rc::new(owner), field), ty, span))
    }

    fn subscript(&mut self, base: Expr, index: Expr, span: Span) -> Expr {
        if let Type::Sequence { .. } = base.ty
            && let Some((first, _)) = self.storage_of(&base)
        {
            return self.element(first, index, span);
        }
        self.overloaded("[]", &base, vec![index.clone()], span)
            .unwrap_or_else(|| match (&base.ty, &index.ty) {
                (Type::Int(_), ty) if ty.is_pointer() => self.element(index, base, span),
                // It is a map whose class was not found.
                (ty, key) if !ty.is_pointer() && (key.is_pointer() || key.is_aggregate()) => {
                    self.evaluate_all(vec![index], span);
                    let anywhere = Expr::unknown(Type::Unknown.pointer(), span);
                    self.deref(anywhere, span)
                }
                _ => self.element(base, index, span),
            })
    }

    pub(super) fn offset(&mut self, pointer: Expr, elements: Expr, span: Span) -> Expr {
        let ty = pointer.ty.target().cloned().unwrap_or_default().pointer();
        Expr::new(
            ExprKind::Offset(Rc::new(pointer), Rc::new(elements)),
            self.scope.complete(&ty),
            span,
        )
    }

    pub(super) fn element(&mut self, pointer: Expr, index: Expr, span: Span) -> Expr {
        let address = self.offset(pointer, index, span);
        self.deref(address, span)
    }

    /// The address of a place, or of a temporary copy of any other value.
    pub(super) fn reference_to(&mut self, value: Expr) -> Expr {
        if value
            .ty
            .target()
            .is_some_and(|to| matches!(to, Type::Function(_)))
            && !value.is_place()
        {
            return value;
        }
        let place = if value.is_place() {
            value
        } else {
            self.snapshot(value)
        };
        self.code.address(place)
    }

    /// A temporary that holds the value as it is now.
    pub(super) fn snapshot(&mut self, value: Expr) -> Expr {
        let span = value.span;
        let temporary = self.code.temporary(value.ty.clone().decayed(), span);
        self.code
            .push(StmtKind::Assign(temporary.clone(), value), span);
        temporary
    }

    pub(super) fn cast_to(&mut self, value: Expr, ty: &Type) -> Expr {
        match ty {
            Type::Reference(to) => {
                let (span, address) = (value.span, self.reference_to(value));
                self.deref(address.cast(&Type::Pointer(to.clone())), span)
            }
            _ => self.converted(value, ty),
        }
    }

    fn sizeof_operand(&mut self, node: Node) -> Option<Type> {
        let operand = node
            .child_by_field_name("type")
            .or(node.child_by_field_name("value"))?;
        let text = self.text(operand).trim_matches(['(', ')', ' ']);
        let first = text.split(' ').next().unwrap_or_default();
        let is_type = self
            .local(first)
            .is_none_or(|it| matches!(it, Binding::Type(_)));
        if operand.kind() != "type_descriptor" {
            if text == first && is_type && self.scope.unit.is_type(text) {
                let ty = self.type_named(text, Vec::new());
                return Some(self.scope.complete(&ty));
            }
            return Some(self.unevaluated(|it| it.expression(operand)).ty);
        }
        // The grammar cannot tell `sizeof(name)` and `sizeof(name[0])` from types.
        let mut ty = self.name(first, self.span(operand)).ty;
        if ty == Type::Unknown {
            return Some(self.type_of(operand));
        }
        for _ in text.matches('[') {
            ty = ty
                .target()
                .map_or(Type::Unknown, |element| self.scope.complete(element));
        }
        Some(ty)
    }

    pub(super) fn size_of(&mut self, ty: &Type, span: Span) -> Expr {
        match (ty.size(), ty) {
            (Some(size), _) => Expr::int(size.into(), IntType::SIZE, span),
            (None, Type::Array(element, Some(count))) => {
                let (count, size) = (
                    Expr::int((*count).into(), IntType::SIZE, span),
                    self.size_of(element, span),
                );
                Expr::binary(BinaryOp::Mul, count, size, Type::SIZE, span)
            }
            (None, Type::Record(record)) => {
                Expr::new(ExprKind::SizeOf(record.name.clone()), Type::SIZE, span)
            }
            (None, _) => Expr::unknown(Type::SIZE, span),
        }
    }
}
