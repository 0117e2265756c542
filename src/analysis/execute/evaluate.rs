//! Places: their addresses, and reading and writing them.

use super::{Executor, Shared};
use crate::analysis::linear::{Atom, Linear, Sym};
use crate::analysis::trace::{
    ADDRESSES, Access, ENTRY, Fill, HazardKind, NodeKind, Object, Origin, Reading, Slot, Source,
    Storage, Symbol, SymbolKind, field_tag,
};
use crate::ir::{BinaryOp, Expr, ExprKind, FieldRef, Name, Span, Type, VarId};
use crate::rules::Contents;

/// No object lies at an address below this.
const FIRST_ADDRESS: i128 = 4096;

/// The size of a type, counting an element of unknown size as one byte, and whether it did so.
fn extent(ty: &Type) -> (Option<u64>, bool) {
    match (ty.size(), ty) {
        (Some(size), _) => (Some(size), false),
        (None, Type::Array(element, Some(count))) => {
            let (size, nominal) = if let Type::Array(..) = **element {
                extent(element)
            } else {
                (Some(1), true)
            };
            (size.and_then(|size| size.checked_mul(*count)), nominal)
        }
        (None, _) => (None, false),
    }
}

/// How far apart the elements lie that a pointer of this type points at.
pub fn stride(pointer: &Type) -> i64 {
    pointer
        .target()
        .and_then(|element| extent(element).0)
        .and_then(|size| size.try_into().ok())
        .unwrap_or(1)
}

