//! One step up from a function: who uses it, and what each of them hands to the flaw.

use std::ops::Range;
use std::rc::Rc;

use super::file::{Item, is_name};
use super::fit::{Fit, fit};
use super::index::{Index, Use};
use super::slice::{arguments, parameters, slice, statements_at};
use crate::lang::syntax::{Form, Token, mentions};
use crate::rules::{Meaning, Rules, Threat};

/// So many of an item's uses of one function are looked at.
const MAX_USES: usize = 4;
/// The weights of uses, beside 1 for a call that hands on data.
const FIXED_ARGUMENTS: f64 = 0.05;
const UNKNOWN_RECEIVER: f64 = 0.5;
const MERE_MENTION: f64 = 0.2;
const LITERALS: [&str; 7] = ["null", "nil", "None", "true", "false", "True", "False"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Tie {
    Calls,
    /// A method of that name, of something whose type is not seen.
    MayCall,
    /// As the handler of a route.
    Registers,
    /// In a field of this name, through which others call it.
    Stores(String),
    Names,
}

impl Tie {
    pub fn is_call(&self) -> bool {
        matches!(self, Self::Calls | Self::MayCall)
    }
}

/// An item on a chain that leads to the flaw.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Link {
    pub item: Item,
    /// What it does with the next link towards the flaw.
    pub tie: Tie,
    /// The positions of its parameters that go into what the harm depends on.
    carried: Vec<usize>,
    /// It takes other such data from a request, the command line or a file.
    pub has_input: bool,
}

pub(super) struct Linker<'l> {
    pub index: &'l Index<'l>,
    pub rules: &'l Rules,
}

fn statement_of(Use { user, at }: &Use) -> Range<usize> {
    let place = *at..at + 1;
    statements_at(user, std::slice::from_ref(&place))
        .pop()
        .unwrap_or(place)
}

