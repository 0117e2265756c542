//! The analyses. They read the IR alone: no files, and no grammar.

mod budget;
mod callees;
mod execute;
mod guess;
mod linear;
mod memory;
mod naming;
pub mod obligation;
mod pairs;
mod prove;
mod summary;
pub mod taint;
mod trace;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::ir::{Function, Name, Program, Span};
use crate::rules::Rules;
pub use budget::{Budget, Cost};
use callees::{Callees, Summaries};
use execute::{Options, execute};
use memory::Checker;
use pairs::Pairs;
use trace::{Hazard, HazardKind, NodeId, Trace};

/// A place, and what happens there.
pub type Note = (Span, String);

/// A finding before its spans have been turned into lines.
#[derive(Clone, Debug)]
pub struct Fault {
    pub rule: Name,
    pub function: Name,
    pub message: String,
    pub confidence: f64,
    pub latent: bool,
    needs_caller: bool,
    /// Where the buffer, the release or the null comes from.
    cause: Option<Span>,
    pub witness: Vec<Note>,
    pub influences: Vec<Note>,
}

impl Fault {
    fn new(
        rule: Name,
        function: Name,
        message: String,
        confidence: f64,
        witness: Vec<Note>,
        influences: Vec<Note>,
    ) -> Fault {
        Fault {
            rule,
            function,
            message,
            confidence,
            latent: false,
            needs_caller: false,
            cause: None,
            witness,
            influences,
        }
    }

    /// Whether a step of it, or something that bears on it, lies in one of these spans.
    pub fn touches(&self, spans: &[Span]) -> bool {
        let mut notes = self.witness.iter().chain(&self.influences);
        notes.any(|(span, _)| span.touches(spans))
    }

    pub fn harm(&self) -> Span {
        self.witness
            .last()
            .map(|(span, _)| *span)
            .unwrap_or_default()
    }
}

#[derive(Default)]
pub struct MemoryReport {
    pub faults: Vec<Fault>,
    /// The budget did not last for a full check of every hazard.
    pub is_cut_short: bool,
    /// How many questions the prover gave up on.
    pub open_questions: usize,
    /// A statement of the focus, if no path was found to any of them.
    pub unreached: Option<Span>,
    /// Hazards that were neither shown to be safe nor found to be at fault.
    pub unsettled: Vec<Span>,
}

/// The other functions that call a function.
pub struct Callers {
    pub functions: Vec<Rc<Function>>,
    /// There can be no others.
    pub are_all: bool,
    /// A limit has kept some out.
    pub are_some_left_out: bool,
}

/// What an analysis has learnt of a project that holds for the next version of its main file too.
#[derive(Default)]
pub struct Knowledge {
    summaries: Summaries,
    pairs: Pairs,
    /// Some function has been observed, so that the next one to be checked will likely be too.
    is_observed: Cell<bool>,
    /// A copy of the trace that was checked last, with its focus, which saves its observer an execution.
    executed: RefCell<Option<(Vec<Span>, Trace)>>,
}

/// A trace with more nodes is not copied, for the sake of memory.
const MAX_COPIED_NODES: usize = 100_000;

pub struct Analyser<'a> {
    callees: Callees<'a>,
    known: &'a Knowledge,
    focus: &'a [Span],
}

impl<'a> Analyser<'a> {
    pub fn new(
        program: &'a dyn Program,
        rules: &'a Rules,
        known: &'a Knowledge,
        focus: &'a [Span],
    ) -> Self {
        Analyser {
            callees: Callees::new(program, rules, &known.summaries),
            known,
            focus,
        }
    }

    fn in_focus(&self, span: Span) -> bool {
        span.touches(self.focus)
    }

    /// A wrong summary can make a branch seem dead. If that hides the focus, summaries are done without.
    fn execute(&self, function: &Rc<Function>, options: Options, budget: &Budget) -> Trace {
        let trace = execute(function, &self.callees, &options, budget.with_own_memory(1));
        let mut code = function
            .cfg
            .order
            .iter()
            .flat_map(|block| &function.blocks[*block].stmts);
        if trace.reached_focus
            || options.inline.is_some()
            || !code.any(|stmt| self.in_focus(stmt.span))
        {
            return trace;
        }
        drop(trace);
        execute(
            function,
            &self.callees,
            &Options {
                depth: 0,
                ..options
            },
            budget.with_own_memory(1),
        )
    }