impl Executor<'_> {
    pub(super) fn new_object(
        &mut self,
        object: Object,
        element: &Type,
        name: Name,
        span: Span,
    ) -> Sym {
        let born = if matches!(object.storage, Storage::Heap) {
            self.here()
        } else {
            ENTRY
        };
        let symbol = Symbol::new(
            SymbolKind::Object(Box::new(object)),
            Source::Derived,
            &element.clone().pointer(),
            born,
            span,
        );
        self.trace
            .add_symbol(symbol.named(name).within((FIRST_ADDRESS, ADDRESSES)))
    }

    fn typed_object(&mut self, storage: Storage, ty: &Type, name: Name, span: Span) -> Sym {
        let (size, nominal) = extent(ty);
        let size = size.map(|size| i128::from(size).into());
        let element = if let Type::Array(element, _) = ty {
            element
        } else {
            ty
        };
        self.new_object(
            Object {
                storage,
                size,
                nominal,
                initially: Contents::Unknown,
            },
            element,
            name,
            span,
        )
    }

    pub(super) fn local_object(&mut self, id: VarId) -> Sym {
        let (function, frame) = (self.function(), self.frame);
        let var = function.var(id);
        self.share(Shared::Local(frame, id), |it| {
            it.typed_object(Storage::Stack(frame), &var.ty, var.name.clone(), var.span)
        })
    }

    /// An array inside another object is an object too, so that it has bounds of its own.
    fn member_object(&mut self, start: Linear, place: &Expr, field: Option<&FieldRef>) -> Linear {
        let is_last = field.is_some_and(|field| field.index + 1 == field.record.fields.len());
        if matches!(place.ty, Type::Array(_, None | Some(0)))
            || is_last && matches!(place.ty, Type::Array(_, Some(1)))
        {
            return start;
        }
        if let Some(outer) = self.trace.base(&start) {
            self.trace[outer].escaped = true;
        }
        let member = self.share(Shared::Member(start.clone(), extent(&place.ty).0), |it| {
            let name = field
                .map(|field| field.field().name.clone())
                .unwrap_or_default();
            let member = it.typed_object(
                Storage::Member(start.clone(), field.cloned()),
                &place.ty,
                name,
                place.span,
            );
            it.trace[member].born = start
                .symbols()
                .map(|part| it.trace[part].born)
                .max()
                .unwrap_or(ENTRY);
            it.trace[member].low = -ADDRESSES;
            it.trace[member]
                .axioms
                .push(Atom::zero(&Linear::from(member) - &start));
            member
        });
        member.into()
    }

    pub(super) fn layout_symbol(&mut self, name: Name, span: Span) -> Linear {
        let symbol = Symbol::new(SymbolKind::Other, Source::Unsure, &Type::SIZE, ENTRY, span)
            .within((1, 1 << 20));
        let make = |it: &mut Self| {
            let symbol = it.trace.add_symbol(symbol);
            it.trace
                .log
                .origins
                .insert(symbol, Origin::Layout(name.clone()));
            symbol
        };
        self.share(Shared::Layout(name.clone()), make).into()
    }

    /// The address of a place, with its field and the address of that field's record.
    fn locate(&mut self, place: &Expr) -> (Linear, Option<(FieldRef, Linear)>) {
        let (address, field) = match &place.kind {
            ExprKind::Var(id) => return (self.local_object(*id).into(), None),
            ExprKind::Global(name) => {
                let make = |it: &mut Self| {
                    it.typed_object(
                        Storage::Global,
                        &place.ty,
                        name.split('@').next().unwrap_or_default().into(),
                        place.span,
                    )
                };
                return (self.share(Shared::Global(name.clone()), make).into(), None);
            }
            ExprKind::Str(text) => {
                let make = |it: &mut Self| {
                    it.typed_object(
                        Storage::Literal(text.clone()),
                        &place.ty,
                        Name::default(),
                        place.span,
                    )
                };
                return (self.share(Shared::Literal(text.clone()), make).into(), None);
            }
            ExprKind::Field(owner, field) => {
                let start = if self.is_dynamic() {
                    self.evaluate(owner)
                } else {
                    self.address(owner)
                };
                let offset = match field.field().offset {
                    Some(offset) => i128::from(offset).into(),
                    None => {
                        self.layout_symbol(format!(".{}", field.field().name).into(), place.span)
                    }
                };
                let address = &start + &offset;
                self.log_field(place, field, &start, &address);
                (address, Some((field.clone(), start)))
            }
            ExprKind::Index(owner, key) if self.is_dynamic() => {
                let element = Origin::Element(self.evaluate(owner), self.evaluate(key));
                (self.made_by(element, place.span), None)
            }
            ExprKind::Deref(pointer) => (self.used(pointer), None),
            _ => return (self.unsure(&place.ty.clone().pointer(), place.span), None),
        };
        match place.ty {
            Type::Array(..) => (
                self.member_object(address, place, field.as_ref().map(|(field, _)| field)),
                field,
            ),
            _ => (address, field),
        }
    }

    pub(super) fn address(&mut self, place: &Expr) -> Linear {
        self.locate(place).0
    }

    /// The slot of a scalar place. Going through a pointer to it is a hazard.
    fn slot_of(&mut self, place: &Expr, write: bool) -> Reading {
        let function = self.function();
        let name = match &place.kind {
            ExprKind::Var(id) => function.var(*id).name.clone(),
            ExprKind::Global(name) => name.split('@').next().unwrap_or_default().into(),
            ExprKind::Field(_, field) => field.field().name.clone(),
            _ => Name::default(),
        };
        let (slot, field) = match &place.kind {
            ExprKind::Var(id) if !function.var(*id).in_memory => {
                (Slot::Var(self.frame, id.0), None)
            }
            _ => {
                let (address, field) = self.locate(place);
                self.touch(place, &address, write);
                let tag = field.as_ref().map_or(0, |(field, _)| field_tag(field));
                let slot = match field
                    .as_ref()
                    .filter(|(field, _)| field.field().bits.is_some())
                {
                    // Bit fields share bytes, so each gets an address of its own.
                    Some(_) => Slot::Cell {
                        address: &address
                            + &self.layout_symbol(format!(":{name}").into(), place.span),
                        size: 1,
                        tag,
                    },
                    None => Slot::Cell {
                        address,
                        size: place.ty.size().unwrap_or(1),
                        tag,
                    },
                };
                (slot, field)
            }
        };
        Reading {
            slot,
            ty: place.ty.clone(),
            name,
            field,
            span: place.span,
        }
    }

    fn touch(&mut self, place: &Expr, address: &Linear, write: bool) {
        let (mut outer, mut is_exact) = (place, true);
        while let ExprKind::Field(owner, field) = &outer.kind {
            is_exact &= field.field().offset.is_some();
            outer = owner;
        }
        if !matches!(outer.kind, ExprKind::Deref(_)) || self.quiet {
            return;
        }
        let size = place.ty.size().filter(|_| is_exact);
        let address = if is_exact {
            address.clone()
        } else {
            self.quietly(|it| it.address(outer))
        };
        let bytes = i128::from(size.unwrap_or(1)).into();
        let access = Access {
            address,
            bytes,
            write,
            call: None,
            nominal: size.is_none() || outer.ty.size().is_none(),
            at_most: false,
        };
        self.hazard(HazardKind::Access(access), place.span);
    }

    pub(super) fn quietly<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let was = std::mem::replace(&mut self.quiet, true);
        let result = evaluate(self);
        self.quiet = was;
        result
    }

    pub(super) fn read(&mut self, reading: &Reading) -> Linear {
        let value = self.trace.read(reading, self.here());
        self.uses
            .extend(value.from.filter(|from| !self.uses.contains(from)));
        value.sum
    }

    /// The value of an expression. That of an array or a record is its address.
    pub(super) fn evaluate(&mut self, expr: &Expr) -> Linear {
        match &expr.kind {
            ExprKind::Int(value) => (*value).into(),
            ExprKind::Str(_) => self.address(expr),
            ExprKind::AddressOf(place) => self.address(place),
            _ if expr.is_place()
                && (expr.ty.is_aggregate() || matches!(expr.ty, Type::Function(_))) =>
            {
                let address = self.address(expr);
                if !expr.ty.is_pointer() {
                    self.touch(expr, &address, false);
                }
                address
            }
            ExprKind::Var(_) | ExprKind::Global(_) | ExprKind::Field(..) | ExprKind::Deref(_) => {
                let reading = self.slot_of(expr, false);
                self.read(&reading)
            }
            ExprKind::Offset(pointer, elements) => {
                let start = self.used(pointer);
                if let Some(untyped) = start
                    .as_symbol()
                    .filter(|it| pointer.ty == Type::Unknown && !self.trace[*it].is_pointer())
                {
                    self.trace[untyped].target = Some(Type::Unknown);
                }
                // A 64-bit index that wraps comes back when it is added to the address.
                let is_wide = elements.ty.int().is_some_and(|int| int.bits == 64);
                let index = if is_wide {
                    self.exact(elements).0
                } else {
                    self.used(elements)
                };
                start.plus_scaled(&index, stride(&expr.ty))
            }
            ExprKind::Binary(op, ..) if op.is_comparison() && !self.is_inexact(&expr.ty) => {
                self.truth(expr)
            }
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl, ..) => {
                let (sum, subtracts) = self.exact(expr);
                self.fit(sum, subtracts, expr)
            }
            ExprKind::Binary(op, left, right) => {
                let (left, divisor) = (self.used(left), self.used(right));
                if matches!(op, BinaryOp::Div | BinaryOp::Rem)
                    && expr.ty.int().is_some()
                    && divisor.as_constant().is_none_or(|it| it == 0)
                {
                    self.hazard(HazardKind::Divide(divisor.clone()), expr.span);
                }
                self.operation(*op, left, divisor, &expr.ty, expr.span)
            }
            ExprKind::Cast(inner) => self.cast(inner, expr),
            ExprKind::SizeOf(name) => self.layout_symbol(name.clone(), expr.span),
            ExprKind::Index(..) if self.is_dynamic() => {
                let reading = self.slot_of(expr, false);
                self.read(&reading)
            }
            ExprKind::Collection(entries) if self.is_dynamic() => {
                self.collection(entries, expr.span)
            }
            ExprKind::Unknown
                if matches!(expr.ty, Type::Float { .. }) && !self.is_inexact(&expr.ty) =>
            {
                self.real_number(expr.span)
            }
            ExprKind::Unknown
            | ExprKind::Index(..)
            | ExprKind::Collection(_)
            | ExprKind::Closure(_)
            | ExprKind::Outer(..) => self.unsure(&expr.ty, expr.span),
        }
    }

    /// The value of an expression on which something depends, so that it must be defined.
    pub(super) fn used(&mut self, expr: &Expr) -> Linear {
        let sum = self.evaluate(expr);
        if sum
            .as_symbol()
            .is_some_and(|symbol| self.trace[symbol].maybe_undefined)
        {
            self.hazard(HazardKind::Use(sum.clone()), expr.span);
        }
        sum
    }

    pub(super) fn fill(
        &mut self,
        address: Linear,
        bytes: Option<Linear>,
        contents: Contents,
        from: Option<Linear>,
        span: Span,
    ) {
        self.step(
            NodeKind::Fill(std::rc::Rc::new(Fill {
                address,
                bytes,
                contents,
                from,
            })),
            span,
        );
    }

    pub(super) fn declare(&mut self, id: VarId) {
        let function = self.function();
        let var = function.var(id);
        if var.in_memory {
            let object = self.local_object(id);
            let contents = if var.ty.size().is_some() {
                Contents::Undefined
            } else {
                Contents::Unknown
            };
            return self.fill(object.into(), None, contents, None, var.span);
        }
        let kind = if var.ty.size().is_some() {
            SymbolKind::Undefined
        } else {
            SymbolKind::Other
        };
        let symbol = self.trace.add_symbol(
            self.symbol(kind, Source::Unsure, &var.ty, var.span)
                .named(var.name.clone()),
        );
        self.set(id, symbol.into(), var.span);
    }

    pub(super) fn set(&mut self, id: VarId, value: Linear, span: Span) {
        let place = Expr::new(ExprKind::Var(id), self.function().var(id).ty.clone(), span);
        self.store(&place, value, span);
    }

    pub(super) fn assign(&mut self, place: &Expr, value: &Expr, span: Span) {
        let whole = match &value.kind {
            ExprKind::Int(0) if place.ty.is_aggregate() => Contents::Zero,
            ExprKind::Str(_) if place.ty.is_aggregate() => Contents::String,
            ExprKind::Unknown if place.ty.is_aggregate() => Contents::Unknown,
            _ => {
                let value = self.evaluate(value);
                return self.store(place, value, span);
            }
        };
        let address = self.address(place);
        self.touch(place, &address, true);
        let length = (whole == Contents::String)
            .then(|| self.address(value))
            .map(|text| self.string_length(text, span));
        self.fill(
            address,
            place.ty.size().map(|size| i128::from(size).into()),
            whole,
            length,
            span,
        );
    }

    pub(super) fn string_length(&mut self, address: Linear, span: Span) -> Linear {
        self.read(&Reading::new(Slot::StrLen(address), Type::SIZE, span))
    }

    pub(super) fn store(&mut self, place: &Expr, value: Linear, span: Span) {
        if place.ty.is_aggregate() {
            let address = self.address(place);
            self.touch(place, &address, true);
            let is_known = self
                .trace
                .base(&value)
                .is_some_and(|base| self.trace[base].source != Source::Unsure);
            let contents = if is_known {
                Contents::Copy
            } else {
                Contents::Unknown
            };
            return self.fill(
                address,
                place.ty.size().map(|size| i128::from(size).into()),
                contents,
                Some(value),
                span,
            );
        }
        let value = self.shortened(value, &place.ty, span);
        let reading = self.slot_of(place, true);
        if let (Slot::Cell { address, .. }, Some(base), true) = (
            &reading.slot,
            self.trace.base(&value),
            place.ty.is_pointer(),
        ) {
            self.trace[base].escaped = true;
            let target = self
                .trace
                .base(&self.trace.outermost(address))
                .map(|it| &self.trace[it]);
            let outlives = target.is_some_and(|it| {
                it.object().map_or(it.source == Source::Context, |it| {
                    matches!(it.storage, Storage::Global)
                })
            });
            if outlives && self.frame == 0 {
                self.hazard(
                    HazardKind::Escape {
                        pointer: value.clone(),
                        into: Some(reading.clone()),
                    },
                    span,
                );
            }
        }
        if let Some(symbol) = value
            .as_symbol()
            .filter(|symbol| self.trace[*symbol].name.is_empty())
        {
            self.trace[symbol].name = reading.name.clone();
        }
        self.log_store(&reading, &value, span);
        self.step(NodeKind::Store(reading.slot, value), span);
    }
}
