//! Expressions and places.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};
use smol_str::format_smolstr;

use super::call::Site;
use super::life::Life;
use super::outside::Visit;
use super::run::type_label;
use super::state::{Slot, State};
use super::value::{Id, NOWHERE, Passage, Shape};
use super::{LOOKUP, Tracker};
use crate::ir::{BinaryOp, Expr, ExprKind, Function, Name, Span, VarId};
use crate::rules::{Flow, Threat};

/// Flows are found by the end of a label, so no more of it is kept.
const MAX_LABEL: usize = 200;

pub type Labels = SmallVec<[Name; 2]>;

impl Tracker<'_> {
    pub(super) fn evaluate(&mut self, expr: &Expr) -> Id {
        let Some(_level) = self.values.budget.descend() else {
            return self.values.int(0);
        };
        let span = expr.span;
        match &expr.kind {
            ExprKind::Int(value) => self.values.int(*value),
            ExprKind::Str(text) => {
                let value = self.values.text(text);
                self.event("<text>", None, &[value], span, None);
                value
            }
            ExprKind::Global(name) => self.global(name, span),
            ExprKind::Var(_) | ExprKind::Outer(..) => {
                let slot = self.slot(expr);
                match slot.and_then(|slot| Some((slot, self.held(slot)?))) {
                    Some((slot, value)) => self.as_variable(slot, value, span),
                    None => self.values.unknown(span),
                }
            }
            ExprKind::Field(owner, field) => {
                let value = self.evaluate(owner);
                self.member(value, type_label(&owner.ty), &field.field().name, span)
            }
            ExprKind::Index(owner, key) => {
                let (owner, key) = (self.evaluate(owner), self.key(key));
                let read = key.and_then(|key| {
                    let method =
                        self.own_method(owner, self.semantics.index_method.as_slice(), 1)?;
                    self.call_unwritten(&method, owner, vec![key], span)
                });
                let element = read.unwrap_or_else(|| self.element(owner, key, span));
                key.map_or(element, |key| self.picked(element, owner, key, span))
            }
            ExprKind::Collection(entries) => {
                let object = self.new_object(type_label(&expr.ty).unwrap_or_default(), span);
                for (key, value) in entries.iter() {
                    let key = key.as_ref().map(|key| self.evaluate(key));
                    let (span, value) = (
                        if value.span == NOWHERE {
                            span
                        } else {
                            value.span
                        },
                        self.evaluate(value),
                    );
                    if let Some(name) = key.and_then(|key| self.values.as_key(key)) {
                        self.name_value(&name, value, span);
                        self.set_member(
                            &self.labels(object, None, &name),
                            Some(object),
                            value,
                            span,
                        );
                    }
                    self.put(object, key, value);
                }
                object
            }
            ExprKind::Closure(position) => {
                let function = self.frame().function.nested[*position].clone();
                let around = self.frame().scopes.clone();
                self.make_closure(&function);
                self.values.add(Shape::Closure(function, around), span)
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.evaluate(left), self.evaluate(right));
                let value = self.binary(*op, left, right, span);
                expr.ty.int().map_or(value, |_| self.as_number(value))
            }
            // In C, a string is its pointer, wherever in it that points.
            ExprKind::Cast(inner) => self.evaluate(inner),
            ExprKind::Offset(inner, by) if by.constant() == Some(0) => self.evaluate(inner),
            ExprKind::Deref(inner) | ExprKind::AddressOf(inner) | ExprKind::Offset(inner, _) => {
                let value = self.evaluate(inner);
                let value = self.values.loosened(value, span);
                if let ExprKind::Offset(_, by) = &expr.kind
                    && self.watch.is_some()
                {
                    let by = self.evaluate(by);
                    self.computed_from(by, value);
                }
                value
            }
            ExprKind::SizeOf(_) | ExprKind::Unknown => {
                let label = type_label(&expr.ty).unwrap_or_default();
                self.values.labelled(Shape::Unknown, label, span)
            }
        }
    }

    /// `None` for any key.
    fn key(&mut self, key: &Expr) -> Option<Id> {
        (!matches!(key.kind, ExprKind::Unknown)).then(|| self.evaluate(key))
    }

    /// What a variable holds, if anything has set it.
    pub(super) fn held(&self, slot: Slot) -> Option<Id> {
        if let Slot::Fleeting(var) = slot {
            return Some(self.frame().temporaries[var as usize]);
        }
        let own = self.state.slots.get(slot);
        own.or_else(|| self.start.slots.get(slot)).copied()
    }

    pub(super) fn set(&mut self, slot: Slot, value: Id) {
        match (slot, self.frames.last_mut()) {
            (Slot::Fleeting(var), Some(frame)) => frame.temporaries[var as usize] = value,
            _ => drop(self.state.slots.insert(slot, value)),
        }
    }

    pub(super) fn own_slot(&self, VarId(var): VarId) -> Option<Slot> {
        Some(match self.frame().lives[var as usize] {
            Life::Fleeting => Slot::Fleeting(var),
            _ => Slot::Var(*self.frame().scopes.last()?, var),
        })
    }

    pub(super) fn slot(&mut self, place: &Expr) -> Option<Slot> {
        let mut scopes = self.frame().scopes.iter().rev();
        match &place.kind {
            ExprKind::Var(id) => self.own_slot(*id),
            ExprKind::Outer(levels, id) => Some(Slot::Var(*scopes.nth(*levels as usize)?, id.0)),
            ExprKind::Global(name) => Some(Slot::Global(self.values.text(name))),
            _ => None,
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Id, right: Id, span: Span) -> Id {
        let value = self.operate(op, left, right, span);
        for (one, other) in [(left, right), (right, left)] {
            match op {
                BinaryOp::Eq | BinaryOp::Ne => {
                    self.event("<equals>", Some(one), &[other], span, None)
                }
                _ if op.is_comparison() => {}
                _ => self.computed_from(one, value),
            }
        }
        value
    }

    fn operate(&mut self, op: BinaryOp, left: Id, right: Id, span: Span) -> Id {
        let numbers = self.values.as_int(left).zip(self.values.as_int(right));
        match numbers.and_then(|(a, b)| op.apply(a, b)) {
            Some(value) => self.values.int(value),
            None if op.is_comparison() => self.compare(op, left, right, span),
            None if op == BinaryOp::Add
                && self.is_object(left)
                && (self.is_object(right) || self.values[right].skeleton.is_none()) =>
            {
                let both = self.new_object("", span);
                self.extend(both, left);
                self.extend(both, right);
                both
            }
            None if op == BinaryOp::Add => {
                let parts = vec![self.data(left), self.data(right)];
                self.values.concat(parts, span)
            }
            // Flags keep their names.
            None if op == BinaryOp::Or => {
                let label =
                    format_smolstr!("{}|{}", self.values[left].label, self.values[right].label);
                self.values.labelled(
                    Shape::Unknown,
                    if label.len() < MAX_LABEL { &label } else { "" },
                    span,
                )
            }
            None => self.values.unknown(span),
        }
    }

    /// A global's value, if some file's top-level code gives it one.
    fn defined(&mut self, name: &Name, span: Span) -> Option<Id> {
        let slot = Slot::Global(self.values.text(name));
        let value = self.held(slot).or_else(|| {
            let top = (self.project).definer(self.frame().function.span.file, name)?;
            self.load(&top);
            let plain = Slot::Global(self.values.text(name.rsplit('.').next()?));
            let start = &self.start.slots;
            start.get(slot).or(start.get(plain)).copied()
        })?;
        Some(self.as_global(name, value, span))
    }

    /// Runs a file's top-level code, once, for the values that it leaves. Gives its closures, and
    /// those of them that it hands to unseen code.
    pub(super) fn load(&mut self, top: &Rc<Function>) -> (Vec<Visit>, Vec<Visit>) {
        if self.loaded.contains(&top.span.file) {
            return Default::default();
        }
        self.loaded.push(top.span.file);
        let outer = (
            std::mem::take(&mut self.state),
            std::mem::take(&mut self.frames),
            std::mem::replace(&mut self.is_loading, true),
        );
        let (closures, callbacks) = (self.met.closures.len(), self.met.callbacks.len());
        self.enter(top, &[], &[], top.span);
        let State {
            slots,
            objects,
            setups,
            ..
        } = std::mem::replace(&mut self.state, outer.0);
        self.start.setups.adopt(&setups);
        (self.frames, self.is_loading) = (outer.1, outer.2);
        for (slot, value) in slots.entries() {
            if self.start.slots.get(slot).is_none() {
                self.start.slots.insert(slot, value);
            }
        }
        for (object, entries) in objects.entries() {
            self.start.objects.insert(object, entries);
        }
        let made = self.met.closures.split_off(closures);
        (made, self.met.callbacks.split_off(callbacks))
    }

    fn global(&mut self, name: &Name, span: Span) -> Id {
        self.spend(LOOKUP);
        let flow = self.flows.value(self.language, name);
        let defined = if flow.is_some_and(|flow| flow.source.is_some()) {
            let slot = Slot::Global(self.values.text(name));
            self.state.slots.get(slot).copied()
        } else {
            self.defined(name, span)
        };
        if let Some(value) = defined {
            return value;
        }
        let file = self.frame().function.span.file;
        if !self.semantics.keeps_functions_apart
            && let Some(function) = self.project.function(file, name, 0, false)
        {
            let closure = Shape::Closure(function, Rc::new([]));
            return self.values.labelled(closure, name.clone(), span);
        }
        // Loose statements come from some function, whose variables their undefined names are.
        let is_loose =
            self.is_fragment && !self.is_loading && self.frames[0].function.name == crate::ir::TOP;
        let is_variable = name.starts_with(char::is_lowercase) && !name.contains('.');
        if is_loose
            && is_variable
            && flow.is_none()
            && self.threats.contains(&Threat::Parameters)
            && self.members.get(&(None, name.clone())).is_none()
        {
            let value =
                (self.values).labelled(Shape::Source(Threat::Parameters), name.clone(), span);
            self.members.insert((None, name.clone()), value);
            self.met.free.insert(value);
        }
        self.named(None, name.clone(), std::slice::from_ref(name), span)
    }

    /// A global or a member that nothing has set. It is the same value each time that it is read.
    pub(super) fn named(
        &mut self,
        owner: Option<Id>,
        key: Name,
        labels: &[Name],
        span: Span,
    ) -> Id {
        if let Some(&known) = self.members.get(&(owner, key.clone())) {
            self.values.read_again(known, span);
            return known;
        }
        let flow = labels
            .iter()
            .find_map(|label| self.flows.value(self.language, label));
        let untrusted = owner.filter(|owner| self.values[*owner].tainted);
        let shape = match (flow.and_then(|flow| self.source(flow)), untrusted) {
            (Some(source), _) => source,
            (None, Some(owner)) if !flow.is_some_and(Flow::is_trusted) => {
                Shape::Member(owner, key.clone())
            }
            _ => Shape::Unknown,
        };
        let tested = flow
            .zip(untrusted)
            .and_then(|(flow, owner)| self.on_addresses(flow.op?, &[owner], flow, span));
        let value = tested.unwrap_or_else(|| {
            let value = self.values.add(shape, span);
            let cleans = flow.filter(|it| it.op.is_none()).map(|it| it.cleans);
            self.cleaned(value, cleans.unwrap_or_default(), span)
        });
        self.values[value].is_static = owner.is_none_or(|it| self.values[it].is_static);
        self.values[value].setup = owner.map_or(0, |it| self.setup_of(it));
        self.values[value].label = flow
            .and_then(|flow| flow.gives.as_deref())
            .map_or_else(|| labels[0].clone(), Name::from);
        self.values.budget.hold(MAX_LABEL);
        self.read_as(&key, owner, value, labels, span);
        self.members.insert((owner, key), value);
        value
    }

    /// The labels of a member: by what its owner is, and by what that was declared to be.
    pub(super) fn labels(&self, owner: Id, declared: Option<&str>, name: &str) -> Labels {
        let own = &self.values[owner].label;
        let own = &own[own.ceil_char_boundary(own.len().saturating_sub(MAX_LABEL))..];
        let declared_too = declared.filter(|declared| *declared != own);
        let own = Some(own).filter(|own| !own.is_empty() || declared.is_none());
        let label = |owner| format_smolstr!("{owner}.{name}");
        own.into_iter().chain(declared_too).map(label).collect()
    }

    pub(super) fn member(
        &mut self,
        owner: Id,
        declared: Option<&str>,
        name: &Name,
        span: Span,
    ) -> Id {
        if let Some(value) = self.entry(owner, name, span) {
            return self.as_entry(owner, name, value, span);
        }
        self.spend(LOOKUP);
        if let Some(value) = self.computed_member(owner, name, span) {
            return value;
        }
        let mut labels = self.labels(owner, declared, name);
        let file = self.frame().function.span.file;
        let lineage = (self.project).lineage(file, declared.unwrap_or(&self.values[owner].label));
        let bases = self.marks(lineage.iter().flat_map(|class| &class.bases));
        let is_converted = self.semantics.enforces_types || bases.iter().any(|flow| flow.converts);
        for class in lineage {
            self.spend(LOOKUP + class.fields.len());
            let declared = class.fields.iter().find(|(field, _)| field == name);
            let declared = declared.map(|(_, ty)| ty);
            // An initialiser says nothing of an object that comes from outside.
            let is_own = !self.values[owner].tainted || self.is_fragment || is_constant_name(name);
            let initial = self.defined(&format_smolstr!("{}.{name}", class.name), span);
            if let Some(value) = initial.filter(|it| is_own && !self.is_null(*it)) {
                return value;
            }
            if class.is_enum || is_converted && declared.is_some_and(|ty| ty.int().is_some()) {
                return self.values.unknown(span);
            }
            labels.insert_many(0, declared.and_then(type_label).map(Name::from));
            labels.extend(class.bases.iter().map(|it| format_smolstr!("{it}.{name}")));
        }
        self.named(Some(owner), name.clone(), &labels, span)
    }

    /// Whether a value is null, or was so at first.
    fn is_null(&self, value: Id) -> bool {
        match &self.values[value].shape {
            Shape::Merge(options) if !self.values[value].tainted => {
                self.values.as_int(options[0].0) == Some(0)
            }
            _ => self.values.as_int(value) == Some(0),
        }
    }

    pub(super) fn assign(&mut self, place: &Expr, mut value: Id, span: Span) {
        if self.holds_number(&place.ty) {
            value = self.as_number(value);
        }
        if !matches!(place.kind, ExprKind::Var(id) if self.frame().function.var(id).name.is_empty())
        {
            self.note(value, span, Passage::StoredIn(place.span));
        }
        self.name_by_place(place, value, span);
        let is_shared = matches!(place.root().kind, ExprKind::Global(_) | ExprKind::Outer(..));
        self.shared_writes += u32::from(is_shared && self.values[value].tainted);
        match &place.kind {
            ExprKind::Field(owner, field) => {
                let (object, name) = (self.evaluate(owner), &field.field().name);
                let labels = self.labels(object, type_label(&owner.ty), name);
                self.assigned(labels, Some(object), value, span);
                let key = self.values.text(name);
                self.put_into(owner, object, Some(key), value);
            }
            ExprKind::Index(owner, key) => {
                let (object, key) = (self.evaluate(owner), self.key(key));
                if let Some(name) = key.and_then(|key| self.values.as_key(key)) {
                    self.assigned(self.labels(object, None, &name), Some(object), value, span);
                }
                key.inspect(|key| self.event("<store>", Some(object), &[*key, value], span, None));
                match self.own_method(object, self.semantics.store_method.as_slice(), 2) {
                    Some(method) => {
                        let key = key.unwrap_or_else(|| self.values.unknown(span));
                        self.call_unwritten(&method, object, vec![key, value], span);
                    }
                    None => self.put_into(owner, object, key, value),
                }
            }
            ExprKind::Deref(inner)
            | ExprKind::Offset(inner, _)
            | ExprKind::Cast(inner)
            | ExprKind::AddressOf(inner) => {
                // One character of a C string does not replace the string.
                if place.ty.int().is_none() {
                    self.assign(inner, value, span);
                }
            }
            _ => {
                if let ExprKind::Global(name) = &place.kind {
                    self.assigned(smallvec![name.clone()], None, value, span);
                }
                if let Some(slot) = self.slot(place) {
                    self.set(slot, value);
                }
            }
        }
    }

    /// Storing into a variable that holds nothing yet makes it a collection.
    fn put_into(&mut self, owner: &Expr, object: Id, key: Option<Id>, value: Id) {
        self.put(object, key, value);
        if let Some(slot) = self.slot(owner).filter(|slot| self.held(*slot).is_none()) {
            self.set(slot, object);
        }
    }

    /// Applies the flow of a value that is assigned to, such as `innerHTML`.
    fn assigned(&mut self, labels: Labels, receiver: Option<Id>, value: Id, span: Span) {
        self.set_member(&labels, receiver, value, span);
        let found = labels
            .into_iter()
            .find_map(|label| Some((self.flows.value(self.language, &label)?, label)));
        if let Some((flow, label)) = found {
            self.apply(flow, &Site::plain(label, receiver, vec![value], span));
        }
    }

    /// Remembers a step of untrusted data, for the witness.
    pub(super) fn note(&mut self, value: Id, span: Span, passage: Passage) {
        let notes = &self.values[value].notes;
        let is_wanted = || notes.len() < 64 || notes.len() < 128 && self.in_focus(span);
        if self.values[value].tainted && is_wanted() && notes.iter().all(|it| it.0 != span) {
            self.values.budget.spend(LOOKUP);
            self.values.budget.hold(160);
            self.values[value].notes.push((span, passage));
        }
    }
}

fn is_constant_name(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}
