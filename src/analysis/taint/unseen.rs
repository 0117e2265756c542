//! Calls for which neither a flow nor a body is at hand, and what their names may suggest.

use super::Tracker;
use super::call::Site;
use super::safe::{Facts, Safe, Trust, learn};
use super::value::{Id, Shape};
use crate::analysis::naming::{self, Role};
use crate::ir::{CONSTRUCTOR, Span};
use crate::rules::{Meaning, SinkKind, Threat};

impl Tracker<'_> {
    pub(super) fn unknown_call(&mut self, site: &Site) -> Id {
        if self.carry(site) {
            return self
                .values
                .labelled(Shape::Unknown, self.result_label(site), site.span);
        }
        let first = self.values.next();
        self.guess_sinks(site);
        self.call_passed_sinks(site);
        self.hand_over(site.receiver.into_iter().chain(site.all_args()));
        let mut from = self.given(site);
        let data = self.values.derived(from.clone(), site.span);
        let results = self.call_back(site, &[], data);
        from.extend(results.into_iter().map(|result| self.data(result)));
        let is_wary = self.threats.contains(&Threat::Unseen);
        if is_wary {
            self.guess_command(site);
            // A translation gives back the program's own text.
            if !self.lexicon[Meaning::Translates].has(site.name()) {
                from.push(self.values.add(Shape::Source(Threat::Unseen), site.span));
            }
        }
        let mut result = self.values.derived(from.clone(), site.span);
        if !is_wary
            && self.values[result].tainted
            && let Some(role) = naming::role(self.lexicon, site.name())
        {
            let given = from.into_iter().skip(usize::from(site.receiver.is_some()));
            let checked = site.all_args().into_iter().chain(given).collect();
            result = self.vouch(role, result, checked, site);
        }
        // An object is made of what the constructor of its unseen base class is given.
        if let Some(this) = site.receiver.filter(|_| site.name() == CONSTRUCTOR) {
            self.put(this, Some(result), result);
        }
        self.values[result].label = self.result_label(site);
        let setup = self.set_up(site, true);
        self.values[result].setup |= setup;
        self.examine_call(site, result, first);
        result
    }

    /// Applies the sinks of the carriers among the arguments, such as a request that is handed to a
    /// client. Tells whether there are any.
    pub(super) fn carry(&mut self, site: &Site) -> bool {
        let carried = site.all_args().into_iter().filter_map(|arg| {
            let value = Some(&self.values[arg]).filter(|it| it.tainted)?;
            Some((arg, self.flows.carrier(self.language, &value.label)?))
        });
        let mut carried = Vec::from_iter(carried);
        carried.retain(|_| !self.lexicon.says(&site.label, Meaning::Shows));
        for (arg, flow) in &carried {
            let mut own = Site::plain(site.label.clone(), None, vec![*arg], site.span);
            own.setup = self.set_up(site, false);
            flow.sinks.iter().for_each(|sink| self.sink(sink, &own));
        }
        !carried.is_empty()
    }

    /// A name speaks for the kinds that it names. One that names none only raises a doubt.
    fn vouch(&mut self, role: Role, result: Id, checked: Vec<Id>, site: &Site) -> Id {
        let safe = match self.lexicon.named_kinds(site.name()) {
            Safe::NONE => Safe::ALL.resting_on(Trust::Hoped),
            kinds => kinds.resting_on(Trust::Named),
        };
        self.believe(role, safe, result, checked, site)
    }

    /// Takes a call to protect its result or the values that it has `checked`.
    pub(super) fn believe(
        &mut self,
        role: Role,
        safe: Safe,
        result: Id,
        checked: Vec<Id>,
        site: &Site,
    ) -> Id {
        let (mut facts, mut result) = (Facts::default(), result);
        if role == Role::Sanitiser {
            result = self.values.add(Shape::Cleaned(result, safe), site.span);
            facts.insert(result, safe);
        } else {
            for value in checked {
                learn(&mut facts, &self.values.fact(value, safe));
            }
        }
        for (id, _) in facts.entries() {
            self.values.budget.hold(128);
            self.vouchers.insert(id, (site.name().into(), site.span));
        }
        self.has_vouchers = true;
        match role {
            Role::Sanitiser => {}
            Role::Test => result = self.values.test(Facts::default(), facts, site.span),
            Role::Validator => learn(&mut self.state.facts, &facts),
        }
        result
    }

    /// Records that data reaches a sink along a trail, unless a name is believed this far. `None` if
    /// the focus has no part in that.
    pub(super) fn rest_on_name(
        &mut self,
        trust: Trust,
        trail: &[Id],
        kind: SinkKind,
        sink: Span,
    ) -> Option<()> {
        let voucher = trail.iter().rev().find_map(|id| self.vouchers.get(id));
        let (name, call) = voucher.cloned().unwrap_or(("a function".into(), sink));
        let steps = trail.iter().flat_map(|id| self.places_of(*id));
        let calls = self.frames.iter().skip(1).map(|it| it.call);

        let place =
            ([call, sink].into_iter().chain(steps).chain(calls)).find(|it| self.in_focus(*it))?;
        let rule = self.kinds[kind].rule.clone();
        let unseen = format!("`{name}` has no body here, and");
        if trust == Trust::Hoped {
            let reason = format!("{unseen} its name does not say that it prevents {rule}");
            self.report.doubts.insert((rule, (place, reason)));
        } else {
            let reason = format!("this rests on a name: {unseen} is taken to prevent {rule}");
            self.report.assumptions.insert((rule, (place, reason)));
        }
        Some(())
    }
}
