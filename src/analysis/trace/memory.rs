//! Finds the value of a variable or of memory at a node.
//!
//! Two pointers that come from different symbols are taken not to alias.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{ENTRY, Kind, Node, NodeId, NodeKind, Source, Storage, Symbol, Trace};
use crate::analysis::linear::{Atom, Linear, Sym};
use crate::ir::{FieldRef, Name, Span, Type};
use crate::rules::Contents;

/// No string is longer, so that lengths do not wrap by themselves.
const LONGEST_STRING: i128 = 1 << 30;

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
    slots: u128,
    objects: u128,
    tags: u128,
}

fn bit(key: u64) -> u128 {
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

/// How a write relates to the slot that is being read.
enum Overlap {
    Apart,
    /// The slot lies inside it, at this offset.
    Inside(i128),
    Unclear,
}

impl Trace {
    fn slot_mask(&self, slot: &Slot) -> Mask {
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

    /// Whether a node, or a branch that it joins, may write to an object.
    pub fn may_write(&self, node: NodeId, object: Sym) -> bool {
        match &self.nodes[node].kind {
            NodeKind::Store(Slot::Cell { address, .. }, _) => self.base(address) == Some(object),
            NodeKind::Fill(fill) => self.base(&fill.address) == Some(object),
            NodeKind::Loop(it) => {
                it.writes.objects.contains(&object) || it.writes.elements.contains(&object)
            }
            NodeKind::Join(join) => join.mask.objects & bit(object.0.into()) != 0,
            _ => false,
        }
    }

    pub fn read(&mut self, reading: &Reading, at: NodeId) -> Value {
        let mut wanted = self.slot_mask(&reading.slot);
        let (address, size, tag) = match &reading.slot {
            Slot::Cell { address, size, tag } => (Some(address), Some(*size), *tag),
            Slot::StrLen(address) => (Some(address), None, 0),
            _ => (None, None, 0),
        };
        wanted.tags = if tag == 0 { 0 } else { bit(tag) };
        let base = address.and_then(|address| self.base(address));
        // Nothing before its allocation concerns a block.
        let is_block = |base: &Sym| {
            self[*base]
                .object()
                .is_some_and(|it| matches!(it.storage, Storage::Heap))
        };
        let floor = base.filter(is_block).map_or(ENTRY, |base| self[base].born);
        let mut id = at;
        while id > floor {
            let node = &self.nodes[id];
            match (&node.kind, address) {
                (NodeKind::Store(slot, sum), None) if *slot == reading.slot => {
                    return Value {
                        sum: sum.clone(),
                        from: Some(id),
                    };
                }
                (
                    NodeKind::Store(
                        Slot::Cell {
                            address: to,
                            size: written,
                            tag: other,
                        },
                        sum,
                    ),
                    Some(address),
                ) if self.base(to) == base => {
                    match self.overlap(address, size, to, Some(&i128::from(*written).into())) {
                        Overlap::Inside(0) if size == Some(*written) => {
                            return Value {
                                sum: sum.clone(),
                                from: Some(id),
                            };
                        }
                        Overlap::Apart => {}
                        // One character put for another leaves a string as long as it was.
                        _ if size.is_none()
                            && *written == 1
                            && sum.as_constant().is_some_and(|it| it != 0)
                            && base.is_some_and(|it| self[it].object().is_none()) => {}
                        Overlap::Unclear if tag != *other && (tag != 0 || size.is_some()) => {}
                        _ => return self.unwritten(reading, id),
                    }
                }
                (NodeKind::Fill(fill), Some(address)) if self.base(&fill.address) == base => {
                    match self.overlap(address, size, &fill.address, fill.bytes.as_ref()) {
                        Overlap::Apart => {}
                        Overlap::Inside(offset) => return self.filled(reading, id, offset),
                        Overlap::Unclear => return self.unwritten(reading, id),
                    }
                }
                (NodeKind::Sets(tags), _) if tags.contains(&tag) => {
                    return self.unwritten(reading, id);
                }
                (NodeKind::Join(join), _) => {
                    let mask = join.mask;
                    if mask.slots & wanted.slots
                        | mask.objects & wanted.objects
                        | mask.tags & wanted.tags
                        != 0
                    {
                        return self.remembered(reading, id, Self::merged);
                    }
                }
                (NodeKind::Loop(it), _) => {
                    let writes = &it.writes;
                    let is_changed = match (&reading.slot, base) {
                        (Slot::Var(frame, var), _) => {
                            *frame == writes.frame && writes.vars.contains(var)
                        }
                        (_, Some(base)) if writes.objects.contains(&base) => true,
                        (_, Some(base)) if tag == 0 => writes.elements.contains(&base),
                        _ => writes.tags.contains(&tag),
                    };
                    if is_changed {
                        return self.remembered(reading, id, Self::looped);
                    }
                }
                _ => {}
            }
            id = node.up;
        }
        self.unwritten(reading, ENTRY)
    }

    /// A `size` of `None` is a string, which any write to its object may change.
    fn overlap(
        &self,
        address: &Linear,
        size: Option<u64>,
        to: &Linear,
        bytes: Option<&Linear>,
    ) -> Overlap {
        let offset = address - to;
        let (Some(size), Some(bytes)) = (size, bytes) else {
            return offset
                .as_constant()
                .filter(|offset| *offset >= 0)
                .map_or(Overlap::Unclear, Overlap::Inside);
        };
        let (low, high) = self.range(&offset);
        match bytes.as_constant() {
            _ if high + i128::from(size) <= 0 => Overlap::Apart,
            Some(bytes) if low >= bytes => Overlap::Apart,
            Some(bytes) if low == high && low >= 0 && low + i128::from(size) <= bytes => {
                Overlap::Inside(low)
            }
            _ => Overlap::Unclear,
        }
    }

    fn remembered(
        &mut self,
        reading: &Reading,
        at: NodeId,
        make: fn(&mut Self, &Reading, NodeId) -> Value,
    ) -> Value {
        let mut slot = reading.slot.clone();
        if let (Slot::Cell { tag, .. }, None) = (&mut slot, self.nodes[at].join()) {
            *tag = 0;
        }
        let key = (at, slot);
        if let Some(known) = self.values.get(&key) {
            return known.clone();
        }
        let value = make(self, reading, at);
        self.values.insert(key, value.clone());
        value
    }

    fn symbol_for(&self, reading: &Reading, kind: Kind, source: Source, born: NodeId) -> Symbol {
        let born = match (&reading.slot, &kind) {
            // A cell whose address changes from round to round is another cell each time.
            (Slot::Cell { address, .. } | Slot::StrLen(address), Kind::Cell | Kind::StrLen(_)) => {
                address
                    .symbols()
                    .map(|it| self[it].born)
                    .fold(born, NodeId::max)
            }
            _ => born,
        };
        let mut symbol =
            Symbol::new(kind, source, &reading.ty, born, reading.span).named(reading.name.clone());
        symbol.reading = Some(Rc::new(reading.clone()));
        match reading.slot {
            Slot::StrLen(_) => symbol.within((0, LONGEST_STRING)),
            _ => symbol,
        }
    }

    fn merged(&mut self, reading: &Reading, join: NodeId) -> Value {
        let branches = self.nodes[join]
            .join()
            .map(|join| join.branches.clone())
            .unwrap_or_default();
        let values: Vec<Value> = branches
            .into_iter()
            .map(|branch| self.read(reading, branch))
            .collect();
        self.merge(join, values, reading)
    }

    /// The value that is one of `values`, by the branch through which `join` was reached.
    pub fn merge(&mut self, join: NodeId, mut values: Vec<Value>, reading: &Reading) -> Value {
        if values.iter().all(|value| value.sum == values[0].sum) {
            return values.swap_remove(0);
        }
        let ranges = values.iter().map(|value| self.range(&value.sum));
        let hull = ranges
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or_default();
        let mut symbol = self
            .symbol_for(reading, Kind::Other, Source::Derived, join)
            .within(hull);
        values
            .iter()
            .for_each(|value| self.absorb(&mut symbol, &value.sum));
        symbol.kind = Kind::Merge(join, values);
        Value {
            sum: self.add_symbol(symbol).into(),
            from: None,
        }
    }

    /// Gives a merging symbol the marks of one of its values.
    fn absorb(&mut self, symbol: &mut Symbol, sum: &Linear) {
        symbol.tainted |= self.is_tainted(sum);
        symbol.maybe_undefined |= sum.as_symbol().is_some_and(|it| self[it].maybe_undefined);
        if let Some(base) = self.base(sum) {
            self[base].escaped = true;
            symbol.target = symbol.target.take().or_else(|| self[base].target.clone());
        }
    }

    fn looped(&mut self, reading: &Reading, head: NodeId) -> Value {
        let first = self.read(reading, self.nodes[head].up);
        let source = if matches!(reading.slot, Slot::Var(..)) || !reading.name.is_empty() {
            Source::Derived
        } else {
            self.source_of(reading, head)
        };
        let mut symbol = self.symbol_for(reading, Kind::Other, source, head);
        self.absorb(&mut symbol, &first.sum);
        // Most loops that set a variable run at least once.
        symbol.maybe_undefined = false;
        symbol.kind = Kind::Loop(head, first);
        let symbol = self.add_symbol(symbol);
        if let NodeKind::Loop(it) = &mut self.nodes[head].kind {
            it.symbols.push(symbol);
        }
        Value {
            sum: symbol.into(),
            from: None,
        }
    }

    /// The values that a merging symbol or a loop's symbol takes.
    pub fn values_of(&mut self, symbol: Sym) -> Vec<Value> {
        match self[symbol].kind.clone() {
            Kind::Merge(_, values) => values,
            Kind::Loop(head, first) => {
                let backs = self
                    .loop_at(head)
                    .map(|it| it.backs.clone())
                    .unwrap_or_default();
                std::iter::once(first)
                    .chain(
                        backs
                            .into_iter()
                            .filter_map(|back| self.reread(symbol, back)),
                    )
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The value at another node of the slot that a symbol was read from.
    pub fn reread(&mut self, symbol: Sym, at: NodeId) -> Option<Value> {
        let reading = self[symbol].reading.clone()?;
        Some(self.read(&reading, at))
    }

    fn filled(&mut self, reading: &Reading, at: NodeId, offset: i128) -> Value {
        let NodeKind::Fill(fill) = &self.nodes[at].kind else {
            return self.unwritten(reading, at);
        };
        let known = |sum: Linear| Value {
            sum,
            from: Some(at),
        };
        match (fill.contents, fill.from.clone(), &reading.slot) {
            (Contents::Zero, ..) => known(0.into()),
            (Contents::String, Some(length), Slot::StrLen(_)) if offset == 0 => known(length),
            (Contents::Copy, Some(from), Slot::Cell { address, size, tag })
                if !self.holds_bytes(&from) =>
            {
                let moved = &(&from + offset) - address;
                let field = reading
                    .field
                    .clone()
                    .map(|(field, owner)| (field, &owner + &moved));
                let slot = Slot::Cell {
                    address: address + &moved,
                    size: *size,
                    tag: *tag,
                };
                let value = self.read(
                    &Reading {
                        slot,
                        field,
                        ..reading.clone()
                    },
                    self.nodes[at].up,
                );
                known(value.sum)
            }
            _ => self.unwritten(reading, at),
        }
    }

    /// The length of the string that a pointer had at first, if the trace ever took it.
    pub fn first_length_of(&self, pointer: Sym) -> Option<Sym> {
        self.values
            .get(&(ENTRY, Slot::StrLen(pointer.into())))?
            .sum
            .as_symbol()
    }

    fn holds_bytes(&self, address: &Linear) -> bool {
        self.base(address)
            .is_some_and(|base| self[base].points_at_bytes())
    }

    /// Who decides what a slot holds after the node `since`.
    fn source_of(&self, reading: &Reading, since: NodeId) -> Source {
        let (Slot::Cell { address, .. } | Slot::StrLen(address)) = &reading.slot else {
            return Source::Unsure;
        };
        let storage = self
            .base(address)
            .and_then(|base| self[base].object())
            .map(|object| &object.storage);
        let is_input = match &self.nodes[since].kind {
            NodeKind::Fill(fill) => {
                fill.contents == Contents::Input
                    || fill.contents == Contents::Copy
                        && fill
                            .from
                            .as_ref()
                            .is_some_and(|from| self.holds_bytes(from))
            }
            _ => false,
        };
        match storage {
            _ if reading.ty.is_pointer() => Source::Context,
            Some(Storage::Global)
                if reading.ty == Type::Unknown
                    || !self
                        .base(address)
                        .is_some_and(|it| self[it].name == reading.name) =>
            {
                Source::Unsure
            }
            Some(Storage::Literal(_)) => Source::Unsure,
            // What lies before a pointer is its allocator's header.
            _ if address.terms.len() == 1 && address.constant < 0 && reading.field.is_some() => {
                Source::Context
            }
            _ if is_input
                || self.holds_bytes(address)
                    && reading.name.is_empty() | reading.field.is_some() =>
            {
                Source::Input
            }
            Some(Storage::Stack(_) | Storage::Heap) if since != ENTRY => Source::Unsure,
            _ => Source::Context,
        }
    }

    /// The value of a slot that the trace says nothing of after the node `since`.
    fn unwritten(&mut self, reading: &Reading, since: NodeId) -> Value {
        self.remembered(reading, since, |trace, reading, since| {
            let from = (since != ENTRY).then_some(since);
            let sum = trace.fresh(reading, since);
            Value { sum, from }
        })
    }

    fn fresh(&mut self, reading: &Reading, since: NodeId) -> Linear {
        let address = match &reading.slot {
            Slot::Released(_) => return 0.into(),
            Slot::Var(..) => {
                return self
                    .add_symbol(self.symbol_for(reading, Kind::Other, Source::Unsure, since))
                    .into();
            }
            Slot::Cell { address, .. } | Slot::StrLen(address) => address,
        };
        let base = self.base(address);
        let object = base.and_then(|base| self[base].object().cloned());
        let offset = base.map_or_else(|| address.clone(), |base| address - &base.into());
        let contents = match &self.nodes[since].kind {
            NodeKind::Fill(fill) if fill.contents == Contents::Undefined => Contents::Undefined,
            NodeKind::Entry => object
                .as_ref()
                .map_or(Contents::Unknown, |object| object.initially),
            _ => Contents::Unknown,
        };
        if let (Some(Storage::Literal(text)), Some(offset)) =
            (object.as_ref().map(|it| &it.storage), offset.as_constant())
        {
            let mut rest = text.chars().skip(offset.try_into().unwrap_or(usize::MAX));
            match reading.slot {
                Slot::StrLen(_) => {
                    return (rest.take_while(|it| *it != '\0').count() as i128).into();
                }
                Slot::Cell { size: 1, .. } if let Some(int) = reading.ty.int() => {
                    return int.wrap(rest.next().map_or(0, |it| it as i128)).into();
                }
                _ => {}
            }
        }
        let source = self.source_of(reading, since);
        if let Slot::StrLen(_) = reading.slot {
            let source = if source == Source::Unsure {
                source
            } else {
                Source::Input
            };
            let length = self.add_symbol(self.symbol_for(
                reading,
                Kind::StrLen(address.clone()),
                source,
                since,
            ));
            let room = object
                .and_then(|it| it.size)
                .map(|size| &(&size - &offset) + -1);
            let bounds = [room, self.terminator_offset(since, address)];
            self[length].axioms.extend(
                bounds
                    .iter()
                    .flatten()
                    .map(|most| Atom::at_most(&length.into(), most)),
            );
            return length.into();
        }
        match contents {
            Contents::Zero
                if offset.as_constant().is_some() && !base.is_some_and(|it| self[it].escaped) =>
            {
                0.into()
            }
            Contents::Undefined
                if reading
                    .field
                    .as_ref()
                    .is_none_or(|(field, _)| field.field().bits.is_none()) =>
            {
                self.add_symbol(self.symbol_for(reading, Kind::Undefined, Source::Unsure, since))
                    .into()
            }
            _ => self
                .add_symbol(self.symbol_for(reading, Kind::Cell, source, since))
                .into(),
        }
    }

    /// How far after `address` a write leaves a terminator at the latest.
    fn terminator_offset(&self, write: NodeId, address: &Linear) -> Option<Linear> {
        let last = match &self.nodes[write].kind {
            NodeKind::Store(Slot::Cell { address, .. }, value)
                if value.as_constant() == Some(0) =>
            {
                address.clone()
            }
            NodeKind::Fill(fill) if fill.contents == Contents::String => {
                &(&fill.address + fill.bytes.as_ref()?) + -1
            }
            _ => return None,
        };
        // A terminator that may lie before the string bounds nothing.
        Some(&last - address).filter(|offset| {
            offset.terms.iter().all(|(_, factor)| *factor > 0) && offset.constant >= -1
        })
    }
}
