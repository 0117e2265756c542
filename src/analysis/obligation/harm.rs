//! Finds the operation that goes wrong because an obligation is broken.

use super::behaviour::Behaviour;
use super::event::{Event, Verb};
use super::term::key;
use super::{FixKind, Obligation, assess::is_listed};
use crate::analysis::linear::{Linear, Sym};
use crate::finding::Location;
use crate::ir::Name;

/// So many events after a breach are asked whether they depend on it.
const MAX_FOLLOWERS: usize = 120;

/// What a task says of its harm.
pub struct Clue {
    /// The [plain names](plain_name) of the functions of its crash, innermost first.
    pub frames: Vec<Name>,
    /// Its weakness is a release that goes wrong.
    pub is_release: bool,
}

/// How an operation depends on an obligation, the loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    /// It runs only after the hazard.
    Control,
    /// It uses a value that the obligation speaks of.
    Data,
    /// It is the hazard.
    Itself,
}

#[derive(Clone, Debug)]
pub struct Harmful {
    pub tie: Tie,
    /// It lies in a function of the crash, or calls one.
    pub is_in_crash: bool,
    /// The function in which it goes wrong, as far as that is seen.
    pub function: Name,
    pub location: Location,
    pub deed: String,
}

/// A function's name without its scopes, its template arguments and its parameters.
pub fn plain_name(function: &str) -> Name {
    let mut depth = 0;
    let outside = function.chars().filter(|it| {
        depth += i32::from(matches!(it, '<' | '(')) - i32::from(matches!(it, '>' | ')'));
        depth == 0 && !matches!(it, '>' | ')')
    });
    let name = String::from_iter(outside);
    let last = name
        .trim_end_matches(" const")
        .rsplit([':', ' ', '.'])
        .next();
    last.unwrap_or_default().into()
}

impl Behaviour {
    fn home(&self, event: &Event) -> Name {
        match event.pattern.verb {
            Verb::Call => event.pattern.subject.clone(),
            _ => self.trace.frames[event.frame as usize]
                .function
                .name
                .clone(),
        }
    }

    /// Whether an event lies in the first of a crash's `frames`, or is a call of any.
    pub(super) fn is_among(&self, event: &Event, frames: &[Name]) -> bool {
        let most = if event.pattern.verb == Verb::Call {
            frames.len()
        } else {
            1
        };
        let home = plain_name(&self.home(event));
        frames.iter().take(most).any(|it| *it == home)
    }

    /// The project's own function through which a release at a place goes.
    pub fn releaser_at(&self, at: &Location) -> Option<Name> {
        let mut calls = self.trace.log.calls.iter();
        let call = calls.rfind(|it| self.location(it.span) == *at)?;
        call.is_own.then(|| call.callee.clone())
    }

    /// The first hazard of an obligation that is at fault.
    pub(super) fn first_fault(&mut self, obligation: &Obligation) -> Option<usize> {
        self.hazards(obligation).into_iter().find(|it| {
            !is_listed(&self.events[*it], &obligation.except) && self.is_at_fault(*it, obligation)
        })
    }

    /// The symbols that an obligation speaks of at its hazard.
    fn stakes(&mut self, obligation: &Obligation, hazard: usize) -> Vec<Sym> {
        let terms = obligation
            .requires()
            .iter()
            .take(1)
            .flat_map(|it| it.terms());
        let values = Vec::from_iter(terms.flat_map(|it| self.values(it, hazard)));
        values.iter().flat_map(Linear::symbols).collect()
    }

    fn harm(&mut self, obligation: &Obligation, clue: &Clue) -> Option<Harmful> {
        let frames = &clue.frames;
        let can_fail = |it: &Event| match it.pattern.verb {
            Verb::Call => !it.is_message,
            Verb::Access | Verb::Scan | Verb::Release | Verb::Divide => true,
            _ => false,
        };
        let fault = self.first_fault(obligation);
        if fault.is_none() && !obligation.is_a_wish() {
            return None;
        }
        let stakes = fault.map_or(Vec::new(), |it| self.stakes(obligation, it));
        let is_made = matches!(
            obligation.kind,
            FixKind::Size | FixKind::Action | FixKind::Value | FixKind::Width
        );
        let subject = Some(key(&obligation.at.subject)).filter(|_| is_made);
        let mut found = Vec::from_iter(
            fault
                .filter(|it| can_fail(&self.events[*it]))
                .map(|it| (it, Tie::Itself)),
        );
        let follows = |it: &usize| {
            let event = &self.events[*it];
            can_fail(event)
                && fault.is_none_or(|fault| {
                    self.precedes(fault, *it) || event.later && obligation.at.verb.is_exit()
                })
        };
        for event in Vec::from_iter((0..self.events.len()).filter(follows).take(MAX_FOLLOWERS)) {
            let parts = self.ingredients(event, None);
            let mut is_named = |it: &Sym| {
                let names = self.names.aliases(&self.trace, *it);
                names.iter().any(|name| Some(key(name)) == subject)
            };
            let is_data = parts.iter().any(|it| stakes.contains(it))
                || subject.is_some() && parts.iter().any(&mut is_named);
            if is_data
                || self.events[event].pattern.verb == Verb::Call
                    && self.is_among(&self.events[event], frames)
            {
                found.push((event, if is_data { Tie::Data } else { Tie::Control }));
            }
        }
        // An access that a callee is seen to make says more than the call.
        let rank = |(event, tie): &(usize, Tie)| {
            let it = &self.events[*event];
            let is_own = *tie == Tie::Itself && it.pattern.verb != Verb::Call;
            (
                self.is_among(it, frames),
                clue.is_release && it.pattern.verb == Verb::Release,
                is_own,
                !it.is_field,
                it.pattern.verb != Verb::Call,
                *tie,
                std::cmp::Reverse(*event),
            )
        };
        let (event, tie) = found.into_iter().max_by_key(rank)?;
        let it = &self.events[event];
        let location = self.location(it.span);
        Some(Harmful {
            tie,
            is_in_crash: self.is_among(it, frames),
            function: match it.pattern.verb {
                Verb::Release
                    if clue.is_release
                        && let Some(wrapper) = self.releaser_at(&location) =>
                {
                    wrapper
                }
                Verb::Call => self.function.clone(),
                _ if tie == Tie::Itself => self.home(it),
                _ => self.function.clone(),
            },
            location,
            deed: self.deed(event),
        })
    }
}

/// `functions` are those of the vulnerable version.
pub fn harm_of(
    obligation: &Obligation,
    functions: &mut [Behaviour],
    clue: &Clue,
) -> Option<Harmful> {
    let mut own = functions
        .iter_mut()
        .filter(|it| it.function == obligation.function);
    own.find_map(|it| it.harm(obligation, clue))
}
