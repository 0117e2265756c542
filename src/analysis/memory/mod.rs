//! The memory-safety rules: each hazard of a trace is put to the prover.

mod arithmetic;
mod bounds;
mod escapes;
mod evidence;
mod extent;
mod grounds;
mod lifetime;
mod null;
mod reach;
mod strings;
mod undefined;
mod witness;

use rustc_hash::{FxHashMap, FxHashSet};

use super::linear::Linear;
use super::linear::Sym;
use super::pairs::Pairs;
use super::prove::Prover;
use super::trace::{Access, Hazard, HazardKind, NodeKind, Slot, Storage, Trace};
use super::{Analyser, Fault};
use crate::ir::{Program, Span};
use crate::rules::{Lexicon, confidence};
use reach::Reach;

/// How many eliminations a question may take in a [hurry](Checker::hurry).
const HURRIED_STEPS: usize = 2;

pub struct Checker<'c> {
    prover: Prover<'c>,
    program: &'c dyn Program,
    focus: &'c [Span],
    lexicon: &'c Lexicon,
    pairs: &'c Pairs,
    reach: Reach,
    hazards: &'c [Hazard],
    /// Lengths that the function's own checks give to its buffers.
    believed: Option<FxHashMap<Sym, Vec<extent::Belief>>>,
    /// By the pointer, and by whether only the caller's releases count.
    aliases: FxHashMap<(Sym, bool), lifetime::Aliases>,
    faults: Vec<Fault>,
    /// A fault of an inlined callee counts only if its cause lies here.
    caller: Option<Span>,
    /// The releases that lie there.
    released_by_caller: FxHashSet<Sym>,
    /// Some access was to a buffer whose size is not known.
    pub saw_unsized: bool,
    /// How many failed proofs meant nothing, because a size or a value was not known.
    lost: usize,
}

impl<'c> Checker<'c> {
    pub fn new(trace: &'c mut Trace, hazards: &'c [Hazard], analyser: &'c Analyser) -> Self {
        Checker {
            reach: Reach::of(trace, analyser.focus),
            prover: Prover::new(trace, usize::MAX),
            program: analyser.callees.program,
            focus: analyser.focus,
            lexicon: analyser.callees.rules.lexicon(),
            pairs: &analyser.known.pairs,
            hazards,
            believed: None,
            saw_unsized: false,
            lost: 0,
            aliases: FxHashMap::default(),

            faults: Vec::new(),
            caller: None,
            released_by_caller: FxHashSet::default(),
        }
    }

    /// Of the faults in inlined callees, it now looks only for those that the caller causes, as by
    /// its buffer or its release. Any other is found when the callee itself is checked.
    pub fn blame_only(&mut self, caller: Span) {
        self.caller = Some(caller);
        let own = self
            .trace()
            .nodes
            .iter()
            .filter(|it| it.span.overlaps(caller));
        let releases = own.filter_map(|node| match node.kind {
            NodeKind::Store(Slot::Released(object), _) => Some(object),
            _ => None,
        });
        self.released_by_caller = releases.collect();
    }

    /// Whether only some causes count for a fault at this hazard.
    fn is_callees(&self, hazard: &Hazard) -> bool {
        hazard.frame != 0 && self.caller.is_some()
    }

    /// Whether a fault with this cause would count. Asking before the proof saves the proof.
    fn may_blame(&self, hazard: &Hazard, cause: Span) -> bool {
        !self.is_callees(hazard) || self.caller.is_some_and(|it| it.overlaps(cause))
    }

    fn in_focus(&self, span: Span) -> bool {
        span.touches(self.focus)
    }

    /// Whether an object is a temporary, which may only stand in for a place that is not known.
    fn is_stand_in(&self, object: Sym) -> bool {
        let (trace, own) = (self.trace(), &self.trace()[object]);
        let Some(&Storage::Stack(frame)) = own.object().map(|it| &it.storage) else {
            return false;
        };
        let vars = &trace.frames[frame as usize].function.vars;
        let mut makers = vars.iter().filter(|it| it.span == own.span).peekable();
        makers.peek().is_some() && makers.all(|it| it.name.is_empty())
    }

