//! The lines of a vulnerable version that its fix points at.

use std::ops::Range;

use super::Seed;
use super::follow::IN_PLACE;
use super::text::{Line, Text, is_same, is_word, likeness, tokens};
use crate::builder::task::Versions;
use crate::lang::frontend;
use crate::lang::syntax::{Form, is_import};
use crate::source::{Alignment, Edition, LineRange};

/// How many lines after an added check may hold what it protects.
const AHEAD: usize = 8;

/// Those that the fix removes, replaces or regroups. Where it only adds to a function, the nearby line that shares most words with the addition.
pub(crate) fn seeds(parent: &str, ([old_file, new_file], language): &Versions) -> Vec<Seed> {
    let (old, new) = (Text::of(old_file, *language), Text::of(new_file, *language));
    let functions = frontend(*language)
        .outline(old_file)
        .into_iter()
        .filter(|it| it.form == Form::Function);
    let functions =
        Vec::from_iter(functions.map(|it| LineRange::from(&old_file.location(it.bytes))));
    let neighbour = |gap: usize, added: &[Line]| {
        let before = old.0.get(gap.checked_sub(1)?)?.number;
        let function = functions
            .iter()
            .rfind(|it| (it.first..it.last).contains(&before))?;
        let words = tokens(added);
        let shared = |at: &usize| {
            old.0[*at]
                .tokens
                .iter()
                .filter(|it| is_word(it) && words.contains(&it.as_str()))
                .count()
        };
        let near =
            (gap..old.0.len().min(gap + AHEAD)).filter(|it| old.0[*it].number <= function.last);
        near.rev().max_by_key(shared)
    };
    let touched = Vec::from_iter(
        Alignment::new(&old_file.text, &new_file.text)
            .hunks()
            .map(|[gone, _]| gone),
    );
    let seed = |at: usize, line: u32, added: &[Line], is_replaced: bool| {
        let scored = added
            .chunks(1)
            .map(|it| (likeness(old.line(at), it), &it[0]));
        let twin = scored
            .filter(|it| it.0 >= IN_PLACE)
            .max_by(|a, b| a.0.total_cmp(&b.0));
        Seed {
            is_replaced,
            mended: added.iter().map(Line::statement).collect(),
            regrouped: twin
                .map(|it| it.1.frame())
                .filter(|it| *it != old.0[at].frame()),
            ..Seed::new(Edition::new(parent, &old_file.path), line, *language)
        }
    };
    let is_code = |at: &usize| {
        let first = old.0[*at].tokens.iter().find(|it| is_word(it));
        !first.is_some_and(|it| is_import(it))
    };
    let seeds_of = |[gone, added]: [Range<usize>; 2]| {
        // A line that the fix only wraps or indents is as good as replaced.
        let is_touched = |it: &Line| {
            touched
                .iter()
                .any(|lines| lines.contains(&(it.number as usize - 1)))
        };
        let is_wrapped = gone.is_empty() && old.0.get(gone.start).is_some_and(is_touched);
        let gone = gone.start..gone.end + usize::from(is_wrapped);
        let (added, is_replaced) = (&new.0[added], !gone.is_empty());
        let positions = match is_replaced {
            _ if tokens(&old.0[gone.clone()]) == tokens(added) => Vec::new(),
            _ if is_same(&old.0[gone.clone()], added) => Vec::new(),
            true => gone.collect(),
            false => Vec::from_iter(neighbour(gone.start, added)),
        };
        let positions = positions.into_iter().filter(is_code);
        Vec::from_iter(positions.map(|at| seed(at, old.0[at].number, added, is_replaced)))
    };
    let mut all = Vec::from_iter(old.hunks(&new).into_iter().flat_map(seeds_of));
    for [gone, added] in old.regroupings(&new) {
        for at in gone.filter(is_code) {
            // Where a brace has moved, git may blame its line alone.
            let lines = [&old.0[at].number]
                .into_iter()
                .chain(old.0[at].tail.first());
            all.extend(lines.map(|it| seed(at, *it, &new.0[added.clone()], false)));
        }
    }
    all
}
