//! Calls of the project's own functions: how far they are followed, and what is reused of them.

use std::rc::Rc;

use super::Tracker;
use super::call::Site;
use super::growth::Grade;
use super::run::type_label;
use super::safe::{Facts, learn};
use super::state::Slot;
use super::value::{Id, Passage, Shape};
use crate::ir::{FileId, Function, Name, Span};
use crate::rules::Operand;

/// Untrusted data that is handed further down is a gap.
const MAX_DEPTH: usize = 32;
/// From these depths on, with untrusted arguments and without, a function runs once for all
/// arguments of the same grades.
const DEEP: usize = 7;
const DEEP_IF_TRUSTED: usize = 4;

/// What decides the outcome of a call.
#[derive(PartialEq, Eq, Hash)]
pub struct Occasion {
    function: *const Function,
    around: Vec<u32>,
    args: Vec<Argument>,
    shared_writes: u32,
    is_plain_response: bool,
    /// Untrusted data is given on a way that leads through the focus.
    crosses: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Argument {
    Trusted,
    /// A constant or a function.
    Exactly(Id),
    Untrusted(Grade),
}

#[derive(Clone)]
pub struct Summary {
    /// `None` if the call does not return.
    result: Option<Id>,
    /// What it has checked, and what that makes of each untrusted argument.
    facts: Facts,
    grades: Vec<Grade>,
    is_plain_response: bool,
}

impl Tracker<'_> {
    /// The arguments by the positions of their parameters.
    fn bind(&mut self, function: &Function, site: &Site) -> Vec<Option<Id>> {
        let (params, traits) = (&function.signature.params, &function.traits);
        self.spend(params.len() * (1 + site.keywords.len()));
        let receiver = traits.has_receiver.then_some(site.receiver).into_iter();
        let mut given = Vec::from_iter(receiver.chain(site.args.iter().map(|arg| Some(*arg))));
        let is_spare = |(name, _): &&(Name, Id)| params.iter().all(|param| param.name != *name);
        let spare: Vec<&(Name, Id)> = site.keywords.iter().filter(is_spare).collect();
        if traits.is_variadic
            && !params.is_empty()
            && (given.len() >= params.len() || !spare.is_empty())
        {
            given.resize(given.len().max(params.len() - 1), None);
            let rest = self.new_object("", site.span);
            for arg in given.split_off(params.len() - 1).into_iter().flatten() {
                self.put(rest, None, arg);
            }
            for (name, value) in spare {
                let key = self.values.text(name);
                self.put(rest, Some(key), *value);
            }
            given.push(Some(rest));
        }
        given.resize(params.len(), None);
        for (name, value) in &site.keywords {
            if let Some(at) = params.iter().position(|param| param.name == *name) {
                given[at] = Some(*value);
            }
        }
        given
    }

    fn loosen_all(&mut self, args: &mut [Option<Id>], span: Span) {
        for arg in args.iter_mut().flatten() {
            *arg = self.values.loosened(*arg, span);
        }
    }

    /// A recursion goes on while its untrusted arguments bring something new. Its constants then
    /// stand for those of all deeper levels.
    pub(super) fn may_enter(
        &mut self,
        function: &Rc<Function>,
        args: &mut [Option<Id>],
        is_tainted: bool,
        span: Span,
    ) -> bool {
        let open = (self.frames.iter()).filter(|frame| Rc::ptr_eq(&frame.function, function));
        let open = Vec::from_iter(open.map(|frame| frame.given.clone()));
        if !open.is_empty() {
            let natures = |it: &Option<Id>| it.map_or(0, |it| self.values[it].natures);
            let earlier = |at: usize| {
                open.iter()
                    .filter_map(|it| it.0.get(at))
                    .fold(0, |all, it| all | natures(it))
            };
            let is_other = args
                .iter()
                .enumerate()
                .any(|(at, it)| natures(it) & !earlier(at) != 0);
            if !is_tainted || !is_other && !self.brings_more(args, &open) {
                return false;
            }
            self.loosen_all(args, span);
        }
        let is_near = self.frames.len() < MAX_DEPTH;
        if !is_near && is_tainted {
            let name = &function.name;
            self.give_up(
                span,
                format!("untrusted data goes to `{name}` through more than {MAX_DEPTH} calls"),
            );
        }
        is_near
    }

