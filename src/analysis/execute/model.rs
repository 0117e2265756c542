//! Applies a model at a call.

use super::evaluate::stride;
use super::{Executor, Shared};
use crate::analysis::callees::Known;
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::trace::{
    Access, HazardKind, NodeKind, Object, Reading, Slot, Source, Storage, SymbolKind,
};
use crate::ir::{BinaryOp, Call, ExprKind, FieldRef, Name, Param, Span, Type};
use crate::rules::{Allocation, Contents, Model, Relation, Resize, Term};

/// A call, as far as it has been worked out.
pub struct Site<'s> {
    pub call: &'s Call,
    pub args: &'s [Linear],
    pub span: Span,
    printed: Option<Linear>,
    result: Option<Linear>,
}

impl Site<'_> {
    pub fn name(&self) -> Name {
        self.call
            .callee
            .name
            .split('(')
            .next()
            .unwrap_or_default()
            .into()
    }
}

/// So many nodes are searched for what a record holds.
const RECENT_STORES: usize = 200;

impl Executor<'_> {
    /// Gives the call's result.
    pub(super) fn apply(
        &mut self,
        known: &Known,
        call: &Call,
        args: &[Linear],
        span: Span,
    ) -> Linear {
        let model = &*known.model;
        let mut site = Site {
            call,
            args,
            span,
            printed: None,
            result: None,
        };
        site.printed = model
            .prints
            .as_ref()
            .map(|format| self.print(format, &site));
        self.check_reads(model, &site);
        let ty = self.function().var(call.result).ty.clone();
        // The result speaks of memory as it was before the call.
        let result = match &model.allocates {
            Some(allocation) => self.allocate(allocation, model, &site, &ty),
            None => self.result(model, &mut site, &ty),
        };
        let released: Vec<Linear> = model
            .releases
            .iter()
            .filter_map(|it| self.term(it, &site))
            .collect();
        self.write(known, &site);
        let is_typed = |param: &Param| param.ty.target() != Some(&Type::Void);
        let params = call.signature.iter().flat_map(|it| &it.params);
        if known.is_guess && !released.is_empty() && params.clone().all(is_typed) {
            self.trace.guessed_releases.push(span);
        }
        released
            .into_iter()
            .for_each(|pointer| self.release(pointer, span));
        model
            .scans
            .as_ref()
            .inspect(|format| self.scan(format, &site));
        model
            .resizes
            .as_ref()
            .and_then(|resize| self.resize(resize, &site));
        if !model.sets_fields.is_empty() {
            self.step(NodeKind::Sets(model.sets_fields.clone()), span);
        }
        if known.is_guess || known.definition.is_some() {
            self.pair_results(&site, &result);
        }
        if model.never_returns {
            self.at = None;
        }
        result
    }

    /// `None` if the call has no such argument.
    pub(super) fn term(&mut self, term: &Term, site: &Site) -> Option<Linear> {
        let span = site.span;
        Some(match term {
            Term::Number(value) => (*value).into(),
            Term::Arg(position) => site.args.get(*position)?.clone(),
            Term::Result => site.result.clone()?,
            Term::Printed => site.printed.clone()?,
            Term::Unbounded => self.unbounded(span),
            Term::StrLen(text) => {
                let text = self.term(text, site)?;
                self.string_length(text, span)
            }
            Term::Length(of) | Term::Storage(of) => {
                let [storage, length] = self.sequence(of, site)?;
                self.read(if let Term::Length(_) = term {
                    &length
                } else {
                    &storage
                })
            }
            Term::Field(owner, offset, tag) => {
                let slot = Slot::Cell {
                    address: &self.term(owner, site)? + *offset,
                    size: 8,
                    tag: *tag,
                };
                self.read(&Reading::new(slot, Type::Void.pointer(), span))
            }
            Term::Min(a, b) | Term::Max(a, b) => {
                let (a, b) = (self.term(a, site)?, self.term(b, site)?);
                let first = if let Term::Min(..) = term {
                    Atom::at_most(&a, &b)
                } else {
                    Atom::at_most(&b, &a)
                };
                self.either(first, &Type::Unknown, span, |_| a, |_| b)
            }
            Term::Binary(op, a, b) => {
                let (a, b) = (self.term(a, site)?, self.term(b, site)?);
                match op {
                    BinaryOp::Add => &a + &b,
                    BinaryOp::Sub => &a - &b,
                    BinaryOp::Shl => self.operation(*op, a, b, &Type::SIZE, span),
                    _ => self.product(&a, &b, span),
                }
            }
        })
    }

    pub(super) fn unbounded(&mut self, span: Span) -> Linear {
        let symbol = self
            .symbol(SymbolKind::Other, Source::Input, &Type::SIZE, span)
            .within((0, 1 << 30));
        self.trace.add_symbol(symbol).into()
    }

    /// The storage and the length of the sequence that an argument points at.
    fn sequence(&mut self, argument: &Term, site: &Site) -> Option<[Reading; 2]> {
        let Term::Arg(position) = argument else {
            return None;
        };
        let Type::Sequence {
            element,
            terminated,
        } = site.call.args.get(*position)?.ty.target()?
        else {
            return None;
        };
        let [storage, length] = FieldRef::of_sequence(element, *terminated)
            .map(|it| Reading::of_field(it, &site.args[*position], site.span));
        Some([storage?, length?])
    }

    pub(super) fn access(
        &mut self,
        address: Linear,
        bytes: Linear,
        write: bool,
        at_most: bool,
        site: &Site,
    ) {
        let access = Access {
            address,
            bytes,
            write,
            call: Some(site.name()),
            nominal: false,
            at_most,
        };
        self.hazard(HazardKind::Access(access), site.span);
    }

    fn check_reads(&mut self, model: &Model, site: &Site) {
        for read in &model.reads {
            if let Some((address, bytes)) = self
                .term(&read.pointer, site)
                .zip(self.term(&read.bytes, site))
            {
                self.access(address, bytes, false, false, site);
            }
        }
        for read in &model.strings {
            let Some(address) = self.term(&read.pointer, site) else {
                continue;
            };
            let mut limit = read.at_most.as_ref().and_then(|most| self.term(most, site));
            // A comparison also ends with the other string.
            let other = model
                .strings
                .iter()
                .find(|other| model.compares && other.pointer != read.pointer);
            let other = other
                .and_then(|other| self.term(&other.pointer, site))
                .map(|it| self.string_length(it, site.span));
            if let Some(length) = other.as_ref().and_then(Linear::as_constant) {
                let most = limit.as_ref().map_or(Some(length + 1), Linear::as_constant);
                limit = most.map(|most| most.min(length + 1).into()).or(limit);
            }
            self.hazard(
                HazardKind::StringRead {
                    address,
                    limit,
                    call: site.name(),
                },
                site.span,
            );
        }
    }

    fn write(&mut self, known: &Known, site: &Site) {
        let model = &*known.model;
        for write in &model.writes {
            let Some((address, bytes)) = self
                .term(&write.pointer, site)
                .zip(self.term(&write.bytes, site))
            else {
                continue;
            };
            let mut from = write.from.as_ref().and_then(|from| self.term(from, site));
            // A bound that is passed in is a promise of room, and the string may be shorter.
            let is_bound =
                write.contents == Contents::String && matches!(write.bytes, Term::Arg(_));
            self.access(address.clone(), bytes.clone(), true, is_bound, site);
            if let (Some(from), true) = (&from, model.disjoint) {
                let (to, from, bytes) = (address.clone(), from.clone(), bytes.clone());
                self.hazard(
                    HazardKind::Copy {
                        to,
                        from,
                        bytes,
                        call: site.name(),
                    },
                    site.span,
                );
            }
            let contents = match write.contents {
                Contents::Byte if from.as_ref().and_then(Linear::as_constant) == Some(0) => {
                    Contents::Zero
                }
                Contents::Undefined | Contents::Byte => Contents::Unknown,
                other => other,
            };
            if contents == Contents::String && !is_bound {
                from = Some(&bytes + -1);
            }
            self.fill(address, Some(bytes), contents, from, site.span);
        }
        for changed in &known.changes(site.call) {
            let Some(address) = self.term(changed, site) else {
                continue;
            };
            // A write to one part of a record must not cost what is known of its other fields, unless
            // that is their first values.
            let is_own = self
                .trace
                .base(&address)
                .is_some_and(|it| self.trace[it].object().is_some());
            if !matches!(changed, Term::Arg(_)) && !is_own {
                continue;
            }
            // `&x` lets the callee change `x` alone, and `&a[i]` the rest of the array too.
            let place = if let Term::Arg(position) = changed {
                Some(site.call.args[*position].without_casts())
            } else {
                None
            };
            let size = place.and_then(|it| match &it.kind {
                ExprKind::AddressOf(place) if !matches!(place.kind, ExprKind::Deref(_)) => {
                    place.ty.size()
                }
                _ => None,
            });
            self.fill(
                address,
                size.map(|size| i128::from(size).into()),
                Contents::Unknown,
                None,
                site.span,
            );
        }
    }

    fn release(&mut self, pointer: Linear, span: Span) {
        self.hazard(HazardKind::Release(pointer.clone()), span);
        self.mark_released(&pointer, span);
    }

    fn mark_released(&mut self, pointer: &Linear, span: Span) {
        if let Some(base) = self.trace.base(pointer) {
            self.step(NodeKind::Store(Slot::Released(base), 1.into()), span);
            if !self.trace.released.contains(&base) {
                self.trace.released.push(base);
            }
        }
    }

    fn allocate(
        &mut self,
        allocation: &Allocation,
        model: &Model,
        site: &Site,
        ty: &Type,
    ) -> Linear {
        let span = site.span;
        let size = allocation
            .bytes
            .as_ref()
            .and_then(|bytes| self.term(bytes, site));
        size.as_ref()
            .inspect(|size| self.hazard(HazardKind::Allocate(Linear::clone(size)), span));
        let storage = if allocation.on_stack {
            Storage::Stack(self.frame)
        } else {
            Storage::Heap
        };
        let object = Object {
            storage,
            size: size.clone(),
            nominal: false,
            initially: allocation.contents,
        };
        let block = self.new_object(
            object,
            ty.target().unwrap_or(&Type::Void),
            Name::default(),
            span,
        );
        if model.may_return_null {
            (self.trace[block].low, self.trace[block].maybe_null) = (0, true);
        }
        if allocation.contents == Contents::String {
            let length = size.as_ref().map(|size| size + -1);
            self.fill(block.into(), size, Contents::String, length, span);
        }
        if let Some(old) = allocation
            .replaces
            .as_ref()
            .and_then(|old| self.term(old, site))
        {
            self.hazard(HazardKind::Release(old.clone()), span);
            let moved = |it: &mut Self| {
                it.mark_released(&old, span);
                Linear::default()
            };
            self.either(
                Atom::not_zero(block.into()),
                &Type::BOOL,
                span,
                moved,
                |_| Linear::default(),
            );
        }
        block.into()
    }

    /// The addresses of other local variables that a local record or sequence was last given.
    pub(super) fn locals_within(&self, whole: &Linear) -> Vec<Linear> {
        let trace = &self.trace;
        let local = |address: &Linear| {
            let is_local = |it: &Sym| {
                trace[*it]
                    .object()
                    .is_some_and(|it| matches!(it.storage, Storage::Stack(0)))
            };
            trace.base(address).filter(is_local)
        };
        let Some((object, at)) = local(whole).zip(self.at) else {
            return Vec::new();
        };
        let added = self.contained.iter().filter(|it| it.0 == *whole);
        let (mut found, mut seen) = (Vec::from_iter(added.map(|it| it.1.clone())), Vec::new());
        for node in trace.nodes[trace[object].born..=at]
            .iter()
            .rev()
            .take(RECENT_STORES)
        {
            if let NodeKind::Store(Slot::Cell { address, .. }, value) = &node.kind
                && address.mentions(object)
                && !seen.contains(&address)
            {
                seen.push(address);
                let is_other =
                    local(value).is_some_and(|it| it != object && !trace[it].name.is_empty());
                found.extend(is_other.then(|| value.clone()));
            }
        }
        found
    }

    fn resize(&mut self, resize: &Resize, site: &Site) -> Option<()> {
        let [storage, length] = self.sequence(&Term::Arg(0), site)?;
        if let [sequence, element] = site.args
            && resize.moves
            && self.frame == 0
        {
            let inner = match site.call.args[1].ty.target() {
                None => self.locals_within(element),
                Some(Type::Sequence { .. }) => Vec::new(),
                Some(_) => {
                    Vec::from_iter(site.name().contains("push_back").then(|| element.clone()))
                }
            };
            let inner = inner.into_iter();
            self.contained
                .extend(inner.map(|it| (sequence.clone(), it)));
        }
        let new = resize
            .length
            .as_ref()
            .and_then(|length| self.term(length, site));
        let new = new.unwrap_or_else(|| self.unsure(&Type::SIZE, site.span));
        if resize.moves {
            let old = self.read(&storage);
            self.mark_released(&old, site.span);
        }
        if let (Slot::Cell { address, .. }, true) =
            (storage.slot, resize.moves || site.name().ends_with("::new"))
        {
            self.fill(address, Some(8.into()), Contents::Unknown, None, site.span);
        }
        self.step(NodeKind::Store(length.slot, new), site.span);
        Some(())
    }

    fn relations(&mut self, relations: &[Relation], site: &Site) -> Vec<Atom> {
        let atom = |it: &Relation| {
            Some(Atom::comparing(
                &self.term(&it.left, site)?,
                it.op,
                &self.term(&it.right, site)?,
            ))
        };
        relations.iter().filter_map(atom).collect()
    }

    fn result(&mut self, model: &Model, site: &mut Site, ty: &Type) -> Linear {
        let span = site.span;
        if let Some(value) = model
            .returns
            .as_ref()
            .and_then(|value| self.term(value, site))
        {
            return value;
        }
        let into = model
            .points_into
            .as_ref()
            .and_then(|into| self.term(into, site));
        let source = if model.input {
            Source::Input
        } else if ty.is_pointer() {
            Source::Context
        } else {
            Source::Unsure
        };
        let source = if into.is_some() && model.ensures.len() < 2 {
            Source::Unsure
        } else {
            source
        };
        let mut symbol = self.symbol(SymbolKind::Result(into), source, ty, span);
        symbol.maybe_null = model.may_return_null && ty.is_pointer();
        let result = match model.pure {
            true => self.share(Shared::Pure(site.name(), site.args.to_vec()), |it| {
                it.trace.add_symbol(symbol)
            }),
            false => self.trace.add_symbol(symbol),
        };
        site.result = Some(result.into());
        let mut ensured = self.relations(&model.ensures, site);
        let failure = match &model.fails_with {
            Some(value) => self.term(value, site),
            None => model.may_return_null.then(Linear::default),
        };
        if failure.is_none() {
            ensured.retain(|atom| match (&atom.sum.terms[..], atom.sign) {
                ([(only, factor @ (1 | -1))], Sign::NotNegative) if *only == result => {
                    let range = if *factor == 1 {
                        (-atom.sum.constant, i128::MAX)
                    } else {
                        (i128::MIN, atom.sum.constant)
                    };
                    self.trace[result] = self.trace[result].clone().within(range);
                    false
                }
                _ => true,
            });
        }
        let succeeded = failure.map_or(Atom::zero(0.into()), |value| {
            Atom::not_zero(&Linear::from(result) - &value)
        });
        self.assume_if(succeeded, ensured, span);
        let implied = self.relations(&model.implies, site);
        self.assume_if(Atom::not_zero(result.into()), implied, span);
        let shared = if model.compares {
            self.common_prefix(model, site)
        } else {
            None
        };
        self.assume_if(
            Atom::zero(result.into()),
            shared.into_iter().collect(),
            span,
        );
        result.into()
    }

    /// A string that equals a literal as far as they are compared is at least that long.
    fn common_prefix(&mut self, model: &Model, site: &Site) -> Option<Atom> {
        let [first, second] = &model.strings[..] else {
            return None;
        };
        let mut length = |term: &Term| {
            self.term(term, site)
                .map(|text| self.string_length(text, site.span))
        };
        let (a, b) = (length(&first.pointer)?, length(&second.pointer)?);
        let (text, known) = if a.terms.is_empty() {
            (b, a.constant)
        } else {
            (a, b.as_constant()?)
        };
        let most = match &first.at_most {
            Some(most) => self.term(most, site)?.as_constant()?,
            None => known,
        };
        Some(Atom::at_most(&known.min(most).into(), &text))
    }

    fn assume_if(&mut self, condition: Atom, facts: Vec<Atom>, span: Span) {
        if facts.is_empty() {
            return;
        }
        let assume = |it: &mut Self| {
            facts.into_iter().for_each(|fact| it.assume(fact, span));
            Linear::default()
        };
        self.either(condition, &Type::BOOL, span, assume, |_| Linear::default());
    }

    /// The size of what an argument points at.
    pub(super) fn element_size(&self, site: &Site, position: usize) -> i128 {
        stride(&site.call.args[position].without_casts().ty).into()
    }
}
