//! Follows untrusted data to the places where it does harm, in every language.
//!
//! Functions are executed over abstract values, and callees with them, so that a project's own
//! sources, sinks, sanitisers and validators work as their bodies say.

mod apply;
mod backtracking;
mod call;
mod descent;
mod entry;
mod evaluate;
mod growth;
mod guard;
mod higher;
mod ledger;
mod life;
mod likeness;
mod lineage;
mod map;
mod misuse;
mod object;
mod outside;
mod pattern;
mod run;
mod safe;
mod search;
mod setters;
mod setup;
mod sink;
mod state;
mod table;
mod text;
mod unseen;
mod value;
mod witness;

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Budget, Fault, Note};
use crate::ir::{FileId, Function, Module, Name, Program, Span};
use crate::rules::{
    Flows, Kinds, Lexicon, Natures, OwnInput, Rules, Safe, Semantics, SinkKind, Threat, Whole,
};
use crate::source::Language;
use outside::{Store, Visit};
use safe::Facts;
use state::State;
use table::Table;
use value::{Id, Parts, Values};

/// The steps that it takes to look a name up among the flows and in the project.
const LOOKUP: usize = 50;

pub struct Setting<'s> {
    pub project: &'s dyn Program,
    pub rules: &'s Rules,
    pub language: Language,
    pub threats: &'s [Threat],
    /// The weaknesses that are asked about, if any are.
    pub cwes: &'s [u32],
    /// Functions without a model whose arguments are sinks of those.
    pub sinks: &'s [Name],
    pub focus: &'s [Span],
    /// The file of the entries, in a language without headers.
    pub module: Option<&'s Module>,
}

#[derive(Default)]
pub struct Report {
    pub faults: Vec<Fault>,
    /// Where the data or the code was not followed, and why. Each touches the focus.
    pub gaps: BTreeSet<Note>,
    /// Where only a name says that the data is harmless, and for which rule.
    pub doubts: BTreeSet<(Name, Note)>,
    /// Likewise, where the name says what it is harmless for.
    pub assumptions: BTreeSet<(Name, Note)>,
}

struct Tracker<'m> {
    project: &'m dyn Program,
    rules: &'m Rules,
    flows: &'m Flows,
    kinds: &'m Kinds,
    /// The kinds that are asked about, and those for which a parameter counts that is all of a value.
    asked: Safe,
    wholes: Safe,
    /// The kinds for which the program's own input counts in any case.
    minded: Safe,
    /// The functions that the file's own code gives its data to. Their callers choose whole values.
    helpers: Rc<FxHashSet<Name>>,
    /// For each kind: the parameters that reach its sinks whole, and `None` for any other data.
    rivals: FxHashMap<SinkKind, FxHashSet<Option<Span>>>,
    times_set_up: u32,
    lexicon: &'m Lexicon,
    language: Language,
    semantics: Semantics,
    threats: &'m [Threat],
    sinks: &'m [Name],
    focus: &'m [Span],
    module: Option<&'m Module>,
    /// The code is a bare function, so that what its object holds is as unknown as its parameters.
    is_fragment: bool,
    values: Values,
    /// The most bytes that maps have held.
    peak: usize,
    /// How many entries have been put into objects.
    ticks: u32,
    state: State,
    /// What the top-level code of the files in `loaded` leaves.
    start: State,
    loaded: Vec<FileId>,
    is_loading: bool,
    /// A function runs only for what it leaves to others.
    is_aside: bool,
    frames: Vec<run::Frame>,
    /// The function of every frame that there has been.
    owners: Vec<Rc<Function>>,
    /// The latest call that did not return is known not to.
    is_end_certain: bool,
    /// Globals and members that nothing has set, and results of calls, so that a check of one
    /// reading holds for the next.
    members: Table<(Option<Id>, Name), Id>,
    results: Table<(Name, Option<Id>, Parts), Id>,
    summaries: Table<descent::Occasion, descent::Summary>,
    /// How often untrusted data has been stored outside a function's own variables.
    shared_writes: u32,
    /// For a result that is one of several collections: what was known where each was returned.
    returns: Table<Id, FxHashMap<Id, Facts>>,
    /// The callees without a body whose names speak for values.
    vouchers: Table<Id, (Name, Span)>,
    has_vouchers: bool,
    /// Of each function, which is held so that its address stays its own.
    lives: FxHashMap<*const Function, (Rc<Function>, Rc<[life::Life]>)>,
    met: Met,
    setters: FxHashMap<FileId, Rc<setters::Setters>>,
    /// Older objects are shared with code that is not seen to run.
    shared: Id,
    /// The objects that such code may change.
    unsteady: FxHashSet<Id>,
    /// The object that the methods of a class run on, if any of them stores in it.
    instances: FxHashMap<Name, Id>,

    watch: Option<misuse::Watch>,
    ledger: ledger::Ledger,
    /// For each sink: whether its fault touches the focus, and its place in the report.
    reported: FxHashMap<(SinkKind, Span), (bool, usize)>,
    report: Report,
}