    /// `None` if the call does not return.
    pub(super) fn project_call(
        &mut self,
        function: &Rc<Function>,
        around: &[u32],
        site: &Site,
    ) -> Option<Id> {
        let mut given = self.bind(function, site);
        let is_tainted = given.iter().flatten().any(|arg| self.holds_taint(*arg));
        let is_deep = self.frames.len() >= if is_tainted { DEEP } else { DEEP_IF_TRUSTED };
        // With trusted arguments a callee matters only for the untrusted data that it fetches.
        let is_far = is_deep && !is_tainted && function.span.file != FileId::MAIN;
        if is_far
            || self.is_loading && self.frames.len() > 2
            || !self.may_enter(function, &mut given, is_tainted, site.span)
        {
            self.hand_over(given.iter().flatten().copied());
            return Some(self.passed_on(&given, site.span));
        }
        if is_deep {
            self.loosen_all(&mut given, site.span);
        }
        let is_plain = !is_tainted
            && around.is_empty()
            && !function.traits.has_receiver
            && function.traits.by_reference.is_empty()
            && (given.iter().flatten()).all(|arg| {
                !self.is_object(*arg) && self.setup_of(*arg) == 0 && self.values[*arg].natures == 0
            });
        let occasion = (is_deep || is_plain).then(|| self.occasion(function, around, &given, site));
        if let Some(summary) = occasion.as_ref().and_then(|it| self.summaries.get(it)) {
            return self.reuse(summary.clone(), &given, is_deep, site.span);
        }
        let (before, set_up) = (self.state.facts.clone(), self.times_set_up);
        let result = self.run_callee(function, around, &given, site);
        let occasion = occasion.filter(|_| is_deep || set_up == self.times_set_up);
        // Each call in the focus fetches data of its own.
        let is_own = |it: &Self, result: Id| {
            it.is_object(result) || it.values[result].tainted && it.in_focus(function.span)
        };
        if let Some(occasion) =
            occasion.filter(|_| is_deep || result.is_none_or(|it| !is_own(self, it)))
        {
            let facts = self.state.facts.clone();
            let summary = Summary {
                result: result.map(|it| match self.is_object(it) {
                    true => self.passed_on(&[Some(it)], site.span),
                    false => it,
                }),
                facts: facts.changes(&before).into_iter().collect(),
                grades: given.iter().map(|arg| self.grade(*arg, &facts)).collect(),
                is_plain_response: self.state.is_plain_response,
            };
            self.values.budget.hold(256 + 32 * given.len());
            self.summaries.insert(occasion, summary);
        }
        result
    }

    /// The result of a call that is not followed.
    pub(super) fn passed_on(&mut self, given: &[Option<Id>], span: Span) -> Id {
        let mut data = Vec::from_iter(given.iter().flatten().copied());
        data.retain(|arg| self.holds_taint(*arg));
        let data = data.into_iter().map(|arg| self.data(arg)).collect();
        self.values.derived(data, span)
    }

    fn occasion(
        &mut self,
        function: &Rc<Function>,
        around: &[u32],
        given: &[Option<Id>],
        site: &Site,
    ) -> Occasion {
        let facts = self.state.facts.clone();
        let argument = |arg: &Option<Id>| match *arg {
            Some(id) if self.values.is_constant(id) => Argument::Exactly(id),
            Some(id) if matches!(self.values[id].shape, Shape::Closure(..)) => {
                Argument::Exactly(id)
            }
            Some(id) if self.holds_taint(id) => Argument::Untrusted(self.grade(*arg, &facts)),
            _ => Argument::Trusted,
        };
        let args = Vec::from_iter(given.iter().map(argument));
        let mut calls = self
            .frames
            .iter()
            .skip(1)
            .map(|it| it.call)
            .chain([site.span]);
        Occasion {
            function: Rc::as_ptr(function),
            around: around.to_vec(),
            crosses: calls.any(|call| self.in_focus(call)),
            args,
            shared_writes: self.shared_writes,
            is_plain_response: self.state.is_plain_response,
        }
    }

