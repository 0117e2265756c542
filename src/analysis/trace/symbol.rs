//! What is known of each symbol.

use std::rc::Rc;

use super::{NodeId, Reading, Value};
use crate::analysis::linear::{Atom, Linear};
use crate::ir::{BinaryOp, FieldRef, Name, Span, Type};
use crate::rules::Contents;

/// Stands for "no bound". It is far beyond any machine integer and far from overflow.
pub const HUGE: i128 = 1 << 100;
/// Addresses lie below this.
pub const ADDRESSES: i128 = 1 << 47;

/// Who decides a value. It says how much a failed proof about the value means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// It is computed from other symbols, or is an address.
    Derived,
    /// The caller, or the state of the program: there may be an invariant that was not seen.
    Context,
    /// Data from outside: it takes every value that is not ruled out.
    Input,
    /// The analysis lost track of it.
    Unsure,
}

#[derive(Clone, Debug)]
pub enum Storage {
    /// A variable of this frame, or what `alloca` gave it.
    Stack(u32),
    Global,
    Literal(Rc<str>),
    Heap,
    /// An array inside another object, at this address.
    Member(Linear, Option<FieldRef>),
}

#[derive(Clone, Debug)]
pub struct Object {
    pub storage: Storage,
    pub size: Option<Linear>,
    /// The size of its elements is not known, and each counts as one byte.
    pub nominal: bool,
    pub initially: Contents,
}

#[derive(Clone, Debug)]
pub enum SymbolKind {
    Param(usize),
    /// What memory held when nothing in the trace had written it.
    Cell,
    /// The address of an object.
    Object(Box<Object>),
    /// What a call gave, perhaps a pointer into the object at this address.
    Result(Option<Linear>),
    /// One value for each branch of a join.
    Merge(NodeId, Rc<[Value]>),
    /// A value at the start of some round of a loop, and what it was before the first.
    Loop(NodeId, Value),
    /// Computed from these operands. If `exact`, its axioms say all there is to know.
    Computed {
        op: Option<BinaryOp>,
        operands: Vec<Linear>,
        exact: bool,
    },
    /// The length of the string at this address.
    StrLen(Linear),
    Undefined,
    Other,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub kind: SymbolKind,
    pub source: Source,
    pub low: i128,
    pub high: i128,
    pub axioms: Vec<Atom>,
    /// For a pointer, the type that it points at.
    pub target: Option<Type>,
    /// The variable, field or function that it is named after. May be empty.
    pub name: Name,
    pub span: Span,
    pub born: NodeId,
    /// The slot that it was read from.
    pub reading: Option<Rc<Reading>>,
    /// It depends on input.
    pub tainted: bool,
    /// It is or merges an undefined value.
    pub maybe_undefined: bool,
    /// A pointer that a call gave and that may be null.
    pub maybe_null: bool,
    /// An address that was stored or merged, so that writes to its object may go unseen.
    pub escaped: bool,
}

impl Symbol {
    pub fn new(kind: SymbolKind, source: Source, ty: &Type, born: NodeId, span: Span) -> Symbol {
        let (low, high) = match ty {
            Type::Int(int) => (int.min(), int.max()),
            _ if ty.is_pointer() => (0, ADDRESSES),
            _ => (-HUGE, HUGE),
        };
        Symbol {
            maybe_undefined: matches!(kind, SymbolKind::Undefined),
            kind,
            source,
            low,
            high,
            axioms: Vec::new(),
            target: ty.target().cloned(),
            name: Name::default(),
            span,
            born,
            reading: None,
            tainted: source == Source::Input,
            maybe_null: false,
            escaped: false,
        }
    }

    pub fn named(self, name: Name) -> Symbol {
        Symbol { name, ..self }
    }

    /// Narrows its range. A range that would be empty is ignored.
    pub fn within(self, (low, high): (i128, i128)) -> Symbol {
        let (low, high) = (self.low.max(low), self.high.min(high));
        if low > high {
            self
        } else {
            Symbol { low, high, ..self }
        }
    }

    pub fn object(&self) -> Option<&Object> {
        match &self.kind {
            SymbolKind::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn is_pointer(&self) -> bool {
        self.target.is_some()
    }

    pub fn points_at_bytes(&self) -> bool {
        self.target.as_ref().is_some_and(Type::is_byte)
    }

    /// The field that it was read from, and the address of that field's record.
    pub fn field(&self) -> Option<(&FieldRef, &Linear)> {
        let (field, owner) = self.reading.as_ref()?.field.as_ref()?;
        Some((field, owner))
    }
}
