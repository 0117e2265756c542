//! Which variables and fields other code may set, so that what they hold is no constant.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Tracker;
use super::state::Slot;
use super::value::Id;
use crate::ir::{Call, Expr, ExprKind, FileId, Function, Module, Name, Span, StmtKind};
use crate::rules::{Flow, Op, Rules};
use crate::source::Language;

/// A variable, by its function.
type Local = (Span, u32);

/// What the code of one file assigns.
#[derive(Default)]
pub struct Setters {
    /// The globals and the fields that a function sets, by the last parts of their names.
    names: FxHashSet<Name>,
    /// How often the top-level code sets each global.
    at_top: FxHashMap<Name, usize>,
    exposed: FxHashSet<Name>,
    /// How often each variable is set, and those that a closure sets.
    locals: FxHashMap<Local, usize>,
    captured: FxHashSet<Local>,
    /// The functions that store in what is not their own.
    pub writers: FxHashSet<Span>,
    /// Their names.
    writer_names: FxHashSet<Name>,
    /// The functions whose variables a call may set, as it may every global.
    open: FxHashSet<Span>,
}

fn last_part(label: &str) -> &str {
    label.rsplit('.').next().unwrap_or(label)
}

impl Setters {
    fn of(module: &Module, rules: &Rules, language: Language) -> Setters {
        let mut setters = Setters {
            exposed: module.exposed.iter().cloned().collect(),
            ..Setters::default()
        };
        let mut pending = Vec::from_iter(module.functions.iter().map(|it| (it, 0)));
        pending.push((&module.top, 0));
        let mut around = Vec::new();
        while let Some((function, depth)) = pending.pop() {
            around.truncate(depth);
            around.push(function.span);
            pending.extend(function.nested.iter().map(|it| (it, depth + 1)));
            let is_top = Rc::ptr_eq(function, &module.top);
            let params = 0..function.signature.params.len() as u32;
            setters
                .locals
                .extend(params.map(|it| ((function.span, it), 1)));
            for stmt in function.blocks.iter().flat_map(|block| &block.stmts) {
                let changed = match &stmt.kind {
                    StmtKind::Assign(place, _) => {
                        setters.note(place, &around, is_top);
                        Some(place).filter(|it| !matches!(it.kind, ExprKind::Var(_)))
                    }
                    StmtKind::Call(call) => setters.changed_by(call, &around, rules, language),
                    _ => None,
                };
                let is_shared = changed.is_some_and(|place| match place.root().kind {
                    ExprKind::Var(id) => id.0 == 0 && function.traits.has_receiver,
                    ExprKind::Global(_) | ExprKind::Outer(..) => true,
                    _ => false,
                });
                if is_shared && !is_top {
                    setters.writers.insert(function.span);
                    setters.writer_names.insert(function.name.clone());
                }
            }
        }
        setters
    }

    fn note(&mut self, place: &Expr, around: &[Span], is_top: bool) {
        let (levels, var) = match &place.kind {
            ExprKind::Var(var) => (0, var),
            ExprKind::Outer(levels, var) => (*levels as usize, var),
            ExprKind::Global(name) if is_top => {
                return *self.at_top.entry(name.clone()).or_default() += 1;
            }
            ExprKind::Global(name) => return self.names.extend([last_part(name).into()]),
            ExprKind::Field(_, field) if !is_top => {
                return self.names.extend([field.field().name.clone()]);
            }
            ExprKind::Index(_, key) if !is_top && let ExprKind::Str(key) = &key.kind => {
                return self.names.extend([Name::new(key)]);
            }
            _ => return,
        };
        if let Some(owner) = around.iter().rev().nth(levels) {
            *self.locals.entry((*owner, var.0)).or_default() += 1;
            self.captured
                .extend((levels > 0).then_some((*owner, var.0)));
        }
    }

    /// The object that a call of one of its methods changes.
    fn changed_by<'c>(
        &mut self,
        call: &'c Call,
        around: &[Span],
        rules: &Rules,
        language: Language,
    ) -> Option<&'c Expr> {
        match &call.target.as_ref()?.kind {
            ExprKind::Global(name) => {
                if rules.flows().sets_variables(language, name) {
                    self.open.extend(around);
                }
                None
            }
            ExprKind::Field(owner, method) => {
                let ops = [Op::Append, Op::Extend, Op::Put, Op::Remove];
                let (name, changes) = (&method.field().name, |it: &Flow| {
                    it.op.is_some_and(|op| ops.contains(&op))
                });
                let changes = rules.flows().may_be(language, name, changes)
                    || rules.settings().may_set(language, name);
                changes.then_some(&**owner)
            }
            _ => None,
        }
    }

    /// Whether a function stores in what is not its own, or calls one that does.
    pub fn writes(&self, function: &Function) -> bool {
        self.writers.contains(&function.span)
            || !self.writers.is_empty()
                && function.called().any(|it| self.writer_names.contains(it))
    }
}

