//! Follows untrusted data to the places where it does harm, in every language.
//!
//! Functions are executed over abstract values, and callees with them, so that a project's own
//! sources, sinks, sanitisers and validators work as their bodies say.

mod apply;
mod call;
mod entry;
mod evaluate;
mod guard;
mod pattern;
mod run;
mod sink;
mod state;
mod text;
mod value;
mod witness;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Budget, Fault};
use crate::ir::{FileId, Function, Name, Names, Span};
use crate::rules::{Flows, Threat};
use crate::source::Language;
use state::State;
use value::{Facts, Id, Shape, Values};

/// Calls are followed this deep with untrusted arguments, and this deep without.
const MAX_DEPTH: usize = 8;
const TRUSTED_DEPTH: usize = 4;
/// About how many statements one entry may execute.
const FUEL: usize = 1_500_000;

pub struct Setting<'s> {
    pub project: &'s dyn Names,
    pub flows: &'s Flows,
    pub language: Language,
    pub threats: &'s [Threat],
    pub focus: &'s [Span],
    /// The code is a bare function, so that what its object holds is as unknown as its parameters.
    pub is_fragment: bool,
}

/// A call with trusted arguments: the function, and those of them that are constants.
type Plain = (Span, Vec<Option<Name>>);

struct Machine<'m> {
    project: &'m dyn Names,
    flows: &'m Flows,
    language: Language,
    threats: &'m [Threat],
    focus: &'m [Span],
    is_fragment: bool,
    values: Values,
    state: State,
    /// What the top-level code of the files in `loaded` leaves.
    start: State,
    loaded: Vec<FileId>,
    is_loading: bool,
    frames: Vec<run::Frame>,
    frame_count: u32,
    /// Globals and members that nothing has set, and results of calls, so that a check of one
    /// reading holds for the next.
    members: FxHashMap<(Option<Id>, Name), Id>,
    results: FxHashMap<(Name, Option<Id>, Vec<Id>), Id>,
    /// The result of a call, if it returns, and what it has checked.
    summaries: FxHashMap<Plain, (Option<Id>, Facts)>,
    /// Each closure, with the state in which it was made.
    closures: Vec<(Id, State)>,
    entered: FxHashSet<Span>,
    /// The values that conditions in the focus test.
    tested: FxHashSet<(Id, Span)>,
    /// The undefined names of loose statements.
    free: Vec<Id>,
    /// For a result that is one of several collections: what was known where each was returned.
    returns: FxHashMap<Id, Vec<(Id, Rc<Facts>)>>,
    fuel: usize,
    is_exhausted: bool,
    faults: Vec<Fault>,
}

/// The faults on the paths from an entry, and whether the budget ended before they did.
/// `top` is the top-level code of its file, which may be the entry itself.
pub fn analyse(
    setting: &Setting,
    top: Option<&Rc<Function>>,
    entry: &Rc<Function>,
    is_public: bool,
    budget: &Budget,
) -> (Vec<Fault>, bool) {
    let mut machine = Machine::new(setting);
    match top {
        Some(top) if Rc::ptr_eq(top, entry) => machine.loaded.push(top.span.file),
        Some(top) => machine.load(top),
        None => {}
    }
    machine.entered.clear();
    machine.enter_from_outside(entry, &[], is_public);
    // A closure that nothing was seen to call is called by something else.
    let mut next = 0;
    while let Some((closure, state)) = machine.closures.get(next).cloned() {
        next += 1;
        if let Shape::Closure(function, around) = machine.values[closure].shape.clone()
            && machine.in_focus(function.span)
            && !machine.entered.contains(&function.span)
        {
            machine.state = state;
            machine.enter_from_outside(
                &function,
                &around,
                setting.is_fragment || around.len() == 1 && entry.signature.params.is_empty(),
            );
        }
    }
    let is_within = budget.spend(FUEL - machine.fuel);
    (machine.faults, machine.is_exhausted || !is_within)
}

impl<'m> Machine<'m> {
    fn new(setting: &Setting<'m>) -> Self {
        Machine {
            project: setting.project,
            flows: setting.flows,
            language: setting.language,
            threats: setting.threats,
            focus: setting.focus,
            is_fragment: setting.is_fragment,
            values: Values::default(),
            state: State::default(),
            start: State::default(),
            loaded: Vec::new(),
            is_loading: false,
            frames: Vec::new(),
            frame_count: 0,
            members: FxHashMap::default(),
            results: FxHashMap::default(),
            summaries: FxHashMap::default(),
            closures: Vec::new(),
            entered: FxHashSet::default(),
            tested: FxHashSet::default(),
            free: Vec::new(),
            returns: FxHashMap::default(),
            fuel: FUEL,
            is_exhausted: false,
            faults: Vec::new(),
        }
    }

    fn in_focus(&self, span: Span) -> bool {
        self.focus.iter().any(|part| part.overlaps(span))
    }

    fn enter_from_outside(&mut self, function: &Rc<Function>, around: &[u32], is_public: bool) {
        let is_untrusted = is_public && self.threats.contains(&Threat::Parameters);
        let args = self.parameters(
            function,
            &[],
            is_untrusted.then_some(Shape::Source(Threat::Parameters)),
        );
        self.enter(function, around, &args, function.span);
    }
}
