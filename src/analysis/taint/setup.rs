//! Which settings an object has by the time that it is used.
//!
//! What a call without a body makes has the settings of the call's object and arguments, so those of
//! a factory reach its parser.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Tracker;
use super::call::Site;
use super::map::Map;
use super::run::is_blind;
use super::state::{State, disputes};
use super::value::{Id, Shape, VISITING};
use crate::ir::{ExprKind, Function, Name, Span, Terminator};
use crate::rules::{Flow, Likeness, Op, Quality, Safe, Setup, Use};

/// How deep the choices and lists are that are looked into.
const LEVELS: usize = 4;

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
        let labels = match site.labels.is_empty() {
            true => std::slice::from_ref(&site.label),
            false => &site.labels,
        };
        self.apply_settings(labels, Use::Call, site, is_kept)
    }

    /// Applies the settings of a member that is assigned to.
    pub(super) fn set_member(&mut self, labels: &[Name], owner: Option<Id>, value: Id, span: Span) {
        let site = Site::plain(Name::default(), owner, vec![value], span);
        self.apply_settings(labels, Use::Value, &site, true);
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

    fn is_like(&self, value: Id, likeness: &Likeness, levels: usize) -> bool {
        self.values.budget.spend(VISITING);
        let (own, file) = (&self.values[value], self.frame().function.span.file);
        let text = self.values.as_text(value).unwrap_or(&own.label);
        let truth = match text.rsplit('.').next().unwrap_or_default() {
            word if word.eq_ignore_ascii_case("false") => Some(false),
            word if word.eq_ignore_ascii_case("true") => Some(true),
            _ => self.values.truth(value),
        };
        let lineage = self.project.lineage(file, &own.label);
        let has = |quality: &Quality| match quality {
            Quality::True => truth == Some(true),
            Quality::False => truth == Some(false),
            Quality::Resolves => self.reaches(value, |it| it.op == Some(Op::Resolve)),
            Quality::Screens => self.reaches(value, |it| {
                it.op == Some(Op::Inspect)
                    || it.cleans != Safe::ALL && it.cleans & Safe::PUBLIC != Safe::NONE
            }),
            Quality::Refuses => {
                matches!(&own.shape, Shape::Closure(function, _) if refuses(function))
            }
            Quality::ChecksIn(name) => self
                .code_of(value)
                .iter()
                .any(|it| it.name == *name && self.checks(it)),
            Quality::HasMethod(name) => self.code_of(value).iter().any(|it| it.name == *name),
        };
        let inner = match &own.shape {
            _ if levels == 0 => Vec::new(),
            Shape::Merge(options) => options.iter().map(|it| it.0).collect(),
            _ => self.stored(value),
        };
        likeness.words.has(text)
            || (lineage.iter().flat_map(|it| &it.bases)).any(|it| likeness.words.has(it))
            || likeness.qualities.iter().any(has)
            || inner
                .into_iter()
                .any(|it| self.is_like(it, likeness, levels - 1))
    }

    /// Whether a function tests something, never returns, or leaves that to another of the project.
    fn checks(&self, function: &Function) -> bool {
        let ends = || {
            function
                .cfg
                .order
                .iter()
                .map(|it| &function.blocks[*it].end)
        };
        let module = self.project.module(function.span.file);
        let is_own = |name: &Name| {
            *name != function.name
                && module
                    .iter()
                    .flat_map(|it| &it.functions)
                    .any(|it| it.name == *name)
        };
        ends().any(|it| matches!(it, Terminator::Branch(..)) && !is_blind(it))
            || !ends().any(|it| matches!(it, Terminator::Return(..)))
            || function.called().any(is_own)
    }

    /// The function that a value is, or the methods that the project gives it.
    fn code_of(&self, value: Id) -> Vec<Rc<Function>> {
        let own = [value].into_iter().chain(self.stored(value));
        let mut code = Vec::from_iter(own.filter_map(|it| match &self.values[it].shape {
            Shape::Closure(function, _) => Some(function.clone()),
            _ => None,
        }));
        let (file, label) = (self.frame().function.span.file, &self.values[value].label);
        let classes = self.project.lineage(file, label);
        let home = self
            .project
            .definer(file, &format!("{label}.class"))
            .filter(|_| !classes.is_empty());
        if let Some(module) = home.and_then(|top| self.project.module(top.span.file)) {
            let is_own = |it: &&Rc<Function>| {
                classes
                    .iter()
                    .any(|class| it.traits.owner.as_ref() == Some(&class.name))
            };
            code.extend(module.functions.iter().filter(is_own).cloned());
        }
        code
    }

    /// Whether the code of a value, or what that calls in its file, names a member with a wanted flow.
    fn reaches(&self, value: Id, is_wanted: impl Fn(&Flow) -> bool) -> bool {
        let (mut pending, mut seen) = (self.code_of(value), FxHashSet::default());
        while let Some(function) = pending.pop() {
            let module = self.project.module(function.span.file);
            for name in function.with_nested().iter().flat_map(|it| members(it)) {
                if !self.values.budget.spend(VISITING) || !seen.insert(name.clone()) {
                    continue;
                } else if self.flows.may_be(self.language, &name, &is_wanted) {
                    return true;
                }
                let all = module
                    .iter()
                    .flat_map(|it| it.functions.iter().chain(&it.top.nested));
                pending.extend(all.filter(|it| it.name == name).cloned());
            }
        }
        false
    }
}

/// The last parts of the names that a function calls or reads.
fn members(function: &Function) -> Vec<Name> {
    let mut names = Vec::new();
    super::life::each_use(function, &mut |_, used| match used {
        ExprKind::Global(label) => names.extend(label.rsplit('.').next().map(Name::from)),
        ExprKind::Field(_, member) => names.push(member.field().name.clone()),
        _ => {}
    });
    names
}

fn refuses(function: &Function) -> bool {
    let mut ends = function
        .cfg
        .order
        .iter()
        .map(|it| &function.blocks[*it].end);
    ends.all(|end| match end {
        Terminator::Return(value, _) => value.as_ref().is_some_and(|it| it.constant() != Some(0)),
        _ => true,
    })
}