/// What the current entry has met.
#[derive(Default)]
struct Met {
    /// The closures that have been made, and those that unseen code has been given or has called.
    closures: Vec<Visit>,
    callbacks: Vec<Visit>,
    made: FxHashSet<*const Function>,
    /// Each with whether it saw variables around it.
    entered: FxHashSet<(Span, bool)>,
    /// The first of them in the focus.
    focus: Option<Span>,
    stores: Vec<Store>,
    /// The conditions in the focus that test each value.
    tested: FxHashMap<Id, BTreeSet<Span>>,
    /// The undefined names of loose statements.
    free: FxHashSet<Id>,
    /// The parameters of helpers.
    handed_down: FxHashSet<Id>,
    /// The natures that hold everywhere.
    natures: Natures,
}

/// The faults on the paths from some functions of one file: those in the focus, and their callers.
pub fn analyse(setting: &Setting, entries: &[Rc<Function>], budget: &Budget) -> Report {
    let (kinds, asked) = (setting.rules.kinds(), setting.asked());
    let wholes = kinds.all().filter(|(_, it)| it.whole == Whole::Asked);
    let wholes = asked & wholes.map(|(id, _)| Safe::of(id)).collect();
    let tracker = follow(setting, entries, wholes, budget);
    let lone = (tracker.rivals.iter()).filter(|(_, it)| it.len() == 1 && !it.contains(&None));
    match lone.map(|(kind, _)| Safe::of(*kind)).collect() {
        Safe::NONE => tracker.report,
        lone => follow(setting, entries, wholes | lone, budget).report,
    }
}

impl Setting<'_> {
    fn asked(&self) -> Safe {
        let is_asked = |cwe| self.cwes.iter().any(|it| self.rules.related(*it, cwe));
        let kinds = self.rules.kinds().all();
        let asked =
            kinds.filter(|(_, it)| self.rules.rule(&it.rule).is_some_and(|it| is_asked(it.cwe)));
        asked.map(|(id, _)| Safe::of(id)).collect()
    }

    fn minded(&self) -> Safe {
        let (asked, is_threat) = (self.asked(), self.threats.contains(&Threat::Input));
        let minded = self.rules.kinds().all().filter(|(id, it)| match it.input {
            OwnInput::Never => false,
            OwnInput::Run => is_threat,
            OwnInput::Asked => is_threat || asked.has(*id),
        });
        minded.map(|(id, _)| Safe::of(id)).collect()
    }

    /// The names that the file's functions call, but for those that take no data to pass on.
    fn helpers(&self) -> FxHashSet<Name> {
        let mut helpers = FxHashSet::default();
        for function in self.module.map_or(Vec::new(), Module::all_functions) {
            let takes = function.signature.params.len() > usize::from(function.traits.has_receiver);
            if takes && function.name != "main" {
                helpers.extend(
                    function
                        .called()
                        .filter(|it| **it != function.name)
                        .cloned(),
                );
            }
        }
        helpers
    }
}

fn follow<'m>(
    setting: &Setting<'m>,
    entries: &[Rc<Function>],
    wholes: Safe,
    budget: &Budget,
) -> Tracker<'m> {
    let helpers = Rc::new(if setting.cwes.is_empty() {
        FxHashSet::default()
    } else {
        setting.helpers()
    });
    let fresh = || Tracker {
        wholes,
        helpers: helpers.clone(),
        ..Tracker::new(setting, budget)
    };
    let top = setting.module.map(|module| &module.top);
    let (tops, functions): (Vec<_>, Vec<_>) =
        (entries.iter()).partition(|it| top.is_some_and(|top| Rc::ptr_eq(top, it)));
    let mut tracker = fresh();
    let mut is_whole = true;
    if let Some(top) = top.filter(|_| !functions.is_empty()) {
        is_whole &= tracker.within(budget, top, |it| it.prepare(top));
    }
    let base = tracker.keep();
    for entry in functions {
        // A C function's parameters are as often its program's own strings as anyone's.
        let is_public = top.is_some() && (tracker.is_fragment || !entry.traits.is_private);
        is_whole &= tracker.within(budget, entry, |it| it.run_entry(entry, is_public));
        tracker.rewind(&base);
    }
    for top in tops {
        tracker = Tracker {
            watch: tracker.watch,
            ledger: tracker.ledger,
            reported: tracker.reported,
            report: tracker.report,
            rivals: tracker.rivals,
            ..fresh()
        };
        tracker.loaded.push(top.span.file);
        is_whole &= tracker.within(budget, top, |it| it.run_entry(top, false));
    }
    if let Some(module) = setting.module.filter(|_| is_whole) {
        let in_focus = |span| tracker.in_focus(span);
        let all = module
            .all_functions()
            .into_iter()
            .filter(|it| in_focus(it.span));
        let gaps = Vec::from_iter(all.filter_map(|it| tracker.ledger.gap(&it, in_focus)));
        tracker.report.gaps.extend(gaps);
    }
    tracker
}

