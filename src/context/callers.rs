//! Chooses the chain of callers that brings the harmful data from an entry point.
//!
//! Every chain gets a weight, by what its calls hand on and by where it ends. The answer is the one
//! that shares most lines with the others, so it stops where the callers fan out.

#![expect(clippy::mutable_key_type, reason = "an item is hashed by its address")]

use std::collections::HashMap;

use super::SHORT_LINES;
use super::file::Item;
use super::links::{Link, Linker, Tie};
use crate::lang::syntax::Form;

/// The users of so many links are sought.
const MAX_LINKS: usize = 150;
const MAX_LENGTH: usize = 12;
/// A chain with a smaller share is not followed further.
const LEAST_SHARE: f64 = 0.002;
/// So many of the heaviest chains are compared.
const MAX_COMPARED: usize = 100;
/// A longer function is a program's dispatcher: next to none of it bears on one flaw, and a chain is shown up to it.
const DISPATCHER_LINES: u32 = 1000;

/// What is known of the way that the harmful data takes.
#[derive(Default)]
pub(super) struct Trail {
    /// The items on a finding's witness.
    pub passes: Vec<Item>,
    /// The witness starts at a request, so its outermost function is the entry point.
    pub starts_at_request: bool,
}

impl Trail {
    fn is_handler(&self, item: &Item) -> bool {
        self.starts_at_request && self.passes.contains(item)
    }
}

/// Why a chain may end where it does.
#[derive(Clone, Copy, PartialEq)]
enum End {
    /// At a route, at `main`, at top-level code, or where the data comes from outside.
    Entry,
    /// At a function that only other projects call.
    Interface,
    /// A limit was reached.
    Open,
    /// At a function that other projects can call too.
    Public,
    /// Only the project's own code can call it.
    Inner,
}

impl End {
    fn weight(self) -> f64 {
        match self {
            Self::Entry => 2.0,
            Self::Interface | Self::Open => 0.4,
            Self::Public => 0.1,
            Self::Inner => 0.01,
        }
    }

    fn is_entry(self) -> bool {
        matches!(self, Self::Entry | Self::Interface)
    }
}

/// A chain, by its last link.
struct Chain {
    link: Link,
    /// The position of the chain without that link.
    rest: usize,
    /// The chance of getting here, by going up from the flaw to any of the users.
    share: f64,
    end: End,
}

/// The first has only the flaw's own item, and each comes after its starts.
struct Chains(Vec<Chain>);