impl Tracker<'_> {
    pub(super) fn setters(&mut self, file: FileId) -> Rc<Setters> {
        let (project, rules, language) = (self.project, self.rules, self.language);
        let of = |module: Rc<Module>| Rc::new(Setters::of(&module, rules, language));
        let find = || project.module(file).map(of).unwrap_or_default();
        self.setters.entry(file).or_insert_with(find).clone()
    }

    fn own_setters(&mut self) -> Rc<Setters> {
        self.setters(self.frame().function.span.file)
    }

    fn unsteady_if(&mut self, may_change: bool, value: Id, span: Span) -> Id {
        if !may_change {
            return value;
        }
        self.unsteady.extend(self.objects(value));
        self.values.loosened(value, span)
    }

    /// Whether it matters that other code may set what holds this value.
    fn is_fixed(&self, value: Id) -> bool {
        self.values.is_constant(value) || self.values[value].may_hold()
    }

    /// What a variable's value is when it is read.
    pub(super) fn as_variable(&mut self, slot: Slot, value: Id, span: Span) -> Id {
        let Slot::Var(frame, var) = slot else {
            return value;
        };
        if !self.values.is_constant(value) {
            return value;
        }
        let (setters, owner) = (self.own_setters(), &self.owners[frame as usize - 1]);
        let (local, declared) = ((owner.span, var), &owner.vars[var as usize]);
        let is_outer = self.frame().scopes.last() != Some(&frame);
        let may_change = self.semantics.has_pointers && declared.in_memory
            || setters.exposed.contains(&declared.name)
            || setters.captured.contains(&local)
            || is_outer && setters.locals.get(&local) > Some(&1)
            || setters.open.contains(&owner.span)
                && self.values.as_int(value).is_some()
                && !declared.name.is_empty();
        self.unsteady_if(may_change, value, span)
    }

    /// What the value of a global or of a field's initialiser is when it is read.
    pub(super) fn as_global(&mut self, label: &Name, value: Id, span: Span) -> Id {
        if !self.is_fixed(value) {
            return value;
        }
        let (here, name) = (self.frame().function.span.file, last_part(label));
        let home = self
            .project
            .definer(here, label)
            .map_or(here, |top| top.span.file);
        let is_top = self.frame().function.name == crate::ir::TOP;
        let is_flag = self.values.as_int(value).is_some();
        let is_variable = (self.semantics.variable_sign).is_none_or(|it| name.starts_with(it));
        let is_set = |setters: Rc<Setters>| {
            setters.names.contains(name)
                || setters.exposed.contains(name)
                || !is_top && setters.at_top.get(label) > Some(&1)
                || !setters.open.is_empty() && is_flag && is_variable
        };
        let may_change = self.semantics.has_pointers
            || is_set(self.setters(here))
            || is_set(self.setters(home))
            || self.values.is_constant(value) && self.project.is_set_elsewhere(home, label);
        self.unsteady_if(may_change, value, span)
    }

    /// What an entry's value is when it is read.
    pub(super) fn as_entry(&mut self, owner: Id, name: &str, value: Id, span: Span) -> Id {
        if !self.is_fixed(value) {
            return value;
        }
        let setters = self.own_setters();
        let is_set = |object: &Id| {
            self.unsteady.contains(object) || *object < self.shared && setters.names.contains(name)
        };
        let may_change = self.semantics.has_pointers
            || setters.exposed.contains(name)
            || self.objects(owner).iter().any(is_set);
        self.unsteady_if(may_change, value, span)
    }

    /// Code that is not followed may change the objects that it is given.
    pub(super) fn hand_over(&mut self, values: impl IntoIterator<Item = Id>) {
        for value in values {
            self.unsteady.extend(self.objects(value));
        }
    }

    /// A flag or an empty text is how a variable starts that a callee takes by reference.
    pub(super) fn lend_variables(&mut self, call: &Call) {
        for arg in &call.args {
            if let Some(slot) = self.slot(arg)
                && let Some(value) = self.held(slot)
                && (self.values.as_int(value).is_some() || self.values.as_text(value) == Some(""))
            {
                let value = self.values.loosened(value, arg.span);
                self.set(slot, value);
            }
        }
    }
}
