//! Runs the functions that unseen code calls, at a time of its choosing. What one of them leaves in
//! a shared variable, another may find there.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Tracker;
use super::object::Entries;
use super::safe::Facts;
use super::setup::Setups;
use super::state::{Slot, State};
use super::value::{Id, Shape};
use crate::ir::{CONSTRUCTOR, FileId, Function, Span};
use crate::rules::Threat;

/// A function with what it will be called with.
#[derive(Clone)]
pub struct Visit {
    pub function: Rc<Function>,
    pub around: Rc<[u32]>,
    pub state: State,
    /// Those of its parameters.
    pub labels: Rc<[String]>,
    /// What its parameters hold, if it is untrusted.
    pub data: Option<Shape>,
}

/// Untrusted data or an object with settings, which a function has left where others can find it.
#[derive(Clone)]
pub enum Store {
    Slot(Slot, Id),
    /// An object, the text of a key if it is known, and a value.
    Entry(Id, Option<Id>, Id),
    /// An object that such a value leads to.
    Object(Id, Entries),
    /// The settings that a function has made which prepares for the others.
    Setups(Setups),
}

impl Tracker<'_> {
    /// The visit of a function in the current state.
    pub(super) fn visit_of(
        &self,
        function: &Rc<Function>,
        around: &[u32],
        is_public: bool,
    ) -> Visit {
        let is_untrusted = is_public && self.threats.contains(&Threat::Parameters);
        self.values.budget.hold(2 * size_of::<Visit>());
        Visit {
            function: function.clone(),
            around: around.into(),
            state: self.state.clone(),
            labels: Rc::new([]),
            data: is_untrusted.then_some(Shape::Source(Threat::Parameters)),
        }
    }

    /// Remembers a closure of the current function, in case that nothing is seen to call it.
    pub(super) fn make_closure(&mut self, function: &Rc<Function>) {
        let (frame, entry) = (self.frame(), &self.frames[0].function);
        let is_public =
            self.is_fragment || frame.scopes.len() == 1 && entry.signature.params.is_empty();
        let visit = self.visit_of(function, &frame.scopes, is_public);
        self.met.closures.push(visit);
        self.met.made.insert(Rc::as_ptr(function));
    }

    /// The closures of the current function that no statement has made are still code.
    pub(super) fn make_other_closures(&mut self) {
        let function = self.frame().function.clone();
        for nested in &function.nested {
            if self.module.is_some() && !self.met.made.contains(&Rc::as_ptr(nested)) {
                self.make_closure(nested);
            }
        }
    }

    /// Calls a function in the current state, and notes what it leaves for others.
    pub(super) fn call_from_outside(
        &mut self,
        visit: &Visit,
        args: &[Option<Id>],
        call: Span,
    ) -> Option<Id> {
        let (before, frames) = (self.state.clone(), self.owners.len() as u32);
        let outer = std::mem::replace(&mut self.shared, self.values.next());
        let result = self.enter(&visit.function, &visit.around, args, call);
        let function = &visit.function;
        let takes_nothing =
            function.signature.params.len() == usize::from(function.traits.has_receiver);
        let prepares = self.is_aside
            && self.frames.is_empty()
            && (function.name == CONSTRUCTOR || takes_nothing);
        if prepares && result.is_some() && self.state.setups != before.setups {
            self.met
                .stores
                .push(Store::Setups(self.state.setups.clone()));
        }
        self.note_stores(&before, frames);
        self.shared = outer;
        result
    }

    fn visit(&mut self, visit: &Visit) {
        let args = self.parameters(&visit.function, &visit.labels, visit.data.clone());
        self.call_from_outside(visit, &args, visit.function.span);
    }

    /// The untrusted data in what was there `before`, and in the first so many frames.
    fn note_stores(&mut self, before: &State, frames: u32) {
        let facts = self.state.facts.clone();
        let mut changes = Vec::new();
        for (slot, value) in self.state.slots.changes(&before.slots) {
            if !matches!(slot, Slot::Var(frame, _) if frame > frames) {
                changes.push(Store::Slot(slot, value));
            }
        }
        for (object, now) in self.state.objects.changes(&before.objects) {
            if object < self.shared || !matches!(self.values[object].shape, Shape::Object) {
                self.unsteady.insert(object);
                let old = before
                    .objects
                    .get(object)
                    .or(self.start.objects.get(object));
                let old = old.cloned().unwrap_or_default();
                let keyed = now.keyed.changes(&old.keyed).into_iter();
                changes.extend(keyed.map(|(key, it)| Store::Entry(object, Some(key), it.1)));
                let rest = now.rest.changes(&old.rest).into_iter();
                changes.extend(rest.map(|(value, _)| Store::Entry(object, None, value)));
            }
        }
        for mut store in changes {
            if let Store::Slot(_, value) | Store::Entry(_, _, value) = &mut store
                && (self.holds_taint(*value) || self.setup_of(*value) != 0)
            {
                self.note_objects(*value, &facts);
                let setup = self.setup_of(*value);
                *value = self.values.settled(*value, &facts);
                self.values[*value].setup = setup;
                self.met.stores.push(store);
            }
        }
    }

    /// The new objects that a value leads to.
    fn note_objects(&mut self, value: Id, facts: &Facts) {
        let (mut pending, mut seen) = (self.objects(value), FxHashSet::default());
        while let Some(object) = pending.pop().filter(|_| self.spend(10).is_some()) {
            let Some(entries) = self.entries(object).cloned() else {
                continue;
            };
            if object >= self.shared && seen.insert(object) {
                pending.extend(entries.all().flat_map(|part| self.objects(part)));
                let entries = self.settled_entries(entries, facts);
                self.values.budget.hold(2 * size_of::<Store>());
                self.met.stores.push(Store::Object(object, entries));
            }
        }
    }

    /// Adds stores to what the current state may hold.
    fn admit(&mut self, stores: &[Store], span: Span) -> Option<()> {
        let none = Facts::default();
        for store in stores {
            self.spend(20)?;
            let facts = self.state.facts.clone();
            let either = |it: &mut Self, old: Option<Id>, new: Id| {
                let old = match old {
                    Some(old) => old,
                    None if it.values[new].setup != 0 => return new,
                    None => it.values.unknown(span),
                };
                it.merge(vec![(old, &facts), (new, &none)], span)
            };
            match *store {
                Store::Slot(slot, value) => {
                    let value = either(self, self.held(slot), value);
                    self.state.slots.insert(slot, value);
                }
                Store::Entry(object, Some(key), value) => {
                    let old = self.entries(object).and_then(|entries| entries.get(key));
                    let value = either(self, old, value);
                    self.put(object, Some(key), value);
                }
                Store::Entry(object, None, value) => {
                    let any = self.values.unknown(span);
                    self.put(object, Some(any), value);
                }
                Store::Object(object, ref entries) if self.entries(object).is_none() => {
                    self.state.objects.insert(object, entries.clone());
                }
                Store::Object(..) => {}
                Store::Setups(ref setups) => self.state.setups.adopt(setups),
            }
        }
        Some(())
    }

    /// Runs the file's named functions that store in what is shared, each from `state`.
    fn run_writers(&mut self, state: &State) {
        let Some(module) = self.module else { return };
        let setters = self.setters(module.top.span.file);
        for function in module.functions.iter().filter(|it| setters.writes(it)) {
            if let Some(class) = (function.traits.owner.clone()).filter(|it| {
                function.traits.has_receiver
                    && !self.is_fragment
                    && !self.instances.contains_key(it)
            }) {
                let instance = self
                    .values
                    .labelled(Shape::Unknown, class.clone(), function.span);
                self.instances.insert(class, instance);
            }
            // What an object is made with is the program's own choice.
            let is_public = !function.traits.is_private && function.name != CONSTRUCTOR;
            self.state = state.clone();
            self.visit_apart(&self.visit_of(function, &[], is_public));
        }
    }

    /// It serves another request, so what it reads of one is not what the next function reads.
    fn visit_apart(&mut self, visit: &Visit) {
        self.visit(visit);
        self.members.keep(|value| !self.values[*value].tainted);
        self.results.rewind();
        self.summaries.rewind();
    }

    /// Makes the state that a file's functions start from: what its top-level code leaves, and
    /// what its functions may have stored since.
    pub(super) fn prepare(&mut self, top: &Rc<Function>) {
        let setters = self.setters(top.span.file);
        let (closures, callbacks) = self.load(top);
        self.members.keep(|_| true);
        self.results.keep(|_| true);
        self.is_aside = true;
        self.run_writers(&State::default());
        let called = FxHashSet::from_iter(callbacks.iter().map(|it| it.function.span));
        let others = closures
            .iter()
            .filter(|it| !called.contains(&it.function.span));
        for visit in callbacks.iter().chain(others) {
            if setters.writes(&visit.function) {
                self.state = State::default();
                self.visit_apart(visit);
            }
        }
        self.is_aside = false;
        self.state = self.start.clone();
        let stores = std::mem::take(&mut self.met.stores);
        self.admit(&stores, top.span);
        self.start = std::mem::take(&mut self.state);
    }

    /// Runs an entry, and then the closures that it has made.
    pub(super) fn run_entry(&mut self, entry: &Rc<Function>, is_public: bool) -> Option<()> {
        let visit = self.visit_of(entry, &[], is_public);
        let args = self.parameters(entry, &[], visit.data);
        self.shared = self.values.next();
        self.enter(entry, &[], &args, entry.span);
        if self
            .module
            .is_some_and(|module| Rc::ptr_eq(&module.top, entry))
            && !(self.met.closures.is_empty() && self.met.callbacks.is_empty())
        {
            let entered = self.met.entered.clone();
            self.is_aside = true;
            self.run_writers(&self.state.clone());
            (self.met.entered, self.is_aside) = (entered, false);
        }
        let setters = self.setters(entry.span.file);
        // A closure that nothing was seen to call is called by something else.
        let mut next = 0;
        while let Some(visit) = self.met.closures.get(next).cloned() {
            self.spend(10)?;
            next += 1;
            let span = visit.function.span;
            let is_caller = span.file != FileId::MAIN
                && self.module.is_some_and(|it| it.top.span.file == span.file);
            if (self.in_focus(span) || is_caller || setters.writers.contains(&span))
                && !self.met.entered.contains(&(span, true))
            {
                self.state = visit.state.clone();
                self.visit(&visit);
                self.met.callbacks.push(visit);
            }
        }
        // Any of them may run after the others.
        let stores = std::mem::take(&mut self.met.stores);
        for visit in std::mem::take(&mut self.met.callbacks) {
            if !stores.is_empty() && self.in_focus(visit.function.span) {
                self.state = visit.state.clone();
                self.admit(&stores, visit.function.span)?;
                self.visit(&visit);
            }
        }
        Some(())
    }
}
