//! The places that hold values, the writes to them, and a cheap filter for both.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Node, NodeId, NodeKind, Trace};
use crate::analysis::linear::{Linear, Sym};
use crate::ir::{FieldRef, Name, Record, Span, Type};
use crate::rules::Contents;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// A variable that is not in memory: its frame and its number.
    Var(u32, u32),
    /// `tag` is that of the field, or 0.
    Cell {
        address: Linear,
        size: u64,
        tag: u64,
    },
    /// The length of the string at an address.
    StrLen(Linear),
    /// 1 once the object has been released.
    Released(Sym),
}

impl Slot {
    /// Its address if it is in memory, its size unless it is a string's length, and its tag.
    pub(super) fn parts(&self) -> (Option<&Linear>, Option<u64>, u64) {
        match self {
            Slot::Cell { address, size, tag } => (Some(address), Some(*size), *tag),
            Slot::StrLen(address) => (Some(address), None, 0),
            _ => (None, None, 0),
        }
    }
}

/// Names a field across functions.
pub fn field_tag(field: &FieldRef) -> u64 {
    FxBuildHasher.hash_one((&field.field().name, field.field().offset)) | 1
}

/// A slot, with what a new symbol for its value should know.
#[derive(Clone, Debug)]
pub struct Reading {
    pub slot: Slot,
    pub ty: Type,
    pub name: Name,
    /// The field, and the address of its record.
    pub field: Option<(FieldRef, Linear)>,
    pub span: Span,
}

impl Reading {
    pub fn new(slot: Slot, ty: Type, span: Span) -> Reading {
        Reading {
            slot,
            ty,
            name: Name::default(),
            field: None,
            span,
        }
    }

    /// Records are compared by their identity, since they can be large.
    pub(super) fn is_same(&self, other: &Reading) -> bool {
        fn field(it: &Reading) -> Option<(*const Record, usize, &Linear)> {
            let (field, owner) = it.field.as_ref()?;
            Some((Rc::as_ptr(&field.record), field.index, owner))
        }
        (self.span, &self.slot, &self.name, field(self), &self.ty)
            == (
                other.span,
                &other.slot,
                &other.name,
                field(other),
                &other.ty,
            )
    }

    /// A field with a known offset.
    pub fn of_field(field: FieldRef, owner: &Linear, span: Span) -> Option<Reading> {
        let (it, tag) = (field.field(), field_tag(&field));
        let slot = Slot::Cell {
            address: owner + i128::from(it.offset?),
            size: it.ty.size()?,
            tag,
        };
        Some(Reading {
            slot,
            ty: it.ty.clone(),
            name: it.name.clone(),
            field: Some((field.clone(), owner.clone())),
            span,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Value {
    pub sum: Linear,
    /// The write that gave it.
    pub from: Option<NodeId>,
}

/// A write of many bytes.
#[derive(Clone, Debug)]
pub struct Fill {
    pub address: Linear,
    /// `None` for all of the object.
    pub bytes: Option<Linear>,
    pub contents: Contents,
    /// The source of a copy, the byte that is repeated, or the length of a string.
    pub from: Option<Linear>,
}

/// What a loop may change, found from its text before it is executed.
#[derive(Debug, Default)]
pub struct LoopWrites {
    pub frame: u32,
    pub vars: FxHashSet<u32>,
    pub tags: BTreeSet<u64>,
    /// Objects whose elements are written.
    pub elements: FxHashSet<Sym>,
    /// Objects of which anything may be written.
    pub objects: FxHashSet<Sym>,
}

/// A cheap filter for what the branches of a join write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mask {
    pub slots: u128,
    pub objects: u128,
    pub tags: u128,
}

pub fn bit(key: u64) -> u128 {
    1 << (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57)
}

fn var_bit(frame: u32, var: u32) -> u128 {
    bit(u64::from(frame) << 32 | u64::from(var))
}

impl std::ops::BitOrAssign for Mask {
    fn bitor_assign(&mut self, other: Mask) {
        self.slots |= other.slots;
        self.objects |= other.objects;
        self.tags |= other.tags;
    }
}

impl Trace {
    pub(super) fn slot_mask(&self, slot: &Slot) -> Mask {
        let object = |address: &Linear| bit(self.base(address).map_or(0, |base| base.0.into()));
        match slot {
            Slot::Var(frame, var) => Mask {
                slots: var_bit(*frame, *var),
                ..Mask::default()
            },
            Slot::Released(symbol) => Mask {
                slots: var_bit(u32::MAX, symbol.0),
                ..Mask::default()
            },
            Slot::Cell { address, .. } | Slot::StrLen(address) => Mask {
                objects: object(address),
                ..Mask::default()
            },
        }
    }

    pub(super) fn mask_of(&self, node: &Node) -> Mask {
        let tags =
            |tags: &BTreeSet<u64>| tags.iter().take(512).fold(0, |mask, tag| mask | bit(*tag));
        match &node.kind {
            NodeKind::Store(slot, _) => self.slot_mask(slot),
            NodeKind::Fill(fill) => self.slot_mask(&Slot::StrLen(fill.address.clone())),
            NodeKind::Sets(set) => Mask {
                tags: tags(set),
                ..Mask::default()
            },
            NodeKind::Join(join) => join.mask,
            NodeKind::Loop(it) => Mask {
                slots: it
                    .writes
                    .vars
                    .iter()
                    .fold(0, |mask, var| mask | var_bit(it.writes.frame, *var)),
                objects: it
                    .writes
                    .objects
                    .union(&it.writes.elements)
                    .fold(0, |mask, object| mask | bit(object.0.into())),
                tags: tags(&it.writes.tags),
            },
            NodeKind::Entry | NodeKind::Test(_) | NodeKind::Assume(_) => Mask::default(),
        }
    }
}