    fn trace(
        &self,
        function: &Rc<Function>,
        inline: Option<&Function>,
        budget: &Budget,
    ) -> (Trace, Vec<Hazard>) {
        let options = Options {
            focus: self.focus,
            depth: callees::DEPTH,
            inline,
            observer: None,
            logs: self.known.is_observed.get() && inline.is_none() && budget.is_unused(),
        };
        let logs = options.logs;
        let mut trace = self.execute(function, options, budget);
        if logs && !trace.log.is_inexact.get() && trace.nodes.len() <= MAX_COPIED_NODES {
            let log = std::mem::take(&mut trace.log);
            let mut copy = trace.clone();
            (copy.log, copy.budget) = (log, trace.budget.snapshot());
            self.known
                .executed
                .replace(Some((self.focus.to_vec(), copy)));
        }
        let hazards = std::mem::take(&mut trace.hazards);
        (trace, hazards)
    }

    /// Checks what the focus can affect in a function, on its own and then as its callers call it.
    pub fn analyse<'c>(
        &self,
        function: &Rc<Function>,
        callers: impl FnOnce() -> &'c Callers,
        budget: &Budget,
    ) -> MemoryReport {
        let (mut outcome, has_lasting_effects) = self.analyse_alone(function, budget);
        if has_lasting_effects || outcome.faults.iter().any(|fault| fault.needs_caller) {
            self.consult(function, callers(), &mut outcome.faults, budget);
        }
        outcome.is_cut_short |= budget.is_spent();
        outcome
    }

    /// Also gives whether the function can leave a pointer to released memory behind.
    fn analyse_alone(&self, function: &Rc<Function>, budget: &Budget) -> (MemoryReport, bool) {
        let (mut trace, hazards) = self.trace(function, None, budget);
        if budget.is_spent() {
            return (MemoryReport::default(), false);
        }
        let first = self.first_affected(&trace, &hazards);
        // Else a callee that is wrongly taken never to return would hide all that follows it.
        let written = function
            .cfg
            .order
            .iter()
            .flat_map(|block| &function.blocks[*block].stmts);
        let unreached = written
            .map(|stmt| stmt.span)
            .find(|span| !trace.reached_focus && self.in_focus(*span));
        let first = first.unwrap_or(trace::ENTRY);
        let mut due: Vec<&Hazard> = hazards
            .iter()
            .filter(|hazard| hazard.at >= first && is_callers_doing(&trace, hazard))
            .collect();
        let place = |it: &Hazard| trace.own_span(it.frame, it.span);
        due.sort_by_cached_key(|it| (!self.in_focus(place(it)), !is_plain(&trace, it)));
        let has_lasting_effects =
            !trace.released.is_empty() || function.signature.returns.is_pointer();
        let mut checker = Checker::new(&mut trace, &hazards, self);
        checker.blame_only(function.span);
        let mut outcome = MemoryReport {
            unreached,
            ..MemoryReport::default()
        };
        for hazard in due.into_iter().take_while(|_| !budget.is_spent()) {
            // Hard questions early in a function must not hide a plain fault after them.
            if budget.is_low() {
                checker.hurry();
                outcome.is_cut_short = true;
            }
            let doubts = checker.doubts();
            outcome.faults.extend(checker.check(hazard));
            outcome
                .unsettled
                .extend((checker.doubts() > doubts).then_some(hazard.span));
        }
        outcome.open_questions = checker.open_questions();
        (outcome, has_lasting_effects)
    }

    /// The first node that runs in or after the focus. A loop around the focus counts from its head.
    fn first_affected(&self, trace: &Trace, hazards: &[Hazard]) -> Option<NodeId> {
        let nodes = trace
            .nodes
            .iter()
            .enumerate()
            .skip(1)
            .filter(|(_, node)| self.in_focus(node.span))
            .map(|(id, _)| id - 1);
        let first = nodes
            .chain(
                hazards
                    .iter()
                    .filter(|hazard| self.in_focus(hazard.span))
                    .map(|hazard| hazard.at),
            )
            .min()?;
        let surrounds = |head: &NodeId| {
            trace
                .loop_at(*head)
                .is_some_and(|it| it.backs.iter().any(|back| *back >= first))
        };
        (0..first).find(surrounds).or(Some(first))
    }

    /// Lets callers settle the faults that depend on them, and adds what the focus causes in them.
    fn consult(
        &self,
        function: &Function,
        callers: &Callers,
        faults: &mut Vec<Fault>,
        budget: &Budget,
    ) {
        let open: Vec<Span> = faults
            .iter()
            .filter(|fault| fault.needs_caller)
            .map(Fault::harm)
            .collect();
        let (mut confirmed, mut are_all) = (
            Vec::<Fault>::new(),
            callers.are_all && !callers.functions.is_empty(),
        );
        // A caller that lies in the focus as a whole is checked for itself.
        let is_due = |caller: &&Rc<Function>| {
            !open.is_empty() || !self.focus.iter().any(|part| part.covers(caller.span))
        };
        for caller in callers.functions.iter().filter(is_due) {
            let (mut trace, hazards) = self.trace(caller, Some(function), budget);
            let entered = trace
                .frames
                .iter()
                .filter(|frame| frame.function.span == function.span)
                .map(|frame| frame.nodes.clone());
            let entered: Vec<std::ops::Range<NodeId>> = entered.collect();
            are_all &= !entered.is_empty();
            let Some(after) = entered.first().map(|nodes| nodes.end - 1) else {
                continue;
            };
            let mut checker = Checker::new(&mut trace, &hazards, self);
            for hazard in hazards.iter().take_while(|_| !budget.is_spent()) {
                if open.contains(&hazard.span) && hazard.frame != 0 {
                    confirmed.extend(checker.check(hazard));
                    are_all &= checker.doubts() == 0 && !checker.saw_unsized;
                } else if hazard.frame == 0 && hazard.at >= after {
                    let found = checker.check_lifetime(hazard).into_iter();
                    faults.extend(found.filter(|fault| {
                        fault.witness.iter().any(|(span, _)| self.in_focus(*span))
                    }));
                }
            }
            are_all &= !budget.is_spent();
        }
        faults.retain_mut(|fault| {
            let in_context = confirmed
                .iter()
                .filter(|other| fault.needs_caller && other.harm() == fault.harm());
            match in_context.max_by(|a, b| {
                (!a.latent, a.confidence)
                    .partial_cmp(&(!b.latent, b.confidence))
                    .unwrap_or(std::cmp::Ordering::Equal)
            }) {
                Some(other) if fault.latent && !other.latent => *fault = other.clone(),
                None if fault.needs_caller && are_all => return false,
                _ => {}
            }
            true
        });
    }
}

/// Whether it is an access at a fixed place in a known object, which takes little proving.
fn is_plain(trace: &Trace, hazard: &Hazard) -> bool {
    let HazardKind::Access(access) = &hazard.kind else {
        return false;
    };
    matches!(access.address.terms[..], [(base, 1)] if trace[base].object().is_some())
        && access.bytes.terms.is_empty()
}

/// Whether a hazard is the function's own, or one in an inlined callee that the call's values decide.
fn is_callers_doing(trace: &Trace, hazard: &Hazard) -> bool {
    let Some((outermost, _)) = trace.calls_to(hazard.frame).last() else {
        return true;
    };
    let start = trace.frames[outermost as usize].nodes.start;
    let is_argument = |id: &NodeId| {
        *id < start
            || trace.nodes[*id].span
                == trace.frames[outermost as usize]
                    .caller
                    .unwrap_or_default()
                    .1
    };
    let (mut pending, mut steps) = (hazard.uses.clone(), 0);
    while let Some(id) = pending.pop().filter(|_| steps < 200) {
        if is_argument(&id) {
            return true;
        }
        pending.extend_from_slice(&trace.nodes[id].uses);
        steps += 1;
    }
    false
}
