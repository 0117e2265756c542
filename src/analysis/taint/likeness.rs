//! Whether a value is what a setting or a misuse asks for.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Tracker;
use super::run::is_blind;
use super::value::{Id, Shape, VISITING};
use crate::ir::{ExprKind, Function, Name, Terminator};
use crate::rules::{Flow, Likeness, Op, Quality, Safe, Threat};

/// How deep the choices and lists are that are looked into.
pub(super) const LEVELS: usize = 4;
/// A list of fewer constants is no key.
const FEWEST_BYTES: usize = 8;

impl Tracker<'_> {
    pub(super) fn is_like(&self, value: Id, likeness: &Likeness, levels: usize) -> bool {
        self.values.budget.spend(VISITING);
        let (own, file) = (&self.values[value], self.frame().function.span.file);
        let constant = self.values.as_text(value);
        let configured = own
            .skeleton
            .as_deref()
            .filter(|_| matches!(own.shape, Shape::Unknown));
        let text = constant.or(configured).unwrap_or(&own.label);
        let truth = match text.rsplit('.').next().unwrap_or_default() {
            word if word.eq_ignore_ascii_case("false") => Some(false),
            word if word.eq_ignore_ascii_case("true") => Some(true),
            _ => self.values.truth(value),
        };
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
            Quality::Accepts => self.code_of(value).iter().any(|it| accepts(it)),
            Quality::Names(name) => self
                .code_of(value)
                .iter()
                .any(|it| members(it).contains(name)),
            Quality::Empty => levels == LEVELS && truth == Some(false),
            Quality::Given => truth != Some(false),
            Quality::Unknown => {
                levels == LEVELS && !self.values.is_constant(value) && !self.is_object(value)
            }
            Quality::Literal => {
                let parts = self.stored(value);
                let is_byte = |it: &Id| self.values.as_int(*it).is_some();
                constant.is_some_and(|it| !it.is_empty())
                    || parts.len() >= FEWEST_BYTES && parts.iter().all(is_byte)
            }
            Quality::Untrusted => self.is_unchecked(value),
            Quality::Remote => {
                own.threats & 1 << Threat::Remote as u8 != 0 && self.is_unchecked(value)
            }
            Quality::Exponential(wanted) => self
                .pattern(value, "")
                .is_some_and(|it| it.is_exponential == *wanted),
            Quality::Asked => false,
            Quality::Nature(_, bit) => self.natures_of(value) & bit != 0,
            Quality::Matches(expression) => constant
                .or(configured)
                .is_some_and(|it| expression.is_match(it)),
        };
        let inner = match &own.shape {
            _ if levels == 0 => Vec::new(),
            Shape::Merge(options) => options.iter().map(|it| it.0).collect(),
            // A record is not a literal for holding one.
            _ if likeness
                .qualities
                .iter()
                .any(|it| matches!(it, Quality::Literal | Quality::Nature(..))) =>
            {
                Vec::new()
            }
            _ => self.stored(value),
        };
        let inherits = || {
            let lineage = self.project.lineage(file, &own.label);
            (lineage.iter().flat_map(|it| &it.bases)).any(|it| likeness.words.has(it))
        };
        likeness.words.has(text)
            || !likeness.words.is_empty() && inherits()
            || likeness.qualities.iter().any(has)
            || inner
                .into_iter()
                .any(|it| self.is_like(it, likeness, levels - 1))
    }

    fn is_unchecked(&self, value: Id) -> bool {
        self.values[value].threats & !(1 << Threat::Input as u8) != 0
            && self.values.safety(value, &self.state.facts) != Safe::ALL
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
pub(super) fn members(function: &Function) -> Vec<Name> {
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

fn accepts(function: &Function) -> bool {
    let ends = function
        .cfg
        .order
        .iter()
        .map(|it| &function.blocks[*it].end);
    let results = ends.map(|end| match end {
        Terminator::Return(value, _) => value.as_ref().is_some_and(|it| it.constant() == Some(1)),
        other => matches!(other, Terminator::Jump(_)),
    });
    results.reduce(|all, it| all && it) == Some(true)
}
