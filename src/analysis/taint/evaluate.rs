//! Expressions, places and the entries of objects.

use std::rc::Rc;

use smol_str::format_smolstr;

use super::Machine;
use super::call::Site;
use super::run::type_label;
use super::state::{Slot, State, merge};
use super::value::{ANY, Entries, Facts, Id, Shape};
use crate::ir::{BinaryOp, Expr, ExprKind, Name, Span};
use crate::rules::Threat;

/// An object is read as data through this many levels.
const MAX_NESTING: usize = 4;

impl Machine<'_> {
    pub(super) fn evaluate(&mut self, expr: &Expr) -> Id {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Int(value) => self.values.int(*value),
            ExprKind::Str(text) => self.values.text(text),
            ExprKind::Global(name) => self.global(name, span),
            ExprKind::Var(_) | ExprKind::Outer(..) => {
                let known = self
                    .slot(expr)
                    .and_then(|slot| self.state.slots.get(&slot).copied());
                known.unwrap_or_else(|| self.values.add(Shape::Unknown, span))
            }
            ExprKind::Field(owner, field) => {
                let value = self.evaluate(owner);
                self.member(value, type_label(&owner.ty), &field.field().name, span)
            }
            ExprKind::Index(owner, key) => {
                let (owner, key) = (self.evaluate(owner), self.key(key));
                self.element(owner, key, span)
            }
            ExprKind::Collection(entries) => {
                let object = self.new_object(type_label(&expr.ty).unwrap_or_default(), span);
                for (key, value) in entries.iter() {
                    let (key, value) = (
                        key.as_ref().map(|key| self.evaluate(key)),
                        self.evaluate(value),
                    );
                    self.put(object, key, value);
                }
                object
            }
            ExprKind::Closure(position) => {
                let frame = self.frame();
                let shape = Shape::Closure(
                    frame.function.nested[*position].clone(),
                    frame.scopes.clone(),
                );
                let closure = self.values.add(shape, span);
                self.closures.push((closure, self.state.clone()));
                closure
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.evaluate(left), self.evaluate(right));
                let value = self.binary(*op, left, right, span);
                if expr.ty.int().is_some() {
                    self.as_number(value)
                } else {
                    value
                }
            }
            // In C, a string is its pointer, wherever in it that points.
            ExprKind::Deref(inner)
            | ExprKind::AddressOf(inner)
            | ExprKind::Cast(inner)
            | ExprKind::Offset(inner, _) => self.evaluate(inner),
            ExprKind::SizeOf(_) | ExprKind::Unknown => self.values.labelled(
                Shape::Unknown,
                type_label(&expr.ty).unwrap_or_default(),
                span,
            ),
        }
    }

    /// `None` for any key.
    fn key(&mut self, key: &Expr) -> Option<Id> {
        (!matches!(key.kind, ExprKind::Unknown)).then(|| self.evaluate(key))
    }

    fn slot(&self, place: &Expr) -> Option<Slot> {
        let mut scopes = self.frame().scopes.iter().rev();
        match &place.kind {
            ExprKind::Var(id) => Some(Slot::Var(*scopes.next()?, id.0)),
            ExprKind::Outer(levels, id) => Some(Slot::Var(*scopes.nth(*levels as usize)?, id.0)),
            ExprKind::Global(name) => Some(Slot::Global(name.clone())),
            _ => None,
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Id, right: Id, span: Span) -> Id {
        let numbers = self.values.as_int(left).zip(self.values.as_int(right));
        match numbers.and_then(|(a, b)| op.apply(a, b)) {
            Some(value) => self.values.int(value),
            None if op.is_comparison() => self.compare(op, left, right, span),
            None if op == BinaryOp::Add
                && self.is_object(left)
                && (self.is_object(right) || self.values[right].skeleton.is_none()) =>
            {
                let both = self.new_object("", span);
                [left, right]
                    .into_iter()
                    .for_each(|list| self.extend(both, list));
                both
            }
            None if op == BinaryOp::Add => {
                let parts = vec![self.data(left), self.data(right)];
                self.values.concat(parts, span)
            }
            None => self.values.add(Shape::Unknown, span),
        }
    }

    /// A global's value, if some file's top-level code gives it one.
    fn defined(&mut self, name: &Name) -> Option<Id> {
        let slot = Slot::Global(name.clone());
        if let Some(known) = self.state.slots.get(&slot).or(self.start.slots.get(&slot)) {
            return Some(*known);
        }
        let top = self
            .project
            .definer(self.frame().function.span.file, name)?;
        self.load(&top);
        let plain = Slot::Global(name.rsplit('.').next()?.into());
        self.start
            .slots
            .get(&slot)
            .or(self.start.slots.get(&plain))
            .copied()
    }

    /// Runs a file's top-level code, once, for the values that it leaves.
    pub(super) fn load(&mut self, top: &Rc<crate::ir::Function>) {
        if self.loaded.contains(&top.span.file) {
            return;
        }
        self.loaded.push(top.span.file);
        let outer = (
            std::mem::take(&mut self.state),
            std::mem::take(&mut self.frames),
            std::mem::replace(&mut self.is_loading, true),
        );
        let closures = self.closures.len();
        self.enter(top, &[], &[], top.span);
        self.closures.truncate(closures);
        let State { slots, objects, .. } = std::mem::replace(&mut self.state, outer.0);
        (self.frames, self.is_loading) = (outer.1, outer.2);
        for (slot, value) in slots.iter() {
            Rc::make_mut(&mut self.start.slots)
                .entry(slot.clone())
                .or_insert(*value);
        }
        Rc::make_mut(&mut self.start.objects)
            .extend(objects.iter().map(|(id, entries)| (*id, entries.clone())));
    }

    fn global(&mut self, name: &Name, span: Span) -> Id {
        let is_modelled = self
            .flows
            .value(self.language, name)
            .is_some_and(|flow| flow.source.is_some());
        let defined = if is_modelled {
            self.state.slots.get(&Slot::Global(name.clone())).copied()
        } else {
            self.defined(name)
        };
        let file = self.frame().function.span.file;
        if let Some(function) = self
            .project
            .function(file, name, 0, false)
            .filter(|_| defined.is_none() && self.language != crate::source::Language::Php)
        {
            return self
                .values
                .labelled(Shape::Closure(function, Rc::new([])), name.clone(), span);
        }
        let is_new = !self.members.contains_key(&(None, name.clone()));
        let value = defined
            .unwrap_or_else(|| self.named(None, name.clone(), std::slice::from_ref(name), span));
        // Loose statements come from some function, whose variables their undefined names are.
        let is_loose =
            self.is_fragment && !self.is_loading && self.frames[0].function.name == crate::ir::TOP;
        let is_variable = name.starts_with(char::is_lowercase)
            && !name.contains('.')
            && self.flows.value(self.language, name).is_none();
        if is_new
            && defined.is_none()
            && is_loose
            && is_variable
            && self.threats.contains(&Threat::Parameters)
        {
            (self.values[value].shape, self.values[value].tainted) =
                (Shape::Source(Threat::Parameters), true);
            self.free.push(value);
        }
        value
    }

    /// A global or a member that nothing has set. It is the same value each time that it is read.
    fn named(&mut self, owner: Option<Id>, key: Name, labels: &[Name], span: Span) -> Id {
        if let Some(&known) = self.members.get(&(owner, key.clone())) {
            self.values.read_again(known, span);
            return known;
        }
        let flow = labels
            .iter()
            .find_map(|label| self.flows.value(self.language, label));
        let shape = match (
            flow.and_then(|flow| self.source(flow)),
            owner.filter(|owner| self.values[*owner].tainted),
        ) {
            (Some(source), _) => source,
            (None, Some(owner))
                if flow.is_none_or(|flow| flow.of.as_ref().is_none_or(|of| !of.is_empty())) =>
            {
                Shape::Member(owner, key.clone())
            }
            _ => Shape::Unknown,
        };
        let mut value = self.values.add(shape, span);
        if let Some(flow) = flow {
            value = self.cleaned(value, &flow.cleans, span);
        }
        self.values[value].label = flow
            .and_then(|flow| flow.gives.as_deref())
            .map_or_else(|| labels[0].clone(), Name::from);
        self.members.insert((owner, key), value);
        value
    }

    /// The labels of a member: by what its owner is, and by what that was declared to be.
    pub(super) fn labels(&self, owner: Id, declared: Option<&str>, name: &str) -> Vec<Name> {
        let own = &self.values[owner].label;
        let owners = [
            Some(own.as_str()).filter(|own| !own.is_empty() || declared.is_none()),
            declared.filter(|declared| declared != own),
        ];
        owners
            .into_iter()
            .flatten()
            .map(|owner| format_smolstr!("{owner}.{name}"))
            .collect()
    }

    pub(super) fn member(
        &mut self,
        owner: Id,
        declared: Option<&str>,
        name: &Name,
        span: Span,
    ) -> Id {
        if let Some(value) = self.entry(owner, name, span) {
            return value;
        }
        let mut labels = self.labels(owner, declared, name);
        let file = self.frame().function.span.file;
        for class in self
            .project
            .lineage(file, declared.unwrap_or(&self.values[owner].label))
        {
            if let Some(value) = self
                .defined(&format_smolstr!("{}.{name}", class.name))
                .filter(|value| self.values.as_int(*value) != Some(0))
            {
                return value;
            }
            let declared = class
                .fields
                .iter()
                .find(|(field, _)| field == name)
                .map(|(_, ty)| ty);
            if class.is_enum || declared.is_some_and(|ty| ty.int().is_some()) {
                return self.values.add(Shape::Unknown, span);
            }
            labels.splice(0..0, declared.and_then(type_label).map(Name::from));
            labels.extend(
                class
                    .bases
                    .iter()
                    .map(|base| format_smolstr!("{base}.{name}")),
            );
        }
        self.named(Some(owner), name.clone(), &labels, span)
    }

    pub(super) fn entries(&self, object: Id) -> Option<Rc<Entries>> {
        self.state
            .objects
            .get(&object)
            .or(self.start.objects.get(&object))
            .cloned()
    }

    /// The objects that a value may be.
    pub(super) fn objects(&self, value: Id) -> Vec<Id> {
        let (mut found, mut pending) = (Vec::new(), vec![value]);
        for _ in 0..32 {
            let Some(next) = pending.pop() else { break };
            match &self.values[next].shape {
                _ if self.entries(next).is_some() => {
                    found.extend((!found.contains(&next)).then_some(next))
                }
                Shape::Merge(options) => pending.extend(options.iter().map(|(id, _)| *id)),
                _ => {}
            }
        }
        found
    }

    pub(super) fn is_object(&self, value: Id) -> bool {
        self.objects(value)
            .iter()
            .any(|object| matches!(self.values[*object].shape, Shape::Object))
    }

    pub(super) fn one_of(&mut self, options: &[Id], span: Span) -> Option<Id> {
        let none = Facts::default();
        (!options.is_empty()).then(|| {
            merge(
                &mut self.values,
                options.iter().map(|id| (*id, &none)).collect(),
                span,
            )
        })
    }

    /// What has been stored under a key.
    pub(super) fn entry(&mut self, owner: Id, key: &str, span: Span) -> Option<Id> {
        let stored: Vec<Id> = self
            .objects(owner)
            .into_iter()
            .filter_map(|object| self.entries(object)?.get(key))
            .collect();
        self.one_of(&stored, span)
    }

    pub(super) fn element(&mut self, owner: Id, key: Option<Id>, span: Span) -> Id {
        let name = key.and_then(|key| self.values.as_key(key));
        if let Some(value) = name.as_ref().and_then(|name| self.entry(owner, name, span)) {
            return value;
        }
        let mut options: Vec<Id> = Vec::new();
        for entries in self
            .objects(owner)
            .into_iter()
            .filter_map(|object| self.entries(object))
        {
            options.extend(if name.is_some() {
                entries.rest.clone()
            } else {
                entries.all().collect()
            });
        }
        let key = name.unwrap_or_else(|| key.map_or(ANY.into(), |key| format_smolstr!("{key:?}")));
        if options.is_empty() || self.values[owner].tainted {
            let labels = self.labels(owner, None, &key);
            options.push(self.named(Some(owner), key.clone(), &labels, span));
        }
        // The same choice under the same key is the same value, so that a check of it holds on.
        let choice = (key, None, options);
        if let Some(known) = self.results.get(&choice) {
            return *known;
        }
        let value = self.one_of(&choice.2, span).unwrap_or(owner);
        self.results.insert(choice, value);
        value
    }

    pub(super) fn new_object(&mut self, label: &str, span: Span) -> Id {
        let object = self.values.labelled(Shape::Object, label, span);
        Rc::make_mut(&mut self.state.objects).insert(object, Rc::default());
        object
    }

    pub(super) fn change(&mut self, owner: Id, change: impl Fn(&mut Entries)) {
        let objects = self.objects(owner);
        if matches!(self.values[owner].shape, Shape::Int(_) | Shape::Text(_)) {
            return;
        }
        for object in if objects.is_empty() {
            vec![owner]
        } else {
            objects
        } {
            let mut entries = self
                .entries(object)
                .map(Rc::unwrap_or_clone)
                .unwrap_or_default();
            change(&mut entries);
            Rc::make_mut(&mut self.state.objects).insert(object, Rc::new(entries));
        }
    }

    /// Without a key, the value is added at the end.
    pub(super) fn put(&mut self, owner: Id, key: Option<Id>, value: Id) {
        let name = key.and_then(|key| self.values.as_key(key));
        let is_list = self.is_object(owner);
        let untrusted = key.filter(|key| self.values[*key].tainted);
        self.change(owner, |entries| {
            entries
                .keys
                .extend(untrusted.filter(|key| !entries.keys.contains(key)));
            let next = (key.is_none() && is_list && entries.rest.is_empty())
                .then(|| entries.keyed.len().to_string().into());
            match name.clone().or(next) {
                Some(name)
                    if let Some(known) =
                        entries.keyed.iter_mut().find(|(known, _)| *known == name) =>
                {
                    known.1 = value
                }
                Some(name) => entries.keyed.push((name, value)),
                None => entries
                    .rest
                    .extend((!entries.rest.contains(&value)).then_some(value)),
            }
        });
    }

    /// The elements of a collection in order, as far as they are known.
    pub(super) fn elements(&mut self, collection: Id, span: Span) -> Vec<Id> {
        let mut all: Vec<Id> = self
            .objects(collection)
            .into_iter()
            .filter_map(|object| self.entries(object))
            .flat_map(|it| it.all().collect::<Vec<_>>())
            .collect();
        if self.values[collection].tainted || !self.is_object(collection) {
            all.push(self.named(Some(collection), ANY.into(), &[Name::default()], span));
        }
        all
    }

    pub(super) fn extend(&mut self, collection: Id, with: Id) {
        for element in self.elements(with, self.values[with].span) {
            self.put(collection, None, element);
        }
    }

    /// A value as data. An object is then its entries, one after the other.
    pub(super) fn data(&mut self, value: Id) -> Id {
        self.flatten(value, MAX_NESTING)
    }

    fn flatten(&mut self, value: Id, depth: usize) -> Id {
        let (objects, span) = (self.objects(value), self.values[value].span);
        if objects.is_empty() || depth == 0 {
            return value;
        }
        let stored: Vec<Id> = objects
            .into_iter()
            .filter_map(|object| self.entries(object))
            .flat_map(|it| it.all().collect::<Vec<_>>())
            .collect();
        let mut parts: Vec<Id> = stored
            .into_iter()
            .take(256)
            .map(|part| self.flatten(part, depth - 1))
            .collect();
        if !matches!(self.values[value].shape, Shape::Object) {
            if !parts.iter().any(|part| self.values[*part].tainted) {
                return value;
            }
            parts.insert(0, value);
        }
        self.values.add(
            if parts.is_empty() {
                Shape::Unknown
            } else {
                Shape::Concat(parts)
            },
            span,
        )
    }

    pub(super) fn assign(&mut self, place: &Expr, mut value: Id, span: Span) {
        if place.ty.int().is_some() {
            value = self.as_number(value);
        }
        let is_temporary = matches!(place.kind, ExprKind::Var(id) if self.frame().function.var(id).name.is_empty());
        if self.values[value].tainted && !is_temporary {
            self.note(
                value,
                span,
                format!("it is stored in `{}`", self.project.quote(place.span)),
            );
        }
        match &place.kind {
            ExprKind::Field(owner, field) => {
                let (object, name) = (self.evaluate(owner), &field.field().name);
                self.assigned(
                    self.labels(object, type_label(&owner.ty), name),
                    Some(object),
                    value,
                    span,
                );
                let key = self.values.text(name);
                self.put_into(owner, object, Some(key), value);
            }
            ExprKind::Index(owner, key) => {
                let (object, key) = (self.evaluate(owner), self.key(key));
                if let Some(name) = key.and_then(|key| self.values.as_key(key)) {
                    self.assigned(self.labels(object, None, &name), Some(object), value, span);
                }
                self.put_into(owner, object, key, value);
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
                    self.assigned(vec![name.clone()], None, value, span);
                }
                self.slot(place)
                    .inspect(|slot| self.set(slot.clone(), value));
            }
        }
    }

    /// Storing into a variable that holds nothing yet makes it a collection.
    fn put_into(&mut self, owner: &Expr, object: Id, key: Option<Id>, value: Id) {
        self.put(object, key, value);
        if let Some(slot) = self
            .slot(owner)
            .filter(|slot| !self.state.slots.contains_key(slot))
        {
            self.set(slot, object);
        }
    }

    /// Applies the flow of a value that is assigned to, such as `innerHTML`.
    fn assigned(&mut self, labels: Vec<Name>, receiver: Option<Id>, value: Id, span: Span) {
        let found = labels
            .into_iter()
            .find_map(|label| Some((self.flows.value(self.language, &label)?, label)));
        if let Some((flow, label)) = found {
            self.apply(flow, &Site::plain(label, receiver, vec![value], span));
        }
    }

    pub(super) fn note(&mut self, value: Id, span: Span, message: String) {
        let notes = &mut self.values[value].notes;
        if notes.len() < 64 && notes.iter().all(|(known, _)| *known != span) {
            notes.push((span, message));
        }
    }
}