/// What every entry of a file starts from, besides what the tables keep.
struct Base {
    start: State,
    loaded: Vec<FileId>,
    frames: usize,
    unsteady: FxHashSet<Id>,
}

impl<'m> Tracker<'m> {
    fn new(setting: &Setting<'m>, budget: &Budget) -> Self {
        Tracker {
            project: setting.project,
            rules: setting.rules,
            flows: setting.rules.flows(),
            kinds: setting.rules.kinds(),
            asked: setting.asked(),
            wholes: Safe::NONE,
            minded: setting.minded(),
            helpers: Rc::default(),
            rivals: FxHashMap::default(),
            times_set_up: 0,
            lexicon: setting.rules.lexicon(),
            language: setting.language,
            semantics: setting.rules.semantics(setting.language),
            threats: setting.threats,
            sinks: setting.sinks,
            focus: setting.focus,
            module: setting.module,
            is_fragment: setting.module.is_some_and(|module| module.is_fragment),
            values: Values::new(
                budget.with_own_memory(1),
                setting.rules.misuses().of_parts(),
            ),
            peak: 0,
            ticks: 0,
            state: State::default(),
            start: State::default(),
            loaded: Vec::new(),
            is_loading: false,
            is_aside: false,
            frames: Vec::new(),
            owners: Vec::new(),
            is_end_certain: false,
            members: Table::default(),
            results: Table::default(),
            summaries: Table::default(),
            shared_writes: 0,
            returns: Table::default(),
            vouchers: Table::default(),
            has_vouchers: false,
            lives: FxHashMap::default(),
            met: Met::default(),
            setters: FxHashMap::default(),
            shared: Id::default(),
            unsteady: FxHashSet::default(),
            instances: FxHashMap::default(),
            watch: misuse::Watch::new(setting),
            ledger: ledger::Ledger::default(),
            reported: FxHashMap::default(),
            report: Report::default(),
        }
    }

    /// Works on a function with a part of the budget. Tells whether that was enough.
    fn within<R>(
        &mut self,
        budget: &Budget,
        function: &Function,
        work: impl FnOnce(&mut Self) -> R,
    ) -> bool {
        let is_spent = budget.with_part(|part| {
            self.values.budget = part.with_own_memory(1);
            self.peak = map::tally().1;
            work(self);
            self.spend(0).is_none()
        });
        if is_spent {
            // What a caller does with the focus is a part of its verdict.
            let own = Some(function.span).filter(|span| self.in_focus(*span));
            let place = own.or(self.focus.first().copied());
            (self.report.gaps).extend(place.map(|it| (it, Budget::reason(&function.name))));
        }
        !is_spent
    }

    fn keep(&mut self) -> Base {
        self.values.keep();
        self.members.keep(|_| true);
        self.vouchers.keep(|_| true);
        let base = Base {
            start: self.start.clone(),
            loaded: self.loaded.clone(),
            frames: self.owners.len(),
            unsteady: self.unsteady.clone(),
        };
        self.rewind(&base);
        base
    }

    /// Forgets an entry.
    fn rewind(&mut self, base: &Base) {
        self.values.rewind();
        self.members.rewind();
        self.results.rewind();
        self.summaries.rewind();
        self.returns.rewind();
        self.vouchers.rewind();
        (self.start, self.loaded) = (base.start.clone(), base.loaded.clone());
        self.owners.truncate(base.frames);
        if self.unsteady.len() != base.unsteady.len() {
            self.unsteady = base.unsteady.clone();
        }
        (self.state, self.met) = Default::default();
    }

    /// Counts steps, and the work of the maps. `None` once the budget has ended.
    fn spend(&mut self, steps: usize) -> Option<()> {
        let (more, bytes) = map::tally();
        if bytes > self.peak {
            self.values.budget.hold(bytes - self.peak);
            self.peak = bytes;
        }
        self.values.budget.spend(steps + more).then_some(())
    }

    fn in_focus(&self, span: Span) -> bool {
        self.values.budget.spend(self.focus.len() / 8);
        span.touches(self.focus)
    }

    /// Where the focus has a part in what happens at a span, if it has one.
    fn place_in_focus(&self, span: Span) -> Option<Span> {
        let calls = self.frames.iter().rev().map(|frame| frame.call);
        let own = [span]
            .into_iter()
            .chain(calls)
            .find(|it| self.in_focus(*it));
        own.or(self.met.focus.filter(|_| !self.is_aside))
    }

    /// Records that a limit keeps the analysis from going on here.
    fn give_up(&mut self, span: Span, reason: String) {
        if !self.values.budget.is_spent() {
            let place = self.place_in_focus(span);
            self.report.gaps.extend(place.map(|place| (place, reason)));
        }
    }
}
