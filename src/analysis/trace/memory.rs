//! Finds the value of a variable or of memory at a node.
//!
//! Two pointers that come from different symbols are taken not to alias.

use std::rc::Rc;

use super::slot::{Mask, bit};
use super::writes::Writers;
use super::{
    ENTRY, NodeId, NodeKind, Reading, Slot, Source, Storage, Symbol, SymbolKind, Trace, Value,
};
use crate::analysis::linear::{Linear, Sym};
use crate::rules::Contents;

/// No string is longer, so that lengths do not wrap by themselves.
const LONGEST_STRING: i128 = 1 << 30;

/// How a write relates to the slot that is being read.
enum Overlap {
    Apart,
    /// The slot lies inside it, at this offset.
    Inside(i128),
    Unclear,
}

/// What a walk back for one slot looks for.
struct Sought {
    mask: Mask,
    writers: Writers,
    base: Option<Sym>,
    /// Nothing at or before this node concerns the slot.
    floor: NodeId,
}

impl Trace {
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
        let sought = self.sought(&reading.slot);
        self.read_since(reading, &sought, ENTRY, at)
            .unwrap_or_else(|| self.unwritten(reading, ENTRY))
    }

    fn sought(&mut self, slot: &Slot) -> Sought {
        let (address, _, tag) = slot.parts();
        let mut mask = self.slot_mask(slot);
        mask.tags = if tag == 0 { 0 } else { bit(tag) };
        let base = address.and_then(|address| self.base(address));
        // Nothing before its allocation concerns a block.
        let is_block = |base: &Sym| {
            self[*base]
                .object()
                .is_some_and(|it| matches!(it.storage, Storage::Heap))
        };
        let floor = base.filter(is_block).map_or(ENTRY, |base| self[base].born);
        let writers = self.writers(slot);
        Sought {
            mask,
            writers,
            base,
            floor,
        }
    }

    /// `None` if the slot still has the value that it had at `since`, which dominates `at`.
    fn read_since(
        &mut self,
        reading: &Reading,
        sought: &Sought,
        since: NodeId,
        at: NodeId,
    ) -> Option<Value> {
        let Sought {
            mask: wanted,
            writers,
            base,
            floor,
        } = *sought;
        let (address, size, tag) = reading.slot.parts();
        let (mut id, _level) = (at, self.budget.descend()?);
        while let write = self.writes.latest(writers, id)
            && write > floor.max(since)
            && self.budget.spend(2)
        {
            // It is the write itself, a join that may have it in a branch, or the start of another branch.
            id = self.highest(id, write);
            let node = &self.nodes[id];
            match (&node.kind, address) {
                (NodeKind::Store(slot, sum), None) if *slot == reading.slot => {
                    return Some(Value {
                        sum: sum.clone(),
                        from: Some(id),
                    });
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
                            return Some(Value {
                                sum: sum.clone(),
                                from: Some(id),
                            });
                        }
                        Overlap::Apart => {}
                        // One character put for another leaves a string as long as it was.
                        _ if size.is_none()
                            && *written == 1
                            && sum.as_constant().is_some_and(|it| it != 0)
                            && base.is_some_and(|it| self[it].object().is_none()) => {}
                        Overlap::Unclear if tag != *other && (tag != 0 || size.is_some()) => {}
                        _ => return Some(self.unwritten(reading, id)),
                    }
                }
                (NodeKind::Fill(fill), Some(address)) if self.base(&fill.address) == base => {
                    match self.overlap(address, size, &fill.address, fill.bytes.as_ref()) {
                        Overlap::Apart => {}
                        Overlap::Inside(offset) => return Some(self.filled(reading, id, offset)),
                        Overlap::Unclear => return Some(self.unwritten(reading, id)),
                    }
                }
                (NodeKind::Sets(tags), _) if tags.contains(&tag) => {
                    return Some(self.unwritten(reading, id));
                }
                (NodeKind::Join(join), _) => {
                    let mask = join.mask;
                    if mask.slots & wanted.slots
                        | mask.objects & wanted.objects
                        | mask.tags & wanted.tags
                        != 0
                    {
                        return Some(self.remembered(reading, id, Self::merged));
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
                        return Some(self.remembered(reading, id, Self::looped));
                    }
                }
                _ => {}
            }
            id = node.up;
        }
        None
    }

    /// A `size` of `None` is a string, which any write to its object may change.
    fn overlap(
        &self,
        address: &Linear,
        size: Option<u64>,
        to: &Linear,
        bytes: Option<&Linear>,
    ) -> Overlap {
        self.budget.spend(4);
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

    pub(super) fn remembered(
        &mut self,
        reading: &Reading,
        at: NodeId,
        make: fn(&mut Self, &Reading, NodeId) -> Value,
    ) -> Value {
        let slot = match &reading.slot {
            Slot::Cell {
                address,
                size,
                tag: 1..,
            } if self.nodes[at].join().is_none() => self.values.number_of(&Slot::Cell {
                address: address.clone(),
                size: *size,
                tag: 0,
            }),
            slot => self.values.number_of(slot),
        };
        self.budget.spend(6);
        if let Some(known) = self.values.get(slot, at) {
            return known;
        }
        let value = make(self, reading, at);
        self.keep(size_of::<Value>());
        self.values.insert(slot, at, &value);
        value
    }

    pub(super) fn symbol_for(
        &self,
        reading: &Reading,
        kind: SymbolKind,
        source: Source,
        born: NodeId,
    ) -> Symbol {
        let born = match (&reading.slot, &kind) {
            // A cell whose address changes from round to round is another cell each time.
            (
                Slot::Cell { address, .. } | Slot::StrLen(address),
                SymbolKind::Cell | SymbolKind::StrLen(_),
            ) => address
                .symbols()
                .map(|it| self[it].born)
                .fold(born, NodeId::max),
            _ => born,
        };
        let mut symbol =
            Symbol::new(kind, source, &reading.ty, born, reading.span).named(reading.name.clone());
        // One read makes a symbol at each join that it passes.
        let latest = self.symbols.last().and_then(|it| it.reading.clone());
        symbol.reading = latest
            .filter(|it| it.is_same(reading))
            .or_else(|| Some(Rc::new(reading.clone())));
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
        let (sought, dominator) = (self.sought(&reading.slot), self.nodes[join].up);
        let mut before = None;
        let value_at = |end| {
            self.read_since(reading, &sought, dominator, end)
                .unwrap_or_else(|| {
                    before
                        .get_or_insert_with(|| self.read(reading, dominator))
                        .clone()
                })
        };
        let values = branches.into_iter().map(value_at).collect();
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
            .symbol_for(reading, SymbolKind::Other, Source::Derived, join)
            .within(hull);
        values
            .iter()
            .for_each(|value| self.absorb(&mut symbol, &value.sum));
        symbol.kind = SymbolKind::Merge(join, values.into());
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
        let mut symbol = self.symbol_for(reading, SymbolKind::Other, source, head);
        self.absorb(&mut symbol, &first.sum);
        // Most loops that set a variable run at least once.
        symbol.maybe_undefined = false;
        symbol.kind = SymbolKind::Loop(head, first);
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
            SymbolKind::Merge(_, values) => {
                self.budget.spend(2 * values.len());
                values.to_vec()
            }
            SymbolKind::Loop(head, first) => {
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
            .find(&Slot::StrLen(pointer.into()), ENTRY)?
            .sum
            .as_symbol()
    }

    pub(super) fn holds_bytes(&self, address: &Linear) -> bool {
        self.base(address)
            .is_some_and(|base| self[base].points_at_bytes())
    }
}
