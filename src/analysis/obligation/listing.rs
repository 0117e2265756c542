//! Turns the hazards, the log and the nodes of a trace into events.

use super::behaviour::Behaviour;
use super::event::{Event, Pattern, Verb};
use super::names::callee_name;
use super::term::{Operand, key};
use crate::analysis::linear::{Linear, Sym};
use crate::analysis::trace::{
    ENTRY, Hazard, HazardKind, NodeId, NodeKind, Origin, Reading, Slot, Storage, Trace, Value,
};
use crate::ir::{Name, Span, Type};
use crate::rules::{Contents, Meaning};

/// At most this many events after the region are listed.
const MAX_LATER: usize = 400;

impl Behaviour {
    pub(super) fn list_events(&mut self, is_dynamic: bool) {
        let mut all = Vec::new();
        let starts = Vec::from_iter(self.trace.log.departures.iter().map(|(at, _)| *at));
        let follows = |trace: &Trace, at| starts.iter().any(|it| trace.reaches(*it, at));
        let mut hazards = std::mem::take(&mut self.trace.hazards);
        hazards.sort_by_key(|it| it.at);
        let mut later = 0;
        // Naming is costly, so those that would be dropped are not named.
        for hazard in hazards {
            let is_later = !self.in_focus(self.trace.own_span(hazard.frame, hazard.span));
            if (!is_later || later < MAX_LATER && follows(&self.trace, hazard.at))
                && let Some(event) = self.of_hazard(&hazard)
            {
                all.push(event);
                later += usize::from(is_later);
            }
        }
        self.list_logged(is_dynamic, &mut all);
        (0..self.trace.nodes.len()).for_each(|node| all.extend(self.of_node(node)));
        self.list_objects(&mut all);
        self.list_exits(&mut all);
        self.list_integers(&mut all);
        all.sort_by_key(|event| event.at);
        later = 0;
        all.retain(|event| {
            let is_kept = !event.later || later < MAX_LATER && follows(&self.trace, event.at);
            later += usize::from(is_kept && event.later);
            is_kept
        });
        for event in &mut all {
            let shown = event.operands.iter().filter(|(name, _)| {
                event.pattern.verb == Verb::Allocate
                    || ![Operand::Address, Operand::End, Operand::Size].contains(name)
            });
            let parts: Vec<String> = shown
                .map(|(_, it)| self.names.sum(&self.trace, it).to_string())
                .collect();
            event.detail = parts.join(", ");
        }
        self.events = all;
    }

    fn event(&self, verb: Verb, subject: Name, at: NodeId, span: Span) -> Event {
        Event {
            subjects: vec![key(&subject)],
            pattern: Pattern { verb, subject },
            operands: Vec::new(),
            detail: String::new(),
            at,
            span,
            later: !self.in_focus(span),
            writes: false,
            frame: 0,
            is_field: false,
            is_message: false,
        }
    }

    fn about(&mut self, verb: Verb, subject: Sym, at: NodeId, span: Span) -> Event {
        let name = self.names.of(&self.trace, subject);
        let mut subjects: Vec<Name> = self
            .names
            .aliases(&self.trace, subject)
            .iter()
            .map(|it| key(it))
            .collect();
        // A new block goes by every place that it is put in.
        if verb != Verb::Release
            && self.trace[subject]
                .object()
                .is_some_and(|it| matches!(it.storage, Storage::Heap))
        {
            let stores = self
                .trace
                .log
                .stores
                .iter()
                .filter(|it| it.value == subject.into());
            subjects.extend(
                stores
                    .filter_map(|it| self.names.place(&self.trace, &it.place))
                    .map(|it| key(&it)),
            );
        }
        Event {
            subjects,
            ..self.event(verb, name, at, span)
        }
    }

    fn root(&mut self, address: &Linear) -> Option<Sym> {
        self.trace.only_root(address).or(self.trace.base(address))
    }

    fn access(
        &mut self,
        verb: Verb,
        address: &Linear,
        bytes: Linear,
        at: NodeId,
        span: Span,
    ) -> Option<Event> {
        let root = self.root(address)?;
        let object = self.trace[root].object().cloned();
        if object
            .as_ref()
            .is_some_and(|it| matches!(it.storage, Storage::Literal(_) | Storage::Stack(1..)))
        {
            return None;
        }
        let offset = address - &root.into();
        let mut event = self.about(verb, root, at, span);
        event.is_field = matches!(
            self.trace[root].target,
            Some(Type::Record(_) | Type::Sequence { .. })
        ) && offset.terms.is_empty()
            || offset.symbols().any(|it| {
                self.trace
                    .log
                    .origins
                    .get(&it)
                    .is_some_and(|it| matches!(it, Origin::Layout(_)))
            });
        let size = object
            .and_then(|it| it.size)
            .map(|size| (Operand::Size, size));
        let operands = [
            (Operand::End, &offset + &bytes),
            (Operand::Address, address.clone()),
            (Operand::Offset, offset),
            (Operand::Bytes, bytes),
        ];
        event.operands = operands.into_iter().chain(size).collect();
        Some(event)
    }

