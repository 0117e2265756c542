//! Which settings an object has by the time that it is used.
//!
//! What a call without a body makes has the settings of the call's object and arguments, so those of
//! a factory reach its parser.

use super::Tracker;
use super::call::Site;
use super::likeness::LEVELS;
use super::map::Map;
use super::state::{State, disputes};
use super::value::{Id, Shape};
use crate::ir::{Name, Span};
use crate::rules::{Likeness, Setup, Use};

/// The settings on one path.
#[derive(Clone, Default, PartialEq)]
pub struct Setups {
    /// Of the objects that have been changed since they were made.
    objects: Map<Id, Setup>,
    everywhere: Setup,
}

impl Setups {
    pub fn adopt(&mut self, other: &Setups) {
        for (object, setup) in other.objects.changes(&self.objects) {
            self.objects.insert(object, setup);
        }
        self.everywhere |= other.everywhere;
    }
}

impl Tracker<'_> {
    pub(super) fn everywhere(&self) -> Setup {
        self.state.setups.everywhere | self.start.setups.everywhere
    }

    pub(super) fn setup_of(&self, value: Id) -> Setup {
        match self.times_set_up {
            0 => 0,
            _ => self.setup_in(&self.state, value, LEVELS),
        }
    }

    /// A choice has what all its objects have.
    fn setup_in(&self, state: &State, value: Id, levels: usize) -> Setup {
        self.values.budget.spend(1);
        let changed = [state, &self.start]
            .into_iter()
            .find_map(|it| it.setups.objects.get(value));
        changed.copied().unwrap_or_else(|| {
            let shared = match &self.values[value].shape {
                Shape::Merge(options) if levels > 0 => (options.iter())
                    .filter(|it| !self.values.is_constant(it.0))
                    .map(|it| self.setup_in(state, it.0, levels - 1))
                    .reduce(|one, other| one & other),
                Shape::Cleaned(inner, _) if levels > 0 => {
                    Some(self.setup_in(state, *inner, levels - 1))
                }
                _ => None,
            };
            self.values[value].setup | shared.unwrap_or(0)
        })
    }

    /// A setting holds if every path that has the object has made it. A path that has raised an
    /// error does not count against it: programs wrap settings in a `try` for libraries that lack them.
    pub(super) fn join_setups(&self, states: &[State]) -> Setups {
        let Some(mut joined) = states.last().map(|it| it.setups.clone()) else {
            return Setups::default();
        };
        if self.times_set_up == 0 {
            return joined;
        }
        let shared = |all: Vec<(&State, Setup)>| {
            let has_usual = all.iter().any(|it| !it.0.has_raised);
            let counted = all.into_iter().filter(|it| !(has_usual && it.0.has_raised));
            counted.fold(Setup::MAX, |all, it| all & it.1)
        };
        for dispute in disputes(&Vec::from_iter(states.iter().map(|it| &it.setups.objects))) {
            let object = dispute.key;
            let holds = |state: &State| {
                let slots = state.slots.entries();
                self.values.budget.spend(slots.len());
                slots.iter().any(|it| it.1 == object)
            };
            let is_old = object < self.shared || holds(&self.start);
            let has = |it: &&State| is_old || it.setups.objects.get(object).is_some() || holds(it);
            let each = states.iter().filter(has);
            let each = each.map(|it| (it, self.setup_in(it, object, LEVELS)));
            joined.objects.insert(object, shared(each.collect()));
        }
        joined.everywhere = shared(states.iter().map(|it| (it, it.setups.everywhere)).collect());
        joined
    }

    /// The settings of a call's object and arguments, with those that the call itself makes. Its
    /// object may keep them.
    pub(super) fn set_up(&mut self, site: &Site, is_kept: bool) -> Setup {
        self.apply_settings(site.all_labels(), Use::Call, site, is_kept)
    }

    /// Applies the settings of a member that is assigned to.
    pub(super) fn set_member(&mut self, labels: &[Name], owner: Option<Id>, value: Id, span: Span) {
        let mut site = Site::plain(Name::default(), owner, vec![value], span);
        self.apply_settings(labels, Use::Value, &site, true);
        site.label = labels.first().cloned().unwrap_or_default();
        self.examine(labels, Use::Value, &site, None);
    }

    fn apply_settings(&mut self, labels: &[Name], used: Use, site: &Site, is_kept: bool) -> Setup {
        let given = site.receiver.into_iter().chain(site.all_args());
        let mut setup = given.fold(0, |all, it| all | self.setup_of(it));
        for setting in self.rules.settings().of(self.language, labels, used) {
            // `None` if an operand is not given.
            let mut all_fit = |wanted: &std::collections::BTreeMap<_, Likeness>| {
                wanted.iter().try_fold(true, |all, (operand, likeness)| {
                    let values = self.operands(std::slice::from_ref(operand), site);
                    let fits = values.iter().any(|it| self.is_like(*it, likeness, LEVELS));
                    (!values.is_empty()).then_some(all && fits)
                })
            };
            let is_selected = all_fit(&setting.when) == Some(true);
            let Some(fits) = is_selected.then(|| all_fit(&setting.is)).flatten() else {
                continue;
            };
            self.times_set_up += 1;
            let changed = match setting.everywhere {
                true => &mut self.state.setups.everywhere,
                false => &mut setup,
            };
            *changed &= !setting.bit;
            *changed |= setting.bit * Setup::from(fits != setting.undoes);
        }
        let object = site
            .receiver
            .filter(|it| !self.values[*it].is_static && !self.values.is_constant(*it));
        if let Some(object) = object.filter(|it| is_kept && self.setup_of(*it) != setup) {
            self.times_set_up += 1;
            self.state.setups.objects.insert(object, setup);
        }
        setup
    }
}