impl Chains {
    /// The positions of a chain and of all its starts, but for the first.
    fn starts(&self, last: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(last), |it| Some(self.0[*it].rest)).take_while(|it| *it > 0)
    }

    fn explore(linker: &Linker, core: Link, trail: &Trail) -> Self {
        let mut known: HashMap<Link, Vec<(Link, f64)>> = HashMap::new();
        let mut chains = Self(vec![Chain {
            link: core,
            rest: 0,
            share: 1.0,
            end: End::Open,
        }]);
        let mut at = 0;
        while let Some(Chain {
            link, share, rest, ..
        }) = chains.0.get(at)
        {
            let (link, share) = (link.clone(), *share);
            let is_registered =
                at > 0 && !link.tie.is_call() && trail.is_handler(&chains.0[*rest].link.item);
            let is_spent = known.len() >= MAX_LINKS && !known.contains_key(&link);
            let (end, users) = if is_registered || linker.is_start(&link) {
                (End::Entry, Vec::new())
            } else if is_spent || share < LEAST_SHARE || chains.starts(at).count() == MAX_LENGTH {
                (End::Open, Vec::new())
            } else {
                let users = known
                    .entry(link.clone())
                    .or_insert_with(|| linker.users(&link));
                step(&link, users.clone(), trail)
            };
            chains.0[at].end = end;
            let is_new = |it: &(Link, f64)| {
                chains
                    .starts(at)
                    .chain([0])
                    .all(|at| chains.0[at].link.item != it.0.item)
            };
            let users = Vec::from_iter(users.into_iter().filter(is_new));
            let total = users.iter().map(|it| it.1).sum::<f64>().max(1.0);
            let longer = |(link, weight)| Chain {
                link,
                rest: at,
                share: share * weight / total,
                end: End::Open,
            };
            chains.0.extend(users.into_iter().map(longer));
            at += 1;
        }
        chains
    }

    /// For each chain. What went to users that only lead back into the chain goes to the others.
    fn weights(&self) -> Vec<f64> {
        let mut leads_out = Vec::from_iter(
            self.0
                .iter()
                .map(|it| it.end.is_entry() || it.end == End::Open),
        );
        // The shares of each chain's continuations: of all, and of those that lead out.
        let mut parts = vec![(0.0, 0.0); self.0.len()];
        for (at, Chain { rest, share, .. }) in self.0.iter().enumerate().skip(1).rev() {
            parts[*rest].0 += share;
            if leads_out[at] {
                (leads_out[*rest], parts[*rest].1) = (true, parts[*rest].1 + share);
            }
        }
        let mut factors = vec![1.0; self.0.len()];
        for (at, Chain { rest, .. }) in self.0.iter().enumerate().skip(1) {
            let (all, out) = parts[*rest];
            factors[at] = factors[*rest] * if leads_out[at] { all / out } else { 1.0 };
        }
        let weighed = self.0.iter().zip(factors);
        weighed
            .map(|(it, factor)| it.share * factor * it.end.weight())
            .collect()
    }

    /// What is shown of a chain, from the flaw upwards. A long table is only named by its user.
    fn shown(&self, last: usize) -> Vec<usize> {
        let item = |at: &usize| &self.0[*at].link.item;
        let mut all = Vec::from_iter(self.starts(last));
        all.reverse();
        all.retain(|it| {
            item(it).definition().form != Form::Data || item(it).length() <= SHORT_LINES
        });
        all.into_iter()
            .take_while(|it| item(it).length() <= DISPATCHER_LINES)
            .collect()
    }

    /// The chain that has the largest share of lines in common with the others, on weighted average. All have `known` lines besides.
    fn choice(&self, known: u32) -> usize {
        let mut heaviest = Vec::from_iter(self.weights().into_iter().enumerate());
        heaviest.sort_by(|a, b| b.1.total_cmp(&a.1));
        heaviest.truncate(MAX_COMPARED);
        let items = |last: usize| {
            Vec::from_iter(
                self.shown(last)
                    .into_iter()
                    .map(|it| &self.0[it].link.item)
                    .map(|it| (it, it.length())),
            )
        };
        let others = Vec::from_iter(heaviest.iter().map(|it| (items(it.0), it.1)));
        let agreement = |last: usize| {
            let own = items(last);
            let with = |(other, weight): &(Vec<(&Item, u32)>, f64)| {
                let common: u32 = own
                    .iter()
                    .filter(|it| other.contains(it))
                    .map(|it| it.1)
                    .sum();
                let both: u32 = own.iter().chain(other).map(|it| it.1).sum();
                weight * f64::from(2 * (known + common)) / f64::from(2 * known + both)
            };
            others.iter().map(with).sum::<f64>()
        };
        let mut choices =
            Vec::from_iter(heaviest.iter().flat_map(|it| self.starts(it.0)).chain([0]));
        // Even where no caller stands out, a short one shows how the function is used.
        let is_short = |it: &usize| matches!(items(*it)[..], [(_, lines)] if lines <= SHORT_LINES);
        if choices.iter().any(is_short) {
            choices.retain(|it| !items(*it).is_empty());
        }
        choices.sort_unstable();
        choices.dedup();
        let scored = choices.into_iter().rev().map(|it| (it, agreement(it)));
        let best = scored
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(0, |it| it.0);
        // A few more lines are worth it if they complete the way from an entry point.
        let length = |last: usize| items(last).iter().map(|it| it.1).sum::<u32>();
        let completes = |last: &usize| {
            self.0[*last].end.is_entry()
                && (best == 0 || self.starts(*last).any(|it| it == best))
                && self.shown(*last).last() == Some(last)
                && length(*last) - length(best) <= SHORT_LINES
        };
        heaviest
            .iter()
            .map(|it| it.0)
            .find(completes)
            .unwrap_or(best)
    }

    /// What the last link does, as the end of a sentence about it.
    fn deed(&self, at: usize) -> String {
        let Chain {
            link, rest, end, ..
        } = &self.0[at];
        let callee = &self.0[*rest].link;
        let label = callee.item.definition().label();
        let deed = match (&link.tie, &callee.tie) {
            (_, Tie::Stores(field)) => format!("calls the function in `{field}`"),
            (Tie::Registers, _) => return format!("makes {label} the handler of a request"),
            (Tie::Calls, _) => format!("calls {label}"),
            (Tie::MayCall, _) => format!("may call {label}"),
            (Tie::Stores(field), _) => format!("puts {label} into `{field}`"),
            (Tie::Names, _) if *rest > 0 && callee.item.definition().form == Form::Data => {
                format!(
                    "uses {label}, which holds {}",
                    self.0[self.0[*rest].rest].link.item.definition().label()
                )
            }
            (Tie::Names, _) => format!("refers to {label}"),
        };
        match link.tie.is_call() {
            true if link.has_input => deed + " with data from outside",
            true if end.is_entry() => deed + ", and is an entry point",
            _ => deed,
        }
    }
}

/// How a chain can end at a link, and those of its users with which it can go on.
fn step(link: &Link, mut users: Vec<(Link, f64)>, trail: &Trail) -> (End, Vec<(Link, f64)>) {
    let (item, form) = (&link.item, link.item.definition().form);
    let is_passed = |it: &(Link, f64)| it.0.tie.is_call() && trail.passes.contains(&it.0.item);
    let end = if users.iter().any(is_passed) {
        users.retain(is_passed);
        End::Inner
    } else if trail.is_handler(item) {
        // Its callers have no say in the data, but a route still tells who can send it.
        users.retain(|it| !it.0.tie.is_call());
        users.iter_mut().for_each(|it| it.1 = 1.0);
        if users.is_empty() {
            End::Entry
        } else {
            End::Inner
        }
    } else if link.has_input || form == Form::Statement {
        End::Entry
    } else if item.is_private() || form != Form::Function {
        End::Inner
    } else if users.is_empty() {
        End::Interface
    } else {
        End::Public
    };
    (end, users)
}

/// The items above a flaw, the nearest first, each with what it does.
pub(super) struct Callers {
    pub items: Vec<(Item, String)>,
    /// Each use is a sure one, and the last is an entry point's.
    pub is_whole: bool,
}

pub(super) fn chain(linker: &Linker, core: Link, trail: &Trail) -> Callers {
    let known = core.item.length();
    let chains = Chains::explore(linker, core, trail);
    let last = chains.choice(known);
    let (shown, all) = (chains.shown(last), &chains.0);
    Callers {
        is_whole: shown.last().is_some_and(|it| all[*it].end.is_entry())
            && chains
                .starts(last)
                .all(|it| all[it].link.tie != Tie::MayCall),
        items: shown
            .into_iter()
            .map(|it| (all[it].link.item.clone(), chains.deed(it)))
            .collect(),
    }
}
