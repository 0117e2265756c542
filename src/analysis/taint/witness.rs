//! Tells the way from a source to a sink as the steps of a fault.

use rustc_hash::FxHashSet;

use super::Tracker;
use super::call::Site;
use super::search::Certainty;
use super::value::{Id, NOWHERE, Passage, Shape};
use crate::analysis::{Fault, Note};
use crate::finding::{FROM_CALLER, FROM_REQUEST};
use crate::ir::Span;
use crate::rules::{SinkKind, Threat, confidence};

impl Tracker<'_> {
    fn tell(&self, passage: &Passage) -> String {
        match passage {
            Passage::StoredIn(place) => format!("it is stored in `{}`", self.project.quote(*place)),
            Passage::PassedTo(name) => format!("it is passed to `{name}`"),
            Passage::ReturnedBy(name) => format!("it comes back from `{name}`"),
            Passage::Added => "it is added here".into(),
        }
    }

    /// A source is one value however often it is read. This is the reading that stands inside a
    /// later part of the trail, if there is one; its other readings then have no part in the fault.
    fn direct_reading(&self, trail: &[Id], at: usize, sink: Span) -> Option<Span> {
        let shape = |id: Id| &self.values[id].shape;
        let is_read = |id: &&Id| matches!(shape(**id), Shape::Source(_) | Shape::Member(..));
        let user = trail[at..].iter().find(|id| !is_read(id));
        let around = user.map_or(sink, |id| self.values[*id].span);
        let is_inside = |span: &Span| around.covers(*span);
        let value = &self.values[trail[at]];
        let mut readings = [&value.span].into_iter().chain(&value.readings).copied();
        readings.find(is_inside).filter(|_| is_read(&&trail[at]))
    }

    /// Where a value is made, read, stored, passed or tested.
    pub(super) fn places_of(&self, id: Id) -> impl Iterator<Item = Span> {
        let value = &self.values[id];
        let notes = value.notes.iter().map(|(span, _)| *span);
        let tests = self.met.tested.get(&id).into_iter().flatten().copied();
        [value.span].into_iter().chain(notes).chain(tests)
    }

    pub(super) fn meets_focus(&self, id: Id) -> bool {
        let readings = self.values[id].readings.iter().copied();
        let mut places = self.places_of(id).chain(readings);
        places.any(|span| self.values.budget.spend(1) && self.in_focus(span))
    }

    /// Whether the fault that has been reported at a sink touches the focus.
    pub(super) fn crosses_at(&self, kind: SinkKind, sink: Span) -> bool {
        self.reported.get(&(kind, sink)).is_some_and(|it| it.0)
    }

    /// `trail` leads from the source to the value that reaches the sink.
    pub(super) fn report(
        &mut self,
        threat: Threat,
        trail: &[Id],
        kind: SinkKind,
        certainty: Certainty,
        site: &Site,
    ) {
        let (origin, mut confidence) = match threat {
            Threat::Remote => (FROM_REQUEST, confidence::REMOTE_DATA),
            Threat::Stored => ("comes from storage", confidence::NEARBY_DATA),
            Threat::Parameters => (FROM_CALLER, confidence::NEARBY_DATA),
            Threat::Local | Threat::Input => {
                ("comes from the environment", confidence::NEARBY_DATA)
            }
            Threat::Unseen => ("comes from code that is not here", confidence::UNSEEN_DATA),
        };
        if certainty == Certainty::Guessed {
            confidence -= confidence::GUESSED_SINK;
        }
        let known = self.reported.get(&(kind, site.span)).copied();
        let is_beaten = |it: &Self, crosses: bool| {
            known.is_some_and(|(crossed, at)| {
                (crossed, it.report.faults[at].confidence) >= (crosses, confidence)
            })
        };
        if is_beaten(self, true) {
            return;
        }
        let start = self
            .direct_reading(trail, 0, site.span)
            .unwrap_or(self.values[trail[0]].span);
        let source = self.project.quote(start);
        let mut steps: Vec<Note> = vec![(start, format!("`{source}` {origin}"))];
        let mut influences: Vec<Note> = Vec::new();
        for (at, id) in trail.iter().enumerate() {
            let reading = self.direct_reading(trail, at, site.span);
            let value = &self.values[*id];
            // A source's other uses led elsewhere.
            let is_shared = matches!(value.shape, Shape::Source(_))
                && trail.len() > 1
                && matches!(self.values[trail[1]].shape, Shape::Member(..));
            let is_open_call = |span: &Span| self.frames.iter().any(|frame| frame.call == *span);
            let notes = value.notes.iter().filter(|(span, passage)| match passage {
                Passage::PassedTo(_) => !is_shared && is_open_call(span),
                _ => !is_shared && reading.is_none(),
            });
            steps.extend(notes.take(4).map(|(span, it)| (*span, self.tell(it))));
            if !matches!(
                value.shape,
                Shape::Source(_) | Shape::Merge(_) | Shape::Matcher(..)
            ) {
                influences.push((reading.unwrap_or(value.span), "it is used here".into()));
            }
            let tests = self.met.tested.get(id).into_iter().flatten();
            influences.extend(tests.map(|span| (*span, "this check does not make it safe".into())));
        }
        influences.retain(|(span, _)| *span != NOWHERE);
        let (rule, harm) = (self.kinds[kind].rule.clone(), &self.kinds[kind].harm);
        let callee = site.name().trim_matches(['<', '>']);
        let message = format!("`{source}` {harm} in `{callee}`");
        let mut seen = FxHashSet::from_iter([site.span]);
        steps.retain(|(span, _)| seen.insert(*span));
        steps.push((site.span, message.clone()));
        // Of the faults at one sink, that is kept which counts most against the focus.
        let crosses = (steps.iter().chain(&influences)).any(|it| self.in_focus(it.0));
        let notes = steps.len() + influences.len();
        self.spend(100 * notes);
        if is_beaten(self, crosses) || self.is_aside && !crosses {
            return;
        }
        self.values.budget.hold(1000 * notes);
        let function = self.frame().function.name.clone();
        let fault = Fault::new(rule, function, message, confidence, steps, influences);
        let faults = &mut self.report.faults;
        let at = known.map_or(faults.len(), |(_, at)| at);
        faults.splice(at..faults.len().min(at + 1), [fault]);
        self.reported.insert((kind, site.span), (crosses, at));
    }
}
