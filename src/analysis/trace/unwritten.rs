//! The values of slots that the trace has not written, and who decides them.

use super::{ENTRY, NodeId, NodeKind, Reading, Slot, Source, Storage, SymbolKind, Trace, Value};
use crate::analysis::linear::{Atom, Linear};
use crate::ir::Type;
use crate::rules::Contents;

impl Trace {
    /// Who decides what a slot holds after the node `since`.
    pub(super) fn source_of(&self, reading: &Reading, since: NodeId) -> Source {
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
                    || self
                        .base(address)
                        .is_none_or(|it| self[it].name != reading.name) =>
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
    pub(super) fn unwritten(&mut self, reading: &Reading, since: NodeId) -> Value {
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
                    .add_symbol(self.symbol_for(reading, SymbolKind::Other, Source::Unsure, since))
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
                SymbolKind::StrLen(address.clone()),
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
                self.add_symbol(self.symbol_for(
                    reading,
                    SymbolKind::Undefined,
                    Source::Unsure,
                    since,
                ))
                .into()
            }
            _ => self
                .add_symbol(self.symbol_for(reading, SymbolKind::Cell, source, since))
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