impl Linker<'_> {
    /// The link for an item in which the harm depends on these bytes.
    pub fn link(&self, item: &Item, tie: Tie, parts: Vec<Range<usize>>) -> Link {
        let (found, file, own) = (slice(item, parts), &item.file, parameters(item));
        let (flows, lexicon) = (self.rules.flows(), self.rules.lexicon());
        let is_input = |(name, at): Token| {
            let label = file.label(name, at);
            let call = flows.call(file.language, &label).map(|it| it.0);
            match flows.value(file.language, &label).or(call) {
                _ if label.split('.').next().is_some_and(|it| own.contains(&it)) => false,
                Some(flow) => flow.source.is_some_and(|it| it != Threat::Stored),
                None => {
                    file.is_call(at)
                        && lexicon.says(name, Meaning::Gets)
                        && lexicon.says(name, Meaning::Request)
                }
            }
        };
        Link {
            item: item.clone(),
            tie,
            has_input: found
                .parts
                .iter()
                .flat_map(|it| file.names(it.clone()))
                .any(is_input),
            carried: found.parameters,
        }
    }

    /// Whether it is `main`, sets up a route, or has one by a decorator or an annotation.
    pub fn is_start(&self, Link { item, tie, .. }: &Link) -> bool {
        let lines = item.text().lines().map(str::trim);
        let mut marks = lines
            .take_while(|it| it.starts_with('@'))
            .filter_map(|it| it.split('(').next());
        *tie == Tie::Registers
            || item.name() == Some("main")
            || marks.any(|it| self.rules.lexicon().says(it, Meaning::Routes))
    }

    /// Whether it lies in a folder of programs that only try the project out.
    fn is_sample(&self, item: &Item) -> bool {
        let mut folders = item.file.source.path.rsplit('/').skip(1);
        folders.any(|it| self.rules.lexicon()[Meaning::Samples].has(it))
    }

    fn tie(&self, used: &Use) -> Tie {
        let (file, at) = (&used.user.file, used.at);
        if file.is_call(at) {
            return Tie::Calls;
        }
        let before = Vec::from_iter(file.tokens(statement_of(used).start..at).map(|it| it.0));
        let is_route = |it: &[&str]| {
            it[1] == "("
                && it[2].ends_with(['"', '\''])
                && self.rules.lexicon().says(it[0], Meaning::Routes)
        };
        let field = before
            .windows(3)
            .rfind(|it| [".", "->"].contains(&it[0]) && it[2] == "=");
        match field {
            _ if before.windows(3).any(is_route) => Tie::Registers,
            Some(field)
                if [";", ",", "}"].contains(&file.next(at))
                    && !before.ends_with(&[","])
                    && !before.ends_with(&["("]) =>
            {
                Tie::Stores(field[1].to_owned())
            }
            _ => Tie::Names,
        }
    }

    /// The link for a call, and its weight.
    fn call(&self, callee: &Link, used: &Use) -> (Link, f64) {
        let (user, given) = (&used.user, arguments(&used.user.file, used.at));
        let handed = Vec::from_iter(
            callee
                .carried
                .iter()
                .filter_map(|it| given.get(*it).cloned()),
        );
        if handed.is_empty() {
            return (self.link(user, Tie::Calls, vec![statement_of(used)]), 1.0);
        }
        let is_constant =
            |it: Token| !it.0.contains(char::is_lowercase) || LITERALS.contains(&it.0);
        let is_fixed = handed
            .iter()
            .flat_map(|it| user.file.names(it.clone()))
            .all(is_constant);
        let weight = if is_fixed { FIXED_ARGUMENTS } else { 1.0 };
        (self.link(user, Tie::Calls, handed), weight)
    }

    /// The link for one use, and its weight. `None` if that is taken to be a namesake's.
    fn follow(&self, callee: &Link, used: &Use) -> Option<(Link, f64)> {
        let (Use { user, at }, tie) = (used, self.tie(used));
        let is_sure =
            matches!(callee.tie, Tie::Stores(_)) || fit(user, *at, &callee.item) == Fit::Sure;
        let link = |tie| self.link(user, tie, vec![statement_of(used)]);
        match tie {
            Tie::Calls | Tie::MayCall if is_sure => Some(self.call(callee, used)),
            Tie::Calls | Tie::MayCall => {
                // Libraries have many a `get` and `run`.
                let (file, item) = (&user.file, &callee.item);
                let is_common = self
                    .rules
                    .flows()
                    .may_be(file.language, item.name()?, |_| true);
                let is_known =
                    !Rc::ptr_eq(file, &item.file) && mentions(&file.source.text, item.owner());
                if is_common && !is_known {
                    return None;
                }
                let (link, weight) = self.call(callee, used);
                let link = Link {
                    tie: Tie::MayCall,
                    ..link
                };
                Some((link, weight * UNKNOWN_RECEIVER))
            }
            Tie::Registers => Some((link(tie), 1.0)),
            // A field, a key or a variable.
            _ if !is_sure || [":", "="].contains(&user.file.next(*at)) => None,
            Tie::Stores(_) => Some((
                Link {
                    carried: callee.carried.clone(),
                    ..link(tie)
                },
                1.0,
            )),
            Tie::Names if callee.item.definition().form == Form::Data => {
                // A function is called out of a table as in `table[kind].read(data)`.
                let rest =
                    Vec::from_iter(user.file.tokens(*at..statement_of(used).end).map(|it| it.0));
                let is_called = rest
                    .windows(2)
                    .any(|it| it[1] == "(" && (it[0] == "]" || is_name(it[0])));
                Some((link(tie), if is_called { 1.0 } else { MERE_MENTION }))
            }
            Tie::Names if user.definition().form == Form::Data => Some((link(tie), 1.0)),
            Tie::Names => Some((link(tie), MERE_MENTION)),
        }
    }

    /// One link for each item that uses this one, with its weight.
    pub fn users(&self, callee: &Link) -> Vec<(Link, f64)> {
        let mut uses = match &callee.tie {
            Tie::Stores(field) => self.index.calls_through(&callee.item.file, field),
            _ => self.index.uses(&callee.item),
        };
        // A view's method is named after a request's, and a route leads to its class.
        let is_verb = |it: &str| self.rules.lexicon()[Meaning::Routes].has(it);
        if let Some(class) = callee
            .item
            .class()
            .filter(|_| callee.item.name().is_some_and(is_verb))
        {
            let routes = self.index.uses(&class).into_iter();
            uses.extend(routes.filter(|it| self.tie(it) == Tie::Registers));
        }
        uses.retain(|it| !self.is_sample(&it.user) || self.is_sample(&callee.item));
        let best = |uses: &[Use]| {
            let links = uses
                .iter()
                .take(MAX_USES)
                .filter_map(|it| self.follow(callee, it));
            links.max_by(|a, b| a.1.total_cmp(&b.1).then(a.0.has_input.cmp(&b.0.has_input)))
        };
        uses.chunk_by(|a, b| a.user == b.user)
            .filter_map(best)
            .collect()
    }
}