    /// What a callee has made of other arguments, it makes of these.
    fn reuse(
        &mut self,
        summary: Summary,
        given: &[Option<Id>],
        is_deep: bool,
        span: Span,
    ) -> Option<Id> {
        self.is_end_certain = false;
        let result = summary.result?;
        learn(&mut self.state.facts, &summary.facts);
        self.state.is_plain_response = summary.is_plain_response;
        if !is_deep {
            return Some(result);
        }
        self.hand_over(given.iter().flatten().copied());
        let passed = self.passed_on(given, span);
        for (arg, grade) in given.iter().zip(summary.grades) {
            let Some(arg) = *arg else { continue };
            if self.values[arg].tainted {
                self.state
                    .facts
                    .insert(arg, self.values.safety(arg, &self.state.facts) | grade.safe);
            } else if grade.safe != super::safe::Safe::ALL && self.values[passed].tainted {
                // It has put untrusted data into this object.
                self.put(arg, None, passed);
            }
        }
        if !self.values[result].tainted || !self.values[passed].tainted {
            return Some(result);
        }
        let safe = self.values.safety(result, &self.state.facts);
        let passed = self.values.add(Shape::Cleaned(passed, safe), span);
        self.one_of(&[result, passed], span)
    }

    fn run_callee(
        &mut self,
        function: &Rc<Function>,
        around: &[u32],
        given: &[Option<Id>],
        site: &Site,
    ) -> Option<Id> {
        let (name, traits) = (&function.name, &function.traits);
        for arg in given.iter().flatten() {
            self.note(*arg, site.span, Passage::PassedTo(name.clone()));
        }
        let frame = self.owners.len() as u32 + 1;
        let result = self.enter(function, around, given, site.span)?;
        for &position in &traits.by_reference {
            let left = self.held(Slot::Var(frame, position as u32));
            if let Some(value) = left.filter(|value| given.get(position) != Some(&Some(*value))) {
                let operand = Operand::Arg(position - usize::from(traits.has_receiver));
                self.write_into(&operand, value, site);
            }
        }
        self.note(result, site.span, Passage::ReturnedBy(name.clone()));
        let value = &self.values[result];
        if let Some(class) = type_label(&function.signature.returns)
            && !value.tainted
            && value.label.is_empty()
            && !self.values.is_constant(result)
        {
            self.values[result].label = class.into();
        }
        Some(result)
    }

    /// Calls each function among the arguments, and gives their results.
    pub(super) fn call_back(&mut self, site: &Site, labels: &[String], data: Id) -> Vec<Id> {
        let (mut results, is_tainted) = (Vec::new(), self.values[data].tainted);
        for arg in site.all_args() {
            let Shape::Closure(function, around) = self.values[arg].shape.clone() else {
                continue;
            };
            let mut visit = self.visit_of(&function, &around, false);
            (visit.labels, visit.data) = (
                labels.into(),
                is_tainted.then(|| Shape::Derived(vec![data])),
            );
            if self.is_loading {
                self.met.callbacks.push(visit);
                continue;
            }
            let is_far = self.frames.len() > DEEP_IF_TRUSTED && !self.in_focus(function.span);
            if is_far && !is_tainted {
                continue;
            }
            let mut args = self.parameters(&function, labels, visit.data.clone());
            if !self.may_enter(&function, &mut args, is_tainted, site.span) {
                continue;
            }
            // It may run later, or never: what it checks and overwrites holds for it alone.
            let before = self.state.clone();
            let result = self.call_from_outside(&visit, &args, site.span);
            let after = result.map(|_| self.state.clone());
            let joined = self.join([before.clone()].into_iter().chain(after).collect());
            self.state = joined.unwrap_or_default();
            (self.state.facts, self.state.is_plain_response) =
                (before.facts, before.is_plain_response);
            results.extend(result);
            self.met.callbacks.push(visit);
        }
        results
    }
}