    fn of_hazard(&mut self, hazard: &Hazard) -> Option<Event> {
        let (at, span) = (hazard.at, self.trace.own_span(hazard.frame, hazard.span));
        let event = match &hazard.kind {
            HazardKind::Access(access) => Event {
                writes: access.write,
                ..self.access(
                    Verb::Access,
                    &access.address,
                    access.bytes.clone(),
                    at,
                    span,
                )?
            },
            HazardKind::StringRead {
                address,
                limit: Some(limit),
                ..
            } => self.access(Verb::Access, address, limit.clone(), at, span)?,
            HazardKind::StringRead { address, .. } => {
                self.access(Verb::Scan, address, 1.into(), at, span)?
            }
            HazardKind::Release(pointer) => {
                self.about(Verb::Release, self.trace.base(pointer)?, at, span)
            }
            HazardKind::Divide(divisor) => self
                .event(Verb::Divide, Name::default(), at, span)
                .with(Operand::Value, divisor),
            _ => return None,
        };
        Some(Event {
            frame: hazard.frame,
            ..event
        })
    }

    fn list_logged(&mut self, is_dynamic: bool, all: &mut Vec<Event>) {
        let first = self.trace.log.departures.iter().map(|(at, _)| *at).min();
        let may_count = |it: &Self, at, span| it.in_focus(span) || first.is_some_and(|it| it <= at);
        for call in (self.trace.log.calls.iter()).filter(|it| may_count(self, it.at, it.span)) {
            let is_sentence = |arg: &Linear| {
                let object = arg.as_symbol().and_then(|it| self.trace[it].object());
                object.is_some_and(
                    |it| matches!(&it.storage, Storage::Literal(text) if text.contains(' ')),
                )
            };
            let is_message = self.lexicon.says(&call.callee, Meaning::Shows)
                || !is_dynamic && call.args.iter().any(is_sentence);
            let named = call.keywords.iter().map(|it| Operand::keyword(it));
            let names = (1..=call.args.len().saturating_sub(call.keywords.len()))
                .map(Operand::Argument)
                .chain(named);
            let operands = names.zip(call.args.iter().cloned()).collect();
            all.push(Event {
                operands,
                is_message,
                ..self.event(Verb::Call, callee_name(&call.callee), call.at, call.span)
            });
        }
        let stores = (self.trace.log.stores.iter()).filter(|it| may_count(self, it.at, it.span));
        for store in Vec::from_iter(stores.cloned()) {
            if let Slot::Cell { address, .. } = &store.place.slot
                && let Some(Origin::Element(owner, key)) = address
                    .as_symbol()
                    .and_then(|it| self.trace.log.origins.get(&it))
            {
                let operands = [owner, key, &store.value]
                    .into_iter()
                    .enumerate()
                    .map(|(at, it)| (Operand::Argument(at + 1), it.clone()))
                    .collect();
                all.push(Event {
                    operands,
                    ..self.event(Verb::Call, "[]".into(), store.at, store.span)
                });
            } else if let Slot::Cell {
                address, tag: 0, ..
            } = &store.place.slot
                && store.value == 0.into()
                && store.place.name.is_empty()
                && let Some(root) = self.root(address)
            {
                all.push(self.about(Verb::Zero, root, store.at, store.span));
            } else if self.names.variables.is_live(&store.place.slot)
                && let Some(place) = self.names.place(&self.trace, &store.place)
            {
                all.push(
                    self.event(Verb::Set, place, store.at, store.span)
                        .with(Operand::Value, &store.value),
                );
            }
        }
    }

    fn of_node(&mut self, id: NodeId) -> Option<Event> {
        let node = &self.trace.nodes[id];
        let (span, up) = (node.span, node.up);
        match &node.kind {
            _ if node.frame != 0 => None,
            NodeKind::Fill(fill) if fill.contents == Contents::Zero => {
                let root = self.root(&fill.address.clone())?;
                Some(self.about(Verb::Zero, root, id, span))
            }
            NodeKind::Join(join) => {
                let sum = join.wrap.as_ref()?.sum.clone();
                let subject = self
                    .names
                    .sum(&self.trace, &sum.variable_part())
                    .to_string();
                Some(
                    self.event(Verb::Wrap, subject.into(), up, span)
                        .with(Operand::Value, &sum),
                )
            }
            _ => None,
        }
    }

