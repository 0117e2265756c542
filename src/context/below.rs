//! What a function relies on: the definitions that it names, and the callees that do harm with its data.

use std::ops::Range;

use super::file::Item;
use super::fit::is_own_member;
use super::index::Index;
use super::slice::{arguments, parameters, slice, variables};
use crate::lang::syntax::{Form, Token, is_import, mentions, words};
use crate::lang::{Feature, has};
use crate::rules::{Meaning, Operand, Rules};

/// How many names of the region are followed.
const MAX_NAMES: usize = 60;
/// How many calls below the region a sink may lie.
const SINK_DEPTH: usize = 2;
/// A longer function is not searched for the calls that it makes.
const MAX_RELAY_LINES: u32 = 30;

pub(super) struct Below<'b> {
    pub index: &'b Index<'b>,
    pub rules: &'b Rules,
}

impl Below<'_> {
    /// Whether a call is a library's, or only reports something.
    fn is_known(&self, item: &Item, (name, at): Token) -> bool {
        let (file, rules) = (&item.file, self.rules);
        let flow = rules.flows().call(file.language, &file.label(name, at));
        let has_text = |bytes| {
            file.tokens(bytes)
                .any(|it| it.0.ends_with(['"', '\'', '`']))
        };
        rules.models().named(name).is_some()
            || flow.is_some_and(|it| !it.1)
            || (rules.lexicon().says(name, Meaning::Shows)
                && arguments(file, at).into_iter().any(has_text))
            || file
                .before(at)
                .take(2)
                .any(|it| ["throw", "raise"].contains(&it))
    }

    /// The definitions that some parts of an item name, and the types of the variables whose members they use.
    pub fn used(&self, item: &Item, parts: &[Range<usize>]) -> Vec<Item> {
        let (file, text) = (&item.file, &item.file.source.text);
        let (own, given) = (
            Vec::from_iter(file.names(item.definition().bytes.clone())),
            parameters(item),
        );
        // Where a variable is declared, its type comes just before it.
        let type_of = |name: &str| {
            let first = own.iter().position(|it| it.0 == name)?;
            let (kind, start) = own[first.checked_sub(1)?];
            let between = text.get(start + kind.len()..own[first].1)?;
            let is_declared = between.trim_matches([' ', '*', '&', '\n', '\t']).is_empty();
            (is_declared && has(file.language, Feature::TypeFirst) && kind != "return")
                .then_some(kind)
        };
        let (locals, mut names) = (variables(item), Vec::new());
        let head = own
            .iter()
            .find(|it| Some(it.0) == item.name())
            .map(|it| it.1);
        let imports = Vec::from_iter(
            text.lines()
                .filter(|it| words(it).next().is_some_and(|it| is_import(it.0))),
        );
        for (name, at) in parts.iter().flat_map(|it| file.names(it.clone())) {
            let is_member = file.receiver(at).is_some() || text[..at].ends_with('$');
            let has_members = [".", "->"].contains(&file.next(at));
            names.extend(match type_of(name) {
                _ if Some(at) == head
                    && item.definition().form == Form::Function
                    && file.receiver(at).is_none() =>
                {
                    None
                }
                _ if file.is_call(at) => {
                    (!self.is_known(item, (name, at))).then_some((name, Some(at)))
                }
                _ if is_member => (!name.contains(char::is_lowercase) || is_own_member(item, at))
                    .then_some((name, Some(at))),
                Some(kind) => has_members.then_some((kind, None)),
                None if given.contains(&name) => None,
                // A class that is only the home of a static member.
                None if has_members
                    && name.starts_with(char::is_uppercase)
                    && file.defining(name).is_empty() =>
                {
                    None
                }
                None => {
                    let is_shared = has(file.language, Feature::FolderPackages)
                        || imports.iter().any(|it| mentions(it, name));
                    let is_global = name.starts_with(char::is_uppercase)
                        || !file.defining(name).is_empty()
                        || (is_shared && !locals.contains(name));
                    is_global.then_some((name, Some(at)))
                }
            });
        }
        names.sort_unstable();
        names.dedup_by_key(|it| it.0);
        let found = names
            .into_iter()
            .take(MAX_NAMES)
            .flat_map(|(name, at)| self.index.resolve(item, name, at));
        // An enumeration only lists names.
        let is_enumeration =
            |it: &Item| it.text().trim_start_matches("typedef ").starts_with("enum");
        found
            .filter(|it| it != item && !is_enumeration(it))
            .collect()
    }

    /// The first library function to which an item hands its parameters where they can do harm.
    pub fn harm_in<'i>(&self, item: &'i Item) -> Option<&'i str> {
        let file = &item.file;
        let harms = |(name, at): &Token| {
            let model = self
                .rules
                .models()
                .named(name)
                .filter(|_| has(file.language, Feature::Pointers));
            let copies = model.is_some_and(|it| {
                let takes = !it.reads.is_empty() || !it.strings.is_empty();
                takes && !it.writes.is_empty()
            });
            let flow = self
                .rules
                .flows()
                .call(file.language, &file.label(name, *at));
            let operands = Vec::from_iter(
                flow.iter()
                    .filter(|it| !it.1)
                    .flat_map(|it| &it.0.sinks)
                    .flat_map(|it| &it.of),
            );
            if !copies && operands.is_empty() {
                return false;
            }
            let is_harmful = |position: usize| {
                copies
                    || operands.iter().any(|it| match it {
                        Operand::Arg(own) => *own == position,
                        Operand::From(first) => *first <= position,
                        _ => false,
                    })
            };
            let given = arguments(file, *at).into_iter().enumerate();
            let harmful = given.filter(|it| is_harmful(it.0)).map(|it| it.1);
            !slice(item, harmful.collect()).parameters.is_empty()
        };
        let names = file.names(item.definition().bytes.clone());
        let mut calls =
            names.filter(|it| item.definition().form == Form::Function && file.is_call(it.1));
        calls.find(harms).map(|it| it.0)
    }

    /// The callee itself or one of its own that hands its arguments on to a harmful library function, and that one's name.
    pub fn sink(&self, callee: &Item) -> Option<(Item, String)> {
        let mut level = vec![callee.clone()];
        for _ in 0..SINK_DEPTH {
            level.retain(|it| it.definition().form == Form::Function);
            if let Some((item, name)) = level.iter().find_map(|it| Some((it, self.harm_in(it)?))) {
                return Some((item.clone(), name.to_owned()));
            }
            let relays = level.iter().filter(|it| it.length() < MAX_RELAY_LINES);
            level = relays
                .flat_map(|it| self.used(it, std::slice::from_ref(&it.definition().bytes)))
                .collect();
        }
        None
    }
}
