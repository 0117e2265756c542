//! Executes one version of a function, for its events in and after the region.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::binding::Bindings;
use super::event::{Event, Pattern, Verb};
use super::formula::{Comparison, Condition};
use super::names::Names;
use crate::analysis::callees::DEPTH;
use crate::analysis::execute::{Observer, Options};
use crate::analysis::linear::Atom;
use crate::analysis::trace::{NodeId, NodeKind, Trace};
use crate::analysis::{Analyser, Budget};
use crate::finding::{Gap, Location};
use crate::ir::{Function, Name, Span};
use crate::rules::Lexicon;
use crate::source::SourceFile;

pub struct Behaviour {
    pub function: Name,
    pub(super) trace: Trace,
    pub(super) lexicon: Arc<Lexicon>,
    pub(super) names: Names,
    pub(super) bindings: Bindings,
    /// In the order of execution.
    pub(super) events: Vec<Event>,
    focus: Vec<Span>,
    source: Arc<SourceFile>,
}

/// A part of the focus without code takes in the statement before it, so that control can leave it.
fn widened(function: &Function, focus: &[Span]) -> Vec<Span> {
    let blocks = || function.cfg.order.iter().map(|id| &function.blocks[*id]);
    let code =
        || blocks().flat_map(|it| it.stmts.iter().map(|stmt| stmt.span).chain(it.end.span()));
    let mut all = focus.to_vec();
    for part in focus
        .iter()
        .filter(|part| !code().any(|span| span.overlaps(**part)))
    {
        let is_inside = function.span.start < part.start && part.end < function.span.end;
        all.extend(
            code()
                .filter(|span| is_inside && span.end <= part.start)
                .max_by_key(|span| span.end),
        );
    }
    all
}

impl Analyser<'_> {
    pub fn observe(
        &self,
        function: &Rc<Function>,
        source: Arc<SourceFile>,
        observer: &Observer,
        budget: &Budget,
    ) -> Behaviour {
        let focus = widened(function, self.focus);
        let options = Options {
            focus: &focus,
            depth: DEPTH,
            inline: None,
            observer: Some(observer),
            logs: true,
        };
        self.known.is_observed.set(true);
        let trace = match self.known.executed.take() {
            Some((same, mut trace))
                if same == focus && Rc::ptr_eq(&trace.frames[0].function, function) =>
            {
                trace.budget = budget.resuming(&trace.budget);
                trace
            }
            _ => self.execute(function, options, budget),
        };
        let mut behaviour = Behaviour {
            function: function.name.clone(),
            lexicon: self.callees.rules.lexicon().clone(),
            names: Names::new(&trace, source.clone(), &focus),
            trace,
            bindings: Bindings::default(),
            events: Vec::new(),
            focus,
            source,
        };
        if !budget.is_spent() {
            behaviour.list_events(observer.is_dynamic);
        }
        behaviour
    }
}

impl Behaviour {
    /// The first statement of the region, if no path was found to any.
    pub fn unreached(&self) -> Option<Span> {
        let function = &self.trace.frames[0].function;
        let mut code = function
            .cfg
            .order
            .iter()
            .flat_map(|block| &function.blocks[*block].stmts)
            .map(|stmt| stmt.span);
        let is_unreached = !self.trace.reached_focus && !self.trace.budget.is_spent();
        code.find(|span| is_unreached && self.in_focus(*span))
    }

    /// The function, if the budget ran out while it was observed or questioned.
    pub fn unfinished(&self) -> Option<Gap> {
        let in_function = |part: &&Span| part.overlaps(self.trace.frames[0].function.span);
        let part = self.focus.iter().find(in_function)?;
        self.trace.budget.is_spent().then(|| Gap {
            location: self.location(*part),
            reason: Budget::reason(&self.function),
        })
    }

    pub(super) fn returns_nothing(&self) -> bool {
        self.trace.exits.iter().all(|(_, value, _)| value.is_none())
    }

    pub fn file(&self) -> &str {
        &self.source.path
    }

    pub fn location(&self, span: Span) -> Location {
        self.source.location(span.start as usize..span.end as usize)
    }

    /// The operation that happens at a place, for the identity of a finding there.
    pub fn operation_at(&self, at: &Location) -> Option<&Pattern> {
        let here = self
            .events
            .iter()
            .filter(|it| !it.is_inner() && self.location(it.span) == *at);
        here.min_by_key(|it| (it.is_field, it.pattern.verb == Verb::Call))
            .map(|it| &it.pattern)
    }

    pub(super) fn in_focus(&self, span: Span) -> bool {
        span.touches(&self.focus)
    }

    pub(super) fn span_of(&self, node: NodeId) -> Span {
        let node = &self.trace.nodes[node];
        self.trace.own_span(node.frame, node.span)
    }

    pub(super) fn comparison(&mut self, atom: &Atom) -> Comparison {
        Comparison::new(self.names.sum(&self.trace, &atom.sum), atom.sign)
    }

    /// The region's tests on every path to a node, the nearest first.
    pub(super) fn tests_above(&self, node: NodeId) -> Vec<(NodeId, Atom)> {
        let test = |id: NodeId| match &self.trace.nodes[id].kind {
            NodeKind::Test(atom) if self.in_focus(self.span_of(id)) => Some((id, atom.clone())),
            _ => None,
        };
        self.trace.facts_above(node).filter_map(test).collect()
    }

    /// What the region does and tests, in words that hold for every version. Messages are left out.
    pub fn steps(&mut self) -> BTreeSet<String> {
        let is_step = |it: &&Event| {
            let is_deed = !matches!(it.pattern.verb, Verb::Wrap | Verb::Declare | Verb::Reach);
            is_deed && !(it.later || it.is_inner() || it.is_field || it.is_message)
        };
        let events = self.events.iter().filter(is_step);
        let mut steps =
            BTreeSet::from_iter(events.map(|it| format!("{}: {}", it.pattern, it.detail)));
        for (id, test) in self.tests() {
            steps
                .extend((self.trace.nodes[id].frame == 0).then(|| Condition::from(test).as_step()));
        }
        steps
    }

    /// The functions that the region calls, the last first.
    pub fn callees(&self) -> impl Iterator<Item = &Name> {
        let is_call = |it: &&Event| it.pattern.verb == Verb::Call && !it.later && !it.is_message;
        self.events
            .iter()
            .rev()
            .filter(is_call)
            .map(|it| &it.pattern.subject)
    }

    /// The region's tests, each with what it finds.
    pub(super) fn tests(&mut self) -> Vec<(NodeId, Comparison)> {
        let test = |id: NodeId| match &self.trace.nodes[id].kind {
            NodeKind::Test(atom) if self.in_focus(self.span_of(id)) => Some((id, atom.clone())),
            _ => None,
        };
        let all = Vec::from_iter((0..self.trace.nodes.len()).filter_map(test));
        all.into_iter()
            .map(|(id, atom)| (id, self.comparison(&atom)))
            .collect()
    }

    /// The way by which control leaves the region if nothing goes wrong: to the statement that
    /// follows it, or else by its last `return`.
    pub(super) fn main_exit(&self) -> Option<&Pattern> {
        let start = self.focus.iter().map(|part| part.start).min()?;
        let of = |verb: Verb| self.events.iter().filter(move |it| it.pattern.verb == verb);
        let next = of(Verb::Reach).min_by_key(|it| (it.span.start < start, it.span.start));
        next.or(of(Verb::Return).max_by_key(|it| it.span.start))
            .map(|it| &it.pattern)
    }
}