    /// The blocks and the arrays that the region makes.
    fn list_objects(&mut self, all: &mut Vec<Event>) {
        for symbol in (0..self.trace.symbols.len() as u32).map(Sym) {
            let it = &self.trace[symbol];
            let Some(object) = it.object().cloned() else {
                continue;
            };
            let (at, span) =
                match object.storage {
                    Storage::Heap if self.in_focus(it.span) => (it.born, it.span),
                    Storage::Heap => (it.born, self.span_of(it.born)),
                    Storage::Stack(0)
                        if self.trace.frames[0].function.vars.iter().any(|var| {
                            var.span == it.span && matches!(var.ty, Type::Array(..))
                        }) =>
                    {
                        (ENTRY, it.span)
                    }
                    _ => continue,
                };
            if !self.in_focus(span) || !self.in_focus(it.span) && self.trace.nodes[at].frame == 0 {
                continue;
            }
            all.extend(object.size.map(|size| {
                self.about(Verb::Allocate, symbol, at, span)
                    .with(Operand::Size, &size)
            }));
            if object.initially == Contents::Zero {
                all.push(self.about(Verb::Zero, symbol, at, span));
            }
        }
    }

    /// The ways to one statement are joined, and so are the returns of one value. Versions differ in
    /// how many there are, and a fact must hold on all of them.
    fn list_exits(&mut self, all: &mut Vec<Event>) {
        let mut exits: Vec<Event> = Vec::new();
        for (at, to) in &self.trace.log.departures {
            let event = self.event(Verb::Reach, self.names.quote(*to).into(), *at, *to);
            exits.push(Event {
                later: false,
                ..event
            });
        }
        for (at, value, span) in self
            .trace
            .exits
            .iter()
            .filter(|(.., span)| self.in_focus(*span))
        {
            let constant = value
                .as_ref()
                .and_then(Linear::as_constant)
                .map(|it| it.to_string());
            let subject = constant.unwrap_or(
                if value.is_some() {
                    "a value"
                } else {
                    "nothing"
                }
                .into(),
            );
            let operands = value
                .iter()
                .map(|it| (Operand::Value, it.clone()))
                .collect();
            exits.push(Event {
                operands,
                ..self.event(Verb::Return, subject.into(), *at, *span)
            });
        }
        exits.sort_by_key(|it| it.span.start);
        while let Some(mut last) = exits.pop().filter(|_| self.trace.budget.spend(exits.len())) {
            let mut ways: Vec<Event> = exits
                .extract_if(.., |it| it.pattern == last.pattern)
                .collect();
            ways.push(last.clone());
            ways.sort_by_key(|it| it.at);
            ways.dedup_by_key(|it| it.at);
            last.at = self
                .trace
                .join(ways.iter().map(|it| it.at).collect(), last.span, 0, None);
            let values = ways.iter().map(|it| {
                Some(Value {
                    sum: it.operand(&Operand::Value)?.clone(),
                    from: None,
                })
            });
            if let Some(values) = values.collect() {
                let reading = Reading::new(
                    Slot::Var(0, u32::MAX),
                    self.trace.frames[0].function.signature.returns.clone(),
                    last.span,
                );
                last.operands = vec![(
                    Operand::Value,
                    self.trace.merge(last.at, values, &reading).sum,
                )];
            }
            all.push(last);
        }
    }

    /// The integers that the region declares. One that only the region knows goes by its first value.
    fn list_integers(&mut self, all: &mut Vec<Event>) {
        for (id, var) in (0..).zip(&self.trace.frames[0].function.clone().vars) {
            let Some(int) = var
                .ty
                .int()
                .filter(|_| !var.name.is_empty() && self.in_focus(var.span))
            else {
                continue;
            };
            if !self.trace.budget.spend(self.trace.log.stores.len() / 4) {
                return;
            }
            let first = self
                .trace
                .log
                .stores
                .iter()
                .find(|it| it.place.slot == Slot::Var(0, id) && it.span != var.span);
            let value = first.map(|it| self.names.sum(&self.trace, &it.value).to_string().into());
            let subject = self
                .names
                .variable(id)
                .or(value)
                .unwrap_or(var.name.clone());
            all.push(
                self.event(Verb::Declare, subject, ENTRY, var.span)
                    .with(Operand::Most, &int.max().into())
                    .with(Operand::Least, &int.min().into()),
            );
        }
    }
}