    /// Whether the focus can bear on a value at a hazard.
    fn concerns(&mut self, hazard: &Hazard, value: &Linear) -> bool {
        self.reach.holds(hazard, self.focus)
            || self.reach.feeds(hazard)
            || self.reach.affects(self.prover.trace, value)
    }

    /// From now on it looks only for plain faults.
    pub fn hurry(&mut self) {
        self.prover.steps = HURRIED_STEPS;
    }

    pub fn open_questions(&self) -> usize {
        self.prover.open_questions
    }

    /// How many questions so far have ended neither in a proof nor in a fault.
    pub fn doubts(&self) -> usize {
        self.prover.open_questions + self.lost
    }

    /// The faults of the latest hazard, unless the budget ran out while it was checked.
    fn take_faults(&mut self, hazard: &Hazard) -> Vec<Fault> {
        let mut faults = std::mem::take(&mut self.faults);
        faults.retain(|fault| {
            let is_firm = !fault.latent && fault.confidence >= confidence::FIRM;
            !self.trace().budget.is_spent()
                && (is_firm || !self.is_callees(hazard))
                && fault.cause.is_none_or(|it| self.may_blame(hazard, it))
        });
        faults
    }

    /// Checks only that the hazard's object exists.
    pub fn check_lifetime(&mut self, hazard: &Hazard) -> Vec<Fault> {
        match &hazard.kind {
            HazardKind::Access(access) => self.liveness(hazard, access),
            HazardKind::Release(_) | HazardKind::Pass(..) => return self.check(hazard),
            _ => {}
        }
        self.take_faults(hazard)
    }

    pub fn check(&mut self, hazard: &Hazard) -> Vec<Fault> {
        self.trace().budget.spend(50 + self.focus.len());
        match &hazard.kind {
            HazardKind::Use(value)
            | HazardKind::Divide(value)
            | HazardKind::Allocate(value)
            | HazardKind::Copy { from: value, .. }
                if !self.concerns(hazard, value) => {}
            HazardKind::Access(access) => self.access(hazard, access),
            HazardKind::StringRead {
                address,
                limit,
                call,
            } => {
                let bytes = limit.clone().unwrap_or_else(|| 1.into());
                let first = Access {
                    address: address.clone(),
                    bytes,
                    write: false,
                    call: Some(call.clone()),
                    nominal: false,
                    at_most: true,
                };
                self.liveness(hazard, &first);
                if self.faults.is_empty() {
                    self.string_read(hazard, &first, limit.is_some());
                }
            }
            HazardKind::Use(value) => self.undefined_use(hazard, value),
            HazardKind::Pass(pointer, callee) => self.use_after_release(
                hazard,
                pointer,
                &format!("is passed to `{callee}`"),
                confidence::PASSED_DEAD,
            ),
            HazardKind::Release(pointer) => self.release(hazard, pointer),
            HazardKind::Escape { pointer, into } => self.escape(hazard, pointer, into.as_ref()),
            HazardKind::Exit => self.dangling_fields(hazard),
            HazardKind::Divide(divisor) => self.division(hazard, divisor),
            HazardKind::Allocate(size) => self.allocation_size(hazard, size),
            HazardKind::Copy {
                to,
                from,
                bytes,
                call,
            } => self.overlap(hazard, to, from, bytes, call),
        }
        self.take_faults(hazard)
    }

    fn access(&mut self, hazard: &Hazard, access: &Access) {
        self.liveness(hazard, access);
        if self.concerns(hazard, &access.bytes) {
            self.negative_size(hazard, access);
        }
        if self.faults.iter().all(|fault| fault.latent) {
            self.bounds(hazard, access);
        }
        if self.faults.iter().all(|fault| fault.latent) {
            self.skipped_terminator(hazard, access);
        }
    }

    /// Whether there is an object at all.
    fn liveness(&mut self, hazard: &Hazard, access: &Access) {
        let pointer = self.prover.trace.outermost(&access.address);
        self.use_after_release(
            hazard,
            &pointer,
            if access.write {
                "is written to"
            } else {
                "is read"
            },
            confidence::USED_DEAD,
        );
        let base = self
            .trace()
            .base(&pointer)
            .map(Linear::from)
            .unwrap_or_default();
        if self.concerns(hazard, &base) {
            self.null_dereference(hazard, &pointer, access);
        }
    }

    fn trace(&self) -> &Trace {
        self.prover.trace
    }
}
